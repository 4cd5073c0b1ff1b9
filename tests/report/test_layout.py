"""The layered layout of control-flow graphs."""

import random
from itertools import pairwise

import pytest

from burnish.ir.graph import postorder
from burnish.report.layout import Layout


def random_successors(generator):
    """Numbered in reverse postorder, with cycles and several roots."""
    count = generator.randint(1, 14)
    edges = {node: generator.sample(range(count), min(generator.randrange(4), count)) for node in range(count)}
    order = postorder(edges, edges.__getitem__)[::-1]
    return [[order.index(target) for target in edges[node]] for node in order]


@pytest.mark.parametrize("seed", range(3))
def test_nodes_keep_apart_and_edges_cross_one_layer_at_a_time(seed):
    generator = random.Random(seed)
    for successors in (random_successors(generator) for _ in range(50)):
        layout = Layout(successors, [generator.randint(10, 90) for _ in successors], gap=5)
        for one, other in (pair for layer in layout.layers for pair in pairwise(layer)):
            assert other.place - one.place >= (one.size + other.size) / 2 + 5 - 1e-6
        assert len(layout.routes) == sum(map(len, successors))
        for route in layout.routes:
            assert all(abs(one.layer - other.layer) <= 1 for one, other in pairwise(route.path))
            assert route.joins_another != (route.path[-1] is layout.nodes[route.target])
