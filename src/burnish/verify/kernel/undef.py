"""The model of `undef`. A value is a set, and its term is one reading: a function of the *varying* leaves.

The source's term may cover less than its set, and the target's more. Two terms that are equal for all values of the
leaves then show that the target's set lies within the source's. Each use of a value reads it anew, so an instruction
of the target whose operands share a varying leaf takes a second reading of one of them.
"""

from collections.abc import Hashable, Iterable, Sequence
from itertools import count, pairwise
from typing import NamedTuple

from burnish.ir.model import Instruction
from burnish.semantics.table import Lane
from burnish.smt.bdd import Cond
from burnish.verify.kernel.facts import Facts
from burnish.verify.kernel.terms.comparisons import Terms
from burnish.verify.kernel.terms.nodes import Cell, Cells, Node
from burnish.verify.kernel.ties import Ties


class Use(NamedTuple):
    """One execution's use of a value. Its reading is a choice of the source, or an input to the target."""

    number: int
    is_source: bool
    user: Instruction | None
    operand: int
    #: It is made once for all later uses, as by `freeze`.
    is_frozen: bool = False


class Undef:
    def __init__(self, terms: Terms) -> None:
        self._terms = terms
        #: For each further reading, the term whose set it ranges over, and the use if it belongs to just one.
        self.readings: dict[Node, tuple[Node, Use | None]] = {}
        #: The leaves that read memory or call a pure function. Two of them are equal if their operands are.
        self._reads = 0
        self._samples = 0
        #: The leaves that an instruction has combined with another varying value.
        self.joined = 0
        self._constants: set[Node] = set()
        self.ties = Ties()

    def leaves(self, term: Node | Cond) -> int:
        return term.leaves & self._terms.varying

    def leaves_in(self, cells: Iterable[Cell]) -> int:
        found = 0
        for value, poison in cells:
            found |= value.leaves | poison.leaves
        return found & self._terms.varying

    def varies_itself(self, unknown: Node) -> bool:
        """Its own leaf is newer than those that it has from its operands."""
        return self.leaves(unknown).bit_length() == unknown.leaves.bit_length()

    def constant(self, bits: int, lane: int = 0) -> Node:
        self._constants.add(node := self._terms.unknown(("undef", lane), bits, varies=True))
        return node

    def is_constant(self, node: Node) -> bool:
        return node in self._constants

    def in_lane(self, cell: Cell, lane: int, keeps_ties: bool = True) -> Cell:
        """Undef has a leaf for each lane, so that the lanes of a vector of it are independent."""

        def moved(node: Node) -> Node:
            if node.kind == "pointer":
                return self._terms.pointer(*map(moved, node.operands))
            own = self.constant(node.bits, lane) if self.is_constant(node) else node
            return node if keeps_ties and (own.leaves | node.leaves) & self.ties.tied else own

        return Lane(moved(cell.value), cell.poison)

    def whole(self, cells: Cells) -> Cells:
        """A lane that is some of the bits of undef, which no other lane has, is undef."""

        def is_undef(at: int, lane: Node) -> bool:
            if lane.kind != "extract" or not self.is_constant(lane.operands[0]):
                return False
            others = (other for other, _ in cells[:at] + cells[at + 1 :] if other.leaves & lane.leaves)
            return all(
                other.kind == "extract" and other.operands == lane.operands and abs(other.data - lane.data) >= lane.bits
                for other in others
            )

        lanes = enumerate(cells)
        return tuple(Lane(self.constant(v.bits, at) if is_undef(at, v) else v, poison) for at, (v, poison) in lanes)

    def is_tested(self, test: Cond, arm: Node) -> bool:
        """Whether an arm is taken only for some of its own readings, as in `umin(undef, 9)`."""
        if arm.kind == "cases":
            return any(self.is_tested(test, each) for each in arm.operands)
        return bool(self.leaves(test) & 1 << max(arm.leaves.bit_length() - 1, 0))

    def covers_all(self, node: Node) -> Cond:
        """Where it is wholly undef, so that any value but poison refines it."""
        terms = self._terms
        node = terms.sampled.get(node, node)
        if node.kind == "cases" and self.leaves(node):
            free = ((test, arm) for test, arm in terms.arms(node) if not self.is_tested(test, arm))
            return terms.any(*(test & self.covers_all(arm) for test, arm in free))
        if not node.leaves & self._reads or node not in terms.definitions:
            return terms.truth(self.is_constant(node))
        flag = terms.unknown(("is undef", node.number), 1, *node.operands)
        terms.definitions[flag] = lambda: terms.from_condition(self.covers_all(terms.definitions[node]()))
        return terms.to_condition(flag)

    def allows_all(self, node: Node) -> Cond:
        """Where the source's lane allows any value, whatever the other lanes are."""
        is_tied = any(each.leaves & node.leaves & self.ties.tied for each in self._constants)
        return self._terms.false if is_tied else self.covers_all(node)

    def reread(self, node: Node, apart_from: int, name: Hashable = None) -> Node:
        """A reading of the same set that has none of these leaves. Both sides get the same one for one name."""
        if node.kind == "pointer":
            return self._terms.pointer(*(self.reread(part, apart_from, name) for part in node.operands))
        if not self.leaves(node):
            return node
        readings = (self._reading(node, (name, serial), None) for serial in count())
        return next(reading for reading in readings if not reading.leaves & apart_from)

    def reread_lanes(self, cells: Sequence[Cell], apart_from: int) -> Cells:
        """The same of all the lanes at once, and of their poison."""
        readings = (tuple(self.used(cell, None, (None, serial)) for cell in cells) for serial in count())
        found = next(each for each in readings if not self.leaves_in(each) & apart_from)
        self.ties.tied |= self.leaves_in(found)
        self.ties.relate(self.leaves_in(found))
        return found

    def used(self, cell: Cell, use: Use | None, key: Hashable = None) -> Cell:
        """A reading of its own: of a use in the exists-forall query, or else the one with this key."""
        terms = self._terms

        def read(node: Node) -> Node:
            if node.kind == "pointer":
                return terms.pointer(*map(read, node.operands))
            return self._reading(node, use or key, use) if self.leaves(node) else node

        return Lane(read(cell.value), terms.to_condition(read(terms.from_condition(cell.poison))))

    def _reading(self, node: Node, key: Hashable, use: Use | None) -> Node:
        name, varies = ("reading", node.number, key), not (use and use.is_frozen)
        reading = self._terms.bounded(name, node.bits, node.least, node.most, varies=varies)
        self.readings[reading] = node, use
        self.ties.link(self.leaves(reading), self.leaves(node))
        self.ties.tied |= self.leaves(reading) if node.leaves & self.ties.tied else 0
        return reading

    def note_read(self, node: Node) -> Node:
        self._reads |= self.leaves(node) & 1 << node.leaves.bit_length() - 1
        return node

    def from_memory(self, leaves: int) -> int:
        """Those that may equal another varying term, for a reason that the leaves do not show."""
        return leaves & (self._reads | self._samples)

    def sample(self, node: Node) -> Node:
        """The value that a load gives: a leaf of its own, since two loads of one place are separate readings."""
        terms = self._terms
        if not node.leaves & self._reads:
            return node
        if node.kind == "pointer":
            return terms.pointer(*map(self.sample, node.operands))
        if node.kind == "cases" and not any(test.leaves & self._reads for test in node.data):
            return terms.each(node, self.sample)
        sample = terms.bounded(("sample", node.number), node.bits, node.least, node.most, varies=True)
        if sample not in terms.sampled:
            terms.sampled[sample] = node
            terms.definitions[sample] = lambda: terms.ite(
                self.is_coupled(sample), node, terms.unknown(("apart", node.number), node.bits)
            )
            self._samples |= sample.leaves
        return sample

    def is_coupled(self, sample: Node) -> Cond:
        """That the sample is the reading by which memory itself is compared."""
        return self._terms.flag(("coupled", sample.number))


