"""Interprets a function instruction by instruction, until it is hot enough for compiling to pay.

Most of a program runs once or never, and to write and compile the source of an instruction takes as long as some fifty
steps. So a block is parsed and made into steps only when control reaches it. Once the function is hot its calls go to
compiled code, and a call that is under way moves there at the head of its next loop.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial
from types import FrameType
from typing import Any, NamedTuple, Protocol

from burnish.errors import Unsupported
from burnish.ir.model import Block, Function, Instruction
from burnish.ir.names import unquote
from burnish.ir.values import Constant, Value
from burnish.semantics.interpreter.attribute_checks import apply_fast_math, return_subject, value_checker
from burnish.semantics.interpreter.control_flow import SETJMP, UNREACHABLE, Resumption, switch_table
from burnish.semantics.interpreter.data import Datum
from burnish.semantics.interpreter.exceptions import OutOfFuel, Undefined
from burnish.semantics.interpreter.linking import copied_arguments
from burnish.semantics.interpreter.machine import Machine
from burnish.semantics.interpreter.tier0.instructions import Run, Steps, held
from burnish.semantics.value_attributes import value_attributes_of

#: A function is hot after so many steps for each line of its text.
STEPS_PER_LINE = 50
#: A stepped call takes several of Python's frames, so calls that nest deeper than this are compiled at once.
_MAX_DEPTH = 500

_ONLY_COMPILED = ("indirectbr ", "@llvm.va_start", *(f"@{name}(" for name in SETJMP))
_LIFETIME_START = re.compile(r'@llvm\.lifetime\.start[^%\n]*%("[^"]*"|[-\w$.]+)')


class Tiers(Protocol):
    """What a stepped function needs of the program."""

    machine: Machine
    steps: Steps
    #: The globals of compiled code, among which are `executed` and `fuel`.
    scope: dict[str, Any]
    #: How many stepped calls are under way.
    depth: int

    def compile(self, function: Function) -> Run: ...

    def resumption(self, function: Function) -> Resumption:
        """It compiles the function, if that is still to be done."""

    def variables(self, function: Function) -> set[Value]:
        """The allocas that its compiled code keeps out of memory."""


class _Values(dict[Value, Datum]):
    """Of one call. A constant gets its value when it is first used."""

    __slots__ = ("constant", "result")
    constant: Callable[[Constant], Datum]
    result: Datum

    def __missing__(self, constant: Constant) -> Datum:
        datum = self[constant] = self.constant(constant)
        return datum


class _Prepared(NamedTuple):
    phis: list[Instruction]
    steps: list[tuple[Instruction, Run, Sequence[Value]]]
    terminator: Instruction
    size: int


class SteppedFunction:
    def __init__(self, tiers: Tiers, function: Function) -> None:
        self._tiers, self._machine, self._function = tiers, tiers.machine, function
        text = function.text
        can_step = text and not function.variadic and not any(map(text.__contains__, _ONLY_COMPILED))
        #: How many more steps it takes before it is compiled.
        self._steps_until_hot = STEPS_PER_LINE * text.count("\n") if text and can_step else 0
        self._scoped = frozenset(map(unquote, _LIFETIME_START.findall(text or "")))
        self._copies = copied_arguments(self._machine, function)
        self._prepared: dict[Block, _Prepared] = {}
        self._switches: dict[Instruction, dict[int, Block]] = {}
        attributes, subject = value_attributes_of(function.result_attributes), return_subject(function)
        self._result_checker = partial(value_checker, self._machine, attributes, function.result_type, subject)

    def call(self, *arguments: Datum) -> Datum:
        tiers = self._tiers
        if self._steps_until_hot <= 0 or tiers.depth > _MAX_DEPTH:
            return tiers.compile(self._function)(*arguments)
        values = _Values(zip(self._function.arguments, arguments, strict=True))
        values.constant = self._machine.constants.value
        height = len(self._machine.stack)
        tiers.depth += 1
        try:
            header = self._walk(values, height)
        finally:
            tiers.depth -= 1
        return values.result if header is None else self._resume(header, values, height)

    def _walk(self, values: _Values, height: int) -> Block | None:
        """Gives the loop at which compiled code is to go on. It is None once the call has its result.

        `running_instruction` reads `at` from the frame.
        """
        scope, value_of = self._tiers.scope, values.__getitem__
        block = self._function.read_block()
        at = block.instructions[0]
        for argument, (type, align) in self._copies.items():
            values[argument] = self._machine.copy_argument(argument.name, type, align, values[argument])
        prepared = self._prepared.get(block) or self._prepare(block)
        while scope["executed"] <= scope["fuel"]:
            for at, run, operands in prepared.steps:
                # Python calls fastest when it can count the arguments.
                if (count := len(operands)) == 1:
                    values[at] = run(values[operands[0]])
                elif count == 2:
                    values[at] = run(values[operands[0]], values[operands[1]])
                else:
                    values[at] = run(*map(value_of, operands))
            at = prepared.terminator
            scope["executed"] += prepared.size
            self._steps_until_hot -= prepared.size
            if at.opcode == "ret":
                values.result = self._result(at, values, height)
                return None
            source, block = block, self._successor(at, values)
            prepared = self._prepared.get(block) or self._prepare(block)
            if prepared.phis:
                arriving = [apply_fast_math(self._machine, phi, values[phi.incoming(source)]) for phi in prepared.phis]
                values.update(zip(prepared.phis, arriving, strict=True))
            if self._steps_until_hot <= 0 and block in self._tiers.resumption(self._function).entries:
                return block
        raise OutOfFuel

    def _prepare(self, block: Block) -> _Prepared:
        *body, terminator = self._function.read_block(block).instructions
        phis, step_of = block.phis, self._tiers.steps.of
        if terminator.opcode == "invoke":
            body.append(terminator)
        steps = [(at, *step_of(at, self._scoped)) for at in body[len(phis) :]]
        prepared = self._prepared[block] = _Prepared(phis, steps, terminator, len(block.instructions))
        return prepared

    def _successor(self, terminator: Instruction, values: _Values) -> Block:
        opcode, targets = terminator.opcode, terminator.targets
        if opcode == "br" and terminator.operands:
            return targets[0] if values[terminator.operands[0]] else targets[1]
        if opcode in ("br", "invoke"):
            return targets[0]
        if opcode == "switch":
            if terminator not in self._switches:
                self._switches[terminator] = switch_table(terminator, targets[1:])
            return self._switches[terminator].get(values[terminator.operands[0]], targets[0])
        raise Undefined(UNREACHABLE) if opcode == "unreachable" else Unsupported(f"the instruction `{opcode}`")

    def _result(self, ret: Instruction, values: _Values, height: int) -> Datum:
        self._machine.pop_to(height)
        return self._result_checker(ret)(values[ret.operands[0]]) if ret.operands else None

    def _resume(self, header: Block, values: _Values, height: int) -> Datum:
        tiers, function = self._tiers, self._function
        resumption, variables = tiers.resumption(function), tiers.variables(function)
        state = [
            held(self._machine, values[value][0]) if value in variables else values.get(value)
            for value in resumption.values
        ]
        for variable in variables & values.keys():
            values[variable][0].end()  # Its old value must keep no block reachable.
        compiled = tiers.compile(function)
        result = compiled(*map(values.get, function.arguments), (resumption.entries[header], *state))
        self._machine.pop_to(height)
        return result


def running_instruction(frame: FrameType) -> Instruction | None:
    """If the frame is that of a stepped call."""
    return frame.f_locals.get("at") if frame.f_code is SteppedFunction._walk.__code__ else None


def values_of(frame: FrameType) -> dict[Value, Datum]:
    """For the frame of a stepped call."""
    values: _Values = frame.f_locals["values"]
    return values
