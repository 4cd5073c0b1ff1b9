"""The connectives, the solver and lazy code motion, against classical algorithms, linear algebra and runs."""

import random
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from burnish.analysis.block_frequency import Frequencies
from burnish.analysis.fuzzy.flow import Paths, SingleFactFlow
from burnish.analysis.fuzzy.lazy_code_motion import BlockPredicates, CodeMotion
from burnish.analysis.fuzzy.logic import Interval, Join, TNorm, Type1, Type2
from burnish.ir.cfg import CFG
from tests.support.random_flow import Graph, random_graph


def frequencies_of(graph):
    function = graph.function()
    return Frequencies(CFG(function)), function.blocks


@pytest.mark.parametrize(
    ("norm", "both", "either"),
    [(TNorm.MINIMUM, 0.5, 0.75), (TNorm.PRODUCT, 0.375, 0.875), (TNorm.LUKASIEWICZ, 0.25, 1)],
)
def test_each_norm_has_its_dual(norm, both, either):
    logic = Type1(norm)
    assert (logic.both(0.5, 0.75), logic.either(0.5, 0.75)) == (both, either)
    assert logic.negate(logic.both(0.5, 0.25)) == either
    assert Type2(norm).unless(Interval(0.5, 1), Interval(0, 0.25)) == (both, 1)


def classical_motion(graph, upward, downward, kills):
    """Drechsler and Stadel's equations, on booleans, from the top down."""
    blocks = range(len(upward))
    edges = [(source, target) for source in blocks for target in graph.successors[source]]
    available, anticipated, later_in = ([True] * len(upward) for _ in range(3))
    ahead = [False] * len(upward)
    for _ in range(2 * len(upward)):
        for b in blocks:
            arrives = b > 0 and all(available[source] for source in graph.predecessors(b))
            available[b] = downward[b] or (arrives and not kills[b])
            ahead[b] = bool(graph.successors[b]) and all(anticipated[target] for target in graph.successors[b])
            anticipated[b] = upward[b] or (ahead[b] and not kills[b])
    earliest = {(i, j): anticipated[j] and not available[i] and (kills[i] or not ahead[i]) for i, j in edges}
    later_in[0] = anticipated[0]
    for _ in range(2 * len(upward)):
        later = {(i, j): earliest[i, j] or (later_in[i] and not upward[i]) for i, j in edges}
        later_in[1:] = [all(later[i, j] for i in graph.predecessors(j)) for j in blocks[1:]]
    return {edge: later[edge] and not later_in[edge[1]] for edge in edges}, [
        upward[b] and not later_in[b] for b in blocks
    ]


@pytest.mark.parametrize(("seed", "logic"), list(enumerate([*map(Type1, TNorm), Type2()])))
def test_crisp_code_motion_is_the_classical_one(seed, logic):
    generator, moved = random.Random(seed), 0
    for _ in range(20):
        graph = random_graph(generator)
        frequencies, blocks = frequencies_of(graph)
        bodies = [generator.choice(["", "", "", "e", "e", "k", "ek", "ke", "eke"]) for _ in blocks]
        facts = [(body.startswith("e"), body.endswith("e"), "k" in body) for body in bodies]
        inserts, deletes = classical_motion(graph, *zip(*facts, strict=True))
        crisp = {block: BlockPredicates(*map(logic.of, own)) for block, own in zip(blocks, facts, strict=True)}
        motion = CodeMotion(frequencies, crisp, logic, Join.MINIMUM)
        assert [motion.delete(block) for block in blocks] == list(map(logic.of, deletes))
        assert [motion.insert((blocks[i], blocks[j])) for i, j in inserts] == list(map(logic.of, inserts.values()))
        moved += any(inserts.values())
    assert moved > 3


def test_a_nearly_invariant_expression_moves_with_degree_0_998():
    # The entry, the loop's test, the test for a change, the change, the expression, and the exit.
    graph = Graph([[1], [2, 5], [3, 4], [4], [1], []], [[1], [999, 1], [1, 999], [1], [1], []])
    frequencies, (entry, head, test, change, body, _) = frequencies_of(graph)
    facts = {entry: BlockPredicates(0, 0, 1), change: BlockPredicates(0, 0, 1), body: BlockPredicates(1, 1, 0)}
    motion = CodeMotion(frequencies, facts, Type1())
    degrees = [motion.delete(body), motion.insert((entry, head)), motion.insert((change, body))]
    assert [round(degree, 3) for degree in degrees] == [0.998] * 3
    assert max(motion.insert(edge) for edge in [(head, test), (test, change), (test, body), (body, head)]) < 0.002
    assert motion.later.residual < 1e-9
    assert CodeMotion(frequencies, facts, Type1(), Join.MINIMUM).delete(body) == 0


