"""Time and interrupts against the number of sites, drawn by gnuplot."""

from changes import MODES, SITE_COUNTS, WRITERS
from project import run

STYLE = """
set terminal svg size 900,380 font "sans,12" background "white"
set logscale xy
set grid
set xlabel "sites"
set xrange [0.8:1300]
set key top left
"""


def panel(results, writer, metric):
    lines = [f"'-' with yerrorlines linewidth 2 title '{mode}'" for mode in MODES]
    yield f"set title '{writer} writer'\nplot {', '.join(lines)}"
    for mode in MODES:
        for sites in SITE_COUNTS:
            samples = results[f"sweep {writer}"][f"{mode} {sites}"][metric]
            yield f"{sites} {samples.median} {samples.quantile(0.25)} {samples.quantile(0.75)}"
        yield "e"


def draw(results, folder):
    for name, metric, label, limits in [
        ("time", "us", "microseconds per change", "1:1e5"),
        ("interrupts", "interrupts", "interrupts per change", "0.5:1e4"),
    ]:
        script = [STYLE, f"set ylabel '{label}'", f"set yrange [{limits}]"]
        script += ["set multiplot layout 1,2"]
        script += [line for writer in WRITERS for line in panel(results, writer, metric)]
        script += ["unset multiplot"]
        (folder / f"{name}.svg").write_text(run("gnuplot", input="\n".join(script)).stdout)
