"""Dominators, components and loops of random graphs, against their definitions."""

import random

import pytest

from burnish.ir.cfg import CFG
from burnish.ir.dominators import DominatorTree
from burnish.ir.graph import invert, reachable, reverse_postorder, strongly_connected
from tests.support.compile import c_to_module


def random_graph(seed):
    chance = random.Random(seed)
    size = chance.randint(2, 12)
    return {node: [chance.randrange(1, size) for _ in range(chance.randint(0, 3))] for node in range(size)}


@pytest.mark.parametrize("seed", range(60))
def test_a_dominator_is_what_cuts_a_node_off(seed):
    graph = random_graph(seed)
    order = reverse_postorder(0, graph.get)
    predecessors = invert(order, graph.get)
    tree = DominatorTree(order, predecessors)
    frontiers = tree.frontiers()
    for above in order:
        without = reachable([0], (graph | {above: []}).get) - {above}
        assert {node for node in order if tree.dominates(above, node)} == set(order) - without
        edge = {node for node in order if set(predecessors[node]) - without and (node in without or node == above)}
        assert set(frontiers[above]) == edge


@pytest.mark.parametrize("seed", range(30))
def test_components_are_mutually_reachable_and_in_order(seed):
    graph = random_graph(seed)
    place = {node: index for index, part in enumerate(strongly_connected(graph, graph.get)) for node in part}
    reach = {node: reachable([node], graph.get) for node in graph}
    for a in graph:
        for b in reach[a]:
            assert place[a] <= place[b]
            assert (place[a] == place[b]) == (a in reach[b])


def test_a_long_chain_does_not_exhaust_the_stack():
    assert len(reverse_postorder(0, lambda node: [node + 1] if node < 50_000 else [])) == 50_001


def test_loops_nest_and_a_second_entry_makes_a_cycle_irreducible():
    module = c_to_module("""
        void g(void);
        void nest(int n) { for (int i = 0; i < n; i++) { for (int j = 0; j < n; j++) g(); while (n--) g(); } }
        void tangle(int n) { if (n) goto inside; while (n < 9) { g(); inside: n++; } }""")
    nest, tangle = CFG(module.functions["nest"]), CFG(module.functions["tangle"])
    assert [loop.depth for loop in nest.loops] == [1, 2, 2]
    assert nest.is_reducible
    assert not tangle.is_reducible
    assert not tangle.loops
