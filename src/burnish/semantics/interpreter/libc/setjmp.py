"""<setjmp.h>. Tier 1 makes the place after each `setjmp` an entry point of its function."""

from typing import NamedTuple

from burnish.ir.types import PTR
from burnish.semantics.interpreter.data import Allocation, Datum, Pointer, Storage
from burnish.semantics.interpreter.exceptions import Undefined
from burnish.semantics.interpreter.libc.calls import Call, Library, model
from burnish.semantics.interpreter.libc.signals import Signals


class LongJump(Exception):
    """The running function whose `frame` this is catches it."""

    def __init__(self, frame: object, entry: int, value: int) -> None:
        super().__init__()
        self.frame, self.entry, self.value = frame, entry, value


class _Landing(NamedTuple):
    frame: object
    entry: int
    #: The function's variables that were in scope.
    variables: list[Allocation]
    #: The signal mask, if it was saved.
    blocked: frozenset[int] | None


class Landings:
    def __init__(self, library: Library) -> None:
        self._machine, self._signals = library.machine, library.state(Signals)
        self.marked: dict[Allocation, _Landing] = {}

    def mark(self, buffer: Datum, frame: object, entry: int, base: int, saves_mask: Datum = 0) -> int:
        """`setjmp`. The buffer gets a pointer to a block on the stack, which dies with the function.

        The function's own blocks start at `base` on the stack.
        """
        machine, own = self._machine, self._machine.stack[base:]
        variables = [block for block in own if block.is_live and block not in self.marked]
        landing = _Landing(frame, entry, variables, self._signals.blocked if saves_mask else None)
        # A loop makes the same landing again and again, and must not fill the stack.
        token = next((block for block in own if self.marked.get(block) == landing), None)
        if token is None:
            token = machine.memory.allocate(Storage.STACK, "the state that setjmp saved", 0, 1)
            machine.stack.append(token)
            self.marked[token] = landing
        machine.typed.store(PTR, (token, 0), buffer)
        return 0


@model("longjmp", "_longjmp", "siglongjmp")
def longjmp(call: Call, buffer: Pointer, value: int) -> None:
    token, marked = call.load(PTR, buffer)[0], call.state(Landings).marked
    landing = marked.get(token)
    if landing is None:
        raise Undefined("longjmp is given a buffer that setjmp has not filled")
    if not token.is_live:
        raise Undefined("longjmp goes to a function that has returned")
    # The function's later calls of setjmp stay valid.
    stack = call.machine.stack
    height = stack.index(token) + 1
    while height < len(stack) and stack[height] in marked and marked[stack[height]].frame is landing.frame:
        height += 1
    call.machine.pop_to(height)
    # Like `goto`, it may enter a block that was left, whose variables then exist anew.
    for variable in landing.variables:
        if not variable.is_live:
            variable.begin()
    if landing.blocked is not None:
        call.state(Signals).blocked = landing.blocked
    raise LongJump(landing.frame, landing.entry, value or 1)
