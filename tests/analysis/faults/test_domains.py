"""The lattice laws, and each domain against the sets of states that it stands for."""

from functools import reduce
from itertools import product
from random import Random

import pytest

from burnish.analysis.faults.equality_domain import EqualityDomain
from burnish.analysis.faults.fixpoint import NodeState, Transition, least_fixpoint
from burnish.analysis.faults.hyperball import Distance, Hyperball, Norm
from burnish.analysis.faults.kfault import KFault
from burnish.analysis.faults.ks import KS, Projection, howell
from burnish.analysis.faults.lattice import Product, ProductState
from burnish.analysis.faults.scale import Scale
from burnish.analysis.faults.simplifier import CachedSolver, Simplified
from burnish.semantics.concrete import INTEGERS, Word

WIDTHS = (2, 3)
VECTORS = [tuple(map(Word, values, WIDTHS)) for values in product(*(range(1 << bits) for bits in WIDTHS))]
DOMAINS = {
    **{f"ks-{view.name.lower()}": KS(view) for view in Projection},
    **{f"ball-{norm}": Hyperball(Distance(norm)) for norm in Norm},
    "ball-signed": Hyperball(Distance(Norm.L1, signed=True)),
    "ball-outputs": Hyperball(None),
    "scale-unbounded": Scale(KS(Projection.SYNDROME), 100),
    "product": Product(KS(Projection.DIFFERENCE), Hyperball(Distance())),
    "equality": EqualityDomain(),
    "kfault": KFault(KS(Projection.SYNDROME), 2),
}
MERGING = {f"scale-{bound}": Scale(KS(Projection.SYNDROME), bound) for bound in (1, 2, 3)}
ALL = DOMAINS | MERGING


def random_state(random):
    golden, faulty = random.choice(VECTORS), random.choice(VECTORS)
    return ProductState(golden, faulty, Word(random.randrange(3), 2), Word(random.randrange(16), 4))


def random_element(domain, random):
    return reduce(domain.join, (domain.of(random_state(random)) for _ in range(random.randrange(4))), domain.bottom)


@pytest.mark.parametrize("name", ALL)
def test_join_is_an_upper_bound_that_loses_no_state(name):
    domain, random = ALL[name], Random(name)
    for _ in range(40):
        a, b = random_element(domain, random), random_element(domain, random)
        joined = domain.join(a, b)
        assert joined == domain.join(b, a)
        assert domain.join(a, a) == a == domain.join(a, domain.bottom)
        assert domain.leq(a, joined) and domain.leq(joined, domain.widen(a, joined))
        assert a == b or not (domain.leq(a, b) and domain.leq(b, a))
        for state in (random_state(random) for _ in range(5)):
            assert domain.contains(INTEGERS, domain.of(state), state)
            assert not domain.contains(INTEGERS, domain.bottom, state)
            assert domain.contains(INTEGERS, a, state) == domain.leq(domain.of(state), a)
            assert domain.contains(INTEGERS, a, state) <= domain.contains(INTEGERS, joined, state)


@pytest.mark.parametrize("name", DOMAINS)
def test_join_is_associative_and_least(name):
    domain, random = DOMAINS[name], Random(name)
    for _ in range(40):
        a, b, c = (random_element(domain, random) for _ in range(3))
        above_both = domain.join(a, domain.join(c, b))
        assert domain.join(domain.join(a, b), c) == above_both
        assert domain.leq(domain.join(a, b), above_both)


def span(rows, bits):
    columns = list(zip(*rows, strict=True))
    factors = product(range(1 << bits), repeat=len(rows))
    return {tuple(sum(map(int.__mul__, f, column)) % (1 << bits) for column in columns) for f in factors}


def test_howell_form_is_canonical():
    random = Random(1)
    for _ in range(60):
        rows = [tuple(random.choice([0, 2, 4, 4, 6, 1, 3]) for _ in range(3)) for _ in range(2)]
        vectors = span(rows, 3)
        assert howell(vectors, 3) == howell(rows, 3)
        assert span([(0, 0, 0), *howell(rows, 3)][-3:], 3) == vectors


