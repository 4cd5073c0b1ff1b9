"""Keeps a counterexample for C clear of the padding in structs, whose value C leaves open."""

from collections.abc import Iterator

from burnish.ir.metadata import MetadataTable, Node
from burnish.ir.model import Function
from burnish.ir.types import PTR, StructType, Type
from burnish.semantics.table import Lane, lane_types
from burnish.smt.solver import Term
from burnish.verify.encoding.access import Memory
from burnish.verify.encoding.memory import Place
from burnish.verify.encoding.pointers import Pointer
from burnish.verify.encoding.run import Run
from burnish.verify.encoding.values import TermLanes

_COMPOSITES = ("DW_TAG_structure_type", "DW_TAG_union_type")
_LARGEST_STRUCT = 4096


def clear_of_padding(run: Run, probe: Place) -> Iterator[Term]:
    """Each struct that the run sees lies whole in its object, and the byte that is compared is none of its padding."""
    alg, memory, layout = run.alg, Memory(run), run.world.layout
    for guard, pointer, type in dict.fromkeys(_structs(run)):
        size, extent = layout.size(type), memory.extent(pointer.block)
        parts = run.world.codec.scalars(type) if size <= _LARGEST_STRUCT else [(type, 0)]
        used = {offset + at for part, offset in parts for at in range(layout.store_size(part))}
        if len(used) == size:
            continue
        # In a function's own block the probe is an offset.
        address = alg.add(extent.start, probe.address) if run.pointers.locals_of(pointer.block) else probe.address
        offset = alg.distance(address, pointer.address)
        in_padding = alg.any(*(alg.equals(offset, at) for at in range(size) if at not in used))
        is_probed = alg.all(alg.eq(probe.block, pointer.block), in_padding)
        yield alg.implies(guard, alg.all(extent.holds(alg, pointer.address, memory.size(size)), alg.not_(is_probed)))


def _structs(run: Run) -> Iterator[tuple[Term, Pointer, Type]]:
    for step in run.steps:
        item, type = step.instruction, step.instruction.element_type
        if not isinstance(type, StructType) or item.type is not PTR or not step.value:
            continue
        pointer = run.pointers.unpack(step.value[0].value)
        if item.opcode == "alloca" or len(item.operands) == 2:
            yield step.guard, pointer, type
        elif (offset := run.world.layout.constant_offset(type, item.operands[1:])) is not None:
            start = run.alg.plus(pointer.address, -(offset % max(run.world.layout.size(type), 1)))
            yield step.guard, pointer._replace(address=start), type


def result_without_padding(run: Run) -> TermLanes:
    """A small struct is returned as numbers that hold its bytes, each beginning on a word."""
    alg, layout, mask = run.alg, run.world.layout, _members_of_result(run.function)
    if mask is None or layout.big_endian:
        return run.result
    lanes = []
    for place, (type, lane) in enumerate(zip(lane_types(run.function.result_type), run.result, strict=True)):
        is_word = type is not PTR and layout.bits(type) == layout.pointer_bits()
        kept = mask >> place * layout.pointer_bits() if is_word or (len(run.result) == 1 and type is not PTR) else -1
        lanes.append(Lane(alg.and_(lane.value, alg.like(lane.value, kept)), lane.poison))
    return tuple(lanes)


def _members_of_result(function: Function) -> int | None:
    """The bits that belong to members, if the debug information says that it returns a struct."""
    metadata = function.module.metadata
    signature = metadata[function.metadata["dbg"]].fields.get("type") if "dbg" in function.metadata else None
    types = metadata[metadata[signature].fields["types"]].items if signature else ()
    result = _underlying(metadata, types[0]) if types else None
    return _members(metadata, result) if result and result.fields.get("tag") in _COMPOSITES else None


def _underlying(metadata: MetadataTable, name: str) -> Node | None:
    """A type without its typedefs and qualifiers, which have no size of their own."""
    while name != "null" and "size" not in metadata[name].fields:
        name = metadata[name].fields.get("baseType", "null")
    return None if name == "null" else metadata[name]


def _members(metadata: MetadataTable, composite: Node) -> int:
    mask = 0
    for member in map(metadata.__getitem__, metadata[composite.fields["elements"]].items):
        inner = _underlying(metadata, member.fields.get("baseType", "null"))
        is_nested = inner is not None and inner.fields.get("tag") in _COMPOSITES
        bits = _members(metadata, inner) if inner and is_nested else (1 << member.number("size")) - 1
        mask |= bits << member.number("offset")
    return mask
