"""What C demands of a function beyond its IR. Each demand is a predicate that the source may assume.

The target must show that a demand is plainly met, or else that the source makes it too, of the same values. The
predicate is uninterpreted, so a source that breaks the rule excuses just that breach, and nothing else.

The front end marks what only the syntax shows. The rules on pointers are found here, once helpers are inlined.
"""

from collections.abc import Iterator, Sequence, Set
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from burnish.analysis.capture import captures, derived_from, is_captured, underlying_objects
from burnish.errors import Unsupported
from burnish.ir.cfg import CFG
from burnish.ir.graph import reachable
from burnish.ir.model import Function, Instruction, is_instruction
from burnish.ir.types import I8, I64, PTR, ArrayType, StructType, Type, VectorType
from burnish.ir.values import NULL, ConstExpr, ConstInt, Poison, Symbol, Value, const_int
from burnish.semantics.effects import effects_of
from burnish.semantics.libcall_types import State
from burnish.semantics.libcalls import library_function
from burnish.semantics.operations import intrinsic_name

#: The names of the front end's instructions start so.
CHECK = "iso.c"
#: A mark is a run of unused comparisons, one for each value. The `detail` of each but the last is this.
CONTINUED = "continued"
#: That of the last is one of these words, and then a key.
TIMED, TIMELESS, UNLESS, WHOLE = "timed", "timeless", "unless", "whole"
#: Or one of these: a pointer must have the type that the key names, or it is known to.
CLAIMED, KNOWN = "claimed", "known"
#: The `detail` of an address that leads to a `const` local. With any other, it leads to a part of a static variable.
CONSTANT = "const"
#: The `detail` of a local array has this if it states its alignment.
ALIGNED = " aligned"
#: With the key of a claim after it, the key of a mark on a pointer to which a variable of that type is copied.
COPY_OF = "copy of"

_MOVED = "what C leaves undefined or unspecified here may happen where it does not in the source"
_STRAYS = "a pointer may leave the member or row that it was made from"
_MISTYPED = "a pointer that is converted or called may point to another type, or be misaligned"
_NO_LENGTH = const_int(I64, 0)


class Test(Enum):
    """What meets a demand, whatever the source does."""

    NONE = auto()
    #: Its first value is true.
    TRUTH = auto()
    NULL = auto()
    #: Its values are a pointer, a length, and the start and size of the part that must hold those bytes.
    FITS = auto()
    SAME_OBJECT = auto()
    ALIVE = auto()


class Demand(NamedTuple):
    key: object
    reason: str
    values: Sequence[Value] = ()
    test: Test = Test.NONE
    #: Whether the source must make it between the same two events.
    is_timed: bool = False


#: Each is made before its instruction runs, or after if that gives one of its values.
Demands = dict[Instruction, list[Demand]]
_Found = Iterator[tuple[Instruction, Demand]]


def is_mark(item: Instruction) -> bool:
    return item.opcode in ("icmp", "fcmp") and bool(item.detail)


def demands_of(source: CFG, target: CFG) -> Demands:
    """Of both sides. The source's are only those that may serve the target."""
    old, new = list(_all(source, is_source=True)), list(_all(target, is_source=False))
    keys, found = {demand.key for _, demand in new}, Demands()
    for item, demand in (each for each in (*old, *new) if each[1].key in keys):
        found.setdefault(item, []).append(demand)
    return found


class _Mark(NamedTuple):
    item: Instruction
    kind: str
    key: str
    values: list[Value]


def _all(cfg: CFG, is_source: bool) -> _Found:
    marks = list(_marks(cfg.function))
    known = [each for each in marks if each.kind == KNOWN]
    claims = [each for each in marks if each.kind == CLAIMED and (is_source or not _is_vouched(cfg, each, known))]
    for item, _, key, values in claims:
        yield item, Demand((key, values[0].type), _MISTYPED, values, Test.NULL if values[0].type is PTR else Test.NONE)
        if is_source:
            yield item, Demand((f"{COPY_OF} {key}", values[0].type), _MOVED, values)
    parts = _Parts(cfg)
    yield from _marked(marks)
    yield from parts.demands()
    yield from parts.steps({each.values[0] for each in claims}, is_source)
    yield from _comparisons(cfg)
    yield from _locals(cfg, is_source)
    yield from _declared_types(cfg.function, claims)
    yield from _stack_blocks(cfg.function, is_source)
    yield from _member_stores(cfg.function)
    yield from _uses_of_dead(cfg, is_source)


