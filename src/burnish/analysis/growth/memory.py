"""The mwp rules for memory, which is one variable for each kind of load. A store only adds to what that may hold."""

from bisect import bisect_left
from collections.abc import Callable
from functools import cache, cached_property

from burnish.analysis.alias import Aliasing
from burnish.analysis.descriptions import describe_instruction, describe_write
from burnish.analysis.growth.arithmetic import IntegerFacts, Number, Point
from burnish.analysis.growth.conditions import Claim, LineCondition
from burnish.analysis.growth.nodes import Gap, LargestStored, MwpRule, Node, at_most, gap_at
from burnish.analysis.growth.polynomial import IN_MEMORY, Quantity
from burnish.analysis.pointers.call_promotion import is_assumed
from burnish.ir.debuginfo import position
from burnish.ir.model import Argument, Block, Instruction
from burnish.ir.types import I8, PTR, IntType
from burnish.ir.values import ConstInt, Symbol, Value
from burnish.semantics.effects import argument_attributes
from burnish.semantics.libcalls import library_function
from burnish.semantics.operations import intrinsic_name

_ANY_MEMORY = Quantity(IN_MEMORY, "memory")


class MemoryRules:
    def __init__(self, arithmetic: IntegerFacts, aliasing: Aliasing, node_of: Callable[[Number, Point], Node]) -> None:
        self._cfg, self._signedness, self._node_of = arithmetic.cfg, arithmetic.signedness, node_of
        self._aliasing = aliasing
        self._readers: dict[object, Instruction] = {}
        self._places = cache(self._find_places)

    @cached_property
    def _writers(self) -> dict[Block, dict[Value | None, list[int]]]:
        """Their places in each block, by the one global variable that they store to, or else under None."""
        writers: dict[Block, dict[Value | None, list[int]]] = {}
        for item, place in self._cfg.index.items():
            if not self._aliasing.effects(item).is_read_only:
                variable = self._variable(item) if item.opcode == "store" and not item.flags else None
                writers.setdefault(item.block, {}).setdefault(variable, []).append(place)
        return writers

    def _variable(self, access: Instruction) -> Value | None:
        match list(self._aliasing.origins(access.operands[-1])):
            case [origin] if self._aliasing.is_global(origin):
                return origin
        return None

    def _find_places(self, block: Block, variable: Value | None) -> list[int]:
        """Of the writers that may change it. So a function with many variables does not compare each pair."""
        groups = self._writers.get(block, {})
        return sorted(place for key in ((None, variable) if variable else groups) for place in groups.get(key, ()))

    def load(self, load: Instruction, is_signed: bool) -> MwpRule:
        if load.type is I8:
            return at_most(255)
        if load.flags:
            return gap_at(load, f"{describe_write(load)} may give anything")
        kind = (self._aliasing.origins(load.operands[0]), load.type, load.align, load.metadata.get("tbaa"))
        stored = LargestStored(self._readers.setdefault(kind, load), is_signed, load.block, self._cfg.index[load])
        if is_signed or self._signedness.is_unsigned(load):
            return MwpRule([stored])
        if isinstance(load.type, IntType) and load.type.bits <= 16:
            return at_most((1 << load.type.bits) - 1)
        return MwpRule([stored], conditions=[LineCondition(Claim.NOT_NEGATIVE, position(load).line)])

    def stored(self, state: LargestStored) -> MwpRule:
        reader, is_signed, block = state.reader, state.is_signed, state.block
        places = self._places(block, self._variable(reader))
        for index in reversed(range(bisect_left(places, state.place))):
            place = places[index]
            writer = block.instructions[place]
            if self._aliasing.may_change(writer, reader):
                earlier = LargestStored(reader, is_signed, block, place)
                is_whole = self._writes_whole_numbers(writer, reader, is_signed)
                conditions = [] if is_whole else [LineCondition(Claim.WHOLE_NUMBERS, position(writer).line)]
                if writer.opcode == "store" and writer.operands[0].type is reader.type and not writer.flags:
                    value = self._node_of(Number(writer.operands[0], is_signed), block)
                    return MwpRule([value, earlier], conditions=conditions)
                if _writes_only_zeros(writer):
                    if self._aliasing.changes_through_errno(writer, reader):
                        conditions.append(LineCondition(Claim.ALLOCATES, position(writer).line))
                    return MwpRule([earlier], conditions=conditions)
                return gap_at(writer, f"{describe_write(writer)} may change what line {position(reader).line} reads")
        if state.place:
            return MwpRule([LargestStored(reader, is_signed, block, 0)])
        ends = [
            LargestStored(reader, is_signed, source, len(source.instructions))
            for source in self._cfg.predecessors[block]
        ]
        return MwpRule(ends or self._at_entry(reader))

    def _writes_whole_numbers(self, writer: Instruction, reader: Instruction, is_signed: bool) -> bool:
        """A store to a part of a number may enlarge it, and so may zeros in a part of a negative one."""
        size = self._cfg.function.module.layout.store_size(reader.type)
        if writer.opcode == "store":
            # Two objects of one type do not overlap in part, unless they are members of a union.
            return min(writer.align, reader.align) >= size or all(map(self._aliasing.is_typed, (writer, reader)))
        if intrinsic_name(writer) != "memset" or not is_signed or not isinstance(reader.type, IntType):
            return True
        start = int(argument_attributes(writer, 0).get("align") or 1)
        return min(start, reader.align) >= size and _is_multiple(writer.arguments[2], size)

    def _at_entry(self, reader: Instruction) -> list[Node]:
        origins, name = self._aliasing.origins(reader.operands[0]), self._signedness.name
        if not all(isinstance(origin, Argument | Symbol) and origin.type is PTR for origin in origins):
            is_fresh = all(isinstance(origin, Instruction) and origin.opcode == "alloca" for origin in origins)
            return [] if is_fresh else [_ANY_MEMORY]
        names = sorted(origin.name if isinstance(origin, Symbol) else f"*{name(origin)}" for origin in origins)
        return [Quantity(IN_MEMORY, each) for each in names]

    def at_call(self, call: Instruction) -> Node:
        """What a callee's variable for a number in memory is at most."""
        if self._writers:
            return Gap(position(call), f"the {describe_instruction(call)} depends on what is in memory by then")
        return _ANY_MEMORY


def _is_multiple(value: Value, size: int) -> bool:
    if isinstance(value, ConstInt):
        return value.value % size == 0
    return (
        isinstance(value, Instruction)
        and value.opcode == "mul"
        and any(_is_multiple(each, size) for each in value.operands)
    )


def _writes_only_zeros(writer: Instruction) -> bool:
    """New memory holds zeros, or nothing that may be read, unless it is a copy."""
    if row := library_function(writer):
        return row.allocation is not None and not any(row.pointers()) and not is_assumed(writer)
    return intrinsic_name(writer) == "memset" and writer.arguments[1] is ConstInt(I8, 0)
