"""Refuses each allocation and system call in turn, and compares reports with branches.

The service is a leader, with a watched file and a socket, and one follower. A call is refused
once, or together with all later calls of its kind. Whatever is refused:

- an operation that reports success has changed the branches, and one that fails changes no rule;
- the status is not healthy while any branch of either process is wrong;
- when the refusal ends, the branches come right by themselves, and the status is healthy again.

No outcome depends on time. The test puts the clock forward so as not to wait for retries.
"""

import concurrent.futures
import ctypes
import errno
import itertools
import mmap
import os
import time
import unittest

from catalog import PROGRAMS
from driver import PATIENCE, build, driving, require, wait_for
from generator import join
from member import Member
from model import CALL, DEFAULT, FILE, HAS_PROTECTION_KEYS, KEPT, WRITERS, Process, Rule
from project import BUILD, ROOT, need, run, scratch

ALLOCATION = 9999
NOTHING = -1
NO_REPLY = 4  # an exit status of jumplabelctl

# A way is a writer, and whether a refusal lasts. JUMP_LABEL_ALL_WAYS=1 tries them all.
ONCE, FOR_GOOD = ("mem", False), ("mprotect", True)
ALL_WAYS = os.environ.get("JUMP_LABEL_ALL_WAYS") and list(itertools.product(WRITERS, [False, True]))

# These reach keys, numbers and statements, in the host and in the plugin.
RULES = (
    Rule("*.*=on", "on", "*.*"),
    Rule("net.stamp=off", "off", "net.stamp"),
    Rule("cache=off", "off", "cache"),
    Rule("*.[dl]e*=5", "5", "*.[dl]e*"),
    Rule("class http +p", "on", terms=(("class", "http"),)),
)


class Refusal(ctypes.Structure):
    """The struct refusal of programs/refuse.c."""

    _fields_ = [(name, ctypes.c_int) for name in ("pid", "calls_left", "lasts", "error", "refused")]


class Pair:
    """The two processes. Their models say which branches are right."""

    def __init__(self, driver, writer, keeps_rules):
        self.driver, self.seconds_ahead, self.file_version = driver, 0, 0
        (driver.folder / "refusal").write_bytes(bytes(ctypes.sizeof(Refusal)))
        with (driver.folder / "refusal").open("r+b") as file:
            self.refusal = Refusal.from_buffer(mmap.mmap(file.fileno(), 0))
        self.write_file(())
        self.leader = Member(driver.start("", LD_PRELOAD="./refuse.so"), Process())
        self.leader.call("writer", WRITERS.index(writer))
        self.leader.call("keep", *["kept"] * keeps_rules)
        self.leader.call("watch", "flags")
        self.leader.call("serve", "control")
        self.leader.call("fork")
        self.follower = Member(driver.accept(), Process())
        self.follower.real.receive()
        self.follower.call("follow")
        self.members = [self.leader, self.follower]

    def write_file(self, rules):
        self.file_version += 1
        self.driver.write("flags", f"# version {self.file_version}\n" + join(rules, "\n"))

    def expect(self, source, rules):
        for member in self.members:
            member.model.rules[source] = rules

    def pass_time(self, seconds):
        self.seconds_ahead += seconds
        self.driver.set_clock(self.seconds_ahead)
        for member in self.members:
            member.real.ask("rearm")

    def wrong_branches(self):
        return self.leader.wrong_branches() or self.follower.wrong_branches()

    def is_healthy(self):
        self.leader.real.send("status")
        result, words = self.leader.real.receive()
        return result == 0 and "healthy=1" in words

    # Refusals

    def refuse(self, member, nth, lasts):
        self.driver.notes.clear()
        self.driver.note(f"call {nth} of {member.real.name} is refused", "for good" * lasts)
        refusal = self.refusal
        refusal.calls_left, refusal.lasts, refusal.refused = nth, lasts, NOTHING
        refusal.error = errno.EPERM if lasts else errno.ENOMEM
        refusal.pid = member.real.pid

    def has_refused(self):
        return self.refusal.refused != NOTHING

    def end_refusal(self):
        self.refusal.pid = 0

    def wait_with_retries(self, complaint):
        def complain_and_pass_time():
            if text := complaint():
                self.pass_time(1)
            return text

        wait_for(complain_and_pass_time)

    def run_set(self):
        """Returns the exit status. A refusal may stall the reply, and is then ended."""
        command = [BUILD / "jumplabelctl", "-s", "control", "-t", PATIENCE, "set", join(RULES)]
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            running = pool.submit(run, command, status=None, cwd=self.driver.folder)
            stalls = 0
            while not concurrent.futures.wait([running], 0.005).done:
                if self.has_refused():
                    stalls += 1
                    self.pass_time(1)
                if stalls == 5:
                    self.end_refusal()
        result = running.result()
        self.driver.note("set gave", result.returncode, result.stderr)
        require(result.returncode != NO_REPLY, "set got no reply after the refusal had ended")
        return result.returncode

    # What must hold

    def check_success(self, member, what):
        wrong = member.wrong_branches()
        require(not wrong, f"{what} reported success, but\n{wrong}")

    def check_health(self):
        """The status is asked first, since a branch that is wrong may come right at any time."""
        if self.is_healthy():
            wrong = self.wrong_branches()
            require(not wrong, f"the status is healthy, but\n{wrong}")

    def check_background_work(self):
        """The service must either do the work, or come to admit that it has not."""
        wait_for(lambda: not self.has_refused() and self.wrong_branches())
        time.sleep(0.002)  # This only lets the calls that follow the change be refused too.
        if self.has_refused():
            self.wait_with_retries(lambda: self.is_healthy() and self.wrong_branches())

    def check_healing(self):
        self.end_refusal()
        self.wait_with_retries(self.wrong_branches)
        self.wait_with_retries(lambda: not self.is_healthy() and f"{self.leader.status()}")
        for member in self.members:
            member.call("verify")
            member.compare()