def _shows_arm(choice: Node) -> bool:
    """Whether no two arms can be equal, so that its value says which test holds."""
    arms = sorted(choice.operands, key=lambda arm: arm.least)
    return all(low.most < high.least for low, high in pairwise(arms))


class WellDefined:
    """Where a term is known to have one value in all readings, because the source has undefined behaviour otherwise."""

    def __init__(self, undef: Undef, facts: Facts) -> None:
        self._undef, self._facts, self._terms = undef, facts, facts.terms
        self.regions: dict[Node | Cond, Cond] = {}
        #: The further readings of this run.
        self.rereads: dict[Node, Node] = {}

    def _region(self, term: Node | Cond) -> Cond:
        return self.regions.get(term, self._terms.false)

    def assume(self, guard: Cond, term: Node | Cond, is_object: bool = False) -> None:
        """Of the term, and of those parts of it that could not vary without changing it.

        A pointer's object does not show which arm was taken, since pointers to two objects may have the same bits.
        """
        leaves = self._undef.leaves
        if guard.never or not leaves(term) or guard.implies(self._region(term)):
            return
        self.regions[term] = self._region(term) | guard
        if isinstance(term, Cond):
            self.regions[~term] = self.regions[term]
            if term.high.level < 0 and term.low.level < 0:
                self._assume_atom(guard, term.atom)
            elif self.holds(guard, term.atom):
                test = self._terms.bdd.literal(term.atom)
                self.assume(guard & test, term.high)
                self.assume(guard & ~test, term.low)
        elif term.kind == "cases":
            for test in term.data if not is_object and _shows_arm(term) else ():
                self.assume(guard, test)
            if term.bits == 1:
                self.assume(guard, self._terms.to_condition(term))
            for test, arm in self._terms.arms(term):
                if leaves(arm) and self.holds(guard, test):
                    self.assume(guard & test, arm, is_object)
        elif term.kind == "pointer":
            self.assume(guard, term.operands[0], is_object=True)
            self.assume(guard, term.operands[1])
        elif term in self._undef.readings:
            self.assume(guard, self._undef.readings[term][0], is_object)
        elif term in self._terms.sampled:
            self._facts.assume(guard, self._undef.is_coupled(term))
        else:
            for part in self._decisive_parts(term):
                self.assume(guard, part)

    def abbreviate(self, guard: Cond, flag: Cond) -> None:
        """A new flag stands for a long guard."""
        self.regions = {term: where | flag if guard.implies(where) else where for term, where in self.regions.items()}

    def _assume_atom(self, guard: Cond, atom: Node) -> None:
        self.regions[atom] = self._region(atom) | guard
        if atom.kind == "eq" and atom.operands[0].bits == 1:
            self.assume(guard, atom.operands[0])

    def _decisive_parts(self, node: Node) -> list[Node]:
        if node.kind in ("zext", "sext"):
            return list(node.operands)
        masks = [self._undef.leaves(part) for part in node.operands]
        if node.kind != "sum" or sum(mask.bit_count() for mask in masks) != self._undef.leaves(node).bit_count():
            return []

        def keeps_every_bit(part: Node, factor: int) -> bool:
            bits = part.operands[0].bits if part.kind == "sext" else part.most.bit_length()
            return bits + (factor & -factor).bit_length() - 1 <= node.bits

        scaled = zip(node.operands, node.data, strict=False)
        return [part for part, factor in scaled if keeps_every_bit(part, factor)]

    def holds(self, guard: Cond, term: Node | Cond) -> bool:
        return self.exceptions(guard, term).never

    def exceptions(self, guard: Cond, term: Node | Cond) -> Cond:
        """The part of `guard` in which the term is not known to be well defined."""
        terms = self._terms
        if not self._undef.leaves(term) or guard.implies(self._region(term)):
            return terms.false
        rest = guard & ~self._region(term)
        found = terms.false
        for where, part in self._parts(rest, term):
            found |= rest if part is None else self.exceptions(where, part)
            if found is rest:
                return rest
        if found.never:
            self.regions[term] = self._region(term) | rest
        return found

    def _parts(self, guard: Cond, term: Node | Cond) -> list[tuple[Cond, Node | Cond | None]]:
        if isinstance(term, Cond):
            test = self._terms.bdd.literal(term.atom)
            return [(guard, term.atom), (guard & test, term.high), (guard & ~test, term.low)]
        if term.kind == "cases":
            arms = list(self._terms.arms(term))
            return [*((guard, test) for test, _ in arms[1:]), *((guard & test, arm) for test, arm in arms)]
        if term in self._undef.readings:
            return [(guard, self._undef.readings[term][0])]
        if term.kind == "unknown" and self._undef.varies_itself(term):
            return [(guard, None)]
        return [(guard, part) for part in term.operands]

    def equate_rereads(self) -> None:
        """Where a term is well defined, each further reading of it is the term itself."""
        for reading, term in self.rereads.items():
            where = ~self.exceptions(self._terms.true, term)
            self._facts.assume(where, self._terms.eq(reading, term))

    def couple_samples(self) -> None:
        """Once the target has run: a sample that it has combined with no other may stand for memory's own reading."""
        for sample in self._terms.sampled:
            if not sample.leaves & self._undef.joined:
                self._facts.assume(self._terms.true, self._undef.is_coupled(sample))
