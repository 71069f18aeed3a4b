"""What the manual says that a process does. It is written from the manual, and not from src.

Nothing here is parsed or indexed: a rule is a record, and the value of a key is found by reading
all of the rules.
"""

import copy
import errno
import functools
import itertools
import math
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from catalog import FLAGS, HOST, KEYS, MODULES, PROBES, STATEMENTS, Key

ON = ("on", "true", "yes", "1", "enabled")
OFF = ("off", "false", "no", "0", "disabled")
DEFAULT = "default"
NEVER = math.inf

# The sources of rules, from the lowest rank to the highest. The socket's rules are KEPT.
VARIABLE, FILE, CALL, KEPT = SOURCES = range(4)

# These have the order of the library's enums.
MODES = ("trapless", "batch", "single", "quiet")
WRITERS = ("auto", "mprotect", "mem", "open", "remap", "pkey")
HAS_PROTECTION_KEYS = "ospke" in Path("/proc/cpuinfo").read_text().split()
COUNT_OPERATIONS = ("enable", "disable", "inc", "dec")


@dataclass(frozen=True, eq=False)
class Rule:
    text: str  # as the library gets it; the model never reads this
    word: str
    glob: str | None = None  # for flags, in lower case
    terms: tuple | None = None  # for statements: pairs such as ("func", "parse_*")
    ends: float = NEVER  # in hours since the start

    @property
    def has_wildcard(self):
        return self.glob is not None and any(c in self.glob for c in "*?[")

    @property
    def withdraws_all(self):
        return self.glob == "*" and self.word == DEFAULT

    @property
    def number(self):
        try:
            return int(self.word, 0)
        except ValueError:
            return None

    @property
    def is_for_numbers(self):
        return self.number is not None and self.word not in ON + OFF


def names(rule, flag):
    return rule.glob is not None and fnmatchcase(flag.name.lower(), rule.glob)


@functools.lru_cache(maxsize=1 << 16)
def value_for(rule, flag):
    """A number, DEFAULT, or None if the rule says nothing about the flag."""
    if not names(rule, flag):
        return None
    if rule.word == DEFAULT:
        return DEFAULT
    if not flag.key.is_number:
        return 1 if rule.word in ON else 0 if rule.word in OFF else None
    if rule.has_wildcard and rule.word in ON + OFF:
        return None
    if rule.word in flag.words:
        return flag.words.index(rule.word)
    if any(word.isdigit() for word in flag.words):
        return flag.words.index(str(rule.number)) if str(rule.number) in flag.words else None
    return rule.number if rule.number in flag.values else None


def path_matches(path, glob):
    parts = path.split("/")
    return any(fnmatchcase("/".join(parts[i:]), glob) for i in range(len(parts)))


def line_matches(line, lines):
    first, dash, last = lines.partition("-")
    return int(first or 0) <= line <= int(last or line) if dash else line == int(first)


TERMS = {
    "file": lambda statement, glob: path_matches(statement.file, glob),
    "func": lambda statement, glob: fnmatchcase(statement.function, glob),
    "line": lambda statement, lines: line_matches(statement.line, lines),
    "module": lambda statement, glob: fnmatchcase(statement.module, glob),
    "class": lambda statement, glob: fnmatchcase(statement.class_name, glob),
    "format": lambda statement, text: text in statement.format,
}


@functools.lru_cache(maxsize=1 << 16)
def chooses(rule, statement):
    if rule.terms is None:
        return rule.withdraws_all
    return all(TERMS[term](statement, value) for term, value in rule.terms)


def replaces(later, earlier):
    """This only keeps the lists short. A later value never takes an earlier rule away."""
    is_same = (later.glob, later.terms) == (earlier.glob, earlier.terms)
    is_covered = later.withdraws_all or (is_same and later.word in (DEFAULT, earlier.word))
    return is_covered and later.ends >= earlier.ends


def may_cover(later, earlier):
    if later.terms is not None:
        return earlier.terms is not None and set(later.terms) <= set(earlier.terms)
    if earlier.terms is not None:
        return later.withdraws_all
    return later.glob == earlier.glob or fnmatchcase(earlier.glob, later.glob)


def added(earlier_rules, rules):
    for rule in rules:
        earlier_rules = (*(other for other in earlier_rules if not replaces(rule, other)), rule)
    return earlier_rules


