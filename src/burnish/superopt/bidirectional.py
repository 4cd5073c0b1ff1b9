"""Bidirectional (meet-in-the-middle) search: invert a last instruction, and look its operands up in the bank.

A bank of depth n thus yields every program of n + 1 steps, and many of 2n + 1 and more.
"""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from math import prod

import numpy as np

from burnish.semantics.arrays import ARRAYS, Mask, Numbers, Words, storage, words
from burnish.semantics.expressions import PREDICATES, Expr, build, literal
from burnish.superopt.bank import Bank, Rows, cut_to, fingerprints, merged
from burnish.superopt.constant_synthesis import FITTED, Fit, fits
from burnish.superopt.hole_filling import MAX_MATCHES, HoleFiller, Wanted
from burnish.superopt.testset import running_on
from burnish.superopt.vocabulary import SHIFTS, InstructionForm

#: What an operand must satisfy on every test if the operation is to give the wanted result.
_ENVELOPES: dict[str, Callable[[Words, Words], Mask]] = {
    "and": lambda operand, result: ARRAYS.eq(ARRAYS.and_(operand, result), result),
    "or": lambda operand, result: ARRAYS.eq(ARRAYS.or_(operand, result), result),
    "umin": lambda operand, result: ~ARRAYS.ult(operand, result),
    "umax": lambda operand, result: ~ARRAYS.ult(result, operand),
    "smin": lambda operand, result: ~ARRAYS.slt(operand, result),
    "smax": lambda operand, result: ~ARRAYS.slt(result, operand),
}
_MAX_PAIRS = 1 << 18
_MAX_ARMS = 256
_MAX_CONDITIONS = 4096
_MAX_PEELS = 3


