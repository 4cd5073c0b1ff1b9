"""The invariant behind replicated memory: an object is followed by equal copies of itself, at a fixed stride.

An object with copies is a slot that has them on the stack, a member of an arena, or a block of the runtime's heap.
`ReplicatedMemory` checks that the invariant holds at the start, and that the escape analysis has no objection to any
such object. The redundancy rule, which every instrumented function must then pass, checks that each write keeps it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

from burnish.analysis.escape.extents import Span
from burnish.analysis.escape.facts import Allocation
from burnish.analysis.escape.verdicts import EscapeAnalysis, Object
from burnish.checker.witness import require
from burnish.ir.attributes import Attributes
from burnish.ir.graph import strongly_connected
from burnish.ir.model import CallSite, Function, Instruction
from burnish.ir.module import Module, Variable
from burnish.ir.redundancy import HEAP_STRIDE, RUNTIME_PREFIX
from burnish.ir.types import I8, PTR, ArrayType, StructType, Type
from burnish.ir.values import Constant, ConstExpr, ConstInt, Symbol, Value, members_of, zero
from burnish.semantics.effects import BLOCK_WRITES
from burnish.semantics.operations import intrinsic_name

#: LLVM may give so much to a global that states no alignment, as one that it has made of a heap block, and rely on it.
_PREFERRED_ALIGNMENT = 16


@dataclass(frozen=True, eq=False)
class Arena:
    """A global that holds objects side by side, and then all of that again for each further copy."""

    symbol: Symbol
    stride: int
    #: Globals, and slots that have left the stack.
    offsets: Mapping[Symbol | Instruction, int]


@dataclass(frozen=True)
class ReplicaLayout:
    """The witness that `ReplicatedMemory` checks."""

    #: How many copies each replicated object has, itself included.
    count: int = 1
    arenas: Sequence[Arena] = ()
    #: The strides of the slots that stay on the stack.
    slots: Mapping[Instruction, int] = field(default_factory=dict)
    has_heap: bool = False
    #: For each slot in an arena, the alias that stands for it.
    homes: Mapping[Instruction, Symbol] = field(default_factory=dict)
    #: The globals as they were before they became aliases.
    originals: Mapping[str, Variable] = field(default_factory=dict)
    #: The one of `arenas` that holds the open objects.
    open_arena: Arena | None = None


class Distance(NamedTuple):
    """From an address to its next copy: a constant; or else the stride of the region that it lies in, if any."""

    stride: int = 0
    arenas: tuple[Arena, ...] = ()
    in_heap: bool = False

    @property
    def strides(self) -> list[int]:
        return [self.stride, *(arena.stride for arena in self.arenas), HEAP_STRIDE if self.in_heap else 0]


class ReplicatedMemory:
    """Without arguments, nothing has copies."""

    def __init__(self, escapes: EscapeAnalysis | None = None, layout: ReplicaLayout | None = None) -> None:
        self._escapes, self.layout = escapes, layout or ReplicaLayout()
        self.count, self.slots, self.homes = self.layout.count, self.layout.slots, self.layout.homes
        self._distance = cache(self._find_distance)
        self._covered = self._heap = 0
        self._strides: dict[int, int] = {}
        self._arenas: dict[Arena, int] = {}
        if escapes:
            self._check(escapes)

    def distance(self, pointer: Value) -> Distance | None:
        """None for a pointer to memory that has no copies."""
        return self._distance(self._escapes.targets(pointer)) if self._escapes and self._covered else None

    def is_shared(self, pointer: Value) -> bool:
        """Whether a task or a handler may look at the copies while they are written."""
        return self._escapes is not None and self._escapes.is_shared(self._escapes.targets(pointer) & self._covered)

    def announced(self, call: Instruction) -> list[Span]:
        """What it writes of shared memory. The runtime is told, as those copies differ until they are mirrored."""
        if self._escapes is None or call in self._escapes.facts.open_ended:
            return []
        return [span for span in self.spans(call)[1] if self.is_shared(span.pointer)]

    def spans(self, call: Instruction) -> tuple[list[Span], list[Span]]:
        """What a call, or a volatile or atomic access, reads and writes of memory that may have copies."""
        if self._escapes is None or is_plain_access(call):
            return [], []
        facts = self._escapes.facts
        reads, writes = (
            [s for s in each.get(call, ()) if self.distance(s.pointer)] for each in (facts.reads, facts.writes)
        )
        return reads, writes

    def is_pure_reader(self, call: Instruction) -> bool:
        """Whether it leaves the bytes that it reads as they were, so that they may as well be compared afterwards."""
        return self._escapes is not None and call in self._escapes.facts.pure and bool(self.spans(call)[0])

    def repeats(self, call: Instruction) -> bool:
        """Whether it is a block write that is made once for each copy, from the like copy of its source.

        At a distance of zero the same bytes are written twice, which only an overlapping move would notice.
        """
        name = intrinsic_name(call)
        if name not in BLOCK_WRITES or self._escapes is None or not self.spans(call)[1] or self.announced(call):
            return False
        target, source = call.arguments[:2]
        distance = self.distance(target)
        if self._escapes.writable(self._escapes.targets(target)) & ~self._covered or distance is None:
            return False
        return name == "memset" or ((name == "memcpy" or bool(distance.stride)) and not self._escapes.may_race(source))

    def allocator(self, call: Instruction) -> Symbol | None:
        """The runtime's function, if this call goes there in place of the C library's."""
        site = self._escapes.facts.allocations.get(call) if self._escapes else None
        if self._escapes and site and site.call and self._escapes.bit(site) & self._heap:
            return Symbol(PTR, f"{RUNTIME_PREFIX}{call.callee}")
        return None

    @property
    def replaces_allocators(self) -> bool:
        """Whether every call of `malloc`, `calloc` and `realloc`, also through a pointer, must go to the runtime."""
        return self.layout.has_heap and self._escapes is not None and self._escapes.is_replicable(Allocation(None))

    def is_dropped(self, instruction: Instruction) -> bool:
        """A slot with copies shares its place with no other, so it has no lifetime markers."""
        if (instruction.callee or "").startswith("llvm.lifetime."):
            return instruction.arguments[0] in self.slots or instruction.arguments[0] in self.homes
        return instruction in self.homes

    def _find_distance(self, targets: int) -> Distance | None:
        if not targets & self._covered:
            return None
        if targets in self._strides:
            return Distance(self._strides[targets])
        arenas = tuple(arena for arena, members in self._arenas.items() if members & targets)
        if len(arenas) == 1 and not targets & ~self._arenas[arenas[0]]:
            return Distance(arenas[0].stride)
        tested = self._heap + sum(self._arenas[arena] for arena in arenas)
        require(not targets & self._covered & ~tested, "a slot with copies on the stack shares a pointer")
        # Start-up code may fill a whole section from the arena's first byte. That must count as outside.
        require(all(min(arena.offsets.values()) for arena in arenas), "an arena that is tested for has no margin")
        return Distance(0, arenas, bool(targets & self._heap))

    def _check(self, escapes: EscapeAnalysis) -> None:
        layout = self.layout
        for slot, stride in layout.slots.items():
            self._strides[self._cover(slot)] = stride
        for arena in layout.arenas:
            self._arenas[arena] = sum(map(self._cover, arena.offsets))
            self._check_arena(escapes.module, arena)
        opened = self._arenas[layout.open_arena] if layout.open_arena else 0
        require(opened == escapes.open & self._covered, "the open arena does not hold just the open objects")
        moved = [item for arena in layout.arenas for item in arena.offsets if isinstance(item, Instruction)]
        require(set(moved) == set(layout.homes), "a slot has no place")
        require(not any(escapes.is_reentrant(slot.block.function) for slot in moved), "two calls may share one slot")
        if layout.has_heap:
            blocks = [item for item, why in escapes.obstacles.items() if isinstance(item, Allocation) and not why]
            self._heap = sum(map(self._cover, blocks))

    def _cover(self, item: Object) -> int:
        assert self._escapes
        obstacle = self._escapes.obstacles.get(item, "the program does not use it")
        require(obstacle is None, f"an object is replicated although {obstacle}")
        bit = self._escapes.bit(item)
        require(not bit & self._covered, "an object has two places")
        self._covered |= bit
        return bit

    def _check_arena(self, module: Module, arena: Arena) -> None:
        sizes, variable = module.layout, module.variables[arena.symbol.name]
        whole = variable.definition
        require(variable.is_local and whole.kind == "global" and whole.initializer, "an arena is not the module's own")
        assert whole.initializer and isinstance(whole.value_type, ArrayType)
        copy, *others = members_of(whole.initializer) or ()
        require(others == [copy] * (self.count - 1), "the copies of an arena start with other values")
        require(sizes.size(copy.type) == arena.stride, "a stride is wrong")
        assert isinstance(copy.type, StructType)
        fields = dict(zip(sizes.field_offsets(copy.type), members_of(copy) or (), strict=False))
        require(len(set(arena.offsets.values())) == len(arena.offsets), "two objects have one place")
        for item, offset in arena.offsets.items():
            type, align, value = shape_of(item, self.layout.originals, module)
            require(
                fields.get(offset) is (value or zero(type)) and sizes.size(type), "an object starts with another value"
            )
            require(not (offset % align or arena.stride % align) and whole.align >= align, "a copy is misaligned")
            name = item.name if isinstance(item, Symbol) else self.homes[item].name
            require(_is_alias(module.variables[name], arena.symbol, offset), "an object is not where its arena has it")


def shape_of(
    item: Symbol | Instruction, originals: Mapping[str, Variable], module: Module
) -> tuple[Type, int, Constant | None]:
    """The type, the alignment and the initial value of a global or a slot."""
    if isinstance(item, Instruction):
        assert item.element_type
        return item.element_type, item.align, None
    definition = originals[item.name].definition
    type = definition.value_type
    return type, definition.align or max(module.layout.alignment(type), _PREFERRED_ALIGNMENT), definition.initializer


def _is_alias(variable: Variable, arena: Symbol, offset: int) -> bool:
    place = variable.definition.initializer
    if variable.definition.kind != "alias" or not isinstance(place, ConstExpr) or place.element_type is not I8:
        return False
    base, step = place.operands
    return base is arena and isinstance(step, ConstInt) and step.value == offset


def is_plain_access(instruction: Instruction) -> bool:
    return instruction.opcode in ("load", "store") and not instruction.flags


def aligned_accesses(instruction: Instruction) -> Iterator[tuple[Value, int]]:
    """The pointers of a load, a store or a block write, each with the alignment that it is said to have."""
    if instruction.opcode in ("load", "store"):
        yield instruction.operands[-1], instruction.align or 1
    elif instruction.site and intrinsic_name(instruction) in BLOCK_WRITES:
        for pointer, attributes in zip(instruction.arguments[:2], instruction.site.arguments, strict=False):
            if pointer.type is PTR:
                yield pointer, int(attributes.get("align", 1))


def replicated_write(write: Instruction) -> Instruction:
    """What a write to a copy may say: its alignment, and nothing of aliasing."""
    site = write.site
    if site:
        aligns = (Attributes({"align": each["align"]} if "align" in each else {}) for each in site.arguments)
        site = CallSite(site.signature, tuple(aligns))
    return replace(write, operands=list(write.operands), site=site, metadata={}, records=())


def find_roots(function: Function) -> dict[Value, Value]:
    """For each pointer, the earliest that lies within the same object or at its end, and so has its distance."""

    def sources(value: Value) -> Sequence[Value]:
        if isinstance(value, Instruction) and value.opcode == "getelementptr" and "inbounds" in value.flags:
            return value.operands[:1]
        return value.operands if isinstance(value, Instruction) and value.opcode == "phi" else ()

    pointers = [item.operands[-1] for item in function.having(("load", "store"))]
    roots: dict[Value, Value] = {}
    for cycle in reversed(strongly_connected(pointers, sources)):
        inputs = {roots[source] for value in cycle for source in sources(value) if source in roots}
        roots.update((value, next(iter(inputs)) if len(inputs) == 1 else value) for value in cycle)
    return roots
