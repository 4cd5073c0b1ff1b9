"""The chance that two accesses touch the same memory, and that a load reads what a store wrote.

0 means never. Two pointers are taken to vary independently within one context, unless they are the same value.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache

from burnish.analysis.markov import expected_visits
from burnish.analysis.pointers.analysis import BY_REBUILDING, PointsTo, Targets
from burnish.analysis.pointers.call_reachability import CallReachability, InstanceSet
from burnish.analysis.pointers.contexts import AbstractObject, Instance
from burnish.analysis.pointers.objects import REBUILT, ObjectKind
from burnish.analysis.pointers.overlap import UNRELATED
from burnish.analysis.pointers.probabilities import RARE
from burnish.analysis.pointers.statements import AccessedBytes
from burnish.analysis.pointers.strided_intervals import ANYWHERE, StridedInterval, exactly
from burnish.ir.model import Block, Instruction
from burnish.profile.sites import address_operands
from burnish.semantics.effects import call_attributes, memory_permissions

_ANY_OBJECT = AbstractObject(REBUILT, None)
_UNPLACED = (ANYWHERE,)
_PAIRS_KEPT = 20_000


@dataclass(frozen=True, eq=False)
class ContextAccess:
    """An access to memory in one context."""

    instance: Instance
    instruction: Instruction
    operand: int
    place: AccessedBytes
    writes: bool
    targets: Targets
    #: The offsets at which it may start, in each object that is listed.
    regions: Mapping[AbstractObject, list[StridedInterval]] = field(repr=False)


def alias_by_object(first: ContextAccess, second: ContextAccess) -> dict[AbstractObject, float]:
    """For each object, the chance that a run of each touches a common byte of it. Blocks from one call count as one."""
    is_same_pointer = first.instance is second.instance and first.place.node == second.place.node
    chances = {}
    for target in {**first.targets.listed, **second.targets.listed}:
        one, other = first.targets.probability(target), second.targets.probability(target)
        both = min(one, other) if is_same_pointer else one * other
        if both and (share := _overlap_share(first, second, target)):
            is_unrelated = target.origin.storage is ObjectKind.OUTSIDE and not is_same_pointer
            chances[target] = both * share * (UNRELATED if is_unrelated else 1.0)
    both_targets = (first.targets, second.targets)
    if any(each.has_unknown_provenance for each in both_targets) and all(each.is_possible for each in both_targets):
        chances[_ANY_OBJECT] = BY_REBUILDING
    return chances


def alias_chance(first: ContextAccess, second: ContextAccess) -> float:
    chance = sum(alias_by_object(first, second).values())
    if first.instance is second.instance and first.place.node == second.place.node:
        moves = (first.place.move, second.place.move)
        if not any(move.stride for move in moves):
            one, other = (exactly(move.offset) for move in moves)
            return float(bool(chance) and one.overlaps(first.place.size, other, second.place.size))
    return min(chance, 1.0)


def _overlap_share(first: ContextAccess, second: ContextAccess, target: AbstractObject) -> float:
    ones, others = first.regions.get(target, _UNPLACED), second.regions.get(target, _UNPLACED)
    meeting = sum(one.overlaps(first.place.size, other, second.place.size) for one in ones for other in others)
    share = meeting / (len(ones) * len(others))
    is_exact = len(ones) == len(others) == 1 and not ones[0].stride and not others[0].stride
    if is_exact and target.origin.storage in (ObjectKind.GLOBAL, ObjectKind.CONSTANT, ObjectKind.STACK):
        return share
    if not first.place.tag.may_agree(second.place.tag):
        return share * RARE
    return share * (1 - RARE)


class Dependences:
    """Accesses are given as instructions of the analysed modules. For memcpy, its write is meant."""

    def __init__(self, analysis: PointsTo) -> None:
        self.analysis = analysis
        self.accesses = cache(self._accesses)
        #: A pair comes up again in each loop around it.
        self.alias_by_object = lru_cache(_PAIRS_KEPT)(alias_by_object)
        self.descendants = cache(self._descendants)
        self._direct_callees = cache(_callees_by_instruction)

    def _accesses(self, instance: Instance) -> dict[Instruction, list[ContextAccess]]:
        found: dict[Instruction, list[ContextAccess]] = {}
        for (instruction, operand), place in instance.body.places.items():
            writes = _writes(instruction, operand)
            may = self.analysis.flow.may(instance.base + place.node)
            targets = self.analysis.targets_in(instance, place, writes and operand in address_operands(instruction))
            regions: dict[AbstractObject, list[StridedInterval]] = {}
            for target, region in self.analysis.inclusion.memory.accessed(sorted(may), place.move):
                if not (targets.unlisted and target.has_escaped):
                    regions.setdefault(target, []).append(region)
            access = ContextAccess(instance, instruction, operand, place, writes, targets, regions)
            found.setdefault(instruction, []).append(access)
        return found

    def callees(self, instance: Instance, calls: Iterable[Instruction]) -> InstanceSet:
        """All the instances that may run before these calls return."""
        direct = self._direct_callees(instance)
        return self._reach.starting_at(callee for call in calls for callee in direct.get(call, ()))

    def _descendants(self, instance: Instance) -> InstanceSet:
        return self._reach.starting_at(instance.all_callees())

    @cached_property
    def _reach(self) -> CallReachability:
        return CallReachability(self.analysis.inclusion.instances)

    def _contexts(self, instruction: Instruction) -> list[tuple[ContextAccess, float]]:
        """The access in each context, with that context's share of its runs."""
        instances = self.analysis.instances.get(instruction.block.function, [])
        runs = [(self.accesses(each).get(instruction), self.analysis.chances.runs[each] or RARE) for each in instances]
        total = sum(times for _, times in runs)
        return [(accesses[0], times / total) for accesses, times in runs if accesses]

    def alias(self, first: Instruction, second: Instruction) -> float:
        """The chance that two accesses touch the same memory. Within a function, both are in the same context."""
        ones, others = self._contexts(first), self._contexts(second)
        if first.block.function is second.block.function:
            chance = sum(
                share * alias_chance(one, other) for (one, share), (other, _) in zip(ones, others, strict=False)
            )
        else:
            chance = sum(p * q * alias_chance(one, other) for one, p in ones for other, q in others)
        return 1.0 if ones and chance > 1 - RARE / 2 else chance or self._unanalysed(first, second)

    def _unanalysed(self, *accesses: Instruction) -> float:
        """The chance that is left for accesses of which one runs only if a call goes to a rebuilt address."""
        is_analysed = all(each.block.function in self.analysis.instances for each in accesses)
        return BY_REBUILDING if self.analysis.provenance.has_stray_calls and not is_analysed else 0.0

    def depends(self, load: Instruction, store: Instruction) -> float:
        """The chance that what a load reads was last written by this store."""
        stores = [access for access, _ in self._contexts(store)]
        readers = [
            (access, share)
            for access, share in self._contexts(load)
            if any(alias_chance(access, each) for each in stores)
        ]
        chance = sum(share * self._last_writers(reader).get(store, 0.0) for reader, share in readers)
        return min(max(chance, RARE), 1 - RARE) if readers else self._unanalysed(load, store)

    def _last_writers(self, reader: ContextAccess) -> dict[Instruction, float]:
        """Walk back from the load. Each write on the way takes its chance; the rest goes to all writes by frequency."""
        frequencies = reader.instance.body.procedure.frequencies
        start = reader.instruction.block
        own, passing = self._scan(reader, start.instructions[: start.instructions.index(reader.instruction)])
        scans = {block: self._scan(reader, block.instructions) for block in frequencies.cfg.order}

        def backwards(block: Block, mass: float) -> dict[Block, float]:
            sources = frequencies.cfg.predecessors[block]
            return {each: mass * frequencies.edge(each, block) / frequencies.block[block] for each in sources}

        moves = {block: backwards(block, survival) for block, (_, survival) in scans.items()}
        for block, visits in expected_visits(backwards(start, passing), moves).items():
            for store, share in scans[block][0].items():
                own[store] = own.get(store, 0.0) + visits * share
        rest = max(1 - sum(own.values()), 0.0)
        for store, share in self._writers(reader, self.analysis.inclusion.instances)[0].items():
            own[store] = own.get(store, 0.0) + rest * share
        return own

    def _scan(self, reader: ContextAccess, instructions: list[Instruction]) -> tuple[dict[Instruction, float], float]:
        """Each store's chance to be the last of these to write what is read, and the chance that none does."""
        shares: dict[Instruction, float] = {}
        passing = 1.0
        for instruction in reversed(instructions):
            accesses = self.accesses(reader.instance).get(instruction, ())
            writers, chance = (
                {instruction: 1.0},
                max((alias_chance(reader, each) for each in accesses if each.writes), default=0.0),
            )
            if callees := self.callees(reader.instance, [instruction]):
                writers, chance = self._writers(reader, callees)
            for store, share in writers.items() if chance else ():
                shares[store] = shares.get(store, 0.0) + passing * chance * share
            passing *= 1 - chance
        return shares, passing

    def _writers(self, reader: ContextAccess, instances: Iterable[Instance]) -> tuple[dict[Instruction, float], float]:
        """The shares of the stores in these instances that write what is read, and the chance that any does."""
        times: dict[Instruction, float] = {}
        best = 0.0
        for instance in instances:
            frequencies = instance.body.procedure.frequencies
            for store, accesses in self.accesses(instance).items():
                if chance := max((alias_chance(reader, each) for each in accesses if each.writes), default=0.0):
                    runs = frequencies.block[store.block]
                    times[store] = times.get(store, 0.0) + chance * runs * (
                        self.analysis.chances.runs[instance] or RARE
                    )
                    best = max(best, chance * min(runs, 1.0))
        total = sum(times.values())
        return {store: each / total for store, each in times.items()}, best


def _callees_by_instruction(instance: Instance) -> dict[Instruction, list[Instance]]:
    found: dict[Instruction, list[Instance]] = {}
    for call, callees in instance.callees.items():
        found.setdefault(call.instruction, []).extend(callees.values())
    return found


def _writes(instruction: Instruction, operand: int) -> bool:
    if instruction.site is None or address_operands(instruction):
        return operand == 1 or instruction.opcode in ("atomicrmw", "cmpxchg")
    return "write" in memory_permissions(call_attributes(instruction).get("memory"))["argmem"]
