"""Builds CoreMark, Embench programs and a FreeRTOS demo for QEMU's boards, with Debian's picolibc."""

import subprocess
import sysconfig
from pathlib import Path
from typing import NamedTuple

PORTS = Path(__file__).parent / "ports"
PICOLIBC = Path("/usr/lib/picolibc")
EMBENCH = ("matmult-int", "nettle-aes", "huffbench")
PROGRAMS = ("coremark", *EMBENCH, "freertos")


class Processor(NamedTuple):
    name: str
    flags: tuple[str, ...]
    script: str
    sysroot: str
    multilib: str
    freertos_port: str
    qemu: tuple[str, ...]
    #: The memory of QEMU's board, all of which is RAM.
    ram: tuple[str, ...]
    #: Its other regions that take an access without a fault, as a file of peripheral values.
    devices: str
    mirrors: tuple[str, ...] = ()


PROCESSORS = (
    Processor(
        "cortex-m3",
        ("--target=thumbv7m-none-eabi", "-mcpu=cortex-m3"),
        "arm.ld",
        "arm-none-eabi",
        "thumb/v7-m/nofp",
        "ARM_CM3",
        ("qemu-system-arm", "-M", "mps2-an385", "-semihosting-config", "enable=on,target=native"),
        ("0:4M", "0x01000000:16K", "0x20000000:4M", "0x21000000:16M"),
        "0x00800000:8M 0\n0x01010000:0x1EFF0000 0\n0x20800000:8M 0\n0x40000000:2M 0\n0x41000000:2M 0\n",
        ("0x400000=0", "0x20400000=0x20000000", "0x1004000=0x1000000", "0x1008000=0x1000000", "0x100C000=0x1000000"),
    ),
    Processor(
        "rv32imac",
        ("--target=riscv32-unknown-elf", "-march=rv32imac", "-mabi=ilp32", "-mcmodel=medany"),
        "rv.ld",
        "riscv64-unknown-elf",
        "rv32imac/ilp32",
        "RISC-V",
        ("qemu-system-riscv32", "-M", "virt", "-m", "4M", "-bios", "none"),
        ("0x80000000:4M",),
        "0x1000:60K 0\n0x100000:4K 0\n0x20000000:64M 0\n0x30000000:1280M 0xFFFFFFFF\n",
    ),
)


def build(program: str, processor: Processor, flags: list[str], suites: Path, startup: Path, image: Path) -> None:
    """`suites` holds the three repositories, and `startup` the boards' start-up code and linker scripts."""
    sysroot = PICOLIBC / processor.sysroot
    command = [
        *(Path(sysconfig.get_path("scripts"), "burnish-cc"), *processor.flags, f"--sysroot={sysroot}"),
        *("-O2", "-g", "-w", "-ffunction-sections", "-fdata-sections", f"-I{PORTS}", *flags),
        *(*_sources(program, processor, suites), PORTS / "console.c", startup / "start.c"),
        *("-nostartfiles", f"-L{sysroot}/lib/{processor.multilib}", "-T", startup / processor.script),
        *(f"-Wl,--gc-sections,-Map={image}.map,--defsym=vfprintf=__i_vfprintf", "-o", image),
    ]
    subprocess.run(command, check=True)


def _sources(program: str, processor: Processor, suites: Path) -> list[Path | str]:
    if program == "coremark":
        return [f"-I{suites}/coremark", *sorted(suites.glob("coremark/core_*.c")), PORTS / "coremark.c"]
    if program in EMBENCH:
        [source] = suites.glob(f"embench/src/{program}/*.c")
        support = suites / "embench/support"
        macros = [f'-DPROGRAM="{source}"', "-DGLOBAL_SCALE_FACTOR=1"]
        return [*macros, f"-I{support}", support / "beebsc.c", PORTS / "embench.c"]
    kernel = suites / "FreeRTOS-Kernel"
    port = kernel / "portable/GCC" / processor.freertos_port
    folders = [kernel / "include", port, port / "chip_specific_extensions/RISCV_MTIME_CLINT_no_extensions"]
    files = [kernel / name for name in ("tasks.c", "queue.c", "list.c", "portable/MemMang/heap_4.c")]
    return [*(f"-I{folder}" for folder in folders), *files, *sorted(port.glob("port*.[cS]")), PORTS / "freertos.c"]
