"""Under systemd's @system-service filter with its kill action, and with each build of libunwind."""

import re
import signal
import sys
from pathlib import Path

from project import BUILD, PATIENCE, ROOT, Case, run, wait_until
from service import Netstamp


def allowed_numbers():
    names = re.sub("#.*", "", (Path(__file__).parent / "system-service.txt").read_text()).split()
    macros = run("gcc", "-dM", "-E", "-", input="#include <sys/syscall.h>").stdout
    return [number for name, number in re.findall(r"__NR_(\w+) (\d+)", macros) if name in names]


class SystemLibunwind(Case):
    def setUp(self):
        super().setUp()
        self.filter = [
            self.build("allow_only", "allow_only.c", library=[]),
            allowed_numbers(),
            "--",
        ]
        self.env = {}

    def test_the_filter_kills_for_mincore(self):
        script = "import ctypes; print('alive', flush=True); ctypes.CDLL(None).mincore(0, 0, 0)"
        killed = run(self.filter, sys.executable, "-c", script, status=-signal.SIGSYS)
        self.assertEqual(killed.stdout, "alive\n")

    def use_every_feature(self, *launcher, options=(), env=None):
        command = [self.filter, launcher, BUILD / "examples/netstamp", options]
        env = self.env | (env or {})
        service = Netstamp(self, "--stacks", "--defer-ms", 20, program=command, env=env)
        maps = Path(f"/proc/{service.process.pid}/maps").read_text()
        self.assertIn(self.env.get("LD_LIBRARY_PATH", "") + "/libunwind.so", maps)

        self.assertEqual(service.ask("on"), "ok")
        self.assertTrue(service.stamps())
        self.assertEqual(service.rows("history")[0]["stack"][0]["function"], "want_timestamps")
        self.assertEqual(service.ask("off"), "ok")
        wait_until(lambda: not service.stamps(), "the deferred release")

        service.flags.write_text("reply.shout=on\n")
        wait_until(service.shouts, "the file")
        service.ctl("set", "reply.shout=off")
        self.assertFalse(service.shouts())
        for words in ("list", "sites", "stats"):
            service.ctl(words)
        self.assertRegex(service.log(), r"^jumplabel: .* has set: reply.shout=off\n$")
        service.flags.write_text("reply.shout=maybe\n")
        wait_until(lambda: "maybe" in service.log(), "the log")

        service.process.terminate()
        self.assertEqual(service.process.wait(PATIENCE), 0)

    def test_the_daemon(self):
        self.use_every_feature()

    def test_the_daemon_with_traps_and_without_writable_code(self):
        harden = self.build("harden", "harden.c", ROOT / "tests/support/sandbox.c")
        self.use_every_feature(harden, "filter", options=["--single"])

    def test_the_daemon_when_libunwind_was_loaded_before(self):
        self.use_every_feature(env={"LD_PRELOAD": "libunwind.so.8"})

    def test_a_plugin_at_the_address_of_an_unloaded_one(self):
        plugins = [self.build(f"{n}.so", "reloaded.c", f"-DFRAME={n}") for n in (400, 200)]
        output = run(self.filter, self.build("host", "reloaded.c"), plugins, env=self.env).stdout
        first, second = output.splitlines()
        self.assertRegex(first, r"^0x\w+ change relay main$")
        self.assertEqual(second, first)


class UpstreamLibunwind16(SystemLibunwind):
    """Upstream's default build has no _Unwind_ functions, and is linked with -z now."""

    tool = "libunwind-1.6"
    test_the_filter_kills_for_mincore = None

    def setUp(self):
        folder = ROOT / "build/tools" / self.tool / "lib"
        if not folder.exists():
            self.skipTest(f"there is no build/tools/{self.tool}; tests/run needs micromamba for it")
        super().setUp()
        self.env = {"LD_LIBRARY_PATH": str(folder.resolve())}

    def test_the_unit_tests(self):
        for name in ("stacks", "history"):
            run(self.filter, BUILD / f"tests/unit/test_{name}", env=self.env)


class UpstreamLibunwind18(UpstreamLibunwind16):
    tool = "libunwind-1.8"
