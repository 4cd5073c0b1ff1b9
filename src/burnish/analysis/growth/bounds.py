"""The mwp matrix of one function, and the polynomials that it promises.

The calculus lets each addition choose which operand keeps the flow m. In SSA form only one choice can help: the operand
that lies on a cycle with the sum. So nothing is enumerated.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache

from burnish.analysis.flow.matrix import FlowMatrix
from burnish.analysis.growth.conditions import Condition, simplified
from burnish.analysis.growth.mwp import MWP, Mwp
from burnish.analysis.growth.nodes import Gap, LargestStored, MwpRule, Node, instruction_of
from burnish.analysis.growth.polynomial import ONE, ZERO, PolynomialBound, Quantity
from burnish.analysis.growth.rules import Rules
from burnish.analysis.induction import trip_bound
from burnish.ir.cfg import Loop
from burnish.ir.debuginfo import loop_position, position
from burnish.ir.graph import postorder, reachable, strongly_connected
from burnish.ir.model import Block, Instruction

#: A cycle that multiplies is still polynomial in a loop of at most this many iterations, which is then unrolled.
_MOST_FIXED_ITERATIONS = 100
#: The input from which constants flow, so that a cycle fed by constants alone is seen too.
_UNIT = Quantity(-1, "1")
#: The one input behind all gaps. With a column for each, the rows of a long function would grow with its length.
_UNBOUNDED = Quantity(-2, "?")


@dataclass(frozen=True, eq=False)
class _Cycle:
    nodes: dict[Node, None]
    #: The outermost loop that carries it. None if the control flow is irreducible.
    loop: Loop | None


class MwpBounds:
    def __init__(self, rules: Rules) -> None:
        self._rules, self._cfg = rules, rules.cfg
        self._known_rules: dict[Node, MwpRule | None] = {}
        self._cycles: dict[Node, _Cycle | None] = {}
        self._polynomials: dict[Node, PolynomialBound] = {}
        self._matrix: FlowMatrix[Node, Mwp] = FlowMatrix(MWP, self._direct)
        self._fixed_iterations = cache(self._count_fixed_iterations)
        self._products: dict[tuple[Loop, Loop | None], PolynomialBound] = {}

    def flows(self, rule: MwpRule) -> dict[Quantity, Mwp]:
        """The mwp vector of a rule that takes the largest of its operands."""
        flows: dict[Quantity, Mwp] = {}
        for source, flow in (item for node in rule.operands for item in self._matrix.row(node).items()):
            if isinstance(source, Quantity) and source != _UNIT:
                flows[source] = max(flow, flows.get(source, flow))
        return flows

    def bound(self, rule: MwpRule) -> PolynomialBound | Gap:
        for node in rule.operands:
            if gap := self._gap(node):
                return gap
        for component in reversed(strongly_connected(rule.operands, self._unevaluated_sources)):
            if component[0] not in self._polynomials:
                self._evaluate(component)
        return self._apply(rule, self._polynomials)

    def conditions(self, rules: Iterable[MwpRule]) -> tuple[Condition, ...]:
        """All that the bounds of these rules rest on."""
        used = list(rules)
        nodes = reachable(
            [node for rule in used for node in rule.operands], lambda each: self._matrix.direct(each) or ()
        )
        used += filter(None, map(self._rule, nodes))
        return simplified(condition for rule in used for condition in rule.conditions)

    def _loops_around(self, block: Block, within: Loop | None) -> list[Loop]:
        """The loops whose iterations multiply to a bound on the runs of `block` in one run of `within`."""
        loops, loop = [], self._cfg.loop_of.get(block)
        while loop and (not within or loop.header in within):
            loops.append(loop)
            loop = loop.parent
        return loops

    def _runs(self, block: Block, within: Loop | None) -> PolynomialBound:
        product = ONE
        for loop in reversed(self._loops_around(block, within)):
            if (loop, within) not in self._products:
                self._products[loop, within] = product * self._polynomials[loop]
            product = self._products[loop, within]
        return product

    def _rule(self, node: Node) -> MwpRule | None:
        if node not in self._known_rules:
            self._known_rules[node] = self._rules.rule(node)
        return self._known_rules[node]

    def _cycle(self, node: Node) -> _Cycle | None:
        def sources(each: Node) -> list[Node]:
            rule = self._rule(each)
            return [source for source in rule.operands if source not in self._cycles] if rule else []

        for component in strongly_connected([node], sources) if node not in self._cycles else ():
            is_cycle = len(component) > 1 or component[0] in sources(component[0])
            self._cycles |= dict.fromkeys(component, self._describe(component) if is_cycle else None)
        return self._cycles[node]

    def _describe(self, component: list[Node]) -> _Cycle:
        places = (node if isinstance(node, LargestStored) else instruction_of(node) for node in component)
        blocks = [place.block for place in places if place]
        first = min(blocks, key=self._cfg.rank.__getitem__)
        loop = self._cfg.loop_of.get(first)
        return _Cycle(dict.fromkeys(component), loop if loop and self._cfg.is_reducible else None)

    def _direct(self, node: Node) -> Mapping[Node, Mwp] | None:
        rule, cycle = self._rule(node), self._cycle(node)
        if rule is None:
            return {_UNBOUNDED: Mwp.M} if isinstance(node, Gap) else None
        if cycle and self._fixed_iterations(cycle):
            return {source: Mwp.M if source in cycle.nodes else Mwp.W for source in rule.operands}
        if not rule.operands:
            return {_UNIT: Mwp.M}
        if rule.polynomial is None:
            return dict.fromkeys(rule.operands, Mwp.M)
        kept = _kept_operand(rule, cycle)
        row = dict.fromkeys(rule.operands, Mwp.W if kept is None else Mwp.P)
        if kept is not None:
            row[rule.operands[kept]] = Mwp.M
        if cycle and (step := instruction_of(node)):
            # The loop's correction: what is added comes once for each iteration.
            loops = self._loops_around(step.block, cycle.loop) if cycle.loop else [self._irreducible(step)]
            row |= dict.fromkeys(loops, Mwp.P)
        return row

    def _irreducible(self, node: Instruction) -> Gap:
        return Gap(position(node), f"line {position(node).line} is in a function whose loops have several entries")

    def _count_fixed_iterations(self, cycle: _Cycle) -> int:
        """For a cycle that is not just a sum, how often its loops can go round at most, if that is a small constant."""
        rules = (self._rule(node) for node in cycle.nodes)
        if not cycle.loop or all(not r or not r.polynomial or _kept_operand(r, cycle) is not None for r in rules):
            return 0
        inner = (loop for loop in self._cfg.loops if loop.header in cycle.loop)
        iterations = math.prod(trip_bound(self._cfg, loop) or math.inf for loop in inner)
        return int(iterations) if iterations <= _MOST_FIXED_ITERATIONS else 0

    def _gap(self, node: Node) -> Gap | None:
        row = self._matrix.row(node)
        if _UNBOUNDED not in row and Mwp.INFINITE not in row.values():
            return None
        gaps = [
            each for each in postorder([node], lambda each: self._matrix.direct(each) or ()) if isinstance(each, Gap)
        ]
        gaps += self._explosions(node) if Mwp.INFINITE in row.values() else []
        return min(gaps, key=lambda gap: (not gap.is_exponential, gap.position, gap.reason))

    def _explosions(self, node: Node) -> list[Gap]:
        """The places behind `node` where a value flows back into itself other than unchanged in size."""
        gaps = []
        for component in strongly_connected([node], lambda each: self._matrix.direct(each) or ()):
            members = set(component)
            for member in component:
                row = self._matrix.direct(member) or {}
                if any(source in members and flow is not Mwp.M for source, flow in row.items()):
                    gaps.append(self._explosion(member, [loop for loop in component if isinstance(loop, Loop)]))
        return gaps

    def _explosion(self, member: Node, loops: list[Loop]) -> Gap:
        step = instruction_of(member)
        if loops or step is None:
            where = loop_position(loops[0])
            return Gap(where, f"the limit of the loop at line {where.line} grows with its iterations")
        where, name = position(step), self._rules.signedness.name(step)
        return Gap(where, f"line {where.line} can multiply {name} in every iteration of its loop", True)

    def _unevaluated_sources(self, node: Node) -> list[Node]:
        return [] if node in self._polynomials else list(self._matrix.direct(node) or ())

    def _evaluate(self, component: list[Node]) -> None:
        node, cycle = component[0], self._cycle(component[0])
        if isinstance(node, Quantity):
            self._polynomials[node] = PolynomialBound.of(node)
        elif cycle is None:
            self._polynomials[node] = self._apply(self._rule(node) or MwpRule([]), self._polynomials)
        else:
            iterations = self._fixed_iterations(cycle)
            self._polynomials |= (
                self._unrolled(cycle, iterations)
                if iterations
                else dict.fromkeys(cycle.nodes, self._accumulated(cycle))
            )

    def _accumulated(self, cycle: _Cycle) -> PolynomialBound:
        """The largest value that enters, and all that is ever added to it."""
        entering = added = ZERO
        outside = {**self._polynomials, **dict.fromkeys(cycle.nodes, ZERO)}
        for node in cycle.nodes:
            rule = self._rule(node) or MwpRule([])
            if rule.polynomial is None:
                entering |= self._apply(rule, outside)
            elif instruction := instruction_of(node):
                kept = ((Quantity(_kept_operand(rule, cycle) or 0, ""), 1),)
                step = MwpRule(
                    rule.operands, PolynomialBound({m: c for m, c in rule.polynomial.terms.items() if m != kept})
                )
                added += self._apply(step, outside) * self._runs(instruction.block, cycle.loop)
        return entering + added

    def _unrolled(self, cycle: _Cycle, iterations: int) -> dict[Node, PolynomialBound]:
        """One sweep in the order of the program for each time that control can go back."""
        values = {**self._polynomials, **dict.fromkeys(cycle.nodes, ZERO)}
        for _ in range(iterations):
            for node in sorted(cycle.nodes, key=self._place):
                values[node] |= self._apply(self._rule(node) or MwpRule([]), values)
        return {node: values[node] for node in cycle.nodes}

    def _place(self, node: Node) -> tuple[int, float]:
        if isinstance(node, LargestStored):
            return self._cfg.rank[node.block], node.place - 0.5
        instruction = instruction_of(node)
        assert instruction is not None
        # An unsigned reading may be made from the signed one.
        return self._cfg.rank[instruction.block], self._cfg.index[instruction] + 0.25 * (node is not instruction)

    def _apply(self, rule: MwpRule, values: Mapping[Node, PolynomialBound]) -> PolynomialBound:
        if rule.polynomial is not None:
            return rule.polynomial.substitute(lambda variable: values[rule.operands[variable.rank]])
        largest = ZERO
        for node in rule.operands:
            largest |= values[node]
        return largest


def _kept_operand(rule: MwpRule, cycle: _Cycle | None) -> int | None:
    """The operand that is only added to, and is the only one on the cycle if there is a cycle."""
    assert rule.polynomial is not None
    terms = rule.polynomial.terms
    candidates = [index for index, node in enumerate(rule.operands) if not cycle or node in cycle.nodes]
    for index in candidates if not cycle or len(candidates) == 1 else ():
        alone = ((Quantity(index, ""), 1),)
        is_elsewhere = any(
            variable.rank == index for monomial in terms if monomial != alone for variable, _ in monomial
        )
        if terms.get(alone) == 1 and not is_elsewhere and rule.operands.count(rule.operands[index]) == 1:
            return index
    return None
