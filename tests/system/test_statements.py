"""Statements and numbers as an operator has them: in the examples, through jumplabelctl."""

import json
import re
import subprocess

from project import BUILD, Case, run
from service import ctl

EXAMPLES = BUILD / "examples/statements"


class Daemon(Case):
    def setUp(self):
        super().setUp()
        self.control = self.folder / "control"
        with (self.folder / "log").open("w") as log:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
            self.daemon = self.start(EXAMPLES / "storage-daemon", self.control, **pipes)
        self.log = self.enterContext((self.folder / "log").open())
        self.assertEqual(self.daemon.stdout.readline(), "ready\n")

    def ctl(self, *words, **options):
        return ctl("-s", self.control, words, **options)

    def rows(self, *words):
        return json.loads(self.ctl("--json", words).stdout)

    def logged(self, request):
        """What the daemon logs while it serves the request, less the places."""
        print(request, file=self.daemon.stdin, flush=True)
        self.daemon.stdout.readline()
        lines = self.log.read().splitlines()
        own = [line for line in lines if not line.startswith("jumplabel:")]
        return [re.sub(r"^daemon\.c:\d+: ", "", line) for line in own]

    def test_a_line_a_range_and_the_level_change_while_it_serves(self):
        self.assertEqual(self.logged("put 1 a"), [])

        self.ctl("set", 'format "request line" = on')
        self.assertEqual(self.logged("get 1"), ["answer: [parser] request line: get 1"])

        first, last = (row["line"] for row in self.rows("debug", "func", "put"))
        self.ctl("set", "*=default", f"file daemon.c line {first}-{last} +p")
        expected = ['put: [store] slot 1 held "a"', 'put: [store] slot 1 holds "b"']
        self.assertEqual(self.logged("put 1 b"), expected)
        self.assertEqual(
            [row["state"] for row in self.rows("debug")], ["on"] * 2 + ["off"] * 4 + ["on"]
        )

        self.ctl("set", "log.level=2")
        self.assertEqual(self.logged("get 1"), ["main: [access] request 4 is served"])
        (level,) = self.rows("list")
        self.assertEqual((level["state"], level["value"], level["allowed"]), ("on", "2", "0-2"))

        events = [(row["key"], row["new"], row["keys"]) for row in self.rows("history")]
        self.assertIn((f"file daemon.c line {first}-{last}", "on", 2), events)
        self.assertEqual(events[-1], ("log.level", "2", 1))

    def test_a_line_that_is_on_by_its_level_can_be_silenced(self):
        self.assertEqual(self.logged("what"), ["main: [access] request 1 is bad"])
        self.ctl("set", "format bad = off")
        self.assertEqual(self.logged("what"), [])
        rows = self.rows("explain", "class", "access")
        self.assertEqual(
            [(row["source"], row["rule"], row["value"]) for row in rows if row["decides"] == "yes"],
            [
                ("program", "level 2, and log.level is 1", "off"),
                ("socket", "format bad=off", "off"),
            ],
        )
        self.ctl("set", "format bad = default")
        self.assertEqual(self.logged("what"), ["main: [access] request 3 is bad"])

    def test_the_binary_shows_the_levels_that_the_service_starts_with(self):
        binary = EXAMPLES / "storage-daemon"
        for words in ["debug", "class access"], ["list"]:
            rows = [row | {"socket": None} for row in self.rows(*words)]
            in_file = json.loads(ctl("-jb", binary, words).stdout)
            self.assertEqual([row | {"socket": None} for row in in_file], rows)
        self.assertEqual(rows[0]["sites"], 2)
        self.assertEqual(len(self.rows("sites", "log.level")), 2)
        self.assertEqual(len(json.loads(ctl("-jb", binary, "sites", "log.level").stdout)), 2)
        self.assertRegex(self.ctl("debug").stdout, r" on +request %lu is bad +1 +log.level\n")
        ctl("check", "-b", binary, "-", input="format bad -p, log.level=2")

    def test_refusals_say_why(self):
        refusals = {
            ("debug", "class store func answer"): "func answer, among those that match class store",
            ("set", "class stor=on"): "no statement matches class stor",
            ("set", "line 5-1=on"): "run backwards",
            ("set", "log.level=3"): "which takes 0 to 2",
            ("set", "log.*=on"): "matches only numbers",
        }
        for words, cause in refusals.items():
            with self.subTest(words):
                self.assertIn(cause, self.ctl(*words, status=1).stderr)

    def test_a_rule_that_a_later_one_hides_is_warned_of(self):
        warnings = self.ctl("set", "func get=on, class store=off").stderr
        self.assertRegex(warnings, r'"func get=on" has no effect.*"daemon\.c:\d+"')


class Examples(Case):
    def test_own_logger(self):
        messages = re.findall(r"\[(\w+)\] \*(\d) (\w+)", run(EXAMPLES / "own_logger").stdout)
        self.assertEqual(
            [" ".join(message) for message in messages],
            ["debug 0 request", "debug 0 sent", "info 0 done", "debug 1 handshake", "info 1 done"],
        )

    def test_cpu_dispatch(self):
        program = EXAMPLES / "cpu_dispatch"
        self.assertRegex(run(program).stdout, "^80 bits, counted by the (popcnt|avx512) kernel")
        forced = run(program, env={"JUMP_LABEL_FLAGS": "cpu.popcount=portable"})
        self.assertEqual(forced.stdout, "80 bits, counted by the portable kernel\n")
