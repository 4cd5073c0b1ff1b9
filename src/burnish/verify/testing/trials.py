"""Differential testing: runs the source and the target on random inputs, and shrinks an input on which they differ."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from random import Random
from typing import TypeGuard

from burnish.errors import Unsupported
from burnish.ir.model import Function, instruction_count
from burnish.ir.module import Module
from burnish.ir.values import Symbol
from burnish.semantics.scenario import Datum, Ending, Pointer
from burnish.verify.testing.calls import TrialRun
from burnish.verify.testing.comparison import FinishedRun, Refutation, RunComparison
from burnish.verify.testing.inputs import CAPACITY, TrialInputs, literals_of
from burnish.verify.testing.screening import has_relaxed_floats, is_library_function
from burnish.verify.verdict import Assumptions

#: The default work: so many steps, and so many more for each instruction of the source, up to a limit.
_BASE_WORK, _WORK_PER_INSTRUCTION, _MOST_WORK = 80, 9, 900
#: What it costs to begin a run, in steps.
_START = 4
#: No one run takes more than this share of the work, unless that is less than the default.
_RUN_SHARE = 1 / 20
#: The source's `freeze` instructions are enumerated if they choose at most so many bits in all.
_MOST_CHOSEN_BITS = 8
_TARGET_RUNS, _PROPOSED_TARGET_RUNS = 3, 30
_MOST_VARIABLES = 4
_SHRINKING_WORK = 2000


def find_difference(
    source: Function, target: Function, assumptions: Assumptions, *, work: int | None = None
) -> Refutation | None:
    """A refutation that is certain, or None. `work` is roughly the number of instructions that may be run."""
    # A `static` function gets only some arguments. Its callers are judged for those.
    has_known_callers = source.is_local and (assumptions.from_c or source.module is not target.module)
    if has_known_callers or not is_testable(source, target, assumptions):
        return None
    size = instruction_count(source.blocks)
    default = min(_BASE_WORK + _WORK_PER_INSTRUCTION * size, _MOST_WORK)
    work = default if work is None else work
    trials = Trials(source, target, fuel=max(default // 2, int(work * _RUN_SHARE)))
    random, literals, number = Random(0), literals_of((source, target)), 0
    while trials.spent < work:
        inputs = TrialInputs(source, assumptions, literals, random, number)
        if trials.differ(inputs) and (refutation := trials.refutation(inputs)):
            return trials.shrunk(inputs, refutation)
        number += 1
    return None


def has_room(module: Module) -> bool:
    """Whether its address space can hold the objects of a trial."""
    return module.layout.pointer_bits() >= 32


def is_testable(source: Function, target: Function, assumptions: Assumptions) -> bool:
    """A library function gets only some arguments, and a constructor may change any initial value."""
    is_library = is_library_function(source) and not assumptions.from_c
    is_relaxed = has_relaxed_floats(source) and not assumptions.from_c
    modules = {source.module, target.module}
    is_plain = all(has_room(each) and "llvm.global_ctors" not in each.variables for each in modules)
    return source.signature is target.signature and is_plain and not is_library and not is_relaxed


class Trials:
    def __init__(self, source: Function, target: Function, fuel: int) -> None:
        """`fuel` is the most steps that one run of the source takes."""
        self._source, self._target, self._fuel = source, target, fuel
        #: They are given the function, the inputs and the fuel; and for the source, the choices of its `freeze`.
        self.start_source: Callable[..., TrialRun] = partial(TrialRun, is_source=True)
        self.start_target: Callable[..., TrialRun] = partial(TrialRun, is_source=False)
        self.spent = 0
        #: They exist before the arguments do, so that an argument may point to one.
        named = (each.name for each in source.users() if isinstance(each, Symbol))
        self._variables = [name for name in named if name in source.module.variables][:_MOST_VARIABLES]

    def _run(self, inputs: TrialInputs, is_source: bool, tape: int = 0) -> FinishedRun:
        function, fuel = (self._source, self._fuel) if is_source else (self._target, 2 * self._fuel)
        self.spent += _START
        run = (
            self.start_source(function, inputs, fuel, tape=tape)
            if is_source
            else self.start_target(function, inputs, fuel)
        )
        try:
            behaviour = run.run()
        finally:
            self.spent += fuel - run.fuel
        if behaviour.ending is Ending.OUT_OF_FUEL or (is_source and behaviour.ending is Ending.UNDEFINED):
            raise Unsupported("a run that shows nothing")
        return FinishedRun(function, run, behaviour)

    def differ(self, inputs: TrialInputs) -> bool:
        """The first trial of these inputs, which completes them. It only suggests a difference."""
        try:
            self.spent += 1
            if not inputs.arguments:
                self._choose_arguments(inputs)
            source = self._run(inputs, is_source=True)
            return bool(RunComparison(inputs, source, self._run(inputs, is_source=False)).difference())
        except Unsupported:
            return False

    def _choose_arguments(self, inputs: TrialInputs) -> None:
        module = self._source.module
        for name in self._variables:
            inputs.symbol(module, name)
        for parameter in self._source.arguments:
            inputs.choose_argument(parameter, module)

    def confirmed(self, inputs: TrialInputs) -> Refutation | None:
        """For inputs that a solver proposes. They are likely to show a difference, so the target has more runs."""
        with suppress(Unsupported):
            self._run(inputs, is_source=True)
            return self.refutation(inputs, _PROPOSED_TARGET_RUNS)
        return None

    def refutation(self, inputs: TrialInputs, runs: int = _TARGET_RUNS) -> Refutation | None:
        """Both sides now get just the same objects. A target that makes choices has a few runs."""
        inputs.is_fixed = True
        with suppress(Unsupported):
            for _ in range(runs):
                state, target = inputs.random.getstate(), self._run(inputs, is_source=False)
                if found := self._against_every_source_run(inputs, target):
                    return found
                if inputs.from_c or inputs.random.getstate() == state:
                    break
        return None

    def _against_every_source_run(self, inputs: TrialInputs, target: FinishedRun) -> Refutation | None:
        """If the target's run refines no run of the source, whatever its `freeze` instructions choose."""
        tape = chosen_bits = 0
        refutation = None
        while tape < 1 << chosen_bits:
            source = self._run(inputs, is_source=True, tape=tape)
            comparison = RunComparison(inputs, source, target)
            tape, chosen_bits = tape + 1, max(chosen_bits, source.run.machine.tape_used)
            if chosen_bits > _MOST_CHOSEN_BITS or not (difference := comparison.difference()):
                return None
            refutation = refutation or comparison.refutation(difference)
        return refutation

    def shrunk(self, inputs: TrialInputs, refutation: Refutation) -> Refutation:
        for key in [key for key, each in inputs.objects.items() if each.may_grow and each.size and not inputs.from_c]:
            smaller = _with_least_object(inputs, key)
            if self.differ(smaller) and (found := self.refutation(smaller)) and found.reason == refutation.reason:
                inputs, refutation = smaller, found
        limit, has_shrunk = self.spent + _SHRINKING_WORK * (1 + 2 * inputs.from_c), True
        while has_shrunk:
            has_shrunk = False
            for simplify in list(_simplifications(inputs, refutation)):
                if self.spent > limit:
                    return refutation
                found = (
                    self.refutation(simpler) if simplify(simpler := inputs.copy()) and self.differ(simpler) else None
                )
                if found and (not inputs.from_c or _endings(found) in (_endings(refutation), (Ending.RETURNS,) * 2)):
                    inputs, refutation, has_shrunk = simpler, found, True
        return refutation


