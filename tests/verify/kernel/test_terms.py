"""The normal forms keep the meaning of what they normalise."""

import itertools
import random
from functools import partial, reduce

from burnish.ir.layout import IndexStep
from burnish.ir.types import IntType
from burnish.semantics.concrete import INTEGERS, Word
from burnish.semantics.table import LANEWISE, Operation
from burnish.semantics.value_attributes import element_address
from burnish.smt.solver import Answer
from burnish.verify.kernel.memory import Memories, Place
from burnish.verify.kernel.objects import Objects
from burnish.verify.kernel.queries import Queries
from burnish.verify.kernel.terms.comparisons import Terms
from burnish.verify.kernel.terms.intervals import Interval, interval_of
from burnish.verify.kernel.terms.nodes import meaning
from burnish.verify.kernel.undef import Undef
from burnish.verify.search.views import View
from burnish.verify.verdict import Assumptions
from tests.support.compile import ir_to_module

BINARY = ["add", "sub", "mul", "and_", "or_", "xor", "shl", "lshr", "ashr", "udiv", "urem", "sdiv", "srem"]
TESTS = ["eq", "ult", "slt", *(f"{sign}{name}_overflows" for sign in "us" for name in ("add", "sub", "mul"))]


def evaluate(node, inputs):
    if node not in inputs:
        operands = [evaluate(operand, inputs) for operand in node.operands]
        inputs[node] = meaning(INTEGERS, node, operands, lambda test: holds(test, inputs))
    return inputs[node]


def holds(condition, inputs):
    return condition.holds(lambda atom: evaluate(atom, inputs))


def expression(generator, bits, depth):
    """A function from an algebra and its two variables to a value."""
    kind = generator.choice(["binary"] * 4 + ["resize", "extract", "choice"]) if depth else generator.choice("xyc")
    seed, signed = generator.choice([0, 1, 2, 3, 4, -1, -2, generator.getrandbits(8)]), generator.random() < 0.5
    if not depth:
        return lambda alg, x, y: (
            alg.const(seed, bits) if kind == "c" else alg.resize(x if kind == "x" else y, bits, signed)
        )
    other = generator.choice([1, 3, 4, 6, 8])

    def part(width):
        return expression(generator, width, generator.randrange(depth))

    a, b, c, d, wide = part(bits), part(bits), part(other), part(other), part(bits + 3)
    name, test = generator.choice(BINARY), generator.choice(TESTS)

    def build(alg, *xy):
        if kind == "binary":
            right = alg.or_(b(alg, *xy), alg.const(1, bits)) if name[1:] in ("div", "rem") else b(alg, *xy)
            return getattr(alg, name)(a(alg, *xy), right)
        if kind == "choice":
            return alg.ite(getattr(alg, test)(c(alg, *xy), d(alg, *xy)), a(alg, *xy), b(alg, *xy))
        return (
            alg.resize(c(alg, *xy), bits, signed) if kind == "resize" else alg.extract(wide(alg, *xy), seed % 4, bits)
        )

    return build


def test_a_normal_form_has_the_value_and_keeps_within_the_bounds():
    generator = random.Random(4)
    for _ in range(1200):
        terms = Terms()
        x, y = terms.unknown("x", 4), terms.unknown("y", 3)
        build = expression(generator, generator.choice([1, 4, 6, 8]), 4)
        node = build(terms, x, y)
        for _ in range(6):
            words = Word(generator.getrandbits(4), 4), Word(generator.getrandbits(3), 3)
            value = evaluate(node, dict(zip((x, y), words, strict=True)))
            assert value == build(INTEGERS, *words)
            assert node.least <= value.value <= node.most and not value.value & ~node.ones


def every_input(*unknowns):
    for values in itertools.product(*(range(1 << each.bits) for each in unknowns)):
        yield {each: Word(value, each.bits) for each, value in zip(unknowns, values, strict=True)}


def test_a_fold_has_its_value_however_it_is_grouped():
    generator, terms = random.Random(6), Terms()
    unknowns = [terms.unknown(name, 2) for name in "xyz"]
    names = ["xor", "mul", "or_", "and_", "umin", "umax", "smin", "smax"]

    def applied(alg, name, a, b):
        return (
            LANEWISE[name](alg, Operation(name, IntType(2), ()), a, b).value
            if name in LANEWISE
            else getattr(alg, name)(a, b)
        )

    for _ in range(150):
        name, members = generator.choice(names), generator.choices(unknowns, k=4)
        node = reduce(partial(applied, terms, name), members)
        for inputs in every_input(*unknowns):
            assert evaluate(node, inputs) == reduce(partial(applied, INTEGERS, name), map(inputs.get, members))
    x, y, z = unknowns
    assert terms.xor(terms.xor(x, y), z) is terms.xor(x, terms.xor(z, y))


def test_a_number_less_some_of_its_bits():
    terms = Terms()
    x = terms.unknown("x", 4)
    for number, mask, factor in itertools.product((x, terms.plus(x, 3), terms.times(x, 2)), range(16), (1, 2, 4)):
        field = terms.times(terms.and_(number, terms.const(mask, 4)), factor)
        rest, is_zero = terms.sub(number, field), terms.equals(field, 0)
        for inputs in every_input(x):
            assert evaluate(rest, inputs) == INTEGERS.sub(evaluate(number, inputs), evaluate(field, inputs))
            assert holds(is_zero, inputs) == (evaluate(field, inputs).value == 0)


