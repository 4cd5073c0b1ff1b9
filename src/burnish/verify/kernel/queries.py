"""Solver queries, in which all but a chosen part of the term graph is opaque."""

import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from burnish.semantics import symbolic
from burnish.smt.bdd import Cond
from burnish.smt.solver import Answer, Budget, Term
from burnish.verify.kernel.terms.comparisons import Terms
from burnish.verify.kernel.terms.graph import linear_form
from burnish.verify.kernel.terms.nodes import Node, meaning, signed, weighted_sum
from burnish.workers.cpu_timeout import OutOfTime

_DEFINITION_DEPTH = 8


def _below(node: Node, levels: int) -> int:
    """The levels that are left for its parts. Changes of width are free, so that they do not hide their operands."""
    return levels - (node.kind not in ("zext", "sext", "extract"))


@dataclass
class View:
    """The part of the graph that the solver sees. A node that is seen but not opened is a bounded variable."""

    terms: Terms
    #: Whether unknowns are opened too: to their definitions, and as functions of their operands.
    unfolds: bool = False
    #: Whether only choices and comparisons are opened, and no arithmetic.
    is_skeleton: bool = False
    opens_seams: bool = False
    #: For each node that is seen, how many levels below it are opened.
    depths: dict[Node, int] = field(default_factory=dict)
    leaves: int = 0
    _addresses: set[Node] = field(default_factory=set)

    def open(self, node: Node, depth: int) -> None:
        is_closed = not self.unfolds or (node in self.terms.seams and not self.opens_seams)
        if (node.kind == "unknown" and is_closed) or (self.is_skeleton and node.bits and node.kind != "cases"):
            depth = 0
        if node.is_constant or self.depths.get(node, -1) >= depth:
            return
        self.depths[node] = depth
        self.leaves |= node.leaves
        if node in self.terms.axioms:
            self.open_all(self.terms.axioms[node].atoms(), 2)
        if depth:
            self.open_all(node.parts, _below(node, depth))
            if node in self.terms.definitions:
                self._addresses.update(self._address(node))
                self.open(self.terms.definitions[node](), depth - 1)

    def open_all(self, nodes: Iterable[Node], depth: int) -> None:
        for node in nodes:
            self.open(node, depth)

    def covers(self, node: Node, reach: int) -> bool:
        """Whether `node` is made of what is seen, within `reach` levels."""
        if node.is_constant or node in self.depths:
            return True
        if not reach or node.kind == "unknown":
            return False
        return all(self.covers(part, _below(node, reach)) for part in node.parts)

    def touches(self, node: Node, reach: int) -> bool:
        if node in self.depths:
            return True
        if node.kind == "unknown":
            return self.unfolds and node in self.terms.definitions and any(map(self._may_be_seen, self._address(node)))
        if not reach or not (self.unfolds or node.leaves & self.leaves):
            return False
        return any(self.touches(part, _below(node, reach)) for part in node.operands)

    def _address(self, read: Node) -> tuple[Node, ...]:
        return self.terms.sampled.get(read, read).operands[-1:]

    def _may_be_seen(self, address: Node) -> bool:
        """Whether a read is at an address like one that is seen."""
        given = (other for other in self._addresses if other.leaves != address.leaves)
        return address in self._addresses or any(
            not other.leaves & ~address.leaves and linear_form(other)[1] == linear_form(address)[1] for other in given
        )

    def attach(self, node: Node, reach: int) -> None:
        """Open `node` down to what is already seen, and by at most `reach` levels."""
        if node.is_constant or (node.bits and node in self.depths):
            return
        if node.kind == "unknown" or not reach:
            self.open(node, _DEFINITION_DEPTH if reach and self.unfolds else 0)
            return
        self.depths[node] = max(self.depths.get(node, 0), 1)
        self.leaves |= node.leaves
        for part in node.parts:
            self.attach(part, _below(node, reach))

    @property
    def opened(self) -> frozenset[Node]:
        return frozenset(node for node, depth in self.depths.items() if depth)


