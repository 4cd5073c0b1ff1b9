"""The straight-line prover, against cases from the Language Reference and against brute force over sets of values."""

import random
from itertools import combinations, product

import pytest

from burnish.checker.straightline.goal import Goal
from burnish.checker.straightline.prover import ProofStatus, justify, prove
from burnish.semantics.concrete import INTEGERS
from burnish.semantics.expressions import ANY_VALUE, Evaluation, Facts, Input, Literal, build, literal
from burnish.semantics.operations import apply
from burnish.semantics.table import Lane
from burnish.smt.solver import Budget
from tests.support.expressions import claim, well_defined


@pytest.mark.parametrize(
    ("source", "replacement", "status"),
    [
        ("add(x, x)", "shl(x, 1)", ProofStatus.PROVED),
        ("shl(x, 1)", "add(x, x)", ProofStatus.NEEDS_FREEZE),
        ("add(lshr(x, 1), and(x, 1))", "sub(x, lshr(x, 1))", ProofStatus.NEEDS_FREEZE),
        ("add(sub(add(x, y), y), xor(x, 3))", "add(x, xor(x, 3))", ProofStatus.PROVED),
        ("sgt(add[nsw](x, 1), x)", "1", ProofStatus.PROVED),
        ("sgt(add(x, 1), x)", "1", ProofStatus.REFUTED),
        ("add(x, 1)", "add[nuw](x, 1)", ProofStatus.REFUTED),
        ("select(eq(x, 0), c, 0)", "and(eq(x, 0), c)", ProofStatus.REFUTED),
        ("and(eq(x, 0), c)", "select(eq(x, 0), c, 0)", ProofStatus.PROVED),
        ("mul(and(x, y), 0)", "mul(udiv(x, y), 0)", ProofStatus.REFUTED),
        ("mul(z, sub(or(x, y), and(x, y)))", "mul(xor(x, y), z)", ProofStatus.PROVED),
        ("mul(z, sub(or(x, y), and(x, y)))", "mul[nuw](xor(x, y), z)", ProofStatus.REFUTED),
        ("mul(udiv(x, y), 0)", "zext(eq(y, 0))", ProofStatus.PROVED),
    ],
)
def test_verdicts(source, replacement, status):
    assert prove(*claim(source, replacement)).status is status


def test_a_counterexample_shows_the_difference():
    goal, replacement = claim("sdiv(x, 4)", "ashr(x, 2)")
    [(node, value)] = prove(goal, replacement).counterexample.items()
    run = Evaluation(INTEGERS, {node: Lane(INTEGERS.const(value, 32), False)})
    assert run.of(goal.source).value != run.of(replacement).value


def test_only_an_input_that_may_be_undef_is_frozen():
    goal, replacement = claim("shl(x, 1)", "add(x, x)")
    frozen, proof = justify(goal, replacement)
    assert proof and repr(frozen) == "add(freeze(x), freeze(x))"
    plain, proof = justify(Goal(well_defined(goal.source)), well_defined(replacement))
    assert proof and repr(plain) == "add(x, x)"


def test_assumptions_and_demanded_bits_narrow_the_goal():
    assert prove(*claim("sdiv(x, 4)", "lshr(x, 2)", "given sge(x, 0)"))
    assert prove(*claim("ashr(x, 4)", "lshr(x, 4)", "read 0xff"))
    assert not prove(*claim("ashr(x, 25)", "lshr(x, 25)", "read 0xff"))


def test_a_range_says_nothing_of_frozen_poison():
    x = Input("x", 8, Facts(range=(0, 4)))
    goal = Goal(build("select", Input("c", 1, ANY_VALUE), build("lshr", x, 2), 0))
    assert prove(goal, literal(0, 8))
    assert not prove(goal, build("lshr", build("freeze", x), 2))


def test_a_hard_query_ends_at_its_work_limit():
    goal, replacement = claim("mul(x, add(y, z))", "add(mul(x, and(y, z)), mul(x, or(y, z)))")
    assert prove(goal, replacement, Budget(work=5)).status is ProofStatus.UNKNOWN


POISON, UNDEFINED = "poison", "undefined"
VALUES = [0, 1, 2, 3, POISON]


def outcomes(node, picks):
    """All that `node` can give when each use of the input picks anew."""
    if not node.operands:
        return {node.value} if isinstance(node, Literal) else set(picks)
    results = set()
    for operands in product(*(outcomes(operand, picks) for operand in node.operands)):
        if UNDEFINED in operands:
            return {UNDEFINED}
        lanes = [(Lane(INTEGERS.const(0 if each == POISON else each, 2), each == POISON),) for each in operands]
        result = apply(INTEGERS, node.op, lanes)
        results.add(
            UNDEFINED if result.undefined else POISON if result.lanes[0].poison else result.lanes[0].value.value
        )
    return results


def refines(source, target, picks):
    old, new = outcomes(source, picks), outcomes(target, picks)
    return UNDEFINED in old or (UNDEFINED not in new and (POISON in old or new <= old))


def test_proofs_agree_with_brute_force_over_every_set_of_values():
    generator, x = random.Random(1), Input("x", 2, ANY_VALUE)

    def tree(depth):
        if not depth:
            return generator.choice([x, x, x, literal(generator.randrange(4), 2)])
        name = generator.choice(["add", "sub", "and", "or", "xor", "mul", "umin", "lshr", "udiv"])
        flags = ["nsw"] if name in ("add", "sub") and generator.random() < 0.3 else []
        return build(name, tree(depth - 1), tree(generator.randrange(depth)), flags=flags)

    sets = [picks for size in (1, 2, 3) for picks in combinations(VALUES, size)]
    seen = []
    while len(seen) < 150:
        source, target = tree(2), tree(generator.choice([1, 2]))
        holds_for_values = all(refines(source, target, [value]) for value in VALUES)
        if source is target or (not holds_for_values and generator.random() < 0.98):
            continue
        seen.append(status := prove(Goal(source), target).status)
        assert (status is not ProofStatus.REFUTED) == holds_for_values, (source, target)
        assert status is not ProofStatus.PROVED or all(refines(source, target, picks) for picks in sets), (
            source,
            target,
        )
    assert set(seen) == {ProofStatus.PROVED, ProofStatus.REFUTED, ProofStatus.NEEDS_FREEZE}
