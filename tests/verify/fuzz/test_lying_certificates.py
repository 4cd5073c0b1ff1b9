"""The kernel rejects a wrong change whatever the certificate says. This one answers at random."""

from contextlib import suppress
from random import Random

import pytest

from burnish.errors import Unsupported
from burnish.inputs import SSA
from burnish.verify.kernel.run import Rejected
from burnish.verify.prover import Problem
from burnish.verify.search.layout import layouts
from burnish.verify.search.loop_alignment import plans
from burnish.verify.search.simulation import Guessed
from burnish.verify.strategy import deep_recursion
from burnish.verify.verdict import Assumptions
from tests.support.compile import c_to_module
from tests.verify.judging import NARROW
from tests.verify.test_ir_cases import CASES, sides

LOOP = "unsigned {}(unsigned char *a, unsigned char n) {{ unsigned s = 0; unsigned char i = 0; {}; return s; }}\n"
RIGHT_LOOP = "for (; i < n; i++) s ^= a[i]"
WRONG_LOOPS = [
    "for (; i < n; i++) s ^= a[i] + (i == 100)",
    "for (; i < n && i < 200; i++) s ^= a[i]",
    "for (; i < n; i++) { s ^= a[i]; if (i == 99) a[0] = 0; }",
    "for (; i < n; i++) { s ^= a[i]; while (i == 50) {} }",
    "for (i = 1; i < n; i++) s ^= a[i]",
]


class Lying(Guessed):
    """It keeps every guessed invariant, and proposes any term of the source as a lemma."""

    def __init__(self, context, plan, random):
        super().__init__(context, plan)
        self._random, self._offered, self.lies = random, [], 0

    def _either(self, honest, lies):
        if not lies or self._random.random() < 0.5:
            return honest
        self.lies += 1
        return self._random.choice(lies)

    def _accesses(self):
        return [access for group in self.run.accesses.values() for access in group]

    def review(self, obligations):
        pass

    def offer(self, guard, value):
        super().offer(guard, value)
        self._offered += [value] if value else []

    def max_count(self, loop, factor):
        return self._either(super().max_count(loop, factor), [0, 1, 7])

    def may_be_undef(self, variable):
        return self._either(True, [False])

    def stores_undef(self, loop):
        return self._either(True, [False])

    def rereads(self, instruction):
        return self._either(False, [True])

    def resolves_undef(self, phi):
        return self._either(False, [True])

    def fixes_undef(self, value):
        return self._either(False, [True])

    def equal_value(self, guard, value):
        return self._either(super().equal_value(guard, value), self._offered)

    def equal_incoming(self, guard, value):
        return self._either(super().equal_incoming(guard, value), self._offered)

    def equal_well_defined(self, guard, value):
        alike = [each for each in self._offered if (each.bits, each.kind) == (value.bits, value.kind)]
        return [self._either(value, alike)]

    def equal_test(self, guard, test, block):
        terms = self.run.context.terms
        return self._either(super().equal_test(guard, test, block), [terms.true, terms.false, ~test])

    def equal_place(self, guard, place, writes):
        return self._either(place, [access.place for access in self._accesses()])

    def refined_access(self, state, place, writes, chunk):
        return self._either(None, self._accesses())

    def refined_memory(self, state, address, writes):
        return self._either(None, [access.memory for access in self._accesses()])


@deep_recursion()
def rejected_lies(source, target, seeds, **assumptions):
    """How many lies were told. No certificate may pass."""
    lies = 0
    with suppress(Unsupported):
        checker = Problem(source, target, Assumptions(**assumptions)).checker(next(layouts(source, target)))
        context = checker.context
        for seed in seeds:
            certificate = Lying(context, next(iter(plans(context.source.cfg, context.target.cfg))), Random(seed))
            with pytest.raises(Rejected):
                checker.check(certificate)
            lies += certificate.lies
    return lies


def test_no_certificate_proves_a_wrong_case():
    wrong = [path for path in CASES if path.read_text().startswith(("; verdict: not proved", "; verdict: refuted"))]
    assert sum(rejected_lies(*sides(path), range(3)) for path in wrong if path.parent.name != "modules") > 200


def test_no_certificate_proves_a_wrong_loop():
    text = "".join(LOOP.format(f"f{at}", body) for at, body in enumerate([RIGHT_LOOP, *WRONG_LOOPS]))
    right, *wrong = c_to_module(text, SSA, NARROW).definitions()
    assert sum(rejected_lies(right, each, range(10), undef_inputs=False) for each in wrong) > 200
