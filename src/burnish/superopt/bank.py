"""Bottom-up enumeration up to observational equivalence: one program for each row of results on the sample."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from burnish.semantics.arrays import ARRAYS, Numbers, storage
from burnish.semantics.expressions import Expr, literal, substitute
from burnish.superopt.testset import MAX_SAMPLE, Sample, running_on
from burnish.superopt.vocabulary import InstructionForm, Vocabulary

_WEIGHTS = np.random.default_rng(0).integers(1 << 64, size=MAX_SAMPLE, dtype=np.uint64) | 1
#: Rows worked on at once: few enough to stay in the cache.
_CHUNK = 1 << 12
_MAX_LEVEL_BYTES = 320 << 20


def fingerprints(values: Numbers) -> Numbers:
    """A hash of each row. The high half of a word is folded down, since a product would lose it."""
    packed = np.ascontiguousarray(values).view(np.uint64)
    return np.asarray((packed ^ packed >> 32) @ _WEIGHTS[: packed.shape[-1]])


@dataclass(frozen=True)
class Rows:
    """Programs of one width, the cheapest first: each one's results, cost and number in the bank."""

    values: Numbers
    costs: Numbers
    numbers: Numbers
    bits: int

    def __len__(self) -> int:
        return len(self.costs)

    def __getitem__(self, chosen: slice | Numbers) -> Rows:
        return Rows(self.values[chosen], self.costs[chosen], self.numbers[chosen], self.bits)

    def below(self, cost: float) -> Rows:
        return self[: int(np.searchsorted(self.costs, cost))]


def merged(parts: Sequence[Rows]) -> Rows:
    values, costs = np.concatenate([part.values for part in parts]), np.concatenate([part.costs for part in parts])
    rows = Rows(values, costs, np.concatenate([part.numbers for part in parts]), parts[0].bits)
    return rows[np.argsort(costs, kind="stable")]


@dataclass(frozen=True)
class _Batch:
    """Programs that one form made: for each of its holes, the numbers of what fills it."""

    form: InstructionForm
    operands: list[Numbers]


class Seed(NamedTuple):
    """How an expression that the caller supplies enters the bank."""

    level: int = 0
    cost: int = 0


