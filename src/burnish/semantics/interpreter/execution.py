"""Runs a program to its end, and reports its behaviour as a finding."""

import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import groupby
from typing import ClassVar

from burnish.errors import InputError, Position, Unsupported
from burnish.findings import Finding, Severity
from burnish.ir.debuginfo import function_position, position, source_variables
from burnish.ir.model import Instruction
from burnish.ir.types import DOUBLE, FLOAT, IntType, Type
from burnish.semantics.concrete import Word
from burnish.semantics.interpreter.data import NULL, Datum, Origin, Unusable
from burnish.semantics.interpreter.exceptions import Exit, OutOfFuel, Stop, Undefined, bad_use, count, describe
from burnish.semantics.interpreter.libc import host
from burnish.semantics.interpreter.libc.file_table import Console
from burnish.semantics.interpreter.machine import Machine
from burnish.semantics.interpreter.program import Leak, Program, Tracer

#: About what a native stack of 8 MiB holds of small frames.
MAX_DEPTH = 200_000
#: Calls that pass through C, such as those from `qsort`, take room on the real stack. Untouched pages cost nothing.
_STACK_BYTES = 512 << 20
_SHOWN_FRAMES = 32
_UNDEFINED_STATUS = 70
_OUT_OF_FUEL_STATUS = 124
#: As for LeakSanitizer.
_LEAK_STATUS = 23


class RunEnding(StrEnum):
    TERMINATES = "terminates"
    OUT_OF_FUEL = "out of fuel"
    UNDEFINED_BEHAVIOUR = "goes wrong"


@dataclass(frozen=True)
class Note:
    message: str
    position: Position | None
    severity: Severity = Severity.NOTE

    def __str__(self) -> str:
        return f"{self.position or 'burnish'}: {self.severity}: {self.message}"


@dataclass(frozen=True)
class Frame:
    function: str
    position: Position
    #: How many frames in a row stand at this place.
    repeats: int = 1

    def __str__(self) -> str:
        return f"  in {self.function} at {self.position}" + (f" ({self.repeats:,} times)" if self.repeats > 1 else "")


@dataclass(frozen=True, kw_only=True)
class Event(Finding):
    """A call of the C library, or a volatile access."""

    kind: ClassVar[str] = "event"


@dataclass(frozen=True, kw_only=True)
class Execution(Finding):
    """How one run ended."""

    kind: ClassVar[str] = "execution"

    ending: RunEnding
    #: What `burnish run` exits with.
    status: int
    instructions: int
    notes: tuple[Note, ...] = ()
    #: Each place where C is undefined but the run went on: tolerated undefined behaviour, and poison that nothing used.
    warnings: tuple[Note, ...] = ()
    #: One for each call stack that allocated blocks which are unreachable at exit.
    leaks: tuple[Note, ...] = ()
    #: Innermost first; of a deep stack, only both ends.
    stack: tuple[Frame, ...] = ()
    #: What the program wrote, if it was captured.
    stdout: str | None = None
    stderr: str | None = None
    #: Which of an exploration's runs this is; None for the default choices.
    seed: int | None = None

    @property
    def is_undefined(self) -> bool:
        return self.ending is RunEnding.UNDEFINED_BEHAVIOUR

    def __str__(self) -> str:
        return "\n".join(map(str, [*self.warnings, *self.leaks, super().__str__(), *self.notes, *self.stack]))

    def failing_on_leaks(self) -> "Execution":
        if not self.leaks:
            return self
        return replace(self, status=_LEAK_STATUS, severity=Severity.ERROR, message=f"{self.message}, but leaks memory")


@dataclass(frozen=True)
class Limits:
    #: In instructions.
    fuel: int = 1_000_000_000
    seconds: float | None = None

    def __post_init__(self) -> None:
        if self.fuel <= 0 or not (self.seconds is None or 0 < self.seconds < threading.TIMEOUT_MAX):
            raise InputError("the fuel and the time allowed must be positive and finite")


def execute(
    machine: Machine,
    arguments: Sequence[bytes],
    console: Console,
    limits: Limits,
    on_event: Callable[[Event], None] | None = None,
) -> Execution:
    """Raises InputError if the program reaches something that is not modelled."""
    program = Program(machine, console, limits.fuel, _tracer(machine, on_event) if on_event else None)
    try:
        error = _on_deep_stack(program, arguments, limits.seconds)
        # Unlike a native run, one that stops abnormally shows all that it had printed.
        if not isinstance(error, Exit) or error.flushes:
            program.streams.flush_all()
    finally:
        program.files.close_all()
    stack = program.call_stack(error.__traceback__)
    if isinstance(error, Unsupported):
        raise InputError(f"the interpreter does not model {error}", position(stack[0]) if stack else None)
    if isinstance(error, Unusable):
        error = bad_use("a branch depends on", error.args[0])
    if not isinstance(error, Stop | RecursionError):
        raise error
    ends_normally = isinstance(error, Exit) and error.flushes and not error.cause
    leaks = program.leaks(error.__traceback__) if ends_normally else []
    return replace(_described(error, program, stack, limits), leaks=tuple(map(_leak_warning, leaks)))


