"""Each search finds known answers. They run here without a clock, so the machine's load changes nothing."""

import math
import random

import pytest

from burnish.checker.straightline.goal import Goal
from burnish.semantics.expressions import build, instructions_in
from burnish.superopt.cegis import Verifier
from burnish.superopt.cost_model import CostModel, Objective
from burnish.superopt.egraph import EGraph, EqualitySaturation
from burnish.superopt.enumerate import QUICK_ROUNDS, EnumerativeSearch
from burnish.superopt.machine import machine_cost, retargeted
from burnish.superopt.problem import Method, Problem
from burnish.superopt.schedule import Scheduler
from burnish.superopt.stochastic import StochasticSearch
from tests.support.expressions import claim, problem


def enumerated(task):
    enumeration = EnumerativeSearch(Verifier(task))
    for round in QUICK_ROUNDS:
        enumeration.run(round)
    enumeration.fill_in_constants()
    return enumeration


def cost_of(text):
    task = problem(text)
    return task.cost(task.goal.source)


@pytest.mark.parametrize(
    ("source", "answer"),
    [
        ("xor(x, and(x, sub(0, x)))", "and(x, add(x, -1))"),
        ("add(mul(add(x, 77), 1234), mul(x, 4321))", "add(mul(x, 5555), 95018)"),
        ("or(ult(x, 1000), ult(add(x, -1000), 234567))", "ult(x, 235567)"),
        ("and(ugt(xor(x, 0x80000000), 0x80001233), slt(x, 0x54321))", "ult(add(x, -4660), 340205)"),
        ("trunc(add(zext(a:8), and(zext(b:8), 255))):8", "add(a:8, trunc(x))"),
        ("or(shl(x, 7), lshr(x, 25))", "fshl(x, x, 7)"),
        ("sub(add(x, y), select(slt(x, y), x, y))", "smax(x, y)"),
        ("sdiv(mul[nsw](x, 6), 3)", "shl(x, 1)"),
        ("add(add(lshr(x, 1), lshr(y, 1)), and(and(x, y), 1))", "add(and(x, y), lshr(xor(x, y), 1))"),
    ],
)
def test_enumeration_reaches_the_known_cost(source, answer):
    verifier = enumerated(problem(source)).verifier
    assert verifier.discovery and verifier.bound <= cost_of(answer)


def hidden_program(generator):
    """Three random instructions, in a source so long and so unlike them that its parts are no help."""
    x, y = problem("add(x, y)").goal.inputs
    names = ["add", "sub", "and", "or", "xor", "mul", "umin", "smax", "usub.sat", "lshr", "ashr", "ctpop", "cttz"]
    program = x
    for name in generator.sample(names, 3):
        others = [1] if name.endswith("shr") else [] if name.startswith("ct") else [generator.choice([x, y, y, 1, -1])]
        program = build(name, program, *others)
    source = program
    for bit in range(8):
        source = build("xor", build("xor", source, 1 << bit), 1 << bit)
    return source, program


@pytest.mark.parametrize("seed", range(4))
def test_no_short_program_escapes_the_enumeration_that_claims_to_cover_it(seed):
    source, program = hidden_program(random.Random(seed))
    task = Problem(Goal(source))
    verifier = enumerated(task).verifier
    assert min([verifier.bound, *verifier.set_aside]) <= task.cost(program)


def test_enumeration_says_among_what_a_program_is_optimal():
    enumeration = enumerated(problem("and(x, add(x, -1))"))
    assert enumeration.verifier.discovery is None and enumeration.is_conclusive
    assert enumeration.describe().startswith("all trees of up to 3 instructions")


def test_the_searches_go_on_from_a_program_that_is_wider_than_the_source():
    verifier = Verifier(problem("add(add(lshr(x, 1), lshr(y, 1)), lshr(add(and(x, 1), and(y, 1)), 1))"))
    wide = problem("trunc(lshr(add(zext(x):64, zext(y)), 1))").goal.source
    assert verifier.offer(wide, Method.ENUMERATE)
    StochasticSearch(verifier).run(steps=2)
    EnumerativeSearch(verifier).run(QUICK_ROUNDS[0])
    assert verifier.bound <= verifier.problem.cost(wide)


def test_a_rare_input_is_learnt_from_the_prover():
    verifier = Verifier(problem("select(eq(mul(x, 0x9e3779b1), 0x12345678), 0, x)"))
    [x] = verifier.problem.goal.inputs
    assert verifier.tests.passes(x)
    assert not verifier.offer(x, Method.ENUMERATE)
    assert not verifier.tests.passes(x)


def test_a_candidate_that_would_pass_poison_on_is_repaired():
    goal, leaky = claim("select(xor(c, 1), 0, select(eq(x, 0), 1, 0):1)", "and(c, eq(x, 0))")
    verifier = Verifier(Problem(goal))
    assert verifier.offer(leaky, Method.ENUMERATE)
    assert repr(verifier.best) == "select(c, eq(x, 0), 0)"


def test_the_egraph_finds_a_factor_and_a_shift():
    verifier = Verifier(problem("add(add(mul(x, 3), mul(y, 8)), mul(x, 5))"))
    EqualitySaturation(verifier).run()
    assert verifier.discovery.method is Method.EGRAPH and verifier.bound == cost_of("shl(add(x, y), 3)")


def test_the_schedule_has_the_fewest_cycles():
    chain = problem("xor(xor(xor(a, b), c), d)").goal.source
    egraph = EGraph(chain, frozenset())
    graph = [egraph.grow() for _ in range(4)][-1]
    scheduler = Scheduler(graph, CostModel(), math.inf)
    schedule = scheduler.fastest(bound=13)
    assert schedule.cycles == 2 and len(instructions_in(schedule.program)) == 3
    assert scheduler.fastest(bound=12) is None


def test_random_walks_improve_a_program():
    verifier = Verifier(problem("add(xor(x, y), shl(and(y, x), 1))"))
    StochasticSearch(verifier).run(steps=40)
    assert verifier.discovery.method is Method.STOCHASTIC and verifier.bound == cost_of("add(x, y)")


def test_the_model_knows_the_cpu():
    count = problem("ctpop(x)").goal.source
    old, new = (retargeted(CostModel(), None, cpu) for cpu in ("core2", "skylake"))
    assert old.cost(count) > 5 * new.cost(count)
    assert machine_cost(count, problem("ctpop(x)", model=old)) > 5 * machine_cost(count, problem("ctpop(x)", model=new))


def test_machine_code_is_measured_for_size_and_on_aarch64():
    arm = retargeted(CostModel(objective=Objective.SIZE), "aarch64-linux-gnu", None)
    task = problem("add(x, shl(y, 3))", model=arm)
    assert (task.cost(task.goal.source), machine_cost(task.goal.source, task)) == (8, 4)


def test_a_build_takes_only_what_improves_the_machine_code():
    # LLVM's code generator finds this rotation by itself.
    source, rotation = "or(shl(x, 7), lshr(x, 25))", problem("fshl(x, x, 7)").goal.source
    assert Verifier(problem(source)).offer(rotation, Method.ENUMERATE)
    assert not Verifier(problem(source, is_for_build=True)).offer(rotation, Method.ENUMERATE)
