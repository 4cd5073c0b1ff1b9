"""Solver queries, in which all but a chosen part of the term graph is opaque."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypeAlias

from burnish.semantics import symbolic
from burnish.smt.bdd import Cond
from burnish.smt.solver import Answer, Budget, Term
from burnish.verify.kernel.terms.comparisons import Terms
from burnish.verify.kernel.terms.graph import linear_form
from burnish.verify.kernel.terms.nodes import Node, meaning, signed, weighted_sum
from burnish.workers.cpu_timeout import OutOfTime

#: The nodes that the solver sees, each with whether it is opened. One that is not is a bounded variable.
Seen: TypeAlias = Mapping[Node, int]


def _opened(seen: Seen) -> frozenset[Node]:
    return frozenset(node for node, is_open in seen.items() if is_open)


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

    def check(self, conditions: Iterable[Cond], seen: Seen, work: int | None) -> Answer:
        """Whether the conditions can all hold. Floating point is exact only where the work has no limit."""
        key = frozenset(conditions), _opened(seen), work is None
        answer, spent = self._answers.get(key, (Answer.UNKNOWN, -1))
        if answer is Answer.UNKNOWN and spent < (work or 0):
            translation = _Translation(self._algebra, self.terms, seen, exact_floats=work is None)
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

    def sift(self, conditions: Iterable[Cond], seen: Seen, claims: list[Cond], work: int) -> dict[Cond, Answer]:
        """For each claim, whether it can fail while the conditions hold. One model may answer for many."""
        premises = frozenset(conditions)
        answers = self._sifted.setdefault((premises, _opened(seen)), {})
        if all(claim in answers for claim in claims):
            return answers
        translation = _Translation(self._algebra, self.terms, seen, exact_floats=False)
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
    def __init__(self, algebra: symbolic.Terms, terms: Terms, seen: Seen, exact_floats: bool) -> None:
        self._alg, self._terms, self._seen, self._exact_floats = algebra, terms, seen, exact_floats
        self._done: dict[Node | Cond, Term] = {terms.true: algebra.true, terms.false: algebra.false}
        self.constraints: list[Term] = []
        #: The open sums of several terms, by their first.
        self._sums: dict[Node, list[Node]] = defaultdict(list)
        #: The open `inside` atoms, by the bounds of their object.
        self._spans: dict[tuple[Node, ...], list[Node]] = defaultdict(list)
        for node in (node for node, depth in seen.items() if depth):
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
        if is_variable or not (node.is_constant or self._seen.get(node)):
            return alg.variable("", node.bits) if node.bits else alg.condition("")
        if node.kind == "sum" and (part := self._seen_part(node)):
            return self._sum_around(node, *part)
        if node.kind == "eq":
            difference = self._terms.scaled_sum(node.operands[0], node.operands[1], -1)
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
        rest, constant = linear_form(self._terms.scaled_sum(total, part, -factor))
        summands = [(coefficient, self.term(each)) for each, coefficient in (*rest.items(), (part, factor))]
        return weighted_sum(self._alg, summands, constant, total.bits)

    def _relate_to_base(self, atom: Node, holds: Term) -> None:
        """State as a bound on `i` that `p + i` is inside an object, where `p` is. The solver is slow to see that."""
        alg, summands = self._alg, set(linear_form(atom.operands[2])[0])
        bases = (each for each in self._spans[atom.operands[:2]] if set(linear_form(each.operands[2])[0]) < summands)
        if (base := min(bases, key=lambda each: each.number, default=None)) is None:
            return
        start, end, origin = map(self.term, base.operands)
        index = self._sum(self._terms.scaled_sum(atom.operands[2], base.operands[2], -1))
        least, most = alg.sub(start, origin), alg.sub(end, origin)
        is_within = alg.not_(alg.any(alg.slt(index, least), alg.slt(most, index)))
        is_around_zero = alg.all(alg.slt(least, alg.like(least, 1)), alg.not_(alg.negative(most)))
        lemma = alg.all(
            is_around_zero, alg.ne(least, alg.signed_min(least)), alg.branch(holds, is_within, alg.not_(is_within))
        )
        self.constraints.append(alg.any(alg.not_(self.term(base)), alg.negative(alg.sub(end, start)), lemma))

    def _sum(self, total: Node) -> Term:
        """Of a sum that need not be in view."""
        if total.kind != "sum" or self._seen.get(total):
            return self.term(total)
        return meaning(self._alg, total, [self.term(each) for each in total.operands], self.condition)

    def _constrain(self, node: Node, term: Term) -> None:
        alg, terms, is_open = self._alg, self._terms, self._seen.get(node)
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
