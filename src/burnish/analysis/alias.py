"""Sound alias analysis within a function, like LLVM's BasicAA, TBAA and scoped noalias together.

It says which writes can change what an instruction reads. Every answer holds across iterations, not only within one.
"""

from collections.abc import Iterable
from functools import cache, cached_property, lru_cache
from itertools import product

from burnish.analysis.capture import is_captured, underlying_objects
from burnish.errors import Unsupported
from burnish.ir.clone import declared_scopes
from burnish.ir.metadata import MetadataTable
from burnish.ir.model import Argument, Function, Instruction
from burnish.ir.tbaa import Tags
from burnish.ir.values import ConstInt, Poison, Symbol, Undef, Value, Zero
from burnish.semantics.effects import ERRNO_SIZE, Effects, MemoryRange, effects_of


class Aliasing:
    """For accesses within `extent`, a part of the function that a run stays in between the two accesses.

    What changes a program must not go `by_type`. LLVM drops a store that only gives memory its type back, and many
    programs pun types in ways that clang happens not to break.
    """

    def __init__(self, function: Function, extent: Iterable[Instruction], *, by_type: bool = True) -> None:
        self._by_type = by_type
        self._function = function
        self._extent = extent
        self._origins: dict[Value, frozenset[Value]] = {}
        self._escapes: dict[Value, bool] = {}
        self._effects: dict[Instruction, Effects] = {}
        self._users = cache(function.users)

    def within(self, extent: Iterable[Instruction]) -> "Aliasing":
        """For another part of the same, unchanged function. What is known of its values is shared."""
        other = Aliasing(self._function, extent, by_type=self._by_type)
        other._origins, other._escapes, other._users = self._origins, self._escapes, self._users
        other._effects = self._effects
        return other

    def effects(self, instruction: Instruction) -> Effects:
        if instruction not in self._effects:
            self._effects[instruction] = effects_of(instruction)
        return self._effects[instruction]

    def origins(self, pointer: Value) -> frozenset[Value]:
        """The arguments, globals, allocations, loads and so on from which `pointer` may be derived."""
        if pointer not in self._origins:
            objects = underlying_objects(pointer)
            self._origins[pointer] = frozenset(value for value in objects if not isinstance(value, Poison))
        return self._origins[pointer]

    def may_change(self, writer: Instruction, reader: Instruction) -> bool:
        """Whether `reader` may see other memory once `writer` has run."""
        return (
            self.changes_unseen(writer, reader)
            or self.changes_through_errno(writer, reader)
            or any(self.may_overlap(writer, write, reader, read) for write, read in self._pairs(writer, reader))
        )

    def _pairs(self, writer: Instruction, reader: Instruction) -> Iterable[tuple[MemoryRange, MemoryRange]]:
        return ((write, read) for write in self.effects(writer).writes for read in self.effects(reader).reads)

    def changes_unseen(self, writer: Instruction, reader: Instruction) -> bool:
        """Whether it may do so where one of the two names no address: in code elsewhere, or in another thread."""
        written, read = self.effects(writer), self.effects(reader)
        # An allocator may fill the new object, and give it the address of an old one.
        if writer.site and is_fresh_object(writer) and any(writer in self.origins(at.pointer) for at in read.reads):
            return True
        anywhere = written.writes_unknown or written.ordered
        if (read.reads_hidden and (written.writes_hidden or anywhere)) or (read.reads_errno and written.writes_memory):
            return True
        if read.reads_unknown and (anywhere or written.writes_errno or any(map(self._is_shared, written.writes))):
            return True
        return anywhere and any(map(self._is_shared, read.reads))

    def changes_through_errno(self, writer: Instruction, reader: Instruction) -> bool:
        return self.effects(writer).writes_errno and any(
            self._may_be_errno(reader, read) for read in self.effects(reader).reads
        )

    def may_set_errno(self, writer: Instruction) -> bool:
        effects = self.effects(writer)
        anywhere = effects.writes_errno or effects.writes_unknown or effects.writes_hidden or effects.ordered
        return anywhere or any(self._may_be_errno(writer, write) for write in effects.writes)

    def may_touch_errno(self, instruction: Instruction) -> bool:
        effects = self.effects(instruction)
        return any(self._may_be_errno(instruction, access) for access in effects.reads + effects.writes)

    def may_overlap(self, writer: Instruction, write: MemoryRange, reader: Instruction, read: MemoryRange) -> bool:
        if self._by_type and self.differ_in_type(writer, reader):
            return False
        if self._scopes_exclude(writer, reader) or self._scopes_exclude(reader, writer):
            return False
        read_origins = [origin for origin in self.origins(read.pointer) if not self._is_constant(origin)]
        return not all(self.are_distinct(a, b) for a in self.origins(write.pointer) for b in read_origins)

    def differ_in_type(self, first: Instruction, second: Instruction) -> bool:
        return self._types_differ(_type_tag(first), _type_tag(second))

    def is_typed(self, access: Instruction) -> bool:
        """Whether its tag names a type. That of a character, or of a member of a union, lets it reach any."""
        try:
            tag = _tags(self._function.module.metadata).of(access)
        except Unsupported:
            return False
        return tag is not None and not tag.aliases_all

    def may_meet(self, first: Iterable[Instruction], second: Iterable[Instruction]) -> bool:
        """Whether some access of one group and some access of the other, one of them a write, may overlap."""
        return any(
            self.may_overlap(writer, write, other, access)
            for a, b in product(first, second)
            for writer, other in ((a, b), (b, a))
            for write in self.effects(writer).writes
            for access in self.effects(other).reads + self.effects(other).writes
        )

    def _is_shared(self, access: MemoryRange) -> bool:
        return not all(self._is_private(origin) or self._is_constant(origin) for origin in self.origins(access.pointer))

    def _may_be_errno(self, reader: Instruction, read: MemoryRange) -> bool:
        if reader.opcode == "load" and isinstance(read.size, ConstInt) and read.size.value > ERRNO_SIZE.value:
            return False
        metadata = self._function.module.metadata
        tags = metadata["!llvm.errno.tbaa"].items if "!llvm.errno.tbaa" in metadata else ()
        if tags and all(self._types_differ(_type_tag(reader), tag) for tag in tags):
            return False
        return not all(
            is_fresh_object(origin) or self._is_defined_here(origin) for origin in self.origins(read.pointer)
        )

    def are_distinct(self, a: Value, b: Value) -> bool:
        """Whether two `origins` are sure to be different objects."""
        if a is b:
            return False
        if self.is_global(a) and self.is_global(b):
            return True
        return self._excludes(a, b) or self._excludes(b, a)

    def _excludes(self, local: Value, other: Value) -> bool:
        """Whether `local` is an object of this call's own that `other` cannot point into."""
        if not is_fresh_object(local) or isinstance(other, Undef):
            return False
        return is_fresh_object(other) or isinstance(other, Argument | Symbol | Zero) or self._is_private(local)

    def is_global(self, origin: Value) -> bool:
        variable = self._function.module.variables.get(origin.name) if isinstance(origin, Symbol) else None
        return variable is not None and variable.definition.kind in ("global", "constant")

    def _is_defined_here(self, origin: Value) -> bool:
        return (
            isinstance(origin, Symbol)
            and self.is_global(origin)
            and self._function.module.variables[origin.name].is_local
        )

    def _is_constant(self, origin: Value) -> bool:
        variable = self._function.module.variables.get(origin.name) if isinstance(origin, Symbol) else None
        return variable is not None and variable.definition.kind == "constant"

    def _is_private(self, origin: Value) -> bool:
        """Only pointers that `origins` traces back to it can reach the object."""
        if not is_fresh_object(origin):
            return False
        if origin not in self._escapes:
            self._escapes[origin] = is_captured(origin, self._users())
        return not self._escapes[origin]

    def _types_differ(self, first: str | None, second: str | None) -> bool:
        """C's effective-type rule: under one root, two access types meet only if one is the other's ancestor."""
        if first is None or second is None or first == second:
            return False
        return _scalars_differ(self._function.module.metadata, first, second)

    def _scopes_exclude(self, first: Instruction, second: Instruction) -> bool:
        """Scoped `noalias`, as inlining a function with `restrict` parameters leaves it."""
        if "alias.scope" not in first.metadata or "noalias" not in second.metadata:
            return False
        metadata = self._function.module.metadata
        excluded = self._lasting_scopes.intersection(metadata[second.metadata["noalias"]].items)
        domains: dict[str, set[str]] = {}
        for scope in metadata[first.metadata["alias.scope"]].items:
            domains.setdefault(metadata[scope].items[1], set()).add(scope)
        return any(scopes <= excluded for scopes in domains.values())

    @cached_property
    def _lasting_scopes(self) -> set[str]:
        """A scope starts anew at its declaration. The vectoriser's have none, and last for one run of its loop."""
        return declared_scopes(self._function.instructions()) - declared_scopes(self._extent)


_tags = lru_cache(maxsize=2)(Tags)


@lru_cache(maxsize=1 << 12)
def _scalars_differ(metadata: MetadataTable, first: str, second: str) -> bool:
    tags = _tags(metadata)
    try:
        return tags.named(first).scalar.excludes(tags.named(second).scalar)
    except Unsupported:
        return False


def _type_tag(instruction: Instruction) -> str | None:
    return instruction.metadata.get("tbaa") if instruction.opcode in ("load", "store") else None


def is_fresh_object(origin: Value) -> bool:
    """An object that nothing but `origin` pointed to when this call began, or when it was allocated."""
    if isinstance(origin, Argument):
        return "noalias" in origin.attributes or "byval" in origin.attributes
    if not isinstance(origin, Instruction):
        return False
    return origin.opcode == "alloca" or (origin.site is not None and "noalias" in origin.site.result)
