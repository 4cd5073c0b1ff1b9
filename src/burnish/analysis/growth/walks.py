"""Bounds a loop that has no counter by the data that it walks through: a string, a list, a tree or an array.

while (*s) s++;                 strlen(s): it stops at the first zero
for (; p; p = p->next)          nodes(p), if the links lead to no node twice
while (!is_end(a[i])) i += 2;   size(a): to go beyond the array is undefined
"""

from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from burnish.analysis.access_paths import access_path, field_name, is_load, is_pointer_load, place_name
from burnish.analysis.alias import Aliasing
from burnish.analysis.cursors import ONE_STEP, STILL, Cursor, start_of
from burnish.analysis.growth.conditions import Claim, Condition, LineCondition
from burnish.analysis.growth.sizes import Measure, Size, Sizes
from burnish.analysis.guards import comparisons_in, nonzero_byte
from burnish.analysis.induction import unconverted
from burnish.ir.cfg import CFG, Loop
from burnish.ir.debuginfo import loop_position
from burnish.ir.graph import reachable
from burnish.ir.model import Instruction
from burnish.ir.types import I8, PTR, IntType
from burnish.ir.values import ConstInt, Value
from burnish.semantics.effects import BLOCK_WRITES
from burnish.semantics.operations import intrinsic_name

#: A walk that takes one of these links as well as others comes back to its nodes, which would break its condition.
_BACK_LINKS = frozenset(["parent", "prev", "previous", "up"])
#: An index of 64 bits with steps up to this cannot come round to an element again.
_LONGEST_STEP = 1 << 32


class Walk(NamedTuple):
    """On its conditions, the loop's header runs at most `size + 2` times."""

    size: Size
    conditions: tuple[Condition, ...] = ()


