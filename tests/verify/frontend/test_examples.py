"""`verify old.c new.c`, `--equivalent` and `--tests`."""

import subprocess
from pathlib import Path

from burnish.toolchain.clang import clang_command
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
