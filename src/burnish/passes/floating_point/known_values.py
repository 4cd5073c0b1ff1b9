"""A dataflow analysis of the floating-point values that LLVM may come to know by unrolling, peeling or inlining."""

from collections.abc import Collection
from functools import cached_property

from burnish.analysis.alias import is_fresh_object
from burnish.analysis.capture import is_captured
from burnish.analysis.fp_environment import may_set_environment, rounds
from burnish.ir.cfg import CFG, Loop
from burnish.ir.model import Block, Instruction
from burnish.ir.types import IntType
from burnish.ir.values import Constant, Poison, Undef, Value
from burnish.passes.floating_point.operations import is_floating
from burnish.passes.floating_point.origins import Origins, is_copy
from burnish.semantics.effects import call_attributes
from burnish.semantics.operations import intrinsic_name, operands_of


class KnownValues:
    """The values that may become constants, or invariant across a change of mode. Any integer may.

    What rounds is never among them: it either has an operand that is not, or is about to get a barrier.
    """

    def __init__(self, cfg: CFG, inlined: Collection[str]) -> None:
        self.cfg, self._inlined = cfg, inlined
        self.instructions = [item for block in cfg.order for item in block.instructions]
        self.is_inlined = cfg.function.name in inlined
        self._setters = {item.block for item in self.instructions if _may_set_mode(item)}
        self._origins = Origins(cfg.function)
        self._values: set[Value] = set(cfg.function.arguments) if self.is_inlined else set()
        #: The objects in which a known value may be stored.
        self._holders = set(self._values)
        size = -1
        while size < (size := len(self._values) + len(self._holders)):
            for item in self.instructions:
                if self._stores_known_value(item):
                    self._holders |= self._origins.of(item.operands[1])
                elif item not in self._values and is_floating(item) and self._gives_known_value(item):
                    self._values.add(item)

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

    def may_know(self, value: Value, user: Instruction) -> bool:
        if isinstance(value, Constant) or value in self._values or isinstance(value.type.scalar, IntType):
            return True
        region = self.region(user.block)
        return region is not None and not region.defines(value)

    def _stores_known_value(self, item: Instruction) -> bool:
        if item.opcode == "store":
            return isinstance(item.operands[0], Constant) or item.operands[0] in self._values
        if is_copy(item):
            return self._holds_known_value(item.arguments[1], item)
        return (intrinsic_name(item) or "").startswith("memset")

    def _gives_known_value(self, item: Instruction) -> bool:
        if item.opcode == "load":
            return self._holds_known_value(item.operands[0], item)
        if rounds(item):
            return False
        if item.site and not intrinsic_name(item):
            return item.opcode == "call" and item.callee in self._inlined
        operands = operands_of(item)
        if item.opcode in ("phi", "select", "insertelement", "shufflevector"):
            choices = (value for value in operands if is_floating(value) and not isinstance(value, Poison | Undef))
            return any(self.may_know(value, item) for value in choices)
        # LLVM may tell a number's sign without knowing the number.
        deciding = operands[:1] if intrinsic_name(item) == "copysign" else operands
        return all(self.may_know(value, item) for value in deciding)

    def _holds_known_value(self, pointer: Value, reader: Instruction) -> bool:
        loop = self.steady_loop(reader.block)
        is_repeated_across_modes = (loop.parent if loop else self.cfg.loop_of.get(reader.block)) is not None
        return any(
            origin in self._holders
            or self._origins.is_table(origin)
            or (is_repeated_across_modes and self._is_private(origin))
            for origin in self._origins.of(pointer)
        )

    @cached_property
    def _users(self) -> dict[Value, list[Instruction]]:
        return self.cfg.function.users()

    def _is_private(self, origin: Value) -> bool:
        return is_fresh_object(origin) and not is_captured(origin, self._users)


def _may_set_mode(item: Instruction) -> bool:
    """An intrinsic that a pass has just declared has no attributes yet, and is none of those that do."""
    return may_set_environment(item) and not (intrinsic_name(item) and not call_attributes(item))