class Queries:
    """Remembers its answers, since each round of a proof asks most of the last round's questions again."""

    def __init__(self, terms: Terms, deadline: float | None, log: Path | None) -> None:
        """`deadline` is on the clock of `time.process_time`. Each query is written to a file in the folder `log`."""
        self.terms, self.deadline, self.log = terms, deadline, log
        self._algebra = symbolic.Terms()
        self._answers: dict[tuple[frozenset[Cond], frozenset[Node], bool], tuple[Answer, int]] = {}
        self._sifted: dict[tuple[frozenset[Cond], frozenset[Node]], dict[Cond, Answer]] = {}

    def check_time(self) -> None:
        if self.deadline is not None and time.process_time() > self.deadline:
            raise OutOfTime

    def check(self, conditions: Iterable[Cond], view: View, work: int | None) -> Answer:
        """Whether the conditions can all hold. Floating point is exact only where the work has no limit."""
        key = frozenset(conditions), view.opened, work is None
        answer, spent = self._answers.get(key, (Answer.UNKNOWN, -1))
        if answer is Answer.UNKNOWN and spent < (work or 0):
            translation = _Translation(self._algebra, view, exact_floats=work is None)
            formulas = [translation.condition(part) for part in sorted(key[0], key=lambda part: part.number)]
            # Reassociating sums costs more than it saves, unless there are products to be taken apart.
            normalises = work is None or any(node.kind == "mul" for node in key[1])
            solver = self._algebra.solver(produce_models=False, pp_normalize=normalises)
            solver.add(*formulas, *translation.constraints)
            answer = solver.check(budget=Budget(work, self.deadline))
            solver.write(self.log, answer)
            self._answers[key] = answer, work or 0
            self.check_time()
        return answer

    def sift(self, conditions: Iterable[Cond], view: View, claims: list[Cond], work: int) -> dict[Cond, Answer]:
        """For each claim, whether it can fail while the conditions hold. One model may answer for many."""
        premises = frozenset(conditions)
        answers = self._sifted.setdefault((premises, view.opened), {})
        if all(claim in answers for claim in claims):
            return answers
        translation = _Translation(self._algebra, view, exact_floats=False)
        formulas = [translation.condition(part) for part in sorted(premises, key=lambda part: part.number)]
        failures = {claim: translation.condition(~claim) for claim in claims if claim not in answers}
        solver = self._algebra.solver(pp_normalize=False)
        solver.add(*formulas, *translation.constraints)
        for claim, failure in failures.items():
            if claim not in answers:
                answers[claim] = solver.check(failure, budget=Budget(work, self.deadline))
                solver.write(self.log, answers[claim], failure)
                self.check_time()
                if answers[claim] is Answer.SAT:
                    rest = [other for other in failures if other not in answers]
                    answers |= {other: Answer.SAT for other in rest if solver.value(failures[other])}
        return answers


