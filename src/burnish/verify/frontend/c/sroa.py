"""Scalar replacement of aggregates and promotion to SSA, exact where LLVM's passes only refine.

LLVM gives an unwritten variable whatever value suits it, and drops an access that is out of bounds or of the wrong
type. That would mend a wrong target. Here a variable is promoted only if every access is seen to be valid; it is cut
at the ends of its accesses into slots, each of which starts as an indeterminate value. All others stay in memory.
"""

from collections.abc import Collection, Iterator
from itertools import combinations, pairwise
from math import gcd
from typing import NamedTuple

from burnish.ir.builder import Builder
from burnish.ir.cfg import CFG
from burnish.ir.edit import remove, replace_uses
from burnish.ir.graph import reachable
from burnish.ir.mem2reg import is_lifetime_marker, local_slots, promote
from burnish.ir.model import Function, Instruction
from burnish.ir.tbaa import Tags
from burnish.ir.types import DOUBLE, FLOAT, I8, IntType, StructType, Type, VectorType
from burnish.ir.values import FALSE, TRUE, ConstInt, Poison, Undef, Value, const_int, zero
from burnish.semantics.operations import intrinsic_name
from burnish.verify.frontend.c.checks import PROBE
from burnish.verify.kernel.c_demands import CONSTANT, is_aligned_by_abi_alone

_LARGEST_COPY = 128
#: A larger one stays in memory, where it counts towards the size of the stack frame.
_LARGEST_VARIABLE = 4096
#: The name of what is left of a read whose value must have been set. The kernel takes its detail for an attribute.
SET = "is.set"
_READS = ("load", "copy out")
_Users = dict[Value, list[Instruction]]


class _Access(NamedTuple):
    instruction: Instruction
    #: `load`, `store`, `fill`, `copy in` or `copy out`.
    kind: str
    start: int
    end: int
    #: Of a load or a store.
    type: Type | None = None


class _Slot(NamedTuple):
    start: int
    end: int
    type: Type
    storage: Instruction


def promote_locals(function: Function, registers: Collection[Value], among: Collection[Value] | None = None) -> None:
    """`registers` are the variables whose address is never taken. They start as poison, and the others as undef."""
    # To split one variable turns its copies into loads and stores, after which another may be split.
    pending = [item for item in function.entry.instructions if item.opcode == "alloca" and not item.operands]
    pending = [item for item in pending if among is None or item in among]
    slots: set[Value] = set()
    while True:
        users, claimed, loaded = function.users(), set[Instruction](), dict[Value, Value]()
        for variable in list(pending):
            uses = _Uses(variable, users)
            if claimed.isdisjoint(uses.instructions) and (cut := uses.slots()) is not None:
                claimed.update(uses.instructions)
                loaded.update(_split(uses, cut, variable in registers))
                slots.update(slot.storage for slot in cut)
                pending.remove(variable)
        if not claimed:
            break
        replace_uses(function, loaded)
        remove(claimed)
    promote(CFG(function), {slot: accesses for slot, accesses in local_slots(function).items() if slot in slots})
    _drop_checks_of_set(function)


def _drop_checks_of_set(function: Function) -> None:
    users = function.users()
    unset: list[Value] = [value for value in users if isinstance(value, Undef)]
    suspects = reachable(unset, lambda value: [each for each in users.get(value, ()) if each.opcode != "freeze"])
    checks = [each for each in function.having(("select",)) if each.name.startswith(SET) and each not in suspects]
    replace_uses(function, {each: each.operands[1] for each in checks})
    remove(checks)


