"""Skolem terms for the exists-forall query: guesses which of the target's choices each of the source's should copy.

Each reading of undef reaches an observer along a path of uses, so the readings form a tree on each side. The two trees
are walked together from the root: a source value that equals a target value on sample inputs takes over its readings.
"""

import random
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence

from burnish.ir.model import Instruction
from burnish.smt.cegis import SkolemTerms
from burnish.smt.solver import Answer, Budget, Term
from burnish.verify.kernel.quantified import Formula, Variable
from burnish.verify.kernel.terms.nodes import Node
from burnish.verify.kernel.undef import Use
from burnish.verify.search.samples import Samples

#: How many terms are tried for one choice.
_MOST_CANDIDATES = 12
_ESCAPE_SAMPLES = 4
_ESCAPE_WORK = 1000


def skolem_terms(formula: Formula) -> tuple[list[SkolemTerms], Mapping[Term, Sequence[Term]]]:
    # Translating these may add to the variables.
    returns_poison(formula)
    for node, choice in formula.run.choices.items():
        if choice.reason == "freeze" and node in formula.done:
            formula.of(choice.varied)
    alg, choices = formula.alg, [each for each in formula.variables if each.is_source]
    likely = _Pairing(formula).peers(choices)
    first = {each.term: likely[each][0] if likely[each] else alg.like(each.term, 0) for each in choices}
    _follow_moved_freezes(formula, likely, first)
    instantiations = [SkolemTerms(first)]
    free = [each for each in choices if _is_free(formula, each)]
    # Two readings of one value are compared only to see whether it is undef, so the source does best if they differ.
    if any(_is_again(each) for each in choices):
        apart = {each.term: alg.like(each.term, -_is_again(each)) for each in free if not each.is_frozen}
        instantiations[:0] = [SkolemTerms(first | apart)] if apart else []
    if free and (escape := _escape(formula, free, first)):
        instantiations.insert(0, escape)
    values = [term for part, (term, _) in reversed(formula.done.items()) if isinstance(part, Node) and part.bits]
    values = [term for term in dict.fromkeys(alg.substitute(values, first)) if not term.is_value()] if free else []
    candidates = {each.term: likely[each] for each in choices}
    for each in free:
        others = [term for term in values if term.sort() == each.term.sort()][:_MOST_CANDIDATES]
        candidates[each.term] = list(dict.fromkeys([first[each.term], *likely[each], *others]))
    return instantiations, candidates


def returns_poison(formula: Formula) -> Term:
    """That each lane of the source's result is. As a decision diagram this would be exponential in the lanes."""
    return formula.alg.any(*(formula.alg.all(*map(formula.of, each)) for each in formula.run.returned_poison))


def _is_again(variable: Variable) -> bool:
    return any(use.operand < 0 for use in variable.path)


def _is_free(formula: Formula, choice: Variable) -> bool:
    """Whether it may be any value, and not only a reading of an input."""
    return formula.run.context.undef.is_constant(choice.origin) if isinstance(choice.origin, Node) else not choice.path


