"""Flag files, binaries and copies of the library from earlier releases meet those of today."""

import functools
import itertools
import os
import signal
import subprocess
import unittest

from project import BUILD, LATEST_RELEASE, ROOT, SHARED, archive, checkout, need, run, scratch
from shop import SOURCES, ShopCase

COMMITS = {"old": LATEST_RELEASE, "format 1": "cac43d4"}


def sources_of(release):
    folder = ROOT if release == "new" else checkout(COMMITS[release])
    if not folder:
        raise unittest.SkipTest(f"this checkout does not have the commit {COMMITS[release]}")
    return folder


@functools.cache
def old_libraries():
    """The latest release's archive and shared library."""
    folder = sources_of("old")
    flags = ["-std=c11", "-D_GNU_SOURCE", "-DJUMP_LABEL_LIBRARY_", "-Iinclude", "-Isrc"]
    sources = [path for path in folder.glob("src/**/*.c") if path.parent.name != "tool"]
    objects = [f"{source.parent.name}_{source.stem}.o" for source in sources]
    for source, target in zip(sources, objects, strict=True):
        run("gcc", flags, "-fPIC", "-fvisibility=hidden", "-c", source, "-o", target, cwd=folder)
    run("ar", "rcs", "old.a", objects, cwd=folder)
    versions = "-Wl,-soname,libjumplabel.so.0,--version-script=linker/jumplabel.map"
    run("gcc", "-shared", versions, objects, "-o", "old.so", cwd=folder)
    return folder / "old.a", folder / "old.so"