def _marks(function: Function) -> Iterator[_Mark]:
    values: list[Value] = []
    for item in filter(is_mark, function.instructions()):
        values.append(item.operands[0])
        if item.detail != CONTINUED:
            kind, _, key = item.detail.partition(" ")
            yield _Mark(item, kind, key, values)
            values = []


def _marked(marks: list[_Mark]) -> _Found:
    for item, kind, key, values in marks:
        if kind == WHOLE:
            rest = item.block.instructions[item.block.instructions.index(item) :]
            if key not in (item.block.function.name, next(each for each in rest if not is_mark(each)).callee):
                raise Unsupported(f"inlining @{key}, of which C demands more than its IR shows")
        elif kind in (TIMED, TIMELESS, UNLESS):
            test = Test.TRUTH if kind == UNLESS else Test.NONE
            yield item, Demand((key, *(each.type for each in values)), _MOVED, values, test, kind == TIMED)


def _is_vouched(cfg: CFG, claim: _Mark, known: list[_Mark]) -> bool:
    """Whether each pointer that it may be has had that type already, or is a new block."""
    facts = {each.values[0] for each in known if each.key == claim.key and cfg.is_available(each.item, claim.item)}

    def choices(pointer: Value) -> list[Value]:
        # The phi of a loop may hold a value of an earlier iteration, in which the fact was not reached.
        is_choice = is_instruction(pointer, "select") or (
            is_instruction(pointer, "phi") and not _is_loop_carried(cfg, pointer)
        )
        return derived_from(pointer) if is_choice and pointer not in facts else []

    def is_sure(pointer: Value) -> bool:
        row = library_function(pointer) if is_instruction(pointer, "call") else None
        return pointer in facts or pointer is NULL or bool(row and row.allocation)

    return all(is_sure(each) for each in reachable(claim.values, choices) if not choices(each))


def _is_loop_carried(cfg: CFG, phi: Instruction) -> bool:
    return any(header is phi.block for _, header in cfg.retreating_edges)


def _is_own_use(item: Instruction) -> bool:
    """Whether it is the program's, and no check, mark or lifetime marker."""
    return not item.name.startswith(CHECK) and not (intrinsic_name(item) or "").startswith("lifetime.")


def _accessed(item: Instruction) -> dict[Value, Value]:
    """Each pointer through which it accesses a known number of bytes, with that number."""
    effects = effects_of(item)
    return {each.pointer: each.size for each in (*effects.reads, *effects.writes) if isinstance(each.size, Value)}


