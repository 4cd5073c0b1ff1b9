import os
import signal
import subprocess
import time

import pytest

from burnish import api
from burnish.verify.frontend import judging
from tests.support.cli import BURNISH, burnish
from tests.support.compile import write
from tests.verify.judging import pair

VALID = pair("i8 (i8 %x)", "%r = add i8 %x, 0; ret i8 %r", "ret i8 %x")
INVALID = pair("i8 (i8 %x)", "%r = add i8 %x, 1; ret i8 %r", "ret i8 %x")
#: To decide this is to factor a product of two 62-bit primes.
HARD = pair(
    "i1 (i64 noundef %x, i64 noundef %y)",
    "%a = zext i64 %x to i128; %b = zext i64 %y to i128; %p = mul i128 %a, %b;"
    f"%r = icmp eq i128 %p, {(2**62 - 57) * (2**62 - 87)}; ret i1 %r",
    "ret i1 false",
)


def verdicts(result):
    return {(record["file"].rpartition("/")[2], record["function"]): record["verdict"] for record in result.records}


@pytest.mark.parametrize(("text", "status", "verdict"), [(VALID, 0, "proved"), (INVALID, 1, "refuted")])
def test_one_file(tmp_path, text, status, verdict):
    result = burnish("verify", write(tmp_path, "pair.ll", text), "--json")
    [record] = result.records
    assert (result.status, record["verdict"], record["file"]) == (status, verdict, str(tmp_path / "pair.ll"))
    assert record["reason"] and record["seconds"] >= 0


def test_a_folder_goes_on_past_a_bad_file(tmp_path):
    (tmp_path / "below").mkdir()
    write(tmp_path, "below/one.ll", VALID)
    write(tmp_path, "two.src.ll", "define i8 @f() {\n ret i8 1\n}\ndefine i8 @g() {\n ret i8 1\n}")
    write(tmp_path, "two.tgt.ll", "define i8 @f() {\n ret i8 1\n}\ndefine i8 @g() {\n ret i8 2\n}")
    write(tmp_path, "broken.ll", VALID.replace("add", "plus"))
    write(tmp_path, "other.ll", "define void @f() {\n ret void\n}")
    result = burnish("verify", tmp_path, "--json")
    assert verdicts(result) == {
        ("one.ll", "src"): "proved",
        ("two.src.ll", "f"): "proved",
        ("two.src.ll", "g"): "refuted",
    }
    assert result.status == 2
    assert "broken.ll:2:" in result.stderr


def test_nothing_to_compare_is_an_error(tmp_path):
    assert burnish("verify", tmp_path).status == 2
    result = burnish("verify", write(tmp_path, "f.ll", "define void @f() {\n ret void\n}"))
    assert result.status == 2
    assert "nothing to compare" in result.stderr


def test_a_changed_callee_is_not_taken_for_the_same(tmp_path):
    text = "static int step(int x) {{ return x ^ {}; }}\nint f(int count) {{ return step(count); }}\n"
    result = burnish(
        "verify", write(tmp_path, "old.c", text.format(1)), write(tmp_path, "new.c", text.format(2)), "--json"
    )
    assert verdicts(result) == {("old.c", "f"): "refuted", ("old.c", "step"): "refuted"}
    assert list(result.records[0]["counterexample"]["arguments"]) == ["count"]


def test_a_changed_string_behind_a_table_is_not_proved_the_same(tmp_path):
    text = 'const char *const names[] = {{"{}"}}; void show(const char *const *); void f(void) {{ show(names); }}'
    result = burnish("verify", write(tmp_path, "old.c", text.format("a")), write(tmp_path, "new.c", text.format("b")))
    assert result.status == 1
    assert "f: unknown" in result.stdout and "names: refuted" in result.stdout


def test_a_time_out_costs_one_function(tmp_path):
    write(tmp_path, "a.ll", HARD)
    write(tmp_path, "b.ll", VALID)
    result = burnish("verify", tmp_path, "--json", "--timeout", 1.5)
    assert (result.status, verdicts(result)) == (3, {("a.ll", "src"): "unknown", ("b.ll", "src"): "proved"})


def test_a_crash_costs_one_function(tmp_path, monkeypatch):
    judge = judging.judge

    def crash_on_wide_numbers(source, *rest):
        if len(source.arguments) == 2:
            os.kill(os.getpid(), signal.SIGKILL)
        return judge(source, *rest)

    monkeypatch.setattr(judging, "judge", crash_on_wide_numbers)
    write(tmp_path, "a.ll", HARD)
    write(tmp_path, "b.ll", VALID)
    assert verdicts(burnish("verify", tmp_path, "--json")) == {("a.ll", "src"): "unknown", ("b.ll", "src"): "proved"}


def test_an_interrupt_stops_the_solver(tmp_path):
    write(tmp_path, "a.ll", VALID)
    write(tmp_path, "b.ll", HARD)
    with subprocess.Popen([*BURNISH, "verify", tmp_path, "--timeout", "200"], stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        time.sleep(0.2)
        child.send_signal(signal.SIGINT)
        assert child.wait(timeout=20) == 130


def test_the_folder_for_queries_reaches_the_prover(tmp_path, monkeypatch):
    judge = judging.judge

    def logging_judge(source, target, assumptions, deadline):
        write(assumptions.query_log, "seen", source.name)
        return judge(source, target, assumptions, deadline)

    monkeypatch.setattr(judging, "judge", logging_judge)
    assert burnish("verify", write(tmp_path, "a.ll", VALID), "--dump-queries", tmp_path / "queries").status == 0
    assert (tmp_path / "queries" / "seen").read_text() == "src"


def test_it_says_why_it_refutes_nothing_for_a_16_bit_target(tmp_path):
    files = [write(tmp_path, f"{number}.c", f"int f(void) {{ return {number}; }}") for number in (1, 2)]
    [found] = api.verify(api.Sources(files, ["--target=avr"]))
    assert "no counterexample is sought" in found.message and "try a 32-bit --target" in found.message
