"""Puts each hazard into the IR, as the marks that `kernel/c_demands.py` reads. Locals are still in memory."""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from burnish.ir.builder import Builder
from burnish.ir.cfg import CFG
from burnish.ir.graph import reachable
from burnish.ir.metadata import MetadataTable
from burnish.ir.model import Function, Instruction, is_instruction
from burnish.ir.types import I1, I8, I32, PTR, ArrayType, FloatType, IntType, PointerType, VectorType
from burnish.ir.values import NULL, TRUE, Constant, ConstInt, Symbol, Value, const_int
from burnish.semantics.operations import intrinsic_name
from burnish.verify.frontend.c.aliasing import probe, punned_accesses, retag
from burnish.verify.frontend.c.checks import underlying_object
from burnish.verify.frontend.c.hazards import Hazard, Kind, Site
from burnish.verify.frontend.c.lifetimes import LITERAL, declarations
from burnish.verify.kernel.c_demands import (
    ALIGNED,
    CHECK,
    CLAIMED,
    CONSTANT,
    CONTINUED,
    KNOWN,
    TIMED,
    TIMELESS,
    UNLESS,
    WHOLE,
)

#: Those of the instruction that a site stands for. Of the kinds that are not listed, it is a call.
_OPCODES: dict[Kind, tuple[str, ...]] = {
    **dict.fromkeys([Kind.READ, Kind.TYPED_READ, Kind.SET], ("load",)),
    Kind.WRITE: ("store", "call"),
    Kind.TYPED_WRITE: ("store",),
    Kind.BACKWARD: ("sub",),
    Kind.SIGNED: ("add", "sub", "mul", "shl"),
}
#: These add to an access, if there is one.
_OF_ACCESS = (Kind.TYPED_READ, Kind.TYPED_WRITE, Kind.SET)
_OF_RESULT = (Kind.VALUE, Kind.CLAIM, Kind.FACT)
_WORDS = {Kind.CLAIM: CLAIMED, Kind.CALLEE: CLAIMED, Kind.FACT: KNOWN}


class Marks(NamedTuple):
    """What is to be marked in one function."""

    hazards: Sequence[Hazard]
    #: By the number of each line of the function, its offset in the preprocessed text.
    lines: Mapping[int, int]
    #: Where the locals whose address is taken are declared, by their names.
    declarations: Mapping[str, Sequence[range]]
    #: Their types, likewise, and that of the compound literals.
    types: Mapping[str, str]


class _Place(NamedTuple):
    site: Site
    item: Instruction
    #: None if the expression has left no instruction, so that `item` is the first of its statement.
    values: list[Value] | None


class _Positions:
    def __init__(self, offsets: Mapping[Instruction, int]) -> None:
        self._items, self._sorted = list(offsets), sorted((at, order) for order, at in enumerate(offsets.values()))
        self._orders: dict[Value, int] = {item: order for order, item in enumerate(offsets)}

    def within(self, span: range) -> list[Instruction]:
        """In the order of the function."""
        first, last = (bisect_left(self._sorted, (end, 0)) for end in (span.start, span.stop))
        return [self._items[order] for order in sorted(order for _, order in self._sorted[first:last])]

    def of_expression(self, site: Site) -> list[Instruction]:
        """Without those of the subscripts and calls around it, which follow their first operands."""
        own = [item for item in self.within(site.expression) if not item.is_terminator]
        subscripts = [each for each in own if each.name.startswith("arrayidx")]
        calls = [each for each in own if each.site and not each.callee]
        for kind, items in (("ArraySubscriptExpr", subscripts), ("CallExpr", calls)):
            for outer in items[::-1][: site.outer.count(kind)]:
                last = self._orders.get(outer.operands[0], self._orders[outer] - 1)
                own = [each for each in own if self._orders[each] <= last]
        return own


