"""Puts each hazard into the IR, as the marks that `kernel/c_demands.py` reads. Locals are still in memory."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from burnish.ir.builder import Builder
from burnish.ir.cfg import CFG
from burnish.ir.graph import reachable
from burnish.ir.metadata import MetadataTable
from burnish.ir.model import Function, Instruction
from burnish.ir.types import I1, I8, PTR, VOID, ArrayType, FloatType, IntType, PointerType
from burnish.ir.values import NULL, TRUE, Constant, ConstInt, Symbol, Value
from burnish.verify.frontend.c.aliasing import punned_accesses
from burnish.verify.frontend.c.checks import is_instruction, underlying_object
from burnish.verify.frontend.c.hazards import Hazard, Kind, Site
from burnish.verify.frontend.c.lifetimes import declarations
from burnish.verify.kernel.c_demands import CHECK, CONSTANT, TIMED, TIMELESS, UNLESS, WHOLE

_OPCODES = {Kind.READ: ("load",), Kind.WRITE: ("store", "call"), Kind.VALUE: None, Kind.PART: None}


class Marks(NamedTuple):
    """What is to be marked in one function."""

    hazards: Sequence[Hazard]
    #: By the number of each line of the function, its offset in the preprocessed text.
    lines: Mapping[int, int]
    #: Where the locals whose address is taken are declared, by their names.
    declarations: Mapping[str, Sequence[range]]


def mark_hazards(function: Function, marks: Marks) -> None:
    metadata, offsets = function.module.metadata, dict[Instruction, int]()
    for item in (each for each in function.instructions() if "dbg" in each.metadata and not _is_added(each)):
        location = metadata[item.metadata["dbg"]]
        if location.number("line") in marks.lines:
            offsets[item] = marks.lines[location.number("line")] + location.number("column") - 1
    cfg = CFG(function)
    placed = [(hazard, list(_placed(function, hazard, offsets, cfg))) for hazard in marks.hazards]
    for hazard, places in placed:
        for site, item, values in places:
            _mark_site(hazard, site, item, values)
    _mark_constants(function, marks.declarations, offsets)
    mark_puns(function)


def mark_puns(function: Function) -> None:
    for access, key in punned_accesses(function):
        _mark(Builder.before(access), f"{TIMED} {key}", _values(access, Kind.READ))


def _is_added(item: Instruction) -> bool:
    return item.name.startswith(CHECK) or (item.callee or "").startswith(("llvm.assume", "llvm.lifetime."))


def _placed(
    function: Function, hazard: Hazard, offsets: dict[Instruction, int], cfg: CFG
) -> Iterator[tuple[Site, Instruction, list[Value] | None]]:
    """Each site with its instruction and its values, which are None if it has no instruction of its own."""
    found: list[tuple[Site, Instruction, list[Value] | None]] = []
    for site in hazard.sites:
        opcodes = _OPCODES.get(site.kind, ("call",))
        inside = [item for item, at in offsets.items() if at in site.expression and not item.is_terminator]
        own = [item for item in inside if opcodes is None or item.opcode in opcodes]
        around = [item for item, at in offsets.items() if at in site.statement and item.opcode != "phi"]
        if site.kind is Kind.FUNCTION:
            yield site, function.entry.terminator, None
        elif site.kind is Kind.PART:
            yield from ((site, item, None) for item, at in offsets.items() if at in site.statement)
        elif own:
            found.append((site, own[-1], _values(own[-1], site.kind)))
        elif around:
            found.append((site, around[0], None))
    # Of two evaluations, it matters which one meets which.
    for site, item, values in found:
        earlier = (each for _, other, each in found if other is not item and cfg.is_available(other, item))
        yield site, item, values if values is None else [*values, *(value for each in earlier for value in each or ())]


def _values(item: Instruction, kind: Kind) -> list[Value]:
    if kind is Kind.VALUE:
        values = item.operands[:1] if item.opcode == "store" else [item] * (item.type is not VOID)
    else:
        values = item.operands[bool(item.callee) :] if item.site else item.operands[-1:]
    # A mark would keep a local in memory, and the key says enough of it.
    scalars = (each for each in values if isinstance(each.type, IntType | FloatType | PointerType))
    return [each for each in scalars if not _is_local_place(each)]


def _is_local_place(pointer: Value) -> bool:
    while is_instruction(pointer, "getelementptr") and all(isinstance(each, ConstInt) for each in pointer.operands[1:]):
        pointer = pointer.operands[0]
    return is_instruction(pointer, "alloca")


def _mark_site(hazard: Hazard, site: Site, item: Instruction, values: list[Value] | None) -> None:
    function = item.block.function
    if site.kind is Kind.FUNCTION:
        _mark(Builder.before(item), f"{WHOLE} {function.name}", [])
    elif site.kind is Kind.PART:
        _narrow(item, site, hazard.key)
    elif site.kind in (Kind.NULL_ARGUMENT, Kind.SAME_ARGUMENTS) and values is not None:
        _mark_arguments(item, site.kind, hazard.key)
    else:
        builder = Builder.after(item) if values and item in values else Builder.before(item)
        _mark(builder, f"{TIMED if hazard.is_timed else TIMELESS} {hazard.key}", values or [])
        callee = function.module.functions.get(item.callee or "")
        if site.kind is Kind.WHOLE_CALL and callee and callee.is_definition:
            _mark(builder, f"{WHOLE} {callee.name}", [])


def _mark(builder: Builder, detail: str, values: Iterable[Value]) -> None:
    for value in [*values] or [TRUE]:
        opcode, predicate = ("fcmp", "true") if isinstance(value.type, FloatType) else ("icmp", "eq")
        builder.insert(Instruction(opcode, I1, [value, value], f"{CHECK}.mark", predicate=predicate, detail=detail))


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
        names = root.name.split(".") if isinstance(operand, Constant) and isinstance(root, Symbol) else []
        if index != direct and any(name.partition(" ")[0] == site.variable for name in names):
            place = item.targets[index].terminator if item.opcode == "phi" else item
            item.operands[index] = part = Builder.before(place).address(ArrayType(site.size, I8), operand, 0, 0)
            part.detail = key


def _mark_constants(function: Function, spans: Mapping[str, Sequence[range]], offsets: dict[Instruction, int]) -> None:
    """Once it is initialised, a local with a `const` part is reached through an address that says so."""
    metadata, users = function.module.metadata, function.users()
    for variable, (_, node) in declarations(function).items():
        own = spans.get(metadata[node].string("name"))
        if not own or not _has_const(metadata, metadata[node].fields["type"]):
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
