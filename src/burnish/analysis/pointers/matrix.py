"""Solves X = T·X, where the transformation matrix T is sparse and its rows sum to 1.

A row says from which other rows, and in what shares, a pointer takes its value. Some columns are final: they are the
objects. A row of X is a distribution over those. Outside cycles a row is one sparse product. A cycle, which is
(1 - c)(I - cT)^-1 for a loop that goes on with probability c, is solved by elimination without subtraction, so that
a cycle that is left once in 10^12 rounds loses no precision.
"""

import heapq
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Generic, TypeVar

from burnish.ir.graph import strongly_connected

K = TypeVar("K", bound=Hashable)
Row = dict[K, float]

#: Rows keep their largest entries only, which bounds the fill-in.
_LONGEST_ROW = 40
_LEAST_WEIGHT = 1e-9
_LEAST_SHARE = 2e-5


class Solution(Generic[K]):
    """`rows` gives a row of T with relative weights, or None for a final column.

    `nothing` is the final column of null pointers. A row for which `is_summary` holds is a mixture of what is stored
    somewhere over a whole run. Its nulls are dropped, and so are those of any cycle through it.
    """

    def __init__(self, rows: Callable[[K], Row[K] | None], nothing: K, is_summary: Callable[[K], bool]) -> None:
        self._row_of, self._nothing, self._is_summary = rows, nothing, is_summary
        self._rows: dict[K, Row[K]] = {}
        self.solved: dict[K, Mapping[K, float]] = {}

    def solve(self, keys: Iterable[K]) -> None:
        """Put these keys, and all that they depend on, in `solved`. A row that comes from nowhere is empty."""
        for cycle in reversed(strongly_connected((key for key in keys if key not in self.solved), self._unsolved)):
            if cycle[0] in self.solved:
                continue
            rows = {key: self._rows.pop(key) for key in cycle}
            drops_nulls = any(map(self._is_summary, cycle))
            inputs = {source for row in rows.values() for source in row if source not in rows}
            if len(inputs) == 1 and not drops_nulls:
                self.solved.update(dict.fromkeys(cycle, self.solved[inputs.pop()]))
            else:
                self._solve_cycle(rows, drops_nulls)

    def _unsolved(self, key: K) -> list[K]:
        if key not in self._rows and key not in self.solved:
            row = self._row_of(key)
            if row is None:
                self.solved[key] = {key: 1.0}
            else:
                self._rows[key] = row
        return [source for source in self._rows.get(key, ()) if source in self._rows or source not in self.solved]

    def _solve_cycle(self, rows: dict[K, Row[K]], drops_nulls: bool) -> None:
        for key, row in rows.items():
            row.pop(key, None)
            for source in [source for source in row if source not in rows]:
                known = self.solved[source]
                if not known or (drops_nulls and len(known) == 1 and self._nothing in known):
                    del row[source]
        for key in reversed(_eliminate(rows) if len(rows) > 1 else list(rows)):
            mixture: Row[K] = {}
            for source, weight in rows[key].items():
                for column, share in self.solved[source].items():
                    mixture[column] = mixture.get(column, 0.0) + weight * share
            nulls = mixture.pop(self._nothing, 0.0)
            self.solved[key] = self._with_nulls(mixture, 0.0 if drops_nulls else nulls)

    def _with_nulls(self, objects: Row[K], nulls: float) -> Row[K]:
        """A pointer that is nearly always null still keeps its targets."""
        shares = _tidied(objects, _LEAST_SHARE)
        if not nulls:
            return shares
        rest = sum(objects.values())
        scaled = {key: share * rest / (rest + nulls) for key, share in shares.items()}
        return scaled | {self._nothing: nulls / (rest + nulls)}


def _eliminate(rows: dict[K, Row[K]]) -> list[K]:
    """Substitute each row into those that use it, the cheapest first. Afterwards each depends only on later ones."""
    users: dict[K, dict[K, None]] = {key: {} for key in rows}
    for key, row in rows.items():
        rows[key] = _tidied(row)
        for source in users.keys() & rows[key].keys():
            users[source][key] = None
    keys = list(rows)
    queue = sorted((len(users[key]) * len(rows[key]), index) for index, key in enumerate(keys))
    order = []
    while queue:
        estimate, index = heapq.heappop(queue)
        key = keys[index]
        if (cost := len(users[key]) * len(rows[key])) > estimate:
            heapq.heappush(queue, (cost, index))
        else:
            _substitute(key, rows, users)
            order.append(key)
    return order


def _substitute(key: K, rows: dict[K, Row[K]], users: dict[K, dict[K, None]]) -> None:
    for source in rows[key]:
        users.get(source, {}).pop(key, None)
    row = rows[key] = _tidied(rows[key])
    inner = [source for source in row if source in users]
    for user in users.pop(key):
        target = rows[user]
        weight = target.pop(key)
        for source, share in row.items():
            target[source] = target.get(source, 0.0) + weight * share
        for source in inner:
            users[source][user] = None
        if user in row:
            del target[user], users[user][user]


def _tidied(row: Row[K], least: float = _LEAST_WEIGHT) -> Row[K]:
    """Scaled to sum to 1, and without its least entries."""
    entries = list(row.items())
    if len(entries) > _LONGEST_ROW:
        entries = heapq.nlargest(_LONGEST_ROW, entries, key=lambda entry: entry[1])
    total = sum(weight for _, weight in entries)
    return {key: weight / total for key, weight in entries if weight > least * total}