class Bank:
    """Level n holds the programs of n steps, made from the seeds and the vocabulary's constants."""

    def __init__(self, vocabulary: Vocabulary, sample: Sample, bound: int, seeds: Mapping[Expr, Seed]) -> None:
        self.vocabulary = vocabulary
        self.sample = sample
        #: Nothing is kept that costs this much.
        self.bound = bound
        self.levels: list[dict[int, Rows]] = []
        #: False once programs have been left out for lack of room.
        self.is_complete = True
        self._seeds = seeds
        self._starts = [0]
        self._origins: list[_Batch | Sequence[Expr]] = []
        #: For each width, the fingerprints and costs of all that has been kept.
        self._known = {bits: (np.empty(0, np.uint64), np.empty(0, np.int32)) for bits in vocabulary.widths}
        self._constant_rows: dict[tuple[tuple[int, ...], int], Rows] = {}
        self._all: dict[int, Rows] = {}
        self.grow(0, lambda: None)

    @property
    def depth(self) -> int:
        return len(self.levels) - 1

    def all(self, bits: int) -> Rows:
        if bits not in self._all:
            self._all[bits] = merged([level[bits] for level in self.levels])
        return self._all[bits]

    def constants(self, values: tuple[int, ...], bits: int) -> Rows:
        if (values, bits) not in self._constant_rows:
            table = np.repeat(np.array(values, storage(bits))[:, None], len(self.sample), axis=1)
            numbers = self._register([literal(value, bits) for value in values], len(values))
            self._constant_rows[values, bits] = Rows(table, np.zeros(len(values), np.int32), numbers, bits)
        return self._constant_rows[values, bits]

    def expression(self, number: int) -> Expr:
        place = int(np.searchsorted(self._starts, number, side="right")) - 1
        origin, index = self._origins[place], number - self._starts[place]
        if not isinstance(origin, _Batch):
            return origin[index]
        operands = (self.expression(int(numbers[index])) for numbers in origin.operands)
        return substitute(origin.form.template, dict(zip(origin.form.holes, operands, strict=True)))

    def operand_choices(self, form: InstructionForm, steps: int, bound: int) -> Iterator[list[Rows]]:
        """Each way to fill the holes with levels that add up to `steps`, cut to what can stay below `bound`."""
        count = form.constants.count(None)
        for split in product(range(min(steps, self.depth) + 1), repeat=count):
            if sum(split) != steps or (form.is_symmetric and split[0] < split[1]):
                continue
            levels = iter(split)
            choices = [
                self.constants(values, hole.bits) if values is not None else self.levels[next(levels)][hole.bits]
                for hole, values in zip(form.holes, form.constants, strict=True)
            ]
            if all(map(len, choices)):
                spare = bound - form.cost - sum(int(rows.costs[0]) for rows in choices)
                if spare > 0:
                    yield [rows.below(rows.costs[0] + spare) for rows in choices]

    def grow(self, room: int, check_time: Callable[[], None]) -> None:
        """Add a level, running about `room` programs at most. The largest products give way first."""
        level = len(self.levels)
        room = min(room, _MAX_LEVEL_BYTES // (len(self.sample) * storage(max(self.vocabulary.widths)).itemsize))
        work = [
            (form, choices)
            for form in (self.vocabulary.forms if level else ())
            for choices in self.operand_choices(form, level - 1, self.bound)
        ]
        made = {bits: [self._seed_rows(level, bits)] for bits in self.vocabulary.widths}
        for done, (form, choices) in enumerate(sorted(work, key=lambda item: prod(map(len, item[1])))):
            choices = self._cut_to(choices, room // (len(work) - done))
            room -= prod(map(len, choices))
            for chunk in chunks(choices, _CHUNK):
                check_time()
                made[form.template.bits].append(self._run(form, chunk))
        self.levels.append({bits: self._new_among(parts) for bits, parts in made.items()})
        self._all.clear()

    def _cut_to(self, choices: list[Rows], room: int) -> list[Rows]:
        fitting = cut_to(choices, room)
        self.is_complete &= prod(map(len, fitting)) == prod(map(len, choices))
        return fitting

    def _register(self, origin: _Batch | Sequence[Expr], count: int) -> Numbers:
        self._origins.append(origin)
        self._starts.append(self._starts[-1] + count)
        return np.arange(self._starts[-2], self._starts[-1])

    def _seed_rows(self, level: int, bits: int) -> Rows:
        run, size = self.sample.run(), len(self.sample)
        costs = {node: seed.cost for node, seed in self._seeds.items() if seed.level == level}
        seeds = [node for node in costs if node.bits == bits and costs[node] < self.bound]
        seeds = [node for node in seeds if not run.of(node).poison.any()]
        table = np.array([np.broadcast_to(run.of(node).value.values, size) for node in seeds], storage(bits))
        prices = np.array([costs[node] for node in seeds], np.int32)
        return Rows(table.reshape(len(seeds), size), prices, self._register(seeds, len(seeds)), bits)

    def _run(self, form: InstructionForm, choices: Sequence[Rows]) -> Rows:
        """The form on each combination, but for those that are poison or undefined on a test, or constant."""
        grids = np.ix_(*(np.arange(len(rows)) for rows in choices))
        run = running_on(form.holes, (rows.values[at] for rows, at in zip(choices, grids, strict=True)))
        result = run.of(form.template)
        costs = form.cost + sum(rows.costs[at] for rows, at in zip(choices, grids, strict=True))
        is_kept = (costs < self.bound) & ~ARRAYS.any(result.poison, run.undefined).any(axis=-1)
        places = np.nonzero(is_kept)
        batch = _Batch(form, [rows.numbers[at] for rows, at in zip(choices, places, strict=True)])
        numbers = self._register(batch, len(places[0]))
        return Rows(result.value.values[places], np.asarray(costs)[places], numbers, form.template.bits)

    def _new_among(self, parts: Sequence[Rows]) -> Rows:
        """The cheapest program for each row of results that is not constant, unless the bank has one as cheap."""
        bits = parts[0].bits
        costs = np.concatenate([part.costs for part in parts])
        prints = np.concatenate([fingerprints(part.values) for part in parts])
        old_prints, old_costs = self._known[bits]
        order = np.argsort(np.concatenate([old_costs, costs]).astype(np.int16), kind="stable")
        _, first = np.unique(np.concatenate([old_prints, prints])[order], return_index=True)
        chosen = order[np.sort(first)] - len(old_costs)
        chosen = chosen[chosen >= 0]
        self._known[bits] = np.concatenate([old_prints, prints[chosen]]), np.concatenate([old_costs, costs[chosen]])
        values, numbers = np.concatenate([part.values for part in parts]), np.concatenate([p.numbers for p in parts])
        rows = Rows(values[chosen], costs[chosen], numbers[chosen], bits)
        suspects = np.flatnonzero(rows.values[:, 0] == rows.values[:, -1])
        constant = suspects[(rows.values[suspects] == rows.values[suspects, :1]).all(axis=1)]
        return rows[np.delete(np.arange(len(rows)), constant)] if len(constant) else rows


def cut_to(choices: Sequence[Rows], room: int) -> list[Rows]:
    """The choices, with the longest cut to its cheapest rows until there are at most `room` combinations."""
    cut = list(choices)
    while (count := prod(map(len, cut))) > max(room, 1):
        longest = max(range(len(cut)), key=lambda index: len(cut[index]))
        length = len(cut[longest])
        cut[longest] = cut[longest][: max(length * room // count, length // 2, 1)]
    return cut


def chunks(choices: Sequence[Rows], size: int) -> Iterator[list[Rows]]:
    """The same combinations in parts of about `size`, by slicing the longest choice."""
    longest = max(range(len(choices)), key=lambda index: len(choices[index]))
    length = len(choices[longest])
    stride = max(1, size * length // max(1, prod(map(len, choices))))
    for start in range(0, length, stride):
        yield [rows[start : start + stride] if index == longest else rows for index, rows in enumerate(choices)]
