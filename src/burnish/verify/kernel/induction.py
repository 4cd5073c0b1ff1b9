"""Induction over a loop's iterations: a cut point, and the certificate's invariants as hypotheses and as goals.

An invariant is an expression over the variables at the cut point, their first values and the count of iterations. It
is assumed of an arbitrary iteration, and must be proved of the first and of the next.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from burnish.errors import Unsupported
from burnish.ir.cfg import Loop
from burnish.ir.model import Instruction
from burnish.ir.values import Value
from burnish.semantics.integers import compare
from burnish.semantics.table import Lane
from burnish.smt.bdd import Cond
from burnish.verify.kernel.certificate import Clause, Definition, Expression, Lockstep, NotPoison, Ranking, Slot
from burnish.verify.kernel.control import Position
from burnish.verify.kernel.memory import NOTHING, Footprint
from burnish.verify.kernel.run import Goal, Run, Values
from burnish.verify.kernel.terms.nodes import Cell, Cells, Node

COUNT_BITS = 64
_ALGEBRA = ("const", "add", "sub", "times", "resize", "lshr", "xor", "or_", "and_", "ite", "eq", "all", "any", "not_")


def cell_at(slot: Slot, values: Values) -> Cell:
    value, poison = values[slot.value][slot.lane]
    return Lane(value.operands[not slot.is_object] if value.kind == "pointer" else value, poison)


def slots(value: Value, cells: Cells) -> Iterator[Slot]:
    for lane, cell in enumerate(cells):
        if cell.value.kind == "pointer":
            yield Slot(value, lane, is_object=True)
        yield Slot(value, lane)


def _mentions_object(part: object) -> bool:
    if isinstance(part, Expression):
        return any(map(_mentions_object, part.operands))
    return isinstance(part, Slot) and part.is_object


def _only_copies_objects(definition: Definition) -> bool:
    """Each iteration gives its new objects the same numbers, so an invariant may not compute with those."""
    if definition.slot.is_object:
        return definition.value.operator in ("now", "first") and _mentions_object(definition.value)
    return not _mentions_object(definition.value)


class Iteration(NamedTuple):
    """The variables of a cut, and of its partner, after so many iterations."""

    values: Values
    number: Node


class Evaluated(NamedTuple):
    term: Any
    #: Whether a variable in it is poison.
    poison: Cond
    #: Whether it combines no two values that may be undef. Only then is it true of sets if it is true of all readings.
    is_linear: bool


@dataclass
class Cut:
    """A loop at the same place in its first iteration, in an arbitrary one, and in the one after that."""

    run: Run
    loop: Loop
    is_source: bool
    #: Names its unknowns.
    number: int
    first: Position
    #: The operands of its comparisons that the loop does not change.
    invariant: Values
    #: How many iterations have gone before the arbitrary one.
    count: Node
    step: Lockstep | None = None
    #: For a loop of the target that runs in lockstep, the source's cut.
    partner: Cut | None = None
    #: The header's phis in the arbitrary iteration.
    variables: Values = field(default_factory=dict)
    #: Where it may write memory that is not private, and whether that may be undef.
    footprints: list[Footprint] = field(default_factory=list)
    adds_undef: bool = False
    any: Position = field(init=False)
    next: Position | None = None
    definitions: list[Definition] = field(default_factory=list)
    clauses: list[Clause] = field(default_factory=list)
    #: The variables that are taken not to be undef.
    well_defined: list[Slot] = field(default_factory=list)
    #: Those whose bound combines two values that may be undef. Each counts as two in a clause.
    _combined: set[Slot] = field(default_factory=set)

    @cached_property
    def start(self) -> Values:
        return (self.partner.start if self.partner else {}) | self.invariant | self.first.values

    @property
    def header_slots(self) -> list[Slot]:
        return [slot for phi in self.loop.header.phis for slot in slots(phi, self.first.values[phi])]

    @property
    def on_entry(self) -> Iteration:
        return Iteration(self.start, self.run.context.terms.const(0, COUNT_BITS))

    @property
    def arbitrary(self) -> Iteration:
        return Iteration((self.partner.any.values if self.partner else {}) | self.variables, self.count)

    def following(self, values: Values) -> Iteration:
        given = self.partner.next.values if self.partner and self.partner.next else {}
        return Iteration(given | values, self.run.context.terms.plus(self.count, 1))

    def evaluate(self, expression: Expression, at: Iteration) -> Evaluated:
        """`now(slot)`, `first(slot)`, `count()`, `inside(slot)`, `compare(predicate, a, b)`, or one of `_ALGEBRA`."""
        context = self.run.context
        terms, poisons, varying = context.terms, [], set[tuple[str, Value, int]]()

        def variable(operator: str, slot: Slot) -> Node:
            values = self.start if operator == "first" else at.values
            if slot.value not in values:
                raise Unsupported("an invariant of a value that is not live")
            value, poison = cell_at(slot, values)
            poisons.extend([poison] * (operator != "first"))
            varying.update([(operator, slot.value, slot.lane)] if context.undef.leaves(value) else [])
            if operator == "now" and slot in self._combined:
                varying.add(("combined", slot.value, slot.lane))
            return value

        def term(part: Any) -> Any:
            if not isinstance(part, Expression):
                return part if isinstance(part, int | str) else None
            match part:
                case ("now" | "first" as operator, (slot,)):
                    return variable(operator, slot)
                case ("inside", (slot,)):
                    return context.objects.inside(variable("now", slot._replace(is_object=True)), variable("now", slot))
                case ("count", ()):
                    return at.number
                case ("compare", operands):
                    return compare(terms, *map(term, operands))
                case (operator, operands) if operator in _ALGEBRA:
                    return getattr(terms, operator)(*map(term, operands))
            raise Unsupported(f"the operator {part.operator} in an invariant")

        return Evaluated(term(expression), terms.any(*poisons), len(varying) <= 1)

    def claim(self, clause: Clause, at: Iteration) -> Cond:
        if isinstance(clause, NotPoison):
            holds = ~cell_at(clause.slot, at.values).poison
            return holds | cell_at(clause.unless, at.values).poison if clause.unless else holds
        holds, poison, _ = self.evaluate(clause, at)
        return self.run.context.terms.any(poison, holds)

    def definition_goals(self, definition: Definition, guard: Cond, at: Iteration) -> list[Goal]:
        terms, found = self.run.context.terms, cell_at(definition.slot, at.values)
        value, poison, _ = self.evaluate(definition.value, at)
        if definition.bounds_poison:
            return self.run.refinement(guard, Lane(value, poison), found)
        guard &= ~found.poison
        return [(guard, terms.eq(terms.given(found.value, guard), terms.given(value, guard))), (guard, ~poison)]

    def choose_variables(self, count: Node) -> Values:
        """The header's phis in an iteration of which only the definitions are known."""
        unknowns = self._assemble({slot: self._unknown(slot, count) for slot in self.header_slots})
        return self._redefined(self.definitions, Iteration(self.arbitrary.values | unknowns, count))

    def weakened(self, at: Iteration) -> Iteration:
        """With what the target's variables refine in their place. Clauses are assumed of that, so must hold of it."""
        bounds = [each for each in self.definitions if each.bounds_poison]
        return at._replace(values=at.values | self._redefined(bounds, at)) if bounds else at

    def _redefined(self, definitions: Iterable[Definition], at: Iteration) -> Values:
        """The header's phis after each definition in turn. One with two bounds is poison only where both are."""
        terms, bounded = self.run.context.terms, set[Slot]()
        cells = {slot: cell_at(slot, at.values) for slot in self.header_slots}
        cells |= {slot: Lane(cell.value, terms.false) for slot, cell in cells.items() if slot.is_object}
        for slot, expression, bounds_poison in definitions:
            value, poison, _ = self.evaluate(expression, at._replace(values=at.values | self._assemble(cells)))
            if not bounds_poison:
                poison = cells[slot].poison
            elif slot in bounded:
                value, poison = terms.ite(poison, cells[slot].value, value), poison & cells[slot].poison
            cells[slot] = Lane(value, poison)
            bounded.update([slot] * bounds_poison)
        return self._assemble(cells)

    def _unknown(self, slot: Slot, count: Node) -> Cell:
        context, bits = self.run.context, cell_at(slot, self.first.values).value.bits
        terms, varies = context.terms, slot not in self.well_defined
        name = self.number, count.number, context.number(slot.value), slot.lane
        if slot.is_object:
            value = terms.bounded((name, "object", varies), bits, NOTHING, self.run.last_object, varies=varies)
        else:
            value = terms.unknown((name, varies), bits, varies=varies)
        return Lane(value, terms.flag(("poison", name)))

    def _assemble(self, cells: dict[Slot, Cell]) -> Values:
        terms = self.run.context.terms
        values: Values = dict.fromkeys(self.loop.header.phis, ())
        for slot, cell in cells.items():
            if not slot.is_object:
                if object := cells.get(slot._replace(is_object=True)):
                    cell = Lane(terms.pointer(object.value, cell.value), cell.poison | object.poison)
                values[slot.value] += (cell,)
        return values

    def hypothesise(self, guard: Cond) -> None:
        """Take the certificate's invariants, and assume them of the arbitrary iteration, which runs under `guard`."""
        certificate, own = self.run.certificate, self.header_slots
        self.well_defined = [
            slot for slot in own if isinstance(slot.value, Instruction) and not certificate.may_be_undef(slot.value)
        ]
        self.variables = self.choose_variables(self.count)
        offered = (each for each in certificate.definitions(self) if each.slot in own)
        self.definitions = self._admissible(list(filter(_only_copies_objects, offered)))
        self.variables = self.choose_variables(self.count)
        proposed = (each for each in certificate.clauses(self) if not _mentions_object(each))
        self.clauses = [each for each in proposed if isinstance(each, NotPoison) or self._is_linear(each)]
        self.assume_clauses(guard, self.arbitrary)

    def _admissible(self, proposed: list[Definition]) -> list[Definition]:
        """The source's set and its poison may not be overstated. Exact ones come first, so none rests on a bound."""
        kept = [each for each in proposed if not each.bounds_poison and self._is_linear(each.value)]
        bounds: dict[Slot, Node] = {}
        for each in (each for each in proposed if each.bounds_poison and not self.is_source):
            value, _, is_linear = self.evaluate(each.value, self.arbitrary)
            if bounds.setdefault(each.slot, value) is value:
                kept.append(each)
                self._combined.update([] if is_linear else [each.slot])
        return kept

    def _is_linear(self, expression: Expression) -> bool:
        return self.evaluate(expression, self.arbitrary).is_linear

    def assume_clauses(self, guard: Cond, at: Iteration) -> None:
        for clause in self.clauses:
            self.run.facts.assume(guard, self.claim(clause, at))

    def goals(self, guard: Cond, at: Iteration) -> Iterator[tuple[Definition | Clause | Slot, list[Goal]]]:
        """Each hypothesis, with what it takes for it to hold of an iteration."""
        yield from ((each, self.definition_goals(each, guard, at)) for each in self.definitions)
        weakened = self.weakened(at)
        yield from ((each, [(guard, self.claim(each, weakened))]) for each in self.clauses)

    def is_ranked(self, ranking: Ranking, guard: Cond, following: Iteration) -> Goal:
        """Values have finitely many bits, so one that always moves the same way does so only finitely often."""
        before, after = (self.evaluate(ranking.value, at) for at in (self.arbitrary, following))
        terms = self.run.context.terms
        if ranking.order not in ("ult", "ugt", "slt", "sgt") or not before.is_linear or _mentions_object(ranking.value):
            return guard, terms.false
        return guard, compare(terms, ranking.order, after.term, before.term) & ~before.poison & ~after.poison
