"""Finds the ways to fill a template's holes from the bank that give wanted results.

Almost every combination fails the first test, so only that one is run on them all.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from burnish.checker.straightline.goal import ALL_BITS
from burnish.semantics.arrays import ARRAYS, Mask, Numbers, Words
from burnish.semantics.expressions import Evaluation, Expr, substitute, walk
from burnish.semantics.table import Lane
from burnish.superopt.bank import Bank, Rows, chunks

#: Of the matches for one template, only so many of the cheapest are worth turning into expressions.
MAX_MATCHES = 6

_CHUNK = 1 << 17
_MAX_SURVIVORS = 1 << 14


@dataclass(frozen=True)
class Wanted:
    """A result for each test of the sample, of which only the bits in `care` matter."""

    values: Numbers
    care: Numbers
    bits: int

    @classmethod
    def of(cls, results: Words, demanded: int = ALL_BITS) -> "Wanted":
        return cls(results.values, np.full_like(results.values, demanded % (1 << results.bits)), results.bits)

    def agrees(self, results: Numbers, tests: Numbers | slice = slice(None)) -> Mask:
        return np.asarray((results ^ self.values[tests]) & self.care[tests] == 0)

    @cached_property
    def order(self) -> Numbers:
        """The tests that matter, with those first that a wrong program is least likely to pass."""
        cared = self.values & self.care
        _, kinds, counts = np.unique(cared, return_inverse=True, return_counts=True)
        earlier_alike = np.tril(kinds[:, None] == kinds[None, :], -1).sum(axis=1)
        mixture = np.minimum(np.bitwise_count(cared), np.bitwise_count(self.care & ~cared)).astype(np.int32)
        order = np.lexsort((-mixture, counts[kinds], earlier_alike))
        return np.asarray(order[self.care[order] != 0] if self.care.any() else order)

    def among(self, rows: Rows) -> Rows:
        first = self.order[:1]
        rows = rows[np.flatnonzero(self.agrees(rows.values[:, first], first))]
        return rows[np.flatnonzero(self.agrees(rows.values).all(axis=1))]


class HoleFiller:
    """For one template. `fixed` gives the results of the nodes that do not depend on its holes."""

    def __init__(self, template: Expr, holes: Sequence[Expr], wanted: Wanted, fixed: Mapping[Expr, Lane[Words, Mask]]):
        self.template = template
        self.holes = holes
        self.wanted = wanted
        self._fixed = {node: fixed[node] for node in walk(template, stop=fixed) if node in fixed}

    def matches(self, bank: Bank, choices: Sequence[Rows]) -> list[Expr]:
        """The cheapest combinations that pass, of one row for each hole."""
        found = []
        for chunk in chunks(choices, _CHUNK):
            places = self._survivors(chunk)
            if len(places[0]):
                found += self._aligned_matches(bank, chunk, places)
            if len(found) >= MAX_MATCHES:
                break
        return found

    def _aligned_matches(self, bank: Bank, choices: Sequence[Rows], places: Sequence[Numbers]) -> list[Expr]:
        """The same, for only the combinations that `places` lists."""
        order = self.wanted.order
        for tests in (order[:2], order[2:8], order[8:20], order[20:]):
            if len(tests) and len(places[0]):
                columns = [rows.values[at[:, None], tests] for rows, at in zip(choices, places, strict=True)]
                passing = np.broadcast_to(self._passes(columns, tests).all(axis=-1), len(places[0]))
                places = [at[passing] for at in places]
        costs = sum(rows.costs[at] for rows, at in zip(choices, places, strict=True))
        found = []
        for index in np.argsort(costs, kind="stable")[:MAX_MATCHES]:
            fillings = (bank.expression(int(rows.numbers[at[index]])) for rows, at in zip(choices, places, strict=True))
            found.append(substitute(self.template, dict(zip(self.holes, fillings, strict=True))))
        return found

    def _survivors(self, choices: Sequence[Rows]) -> tuple[Numbers, ...]:
        """Runs whole tests on every combination until few are left. The longest choice is NumPy's inner loop."""
        axes = np.argsort(np.argsort([len(rows) for rows in choices], kind="stable"))
        shapes = [
            [len(rows) if axis == own else 1 for axis in range(len(axes))]
            for rows, own in zip(choices, axes, strict=True)
        ]
        alive = np.ones(np.max(shapes, axis=0), np.bool_)
        for test in self.wanted.order:
            columns = [
                np.ascontiguousarray(rows.values[:, test]).reshape(shape)
                for rows, shape in zip(choices, shapes, strict=True)
            ]
            alive &= self._passes(columns, np.array([test]))
            if np.count_nonzero(alive) <= min(_MAX_SURVIVORS, max(256, alive.size // 64)):
                break
        places = np.unravel_index(np.flatnonzero(alive), alive.shape)
        return tuple(places[axis] for axis in axes)

    def _passes(self, columns: Sequence[Numbers], tests: Numbers) -> Mask:
        given = {node: _at(lane, tests) for node, lane in self._fixed.items()}
        for hole, column in zip(self.holes, columns, strict=True):
            given[hole] = Lane(Words(column, hole.bits), ARRAYS.false)
        run = Evaluation(ARRAYS, given)
        result = run.of(self.template)
        return ARRAYS.all(
            self.wanted.agrees(result.value.values, tests), ARRAYS.not_(ARRAYS.any(result.poison, run.undefined))
        )


def _at(lane: Lane[Words, Mask], tests: Numbers) -> Lane[Words, Mask]:
    values, poison = lane.value.values, lane.poison
    return Lane(
        Words(values[tests] if len(values) > 1 else values, lane.value.bits),
        poison[tests] if len(poison) > 1 else poison,
    )
