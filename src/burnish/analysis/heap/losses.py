"""Words a leak: the block, the place where it is lost, the way there and the remedy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from burnish.analysis.heap.bodies import Body
from burnish.analysis.heap.library_ownership import is_stream
from burnish.analysis.heap.ownership import RESULT, Ending, Outcome, Slot
from burnish.analysis.pointers.call_promotion import is_assumed
from burnish.findings import Finding, Severity
from burnish.ir.debuginfo import position, source_variables
from burnish.ir.model import Instruction

#: A path that needs an allocation to fail is rarer than one that needs bad input.
_PRIORITY, _IF_OUT_OF_MEMORY, _IF_REALLOC_FAILS = 0.9, 0.65, 0.5
_IF_FORGOTTEN = 0.8
#: The process is mostly about to end; or the loss cannot add up.
_SHARE_IN_MAIN, _SHARE_IF_RARE = 0.4, 0.1
#: Whether a callee fills a cell more often rests on what the search does not see.
_SHARE_IF_FILLED = 0.8
_MOST_LINES = 5


@dataclass(frozen=True, kw_only=True)
class LeakFinding(Finding):
    """Its position is that of the allocation or, for a forgotten member, in the destructor."""

    kind: ClassVar[str] = "leak"

    #: The lines at which the block may be lost.
    lost_at: tuple[int, ...]
    #: The lines of the branches on a shortest way to the first of them.
    path: tuple[int, ...]
    #: The function that is given the block on that way, and takes it only on other paths of its own.
    refused_by: str | None = None
    severity: Severity = Severity.WARNING


class Followed(NamedTuple):
    """The search for one block."""

    call: Instruction
    #: Where the call put it. None for the old block of a `realloc` that failed.
    slot: Slot | None
    endings: list[Ending]
    #: False if the search gave up, or never began.
    is_complete: bool = True


def leak_finding(
    body: Body,
    found: Followed,
    losses: list[Ending],
    new_blocks: Callable[[Instruction], Sequence[Outcome]],
    *,
    is_rare: bool,
) -> LeakFinding:
    def is_out_of_memory(ending: Ending) -> bool:
        """Whether the last branch on the way tests the result of `malloc` or its like."""
        tests = [each.operands[0] for each in ending.state.steps() if each.opcode == "br" and each.operands][-1:]
        tested = (value for each in tests if isinstance(each, Instruction) for value in each.operands)
        calls = (each for each in tested if isinstance(each, Instruction) and each not in ending.state.values)
        return any(each.site and "alloc" in (each.callee or "").lower() and new_blocks(each) for each in calls)

    call, losses = found.call, sorted(losses, key=is_out_of_memory)
    lines = tuple(dict.fromkeys(map(_line_of, losses)))
    path = tuple(dict.fromkeys(position(each).line for each in losses[0].state.steps()))
    path = tuple(line for line in path if line not in (lines[0], position(call).line))
    priority = _IF_OUT_OF_MEMORY if is_out_of_memory(losses[0]) else _PRIORITY
    remedy = f"{'close' if is_stream(call) else 'free'} it first"
    resize = call if found.slot is None else _failed_resize(losses[0])
    refused_by = None if resize else _refused_by(losses[0])
    if resize:
        priority, remedy = _IF_REALLOC_FAILS, f"keep the old pointer until {_name(resize)} has succeeded"
    elif found.slot != RESULT:
        priority *= _SHARE_IF_FILLED
    if is_rare:
        priority *= _SHARE_IF_RARE
    elif body.function.name == "main":
        priority *= _SHARE_IN_MAIN
    way = f", by way of {_listed(sorted(path[-_MOST_LINES:]))}" if path else ""
    others = f" (and at {_listed(sorted(lines[1:])[:_MOST_LINES])})" if lines[1:] else ""
    event = _event(losses[0]) + (f" if {refused_by} does not take it" if refused_by else "")
    return LeakFinding(
        position=position(call),
        function=body.function.name,
        message=f"leak: {_subject(body, found)} is lost {event}{way}{others}; {remedy} to stop the leak",
        priority=round(priority, 2),
        lost_at=lines,
        path=path,
        refused_by=refused_by,
    )


def forgotten_member(name: str, allocation: Instruction, last_free: Instruction) -> LeakFinding:
    where, origin, destructor = position(last_free), position(allocation), last_free.block.function.name
    source = f"line {origin.line}" if origin.file == where.file else f"{origin.file}:{origin.line}"
    return LeakFinding(
        position=where,
        function=destructor,
        message=f"leak: the member {name}, from {_name(allocation)} at {source}, is lost when {destructor} disposes "
        "of its structure, since nothing frees it; free it here to stop the leak",
        priority=_IF_FORGOTTEN,
        lost_at=(where.line,),
        path=(),
    )


def _name(call: Instruction) -> str:
    return (call.callee or "").rstrip("'")


def _subject(body: Body, found: Followed) -> str:
    callee = _name(found.call)
    if is_assumed(found.call):
        callee = f"a call through a pointer (taken to be {callee})"
    if found.slot is None:
        return f"if {callee} fails, the old block"
    if found.slot != RESULT:
        return f"a block that {callee} stores in its {'result' if found.slot.argument is None else 'argument'}"
    variable = source_variables(body.function).get(found.call)
    return f"{variable.name}, from {callee}," if variable else f"the result of {callee}"


def _event(loss: Ending) -> str:
    line = _line_of(loss)
    if loss.at.opcode == "ret":
        return f"at the return at line {line}"
    if loss.at.opcode == "store":
        return f"when line {line} overwrites it"
    if loss.state.trail and loss.state.trail.step is loss.at and loss.at.site:
        return f"when line {line} frees the structure that holds it"
    return f"in the next iteration, at line {line}"


def _refused_by(loss: Ending) -> str | None:
    calls = [each for each in loss.state.steps() if each.site and each is not loss.at]
    return _name(calls[-1]) if calls else None


def _failed_resize(loss: Ending) -> Instruction | None:
    """The call of `p = grow(p)`, if it left the block where it was."""
    calls = (each for each in loss.state.steps() if each.site)
    return next((each for each in calls if _is_overwritten_by(each, loss)), None)


def _is_overwritten_by(call: Instruction, loss: Ending) -> bool:
    variables = source_variables(call.block.function)
    names = {variables[each].name for each in loss.state.values if each in variables}
    return call in variables and variables[call].name in names


def _line_of(loss: Ending) -> int:
    """Clang gives all `return`s one block, and the jump to it has the statement's line."""
    trail = loss.state.trail
    is_shared = loss.at.opcode == "ret" and loss.at.block.name == "return" and trail and not trail.step.operands
    return position(trail.step if is_shared and trail else loss.at).line


def _listed(lines: Sequence[int]) -> str:
    return f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines))}"
