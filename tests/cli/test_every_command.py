"""The real commands keep the promises that they share."""

from pathlib import Path

import pytest

from tests.support.cli import burnish, burnish_process
from tests.support.compile import write

PROGRAM = """
define i32 @main(i32 %n, ptr %words) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %word = load ptr, ptr %words
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret i32 0
}
"""
WHOLE_PROGRAM = ["analyze loops", "analyze growth", "analyze heap", "analyze pointers"]


@pytest.mark.parametrize("command", [*WHOLE_PROGRAM, "analyze faults", "superopt", "report", "run"])
@pytest.mark.parametrize("preamble", ["", 'source_filename = "crate.1f2e-cgu.0"'], ids=["unnamed", "named"])
def test_ir_without_debug_information_is_placed_in_its_own_file(tmp_path, command, preamble):
    path = write(tmp_path, "мой файл.ll", preamble + PROGRAM)
    limits = (
        [] if command == "run" else ["--timeout", 0.1 if command in ("superopt", "analyze faults") else 60, "-j", 1]
    )
    result = burnish(*command.split(), path, "--json", *limits)
    assert result.status == 0, result.stderr
    assert {record["file"] for record in result.records} == {str(path)}


@pytest.mark.parametrize("command", WHOLE_PROGRAM)
def test_an_analysis_that_runs_out_of_time_says_so(tmp_path, command):
    functions = "".join(PROGRAM.replace("@main", f"@f{number}") for number in range(1000))
    result = burnish_process(*command.split(), write(tmp_path, "many.ll", functions), "--timeout", 0.001)
    assert result.status == 3
    assert result.stderr.endswith("its 0.001 s ran out; --timeout gives it more\n")


def test_a_latin_1_comment_changes_no_rule_and_no_rate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(Path(), "a.ll", PROGRAM)
    rules = write(Path(), "a.rules", b"burnish-rules 1\r\n# caf\xe9\r\n")
    write(Path(), "rates.toml", b"version = 1 # caf\xe9\r\nscale = 2\r\n")
    flags = "-fburnish-rules=a.rules -fharden-budget=0.5 -fharden-rates=rates.toml"
    assert burnish("opt", "a.ll", "-o", "b.ll", "--cflags", flags).status == 0
    assert burnish("superopt", "a.ll", "--rules", rules, "--timeout", 0.1).status == 0
    assert rules.read_bytes().startswith(b"burnish-rules 1\r\n# caf\xe9\r\n")


@pytest.mark.parametrize("command", ["opt", "superopt", "report"])
@pytest.mark.parametrize("output", ["a.c", "absent/out", "."])
def test_a_bad_destination_is_refused_before_the_work(tmp_path, command, output):
    source = write(tmp_path, "a.c", "this would not compile")
    result = burnish(command, source, "-o", tmp_path / output)
    assert result.status == 2 and result.stderr.startswith(f"{tmp_path / output}: error: ")
    assert source.read_text() == "this would not compile"


def test_a_name_is_printed_in_an_ascii_locale(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    result = burnish_process("analyze", "heap", write(tmp_path, "a.ll", PROGRAM.replace("@main", '@"größe"')))
    assert result.status == 0 and "größe" in result.stdout
