"""The other CPUs, under qemu-user, and no CPU at all. The presets run the unit tests on them."""

from cell import Cell
from project import Case, archive, need, run


def emulate(cpu, program):
    need(f"qemu-{cpu}")
    return run(f"qemu-{cpu}", "-L", f"/usr/{cpu}-linux-gnu", program)


def cross(cpu):
    compiler = f"{cpu}-linux-gnu-gcc"
    need(compiler)
    return {"compiler": compiler, "library": archive(compiler, "-O2")}


class Ports(Case):
    def test_c_and_cxx_patch_with_both_compilers(self):
        for cpu in ("aarch64", "riscv64"):
            gcc, library = cross(cpu).values()
            builds = [
                (Cell(gcc, "c11", "-O0", library="archive"), []),
                (Cell(gcc, "c++17", "-O2", "static", gc="--gc-sections", library="archive"), []),
                (Cell("clang-19", "c11", "-Os", linker="lld"), [f"--target={cpu}-linux-gnu"]),
                (Cell("clang-19", "c++17", "-O2", linker="lld"), [f"--target={cpu}-linux-gnu"]),
            ]
            for cell, flags in builds:
                with self.subTest(cell, cpu=cpu):
                    program = cell.build(flags, library=library)
                    self.assertEqual(emulate(cpu, program).stdout, "patched\n")

    def test_a_target_out_of_range_is_refused(self):
        for cpu, gap in (("riscv64", 1 << 20), ("aarch64", 128 << 20)):
            with self.subTest(cpu):
                program = self.build("far", "far.c", f"-DGAP={gap}", **cross(cpu))
                self.assertIn("out of a jump's range", emulate(cpu, program).stderr)
                program.unlink()

    def test_bti_stays_on(self):
        tools = cross("aarch64")
        marked = ["-DLIBRARY", "-mbranch-protection=bti", "-nostartfiles"]
        library = self.build("bti.so", "bti.c", marked, compiler=tools["compiler"], library=[])
        program = self.build("bti", "bti.c", library, **tools)
        self.assertEqual(emulate("aarch64", program).stdout, "kept\n")

    def test_a_cpu_without_a_port_loads_and_tests(self):
        need("arm-linux-gnueabihf-gcc", "qemu-arm")
        program = Cell("arm-linux-gnueabihf-gcc", output="static", library="archive").build()
        self.assertEqual(run("qemu-arm", program).stdout, "not patched\n")

    def test_a_build_without_patching_makes_no_such_call(self):
        need("strace")
        library = archive("gcc", "-O2", "-DJUMP_LABEL_NO_PATCH")
        result = run("strace", "-f", Cell().build("-DJUMP_LABEL_NO_PATCH", library=library))
        self.assertEqual(result.stdout, "not patched\n")
        self.assertNotRegex(result.stderr, r"PROT_WRITE\|PROT_EXEC|/mem|membarrier|SIGTRAP")
