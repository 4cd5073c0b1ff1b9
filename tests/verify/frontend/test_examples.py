"""`verify old.c new.c`, `--equivalent`, `--tests` and `--pipeline`."""

import subprocess
from pathlib import Path

from burnish.toolchain.clang import clang_command
from burnish.verify.frontend import pipeline
from tests.support.cli import burnish
from tests.support.compile import write

EXAMPLES = Path(__file__).parents[3] / "examples" / "rewrites"
PATIENT = ("--json", "--timeout", "120")


def verdicts(result):
    return {record["function"]: record["verdict"] for record in result.records}


def test_each_rewrite_is_proved():
    result = burnish("verify", EXAMPLES / "old.c", EXAMPLES / "new.c", *PATIENT)
    assert list(verdicts(result).values()) == ["proved"] * 10, result.stdout


def test_each_broken_twin_is_refuted_with_a_test_that_tells_the_two_apart(tmp_path):
    result = burnish("verify", EXAMPLES / "old.c", EXAMPLES / "broken.c", "--tests", tmp_path, *PATIENT)
    assert list(verdicts(result).values()) == ["refuted"] * 10, result.stdout
    assert list(result.records[0]["counterexample"]["arguments"]) == ["word"]
    for name in ("count_bits", "saturate", "checksum"):
        for flags, status in (([], 1), ([f'-DSOURCE="{EXAMPLES / "old.c"}"'], 0)):
            subprocess.run([*clang_command(), *flags, tmp_path / f"test_{name}.c", "-o", tmp_path / "test"], check=True)
            assert subprocess.run([tmp_path / "test"], capture_output=True).returncode == status


def test_equivalence_needs_both_directions(tmp_path):
    old = write(tmp_path, "old.c", "int f(int x) { return x + 1 > x; }\nint g(int x) { return x & 1; }")
    new = write(tmp_path, "new.c", "int f(int x) { return 1; }\nint g(int x) { return (unsigned)x % 2; }")
    assert verdicts(burnish("verify", old, new, *PATIENT)) == {"f": "proved", "g": "proved"}
    assert verdicts(burnish("verify", old, new, "--equivalent", *PATIENT)) == {"f": "refuted", "g": "proved"}


def test_every_pass_of_a_pipeline_is_proved(tmp_path):
    file = write(
        tmp_path, "f.c", "int f(const char *text) { int n = 0; for (; *text; text++) n += *text == 32; return n; }"
    )
    [record] = burnish("verify", "--pipeline", "O1", file, *PATIENT).records
    assert record["verdict"] == "proved", record["reason"]
    assert record["passes"]["proved"] >= 5


def test_the_first_wrong_pass_is_named(tmp_path, monkeypatch):
    def dump(name, instruction):
        return pipeline._Dump(name, "f", f"define i8 @f(i8 noundef %x) {{\n  %y = {instruction}\n  ret i8 %y\n}}\n")

    steps = [("", "mul i8 %x, 2"), ("Right", "shl i8 %x, 1"), ("Wrong", "shl i8 %x, 2"), ("Worse", "shl i8 %x, 3")]
    monkeypatch.setattr(pipeline, "_dumps", lambda unit, level: (dump(*step) for step in steps))
    result = burnish("verify", "--pipeline", "O2", write(tmp_path, "f.c", "int f;"), *PATIENT)
    assert (result.status, result.records[0]["culprit"]) == (1, "Wrong")
    assert result.records[0]["passes"] == {"proved": 1, "refuted": 2}


def test_an_unknown_pipeline_is_bad_usage(tmp_path):
    result = burnish("verify", "--pipeline", "O9", write(tmp_path, "f.c", "int f;"))
    assert result.status == 2
    assert "must be one of O1" in result.stderr
