"""What a reader and a wait for readers cost, beside two flavours of liburcu."""

from measure import build, experiment
from project import run
from table import Table

STYLES = {"inline": ("-D_LGPL_SOURCE",), "by calls": ("-DCALLS",)}
FLAVOURS = ["bp", "memb"]


def contenders():
    commands = {f"libjumplabel, {style}": [build("readers.c", *STYLES[style])] for style in STYLES}
    if run("pkg-config", "--exists", "liburcu-bp", status=None).returncode:
        return commands
    for flavour in FLAVOURS:
        library = [f"-D{flavour.upper()}", "-Wl,--no-as-needed", f"-lurcu-{flavour}"]
        for style, flags in STYLES.items():
            commands[f"liburcu {flavour}, {style}"] = [build("readers.c", *flags, *library)]
    return commands


@experiment(rows=6)
def readers(bench):
    results = bench.compare("readers", contenders())
    heading = "Time of a reader, divided by that of liburcu's `bp` flavour in the same style"
    note = (
        "A reader is a lock, a load and an unlock. liburcu is inline with `_LGPL_SOURCE`, and "
        "libjumplabel by default. During a wait, another CPU reads without pause."
    )
    table = Table(heading, "Readers", "Ratio", "A reader", "A wait", note=note)
    for style in STYLES:
        base = results.get(f"liburcu bp, {style}")
        for library in ["libjumplabel", *(f"liburcu {flavour}" for flavour in FLAVOURS)]:
            name = f"{library}, {style}"
            if name not in results:
                table.skip(name, "liburcu is not installed")
                continue
            read, wait = results[name]["read_ns"], results[name]["wait_us"]
            ratio = base and read / base["read_ns"]
            cells = name, f"{ratio:x}" if base else "", f"{read: ns}", f"{wait: us}"
            if base and library == "libjumplabel":
                table.add_limited(*cells, value=ratio.median, at_most=1)
            else:
                table.add(*cells)
    yield table
