"""<setjmp.h>. Tier 1 makes the place after each `setjmp` an entry point of its function."""

from typing import NamedTuple

from burnish.ir.types import PTR
from burnish.semantics.interpreter.data import Allocation, Datum, Pointer, Storage
from burnish.semantics.interpreter.exceptions import Undefined
from burnish.semantics.interpreter.libc.calls import Call, Library, model


class LongJump(Exception):
    """The running function whose `frame` this is catches it."""

    def __init__(self, frame: object, entry: int, value: int) -> None:
        super().__init__()
        self.frame, self.entry, self.value = frame, entry, value


class _Landing(NamedTuple):
    frame: object
    entry: int
    height: int


class Landings:
    def __init__(self, library: Library) -> None:
        self._machine = library.machine
        self.marked: dict[Allocation, _Landing] = {}

    def mark(self, buffer: Datum, frame: object, entry: int) -> int:
        """`setjmp`. The buffer gets a pointer to a block on the stack, which dies with the function."""
        machine = self._machine
        token = machine.memory.allocate(Storage.STACK, "the state that setjmp saved", 0, 1)
        machine.stack.append(token)
        machine.typed.store(PTR, (token, 0), buffer)
        self.marked[token] = _Landing(frame, entry, len(machine.stack))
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
    stack, height = call.machine.stack, landing.height
    while height < len(stack) and stack[height] in marked and marked[stack[height]].frame is landing.frame:
        height += 1
    call.machine.pop_to(height)
    raise LongJump(landing.frame, landing.entry, value or 1)