class _Parts:
    """A pointer to a member or into a row stays within it (C11 6.5.6p8), wherever it is copied or passed to."""

    def __init__(self, cfg: CFG) -> None:
        self._cfg, self._layout, self._users = cfg, cfg.function.module.layout, cfg.function.users()
        stored = (store.operands[0] for store in cfg.function.having(("store",)))
        self._may_reload = any(self._size(each) is not None for value in stored for each in self._history(value))

    def _size(self, pointer: Value) -> int | None:
        """Of the part that this very address selects."""
        if not is_instruction(pointer, "getelementptr") or len(pointer.operands) != 3:
            return None
        outer, (base, _, index) = pointer.element_type, pointer.operands
        if isinstance(outer, StructType) and isinstance(index, ConstInt):
            return self._layout.size(outer.fields[index.value]) or None
        base = base.operands[0] if is_instruction(base, "getelementptr") and base.detail == CONSTANT else base
        if not isinstance(outer, ArrayType) or (self._declared_type(base) is outer and not pointer.detail):
            return None
        return self._layout.size(outer) if outer.count or pointer.detail else None

    def _declared_type(self, base: Value) -> Type | None:
        if isinstance(base, Symbol) and (variable := self._cfg.function.module.variables.get(base.name)):
            return variable.definition.value_type
        return base.element_type if is_instruction(base, "alloca") else None

    def _history(self, pointer: Value) -> set[Value]:
        """All that it is derived from, back to the addresses that select a part."""
        return reachable([pointer], lambda each: derived_from(each) if self._size(each) is None else ())

    def demands(self) -> _Found:
        for item in filter(_is_own_use, self._cfg.function.instructions()):
            accessed = _accessed(item)
            for pointer, length in accessed.items():
                yield from self._fitting(item, pointer, length, pointer)
            if item.opcode == "getelementptr" and (size := self._size(item)) is not None and not item.detail:
                base = item.operands[0]
                yield from self._fitting(item, self._start(item), const_int(I64, size), base)
            elif item.opcode == "getelementptr" and not item.detail:
                if not any(item in _accessed(user) for user in self._users.get(item, ())):
                    yield from self._fitting(item, item, _NO_LENGTH, item)
            elif pair := _subtracted(item):
                yield from self._fitting(item, pair[0], _NO_LENGTH, pair[1])
                yield from self._fitting(item, pair[1], _NO_LENGTH, pair[0])
            elif item.site or item.opcode in ("store", "ret"):
                yield from self._handed_over(item, accessed)

    def steps(self, converted: Set[Value], is_source: bool) -> _Found:
        """A converted pointer may lead to just the first member of a struct (C11 6.7.2.1p15).

        So the target steps from one of those only to where the source does. The source vouches for all its pointers.
        """
        for item in filter(_is_own_use, self._cfg.function.having(("load", "store", "getelementptr"))):
            if item.opcode == "getelementptr" and self._size(item) is None:
                continue
            pointer = item.operands[-1 if item.opcode == "store" else 0]
            history = self._history(pointer)
            addresses = [each for each in history if is_instruction(each, "getelementptr")]
            strides = {each.element_type for each in addresses if len(each.operands) == 2} - {I8}
            is_recast = any(strides - {type} for type in map(self._declared_type, history) if _is_named_struct(type))
            may_stray = is_recast or (strides and not converted.isdisjoint(history))
            if (strides or not addresses) if is_source else may_stray:
                yield item, Demand("stepped", _STRAYS, [pointer])

    @staticmethod
    def _start(part: Instruction) -> Value:
        return part if isinstance(part.element_type, StructType) else part.operands[0]

    @staticmethod
    def _may_be_whole(history: set[Value]) -> bool:
        """Whether some path gives a pointer that is made from no part, and so is free to go further."""
        return any(not derived_from(each) and not isinstance(each, Poison) and each is not NULL for each in history)

    def _only_start(self, history: set[Value], item: Instruction) -> Value | None:
        """That of its part, if there is no other that the pointer may be from, and the start is known here."""
        parts = self._parts(history)
        if len(parts) != 1 or self._may_be_whole(history):
            return None
        start = self._start(parts[0])
        loop = self._cfg.loop_of.get(start.block) if isinstance(start, Instruction) else None
        return start if self._cfg.is_available(start, item) and (loop is None or item.block in loop) else None

    def _handed_over(self, item: Instruction, accessed: dict[Value, Value]) -> _Found:
        """Nothing says how far other code goes, so the source must hand over the same part."""
        place = item.operands[1:] if item.opcode == "store" else []
        for index, pointer in enumerate(item.operands[:1] if place else item.operands):
            if (place or pointer not in accessed) and (parts := self._parts(history := self._history(pointer))):
                start, shape = self._only_start(history, item), self._shape(parts)
                key = "handed over", item.opcode, index, shape, self._may_be_whole(history)
                yield item, Demand(key, _STRAYS, [pointer, start or pointer, *place], is_timed=_is_event(item))
                yield from self._merged(history) if start is None else ()

    def _merged(self, history: set[Value]) -> _Found:
        """Where a choice is made among parts, the source must choose the same."""
        for phi in (each for each in history if is_instruction(each, "phi")):
            for pointer, block in zip(phi.operands, phi.targets, strict=True):
                if start := self._only_start(own := self._history(pointer), block.terminator):
                    yield block.terminator, Demand(("merged", self._shape(self._parts(own))), _STRAYS, [pointer, start])

    def _parts(self, history: set[Value]) -> list[Instruction]:
        return [each for each in history if is_instruction(each, "getelementptr") and self._size(each) is not None]

    def _shape(self, parts: list[Instruction]) -> frozenset[object]:
        return frozenset((self._size(each), each.detail) for each in parts)

    def _fitting(self, item: Instruction, pointer: Value, length: Value, origin: Value) -> _Found:
        """That these bytes lie in the part from which `origin` was made."""
        history = self._history(origin)
        parts = self._parts(history)
        is_moved = any(is_instruction(each, "getelementptr") and each not in parts for each in history)
        if self._may_reload and (is_moved or item.site) and any(is_instruction(each, "load") for each in history):
            yield item, Demand("reloaded", _STRAYS, [pointer, length])
        is_selected = pointer is origin or self._size(item) is not None
        if is_selected and not is_moved and all(self._has_room(each, length, each is origin) for each in parts):
            return
        if start := self._only_start(history, item):
            values = [pointer, length, start, const_int(I64, self._size(parts[0]) or 0)]
            yield item, Demand(("fits", parts[0].detail), _STRAYS, values, Test.FITS)
        elif parts:
            yield item, Demand(("chosen", self._shape(parts)), _STRAYS, [pointer, length])
            yield from self._merged(history)

    def _has_room(self, part: Instruction, length: Value, is_direct: bool) -> bool:
        """The front end has checked the index of an element that is used at once."""
        outer, index, size = part.element_type, part.operands[2], self._size(part) or 0
        if isinstance(outer, ArrayType):
            step = self._layout.size(outer.element)
            if isinstance(index, ConstInt):
                size -= index.value * step
            else:
                size = step if is_direct and outer.count > 1 else -1
        return isinstance(length, ConstInt) and length.value <= size


