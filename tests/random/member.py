"""Compares a real process with its model."""

from catalog import FLAGS
from driver import require, wait_for

KEY_OF = {flag.name: flag.key for flag in FLAGS}


class Member:
    """A real process, its model, and its place in the service."""

    def __init__(self, real, model, parent=None):
        self.real, self.model, self.parent = real, model, parent
        self.master = parent.master if parent else self  # the ancestor that started as a program
        self.follows = self.has_own_rules = False
        self.has_changed_rules = False  # since its fork, and not as a master
        self.has_closed_all = bool(parent and parent.has_closed_all)
        self.may_lag = False  # it has rules whose time was up before it had a timer

    @property
    def fork_servers(self):
        """Its ancestors below the master that do not follow."""
        if self.parent in (None, self.master):
            return []
        return [self.parent] * (not self.parent.follows) + self.parent.fork_servers

    def call(self, *words, gives=0):
        result = self.real.call(*words)
        require(result == gives, f"{self.real.name}: {words[0]} gave {result}, and not {gives}")
        return result == 0

    def wrong_branches(self):
        pairs = zip(self.model.probes(), self.real.ask("probe"), strict=True)
        return "\n".join(
            f"{self.real.name}: {module} has {found}, and the model {expected}"
            for (module, expected), found in pairs
            if found != expected
        )

    def wrong_callbacks(self):
        heard = self.real.numbers("heard")
        expected = {name: self.model.value(KEY_OF[name]) for name in heard}
        return heard != expected and f"{self.real.name} last heard {heard}, and not {expected}"

    def compare(self):
        if self.may_lag:
            wait_for(self.wrong_branches)
        else:
            wrong = self.wrong_branches()
            require(not wrong, wrong)
        wait_for(self.wrong_callbacks)

    def status(self):
        return self.real.numbers("status")
