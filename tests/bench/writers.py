"""Text that stays open, beside the crate that keeps its own open; and remapped text."""

from changes import PAGE_GAP, build_crate, change
from measure import experiment, layout
from quiet import CRATE
from table import Table

SYNC = "One `membarrier`"


def costs_of_writers(results):
    heading = "Time and interrupts of one change of 56 sites, with open and with remapped text"
    table = Table(heading, "Contender", "Time", "Interrupts")
    limits = {"Quiet, open": 0, "Quiet, open, 56 pages": 0, "Trapless, open": 3}
    for name, metrics in results.items():
        count = metrics["interrupts"].median
        cells = name, f"{metrics['us']: us}", f"{count:.1f}"
        if name in limits:
            table.add_limited(*cells, value=round(count), at_most=limits[name], unit="")
        else:
            table.add(*cells)
    for name in (CRATE, f"{CRATE}, 56 pages"):
        if name not in results:
            table.skip(name, "it needs cargo")
    return table


def ratios_of_open_text(results):
    table = Table("Time of a change of open text, divided by another's", "Ours", "Other", "Ratio")
    for ours, other, most in [
        ("Quiet, open", CRATE, 0.15),
        ("Quiet, open", "Quiet, `mem`", 0.6),
        ("Quiet, open, 56 pages", f"{CRATE}, 56 pages", 0.33),
        ("Quiet, open, 56 pages", "Quiet, `mem`, 56 pages", 0.08),
        ("Trapless, open, wide sites", CRATE, 0.9),
        ("Trapless, open, wide sites", SYNC, None),
        (SYNC, CRATE, None),
    ]:
        if other not in results:
            table.skip(ours, "it needs cargo")
            continue
        ratio = results[ours]["us"] / results[other]["us"]
        if most:
            table.add_limited(ours, other, f"{ratio:x}", value=ratio.median, at_most=most)
        else:
            table.add(ours, other, f"{ratio:x}")
    return table


@experiment(rows=19)
def open_and_remap(bench):
    wide, spread = layout(56, wide=True), layout(56, PAGE_GAP)
    commands = {
        "Quiet, open": change("quiet open"),
        "Quiet, open, 56 pages": change("quiet open", spread),
        "Quiet, `mem`": change("quiet"),
        "Quiet, `mem`, 56 pages": change("quiet", spread),
        "Trapless, open": change("trapless open"),
        "Trapless, open, wide sites": change("trapless open", wide),
        "Trapless, remapped": change("trapless remap"),
        "Trapless, remapped, wide sites": change("trapless remap", wide),
        "Trapless, remapped, 56 pages": change("trapless remap", spread),
        SYNC: change("membarrier"),
    }
    if bench.with_cargo:
        commands[CRATE] = change("crate", build_crate("static-key", spread=False))
        commands[f"{CRATE}, 56 pages"] = change("crate", build_crate("static-key", spread=True))
    results = bench.compare("open and remap", commands)
    assert all(set(metrics.get("sites", [56])) == {56} for metrics in results.values())
    return costs_of_writers(results), ratios_of_open_text(results)