def _is_named_struct(type: Type | None) -> bool:
    """One without a name has the shape of an initialiser, which may be an array's."""
    return isinstance(type, StructType) and bool(type.name)


def _subtracted(item: Instruction) -> list[Value]:
    """The two pointers, if it is their difference. Clang names that so."""
    if item.opcode != "sub" or not item.name.startswith("sub.ptr.sub"):
        return []
    casts = [each if isinstance(each, Instruction | ConstExpr) else None for each in item.operands]
    return [each.operands[0] if each else NULL for each in casts]


def _comparisons(cfg: CFG) -> _Found:
    """Pointers that meet in `<` or `-` point into one object (C11 6.5.6p9, 6.5.8p5)."""
    reason = "it orders or subtracts pointers that may point into different objects"
    for item in filter(_is_own_use, cfg.function.having(("icmp", "sub"))):
        is_ordering = item.opcode == "icmp" and item.predicate not in ("eq", "ne") and item.operands[0].type is PTR
        pair = item.operands if is_ordering else _subtracted(item)
        if item.opcode == "icmp" and not is_ordering and NULL not in item.operands and _has_literal(item):
            yield item, Demand("literal", "it compares the address of a string literal", item.operands)
        if len({each for pointer in pair for each in underlying_objects(pointer)}) > 1:
            yield item, Demand("related", reason, pair, Test.SAME_OBJECT)


def _has_literal(comparison: Instruction) -> bool:
    """Equal literals may or may not be one object (C11 6.4.5p7)."""
    objects = (each for pointer in comparison.operands if pointer.type is PTR for each in underlying_objects(pointer))
    return any(isinstance(each, Symbol) and each.name.startswith(".str") for each in objects)


def _may_end_object(item: Instruction) -> bool:
    callee = _known_callee(item)
    return _may_end_object_within(callee) if callee else _may_itself_end_object(item)


def _known_callee(item: Instruction) -> Function | None:
    """A compiler may call the external definition in place of an `inline` one."""
    callee = item.block.function.module.functions.get(item.callee or "")
    if not callee or not callee.is_definition:
        return None
    return None if callee.is_interposable or "available_externally" in callee.keywords else callee


