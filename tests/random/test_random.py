"""Drives real processes with random operations, and compares every branch with a model.

CI runs a few fixed seeds. tests/random/run runs others, for as long as it is asked to.
"""

import shutil
import unittest

from driver import Driver, build
from project import need
from walk import Walk

OPERATIONS = 300


def run_seed(programs, seed, operations=OPERATIONS):
    """Fails with the seed, all that was done, and the end of the processes' log."""
    driver = Driver(programs)
    try:
        Walk(driver, seed).run(operations)
        if "Sanitizer" in driver.log():
            raise AssertionError("a sanitizer has made a report")
    except (AssertionError, OSError) as error:
        log = driver.log()
        report = log.find("Sanitizer")
        excerpt = log[max(report - 100, 0) :][:8000] if report >= 0 else log[-1500:]
        lines = ["", *driver.notes, "The log has:", excerpt, f"Seed {seed} failed: {error}"]
        lines += ["Its last operations were:", *driver.notes[-5:]]
        raise AssertionError("\n".join(lines)) from None
    finally:
        driver.close()
        shutil.rmtree(driver.folder)


class Random(unittest.TestCase):
    def run_seeds(self, seeds, sanitizer=None):
        need("gcc")
        programs = build(sanitizer)
        for seed in seeds:
            with self.subTest(seed=seed):
                run_seed(programs, seed)

    def test_every_branch_agrees_with_the_model(self):
        self.run_seeds(range(1, 6))

    def test_under_thread_sanitizer(self):
        self.run_seeds(range(6, 8), "thread")
