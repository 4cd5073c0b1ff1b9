"""Looks for a call from another file that shows an edit of C: a difference, or undefined behaviour that is gone."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

from burnish.ir.model import Function
from burnish.semantics.scenario import Ending
from burnish.semantics.scenario_printer import place
from burnish.verify.edits import aligned
from burnish.verify.frontend.c.lowering import STRICT, Reading
from burnish.verify.frontend.judging import functions_of
from burnish.verify.frontend.pairs import Pair
from burnish.verify.kernel.callees import Callees
from burnish.verify.testing.c_printer import cause
from burnish.verify.testing.comparison import Reason, Refutation
from burnish.verify.testing.directed import MOST_FUEL, DirectedSearch
from burnish.verify.testing.trials import Trials, is_testable
from burnish.verify.verdict import Assumptions

#: The target is read as compilers read it, so that no refutation rests on undefined behaviour that they tolerate.
_RELAXED = Reading(is_strict=False)
_MOST_ENTRIES, _MOST_RIVALS = 12, 3
#: The interpreter's steps in a search for a better counterexample, or for what a fix has mended.
_SHORT_WORK = 3000


class Witnesses:
    def __init__(self, pair: Pair, reading: Reading = _RELAXED) -> None:
        self._pair, self._reading = pair, reading
        self._changed = Callees(*functions_of(pair, reading)).differing()
        entries = [self._functions(name, reading) for name in pair.entries]
        # No caller is free to choose the arguments of `main`.
        entries = [each for each in entries if each[0].name != "main" or not each[0].arguments]
        entries = [each for each in entries if is_testable(*each, Assumptions(from_c=True))][:_MOST_ENTRIES]
        self._search = DirectedSearch(entries, self._changed) if entries and self._changed else None

    def _functions(self, name: str, reading: Reading) -> tuple[Function, Function]:
        return functions_of(replace(self._pair, source_name=name, target_name=name), reading)

    @property
    def is_edited(self) -> bool:
        return self._pair.source_name in self._changed

    @property
    def is_searched_elsewhere(self) -> bool:
        """Whether this is only a `static` caller of edited functions, whose own searches have passed through it."""
        modules = [each.module for each in functions_of(self._pair)]
        edited = (name for name in self._changed if all(name in each.functions for each in modules))
        is_entry = self._pair.source_name in self._pair.entries
        return not is_entry and not self.is_edited and any(modules[0].functions[name].is_definition for name in edited)

    def unreached(self) -> str | None:
        """The first edit that no run has come to."""
        return (
            min(map(place, self._search.unreached), key=lambda text: (len(text), text), default=None)
            if self._search
            else None
        )

    def refutations(self, work: int, attempts: int, deadline: float | None) -> Iterator[Refutation]:
        for name, inputs in self._search.suspects(work, attempts, deadline) if self._search else ():
            trials = Trials(self._functions(name, STRICT)[0], self._functions(name, self._reading)[1], MOST_FUEL)
            if found := trials.confirmed(inputs):
                found = trials.shrunk(inputs, found)
                is_own = name == self._pair.source_name
                if is_own or any(each.name == self._pair.source_name for each in found.executed):
                    yield found if is_own else replace(found, reason=f"{found.reason}, in a call through {name}")

    def refutation(self, work: int, attempts: int, deadline: float | None) -> Refutation | None:
        first = next(self.refutations(work, attempts, deadline), None)
        return first and self.plainest(first, attempts, deadline)

    def plainest(self, found: Refutation, attempts: int, deadline: float | None) -> Refutation:
        """An input on which both sides run to their end is the more convincing, so that is worth a little more work."""
        rivals = islice(self.refutations(_SHORT_WORK, attempts, deadline), _MOST_RIVALS)
        return next(filter(_is_plain, chain([found], rivals)), found)

    def is_only_cause(self, found: Refutation) -> bool:
        """Whether no other change lies on the way, to which the difference may be due."""
        others = Callees(found.source.function, found.target.function).differing() - self._changed
        return others.isdisjoint(getattr(each, "name", "") for ran in found.executed for each in (ran, *ran.users()))


def _is_plain(found: Refutation) -> bool:
    return found.source.behaviour.ending is Ending.RETURNS and found.target.behaviour.ending is not Ending.UNDEFINED


def removed_undefined_behaviour(pair: Pair, deadline: float | None) -> str | None:
    """For a target that is proved, where the source is undefined and it is not, and on which input."""
    old, new = functions_of(pair)
    if old is new or pair.source_name not in Callees(old, new).differing():
        return None
    edited = aligned(old, new).edited
    if not any(each.opcode == "icmp" if each.block.function is new else "nsw" in each.flags for each in edited):
        return None
    for found in Witnesses(pair.reversed(), STRICT).refutations(_SHORT_WORK, 1, deadline):
        behaviour, shown = found.target.behaviour, found.counterexample
        if found.difference.reason is Reason.UNDEFINED and behaviour.at and shown:
            given = [*(f"{name} = {value}" for name, value in shown.arguments.items()), *shown.memory]
            call = "" if found.source.function.name == new.name else f"in a call of {found.source.function.name} "
            return f"at {place(behaviour.at)} ({cause(behaviour)}), as {call}with {', '.join(given) or 'any input'}"
    return None
