"""Normal forms, and what is proved from facts, agree with trying every value of two narrow variables."""

import random
from itertools import product
from typing import NamedTuple

from burnish.semantics.concrete import INTEGERS, Word
from burnish.verify.kernel.facts import Facts
from burnish.verify.kernel.queries import Queries
from burnish.verify.kernel.terms.comparisons import Terms
from burnish.verify.search.views import TIERS
from tests.verify.kernel.test_terms import BINARY, TESTS, evaluate, holds

NARROW, WIDE = 3, 5


class Known(NamedTuple):
    """A node or a condition, with what it should be at each input."""

    term: object
    table: list


class Pool:
    """Each new expression is made of earlier ones, so that parts recur, as the special forms need."""

    def __init__(self, seed):
        self.random, self.terms = random.Random(seed), Terms()
        variables = [self.terms.unknown(name, NARROW) for name in "xy"]
        words = [Word(value, NARROW) for value in range(1 << NARROW)]
        self.inputs = [dict(zip(variables, each, strict=True)) for each in product(words, repeat=2)]
        self.values = [Known(variable, [each[variable] for each in self.inputs]) for variable in variables]
        self.values += [self.apply(lambda alg, a: alg.zext(a, WIDE), value) for value in self.values]

    def apply(self, function, *operands):
        table = [function(INTEGERS, *row) for row in zip(*(each.table for each in operands), strict=True)]
        return Known(function(self.terms, *(each.term for each in operands)), table)

    def constant(self, bits):
        value = self.random.choice([0, 1, 1, 2, -1, self.random.getrandbits(bits)])
        return Known(self.terms.const(value, bits), [INTEGERS.const(value, bits)] * len(self.inputs))

    def value(self, bits):
        return self.random.choice([each for each in self.values if each.term.bits == bits])

    def operand(self, bits):
        return self.constant(bits) if self.random.random() < 0.4 else self.value(bits)

    def condition(self, a=None):
        a = a or self.random.choice(self.values)
        name, operands = self.random.choice(TESTS + TESTS[:3] * 4), [a, self.operand(a.term.bits)]
        self.random.shuffle(operands)
        return self.apply(lambda alg, *pair: getattr(alg, name)(*pair), *operands)

    def grow(self):
        makers = [self._binary] * 3 + [self._affine, self._choice, self._choice, self._pinned_choice, self._resized]
        made = self.random.choice(makers)(self.random.choice((NARROW, WIDE)))
        self.values += [] if made.term.is_constant else [made]
        return made

    def _binary(self, bits):
        name, a, b = self.random.choice(BINARY), self.value(bits), self.operand(bits)
        if name[1:] in ("div", "rem"):
            b = self.apply(lambda alg, b: alg.or_(b, alg.like(b, 1)), b)
        return self.apply(lambda alg, a, b: getattr(alg, name)(a, b), a, b)

    def _affine(self, bits, a=None):
        operands = a or self.value(bits), self.constant(bits), self.constant(bits)
        return self.apply(lambda alg, a, factor, offset: alg.add(alg.mul(a, factor), offset), *operands)

    def _choice(self, bits):
        operands = self.condition(), self.operand(bits), self.operand(bits), self.constant(bits)
        return self.apply(lambda alg, test, a, b, c: alg.ite(test, alg.add(a, c), alg.add(b, c)), *operands)

    def _pinned_choice(self, bits):
        a = self.value(bits)
        operands = a, self.constant(bits), self._affine(bits, a), self._affine(bits, a)
        return self.apply(lambda alg, a, value, then, other: alg.ite(alg.eq(a, value), then, other), *operands)

    def _resized(self, bits):
        if bits == NARROW:
            low = self.random.randrange(WIDE - NARROW + 1)
            return self.apply(lambda alg, a: alg.extract(a, low, NARROW), self.value(WIDE))
        is_signed = self.random.random() < 0.5
        return self.apply(lambda alg, a: alg.resize(a, WIDE, is_signed), self.value(NARROW))

    def claim(self):
        """A comparison, or one of the two kinds that have rules of their own."""
        a, b, c = (self.value(WIDE) for _ in range(3))
        kind = self.random.choice(["div", "rem", "inside", "test", "test", "test"])
        if kind == "test":
            return self.condition()
        if kind == "inside":
            start, end = self.values[2:4]
            table = [
                lo.value <= at.value <= hi.value for lo, hi, at in zip(start.table, end.table, c.table, strict=True)
            ]
            return Known(self.terms.atom("inside", start.term, end.term, c.term), table)
        b = self.apply(lambda alg, b: alg.or_(b, alg.like(b, 1)), b)
        return self.apply(lambda alg, *pair: alg.eq(*(getattr(alg, sign + kind)(*pair) for sign in "su")), a, b)


def check_normal_forms(seed):
    pool = Pool(seed)
    for _ in range(30):
        made = pool.grow()
        node, test = made.term, pool.condition(made)
        assert [evaluate(node, each) for each in pool.inputs] == made.table, seed
        assert all(node.least <= word.value <= node.most and not word.value & ~node.ones for word in made.table), seed
        assert [holds(test.term, each) for each in pool.inputs] == test.table, seed


def count_proofs(seed):
    pool = Pool(seed)
    for _ in range(12):
        pool.grow()
    facts, possible, proofs = Facts(Queries(pool.terms, None, None), TIERS), set(range(len(pool.inputs))), 0
    guards = [pool.condition() for _ in range(3)]
    for guard in guards:
        fact = pool.claim()
        facts.assume(guard.term, fact.term)
        possible -= {at for at in possible if guard.table[at] and not fact.table[at]}
    for guard in guards:
        claims = [pool.claim() for _ in range(4)]
        holding = facts.holding(guard.term, [claim.term for claim in claims])
        for claim in claims:
            if claim.term in holding or facts.proves(guard.term, claim.term):
                assert all(claim.table[at] for at in possible if guard.table[at]), seed
                proofs += 1
    return proofs


def test_each_normal_form_has_the_right_value_at_every_input():
    for seed in range(60):
        check_normal_forms(seed)


def test_what_is_proved_from_facts_holds_at_every_input_that_they_allow():
    assert sum(map(count_proofs, range(25))) > 40
