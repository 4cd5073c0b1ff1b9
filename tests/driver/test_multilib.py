"""A sysroot with libraries for many processors gives each its own."""

import math
import shutil
from pathlib import Path

import pytest

from burnish.driver.multilib import with_multilib
from burnish.toolchain.clang import clang_command
from tests.driver.support import run
from tests.inject.emulated.support import build, example_board, injector

NEWLIB = Path("/usr/lib/arm-none-eabi")
#: As `gcc -print-multi-directory` gives them for the same flags.
FOLDERS = {
    "arm-none-eabi -mcpu=cortex-m0": "thumb/v6-m/nofp",
    "thumbv7m-none-eabi": "thumb/v7-m/nofp",
    "arm-none-eabi -mcpu=cortex-m4 -mfloat-abi=soft": "thumb/v7e-m/nofp",
    "arm-none-eabi -mcpu=cortex-m4 -mfloat-abi=softfp -mfpu=fpv4-sp-d16": "thumb/v7e-m+fp/softfp",
    "thumbv7em-none-eabihf -mcpu=cortex-m7": "thumb/v7e-m+dp/hard",
    "arm-none-eabi -mcpu=cortex-m33 -mfloat-abi=hard": "thumb/v8-m.main+fp/hard",
    "riscv32-unknown-elf -march=rv32imac": "rv32imac/ilp32",
    "riscv32-unknown-elf -march=rv32imc": "rv32im/ilp32",
    "riscv32-unknown-elf -march=rv32imafc -mabi=ilp32f": "rv32imafc/ilp32f",
}
PROGRAM = r"""
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
extern char bss_end[];
void __libc_init_array(void);
void *_sbrk(int size) { static char *top = bss_end + 8; return (top += size) - size; }
int _write(int file, const char *text, int size) { for (int i = 0; i < size; i++) board_put(text[i]); return size; }
int main(void) {
  __libc_init_array();
  volatile long long *big = malloc(sizeof *big);
  *big = strtol("99999999999", 0, 10);
  printf("%lld %.4f %d\n", *big * *big / 7, sin(*big), errno == ERANGE);
  return 0;
}
"""


@pytest.mark.parametrize(("flags", "expected"), FOLDERS.items())
def test_the_processors_folder_comes_before_the_top_one(tmp_path, flags, expected):
    for folder in FOLDERS.values():
        (tmp_path / "lib" / folder).mkdir(parents=True)
    top, own = tmp_path / "lib", tmp_path / "lib" / expected
    arguments = [f"--sysroot={tmp_path}", f"{top}/crt0.o", "-Lmine", f"-L{top}"]
    chosen = with_multilib(arguments, [*clang_command(), *f"--target={flags}".split()])
    assert chosen[1:] == [f"{own}/crt0.o", "-Lmine", f"-L{own}", f"-L{top}"]


@pytest.mark.skipif(not (NEWLIB / "lib" / "libnosys.a").exists(), reason="needs newlib")
def test_an_image_with_newlib_boots(tmp_path):
    image = build(
        tmp_path, "cortex-m3", PROGRAM, f"--sysroot={NEWLIB}", "-nostartfiles", "-lm", "-lnosys", "-fharden=detect"
    )
    expected = f"{(2**31 - 1) ** 2 // 7} {math.sin(2**31 - 1):.4f} 1\n"
    assert injector(image, example_board("cortex-m3"), targets=["none"]).replay(0)[1].decode() == expected
    if shutil.which("qemu-system-arm"):
        options = ["-M", "mps2-an385", "-semihosting", "-display", "none", "-monitor", "none", "-serial", "stdio"]
        assert run("qemu-system-arm", *options, "-kernel", image).stdout == expected