class Walks:
    """For one function. `fields_of` names the members that a call evidently writes."""

    def __init__(
        self, cfg: CFG, aliasing: Aliasing, sizes: Sizes, fields_of: Callable[[Instruction], Collection[str]]
    ) -> None:
        self._cfg, self._aliasing, self._sizes, self._fields_of = cfg, aliasing, sizes, fields_of

    def find(self, loop: Loop) -> Walk | None:
        """The best has the fewest conditions, and then the smallest measure."""

        def flaws(walk: Walk) -> tuple[int, bool, bool]:
            assumed = sum(each != LineCondition(Claim.NO_NODE_TWICE) for each in walk.conditions)
            if isinstance(walk.size, ConstInt):
                return assumed, False, False
            return assumed, True, walk.size.measure == Measure.ARRAY

        walks = (walk for variable in self._variables(loop) for walk in self._walks(loop, variable))
        return min(walks, key=flaws, default=None) if self._cfg.is_reducible else None

    def _variables(self, loop: Loop) -> Iterator[Instruction]:
        stored = {access_path(item.operands[1], loop) for item in loop.instructions() if item.opcode == "store"}
        loads = {access_path(item.operands[0], loop): item for item in loop.instructions() if item.opcode == "load"}
        in_memory = (load for cell, load in loads.items() if cell in stored and not loop.defines(cell.root))
        return (each for each in (*loop.header.phis, *in_memory) if each.type is PTR or isinstance(each.type, IntType))

    def _walks(self, loop: Loop, variable: Instruction) -> Iterator[Walk]:
        cursor = Cursor(self._cfg, loop, variable, by_links=False)
        if variable.type is not PTR:
            yield from self._by_index(cursor)
        elif cursor.step:
            yield from self._by_pointer(cursor)
        else:
            yield from self._by_links(Cursor(self._cfg, loop, variable, by_links=True))

    def _by_pointer(self, cursor: Cursor) -> Iterator[Walk]:
        loop, step = cursor.loop, cursor.step
        if step is None or step == STILL or step.least < 0 < step.most:
            return
        if (conditions := self._undisturbed(cursor, [])) is None:
            return
        if 0 in step:
            if not self._is_tested(cursor):
                return
            conditions.append(LineCondition(Claim.ADVANCES, loop_position(loop).line))
        elif step == ONE_STEP and any(cursor.moved.get(each) == STILL for each in self._nonzero_bytes(loop)):
            yield Walk(self._measure(Measure.STRING, cursor), tuple(conditions))
        yield Walk(self._measure(Measure.ARRAY, cursor), tuple(conditions))

    def _by_index(self, cursor: Cursor) -> Iterator[Walk]:
        loop, step = cursor.loop, cursor.step
        if step is None or step.least <= 0 <= step.most:
            return
        wraps = [LineCondition(Claim.NO_INDEX_WRAP, loop_position(loop).line)] if _may_wrap(cursor) else []
        accesses = (item for item in loop.instructions() if item.opcode in ("load", "store"))
        for access in accesses:
            address, fixed = access.operands[-1], list[Instruction]()
            if not self._cfg.is_in_every_iteration(access.block, loop) or not _is_indexed(cursor, address, fixed):
                continue
            if (conditions := self._undisturbed(cursor, fixed)) is None:
                continue
            if (string := self._string_indexed(cursor, address)) and not wraps:
                yield Walk(self._sizes.of(Measure.STRING, string, loop.header.terminator), tuple(conditions))
            yield Walk(self._sizes.of(Measure.ARRAY, address, access), (*conditions, *wraps))

    def _string_indexed(self, cursor: Cursor, address: Value) -> Value | None:
        """The `s` of `for (i = 0; s[i]; i++)`."""
        start = start_of(cursor.loop, cursor.variable)
        if cursor.step != ONE_STEP or not start or not isinstance(start[0], ConstInt) or start[0].value:
            return None
        if not isinstance(address, Instruction) or address.element_type is not I8 or len(address.operands) != 2:
            return None
        string, index = address.operands
        is_plain = unconverted(index) is cursor.variable and not cursor.loop.defines(string)
        return string if is_plain and address in self._nonzero_bytes(cursor.loop) else None

    def _by_links(self, cursor: Cursor) -> Iterator[Walk]:
        loop = cursor.loop
        if cursor.step is None or cursor.step.least < 1 or (conditions := self._undisturbed(cursor, [])) is None:
            return
        ends = [each.operands[0] for each in cursor.stores] or [cursor.variable]
        loads = filter(is_pointer_load, reachable(ends, lambda value: _tracked_operands(cursor, value)))
        names = {field_name(each.operands[0]) for each in loads if cursor.moved.get(each.operands[0])}
        if len(names) > 1 and names & _BACK_LINKS:
            return
        conditions.append(LineCondition(Claim.NO_NODE_TWICE))
        if any(each.block in loop and self._sizes.may_write_pointer(each) for each in self._sizes.changers):
            conditions.append(LineCondition(Claim.LINKS_STAY))
        yield Walk(self._measure(Measure.NODES, cursor), tuple(conditions))

    def _measure(self, measure: Measure, cursor: Cursor) -> Size:
        loop, start = cursor.loop, start_of(cursor.loop, cursor.variable)
        if start is None:
            return measure.largest
        entries = self._cfg.entries(loop)
        # A change of links within the loop is covered by a condition.
        at = entries[0].terminator if measure is Measure.NODES and len(entries) == 1 else loop.header.terminator
        return self._sizes.of(measure, start[0], at)

    def _nonzero_bytes(self, loop: Loop) -> list[Value]:
        """The addresses of bytes that are not zero in any iteration that goes on. None if the loop may write."""
        if any(each.block in loop for each in self._sizes.changers):
            return []
        loads = filter(None, map(nonzero_byte, comparisons_in(self._cfg, loop)))
        return [load.operands[0] for load in loads if loop.defines(load)]

    def _is_tested(self, cursor: Cursor) -> bool:
        """Whether the loop ends on the pointer, or on what it points to."""
        for test in comparisons_in(self._cfg, cursor.loop):
            for side in map(unconverted, (test.left, test.right)):
                addresses = side.operands if is_load(side) else []
                if any(map(cursor.moved.get, (side, *addresses))):
                    return True
        return False

    def _undisturbed(self, cursor: Cursor, fixed: list[Instruction]) -> list[Condition] | None:
        """On which the `fixed` loads stay so, and only its own stores move the cursor. None if that is not so."""
        loop, own = cursor.loop, cursor.stores
        readers = [cursor.variable] * bool(cursor.cell) + fixed
        readers = [each for each in reachable(readers, lambda value: _addressed_by(loop, value)) if is_load(each)]
        is_sure = True
        for reader in readers:
            cell, name = access_path(reader.operands[0], loop), place_name(reader.operands[0])
            for writer in (each for each in self._sizes.changers if each.block in loop):
                if writer in own and cell == cursor.cell:
                    continue
                if (overlaps := self._overlaps(loop, writer, reader)) is not None:
                    if overlaps:
                        return None
                elif self._aliasing.may_change(writer, reader):
                    passed = (access_path(each, loop) for each in (writer.arguments if writer.site else ()))
                    if writer.site and (name in self._fields_of(writer) or cell in passed):
                        return None
                    is_sure = False
        return [] if is_sure else [LineCondition(Claim.NO_ALIAS, loop_position(loop).line)]

    def _overlaps(self, loop: Loop, writer: Instruction, load: Instruction) -> bool | None:
        """None unless it is a store, or the assignment of a struct, by the same access path as the load."""
        size_of = self._cfg.function.module.layout.store_size
        if writer.opcode == "store":
            address, size = writer.operands[1], size_of(writer.operands[0].type)
        elif intrinsic_name(writer) in BLOCK_WRITES and isinstance(length := writer.arguments[2], ConstInt):
            address, size = writer.arguments[0], length.value
        else:
            return None
        written, read = access_path(address, loop), access_path(load.operands[0], loop)
        return -size < written.offset - read.offset < size_of(load.type) if written[:2] == read[:2] else None


