"""A dataflow analysis of the floating-point values that LLVM may come to know by unrolling, peeling or inlining."""

from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import permutations

from burnish.analysis.alias import is_fresh_object
from burnish.analysis.capture import is_captured
from burnish.analysis.fp_environment import may_set_environment, rounds
from burnish.analysis.induction import exit_tests, split_offset, trip_bound, unconverted
from burnish.ir.cfg import CFG, Loop
from burnish.ir.graph import reachable
from burnish.ir.model import Block, Instruction, instruction_count
from burnish.ir.types import FloatType, IntType
from burnish.ir.values import Constant, ConstInt, Poison, Undef, Value
from burnish.passes.floating_point.origins import Origins, is_copy, is_local
from burnish.semantics.effects import call_attributes
from burnish.semantics.operations import intrinsic_name, operands_of

#: In instructions, the most that LLVM unrolls in full: its threshold at -O3, times the boost for code that simplifies.
_MOST_UNROLLED = 300 * 4
#: An innermost loop may first shrink by the number of `float`s in a vector.
_MOST_LANES = 16


class KnownValues:
    """The values that may become constants, or invariant across a change of mode. Most integers may.

    With `barriers`, it is for the whole pipeline, and what rounds is never among them: it either has an operand that is
    not, or is about to get one. Without, it is for what clang does after the early snapshot. If the function
    `is_linked` with LTO, that includes what the linker may learn of arguments, variables and results of calls.
    """

    def __init__(self, cfg: CFG, inlined: Collection[str] = (), *, barriers: bool, is_linked: bool = False) -> None:
        self.cfg, self._inlined, self._barriers, self._is_linked = cfg, inlined, barriers, is_linked
        self.instructions = [item for block in cfg.order for item in block.instructions]
        self.is_inlined = cfg.function.name in inlined
        self._setters = {item.block for item in self.instructions if barriers and _may_set_mode(item)}
        self._origins = Origins(cfg.function)
        self.values: set[Value] = set(cfg.function.arguments) if self.is_inlined else set()
        #: For each object, the blocks that may store a known value in it.
        self._stores: dict[Value, set[Block]] = {each: {cfg.function.entry} for each in self.values}
        self.values.update(cfg.function.arguments if is_linked else ())
        size = -1
        while size < (size := len(self.values) + sum(map(len, self._stores.values()))):
            for item in self.instructions:
                if self._stores_known_value(item):
                    for origin in self._origins.of(item.operands[1]):
                        self._stores.setdefault(origin, set()).add(item.block)
                elif item not in self.values and is_floating(item) and self._gives_known_value(item):
                    self.values.add(item)

    @cached_property
    def _steady_loops(self) -> dict[Block, Loop]:
        loops = (loop for loop in reversed(self.cfg.loops) if self._setters.isdisjoint(loop.blocks))
        return {block: loop for loop in loops for block in loop.blocks}

    def steady_loop(self, block: Block) -> Loop | None:
        """The outermost loop around the block in which the mode cannot change."""
        return self._steady_loops.get(block)

    def region(self, block: Block) -> Loop | None:
        """The loop that the block's arithmetic must not leave, if the function may change the mode."""
        return self.steady_loop(block) or self.cfg.loop_of.get(block) if self._setters else None

    def known_arguments(self, call: Instruction) -> list[int]:
        """Their places among its operands."""
        return [
            index
            for index, value in enumerate(call.arguments, 1)
            if isinstance(value.type.scalar, IntType | FloatType) and self.may_know(value, call)
        ]

    def may_know(self, value: Value, user: Instruction) -> bool:
        if isinstance(value, Constant) or value in self.values:
            return True
        if isinstance(value.type.scalar, IntType):
            source = unconverted(split_offset(unconverted(value))[0])
            if self._barriers or not isinstance(source, Instruction) or source.opcode != "load":
                return True
            return self._gives_known_value(source)
        region = self.region(user.block)
        return region is not None and not region.defines(value)

    def _may_be_forwarded(self, origin: Value, reader: Instruction) -> bool:
        """The vectorising half of the pipeline takes locals apart, but forwards no other store into a loop."""
        if origin not in self._stores:
            return False
        if self._barriers or is_local(origin):
            return True
        loop = self._lasting_loops.get(reader.block)
        return loop is None or not self._stores[origin].isdisjoint(loop.blocks)

    @cached_property
    def _lasting_loops(self) -> dict[Block, Loop]:
        """For each block, the innermost loop around it that LLVM will not unroll in full."""
        return {block: loop for loop in self.cfg.loops if not _may_vanish(self.cfg, loop) for block in loop.blocks}

    def _stores_known_value(self, item: Instruction) -> bool:
        if item.opcode == "store":
            value = item.operands[0]
            is_integer = isinstance(value.type.scalar, IntType) and not self._barriers
            return is_integer or isinstance(value, Constant) or value in self.values
        if is_copy(item):
            return self._holds_known_value(item.arguments[1], item)
        return (intrinsic_name(item) or "").startswith("memset")

    def _gives_known_value(self, item: Instruction) -> bool:
        if item.opcode == "load":
            pointer = item.operands[0]
            return self._holds_known_value(pointer, item) or (self._is_linked and _is_scalar_variable(pointer))
        if item.site and not intrinsic_name(item) and not rounds(item):
            return item.opcode == "call" and (item.callee in self._inlined or self._is_linked)
        operands = operands_of(item)
        if item.opcode in ("phi", "select", "insertelement", "shufflevector"):
            choices = (value for value in operands if is_floating(value) and not isinstance(value, Poison | Undef))
            return any(self.may_know(value, item) for value in choices)
        if self._barriers and rounds(item):
            return False
        return all(self.may_know(value, item) for value in self._deciding_operands(item))

    def _deciding_operands(self, item: Instruction) -> Sequence[Value]:
        """LLVM may tell a number's sign, and that it is finite, without knowing it. Then `0 * x` is a constant."""
        operands = operands_of(item)
        match intrinsic_name(item) or item.opcode:
            case "copysign":
                return operands[:1]
            case "fmul" | "fmuladd":
                for factor, other in permutations(operands[:2]):
                    if factor in self.values and self._may_be_bounded(other):
                        return operands[2:]
        return operands

    def _may_be_bounded(self, number: Value) -> bool:
        """It is computed from integers and constants alone, or from something that the function compares."""
        parts = reachable([number], floating_operands)
        if any(user.opcode == "fcmp" for each in parts for user in self._users.get(each, ())):
            return True
        leaves = (each for each in parts if not isinstance(each, Constant) and not floating_operands(each))
        return all(isinstance(each, Instruction) and each.opcode in ("sitofp", "uitofp") for each in leaves)

    def _holds_known_value(self, pointer: Value, reader: Instruction) -> bool:
        loop = self.steady_loop(reader.block)
        is_repeated_across_modes = (loop.parent if loop else self.cfg.loop_of.get(reader.block)) is not None
        return any(
            self._may_be_forwarded(origin, reader)
            or self._origins.is_table(origin)
            or (is_repeated_across_modes and self._is_private(origin))
            for origin in self._origins.of(pointer)
        )

    @cached_property
    def _users(self) -> dict[Value, list[Instruction]]:
        return self.cfg.function.users()

    def _is_private(self, origin: Value) -> bool:
        return is_fresh_object(origin) and not is_captured(origin, self._users)


