"""Drives real processes with random operations, and compares every branch with a model.

CI runs a few fixed seeds. tests/random/run runs others, for as long as it is asked to.
"""

import unittest

from driver import build, driving, wait_for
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

    def start_with_rules_to_prune(self, driver, rules):
        """A master and a follower, which have these rules from the file and from the socket."""
        master = driver.start("")
        driver.write("flags", rules)
        for words in ("watch", "flags"), ("serve", "control"), ("fork",):
            self.assertEqual(master.call(*words), 0)
        worker = driver.accept()
        worker.receive()
        self.assertEqual(worker.call("follow"), 0)
        driver.request("set", rules)
        return master, worker

    def test_prune_changes_no_branch_of_a_worker_that_has_calls(self):
        """The walk has found these. Each has the worker's call, the rules, and how many go."""
        need("gcc")
        programs = build()
        for call, rules, count in [
            ("file store.c = on", "file *.c class http = off, file request.c = on", 2),
            ("net.cache = off", "cache = on", 1),
            ("net.stamp = off, net.codec = lz4", "net.* = on, net.offload = off", 2),
            ("net.stamp = off", "net.* = on, net.stamp = default", 0),
        ]:
            with self.subTest(rules), driving(programs, rules) as driver:
                _, worker = self.start_with_rules_to_prune(driver, rules)
                self.assertEqual(worker.call("apply", call), 0)
                before = worker.ask("probe")
                pruned = driver.request("prune").stdout
                self.assertEqual(pruned.count("# socket"), count)
                self.assertEqual(worker.ask("probe"), before)

    def test_after_a_prune_the_file_decides_in_a_worker_that_had_calls(self):
        need("gcc")
        with driving(build(), "a pruned wildcard") as driver:
            master, worker = self.start_with_rules_to_prune(driver, "net.* = on")
            self.assertEqual(worker.call("apply", "net.stamp = off, net.codec = lz4"), 0)
            self.assertIn("net.*", driver.request("prune").stdout)
            before = worker.ask("probe")
            driver.write("flags", "net.* = off, net.codec = lz4")
            wait_for(lambda: worker.ask("probe") == before and "the edit has not arrived")
            self.assertEqual(worker.ask("probe"), master.ask("probe"))

    def test_prune_leaves_a_default_with_the_names_that_it_had(self):
        """The plugin gives the number a second name, by which the wildcard reaches it."""
        need("gcc")
        with driving(build(), "A later name") as driver:
            master = driver.start("")
            driver.write("flags", "cache = off")
            for words in ("serve", "control"), ("watch", "flags"):
                self.assertEqual(master.call(*words), 0)
            driver.request("set", "*.level = 4, log.level = default, cache = off")
            self.assertEqual(master.call("dlopen", "libtwo"), 0)
            before = master.ask("probe")
            self.assertEqual(driver.request("prune").stdout.count("# socket"), 1)
            self.assertEqual(master.ask("probe"), before)

    def test_under_thread_sanitizer(self):
        self.run_seeds(range(6, 8), "thread")
