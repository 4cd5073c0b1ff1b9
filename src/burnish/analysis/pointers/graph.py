"""The points-to graph: which variables and fields point to which objects, and how likely.

An arrow is the answer for the dereferences through its variable or field, weighted by how often they run, so the graph
agrees with the findings. A field that is never dereferenced directly shows what is stored in it.
"""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from burnish.analysis.pointers.analysis import PointsTo
from burnish.analysis.pointers.constraint_graph import UNKNOWN
from burnish.analysis.pointers.contexts import AbstractObject
from burnish.analysis.pointers.findings import distinct_names, object_name
from burnish.analysis.pointers.objects import ObjectKind
from burnish.analysis.pointers.probabilities import RARE
from burnish.analysis.pointers.summaries import SummarySlot
from burnish.ir.model import Instruction
from burnish.ir.types import StructType
from burnish.profile.sites import Dereference, base_of

_LEAST_DRAWN = 0.005

Shares = dict[AbstractObject, float]


@dataclass(frozen=True)
class Arrow:
    source: str
    #: The field of the source that holds the pointer, such as `.next`; empty for a plain pointer.
    field: str
    target: str
    probability: float


class _Holder(NamedTuple):
    """A variable in a register, by its name, or a part of an object."""

    owner: AbstractObject | str
    field: str


_Edge = tuple[_Holder, AbstractObject, float]


class _Use(NamedTuple):
    """A dereference of a pointer that was loaded from a slot."""

    slot: SummarySlot
    dereference: Dereference
    times: float
    #: If the load reads other slots too, the row of this slot's part in the dereference's answer.
    part: Hashable | None


def points_to_graph(analysis: PointsTo, function: str | None = None, most_arrows: int = 40) -> list[Arrow]:
    """What the most used pointers reach, and what that reaches in turn. With `function`, only from its pointers."""
    return PointsToGraphs(analysis).arrows(function, most_arrows)


