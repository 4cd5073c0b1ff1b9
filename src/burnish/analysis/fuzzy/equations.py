"""The one solver of fuzzy equations. A node's state maps facts to degrees, and a fact that is left out is false.

    state(node) = join of state(input) for each input, with the facts that transfer(node) sets

States are solved on demand, a strongly connected component at a time. Under the average, a loop that runs n times takes
some n sweeps, so sweeps alternate with Newton steps, each a linear solve. One step settles a linear system.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Generic, TypeVar

from burnish.analysis.fuzzy.logic import D, Join, Logic
from burnish.analysis.markov import expected_rewards
from burnish.ir.graph import invert, postorder, strongly_connected

N = TypeVar("N", bound=Hashable)
K = TypeVar("K", bound=Hashable)


class Equations(ABC, Generic[N, K, D]):
    #: A component is left when a sweep moves no degree by more than the tolerance, or after the last sweep.
    tolerance = 1e-12
    most_sweeps = 200
    #: A transfer with corners can send Newton's method round in circles, so the last sweeps go without it.
    most_steps = 12

    def __init__(self, logic: Logic[D], join: Join) -> None:
        self.logic, self.join = logic, join
        #: For each node that rests on an unsettled component, the most that a last sweep still moved a degree there.
        self.residuals: dict[N, float] = {}
        self._states: dict[N, Mapping[K, D]] = {}
        self._weights: dict[N, Mapping[N, float]] = {}
        #: The hull has no neutral degree to start from, so it leaves out the nodes that no sweep has reached.
        self._unreached: set[N] = set()

    @abstractmethod
    def inputs(self, node: N) -> Mapping[N, float]:
        """The nodes that are joined, with weights of any scale. One of weight 0 is left out of every join."""

    @abstractmethod
    def transfer(self, node: N, joined: Mapping[K, D]) -> Mapping[K, D]:
        """The facts that the node sets. The others pass through it."""

    def reads(self, node: N) -> Iterable[N]:
        """The other nodes whose `state` the transfer asks for."""
        return ()

    def start(self, node: N) -> Mapping[K, D]:
        """Where iteration begins."""
        return {}

    def boundary(self, node: N) -> Mapping[K, D]:
        """What arrives at a node without inputs."""
        return {}

    def slopes(self, node: N, joined: Mapping[K, D]) -> Sequence[float]:
        """For each end of a degree, how far the facts that the node sets follow their own arriving degrees."""
        return (0.0, 0.0)

    @property
    def residual(self) -> float:
        return max(self.residuals.values(), default=0.0)

    def state(self, node: N) -> Mapping[K, D]:
        if node not in self._states:
            for component in reversed(strongly_connected([node], self._unsolved)) if self._unsolved(node) else [[node]]:
                self._note_residual(component, self._solve(component))
        return self._states[node]

    def joined(self, node: N) -> Mapping[K, D]:
        weights = self._shares(node)
        if self._unreached:
            weights = {source: weight for source, weight in weights.items() if source not in self._unreached}
        return self.merge(weights) if weights else self.boundary(node)

    def merge(self, weights: Mapping[N, float]) -> Mapping[K, D]:
        """The join of these nodes' states. The weights sum to 1."""
        states = list(map(self.state, weights))
        if len(states) == 1:
            return states[0]
        shares, logic = list(weights.values()), self.logic
        facts = dict.fromkeys(fact for state in states for fact in state)
        return {fact: logic.join(self.join, [each.get(fact, logic.false) for each in states], shares) for fact in facts}

    def _shares(self, node: N) -> Mapping[N, float]:
        if node not in self._weights:
            self._weights[node] = normalised(self.inputs(node))
        return self._weights[node]

    def _unsolved(self, node: N) -> list[N]:
        return [other for other in (*self._shares(node), *self.reads(node)) if other not in self._states]

    def _updated(self, joined: Mapping[K, D], facts: Mapping[K, D]) -> Mapping[K, D]:
        if not facts:
            return joined
        return {fact: degree for fact, degree in {**joined, **facts}.items() if degree != self.logic.false}

    def _evaluate(self, node: N) -> Mapping[K, D]:
        joined = self.joined(node)
        return self._updated(joined, self.transfer(node, joined))

    def _solve(self, component: list[N]) -> float:
        first = component[0]
        if len(component) == 1 and first not in self._unsolved(first):
            self._states[first] = self._evaluate(first)
            return 0.0
        component = self._in_flow_order(component)
        self._states.update((node, self.start(node)) for node in component)
        self._unreached = set(component if self.join is Join.HULL else ())
        moved = self._sweep(component)
        # Maximum and minimum reach their fixed point exactly, and it may take a sweep for each node.
        for sweep in range(self.most_sweeps + (0 if self.join is Join.AVERAGE else len(component))):
            if self.join is Join.AVERAGE and sweep < self.most_steps:
                self._newton_step(component)
            moved = self._sweep(component)
            if moved <= self.tolerance:
                return 0.0
        return moved

    def _note_residual(self, component: list[N], own: float) -> None:
        sources = (other for node in component if self.residuals for other in (*self._shares(node), *self.reads(node)))
        if residual := max([own, *(self.residuals.get(source, 0.0) for source in sources)]):
            self.residuals.update(dict.fromkeys(component, residual))

    def _in_flow_order(self, component: list[N]) -> list[N]:
        followers = invert(component, self._unsolved)
        entries = [node for node in component if any(source not in followers for source in self._shares(node))]
        return postorder([*entries, *component], followers.__getitem__)[::-1]

    def _sweep(self, component: list[N]) -> float:
        moved = 0.0
        for node in component:
            old, self._states[node] = self._states[node], self._evaluate(node)
            self._unreached.discard(node)
            for gaps in self._gaps(old, self._states[node]).values():
                moved = max(moved, *map(abs, gaps))
        return moved

    def _gaps(self, old: Mapping[K, D], new: Mapping[K, D]) -> dict[K, list[float]]:
        if old == new:
            return {}
        ends, false = self.logic.ends, self.logic.false
        pairs = ((fact, old.get(fact, false), new.get(fact, false)) for fact in {**old, **new})
        return {fact: [b - a for a, b in zip(ends(x), ends(y), strict=True)] for fact, x, y in pairs if x != y}

    def _newton_step(self, component: list[N]) -> None:
        """Spread what each node's equation lacks over the component, as if the transfers were linear."""
        defects: dict[K, dict[N, list[float]]] = {}
        setters: dict[K, dict[N, Sequence[float]]] = {}
        for node in component:
            joined = self.joined(node)
            facts = self.transfer(node, joined)
            for fact in facts:
                setters.setdefault(fact, {})[node] = self.slopes(node, joined)
            for fact, gaps in self._gaps(self._states[node], self._updated(joined, facts)).items():
                defects.setdefault(fact, {})[node] = gaps
        states = {node: dict(self._states[node]) for node in component}
        inner = {node: {s: w for s, w in self._shares(node).items() if s in states} for node in component}
        for fact, lacks in defects.items():
            if any(abs(gap) > self.tolerance**2 for gaps in lacks.values() for gap in gaps):
                self._correct(fact, states, inner, setters.get(fact, {}), lacks)
        self._states.update(states)

    def _correct(
        self,
        fact: K,
        states: Mapping[N, dict[K, D]],
        inner: Mapping[N, Mapping[N, float]],
        slopes: Mapping[N, Sequence[float]],
        lacks: Mapping[N, Sequence[float]],
    ) -> None:
        logic = self.logic
        corrections = []
        for end in range(len(logic.ends(logic.false))):
            damped = {
                node: {s: w * own[end] for s, w in inner[node].items() if own[end]} for node, own in slopes.items()
            }
            corrections.append(expected_rewards({node: own[end] for node, own in lacks.items()}, {**inner, **damped}))
        for node, state in states.items():
            if any(each[node] for each in corrections):
                ends = zip(logic.ends(state.get(fact, logic.false)), corrections, strict=True)
                state[fact] = logic.from_ends([min(max(old + each[node], 0.0), 1.0) for old, each in ends])


def normalised(weights: Mapping[N, float]) -> dict[N, float]:
    total = sum(weights.values())
    return {node: weight / total for node, weight in weights.items() if weight > 0}
