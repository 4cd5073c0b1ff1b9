"""Reduced ordered binary decision diagrams (BDDs), over atoms such as comparisons or the bits of a word.

Equivalent conditions are one object, and most implications between them need no solver.
"""

from __future__ import annotations

import heapq
from collections.abc import Callable, Container, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

from burnish.errors import Unsupported

#: It has a `level`, of which the lowest is tested first, and `leaves`, a mask of the unknowns that it depends on.
Atom: TypeAlias = Any

_TOP_LEVEL = 1 << 60


class Cond:
    """If `atom` then `high` else `low`. Equal conditions are the same object."""

    __slots__ = ("_opposite", "atom", "bdd", "high", "leaves", "level", "low", "newest", "number")
    atom: Atom
    #: Its atom of the highest level.
    newest: Atom
    high: Cond
    low: Cond

    def __init__(self, bdd: BddManager, number: int, level: int = -1, leaves: int = 0) -> None:
        self.bdd, self.number, self.level, self.leaves = bdd, number, level, leaves
        self._opposite: Cond | None = None

    @property
    def never(self) -> bool:
        return self.number == 0

    @property
    def always(self) -> bool:
        return self.number == 1

    def __invert__(self) -> Cond:
        if self._opposite is None:
            if self.level < 0:
                return self.bdd.false if self.number else self.bdd.true
            self._opposite = self.bdd.decision(self.atom, ~self.high, ~self.low)
            self._opposite._opposite = self
        return self._opposite

    def __and__(self, other: Cond) -> Cond:
        return self.bdd.combine(self, other, 0)

    def __or__(self, other: Cond) -> Cond:
        return self.bdd.combine(self, other, 1)

    def implies(self, other: Cond) -> bool:
        return not self.bdd.can_be(self, other, False)

    def meets(self, other: Cond) -> bool:
        return self.bdd.can_be(self, other, True)

    def given(self, care: Cond) -> Cond:
        """A condition that agrees with this one where `care` holds. It commutes with and, or and not."""
        return self.bdd.constrain(self, care)

    def atoms(self) -> list[Atom]:
        seen: dict[Cond, None] = {}
        pending = [self]
        while pending:
            part = pending.pop()
            if part.level >= 0 and part not in seen:
                seen[part] = None
                pending += (part.high, part.low)
        return list(dict.fromkeys(part.atom for part in seen))

    def holds(self, truth: Callable[[Atom], object]) -> bool:
        part = self
        while part.level >= 0:
            part = part.high if truth(part.atom) else part.low
        return part.always

    def projected(self, kept: Container[Atom]) -> Cond:
        """The strongest consequence that speaks only of the atoms in `kept`."""
        return self._rebuilt(lambda atom, high, low: None if atom in kept else high | low)

    def restricted(self, truths: Mapping[Atom, bool]) -> Cond:
        if not truths:
            return self
        return self._rebuilt(lambda atom, high, low: (high if truths[atom] else low) if atom in truths else None)

    def _rebuilt(self, instead: Callable[[Atom, Cond, Cond], Cond | None]) -> Cond:
        done: dict[Cond, Cond] = {}

        def rebuild(part: Cond) -> Cond:
            if part.level < 0:
                return part
            if part not in done:
                high, low = rebuild(part.high), rebuild(part.low)
                done[part] = instead(part.atom, high, low) or self.bdd.decision(part.atom, high, low)
            return done[part]

        return rebuild(self)

    def demands(self, guard: Cond) -> Iterator[Demand]:
        """Together these say that `guard` implies this condition, which must not be `never`."""
        regions, queue = {self: guard}, [(-self.level, self.number, self)]
        while queue:
            part = heapq.heappop(queue)[2]
            if part.level < 0:
                continue
            region = regions[part]
            forced = part.high.never or part.low.never
            if forced:
                yield Demand(region, part.atom, part.low.never)
            for truth, child in ((True, part.high), (False, part.low)):
                if child.level < 0:
                    continue
                # Where the atom is forced, the demand just made covers the case that it fails.
                reach = region if forced else region & self.bdd.literal(part.atom, truth)
                if child in regions:
                    regions[child] |= reach
                elif not reach.never:
                    regions[child] = reach
                    heapq.heappush(queue, (-child.level, child.number, child))


class Demand(NamedTuple):
    """Wherever `region` holds, `atom` has this truth value."""

    region: Cond
    atom: Atom
    truth: bool


