"""Modules, objects and copies of the library from release 0.1 meet those of today."""

import functools
import itertools
import unittest

from project import ROOT, SHARED, archive, need, run, scratch
from shop import SOURCES, ShopCase

RELEASE_0_1 = "cac43d4"


@functools.cache
def old_release():
    """The flag that picks its headers, and its archive, built from the project's history."""
    need("git")
    folder = scratch()
    export = ["git", "-C", ROOT, "archive", "-o", folder / "tar", RELEASE_0_1, "include", "src"]
    if run(export, status=None).returncode:
        raise unittest.SkipTest("this checkout does not have the history of release 0.1")
    run("tar", "xf", "tar", cwd=folder)
    flags = ["-std=c11", "-D_GNU_SOURCE", "-fPIC", "-fvisibility=hidden", "-Iinclude", "-Isrc"]
    sources = [path for path in folder.glob("src/*/*.c") if path.parent.name != "ctl"]
    run("gcc", flags, "-c", sources, cwd=folder)
    run("ar", "rcs", "old.a", list(folder.glob("*.o")), cwd=folder)
    return folder / "include", folder / "old.a"


class Formats(ShopCase):
    def compile(self, source, release, *flags):
        headers = old_release()[0] if release == "old" else ROOT / "include"
        output = scratch() / "object.o"
        common = ["-O2", "-fPIC", "-D_GNU_SOURCE", f"-I{headers}", f"-I{ROOT}/tests/support"]
        run("gcc", common, flags, "-c", SOURCES / source, "-o", output)
        return output

    def link(self, *inputs):
        output = scratch() / "output"
        run("gcc", "-pthread", inputs, "-o", output)
        return output

    def libraries(self, release):
        own = old_release()[1] if release == "old" else archive("gcc", "-O2")
        return {"shared": SHARED, "static": own}

    def host(self, release, library):
        exports = "-Wl,--export-dynamic-symbol=shared"
        return self.link(self.compile("guest_host.c", release), library, exports)

    def guest(self, release, library, *flags):
        return self.link("-shared", self.compile("guest.c", release, *flags), library)

    def test_a_binary_and_a_flag_file_of_format_2_work(self):
        program = self.build("format2", "format2.c")
        self.assertEqual(run(program, self.programs / "format2.conf").stdout, "whole\n")

    def test_old_and_new_objects_share_a_module(self):
        for releases in [("old", "new"), ("new", "old"), ("old", "old")]:
            objects = list(map(self.compile, ("shop_main.c", "shop.c"), releases))
            for (kind, library), linker in itertools.product(
                self.libraries("new").items(), ("bfd", "gold", "lld", "mold")
            ):
                with self.subTest(releases, library=kind, linker=linker):
                    need(f"ld.{linker}")
                    options = [f"-fuse-ld={linker}", "-Wl,--gc-sections"]
                    self.assert_works(self.link(objects, library, options))

    def test_the_variable_reaches_either_format_with_no_call(self):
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

    def test_an_old_copy_in_charge_refuses_a_wide_site(self):
        guest = self.guest("new", SHARED, "-DJUMP_LABEL_WIDE_SITES")
        result = run(self.host("old", old_release()[1]), guest)
        self.assertEqual(result.stdout, "refused\n")
        self.assertIn("a copy of release 0.1 is in charge", result.stderr)

    def test_a_copy_that_patchelf_has_worked_on_is_still_found(self):
        need("patchelf")
        host = self.host("new", archive("gcc", "-O2"))
        run("patchelf", "--set-rpath", "/a/path/that/is/longer" * 9, host)
        self.assertEqual(run(host, self.guest("new", SHARED)).stdout, "shared\n")

    def test_an_old_plugin_that_patchelf_has_worked_on_is_refused(self):
        need("patchelf")
        guest = self.guest("old", SHARED)
        run("patchelf", "--set-rpath", "/a/path/that/is/longer" * 9, guest)
        result = run(self.host("new", SHARED), guest)
        self.assertEqual(result.stdout, "refused\n")
        self.assertIn("patchelf or strip has overwritten its record", result.stderr)
