"""What is known to hold, and where; and proving more from it, with as little of the graph as will do.

The facts are that the source does not go wrong, the invariants that are being tried, and all that has been proved.
"""

from collections import defaultdict
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from burnish.verify.simulation.conditions import Cond, Demand
from burnish.verify.simulation.graph import linear_form
from burnish.verify.simulation.nodes import Cell, Node, signed
from burnish.verify.simulation.queries import Oracle, View


class Effort(IntEnum):
    """How many of the tiers are tried."""

    NONE = 0
    GLANCE = 2
    SEARCH = 3
    UNFOLD = 4
    FULL = 5


class _Tier(NamedTuple):
    #: How many levels of the goal are opened.
    depth: int
    #: How often the view grows by the comparisons that touch it. Those that it covers are always taken.
    hops: int
    unfolds: bool
    #: In the solver's polls.
    work: int | None


_TIERS = (
    _Tier(3, 0, False, 300),
    _Tier(7, 0, False, 600),
    _Tier(7, 1, False, 1500),
    _Tier(12, 1, True, 3000),
    _Tier(1000, 3, True, None),
)
_REACH = 3
#: Offsets below this cannot carry an address round the end of memory and back into its object.
_NEAR = 1 << 30


class Facts:
    def __init__(self, oracle: Oracle) -> None:
        self.oracle, self.terms = oracle, oracle.terms
        #: For each atom, where it is known to be false and where to be true.
        self._known: dict[Node, list[Cond]] = {}
        #: The `inside` atoms that differ only in a constant offset, by that offset.
        self._spans: dict[tuple[Node, Node], dict[int, Node]] = defaultdict(dict)
        self._impossible = self.terms.false

    def assume(self, guard: Cond, condition: Cond) -> None:
        if condition.never:
            self._impossible |= guard
        elif not condition.always:
            for demand in condition.demands(guard):
                self._learn(demand)

    def _learn(self, demand: Demand) -> None:
        if demand.atom not in self._known:
            self._known[demand.atom] = [self.terms.false, self.terms.false]
            if demand.atom.kind == "inside":
                span, offset = self._span_of(demand.atom)
                span[offset] = demand.atom
        self._known[demand.atom][demand.truth] |= demand.region

    def _span_of(self, atom: Node) -> tuple[dict[int, Node], int]:
        start, _, address = atom.operands
        offset = signed(linear_form(address)[1], address.bits)
        offset = offset if abs(offset) < min(_NEAR, 1 << address.bits - 2) else 0
        return self._spans[start, self.terms.plus(address, -offset)], offset

    def _where(self, atom: Node, truth: bool) -> Cond:
        return self._known[atom][truth] if atom in self._known else self.terms.false

    def proves(self, guard: Cond, goal: Cond, effort: Effort = Effort.FULL) -> bool:
        """Whether `goal` holds wherever `guard` does."""
        if goal.always or guard.implies(goal):
            return True
        if goal.never:
            return self.excludes(guard, effort)
        return all(self._meets(demand, effort) for demand in goal.demands(guard))

    def excludes(self, guard: Cond, effort: Effort = Effort.FULL) -> bool:
        """Whether `guard` never holds."""
        if guard.always:
            return self._impossible.always or self._refutes(guard, list(self._known), _TIERS[effort - 1 : effort])
        return self.proves(self.terms.true, ~guard, effort)

    def refines(self, guard: Cond, source: Cell, target: Cell, effort: Effort = Effort.FULL) -> bool:
        if source == target:
            return True
        guard &= ~source.poison
        same = self.terms.eq(source.value, target.value)
        return self.proves(guard, same, effort) and self.proves(guard, ~target.poison, effort)

    def _meets(self, demand: Demand, effort: Effort) -> bool:
        region, atom, truth = demand
        known = self._where(atom, truth)
        if region.implies(known):
            return True
        if truth and atom.kind == "inside":
            known |= self._between(atom)
        failure = region & ~known & self.terms.diagrams.literal(atom, not truth)
        if not self._is_ruled_out(failure) and not self._refutes(failure, [atom], _TIERS[:effort]):
            return False
        self._learn(demand)
        return True

    def _between(self, atom: Node) -> Cond:
        """Where an address is inside its object because one below it and one above it are."""
        span, offset = self._span_of(atom)
        below = self.terms.any(*(self._where(other, True) for at, other in span.items() if at < offset))
        return below & self.terms.any(*(self._where(other, True) for at, other in span.items() if at > offset))

    def _is_ruled_out(self, failure: Cond) -> bool:
        return failure.never or failure.implies(self._impossible)

    def _refutes(self, failure: Cond, focus: list[Node], tiers: tuple[_Tier, ...]) -> bool:
        atoms = failure.atoms() if tiers else []
        for tier in tiers:
            view = View(self.terms, tier.unfolds)
            view.open_all(focus, tier.depth)
            if tier.work is None:
                view.open_all(atoms, _REACH)
            self._widen(view, failure, atoms, tier.hops)
            if self.oracle.contradicts(self._premises(view, failure, atoms, tier), view, tier.work):
                return True
        return False

    def _widen(self, view: View, failure: Cond, atoms: list[Node], hops: int) -> None:
        """Bring in the comparisons, from the path and from the facts, that bear on what is seen."""
        for hop in range(hops + 1):
            is_last = hop == hops
            foreign, bears = ~view.leaves if is_last else 0, view.covers if is_last else view.touches
            near = [atom for atom in atoms if not atom.leaves & foreign and bears(atom, _REACH)]
            stated = (atom for atom in self._known if not atom.leaves & foreign and bears(atom, _REACH))
            near += self._outermost([atom for atom in stated if any(map(failure.meets, self._known[atom]))], failure)
            for atom in near:
                view.attach(atom, _REACH)

    def _outermost(self, atoms: list[Node], failure: Cond) -> list[Node]:
        """Without the `inside` atoms that surely hold, and lie between two others that surely do."""
        kept: list[Node] = []
        spans: dict[int, dict[int, Node]] = defaultdict(dict)
        for atom in atoms:
            if atom.kind == "inside" and failure.implies(self._known[atom][True]):
                span, offset = self._span_of(atom)
                spans[id(span)][offset] = atom
            else:
                kept.append(atom)
        return kept + [span[end(span)] for span in spans.values() for end in (min, max)]

    def _premises(self, view: View, failure: Cond, atoms: list[Node], tier: _Tier) -> Iterator[Cond]:
        """At a glance, what is said of atoms out of view is dropped. Otherwise they are there, but opaque."""
        seen = [node for node in view.depths if not node.bits]
        yield failure if tier.hops else failure.projected(view.depths)
        if tier.hops:
            yield ~self._impossible
        for atom in dict.fromkeys(seen + atoms if tier.hops else seen):
            for truth in (False, True):
                region, literal = self._where(atom, truth), self.terms.diagrams.literal(atom, truth)
                if failure.implies(region):
                    yield literal
                elif failure.meets(region):
                    yield ~region | literal if tier.hops else (failure & ~region).projected(view.depths) | literal