def mark_hazards(function: Function, marks: Marks, registers: Collection[Value]) -> None:
    metadata, offsets = function.module.metadata, dict[Instruction, int]()
    for item in (each for each in function.instructions() if "dbg" in each.metadata and not _is_added(each)):
        location = metadata[item.metadata["dbg"]]
        if location.number("line") in marks.lines:
            offsets[item] = marks.lines[location.number("line")] + location.number("column") - 1
    cfg = CFG(function)
    found = partial(_places, cfg, _Positions(offsets), registers)
    placed = [(hazard, [place for site in hazard.sites for place in found(site)]) for hazard in marks.hazards]
    # To mark one hazard adds instructions, which are not to be taken for another's.
    placed = [(hazard, list(_joined(each, cfg)) if hazard.sites[1:] else each) for hazard, each in placed]
    for hazard, places in placed:
        for place in places:
            _mark_place(hazard, place)
    _mark_constants(function, marks.declarations, offsets)
    mark_puns(function)
    _mark_types(function, marks.types)


def _mark_types(function: Function, types: Mapping[str, str]) -> None:
    metadata, declared = function.module.metadata, declarations(function)
    for variable in function.having(("alloca",)):
        if variable.name.startswith(LITERAL):
            variable.detail = types[LITERAL]
        elif variable in declared:
            _, node = declared[variable]
            variable.detail = types.get(metadata[node].string("name"), "")
            if isinstance(variable.element_type, ArrayType) and _states_alignment(metadata, node):
                variable.detail += ALIGNED


def _states_alignment(metadata: MetadataTable, name: str) -> bool:
    """Of a variable or a type: it does so itself, or by a typedef or the type of its elements."""
    fields = metadata[name].fields
    inner = fields.get("type") or fields.get("baseType", "")
    is_held = inner in metadata and fields.get("tag") != "DW_TAG_pointer_type"
    return "align" in fields or (is_held and _states_alignment(metadata, inner))


def mark_puns(function: Function) -> None:
    for access, key in punned_accesses(function):
        _mark(Builder.before(access), f"{TIMED} {key}", [each for each in access.operands[-1:] if not _is_local(each)])


def _is_added(item: Instruction) -> bool:
    return item.name.startswith(CHECK) or (item.callee or "").startswith(("llvm.assume", "llvm.lifetime."))


def _places(cfg: CFG, positions: _Positions, registers: Collection[Value], site: Site) -> Iterator[_Place]:
    """Clang emits operands first, so an expression's own instruction is the last of its kind that lies within it."""
    statement = [] if site.kind in _OF_ACCESS else positions.within(site.statement)
    own = positions.of_expression(site)
    if site.kind not in _OF_RESULT:
        own = [item for item in own if item.opcode in _OPCODES.get(site.kind, ("call",))]
    if site.kind is Kind.FUNCTION:
        yield _Place(site, cfg.function.entry.terminator, None)
    elif site.kind in (Kind.PART, Kind.FUNCTION_ADDRESS):
        yield from (_Place(site, item, None) for item in statement)
    elif own:
        # The last may be a conversion of the value, or a choice by it, so the mark has all that lead there.
        earlier = own[:-1] if site.kind is Kind.VALUE and site.outer else []
        items = [*(each for each in earlier if cfg.is_available(each, own[-1])), own[-1]]
        values = (each for item in items for each in _values(item, site.kind))
        yield _Place(site, own[-1], [each for each in values if each not in registers])
    elif first := next((item for item in statement if item.opcode != "phi"), None):
        yield _Place(site, first, None)


def _values(item: Instruction, kind: Kind) -> list[Value]:
    if kind in _OF_RESULT:
        result = item.operands[0] if item.opcode == "store" else item
        # A mark would keep a local in memory, and the key says enough of it.
        return [result] if _is_scalar(result) and not _is_local(result) else []
    if kind is Kind.CALLEE:
        return item.operands[:1]
    return list(filter(_is_scalar, item.operands[bool(item.callee) :] if item.site else item.operands[-1:]))


