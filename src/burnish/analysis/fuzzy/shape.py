"""Fuzzy shape analysis: how nearly the links that a function makes form a list, a tree, a shared graph or a cycle.

The predicates speak of pointers and of nodes, where a node stands for all that one call site allocates:

    points(p, n)    reaches(p, q)    referenced(p): some link leads to what p points to
    field(n, f, m)  shared(n): two links lead to one of n's objects    cyclic(n)

Links only accumulate, and what is read from memory is uncertain. With type-2 degrees and the hull for a join, every
degree is 0, 1 or [0, 1], which is three-valued logic.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import product
from typing import Generic, NamedTuple

from burnish.analysis.block_frequency import Frequencies
from burnish.analysis.branch_probability import arms, select_probability
from burnish.analysis.fuzzy.equations import normalised
from burnish.analysis.fuzzy.flow import PathEquations, Paths, Place
from burnish.analysis.fuzzy.logic import D, Join, Logic
from burnish.analysis.fuzzy.recursive_fields import RecursiveFields, StructField, node_of
from burnish.analysis.fuzzy.ssa_propagation import OTHER, Member
from burnish.ir.graph import postorder
from burnish.ir.model import Block, Function, Instruction
from burnish.ir.types import StructType
from burnish.ir.values import NULL, Poison, Undef, Value

#: How likely two pointers of unknown origin are to be related, or one to be held by a link that is still in place.
_BY_CHANCE = 0.1


class Fact(NamedTuple):
    predicate: str
    subject: Member
    target: Member | None = None
    field: StructField | None = None


@dataclass(frozen=True)
class Structure:
    """One function's work on the links of one struct."""

    struct: StructType
    stores: Mapping[Instruction, list[StructField]]
    #: The pointers that those stores use, and those that these come from.
    pointers: list[Value]
    sites: list[Instruction]


@dataclass(frozen=True)
class Shape(Generic[D]):
    """When the function returns."""

    links: Mapping[StructField, D]
    shared: D
    cyclic: D


def structures(function: Function, links: RecursiveFields) -> list[Structure]:
    stores: dict[StructType, dict[Instruction, list[StructField]]] = {}
    for store in function.instructions():
        for field in links.accessed(store) if store.opcode == "store" and store.operands[0] is not NULL else ():
            stores.setdefault(field.struct, {}).setdefault(store, []).append(field)

    def sources(pointer: Value) -> list[Value]:
        is_link = isinstance(pointer, Instruction) and pointer.opcode == "load" and links.accessed(pointer)
        return list(map(node_of, pointer.operands if is_link and isinstance(pointer, Instruction) else arms(pointer)))

    found = []
    for struct, own in stores.items():
        used = postorder((node_of(operand) for store in own for operand in store.operands), sources)
        pointers = [each for each in used if each is not NULL and not isinstance(each, Undef | Poison)]
        sites = [each for each in pointers if isinstance(each, Instruction) and links.seems_new(each)]
        found.append(Structure(struct, own, pointers, sites))
    return found


class Shapes(PathEquations[Fact, D]):
    tolerance = 1e-3
    most_sweeps = 30
    most_steps = 4

    def __init__(
        self,
        structure: Structure,
        links: RecursiveFields,
        frequencies: Frequencies,
        logic: Logic[D],
        join: Join = Join.AVERAGE,
    ) -> None:
        super().__init__(Paths(frequencies), logic, join)
        self.structure, self.links = structure, links
        self._pointers = set(structure.pointers)
        self._steps: dict[Block, list[Instruction]] = {}
        for item in frequencies.cfg.index:
            if item in structure.stores or (item in self._pointers and item.opcode != "phi"):
                self._steps.setdefault(item.block, []).append(item)

    def shape(self) -> Shape[D]:
        frequencies = self.paths.frequencies
        ends = [block for block in frequencies.cfg.order if block.terminator.opcode == "ret"]
        weights: dict[Place, float] = {block: frequencies.block[block] for block in ends or self._steps}
        heap = _Heap(self, self.merge(normalised(weights)))
        fields = dict.fromkeys(field for own in self.structure.stores.values() for field in own)
        links = {field: heap.any(fact for fact in heap.facts if fact.field == field) for field in fields}
        return Shape(links, heap.anywhere("shared"), heap.anywhere("cyclic"))

    def boundary(self, node: Place) -> Mapping[Fact, D]:
        heap = _Heap(self, {})
        for pointer in self.structure.pointers:
            if not isinstance(pointer, Instruction):
                heap.unknown(pointer)
        return heap.facts

    def transfer(self, node: Place, joined: Mapping[Fact, D]) -> Mapping[Fact, D]:
        if isinstance(node, tuple):
            copies: dict[Value, Value] = {
                phi: node_of(phi.incoming(node[0])) for phi in node[1].phis if phi in self._pointers
            }
            return _Heap(self, joined).copied(copies) if copies else {}
        if node not in self._steps:
            return {}
        heap = _Heap(self, joined)
        for item in self._steps[node]:
            heap.run(item)
        return heap.set


