"""Expressions and problems, written as in a rules file."""

from burnish.checker.straightline.goal import Goal
from burnish.rules.parser import HEADER, parse_rules
from burnish.semantics.expressions import WELL_DEFINED, Input, inputs_of, substitute
from burnish.superopt.problem import Problem


def rule(*lines, widths="32"):
    [parsed] = parse_rules("\n".join([HEADER, "rule test", f"width N = {widths}", *lines]), "test.rules")
    return parsed


def claim(source, replacement, *lines, bits=32):
    """The goal and the replacement. Their inputs may be poison or undef."""
    parsed = rule(f"from {source}", f"to {replacement}", *lines, widths=bits)
    return parsed.goal({"N": bits}), parsed.replacement.at({"N": bits}, {})


def well_defined(expression):
    return substitute(expression, {node: Input(node.name, node.bits, WELL_DEFINED) for node in inputs_of(expression)})


def problem(source, **settings):
    return Problem(Goal(well_defined(claim(source, source)[0].source)), **settings)
