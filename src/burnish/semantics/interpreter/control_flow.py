"""What both tiers know of control flow, and the state that passes between them in on-stack replacement."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from burnish.ir.model import Block, Instruction
from burnish.ir.values import ConstInt, Value

SETJMP = ("setjmp", "_setjmp", "sigsetjmp", "__sigsetjmp")
UNREACHABLE = "control reaches a point that is marked unreachable"

T = TypeVar("T")


class Resumption(NamedTuple):
    """How a call that is under way enters: with one more argument, a tuple of an entry and the data of `values`."""

    #: For each loop's header.
    entries: dict[Block, int]
    values: list[Value]


def switch_table(switch: Instruction, places: Sequence[T]) -> dict[int, T]:
    """From the value of each case to its place."""
    cases = [case.value for case in switch.operands[1:] if isinstance(case, ConstInt)]
    return dict(zip(cases, places, strict=True))
