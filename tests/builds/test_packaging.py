"""A project outside the checkout gets the library in each way that the docs offer."""

import functools
import re
import shutil
from pathlib import Path

from project import BUILD, ROOT, Case, need, run, scratch, vendored

LIBRARY_FILES = ["CMakeLists.txt", "LICENSE", "docs", "include", "linker", "src"]
LIBRARY_FILES += [path.name for path in ROOT.glob("*.md")]
PACKAGES = ["jumplabelctl", "libjumplabel-dev", "libjumplabel0"]


@functools.cache
def sources():
    """A git repository with no tests and no examples, which nothing here may need."""
    need("git")
    folder = scratch()
    run("cp", "-r", "--parents", LIBRARY_FILES, folder, cwd=ROOT)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    run(git, "init", "--initial-branch=main")
    run(git, "add", ".")
    run(git, "-c", "commit.gpgsign=false", "commit", "--message=The library")
    return folder


def cmake(source, *options):
    folder = scratch()
    run("cmake", "-G", "Ninja", "-S", source, "-B", folder, options)
    run("cmake", "--build", folder)
    return folder


def build_alone(*options):
    """It has no optimisation, to be quick."""
    alone = ["-DBUILD_TESTING=OFF", "-DJUMP_LABEL_EXAMPLES=OFF", "-DCMAKE_BUILD_TYPE=None"]
    built = cmake(sources(), alone, "-DCMAKE_INTERPROCEDURAL_OPTIMIZATION=OFF", options)
    assert "cmocka" not in (built / "build.ninja").read_text()
    return built


@functools.cache
def debian_packages():
    """Returns each package by its name, and the prefix that all are unpacked into."""
    need("dpkg-deb", "dpkg-shlibdeps", "file")
    built = build_alone()
    run("cpack", "-G", "DEB", cwd=built)
    packages = {path.name.split("_")[0]: path for path in built.glob("*.deb")}
    root = scratch()
    for package in packages.values():
        run("dpkg-deb", "--extract", package, root)
    return packages, root / "usr"


def first_block(page, language):
    return re.search(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / page).read_text())[1]


class Consumer(Case):
    def setUp(self):
        super().setUp()
        self.project = shutil.copytree(Path(__file__).parent / "consumer", self.folder / "project")

    def through_cmake(self, *options):
        return run(cmake(self.project, options) / "consumer").stdout

    def through_pkg_config(self, prefix, *link):
        need("pkg-config")
        folder = next(prefix.rglob("pkgconfig"))
        query = ["pkg-config", "--cflags", "--libs", ["--static"] if link else [], "jumplabel"]
        flags = run(query, env={"PKG_CONFIG_PATH": folder}).stdout.split()
        run("gcc", self.project / "main.c", flags, link, "-o", self.folder / "consumer")
        return run(self.folder / "consumer", env={"LD_LIBRARY_PATH": folder.parent}).stdout

    def check_prefix(self, prefix, *link, says="patched\n"):
        self.assertEqual(self.through_cmake(f"-DCMAKE_PREFIX_PATH={prefix}"), says)
        self.assertEqual(self.through_pkg_config(prefix, *link), says)
        self.assertRegex(run(prefix / "bin/jumplabelctl", "-V").stdout, r"^jumplabelctl \d")


class Installed(Consumer):
    def test_an_install_that_was_moved(self):
        run("cmake", "--install", BUILD, "--prefix", self.folder / "first")
        self.check_prefix((self.folder / "first").rename(self.folder / "second"))

    def test_the_guides_links_to_guides_and_examples_work(self):
        run("cmake", "--install", BUILD, "--prefix", self.folder)
        links = [
            page.parent / link
            for page in (self.folder / "share/doc/libjumplabel").rglob("*.md")
            for link in re.findall(r"\]\(([^):#]+)[)#]", page.read_text())
            if link.endswith(".md") or "examples/" in link
        ]
        self.assertIn("follow-etcd", [link.name for link in links])
        self.assertEqual([link for link in links if not link.exists()], [])

    def test_a_static_install_without_patching(self):
        built = build_alone("-DBUILD_SHARED_LIBS=OFF", "-DJUMP_LABEL_NO_PATCH=ON")
        run("cmake", "--install", built, "--prefix", self.folder / "prefix")
        self.check_prefix(self.folder / "prefix", "-static", says="not patched\n")

    def test_the_recipe_for_meson_with_an_install_and_without(self):
        need("meson", "pkg-config")
        recipe = first_block("docs/building.md", "meson")
        (self.project / "meson.build").write_text(recipe)
        shutil.copytree(vendored(), self.project / "vendor")
        libraries = debian_packages()[1] / "lib"
        for name, search in (("installed", libraries / "pkgconfig"), ("vendored", self.folder)):
            with self.subTest(name):
                env = {"PKG_CONFIG_LIBDIR": search, "PKG_CONFIG_PATH": ""}
                run("meson", "setup", name, cwd=self.project, env=env)
                run("meson", "compile", "-C", name, cwd=self.project)
                server = self.project / name / "server"
                self.assertEqual(
                    run(server, env={"LD_LIBRARY_PATH": libraries}).stdout, "patched\n"
                )
                is_shared = "libjumplabel.so" in run("readelf", "-d", server).stdout
                self.assertEqual(is_shared, name == "installed")


