"""Builds the programs, starts them, and talks to their processes and to jumplabelctl."""

import contextlib
import os
import select
import shutil
import signal
import socket
import struct
import subprocess
import time

from catalog import HOST, PROGRAMS, STATEMENT_SOURCES
from project import BUILD, INCLUDE, ROOT, SHARED, archive, run, scratch

PATIENCE = 30  # seconds; only a test that has failed waits this long

# ThreadSanitizer must let a forked child start threads, and glibc must not give them old stacks.
ENVIRONMENT = {
    "TSAN_OPTIONS": "die_after_fork=0 atexit_sleep_ms=0",
    "GLIBC_TUNABLES": "glibc.pthread.stack_cache_size=1000000000",
}


def build(sanitizer=None):
    """Returns a folder with the host and its plugins. A sanitizer gets the static library."""
    folder = scratch()
    flags = ["-O1", "-g", "-D_GNU_SOURCE", "-pthread", "-fvisibility=hidden", INCLUDE]
    flags += [f"-I{ROOT}/tests/support"]
    for_host = for_plugins = SHARED
    if sanitizer:
        flags += [f"-fsanitize={sanitizer}"]
        library = archive("gcc", "-g", f"-fsanitize={sanitizer}")
        for_host, for_plugins = ["-Wl,--whole-archive", library, "-Wl,--no-whole-archive"], []

    def link(output, prefix, *words):
        sources = [prefix + source for source in STATEMENT_SOURCES]
        run("gcc", flags, sources, words, "-o", folder / output, cwd=PROGRAMS)

    # Each module gives the compiler its sources by another kind of path.
    plugin = ["-shared", "-fPIC", for_plugins]
    link(HOST, "", "host.c", "main.c", "clock.c", "-rdynamic", for_host)
    link("libone.so", f"{PROGRAMS}/", "libone.c", plugin)
    link("libtwo.so", "../programs/", "libtwo.c", "-DJUMP_LABEL_WIDE_SITES", plugin)
    return folder


def require(condition, complaint):
    if not condition:
        raise AssertionError(complaint)


def wait_for(complaint):
    """Waits until the function has no complaint, and fails with the last one if it never does."""
    deadline, pause = time.monotonic() + PATIENCE, 0.0002
    while text := complaint():
        if time.monotonic() > deadline:
            raise AssertionError(f"waited in vain: {text}")
        time.sleep(pause)
        pause = min(pause * 2, 0.05)


def peer_pid(connection):
    return struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]


class Connection:
    """One process of programs/main.c."""

    def __init__(self, driver, name):
        self.driver, self.name = driver, name
        with driver.listener.accept()[0] as accepted:
            accepted.settimeout(PATIENCE)
            self.pid = peer_pid(accepted)
            self.stream = accepted.makefile("rw")
        self.pidfd = os.pidfd_open(self.pid)

    def send(self, *words):
        print(*words, file=self.stream, flush=True)

    def receive(self):
        words = self.stream.readline().split()
        if not words:
            raise AssertionError(f"{self.name} has died")
        return int(words[0]), words[1:]

    def call(self, *words):
        """Gives a command that may change something, and returns its result."""
        self.driver.note(f"{self.name}:", *words)
        self.send(*words)
        return self.receive()[0]

    def ask(self, question):
        """Returns the words of the answer."""
        self.send(question)
        result, words = self.receive()
        if result:
            raise AssertionError(f"{self.name}: {question} gave {result}")
        return words

    def numbers(self, question):
        return {name: int(value) for name, value in (w.split("=") for w in self.ask(question))}

    def replace(self, *words):
        """For an exec or a daemon. Returns the connection that takes the place of this one."""
        self.driver.note(f"{self.name}:", *words)
        self.send(*words)
        successor = self.driver.accept()
        self.stream.close()
        os.close(self.pidfd)
        self.driver.connections.remove(self)
        return successor

    def end(self, kill=False):
        """Returns when the process has ended."""
        with contextlib.suppress(OSError):
            if kill:
                signal.pidfd_send_signal(self.pidfd, signal.SIGKILL)
        with contextlib.suppress(OSError):
            self.stream.close()
        has_ended = select.select([self.pidfd], [], [], PATIENCE)[0]
        os.close(self.pidfd)
        self.driver.connections.remove(self)
        if not has_ended:
            raise AssertionError(f"{self.name} hangs at its exit")


class Driver:
    """The folder, the clock and the processes of one run, and a record of what was done to them."""

    def __init__(self, programs):
        self.folder, self.notes = scratch(), []
        self.connections, self.children, self.started = [], [], 0
        for program in programs.iterdir():
            os.link(program, self.folder / program.name)
        self.set_clock(0)
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(str(self.folder / "driver"))
        self.listener.listen()
        self.listener.settimeout(PATIENCE)

    def note(self, *words):
        self.notes.append(" ".join(map(str, words)))

    def accept(self):
        self.started += 1
        self.connections.append(Connection(self, f"p{self.started}"))
        self.note(f"p{self.started} is pid {self.connections[-1].pid}")
        return self.connections[-1]

    def start(self, variable, **environment):
        self.note(f"start with JUMP_LABEL_FLAGS={variable}")
        environment = {**os.environ, **ENVIRONMENT, **environment, "JUMP_LABEL_FLAGS": variable}
        with (self.folder / "log").open("a") as log:
            options = {"cwd": self.folder, "env": environment, "stderr": log}
            self.children.append(subprocess.Popen([f"./{HOST}"], **options))
        return self.accept()

    def set_clock(self, seconds_ahead):
        clock = os.open(self.folder / "clock", os.O_WRONLY | os.O_CREAT, 0o600)
        os.write(clock, struct.pack("l", seconds_ahead))
        os.close(clock)

    def write(self, name, text):
        self.note(f"{name} becomes {text!r}")
        (self.folder / "new").write_text(text)
        (self.folder / "new").rename(self.folder / name)

    def tool(self, *words):
        """Runs jumplabelctl, which may refuse but must not fail in any other way."""
        self.note("jumplabelctl", *words)
        result = run(BUILD / "jumplabelctl", words, status=None, cwd=self.folder)
        if result.returncode not in (0, 1):
            raise AssertionError(f"jumplabelctl ended with {result.returncode}: {result.stderr}")
        return result

    def request(self, *words):
        return self.tool("-s", "control", "-t", PATIENCE, *words)

    def serving_pid(self):
        with socket.socket(socket.AF_UNIX) as client, contextlib.suppress(OSError):
            client.connect(str(self.folder / "control"))
            return peer_pid(client)
        return None

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def report(self, title, error):
        """All that was done, the end of the log or a sanitizer's report, and the error."""
        log = self.log()
        found = log.find("Sanitizer")
        excerpt = log[max(found - 100, 0) :][:8000] if found >= 0 else log[-1500:]
        lines = ["", *self.notes, "The log has:", excerpt, f"{title} failed: {error}"]
        return "\n".join([*lines, "Its last operations were:", *self.notes[-5:]])

    def close(self):
        """Kills whatever still runs."""
        for connection in list(self.connections):
            connection.end(kill=True)
        for child in self.children:
            child.kill()
            child.wait()
        self.listener.close()
        shutil.rmtree(self.folder)


@contextlib.contextmanager
def driving(programs, title):
    """Gives a Driver, and adds its record to any failure."""
    driver = Driver(programs)
    try:
        yield driver
        require("Sanitizer" not in driver.log(), "a sanitizer has made a report")
    except (AssertionError, OSError) as error:
        raise AssertionError(driver.report(title, error)) from None
    finally:
        driver.close()