class _Uses:
    """All that is done with one variable."""

    def __init__(self, variable: Instruction, users: _Users) -> None:
        assert variable.element_type is not None
        self.variable, self._users, self._module = variable, users, variable.block.function.module
        self._size = self._module.layout.size(variable.element_type)
        self.instructions = [variable]
        self.accesses: list[_Access] = []
        is_small = max(self._size, variable.align) <= _LARGEST_VARIABLE
        self._is_understood = is_small and self._follow(variable, 0, range(self._size))

    def _follow(self, address: Instruction, offset: int, part: range) -> bool:
        """`part` is the bytes of the member or row that the address was made from."""
        for user in self._users.get(address, ()):
            if user in self.instructions:
                return False
            self.instructions.append(user)
            if user.opcode == "getelementptr" and user.element_type:
                step = self._module.layout.constant_offset(user.element_type, user.operands[1:])
                known = len(self.accesses)
                if step is None or not part.start <= offset + step <= part.stop:
                    return False
                if not self._follow(user, offset + step, self._selected(user, offset, step, part)):
                    return False
                if user.detail == CONSTANT and any(each.kind not in _READS for each in self.accesses[known:]):
                    return False
            elif not is_lifetime_marker(user) and not user.name.startswith(PROBE):
                access, align = self._access(user, address, offset)
                if not access or offset not in part or not offset < access.end <= part.stop:
                    return False
                if gcd(self.variable.align, offset) % align:
                    return False
                if isinstance(access.type, VectorType) and align == 16 and is_aligned_by_abi_alone(self.variable):
                    return False
                self.accesses.append(access)
        return True

    def _selected(self, address: Instruction, offset: int, step: int, part: range) -> range:
        outer, index = address.element_type, address.operands[-1]
        if outer is None or len(address.operands) != 3 or not isinstance(index, ConstInt):
            return part
        if isinstance(outer, StructType):
            offset, outer = offset + step, outer.fields[index.value]
        return range(max(offset, part.start), min(offset + self._module.layout.size(outer), part.stop))

    def _access(self, user: Instruction, address: Value, offset: int) -> tuple[_Access | None, int]:
        """With the alignment that it needs."""
        if user.opcode in ("load", "store") and user.operands[-1] is address and not user.flags:
            type = user.type if user.opcode == "load" else user.operands[0].type
            return _Access(user, user.opcode, offset, offset + self._module.layout.store_size(type), type), user.align
        name = intrinsic_name(user)
        if user.site and name in ("memcpy", "memmove", "memset"):
            destination, origin, size, is_volatile = user.arguments
            is_known = name != "memset" or isinstance(origin, ConstInt)
            if isinstance(size, ConstInt) and size.value <= _LARGEST_COPY and is_volatile is FALSE and is_known:
                kind = "fill" if name == "memset" else "copy in" if destination is address else "copy out"
                align = int(user.site.arguments[destination is not address].get("align", 1))
                return _Access(user, kind, offset, offset + size.value), align
        return None, 1

    def slots(self) -> list[_Slot] | None:
        """None if the variable must stay in memory."""
        # Bytes that are only passed through may hold anything, such as a pointer, which a number cannot carry.
        if not self._is_understood or {"copy in", "copy out"} <= {access.kind for access in self.accesses}:
            return None
        cuts = sorted({end for access in self.accesses for end in (access.start, access.end)})
        types = {(start, end): self._slot_type(start, end) for start, end in pairwise(cuts)}
        if None in types.values():
            return None
        builder, name = Builder.before(self.variable), self.variable.name
        named = ((ends, type, f"{name}.at{ends[0]}." if ends[0] else name) for ends, type in types.items() if type)
        return [_Slot(*ends, type, builder.alloca(type, name)) for ends, type, name in named]

    def _slot_type(self, start: int, end: int) -> Type | None:
        accesses = [access for access in self.accesses if access.start < end and start < access.end]
        tags = {Tags(self._module.metadata).named(tag).scalar for tag in _tags(accesses)} if accesses[1:] else ()
        if any(first.excludes(second) for first, second in combinations(tags, 2)):
            return None
        shapes = {(access.start, access.end, access.type) for access in accesses if access.type}
        if all(_is_number(type) for _, _, type in shapes):
            exact = [type for *ends, type in shapes if ends == [start, end]]
            return exact[0] if len(exact) == 1 else IntType(8 * (end - start))
        *ends, type = shapes.pop()
        fills = [access.instruction.arguments[1] for access in accesses if access.kind == "fill"]
        return type if not shapes and ends == [start, end] and set(fills) <= {zero(I8)} else None


