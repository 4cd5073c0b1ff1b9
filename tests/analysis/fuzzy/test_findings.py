"""`burnish analyze likely`, as a user runs it."""

from pathlib import Path

import pytest

from burnish import api
from tests.support.cli import burnish
from tests.support.compile import run_program, write

EXAMPLE = Path(__file__).parents[3] / "examples" / "likely.c"


def test_all_four_analyses_speak_in_source_terms():
    records = burnish("analyze", "likely", EXAMPLE, "--json").records
    found = {(each["analysis"], each["subject"], each["claim"]): each for each in records}
    motion = found["motion", "this call of scramble", "repeats"]
    assert (motion["function"], motion["line"], motion["degree"]) == ("stir", 21, pytest.approx(0.999))
    assert list(motion["degrees"]) == ["delete", "before the loop at line 20", "after line 23"]
    assert found["constant", "the divisor modulus", "1009"]["degree"] == pytest.approx(15 / 16)
    assert found["shape", "struct node", "list"]["line"] == 37
    assert list(found["alias", "in and out", "alias"]["degrees"]) == ["back"]
    assert max(records, key=lambda each: each["priority"]) is motion


def motions(tmp_path, body):
    source = f"int g(int) __attribute__((const)); int f(int *a, int *p, int n, int x) {{ int s = 0; {body} return s; }}"
    findings = api.analyze_likely(api.Sources([write(tmp_path, "a.c", source)]))
    return [each for each in findings if each.analysis == "motion"]


@pytest.mark.parametrize(
    ("step", "degree"),
    [
        ("s += g(x);", 1),
        ("s += g(i / 100);", 0.99),
        ("s += g(2 * x + 1); if ((i & 63) == 0) x++;", 63 / 64),
        ("if (__builtin_expect_with_probability(a[i], 1, 0.1)) x = a[i]; s += g(x);", 0.9),
        ("s += g(i);", None),
        ("s += g(x); x = a[i];", None),
        ("s += g(*p); *p += s;", None),
    ],
)
def test_a_call_repeats_as_often_as_its_operand_stays(tmp_path, step, degree):
    found = motions(tmp_path, f"for (int i = 0; i < n; i++) {{ {step} }}")
    assert [each.degree for each in found] == pytest.approx([degree] if degree else [])


def test_a_write_that_may_meet_the_operand_leaves_doubt(tmp_path):
    (found,) = motions(tmp_path, "for (int i = 0; i < n; i++) a[i] = g(*p);")
    assert found.degree > 0.9 and found.doubt == (0, 1)


def test_a_partly_redundant_division_is_found(tmp_path):
    (found,) = motions(tmp_path, "if (__builtin_expect_with_probability(*a, 1, 0.8)) *p = n / x; s = n / x;")
    assert (found.claim, found.degree) == ("redundant", pytest.approx(0.8))


def test_a_profile_replaces_the_estimates(tmp_path):
    text = "#include <stdlib.h>\nint main(int n, char **v) { int d = atoi(v[1]), s = 0; while (n < 999) s += n++ / d; }"
    source, profile = write(tmp_path, "a.c", text), tmp_path / "profile"
    api.cc(["-O1", f"-fburnish-profile-generate={profile}", source, "-o", tmp_path / "a"])
    run_program(tmp_path / "a", -7)
    assert "divisor" not in burnish("analyze", "likely", source).stdout
    assert "the divisor d is likely -7 (1)" in burnish("analyze", "likely", source, "--profile", profile).stdout
    refused = burnish("analyze", "likely", source, "--profile", source)
    assert refused.status == 2 and "not a Burnish profile" in refused.stderr


def test_a_file_that_runs_out_of_time_is_no_success():
    result = burnish("analyze", "likely", EXAMPLE, "--timeout", "0.001")
    assert result.status == 3 and "ran out of time" in result.stderr
