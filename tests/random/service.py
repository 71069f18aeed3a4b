"""A service of many processes, and which of them each change of rules must reach.

A master is a process that has started as a program. All masters watch one flag file. If the store
is on a disk there may be several, of which the newest serves the socket, and after its end any
other. Every other process is a descendant of a master, which may since have ended or exec'd. It
either follows or has detached.

A fork server that changes its rules without following takes its descendants away from the master.
The walk avoids that, and the unit tests of followers cover it.
"""

import errno
import threading
import time

from driver import require, wait_for
from generator import join
from member import Member
from model import CALL, DEFAULT, FILE, KEPT, VARIABLE, Process, Rule, added, unexpired
from project import run

SET_WAITS = 2  # seconds, for a follower
FLAG_FILE = "flags"
BARRIER = Rule("no.flag=default", DEFAULT, "no.flag")
WITHDRAW_ALL = Rule("*=default", DEFAULT, "*")

# Where the socket's rules are kept.
NAMED, BESIDE_SOCKET, IN_MEMORY = PLACES = range(3)


def checksum_of(text):
    return int(run("cksum", input=text).stdout.split()[0])


class Service:
    def __init__(self, driver, place):
        self.driver, self.place, self.is_on_disk = driver, place, place != IN_MEMORY
        self.members, self.kept = [], ()
        self.file = None  # the rules of the last version that any master has loaded
        self.now = self.extra_seconds = self.file_version = 0

    @property
    def masters(self):
        return [member for member in self.members if member.master is member]

    @property
    def server(self):
        return self.masters[-1]

    def followers(self, master):
        return [member for member in self.members if member.follows and member.master is master]

    def sharers(self):
        """Those that get the socket's rules and the file's."""
        if self.is_on_disk:
            return [member for member in self.members if member.follows or member.master is member]
        return [m for master in self.masters for m in (master, *self.followers(master))]

    def orphans(self):
        """Followers that no master can reach, and that know it. Each reads the file by itself."""
        followers = (m for m in self.members if m.follows and not m.has_closed_all)
        return [m for m in followers if not self.is_on_disk and m.master not in self.members]

    def has_followers_below(self, fork_server):
        return any(m.follows and fork_server in m.fork_servers for m in self.members)

    def compare(self):
        for member in self.members:
            member.compare()

    # Processes

    def add_master(self, real, variable, file, is_daemon):
        """Runs the start-up code of a new program. Rules that are bad cost no others."""
        master = Member(real, Process())
        model = master.model
        model.rules[VARIABLE] = tuple(rule for rule in variable if not model.is_bad(rule))
        model.has_bad_variable = any(map(model.is_bad, variable))
        master.compare()
        if not self.is_on_disk:
            self.kept, self.file = (), None
        if self.place != BESIDE_SOCKET:
            master.call("keep", *["kept"] * self.is_on_disk)
        self.members.append(master)
        text = self.file_text(file)
        self.driver.write(FLAG_FILE, text)
        self.start_services(master)
        if is_daemon:
            self.go_into_background(master)
        self.wait_for_server([master])
        model.rules[KEPT] = self.kept

        # A bad file gives way to its last good version, if there is one.
        good_rules = tuple(rule for rule in file if not model.is_bad(rule))
        is_whole = len(good_rules) == len(file)
        self.share_file(good_rules if is_whole or self.file is None else self.file)
        suits_orphans = self.wait_for_orphans(text, file)
        self.compare()
        require(is_whole or not master.status()["healthy"], "the status hides a bad file")
        if not suits_orphans or any(other.model.check(file, FILE) for other in self.masters):
            self.rewrite_file([])

    def start_services(self, master):
        master.call("watch", FLAG_FILE)
        master.call("serve", "control")

    def go_into_background(self, master):
        """On a busy machine the parent may be too slow to exit. The daemon then starts again."""
        master.real = master.real.replace("daemon")
        master.real.receive()
        if master.status()["error"] == -errno.ESRCH or self.driver.serving_pid() != master.real.pid:
            self.start_services(master)

    def fork(self, parent):
        """The child has yet to follow or to detach."""
        parent.call("fork")
        child = Member(self.driver.accept(), parent.model.fork(), parent)
        child.real.receive()
        child.has_own_rules = parent.has_own_rules
        self.members.append(child)
        return child

    def follow(self, member):
        member.call("follow")
        member.follows = member.model.ends_rules = True
        member.model.rules = dict(member.master.model.rules)
        if member.has_own_rules:
            self.settle()

    def end(self, member, kill):
        self.driver.note(member.real.name, "is killed" if kill else "exits")
        was_server = member is self.server
        member.real.end(kill)
        self.members.remove(member)
        if was_server and self.masters:
            self.wait_for_server(self.masters)

    def wait_for_server(self, candidates):
        def is_unserved():
            pid = self.driver.serving_pid()
            for master in candidates:
                if master.real.pid == pid:
                    self.members.sort(key=lambda member: member.real.pid == pid)
                    return None
            self.pass_a_second()  # An older master looks once a second.
            return "the socket is not served by the right master"

        wait_for(is_unserved)

    def remove_files(self, names):
        """As a cleaner does. A process looks for its files once a second, and for its status."""
        self.settle()
        for name in names:
            self.driver.note(name, "is removed")
            (self.driver.folder / name).unlink()
        for member in (*self.masters, *self.sharers()):
            member.status()
        self.wait_for_server(self.masters)
        self.settle()

    # What follows from a change of rules

    def replace_own_rules(self):
        """Only a master's call is sure to replace the rules that its followers have applied."""
        for master in self.masters:
            if any(follower.has_own_rules for follower in self.followers(master)):
                master.call("apply", "tick=700")
                master.status()
                master.call("apply", "tick=default")
                self.pass_calls_on(master)

    def pass_calls_on(self, master):
        for follower in self.followers(master):
            follower.model.rules[CALL] = master.model.rules[CALL]
            follower.has_own_rules = False

    def settle(self):
        """Waits until calls and files have reached everybody. Only a set promises to wait."""
        self.replace_own_rules()
        for master in self.masters:
            master.status()  # This has it write what is new.

        def is_anybody_late():
            result = self.request_set([BARRIER], "--force")
            return result.returncode and result.stderr

        if len(self.sharers()) > 1:
            wait_for(is_anybody_late)

    def share_file(self, rules):
        self.file = tuple(rules)
        for member in self.sharers():
            member.model.rules[FILE] = self.file
        self.settle()

    def own_rules_changed(self, member):
        member.has_own_rules = member.has_changed_rules = True
        if not member.model.ends_rules:
            before = dict(member.model.rules)
            member.model.ends_rules = True
            member.model.end_rules(self.now)
            member.may_lag |= member.model.rules != before

    # The sources of rules

    def apply(self, member, rules):
        if member.master is member and any(f.has_own_rules for f in self.followers(member)):
            self.settle()
        if not member.call("apply", join(rules), gives=member.model.check(rules, CALL)):
            return
        member.model.add_rules(rules)
        if member.master is member:
            self.pass_calls_on(member)
            self.settle()
        else:
            self.own_rules_changed(member)

    def request_set(self, rules, *options):
        return self.driver.request("set", *options, join(rules))

    def expect_set(self, kept_rules):
        self.kept = added(self.kept, kept_rules)
        for member in self.sharers():
            member.model.rules[KEPT] = self.kept
            member.model.add_rules([rule for rule in kept_rules if rule.word == DEFAULT])

    def set(self, rules, *options):
        """Sets rules that the server takes. Returns the tool's result."""
        if any(member.has_own_rules for member in self.sharers()):
            self.settle()
        start = time.monotonic()
        result = self.request_set(rules, *options)
        self.expect_set(list(self.server.model.spelled_out(rules)))

        # On a busy machine a process may be late. Then set fails, but the rules are set.
        others = [member for member in self.sharers() if member is not self.server]
        was_late = others and time.monotonic() - start >= SET_WAITS
        may_fail = was_late or any(m.model.sealed or m.model.check(rules, FILE) for m in others)
        require(result.returncode == 0 or may_fail, f"set failed: {result.stderr}")
        for member in (other for other in others if other.model.resists(rules[-1])):
            is_named = f"pid {member.real.pid} " in result.stderr or "..." in result.stderr
            require(result.returncode and is_named, f"set hides the fault of {member.real.name}")
        if was_late:
            self.settle()
        return result

    def set_with_no_master(self, rules):
        """The tool writes the store by itself, and reaches the workers that are left."""
        start = time.monotonic()
        result = self.request_set(rules)
        self.expect_set(rules)
        may_fail = any(m.model.sealed or m.model.check(rules, FILE) for m in self.sharers())
        was_late = time.monotonic() - start >= SET_WAITS
        require(result.returncode == 0 or may_fail or was_late, f"set failed: {result.stderr}")
        if not was_late:
            self.compare()

    def set_over_a_newborn(self, child):
        """The clock is put forward, so that the set does not wait for long."""
        is_done = threading.Event()

        def hurry():
            while not is_done.wait(0.1):
                self.extra_seconds += SET_WAITS
                self.driver.set_clock(self.now * 3600 + self.extra_seconds)

        thread = threading.Thread(target=hurry)
        thread.start()
        try:
            result = self.request_set([BARRIER], "--force")
        finally:
            is_done.set()
            thread.join()
        self.set_clock()
        is_named = (
            f"pid {child.real.pid} (a forked child" in result.stderr or "..." in result.stderr
        )
        require(result.returncode and is_named, f"set hides {child.real.name}: {result.stderr}")

    def file_text(self, rules):
        """Each version has its own checksum, which shows when it has been read."""
        self.file_version += 1
        return f"# version {self.file_version}\n" + join(rules, "\n") + "\n"

    def write_file_and_wait(self, text, is_loaded):
        """Waits until each master has that version, or has refused it."""
        self.driver.write(FLAG_FILE, text)
        checksum = checksum_of(text)

        def is_unread():
            for status in (master.status() for master in self.masters):
                if (status["checksum"] == checksum) != is_loaded or not (
                    is_loaded or status["error"]
                ):
                    return f"the file should be {'loaded' if is_loaded else 'refused'}: {status}"
            return None

        wait_for(is_unread)

    def wait_for_orphans(self, text, rules):
        """Returns whether all of them take that version of the file."""
        takers = [orphan for orphan in self.orphans() if not orphan.model.check(rules, FILE)]

        def is_unread():
            late = [o.real.name for o in takers if o.status()["checksum"] != checksum_of(text)]
            if late:
                self.pass_a_second()
            return late and f"{late} should have read the file"

        wait_for(is_unread)
        for orphan in takers:
            orphan.model.rules[FILE] = tuple(rules)
        return takers == self.orphans()

    def rewrite_file(self, rules):
        """All get a version that any master takes. Returns whether every reader does."""
        takers = [master for master in self.masters if not master.model.check(rules, FILE)]
        text = self.file_text(rules)
        self.write_file_and_wait(text, bool(takers))
        if takers:
            self.share_file(rules)
        return self.wait_for_orphans(text, rules) and takers == self.masters

    # Time

    def pass_a_second(self):
        self.extra_seconds += 1
        self.set_clock()

    def set_clock(self):
        self.driver.set_clock(self.now * 3600 + self.extra_seconds)
        for member in self.members:
            member.real.ask("rearm")

    def pass_an_hour(self):
        """The rule for "tick" is the last to end in this hour, so its end shows that of all."""
        tick = Rule("tick=777 for 1h", "777", "tick", ends=self.now + 1)
        timed = [member for member in self.members if member.model.ends_rules]
        self.settle()
        for member in timed:
            if not (member.follows and member.master in self.members):
                self.apply(member, [tick])
        self.now += 1
        self.driver.note("it is now hour", self.now)
        self.set_clock()
        self.kept = unexpired(self.kept, self.now)
        for member in timed:
            member.model.end_rules(self.now)
            wait_for(member.wrong_branches)
            member.may_lag = False
        self.settle()
