"""What a dormant check costs."""

import re
import shutil

from measure import Row, build, layout
from project import BUILD, run

RIVALS = {
    "load": "an atomic load",
    "hot": "a `test eax` site",
    "usdt": "a USDT semaphore",
    "pointer": "a function pointer",
}


def dormant(bench):
    kinds = ["key", "none", *RIVALS]
    results = bench.compare("dormant", {k: build("dormant.c", f"-DKIND={k}") for k in kinds})
    key, load = results["key"], results["load"]
    ratio = key["cached_ns"] / results["none"]["cached_ns"]
    yield Row("Dormant path, beside no check", f"{ratio:x}; {key['cached_ns']: ns} for 56 steps")
    for kind, name in RIVALS.items():
        ratio = key["cached_ns"] / results[kind]["cached_ns"]
        yield Row(f"Dormant path, beside {name}", f"{ratio:x}", "1.03x", ratio.median <= 1.03)
    for metric, name in (("evicted_ns", "evicted"), ("written_ns", "written by another core")):
        ratio = key[metric] / load[metric]
        measure = f"Dormant path, beside an atomic load; flags {name}"
        yield Row(measure, f"{ratio:x}", "0.35x", ratio.median <= 0.35)


def pingpong(bench):
    for compiler in ("gcc", "clang-19" if shutil.which("clang-19") else "clang"):
        for level in ("-O2", "-Os"):
            measure = f"Ping-pong, {compiler} {level}, beside an atomic load"
            if not shutil.which(compiler):
                yield Row(measure, f"skipped: {compiler} is not installed")
                continue
            programs = {
                kind: build("pingpong.c", f"-DKIND={kind}", level, compiler=compiler)
                for kind in ("key", "load")
            }
            key, load = bench.compare(f"pingpong {compiler} {level}", programs).values()
            checks, trip = key["checks_ns"] / load["checks_ns"], key["trip_ns"] / load["trip_ns"]
            result = f"{checks:x} around the checks; {trip:x} end to end"
            for counter in sorted(key.keys() & {"branches", "branch_misses"}):
                result += f"; {counter} {key[counter]:} against {load[counter]:}"
            yield Row(measure, result, "under 1x around the checks", checks.median < 1)


def dormant_bytes(function):
    """From the function's start to its tail call."""
    whole = run("objdump", "-d", BUILD / "examples/getppid").stdout
    start, listing = re.search(rf"(?s)(\w+) <{function}[.\w]*>:(.*)", whole).groups()
    address, code = re.search(r"(\w+):\t([^\t]*)\t(?:jmp .*<getppid@|ret)", listing).groups()
    return int(address, 16) + len(code.split()) - int(start, 16)


def sizes(_):
    key, flag = dormant_bytes("getppid_with_key"), dormant_bytes("getppid_with_flag")
    result = f"{key} bytes against {flag}"
    yield Row("Hot path of `getppid`, beside an atomic load", result, "smaller", key < flag)
    sections = run("size", "-A", layout(56)).stdout
    entry = int(re.search(r"jump_label_sites_v1 +(\d+)", sections)[1]) / 56
    yield Row("Table bytes per site", f"{entry:g}", "16", entry <= 16)
