"""Whether a loss can happen again in the same process.

    if (load(path) < 0) return 1;       // in main: what load loses on its way to -1 is lost once

The search goes on in each caller, with the result of the path that lost the block, until the process ends.
"""

from collections.abc import Callable
from functools import cache, cached_property
from typing import NamedTuple

from burnish.analysis.command_line import is_option_loop, reads_an_option
from burnish.analysis.heap.bodies import Body
from burnish.analysis.heap.ownership import Ending
from burnish.analysis.heap.path_facts import ANY, Range
from burnish.analysis.heap.search import Search
from burnish.analysis.heap.summaries import Summaries, outcome_of
from burnish.ir.graph import reachable
from burnish.ir.model import Function, Instruction
from burnish.semantics.libcall_types import Termination
from burnish.semantics.libcalls import library_function

_EXITS = frozenset(["exit", "_exit", "_Exit", "quick_exit", "err", "errx", "verr", "verrx"])


class _Return(NamedTuple):
    function: Function
    result: Range


class _Sequel(NamedTuple):
    """What the callers do after a return."""

    callees: set[Function | None]
    returns: set[_Return]


class Recurrence:
    def __init__(self, summaries: Summaries) -> None:
        self._graph, self._summaries = summaries.graph, summaries
        self._sequel, self._is_last = cache(self._find_sequel), cache(self._find_is_last)

    def may_recur(self, body: Body, allocation: Instruction, loss: Ending) -> bool:
        """Once for each option counts as once."""
        if loss.at.opcode == "ret":
            return not self._is_last(_Return(body.function, outcome_of(body, loss).result))
        loop = body.cfg.loop_of.get(allocation.block)
        is_repeated = (loop.parent or not is_option_loop(loop)) if loop else allocation in body.repeated
        return bool(is_repeated) or not self._is_last(_Return(body.function, ANY))

    def _find_is_last(self, start: _Return) -> bool:
        """Whether no call of the function can follow."""
        leading_back = reachable([start.function], self._summaries.callers)
        pending, seen = [start], {start}
        while pending:
            sequel = self._sequel(pending.pop())
            if sequel is None or not sequel.callees.isdisjoint(leading_back):
                return False
            pending += sequel.returns - seen
            seen |= sequel.returns
        return True

    def _find_sequel(self, returned: _Return) -> _Sequel | None:
        """None if code that is not seen may run next."""
        sequel = _Sequel(set(), set())
        if self._has_unseen_callers(returned.function):
            return None
        for site in self._summaries.sites.get(returned.function, ()):
            body = self._summaries.body(site.block.function)
            search, known = Search(body, self._summaries), self._summaries.known_at(body, site) or {}
            endings = search.returns({**known, body.facts.key(site): returned.result}, site)
            if search.gave_up or any(map(self._jumps_away, search.calls_met)):
                return None
            sequel.callees.update(map(self._graph.callee, search.calls_met))
            sequel.returns.update(_Return(body.function, outcome_of(body, each).result) for each in endings)
        return sequel

    def _has_unseen_callers(self, function: Function) -> bool:
        """What a file without `main` exports may be a library's."""
        if function.name == "main":
            return False
        is_offered = not function.is_local and "main" not in function.module.functions
        is_library = is_offered and function not in self._of_a_program
        return is_library or function not in self._summaries.sites or self._graph.is_address_taken(function)

    def _jumps_away(self, call: Instruction) -> bool:
        return self._is_jump(call) or self._graph.callee(call) in self._jumping

    def _is_jump(self, call: Instruction) -> bool:
        """As `longjmp` is: it neither returns nor is known to end the process."""
        instructions = call.block.instructions
        if instructions[-1].opcode != "unreachable" or instructions[-2] is not call or self._graph.callee(call):
            return False
        row = library_function(call)
        return call.callee not in _EXITS and (row is None or row.termination is not Termination.ABORTS)

    @cached_property
    def _jumping(self) -> set[Function]:
        return self._leading_to(self._is_jump)

    @cached_property
    def _of_a_program(self) -> set[Function]:
        """A library neither exits nor reads options."""
        return self._leading_to(lambda call: call.callee in _EXITS or reads_an_option(call))

    def _leading_to(self, is_wanted: Callable[[Instruction], bool]) -> set[Function]:
        callers = {call.block.function for call in self._summaries.calls() if is_wanted(call)}
        return reachable(callers, self._summaries.callers)
