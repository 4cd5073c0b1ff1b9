"""Runs of the interpreter whose nondeterministic choices come from a model."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

from burnish.errors import Unsupported
from burnish.ir.model import Function
from burnish.ir.types import PointerType, Type
from burnish.semantics.concrete import Integers, Word
from burnish.semantics.interpreter.data import NULL, Datum, from_lanes, is_poison, lanes_of
from burnish.semantics.interpreter.replay.shadow import UNDEF, Marked, settled
from burnish.semantics.interpreter.replay.stepper import Activation
from burnish.semantics.scenario import Data, Pointer, Visit
from burnish.semantics.table import lane_types
from burnish.verify.testing.calls import TrialRun
from burnish.verify.testing.inputs import TrialInputs


class TargetChoices(NamedTuple):
    #: By opcode and in order: what each `store`, `ret` and argument sees, and each `freeze` gives.
    #: A pointer is given as its address.
    observed: Mapping[str, Sequence[Data]]
    #: What `Algebra.vary` chooses, by its reason and the value that it varies.
    variations: Mapping[tuple[str, int], Sequence[int]]
    #: The numbers that undef is read as.
    readings: Sequence[int]


class _ChosenIntegers(Integers):
    def __init__(self, variations: Mapping[tuple[str, int], Sequence[int]]) -> None:
        self._variations = {key: iter(choices) for key, choices in variations.items()}

    def vary(self, native: Word, reason: str, bits: int, outcome: Callable[[Word], Word]) -> Word:
        choice = next(self._variations.get((reason, native.value), iter(())), None)
        return native if choice is None else outcome(self.const(choice, bits))


class GuidedTargetRun(TrialRun):
    """It makes the model's choices where they are legal, so each run is one that the target has.

    With `is_exact` it stores, passes and returns just what the model says. Where that derives from undef the solver
    is trusted, since the interpreter follows only a few readings. Elsewhere the two must agree.
    """

    def __init__(
        self, function: Function, inputs: TrialInputs, fuel: int, choices: TargetChoices, is_exact: bool
    ) -> None:
        super().__init__(function, inputs, fuel, is_source=False)
        self.machine.algebra = _ChosenIntegers(choices.variations)
        self._choices, self._is_exact, self._counts = choices, is_exact, Counter[Hashable]()

    def _next_observation(self, opcode: str) -> Data:
        self._counts[opcode] += 1
        found = self._choices.observed.get(opcode, ())[self._counts[opcode] - 1 :]
        return found[0] if found else ()

    def _any_reading(self, bits: int) -> int:
        readings = self._choices.readings
        return self._world.random.choice(readings) if readings else super()._any_reading(bits)

    def _operand(self, frame: Activation, visit: Visit, index: int, keep_undef: bool = False) -> Marked:
        value, instruction = super()._operand(frame, visit, index, keep_undef), visit.instruction
        is_final = instruction.opcode == "ret" and len(self._permissions) == 1
        if not self._is_exact or index or not (is_final or instruction.opcode == "store"):
            return value
        return self._as_in_model(value, instruction.operands[0].type, self._next_observation(instruction.opcode))

    def _freeze(self, visit: Visit, value: Marked) -> Marked:
        type, chosen = visit.instruction.type, self._next_observation("freeze")
        lanes = lanes_of(super()._freeze(visit, value).datum)
        for at, (lane, choice) in enumerate(zip(lanes_of(value.datum), chosen, strict=False)):
            if isinstance(choice, int) and (is_poison(lane) or (self._is_exact and value.marks >= UNDEF)):
                kind = lane_types(type)[at]
                lanes[at] = (
                    (NULL[0], choice)
                    if isinstance(kind, PointerType)
                    else choice % (1 << self.machine.layout.bits(kind))
                )
        return Marked(from_lanes(type, lanes), value.marks - UNDEF)

    def _external_call(self, frame: Activation, visit: Visit, inputs: list[Marked]) -> Marked:
        for at, argument in enumerate(visit.instruction.arguments if self._is_exact else ()):
            inputs[at] = self._as_in_model(inputs[at], argument.type, self._next_observation("call"))
        return super()._external_call(frame, visit, inputs)

    def _as_in_model(self, value: Marked, type: Type, expected: Data) -> Marked:
        seen = tuple(each.address if isinstance(each, Pointer) else each for each in self.machine.give_out(value.datum))
        if seen == expected:
            return value
        if not value.marks >= UNDEF or len(seen) != len(expected):
            raise Unsupported("a run that is not the model's")
        lanes = zip(expected, lane_types(type), strict=True)
        data = tuple(Pointer(a) if isinstance(a, int) and isinstance(kind, PointerType) else a for a, kind in lanes)
        return Marked(self.machine.take_in(data, type), value.marks, (value.datum, *value.others)[: len(value.others)])


class SampleSourceRun(TrialRun):
    """One run of a nondeterministic source. It stands for all, because the solver has shown that each one differs."""

    def __init__(self, function: Function, inputs: TrialInputs, fuel: int) -> None:
        super().__init__(function, inputs, fuel, is_source=True)
        self.machine.algebra = Integers()

    def _operand(self, frame: Activation, visit: Visit, index: int, keep_undef: bool = False) -> Marked:
        operand = visit.instruction.operands[index]
        value = self._value(frame, operand)
        datum: Datum = value.datum if keep_undef else settled(value.datum, operand.type)
        return Marked(datum, value.marks if keep_undef else value.marks - UNDEF)

    def _known_call(self, frame: Activation, visit: Visit, inputs: list[Marked]) -> Marked:
        """What `memcmp` returns beyond its sign is one of the choices."""
        value = super()._known_call(frame, visit, inputs)
        self.orderings.clear()
        return value

    def _freeze(self, visit: Visit, value: Marked) -> Marked:
        type = visit.instruction.type
        zeros = [NULL if isinstance(kind, PointerType) else 0 for kind in lane_types(type)]
        lanes = zip(lanes_of(value.datum), zeros, strict=True)
        return Marked(from_lanes(type, [zero if is_poison(lane) else lane for lane, zero in lanes]), value.marks)
