"""Drives real processes with random operations, and compares every branch with a model.

CI runs a few fixed seeds. tests/random/run runs others, for as long as it is asked to.
"""

import unittest

from driver import build, driving
from project import need
from walk import Walk

OPERATIONS = 300


def run_seed(programs, seed, operations=OPERATIONS):
    with driving(programs, f"Seed {seed}") as driver:
        Walk(driver, seed).run(operations)


class Random(unittest.TestCase):
    def run_seeds(self, seeds, sanitizer=None):
        need("gcc")
        programs = build(sanitizer)
        for seed in seeds:
            with self.subTest(seed=seed):
                run_seed(programs, seed)

    def test_every_branch_agrees_with_the_model(self):
        self.run_seeds(range(1, 5))

    def test_under_thread_sanitizer(self):
        self.run_seeds(range(6, 8), "thread")
