"""Runs the experiments, prints their table, and writes it with the JSON and the plots."""

import argparse
import json
import os
import platform
import re
import shutil
from pathlib import Path

import changes
import checks
import plots
import scale
from measure import Bench
from project import ROOT

EXPERIMENTS = [checks.dormant, checks.pingpong, checks.sizes, changes.rivals, changes.modes]
EXPERIMENTS += [scale.search, changes.spread, scale.growth, scale.first_change, changes.sweep]


def machine():
    cpu = dict(re.findall(r"^(.*?)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    return {
        "cpu": f"{cpu['model name']}, family {cpu['cpu family']}, model {cpu['model']}",
        "cpus": len(os.sched_getaffinity(0)),
        "virtual": "hypervisor" in cpu["flags"],
        "kernel": platform.release(),
    }


def parse_options():
    names = [experiment.__name__ for experiment in EXPERIMENTS]
    parser = argparse.ArgumentParser("tests/bench/run", description=__doc__)
    parser.add_argument("--rounds", type=int, default=31, help="turns of each contender")
    parser.add_argument("--output", type=Path, default=ROOT / "build/bench")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--no-cargo", action="store_true", help="leave out the static-keys crate")
    options = parser.parse_args()
    if platform.machine() != "x86_64" or len(os.sched_getaffinity(0)) < 2 or options.rounds < 1:
        parser.error("this needs x86-64, two CPUs and at least one round")
    return options


def each_row(bench, names):
    for experiment in EXPERIMENTS:
        if experiment.__name__ in names:
            yield from experiment(bench)
    if {"dormant", "modes"} <= set(names):
        yield from changes.break_even(bench)


def summarise(tree):
    return tree.summary() if isinstance(tree, list) else {k: summarise(v) for k, v in tree.items()}


def main():
    options = parse_options()
    bench = Bench(options.rounds, with_cargo=shutil.which("cargo") and not options.no_cargo)
    rows, table = [], ["| Measure | Result | Target | |", "|---|---|---|---|"]
    print(*table, sep="\n")
    for row in each_row(bench, options.only):
        verdict = {True: "met", False: "**missed**", None: ""}[row.met]
        rows.append(vars(row))
        table.append(f"| {row.measure} | {row.result} | {row.target} | {verdict} |")
        print(table[-1], flush=True)

    options.output.mkdir(parents=True, exist_ok=True)
    everything = {"machine": machine(), "rows": rows, "experiments": summarise(bench.results)}
    (options.output / "results.json").write_text(json.dumps(everything, indent=1) + "\n")
    (options.output / "table.md").write_text("\n".join(table) + "\n")
    if "sweep" in options.only:
        plots.draw(bench.results, options.output)
    print(f"\nWritten to {options.output}")


if __name__ == "__main__":
    main()