def _joined(places: list[_Place], cfg: CFG) -> Iterator[_Place]:
    """Of two evaluations, it matters which one meets which. So the later has the earlier's values and result too."""
    for own in places:
        earlier = (each for each in places if each.item is not own.item and cfg.is_available(each.item, own.item))
        more = [value for each in earlier for value in (*(each.values or ()), each.item) if _is_scalar(value)]
        yield own if own.values is None else own._replace(values=own.values + more)


def _is_scalar(value: Value) -> bool:
    return isinstance(value.type, IntType | FloatType | PointerType)


def _is_local(pointer: Value) -> bool:
    """Whether it is a constant place in a local."""
    while is_instruction(pointer, "getelementptr") and all(isinstance(each, ConstInt) for each in pointer.operands[1:]):
        pointer = pointer.operands[0]
    return is_instruction(pointer, "alloca")


def _mark_place(hazard: Hazard, place: _Place) -> None:
    (site, item, values), function = place, place.item.block.function
    if site.kind is Kind.FUNCTION:
        _mark(Builder.before(item), f"{WHOLE} {function.name}", [])
    elif site.kind is Kind.PART:
        _narrow(item, site, hazard.key)
    elif site.kind is Kind.FUNCTION_ADDRESS:
        for symbol in (each for each in item.operands if isinstance(each, Symbol) and _is_named(each, site.symbol)):
            _mark(Builder.at_start(function.entry), f"{KNOWN} {hazard.key}", [symbol])
    elif site.kind in (Kind.NULL_ARGUMENT, Kind.SAME_ARGUMENTS) and values is not None:
        _mark_arguments(item, site.kind, hazard.key)
    elif site.kind is Kind.ZERO_ARGUMENT and values:
        builder = Builder.before(item)
        _mark(builder, f"{UNLESS} {hazard.key}", [builder.icmp("ne", values[0], 0)])
    elif site.kind is Kind.BACKWARD and values:
        builder = Builder.before(item)
        _mark(builder, f"{UNLESS} {hazard.key}", [builder.icmp("sge", values[0], 0)])
    elif site.kind is Kind.SET:
        item.metadata = {**item.metadata, "noundef": function.module.metadata.add("!{}")}
    elif site.kind in _OF_ACCESS:
        earlier = item.block.instructions[: item.block.instructions.index(item)] if item.opcode == "store" else []
        loads = [each for each in earlier if each.opcode == "load" and each.operands[0] is item.operands[-1]]
        for access in (item, *loads[-1:]):
            retag(access, hazard.key)
    elif site.kind is Kind.COPY_OUT and values and intrinsic_name(item) == "memcpy":
        probe(Builder.before(item), item.arguments[1], hazard.key)
    elif site.kind is Kind.COPY_IN and values and intrinsic_name(item) == "memcpy":
        probe(Builder.after(item), item.arguments[0], hazard.key)
    elif site.kind is Kind.SIGNED and isinstance(item.type, VectorType) and values is not None:
        _mark_lanes(item, item.type, hazard.key)
    elif values or site.kind is not Kind.FACT:
        builder = Builder.after(item) if values and item in values else Builder.before(item)
        _mark(builder, f"{_WORDS.get(site.kind, TIMED if hazard.is_timed else TIMELESS)} {hazard.key}", values or [])
        callee = function.module.functions.get(item.callee or "")
        if site.kind is Kind.WHOLE_CALL and callee and callee.is_definition:
            _mark(builder, f"{WHOLE} {callee.name}", [])


def _mark(builder: Builder, detail: str, values: Sequence[Value]) -> None:
    for value in values or [TRUE]:
        opcode, predicate = ("fcmp", "true") if isinstance(value.type, FloatType) else ("icmp", "eq")
        last = Instruction(opcode, I1, [value, value], f"{CHECK}.mark", predicate=predicate, detail=CONTINUED)
        builder.insert(last)
    last.detail = detail


