"""Guessing what holds at a cut, and pruning the guesses to those that the next iteration keeps.

A round assumes every guess that has not been refuted, and then checks each. Only a round in which all pass counts.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache, partial, reduce
from itertools import product
from typing import NamedTuple

from burnish.analysis.induction import Induction, inductions
from burnish.ir.cfg import Loop
from burnish.ir.model import Instruction
from burnish.ir.values import Value
from burnish.semantics.integers import compare
from burnish.verify.simulation.conditions import Cond
from burnish.verify.simulation.context import Round, Values
from burnish.verify.simulation.cuts import Cut, Slot, phis_behind
from burnish.verify.simulation.facts import Effort
from burnish.verify.simulation.graph import linear_form
from burnish.verify.simulation.nodes import Node


class Detail(IntEnum):
    """Which of a loop's variables get bounds."""

    NONE = 0
    COUNTERS = 1
    ALL = 2


class Stage(IntEnum):
    """A wrong link makes right guesses fail too, so the most doubtful are checked first."""

    LINK = 0
    NAMESAKE = 1
    BOUND = 2


class Check(NamedTuple):
    """That the next iteration keeps a guess."""

    loop: Loop
    key: Hashable
    holds: Callable[[], bool]
    stage: Stage = Stage.BOUND
    #: The unknowns whose bounds may save it.
    leaves: int = 0


@dataclass
class Guesses:
    """What the rounds so far have learned, by the loop that the plan knows a cut by."""

    least_detail: Detail
    refuted: dict[Loop, set[Hashable]] = field(default_factory=dict)
    details: Counter[Loop] = field(default_factory=Counter)
    #: The unknowns that a failure was about. Their variables get bounds before any others do.
    blamed: int = 0
    #: Of the present round: its checks, and the unknowns of each loop.
    checks: list[Check] = field(default_factory=list)
    leaves: dict[Loop, int] = field(default_factory=dict)

    def stands(self, loop: Loop, key: Hashable) -> bool:
        return key not in self.refuted.get(loop, ())

    def detail(self, loop: Loop) -> Detail:
        return Detail(max(self.least_detail, self.details[loop]))

    def prune(self) -> bool:
        """Make the checks that are due, and say whether any failed."""
        checks, self.checks = self.checks, []
        for stage in Stage:
            failed = [check for check in checks if check.stage is stage and not check.holds()]
            if self._blame(reduce(int.__or__, (check.leaves for check in failed), 0)):
                return True
            for check in failed:
                self.refuted.setdefault(check.loop, set()).add(check.key)
            if failed:
                return True
        return False

    def deepen(self, leaves: int) -> bool:
        """Try more bounds in the loops whose unknowns these are. False if there are no more to try."""
        if self._blame(leaves):
            return True
        loops = [loop for loop, own in self.leaves.items() if own & leaves and self.detail(loop) < Detail.ALL]
        for loop in loops:
            self.details[loop] = self.detail(loop) + 1
            self.refuted.pop(loop, None)
        return bool(loops)

    def _blame(self, leaves: int) -> bool:
        """Give bounds to just these unknowns, in the loops that have none. False if they have them already."""
        loops = [loop for loop, own in self.leaves.items() if own & leaves & ~self.blamed and not self.detail(loop)]
        for loop in loops:
            self.blamed |= self.leaves[loop] & leaves
            self.refuted.pop(loop, None)
        return bool(loops)


class Pruned(Exception):
    """A guess has just been refuted, so the round must start again."""


class Bound(NamedTuple):
    key: Hashable
    #: From a side's values and the count of iterations.
    claim: Callable[[Values, Node], Cond]
    #: Whether each iteration is known to keep it.
    is_inductive: bool = False


