"""Induction variables, the tests on them that end loops, and trip counts.

    for (i = 3; i < 20; i += 2)     counter {3, +, 2}; goes on while it is `slt` 20; the test runs 10 times

Everything here is exact in wrapping arithmetic, whatever flags the instructions carry.
"""

from typing import NamedTuple

from burnish.analysis.affine import affine_form
from burnish.ir.cfg import CFG, Loop
from burnish.ir.model import Block, Instruction
from burnish.ir.types import IntType, PointerType
from burnish.ir.values import ConstInt, Value
from burnish.semantics.integers import NEGATED, SWAPPED

_STEPS = ("add", "sub", "getelementptr")


class Induction(NamedTuple):
    """A phi of a loop's header that moves by `amount * scale` in every iteration. A pointer moves in bytes."""

    phi: Instruction
    start: Value
    #: The phi's value in the next iteration.
    next: Instruction
    #: Defined outside the loop. None stands for 1.
    amount: Value | None
    scale: int

    @property
    def stride(self) -> int | None:
        """The signed step, if it is a constant."""
        return self.scale if self.amount is None else None


class ExitTest(NamedTuple):
    """A branch that every iteration reaches. The loop goes on while `(counter + offset) predicate bound`."""

    branch: Instruction
    counter: Induction
    offset: int
    predicate: str
    #: Defined outside the loop.
    bound: Value
    exit: Block

    @property
    def runs(self) -> int | None:
        """On which of its runs, counting from 1, the branch leaves the loop; None unless constants decide that."""
        start, stride = self.counter.start, self.counter.stride
        if not isinstance(start, ConstInt) or not isinstance(self.bound, ConstInt) or not stride:
            return None
        iterations = _iterations(
            start.value + self.offset, stride, self.predicate, self.bound.value, self.bound.type.bits
        )
        return None if iterations is None else iterations + 1


def inductions(loop: Loop) -> dict[Value, Induction]:
    """The loop's induction variables, by their phis."""
    found = (_induction(loop, phi) for phi in loop.header.phis if isinstance(phi.type, IntType | PointerType))
    return {induction.phi: induction for induction in found if induction}


def exit_tests(cfg: CFG, loop: Loop, truncated: bool = False) -> list[ExitTest]:
    """The exits that compare an induction variable with an invariant exactly once in each iteration.

    With `truncated`, also those that test a counter's low bits for equality, as LLVM leaves them when it widens one.
    """
    counters = inductions(loop)
    tests = []
    for block, outside in loop.exits if counters else ():
        is_once_an_iteration = cfg.loop_of[block] is loop and cfg.is_in_every_iteration(block, loop)
        if is_once_an_iteration and (test := _exit_test(loop, counters, block.terminator, outside, truncated)):
            tests.append(test)
    return tests


def trip_bound(cfg: CFG, loop: Loop) -> int | None:
    """The header runs at most this often each time that the loop is entered."""
    return min(filter(None, (test.runs for test in exit_tests(cfg, loop))), default=None)


def split_offset(value: Value) -> tuple[Value, int]:
    """`value` as another value plus a constant, through additions, subtractions and address arithmetic."""
    offset = 0
    while isinstance(value, Instruction) and (step := _constant_step(value)) is not None:
        value, offset = value.operands[0], offset + step
    return value, offset


def unconverted(value: Value) -> Value:
    """The integer before its width was changed."""
    while isinstance(value, Instruction) and value.opcode in ("zext", "sext", "trunc"):
        value = value.operands[0]
    return value


def _constant_step(instruction: Instruction) -> int | None:
    form = affine_form(instruction) if instruction.opcode in _STEPS else None
    return form.constant if form and form.shifted_atom is instruction.operands[0] else None


def _induction(loop: Loop, phi: Instruction) -> Induction | None:
    arrivals = list(zip(phi.operands, phi.targets, strict=True))
    starts = {value for value, source in arrivals if source not in loop}
    nexts = {value for value, source in arrivals if source in loop}
    if len(starts) != 1 or len(nexts) != 1:
        return None
    start, following = starts.pop(), nexts.pop()
    if not isinstance(following, Instruction):
        return None
    base, offset = split_offset(following)
    if base is phi:
        return Induction(phi, start, following, None, offset)
    form = affine_form(following) if following.opcode in _STEPS and len(following.operands) == 2 else None
    if form is None or form.constant or len(form.terms) != 2 or form.terms.get(phi) != 1:
        return None
    ((amount, scale),) = (term for term in form.terms.items() if term[0] is not phi)
    return None if loop.defines(amount) else Induction(phi, start, following, amount, scale)


def _exit_test(
    loop: Loop, counters: dict[Value, Induction], branch: Instruction, outside: Block, truncated: bool
) -> ExitTest | None:
    comparison = branch.operands[0] if branch.opcode == "br" else None
    if not isinstance(comparison, Instruction) or comparison.opcode != "icmp":
        return None
    predicate = comparison.predicate if branch.targets[1] is outside else NEGATED[comparison.predicate]
    moving, bound = comparison.operands
    if loop.defines(bound):
        moving, bound, predicate = bound, moving, SWAPPED[predicate]
    if truncated and predicate == "ne" and isinstance(moving, Instruction) and moving.opcode == "trunc":
        moving = moving.operands[0]
    base, offset = split_offset(moving)
    if base not in counters or loop.defines(bound):
        return None
    return ExitTest(branch, counters[base], offset, predicate, bound, outside)


def _iterations(first: int, stride: int, predicate: str, bound: int, bits: int) -> int | None:
    """How many of `first`, `first + stride`, ... pass the test before one fails. None if the counter wraps first."""
    modulus = 1 << bits
    if predicate[0] == "s":
        first, bound = first + modulus // 2, bound + modulus // 2
    if predicate[1:] in ("gt", "ge"):
        first, bound, stride = ~first, ~bound, -stride
    first, bound, stride = first % modulus, bound % modulus, stride % modulus
    if predicate in ("eq", "ne"):
        return _iterations_of_equality((bound - first) % modulus, stride, predicate, modulus)
    limit = bound + (predicate[2] == "e")
    if first >= limit:
        return 0
    iterations = -(-(limit - first) // stride) if stride else None
    return iterations if iterations and first + iterations * stride < modulus else None


def _iterations_of_equality(distance: int, stride: int, predicate: str, modulus: int) -> int | None:
    if (distance == 0) != (predicate == "eq"):
        return 0
    if not stride:
        return None
    if predicate == "eq":
        return 1
    twos = stride & -stride
    if distance % twos:
        return None
    return distance // twos * pow(stride // twos, -1, modulus // twos) % (modulus // twos)
