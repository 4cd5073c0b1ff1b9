"""The values that code is much faster for knowing: divisors, call targets, sizes, loop bounds and strides."""

import math
from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from burnish.analysis.cost_model import DIVISIONS
from burnish.analysis.induction import ExitTest, exit_tests, inductions, trip_bound, unconverted
from burnish.ir.cfg import CFG, Loop
from burnish.ir.model import Instruction
from burnish.ir.values import Constant, Value

_SIZED = ("llvm.memcpy.p", "llvm.memmove.p", "llvm.memset.p", "memcmp", "bcmp")
#: A count is worth knowing only while LLVM can unroll by it.
MOST_TRIPS = 16


class CandidateUse(StrEnum):
    DIVISOR = "divisor"
    TARGET = "call target"
    BOUND = "loop bound"
    STRIDE = "stride"
    SIZE = "size"


class Candidate(NamedTuple):
    role: CandidateUse
    at: Instruction
    value: Value
    #: For a bound, the test that it is in.
    test: ExitTest | None = None


def specialisation_candidates(cfg: CFG) -> list[Candidate]:
    found = []
    for block in cfg.order:
        for item in block.instructions:
            if item.opcode in DIVISIONS:
                found.append(Candidate(CandidateUse.DIVISOR, item, item.operands[1]))
            elif item.opcode == "call" and not isinstance(item.operands[0], Constant):
                found.append(Candidate(CandidateUse.TARGET, item, item.operands[0]))
            elif item.site and (item.callee or "").startswith(_SIZED) and len(item.arguments) > 2:
                found.append(Candidate(CandidateUse.SIZE, item, item.arguments[2]))
    for loop in cfg.loops:
        # LLVM unrolls short inner loops away.
        if all(not child.children and (trip_bound(cfg, child) or math.inf) <= MOST_TRIPS for child in loop.children):
            for test in exit_tests(cfg, loop, truncated=True):
                found += [
                    Candidate(CandidateUse.BOUND, test.branch, end, test) for end in (test.bound, test.counter.start)
                ]
            found += _strides(loop)
    return [
        candidate
        for candidate in found
        if not isinstance(candidate.value, Constant) and candidate.value.type.scalar is candidate.value.type
    ]


def _strides(loop: Loop) -> Iterator[Candidate]:
    counters = inductions(loop)
    for counter in counters.values():
        if counter.amount:
            yield Candidate(CandidateUse.STRIDE, counter.next, counter.amount)
    for product in (item for item in loop.instructions() if item.opcode == "mul") if counters else ():
        for factor, other in (product.operands, product.operands[::-1]):
            if _moving_part(other, loop) in counters and not loop.defines(unconverted(factor)):
                yield Candidate(CandidateUse.STRIDE, product, factor)


def _moving_part(index: Value, loop: Loop) -> Value:
    """The index without the terms that the loop leaves alone, as `x` is of `y * width + x`."""
    index = unconverted(index)
    while isinstance(index, Instruction) and index.opcode in ("add", "sub", "or"):
        moving = [operand for operand in index.operands if loop.defines(operand)]
        if len(moving) != 1:
            break
        index = unconverted(moving[0])
    return index