def _addressed_by(loop: Loop, item: Instruction) -> list[Instruction]:
    base = item.operands[0] if item.opcode in ("load", "getelementptr") else None
    return [base] if isinstance(base, Instruction) and loop.defines(base) else []


def _tracked_operands(cursor: Cursor, value: Value) -> list[Value]:
    return [each for each in value.operands if cursor.moved.get(each)] if isinstance(value, Instruction) else []


def _may_wrap(cursor: Cursor) -> bool:
    type, step = cursor.variable.type, cursor.step
    assert isinstance(type, IntType) and step is not None
    moving = (item for item, span in cursor.moved.items() if span and isinstance(item, Instruction))
    if all("nsw" in item.flags for item in moving if item.opcode in ("add", "sub")):
        return False
    return type.bits < 64 or max(map(abs, step)) > _LONGEST_STEP


def _is_indexed(cursor: Cursor, value: Value, fixed: list[Instruction]) -> bool:
    """Whether it differs for each value of the cursor, if the loads that it adds to `fixed` do not change."""
    if span := cursor.moved.get(value):
        return span.least == span.most
    if not isinstance(value, Instruction) or not cursor.loop.defines(value):
        return False
    if value.opcode == "getelementptr":
        layout = value.block.function.module.layout
        steps = layout.steps(value.element_type or I8, value.operands[1:])
        if "inbounds" not in value.flags or any(
            not each.scale and not isinstance(each.index, ConstInt) for each in steps
        ):
            return False
    elif value.opcode not in ("sext", "zext", "add", "sub"):
        return False
    moving = [each for each in value.operands if not _is_fixed(cursor, each, fixed)]
    return len(moving) == 1 and _is_indexed(cursor, moving[0], fixed)


def _is_fixed(cursor: Cursor, value: Value, fixed: list[Instruction], depth: int = 6) -> bool:
    if not isinstance(value, Instruction) or not cursor.loop.defines(value):
        return True
    if not depth or cursor.moved.get(value):
        return False
    if is_load(value) and (value.flags or access_path(value.operands[0], cursor.loop) == cursor.cell):
        return False
    if value.opcode not in ("load", "getelementptr", "sext", "zext", "add", "sub"):
        return False
    loads = [value] * is_load(value)
    if not all(_is_fixed(cursor, each, loads, depth - 1) for each in value.operands):
        return False
    fixed += loads
    return True
