"""The closure, against Floyd and Warshall's algorithm and against linear algebra."""

import math
import random

import numpy as np
import pytest

from burnish.analysis.flow.matrix import FlowMatrix


class Shortest:
    one = 0
    add = staticmethod(min)

    def multiply(self, a, b):
        return a + b

    def star(self, a):
        return 0


class Real:
    one = 1.0

    def add(self, a, b):
        return a + b

    def multiply(self, a, b):
        return a * b

    def star(self, a):
        return 1 / (1 - a)


INPUTS, NODES = 3, 12


def random_rows(seed, weight):
    chance = random.Random(seed)
    return {node: {chance.randrange(NODES): weight(chance) for _ in range(3)} for node in range(INPUTS, NODES)}


@pytest.mark.parametrize("seed", range(25))
def test_shortest_paths(seed):
    rows = random_rows(seed, lambda chance: chance.randint(1, 9))
    distance = [[0 if a == b else rows.get(a, {}).get(b, math.inf) for b in range(NODES)] for a in range(NODES)]
    for via in range(NODES):
        distance = [[min(row[b], row[via] + distance[via][b]) for b in range(NODES)] for row in distance]
    matrix = FlowMatrix(Shortest(), rows.get, lambda node: node % 3 == 0)
    for node in random.Random(seed).sample(range(NODES), NODES):
        assert matrix.row(node) == {b: distance[node][b] for b in range(INPUTS) if distance[node][b] < math.inf}


@pytest.mark.parametrize("seed", range(25))
def test_real_weights_give_the_inverse(seed):
    rows = random_rows(seed, lambda chance: chance.random() / 4)
    dense = np.array([[rows.get(a, {}).get(b, 0) for b in range(NODES)] for a in range(NODES)])
    closure = np.linalg.inv(np.eye(NODES) - dense)
    matrix = FlowMatrix(Real(), rows.get)
    for node in range(NODES):
        assert [matrix.row(node).get(b, 0) for b in range(INPUTS)] == pytest.approx(closure[node, :INPUTS])
