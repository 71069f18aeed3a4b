"""What a change costs, with one other thread busy in its sites."""

import shutil
from pathlib import Path

from measure import Row, build, figure, layout
from project import run, scratch

MODES = ["single", "batch", "trapless", "trapless hot"]
WRITERS = ["mprotect", "mem"]
SITE_COUNTS = [1, 4, 16, 56, 256, 1024]
PAGE_GAP = 4096 - 17


def change(words, *modules):
    return [build("change.c"), words, modules or layout(56)]


def build_crate(spread):
    folder = shutil.copytree(Path(__file__).parent / "crate", scratch() / "crate")
    run(
        "cargo",
        "build",
        "--release",
        "--quiet",
        ["--features=spread"] if spread else [],
        cwd=folder,
    )
    return folder / "target/release/librival.so"


def rivals(bench):
    commands = {}
    for place, gap in (("one page", 0), ("56 pages", PAGE_GAP)):
        commands |= {f"{w}, {place}": change(w, layout(56, gap)) for w in ("trapless", "bare")}
        if bench.with_cargo:
            commands[f"crate, {place}"] = change("crate", build_crate(spread=gap > 0))
    results = bench.compare("rivals", commands)
    assert all(set(metrics["sites"]) == {56} for metrics in results.values())

    for place in ("one page", "56 pages"):
        ours = results[f"trapless, {place}"]["us"]
        ratio = ours / results[f"bare, {place}"]["us"]
        measure = f"Change of 56 sites on {place}, beside the bare protocol"
        yield Row(measure, f"{ratio:x}; {ours: us}", "1.10x", ratio.median <= 1.10)
    for place in ("one page", "56 pages"):
        measure = f"The `static-keys` crate, beside this library; 56 sites on {place}"
        if not bench.with_cargo:
            yield Row(measure, "skipped: it needs cargo")
            continue
        ratio = results[f"crate, {place}"]["us"] / results[f"trapless, {place}"]["us"]
        yield Row(measure, f"{ratio:x}", "at least 50x", ratio.median >= 50)


def stalls(samples):
    return " / ".join(figure(samples.quantile(fraction)) for fraction in (0.5, 0.99, 1)) + " us"


def modes(bench):
    contenders = [f"{mode} {writer}" for mode in MODES for writer in WRITERS]
    results = bench.compare("modes", {w: change(w) for w in [*contenders, "membarrier", "idle"]})

    for writer in WRITERS:
        ratio = results[f"single {writer}"]["us"] / results[f"batch {writer}"]["us"]
        least = 41 if writer == "mem" else 25
        measure = f"Single mode, beside batch mode; {writer}"
        yield Row(measure, f"{ratio:x}", f"at least {least}x", ratio.median >= least)
    ratio = results["trapless hot mem"]["us"] / results["membarrier"]["us"]
    yield Row("Hot key with mem, beside one membarrier", f"{ratio:x}", "2x", ratio.median <= 2)

    single, batch = (results[f"{mode} mprotect"]["traps"] for mode in ("single", "batch"))
    result = f"{batch:} against {single:}"
    yield Row("Traps per change, batch and single", result, "fewer", batch.median < single.median)

    most = {"trapless mprotect": 5, "trapless mem": 3, "trapless hot mem": 1}
    for name, metrics in results.items():
        count = metrics["interrupts"].median
        result = (
            f"{metrics['us']: us}; {count:.1f} interrupts; stalls {stalls(metrics['stall_us'])}"
        )
        target = (f"interrupts: {most[name]}", round(count) <= most[name]) if name in most else ()
        yield Row(f"56 sites: {name}", result, *target)


def break_even(bench):
    """The thread that changes the key waits for all of it, and the busy one for at most that."""
    cost_ns = 2 * 1000 * bench.results["modes"]["trapless mprotect"]["us"].median
    dormant = bench.results["dormant"]
    for state in ("cached", "evicted", "written"):
        saved = (dormant["load"][f"{state}_ns"] - dormant["key"][f"{state}_ns"]) / 56
        checks = "never"
        if saved.median > 0:
            checks = f"{float(f'{cost_ns / saved.median:.2g}'):,.0f} checks per change"
        yield Row(f"Break-even, flags {state}", f"{checks}; a check saves {saved: ns}")


def spread(bench):
    ten = [shutil.copy(layout(6), scratch()) for _ in range(10)]
    cases = {
        "a 4-site key among 100,000 sites, beside 200": (
            [layout(4, others=100_000)],
            [layout(4, others=200)],
        ),
        "2 sites 100 MB apart, beside 2 together": ([layout(2, 100 << 20)], [layout(2)]),
        "60 sites in ten modules, beside one": (ten, [layout(60)]),
    }
    for name, (far, near) in cases.items():
        for writer in WRITERS:
            words = f"trapless {writer}"
            commands = {"far": change(words, *far), "near": change(words, *near)}
            first, second = bench.compare(f"{name}; {writer}", commands).values()
            ratio = first["us"] / second["us"]
            result = f"{ratio:x}; {first['interrupts'].median:.1f} interrupts"
            target = ("1.25x", ratio.median <= 1.25) if "among" in name else ()
            yield Row(f"Change of {name}; {writer}", result, *target)


def sweep(bench):
    """For the plots alone."""
    for writer in WRITERS:
        cells = [(mode, sites) for mode in MODES for sites in SITE_COUNTS]
        commands = {f"{mode} {n}": change(f"{mode} {writer}", layout(n)) for mode, n in cells}
        bench.compare(f"sweep {writer}", commands)
    return []