@lru_cache(maxsize=1 << 10)
def _may_end_object_within(function: Function) -> bool:
    """Or within a function that it calls. Their own locals count only if a pointer to one may outlast it."""
    reached = [function]
    for each in map(_as_written, reached):
        items = [item for item in each.instructions() if intrinsic_name(item) != "lifetime.end"]
        if any(not _known_callee(item) and _may_itself_end_object(item) for item in items):
            return True
        users = each.users()
        if any(is_captured(local, users) for local in each.having(("alloca",))):
            return True
        reached += [callee for callee in dict.fromkeys(map(_known_callee, items)) if callee and callee not in reached]
    return False


def _as_written(function: Function) -> Function:
    """Without the front end's checks, which take long to add."""
    if function.text is None:
        return function
    heading = function.module, function.name, function.result_type, function.arguments
    return Function(*heading, is_definition=True, text=function.text)


def _may_itself_end_object(item: Instruction) -> bool:
    if row := library_function(item):
        return bool(row.runs_other_code or row.deallocation or (State.HEAP in row.writes and _is_given_pointer(item)))
    if name := intrinsic_name(item):
        return name in ("lifetime.end", "stackrestore")
    # An atomic write may let another thread free it.
    is_atomic = item.opcode in ("atomicrmw", "cmpxchg") or (item.opcode == "store" and "atomic" in item.flags)
    return is_atomic or (bool(item.site) and effects_of(item).writes_memory)


def _is_given_pointer(call: Instruction) -> bool:
    return any(each.type is PTR for each in call.arguments)


def _uses_of_dead(cfg: CFG, is_source: bool) -> _Found:
    """Not even the value of a pointer is used once its object has died (C11 6.2.4p2).

    The target's accesses are checked anyway, and its arguments and results are the source's.
    """
    ending = [block for block in cfg.order if not is_source and any(map(_may_end_object, block.instructions))]
    later = reachable([each for block in ending for each in block.successors], lambda block: block.successors)
    users = cfg.function.users()
    for block in cfg.order:
        may_be_dead, pending = is_source or block in later, dict[Value, Instruction]()
        for item in block.instructions:
            is_use = item.opcode in ("icmp", "ptrtoint", "getelementptr", "store") and not is_mark(item)
            if may_be_dead and (is_use or (is_source and (item.site or item.opcode == "ret") and _is_own_use(item))):
                used = item.operands[:1] if item.opcode == "store" else item.operands
                pending |= {_base(each): item for each in used if each.type is PTR and _base(each) not in pending}
            is_read = item.opcode == "load" and item.type is PTR and "noundef" in item.metadata
            if is_read and (is_source or (may_be_dead and not users.get(item))):
                yield item, _alive(item)
            if item.opcode in ("load", "store") and not is_source and not item.flags:
                pending.pop(_base(item.operands[-1]), None)
            if item.is_terminator or _is_event(item):
                for base, user in pending.items():
                    if not isinstance(base, Symbol) and base is not NULL:
                        yield user, _alive(next(each for each in user.operands if _base(each) is base))
                may_be_dead, pending = may_be_dead or _may_end_object(item), {}


def _is_event(item: Instruction) -> bool:
    if item.opcode == "store":
        return "atomic" in item.flags
    return intrinsic_name(item) != "assume" and not effects_of(item).is_removable


def _alive(pointer: Value) -> Demand:
    return Demand("alive", "it uses the value of a pointer whose object may have died", [pointer], Test.ALIVE)


def _base(pointer: Value) -> Value:
    while is_instruction(pointer, "getelementptr"):
        pointer = pointer.operands[0]
    return pointer


