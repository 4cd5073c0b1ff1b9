"""Members that a destructor forgets: each is given new blocks, and nothing ever takes one out of it.

    item->name = strdup(name);
    void item_free(struct item *item) { free(item->key); free(item); }      // name is lost

It goes by the types of structures, and so needs no path from the allocation to the destructor.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from burnish.analysis.access_paths import field_name
from burnish.analysis.callgraph import CallGraph
from burnish.analysis.heap.losses import LeakFinding, forgotten_member
from burnish.analysis.heap.summaries import Summaries
from burnish.analysis.source_names import Names
from burnish.ir.debuginfo import position
from burnish.ir.graph import reachable
from burnish.ir.model import Argument, Function, Instruction
from burnish.ir.types import PTR, ArrayType, StructType, Type
from burnish.ir.values import NULL, ConstInt, Value
from burnish.semantics.operations import intrinsic_name


class Member(NamedTuple):
    structure: str
    place: int


class _Owner(NamedTuple):
    function: Function
    parameter: Argument
    #: By the instructions that give their addresses.
    members: dict[Instruction, Member]


def member_addresses(summaries: Summaries) -> dict[Member, list[Instruction]]:
    """For the members whose uses are all seen."""
    addresses: dict[Member, list[Instruction]] = {}
    in_globals = _structures_in_globals(summaries.graph)
    for item in (item for function in summaries.graph.functions for item in summaries.body(function).cfg.index):
        if (member := _member_at(item)) and member.structure not in in_globals:
            addresses.setdefault(member, []).append(item)
    return addresses


def forgotten_members(summaries: Summaries) -> Iterator[tuple[Function, LeakFinding]]:
    """Each with the destructor. The summaries have been through all functions."""
    graph = summaries.graph
    owners = cache(lambda: _owners(graph, summaries))
    destructor_of = cache(lambda structure: _destructor(owners().get(structure, ()), graph, summaries))
    for member, places in member_addresses(summaries).items():
        uses = [(user, place) for place in places for user in summaries.body(place.block.function).users.get(place, ())]
        if not all(user.opcode in ("load", "store") and user.operands[-1] is place for user, place in uses):
            continue
        stores = [user for user, _ in uses if user.opcode == "store" and user.operands[0] is not NULL]
        if not stores or not all(summaries.hands_over(store) for store in stores):
            continue
        if (end := destructor_of(member.structure)) is None:
            continue
        # A setter frees the old block, and a constructor its own on failure. Neither frees the last one.
        setters = {store.block.function for store in stores} - reachable([end.block.function], graph.callees)
        loads = (user for user, _ in uses if user.opcode == "load")
        if all(summaries.only_looks_at(load, may_free=load.block.function in setters) for load in loads):
            allocation = stores[0].operands[0]
            assert isinstance(allocation, Instruction)
            yield end.block.function, forgotten_member(member_name(places[0], member), allocation, end)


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


def _owners(graph: CallGraph, summaries: Summaries) -> dict[str, list[_Owner]]:
    """For each structure, the parameters that point to one. A function that returns a pointer is no destructor."""
    owners: dict[str, list[_Owner]] = {}
    for function in (each for each in graph.functions if each.result_type is not PTR):
        for parameter in function.arguments:
            users = summaries.body(function).users.get(parameter, ())
            members = {user: member for user in users if (member := _member_at(user)) and user.operands[0] is parameter}
            if len(structures := {each.structure for each in members.values()}) == 1:
                owners.setdefault(structures.pop(), []).append(_Owner(function, parameter, members))
    return owners


def _destructor(owners: Iterable[_Owner], graph: CallGraph, summaries: Summaries) -> Instruction | None:
    """The last `free` in the most thorough function that frees the structure, or several of its members.

    None if one of those functions copies the structure, or gives it to code that is not seen.
    """
    best, last_free = 0, None
    for function, parameter, members in owners:
        users = summaries.body(function).users
        loads = ((user, place) for place in members for user in users.get(place, ()) if user.opcode == "load")
        frees = {members[place]: call for load, place in loads for call in summaries.frees_of(load, function)}
        own = summaries.frees_of(parameter, function)
        is_destructor = own or (len(frees) > 1 and not _fills_members(members, summaries))
        others = (user for user in users.get(parameter, ()) if user.site and user not in own)
        if is_destructor and any(not graph.callee(call) and intrinsic_name(call) != "memset" for call in others):
            return None
        if is_destructor and len(frees) + bool(own) > best:
            best, last_free = len(frees) + bool(own), max([*frees.values(), *own], key=position)
    return last_free


def _fills_members(addresses: dict[Instruction, Member], summaries: Summaries) -> bool:
    users = (user for each in addresses for user in summaries.body(each.block.function).users.get(each, ()))
    stored = (user.operands[0] for user in users if user.opcode == "store")
    return any(value.type is PTR and isinstance(value, Instruction | Argument) for value in stored)
