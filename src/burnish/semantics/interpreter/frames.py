"""The program's call stack, read from Python's own frames in either tier."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import islice
from types import CodeType, FrameType
from typing import NamedTuple

from burnish.ir.model import Function, Instruction
from burnish.ir.values import Value
from burnish.semantics.interpreter.data import Datum
from burnish.semantics.interpreter.tier0.stepper import running_instruction, values_of
from burnish.semantics.interpreter.tier1.compiler import Compiled

#: An instruction, or a place in compiled code. To find the line of that takes time, so it waits until it is asked for.
Place = Instruction | tuple[CodeType, int]


class _Needed(NamedTuple):
    """Across one call."""

    temporaries: list[Value]
    #: Those that compiled code keeps out of memory.
    variables: list[Value]


class Frames:
    def __init__(self) -> None:
        #: By the file name that Python gives its code.
        self.compiled: dict[str, Compiled] = {}
        self._needed = cache(self._find_needed)
        self._users = cache(Function.users)

    def instructions(self, frames: Iterable[tuple[FrameType, int]]) -> Iterator[Instruction]:
        """The running instruction of each that is one of the program's."""
        return (at for frame, line in frames if (at := self._running(frame, line)))

    def _running(self, frame: FrameType, line: int) -> Instruction | None:
        compiled = self.compiled.get(frame.f_code.co_filename)
        return compiled.owners[line - 1] if compiled else running_instruction(frame)

    def innermost(self, count: int) -> tuple[Place, ...]:
        """Of the calls that are under way."""
        return tuple(islice(self._places(), count))

    def _places(self) -> Iterator[Place]:
        frame: FrameType | None = sys._getframe()
        while frame := frame and frame.f_back:
            if frame.f_code.co_filename in self.compiled:
                yield frame.f_code, frame.f_lasti
            elif at := running_instruction(frame):
                yield at

    def instruction_at(self, place: Place) -> Instruction:
        if isinstance(place, Instruction):
            return place
        code, offset = place
        line = next(line for start, end, line in code.co_lines() if line and start <= offset < end)
        return self.compiled[code.co_filename].owners[line - 1]

    def registers(self, frames: Iterable[tuple[FrameType, int]]) -> Iterator[Datum]:
        """What they hold outside memory, and could still use."""
        for frame, line in frames:
            if (at := self._running(frame, line)) is None:
                continue
            temporaries, variables = self._needed(at)
            if compiled := self.compiled.get(frame.f_code.co_filename):
                held: Mapping[str | None, Datum] = frame.f_locals  # type: ignore[assignment]
                yield from (held.get(compiled.names.get(each)) for each in (*temporaries, *variables))
            else:
                yield from map(values_of(frame).get, temporaries)

    def _find_needed(self, call: Instruction) -> _Needed:
        function = call.block.function
        place = call.block.instructions.index(call)
        earlier, later = set(call.block.instructions[:place]), set(call.block.instructions[place + 1 :])
        needed = _Needed([], [])
        for value, users in self._users(function).items():
            if not isinstance(value, Instruction) and value not in function.arguments:
                continue
            home = value.block if isinstance(value, Instruction) else function.entry
            is_made = value in earlier or not isinstance(value, Instruction)
            if isinstance(value, Instruction) and value.opcode == "alloca":
                needed.variables.append(value)
            elif any(each.block is not home or each.opcode == "phi" or (is_made and each in later) for each in users):
                needed.temporaries.append(value)
        return needed