class Bounds:
    """Bounds on the variables of one cut, and on those of its partner."""

    def __init__(self, round: Round, guesses: Guesses, loop: Loop, cuts: list[Cut]) -> None:
        self._round, self._terms, self._guesses, self._loop, self._cuts = round, round.world.terms, guesses, loop, cuts
        self._count = cuts[0].count
        self._first = {value: cells for cut in cuts for value, cells in cut.first.values.items()}
        self._kept: list[Bound] = []

    def assume(self, entry: Cond, guard: Cond, values: Values, candidates: Iterable[Bound]) -> None:
        """Assume, of the arbitrary iteration, the candidates that hold in the first."""
        guesses, facts, first = self._guesses, self._round.facts, self._first
        cells = [slot.of(values) for cut in self._cuts for slot in cut.header_slots]
        unknowns = (cell.value.leaves | cell.poison.leaves for cell in cells)
        guesses.leaves[self._loop] = reduce(int.__or__, unknowns, guesses.leaves.get(self._loop, self._count.leaves))
        # Linked variables have bounds that say the same, and the first stands or falls for all.
        claims: dict[Cond, Bound] = {}
        for bound in candidates:
            claims.setdefault(bound.claim(values, self._count), bound)
        at_entry = {
            bound: bound.claim(first, self._terms.like(self._count, 0))
            for claim, bound in claims.items()
            if not claim.always and guesses.stands(self._loop, bound.key)
        }
        holding = facts.holding(entry, at_entry.values())
        self._kept = [bound for bound, claim in at_entry.items() if claim in holding]
        self.restate(guard, values, self._count)

    def restate(self, guard: Cond, values: Values, count: Node) -> None:
        """Assume the same bounds of another iteration."""
        for bound in self._kept:
            self._round.facts.assume(guard, bound.claim(values, count))

    def check(self, guard: Cond, following: Values) -> None:
        claims = {bound.key: bound.claim(following, self._terms.plus(self._count, 1)) for bound in self._kept}
        for bound in (bound for bound in self._kept if bound.is_inductive):
            self._round.facts.assume(guard, claims.pop(bound.key))
        holding = cache(partial(self._round.facts.holding, guard, claims.values()))

        def holds(claim: Cond) -> bool:
            return claim in holding()

        self._guesses.checks += [Check(self._loop, key, partial(holds, claim)) for key, claim in claims.items()]

    def unwrapped(self) -> Iterator[Bound]:
        """That a narrow counter has not wrapped round, so that widened it is linear in the count of iterations.

        That needs no check if it moves only by `add nsw`: the first overflow makes it poison, and poison it stays.
        """
        cut = self._cuts[0]
        for slot, stride in cut.strides.items():
            if stride and slot.of(self._first).value.bits < self._count.bits and _is_widened(cut.loop, slot):
                claim = partial(self._is_linear, slot, stride, cut.is_signed(slot))
                yield Bound((slot, "unwrapped"), claim, _cannot_wrap(inductions(cut.loop)[slot.value]))

    def _is_linear(self, slot: Slot, stride: int, is_signed: bool, values: Values, count: Node) -> Cond:
        terms, (value, poison) = self._terms, slot.of(values)
        now, start = (terms.resize(each, count.bits, is_signed) for each in (value, slot.of(self._first).value))
        is_short = terms.ult(count, terms.like(count, 1 << value.bits))
        linear = terms.scaled_sum(start, count, stride)
        if now.kind in ("sext", "zext") and now not in linear_form(linear)[0]:
            self._round.unwrapped.setdefault(now, linear)
        return poison | (is_short & terms.eq(now, linear))

    def ranges(self, values: Values) -> Iterator[Bound]:
        terms, limits = self._terms, list(dict.fromkeys(limit for cut in self._cuts for limit in cut.limits))
        detail = self._guesses.detail(self._loop)
        for cut in self._cuts:
            for slot in (slot for slot in cut.header_slots if not slot.is_object):
                stride, start = cut.strides.get(slot), slot.of(self._first).value
                is_wanted = detail >= (Detail.COUNTERS if stride else Detail.ALL)
                is_wanted |= bool(slot.of(values).value.leaves & self._guesses.blamed)
                if is_wanted:
                    yield Bound((slot, "defined"), partial(self._is_defined, slot))
                    yield from self._of_slot(cut, slot, start, stride, limits)
                if stride and is_wanted:
                    most = terms.like(self._count, (1 << min(start.bits, self._count.bits - 1)) // abs(stride))
                    yield Bound((slot, "count"), partial(self._counts_below, most))

    def _of_slot(self, cut: Cut, slot: Slot, start: Node, stride: int | None, limits: list[Node]) -> Iterator[Bound]:
        terms = self._terms
        is_pointer = cut.first.values[slot.value][slot.lane].value.kind == "pointer"
        signs = "u" if is_pointer else "us"
        away, toward = (["le", "ge"], ["lt", "le", "ge"]) if not stride else _DIRECTIONS[stride > 0]
        tests = [(sign + relation, start) for sign, relation in product(signs, away)]
        tests += [] if is_pointer else [("sge", terms.like(start, 0))]
        for limit in limits:
            if limit.bits == start.bits or (limit.is_constant and not limit.data >> start.bits):
                tests += [
                    (sign + relation, terms.resize(limit, start.bits)) for sign, relation in product(signs, toward)
                ]
        if cut.next and not stride:
            ones = slot.of(cut.next.values).value.most | start.most
            tests.append(("ule", terms.like(start, (1 << ones.bit_length()) - 1)))
        for predicate, limit in tests:
            yield Bound((slot, predicate, limit), partial(self._compares, slot, predicate, limit))
            # A counter may start beyond its limit, but does not run past it.
            is_toward = stride and predicate[1:] == toward[-1] and limit is not start
            if is_toward and self._guesses.detail(self._loop) is Detail.ALL:
                yield Bound((slot, "later", predicate, limit), partial(self._compares_later, slot, predicate, limit))
        if is_pointer:
            yield Bound((slot, "inside"), partial(self._is_inside, slot))

    def _is_defined(self, slot: Slot, values: Values, _: Node) -> Cond:
        return ~slot.of(values).poison

    def _counts_below(self, limit: Node, _: Values, count: Node) -> Cond:
        return self._terms.ult(count, limit)

    def _compares(self, slot: Slot, predicate: str, limit: Node, values: Values, _: Node) -> Cond:
        value, poison = slot.of(values)
        return poison | compare(self._terms, predicate, value, limit)

    def _compares_later(self, slot: Slot, predicate: str, limit: Node, values: Values, count: Node) -> Cond:
        is_first = self._terms.eq(slot.of(values).value, slot.of(self._first).value)
        return is_first | self._compares(slot, predicate, limit, values, count)

    def _is_inside(self, slot: Slot, values: Values, _: Node) -> Cond:
        pointer, poison = values[slot.value][slot.lane]
        return poison | self._round.world.objects.inside(*pointer.operands)


def _cannot_wrap(counter: Induction) -> bool:
    value: Value = counter.next
    while isinstance(value, Instruction) and value.opcode == "add" and "nsw" in value.flags:
        value = value.operands[0]
    return value is counter.phi


def _is_widened(loop: Loop, counter: Slot) -> bool:
    casts = (item for item in loop.instructions() if item.opcode in ("sext", "zext"))
    return any(counter.value in phis_behind(loop, cast) for cast in casts)


#: For a counter that rises or falls: how it compares with where it starts, and with where it is going.
_DIRECTIONS = {True: (["ge"], ["lt", "le"]), False: (["le"], ["gt", "ge"])}


def terminates(round: Round, guard: Cond, cut: Cut, now: Values, following: Values) -> bool:
    """Whether some measure falls each time that control goes round. Measures are finite, so the loop then ends."""
    terms, facts = round.world.terms, round.facts
    slots = sorted((slot for slot in cut.header_slots if not slot.is_object), key=lambda slot: slot not in cut.strides)
    for slot in slots:
        before, after, stride = slot.of(now).value, slot.of(following).value, cut.strides.get(slot, 0)
        falls = [compare(terms, predicate, after, before) for predicate in ("ugt", "sgt", "ult", "slt")]
        for limit, ahead in product(
            (limit for limit in cut.limits if stride and limit.bits == before.bits), (0, stride)
        ):
            distances = (
                terms.times(terms.sub(limit, terms.plus(at, ahead)), 1 if stride > 0 else -1) for at in (after, before)
            )
            falls.append(terms.ult(*distances))
        is_defined = ~slot.of(following).poison & ~slot.of(now).poison
        if any(facts.proves(guard, test & is_defined, Effort.SEARCH) for test in falls):
            return True
    return False