class _Pairing:
    def __init__(self, formula: Formula) -> None:
        undef = formula.run.context.undef
        self._inputs, self._observed, samples = formula.inputs_by_origin(), formula.observed, Samples(undef)
        #: What each use saw on the sample inputs.
        self._seen: dict[Use, Hashable] = {}
        for node, use in undef.readings.values():
            if use and (node.bits > 1 or use not in self._seen):
                self._seen[use] = node.bits, samples.of(node)
        self._results = {item: samples.of(node) for item, node in formula.run.results.items() if node.kind != "pointer"}

    def peers(self, choices: list[Variable]) -> dict[Variable, list[Term]]:
        """For each choice, the target's variables that have its origin, the likeliest first."""
        likely, alike = {}, defaultdict[Hashable, list[Variable]](list)
        for choice in sorted(choices, key=_order):
            alike[choice.origin, _route(choice)].append(choice)
        for choice in choices:
            peers = self._eligible(choice)
            if len(peers) > 1:
                partner = self._partner(choice, [p for p in peers if _is_tested(p) == _is_tested(choice)] or peers)
                # A route repeats in each iteration of a loop, and where an instruction has one operand twice.
                repeats = sorted((peer for peer in peers if _route(peer) == _route(partner)), key=_order)
                twins = alike[choice.origin, _route(choice)]
                partner = repeats[twins.index(choice) * len(repeats) // max(len(twins), len(repeats))]
                peers.sort(key=lambda peer: (peer is not partner, -len(set(peer.path) & set(partner.path))))
            likely[choice] = [peer.term for peer in peers[:_MOST_CANDIDATES]]
        return likely

    def _eligible(self, choice: Variable) -> list[Variable]:
        """It is no use to copy a reading on which nothing depends."""
        inputs = (each for each in self._inputs[choice.origin] if each.term.sort() == choice.term.sort())
        peers = [each for each in inputs if each.is_frozen >= choice.is_frozen]
        if choice.is_frozen:
            return peers
        used = [each for each in peers if each in self._observed or (each.is_frozen and each.path)]
        return used if used and choice in self._observed else peers[:1]

    def _partner(self, choice: Variable, peers: list[Variable]) -> Variable:
        depth = 0
        for use in reversed(choice.path):
            # The nearest readings of an equal value, each named by its path from the root.
            found = {}
            for path in (peer.path[::-1] for peer in peers):
                at = next((at for at in range(depth, len(path)) if self._carry_equals(use, path[at])), None)
                if at is not None:
                    found[path[: at + 1]] = self._likeness(use, path[at]), -at
            if found:
                best = max(found, key=found.__getitem__)
                peers, depth = [peer for peer in peers if peer.path[::-1][: len(best)] == best], len(best)
        return min(peers, key=lambda peer: (_is_again(peer) != _is_again(choice), len(peer.path)))

    def _carry_equals(self, source: Use, target: Use) -> bool:
        return (source.operand < 0) == (target.operand < 0) and self._seen.get(source) == self._seen.get(target)

    def _likeness(self, source: Use, target: Use) -> int:
        if source.user is None or target.user is None:
            return 0
        same_result = self._results.get(source.user) == self._results.get(target.user)
        same_role = _is_test(source.user) == _is_test(target.user)
        return (
            8 * same_result
            + 4 * same_role
            + 2 * (source.user.opcode == target.user.opcode)
            + (source.operand == target.operand)
        )


def _order(variable: Variable) -> list[int]:
    return [use.number for use in reversed(variable.path)]


def _is_tested(variable: Variable) -> bool:
    return any(use.user and _is_test(use.user) for use in variable.path)


def _route(variable: Variable) -> tuple[tuple[Instruction | None, int], ...]:
    return tuple((use.user, use.operand) for use in variable.path)


def _is_test(instruction: Instruction) -> bool:
    return instruction.opcode in ("icmp", "fcmp")


def _follow_moved_freezes(formula: Formula, likely: dict[Variable, list[Term]], first: dict[Term, Term]) -> None:
    """Where the target freezes an operand and the source the result, the source picks what that operand gives."""
    alg, by_term = formula.alg, {each.term: each for each in formula.variables}
    freezes = [
        (formula.of(node), each)
        for node, each in formula.run.choices.items()
        if each.reason == "freeze" and node in formula.done and each.varied in formula.done
    ]
    frozen = {formula.of(each.varied): term for term, each in freezes if not each.is_source}
    for term, choice in (pair for pair in freezes if pair[1].is_source and frozen):
        own = alg.substitute([formula.of(choice.varied)], first)[0]
        moved = frozen[own] if own in frozen else alg.substitute([own], frozen)[0]
        if moved != own:
            first[term] = moved
            likely[by_term[term]].insert(0, moved)


def _escape(formula: Formula, free: list[Variable], first: dict[Term, Term]) -> SkolemTerms | None:
    """Constants that give the source undefined behaviour or a poison result on a few inputs, and so perhaps on all."""
    alg, generator, run = formula.alg, random.Random(0), formula.run
    if run.accesses:
        return None
    own = {each.term for each in free}
    excused = alg.any(formula.failure(run.facts.assumptions), returns_poison(formula))
    excused = alg.substitute([excused], {choice: term for choice, term in first.items() if choice not in own})[0]
    if alg.substitute([excused], {choice: alg.like(choice, 0) for choice in own})[0] == excused:
        return None
    solver, inputs = alg.solver(), [each.term for each in formula.variables if not each.is_source]
    for _ in range(_ESCAPE_SAMPLES):
        values = {each: alg.like(each, _sample(generator, alg.bits(each))) for each in inputs}
        solver.add(*alg.substitute([excused], values))
    if solver.check(budget=Budget(_ESCAPE_WORK)) is not Answer.SAT:
        return None
    return SkolemTerms(first | {choice: solver.model_term(choice) for choice in own})


def _sample(generator: random.Random, bits: int) -> int:
    """Small numbers come up as often as large ones, so that comparisons go both ways. A flag of poison is clear."""
    magnitude = generator.getrandbits(generator.choice([min(bits, 3), min(bits, 7), bits, bits])) if bits > 1 else 0
    return -magnitude if generator.random() < 0.25 else magnitude
