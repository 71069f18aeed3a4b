"""A set that the socket does not answer, which jumplabelctl writes into the store itself."""

import contextlib
import fcntl
import os
import resource
import signal
import socket
import subprocess
import threading

from operated import OperatedCase
from project import BUILD
from service import ctl

REFUSED, UNREACHABLE = 1, 3


def has_open(pid, path):
    with contextlib.suppress(OSError):
        return any(os.readlink(fd.path) == path for fd in os.scandir(f"/proc/{pid}/fd"))
    return False


class Unanswered(OperatedCase):
    def halt(self):
        self.process.send_signal(signal.SIGSTOP)
        self.addCleanup(self.process.send_signal, signal.SIGCONT)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)

    def test_a_service_that_is_down_starts_with_the_rule(self):
        for kept in (), self.folder / "elsewhere":
            self.serve(kept=kept)
            self.ctl("set", "net.rx=on", "net.tx=on")
            self.stop()
            said = self.ctl("set", "cache.enabled=off", "net.tx=default").stderr
            self.assertRegex(said, "warning: nobody answers there.*could not be checked")
            self.serve(kept=kept)
            self.assert_branches(cache=0, rx=1, tx=0)
            self.assertIn("restored: net.rx=on, cache.enabled=off\n", self.log())
            self.stop()

    def test_a_service_that_dies_with_the_request_starts_with_the_rule(self):
        self.serve()
        self.stop()
        self.socket.unlink(missing_ok=True)
        with socket.socket(socket.AF_UNIX) as dying:
            dying.bind(str(self.socket))
            dying.listen()
            threading.Thread(target=lambda: dying.accept()[0].close(), daemon=True).start()
            self.assertIn("nobody answers there", self.ctl("set", "cache.enabled=off").stderr)
        self.serve()
        self.assert_branches(cache=0)

    def test_the_log_gives_the_time_that_a_restored_rule_has_left(self):
        self.serve()
        self.ctl("set", "--for", "1h", "net.rx=on")
        self.stop()
        self.serve()
        self.assertRegex(self.log(), r"restored: net.rx=on for 3\d\d\ds\n")

    def test_a_store_that_is_removed_meanwhile_fails_the_set(self):
        self.serve()
        self.stop()
        kept = self.socket.with_suffix(".kept")
        with open(f"{kept}.lock", "w") as lock:
            fcntl.lockf(lock, fcntl.LOCK_EX)
            command = [BUILD / "jumplabelctl", "-s", self.socket, "set", "net.rx=on"]
            tool = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
            while tool.poll() is None and not has_open(tool.pid, f"{kept}.fifo"):
                pass
            kept.unlink()
        self.assertNotIn("went straight", tool.communicate()[1])
        self.assertNotEqual(tool.returncode, 0)

    def test_a_missing_lock_is_named(self):
        self.serve()
        self.stop()
        self.socket.with_suffix(".kept.lock").unlink()
        said = self.ctl("set", "net.rx=on", status=UNREACHABLE).stderr
        self.assertIn(".lock or .fifo file is missing", said)

    def test_each_restored_rule_has_its_own_author(self):
        self.serve()
        for rule in "net.rx=on", "net.tx=on":
            self.ctl("set", rule)
        authors = {row["rule"]: row["pid"] for row in self.rows("rules")}
        self.stop()
        self.serve()
        self.assertEqual({row["rule"]: row["pid"] for row in self.rows("history")}, authors)

    def test_a_wrong_path_or_rule_stores_nothing(self):
        self.serve()
        self.stop()
        self.assertIn("is not a rule", self.ctl("set", "net.rx", status=REFUSED).stderr)
        result = ctl("-s", self.folder / "typo", "set", "net.rx=on", status=UNREACHABLE)
        self.assertIn("No such file", result.stderr)
        self.assertEqual(list(self.folder.glob("typo*")), [])

    def test_a_stopped_master_is_named_and_undoes_no_later_set(self):
        self.serve()
        self.halt()
        for rule in "cache.enabled=on", "cache.enabled=off":
            said = self.ctl("-t", 0.1, "set", rule, status=REFUSED).stderr
            self.assertIn(f"pid {self.process.pid} (no answer)", said)
        self.process.send_signal(signal.SIGCONT)
        self.ctl("status")
        self.assert_branches(cache=0)
        self.assertNotIn("has set", self.log())

    def test_a_master_with_no_free_descriptor_takes_the_rule(self):
        self.serve()
        _, most = resource.prlimit(self.process.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(self.process.pid, resource.RLIMIT_NOFILE, (3, most))
        self.ctl("-t", 0.5, "set", "cache.enabled=off")
        self.assert_branches(cache=0)

    def test_a_strangers_store_or_link_is_not_written(self):
        if os.geteuid():
            self.skipTest("only root can give a file to another user")
        self.serve(kept=self.folder / "elsewhere")
        self.stop()
        os.lchown(self.socket.with_suffix(".link"), 4242, 4242)
        self.assertIn("another user", self.ctl("set", "net.rx=on", status=UNREACHABLE).stderr)
        self.serve()
        self.stop()
        os.chown(self.socket.with_suffix(".kept"), 4242, 4242)
        self.assertIn("another user", self.ctl("set", "net.rx=on", status=UNREACHABLE).stderr)
