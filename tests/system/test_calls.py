"""Each feature runs under a killing filter that is built from the table in docs/syscalls.md."""

import functools
import os
import re
import signal
import subprocess

from project import PATIENCE, ROOT, Case, need, run, scratch
from service import ctl

# The page leaves these out of its table.
MALLOC_AND_MUTEXES = {"brk", "mmap", "munmap", "mprotect", "madvise", "getrandom", "futex"}

# The program's own, and the kernel's name for a wait that goes on.
NOT_THE_LIBRARY = {"writev", "pselect6", "exit_group", "restart_syscall"}
FORKING = {"clone", "set_robust_list", "wait4"}

TABLE = ROOT / "docs/syscalls.md"
LOOP = "The event loop, as for any timeout"
HELPER = "Its helper thread"
LOG = "The default log and sink"
LOADING = "Loading a flag file"
WATCH = "Watching a file", LOOP, LOADING
SOCKET = "The socket", "Kept rules, which a socket has by default", LOOP, LOG
FORK = "A fork beside a socket, a watch or followers"
FOLLOWER = "A follower", LOOP


@functools.cache
def call_numbers():
    macros = run("gcc", "-dM", "-E", "-", input="#include <sys/syscall.h>").stdout
    return dict(re.findall(r"__NR_(\w+) (\d+)", macros))


class Calls(Case):
    program = None

    def setUp(self):
        super().setUp()
        need("strace")
        Calls.program = Calls.program or self.build("features", "features.c").rename(
            scratch() / "features"
        )
        (self.folder / "flags.conf").touch()
        (self.folder / "on.conf").write_text("key=on\n")

    def documented(self, row):
        cell = dict(re.findall(r"(?m)^\| (.*?) \| (.*) \|$", TABLE.read_text()))[row]
        return set(re.findall(r"`(\w+)`", cell))

    def trace(self, feature, allowed=(), act=None):
        """The names of the calls between the program's marks, in all of its threads."""
        path = self.folder / "trace"
        numbers = [call_numbers()[name] for name in allowed if name in call_numbers()]
        command = ["strace", "-f", "-o", path, self.program, feature, *numbers]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = self.start(command, cwd=self.folder, **pipes)
        if act and process.stdout.readline():
            act()
        _, errors = process.communicate(timeout=PATIENCE)
        self.assertEqual(process.returncode, 0, errors + path.read_text()[-800:])
        _, between, _ = path.read_text().split('writev(2, [{iov_base="",')
        return set(re.findall(r"(?m)^\d+ +(\w+)\(", between))

    def check(self, feature, *rows, also=frozenset(), act=None):
        """The first row is the feature's own, and the others are those that it refers to."""
        rows += ("Any change", "The `mprotect` and `OPEN` writers")
        allowed = MALLOC_AND_MUTEXES.union(NOT_THE_LIBRARY, also, *map(self.documented, rows))
        return self.trace(feature, allowed, act)

    def operate(self):
        """Gives every command, with lists that are long enough for qsort to call sysinfo."""
        socket = ["-s", self.folder / "control"]
        ctl(socket, "set", *[f"many.{n}=on" for n in range(10, 150)], "class many = on")
        ctl(socket, "set", "--force", "key=on", "plugin.flag=on")
        for words in ("list", "sites", "stats", "history", "debug", "rules", ["explain", "*"]):
            ctl(socket, words)
        ctl(socket, "prune")
        ctl(socket, "status", status=1)
        ctl(socket, "set", "key=off", status=None)

    def test_the_filter_kills(self):
        numbers = [call_numbers()[name] for name in NOT_THE_LIBRARY]
        run(self.program, "change", numbers, cwd=self.folder, status=-signal.SIGSYS)

    def test_a_change(self):
        self.assertLessEqual({"membarrier", "mprotect"}, self.check("change"))

    def test_the_mem_writer(self):
        self.assertIn("pwrite64", self.check("mem", "The `mem` writer"))

    def test_the_int3_modes(self):
        self.assertIn("rt_sigaction", self.check("int3", "The `int3` modes"))

    def test_the_default_log(self):
        self.assertIn("pwritev2", self.check("log_a_line", LOG))

    def test_unloading_a_module(self):
        self.build("plugin.so", "features.c", "-DPLUGIN")
        self.check("unload", "Loading a module with statements", also=self.trace("bare_dlopen"))

    def test_the_flag_callback(self):
        self.check("callback")

    def test_loading_a_flag_file(self):
        self.assertIn("read", self.check("load", LOADING))

    def test_deferred_release_on_the_helper_thread(self):
        rows = LOOP, HELPER
        traced = self.check("deferred", *rows, also=self.trace("bare_thread"))
        self.assertIn("timerfd_settime", traced)

    def test_watching_a_file(self):
        def replace():
            (self.folder / "on.conf").rename(self.folder / "flags.conf")

        traced = self.check("watch", *WATCH, act=replace)
        self.assertIn("inotify_add_watch", traced)

    def test_the_socket(self):
        self.assertIn("accept4", self.check("control", *SOCKET, act=self.operate))

    def test_groups_on_the_socket(self):
        traced = self.check("groups", *SOCKET, act=self.operate)
        self.assertIn("chmod", traced)

    def test_a_statement(self):
        self.assertIn("pwritev2", self.check("statement", LOG))

    def test_a_time_limit(self):
        self.assertIn("timerfd_settime", self.check("time_limit", LOOP))

    def test_a_parent_of_followers(self):
        traced = self.check("parent", FORK, *FOLLOWER, also=FORKING)
        self.assertLessEqual({"memfd_create", "kill"}, traced)

    def test_a_daemon(self):
        also = FORKING | self.trace("bare_thread")
        self.assertIn("getppid", self.check("background", FORK, HELPER, *WATCH, *SOCKET, also=also))

    def test_a_pinned_starter(self):
        rows = "The helper, if started pinned or real-time", HELPER, LOOP
        traced = self.check("pinned", *rows, also=self.trace("bare_thread"))
        self.assertIn("sched_setscheduler", traced)

    def test_a_follower(self):
        self.assertIn("pread64", self.check("follower", *FOLLOWER, act=self.operate))

    def test_a_follower_that_has_closed_its_descriptors(self):
        if os.geteuid():
            self.skipTest("only root can become a user who may not open the files")
        rows = "A follower that loses its files", *FOLLOWER
        self.assertIn("process_vm_readv", self.check("closer", *rows, act=self.operate))

    def test_a_follower_that_looks_at_the_file(self):
        rows = "A follower of a watch, with no master left", LOADING, LOG, *FOLLOWER
        self.assertIn("read", self.check("orphan", *rows))

    def test_kept_rules(self):
        self.assertIn("symlink", self.check("keep", *SOCKET, act=self.operate))

    def test_the_open_writer(self):
        self.assertIn("mprotect", self.check("open_text"))

    def test_the_remap_writer(self):
        self.assertIn("memfd_create", self.check("remap", "The `REMAP` writer"))

    def test_readers(self):
        self.assertIn("membarrier", self.check("readers", "Readers and probes"))

    def test_stacks(self):
        traced = self.check("stacks", "Stacks", also=self.trace("bare_dlopen"))
        self.assertIn("pipe2", traced)