def _endings(refutation: Refutation) -> tuple[Ending, ...]:
    return refutation.source.behaviour.ending, refutation.target.behaviour.ending


def _with_least_object(inputs: TrialInputs, key: int) -> TrialInputs:
    """It begins at the first argument that points into it, and grows again only as far as the source needs."""
    smaller = inputs.copy()
    found = smaller.objects[key]

    def is_inside(lane: Datum) -> TypeGuard[Pointer]:
        return isinstance(lane, Pointer) and lane.region == key

    skew = min(
        (lane.address - found.address for data in inputs.arguments for lane in data if is_inside(lane)), default=0
    )
    smaller.arguments = [
        tuple(Pointer(lane.address - skew, key) if is_inside(lane) else lane for lane in data)
        for data in inputs.arguments
    ]
    found.size, found.contents = 0, {at - skew: byte for at, byte in found.contents.items() if at >= skew}
    return smaller


def _simplifications(inputs: TrialInputs, refutation: Refutation) -> Iterator[Callable[[TrialInputs], bool]]:
    """Each brings one thing nearer to zero, and says whether it could: an argument, what a call writes, or memory."""
    yield from (partial(_lower_argument, index, small) for index in range(len(inputs.arguments)) for small in (0, 1, 2))
    yield from (partial(_drop_writes, cause) for cause in inputs.effects)
    yield from (partial(_clear, key, range(CAPACITY), False) for key in inputs.objects)
    scalars, size = (
        refutation.target.run.scalars | refutation.source.run.scalars,
        refutation.source.run.machine.layout.size,
    )
    yield from (
        partial(_clear, key, range(at, at + size(kind)), True) for (key, at), kind in scalars.items() if key > 0
    )


def _lower_argument(index: int, small: int, inputs: TrialInputs) -> bool:
    data = inputs.arguments[index]
    inputs.arguments[index] = tuple(min(lane, small) if isinstance(lane, int) else lane for lane in data)
    return inputs.arguments[index] != data


def _drop_writes(cause: Hashable, inputs: TrialInputs) -> bool:
    effects = inputs.effects[cause]
    inputs.effects[cause] = replace(effects, argument_writes=(), other_writes=())
    return inputs.effects[cause] != effects


def _clear(key: int, offsets: range, with_pointers: bool, inputs: TrialInputs) -> bool:
    contents = inputs.objects[key].contents
    numbers = [
        at for at, byte in contents.items() if (with_pointers or isinstance(byte, int)) and byte and at in offsets
    ]
    contents.update(dict.fromkeys(numbers, 0))
    return bool(numbers)