def test_an_interval_includes_just_its_parts():
    x = Terms().unknown("x", 3)
    intervals = {Interval(x, low, length) for low in range(-4, 8, 3) for length in range(1, 8)}
    members = {each: {(each.low + at) % 8 for at in range(each.length)} for each in intervals}
    assert all(a.includes(b) == (members[a] >= members[b]) for a, b in itertools.product(intervals, repeat=2))


def test_two_places_overlap_just_when_they_share_an_address():
    terms = Terms()
    memories, gap = Memories(terms, Undef(terms), lambda _: None, Assumptions()), terms.unknown("gap", 4)
    for first, second in itertools.product(range(1, 8), repeat=2):
        a = Place(memories.nothing, terms.const(0, 4), terms.const(first, 4))
        overlap = memories.overlap(a, Place(memories.nothing, gap, terms.const(second, 4)))
        for inputs in every_input(gap):
            assert holds(overlap, inputs) == any((inputs[gap].value + at) % 16 < first for at in range(second))


def test_the_lemmas_and_intervals_of_a_comparison_are_exact():
    terms = Terms()
    x, y = terms.unknown("x", 3), terms.unknown("y", 3)
    sums = [terms.plus(each, offset) for each in (x, terms.sub(x, y), terms.sub(y, x)) for offset in (0, 1, 6)]
    tests = [test(a, b) for test in (terms.ult, terms.slt, terms.eq) for a in sums for b in (y, terms.const(3, 3))]
    for atom, inputs in itertools.product({atom for test in tests for atom in test.atoms()}, every_input(x, y)):
        assert all(holds(lemma, inputs) for _, lemma in terms.neighbours(atom))
        if interval := interval_of(terms, atom):
            assert evaluate(atom, inputs) == (
                (evaluate(interval.term, inputs).value - interval.low) % 8 < interval.length
            )


def test_what_a_query_adds_for_the_solver_rules_nothing_out():
    terms = Terms()
    start, end, p, i, j = (terms.unknown(name, 4) for name in "sepij")
    index = terms.add(i, j)
    addresses = (p, terms.scaled_sum(terms.plus(p, 1), index, 2), terms.sub(p, index))
    tests = [
        *(terms.atom("inside", start, end, each) for each in addresses),
        terms.ult(index, p),
        terms.eq(terms.add(p, i), terms.neg(j)),
    ]
    view, queries, generator = View(terms), Queries(terms, None, None), random.Random(7)
    for _ in range(60):
        inputs = {each: Word(generator.getrandbits(4), 4) for each in (start, end, p, i, j)}
        facts = [terms.equals(each, value.value) for each, value in inputs.items()]
        facts += [test if holds(test, inputs) else ~test for test in tests]
        view.open_all((atom for fact in facts for atom in fact.atoms()), 5)
        assert queries.check(facts, view.depths, None) is Answer.SAT


def test_equal_sums_and_equal_paths_are_one_object():
    terms = Terms()
    x, y = terms.unknown("x", 32), terms.unknown("y", 32)
    assert terms.add(terms.shl(x, terms.like(x, 5)), terms.add(y, x)) is terms.add(terms.mul(x, terms.like(x, 33)), y)
    low, odd = terms.ult(x, y), terms.nonzero(terms.extract(x, 0, 1))
    assert (low & odd) | (low & ~odd) is low


def test_a_case_that_always_holds_hides_one_that_no_run_takes():
    terms = Terms()
    x, y = terms.unknown("x", 32), terms.unknown("y", 32)
    assert terms.cases([(terms.equals(x, 0), x), (terms.true, y)]) is y


def test_the_short_form_of_an_address_is_poison_just_when_the_long_one_is():
    terms, generator = Terms(), random.Random(5)
    objects = Objects(terms, [ir_to_module('target datalayout = "p:8:8"')], False)
    object, address, first, second = (terms.unknown(name, 16 if name == "o" else 8) for name in "oaij")
    for flags, scale in itertools.product(({"inbounds"}, {"inbounds", "nuw"}), (1, 3, 4)):
        steps = [IndexStep(None, scale, 0), IndexStep(None, 2, 0)]
        short = objects.element(
            frozenset(flags), terms.pointer(object, address), list(zip(steps, (first, second), strict=True))
        )
        for _ in range(400):
            start = generator.randrange(1, 255)
            end = min(255, start + generator.randrange(128))
            near = [generator.choice([0, generator.randint(-9, 9), generator.getrandbits(8)]) for _ in range(2)]
            base, *indices = (INTEGERS.const(value, 8) for value in (generator.randint(start - 2, end + 2), *near))
            inputs = {address: base, first: indices[0], second: indices[1]}
            inputs |= {terms.unknown("start", 8, object): Word(start, 8), terms.unknown("end", 8, object): Word(end, 8)}
            within = range(start, end + 1)
            long = element_address(
                INTEGERS,
                frozenset(flags),
                base,
                list(zip(steps, indices, strict=True)),
                lambda at, within=within: at.value in within,
            )
            assert holds(short.poison, inputs) == long.poison
