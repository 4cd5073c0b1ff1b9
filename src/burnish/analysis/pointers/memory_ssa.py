"""Interprocedural memory SSA, for the cells of memory that allow strong updates.

Such a cell is a pointer at a fixed offset in a global, or in a local of a function that is not recursive. A store that
can reach nothing else replaces its content. The heap, and elements chosen by a variable index, are never updated so.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from burnish.analysis.pointers.andersen import Andersen
from burnish.analysis.pointers.constraint_graph import UNKNOWN
from burnish.analysis.pointers.contexts import AbstractObject, Instance
from burnish.analysis.pointers.objects import ObjectKind
from burnish.analysis.pointers.statements import Barrier, CallConstraint, Load, Point, Store
from burnish.analysis.pointers.strided_intervals import StridedInterval
from burnish.ir.graph import reachable, strongly_connected
from burnish.ir.model import Block

#: Cells are taken, those that must be followed through the fewest calls first, until there are this many versions.
_MOST_VERSIONS = 8_000
_MOST_CALLS = 1_000
_END = 1 << 60


@dataclass(eq=False)
class Cell:
    target: AbstractObject
    region: StridedInterval
    size: int
    loads: list[tuple[Instance, Load]] = field(default_factory=list)
    stores: dict[Instance, list[Store]] = field(default_factory=dict)
    #: The instances that may change it, themselves or in their callees.
    writers: set[Instance] = field(default_factory=set)
    #: Code that runs at a barrier may change it.
    is_shared: bool = False


@dataclass(eq=False)
class MemoryVersion:
    """A cell's content at some point. Its sources are nodes, and 0 is the content of a cell that was never set."""

    cell: Cell
    instance: Instance
    #: The content from before, or from the paths that meet, with relative weights.
    earlier: list[tuple[int, float]] = field(default_factory=list)
    #: What makes this version, if it is not the meeting of paths.
    cause: Store | CallConstraint | Barrier | None = None
    #: After a call, the content as each callee that may change it leaves it.
    from_callees: dict[Instance, int] = field(default_factory=dict)
    #: On entry, the content before each call.
    from_callers: dict[tuple[Instance, CallConstraint], int] | None = None
    #: It may be anything that is ever stored in the cell.
    is_unsure: bool = False
    #: It may be the cell's initial value.
    is_initial: bool = False


@dataclass
class _Changes:
    """Where in one instance one cell may change."""

    by_block: dict[Block, list[Store | CallConstraint | Barrier]]
    joins: set[Block]


