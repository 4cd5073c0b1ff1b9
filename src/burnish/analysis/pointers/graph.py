"""The points-to graph: which variables and fields point to which objects, and how likely.

A cell that is followed through the code is shown as it is when its function, or the program, returns. Other memory is
shown as the mixture of all that is stored there, and a variable in a register as it is where it is dereferenced.
"""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass

from burnish.analysis.pointers.analysis import PointsTo
from burnish.analysis.pointers.contexts import MemoryObject
from burnish.analysis.pointers.findings import distinct_names, object_name
from burnish.analysis.pointers.objects import Storage
from burnish.analysis.pointers.statements import UNTAGGED
from burnish.analysis.pointers.strided_intervals import Region
from burnish.analysis.pointers.summaries import Slot
from burnish.ir.types import StructType

_LEAST_DRAWN = 0.005


@dataclass(frozen=True)
class Arrow:
    source: str
    #: The field of the source that holds the pointer, such as `.next`; empty for a plain pointer.
    field: str
    target: str
    probability: float


@dataclass(frozen=True)
class _Holder:
    """A variable in a register, by its name, or a part of an object."""

    owner: MemoryObject | str
    field: str


def points_to_graph(analysis: PointsTo, function: str | None = None, most_arrows: int = 40) -> list[Arrow]:
    """What the most used pointers reach, and what that reaches in turn. With `function`, only from its pointers."""
    heat: dict[MemoryObject, float] = {}
    variables = _variables(analysis, function, heat)
    pending = sorted(heat, key=heat.__getitem__, reverse=True)
    if function is None:
        pending += [target for target in analysis.inclusion.memory.objects if target.written]
    edges = [(holder, *item) for holder, shares in variables.items() for item in _drawn(shares)][: most_arrows // 4]
    seen = set()
    for target in pending:
        if target not in seen and len(edges) < most_arrows:
            seen.add(target)
            for holder, shares in _cells(analysis, target):
                edges += [(holder, *item) for item in _drawn(shares)]
                pending += [pointee for pointee, _ in _drawn(shares)]
    return _arrows(edges[:most_arrows])


def _drawn(shares: Mapping[MemoryObject, float]) -> list[tuple[MemoryObject, float]]:
    total = sum(shares.values())
    return [(target, share / total) for target, share in shares.items() if share > _LEAST_DRAWN * total]


def _variables(
    analysis: PointsTo, function: str | None, heat: dict[MemoryObject, float]
) -> dict[_Holder, dict[MemoryObject, float]]:
    """The most used first. Adds to `heat` how often each object is reached."""
    uses: dict[_Holder, dict[MemoryObject, float]] = {}
    for owner, instances in analysis.instances.items():
        procedure, runs = instances[0].body.procedure, sum(analysis.chances.runs[each] for each in instances)
        registers = set(procedure.assignments.values())
        for site in procedure.dereferences if function in (None, owner.name) else ():
            access = site.dereference.instruction
            times = runs * procedure.frequencies.block[access.block]
            is_alone = function is not None or len(analysis.instances) == 1
            holder = _Holder(site.pointer if is_alone else f"{owner.name}: {site.pointer}", "")
            for target, share in analysis.targets(access, site.dereference.operand).listed.items():
                heat[target] = heat.get(target, 0.0) + times * share
                if site.pointer in registers:
                    shares = uses.setdefault(holder, {})
                    shares[target] = shares.get(target, 0.0) + times * share
    return dict(sorted(uses.items(), key=lambda item: -sum(item[1].values())))


def _cells(analysis: PointsTo, target: MemoryObject) -> Iterator[tuple[_Holder, Mapping[MemoryObject, float]]]:
    if target.origin.storage is Storage.OUTSIDE:
        return
    memory = analysis.inclusion.memory
    for (region, size), node in target.written.items():
        if memory.sets[node]:
            yield (
                _Holder(target, _field(analysis, target, region)),
                analysis.chances.of(_content(analysis, target, region, size)),
            )


def _content(analysis: PointsTo, target: MemoryObject, region: Region, size: int) -> Hashable:
    versions = analysis.flow.versions
    cell = next((cell for cell in versions.cells if (cell.target, cell.region) == (target, region)), None)
    if cell is not None:
        roots = [each for each in cell.writers if each is target.owner or not each.callers]
        if len(roots) == 1:
            return versions.at_return(cell, roots[0])
    return Slot(target, region, size, UNTAGGED)


def _field(analysis: PointsTo, target: MemoryObject, region: Region) -> str:
    origin = target.origin
    if origin.module is not None and origin.type_node:
        return analysis.program.names[origin.module].field(origin.type_node, region.low)
    slots = (slot for slot in analysis.chances.summaries.stored if slot.target is target and slot.region == region)
    for struct, index in filter(None, (slot.tag.member for slot in slots)):
        for module, names in analysis.program.names.items():
            if isinstance(struct, StructType) and (node := names.struct_node(struct)):
                return names.field(node, module.layout.field_offsets(struct)[index])
    return f"+{region.low}" + (f"+{region.stride}n" if region.stride else "")


def _arrows(edges: list[tuple[_Holder, MemoryObject, float]]) -> list[Arrow]:
    """Objects of one name, and parts of one array, are drawn as one."""
    objects = [each for holder, target, _ in edges for each in (holder.owner, target) if isinstance(each, MemoryObject)]
    names = distinct_names({each: object_name(each) for each in objects})
    merged: dict[tuple[str, str], dict[str, float]] = {}
    for holder, target, share in edges:
        source = holder.owner if isinstance(holder.owner, str) else names[holder.owner]
        shares = merged.setdefault((source, holder.field), {})
        shares[names[target]] = shares.get(names[target], 0.0) + share
    return [
        Arrow(source, field, target, share / max(sum(shares.values()), 1.0))
        for (source, field), shares in merged.items()
        for target, share in shares.items()
    ]