class BddManager:
    """Raises Unsupported after `work` steps."""

    def __init__(self, work: int = 1_000_000) -> None:
        self._work = work
        self.false, self.true = Cond(self, 0), Cond(self, 1)
        self._decisions: dict[tuple[int, int, int], Cond] = {}
        self._combined: dict[tuple[int, int, int], Cond] = {}
        self._branched: dict[tuple[Cond, Cond, Cond], Cond] = {}
        self._possible: dict[tuple[int, int, bool], bool] = {}
        self._constrained: dict[tuple[int, int], Cond] = {}

    def literal(self, atom: Atom, truth: bool = True) -> Cond:
        return self.decision(atom, self.true, self.false) if truth else self.decision(atom, self.false, self.true)

    def decision(self, atom: Atom, high: Cond, low: Cond) -> Cond:
        if high is low:
            return high
        key = atom.level, high.number, low.number
        found = self._decisions.get(key)
        if found is None:
            if len(self._combined) + len(self._branched) > self._work:
                raise Unsupported("conditions as intricate as these")
            found = Cond(
                self, len(self._decisions) + 2, _TOP_LEVEL - atom.level, atom.leaves | high.leaves | low.leaves
            )
            found.atom, found.high, found.low = atom, high, low
            found.newest = atom
            for part in (high, low):
                if part.level >= 0 and part.newest.level > found.newest.level:
                    found.newest = part.newest
            self._decisions[key] = found
        return found

    def combine(self, a: Cond, b: Cond, absorbing: int) -> Cond:
        """`and` if the absorbing constant is 0, `or` if it is 1."""
        if a.level < b.level or (a.level == b.level and a.number < b.number):
            a, b = b, a
        if b.level < 0:
            return b if b.number == absorbing else (b if a.level < 0 and a.number != absorbing else a)
        if a is b:
            return a
        key = a.number, b.number, absorbing
        found = self._combined.get(key)
        if found is None:
            high, low = (b.high, b.low) if a.level == b.level else (b, b)
            high, low = self.combine(a.high, high, absorbing), self.combine(a.low, low, absorbing)
            found = self._combined[key] = self.decision(a.atom, high, low)
        return found

    def branch(self, test: Cond, then: Cond, otherwise: Cond) -> Cond:
        if test.level < 0 or then is otherwise:
            return then if test.number else otherwise
        if then is self.true and otherwise is self.false:
            return test
        key = test, then, otherwise
        found = self._branched.get(key)
        if found is None:
            top = then if then.level > test.level else test
            top = otherwise if otherwise.level > top.level else top
            a, a_low = (test.high, test.low) if test.level == top.level else (test, test)
            b, b_low = (then.high, then.low) if then.level == top.level else (then, then)
            c, c_low = (otherwise.high, otherwise.low) if otherwise.level == top.level else (otherwise, otherwise)
            found = self._branched[key] = self.decision(
                top.atom, self.branch(a, b, c), self.branch(a_low, b_low, c_low)
            )
        return found

    def can_be(self, a: Cond, b: Cond, truth: bool) -> bool:
        """Whether `a` can hold while `b` has this truth value. It builds nothing."""
        if a.level < 0 or b.level < 0:
            return a.number != 0 and b.number != (not truth)
        if a is b or not a.leaves & b.leaves:
            return truth or a is not b
        key = a.number, b.number, truth
        found = self._possible.get(key)
        if found is None:
            a_high, a_low = (a.high, a.low) if a.level >= b.level else (a, a)
            b_high, b_low = (b.high, b.low) if b.level >= a.level else (b, b)
            found = self._possible[key] = self.can_be(a_high, b_high, truth) or self.can_be(a_low, b_low, truth)
        return found

    def constrain(self, a: Cond, care: Cond) -> Cond:
        """Coudert and Madre's generalised cofactor."""
        if a.level < 0 or care.level < 0 or not a.leaves & care.leaves:
            return a
        if a is care:
            return self.true
        key = a.number, care.number
        found = self._constrained.get(key)
        if found is None:
            high, low = (a.high, a.low) if a.level >= care.level else (a, a)
            care_high, care_low = (care.high, care.low) if care.level >= a.level else (care, care)
            if care_high.never:
                found = self.constrain(low, care_low)
            elif care_low.never:
                found = self.constrain(high, care_high)
            else:
                atom = a.atom if a.level >= care.level else care.atom
                found = self.decision(atom, self.constrain(high, care_high), self.constrain(low, care_low))
            self._constrained[key] = found
        return found
