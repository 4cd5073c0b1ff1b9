"""Block frequencies for one made-up input, by conditional constant propagation (after Wegman and Zadeck).

Branch heuristics give every loop the same trip count, so by them a vector loop takes as many iterations as the scalar
loop that it replaces. To compare two versions of a function, both are evaluated here on the same input: each integer
that comes from outside is large, pointers are far apart, and a value that a pass has guessed is as it guessed. That
gives most trip counts and decides most guards. The heuristics settle the rest. It decides profit, never legality.
"""

import zlib
from collections import Counter
from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

from burnish.analysis.block_frequency import Frequencies
from burnish.analysis.induction import ExitTest, Induction, exit_tests, inductions, split_offset
from burnish.ir.cfg import CFG, Edge, Loop
from burnish.ir.model import Argument, Block, Function, Instruction
from burnish.ir.types import I1, IntType, PointerType, Type
from burnish.ir.values import NULL, Constant, ConstInt, Symbol, Value
from burnish.semantics.concrete import fold
from burnish.semantics.operations import basic_operation_of, operands_of
from burnish.semantics.table import Operation

#: Large enough to enter any vector loop, and a multiple of every usual step. Bytes take the second.
_TYPICAL, _TYPICAL_BYTE = 960, 96
#: A loop that would run longer has ends that the made-up input does not relate, such as two pointers.
_MOST_TRIPS = 1 << 24
_NEVER = 1e-12

#: Names an input alike in all versions of a function, as ("argument", 2) or ("memory", address) does.
Input = tuple[str, int | str]


class _Basis(IntEnum):
    """What a number rests on. A result has the greatest basis of its operands."""

    EXACT = 0
    MADE_UP = 1


class _Sample(NamedTuple):
    number: ConstInt
    basis: _Basis


