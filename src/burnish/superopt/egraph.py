"""Equality saturation, as in Denali: grow an e-graph by axioms, then have the solver extract the best program.

egglog holds the graph and matches the axioms. Constants are folded between its rounds, by the opcode table.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from burnish.rules.loading import read_text
from burnish.rules.model import Rule, Widths, is_constant_name
from burnish.rules.parser import parse_rules
from burnish.rules.signatures import commuted
from burnish.semantics.expressions import Apply, Expr, Input, Literal, build, folded, literal, walk
from burnish.superopt.cegis import Verifier
from burnish.superopt.problem import Method
from burnish.superopt.schedule import EGraphSnapshot, ENode, Scheduler, cheapest_trees, expression_of
from burnish.superopt.vocabulary import hole

AXIOMS = Path(__file__).with_name("axioms.rules")
NEEDS_EGGLOG = "the e-graph search needs egglog, which is not installed: pip install 'burnish[egraph]'"
WARNING = f"burnish: warning: only the other searches run, because {NEEDS_EGGLOG}"

_MAX_ROUNDS = 12
_MAX_NODES = 6000
_ONE_ROUND = "(run-schedule (let-scheduler slow (back-off :match-limit 400 :ban-length 1)) (run-with slow axioms))"


def has_egglog() -> bool:
    """It is an extra of the package, for its size."""
    return find_spec("egglog") is not None


@cache
def axioms() -> list[Rule]:
    return parse_rules(read_text(AXIOMS), str(AXIOMS))


class EqualitySaturation:
    def __init__(self, verifier: Verifier) -> None:
        self.verifier = verifier
        self._progress = ""

    def describe(self) -> str:
        return self._progress

    def run(self) -> None:
        verifier = self.verifier
        egraph = EGraph(verifier.plain(verifier.best), verifier.problem.free)
        graph = egraph.read()
        for rounds in range(1, _MAX_ROUNDS + 1):
            size = len(graph.nodes)
            graph = egraph.grow()
            self._progress = f"an e-graph of {len(graph.nodes)} nodes after {rounds} rounds of {len(axioms())} axioms"
            verifier.offer(expression_of(graph.root, cheapest_trees(graph, verifier.problem.model)[1]), Method.EGRAPH)
            if len(graph.nodes) == size or len(graph.nodes) > _MAX_NODES:
                break
        scheduler = Scheduler(graph, verifier.problem.model, verifier.deadline)
        bound = verifier.bound
        while schedule := scheduler.fastest(bound):
            verifier.offer(schedule.program, Method.EGRAPH)
            bound = min(verifier.bound, verifier.problem.cost(schedule.program), bound - 1)


class EGraph:
    """Each operation at each width is a constructor. Inputs, constants and free parts are numbered leaves."""

    def __init__(self, root: Expr, free: frozenset[Expr]) -> None:
        from egglog import bindings

        self._egraph: Any = bindings.EGraph()
        self._leaves: dict[Expr, int] = {}
        #: For each constructor, an instance of its operation.
        self._shapes: dict[str, Apply] = {}
        self._declarations: list[str] = []
        self._folded: set[Expr] = set()
        self._run(
            "(sort E) (constructor Leaf (i64) E) (constructor Root () E) (relation Constant (E)) (ruleset axioms)"
        )
        widths = {1} | {node.bits for node in walk(root)}
        rules = [
            text
            for rule in axioms()
            for instance in rule.instances()
            if widths.issuperset(instance.values())
            for text in self._rules_for(rule, instance)
        ]
        self._run(*rules, *self._insert(root, free))

    def grow(self) -> EGraphSnapshot:
        self._run(_ONE_ROUND)
        self._run(*self._foldings(self.read()))
        return self.read()

    def read(self) -> EGraphSnapshot:
        tables = self._egraph.freeze().functions
        classes: dict[object, int] = {}

        def number(value: object) -> int:
            return classes.setdefault(value, len(classes))

        leaves = list(self._leaves)
        nodes = [ENode(number(r.output), leaves[self._egraph.value_to_i64(r.inputs[0])]) for r in tables["Leaf"].rows]
        for name, shape in self._shapes.items():
            nodes += [ENode(number(row.output), shape, tuple(map(number, row.inputs))) for row in tables[name].rows]
        return EGraphSnapshot(nodes, number(tables["Root"].rows[0].output))

    def _run(self, *commands: str) -> None:
        declarations, self._declarations = self._declarations, []
        self._egraph.run_program(*self._egraph.parse_program("\n".join([*declarations, *commands])))

    def _leaf(self, node: Expr) -> str:
        if node not in self._leaves:
            self._leaves[node] = len(self._leaves)
            self._declarations += [f"(Constant (Leaf {self._leaves[node]}))"] if isinstance(node, Literal) else []
        return f"(Leaf {self._leaves[node]})"

    def _constructor(self, node: Apply) -> str:
        name = f"{node.name}.{node.operands[-1].bits}.{node.bits}"
        if name not in self._shapes:
            holes = (hole(index, operand.bits) for index, operand in enumerate(node.operands))
            self._shapes[name] = shape = build(node.name, *holes, bits=node.bits)
            self._declarations.append(f"(constructor {name} ({' '.join('E' * len(node.operands))}) E)")
            if other := commuted(node.name):
                turned = self._constructor(build(other, *shape.operands))
                self._declarations.append(f"(rewrite ({name} a b) ({turned} b a) :ruleset axioms)")
        return name

    def _text(self, node: Expr, names: Mapping[Expr, str]) -> str:
        if node in names or not isinstance(node, Apply):
            return names.get(node) or self._leaf(node)
        return f"({self._constructor(node)} {' '.join(self._text(operand, names) for operand in node.operands)})"

    def _insert(self, root: Expr, free: frozenset[Expr]) -> Iterator[str]:
        names: dict[Expr, str] = {}
        for node in walk(root):
            text = self._text(node, names)
            names[node] = f"$n{len(names)}"
            yield f"(let {names[node]} {text})"
            if node in free:
                yield f"(union {names[node]} {self._leaf(node)})"
        yield f"(union (Root) {names[root]})"

    def _rules_for(self, rule: Rule, widths: Widths) -> Iterator[str]:
        """A precondition takes two rules: one adds it to the graph, and one fires once it has been folded to true."""
        pattern, replacement = (folded(term.at(widths, {})) for term in (rule.pattern, rule.replacement))
        names: dict[Expr, str] = {node: f"v{node.name}" for node in walk(pattern) if isinstance(node, Input)}
        query = [f"(= matched {self._text(pattern, names)})"]
        query += [f"(Constant {name})" for name in names.values() if is_constant_name(name[1:])]
        if conditions := [self._text(folded(term.at(widths, {})), names) for term in rule.preconditions]:
            yield f"(rule ({' '.join(query)}) ({' '.join(conditions)}) :ruleset axioms)"
            query += [f"(= {condition} {self._leaf(literal(1, 1))})" for condition in conditions]
        yield f"(rule ({' '.join(query)}) ((union matched {self._text(replacement, names)})) :ruleset axioms)"

    def _foldings(self, graph: EGraphSnapshot) -> Iterator[str]:
        constants = {node.eclass: node.shape for node in graph.nodes if isinstance(node.shape, Literal)}
        pending = [node for node in graph.nodes if node.operands]
        while ready := [node for node in pending if all(operand in constants for operand in node.operands)]:
            pending = [node for node in pending if not all(operand in constants for operand in node.operands)]
            for node in ready:
                known = node.on([constants[operand] for operand in node.operands])
                if isinstance(value := folded(known), Literal):
                    constants[node.eclass] = value
                    if known not in self._folded:
                        self._folded.add(known)
                        yield f"(union {self._text(known, {})} {self._leaf(value)})"