class Operation:
    """What one sweep repeats. undo runs with nothing refused."""

    keeps_rules = False

    def __init__(self, service):
        self.service, self.leader = service, service.leader
        self.victim = service.leader

    def prepare(self):
        pass

    def undo(self):
        self.leader.call("apply", f"*={DEFAULT}")
        self.service.expect(CALL, ())

    def apply(self, text, rules):
        self.leader.call("apply", text)
        self.service.expect(CALL, rules)
        self.service.check_healing()

    def try_call(self):
        if self.leader.real.call("apply", join(RULES)) == 0:
            self.service.expect(CALL, RULES)
            self.service.check_success(self.leader, "the call")
        self.service.check_health()


class Call(Operation):
    def run(self):
        self.try_call()
        if self.service.has_refused():
            self.try_call()


class Set(Operation):
    def undo(self):
        self.service.driver.request("set", f"*={DEFAULT}")
        self.service.expect(KEPT, ())

    def run(self):
        service = self.service
        if service.run_set() == 0:
            service.expect(KEPT, RULES)
            for member in service.members:
                service.check_success(member, "set")
            return
        # The rules may be set although the reply was lost, or the follower did not get them.
        # Whichever it is, the service must say so when it is asked.
        is_healthy = service.is_healthy()
        branches = [member.real.ask("probe") for member in service.members]
        service.end_refusal()
        listed = service.driver.request("rules").stdout
        service.expect(KEPT, RULES if "cache" in listed else ())
        right = [[word for _, word in member.model.probes()] for member in service.members]
        require(branches == right or not is_healthy, "the status was healthy over a wrong branch")


class KeptSet(Set):
    keeps_rules = True


class SetInFollower(Set):
    def __init__(self, service):
        super().__init__(service)
        self.victim = service.follower


class Reload(Operation):
    def run(self):
        self.service.write_file(RULES)
        self.service.expect(FILE, RULES)
        self.service.check_background_work()

    def undo(self):
        self.service.write_file(())
        self.service.expect(FILE, ())


class Expiry(Operation):
    def prepare(self):
        self.apply(", ".join(f"{rule.text} for 1d" for rule in RULES), RULES)

    def run(self):
        self.service.pass_time(24 * 3600)
        self.service.expect(CALL, ())
        self.service.check_background_work()


class Dlopen(Operation):
    def prepare(self):
        self.apply(join(RULES), RULES)

    def open(self):
        self.leader.call("dlopen", "libone")
        self.leader.model.load_plugin("libone")

    def close(self):
        self.leader.call("dlclose", "libone")
        self.leader.model.modules.remove("libone")

    def run(self):
        """dlopen can't report the failure, but the next call whose rules reach the plugin must."""
        self.open()
        self.service.check_health()
        if self.service.has_refused():
            self.try_call()

    def undo(self):
        self.close()


class Dlclose(Dlopen):
    def prepare(self):
        super().prepare()
        self.open()

    def run(self):
        self.close()
        self.service.check_health()

    def undo(self):
        pass


def sweep(service, operation, lasts):
    """Returns the kinds of call that were refused."""
    kinds = []
    for nth in itertools.count(1):
        operation.prepare()
        service.refuse(operation.victim, nth, lasts)
        try:
            operation.run()
            service.check_healing()
        finally:
            service.driver.note("the refused call was of kind", service.refusal.refused)
        if not service.has_refused():
            return kinds
        kinds.append(service.refusal.refused)
        operation.undo()
        service.check_healing()


class Refusals(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        need("gcc")
        cls.programs = build()
        flags = ["-O1", "-D_GNU_SOURCE", "-shared", "-fPIC", f"-I{ROOT}/tests/support"]
        run("gcc", flags, PROGRAMS / "refuse.c", "-o", cls.programs / "refuse.so")
        folder = scratch()
        (folder / "refusal").write_bytes(bytes(ctypes.sizeof(Refusal)))
        trial = run("true", status=None, cwd=folder, env={"LD_PRELOAD": cls.programs / "refuse.so"})
        if trial.returncode:
            error = AssertionError if os.environ.get("JUMP_LABEL_ALL_TOOLS") else unittest.SkipTest
            raise error(f"seccomp can't pass system calls to a listener here: {trial.stderr}")

    def sweep(self, kind, ways=(ONCE, FOR_GOOD)):
        for writer, lasts in ALL_WAYS or ways:
            title = f"{kind.__name__} with the {writer} writer"
            with self.subTest(writer=writer, lasts=lasts), driving(self.programs, title) as driver:
                if writer == "pkey" and not HAS_PROTECTION_KEYS:
                    self.skipTest("this CPU has no protection keys")
                service = Pair(driver, writer, kind.keeps_rules)
                kinds = sweep(service, kind(service), lasts)
                require(ALLOCATION in kinds, "no allocation was refused")
                require(set(kinds) - {ALLOCATION}, "no system call was refused")

    def test_a_call(self):
        self.sweep(Call)

    def test_set(self):
        self.sweep(Set, [FOR_GOOD])

    def test_set_with_kept_rules(self):
        self.sweep(KeptSet, [ONCE])

    def test_a_follower_catching_up(self):
        self.sweep(SetInFollower)

    def test_a_reload_of_the_file(self):
        self.sweep(Reload)

    def test_an_expiry(self):
        self.sweep(Expiry)

    def test_dlopen(self):
        self.sweep(Dlopen)

    def test_dlclose(self):
        self.sweep(Dlclose)