def _mark_lanes(item: Instruction, type: VectorType, key: str) -> None:
    builder, wide = Builder.after(item), IntType(2 * item.block.function.module.layout.bits(type.element))

    def widened(vector: Value, lane: int) -> Value:
        element = builder.insert(Instruction("extractelement", type.element, [vector, const_int(I32, lane)]))
        return builder.cast("sext", element, wide)

    for lane in range(type.count):
        left, right = (widened(each, lane) for each in item.operands)
        exact = builder.binary(item.opcode, left, right)
        _mark(builder, f"{UNLESS} {key}", [builder.icmp("eq", exact, widened(item, lane))])


def _is_named(symbol: Symbol, name: str) -> bool:
    """By its name in C, to which clang and the linking of files may have added."""
    return name in (each.partition(" ")[0] for each in symbol.name.split("."))


def _mark_arguments(call: Instruction, kind: Kind, key: str) -> None:
    pointers = [each for each in call.arguments if each.type is PTR]
    pairs = list(pairwise(pointers[:2])) if kind is Kind.SAME_ARGUMENTS else [(each, NULL) for each in pointers]
    for pair in pairs:
        roots = [underlying_object(each) for each in pair]
        is_variable = any(isinstance(each, Symbol) for each in roots) and NULL in pair
        if not is_variable and not (any(is_instruction(each, "alloca") for each in roots) and roots[0] is not roots[1]):
            builder = Builder.before(call)
            differ = builder.icmp("ne", *pair)
            differ.name = f"{CHECK}.differ"
            lengths = [each for each in call.arguments[2:3] if isinstance(each, ConstInt) and each.value]
            if kind is Kind.SAME_ARGUMENTS or not lengths or not (call.callee or "").startswith("llvm."):
                _mark(builder, f"{UNLESS} {key}", [differ])


def _narrow(item: Instruction, site: Site, key: str) -> None:
    """Clang folds the address of a static variable's part into a constant. This gives it an instruction again."""
    is_direct = item.opcode in ("load", "store") or (item.opcode == "getelementptr" and len(item.operands) > 2)
    direct = (len(item.operands) - 1 if item.opcode == "store" else 0) if is_direct else None
    for index, operand in enumerate(item.operands):
        root = underlying_object(operand)
        if (
            index != direct
            and isinstance(operand, Constant)
            and isinstance(root, Symbol)
            and _is_named(root, site.symbol)
        ):
            place = item.targets[index].terminator if item.opcode == "phi" else item
            item.operands[index] = part = Builder.before(place).address(ArrayType(site.size, I8), operand, 0, 0)
            part.detail = key


def _mark_constants(function: Function, spans: Mapping[str, Sequence[range]], offsets: dict[Instruction, int]) -> None:
    """Once it is initialised, a local with a `const` part is reached through an address that says so."""
    metadata, users = function.module.metadata, function.users()
    for variable, (_, node) in declarations(function).items():
        own = spans.get(metadata[node].string("name"))
        if own is None or not _has_const(metadata, metadata[node].fields["type"]):
            continue
        later = (each for each in users.get(variable, ()) if each in offsets and each.opcode != "load")
        for user in dict.fromkeys(each for each in later if not any(offsets[each] in span for span in own)):
            place = function.entry.terminator if user.opcode == "phi" else user
            address = Builder.before(place).address(I8, variable, 0)
            address.detail = CONSTANT
            user.substitute({variable: address}, {})


def _has_const(metadata: MetadataTable, type: str) -> bool:
    def parts(name: str) -> list[str]:
        node = metadata[name]
        inner = [] if node.fields.get("tag") == "DW_TAG_pointer_type" else [*node.items, *node.fields.values()]
        wanted = {*node.items, node.fields.get("baseType"), node.fields.get("elements")}
        return [each for each in inner if each in wanted and each in metadata]

    return any(metadata[each].fields.get("tag") == "DW_TAG_const_type" for each in reachable([type], parts))
