"""The start and end of a process, which a unit test can't see from inside."""

from project import INCLUDE, Case, archive, need, run

LIFE = "library begins\nprogram begins\nmain\nprogram ends\nlibrary ends\n"


class Modules(Case):
    def test_keys_change_in_any_constructor_and_destructor(self):
        for linker in ("bfd", "gold", "lld", "mold"):
            with self.subTest(linker):
                need(f"ld.{linker}")
                library = self.build("life.so", "life.c", "-DLIBRARY", f"-fuse-ld={linker}")
                program = self.build("life", "life.c", library, f"-fuse-ld={linker}")
                self.assertEqual(run(program).stdout, LIFE)

    def test_a_plugin_stays_patchable_at_exit(self):
        plugin = self.build("plugin.so", "plugin.c")
        hosts = [
            self.build("knowing", "exit_host.c", INCLUDE, "-include", "jumplabel/static_key.h"),
            self.build("unknowing", "exit_host.c", library=[]),
        ]
        for host in hosts:
            with self.subTest(host.name):
                self.assertEqual(run(host, plugin).stdout, "still patchable\n")

    def test_the_trap_handler_outlives_dlclose(self):
        host = self.build("host", "unload_host.c", library=[])
        plugins = [
            self.build("shared.so", "plugin.c"),
            self.build("static.so", "plugin.c", library=archive("gcc", "-O2")),
        ]
        for plugin in plugins:
            with self.subTest(plugin.name):
                self.assertEqual(run(host, plugin).stdout, "1 trap\n")

    def test_a_second_copy_changes_keys_and_explains_the_rest(self):
        host = self.build("host", "two_copies.c", library=archive("gcc", "-O2"))
        log = run(host, self.build("plugin.so", "plugin.c")).stderr
        self.assertRegex(log, r"\Ajumplabel: .*two copies.*libjumplabel.so.*/host; link both.*\n\Z")

    def test_loading_writes_no_text_and_starts_nothing(self):
        need("strace")
        program = self.build("quiet", "quiet.c")
        busy = r"PROT_WRITE\|PROT_EXEC|/mem|membarrier|clone|socket|rt_sigaction"
        self.assertNotRegex(run("strace", program).stderr, busy)
        self.assertRegex(run("strace", program, "change").stderr, busy)