class MemorySSA:
    def __init__(self, inclusion: Andersen) -> None:
        self._inclusion, self._memory = inclusion, inclusion.memory
        #: By node.
        self.versions: dict[int, MemoryVersion] = {}
        #: For the node of a load, the version that it reads of each cell that it may read.
        self.reads: dict[int, dict[tuple[AbstractObject | None, StridedInterval], int]] = {}
        self._nodes: dict[tuple[Cell, Instance, object], int] = {}
        self._changes: dict[tuple[Cell, Instance], _Changes] = {}
        self._incomplete: list[tuple[MemoryVersion, object]] = []
        self._frontiers: dict[object, dict[Block, list[Block]]] = {}
        self.cells: list[Cell] = []
        costs = {cell: self._calls_crossed(cell) for cell in self._candidates()}
        for cell in sorted(costs, key=costs.__getitem__):
            if len(self.versions) < _MOST_VERSIONS and costs[cell] <= _MOST_CALLS:
                self._follow(cell)

    def at_return(self, cell: Cell, instance: Instance) -> int:
        node = self._node(cell, instance, "return")
        self._complete()
        return node

    def _candidates(self) -> list[Cell]:
        memory = self._memory
        cells: dict[AbstractObject, dict[StridedInterval, Cell]] = {}
        stores: list[tuple[Instance, Store, AbstractObject, StridedInterval]] = []
        for instance in self._inclusion.instances:
            word = instance.function.module.layout.pointer_bits() // 8
            for access in instance.body.accesses:
                place = access.place
                for target, region in memory.accessed(memory.sets[instance.base + place.node], place.move):
                    if target not in self._single:
                        continue
                    if isinstance(access, Store):
                        stores.append((instance, access, target, region))
                    if not region.stride and place.size == word:
                        cell = cells.setdefault(target, {}).setdefault(region, Cell(target, region, word))
                        if isinstance(access, Load) and not access.is_ordered:
                            cell.loads.append((instance, access))
        for instance, store, target, region in stores:
            for cell in cells.get(target, {}).values():
                if region.overlaps(store.place.size, cell.region, cell.size):
                    cell.stores.setdefault(instance, []).append(store)
        return [cell for each in cells.values() for cell in each.values() if cell.stores and self._holds_pointers(cell)]

    def _holds_pointers(self, cell: Cell) -> bool:
        written = cell.target.written.items()
        return any(self._memory.sets[node] and cell.region.overlaps(cell.size, *place) for place, node in written)

    def _calls_crossed(self, cell: Cell) -> int:
        users = self._with_callers(cell, [*cell.stores, *(instance for instance, _ in cell.loads)])
        return sum(len(instance.callers) for instance in users)

    def _follow(self, cell: Cell) -> None:
        self.cells.append(cell)
        cell.writers = self._with_callers(cell, cell.stores)
        outsiders = (each for each in cell.writers if each.is_called_back and each is not cell.target.owner)
        cell.is_shared = cell.target.has_escaped or any(outsiders)
        for instance, load in cell.loads:
            version = self._before(cell, instance, load.at)
            self.reads.setdefault(instance.base + load.node, {})[cell.target, cell.region] = version
        self._complete()

    @staticmethod
    def _with_callers(cell: Cell, instances: Iterable[Instance]) -> set[Instance]:
        return reachable(instances, lambda each: () if each is cell.target.owner else each.all_callers())

    @cached_property
    def _single(self) -> set[AbstractObject]:
        """Where a set has saturated, too many stores go through `UNKNOWN` to follow an escaped object."""
        inclusion = self._inclusion
        cycles = strongly_connected(inclusion.instances, Instance.all_callees)
        recursive = {each for cycle in cycles for each in cycle if len(cycle) > 1 or each in each.all_callees()}
        reentrant = reachable((each for each in inclusion.instances if each.is_called_back), Instance.all_callees)
        found = [target for target in inclusion.globals.values() if target.origin.storage is ObjectKind.GLOBAL]
        for instance in inclusion.instances:
            locals_ = (target for target in instance.objects.values() if target.origin.storage is ObjectKind.STACK)
            if instance not in recursive:
                found += [target for target in locals_ if instance not in reentrant or target not in self._published]
        is_crowded = bool(self._memory.saturated)
        return {each for each in found if not each.origin.is_repeated and not (each.has_escaped and is_crowded)}

    @cached_property
    def _published(self) -> set[AbstractObject]:
        """The objects that another thread, or a call made meanwhile from outside, could find."""
        memory = self._memory

        def contents(target: AbstractObject) -> list[AbstractObject]:
            return [memory.objects[location] for node in target.written.values() for location in memory.sets[node]]

        lasting = (each for each in memory.objects if each.origin.storage is not ObjectKind.STACK)
        return reachable([*lasting, *self._inclusion.globals.values(), *memory.escaped], contents)

    def _is_barrier(self, instance: Instance, effect: object) -> bool:
        if isinstance(effect, Store):
            return UNKNOWN in self._memory.sets[instance.base + effect.place.node]
        return isinstance(effect, Barrier) or effect in instance.unknown_calls

    @cached_property
    def _with_barriers(self) -> set[Instance]:
        instances = self._inclusion.instances
        direct = (each for each in instances if any(self._is_barrier(each, effect) for effect in each.body.effects))
        return reachable(direct, Instance.all_callers)

    def _is_unsure_after(self, cell: Cell, instance: Instance, effect: object) -> bool:
        if isinstance(effect, Barrier) and effect.is_reentry:
            return cell.is_shared or instance in cell.writers
        if not cell.is_shared:
            return False
        callees = instance.callees.get(effect, {}).values() if isinstance(effect, CallConstraint) else ()
        skipped = (callee for callee in callees if callee not in cell.writers or callee is cell.target.owner)
        return self._is_barrier(instance, effect) or not self._with_barriers.isdisjoint(skipped)

    def _changing_callees(self, cell: Cell, instance: Instance, effect: object) -> list[Instance]:
        callees = instance.callees.get(effect, {}).values() if isinstance(effect, CallConstraint) else ()
        return [callee for callee in callees if callee in cell.writers and callee is not cell.target.owner]

    def _changes_in(self, cell: Cell, instance: Instance) -> _Changes:
        if (cell, instance) not in self._changes:
            by_block: dict[Block, list[Store | CallConstraint | Barrier]] = {}
            stores = set(cell.stores.get(instance, ()))
            for effect in instance.body.effects if cell.is_shared or instance in cell.writers else ():
                if isinstance(effect, Store | CallConstraint | Barrier) and (
                    effect in stores
                    or self._changing_callees(cell, instance, effect)
                    or self._is_unsure_after(cell, instance, effect)
                ):
                    by_block.setdefault(effect.at.block, []).append(effect)
            self._changes[cell, instance] = _Changes(by_block, self._joins(instance, by_block))
        return self._changes[cell, instance]

    def _joins(self, instance: Instance, blocks: Iterable[Block]) -> set[Block]:
        cfg = instance.body.procedure.cfg
        if blocks and cfg not in self._frontiers:
            self._frontiers[cfg] = cfg.dominators.frontiers()
        frontiers = self._frontiers.get(cfg, {})
        return reachable([join for block in blocks for join in frontiers[block]], frontiers.__getitem__)

    def _before(self, cell: Cell, instance: Instance, point: Point) -> int:
        changes = self._changes_in(cell, instance)
        order = point.order
        for block in instance.body.procedure.cfg.dominators.ancestors(point.block) if changes.by_block else ():
            effects = changes.by_block.get(block, [])
            if earlier := bisect_left(effects, order, key=lambda effect: effect.at.order):
                return self._node(cell, instance, effects[earlier - 1])
            if block in changes.joins:
                return self._node(cell, instance, block)
            order = _END
        return 0 if instance is cell.target.owner else self._node(cell, instance, "entry")

    def _node(self, cell: Cell, instance: Instance, place: object) -> int:
        """The version after an effect, at the start of a block, or on `entry` or `return`. It is completed later."""
        if (cell, instance, place) not in self._nodes:
            node = self._nodes[cell, instance, place] = self._memory.new_nodes()
            self.versions[node] = MemoryVersion(cell, instance)
            self._incomplete.append((self.versions[node], place))
        return self._nodes[cell, instance, place]

    def _complete(self) -> None:
        while self._incomplete:
            version, place = self._incomplete.pop()
            procedure = version.instance.body.procedure
            if isinstance(place, Store | CallConstraint | Barrier):
                self._complete_effect(version, place)
            elif isinstance(place, Block):
                sources = procedure.cfg.predecessors[place]
                self._meet(version, {source: procedure.frequencies.edge(source, place) for source in sources})
            elif place == "return":
                ends = (block for block in procedure.cfg.order if block.terminator.opcode in ("ret", "resume"))
                self._meet(version, {block: procedure.frequencies.block[block] for block in ends})
            else:
                self._complete_entry(version)

    def _meet(self, version: MemoryVersion, ends: dict[Block, float]) -> None:
        cell, instance = version.cell, version.instance
        version.earlier = [(self._before(cell, instance, Point(end, _END)), weight) for end, weight in ends.items()]

    def _complete_effect(self, version: MemoryVersion, effect: Store | CallConstraint | Barrier) -> None:
        cell, instance = version.cell, version.instance
        version.cause = effect
        version.earlier = [(self._before(cell, instance, effect.at), 1.0)]
        version.is_unsure = self._is_unsure_after(cell, instance, effect)
        for callee in self._changing_callees(cell, instance, effect):
            version.from_callees[callee] = self._node(cell, callee, "return")

    def _complete_entry(self, version: MemoryVersion) -> None:
        cell, instance = version.cell, version.instance
        version.from_callers = {
            (caller, call): self._before(cell, caller, call.at) for caller, call in instance.callers
        }
        version.is_initial = instance.context is None and instance.function is self._inclusion.program.main
        version.is_unsure = instance.is_called_back or (version.is_initial and cell.is_shared)
