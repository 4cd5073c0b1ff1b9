"""Synthesises a closed form of a bit loop from examples. It is quick enough for every build.

The candidates have three stages: the word or a neighbour of it, one of the instructions that sum a word up, and a
finish whose constants are fitted to the examples. One edge case, such as 0, may get a case of its own.
"""

import random
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice
from typing import NamedTuple

from burnish.analysis.bitloops import BitLoop
from burnish.semantics.concrete import INTEGERS, Word
from burnish.semantics.expressions import (
    Apply,
    Evaluation,
    Expr,
    build,
    instructions_in,
    literal,
    resized,
    without_flags,
)
from burnish.semantics.table import TRAPPING, Lane

_SUMMARIES = ("ctpop", "ctlz", "cttz", "bitreverse", "bswap")
_RANDOM_WORDS = 12
#: Of the word and what the program has computed from it, this many have their neighbours tried.
_MOST_BASES = 3
#: Straight code gains nothing over a loop that never has this many iterations.
_FEWEST_ITERATIONS = 4
#: A loop that fewer of the sample words can enter fits any form, and does not go through their bits.
_FEWEST_EXAMPLES = 3


class _Example(NamedTuple):
    word: int
    result: int
    #: Whether the word may get a case of its own.
    is_edge_case: bool
    evaluation: Evaluation[Word, bool]

    def of(self, node: Expr) -> int | None:
        lane = self.evaluation.of(node)
        return None if lane.poison else lane.value.value


@lru_cache(maxsize=256)
def find_closed_forms(loop: BitLoop) -> list[Expr] | None:
    """One for each output. They agree with the loop on every example, which is no proof. Inlining repeats loops."""
    examples: list[list[_Example]] = [[] for _ in loop.outputs]
    iterations = 0
    for value in _words(loop.word.bits):
        word = Word(value, loop.word.bits)
        run = loop.run(INTEGERS, word)
        if run.is_unfinished:
            return None
        iterations = max(iterations, run.iterations)
        evaluation = _evaluation(loop.word, word)
        for own, outcome in zip(examples, run.outcomes, strict=True):
            if outcome.matters:
                own.append(_Example(value, outcome.value.value, value <= 1 or word.signed == -1, evaluation))
    if (loop.state and iterations < _FEWEST_ITERATIONS) or max(map(len, examples)) < _FEWEST_EXAMPLES:
        return None
    forms = []
    for output, own in zip(loop.outputs, examples, strict=True):
        form = _best(loop, own, output.value.bits) if own else None
        if form is None:
            return None
        forms.append(form)
    return forms


@lru_cache(maxsize=512)
def _evaluation(variable: Expr, word: Word) -> Evaluation[Word, bool]:
    """The searches for different loops try mostly the same candidates."""
    return Evaluation(INTEGERS, {variable: Lane(word, False)})


