"""The benchmarks still run, and give every row. Their speeds are not judged here."""

import json
import os
import sys
from pathlib import Path

from project import Case, need, run


class Benchmarks(Case):
    def test_one_round(self):
        need("gnuplot")
        if len(os.sched_getaffinity(0)) < 2:
            self.skipTest("the benchmarks need two CPUs")
        options = ["--rounds", 1, "--no-cargo", "--output", self.folder]
        run(sys.executable, Path(__file__).parent / "bench.py", options)
        results = json.loads((self.folder / "results.json").read_text())
        self.assertEqual(len(results["rows"]), 47)
        self.assertEqual(results["experiments"]["modes"]["batch mem"]["sites"]["median"], 56)
        for plot in ("time.svg", "interrupts.svg"):
            self.assertIn("trapless hot", (self.folder / plot).read_text())
