"""Where the copies of each object go.

Objects that one access may reach share an arena, so that the copy of any address lies at a constant distance from it
and pointers stay as they are. A slot that shares no pointer has its copies on the stack; another moves to an arena.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from burnish.analysis.escape.facts import Allocation
from burnish.analysis.escape.verdicts import EscapeAnalysis, Object
from burnish.checker.replicated_memory import Arena, ReplicaLayout, aligned_accesses, shape_of
from burnish.ir.graph import postorder
from burnish.ir.model import Instruction
from burnish.ir.module import Variable
from burnish.ir.redundancy import ARENA, HEAP_STRIDE
from burnish.ir.types import I8, ArrayType, StructType
from burnish.ir.values import Aggregate, Constant, Symbol, zero

Static = Symbol | Instruction

#: A slot with copies on the stack is cleared on each call. One that is larger leaves the stack if it can.
_SMALL_SLOT = 256
#: Under an operating system the stack has room for the copies of a slot of this size.
_LARGEST_SLOT = 1 << 14
#: Zeros may join initialised data, whose image is stored, if they take no more than this or than that data.
_FEW_ZEROS = 256
#: Keeps the copies of an element out of each other's cache sets.
_PAGE, _SKEW = 4096, 1344


@dataclass(frozen=True)
class Placement:
    layout: ReplicaLayout
    #: For each object that the program uses and that gets no copies, why.
    left_out: dict[Object, str]


def place(escapes: EscapeAnalysis, count: int) -> Placement:
    """Lay out the copies, and turn each global that gets any into an alias of a part of its arena."""
    return _Planner(escapes, count).run()


class _Planner:
    def __init__(self, escapes: EscapeAnalysis, count: int) -> None:
        self._escapes, self._module, self._count = escapes, escapes.module, count
        self._originals = dict(self._module.variables)
        self._has_system = "linux" in self._module.triple
        self._left_out = {item: why for item, why in escapes.obstacles.items() if why}
        #: For the targets of each access, the greatest alignment that one claims.
        self._uses: dict[int, int] = defaultdict(int)
        for targets, align in self._accesses():
            self._uses[targets] = max(self._uses[targets], align)
        self._uses_of: dict[Object, list[int]] = defaultdict(list)
        for targets in self._uses:
            for item in escapes.objects_in(targets):
                self._uses_of[item].append(targets)
        self._homes: dict[Instruction, Symbol] = {}
        #: The objects in which the runtime may look for the end of a string, or take one byte more than was counted.
        self._scanned = 0
        groups = (*escapes.facts.reads.values(), *escapes.facts.writes.values())
        for span in (span for spans in groups for span in spans if span.may_be_string):
            self._scanned |= escapes.targets(span.pointer)

    def _accesses(self) -> Iterator[tuple[int, int]]:
        escapes = self._escapes
        for function in (function for function in escapes.live if function in escapes.instrumented):
            for instruction in function.instructions():
                yield from ((escapes.targets(pointer), align) for pointer, align in aligned_accesses(instruction))
                for spans in (escapes.facts.reads, escapes.facts.writes):
                    yield from ((escapes.targets(span.pointer), 1) for span in spans.get(instruction, ()))

    def run(self) -> Placement:
        free = [item for item, why in self._escapes.obstacles.items() if not why]
        blocks = [item for item in free if isinstance(item, Allocation)]
        if any(HEAP_STRIDE % self._access_alignment(block) for block in blocks):
            self._left_out.update(dict.fromkeys(blocks, "an access to the heap is aligned to more than 64 bytes"))
        slots, static = {}, []
        for item in (item for item in free if not isinstance(item, Allocation)):
            if not self._uses_of[item] or not self._size(item):
                self._left_out[item] = "no hardened code reads it"
            elif isinstance(item, Instruction) and self._stays_on_stack(item):
                slots[item] = self._stride(self._size(item) + self._terminator([item]), self._alignment(item))
            elif isinstance(item, Instruction) and self._escapes.is_reentrant(item.block.function):
                self._left_out[item] = "it is large or shares a pointer, and its function may be entered twice at once"
            else:
                static.append(item)
        opened = [item for item in static if self._escapes.bit(item) & self._escapes.open]
        groups = self._groups([item for item in static if item not in opened])
        arenas = [self._arena(part) for group in groups for part in self._by_section(group)]
        open_arena = self._arena(opened) if opened else None
        arenas += [open_arena] if open_arena else []
        has_heap = any(block not in self._left_out for block in blocks)
        layout = ReplicaLayout(self._count, arenas, slots, has_heap, self._homes, self._originals, open_arena)
        return Placement(layout, self._left_out)

    def _size(self, item: Static) -> int:
        return self._module.layout.size(shape_of(item, self._originals, self._module)[0])

    def _terminator(self, items: Sequence[Static]) -> int:
        """The size of a zero after them: `atoi` may stop early in text that has none, unlike the runtime."""
        return int(any(self._escapes.bit(item) & self._scanned for item in items))

    def _access_alignment(self, item: Object) -> int:
        """It may exceed the object's, where the program has looked for an aligned address."""
        return max((self._uses[targets] for targets in self._uses_of[item]), default=1)

    def _alignment(self, item: Static) -> int:
        return max(shape_of(item, self._originals, self._module)[1], self._access_alignment(item))

    def _stride(self, size: int, align: int) -> int:
        is_skewed = self._has_system and size >= _PAGE and min(size % _PAGE, -size % _PAGE) < _SKEW // 2
        return -(-(size + _SKEW * is_skewed) // align) * align

    def _stays_on_stack(self, slot: Instruction) -> bool:
        has_room = self._has_system and self._escapes.is_reentrant(slot.block.function)
        is_alone = self._uses_of[slot] == [self._escapes.bit(slot)]
        return is_alone and self._size(slot) <= (_LARGEST_SLOT if has_room else _SMALL_SLOT)

    def _groups(self, static: list[Static]) -> Iterator[list[Static]]:
        """The connected components of the graph of objects and the accesses that may reach them."""
        order = {item: index for index, item in enumerate(static)}

        def neighbours(node: Object | int) -> Sequence[Object | int]:
            if isinstance(node, int):
                return [item for item in self._escapes.objects_in(node) if item in order]
            return self._uses_of[node]

        seen: set[Object | int] = set()
        for item in static:
            if found := [node for node in postorder([item], neighbours, seen) if isinstance(node, Static)]:
                yield sorted(found, key=lambda each: (-self._alignment(each), order[each]))

    def _value(self, item: Static) -> Constant:
        type, _, value = shape_of(item, self._originals, self._module)
        return value or zero(type)

    def _by_section(self, group: list[Static]) -> list[list[Static]]:
        zeros = [item for item in group if self._value(item) is zero(self._value(item).type)]
        data = [item for item in group if item not in set(zeros)] if len(zeros) < len(group) else []
        if not data or sum(map(self._size, zeros)) <= max(_FEW_ZEROS, sum(map(self._size, data))):
            return [group]
        return [data, zeros]

    def _arena(self, items: list[Static]) -> Arena:
        align, own = max(map(self._alignment, items)), sum(map(self._escapes.bit, items))
        end = int(any(targets & ~own for item in items for targets in self._uses_of[item]))
        fields: list[Constant] = [zero(ArrayType(1, I8))] * end
        offsets = {}
        for item in items:
            offsets[item] = end + -end % shape_of(item, self._originals, self._module)[1]
            fields += [*_padding(offsets[item] - end), self._value(item)]
            end = offsets[item] + self._size(item)
        stride = self._stride(end + self._terminator(items), align)
        fields += _padding(stride - end)
        copy = Aggregate(StructType(tuple(field.type for field in fields), True, ""), tuple(fields))
        whole: Constant = Aggregate(ArrayType(self._count, copy.type), (copy,) * self._count)
        if all(field is zero(field.type) for field in fields):
            whole = zero(whole.type)
        descriptions = "".join(self._described(item, offset) for item, offset in offsets.items())
        arena = self._module.add_variable(ARENA, f"internal global {whole!r}, align {align}{descriptions}")
        for item, offset in offsets.items():
            self._alias(item, arena.symbol, offset)
        return Arena(arena.symbol, stride, offsets)

    def _described(self, item: Static, offset: int) -> str:
        """The attachment by which a debugger finds a global in its arena."""
        metadata = self._module.metadata
        node = self._originals[item.name].definition.metadata.get("dbg") if isinstance(item, Symbol) else None
        if node is None:
            return ""
        fields = metadata[node].fields
        steps = ", ".join(["DW_OP_plus_uconst", str(offset), *metadata[fields["expr"]].items])
        moved = metadata.add(f"!DIGlobalVariableExpression(var: {fields['var']}, expr: !DIExpression({steps}))")
        return f", !dbg {moved}"

    def _alias(self, item: Static, arena: Symbol, offset: int) -> None:
        module = self._module
        alias = f"alias {self._value(item).type}, getelementptr (i8, {arena!r}, i{module.layout.index_bits()} {offset})"
        if isinstance(item, Symbol):
            keywords = [word for word in self._originals[item.name].definition.keywords if word != "common"]
            module.variables[item.name] = Variable(module, item.name, " ".join([*keywords, alias]))
        else:
            self._homes[item] = module.add_variable(f"{item.block.function.name}.slot", f"internal {alias}").symbol


def _padding(size: int) -> list[Constant]:
    return [zero(ArrayType(size, I8))] if size else []
