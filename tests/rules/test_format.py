"""Reading, proving and writing rules files."""

import pytest

from burnish.errors import InputError
from burnish.rules.loading import built_in_rules, load_rules
from burnish.rules.parser import parse_rules
from burnish.rules.printer import print_rules
from burnish.rules.proving import prove_instance, require_proved
from burnish.rules.saving import add_rules
from burnish.superopt.egraph import axioms
from tests.support.compile import write
from tests.support.expressions import rule

GOOD = """burnish-rules 1
# Rounding up.
rule ceil-half
  width N = 8 32
  let   half = lshr(x, 1)
  from  add(half, and(x, 1))   # either order
  to    sub(x, half)
"""


def failure(tmp_path, content):
    with pytest.raises(InputError) as raised:
        load_rules(write(tmp_path, "my.rules", content))
    return str(raised.value).removeprefix(f"{tmp_path}/")


@pytest.mark.parametrize("each", built_in_rules(), ids=lambda each: each.name)
def test_every_built_in_rule_is_proved_at_each_of_its_widths(each):
    require_proved(each)


def test_every_axiom_is_proved():
    assert [each.name for each in axioms() if not prove_instance(each, {"N": 8, "M": 1})] == []


def test_rules_print_as_they_read():
    rules = [*built_in_rules(), *axioms()]
    assert parse_rules(print_rules(rules), "printed") == rules


@pytest.mark.parametrize(
    "saved", [GOOD.replace("\n", "\r\n"), "\ufeff" + GOOD, GOOD.rstrip(), GOOD.replace("  ", "\t"), "\n\n" + GOOD]
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, saved):
    assert load_rules(write(tmp_path, "my.rules", saved)) == parse_rules(GOOD, "clean")


def test_a_wrong_rule_is_rejected_with_its_line_and_a_counterexample(tmp_path):
    message = failure(tmp_path, GOOD + "rule absorb\n width N = 8\n from umin(x, 254)\n to x\n")
    assert message == "my.rules:8: error: the rule 'absorb' is not proved with N = 8: it is wrong for x = 255"


def test_a_rule_that_is_right_at_one_width_only_is_rejected(tmp_path):
    assert "with N = 16" in failure(tmp_path, "burnish-rules 1\nrule r\nwidth N = 8 16\nfrom and(x, 255)\nto x")


def test_a_rule_needs_its_precondition(tmp_path):
    text = "burnish-rules 1\nrule r\nwidth N = 32\nfrom urem(x, C)\nto and(x, sub(C, 1))\n"
    assert "wrong for x = " in failure(tmp_path, text)
    assert load_rules(write(tmp_path, "my.rules", text + "if eq(ctpop(C), 1)"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("burnish-rules 1", "burnish-rules 2", "1: error: this version of the rules format is not supported"),
        ("burnish-rules 1", "", "3: error: this is no rules file"),
        ("add(", "plus(", "6:9: error: there is no operation 'plus'"),
        ("add(", "add[exact](", "6:13: error: add has no flag 'exact'"),
        ("and(x, 1))", "and(x, 1)", "6:28: error: expected ')'"),
        ("and(x, 1)", "eq(x, 1):8", "6:28: error: this has 1 bits where 8 are needed"),
        ("sub(x, half)", "sub(y, half)", "3: error: the rule 'ceil-half' uses y, which 'from' does not bind"),
        ("and(x, 1)", "and(x, 256)", "3: error: the rule 'ceil-half' has 256 in only 8 bits"),
        ("  width N = 8 32\n", "", "3: error: the rule 'ceil-half' needs a line 'width N = ...'"),
        ("8 32", "8 0", "4:15: error: expected a width from 1 to 128"),
        ("  to ", "  if ult(x, 3)\n  to ", "3: error: the rule 'ceil-half' has a variable in 'if'"),
        ("  to ", "  trusted\n  to ", "7:3: error: expected 'rule', 'width'"),
        ("sub(x, half)", "abs(" * 500, "7:409: error: the expression is nested too deeply"),
    ],
)
def test_bad_text_is_named_with_its_place(tmp_path, old, new, message):
    assert failure(tmp_path, GOOD.replace(old, new)).startswith(f"my.rules:{message}")


def test_a_file_that_is_not_text_or_not_there(tmp_path):
    assert "must be UTF-8" in failure(tmp_path, GOOD.encode("utf-16"))
    with pytest.raises(InputError, match="cannot read"):
        load_rules(tmp_path / "absent.rules")


def test_adding_rules_keeps_the_file_and_repeats_none(tmp_path):
    path = write(tmp_path, "my.rules", GOOD)
    new = [rule("from add(x, 0)", "to x"), rule("from or(x, 0)", "to x")]
    add_rules(path, [*parse_rules(GOOD, "same"), *new])
    add_rules(path, new)
    assert path.read_text().startswith(GOOD)
    assert [each.name for each in load_rules(path)] == ["ceil-half", "test", "test-again"]