def setting_flow(graph, sets, clears, logic, join, backward=False):
    frequencies, blocks = frequencies_of(graph)

    def step(place, degree):
        if place not in blocks:
            return degree
        return logic.either(sets[blocks.index(place)], logic.unless(degree, clears[blocks.index(place)]))

    flow = SingleFactFlow(Paths(frequencies, backward), logic, join, step, logic.false)
    return [flow.leaving(block) for block in blocks], flow.residual


def test_very_hot_loops_are_solved_exactly():
    generator = random.Random(2)
    for _ in range(30):
        successors = random_graph(generator).successors
        weights = [[10**4 if target <= source else 1 for target in own] for source, own in enumerate(successors)]
        sets, clears = ([generator.choice([0, 0, 1e-4, 0.3]) for _ in successors] for _ in range(2))
        found, residual = setting_flow(
            Graph(successors, weights), sets, clears, Type1(TNorm.PRODUCT), Join.AVERAGE, True
        )
        matrix = np.eye(len(successors))
        for source, own in enumerate(successors):
            matrix[source, own] -= (
                np.divide(weights[source], sum(weights[source])) * (1 - sets[source]) * (1 - clears[source])
            )
        assert found == pytest.approx(np.linalg.solve(matrix, sets), abs=1e-4)
        assert residual < 1e-9


def test_an_equation_without_a_stable_solution_reports_its_residual():
    frequencies, blocks = frequencies_of(Graph([[1], [1, 2], []], [[1], [999, 1], []]))
    flow = SingleFactFlow(
        Paths(frequencies), Type1(), Join.AVERAGE, lambda at, x: float(x < 0.5) if at is blocks[1] else x, 0.0
    )
    flow.leaving(blocks[2])
    assert flow.residual > 0.5


def shares_in_runs(graph, sets, clears, generator, weights=None):
    visits, holds = Counter(), Counter()
    for _ in range(1000):
        fact = False
        for block in graph.walk(generator, weights):
            fact = generator.random() < sets[block] or (fact and generator.random() >= clears[block])
            visits[block] += 1
            holds[block] += fact
    return {block: holds[block] / count for block, count in visits.items() if count > 500}


def test_the_average_is_what_runs_show_and_the_worst_cases_bound_any_runs():
    generator, logic, noise = random.Random(3), Type1(TNorm.PRODUCT), 0.06
    for _ in range(8):
        graph = random_graph(generator, 7)
        sets, clears = ([generator.choice([0, 0, 0.2, 0.7, 1]) for _ in graph.successors] for _ in range(2))
        least, mean, most = (
            setting_flow(graph, sets, clears, logic, join)[0] for join in (Join.MINIMUM, Join.AVERAGE, Join.MAXIMUM)
        )
        doubts = [Interval(0, chance) for chance in clears]
        doubted, _ = setting_flow(graph, [Interval(x, x) for x in sets], doubts, Type2(TNorm.PRODUCT), Join.AVERAGE)
        for block, share in shares_in_runs(graph, sets, clears, generator).items():
            assert share == pytest.approx(mean[block], abs=noise)
            assert (
                doubted[block].low == pytest.approx(mean[block], abs=1e-9) and doubted[block].high >= mean[block] - 1e-9
            )
        other_weights = [[generator.randint(1, 5) for _ in own] for own in graph.successors]
        for block, share in shares_in_runs(graph, sets, clears, generator, other_weights).items():
            assert least[block] - noise <= share <= most[block] + noise


def test_the_manual_s_own_analysis_prints_what_the_manual_says(capsys, monkeypatch):
    root = Path(__file__).parents[3]
    code, printed = re.search(
        r"```python\n(.*?)```\s*```\n(.*?)```", (root / "docs/likely.md").read_text(), re.S
    ).groups()
    monkeypatch.chdir(root)
    exec(code, {})
    assert capsys.readouterr().out == printed
