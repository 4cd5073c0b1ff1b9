"""The conditions for two accesses to stay apart, against brute force."""

import random
from itertools import product

from burnish.analysis.polyhedral.conditions import Conditions
from burnish.analysis.polyhedral.overlap import Pairs, require_apart
from burnish.analysis.polyhedral.polynomial import ZERO, Polynomial

I, J, N, M = map(Polynomial.of, ["ki", "kj", "nn", "nm"])  # noqa: E741


def are_apart(pairs):
    conditions = Conditions()
    require_apart(pairs, conditions)
    return lambda values: all(any(each.value(values.get) >= 0 for each in clause) for clause in conditions.clauses)


def meet(pairs, parameters):
    for i in range(pairs.domain["ki"][1].value(parameters.get) + 1):
        for j in range(pairs.domain["kj"][1].value({**parameters, "ki": i}.get) + 1):
            value = {**parameters, "ki": i, "kj": j}.get
            is_pair = all(each.value(value) >= 0 for each in pairs.constraints)
            if is_pair and -pairs.sizes[0] < pairs.distance.value(value) < pairs.sizes[1]:
                return True
    return False


def test_accesses_that_are_said_to_be_apart_never_meet():
    chance, cleared = random.Random(1), 0
    strides = [ZERO + 4, ZERO - 4, ZERO + 40, ZERO + 3, N * 4, N * -4, N * 4 + 4, M * 4, N * M * 4, N * 4 - M * 4]
    for _ in range(120):
        distance = (
            I * chance.choice(strides) + J * chance.choice(strides) + chance.choice(strides) * chance.randint(-2, 2)
        )
        domain = {"ki": (ZERO, chance.choice([N - 1, ZERO + 3])), "kj": (ZERO, chance.choice([M - 1, I, N - I]))}
        constraints = chance.choice([[], [I - 1], [I - J - 1]])
        pairs = Pairs(distance + chance.randint(-6, 6), (4, chance.choice([1, 4, 8])), domain, constraints)
        holds = are_apart(pairs)
        for parameters in ({"nn": n, "nm": m} for n, m in product([0, 1, 2, 5], repeat=2)):
            cleared += holds(parameters)
            assert not (holds(parameters) and meet(pairs, parameters)), (pairs, parameters)
    assert cleared > 300


def test_rows_are_apart_exactly_when_each_fits_its_stride():
    holds = are_apart(Pairs((I + 1) * N * 8 - J * 8, (8, 8), {"ki": (ZERO, ZERO + 3), "kj": (ZERO, M - 1)}, []))
    assert holds({"nn": 10, "nm": 10}) and not holds({"nn": 10, "nm": 11})
