"""Terms choose the same statements however the program was built and started."""

import json
import re

from project import INCLUDE, SHARED, Case, run
from service import ctl

FILES = {
    "inc/util.h": 'static inline void help(void) { jump_label_debug("c", "util"); }\n',
    "src/main.c": '#include "../inc/util.h"\nvoid dial(void), tally(void);\n'
    'int main(void) { jump_label_debug("c", "main"); help(); dial(); tally(); }\n',
    "src/net/dial.c": "#include <util.h>\n"
    'void dial(void) { jump_label_debug("c", "dial"); help(); }\n',
    "lib/tally.c": 'void tally(void) { jump_label_debug("c", "tally"); }\n',
}
CHOICES = {
    "file src/*": "main dial",
    "file src/*.c": "main dial",
    "file ./src/net/../main.c": "main",
    "file */src/*": "main dial",
    "file src/net/dial.c:1-9": "dial",
    "file net/*": "dial",
    "file *net*l.c": "dial",
    "file t*": "tally",
    "file inc/util.h": "util util",
    "file inc/*": "util util",
}


class Terms(Case):
    def compile(self, prefix="", *flags, cwd="."):
        for name, text in FILES.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(f"#include <jumplabel/debug.h>\n{text}")
        (self.folder / cwd).mkdir(exist_ok=True)
        sources = [prefix + name for name in FILES if name.endswith(".c")]
        program = self.folder / "app"
        options = [INCLUDE, f"-I{prefix}inc", flags, "-o", program]
        run("gcc", options, sources, SHARED, cwd=self.folder / cwd)
        return program

    def chosen(self, rule, *command, **options):
        log = run(command, env={"JUMP_LABEL_FLAGS": rule}, **options).stderr
        return " ".join(re.findall(r"\[c\] (\w+)", log))

    def test_file_in_each_kind_of_build(self):
        root = f"{self.folder}/"
        builds = {
            "relative": lambda: self.compile(),
            "absolute": lambda: self.compile(root),
            "from a build folder": lambda: self.compile("../", cwd="build"),
            "mapped to a dot": lambda: self.compile(root, f"-ffile-prefix-map={self.folder}=."),
            "mapped to nothing": lambda: self.compile(root, f"-ffile-prefix-map={root}="),
        }
        for name, build in builds.items():
            with self.subTest(name):
                program = build()
                found = {terms: self.chosen(f"{terms} +p", program) for terms in CHOICES}
                self.assertEqual(found, CHOICES)
                for row in json.loads(ctl("debug", "-jb", program).stdout):
                    chosen = self.chosen(f"file {row['file']} +p", program)
                    self.assertEqual(chosen.split(), [row["format"]] * row["copies"])

    def test_check_knows_a_library_by_the_link_that_it_is_given(self):
        library, link = self.folder / "tls-openssl.so.3", self.folder / "tls.so"
        self.compile("", "-shared", "-fPIC").rename(library)
        link.symlink_to(library.name)
        for binary, module, status in (
            (link, "tls.so", 0),
            (link, "tls-*", 0),
            (library, "tls.so", 1),
        ):
            ctl("check", "-b", binary, "-", input=f"module {module} +p", status=status)

    def test_module_however_the_program_was_started(self):
        program, link = self.compile(), self.folder / "current"
        link.symlink_to("app")
        loader = re.search(r"/\S*ld-linux\S*", run("ldd", program).stdout)[0]
        by_descriptor = "exec 3<app; exec /proc/self/fd/3"
        starts = [program], ["./app"], [link], [loader, program], ["sh", "-c", by_descriptor]
        for module, works in ("app", True), (program, True), ("current", False), ("3", False):
            rule = f"module {module} func main +p"
            for command in starts:
                with self.subTest(rule, command=command):
                    chosen = self.chosen(rule, command, cwd=self.folder)
                    self.assertEqual(chosen, "main" if works else "")
            for binary in program, link:
                ctl("check", "-b", binary, "-", input=rule, status=0 if works else 1)