def _words(bits: int) -> list[int]:
    """Random words come first, as they reject most candidates at once."""
    chance, top = random.Random(0), 1 << bits - 1
    scattered = [
        chance.getrandbits(bits) >> chance.randrange(bits) << chance.randrange(bits) // 3 for _ in range(_RANDOM_WORDS)
    ]
    edges = [power + step for power in (1, 2, 4, 8, 1 << bits // 2, top // 2, top) for step in (-1, 0, 1)]
    dense = [chance.getrandbits(bits) for _ in range(_RANDOM_WORDS // 2)]
    return list(dict.fromkeys(word % (2 * top) for word in [*scattered, *dense, *edges, -1, -2, top + top // 2]))


def _best(loop: BitLoop, examples: Sequence[_Example], bits: int) -> Expr | None:
    patched = None
    for candidate in _candidates(loop, examples, bits):
        wrong = _misses(candidate, examples)
        if not wrong:
            return candidate
        if patched is None and len(wrong) == 1 and wrong[0].is_edge_case:
            patched = build("select", build("eq", loop.word, wrong[0].word), literal(wrong[0].result, bits), candidate)
    return patched


def _misses(candidate: Expr, examples: Sequence[_Example]) -> list[_Example]:
    """No more than it takes to rule the candidate out. It was fitted to the first example, so that comes last."""
    wrong = []
    for example in chain(islice(examples, 1, None), examples[:1]):
        if example.of(candidate) != example.result:
            wrong.append(example)
            if len(wrong) == 2 or not example.is_edge_case:
                break
    return wrong


def _candidates(loop: BitLoop, examples: Sequence[_Example], bits: int) -> Iterator[Expr]:
    yield literal(examples[0].result, bits)
    total = (node for node in loop.given if not any(part.name in TRAPPING for part in instructions_in(node)))
    bases = list(dict.fromkeys(without_flags(node) for node in [loop.word, *total] if node.bits > 1))
    if bits < loop.word.bits and bits > 1:
        bases.append(resized(loop.word, bits))
    for base in [*bases, *(near for each in bases[:_MOST_BASES] for near in _neighbours(each))]:
        yield from _finishes(base, examples, bits)
        for name in _SUMMARIES:
            if name == "bswap" and base.bits % 16:
                continue
            summary = build(name, base)
            if _decides(summary, examples):
                yield from _finishes(summary, examples, bits)
            if name in ("ctlz", "cttz"):
                yield resized(build("shl" if name == "ctlz" else "lshr", base, summary), bits)


def _neighbours(base: Expr) -> Iterator[Expr]:
    yield from (build("xor", base, -1), build("add", base, -1), build("or", base, 1), build("add", base, 1))
    yield build("add", build("umax", base, 1), -1)
    yield build("abs", base)
    yield build("smax", base, 0)
    yield from (resized(base, narrow) for narrow in (8, 16, 32) if narrow < base.bits)


def _decides(summary: Expr, examples: Sequence[_Example]) -> bool:
    """Whether the result is a function of the summary, but for one edge case."""
    results: dict[int | None, int] = {}
    clashes = 0
    for example in examples:
        clashes += results.setdefault(example.of(summary), example.result) != example.result
        if clashes > 1:
            return False
    return True


def _finishes(summary: Expr, examples: Sequence[_Example], bits: int) -> Iterator[Expr]:
    """Each form is fitted to the first example and checked on the others."""
    first = examples[0]
    seen, wanted = first.of(summary) or 0, first.result
    if bits == 1:
        yield from (build(test, summary, bound) for test in ("eq", "ne") for bound in (0, 1, summary.bits))
    value = resized(summary, bits)
    yield value
    yield build("add", value, wanted - seen)
    yield build("sub", wanted + seen, value)
    if bits == 1:
        return
    yield from (build("and", value, 1), build("xor", build("and", value, 1), 1))
    name = summary.name if isinstance(summary, Apply) else ""
    if name in ("ctpop", "ctlz", "cttz"):
        yield from _scalings(summary, first, bits)
    elif name in _SUMMARIES:
        fitting = (places for places in range(1, summary.bits) if (seen >> places) % (1 << bits) == wanted)
        yield from (resized(build("lshr", summary, places), bits) for places in fitting)


def _scalings(count: Expr, first: _Example, bits: int) -> Iterator[Expr]:
    """A count of bits as a power of two or a mask, or as a count of digits of several bits each."""
    wide = max(2 * bits if bits < 64 else bits, count.bits)
    places = (resized(each, wide) for each in (count, *(build("sub", count.bits + step, count) for step in (0, -1))))
    for power in (build("shl", 1, place) for place in places):
        yield from (resized(power, bits), resized(build("add", power, -1), bits))
    yield resized(build("lshr", -1, count), bits)
    for digit in (2, 3, 4, 7, 8):
        for used in (count, *(build("sub", count.bits + spare, count) for spare in (digit - 1, -1))):
            digits = resized(_divided(used, digit), bits)
            extra = first.result - (first.of(digits) or 0)
            yield build("add", digits, extra) if extra else digits


def _divided(count: Expr, digit: int) -> Expr:
    """Exact for counts up to a little over 64, with nothing that can trap."""
    if digit & (digit - 1) == 0:
        return build("lshr", count, digit.bit_length() - 1)
    return resized(build("lshr", build("mul", resized(count, 32), 512 // digit + 1), 9), count.bits)