class Formats(ShopCase):
    def compile(self, source, release, *flags):
        output = scratch() / "object.o"
        headers = [f"-I{sources_of(release)}/include", f"-I{ROOT}/tests/support"]
        common = ["-O2", "-fPIC", "-D_GNU_SOURCE", headers]
        run("gcc", common, flags, "-c", SOURCES / source, "-o", output)
        return output

    def link(self, *inputs):
        output = scratch() / "output"
        run("gcc", "-pthread", inputs, "-o", output)
        return output

    def libraries(self, release):
        """What to link. Whatever links a shared library runs with today's."""
        if release == "new":
            return {"shared": SHARED, "static": archive("gcc", "-O2")}
        static, shared = old_libraries()
        return {"shared": [shared, f"-Wl,-rpath,{BUILD}"], "static": static}

    def host(self, release, library):
        exports = "-Wl,--export-dynamic-symbol=shared"
        return self.link(self.compile("guest_host.c", release), library, exports)

    def guest(self, release, library, *flags):
        return self.link("-shared", self.compile("guest.c", release, *flags), library)

    def test_a_flag_file_of_format_1_works(self):
        program = self.build("frozen_file", "frozen_file.c")
        self.assertEqual(run(program, self.programs / "format1.conf").stdout, "whole\n")

    def test_a_binary_and_a_flag_file_of_format_2_work(self):
        program = self.build("format2", "format2.c")
        self.assertEqual(run(program, self.programs / "format2.conf").stdout, "whole\n")

    def test_an_object_of_format_1_fails_to_link(self):
        """Beside a new one it could otherwise run, with branches that never flip."""
        objects = [self.compile("shop_main.c", "new"), self.compile("shop.c", "format 1")]
        for (kind, library), options in itertools.product(
            self.libraries("new").items(), ([], ["-Wl,--gc-sections"])
        ):
            with self.subTest(options, library=kind):
                linked = run("gcc", objects, library, options, cwd=self.folder, status=1)
                self.assertRegex(linked.stderr, "undefined.*jump_label_module_arrive'")

    def test_a_plugin_of_format_1_fails_to_load(self):
        host = self.link(self.compile("bare_host.c", "new"), SHARED)
        linked_in_its_day = self.libraries("old")["shared"]
        plugin = self.link("-shared", self.compile("kill_switch.c", "format 1"), linked_in_its_day)
        result = run(host, plugin, status=None)
        self.assertEqual((bool(result.returncode), result.stdout), (True, ""))
        preloaded = run("/bin/echo", "ran", env={"LD_PRELOAD": plugin}, status=127)
        self.assertIn("undefined symbol: jump_label_module_arrive,", preloaded.stderr)

    def test_binaries_of_the_latest_release_run(self):
        """They have that release's tables, inline code and versions of symbols."""

        def linked(*sources):
            objects = [self.compile(source, "old") for source in sources]
            return self.link(objects, self.libraries("old")["shared"])

        self.assert_works(linked("shop_main.c", "shop.c"))
        self.assertEqual(run(linked("trace_user.c", "trace_sites.c")).stdout, "106\n")
        result = run(linked("statements_alone.c"), env={"JUMP_LABEL_FLAGS": "+p"})
        self.assertEqual(result.stdout, "on\n")
        run(linked("options.c"))

    def test_an_upgrade_and_its_rollback_keep_a_kill_switch(self):
        old, new = (
            self.link(self.compile("upgraded.c", release), self.libraries(release)["static"])
            for release in ("old", "new")
        )
        master = self.start(old, cwd=self.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        workers = []

        def expect_branch(state):
            pid, found = master.stdout.readline().split()
            self.assertEqual(found, state)
            return int(pid)

        def expect_start(state):
            expect_branch(state)
            workers.append(expect_branch(state))

        def set_in_every_generation(state):
            run(BUILD / "jumplabelctl", "-s", self.folder / "control", "set", f"cache={state}")
            for worker in workers:
                os.kill(worker, signal.SIGUSR1)
                expect_branch(state)

        expect_start("on")
        set_in_every_generation("off")
        for successor in new, old, new:
            print(successor, file=master.stdin, flush=True)
            expect_start("off")
            set_in_every_generation("on")
            set_in_every_generation("off")

    def test_old_and_new_objects_share_a_module(self):
        for releases in [("old", "new"), ("new", "old")]:
            objects = list(map(self.compile, ("shop_main.c", "shop.c"), releases))
            for (kind, library), linker in itertools.product(
                self.libraries("new").items(), ("bfd", "gold", "lld", "mold")
            ):
                with self.subTest(releases, library=kind, linker=linker):
                    need(f"ld.{linker}")
                    options = [f"-fuse-ld={linker}", "-Wl,--gc-sections"]
                    self.assert_works(self.link(objects, library, options))

    def test_the_variable_reaches_either_release_with_no_call(self):
        main = self.compile("shop_main.c", "new", "-DWITHOUT_RULES")
        for release in ("old", "new"):
            program = self.link(main, self.compile("shop.c", release), archive("gcc", "-O2"))
            result = run(program, env={"JUMP_LABEL_FLAGS": "shop.audit=off"})
            self.assertEqual((release, result.stdout), (release, "12 12 0 "))

    def test_a_static_host_without_flags_sees_those_of_its_plugins(self):
        for host_release, release, library in [
            ("old", "old", []),
            ("new", "old", []),
            ("new", "old", SHARED),
            ("new", "new", []),
            ("new", "new", SHARED),
        ]:
            with self.subTest(host=host_release, plugin=release, is_linked=bool(library)):
                static = self.libraries(host_release)["static"]
                exports = [] if library else ["-rdynamic"]
                host = self.link(self.compile("bare_host.c", host_release), static, exports)
                plugin = self.link("-shared", self.compile("kill_switch.c", release), library)
                self.assertEqual(run(host, plugin).stdout, "on\n")
                result = run(host, plugin, env={"JUMP_LABEL_FLAGS": "risky=off"})
                self.assertEqual(result.stdout, "off\n")

    def test_programs_and_plugins_share_keys_with_any_copy_in_charge(self):
        choices = [(r, k, lib) for r in ("old", "new") for k, lib in self.libraries(r).items()]
        hosts = {(release, kind): self.host(release, lib) for release, kind, lib in choices}
        guests = {(release, kind): self.guest(release, lib) for release, kind, lib in choices}
        for host, guest in itertools.product(hosts, guests):
            with self.subTest(host=host, guest=guest):
                result = run(hosts[host], guests[guest])
                self.assertEqual((result.stdout, result.stderr), ("shared\n", ""))

    def test_a_copy_that_patchelf_has_worked_on_is_still_found(self):
        need("patchelf")
        host = self.host("new", archive("gcc", "-O2"))
        run("patchelf", "--set-rpath", "/a/path/that/is/longer" * 9, host)
        self.assertEqual(run(host, self.guest("new", SHARED)).stdout, "shared\n")
