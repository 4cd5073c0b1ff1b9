"""The instructions and constants from which the searches build programs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations

from burnish.rules.signatures import commuted
from burnish.semantics.arrays import MAX_BITS
from burnish.semantics.expressions import (
    WELL_DEFINED,
    Expr,
    Input,
    Literal,
    build,
    instructions_in,
    literal,
    literals_of,
    walk,
)
from burnish.superopt.problem import Problem

CORE = frozenset(["add", "sub", "and", "or", "xor", "shl", "lshr", "ashr", "eq", "ne", "ult", "ugt", "slt", "sgt"])
CORE |= {"ule", "select", "zext", "sext", "trunc"}
FULL = CORE | {"mul", "umin", "umax", "smin", "smax", "uadd.sat", "usub.sat", "sle", "rotl", "rotr", "fshl"}
FULL |= {"abs", "ctpop", "ctlz", "cttz", "bswap", "bitreverse", "ucmp", "scmp", "udiv", "urem", "sdiv", "srem"}
FULL |= {"sadd.sat", "ssub.sat", "umul.with.overflow", "sadd.with.overflow", "ssub.with.overflow", "smul.with.overflow"}

SHIFTS = ("shl", "lshr", "ashr", "rotl", "rotr")
_UNARY = ("abs", "ctpop", "ctlz", "cttz", "bswap", "bitreverse")
#: With a constant on the right, another operation says the same.
_NEEDS_NO_CONSTANT = ("sub", "ule", "sle", "rotr", "ssub.sat", "ssub.with.overflow")
_CONSTANT_ON_THE_LEFT = ("sub", "shl", "lshr", "ashr", "rotr", "usub.sat")


@cache
def hole(index: int, bits: int) -> Input:
    return Input(f"?{index}", bits, WELL_DEFINED)


@dataclass(frozen=True, eq=False)
class InstructionForm:
    """One step of a program: a template, each of whose holes takes an earlier value or one of some constants."""

    name: str
    template: Expr
    holes: tuple[Input, ...]
    #: For each hole, its constants, or None if it takes a value.
    constants: tuple[tuple[int, ...] | None, ...]
    cost: int

    @property
    def is_symmetric(self) -> bool:
        return self.constants == (None, None) and commuted(self.name) == self.name


def step(name: str, *operands: Expr, bits: int = 0) -> Expr:
    """As `build`, but `rotl` and `rotr` are known too."""
    if name in ("rotl", "rotr"):
        return build(f"fsh{name[-1]}", operands[0], *operands)
    return build(name, *operands, bits=bits)


class Vocabulary:
    """The forms for one problem, with up to `constant_count` constants of each width, the likeliest first.

    `best` is the program that a search will edit, which may have widths that the source lacks.
    """

    def __init__(
        self, problem: Problem, best: Expr, names: frozenset[str], constant_count: int, widens: bool = False
    ) -> None:
        goal = problem.goal
        self.problem = problem
        self.names = names | {node.name for node in instructions_in(goal.source) if node.name in FULL}
        widths = {1} | {node.bits for node in walk(goal.source)}
        if widens and 2 * max(widths) <= MAX_BITS:
            widths.add(2 * max(widths))
        self.widths = sorted(widths | {node.bits for node in walk(best)})
        self._literals = literals_of(goal.source, *goal.assumptions)
        self.constants = {bits: likely_constants(self._literals, bits)[:constant_count] for bits in self.widths}
        self.amounts = {bits: self._amounts(bits)[: max(2, constant_count // 2)] for bits in self.widths}
        self.forms = [form for bits in self.widths for form in (*self._forms_on(bits), *self._conversions(bits))]

    def _amounts(self, bits: int) -> tuple[int, ...]:
        own = [node.value for node in self._literals]
        logarithms = [log for value in own for log in ((value & -value).bit_length() - 1, value.bit_length())]
        sums = [one + other for one, other in combinations(own[:8], 2)]
        amounts = [1, bits - 1, *own, *logarithms, *(bits - value for value in own), *sums, *range(bits)]
        return tuple(dict.fromkeys(amount for amount in amounts if 0 < amount < bits))

    def form(
        self, name: str, widths: Sequence[int], *constants: tuple[int, ...] | None, bits: int = 0
    ) -> InstructionForm:
        holes = tuple(hole(index, width) for index, width in enumerate(widths))
        choices = constants or (None,) * len(holes)
        typical = (literal(each[-1], node.bits) if each else node for node, each in zip(holes, choices, strict=True))
        cost = self.problem.cost(step(name, *typical, bits=bits))
        return InstructionForm(name, step(name, *holes, bits=bits), holes, choices, cost)

    def _forms_on(self, bits: int) -> Iterator[InstructionForm]:
        if bits == 1:
            yield from (self.form(name, (1, 1)) for name in ("and", "or", "xor"))
            yield self.form("xor", (1, 1), None, (1,))
            yield self.form("select", (1, 1, 1))
            return
        constants, amounts = self.constants[bits], self.amounts[bits]
        for name in sorted(self.names - {"zext", "sext", "trunc", "ucmp", "scmp"}):
            if name in _UNARY:
                yield from [self.form(name, (bits,))] if name != "bswap" or bits % 16 == 0 else []
            elif name == "fshl":
                yield self.form(name, (bits,) * 3, None, None, amounts)
            elif name == "select":
                for arms in [(None, None), (None, constants), (constants, None), (constants[:8], constants[:8])]:
                    yield self.form(name, (1, bits, bits), None, *arms)
            else:
                yield from self._binary_forms(name, bits)

    def _binary_forms(self, name: str, bits: int) -> Iterator[InstructionForm]:
        constants = self.constants[bits]
        if name not in ("ugt", "sgt"):
            yield self.form(name, (bits, bits))
        if name not in _NEEDS_NO_CONSTANT:
            yield self.form(name, (bits, bits), None, self.amounts[bits] if name in SHIFTS else constants)
        if name in _CONSTANT_ON_THE_LEFT:
            yield self.form(name, (bits, bits), constants, None)

    def _conversions(self, bits: int) -> Iterator[InstructionForm]:
        for source in self.widths:
            if source != bits:
                names = ("trunc",) if source > bits else ("zext", "sext")
                yield from (self.form(name, (source,), bits=bits) for name in names)
            for name in sorted(self.names & {"ucmp", "scmp"}) if source > 1 and bits > 1 else ():
                yield self.form(name, (source, source), bits=bits)
                yield self.form(name, (source, source), None, self.constants[source][:4], bits=bits)


def likely_constants(literals: Iterable[Literal], bits: int) -> tuple[int, ...]:
    """The usual ones and the source's own, and then what one operation makes of those."""
    own = list(dict.fromkeys(value for node in literals if node.bits > 1 for value in (node.signed, node.value)))[:16]
    sign = 1 << (bits - 1)
    values = [0, 1, -1, *own]
    values += [near for value in own for near in (value + 1, value - 1, -value, ~value)]
    values += [sign, sign - 1, 2, bits - 1, bits, -2]
    values += [mask for value in own if 0 < value < bits for mask in ((1 << value) - 1, 1 << value, -1 << value)]
    for one, other in combinations(own, 2):
        values += [one + other, one - other, other - one, one ^ other, one | other, one & other, one * other]
        values += [one & ~other, other & ~one]
        for value, amount in ((one, other), (other, one)):
            values += [value << amount, value >> amount, value // amount] if 0 < amount < bits else []
    values += [scaled for value in own for scaled in (2 * value, value >> 1)]
    return tuple(dict.fromkeys(value & (2 * sign - 1) for value in values))
