"""Bare-metal links behave as clang with LLD does."""

from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from tests.driver.support import burnish_cc
from tests.support.compile import write

ARM = ["--target=thumbv7m-none-eabi", "-mcpu=cortex-m3"]
RISCV = ["--target=riscv32-unknown-elf", "-march=rv32imac"]
SCRIPT = """
MEMORY { ROM (rx) : ORIGIN = 0x4000, LENGTH = 16K }
ENTRY(boot)
SECTIONS { .text : { *(.text .text.*) } > ROM }
"""
SOURCE = "void unused(void) {} void kept(void) {} void boot(void) { for (;;); }"


def link(folder, source, *flags):
    write(folder, "main.c", source)
    write(folder, "rom.ld", SCRIPT)
    done = burnish_cc("-O1", "-ffunction-sections", "main.c", *flags, "-o", "image")
    assert done.returncode == 0, done.stderr
    with Path("image").open("rb") as stream:
        elf = ELFFile(stream)
        symbols = {each.name: each["st_value"] for each in elf.get_section_by_name(".symtab").iter_symbols()}
        return done, elf["e_entry"], symbols


@pytest.mark.parametrize("target", [ARM, RISCV])
def test_the_scripts_entry_is_the_root_of_garbage_collection(folder, target):
    _, entry, symbols = link(folder, SOURCE, *target, "-Trom.ld", "-Wl,--gc-sections")
    assert entry == symbols["boot"]
    assert entry & ~1 == 0x4000
    assert "unused" not in symbols


def test_nothing_is_collected_unless_asked(folder):
    assert "unused" in link(folder, SOURCE, *ARM, "-Trom.ld", "-nostdlib", "-lgcc")[2]


def test_linker_options_reach_the_linker(folder):
    options = "-Wl,--gc-sections,-Map=image.map,--print-memory-usage,--defsym=answer=42,--undefined=kept"
    done, _, symbols = link(folder, SOURCE, *ARM, "-Trom.ld", "-fuse-ld=lld", options)
    assert (symbols["answer"], "kept" in symbols, "unused" in symbols) == (42, True, False)
    assert done.stdout.count("ROM:") == 1
    assert "boot" in Path("image.map").read_text()
    assert link(folder, SOURCE, *RISCV, "-Wl,-Ttext=0x80000000,-e,unused")[1] == 0x80000000


def test_support_routines_fill_only_what_the_c_library_leaves(folder):
    write(folder, "libc.c", "int in_library; void *memset(void *p, int c, unsigned n) { return p; }")
    write(folder, "root/include/board.h", "void *memset(void *, int, unsigned);")
    (folder / "root/lib").mkdir()
    assert burnish_cc(*RISCV, "-c", "libc.c", "-o", "libc.o").returncode == 0
    write(folder, "root/lib/libc.a", "INPUT(libc.o)")
    source = "#include <board.h>\nlong long a, b; void boot(void) { memset(&a, 0, b); a /= b; }"
    _, _, symbols = link(folder, source, *RISCV, "-msave-restore", "--sysroot=root", "-nostartfiles", "-Trom.ld")
    assert {"in_library", "__divdi3", "__riscv_save_0"} <= set(symbols)
    assert "__adddf3" not in symbols


def test_an_undefined_symbol_is_reported_once(folder):
    write(folder, "main.c", "void absent(void); void _start(void) { absent(); }")
    # With the flags of the test above, the support routines are built once for both.
    done = burnish_cc(*RISCV, "-msave-restore", "main.c", "-o", "image")
    assert (done.returncode, done.stderr.count("ld.lld: error")) == (1, 1)
    assert "undefined symbol: absent" in done.stderr
    assert not Path("image").exists()
