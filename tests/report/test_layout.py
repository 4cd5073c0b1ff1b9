"""Layered layout, of control-flow graphs and of points-to graphs."""

import random
from itertools import combinations, pairwise
from xml.etree import ElementTree

import pytest

from burnish.analysis.pointers.graph import Arrow
from burnish.ir.graph import postorder
from burnish.report.graphs import to_svg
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


def test_no_text_of_a_points_to_graph_covers_another():
    generator = random.Random(0)
    for successors in (random_successors(generator) for _ in range(40)):
        pairs = [(source, target) for source, own in enumerate(successors) for target in own]
        arrows = [Arrow(f"object {a}", "." + "f" * generator.randrange(20), f"object {b}", 0.5) for a, b in pairs]
        texts = [each for each in ElementTree.fromstring(to_svg(arrows)).iter() if each.tag.endswith("text")]
        assert len(texts) == len(pairs) + len({node for pair in pairs for node in pair})
        for one, other in combinations(texts, 2):
            across, down = (abs(float(one.get(axis)) - float(other.get(axis))) for axis in "xy")
            assert down >= 12 or across >= 7.3 * (len(one.text) + len(other.text)) / 2