def _may_vanish(cfg: CFG, loop: Loop) -> bool:
    """LLVM can also count a loop from `n` to `n + 8`, so only one that starts at a constant is sure to be uncounted."""
    if count := trip_bound(cfg, loop):
        lanes = 1 if loop.children else _MOST_LANES
        return count * instruction_count(loop.blocks) <= _MOST_UNROLLED * lanes
    tests = exit_tests(cfg, loop, truncated=True)
    return not tests or not all(isinstance(test.counter.start, ConstInt) for test in tests)


def floating_operands(value: Value) -> list[Value]:
    return list(filter(is_floating, operands_of(value))) if isinstance(value, Instruction) else []


def _is_scalar_variable(pointer: Value) -> bool:
    """Or a member of a struct, but no element of an array that a loop goes through."""
    if not isinstance(pointer, Instruction) or pointer.opcode == "load":
        return True
    is_member = pointer.opcode == "getelementptr" and all(isinstance(each, Constant) for each in pointer.operands[1:])
    return is_member and _is_scalar_variable(pointer.operands[0])


def _may_set_mode(item: Instruction) -> bool:
    """An intrinsic that a pass has just declared has no attributes yet, and is none of those that do."""
    return may_set_environment(item) and not (intrinsic_name(item) and not call_attributes(item))


def is_floating(value: Value) -> bool:
    return isinstance(value.type.scalar, FloatType)
