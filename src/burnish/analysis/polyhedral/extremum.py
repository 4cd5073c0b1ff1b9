"""Recognises a running minimum or maximum of floating-point numbers, with whatever is recorded beside it.

    if (a[i] > most) { most = a[i]; place = i; }

Of several iterations whose keys are no NaNs, only one leaves a trace, the *winner*: the first with the best key, or
under `>=` the last. So to run that one alone has the same effect as to run them all. That holds for a zero of either
sign, which compares equal to the other, and for a NaN in `most`, which either every key replaces or none does.
"""

from dataclasses import dataclass

from burnish.analysis.polyhedral.nest import Nest, is_pure
from burnish.ir.graph import reachable
from burnish.ir.model import Instruction
from burnish.ir.types import DOUBLE, FLOAT
from burnish.ir.values import Value

_SWAPPED = {"gt": "lt", "lt": "gt", "ge": "le", "le": "ge"}
_NEGATED = {"gt": "le", "le": "gt", "ge": "lt", "lt": "ge"}


@dataclass(frozen=True)
class Extremum:
    key: Value
    #: The variable that holds the best key so far, and the comparison of the two.
    best: Instruction
    test: Instruction
    #: The comparison's value in an iteration that changes the variables.
    changes_on: bool
    is_maximum: bool
    takes_last: bool
    #: Whether nothing is recorded beside the best key.
    is_alone: bool

    @staticmethod
    def of(nest: Nest) -> "Extremum | None":
        """The loop is one block that writes nothing, and one comparison decides whether all its variables change."""
        block, carried = nest.loop.header, nest.carried
        if list(nest.loop.blocks) != [block] or nest.votes or any(each.writes for each in nest.accesses.values()):
            return None
        updates = {phi: update for phi in carried if (update := _update(phi))}
        choices = {(test, is_taken) for test, is_taken, _ in updates.values()}
        if len(updates) != len(carried) or len(choices) != 1:
            return None
        ((test, is_taken),) = choices
        new_values = {phi: value for phi, (_, _, value) in updates.items()}
        if not isinstance(test, Instruction) or test.opcode != "fcmp" or test.predicate[1:] not in _SWAPPED:
            return None
        if not all(_is_own(nest, value) for value in new_values.values()):
            return None
        relation = test.predicate[1:] if is_taken else _NEGATED[test.predicate[1:]]
        for phi, key in new_values.items():
            if phi.type in (FLOAT, DOUBLE) and test.operands in ([key, phi], [phi, key]):
                relation = relation if test.operands[0] is key else _SWAPPED[relation]
                is_maximum, takes_last = relation[0] == "g", relation[1] == "e"
                return Extremum(key, phi, test, is_taken, is_maximum, takes_last, is_alone=len(carried) == 1)
        return None


def _update(phi: Instruction) -> tuple[Value, bool, Value] | None:
    """The condition on which the phi takes a new value, whether that is when it holds, and the value."""
    choice = phi.incoming(phi.block)
    if not isinstance(choice, Instruction) or choice.opcode != "select" or choice.operands[1:].count(phi) != 1:
        return None
    test, then, otherwise = choice.operands
    return (test, True, then) if otherwise is phi else (test, False, otherwise)


def _is_own(nest: Nest, value: Value) -> bool:
    """It depends on no earlier iteration, and is the same each time that it is computed."""

    def inputs(item: Value) -> list[Value]:
        return (
            item.operands if isinstance(item, Instruction) and nest.loop.defines(item) and item.opcode != "phi" else []
        )

    def is_repeatable(item: Instruction) -> bool:
        if item.opcode == "phi":
            return item in nest.inductions
        return item.opcode == "load" or (is_pure(item) and item.opcode != "freeze")

    parts = (each for each in reachable([value], inputs) if isinstance(each, Instruction))
    return all(is_repeatable(each) for each in parts if nest.loop.defines(each))
