"""The driver of points-to analysis: runs its stages, and answers which objects each access may reach."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from burnish.analysis.pointers.andersen import solve_inclusion
from burnish.analysis.pointers.constraint_generation import generate_constraints
from burnish.analysis.pointers.constraint_graph import UNKNOWN, fits
from burnish.analysis.pointers.contexts import AbstractObject, Instance
from burnish.analysis.pointers.flow import ValueFlow
from burnish.analysis.pointers.objects import AllocationSite, ObjectKind
from burnish.analysis.pointers.probabilities import RARE, Probabilities
from burnish.analysis.pointers.program import DereferenceSite, WholeProgram
from burnish.analysis.pointers.statements import AccessedBytes
from burnish.analysis.pointers.strided_intervals import ANYWHERE
from burnish.analysis.pointers.type_filter import plausibility
from burnish.analysis.pointers.unknown_provenance import UnknownProvenance
from burnish.gc_tuning import no_collection
from burnish.ir.model import Function, Instruction
from burnish.ir.module import Module
from burnish.profile.format import Profile

#: Rounds go on until nothing moves by more than this, or until they have cost this many statements in all.
_SETTLED = 1e-5
_ROUND_BUDGET = 45_000
_FEWEST_ROUNDS, _MOST_ROUNDS = 3, 12
#: Where nothing plausible is known of a pointer that has saturated, it most likely points into the heap.
_HEAP_PRIOR = 0.01
#: The chance that a pointer of unknown provenance reaches one given object by a rebuilt address.
BY_REBUILDING = RARE / 1000


@dataclass(frozen=True)
class Targets:
    """Where an access goes. 0 means never and 1 means always."""

    #: Empty, with known provenance, if no run of the program can make the access.
    listed: Mapping[AbstractObject, float]
    #: The access may also reach any object that has escaped. Those that are not listed have this probability each.
    unlisted: float = 0.0
    #: Its pointer may have been rebuilt from bytes, and so reach any object. That has the probability which is left.
    has_unknown_provenance: bool = False

    @property
    def is_possible(self) -> bool:
        return bool(self.listed) or self.has_unknown_provenance

    def probability(self, target: AbstractObject) -> float:
        known = self.listed.get(target, self.unlisted if target.has_escaped else 0.0)
        return known or (BY_REBUILDING if self.has_unknown_provenance else 0.0)


class PointsTo:
    """It takes the modules over: variables whose address is never taken are promoted in place."""

    @no_collection()
    def __init__(self, modules: Sequence[Module], profile: Profile | None = None) -> None:
        self.program = WholeProgram(modules, profile)
        self.bodies = {
            function: generate_constraints(each, self.program) for function, each in self.program.procedures.items()
        }
        self.inclusion = solve_inclusion(self.program, self.bodies)
        self.provenance = UnknownProvenance(self.inclusion)
        self.flow = ValueFlow(self.inclusion, self.provenance)
        size = sum(instance.body.size for instance in self.inclusion.instances) + len(self.flow.versions.versions)
        rounds = min(max(_ROUND_BUDGET // max(size, 1), _FEWEST_ROUNDS), _MOST_ROUNDS)
        for _ in range(rounds):
            if not self.flow.refine():
                break
        self.chances = Probabilities(self.flow, None)
        for _ in range(rounds - 1):
            if self.chances.change() < _SETTLED:
                break
            self.chances = Probabilities(self.flow, self.chances)
        self._answers: dict[tuple[Function, AccessedBytes, bool], Targets] = {}

    @cached_property
    def instances(self) -> dict[Function, list[Instance]]:
        """The contexts of each function that can run."""
        found: dict[Function, list[Instance]] = {}
        for instance in self.inclusion.instances:
            found.setdefault(instance.function, []).append(instance)
        return found

    @cached_property
    def escaped(self) -> list[AbstractObject]:
        """The data that a pointer from unknown code may reach."""
        memory = self.inclusion.memory
        return [memory.outside, *(each for each in memory.escaped if each.origin.storage is not ObjectKind.FUNCTION)]

    @cached_property
    def _escaped_blocks(self) -> dict[AbstractObject, float]:
        """The heap objects among them that are allocated most often, with their shares."""
        runs = {
            each: self.chances.runs[each.owner]
            for each in self.escaped
            if each.owner and each.origin.storage is ObjectKind.HEAP
        }
        total = sum(runs.values())
        return {target: times / total for target, times in runs.items() if times > _HEAP_PRIOR * total}

    def sites(self) -> Iterator[DereferenceSite]:
        for procedure in self.program.procedures.values():
            yield from procedure.dereferences

    def place(self, access: Instruction, operand: int) -> AccessedBytes | None:
        """None if the access is in code that cannot run."""
        body = self.bodies.get(access.block.function)
        return body.places.get((access, operand)) if body else None

    def targets(self, access: Instruction, operand: int) -> Targets:
        """Over all contexts, for the address that is this operand of a load, a store or a memory intrinsic."""
        place = self.place(access, operand)
        if place is None:
            return Targets({})
        if access.block.function not in self.instances:
            return Targets({}, has_unknown_provenance=self.provenance.has_stray_calls)
        key = (access.block.function, place, operand == 1)
        if key not in self._answers:
            instances = self.instances[access.block.function]
            parts = [(self.targets_in(each, place, operand == 1), self.chances.runs[each]) for each in instances]
            self._answers[key] = parts[0][0] if len(parts) == 1 else self._mixed(parts)
        return self._answers[key]

    def targets_in(self, instance: Instance, place: AccessedBytes, writes: bool = False) -> Targets:
        memory, node = self.inclusion.memory, instance.base + place.node
        may = self.flow.may(node)
        is_open, is_vague = UNKNOWN in may, self.flow.is_vague(node)

        def is_allowed(origin: AllocationSite) -> bool:
            return origin.is_writable or not writes

        possible = [each for each, _ in memory.accessed(sorted(may), place.move) if is_allowed(each.origin)]
        weights = dict.fromkeys(possible, 0.0)
        for target, share in self.chances.of(node).items() if len(weights) > 1 or is_open else ():
            is_reachable = is_open and target.has_escaped and fits(target.origin, ANYWHERE.moved(place.move))
            if target in weights or (is_reachable and is_allowed(target.origin)):
                weights[target] = share * plausibility(target.origin, place.tag) if is_vague else share
        for target, times in self._escaped_blocks.items() if is_vague else ():
            weights[target] = weights.get(target, 0.0) + _HEAP_PRIOR * times
        weights = weights if any(weights.values()) else dict.fromkeys(weights, 1.0)
        return self._floored(weights, is_open, node in self.provenance)

    def _mixed(self, parts: list[tuple[Targets, float]]) -> Targets:
        weights: dict[AbstractObject, float] = {}
        for targets, runs in parts:
            for target, share in targets.listed.items():
                weights[target] = weights.get(target, 0.0) + share * (runs or RARE)
        is_open = any(targets.unlisted for targets, _ in parts)
        return self._floored(weights, is_open, any(targets.has_unknown_provenance for targets, _ in parts))

    def _floored(self, weights: dict[AbstractObject, float], is_open: bool, has_unknown_provenance: bool) -> Targets:
        """Give everything that is possible a little, so that only a single possibility has 1."""
        total = sum(weights.values())
        weights = {target: max(weight / total, RARE) for target, weight in weights.items()}
        others = (
            len(self.escaped) - sum(each.has_escaped or each is self.escaped[0] for each in weights) if is_open else 0
        )
        total = sum(weights.values()) + (others + has_unknown_provenance) * RARE
        shares = {target: weight / total for target, weight in weights.items()}
        return Targets(shares, RARE / total if is_open else 0.0, has_unknown_provenance)
