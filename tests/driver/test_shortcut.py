"""The command lines that go straight to clang are those that the long way would hand to it too."""

import sys

import pytest

from burnish.driver.build import build
from burnish.driver.command_line import read_command_line
from burnish.driver.shortcut import EVERYDAY_FLAGS, plain_command
from tests.driver.support import HELLO, run
from tests.support.compile import write

pytestmark = pytest.mark.usefixtures("folder")

_WITH_A_VALUE = {"-o", "-isystem", "-iquote", "-include"}
_ANSWERED_AT_ONCE = {"--version", "-dumpmachine", "-dumpversion"}


@pytest.mark.parametrize(
    "line",
    [
        "-c a.c",
        "-O2 -E a.c",
        "-O3 -MM -MT a.c -DX=1 -I include a.c",
        "-O2 -g -Wl,--gc-sections b.o libc.so.6 -lm -o a.c.out",
        " ".join([*sorted(EVERYDAY_FLAGS - _WITH_A_VALUE - _ANSWERED_AT_ONCE - {"-c", "-S", "-E"}), "b.o"]),
    ],
)
def test_the_shortcut_gives_the_command_of_the_long_way(folder, line):
    for name in ("a.c", "b.o", "libc.so.6"):
        write(folder, name, HELLO)
    invocation = read_command_line(line.split(), cxx=False)
    assert build(invocation) is None
    assert plain_command(line.split(), cxx=False) == invocation.command()


@pytest.mark.parametrize(
    "line",
    [
        "-O2 -c a.c",
        "-O2 a.c b.o",
        "-O2 -MD -c a.c",
        "-O2 -c a.c -o -E",
        "-O2 -Xlinker -E a.c",
        "-O2 -x c b.o",
        "-Ofast -c a.c",
        "-Wp,-O2 -c a.c",
        "@flags",
        "-fharden=detect -c a.c",
        "-flto b.o",
        "--target=aarch64-linux-gnu -E a.c",
        "-fsanitize=address b.o",
    ],
)
def test_what_may_need_burnish_goes_the_long_way(line):
    assert plain_command(line.split(), cxx=False) is None


def test_a_host_without_a_linker_goes_the_long_way(folder, monkeypatch):
    monkeypatch.setenv("PATH", str(folder))
    assert plain_command(["b.o"], cxx=False) is None
    assert plain_command(["-c", "a.c"], cxx=False)


def test_a_file_in_which_no_pass_can_have_work_imports_none(folder):
    script = "from burnish.driver.main import cc; cc()"
    done = run(sys.executable, "-X", "importtime", "-c", script, "-O2", "-c", write(folder, "a.c", HELLO))
    assert done.returncode == 0
    assert "burnish.driver.compilation" in done.stderr
    assert "burnish.ir.model" not in done.stderr
