"""Expected visits in a Markov chain, by sparse elimination in plain Python, which costs `cc` no import.

Nodes are eliminated in postorder, so a row fills in only with the heads of the cycles around its node, and a
control-flow graph costs its size times its loop depth. A pivot is the sum of what leaves its node and never one minus
what stays (Grassmann, Taksar and Heyman), so nests of very long loops lose no precision.
"""

from collections.abc import Hashable, Mapping
from typing import TypeVar

from burnish.ir.graph import postorder

N = TypeVar("N", bound=Hashable)

#: How often a cycle with no way out is taken to run.
ENDLESS_VISITS = 4096.0
_ROUNDING = 1e-13


def expected_visits(starts: Mapping[N, float], moves: Mapping[N, Mapping[N, float]]) -> dict[N, float]:
    """Solves x = starts + x·moves for the nodes that `starts` reach. What a row lacks of 1 leaves the chain."""
    order = postorder(starts, moves.__getitem__)
    rows = {node: dict(moves[node]) for node in order}
    columns, leaks = _columns_and_leaks(rows)
    inflow = dict.fromkeys(order, 0.0) | dict(starts)
    stays = {node: _eliminate(node, rows, columns, leaks, inflow) for node in order}
    visits: dict[N, float] = {}
    for node in reversed(order):
        arrivals = sum(visits[source] * weight for source, weight in columns[node].items())
        visits[node] = (inflow[node] + arrivals) * stays[node]
    return visits


def expected_rewards(rewards: Mapping[N, float], moves: Mapping[N, Mapping[N, float]]) -> dict[N, float]:
    """Solves x = rewards + moves·x: what a walk from each node collects before it leaves the chain."""
    order = postorder(moves, moves.__getitem__)
    rows = {node: dict(moves[node]) for node in order}
    last_rows = dict(rows)
    columns, leaks = _columns_and_leaks(rows)
    totals, inflow = dict.fromkeys(order, 0.0) | dict(rewards), dict.fromkeys(order, 0.0)
    stays = {}
    for node in order:
        stays[node] = _eliminate(node, rows, columns, leaks, inflow)
        for source, weight in columns[node].items():
            totals[source] += weight * stays[node] * totals[node]
    for node in reversed(order):
        onward = sum(weight * totals[target] for target, weight in last_rows[node].items())
        totals[node] = (totals[node] + onward) * stays[node]
    return totals


def _columns_and_leaks(rows: Mapping[N, Mapping[N, float]]) -> tuple[dict[N, dict[N, float]], dict[N, float]]:
    columns: dict[N, dict[N, float]] = {node: {} for node in rows}
    leaks = {}
    for node, row in rows.items():
        leak = 1 - sum(row.values())
        leaks[node] = leak if leak > _ROUNDING else 0.0
        for target in row:
            columns[target][node] = 0.0
    return columns, leaks


def _eliminate(
    node: N,
    rows: dict[N, dict[N, float]],
    columns: dict[N, dict[N, float]],
    leaks: dict[N, float],
    inflow: dict[N, float],
) -> float:
    """Reroute all moves around `node`, and give its visits for each arrival. Its column keeps the last weights."""
    row, column = rows.pop(node), columns[node]
    row.pop(node, None)
    column.pop(node, None)
    leak = leaks[node]
    if not leak and not any(row.values()):
        leak = 1 / ENDLESS_VISITS
    stay = 1 / (leak + sum(row.values()))
    for target, weight in row.items():
        del columns[target][node]
        inflow[target] += inflow[node] * stay * weight
    for source in column:
        source_row = rows[source]
        column[source] = source_row.pop(node)
        share = column[source] * stay
        leaks[source] += share * leak
        for target, weight in row.items():
            source_row[target] = source_row.get(target, 0.0) + share * weight
            columns[target][source] = 0.0
    return stay