def _locals(cfg: CFG, is_source: bool) -> _Found:
    """A `const` local is never written, and a block's variable is another object in each iteration (C11 6.2.4p6)."""
    users = cfg.function.users()

    def derivatives(pointer: Value) -> list[Instruction]:
        """A function of the library may return a pointer into its argument."""
        own = users.get(pointer, ())
        return [user for user in own if pointer in derived_from(user) or (user.type is PTR and library_function(user))]

    def uses(origin: Value) -> list[tuple[Instruction, Value]]:
        derived = reachable([origin], derivatives)
        return [(user, each) for each in derived for user in users.get(each, ()) if _is_own_use(user)]

    for address in (each for each in cfg.function.having(("getelementptr",)) if each.detail == CONSTANT):
        for user, pointer in uses(address):
            is_written = any(each.pointer is pointer for each in effects_of(user).writes)
            if is_written or (_may_keep(user, pointer) and not effects_of(user).is_read_only):
                yield user, Demand(CONSTANT, "a `const` local may be written", [pointer], is_timed=True)
    starts = (call for call in cfg.function.having(("call",)) if intrinsic_name(call) == "lifetime.start")
    for start in (each for each in starts if each.block in cfg.loop_of):
        reason = "the address of a block's variable may be used in a later iteration"
        for user, pointer in uses(start.arguments[-1]):
            is_carried = user.opcode == "phi" and not cfg.is_available(start, user)
            if is_carried or (user.opcode == "store" and user.operands[0] is pointer):
                yield start, Demand(("carried", is_source), reason)
            elif _may_keep(user, pointer):
                yield user, Demand("renewed", reason, [pointer], is_timed=True)


def _declared_types(function: Function, claims: list[_Mark]) -> _Found:
    """Other code, and a converted pointer, may rely on the type of a local (C11 6.5p6), which is its `detail`."""
    reason = "a local whose address is converted or handed over has another type"
    uses = [(each.item, each.values[0]) for each in claims]
    for item in function.having(("call", "store")):
        uses += [(item, each) for each in item.operands if each.type is PTR and _may_keep(item, each)]
    uses += _uses_of_alignment(function)
    for item, pointer in uses:
        if types := frozenset(each.detail for each in underlying_objects(pointer) if is_instruction(each, "alloca")):
            yield item, Demand(("declared", types), reason, [pointer])


def is_aligned_by_abi_alone(local: Value) -> bool:
    """Clang aligns each local array of 16 bytes or more to 16, as the ABI of x86-64 says. GCC need not."""
    if not is_instruction(local, "alloca") or local.element_type is None or ALIGNED in local.detail:
        return False
    return local.align == 16 > local.block.function.module.layout.alignment(local.element_type)


def _uses_of_alignment(function: Function) -> Iterator[tuple[Instruction, Value]]:
    for item in filter(_is_own_use, function.having(("load", "store", "ptrtoint"))):
        pointer, type = item.operands[-1], item.operands[0].type if item.opcode == "store" else item.type
        is_number = item.opcode == "ptrtoint" and not item.name.startswith("sub.ptr")
        is_aligned = isinstance(type, VectorType) and item.align == 16
        if (is_number or is_aligned) and any(map(is_aligned_by_abi_alone, underlying_objects(pointer))):
            yield item, pointer


def _stack_blocks(function: Function, is_source: bool) -> _Found:
    """An `alloca` whose size has turned out constant passes for a variable, though no frame was measured with it."""
    for item in function.having(("alloca",)):
        if item.operands and (is_source or isinstance(item.operands[0], ConstInt)):
            yield item, Demand(("stack", item.element_type), "it takes another block from the stack", item.operands)


def _may_keep(user: Instruction, pointer: Value) -> bool:
    """The library's functions keep only what their rows say."""
    if (row := library_function(user)) and not row.runs_other_code:
        return any(getattr(each, "is_captured", False) for each in row.parameters)
    is_copy = user.site and all(
        "byval" in passed for each, passed in zip(user.arguments, user.site.arguments, strict=True) if each is pointer
    )
    return not is_copy and not intrinsic_name(user) and captures(user, pointer)


def _member_stores(function: Function) -> _Found:
    """A store to a member leaves the padding of its struct unspecified (C11 6.2.6.1p6)."""
    users, size = function.users(), function.module.layout.size
    for store in function.having(("store",)):
        value, address = store.operands
        padded = [address] if is_instruction(value, "or") and value.name.startswith("bf.set") else []
        while len(steps := set(derived_from(address))) == 1 and isinstance(address, Instruction):
            struct, address = address.element_type, steps.pop()
            if isinstance(struct, StructType) and size(struct) > sum(map(size, struct.fields)):
                padded.append(address)
        if padded and (not is_instruction(address, "alloca") or is_captured(address, users)):
            reason = "a store to a member leaves the padding beside it unspecified"
            yield store, Demand("padding", reason, store.operands[1:], is_timed=True)
