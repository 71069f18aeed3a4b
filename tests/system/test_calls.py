"""Each feature makes only the system calls that the table in docs/syscalls.md lists for it."""

import re
import subprocess

from project import PATIENCE, ROOT, Case, need
from service import ctl

# The page leaves these out of its table.
MALLOC_AND_MUTEXES = {"brk", "mmap", "munmap", "mprotect", "madvise", "getrandom", "futex"}

# The program's own waiting and its word to the test, and strace's name for a wait that goes on.
NOT_THE_LIBRARY = r'\b(poll\(|write\(1, "ready|restart_syscall\().*'

LOOP = "The event loop"
LOADING = "Loading a flag file"


def documented(row):
    section = (ROOT / "docs/syscalls.md").read_text()
    cell = dict(re.findall(r"(?m)^\| (.*?) \| (.*) \|$", section))[row]
    return set(re.findall(r"`(\w+)`", cell))


class Calls(Case):
    def setUp(self):
        super().setUp()
        need("strace")
        self.program = self.build("features", "features.c")
        (self.folder / "flags.conf").touch()
        (self.folder / "on.conf").write_text("key=on\n")

    def trace(self, feature, act=None):
        """The names of the calls between the program's marks, in all of its threads."""
        path = self.folder / "trace"
        command = ["strace", "-f", "-o", path, self.program, feature]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = self.start(command, cwd=self.folder, **pipes)
        if act and process.stdout.readline():
            act()
        _, errors = process.communicate(timeout=PATIENCE)
        self.assertEqual(process.returncode, 0, errors)
        _, between, _ = re.split(r'write\(2, "", 0', path.read_text())
        return set(re.findall(r"(?m)^\d+ +(\w+)\(", re.sub(NOT_THE_LIBRARY, "", between)))

    def check(self, feature, *rows, also=frozenset(), act=None):
        """The first row is the feature's own, and the others are those that it refers to."""
        traced = self.trace(feature, act)
        rows += ("Any change", "The `mprotect` writer")
        allowed = MALLOC_AND_MUTEXES.union(also, *map(documented, rows))
        self.assertEqual(traced - allowed, set(), f'not listed for "{rows[0]}"')
        return traced

    def test_a_change(self):
        self.assertLessEqual({"membarrier", "mprotect"}, self.check("change"))

    def test_the_mem_writer(self):
        self.assertIn("pwrite64", self.check("mem", "The `mem` writer"))

    def test_the_int3_modes(self):
        self.assertIn("rt_sigaction", self.check("int3", "The `int3` modes"))

    def test_the_default_log(self):
        self.assertIn("write", self.check("log_a_line", "The default log"))

    def test_unloading_a_module(self):
        self.build("plugin.so", "features.c", "-DPLUGIN")
        self.check("unload", "`dlclose` of a module", also=self.trace("bare_dlopen") | {"getcwd"})

    def test_the_flag_callback(self):
        self.check("callback", "The flag callback")

    def test_loading_a_flag_file(self):
        self.assertIn("read", self.check("load", LOADING))

    def test_deferred_release_on_the_helper_thread(self):
        rows = "Deferred release", LOOP, "Its helper thread"
        traced = self.check("deferred", *rows, also=self.trace("bare_thread"))
        self.assertIn("timerfd_settime", traced)

    def test_watching_a_file(self):
        def replace():
            (self.folder / "on.conf").rename(self.folder / "flags.conf")

        traced = self.check(
            "watch", "Watching a file", LOOP, LOADING, "Deferred release", act=replace
        )
        self.assertIn("inotify_add_watch", traced)

    def test_the_socket(self):
        def operate():
            for words in ("list", "sites", "stats", "history", ["set", "key=on"]):
                ctl("-s", self.folder / "control", words)

        traced = self.check("control", "The socket", LOOP, "The default log", act=operate)
        self.assertIn("accept4", traced)

    def test_stacks(self):
        traced = self.check("stacks", "Stacks", also=self.trace("bare_dlopen"))
        self.assertIn("pipe2", traced)