class TypicalRun:
    def __init__(self, function: Function, likely: Mapping[Input, Constant]) -> None:
        self.cfg = CFG.of(function)
        self.frequencies = Frequencies(self.cfg)
        #: The loops that the run reaches, and whose trip counts are left to the heuristics.
        self.uncounted: list[Loop] = []
        #: The input that each argument, load or call stands for.
        self.inputs: dict[Value, Input] = {}
        self._likely = likely
        self._layout = function.module.layout
        #: Inside a loop, these are the values of an iteration half-way through.
        self._samples: dict[Value, _Sample | None] = {}
        #: Each induction variable's value in its last iteration.
        self._last: dict[Value, int] = {}
        #: For each counted loop, the test that ends it and its trip count.
        self._counts: dict[Loop, tuple[ExitTest, int]] = {}
        self._taken: set[Edge] = set()
        self._ordinals: Counter[str] = Counter()
        for index, argument in enumerate(function.arguments):
            self._samples[argument] = self._input(argument, ("argument", index))
        for block in self.cfg.order:
            if block is function.entry or self._arrivals(block):
                self._visit(block)

    @property
    def reaches_deepest_loop(self) -> bool:
        """If not, the made-up input has missed what the function is for."""
        reached = max((loop.depth for loop in (*self._counts, *self.uncounted)), default=0)
        return all(loop.depth <= reached for loop in self.cfg.loops)

    def _arrivals(self, block: Block) -> list[Block]:
        return [source for source in self.cfg.predecessors[block] if (source, block) in self._taken]

    def _visit(self, block: Block) -> None:
        loop = self.cfg.loop_of.get(block)
        if loop and loop.header is block:
            self._count(loop)
        else:
            for phi in block.phis:
                self._samples[phi] = self._merge(phi)
        for instruction in block.instructions[len(block.phis) : -1]:
            if isinstance(instruction.type, IntType | PointerType):
                self._samples[instruction] = self._evaluate(instruction)
        shares = self._shares(block, loop) or self.frequencies.probabilities[block]
        self.frequencies.probabilities[block] = shares
        self._taken.update((block, target) for target, share in shares.items() if share > _NEVER)

    def _merge(self, phi: Instruction) -> _Sample | None:
        samples = {self._sample(phi.incoming(source), phi.block) for source in self._arrivals(phi.block)}
        return samples.pop() if len(samples) == 1 else None

    def _count(self, loop: Loop) -> None:
        """Find the trip count, and give the induction variables their values."""
        counted = [(test, self._trips(test)) for test in exit_tests(self.cfg, loop, truncated=True)]
        counts = [(test, trips) for test, trips in counted if trips and trips <= _MOST_TRIPS]
        if not counts:
            self.uncounted.append(loop)
            return
        _, trips = self._counts[loop] = min(counts, key=lambda count: count[1])
        # An odd iteration, so that a test such as `i % 8 == 0` is false, as it mostly is.
        middle = min(trips // 2 | 1, trips - 1)
        for counter in inductions(loop).values():
            if constant := self._constant_counter(counter):
                start, stride = constant
                self._samples[counter.phi] = self._made_up(counter.phi.type, start.value + stride * middle)
                self._last[counter.phi] = start.value + stride * (trips - 1)

    def _constant_counter(self, counter: Induction) -> tuple[ConstInt, int] | None:
        """Its start and its stride."""
        start = self._sample(counter.start, counter.phi.block)
        if start is None or counter.amount is None:
            return start and (start.number, counter.scale)
        amount = self._sample(counter.amount, counter.phi.block)
        return amount and (start.number, amount.number.signed * counter.scale)

    def _trips(self, test: ExitTest) -> int | None:
        constant, bound = self._constant_counter(test.counter), self._sample(test.bound, test.counter.phi.block)
        if constant is None or bound is None:
            return None
        counter = test.counter._replace(start=constant[0], amount=None, scale=constant[1])
        return test._replace(counter=counter, bound=bound.number).runs

    def _shares(self, block: Block, loop: Loop | None) -> dict[Block, float] | None:
        """The probability of each successor, if the run decides that. A counted loop has no other way out."""
        branch, targets = block.terminator, block.successors
        if branch.opcode != "br" or len(set(targets)) != 2:
            return None
        if loop is not None and not all(target in loop for target in targets):
            if loop not in self._counts:
                return None
            test, trips = self._counts[loop]
            leaves = 1 / trips if branch is test.branch else _NEVER
            return {target: max(1 - leaves, _NEVER) if target in loop else leaves for target in targets}
        if condition := self._sample(branch.operands[0], block):
            taken = targets[0 if condition.number.value else 1]
            return {target: 1 - _NEVER if target is taken else _NEVER for target in targets}
        return None

    def _sample(self, value: Value, user: Block) -> _Sample | None:
        if isinstance(value, ConstInt):
            return _Sample(value, _Basis.EXACT)
        if value is NULL:
            return _Sample(self._word(value.type, 0), _Basis.EXACT)
        if isinstance(value, Symbol):
            return self._address(value.type, ("global", value.name))
        loop = self.cfg.loop_of.get(value.block) if isinstance(value, Instruction) else None
        if loop is not None and user not in loop:
            counter, offset = split_offset(value)
            return self._made_up(value.type, self._last[counter] + offset) if counter in self._last else None
        return self._samples.get(value)

    def _evaluate(self, instruction: Instruction) -> _Sample | None:
        if instruction.opcode == "load":
            return self._load(instruction)
        operation = basic_operation_of(instruction)
        if instruction.opcode == "alloca" or (instruction.site and not operation):
            return self._result(instruction)
        operands = [self._sample(operand, instruction.block) for operand in operands_of(instruction)]
        if instruction.opcode == "select" and operands[0]:
            return operands[1 if operands[0].number.value else 2]
        known = [operand for operand in operands if operand]
        if not known or len(known) < len(operands):
            return None
        basis = max(operand.basis for operand in known)
        if basis is _Basis.MADE_UP and _tests_for_a_case(instruction):
            return None
        number = self._fold(instruction, operation, [operand.number for operand in known])
        return _Sample(number, basis) if isinstance(number, ConstInt) else None

    def _fold(self, instruction: Instruction, operation: Operation | None, operands: list[ConstInt]) -> Value | None:
        """A pointer is its address."""
        if instruction.opcode in ("freeze", "ptrtoint", "inttoptr"):
            return self._word(instruction.type, operands[0].value)
        if instruction.opcode == "getelementptr" and instruction.element_type:
            offset = self._layout.constant_offset(instruction.element_type, operands[1:])
            return self._word(instruction.type, operands[0].value + (offset or 0))
        if instruction.opcode == "icmp":
            types = tuple(operand.type for operand in operands)
            operation = Operation("icmp", I1, types, frozenset(), instruction.predicate, (), False)
        return fold(operation, operands) if operation else None

    def _load(self, load: Instruction) -> _Sample | None:
        """An integer that a loop reads is data, about which a made-up number would only mislead."""
        address = self._sample(load.operands[0], load.block)
        if address is None or (load.block in self.cfg.loop_of and isinstance(load.type, IntType)):
            return None
        return self._input(load, ("memory", address.number.value))

    def _result(self, source: Instruction) -> _Sample | None:
        """Of a call or an `alloca`."""
        if source.block in self.cfg.loop_of:
            return None
        name = source.callee or source.opcode
        self._ordinals[name] += 1
        return self._input(source, (name, self._ordinals[name]))

    def _input(self, value: Argument | Instruction, name: Input) -> _Sample | None:
        self.inputs[value] = name
        likely = self._likely.get(name)
        if isinstance(likely, ConstInt) and likely.type is value.type:
            return _Sample(likely, _Basis.EXACT)
        if isinstance(value.type, PointerType):
            return self._address(value.type, ("global", likely.name) if isinstance(likely, Symbol) else name)
        if not isinstance(value.type, IntType) or value.type is I1:
            return None
        # Later arguments are larger, so that a loop from one to the next runs.
        scale = 1 + value.type.bits // 32 * int(name[1]) if isinstance(value, Argument) else 1
        return self._made_up(value.type, scale * _TYPICAL if value.type.bits > 8 else _TYPICAL_BYTE)

    def _address(self, type: Type, name: Input) -> _Sample:
        """Aligned, and scattered over the lower half of the address space."""
        scattered = zlib.crc32(repr(name).encode()) << self._layout.bits(type) >> 33
        return self._made_up(type, scattered & -64)

    def _made_up(self, type: Type, number: int) -> _Sample:
        return _Sample(self._word(type, number), _Basis.MADE_UP)

    def _word(self, type: Type, number: int) -> ConstInt:
        bits = self._layout.bits(type)
        return ConstInt(IntType(bits), number % (1 << bits))


def _tests_for_a_case(test: Instruction) -> bool:
    """As `mode == 3` does. A made-up number would never pass, and so would hide the code behind the test."""
    is_equality = test.opcode == "icmp" and test.predicate in ("eq", "ne")
    return is_equality and isinstance(test.operands[1], ConstInt) and test.operands[1].value != 0