class BidirectionalSearch:
    """`room` is the most combinations that one form is tried on."""

    def __init__(self, bank: Bank, room: int, check_time: Callable[[], None]) -> None:
        self.bank = bank
        self.room = room
        self.check_time = check_time
        self._has_cut = False
        self._forms = {form.name: form for form in bank.vocabulary.forms if form.holes[-1].bits > 1}
        self._indexes: dict[tuple[int, int], tuple[Numbers, Numbers]] = {}

    @property
    def is_complete(self) -> bool:
        """Whether `exhaustive` has left no combination out."""
        return self.bank.is_complete and not self._has_cut

    def aside(self) -> "BidirectionalSearch":
        """One for a side question, which has no bearing on `is_complete`."""
        return copy(self)

    def exhaustive(self, wanted: Wanted, bound: int) -> Iterator[Expr]:
        """The programs of up to one step more than the bank's."""
        yield from self.quick(wanted, bound)
        for form in self.bank.vocabulary.forms:
            is_fitted = form.name in FITTED and form.constants[-1] is not None and form.holes[0].bits > 1
            if form.template.bits == wanted.bits and not is_fitted:
                filler = HoleFiller(form.template, form.holes, wanted, {})
                for choices in self.bank.operand_choices(self._with_all_amounts(form), self.bank.depth, bound):
                    self.check_time()
                    self._has_cut |= prod(map(len, choices)) > self.room
                    yield from filler.matches(self.bank, cut_to(choices, self.room))

    def _with_all_amounts(self, form: InstructionForm) -> InstructionForm:
        if form.name not in SHIFTS or form.constants[-1] is None:
            return form
        return InstructionForm(
            form.name, form.template, form.holes, (None, tuple(range(1, form.template.bits))), form.cost
        )

    def quick(self, wanted: Wanted, bound: int) -> Iterator[Expr]:
        """A constant, a program of the bank, or one of those and an instruction with any constant."""
        self.check_time()
        constant = np.bitwise_or.reduce(wanted.values & wanted.care, keepdims=True)
        if wanted.agrees(constant).all():
            yield literal(int(constant[0]), wanted.bits)
            return
        yield from self._expressions(wanted.among(self.bank.all(wanted.bits).below(bound)))
        for bits in self.bank.vocabulary.widths:
            for fit in fits(wanted, bits):
                if fit.name in self._forms:
                    yield from self._fitted(fit, wanted, self.bank.all(bits).below(bound - self._forms[fit.name].cost))

    def paired(self, wanted: Wanted, bound: int) -> Iterator[Expr]:
        """One instruction on any programs of the bank. Shared steps count once, so the sum may pass the bound."""
        if wanted.bits == 1:
            yield from self._compared(wanted, bound)
        rows = self.bank.all(wanted.bits).below(bound - 1)
        if len(rows):
            yield from self._inverted(wanted, rows)
            yield from self._selected(wanted, rows)
            for name in _ENVELOPES:
                yield from self._enveloped(name, wanted, rows)

    def peeled(self, wanted: Wanted, bound: int) -> Iterator[Expr]:
        """A last instruction that can be undone, on what the other methods find for its operand."""
        for template, inner in self._conversions(wanted):
            spare = bound - self.bank.vocabulary.problem.cost(template(literal(0, inner.bits)))
            yield from map(template, self.aside().exhaustive(inner, spare))
            yield from map(template, self.paired(inner, spare))
        for template, inner in self._partial_inverses(wanted):
            spare = bound - self.bank.vocabulary.problem.cost(template(literal(1, inner.bits)))
            yield from map(template, self.quick(inner, spare))
            yield from map(template, self.paired(inner, spare))

    def _expressions(self, rows: Rows) -> list[Expr]:
        return [self.bank.expression(int(number)) for number in rows.numbers[:MAX_MATCHES]]

    def _fitted(self, fit: Fit, wanted: Wanted, rows: Rows) -> Iterator[Expr]:
        if not len(rows):
            return
        constants = np.broadcast_to(words(fit.guess(rows), rows.bits).values, len(rows))
        holes = self.bank.vocabulary.form(fit.name, (rows.bits,) * 2).holes
        template = build(fit.name, *(holes[::-1] if fit.constant_first else holes))
        places = np.arange(len(rows))
        for tests in (wanted.order[1:3], wanted.order[3:10], wanted.order):
            run = running_on(holes, [rows.values[places[:, None], tests], constants[places, None]])
            places = places[wanted.agrees(run.of(template).value.values, tests).all(axis=1)]
            if not len(places):
                return
        for place, program in zip(places, self._expressions(rows[places[:MAX_MATCHES]]), strict=False):
            operands = (program, literal(int(constants[place]), rows.bits))
            yield build(fit.name, *(operands[::-1] if fit.constant_first else operands))

    def _inverted(self, wanted: Wanted, rows: Rows) -> Iterator[Expr]:
        """`add`, `sub` and `xor`: one operand gives the other, which is looked up."""
        care = np.bitwise_and.reduce(wanted.care)
        if not (wanted.care == care).all() or int(care) & (int(care) + 1):
            return
        every = self.bank.all(wanted.bits)
        if (wanted.bits, int(care)) not in self._indexes:
            self._indexes[wanted.bits, int(care)] = np.unique(fingerprints(every.values & care), return_index=True)
        prints, places = self._indexes[wanted.bits, int(care)]
        inverses = {"xor": np.bitwise_xor} | ({"add": np.subtract, "sub": np.add} if wanted.bits > 1 else {})
        # Few programs have the right first results, so only those are hashed whole.
        test = wanted.order[0]
        firsts = np.unique(every.values[:, test] & care)
        for name, inverse in inverses.items():
            self.check_time()
            seconds = rows[np.isin(inverse(wanted.values[test], rows.values[:, test]) & care, firsts)]
            needed = fingerprints(inverse(wanted.values, seconds.values) & care)
            at = np.minimum(np.searchsorted(prints, needed), len(prints) - 1)
            hits = np.flatnonzero(prints[at] == needed)
            hits = hits[np.argsort(seconds.costs[hits] + every.costs[places[at[hits]]], kind="stable")[:MAX_MATCHES]]
            pairs = zip(self._expressions(every[places[at[hits]]]), self._expressions(seconds[hits]), strict=True)
            yield from (build(name, *pair) for pair in pairs)

    def _compared(self, wanted: Wanted, bound: int) -> Iterator[Expr]:
        for form in self.bank.vocabulary.forms:
            if form.name in PREDICATES and form.constants == (None, None):
                self.check_time()
                if len(rows := self.bank.all(form.holes[0].bits).below(bound - 2 * form.cost)):
                    filler = HoleFiller(form.template, form.holes, wanted, {})
                    yield from filler.matches(self.bank, cut_to([rows, rows], _MAX_PAIRS))

    def _envelope(self, name: str, wanted: Wanted, rows: Rows) -> Rows:
        """The programs that can be an operand of `name`."""
        for tests in (wanted.order[:2], wanted.order[2:8], wanted.order):
            care = wanted.care[tests]
            operand, result = (
                Words(rows.values[:, tests] & care, rows.bits),
                Words(wanted.values[tests] & care, rows.bits),
            )
            rows = rows[np.flatnonzero(_ENVELOPES[name](operand, result).all(axis=1))]
        return rows

    def _enveloped(self, name: str, wanted: Wanted, rows: Rows) -> Iterator[Expr]:
        if name in self._forms and (wanted.bits > 1 or name in ("and", "or")):
            self.check_time()
            form, operands = self.bank.vocabulary.form(name, (wanted.bits,) * 2), self._envelope(name, wanted, rows)
            filler = HoleFiller(form.template, form.holes, wanted, {})
            if len(operands):
                yield from filler.matches(self.bank, cut_to([operands, operands], _MAX_PAIRS))
                yield from filler.matches(self.bank, [operands[: max(1, _MAX_PAIRS // len(operands))], operands])

    def _selected(self, wanted: Wanted, rows: Rows) -> Iterator[Expr]:
        """`select`: each arm must be right on all the tests that the condition sends its way."""
        conditions = self.bank.all(1)[:_MAX_CONDITIONS]
        if not len(conditions):
            return
        values, counts = np.unique(wanted.values[wanted.order], return_counts=True)
        common = tuple(int(value) for value in values[np.argsort(-counts, kind="stable")[:2]])
        arms, right = _best_arms(wanted, [self.bank.constants(common, wanted.bits), rows])
        sent = _bit_sets(conditions.values != 0)
        every_test = np.uint64((1 << len(wanted.values)) - 1)
        fitting = [tests[:, None] & ~right == 0 for tests in (sent, sent ^ every_test)]
        usable = np.flatnonzero(fitting[0].any(axis=1) & fitting[1].any(axis=1))
        then, otherwise = (fit[usable].argmax(axis=1) for fit in fitting)
        best = np.argsort(conditions.costs[usable] + arms.costs[then] + arms.costs[otherwise], kind="stable")
        parts = (
            conditions[usable[best[:MAX_MATCHES]]],
            arms[then[best[:MAX_MATCHES]]],
            arms[otherwise[best[:MAX_MATCHES]]],
        )
        yield from (build("select", *operands) for operands in zip(*map(self._expressions, parts), strict=True))

    def _conversions(self, wanted: Wanted) -> Iterator[tuple[Callable[[Expr], Expr], Wanted]]:
        for bits in self.bank.vocabulary.widths:
            inner = Wanted(words(wanted.values, bits).values, words(wanted.care, bits).values, bits)
            narrow = Words(inner.values, bits)
            if bits > wanted.bits:
                yield _last_step("trunc", wanted.bits), inner
            elif bits < wanted.bits and wanted.agrees(ARRAYS.zext(narrow, wanted.bits).values).all():
                yield _last_step("zext", wanted.bits), inner
            elif bits < wanted.bits and wanted.agrees(ARRAYS.sext(narrow, wanted.bits).values).all():
                yield _last_step("sext", wanted.bits), inner

    def _partial_inverses(self, wanted: Wanted) -> Iterator[tuple[Callable[[Expr], Expr], Wanted]]:
        values, care, bits = wanted.values, wanted.care, wanted.bits
        leaves = self.bank.levels[0][bits]
        for name in ("and", "or"):
            masks = self._envelope(name, wanted, merged([leaves, self._constant_mask(name, wanted)]))[:_MAX_PEELS]
            for mask, operand in zip(masks.values, self._expressions(masks), strict=True):
                if ((passed := care & (mask if name == "and" else ~mask)) != care).any():
                    yield _last_step(name, bits, operand), Wanted(values, passed, bits)
        for row, operand in zip(leaves.values[:_MAX_PEELS], self._expressions(leaves), strict=False):
            yield _last_step("xor", bits, operand), Wanted(values ^ row, care, bits)
            if bits > 1:
                yield _last_step("add", bits, operand), Wanted(words(values - row, bits).values, care, bits)

    def _constant_mask(self, name: str, wanted: Wanted) -> Rows:
        ones, zeros = wanted.values & wanted.care, ~wanted.values & wanted.care
        mask = int(np.bitwise_or.reduce(ones)) if name == "and" else ~int(np.bitwise_or.reduce(zeros))
        return self.bank.constants((mask & ((1 << wanted.bits) - 1),), wanted.bits)


def _last_step(name: str, bits: int, *others: Expr) -> Callable[[Expr], Expr]:
    return lambda operand: build(name, operand, *others, bits=bits)


def _bit_sets(flags: Mask) -> Numbers:
    """Each row as one word."""
    padded = np.zeros((len(flags), 8), np.uint8)
    padded[:, : flags.shape[1] // 8] = np.packbits(flags, axis=1, bitorder="little")
    return padded.view(storage(64))[:, 0]


def _best_arms(wanted: Wanted, parts: Sequence[Rows]) -> tuple[Rows, Numbers]:
    """The cheapest program for each set of tests on which one is right, with that set. Large sets go first."""
    kept = []
    for rows in parts:
        sets, first = np.unique(_bit_sets(wanted.agrees(rows.values)), return_index=True)
        largest = first[np.argsort(-np.bitwise_count(sets).astype(np.int32), kind="stable")[:_MAX_ARMS]]
        kept.append(rows[np.union1d(largest, np.sort(first)[:_MAX_ARMS])])
    arms = merged(kept)
    return arms, _bit_sets(wanted.agrees(arms.values))