def _tags(accesses: list[_Access]) -> set[str]:
    return {access.instruction.metadata.get("tbaa", "") for access in accesses if access.type} - {""}


def _is_number(type: Type) -> bool:
    """Whether a value is just its bytes, so that it can be cut and joined."""
    return type in (FLOAT, DOUBLE) or (isinstance(type, IntType) and type.bits % 8 == 0)


def _split(uses: _Uses, slots: list[_Slot], is_register: bool) -> Iterator[tuple[Value, Value]]:
    """Adds the accesses to the slots, and gives each old load with its new value."""
    # A character whose address is taken may be read before it is written, and then has some value (C11 6.2.6.1p5).
    characters = {access.start for access in uses.accesses if access.kind == "load" and access.type is I8}
    starts = [item for item in uses.instructions if intrinsic_name(item) == "lifetime.start"]
    for builder in map(Builder.before, starts or [uses.variable]):
        for slot in slots:
            value: Value = Poison(slot.type) if is_register else Undef(slot.type)
            is_frozen = slot.start in characters and not is_register
            builder.store(builder.freeze(value) if is_frozen else value, slot.storage)
    for access in uses.accesses:
        item, builder = access.instruction, Builder.before(access.instruction)
        parts = [slot for slot in slots if access.start <= slot.start < access.end]
        if access.kind == "load":
            value = _joined(builder, access, parts)
            if "noundef" in item.metadata and not is_register:
                value = builder.insert(Instruction("select", value.type, [TRUE, value, value], SET, detail="noundef"))
            yield item, value
            continue
        for slot in parts:
            if access.kind == "store":
                builder.store(_part(builder, access, slot), slot.storage)
            elif access.kind == "fill":
                byte, size = item.arguments[1], slot.end - slot.start
                assert isinstance(byte, ConstInt)
                bits = const_int(IntType(8 * size), int.from_bytes(bytes([byte.value]) * size))
                builder.store(_as(builder, bits, slot.type) if byte.value else zero(slot.type), slot.storage)
            else:
                other, offset = item.arguments[access.kind == "copy in"], slot.start - access.start
                assert item.site is not None
                align = gcd(int(item.site.arguments[access.kind == "copy in"].get("align", 1)), offset)
                other = builder.address(I8, other, offset) if offset else other
                if access.kind == "copy in":
                    builder.store(builder.load(slot.type, other, align), slot.storage)
                else:
                    builder.store(builder.load(slot.type, slot.storage), other, align)


def _as(builder: Builder, value: Value, type: Type) -> Value:
    return value if value.type is type else builder.cast("bitcast", value, type)


def _shift(builder: Builder, access: _Access, slot: _Slot) -> int:
    """The position of a slot's lowest bit in the value of an access."""
    return 8 * (access.end - slot.end if builder.function.module.layout.big_endian else slot.start - access.start)


def _part(builder: Builder, access: _Access, slot: _Slot) -> Value:
    value = access.instruction.operands[0]
    if (slot.start, slot.end) != (access.start, access.end):
        value = _as(builder, value, IntType(8 * (access.end - access.start)))
        value = builder.binary("lshr", value, shift) if (shift := _shift(builder, access, slot)) else value
        value = builder.cast("trunc", value, IntType(8 * (slot.end - slot.start)))
    return _as(builder, value, slot.type)


def _joined(builder: Builder, access: _Access, slots: list[_Slot]) -> Value:
    whole: Value | None = None
    for slot in slots:
        part: Value = builder.load(slot.type, slot.storage)
        if slots[1:]:
            part = _as(builder, part, IntType(8 * (slot.end - slot.start)))
            part = builder.cast("zext", part, IntType(8 * (access.end - access.start)))
            part = builder.binary("shl", part, shift) if (shift := _shift(builder, access, slot)) else part
        whole = builder.binary("or", whole, part) if whole else part
    assert whole is not None
    return _as(builder, whole, access.instruction.type)