def unexpired(rules, now):
    return tuple(rule for rule in rules if rule.ends > now)


def answers(key, value):
    """What PROBE_KEY or PROBE_NUMBER prints."""
    if not key.is_number:
        return f"{key.name}={'11' if value else '00'}"
    tests = [value >= 1, value >= 2, value >= 5, value == 0, value == 1, value == 4]
    tests += [value & 1, value & 6]
    return f"{key.name}={value}:" + "".join("1" if test else "0" for test in tests)


class Process:
    """The state of one process. A method that stands for a call returns what the call must."""

    def __init__(self):
        self.rules = dict.fromkeys(SOURCES, ())
        self.counts = {key: key.initial for key in KEYS.values()}
        self.modules = {HOST}
        self.sealed = {}  # the value at which each key is frozen
        self.mode, self.writer = "trapless", "auto"
        self.has_bad_variable = False
        self.ends_rules = True  # whether time limits are enforced
        self.probed_state = self.probed = None  # most operations leave most processes alone

    def fork(self):
        child = copy.copy(self)
        child.rules, child.counts = dict(self.rules), dict(self.counts)
        child.modules, child.sealed = set(self.modules), dict(self.sealed)
        child.ends_rules = False
        return child

    # What the branches do

    def flags(self):
        return [flag for flag in FLAGS if flag.module in self.modules]

    def aliases(self):
        """The names of the keys that have several."""
        pairs = itertools.permutations(self.flags(), 2)
        return {a.name for a, b in pairs if a.key is b.key and a.name != b.name}

    def statements(self):
        return [statement for statement in STATEMENTS if statement.module in self.modules]

    def decide(self, targets, value_of):
        """The value of the last rule that has one, in the highest source that isn't at default.

        The targets are the names of one key. Only in a file does a default reach across them.
        """
        for source in reversed(SOURCES):
            last = {}
            for position, rule in enumerate(self.rules[source]):
                for target in targets:
                    if (value := value_of(rule, target)) is not None:
                        last[target] = position, value
            found = [pair for pair in last.values() if source < CALL or pair[1] != DEFAULT]
            _, value = max(found, key=lambda pair: pair[0], default=(0, DEFAULT))
            if value != DEFAULT:
                return value
        return None

    def value(self, key):
        return self.sealed[key] if key in self.sealed else self.unsealed_value(key)

    def unsealed_value(self, key):
        flags = [flag for flag in self.flags() if flag.key is key]
        value = self.decide(flags, value_for)
        if value is not None:
            return value
        return self.counts[key] if key.is_number else int(self.counts[key] > 0)

    def ruling(self, statement):
        """The word of the rule that decides, or None."""
        return self.decide([statement], lambda r, s: r.word if chooses(r, s) else None)

    def is_on(self, statement):
        if word := self.ruling(statement):
            return word in ON
        return statement.level is not None and self.value(KEYS["level"]) >= statement.level

    def probes(self):
        """Pairs of a module and the word that one of its probes must print."""
        state = [copy.copy(part) for part in (self.rules, self.counts, self.modules, self.sealed)]
        if state != self.probed_state:
            self.probed_state, self.probed = state, list(self.work_out_probes())
        return self.probed

    def work_out_probes(self):
        for module in (module for module in MODULES if module in self.modules):
            for probe in PROBES[module]:
                if isinstance(probe, Key):
                    yield module, answers(probe, self.value(probe))
                else:
                    yield module, f"{probe.function}:{probe.line}={self.is_on(probe):d}"

    # Which rules are accepted

    def is_bad(self, rule, is_forced=False):
        """Whether the rule gives a flag a value that it can't take."""
        named = [flag for flag in self.flags() if names(rule, flag)]
        unfit = [flag for flag in named if value_for(rule, flag) is None]
        if not rule.has_wildcard or not unfit:
            return bool(unfit)
        if rule.word in ON + OFF:
            return False
        if rule.is_for_numbers and any(flag.key.is_number for flag in unfit):
            return True
        return unfit == named and not is_forced  # it then matches nothing, which --force allows

    def matches(self, rule):
        return any(value_for(rule, flag) is not None for flag in self.flags()) or any(
            chooses(rule, statement) for statement in self.statements()
        )

    def names_sealed_flag(self, rule):
        sealed = (flag for flag in self.flags() if flag.key in self.sealed)
        return not rule.has_wildcard and any(names(rule, flag) for flag in sealed)

    def resists(self, rule):
        """Whether the rule names a flag that cannot take its value, or is sealed at another."""
        for flag in self.flags():
            if rule.has_wildcard or not names(rule, flag):
                continue
            value = value_for(rule, flag)
            if value is None or (flag.key in self.sealed and value == 1 - self.sealed[flag.key]):
                return True
        return False

    def is_held_by_seal(self):
        return any(self.unsealed_value(key) != value for key, value in self.sealed.items())

    def has_bad_rule(self):
        return any(self.is_bad(rule) for rules in self.rules.values() for rule in rules)

    def is_ambiguous(self, rule):
        """Whether "default" may mean a word of the flag. In a file it never does."""
        named = (flag for flag in self.flags() if names(rule, flag) and DEFAULT in flag.words)
        return rule.word == DEFAULT and not rule.has_wildcard and any(named)

    def check(self, rules, source, is_forced=False):
        is_ambiguous = source == CALL and any(map(self.is_ambiguous, rules))
        is_bad = any(self.is_bad(rule, is_forced) for rule in rules)
        return -errno.EINVAL if is_ambiguous or is_bad else 0

    def skipped_flags(self, rules):
        """The flags that a wildcard matches, but that none of the rules can change."""
        matched = [flag for flag in self.flags() if any(names(rule, flag) for rule in rules)]
        changed = {f.key for f in matched if any(value_for(rule, f) is not None for rule in rules)}
        return [flag for flag in matched if flag.key not in changed]

    def health(self):
        """The values that "healthy" may have.

        A rule that matches nothing, or that a later plugin's flag can't take, counts until it is
        withdrawn. The manual leaves open whether a "default" can count, and whether a wildcard
        withdraws a rule for a flag that isn't there.
        """
        if self.has_bad_variable:
            return {False}
        health = {True}
        for source, rules in self.rules.items():
            for position, rule in enumerate(rules):
                is_sound = self.matches(rule) and not self.is_bad(rule)
                if is_sound or (source >= CALL and rule.word == DEFAULT):
                    continue
                later = [other for other in rules[position + 1 :] if may_cover(other, rule)]
                if rule.word != DEFAULT and not later:
                    return {False}
                health.add(False)
        return health

    # Changes

    def spelled_out(self, rules):
        """A default for one name of a key is set for the other names that it has now."""
        for rule in rules:
            yield rule
            keys = {flag.key for flag in self.flags() if rule.word == DEFAULT and names(rule, flag)}
            others = (flag for flag in self.flags() if flag.key in keys and not names(rule, flag))
            yield from (replace(rule, glob=flag.name.lower()) for flag in others)

    def add_rules(self, rules):
        self.rules[CALL] = added(self.rules[CALL], self.spelled_out(rules))

    def end_rules(self, now):
        if self.ends_rules:
            self.rules = {source: unexpired(rules, now) for source, rules in self.rules.items()}

    def change_counts(self, changes):
        counts = dict(self.counts)
        for operation, key in changes:
            count = counts[key]
            if operation == "disable" and count > 1:
                return -errno.EBUSY
            if operation == "dec" and count == 0:
                return -errno.ERANGE
            after = {"enable": count or 1, "disable": 0, "inc": count + 1, "dec": count - 1}
            counts[key] = after[operation]
        if any(counts[key] != self.counts[key] for key in self.sealed):
            return -errno.EPERM
        self.counts = counts
        return 0

    def set_number(self, key, value):
        if value < 0:
            return -errno.EINVAL
        self.counts[key] = value
        return 0

    def set_patching(self, mode, writer):
        if mode == "quiet" and writer in ("mprotect", "remap"):
            return -errno.EPERM
        if writer == "pkey" and not HAS_PROTECTION_KEYS:
            return -errno.ENOTSUP
        self.mode, self.writer = mode, writer
        return 0

    def seal(self):
        self.sealed = {key: self.value(key) for key in KEYS.values() if key.can_be_sealed}

    def load_plugin(self, plugin):
        self.modules.add(plugin)
        self.counts.update({key: key.initial for key in KEYS.values() if key.module == plugin})
