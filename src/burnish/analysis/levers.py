"""The values that code is much faster for knowing: divisors, call targets, and inner loops' bounds and strides."""

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from burnish.analysis.induction import ExitTest, exit_tests, inductions, split_offset, unconverted
from burnish.ir.cfg import CFG, Loop
from burnish.ir.model import Instruction
from burnish.ir.types import IntType
from burnish.ir.values import Constant, Value

DIVISIONS = frozenset(["udiv", "sdiv", "urem", "srem"])


class Role(StrEnum):
    DIVISOR = "divisor"
    TARGET = "call target"
    BOUND = "loop bound"
    STRIDE = "stride"


class Lever(NamedTuple):
    role: Role
    at: Instruction
    value: Value
    #: For a bound, the test that it is in.
    test: ExitTest | None = None


def levers(cfg: CFG) -> list[Lever]:
    found = []
    for block in cfg.order:
        for item in block.instructions:
            if item.opcode in DIVISIONS:
                found.append(Lever(Role.DIVISOR, item, item.operands[1]))
            elif item.opcode == "call" and not isinstance(item.operands[0], Constant):
                found.append(Lever(Role.TARGET, item, item.operands[0]))
    for loop in cfg.loops:
        if not loop.children:
            for test in exit_tests(cfg, loop):
                found += [Lever(Role.BOUND, test.branch, end, test) for end in (test.bound, test.counter.start)]
            found += _strides(loop)
    return [
        lever
        for lever in found
        if not isinstance(lever.value, Constant)
        and (lever.role is Role.TARGET or isinstance(lever.value.type, IntType))
    ]


def _strides(loop: Loop) -> Iterator[Lever]:
    counters = inductions(loop)
    for counter in counters.values():
        if counter.amount:
            yield Lever(Role.STRIDE, counter.next, counter.amount)
    for product in (item for item in loop.instructions() if item.opcode == "mul") if counters else ():
        for factor, other in (product.operands, product.operands[::-1]):
            if split_offset(unconverted(other))[0] in counters and not loop.defines(unconverted(factor)):
                yield Lever(Role.STRIDE, product, factor)
