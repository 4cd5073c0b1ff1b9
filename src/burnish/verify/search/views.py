"""Chooses how much of the term graph the solver sees: first a few levels round the goal, and last all of it."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from burnish.smt.bdd import Cond
from burnish.smt.solver import Answer
from burnish.verify.kernel.facts import Effort, Question
from burnish.verify.kernel.queries import Seen
from burnish.verify.kernel.terms.comparisons import Terms
from burnish.verify.kernel.terms.graph import linear_form
from burnish.verify.kernel.terms.nodes import Node


class _Tier(NamedTuple):
    #: How many levels of the goal are opened.
    depth: int
    #: How often the view grows by the comparisons that touch it. Those that it covers are always taken.
    hops: int
    unfolds: bool
    #: In the solver's polls.
    work: int | None
    opens_seams: bool = False


_TIERS = (
    _Tier(3, 0, False, 1500),
    _Tier(7, 0, False, 3000),
    _Tier(7, 1, False, 5000),
    _Tier(12, 1, True, 8000),
    _Tier(1000, 3, True, None),
    _Tier(1000, 3, True, None, opens_seams=True),
)
_MOST_NEIGHBOURS = 24
_PATIENCE = 30
_REACH = 3
_SHORT_SERIES = 3
_DEFINITION_DEPTH = 8


def _below(node: Node, levels: int) -> int:
    """The levels that are left for its parts. Changes of width are free, so that they do not hide their operands."""
    return levels - (node.kind not in ("zext", "sext", "extract"))


@dataclass
class View:
    """The part of the graph that the solver sees. A node that is seen but not opened is a bounded variable."""

    terms: Terms
    #: Whether unknowns are opened too: to their definitions, and as functions of their operands.
    unfolds: bool = False
    #: Whether only choices and comparisons are opened, and no arithmetic.
    is_skeleton: bool = False
    opens_seams: bool = False
    #: For each node that is seen, how many levels below it are opened.
    depths: dict[Node, int] = field(default_factory=dict)
    leaves: int = 0
    _addresses: set[Node] = field(default_factory=set)

    def open(self, node: Node, depth: int) -> None:
        is_closed = not self.unfolds or (node in self.terms.seams and not self.opens_seams)
        if (node.kind == "unknown" and is_closed) or (self.is_skeleton and node.bits and node.kind != "cases"):
            depth = 0
        if node.is_constant or self.depths.get(node, -1) >= depth:
            return
        self.depths[node] = depth
        self.leaves |= node.leaves
        if node in self.terms.axioms:
            self.open_all(self.terms.axioms[node].atoms(), 2)
        if depth:
            self.open_all(node.parts, _below(node, depth))
            if node in self.terms.definitions:
                self._addresses.update(self._address(node))
                self.open(self.terms.definitions[node](), depth - 1)

    def open_all(self, nodes: Iterable[Node], depth: int) -> None:
        for node in nodes:
            self.open(node, depth)

    def covers(self, node: Node, reach: int) -> bool:
        """Whether `node` is made of what is seen, within `reach` levels."""
        if node.is_constant or node in self.depths:
            return True
        if not reach or node.kind == "unknown":
            return False
        return all(self.covers(part, _below(node, reach)) for part in node.parts)

    def touches(self, node: Node, reach: int) -> bool:
        if node in self.depths:
            return True
        if node.kind == "unknown":
            return self.unfolds and node in self.terms.definitions and any(map(self._may_be_seen, self._address(node)))
        if not reach or not (self.unfolds or node.leaves & self.leaves):
            return False
        return any(self.touches(part, _below(node, reach)) for part in node.operands)

    def _address(self, read: Node) -> tuple[Node, ...]:
        return self.terms.sampled.get(read, read).operands[-1:]

    def _may_be_seen(self, address: Node) -> bool:
        """Whether a read is at an address like one that is seen."""
        given = (other for other in self._addresses if other.leaves != address.leaves)
        return address in self._addresses or any(
            not other.leaves & ~address.leaves and linear_form(other)[1] == linear_form(address)[1] for other in given
        )

    def attach(self, node: Node, reach: int) -> None:
        """Open `node` down to what is already seen, and by at most `reach` levels."""
        if node.is_constant or (node.bits and node in self.depths):
            return
        if node.kind == "unknown" or not reach:
            self.open(node, _DEFINITION_DEPTH if reach and self.unfolds else 0)
            return
        self.depths[node] = max(self.depths.get(node, 0), 1)
        self.leaves |= node.leaves
        for part in node.parts:
            self.attach(part, _below(node, reach))


class Tiers:
    def try_to_refute(self, question: Question, focus: Node, effort: Effort) -> None:
        terms, tiers = question.facts.terms, _TIERS[:effort]
        if tiers and all(operand.kind == "cases" for operand in focus.operands):
            view = View(terms, is_skeleton=True)
            view.open(focus, _TIERS[1].depth)
            if question.ask(view.depths, _TIERS[1].work, with_facts=False) is Answer.UNSAT:
                return
        for tier in tiers:
            view = View(terms, tier.unfolds, opens_seams=tier.opens_seams)
            view.open(focus, tier.depth)
            if tier.work is None:
                view.open_all(question.atoms, 3 * _REACH)
            _widen(question, view, tier, focus)
            answer = question.ask(view.depths, tier.work, is_glance=not tier.unfolds)
            # A small view that is hard is more promising than a large one.
            if answer is Answer.UNKNOWN and tier.work and tiers[-1].work is None:
                answer = question.ask(view.depths, _PATIENCE * tier.work, is_glance=not tier.unfolds)
            if answer is Answer.UNSAT or (answer is Answer.UNKNOWN and tiers[-1].work):
                return

    def of_claims(self, question: Question, claims: Sequence[Cond]) -> Seen:
        tier, view = _TIERS[Effort.SEARCH - 1], View(question.facts.terms)
        atoms = list(dict.fromkeys(atom for claim in claims for atom in claim.atoms()))
        view.open_all(atoms, tier.depth)
        _widen(question, view, tier, max(atoms, key=lambda atom: atom.level))
        return view.depths


TIERS = Tiers()


def _widen(question: Question, view: View, tier: _Tier, focus: Node) -> None:
    """Bring in the comparisons, from the path and from the facts, that bear on what is seen."""

    def is_stated(atom: Node) -> bool:
        return not (question.region(atom, False).never and question.region(atom, True).never)

    def is_sure(atom: Node) -> bool:
        """Whether it is on the path, or known on all of it."""
        return atom in question.atoms or question.region(atom, False).always or question.region(atom, True).always

    for hop in range(tier.hops + 1):
        is_last = hop == tier.hops
        foreign, bears = ~view.leaves if is_last else 0, view.covers if is_last else view.touches
        near = [atom for atom in question.atoms if not atom.leaves & foreign and bears(atom, _REACH)]
        known = (atom for atom in question.facts.known if not atom.leaves & foreign and bears(atom, _REACH))
        stated = _outermost(question, list(filter(is_stated, _thinned(known, view))))
        near = [atom for atom in _thinned(near, view) + stated if atom not in view.depths]
        near.sort(key=lambda atom: (not is_sure(atom), abs(atom.level - focus.level)))
        for atom in near[: _MOST_NEIGHBOURS if tier.work else None]:
            view.attach(atom, _REACH)
    # A fact may hold only where some other comparison does.
    for atom in question.conditions([node for node in view.depths if not node.bits]):
        if view.covers(atom, _REACH):
            view.attach(atom, _REACH)
    for lemma in question.relate_neighbours(_counting(view), view.depths):
        for atom in lemma.atoms():
            view.attach(atom, _REACH)


def _counting(view: View) -> list[Node]:
    """The solver takes long to see that `i < n` and `i + 1 != n` give `i + 1 < n`, on which most loops rest."""
    shapes: dict[Hashable, list[Node]] = defaultdict(list)
    for atom in (node for node in view.depths if node.kind in ("ult", "slt") and not node.operands[1].is_constant):
        shapes[_shape_of(atom)].append(atom)
    return [atom for series in shapes.values() if len(series) > 1 for atom in series]


def _shape_of(atom: Node) -> Hashable:
    """The same for comparisons that differ only in the constant parts of sums."""
    return atom.kind, *(tuple(linear_form(each)[0].items()) or each for each in atom.operands)


def _thinned(atoms: Iterable[Node], view: View) -> list[Node]:
    """Unrolling repeats a comparison with other constants. Of a long series, the ends and the seen ones will do."""
    series: dict[Hashable, list[Node]] = defaultdict(list)
    for atom in atoms:
        series[atom if atom.kind == "inside" else _shape_of(atom)].append(atom)
    return [
        atom
        for each in series.values()
        for atom in each
        if len(each) <= _SHORT_SERIES
        or atom in (each[0], each[-1])
        or any(part.kind == "sum" and part in view.depths for part in atom.operands)
    ]


def _outermost(question: Question, atoms: list[Node]) -> list[Node]:
    """Without the `inside` atoms that surely hold, and lie between two others that surely do."""
    kept: list[Node] = []
    spans: dict[int, dict[int, Node]] = defaultdict(dict)
    for atom in atoms:
        if atom.kind == "inside" and question.region(atom, True).always:
            span, offset = question.facts.span_of(atom)
            spans[id(span)][offset] = atom
        else:
            kept.append(atom)
    return kept + [span[end(span)] for span in spans.values() for end in (min, max)]
