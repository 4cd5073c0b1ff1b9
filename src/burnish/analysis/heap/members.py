"""The members of structures, by their types, and the instructions that give their addresses."""

from collections.abc import Iterable
from typing import NamedTuple

from burnish.analysis.access_paths import field_name
from burnish.analysis.callgraph import CallGraph
from burnish.analysis.heap.summaries import Summaries
from burnish.analysis.source_names import Names
from burnish.ir.graph import reachable
from burnish.ir.model import Instruction
from burnish.ir.types import ArrayType, StructType, Type
from burnish.ir.values import ConstInt, Value


class Member(NamedTuple):
    structure: str
    place: int


def member_addresses(summaries: Summaries) -> dict[Member, list[Instruction]]:
    """For the members whose uses are all seen."""
    addresses: dict[Member, list[Instruction]] = {}
    in_globals = _structures_in_globals(summaries.graph)
    for item in (item for function in summaries.graph.functions for item in summaries.body(function).cfg.index):
        if (member := _member_at(item)) and member.structure not in in_globals:
            addresses.setdefault(member, []).append(item)
    return addresses


def _structures_in_globals(graph: CallGraph) -> set[str]:
    """The address of a global's member is a constant that names no structure, so its uses are not seen."""

    def parts(type: Type) -> Iterable[Type]:
        return type.fields if isinstance(type, StructType) else [type.element] if isinstance(type, ArrayType) else ()

    types = [each.definition.value_type for module in graph.modules for each in module.variables.values()]
    return {each.name for each in reachable(types, parts) if isinstance(each, StructType)}


def member_name(address: Instruction, member: Member) -> str:
    """Clang numbers the names of instructions, so only debug information tells `sha256` from `sha`."""
    module, structure = address.block.function.module, address.element_type
    assert isinstance(structure, StructType)
    names, offset = Names(module), module.layout.field_offsets(structure)[member.place]
    return names.field(names.struct_node(structure), offset).removeprefix(".") or field_name(address)


def _member_at(address: Value) -> Member | None:
    if not isinstance(address, Instruction) or not isinstance(address.element_type, StructType):
        return None
    name, index = address.element_type.name, address.operands[-1] if address.operands else None
    is_named = name.startswith("%struct.") and not name.startswith("%struct.anon") and field_name(address)
    return Member(name, index.value) if is_named and isinstance(index, ConstInt) else None
