"""Puts two encoded runs to the solver: is there any difference, and is there one that can be shown?"""

from functools import cached_property, partial

from burnish.smt.cegis import Cegis, ExistsForall
from burnish.smt.solver import Term
from burnish.verify import aliasing, foresight, padding, placement, replies
from burnish.verify.encoding.run import Run
from burnish.verify.refinement import Aim, Failure, Refinement


class Question:
    """Inputs on which a loop outlasts its unrolling are left out, unless a method says otherwise."""

    def __init__(self, source: Run, target: Run) -> None:
        self.source, self.target, self.world, self.alg = source, target, source.world, source.alg
        self.refinement = Refinement(source, target)
        self.failures = self.refinement.failures(Aim.PROOF)
        self.cut = self.alg.any(*source.cuts, *target.cuts)

    @cached_property
    def _source_rules(self) -> list[placement.Rule]:
        return list(placement.local_rules(self.source))

    @cached_property
    def _without_foresight(self) -> list[Term]:
        return list(foresight.rules(self.refinement))

    @cached_property
    def _target_rules(self) -> list[Term]:
        return [rule.holds for rule in placement.local_rules(self.target)]

    @cached_property
    def _conflicts(self) -> Term:
        return aliasing.conflicts(self.source)

    @cached_property
    def game(self) -> ExistsForall:
        probe = self.refinement.probe
        return replies.plan(self.source, self.target, (probe.block, probe.address), self._source_rules)

    def _goal(self, failure: Term, *excuses: Term) -> Term:
        """The source has no acceptable execution: what it chose is not allowed, or it is well defined and differs."""
        alg = self.alg
        allowed = alg.all(*(rule.holds for rule in self._source_rules if any(map(self._is_placed, rule.locals))))
        allowed = alg.all(allowed, *self._without_foresight)
        return alg.any(alg.not_(allowed), alg.all(failure, *map(alg.not_, (*self.source.faults, *excuses))))

    def _is_placed(self, number: int) -> bool:
        return self.source.locals[number].placement is not None

    def _search(self, goal: Term, facts: list[Term], wanted: list[Term] | None = None) -> Cegis:
        return Cegis(self.alg, self.game, goal, [*self._target_rules, *self.world.facts, *facts], wanted)

    def _any(self, failures: list[Failure]) -> Term:
        return self.alg.any(*(failure.condition for failure in failures))

    @property
    def has_details(self) -> bool:
        """Whether `any_difference` leaves something out unless asked for details."""
        return len(self.world.blocks) > 1 or self._conflicts != self.alg.false

    def any_difference(self, *given: Term, details: bool = False) -> Cegis:
        """If this finds nothing, the target refines the source.

        The details are that outside blocks do not overlap and that the source's aliasing claims hold. They are
        quadratic in size, and most proofs do without.
        """
        failure = self._any(self.failures)
        if not details:
            return self._search(self._goal(failure, self.cut), list(given))
        facts = [*given, *placement.outside_rules(self.world, tame=False)]
        return self._search(self._goal(failure, self.cut, self._conflicts), facts)

    def real_difference(self, *given: Term, as_c: bool = False) -> Cegis:
        """What this finds is clear of all that is modelled inexactly, as far as terms can say so.

        With `as_c`, nothing from outside is poison and the target loads no pointer as a number, since in C a copy
        neither spreads poison nor loses provenance. Nor does padding count.
        """
        failure = self._any(self.refinement.failures(Aim.COUNTEREXAMPLE))
        if as_c:
            failure = self.alg.all(failure, self.alg.not_(self._only_padding_differs()))
        tame = [*self.world.tame, *placement.outside_rules(self.world, tame=True)]
        unsettled = [*self.target.puns, *(each.byte.poison for each in self.world.sightings)] if as_c else []
        unsettled += [lane.poison for call in self.source.calls for lane in call.result if as_c]
        # A call that the target lacks decides the goal, but the source must also be seen to go right after it.
        tame += map(self.alg.not_, [*self.source.puns, *unsettled, *self.source.faults, self.cut])
        for run in (self.source, self.target) if as_c else ():
            tame += padding.clear_of_padding(run, self.refinement.probe)
        tame += [*placement.tame_rules(self.source), *placement.tame_rules(self.target)]
        return self._search(self._goal(failure, self.cut, self._conflicts), list(given), tame)

    def _only_padding_differs(self) -> Term:
        """Of the two results."""
        source, target, alg = self.source, self.target, self.alg
        if (
            not source.returned
            or not target.returned
            or (members := padding.result_without_padding(source)) is source.result
        ):
            return alg.false
        agree = partial(self.refinement.lanes, source.function.result_type)
        only_there = (
            agree(members, padding.result_without_padding(target)),
            alg.not_(agree(source.result, target.result)),
        )
        return alg.all(source.returned.guard, target.returned.guard, *only_there)

    def longer_run(self) -> Cegis:
        """If this finds nothing, the unrolling has covered every execution that matters."""
        return self._search(self._goal(self.alg.any(self.cut, self._any(self.failures))), [])

    def defined_run(self) -> Cegis:
        """If this finds nothing, the source always goes wrong."""
        return self._search(self._goal(self.alg.true), [])
