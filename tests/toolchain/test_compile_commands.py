"""A command in a compilation database means what it does to the build's own compiler."""

import json
from pathlib import Path

import pytest

from burnish import inputs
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
        "cc -I lib.c -funsigned-char -c a.c",
        "musl-gcc -D SELF=a.c -funsigned-char -c -- a.c",
        "cc @all.rsp",
        "./wrapper.sh -Xlinker -E -funsigned-char -aux-info a.aux -Wp,-MMD,a.d --output=a.o gone.c a.c",
        "clang -Xclang -include-pch -Xclang a.pch -Xclang -fno-signed-char -fprofile-use=gone -ftime-trace -c a.c",
    ],
)
def test_a_command_means_what_it_does_to_its_compiler(command):
    assert "zext i8 %c" in built(command)


def test_a_compilers_name_brings_its_defaults_and_yields_to_an_explicit_target():
    size = "enum e { A }; int f(void) { return sizeof(enum e) + sizeof 1.0; }"
    assert "ret i32 5" in built("arm-none-eabi-gcc -fsingle-precision-constant -specs=nano.specs -c a.c", size)
    assert "ret i16 6" in built("avr-gcc -c a.c", size)
    assert "sext i8 %c" in built("aarch64-linux-gnu-gcc --target=x86_64-linux-gnu -c a.c")
    assert "zext i8 %c" in built("riscv-none-elf-gcc -c a.c", "int f(char c) { return c; }", "--target=riscv32")


def test_an_argument_keeps_every_character():
    text = built("""cc '-DTEXT="é\x1b\xa0\\\\e"' -c a.c""", "char *text = TEXT;")
    assert r'c"\C3\A9\1B\C2\A0\\e\00"' in text


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("cc @gone.rsp -c a.c", "response file gone.rsp does not exist"),
        ("nios2-elf-gcc -c a.c", "unknown target triple 'nios2"),
        ("cl.exe /J /c a.c", "does not take the options of GCC"),
        ("gcc -funsigned-bitfields -c a.c", "-funsigned-bitfields changes the meaning"),
    ],
)
def test_a_command_that_would_be_misread_is_refused(command, cause):
    with pytest.raises(InputError, match=cause):
        built(command)