def test_ks_holds_exactly_the_affine_combinations():
    domain, random, zero = KS(Projection.GOLDEN), Random(2), Word(0, 1)
    for _ in range(60):
        first, *others = points = random.sample(VECTORS, random.randrange(1, 4))
        element = reduce(domain.join, (domain.of(ProductState(point, (), zero, zero)) for point in points))
        steps = [(0, 0), *(tuple(b.value - a.value for a, b in zip(first, other, strict=True)) for other in others)]
        expected = {
            tuple(INTEGERS.const(a.value + by, a.bits) for a, by in zip(first, step, strict=True))
            for step in span(steps, 3)
        }
        assert {v for v in VECTORS if domain.contains(INTEGERS, element, ProductState(v, (), zero, zero))} == expected
        assert element.size == len(expected)


def test_scale_merges_where_the_fewest_states_are_added():
    domain, zero = Scale(KS(Projection.GOLDEN), 2), Word(0, 1)
    element = reduce(domain.join, (domain.of(ProductState((Word(x, 8),), (), zero, zero)) for x in (3, 10, 131)))
    held = [x for x in range(256) if domain.contains(INTEGERS, element, ProductState((Word(x, 8),), (), zero, zero))]
    assert held == [3, 10, 131]


def step(alg, words, seed):
    """A loop's body on two words of two bits, in any algebra."""
    random, (x, y) = Random(seed), words
    for _ in range(2):
        operation = random.choice([alg.add, alg.xor, alg.mul, alg.and_, alg.sub])
        x, y = y, operation(x, random.choice([y, alg.like(x, random.randrange(4))]))
    return x, y


def successor(alg, state, mask, seed):
    """The mask, of at most one bit, hits the first word."""
    x, y = step(alg, state.faulty, seed)
    flips = alg.add(state.flips, alg.resize(alg.from_condition(alg.nonzero(mask)), 3))
    return ProductState(step(alg, state.golden, seed), (alg.xor(x, mask), y), flips, state.error)


def reachable_states(flips, seed):
    starts = ((Word(x, 2), Word(1, 2)) for x in range(4))
    pending = [ProductState(words, words, Word(0, 3), Word(0, 1)) for words in starts]
    seen = set(pending)
    for state in pending:
        following = {successor(INTEGERS, state, Word(mask, 2), seed) for mask in (0, 1, 2)} - seen
        pending += (state for state in following if state.flips.value <= flips)
        seen.update(pending)
    return seen


@pytest.mark.parametrize("flips", [1, 2])
@pytest.mark.parametrize("name", [name for name in ALL if name != "kfault"])
def test_the_fixpoint_holds_every_reachable_state(name, flips):
    domain = KFault(ALL[name], flips)
    for seed in range(4):
        alg = Simplified()
        x, y, u, v, mask = (alg.variable(letter, 2) for letter in "xyuvm")
        start = ProductState((x, alg.like(x, 1)), (x, alg.like(x, 1)), alg.const(0, 3), alg.const(0, 1))
        before = ProductState((x, y), (u, v), alg.variable("flips", 3), start.error)
        after = successor(alg, before, mask, seed)
        is_allowed = alg.all(alg.ult(mask, alg.like(mask, 3)), alg.ult(after.flips, alg.const(flips + 1, 3)))
        transitions = [
            Transition(None, alg.true, NodeState("loop", start)),
            Transition(NodeState("loop", before), is_allowed, NodeState("loop", after)),
        ]
        element = least_fixpoint(CachedSolver(alg), domain, transitions)["loop"]
        assert all(domain.contains(INTEGERS, element, state) for state in reachable_states(flips, seed))
        changed = ProductState((Word(0, 2),) * 2, (Word(1, 2),) * 2, Word(0, 3), Word(1, 1))
        assert name == "ks-golden" or not domain.contains(INTEGERS, element, changed)