class Debian(Consumer):
    def test_each_of_the_three_has_its_part(self):
        packages, _ = debian_packages()
        self.assertCountEqual(packages, PACKAGES)
        homes = {
            "/libjumplabel.so.0": "libjumplabel0",
            "/libjumplabel.a": "libjumplabel-dev",
            "/static_key.h": "libjumplabel-dev",
            "/static_branch_dec.3.gz": "libjumplabel-dev",
            "/docs/operating.md": "libjumplabel-dev",
            "/bin/jumplabelctl": "jumplabelctl",
            "/jumplabel-flags.5.gz": "jumplabelctl",
        }
        lists = {name: run("dpkg-deb", "-c", path).stdout for name, path in packages.items()}
        for file, home in homes.items():
            holders = [name for name in lists if re.search(rf"{re.escape(file)}\s", lists[name])]
            self.assertEqual(holders, [home], file)
        depends = run("dpkg-deb", "--field", packages["libjumplabel-dev"], "Depends").stdout
        self.assertIn("libjumplabel0 (= ", depends)

    def test_lintian_finds_no_error(self):
        need("lintian")
        # system.manual renders the pages, for which lintian would take most of its time.
        checks = ["--dont-check-part", "documentation/manual", "--fail-on", "error"]
        run("lintian", checks, list(debian_packages()[0].values()))

    def test_a_program_builds_with_either_library(self):
        self.check_prefix(debian_packages()[1])
        self.assertEqual(self.through_pkg_config(debian_packages()[1], "-static"), "patched\n")

    def test_the_readmes_program_runs(self):
        (self.project / "main.c").write_text(first_block("README.md", "c"))
        self.assertEqual(self.through_pkg_config(debian_packages()[1]), "traced request 2\n")

    def test_the_archive_gives_a_program_no_service_that_it_does_not_use(self):
        program = self.build("lone", "lone.c", library=next(debian_packages()[1].rglob("*.a")))
        self.assertEqual(run(program).stdout, "flipped\n")
        self.assertNotRegex(run("nm", "-u", program).stdout, "socket|inotify|pthread_create")


class Inside(Consumer):
    def test_fetch_content_with_a_shared_library_and_the_tool(self):
        options = ["-DBUILD_SHARED_LIBS=ON", "-DBUILD_TESTING=ON", "-DJUMP_LABEL_TOOL=ON"]
        options += ["-DCMAKE_INTERPROCEDURAL_OPTIMIZATION=OFF"]
        built = cmake(self.project, f"-DGIT_URL={sources().as_uri()}", options)
        self.assertEqual(run(built / "consumer").stdout, "patched\n")
        self.assertTrue(any(path.is_file() for path in built.rglob("jumplabelctl")))

    def test_add_subdirectory_with_lto_takes_no_name_and_builds_no_tool(self):
        other = self.build("other.so", "same_name.c", "-DLIBRARY", library=[])
        shutil.copy(self.programs / "same_name.c", self.project / "main.c")
        for compiler in ("gcc", "clang-19"):
            with self.subTest(compiler):
                need(compiler)
                options = [
                    f"-DCMAKE_C_COMPILER={compiler}",
                    f"-DCMAKE_C_STANDARD_LIBRARIES={other}",
                ]
                options += ["-DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON", "-DCMAKE_C_FLAGS=-Werror"]
                built = cmake(self.project, f"-DVENDORED={sources()}", options)
                self.assertEqual(run(built / "consumer").stdout, "theirs\n")
                self.assertEqual(list(built.rglob("jumplabelctl")), [])
