"""Compares the stack that two functions of C need, by the variables that clang gives them without optimisation."""

from collections.abc import Collection
from functools import lru_cache
from math import prod

from burnish.ir.graph import reachable
from burnish.ir.model import Function
from burnish.ir.types import FloatType, IntType, PointerType
from burnish.ir.values import ConstInt
from burnish.verify.frontend.c.hazards import Hazard
from burnish.verify.frontend.interface import Interface
from burnish.verify.frontend.sides import Side

#: In bytes: by how much all the frames together may grow, and those that a recursion repeats.
_GROWTH, _RECURSIVE_GROWTH = 4096, 64


def stack_growth(old: tuple[Side, str], new: tuple[Side, str]) -> set[Hazard]:
    """Of a function of each side, with all that it leads to."""
    (before, after), limits = (_needs(*old), _needs(*new)), (_GROWTH, _RECURSIVE_GROWTH, 0)
    subjects = ("the stack frames", "the frames of a recursion", "the arrays and structs on the stack of a recursion")
    grown = zip(subjects, before, after, limits, strict=True)
    reasons = (f"{what} grow from {was} to {now} bytes" for what, was, now, limit in grown if now > was + limit)
    return {Hazard(reason, reason) for reason in reasons}


def _needs(side: Side, name: str) -> tuple[int, int, int]:
    """A compiler may inline a helper of a recursive function into it."""
    uses = side.interface.uses.__getitem__
    reached = reachable([name], uses)
    recursive = {each for each in reached & side.origins.keys() if _is_recursive(side.interface, each)}

    def total(names: Collection[str], counts_scalars: bool) -> int:
        origins = (side.origins[each] for each in names if each in side.origins)
        return sum(_frame(each.file.module.functions[each.name], counts_scalars) for each in origins)

    return total(reached, True), total(recursive, True), total(reachable(recursive, uses), False)


@lru_cache(maxsize=4096)
def _is_recursive(side: Interface, name: str) -> bool:
    return name in side.reached_from(name)


@lru_cache(maxsize=4096)
def _frame(function: Function, counts_scalars: bool) -> int:
    size = 0
    for variable in function.having(("alloca",)):
        type, counts = variable.element_type, [each.value for each in variable.operands if isinstance(each, ConstInt)]
        if type and (counts_scalars or counts or not isinstance(type, IntType | FloatType | PointerType)):
            size += max(function.module.layout.size(type) * prod(counts), variable.align)
    copies = (each for call in function.having(("call",)) if call.site for each in call.site.arguments)
    types = (function.module.parse_type(each["byval"]) for each in copies if "byval" in each)
    return size + max(map(function.module.layout.size, types), default=0)
