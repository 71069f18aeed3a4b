"""One seeded run: random operations on real processes, and the same on the model.

After each operation, every branch of every process is compared with the model. The comparison is
made at once wherever the manual promises that, and otherwise after the event that it names. The
operations depend on the seed alone, so a seed repeats them.
"""

import errno
import random
import signal

from catalog import HOST, KEYS, PLUGINS
from driver import require
from generator import Generator, join
from model import CALL, COUNT_OPERATIONS, DEFAULT, FILE, KEPT, MODES, WRITERS, Process
from service import BESIDE_SOCKET, PLACES, WITHDRAW_ALL, Service
from views import VIEWS

MOST_PROCESSES = 6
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
        self.service = Service(driver, PLACES[seed % len(PLACES)])

    def run(self, operations):
        service = self.service
        self.start_master(self.driver.start)
        for _ in range(operations):
            service.compare()
            member = self.random.choice([*service.members, service.server])
            self.random.choice(OPERATIONS)(self, member)
        service.compare()
        for member in reversed(service.members):
            member.real.end()
        for child in self.driver.children:
            require(child.wait() in (0, -signal.SIGKILL), f"a host ended with {child.returncode}")

    def first_rules(self):
        """Rules that the host takes, and perhaps one that nothing can."""
        rules = [rule for rule in self.generator.rules(0, 4) if not Process().is_bad(rule)]
        rules = self.without_sealed_flags(rules, self.service.orphans())
        return self.generator.with_bad_line(rules) if self.chance(0.2) else rules

    def start_master(self, start):
        variable = self.first_rules()
        real = start(join(variable))
        self.service.add_master(real, variable, self.first_rules(), is_daemon=self.chance(0.3))

    def some_key(self, member, is_number):
        keys = (key for key in KEYS.values() if key.module in member.model.modules)
        return self.random.choice([key for key in keys if key.is_number == is_number])

    def some_rules(self, member, fewest, most, timed=False):
        rules = self.generator.rules(fewest, most, self.service.now if timed else None)
        judges = member, *self.service.masters, *self.service.orphans()
        allowed = self.without_sealed_flags(rules, judges)
        return allowed or self.some_rules(member, fewest, most, timed)

    def without_sealed_flags(self, rules, members):
        return [rule for rule in rules if not any(m.model.names_sealed_flag(rule) for m in members)]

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
        if model.sealed and not model.rules[KEPT]:  # which would outrank the call
            word = "off" if model.value(KEYS["secure"]) else "on"
            member.call("apply", f"net.stamp=on, boot.secure={word}", gives=-errno.EPERM)
        elif not member.may_lag:
            member.call("seal")
            model.seal()

    # Rules

    @operation(14)
    def apply_rules(self, member):
        if self.service.has_followers_below(member):
            return
        # A refused rule with a time limit may start a child's timer too; the manual doesn't say.
        self.service.apply(member, self.some_rules(member, 1, 3, timed=member.model.ends_rules))

    @operation(16)
    def set_rules(self, _):
        server = self.service.server
        model, rules = server.model, self.some_rules(server, 1, 3, timed=True)
        options = ["--force"] if self.chance(0.25) else []
        unmatched = [] if options else [rule for rule in rules if not model.matches(rule)]
        if unmatched and all(rule.word == DEFAULT for rule in unmatched):
            return  # The manual leaves open whether these are refused.
        spellings = {len(list(m.model.spelled_out(rules))) for m in self.service.members}
        if len(spellings) > 1:
            return  # The processes disagree on the other names of a key.
        if model.check(rules, CALL, is_forced=bool(options)) or unmatched:
            result = self.driver.request("set", *options, join(rules))
            require(result.returncode == 1, "set accepted rules that the model refuses")
            return
        result = self.service.set(rules, *options)
        if result.returncode == 0:
            self.check_warnings(rules, result.stderr)

    def check_warnings(self, rules, warnings):
        server = self.service.server
        for flag in server.model.skipped_flags(rules):
            require(flag.name in warnings, f"set gave no warning of {flag.name}")

    @operation(7)
    def edit_file(self, _):
        # A bad file is tried again each second, and may turn good when a plugin goes. So mend it.
        while not self.service.rewrite_file(self.some_rules(self.service.server, 0, 6)):
            self.service.compare()

    @operation(3)
    def move_rules_into_file(self, _):
        """This is what the runbook does after an incident. No step may change a branch."""
        service, server = self.service, self.service.server
        self.edit_file(server)
        text = service.file_text(server.model.rules[FILE]) + self.driver.request("rules").stdout
        service.write_file_and_wait(text, is_loaded=True)
        service.settle()
        server.compare()

        before = {member: member.real.ask("probe") for member in service.sharers()}
        refusal = self.driver.request("prune").stderr
        if all(m.model.aliases() == server.model.aliases() for m in service.members):
            require("second names" not in refusal, f"prune was refused: {refusal}")
        service.settle()
        for member, words in before.items():
            changed = set(member.real.ask("probe")) - set(words)
            require(not changed, f"prune has changed {changed} in {member.real.name}")

        # The model reads neither those lines nor what was pruned, so both are replaced.
        before = server.real.ask("probe")
        service.set([WITHDRAW_ALL])
        require(server.real.ask("probe") == before, "the move has changed a branch")
        service.rewrite_file([])

    @operation(3)
    def load_file(self, member):
        if self.service.has_followers_below(member):
            return
        rules = self.some_rules(member, 0, 6)
        self.driver.write("other", self.service.file_text(rules))
        if member.call("load", "other", gives=member.model.check(rules, FILE)):
            if member.master is member:
                self.service.share_file(rules)
            else:
                member.model.rules[FILE] = tuple(rules)
                self.service.own_rules_changed(member)
        self.service.compare()
        self.service.rewrite_file([])

    @operation(4)
    def pass_an_hour(self, _):
        self.service.pass_an_hour()

    # Processes

    def has_room(self):
        return len(self.service.members) < MOST_PROCESSES

    @operation(5)
    def fork(self, parent):
        # Nothing would tell which overdue rules the child of a lagging process has inherited.
        if self.has_room() and not parent.may_lag:
            tries_set = parent in self.service.sharers() and self.chance(0.15)
            if tries_set:
                self.service.settle()
            child = self.service.fork(parent)
            if tries_set:
                self.service.set_over_a_newborn(child)
            if self.chance(0.15):
                child.has_closed_all = child.call("close")
            if self.chance(0.6):
                self.follow(child)
            if not child.follows:
                child.call("detach")

    @operation(2)
    def follow(self, member):
        if any(server.has_changed_rules for server in member.fork_servers):
            return
        if member.parent and not member.follows and member.master in self.service.members:
            self.service.follow(member)

    @operation(4)
    def end_process(self, member):
        """The end of the newest master is a rollback, and that of the only one is a crash."""
        service = self.service
        if member.master is member and self.chance(0.6):
            return
        service.end(member, kill=self.chance(0.6))
        if service.masters:
            return
        if service.is_on_disk and self.chance(0.5):
            service.set_with_no_master(self.generator.rules(1, 3))
        self.start_master(self.driver.start)

    @operation(1)
    def exec_in_place(self, _):
        service = self.service
        # An older master could take the socket meanwhile, and only its child could get it back.
        if service.place != BESIDE_SOCKET or len(service.masters) == 1:
            server = service.server
            service.members.remove(server)
            self.start_master(lambda variable: server.real.replace("exec", variable))

    @operation(1)
    def upgrade(self, _):
        def fork_and_exec(variable):
            self.service.server.call("fork-and-exec", variable)
            return self.driver.accept()

        if self.service.is_on_disk and self.has_room():
            self.start_master(fork_and_exec)

    @operation(2)
    def clean_up(self, _):
        store = "control.kept" if self.service.place == BESIDE_SOCKET else "kept"
        names = ["control", *[store, f"{store}.lock", f"{store}.fifo"] * self.service.is_on_disk]
        self.service.remove_files([name for name in names if self.chance(0.7)])

    # What the tools say

    @operation(8)
    def look(self, member):
        member.call("verify")
        self.random.choice(VIEWS)(self.driver, self.service)

    @operation(3)
    def check_offline(self, member):
        model, rules = member.model, self.generator.rules(1, 2)
        self.driver.write("checked", join(rules, "\n"))
        binaries = [f"-b{m}" if m == HOST else f"-b{m}.so" for m in sorted(model.modules)]
        result = self.driver.tool("check", "checked", *binaries)
        is_good = not model.check(rules, FILE) and all(map(model.matches, rules))
        require((result.returncode == 0) == is_good, f"check disagrees with the model: {result}")