class PointsToGraphs:
    """Several graphs of one program share their index of the dereferences."""

    def __init__(self, analysis: PointsTo) -> None:
        self._analysis = analysis

    def arrows(self, function: str | None, most_arrows: int) -> list[Arrow]:
        heat: Shares = {}
        variables = self._variables(function, heat)
        pending = sorted(heat, key=heat.__getitem__, reverse=True)
        pending += self._stored if function is None else self._holders.get(function, {})
        edges: list[_Edge] = []
        for holder, shares in variables.items():
            _extend(edges, holder, shares, most_arrows // 4)
        seen = set()
        for target in pending:
            if target not in seen and len(edges) < most_arrows and target.origin.storage is not ObjectKind.OUTSIDE:
                seen.add(target)
                for field, shares in self._fields(target, function):
                    pending += _extend(edges, _Holder(target, field), shares, most_arrows)
                    if len(edges) >= most_arrows:
                        break
        return _named(edges)

    def _variables(self, function: str | None, heat: Shares) -> dict[_Holder, Shares]:
        """The most used first. Adds to `heat` how often each object is reached."""
        analysis = self._analysis
        uses: dict[_Holder, Shares] = {}
        for owner, instances in analysis.instances.items():
            if function not in (None, owner.name):
                continue
            procedure, runs = instances[0].body.procedure, sum(analysis.chances.runs[each] for each in instances)
            registers = set(procedure.assignments.values())
            is_alone = function is not None or len(analysis.instances) == 1
            for site in procedure.dereferences:
                times = runs * procedure.frequencies.block[site.dereference.instruction.block]
                _add(heat, self._targets(site.dereference), times)
                if site.pointer in registers:
                    holder = _Holder(site.pointer if is_alone else f"{owner.name}: {site.pointer}", "")
                    _add(uses.setdefault(holder, {}), self._targets(site.dereference), times)
        return dict(sorted(uses.items(), key=lambda item: -sum(item[1].values())))

    def _targets(self, dereference: Dereference) -> Mapping[AbstractObject, float]:
        return self._analysis.targets(dereference.instruction, dereference.operand).listed

    @cached_property
    def _uses(self) -> dict[AbstractObject, list[_Use]]:
        """By the object that holds the pointer."""
        probabilities, reads = self._analysis.chances, self._analysis.flow.versions.reads
        uses: dict[AbstractObject, list[_Use]] = {}
        for instance in self._analysis.inclusion.instances:
            procedure = instance.body.procedure
            for dereference in (site.dereference for site in procedure.dereferences):
                load = base_of(dereference.pointer)
                if not isinstance(load, Instruction) or load not in instance.body.loads:
                    continue
                seen = reads.get(instance.base + instance.body.loads[load], {})
                times = probabilities.runs[instance] * procedure.frequencies.block.get(
                    dereference.instruction.block, 0.0
                )
                slots = probabilities.slots(instance, instance.body.places[load, 0])
                for slot, share in slots:
                    assert slot.target is not None
                    part = None if len(slots) == 1 else seen.get((slot.target, slot.region), slot)
                    uses.setdefault(slot.target, []).append(_Use(slot, dereference, (times or RARE) * share, part))
        return uses

    @cached_property
    def _holders(self) -> dict[str, dict[AbstractObject, None]]:
        """For each function, the variables in memory through which it dereferences."""
        holders: dict[str, dict[AbstractObject, None]] = {}
        for variable, uses in self._uses.items():
            for use in uses if variable.origin.storage in (ObjectKind.GLOBAL, ObjectKind.STACK) else ():
                holders.setdefault(use.dereference.instruction.block.function.name, {})[variable] = None
        return holders

    @cached_property
    def _stored(self) -> dict[AbstractObject, list[SummarySlot]]:
        slots: dict[AbstractObject, list[SummarySlot]] = {}
        for slot in self._analysis.chances.summaries.stored:
            if slot.target is not None:
                slots.setdefault(slot.target, []).append(slot)
        return slots

    def _fields(self, target: AbstractObject, function: str | None) -> Iterator[tuple[str, Shares]]:
        """Those that `function` dereferences come first, and as it finds them."""
        by_field: dict[str, list[_Use]] = {}
        for use in sorted(self._uses.get(target, ()), key=lambda each: (not _is_in(each, function), -each.times)):
            by_field.setdefault(self._field(target, use.slot), []).append(use)
        for field, uses in by_field.items():
            shares: Shares = {}
            for use in [each for each in uses if _is_in(each, function)] or uses:
                found = self._targets(use.dereference) if use.part is None else self._analysis.chances.of(use.part)
                _add(shares, self._possible(target, use.slot, found), use.times)
            yield field, shares
        others = {self._field(target, slot): slot for slot in self._stored.get(target, ()) if _is_a_field(slot)}
        # A copy of a whole struct stores to the same fields, but not by their names.
        shown = {use.slot.region for use in self._uses.get(target, ()) if use.slot.is_located}
        for field, slot in others.items():
            if field not in by_field and slot.region not in shown:
                yield field, self._possible(target, slot, self._analysis.chances.of(self._content(target, slot)))

    def _possible(self, target: AbstractObject, slot: SummarySlot, shares: Mapping[AbstractObject, float]) -> Shares:
        """The may-sets have the last word here too."""
        memory = self._analysis.inclusion.memory
        contents = memory.contents(target, slot.region, slot.size)
        held = {memory.objects[location] for location in contents}
        return {
            each: share for each, share in shares.items() if each in held or (UNKNOWN in contents and each.has_escaped)
        }

    def _content(self, target: AbstractObject, slot: SummarySlot) -> Hashable:
        """A cell in memory SSA form is shown as it is when its function, or the program, returns."""
        versions = self._analysis.flow.versions
        cell = next((cell for cell in versions.cells if (cell.target, cell.region) == (target, slot.region)), None)
        roots = [each for each in cell.writers if each is target.owner or not each.callers] if cell else []
        return versions.at_return(cell, roots[0]) if cell and len(roots) == 1 else slot

    def _field(self, target: AbstractObject, slot: SummarySlot) -> str:
        origin, region, names = target.origin, slot.region, self._analysis.program.names
        if origin.module is not None and origin.type_node and slot.is_located:
            return names[origin.module].field(origin.type_node, region.low)
        struct, index = slot.tag.member or (None, 0)
        for module in names:
            if isinstance(struct, StructType) and (node := names[module].struct_node(struct)):
                return names[module].field(node, module.layout.field_offsets(struct)[index])
        return f"+{region.low}" + (f"+{region.stride}n" if region.stride else "")


def _is_in(use: _Use, function: str | None) -> bool:
    return use.dereference.instruction.block.function.name == function


def _is_a_field(slot: SummarySlot) -> bool:
    """A store of bytes at an unknown offset is to no field in particular."""
    return slot.is_located or slot.tag.member is not None


def _add(total: Shares, shares: Mapping[AbstractObject, float], weight: float) -> None:
    for target, share in shares.items():
        total[target] = total.get(target, 0.0) + weight * share


def _extend(edges: list[_Edge], holder: _Holder, shares: Shares, most: int) -> list[AbstractObject]:
    """Adds the holder's likeliest edges while there is room, and gives their targets."""
    total = sum(shares.values())
    likely = sorted((each for each in shares if shares[each] > _LEAST_DRAWN * total), key=shares.__getitem__)
    drawn = likely[::-1][: max(most - len(edges), 0)]
    edges += [(holder, target, shares[target] / total) for target in drawn]
    return drawn


def _named(edges: list[_Edge]) -> list[Arrow]:
    """Objects of one name are drawn as one."""
    objects = [
        each for holder, target, _ in edges for each in (holder.owner, target) if isinstance(each, AbstractObject)
    ]
    names = distinct_names({each: object_name(each) for each in objects})
    merged: dict[tuple[str, str], dict[str, float]] = {}
    for holder, target, share in edges:
        source = names[holder.owner] if isinstance(holder.owner, AbstractObject) else holder.owner
        if isinstance(holder.owner, str) and source in names.values():
            source += " (pointer)"  # A parameter is often named as the variable whose address it gets.
        shares = merged.setdefault((source, holder.field), {})
        shares[names[target]] = shares.get(names[target], 0.0) + share
    return [
        Arrow(source, field, target, share / max(sum(shares.values()), 1.0))
        for (source, field), shares in merged.items()
        for target, share in shares.items()
    ]