def _on_deep_stack(program: Program, arguments: Sequence[bytes], seconds: float | None) -> Exception:
    """The exception that ends the run. It happens in a thread, since only a new thread can have a larger stack."""
    ended: list[Exception] = []

    def run() -> None:
        try:
            program.run(arguments)
        except Exception as error:
            ended.append(error)

    thread = threading.Thread(target=run, daemon=True)
    old_size, old_limit = threading.stack_size(_STACK_BYTES), sys.getrecursionlimit()
    sys.setrecursionlimit(MAX_DEPTH)
    try:
        thread.start()
        thread.join(seconds)
        program.interrupt()
        thread.join()
    finally:
        program.interrupt()
        threading.stack_size(old_size)
        # After Ctrl-C the thread may be deep in its stack yet, where a lower limit is fatal.
        if ended:
            sys.setrecursionlimit(old_limit)
    return ended[0]


def _described(stop: Exception, program: Program, stack: list[Instruction], limits: Limits) -> Execution:
    notes: Sequence[Origin] = ()
    ending, status, severity = RunEnding.OUT_OF_FUEL, _OUT_OF_FUEL_STATUS, Severity.ERROR
    if isinstance(stop, Undefined):
        ending, status, notes = RunEnding.UNDEFINED_BEHAVIOUR, _UNDEFINED_STATUS, stop.notes
        message = f"undefined behaviour: {stop.cause}"
    elif isinstance(stop, Exit):
        ending, status = RunEnding.TERMINATES, stop.status & 0xFF
        message = stop.cause or f"the program exits with status {status}"
        severity, stack = (Severity.ERROR, stack) if stop.cause else (Severity.NOTE, [])
    elif isinstance(stop, OutOfFuel):
        resource, option = ("fuel", "--fuel") if program.executed > limits.fuel else ("time", "--timeout")
        message = f"out of {resource} after {program.executed:,} instructions; {option} sets the limit"
    else:
        message = f"out of stack: calls nest {len(stack):,} deep"
    frames = _frames(stack)
    main = program.machine.module.functions["main"]
    return Execution(
        position=frames[0].position if frames else function_position(main),
        function=frames[0].function if frames else main.name,
        message=message,
        severity=severity,
        ending=ending,
        status=status,
        instructions=program.executed,
        notes=tuple(Note(origin.explain(), _origin_position(origin.at)) for origin in notes),
        warnings=_warnings(program.machine, notes),
        stack=frames,
    )


def _warnings(machine: Machine, reported: Sequence[Origin]) -> tuple[Note, ...]:
    """Poison that is never used does no harm in IR, but in C it was undefined to compute it."""
    if machine.memory.tolerated is None:
        return ()
    origins = filter(None, machine.memory.tolerated.found.values())
    found = [(origin.at, f"{origin.explain()}; the run goes on, unless it is --strict") for origin in origins]
    unused = (origin for at, origin in machine.poisoned.items() if all(at is not note.at for note in reported))
    found += [(origin.at, f"a value is poison, though it is not used: {origin.explain()}") for origin in unused]
    return tuple(Note(f"undefined behaviour: {text}", _origin_position(at), Severity.WARNING) for at, text in found)


def _leak_warning(leak: Leak) -> Note:
    allocation, *callers = leak.stack
    size, verb = count(sum(block.size for block in leak.blocks), "byte"), "is" if len(leak.blocks) == 1 else "are"
    message = f"leak: {count(len(leak.blocks), 'block')} ({size}) allocated here {verb} unreachable at exit"
    if leak.indirect:
        message += f", and with that {leak.indirect} more"
    if callers:
        calls = (f"{call.block.function.name} at {position(call)}" for call in callers)
        message += f"; {allocation.block.function.name} was called from {', from '.join(calls)}"
    return Note(message, position(allocation), Severity.WARNING)


def _origin_position(at: Instruction | None) -> Position | None:
    if at is None:
        return None
    variable = source_variables(at.block.function).get(at) if at.opcode == "alloca" else None
    return variable.position if variable else position(at)


def _frames(stack: list[Instruction]) -> tuple[Frame, ...]:
    runs = [(instruction, sum(1 for _ in run)) for instruction, run in groupby(stack)]
    if len(runs) > _SHOWN_FRAMES:
        runs = runs[: _SHOWN_FRAMES - 4] + runs[-4:]
    return tuple(Frame(at.block.function.name, position(at), repeats) for at, repeats in runs)


def _tracer(machine: Machine, on_event: Callable[[Event], None]) -> Tracer:
    def trace(at: Instruction, name: str, operands: Sequence[Datum], result: Datum) -> None:
        types = [value.type for value in (at.arguments if at.site else at.operands)]
        message = f"{name}({', '.join(map(_shown, operands, types))})"
        message += "" if result is None else f" = {_shown(result, at.type)}"
        on_event(Event(position=position(at), function=at.block.function.name, message=message))

    return trace


def _shown(datum: Datum, type: Type) -> str:
    if isinstance(datum, tuple):
        return "null" if datum == NULL else describe(datum[0]) + (f" + {datum[1]}" if datum[1] else "")
    if isinstance(datum, int) and isinstance(type, IntType):
        return str(Word(datum, type.bits).signed)
    return repr(host.to_c(datum, type).value if isinstance(datum, int) and type in (FLOAT, DOUBLE) else datum)
