"""The tests that weed out candidates before the prover sees them.

A pool of a few thousand inputs tests single candidates. A sample of a few dozen, which takes in each test that has
caught a candidate, is what the searches run in bulk. Only inputs on which the source gives a value are kept.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from burnish.checker.straightline.goal import Goal
from burnish.semantics.arrays import ARRAYS, Mask, Numbers, Words, words
from burnish.semantics.expressions import Evaluation, Expr, Input, instructions_in, literals_of
from burnish.semantics.table import Lane

Run = Evaluation[Words, Mask]

#: One bit for each test of a sample must fit in a word.
MAX_SAMPLE = 64

_DRAWN = 2048
_BISECTED = 96
#: Bisection runs the source once for each bit, which for a longer one takes more time than it saves.
_LONGEST_BISECTED = 32
_NEIGHBOURS = 48
_ORDINARY_SAMPLE = 32


def running_on(inputs: Iterable[Expr], values: Iterable[Numbers]) -> Run:
    """Each input gets the low bits of its array, and is never poison. Further arrays are ignored."""
    pairs = zip(inputs, values, strict=False)
    return Evaluation(ARRAYS, {node: Lane(words(array, node.bits), ARRAYS.false) for node, array in pairs})


@dataclass(frozen=True)
class Sample:
    """The number of tests is a multiple of eight, so that a row of results is a whole number of words."""

    inputs: Mapping[Expr, Words]
    expected: Words

    def __len__(self) -> int:
        return len(self.expected.values)

    def run(self) -> Run:
        return running_on(self.inputs, (column.values for column in self.inputs.values()))


class TestSet:
    __test__ = False

    def __init__(self, goal: Goal) -> None:
        self.goal = goal
        self._random = np.random.default_rng(0)
        self._masks = np.array([(1 << node.bits) - 1 for node in goal.inputs], np.uint64)
        constants = [node.signed for node in literals_of(goal.source, *goal.assumptions)]
        self._constants = np.array([0, *constants], np.int64).view(np.uint64)
        #: The tests that have caught a candidate, as indices into the pool.
        self.counterexamples: list[int] = []
        #: A row for each test, and a column for each input.
        self._pool = np.empty((0, len(goal.inputs)), np.uint64)
        drawn = self._draw(_DRAWN)
        self._extend(np.concatenate([self._boundaries(drawn), drawn]))
        if 0 < len(self) < _DRAWN // 4:
            self._extend(self._neighbours(self._random.choice(self._pool, _DRAWN)))

    def __len__(self) -> int:
        return len(self._pool)

    def passes(self, candidate: Expr, learn: bool = True) -> bool:
        """With `learn`, a test that it fails joins the sample."""
        failures = self._failing(candidate)
        if learn and len(failures) and not np.isin(self.counterexamples[-_ORDINARY_SAMPLE:], failures).any():
            self.counterexamples.append(int(failures[0]))
        return not len(failures)

    def failures(self, candidate: Expr, count: int) -> list[dict[Expr, int]]:
        """Some tests that it fails: the values of the inputs, and of the source."""
        failing = self._failing(candidate)
        return [self._test(index) for index in failing[:: max(1, len(failing) // count)][:count]]

    def first(self, count: int) -> list[dict[Expr, int]]:
        return [self._test(index) for index in [*self.counterexamples[-count // 2 :], *self._varied][:count]]

    def _test(self, index: int) -> dict[Expr, int]:
        columns = {node: self._source.of(node).value.values for node in (*self.goal.inputs, self.goal.source)}
        return {node: int(np.broadcast_to(column, len(self))[index]) for node, column in columns.items()}

    def _failing(self, candidate: Expr) -> Numbers:
        target = Evaluation(ARRAYS, self._source.lanes)
        wrong = self.goal.differs(ARRAYS, self._source.of(self.goal.source), target.of(candidate))
        return np.flatnonzero(np.broadcast_to(wrong | target.undefined, len(self)))

    def add(self, counterexample: Mapping[Input, int | None]) -> None:
        """Take in a test that the prover found, and others near it."""
        row = np.array([[counterexample.get(node) or 0 for node in self.goal.inputs]], np.uint64)
        if self._is_valid(self._run(row), 1)[0]:
            self.counterexamples.append(len(self))
            near = self._neighbours(np.repeat(row, _NEIGHBOURS, axis=0))
            self._extend(np.concatenate([row, near, self._boundaries(np.concatenate([row, near]))]))

    def sample(self) -> Sample:
        chosen = list(dict.fromkeys([*self.counterexamples[-_ORDINARY_SAMPLE:], *self._varied]))
        size = min(MAX_SAMPLE, -(-(_ORDINARY_SAMPLE + len(self.counterexamples)) // 8) * 8)
        rows = np.resize(np.array(chosen), size)
        expected = self._source.of(self.goal.source).value
        inputs: dict[Expr, Words] = {
            node: words(self._pool[rows, column], node.bits) for column, node in enumerate(self.goal.inputs)
        }
        return Sample(inputs, Words(np.broadcast_to(expected.values, len(self))[rows], expected.bits))

    def _extend(self, rows: Numbers) -> None:
        self._pool = np.concatenate([self._pool, rows[self._is_valid(self._run(rows), len(rows))]])
        self._source = self._run(self._pool)
        self._source.of(self.goal.source)
        self._varied = self._choose_varied()

    def _run(self, rows: Numbers) -> Run:
        return running_on(self.goal.inputs, rows.T.copy())

    def _is_valid(self, run: Run, count: int) -> Mask:
        return np.broadcast_to(self.goal.is_reached(run) & ~run.of(self.goal.source).poison, count)

    def _behaviours(self, run: Run, count: int) -> Numbers:
        """For each test, a hash of the way that each of the source's choices goes."""
        behaviours = self._is_valid(run, count).astype(np.uint64)
        for node in instructions_in(self.goal.source):
            value = run.of(node).value.values
            if node.bits == 1:
                behaviours = behaviours * 31 + value
            elif node.name.endswith(("min", "max")):
                behaviours = behaviours * 31 + (value == run.of(node.operands[0]).value.values)
            elif node.name.endswith(("sat", "cmp")):
                behaviours = behaviours * 31 + (value == 0) + (~value == 0) * np.uint64(2)
        return behaviours

    def _choose_varied(self) -> list[int]:
        """Tests that take turns among the source's behaviours, so that a rare one is seen as often as a common one."""
        shuffled = np.random.default_rng(0).permutation(len(self))
        behaviours = self._behaviours(self._source, len(self))[shuffled]
        order = np.argsort(behaviours, kind="stable")
        turn = np.arange(len(self)) - np.searchsorted(behaviours[order], behaviours[order])
        distinct: dict[bytes, int] = {}
        for index in shuffled[order[np.argsort(turn, kind="stable")]][: 8 * MAX_SAMPLE]:
            distinct.setdefault(self._pool[index].tobytes(), int(index))
        return list(distinct.values())

    def _boundaries(self, rows: Numbers) -> Numbers:
        """Adjacent tests on which the source behaves differently, found by bisection. They pin thresholds down."""
        if len(instructions_in(self.goal.source)) > _LONGEST_BISECTED:
            return rows[:0]
        kinds = self._behaviours(self._run(rows), len(rows))
        first, second = self._random.integers(len(rows), size=(2, 8 * _BISECTED))
        pairs = np.flatnonzero(kinds[first] != kinds[second])[:_BISECTED]
        low, high, kind = rows[first[pairs]], rows[second[pairs]], kinds[first[pairs]]
        for _ in range(max((node.bits for node in self.goal.inputs), default=0) if len(pairs) else 0):
            middle = (low & high) + ((low ^ high) >> 1)
            is_like_low = (self._behaviours(self._run(middle), len(middle)) == kind)[:, None]
            low, high = np.where(is_like_low, middle, low), np.where(is_like_low, high, middle)
        return np.concatenate([low, high])

    def _draw(self, count: int) -> Numbers:
        rows = np.empty((count, len(self.goal.inputs)), np.uint64)
        for column, node in enumerate(self.goal.inputs):
            rows[:, column] = self._values(node, count)
            if column:
                other = rows[np.arange(count), self._random.integers(column, size=count)]
                kin = self._pick([other, other, other + 1, other - 1, -other, ~other, other ^ self._bit(node, count)])
                rows[:, column] = np.where(self._random.random(count) < 0.2, kin, rows[:, column])
        return rows & self._masks

    def _values(self, node: Input, count: int) -> Numbers:
        uniform, second, third = self._random.integers(1 << 64, size=(3, count), dtype=np.uint64)
        bit, nudge = self._bit(node, count), third % 5 - 2
        short, run = uniform & (bit * 2 - 1), bit - self._bit(node, count)
        constant, other = self._random.choice(self._constants, (2, count))
        edge = self._pick([constant, -constant, constant + other, constant ^ other, constant - other, constant * bit])
        sign = np.full(count, 1 << (node.bits - 1), np.uint64)
        special = self._pick([nudge, nudge, sign + nudge, bit, bit + nudge, run, ~bit, edge + nudge, constant + nudge])
        ordinary = [uniform, uniform, uniform, short, short, ~short, uniform * bit, uniform & second & third]
        values = self._pick([*ordinary, second % node.bits, second % node.bits, *[special] * 4])
        if node.facts.range:
            low, high = node.facts.range
            return values % np.uint64((high - low) % (1 << node.bits)) + np.uint64(low % (1 << node.bits))
        return values

    def _neighbours(self, rows: Numbers) -> Numbers:
        """Each row with one input changed."""
        rows = rows.copy()
        changed = self._random.integers(max(1, rows.shape[1]), size=len(rows))
        for column, node in enumerate(self.goal.inputs):
            old, bit = rows[:, column], self._bit(node, len(rows))
            new = self._pick([old + 1, old - 1, old ^ bit, old ^ bit, self._values(node, len(rows))])
            rows[:, column] = np.where(changed == column, new, old)
        return rows & self._masks

    def _bit(self, node: Input, count: int) -> Numbers:
        return np.uint64(1) << self._random.integers(node.bits, size=count, dtype=np.uint64)

    def _pick(self, choices: list[Numbers]) -> Numbers:
        return np.asarray(np.choose(self._random.integers(len(choices), size=len(choices[0])), choices))
