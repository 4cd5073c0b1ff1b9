"""Constants and aliases on random programs, against classical propagation, a Markov chain and real runs."""

import random
from itertools import chain

import numpy as np
import pytest

from burnish.analysis.callgraph import CallGraph
from burnish.analysis.fuzzy.alias import Aliases
from burnish.analysis.fuzzy.constants import FuzzyConstants
from burnish.analysis.fuzzy.logic import Join, TNorm
from burnish.analysis.fuzzy.ssa_propagation import OTHER
from burnish.ir.cfg import CFG
from burnish.ir.mem2reg import local_slots, promote
from tests.support.compile import c_to_module
from tests.support.random_flow import random_graph

VARIABLES = range(3)
ANY = None
OPERATIONS = {"add": lambda x, y: (x + y) % 2**32, "and": lambda x, y: x & y, "mul": lambda x, y: x * y % 2**32}


def random_program(generator, operations):
    """Each statement is (variable, operation, operand). The entry sets every variable."""
    graph = random_graph(generator, 8)
    bodies = [
        [
            (generator.choice(VARIABLES), generator.choice(operations), generator.randrange(3))
            for _ in range(generator.randrange(3))
        ]
        for _ in graph.successors
    ]
    bodies[0] = [(variable, "set", generator.randrange(3)) for variable in VARIABLES]
    return graph, bodies


def in_ssa(graph, bodies, type):
    """The module, and the SSA value of each variable at the end of each block."""
    texts = []
    for number, body in enumerate(bodies):
        lines = []
        for index, (variable, operation, operand) in enumerate(body):
            name = f"%t{number}.{index}"
            value = {"set": f"@o{operand}" if type == "ptr" else operand, "read": "%unknown"}.get(operation, name)
            if operation == "copy":
                lines.append(f"{name} = load {type}, ptr %v{operand}")
            elif operation in OPERATIONS:
                lines += [f"{name}.x = load i32, ptr %v{variable}", f"{name} = {operation} i32 {name}.x, {operand}"]
            lines.append(f"store {type} {value}, ptr %v{variable}")
        lines += [f"%end{number}.{v} = load {type}, ptr %v{v}" for v in VARIABLES]
        texts.append([*lines, f"call void (...) @see({', '.join(f'{type} %end{number}.{v}' for v in VARIABLES)})"])
    globals_ = "\n".join(["declare void @see(...)", *(f"@o{n} = global i8 0" for n in range(3))])
    function = graph.function(texts, "\n".join(f"%v{v} = alloca {type}" for v in VARIABLES), globals_)
    promote(CFG(function), local_slots(function))
    return CallGraph([function.module]), [block.instructions[-2].arguments for block in function.blocks]


def run_on_sets(body, state):
    state = list(state)
    for variable, operation, operand in body:
        if operation in OPERATIONS:
            is_small = ANY not in state[variable] and len(state[variable]) <= 4
            state[variable] = {OPERATIONS[operation](x, operand) for x in state[variable]} if is_small else {ANY}
        else:
            state[variable] = {"set": {operand}, "read": {ANY}, "copy": state[operand]}[operation]
    return state


def classical_sets(graph, bodies):
    ends = [[set() for _ in VARIABLES] for _ in bodies]
    while True:
        before = list(ends)
        for block, body in enumerate(bodies):
            arriving = [set().union(*(ends[source][v] for source in graph.predecessors(block))) for v in VARIABLES]
            ends[block] = [old | new for old, new in zip(ends[block], run_on_sets(body, arriving), strict=True)]
        if ends == before:
            return ends


def members(state):
    assert set(state.values()) <= {1}
    return {ANY if member is OTHER else member.value for member in state}


@pytest.mark.parametrize("norm", TNorm)
def test_crisp_constants_are_the_classical_sets_and_cover_every_run(norm):
    generator, several = random.Random(norm.value), 0
    for _ in range(15):
        graph, bodies = random_program(generator, ["set", "set", "copy", "copy", "read", *OPERATIONS])
        calls, values = in_ssa(graph, bodies, "i32")
        constants = FuzzyConstants(calls, norm, Join.MAXIMUM)
        found = [[members(constants.state(value)) for value in own] for own in values]
        for ours, theirs in zip(chain(*found), chain(*classical_sets(graph, bodies)), strict=True):
            assert ours == theirs or ANY in ours & theirs
            several += len(ours) > 1 and ANY not in ours
        state = [{0}] * len(VARIABLES)
        for block in graph.walk(generator):
            state = [{77} if ANY in own else own for own in run_on_sets(bodies[block], state)]
            assert all(own <= ours or ANY in ours for own, ours in zip(state, found[block], strict=True))
    assert several > 20


def test_an_operation_takes_the_best_way_to_each_result():
    source = """
    int f(int a, int b) {
      int x = __builtin_expect_with_probability(a, 1, 0.75) ? 1 : 2, y = 1;
      if (__builtin_expect_with_probability(b, 1, 0.625)) y = 2;
      return x + y;
    }"""
    module = c_to_module(source)
    result = module.functions["f"].blocks[-1].terminator.operands[0]
    degrees = FuzzyConstants(CallGraph([module])).likely(result)
    assert {constant.value: degree for constant, degree in degrees.items()} == pytest.approx(
        {3: 0.625, 2: 0.375, 4: 0.25}
    )


def points_to_matrix(graph, bodies):
    """The chance of each object, for each block's end and variable, from the chain of blocks and whole states."""
    states, moves = [(0, tuple(min(own) for own in run_on_sets(bodies[0], [set()] * 3)))], {}
    for number, (block, pointers) in enumerate(states):
        for target, weight in zip(graph.successors[block], graph.weights[block], strict=True):
            after = (target, tuple(min(own) for own in run_on_sets(bodies[target], [{each} for each in pointers])))
            states += [after] * (after not in states)
            moves[states.index(after), number] = weight / sum(graph.weights[block])
    matrix = np.eye(len(states))
    for place, chance in moves.items():
        matrix[place] -= chance
    chances = np.zeros((len(bodies), len(VARIABLES), 3))
    for (block, pointers), visits in zip(states, np.linalg.solve(matrix, np.eye(len(states))[0]), strict=True):
        chances[block, VARIABLES, pointers] += visits
    return chances / chances.sum(axis=2, keepdims=True)


def test_crisp_aliases_are_the_classical_ones_and_degrees_are_the_points_to_matrix():
    generator = random.Random(5)
    for _ in range(30):
        graph, bodies = random_program(generator, ["set", "copy"])
        calls, values = in_ssa(graph, bodies, "ptr")
        objects = [calls.modules[0].variables[f"o{number}"].symbol for number in range(3)]
        worst, common = Aliases(calls, join=Join.MAXIMUM), Aliases(calls)
        for own, sets, chances in zip(
            values, classical_sets(graph, bodies), points_to_matrix(graph, bodies), strict=True
        ):
            assert worst.alias(own[0], own[1]) == bool(sets[0] & sets[1])
            degrees = np.array([[common.state(value).get(each, 0) for each in objects] for value in own])
            assert degrees == pytest.approx(chances, abs=1e-7)
            assert common.alias(own[0], own[1]) == pytest.approx(np.minimum(chances[0], chances[1]).max(), abs=1e-7)
