"""What all commands share: options, output and exit status. A probe command stands in for them."""

import errno
import io
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from burnish.cli.commands import COMMANDS
from burnish.cli.options import JsonFlag, ProgramArguments, SourceOptions, WorkOptions
from burnish.cli.output import Output
from burnish.cli.status import Status, worst
from burnish.errors import InputError, Position
from burnish.findings import Finding
from burnish.inputs import Sources
from burnish.workers import Resources
from tests.support.cli import BURNISH, burnish, burnish_process

FINDING = Finding(position=Position("a.c", 1), function="f", message="seen")


@pytest.fixture
def probe(monkeypatch):
    """Takes the place of `burnish run`, records what it is given, and raises `probe.error` if that is set."""
    state = SimpleNamespace(error=None)

    def command(
        *files: Path,
        source: SourceOptions = SourceOptions(),
        work: WorkOptions = WorkOptions(),
        json: JsonFlag = False,
        arguments: ProgramArguments = (),
    ):
        state.given = (source.sources(files), work.resources(default_timeout=9), arguments)
        if state.error:
            raise state.error
        with Output(json) as output:
            output.emit(FINDING)
        return Status.UNDECIDED

    monkeypatch.setitem(sys.modules, "burnish.cli.probe", SimpleNamespace(command=command))
    monkeypatch.setitem(COMMANDS, "run", "probe:command")
    return state


def test_shared_options_reach_the_command(probe):
    result = burnish("run", "a.c", "--cflags", "-DA='b c' -g", "-j2", "-p", "db", "b.c", "--json", "--", "-h", "--")
    sources = Sources((Path("a.c"), Path("b.c")), ("-DA=b c", "-g"), Path("db"))
    assert probe.given == (sources, Resources(jobs=2, timeout=9), ("-h", "--"))
    assert (result.status, result.records[0]["message"], result.stderr) == (3, "seen", "")


@pytest.mark.parametrize(
    "words",
    [(), ("nonsense",), ("run", "--nonsense"), ("run", "-j", "x"), ("run", "-j", "0"), ("run", "--cflags", "'")],
    ids=" ".join,
)
def test_bad_usage_exits_2_with_one_line(probe, words):
    result = burnish(*words)
    assert result.status == 2
    assert result.stderr.startswith("burnish: error: ") and result.stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (InputError("no good", Position("a.c", 1, 2)), 2, "a.c:1:2: error: no good\n"),
        (OSError(errno.ENOSPC, "No space left"), 2, "burnish: error: cannot write: No space left\n"),
        (OSError(errno.EACCES, "Denied", "a/b.c"), 2, "burnish: error: a/b.c: Denied\n"),
        (KeyboardInterrupt(), 130, "burnish: interrupted\n"),
        (BrokenPipeError(), 141, ""),
    ],
)
def test_an_expected_ending_has_no_traceback(probe, error, status, message):
    probe.error = error
    result = burnish("run")
    assert (result.status, result.stderr) == (status, message)


@pytest.mark.parametrize(("name", "cause"), [("loop.c", "symbolic links"), ("x" * 300 + ".c", "too long")])
def test_a_path_that_the_system_refuses_is_bad_input(tmp_path, name, cause):
    tmp_path.joinpath("loop.c").symlink_to("loop.c")
    result = burnish("verify", tmp_path / name, tmp_path / name)
    assert result.status == 2 and cause in result.stderr


def test_so_is_a_current_folder_that_is_gone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tmp_path.rmdir()
    assert burnish("analyze", "growth", "a.c").status == 2


def test_an_internal_error_is_never_taken_for_a_verdict(probe):
    probe.error = KeyError("oops")
    result = burnish("run")
    assert result.status == 4
    assert "Traceback" in result.stderr and "internal error" in result.stderr


def test_the_worst_of_several_statuses_wins():
    order = [Status(number) for number in (4, 2, 1, 3, 0)]
    assert [worst(reversed(order[start:])) for start in range(6)] == [*order, Status.OK]


@pytest.mark.parametrize("command", ["", *sorted(COMMANDS.keys() - {"cc"})])
def test_every_command_has_help(command):
    result = burnish(*command.split(), "--help")
    assert result.status == 0
    assert result.stdout.startswith(f"Usage: burnish {command}")


def test_the_version_is_printed():
    assert burnish("--version").stdout.startswith("burnish 0.")


def test_cc_is_clang_and_loads_no_parser():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", *BURNISH[1:], "cc", "--version"], capture_output=True, text=True
    )
    assert "clang version 22" in result.stdout
    assert "burnish.driver" in result.stderr and "cyclopts" not in result.stderr


def test_the_status_reaches_the_shell():
    assert burnish_process("nonsense").status == 2


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a full device")
def test_an_error_that_cannot_be_written_is_not_taken_for_a_verdict():
    with Path("/dev/full").open("w") as full:
        assert subprocess.run([*BURNISH, "nonsense"], stderr=full).returncode == 2


def test_an_output_that_is_open_for_reading_is_no_internal_error():
    with Path(os.devnull).open() as unwritable:
        result = subprocess.run([*BURNISH, "--version"], stdout=unwritable, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, result.stderr) == (2, "burnish: error: cannot write: Bad file descriptor\n")


def test_a_closed_pipe_ends_the_process_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([*BURNISH, "--version"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")


@pytest.mark.parametrize("on_terminal", [True, False])
def test_progress_shows_on_a_terminal_only_and_leaves_no_trace(monkeypatch, on_terminal):
    screen = io.StringIO()
    screen.isatty = lambda: on_terminal
    monkeypatch.setattr(sys, "stdout", screen)
    monkeypatch.setattr(sys, "stderr", screen)
    with Output() as output:
        output.progress(1, 4)
        output.emit(FINDING)
    assert ("1/4" in screen.getvalue()) == on_terminal
    assert [line.rpartition("\r\x1b[K")[2] for line in screen.getvalue().split("\n")] == ["a.c:1: note: seen", ""]
