"""Proves a rule at each of its widths."""

from burnish.checker.straightline.prover import DEFAULT_BUDGET, Proof, justify
from burnish.errors import InputError
from burnish.rules.model import Rule, Widths
from burnish.smt.solver import Budget


def prove_instance(rule: Rule, widths: Widths, budget: Budget = DEFAULT_BUDGET) -> Proof:
    """A variable that the replacement must not read twice if it is undef is frozen, here as where the rule fires."""
    return justify(rule.goal(widths), rule.replacement.at(widths, {}), budget)[1]


def require_proved(rule: Rule) -> None:
    for widths in rule.instances():
        if not (proof := prove_instance(rule, widths)):
            where = "".join(f" with {name} = {bits}" for name, bits in widths.items())
            raise InputError(f"the rule '{rule.name}' is not proved{where}: {proof}", rule.position)