class _Heap(Generic[D]):
    """The facts on the way through a block, and those among them that it has set."""

    def __init__(self, analysis: Shapes[D], facts: Mapping[Fact, D]) -> None:
        self._analysis, self._logic, self._pointers = analysis, analysis.logic, analysis.structure.pointers
        self._nodes: list[Member] = [*analysis.structure.sites, OTHER]
        self.facts = dict(facts)
        self.set: dict[Fact, D] = {}

    def any(self, facts: Iterable[Fact]) -> D:
        return reduce(self._logic.either, map(self.facts.__getitem__, facts), self._logic.false)

    def anywhere(self, predicate: str) -> D:
        return self.any(fact for fact in self.facts if fact.predicate == predicate)

    def run(self, item: Instruction) -> None:
        structure = self._analysis.structure
        if item in structure.stores:
            self._link(node_of(item.operands[1]), structure.stores[item], node_of(item.operands[0]))
        elif item in structure.sites:
            self._define(item, {Fact("points", item, item): self._logic.true, _reaches(item, item): self._logic.true})
        elif item.opcode == "select":
            self._select(item)
        elif item.opcode == "load" and (fields := self._analysis.links.accessed(item)):
            self._follow(item, node_of(item.operands[0]), fields)
        else:
            self.unknown(item)

    def copied(self, copies: Mapping[Value, Value]) -> dict[Fact, D]:
        """The facts about some pointers once they have all, at the same moment, been assigned others."""
        about = (fact for pointer in copies for fact in self._about(pointer))
        return {fact: self._get(_renamed(fact, copies)) for fact in about}

    def unknown(self, pointer: Value) -> None:
        logic = self._logic
        by_chance, present = logic.maybe(_BY_CHANCE), logic.maybe(1.0)
        facts = {Fact("points", pointer, node): present if node is OTHER else by_chance for node in self._nodes}
        for other in self._pointers:
            related = logic.both(by_chance, self._get(_reaches(other, other)))
            facts[_reaches(pointer, other)] = facts[_reaches(other, pointer)] = related
        self._define(pointer, facts | {_reaches(pointer, pointer): present, Fact("referenced", pointer): by_chance})

    def _follow(self, pointer: Value, base: Value, fields: list[StructField]) -> None:
        logic = self._logic
        by_chance, present = logic.maybe(_BY_CHANCE), logic.maybe(1.0)
        facts = {Fact("points", pointer, OTHER): logic.both(present, self._get(Fact("points", base, OTHER)))}
        for start, field, end in product(self._nodes, fields, self._nodes):
            linked = logic.both(self._get(Fact("points", base, start)), self._get(Fact("field", start, end, field)))
            fact = Fact("points", pointer, end)
            facts[fact] = logic.either(facts.get(fact, logic.false), logic.both(present, linked))
        shared = self.anywhere("shared")
        for other in self._pointers:
            below = logic.both(by_chance, self._get(_reaches(base, other)))
            above = logic.both(present, self._get(_reaches(other, base)))
            facts[_reaches(pointer, other)] = below
            facts[_reaches(other, pointer)] = reduce(logic.either, [above, below, logic.both(by_chance, shared)])
        self._define(pointer, facts | {_reaches(pointer, pointer): present, Fact("referenced", pointer): by_chance})

    def _select(self, select: Instruction) -> None:
        first, second = (self.copied({select: node_of(arm)}) for arm in arms(select))
        chance, join = select_probability(select), self._analysis.join
        weights = [chance, 1 - chance]
        self._define(select, {fact: self._logic.join(join, [first[fact], second[fact]], weights) for fact in first})

    def _link(self, source: Value, fields: list[StructField], target: Value) -> None:
        both, get = self._logic.both, self._get
        chosen = self._logic.true if len(fields) == 1 else self._logic.maybe(1 / len(fields))
        gains: dict[Fact, D] = {}
        for node in self._nodes:
            is_source = get(Fact("points", source, node))
            gains[Fact("shared", node)] = both(get(Fact("points", target, node)), get(Fact("referenced", target)))
            gains[Fact("cyclic", node)] = both(is_source, get(_reaches(target, source)))
            for field, end in product(fields, self._nodes):
                gains[Fact("field", node, end, field)] = both(both(is_source, get(Fact("points", target, end))), chosen)
        for first in self._pointers:
            gains[Fact("referenced", first)] = both(get(_reaches(first, target)), get(_reaches(target, first)))
            if (above := get(_reaches(first, source))) != self._logic.false:
                gains |= {_reaches(first, last): both(above, get(_reaches(target, last))) for last in self._pointers}
        for fact, gain in gains.items():
            if (degree := self._logic.either(get(fact), gain)) != get(fact):
                self.facts[fact] = self.set[fact] = degree

    def _about(self, pointer: Value) -> Iterable[Fact]:
        yield Fact("referenced", pointer)
        yield from (Fact("points", pointer, node) for node in self._nodes)
        for other in self._pointers:
            yield from (_reaches(pointer, other), _reaches(other, pointer))

    def _define(self, pointer: Value, facts: Mapping[Fact, D]) -> None:
        for fact in self._about(pointer):
            self.facts[fact] = self.set[fact] = facts.get(fact, self._logic.false)

    def _get(self, fact: Fact) -> D:
        return self.facts.get(fact, self._logic.false)


def _reaches(first: Value, last: Value) -> Fact:
    """By no link or more, so a pointer reaches itself unless it is null."""
    return Fact("reaches", first, last)


def _renamed(fact: Fact, copies: Mapping[Value, Value]) -> Fact:
    def source(pointer: Member | None) -> Member:
        assert isinstance(pointer, Value)
        return copies.get(pointer, pointer)

    return Fact(
        fact.predicate, source(fact.subject), source(fact.target) if fact.predicate == "reaches" else fact.target
    )
