"""Chooses one option for each site, at the least cost whose risks stay within a budget.

This is a multiple-choice knapsack problem. A geometric program proposes how many copies each site gets. Its bound
holds for a plain majority, so the plan is then certified with the options' exact risks and lowered greedily. Last,
dynamic programming over the sites that a Lagrangian bound leaves open makes the plan optimal, within a limit on work.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from burnish.harden.staged_voter import Vector

#: For each site, the number of its option.
Choice = NDArray[np.intp]

_BISECTIONS = 64
#: The logarithm of the price of risk lies within this of zero.
_PRICE_RANGE = 600.0
#: Partial plans that the search may make.
_MOST_PARTIAL_PLANS = 200_000


@dataclass(frozen=True)
class AllocationProblem:
    """A row for each site and a column for each option. Option 0 is no redundancy."""

    cost: Vector
    risk: Vector
    budget: float

    def total_cost(self, choice: Choice) -> float:
        return math.fsum(_chosen(self.cost, choice))

    def total_risk(self, choice: Choice) -> float:
        return math.fsum(_chosen(self.risk, choice))

    def allows(self, choice: Choice) -> bool:
        return self.total_risk(choice) <= self.budget


def _chosen(table: Vector, choice: Choice) -> Vector:
    return table[np.arange(len(choice)), choice]


def _least_price(is_enough: Callable[[float], bool]) -> float:
    """The logarithm of the least price of risk that is enough."""
    low, high = -_PRICE_RANGE, _PRICE_RANGE
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        low, high = (low, middle) if is_enough(middle) else (middle, high)
    return high


def geometric_program(weight: Vector, exposure: Vector, rate: Vector, budget: float) -> Vector:
    """The t ≥ 0 with the least Σ weight·t for which Σ exposure·(4·rate)^t ≤ budget: 2t + 1 copies for each site.

    With x = e^t this is a geometric program with one constraint. Its optimality conditions give each t from the
    constraint's multiplier, which bisection finds. All three arrays must be positive.
    """
    decay = -np.log(4 * rate)
    offset = np.log(exposure) + np.log(decay) - np.log(weight)

    def levels(log_price: float) -> Vector:
        return np.asarray(np.maximum(0, (log_price + offset) / decay))

    return levels(_least_price(lambda price: bool((exposure * np.exp(-decay * levels(price))).sum() <= budget)))


def allocate(problem: AllocationProblem, seed: Choice) -> Choice:
    """The safest choice for every site must be within the budget. `seed` need not be."""

    def at_price(log_price: float) -> Choice:
        return np.asarray(np.argmin(problem.cost + math.exp(log_price) * problem.risk, axis=1))

    log_price = _least_price(lambda price: problem.allows(at_price(price)))
    plans = [seed, at_price(log_price), np.argmin(problem.risk, axis=1)]
    best = min((_lowered(problem, plan) for plan in plans if problem.allows(plan)), key=problem.total_cost)
    return _search(problem, best, math.exp(log_price))


def _lowered(problem: AllocationProblem, choice: Choice) -> Choice:
    """Spend what is left of the budget on the steps down that save the most for their risk."""
    saved = _chosen(problem.cost, choice)[:, None] - problem.cost
    added = problem.risk - _chosen(problem.risk, choice)[:, None]
    slack = problem.budget - problem.total_risk(choice)
    sites, options = np.nonzero((saved > 0) & (added <= slack))
    order = np.argsort(added[sites, options] / saved[sites, options], kind="stable")
    lowered, cost, risk = choice.tolist(), problem.cost.tolist(), problem.risk.tolist()
    for site, option in zip(sites[order].tolist(), options[order].tolist(), strict=True):
        step = risk[site][option] - risk[site][lowered[site]]
        if step <= slack and cost[site][option] < cost[site][lowered[site]]:
            lowered[site], slack = option, slack - step
    return np.array(lowered, np.intp) if problem.allows(np.array(lowered, np.intp)) else choice


#: A linked list of sites with their options.
_Changes = tuple[int, int, "_Changes"] | None


class _Partial(NamedTuple):
    """A plan for the first sites of the search."""

    risk: float
    cost: float
    regret: float
    changes: _Changes


def _search(problem: AllocationProblem, best: Choice, price: float) -> Choice:
    """Dynamic programming over the plans that no other beats in both cost and risk.

    An option's regret is how much more it costs than its site's best, with risk at `price`. Any plan costs at least
    the Lagrangian bound plus its regrets, so few options can be part of a plan that beats `best`.
    """
    priced = problem.cost + price * problem.risk
    base, floor = np.argmin(priced, axis=1), priced.min(axis=1)
    regret = priced - floor[:, None]
    gap = problem.total_cost(best) * (1 + 1e-9) - (math.fsum(floor) - price * problem.budget)
    runner_up = np.partition(regret, 1, axis=1)[:, 1]
    sites = [site for site in np.argsort(runner_up, kind="stable").tolist() if runner_up[site] <= gap]
    front, work_left, visited = [_Partial(0.0, 0.0, 0.0, None)], _MOST_PARTIAL_PLANS, []
    for site in sites:
        options = np.flatnonzero(regret[site] <= gap).tolist()
        work_left -= len(front) * len(options)
        if work_left < 0:
            break
        visited.append(site)
        extended = []
        for option in options:
            risk, cost, more = (float(table[site, option]) for table in (problem.risk, problem.cost, regret))
            extended += [
                _Partial(plan.risk + risk, plan.cost + cost, plan.regret + more, (site, option, plan.changes))
                for plan in front
                if plan.regret + more <= gap
            ]
        front = _undominated(extended)
    elsewhere = math.fsum(np.delete(_chosen(problem.risk, base), visited))
    affordable = [plan for plan in front if plan.risk + elsewhere <= problem.budget]
    found = _applied(base, affordable[-1].changes) if affordable else best
    return found if problem.allows(found) and problem.total_cost(found) < problem.total_cost(best) else best


def _undominated(plans: list[_Partial]) -> list[_Partial]:
    """By rising risk and falling cost."""
    front: list[_Partial] = []
    for plan in sorted(plans, key=lambda plan: (plan.risk, plan.cost)):
        if not front or plan.cost < front[-1].cost:
            front.append(plan)
    return front


def _applied(base: Choice, changes: _Changes) -> Choice:
    choice = base.copy()
    while changes:
        site, option, changes = changes
        choice[site] = option
    return choice
