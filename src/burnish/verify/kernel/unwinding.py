"""Exceptions: `invoke`, landing pads and `resume`. Whether a call unwinds, and what it throws, is its event's outcome.

A plain call that unwinds is taken to `resume` at once, so it can be compared with an `invoke` that only cleans up.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile

from burnish.ir.fingerprint import symbols_in
from burnish.ir.model import Instruction
from burnish.ir.types import I32, PTR, VOID, Type, literal_struct
from burnish.semantics.effects import call_attributes
from burnish.semantics.table import Lane
from burnish.smt.bdd import Cond
from burnish.verify.kernel.events import RESUME, EventExecutor, Reach
from burnish.verify.kernel.run import State
from burnish.verify.kernel.terms.nodes import Cells, Node

_EXCEPTION = literal_struct(PTR, I32)
_CATCH_ALL = "catch ptr null"


def _personality(pad: Instruction) -> str:
    return pad.block.function.suffix.partition("personality ")[2].partition(" !")[0]


def _clauses(pad: Instruction) -> tuple[str, ...]:
    """Its catches and filters, without those that can never be reached. In C++, a null type catches everything."""
    clauses = [each.strip() for each in re.findall(r"(?:catch|filter) .*?(?= catch | filter |$)", pad.detail)]
    if _CATCH_ALL in clauses and "@__gxx_personality_v0" in _personality(pad):
        clauses = [*takewhile(_CATCH_ALL.__ne__, clauses), "everything"]
    return tuple(dict.fromkeys(clauses))


@lru_cache(maxsize=1 << 12)
def _resume_after(call: Instruction) -> Instruction:
    """The same in every run, so that its event keeps its number."""
    resume = Instruction("resume", VOID, [])
    resume.block = call.block
    return resume


class UnwindingExecutor(EventExecutor):
    #: The states in which the `invoke` that is running enters its landing pad.
    landings: Sequence[State] = ()

    def unwind(self, call: Instruction, unwinds: Cond) -> None:
        state = self.state
        self.state = state.under(state.guard & unwinds)
        if "nounwind" in call_attributes(call):
            self.require(self.terms.false, "a nounwind call may unwind")
        else:
            if call.opcode == "invoke":
                pad = call.targets[1]
                lands = self._lands(pad.instructions[len(pad.phis)])
                self.landings = [*self.landings, self.state.under(self.state.guard & lands)]
                self.state = self.state.under(self.state.guard & ~lands)
            self.resume_unwinding(_resume_after(call), _EXCEPTION, self._exception(_EXCEPTION, ()))
        self.state = state.under(state.guard & ~unwinds)

    def _lands(self, pad: Instruction) -> Cond:
        """Even a cleanup may be skipped, where no caller has a handler."""
        terms, clauses = self.terms, _clauses(pad) if pad.opcode == "landingpad" else ("everything",)
        if "everything" in clauses:
            return terms.true
        reasons = [self._selector(pad)] * bool(clauses) + [(_personality(pad),)] * pad.detail.startswith("cleanup")
        return terms.where(self.state.last, lambda last: terms.any(*(terms.flag(("lands", r), last) for r in reasons)))

    def _selector(self, pad: Instruction) -> tuple[str | Node, ...]:
        """All that decides which clause matches."""
        module, clauses = self.side.function.module, _clauses(pad)
        types = (self.objects.symbol(module, name) for clause in clauses for name in symbols_in(clause))
        return (_personality(pad), *clauses, *types) if clauses else ()

    def landing_pad(self, pad: Instruction) -> Cells:
        return self._exception(pad.type, self._selector(pad))

    def _exception(self, type: Type, selector: tuple[str | Node, ...]) -> Cells:
        """What the last event threw. Only the lanes after its address depend on the clauses."""

        def thrown_by(event: Node) -> Cells:
            plain, selected = (
                self.context.unknown_cells(("exception", key), type, self.objects.any_object, False, event)
                for key in ((), selector)
            )
            return tuple(Lane(cell.value, self.terms.false) for cell in (*plain[:1], *selected[1:]))

        tests, events = zip(*self.terms.arms(self.state.last), strict=True)
        return self.context.choose(list(tests), list(map(thrown_by, events)))

    def resume_unwinding(self, resume: Instruction, type: Type, exception: Cells) -> None:
        if not self.state.guard.never:
            self.require(self.terms.truth("nounwind" not in self.side.function.attributes), "the function may unwind")
            self.event((*RESUME, type), resume, [exception], Reach())