class _Translation:
    def __init__(self, algebra: symbolic.Terms, view: View, exact_floats: bool) -> None:
        self._alg, self._view, self._exact_floats = algebra, view, exact_floats
        self._done: dict[Node | Cond, Term] = {view.terms.true: algebra.true, view.terms.false: algebra.false}
        self.constraints: list[Term] = []
        #: The open sums of several terms, by their first.
        self._sums: dict[Node, list[Node]] = defaultdict(list)
        #: The open `inside` atoms, by the bounds of their object.
        self._spans: dict[tuple[Node, ...], list[Node]] = defaultdict(list)
        for node in (node for node, depth in view.depths.items() if depth):
            if node.kind == "sum" and len(node.operands) > 1:
                self._sums[node.operands[0]].append(node)
            elif node.kind == "inside":
                self._spans[node.operands[:2]].append(node)

    def condition(self, part: Cond) -> Term:
        if part not in self._done:
            self._done[part] = self._alg.ite(self.term(part.atom), self.condition(part.high), self.condition(part.low))
        return self._done[part]

    def term(self, node: Node) -> Term:
        if node not in self._done:
            term = self._translate(node)
            if node not in self._done:
                self._done[node] = term
                self._constrain(node, term)
        return self._done[node]

    def _translate(self, node: Node) -> Term:
        alg = self._alg
        is_variable = node.kind == "unknown" and not node.operands
        if is_variable or not (node.is_constant or self._view.depths.get(node)):
            return alg.variable("", node.bits) if node.bits else alg.condition("")
        if node.kind == "sum" and (part := self._seen_part(node)):
            return self._sum_around(node, *part)
        if node.kind == "eq":
            difference = self._view.terms.scaled_sum(node.operands[0], node.operands[1], -1)
            part = self._seen_part(difference) if difference.kind == "sum" else None
            if part and not any(set(part[0].operands) <= set(side.operands) for side in node.operands):
                return alg.equals(self._sum_around(difference, *part), 0)
        operands = [self.term(operand) for operand in node.operands]
        if node.kind == "unknown" or (node.kind == "arithmetic" and not self._exact_floats):
            return alg.opaque(repr(node.data), node.bits, *operands)
        return meaning(alg, node, operands, self.condition)

    def _seen_part(self, total: Node) -> tuple[Node, int] | None:
        """The longest other sum in view of which `total` contains a multiple, and that factor.

        The solver is slow to find that `p + i + k` has to do with `i + k`, unless the one is built from the other.
        """
        coefficients, found = linear_form(total)[0], []
        for part in (part for operand in total.operands for part in self._sums[operand]):
            factor = coefficients[part.operands[0]] * signed(part.data[0], part.bits)
            pairs = zip(part.operands, part.data, strict=False)
            is_within = all((coefficients.get(term, 0) - factor * each) % (1 << part.bits) == 0 for term, each in pairs)
            if is_within and (len(part.operands), part.number) < (len(total.operands), total.number):
                found.append((part, factor))
        return max(found, key=lambda each: (len(each[0].operands), -each[0].number), default=None)

    def _sum_around(self, total: Node, part: Node, factor: int) -> Term:
        rest, constant = linear_form(self._view.terms.scaled_sum(total, part, -factor))
        summands = [(coefficient, self.term(each)) for each, coefficient in (*rest.items(), (part, factor))]
        return weighted_sum(self._alg, summands, constant, total.bits)

    def _relate_to_base(self, atom: Node, holds: Term) -> None:
        """State as a bound on `i` that `p + i` is inside an object, where `p` is. The solver is slow to see that."""
        alg, summands = self._alg, set(linear_form(atom.operands[2])[0])
        bases = (each for each in self._spans[atom.operands[:2]] if set(linear_form(each.operands[2])[0]) < summands)
        if (base := min(bases, key=lambda each: each.number, default=None)) is None:
            return
        start, end, origin = map(self.term, base.operands)
        index = self._sum(self._view.terms.scaled_sum(atom.operands[2], base.operands[2], -1))
        least, most = alg.sub(start, origin), alg.sub(end, origin)
        is_within = alg.not_(alg.any(alg.slt(index, least), alg.slt(most, index)))
        is_around_zero = alg.all(alg.slt(least, alg.like(least, 1)), alg.not_(alg.negative(most)))
        lemma = alg.all(
            is_around_zero, alg.ne(least, alg.signed_min(least)), alg.branch(holds, is_within, alg.not_(is_within))
        )
        self.constraints.append(alg.any(alg.not_(self.term(base)), alg.negative(alg.sub(end, start)), lemma))

    def _sum(self, total: Node) -> Term:
        """Of a sum that need not be in view."""
        if total.kind != "sum" or self._view.depths.get(total):
            return self.term(total)
        return meaning(self._alg, total, [self.term(each) for each in total.operands], self.condition)

    def _constrain(self, node: Node, term: Term) -> None:
        alg, terms, is_open = self._alg, self._view.terms, self._view.depths.get(node)
        if node in terms.axioms:
            self.constraints.append(self.condition(terms.axioms[node]))
        if is_open and node.kind == "inside":
            self._relate_to_base(node, term)
        if is_open and node in terms.definitions:
            self.constraints.append(alg.eq(term, self.term(terms.definitions[node]())))
        if not node.bits or node.is_constant or (is_open and node.kind != "unknown"):
            return
        if node.least:
            self.constraints.append(alg.not_(alg.ult(term, alg.like(term, node.least))))
        if node.most < node.ones:
            self.constraints.append(alg.not_(alg.ult(alg.like(term, node.most), term)))
        if node.ones.bit_count() < node.bits:
            self.constraints.append(alg.equals(alg.and_(term, alg.like(term, ~node.ones)), 0))
