"""The example daemon and the installed jumplabelctl, as an operator has them."""

import functools
import json
import socket
import subprocess

from project import BUILD, PATIENCE, Case, run, scratch


@functools.cache
def installed():
    prefix = scratch()
    run("cmake", "--install", BUILD, "--prefix", prefix)
    return prefix


def ctl(*words, **options):
    return run(installed() / "bin/jumplabelctl", words, **options)


class Client:
    def __init__(self, path):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(PATIENCE)
            connection.connect(str(path))
            self.stream = connection.makefile("rw")

    def ask(self, request):
        print(request, file=self.stream, flush=True)
        return self.stream.readline().strip()


class Service:
    """A program that serves a control socket, and prints "ready" when it does."""

    def __init__(self, case, folder, *command, env=None):
        self.case, self.folder, self.control = case, folder, folder / "control"
        with (folder / "log").open("w") as log:
            self.process = case.start(command, env=env, stdout=subprocess.PIPE, stderr=log)
        case.assertEqual(self.process.stdout.readline(), "ready\n", self.log())

    def log(self):
        return (self.folder / "log").read_text()

    def ctl(self, *words, **options):
        return ctl("-s", self.control, words, **options)

    def rows(self, *words):
        return json.loads(self.ctl("--json", words).stdout)


class Netstamp(Service):
    def __init__(self, case, *options, env=None, program=BUILD / "examples/netstamp"):
        folder = scratch()
        self.flags = folder / "flags.conf"
        self.flags.touch()
        options += ("--flags", self.flags, "--control", folder / "control", folder / "requests")
        super().__init__(case, folder, program, options, env=env)
        self.ask = self.connect().ask

    def connect(self):
        client = Client(self.folder / "requests")
        self.case.addCleanup(client.stream.close)
        return client

    def shouts(self):
        return self.ask("ping").startswith("PONG")

    def stamps(self):
        return "sent=" in self.ask("ping")


class ServiceCase(Case):
    def serve(self, source, *flags, **options):
        program = self.build("service", source, *flags, **options)
        return Service(self, self.folder, program, self.folder / "control")
