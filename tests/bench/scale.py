"""What the number of sites costs, in a program with one thread."""

import math

from changes import PAGE_GAP
from measure import Row, build, layout


def load(module, preparation="init"):
    return [build("load.c"), preparation, module]


def search(bench):
    one, many = bench.compare("search", {f"{n} sites": load(layout(n)) for n in (1, 56)}).values()
    ratio = many["search_ns"] / one["search_ns"]
    result = f"{ratio:x}; {many['search_ns']: ns}"
    yield Row("The handler's search among 56 sites, beside 1", result, "under 4x", ratio.median < 4)


def growth(bench):
    commands = {f"{n} sites": load(layout(4, others=n)) for n in (10_000, 100_000)}
    small, large = bench.compare("growth", commands).values()
    most = 10 * math.log(100_000) / math.log(10_000)
    for metric, name in (("load_us", "Start-up"), ("first_us", "First change")):
        ratio = large[metric] / small[metric]
        measure = f"{name} with 100,000 sites and 10,000 keys, beside a tenth of each"
        result = f"{ratio:x}; {large[metric]: us}"
        yield Row(measure, result, f"{most:.1f}x, which is n log n", ratio.median <= most)
    heap = large["heap_bytes"] / 100_000
    yield Row("Heap bytes per site, for index and queue", f"{heap:}", "24", heap.median <= 24)
    grown = max(large["new_mappings"])
    yield Row("New mappings after changing 10,000 keys", f"{grown:g}", "0", grown <= 0)


def first_change(bench):
    commands = {call: load(layout(56, PAGE_GAP), call) for call in ("init", "prefault")}
    for call, metrics in bench.compare("first change", commands).items():
        result = f"{metrics['first_us']: us}; the call takes {metrics['prepare_us']: us}"
        yield Row(f"First change of 56 pages, after `jump_label_{call}`", result)
