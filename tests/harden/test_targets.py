"""The copies survive code generation on each target, and the code runs there with no C library."""

import re
import shutil
import subprocess
from dataclasses import dataclass

import pytest

from burnish.toolchain.bundle import ZIG_EXECUTABLE


@dataclass(frozen=True)
class Target:
    flags: str
    emulator: str
    #: The instructions of an integer and of a float multiplication, and assembly that exits with the status in %0.
    multiply: str
    float_multiply: str
    exit: str


TARGETS = {
    "x86-64": Target(
        "--target=x86_64-linux-musl", "x86_64", "imul[lq]", "mulss", "mov %k0, %%edi; mov $60, %%eax; syscall"
    ),
    "aarch64": Target("--target=aarch64-none-elf", "aarch64", "mul|madd", "fmul", "mov x0, %0; mov x8, 93; svc 0"),
    "cortex-m": Target(
        "--target=thumbv7em-none-eabihf -mcpu=cortex-m4",
        "arm",
        "muls?|mla",
        r"vmul\.f32",
        "mov r0, %0; mov r7, 1; svc 0",
    ),
    "risc-v": Target(
        "--target=riscv64-none-elf -march=rv64gc -mno-relax",
        "riscv64",
        "mulw?",
        r"fmul\.s",
        "mv a0, %0; li a7, 93; ecall",
    ),
}
LOOP = """
    __attribute__((noinline)) unsigned subject(const unsigned *numbers, float *scaled, float scale, unsigned count) {
      unsigned product = 1;
    #pragma clang loop vectorize(disable) interleave(disable) unroll(disable)
      for (unsigned i = 0; i < count; i++) product *= numbers[i], scaled[i] *= scale;
      return product;
    }"""
START = """
    static unsigned numbers[] = {2, 3, 5};
    static float scaled[] = {1, 2, 4};
    static volatile unsigned count = 3;
    void _start(void) {
      long status = subject(numbers, scaled, 2.5f, count);
      __asm__ volatile("%s" : : "r"(status + (int)scaled[2]));
    }"""


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
@pytest.mark.parametrize(("mode", "copies"), [("detect", 2), ("correct", 3)])
def test_each_copy_is_in_the_assembly(compile_c, target, mode, copies):
    assembly, _ = compile_c(LOOP, "-O2", "-S", "-ffreestanding", *target.flags.split(), f"-fharden={mode}")
    mnemonics = re.findall(r"^\t([a-z][\w.]*)", assembly.read_text(), re.MULTILINE)
    for pattern in (target.multiply, target.float_multiply):
        assert sum(bool(re.fullmatch(pattern, word)) for word in mnemonics) >= copies


SHARING = """
    extern const unsigned short table[256];
    extern volatile int sensor;
    void log_it(void);
    unsigned product(unsigned x) { return x * 1664525u; }
    unsigned look_up(unsigned char byte) { return table[byte]; }
    int choose(void) {
      int mode = 21;
      if (sensor) mode = 53; else if (sensor) log_it(), mode = 77;
      return log_it(), mode;
    }
    void store(unsigned *cell, unsigned value) { *cell = value; }"""


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
def test_copies_share_no_register_and_a_store_is_checked_afterwards(compile_c, target):
    assembly, _ = compile_c(SHARING, "-O2", "-S", "-ffreestanding", *target.flags.split(), "-fharden=detect")
    bodies = dict(re.findall(r"(?ms)^(\w+):(.*?)^\.Lfunc_end", assembly.read_text()))

    def registers(function, mnemonic):
        """Those that each such instruction reads or writes."""
        operands = re.findall(rf"^\t(?:{mnemonic})(?:\.w)?\t(.*)", bodies[function], re.MULTILINE)
        return [re.findall(r"\b(?:[rxwast]\d+|[re]\w[xi]|lr)\b", each) for each in operands]

    def sources(rows):
        return [set(row[:-1] if target.emulator == "x86_64" else row[1:]) for row in rows]

    for function, mnemonic in [("product", target.multiply), ("look_up", r"ldrh|movzwl(?=\t\()|lhu")]:
        first, second = sources(registers(function, mnemonic))
        assert first.isdisjoint(second), bodies[function]
    assert len(re.findall(r"[#$ ]77\b(?!.*//)", re.sub(r"(?m)(//|@| # ).*", "", bodies["choose"]))) == 2
    assert re.search(r"\t(str|sw|movl\t.*\(|cmp|bne)", bodies["store"])[1] not in ("cmp", "bne")


