"""Words a leak: the block, the place where it is lost, the way there and the remedy."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar

from burnish.analysis.heap.bodies import Body
from burnish.analysis.heap.library_ownership import is_stream
from burnish.analysis.heap.naming import callee_name
from burnish.analysis.heap.ownership import RESULT, Ending, Followed
from burnish.analysis.heap.search import Callees
from burnish.analysis.pointers.call_promotion import is_assumed
from burnish.errors import Position
from burnish.findings import Finding, Severity
from burnish.ir.cfg import Loop
from burnish.ir.debuginfo import loop_position, position, source_variables
from burnish.ir.model import Instruction

_PRIORITY, _IF_OVERWRITTEN, _IF_RESIZE_FAILS = 0.9, 0.7, 0.5
#: A loop in `main` mostly goes through the command line. A rare leak is left too little for the report's ten.
_SHARE_IN_MAIN, _SHARE_IF_RARE = 0.4, 0.1
#: Whether a callee fills a cell more often rests on what the search does not see, and so does a belief.
_SHARE_IF_UNSURE = 0.8
_MOST_LINES = 5


class Rarity(StrEnum):
    """Why a leak does not add up in ordinary use."""

    OUT_OF_MEMORY = "out of memory"
    ONCE = "once"


@dataclass(frozen=True, kw_only=True)
class LeakFinding(Finding):
    """Its position is that of the allocation."""

    kind: ClassVar[str] = "leak"

    #: The lines at which the block may be lost.
    lost_at: tuple[int, ...]
    #: The lines of the branches on a shortest way to the first of them.
    path: tuple[int, ...]
    #: The function that is given the block on that way, and takes it only on other paths of its own.
    refused_by: str | None = None
    rarity: Rarity | None = None
    #: The release from which it was inferred who owns the block, if the callees do not show that.
    inferred_from: Position | None = None
    severity: Severity = Severity.WARNING


def leak_finding(
    body: Body, found: Followed, losses: list[Ending], rarity: Rarity | None, callees: Callees
) -> LeakFinding:
    """The first loss is the one to tell of."""
    call = found.call
    lines = tuple(dict.fromkeys(map(_line_of, losses)))
    path = tuple(dict.fromkeys(position(each).line for each in losses[0].state.steps()))
    path = tuple(line for line in path if line not in (lines[0], position(call).line))
    priority, remedy = _PRIORITY, f"{'close' if is_stream(call) else 'free'} it first"
    resize = call if found.slot is None else _failed_resize(losses[0])
    refused_by = None if resize else _refused_by(losses[0], callees)
    if resize:
        priority, remedy = _IF_RESIZE_FAILS, f"keep the old pointer until {callee_name(resize)} has succeeded"
    elif found.slot != RESULT or found.belief:
        priority *= _SHARE_IF_UNSURE
    evidence = found.belief.evidence if found.belief else None
    if evidence and not resize:
        remedy = f"release it first, as {callee_name(evidence)} does at {_seen_from(call, position(evidence))},"
    if rarity:
        priority *= _SHARE_IF_RARE
    elif body.function.name == "main":
        priority *= _SHARE_IN_MAIN
    way = f", by way of {_listed(sorted(path[-_MOST_LINES:]))}" if path else ""
    others = f" (and at {_listed(sorted(lines[1:])[:_MOST_LINES])})" if lines[1:] else ""
    event = _event(losses[0])
    if rarity is Rarity.OUT_OF_MEMORY and found.slot is not None:
        event += " if an allocation fails"
    elif refused_by:
        event += f" if {refused_by} does not take it"
    return LeakFinding(
        position=position(call),
        function=body.function.name,
        message=f"leak: {_subject(body, found)} is lost {event}{way}{others}; {remedy} to stop the leak",
        priority=round(priority, 2),
        lost_at=lines,
        path=path,
        refused_by=refused_by,
        rarity=rarity,
        inferred_from=position(evidence) if evidence else None,
    )


def overwritten_member(name: str, store: Instruction, loop: Loop) -> LeakFinding:
    allocation, line, function = store.operands[0], position(store).line, store.block.function.name
    assert isinstance(allocation, Instruction)
    again = f"a later iteration of the loop at {_seen_from(store, loop_position(loop))}"
    return LeakFinding(
        position=position(allocation),
        function=function,
        message=f"leak: the member {name}, from {callee_name(allocation)}, is lost when line {line} overwrites it "
        f"in {again}; free the old block first to stop the leak",
        priority=_IF_OVERWRITTEN,
        lost_at=(line,),
        path=(),
    )


def _seen_from(here: Instruction, place: Position) -> str:
    return f"line {place.line}" if place.file == position(here).file else f"{place.file}:{place.line}"


def _subject(body: Body, found: Followed) -> str:
    callee = callee_name(found.call)
    if is_assumed(found.call):
        callee = f"a call through a pointer (taken to be {callee})"
    if found.slot is None:
        return f"if {callee} fails, the old block"
    if found.slot.argument is not None and (variable := source_variables(body.function).get(found.holder)):
        return f"a block that {callee} stores in {variable.name}"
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


def _refused_by(loss: Ending, callees: Callees) -> str | None:
    """A `free` on the way is that of a structure which held the block."""
    calls = [each for each in loss.state.steps() if each.site and each is not loss.at and not callees.freed(each)]
    return callee_name(calls[-1]) if calls else None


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
