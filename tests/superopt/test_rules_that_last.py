"""Discoveries become general rules."""

import math

from burnish.checker.straightline.goal import Goal
from burnish.rules.parser import parse_rules
from burnish.rules.printer import print_rule, print_rules
from burnish.rules.proving import require_proved
from burnish.semantics.expressions import Facts, Input, build, literal
from burnish.superopt.generalise import generalise
from burnish.superopt.problem import Problem
from tests.support.expressions import claim


def general(*arguments):
    goal, replacement = claim(*arguments)
    rule = generalise(Problem(goal), replacement, math.inf)
    [reread] = parse_rules(print_rules([rule]), "saved")
    require_proved(reread)
    return [" ".join(line.split()) for line in print_rule(reread).splitlines()[1:]]


def test_constants_become_symbols_under_a_precondition_at_every_width():
    assert general("add(uadd.sat(x, 9), -9)", "umin(x, -10)") == [
        "width N = 8 16 32 64",
        "from add(uadd.sat(x, C1), C2)",
        "if eq(C1, sub(0, C2))",
        "to umin(x, xor(C1, -1))",
    ]


def test_context_conditions_and_flags_that_do_not_matter_are_dropped():
    lines = general("mul(z, sub[nsw](or(abs(x), y), and(abs(x), y)))", "mul(z, xor(abs(x), y))", "given ult(y, 9)")
    assert lines == ["width N = 8 16 32 64", "from sub(or(x, y), and(x, y))", "to xor(x, y)"]


def test_a_condition_that_matters_stays():
    lines = general("sdiv(x, 8)", "lshr(x, 3)", "given sge(x, 0)")
    assert "given sge(x, 0)" in lines and lines[-1].startswith("to lshr(x, ")


def test_a_constant_that_depends_on_the_width_is_written_so():
    lines = general("sub(0, lshr(x, 31))", "ashr(x, 31)")
    assert lines == ["width N = 8 16 32 64", "from sub(0, lshr(x, sub(N, 1)))", "to ashr(x, sub(N, 1))"]


def test_what_rests_on_a_range_gives_no_rule():
    x = Input("x", 32, Facts(range=(0, 8)))
    assert generalise(Problem(Goal(build("and", x, 7))), x, math.inf) is None


def test_what_a_rules_file_could_not_hold_gives_no_rule():
    assert generalise(Problem(Goal(build("mul", literal(3, 32), 3))), literal(9, 32), math.inf) is None
