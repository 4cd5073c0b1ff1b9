"""Extraction from an e-graph, as in Denali: ask the solver for a schedule of k cycles, and lower k until it fails.

For each node and cycle one variable says that the node is launched then. Its operands' classes must be ready, and
only so many instructions start in a cycle. Cycles in the graph need no care, since time orders the launches.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

from burnish.semantics.expressions import Apply, Expr, Literal
from burnish.semantics.symbolic import Terms
from burnish.smt.solver import Answer, Budget, Term
from burnish.superopt.cost_model import CYCLE, CostModel

ISSUE_WIDTH = 4

_MAX_NODES = 200
_MAX_CYCLES = 24
_WORK = 60_000
_COST_BITS = 16


@dataclass(frozen=True)
class ENode:
    #: Its class.
    eclass: int
    #: A leaf itself, or an instance of the node's operation.
    shape: Expr
    operands: tuple[int, ...] = ()

    def on(self, operands: Sequence[Expr]) -> Expr:
        if not self.operands:
            return self.shape
        assert isinstance(self.shape, Apply)
        return Apply(self.shape.op, tuple(operands), self.shape.bits)


@dataclass(frozen=True)
class EGraphSnapshot:
    nodes: Sequence[ENode]
    root: int

    def instances(self) -> dict[ENode, Apply]:
        """Each instruction with the constants that it is applied to, on which its cost depends."""
        constants = {node.eclass: node.shape for node in self.nodes if isinstance(node.shape, Literal)}
        instances = {}
        for node in self.nodes:
            if node.operands and isinstance(node.shape, Apply):
                holes = dict(zip(node.operands, node.shape.operands, strict=True))
                operands = tuple(constants.get(operand, holes[operand]) for operand in node.operands)
                instances[node] = Apply(node.shape.op, operands, node.shape.bits)
        return instances


@dataclass(frozen=True)
class ScheduledProgram:
    program: Expr
    cycles: int


def cheapest_trees(graph: EGraphSnapshot, model: CostModel) -> tuple[dict[int, int], dict[int, ENode]]:
    """For each class the least cost and its node, counting a shared operand as often as it is used."""
    weights = {node: model.weight(instance) for node, instance in graph.instances().items()}
    choices = {node.eclass: node for node in graph.nodes if not node.operands}
    costs = dict.fromkeys(choices, 0)
    is_changing = True
    while is_changing:
        is_changing = False
        for node, weight in weights.items():
            if all(operand in costs for operand in node.operands):
                cost = weight + sum(costs[operand] for operand in set(node.operands))
                if cost < costs.get(node.eclass, cost + 1):
                    costs[node.eclass], choices[node.eclass], is_changing = cost, node, True
    return costs, choices


def expression_of(root: int, choices: Mapping[int, ENode]) -> Expr:
    built: dict[int, Expr] = {}

    def build(eclass: int) -> Expr:
        if eclass not in built:
            built[eclass] = choices[eclass].on([build(operand) for operand in choices[eclass].operands])
        return built[eclass]

    return build(root)


def _promising(graph: EGraphSnapshot, model: CostModel) -> dict[ENode, Apply]:
    """The instructions through which the root has its cheapest trees, one of each pair that only commutes."""
    inside, _ = cheapest_trees(graph, model)
    instances = graph.instances()
    members: dict[int, dict[object, ENode]] = defaultdict(dict)
    for node, instance in instances.items():
        if inside.get(node.eclass) and node.eclass not in node.operands:
            is_symmetric = instance.name in ("add", "mul", "and", "or", "xor")
            members[node.eclass].setdefault((node.shape, frozenset(node.operands)) if is_symmetric else node, node)
    excess: dict[ENode, int] = {}
    reached, pending = {graph.root: 0}, [graph.root]
    for eclass in pending:
        for node in members[eclass].values():
            own = model.weight(instances[node]) + sum(inside[operand] for operand in set(node.operands))
            excess[node] = reached[eclass] + own - inside[eclass]
            for operand in node.operands:
                if excess[node] < reached.get(operand, 8 * CYCLE):
                    reached[operand] = excess[node]
                    pending.append(operand)
    return {node: instances[node] for node in sorted(excess, key=excess.__getitem__)[:_MAX_NODES]}


class Scheduler:
    def __init__(self, graph: EGraphSnapshot, model: CostModel, deadline: float) -> None:
        self.graph = graph
        self.terms = terms = Terms()
        self.solver = terms.solver()
        self.budget = Budget(_WORK, deadline)
        self.leaves = {node.eclass: node for node in graph.nodes if not node.operands}
        instances = _promising(graph, model)
        self.latency = {node: model.cycles(instance) for node, instance in instances.items()}
        self.launches: dict[ENode, dict[int, Term]] = {node: {} for node in instances}
        #: For each cycle, whether each class has been computed by its start.
        self.ready: list[dict[int, Term]] = []
        for cycle in range(_MAX_CYCLES + 1):
            self._add_cycle(cycle)
        used = {node: terms.any(*launches.values()) for node, launches in self.launches.items()}
        self.cost = self._total([(used[node], model.weight(instances[node])) for node in instances], _COST_BITS)

    def fastest(self, bound: int) -> ScheduledProgram | None:
        """Of the programs that cost less than `bound`, one of the fewest cycles."""
        terms, best = self.terms, None
        is_cheaper = terms.ult(self.cost, terms.like(self.cost, max(bound, 0)))
        limit = _MAX_CYCLES
        while limit >= 0:
            is_done = self.ready[limit].get(self.graph.root, terms.false)
            if self.solver.check(is_cheaper, is_done, budget=self.budget) is not Answer.SAT:
                break
            best = self._read()
            limit = best.cycles - 1
        return best

    def _add_cycle(self, cycle: int) -> None:
        terms = self.terms
        ready = dict(self.ready[-1]) if self.ready else dict.fromkeys(self.leaves, terms.true)
        for node, launches in self.launches.items():
            if (start := cycle - self.latency[node]) in launches:
                ready[node.eclass] = terms.any(ready.get(node.eclass, terms.false), launches[start])
        self.ready.append(ready)
        started = []
        for node, launches in self.launches.items():
            if cycle + self.latency[node] <= _MAX_CYCLES and all(operand in ready for operand in node.operands):
                launch = launches[cycle] = terms.condition("launch")
                self.solver.add(terms.implies(launch, terms.all(*(ready[operand] for operand in node.operands))))
                started.append((launch, 1))
        count = self._total(started, _MAX_NODES.bit_length())
        self.solver.add(terms.ult(count, terms.like(count, ISSUE_WIDTH + 1)))

    def _total(self, items: Sequence[tuple[Term, int]], bits: int) -> Term:
        terms, zero = self.terms, self.terms.const(0, bits)
        addends = [terms.ite(is_counted, terms.const(amount, bits), zero) for is_counted, amount in items] or [zero]
        while len(addends) > 1:
            addends = [reduce(terms.add, addends[index : index + 2]) for index in range(0, len(addends), 2)]
        return addends[0]

    def _read(self) -> ScheduledProgram:
        choices, finished = dict(self.leaves), dict.fromkeys(self.leaves, 0)
        for node, launches in self.launches.items():
            start = next((cycle for cycle, launch in launches.items() if self.solver.value(launch)), None)
            if start is not None and start + self.latency[node] < finished.get(node.eclass, _MAX_CYCLES + 1):
                choices[node.eclass], finished[node.eclass] = node, start + self.latency[node]
        return ScheduledProgram(expression_of(self.graph.root, choices), finished[self.graph.root])
