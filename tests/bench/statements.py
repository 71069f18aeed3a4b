"""What debug statements and numbers cost."""

import functools
import math
import re
import shutil
from collections import Counter

from measure import PROGRAMS, build, experiment
from project import ROOT, run, scratch
from table import Table

LOGGERS = {"glog": "glog's `VLOG`", "spdlog": "spdlog's level check"}

# Without this, where the code happens to fall counts for more than the statements do.
ALIGNED = ("-falign-functions=64", "-falign-loops=32")

# The functions of request.c, by what surrounds their statements.
PLACES = {
    "Between calls": ("parse_line", "reply", "serve"),
    "In a loop that makes calls": ("parse_headers",),
    "In a function that makes no call": ("hash_name",),
    "In a tight loop": ("account",),
}

# The kinds of logging.h, each of which has one more part of a statement than the one before.
PARTS = {
    "site": "The site, with an empty rare side",
    "barrier": "The rare side may change memory",
    "operands": "Its arguments stay at hand",
    "statement": "It makes a call",
}
COMPILERS = ("gcc", "clang-19")


def build_with_logger(name):
    """None if the logger is not installed."""
    flags = run("pkg-config", "--cflags", "--libs", name.replace("glog", "libglog"), status=None)
    if flags.returncode:
        return None
    output, source = scratch() / name, PROGRAMS / "request.c"
    common = ["-O2", ALIGNED, f"-I{ROOT}/tests/support", f"-DKIND={name}"]
    run("g++", common, source, flags.stdout.split(), "-o", output)
    return output


@experiment(rows=4)
def dormant_statement(bench):
    names = {"none": "No statements", "level": "A test of a global level", **LOGGERS}
    kinds = ("statement", "none", "level")
    programs = {k: build("request.c", f"-DKIND={k}", *ALIGNED, compiler="g++") for k in kinds}
    programs |= {name: program for name in LOGGERS if (program := build_with_logger(name))}
    results = bench.compare("dormant statement", programs)
    ours = results["statement"]["request_ns"]

    heading = "Time of a request with 30 dormant statements, divided by its time with another kind"
    table = Table(heading, "Other kind", "Ratio", note=f"With ours it takes {ours: ns}.")
    for kind, name in names.items():
        if kind not in results:
            table.skip(name, f"{kind} is not installed")
            continue
        ratio = ours / results[kind]["request_ns"]
        target = {"target": "under 1x", "met": ratio.median < 1} if kind in LOGGERS else {}
        table.add(name, f"{ratio:x}", **target)
    yield table


@functools.cache
def instructions(compiler, kind):
    """For each function of request.c, how many it runs for one request."""
    requests, output = 100, scratch() / "callgrind"
    options = ["--tool=callgrind", f"--callgrind-out-file={output}"]
    run("valgrind", options, build("request.c", f"-DKIND={kind}", compiler=compiler), requests)
    listing = run("callgrind_annotate", "--threshold=100", output).stdout
    counts = Counter()
    for count, function in re.findall(r"(?m)^ *([\d,]+) \(.*?:(\w+)", listing):
        counts[function] += int(count.replace(",", "")) / requests
    return counts


@functools.cache
def passes():
    """For each function of request.c, how many statements it passes for one request."""
    everything = run(build("request.c", "-DKIND=statement"), 1, env={"JUMP_LABEL_FLAGS": "+p"})
    return Counter(re.findall(r"(?m)^request\.c:\d+: (\w+):", everything.stderr))


def added(kind, functions):
    """For each compiler, the instructions that one statement of this kind adds."""
    statements = sum(passes()[name] for name in functions)
    for compiler in COMPILERS:
        counts, base = instructions(compiler, kind), instructions(compiler, "none")
        yield sum(counts[name] - base[name] for name in functions) / statements


@experiment(rows=10)
def statement_instructions(_):
    heading = "Instructions that a dormant statement adds, by callgrind"
    by_place = Table(heading, "Where it stands", *COMPILERS)
    heading = "Where they go, over the whole request"
    by_part = Table(heading, "Part, with those above it", *COMPILERS)
    rows = [(by_place, name, "statement", functions) for name, functions in PLACES.items()]
    rows += [(by_place, "Over the whole request", "statement", passes())]
    rows += [(by_place, "A test of a global level, over the whole request", "level", passes())]
    rows += [(by_part, name, kind, passes()) for kind, name in PARTS.items()]
    missing = [tool for tool in (*COMPILERS, "valgrind") if not shutil.which(tool)]
    for table, name, kind, functions in rows:
        if missing:
            table.skip(name, f"{missing[0]} is not installed")
            continue
        figures = list(added(kind, functions))
        cells = name, *(f"{figure:.1f}" for figure in figures)
        if table is by_place and kind == "statement":
            table.add_limited(*cells, value=max(figures), at_most=2.5, unit="")
        else:
            table.add(*cells)
    yield by_place
    yield by_part


@experiment(rows=2)
def dispatch(bench):
    builds = {"Plain": (), "With retpolines": ("-mindirect-branch=thunk", "-fcf-protection=none")}
    results = bench.compare("dispatch", {k: build("dispatch.c", *v) for k, v in builds.items()})
    heading = "Time to call one of four functions by `static_int_equals`, and by a pointer"
    table = Table(heading, "Build", "By a number", "By a pointer", "Ratio")
    for name, metrics in results.items():
        number, pointer = metrics["number_ns"], metrics["pointer_ns"]
        table.add(name, f"{number: ns}", f"{pointer: ns}", f"{number / pointer:x}")
    yield table


@experiment(rows=6)
def many_statements(bench):
    def command(count):
        module = build("many_statements.c", "-shared", "-fPIC", f"-DCOUNT={count}")
        return [build("switch_statements.c"), module]

    commands = {f"{n} statements": command(n) for n in (10_000, 100_000)}
    small, large = bench.compare("many statements", commands).values()
    assert large["statements"].median == 100_000

    heading = "CPU time with 100,000 statements, divided by that with 10,000"
    note = "The target is the growth of n log n."
    table = Table(heading, "Step", "Ratio", "Time with 100,000", note=note)
    most = 10 * math.log(100_000) / math.log(10_000)
    steps = {"load_ms": "Start-up", "all_ms": "One rule for all", "one_ms": "One rule for one line"}
    for metric, name in steps.items():
        ratio = large[metric] / small[metric]
        table.add_limited(
            name, f"{ratio:x}", f"{large[metric]: ms}", value=ratio.median, at_most=most
        )
    yield table

    note = "In a PIE or a library, each also has 144 bytes of relocations, which are read once."
    table = Table("Other costs of 100,000 statements", "What", "Amount", note=note)
    amounts = {
        "Bytes of data and heap for each": (large["bytes"].median / 100_000, 160),
        "Syncs of one rule for all": (max(large["syncs"]), 3),
        "Events of that rule in the history": (max(large["events"]), 1),
    }
    for name, (amount, limit) in amounts.items():
        table.add_limited(name, f"{amount:.4g}", value=amount, at_most=limit, unit="")
    yield table
