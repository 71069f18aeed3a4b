"""The examples print what the docs say that they do. Times are not checked."""

import os
import re

from project import BUILD, ROOT, Case, run


def example(name):
    result = run(BUILD / "examples" / name)
    assert not result.stderr, result.stderr
    return result.stdout


class Examples(Case):
    def test_schedstats(self):
        output = example("schedstats")
        self.assertRegex(output, "mode +sites +syncs +interrupts ")
        self.assertEqual(
            re.findall(r"^(\w+) +56 +(\d+) +\d+ ", output, re.MULTILINE),
            [("single", "168"), ("batch", "3"), ("trapless", "3"), ("quiet", "0")],
        )
        self.assertRegex(output, r"off: 0f 1f 44 00 00\n.*on: +e9( \w\w){4}\n")

    def test_isolated(self):
        if len(os.sched_getaffinity(0)) < 2:
            self.skipTest("the example needs two CPUs")
        rows = re.findall(r"^([a-z ]+?)(?: +\d+){6}$", example("isolated/isolated"), re.MULTILINE)
        self.assertEqual(rows, ["no change", "single", "batch", "trapless", "quiet"])

    def test_protocols(self):
        output = example("patching/protocols")
        self.assertEqual(re.findall(r"\w*sound", output), ["unsound", "sound", "unsound"])
        self.assertIn("sync; write e9 1f 44 00 00; now a core could fetch e9 1f 44 00 00", output)

    def test_getppid(self):
        self.assertEqual(
            example("getppid"), "off:\non:\n  traced by the flag\n  traced by the key\n"
        )

    def test_plugin(self):
        self.assertEqual(example("plugin_host"), "plugin: verbose\nplugin: quiet\nhost: quiet\n")

    def test_tracepoint(self):
        self.assertRegex(
            example("tracepoints/tracepoint"),
            r"\Aservice: the tracepoint is off\nservice: the tracepoint is on\n"
            r"tracer: saw [1-9]\d* requests, of [1-9]\d* bytes\nservice: the tracepoint is off\n\Z",
        )

    def test_log_levels(self):
        self.assertEqual(
            re.findall(r"(.*?):", example("log_levels").replace(" ", "")),
            ["atDEBUG", "ERROR", "WARNING", "INFO", "DEBUG", "atERROR", "ERROR"],
        )

    def test_netstamp(self):
        output = run(ROOT / "examples/netstamp/demo", BUILD / "examples").stdout
        self.assertEqual(re.findall(r"(\S+) syncs", output), ["12.000", "3.000", "0.003"])
        self.assertEqual(output.count("500 of 500 pings stamped"), 3)
