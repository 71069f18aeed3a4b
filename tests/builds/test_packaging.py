"""A project outside the checkout gets the library in each way that the docs offer."""

import functools
import shutil
from pathlib import Path

from project import BUILD, ROOT, Case, need, run, scratch

LIBRARY_FILES = ["CMakeLists.txt", "LICENSE", "docs/man", "include", "linker", "src"]
STATIC = ("-DBUILD_SHARED_LIBS=OFF", "-DCMAKE_C_FLAGS=-O2")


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


@functools.cache
def install(*options):
    options = (
        "-DBUILD_TESTING=OFF",
        "-DJUMP_LABEL_EXAMPLES=OFF",
        "-DCMAKE_BUILD_TYPE=None",
        *options,
    )
    built = cmake(sources(), options)
    assert "cmocka" not in (built / "build.ninja").read_text()
    run("cmake", "--install", built, "--prefix", built / "prefix")
    return built / "prefix"


class Packaging(Case):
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

    def test_an_install_that_was_moved(self):
        run("cmake", "--install", BUILD, "--prefix", self.folder / "first")
        self.check_prefix((self.folder / "first").rename(self.folder / "second"))

    def test_a_static_install(self):
        self.check_prefix(install(*STATIC), "-static")

    def test_the_archive_gives_a_program_no_service_that_it_does_not_use(self):
        program = self.build("lone", "lone.c", library=next(install(*STATIC).rglob("*.a")))
        self.assertEqual(run(program).stdout, "flipped\n")
        self.assertNotRegex(run("nm", "-u", program).stdout, "socket|inotify|pthread_create")

    def test_an_install_without_patching(self):
        self.check_prefix(install("-DJUMP_LABEL_NO_PATCH=ON"), says="not patched\n")

    def test_the_debian_package(self):
        need("dpkg-deb", "dpkg-shlibdeps", "file")
        run("cpack", "-G", "DEB", "-B", self.folder, cwd=BUILD)
        package = next(self.folder.glob("libjumplabel_*.deb"))
        self.assertIn("libc6", run("dpkg-deb", "--field", package, "Depends").stdout)
        run("dpkg-deb", "--extract", package, self.folder / "root")
        self.check_prefix(self.folder / "root/usr")

    def test_fetch_content_from_a_git_url(self):
        self.assertEqual(self.through_cmake(f"-DGIT_URL={sources().as_uri()}"), "patched\n")

    def test_add_subdirectory(self):
        options = [f"-DVENDORED={sources()}", "-DBUILD_SHARED_LIBS=ON", "-DBUILD_TESTING=ON"]
        self.assertEqual(self.through_cmake(options), "patched\n")
