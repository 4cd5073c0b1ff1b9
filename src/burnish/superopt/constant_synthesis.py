"""Constant synthesis: solves for a last instruction's constant from the tests, for many programs at once.

Each guess is the one constant that can be right, if any is. The caller checks it with the table.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from burnish.semantics.arrays import Numbers, Words, signed, words
from burnish.superopt.bank import Rows
from burnish.superopt.hole_filling import Wanted

#: With a constant on the right; the fits below take the place of these forms at the top of a program.
FITTED = frozenset(["add", "xor", "and", "or", "mul", "umin", "umax", "smin", "smax", "uadd.sat", "usub.sat"])
FITTED |= {"eq", "ne", "ult", "ugt", "slt", "sgt"}


@dataclass(frozen=True)
class Fit:
    name: str
    #: A constant for each program, or one for all.
    guess: Callable[[Rows], Numbers]
    constant_first: bool = False


def fits(wanted: Wanted, bits: int) -> Iterator[Fit]:
    """For an operand of `bits` bits."""
    if wanted.bits == 1 and bits > 1:
        yield from _comparisons(wanted, bits)
    elif wanted.bits == bits > 1:
        yield from _arithmetic(wanted)


def _arithmetic(wanted: Wanted) -> Iterator[Fit]:
    fullest = np.argsort(-np.bitwise_count(wanted.care[wanted.order]).astype(np.int32), kind="stable")
    tests = wanted.order[fullest]
    results, first = wanted.values[tests], tests[0]
    as_signed = signed(Words(results, wanted.bits))
    yield Fit("add", lambda rows: results[0] - rows.values[:, first])
    yield Fit("sub", lambda rows: results[0] + rows.values[:, first], constant_first=True)
    yield Fit("xor", lambda rows: results[0] ^ rows.values[:, first])
    yield Fit("and", lambda _: np.bitwise_or.reduce(wanted.values & wanted.care, keepdims=True))
    yield Fit("or", lambda _: np.bitwise_and.reduce(wanted.values | ~wanted.care, keepdims=True))
    yield Fit("umin", lambda _: results.max(keepdims=True))
    yield Fit("umax", lambda _: results.min(keepdims=True))
    yield Fit("smin", lambda _: as_signed.max(keepdims=True))
    yield Fit("smax", lambda _: as_signed.min(keepdims=True))
    yield Fit("uadd.sat", lambda rows: results.min() - rows.values[:, tests[results.argmin()]])
    yield Fit("usub.sat", lambda rows: rows.values[:, tests[results.argmax()]] - results.max())
    yield Fit("mul", lambda rows: _factor(rows.values[:, tests[np.argmin((results & -results) - 1)]], results))


def _factor(operands: Numbers, results: Numbers) -> Numbers:
    """From the result with the fewest trailing zeros: Newton's iteration inverts the operand's odd part."""
    result = results[np.argmin((results & -results) - 1)]
    zeros = np.bitwise_count(~operands & (operands - 1))
    inverse = odd = operands >> zeros
    for _ in range(5):
        inverse = inverse * (2 - odd * inverse)
    return np.asarray((result >> zeros) * inverse)


def _comparisons(wanted: Wanted, bits: int) -> Iterator[Fit]:
    holds, fails = (wanted.order[wanted.values[wanted.order] == outcome] for outcome in (1, 0))
    if not len(holds) or not len(fails):
        return

    def where_true(rows: Rows, is_signed: bool) -> Numbers:
        values = rows.values[:, holds]
        return signed(words(values, bits)) if is_signed else values

    yield Fit("eq", lambda rows: rows.values[:, holds[0]])
    yield Fit("ne", lambda rows: rows.values[:, fails[0]])
    yield Fit("ult", lambda rows: where_true(rows, False).max(axis=1) + 1)
    yield Fit("ugt", lambda rows: where_true(rows, False).min(axis=1) - 1)
    yield Fit("slt", lambda rows: where_true(rows, True).max(axis=1) + 1)
    yield Fit("sgt", lambda rows: where_true(rows, True).min(axis=1) - 1)
