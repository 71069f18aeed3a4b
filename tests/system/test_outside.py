"""A change as strace, gdb, valgrind and a service manager see it."""

import re

from project import ROOT, Case, need, run

TRAPLESS, BATCH, SINGLE = range(3)
AUTO, MPROTECT, MEM = range(3)


class Outside(Case):
    def setUp(self):
        super().setUp()
        self.program = self.build("change", "change.c")

    def trace(self, mode, sites, *writer):
        """The system calls before the change, of the change, and of the same change again."""
        need("strace")
        result = run("strace", self.program, mode, sites, writer)
        self.assertRegex(result.stdout, f"^{sites} sites taken")
        return result.stderr.split('write(2, "", 0)')[:3]

    def test_membarrier_calls(self):
        expected = {(SINGLE, 56): 168, (SINGLE, 4): 12}
        expected |= {(mode, sites): 3 for mode in (TRAPLESS, BATCH) for sites in (4, 56, 10000)}
        for (mode, sites), calls in expected.items():
            for writer in (MPROTECT, MEM):
                with self.subTest(mode=mode, sites=sites, writer=writer):
                    _, change, again = self.trace(mode, sites, writer)
                    self.assertEqual(change.count("membarrier("), calls)
                    self.assertEqual(change.count("mprotect("), 2 if writer == MPROTECT else 0)
                    self.assertNotRegex(again, "membarrier|mprotect|pwrite")

    def test_the_default_installs_no_handler_and_opens_no_mem_file(self):
        self.assertNotRegex("".join(self.trace(TRAPLESS, 56)), "SIGTRAP|/mem|clone|socket")
        self.assertRegex("".join(self.trace(BATCH, 56, MEM)), "(?s)SIGTRAP.*/mem")

    def test_hardening_that_begins_before_exec(self):
        harden = self.build("harden", "harden.c", ROOT / "tests/support/sandbox.c")
        for way in ("filter", "prctl"):
            with self.subTest(way):
                result = run(harden, way, self.program, TRAPLESS, 56, status=None)
                if result.returncode == 77:
                    self.skipTest(f"this kernel refuses the {way}")
                self.assertEqual(result.stdout, f"56 sites taken, by writer {MEM}\n")
                self.assertEqual(result.stderr, "")
                refused = run(harden, way, self.program, TRAPLESS, 56, MPROTECT, status=1)
                self.assertRegex(refused.stderr, "mprotect: .* choose JUMP_LABEL_WRITER_AUTO")

    def debug(self, *commands):
        need("gdb")
        script = [["-ex", command] for command in ("set debuginfod enabled off", *commands)]
        result = run("gdb", "-nx", "-batch", script, "--args", self.program, TRAPLESS, 4)
        return result.stdout + result.stderr

    def test_gdb_is_never_stopped_by_a_change(self):
        self.assertRegex(self.debug("run"), r"4 sites taken.*\n.*exited normally")

    def test_a_breakpoint_on_a_site_is_left_alone(self):
        listing = run("objdump", "--disassemble=run_4", self.program).stdout
        start = re.search(r"(\w+) <run_4>:", listing)[1]
        site, prefix = re.search(r"(\w+):\t(2e )?0f 1f 44 00 00", listing).groups()
        offset = int(site, 16) + bool(prefix) - int(start, 16)
        output = self.debug(f"break *run_4+{offset}", "ignore 1 9", "run")
        self.assertIn("holds cc 1f 44 00 00", output)
        self.assertRegex(output, r"\b0 sites taken.*\n.*exited normally")

    def test_valgrind_runs_the_new_code(self):
        need("valgrind")
        valgrind = ["valgrind", "--quiet", "--error-exitcode=9", "--vgdb=no"]
        for writer in (MPROTECT, MEM):
            result = run(valgrind, self.program, TRAPLESS, 56, writer)
            self.assertEqual(result.stdout, f"56 sites taken, by writer {writer}\n")
        self.assertEqual(run(valgrind, self.build("trap", "trap.c")).stdout, "8 traps\n")