@pytest.mark.parametrize("mode", ["detect", "correct"])
def test_the_last_operation_before_a_store_or_a_return_keeps_its_copy(compile_c, mode):
    """LLVM knows that `a + 77` differs from `b + 77` just when `a` does from `b`."""
    source = """
        long kept;
        void add(long x) { kept = x + 71; }
        void step(char *p) { kept = (long)(p + 73); }
        long flip(long x) { return x ^ 75; }
        unsigned turn(unsigned x) { return x << 13 | x >> 19; }"""
    assembly, _ = compile_c(source, "-O2", "-S", "-ffreestanding", *TARGETS["x86-64"].flags.split(), f"-fharden={mode}")
    for function in assembly.read_text().split("-- Begin function")[1:5]:
        checked = function.partition("\tjne")[0]
        assert len(re.findall(r"\b(71|73|75|13)\b", checked)) >= 2, function


@pytest.mark.parametrize(
    ("source", "operation"),
    [
        ("char table[99], *kept; void subject(long i) { kept = table + i; }", "addq"),
        ("int kept; void subject(int x) { kept = x > 77 ? 3 : 4; }", "(add|sub)l"),
    ],
    ids=["element of a global", "choice of constants"],
)
def test_an_operation_that_becomes_a_sum_keeps_its_copy(compile_c, source, operation):
    assembly, _ = compile_c(source, "-O2", "-S", "-ffreestanding", *TARGETS["x86-64"].flags.split(), "-fharden=detect")
    assert len(re.findall(rf"\t{operation}", assembly.read_text().partition("\tjne")[0])) == 2


@pytest.mark.parametrize("flag", ["-fharden=detect", "-fharden-budget=1e-24"])
def test_an_operation_on_a_pair_of_registers_keeps_its_copy(compile_c, flag):
    source = "long long subject(long long x) { return x ^ 71; }"
    assembly, _ = compile_c(source, "-O2", "-S", "-ffreestanding", *TARGETS["cortex-m"].flags.split(), flag)
    assert assembly.read_text().partition("\tbne")[0].count("#71") == 2


@pytest.mark.parametrize("mode", ["detect", "correct"])
def test_a_widened_value_is_compared_in_all_its_bits(compile_c, mode):
    source = "void use(long); void subject(unsigned x) { for (;;) use(x); }"
    assembly, _ = compile_c(source, "-O2", "-S", "-ffreestanding", *TARGETS["x86-64"].flags.split(), f"-fharden={mode}")
    assert re.findall(r"\tcmp(\w)", assembly.read_text().partition("\tcallq\tuse")[0]) == ["q"]


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
@pytest.mark.parametrize("flags", ["-O0 -fharden=detect", "-Os -fharden=correct -fharden-control-flow"])
def test_freestanding_code_runs_under_qemu(compile_c, target, flags):
    emulator = shutil.which(f"qemu-{target.emulator}")
    if emulator is None:
        pytest.skip("needs qemu-user")
    source = LOOP + START % target.exit
    code, _ = compile_c(source, "-c", "-ffreestanding", "-fno-pic", *target.flags.split(), *flags.split())
    program = code.with_name("program")
    subprocess.run([ZIG_EXECUTABLE, "ld.lld", "-static", code, "-o", program], check=True)
    assert subprocess.run([emulator, program], timeout=20).returncode == 40
