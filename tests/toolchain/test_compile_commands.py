"""A command in a compilation database means what it does to the build's own compiler."""

import json
from pathlib import Path

import pytest

from burnish import api, inputs
from burnish.errors import InputError
from burnish.inputs import SSA, Sources
from tests.support.compile import write


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def built(command, source="int f(char c) { return c; }", *cflags):
    """The IR of a.c under one entry of a database. No file may appear or go."""
    write(Path(), "a.c", source)
    write(Path(), "all.rsp", "-funsigned-char -c a.c -o a.o @more.rsp")
    write(Path(), "more.rsp", "-MD -MF a.d --coverage -save-temps --serialize-diagnostics a.dia -MJ all.rsp")
    database = write(Path(), "db.json", json.dumps([{"directory": ".", "file": "a.c", "command": command}]))
    before = set(Path().iterdir())
    [loaded] = inputs.load(Sources(cflags=cflags, database=database), SSA)
    assert set(Path().iterdir()) == before
    return str(loaded.module)


@pytest.mark.parametrize(
    "command",
    [
        "aarch64-linux-gnu-gcc -c a.c",
        "env A=1 ccache /opt/bin/riscv64-unknown-elf-gcc-12.2 a.c -c",
        "cmake -E env CC=/usr/bin/gcc nice -n 1 aarch64-linux-gnu-gcc.br_real -mabi=lp64 -mtune=any -c a.c",
        "/bin/sh ./libtool --tag=CC --mode=compile riscv-none-elf-gcc -c a.c",
        r"'C:\tools\arm-none-eabi-gcc.EXE' -mcpu=cortex-m33 -mfpu=auto -pg -c a.c",
        "gcc -Wp,-MD,a.d,-MP -mrecord-mcount -fpass-plugin=gone.so -Xclang -load -Xclang gone.so -funsigned-char a.c",
        "clang -mllvm -load=gone.so -Xarch_host -fplugin=gone.so -funsigned-char a.c",
        "cc -I lib.c -funsigned-char -c a.c",
        "musl-gcc -D SELF=a.c -funsigned-char -c -- a.c",
        "cc @all.rsp",
        "cc -I -p -Xclang -isystem -Xclang -c -funsigned-char a.c",
        "python3 -u wrap.py aarch64-openwrt-linux-musl-gcc.bin -c a.c",
        "./wrapper.sh -Xlinker -E -funsigned-char -aux-info a.aux -Wp,-MMD,a.d --output=a.o gone.c a.c",
        "clang -Xclang -include -Xclang stddef.h -Xclang -fno-signed-char a.c",
        "clang -funsigned-char -fprofile-use=gone -ftime-trace -c a.c",
    ],
)
def test_a_command_means_what_it_does_to_its_compiler(command):
    assert "zext i8 %c" in built(command)


def test_a_compilers_name_brings_its_defaults_and_yields_to_an_explicit_target():
    size = "enum e { A }; int f(void) { return sizeof(enum e) + sizeof 1.0; }"
    assert "ret i32 5" in built("arm-none-eabi-gcc -fsingle-precision-constant -specs=nano.specs -c a.c", size)
    assert "ret i16 6" in built("avr-gcc -c a.c", size)
    assert "sext i8 %c" in built("aarch64-linux-gnu-gcc --target=x86_64-linux-gnu -c a.c")
    assert "zext i8 %c" in built("nios2-elf-gcc -c a.c", "int f(char c) { return c; }", "--target=riscv32")


@pytest.mark.parametrize(
    ("command", "expression", "value"),
    [
        ("env CPATH=own gcc -idirafter other", "CHOICE", 1),
        ("C_INCLUDE_PATH=own gcc -idirafter other", "CHOICE", 1),
        ("gcc -Iown -Wp,-MD,a.d,-DMORE=3", "MORE", 3),
        ("aarch64-linux-gnu-gcc --sysroot=own -idirafter other", "CHOICE", 3),
        ("kit/bin/arm-none-eabi-gcc -idirafter other -ffreestanding", "sizeof(uint_fast8_t)", 4),
        ("kit/bin/arm-none-eabi-gcc -ffreestanding", "CHOICE", 4),
        ("riscv32-unknown-elf-gcc -Iown", "(uint_fast8_t)-1 == UINT_FAST8_MAX && INT_FAST16_MAX > 40000", 1),
        ("arm-none-eabi-gcc -Iown -mabi=aapcs-linux", "sizeof(enum { A })", 4),
        ("c99 -Iown", "(int)__STDC_VERSION__", 199901),
        ("gcc -Iown -include burnish.h", "burnish_scrub(0)", 1),
        ("gcc -Iown -mfpmath=387", "__FLT_EVAL_METHOD__", 2),
        ("i686-linux-gnu-gcc -Iown", "__FLT_EVAL_METHOD__", 2),
        ("i686-linux-gnu-gcc -Iown -msse2 -mfpmath=sse", "__FLT_EVAL_METHOD__", 0),
    ],
)
def test_headers_macros_and_types_are_those_of_the_build(command, expression, value):
    for number, folder in enumerate(["own", "other", "own/usr/include", "kit/arm-none-eabi/include"], 1):
        write(Path(), f"{folder}/stdio.h" if number == 4 else f"{folder}/choice.h", f"#define CHOICE {number}")
    write(Path(), "kit/bin/arm-none-eabi-gcc", "").chmod(0o755)
    header = "stdio.h" if command.startswith("kit") else "choice.h"
    stdint = "#include <stdint.h>" if "fast" in expression else ""
    source = f"#include <{header}>\n{stdint}\nint f(void) {{ return {expression}; }}"
    assert f"ret i32 {value}," in built(f"{command} -c a.c", source)


