"""One seeded run: random operations on real processes, and the same on the model.

After each operation, every branch of every process is compared with the model. The comparison is
made at once wherever the manual promises that, and otherwise after the event that it names. The
operations depend on the seed alone, so a seed repeats them.
"""

import errno
import random
import time

from catalog import HOST, KEYS, PLUGINS
from driver import require, wait_for
from generator import Generator, join
from member import Member
from model import CALL, COUNT_OPERATIONS, DEFAULT, FILE, MODES, VARIABLE, WRITERS, Process, Rule
from views import VIEWS

MOST_PROCESSES = 5
SET_WAITS = 2  # seconds, for a follower
WITHDRAW_ALL = Rule("*=default", DEFAULT, "*")
OPERATIONS = []


def operation(weight):
    """Marks a method of Walk as an operation. It gets a random process to work on."""

    def register(method):
        OPERATIONS.extend([method] * weight)
        return method

    return register


class Walk:
    def __init__(self, driver, seed):
        self.driver, self.random = driver, random.Random(seed)
        self.generator = Generator(self.random)
        self.chance = self.generator.chance
        self.members, self.leader = [], None
        self.now = self.file_version = 0

    def run(self, operations):
        self.start_service()
        for _ in range(operations):
            self.compare()
            self.random.choice(OPERATIONS)(self, self.random.choice([*self.members, self.leader]))
        self.compare()
        for member in reversed(self.members):
            member.real.end()
        status = self.driver.children[-1].wait()
        require(status == 0, f"the host ended with status {status}")

    def compare(self):
        for member in self.members:
            member.compare()

    def first_rules(self, model):
        """Rules that the host takes, and the same with perhaps a bad line, which costs no other."""
        rules = [rule for rule in self.generator.rules(0, 4) if not model.is_bad(rule)]
        return tuple(rules), self.generator.with_bad_line(rules) if self.chance(0.3) else rules

    def start_service(self):
        model = Process()
        model.rules[VARIABLE], variable = self.first_rules(model)
        model.rules[FILE], file = self.first_rules(model)
        model.has_bad_variable = len(variable) > len(model.rules[VARIABLE])
        self.driver.write("flags", self.file_text(file))
        self.leader = Member(self.driver.start(join(variable)), model)
        self.members.append(self.leader)
        self.leader.call("watch", "flags")
        self.leader.call("serve", "control")
        if len(file) > len(model.rules[FILE]):
            self.compare()
            require(not self.leader.status()["healthy"], "the status hides a bad line of the file")
            self.rewrite_watched_file(model.rules[FILE])

    def some_key(self, member, is_number):
        keys = (key for key in KEYS.values() if key.module in member.model.modules)
        return self.random.choice([key for key in keys if key.is_number == is_number])

    def some_rules(self, member, fewest, most, timed=False):
        rules = self.generator.rules(fewest, most, self.now if timed else None)
        allowed = [rule for rule in rules if not member.model.names_sealed_flag(rule)]
        return allowed or self.some_rules(member, fewest, most, timed)

    # What follows from a change of rules

    def followers(self):
        return [member for member in self.members if member.follows]

    def wait_for_followers(self):
        wait_for(lambda: self.leader.status()["behind"] and "a follower stays behind")

    def take_leaders_rules(self, follower):
        follower.model.rules = dict(self.leader.model.rules)
        follower.has_own_rules = False

    def start_timer(self, member):
        if not member.model.ends_rules:
            before = dict(member.model.rules)
            member.model.ends_rules = True
            member.model.end_rules(self.now)
            member.may_lag |= member.model.rules != before

    def rules_changed(self, member, is_acknowledged=False):
        if member is not self.leader:
            member.has_own_rules = True
            self.start_timer(member)
            return
        for follower in self.followers():
            self.take_leaders_rules(follower)
        if not is_acknowledged:
            self.wait_for_followers()

    def apply(self, member, rules):
        if member.call("apply", join(rules), gives=member.model.check(rules, CALL)):
            member.model.add_rules(rules)
            self.rules_changed(member)

    # The program's own changes

    @operation(12)
    def change_counts(self, member):
        changes = [
            (self.random.choice([*COUNT_OPERATIONS, "dec"]), self.some_key(member, False))
            for _ in range(self.random.choice([1, 1, 1, 3]))
        ]
        words = [f"{COUNT_OPERATIONS.index(name)} {key.name}" for name, key in changes]
        member.call("count", *words, gives=member.model.change_counts(changes))

    @operation(5)
    def set_number(self, member):
        key = self.some_key(member, True)
        value = self.random.choice([-1, 0, 0, 1, 2, 3, 4, 6, 17, 2**31 - 1])
        member.call("number", key.name, value, gives=member.model.set_number(key, value))

    @operation(2)
    def set_hot(self, member):
        key, is_hot = self.some_key(member, self.chance(0.3)), self.random.randint(0, 1)
        if key not in member.model.sealed:
            member.call("hot", key.name, is_hot)

    @operation(4)
    def set_mode(self, member):
        mode, model = self.random.choice(MODES), member.model
        member.call("mode", MODES.index(mode), gives=model.set_patching(mode, model.writer))

    @operation(4)
    def set_writer(self, member):
        writer, model = self.random.choice(WRITERS), member.model
        member.call("writer", WRITERS.index(writer), gives=model.set_patching(model.mode, writer))

    @operation(9)
    def load_or_unload_plugin(self, member):
        plugin = self.random.choice(PLUGINS)
        if plugin in member.model.modules:
            member.call("dlclose", plugin)
            member.model.modules.remove(plugin)
        else:
            member.call("dlopen", plugin)
            member.model.load_plugin(plugin)

    @operation(1)
    def seal(self, member):
        model = member.model
        rules = [rule for rules in model.rules.values() for rule in rules]
        if model.sealed:
            word = "off" if model.value(KEYS["secure"]) else "on"
            member.call("apply", f"net.stamp=on, boot.secure={word}", gives=-errno.EPERM)
        elif len(self.members) == 1 and all(rule.glob != "boot.secure" for rule in rules):
            member.call("seal")
            model.seal()

    # Rules

    @operation(14)
    def apply_rules(self, member):
        # A refused rule with a time limit may start a child's timer too; the manual doesn't say.
        self.apply(member, self.some_rules(member, 1, 3, timed=member.model.ends_rules))

    @operation(16)
    def set_rules(self, _):
        model, rules = self.leader.model, self.some_rules(self.leader, 1, 3, timed=True)
        unmatched = [rule for rule in rules if not model.matches(rule)]
        if unmatched and all(rule.word == DEFAULT for rule in unmatched):
            return  # The manual leaves open whether these are refused.
        start = time.monotonic()
        result = self.driver.request("set", join(rules))
        if model.check(rules, CALL) or unmatched:
            require(result.returncode == 1, "set accepted rules that the model refuses")
            return
        # On a busy machine a follower may be late. Then set fails, but the rules are set.
        was_late = self.followers() and time.monotonic() - start >= SET_WAITS
        require(result.returncode == 0 or was_late, f"set failed: {result.stderr}")
        for flag in model.skipped_flags(rules):
            require(flag.name in result.stderr, f"set gave no warning of {flag.name}")
        model.add_rules(rules)
        self.rules_changed(self.leader, is_acknowledged=result.returncode == 0)

    def file_text(self, rules):
        """Each version has its own checksum, which shows when the service has read it."""
        self.file_version += 1
        return f"# version {self.file_version}\n" + join(rules, "\n") + "\n"

    def wait_for_file(self, old_checksum, error):
        def is_unread():
            status = self.leader.status()
            is_kept = status["checksum"] == old_checksum
            is_read = status["error"] == error and is_kept == bool(error)
            return not is_read and f"the file should give {error}, and the status is {status}"

        wait_for(is_unread)

    def rewrite_watched_file(self, rules):
        leader = self.leader
        old, error = leader.status()["checksum"], leader.model.check(rules, FILE)
        self.driver.write("flags", self.file_text(rules))
        self.wait_for_file(old, error)
        if not error:
            leader.model.rules[FILE] = tuple(rules)
            self.rules_changed(leader)
        return not error

    @operation(7)
    def edit_file(self, _):
        # A bad file is tried again each second, and may turn good when a plugin goes. So mend it.
        while not self.rewrite_watched_file(self.some_rules(self.leader, 0, 6)):
            self.compare()

    @operation(2)
    def move_rules_into_file(self, _):
        """This is what the runbook does after an incident. It must change no branch."""
        leader, model = self.leader, self.leader.model
        self.edit_file(leader)
        old = leader.status()["checksum"]
        text = self.file_text(model.rules[FILE]) + self.driver.request("rules").stdout
        self.driver.write("flags", text)
        self.wait_for_file(old, 0)
        leader.compare()
        self.driver.request("set", WITHDRAW_ALL.text)
        leader.compare()
        # The model does not read the lines that the tool printed, so the file is replaced again.
        model.add_rules([WITHDRAW_ALL])
        self.rewrite_watched_file([])

    @operation(3)
    def load_file(self, member):
        rules = self.some_rules(member, 0, 6)
        self.driver.write("other", self.file_text(rules))
        if member.call("load", "other", gives=member.model.check(rules, FILE)):
            member.model.rules[FILE] = tuple(rules)
            self.rules_changed(member)
        elif member is self.leader:
            self.compare()
            self.rewrite_watched_file([])

    @operation(4)
    def pass_an_hour(self, _):
        """The rule for "tick" is the last to end in this hour, so its end shows that of all."""
        tick = Rule("tick=777 for 1h", "777", "tick", ends=self.now + 1)
        for member in self.members:
            if member.model.ends_rules and not member.follows:
                self.apply(member, [tick])
        self.now += 1
        self.driver.set_clock(self.now * 3600)
        for member in self.members:
            member.call("rearm")
            member.model.end_rules(self.now)
        for member in self.members:
            if member.model.ends_rules:
                wait_for(lambda m=member: "tick=777" in str(m.real.ask("probe")) and "no expiry")
                member.may_lag = False
        # When the leader's loop answers, it has finished passing the expiry on to the followers.
        self.driver.request("stats")
        self.wait_for_followers()

    # Processes

    @operation(3)
    def fork(self, parent):
        if len(self.members) == MOST_PROCESSES:
            return
        parent.call("fork")
        child = Member(self.driver.accept(), parent.model.fork())
        child.real.receive()
        child.can_follow = parent is self.leader or parent.follows
        child.has_own_rules = parent.has_own_rules
        if parent.may_lag:
            child.real.end()  # Nothing tells which of the overdue rules it has inherited.
            return
        self.members.append(child)
        if self.chance(0.6):
            self.follow(child)

    @operation(2)
    def follow(self, member):
        if not member.can_follow or member.follows:
            return
        if member.has_own_rules:
            # Only the leader's next change is sure to replace them.
            self.apply(self.leader, [Rule("tick=default", DEFAULT, "tick")])
        member.call("follow")
        member.follows = member.model.ends_rules = True
        self.take_leaders_rules(member)

    @operation(2)
    def end_process(self, member):
        if member is self.leader:
            return
        kill = self.chance(0.5)
        self.driver.note(member.real.name, "is killed" if kill else "exits")
        member.real.end(kill)
        self.members.remove(member)
        count = len(self.followers())
        wait_for(lambda: self.leader.status()["followers"] != count and f"not {count} followers")

    # What the tools say

    @operation(8)
    def look(self, member):
        member.call("verify")
        self.random.choice(VIEWS)(self.driver, self.leader.model)

    @operation(3)
    def check_offline(self, member):
        model, rules = member.model, self.generator.rules(1, 2)
        self.driver.write("checked", join(rules, "\n"))
        binaries = [f"-b{m}" if m == HOST else f"-b{m}.so" for m in sorted(model.modules)]
        result = self.driver.tool("check", "checked", *binaries)
        is_good = not model.check(rules, FILE) and all(map(model.matches, rules))
        require((result.returncode == 0) == is_good, f"check disagrees with the model: {result}")
