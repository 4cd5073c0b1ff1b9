"""Sketch completion by CEGIS: the solver fills in several constants at once, guided by the tests that fail."""

from collections.abc import Mapping
from itertools import count, product

from burnish.checker.straightline.prover import unknown_lane
from burnish.semantics.expressions import (
    Apply,
    Evaluation,
    Expr,
    Input,
    Literal,
    inputs_of,
    instructions_in,
    literal,
    rebuild,
    substitute,
)
from burnish.semantics.symbolic import Terms
from burnish.semantics.table import Lane
from burnish.smt.solver import Answer, Budget, Term
from burnish.superopt.cegis import Verifier
from burnish.superopt.local_search import shortened
from burnish.superopt.problem import Method
from burnish.superopt.vocabulary import hole, step

_MAX_UNKNOWNS = 4
_MAX_ROUNDS = 40
_FIRST_TESTS = 4
_WORK = 3000

#: Pairs of steps whose two constants depend on each other, so that neither can be guessed alone.
_CHAINS = [
    *product(["add", "xor", "or", "and", "mul"], ["ult", "ugt", "slt", "sgt"]),
    *product(["and", "or"], ["eq", "ne", "add", "xor"]),
    *product(["add", "xor"], ["and", "or", "xor", "add", "lshr", "ashr", "umin", "umax", "smin", "smax"]),
    *product(["umin", "umax", "smin", "smax"], ["add", "umin", "smin"]),
    *product(["mul"], ["add", "lshr", "and"]),
]


def sketches(verifier: Verifier) -> list[Expr]:
    """Shortened forms of the best program with their constants unknown, and two steps on any one of its values."""
    problem, program = verifier.problem, verifier.plain(verifier.best)
    outlines = []
    for outline in shortened(program, problem):
        sketch = _with_unknown_constants(outline, verifier)
        outlines += [sketch] if 2 <= len(_unknowns(sketch)) <= _MAX_UNKNOWNS else []
    needed = inputs_of(program)
    for base in (*needed, *instructions_in(program)):
        if base.bits > 1 and len(inputs_of(base)) == len(needed) and problem.cost(base) <= verifier.bound // 2:
            first, second = hole(0, base.bits), hole(1, base.bits)
            outlines += [step(outer, step(inner, base, first), second) for inner, outer in _CHAINS if inner != outer]
    return sorted((sketch for sketch in dict.fromkeys(outlines) if sketch.bits == program.bits), key=problem.cost)


def _unknowns(sketch: Expr) -> list[Input]:
    return [node for node in inputs_of(sketch) if node.name.startswith("?")]


def _with_unknown_constants(program: Expr, verifier: Verifier) -> Expr:
    numbers = count()

    def opened(node: Apply) -> Expr:
        if node.name.endswith(("div", "rem")):
            return node
        operands = (hole(next(numbers), each.bits) if isinstance(each, Literal) else each for each in node.operands)
        return Apply(node.op, tuple(operands), node.bits)

    return rebuild(program, opened, {node: node for node in verifier.problem.free})


def complete(sketch: Expr, verifier: Verifier) -> bool:
    """Whether some constants made the sketch the verifier's best."""
    terms = Terms()
    solver = terms.solver()
    unknowns: dict[Expr, Lane[Term, Term]] = {node: unknown_lane(terms, node) for node in _unknowns(sketch)}
    tests = verifier.tests.first(_FIRST_TESTS)
    for _ in range(_MAX_ROUNDS):
        verifier.check_time()
        solver.add(*(_passes(terms, verifier, sketch, unknowns, test) for test in tests))
        if solver.check(budget=Budget(_WORK, verifier.deadline)) is not Answer.SAT:
            return False
        constants = {node: literal(solver.value(lane.value), node.bits) for node, lane in unknowns.items()}
        candidate = substitute(sketch, constants)
        if verifier.tests.passes(candidate, learn=False) and verifier.offer(candidate, Method.ENUMERATE):
            return True
        if not (tests := verifier.tests.failures(candidate, 3)):
            return False
    return False


def _passes(
    terms: Terms, verifier: Verifier, sketch: Expr, unknowns: Mapping[Expr, Lane[Term, Term]], test: Mapping[Expr, int]
) -> Term:
    goal = verifier.problem.goal
    known = {node: Lane(terms.const(value, node.bits), terms.false) for node, value in test.items()}
    expected = known.pop(goal.source)
    run = Evaluation(terms, {**known, **unknowns})
    return terms.not_(terms.any(goal.differs(terms, expected, run.of(sketch)), run.undefined))