def test_a_link_to_a_cross_gcc_has_its_target():
    write(Path(), "kit/aarch64-linux-gnu-gcc", "").chmod(0o755)
    Path("kit/cc").symlink_to("aarch64-linux-gnu-gcc")
    assert "zext i8 %c" in built("kit/cc -c a.c")


def test_the_configuration_files_of_a_clang_are_read():
    write(Path(), "kit/clang", "").chmod(0o755)
    write(Path(), "kit/clang.cfg", "-DBESIDE=1 -DLAST=100")
    write(Path(), "own.cfg", "# A board.\n--target=avr")
    source = "int f(void) { return BESIDE + LAST; }"
    assert "ret i16 11" in built("kit/clang --config=./own.cfg -ULAST -DLAST=10 -c a.c", source)


@pytest.mark.parametrize(
    ("command", "expression", "value"),
    [("clang -arch i386", "sizeof(long)", 4), ("powerpc64-linux-gnu-gcc -mlittle", "__BYTE_ORDER__", 1234)],
)
def test_an_option_may_change_the_target(command, expression, value):
    assert f"ret i32 {value}," in built(f"{command} -c a.c", f"int f(void) {{ return {expression}; }}")


def test_what_older_compilers_accept_is_read():
    assert "call i32 @g()" in built("gcc -c a.c", "f() { int *p = 1; return g(); }").replace("(...) ", "")


def test_a_linked_file_includes_what_lies_beside_the_link():
    write(Path(), "real/choice.h", "#define CHOICE 1")
    write(Path(), "choice.h", "#define CHOICE 2")
    Path("a.c").symlink_to(write(Path(), "real/a.c", ""))
    assert "ret i32 2" in built("cc -c a.c", '#include "choice.h"\nint f(void) { return CHOICE; }')


def test_each_distinct_entry_for_a_file_is_a_configuration():
    write(Path(), "a.c", "int f(void) { return N; }")
    commands = ["clang -cc1 -DN=0 a.c", "cc -x c-header -c a.c"]
    commands += ["cc -DN=1 -c a.c -o a.o", "cc -DN=1 -c a.c -o b.o", "cc -DN=2 -c a.c"]
    entries = [{"directory": ".", "file": "a.c", "command": command} for command in commands]
    [unit] = inputs.find_units(Sources(database=write(Path(), "db.json", json.dumps(entries))))
    first, second = (inputs.read_text(each, SSA) for each in unit.configurations())
    assert "ret i32 1" in first and "ret i32 2" in second


@pytest.mark.parametrize(
    "command",
    [
        "clang -Iapp.p -include-pch app.p/pre.h.pch",
        "gcc -Iapp.p -fpch-preprocess -include pre.h",
        "clang -Xclang -include-pch -Xclang pch/pre.h.pch -Xclang -include -Xclang pch/pre.h",
    ],
    ids=["meson with clang", "meson with gcc", "cmake with clang"],
)
def test_a_precompiled_header_is_read_once_from_its_source(command):
    Path("pch").mkdir()
    write(Path("pch"), "pre.h", "enum { ANSWER = 42 };")
    write(Path(), "a.c", "int f(void) { return ANSWER; }")
    commands = [("a.c", command), ("pch/pre.h", "clang -o app.p/pre.h.pch"), ("pch/pre.h", "gcc -o app.p/pre.h.gch")]
    entries = [{"directory": ".", "file": file, "command": f"{start} -c {file}"} for file, start in commands]
    [loaded] = inputs.load(Sources(database=write(Path(), "db.json", json.dumps(entries))), SSA)
    assert "ret i32 42" in str(loaded.module)


def test_an_argument_keeps_every_character():
    text = built("""cc '-DTEXT="é\x1b\xa0\\\\e"' -c a.c""", "char *text = TEXT;")
    assert r'c"\C3\A9\1B\C2\A0\\e\00"' in text


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("cc @gone.rsp -c a.c", "response file gone.rsp does not exist"),
        ("nios2-elf-gcc -c a.c", "unknown target triple 'nios2"),
        ("cl.exe /J /c a.c", "does not take the options of GCC"),
        ("sh -c 'gcc -funsigned-char -c a.c'", "a script for sh"),
        ("gcc -specs=own.specs -c a.c", "own.specs adds -funsigned-char"),
        ("gcc --short-enums -c a.c", "--short-enums changes the meaning"),
        ("s390x-linux-gnu-gcc -m31 -c a.c", "-m31 changes the meaning"),
        ("wrap --verbose aarch64-linux-gnu-gcc -c a.c", "wrap is no known launcher"),
        ("CCACHE_COMPILER=avr-gcc ccache gcc -c a.c", "CCACHE_COMPILER changes what it runs"),
        ("clang --config=./gone.cfg -c a.c", "configuration file"),
        ("clang -include-pch a.pch -include stddef.h -c a.c", "reads the precompiled header a.pch"),
        ("gcc -fplan9-extensions -c a.c", "changes the meaning"),
        ("gcc -funsigned-bitfields -c a.c", "-funsigned-bitfields changes the meaning"),
    ],
)
def test_a_command_that_would_be_misread_is_refused(command, cause):
    write(Path(), "own.specs", "*cc1:\n+ -funsigned-char\n")
    with pytest.raises(InputError, match=cause):
        built(command)


def test_verify_checks_every_configuration():
    files = [
        write(Path(), "a.c", "int f(char c) { return c > 200; }"),
        write(Path(), "b.c", "int f(char c) { return 0; }"),
    ]
    entries = [
        {"directory": ".", "file": file.name, "command": f"cc -f{sign}-char -c {file.name}"}
        for sign in ("signed", "unsigned")
        for file in files
    ]
    found = api.verify(Sources(files, database=write(Path(), "db.json", json.dumps(entries))))
    assert [each.verdict for each in found] == ["proved", "refuted"]
