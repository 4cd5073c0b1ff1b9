"""Replays a model on the interpreter, and finds where the two behaviours part. Only that makes a refutation.

The comparison is made afresh on concrete behaviours, so it also guards against a fault in the encoding.
"""

from dataclasses import dataclass
from itertools import zip_longest

from burnish.ir.fingerprint import symbols_in
from burnish.ir.model import Instruction
from burnish.ir.types import PTR, Type
from burnish.semantics.interpreter.replay.stepper import replay
from burnish.semantics.scenario import (
    Behaviour,
    Data,
    Datum,
    Ending,
    ObservedCall,
    Pointer,
    Scenario,
    Special,
    Visit,
    Writes,
)
from burnish.verify.encoding.contracts import Contract
from burnish.verify.encoding.known_functions import is_known_to_compilers, is_library_call
from burnish.verify.encoding.memory import Reach
from burnish.verify.encoding.pointers import FIRST_LOCAL
from burnish.verify.encoding.run import Call, Run, Step
from burnish.verify.encoding.world import World
from burnish.verify.refinement import Refinement, added_promise
from burnish.verify.scenarios import Model
from burnish.verify.verdict import Counterexample
from burnish.verify.wording import Wording, place

_ON_RETURN = "on return"
_RENAMED = "which static functions or constants of the two sides correspond"


class Inconclusive(Exception):
    """The two behaviours differ in a way that may be allowed. The message says what is not modelled."""


@dataclass(frozen=True)
class Difference:
    #: Its kind, in a few words.
    reason: str
    counterexample: Counterexample
    #: What the interpreter was given for the source.
    scenario: Scenario


@dataclass(frozen=True)
class _Parting:
    reason: str
    where: str


@dataclass(frozen=True)
class _Side:
    run: Run
    scenario: Scenario
    behaviour: Behaviour
    steps: dict[Visit, Step]

    @staticmethod
    def replayed(model: Model, run: Run) -> "_Side":
        scenario = model.scenario(run)
        return _Side(run, scenario, replay(run.function, scenario), model.reached(run))

    def call(self, event: ObservedCall) -> Call:
        step = self.steps.get(event.visit)
        if step is None or step.call is None:
            raise Inconclusive("a call that only the interpreter makes")
        return step.call

    def events(self, ordered: bool) -> list[ObservedCall]:
        outside = (
            each
            for each in self.behaviour.events
            if not (each.visit in self.steps and self.steps[each.visit].answer is not None)
        )
        return [event for event in outside if self.call(event).is_event == ordered]


def confirm(refinement: Refinement, model: Model) -> Difference | None:
    """None if the interpreter sees no difference."""
    source, target = (_Side.replayed(model, run) for run in (refinement.source, refinement.target))
    if (
        source.behaviour.ending in (Ending.GOES_WRONG, Ending.OUT_OF_FUEL)
        or target.behaviour.ending is Ending.OUT_OF_FUEL
    ):
        return None
    wording = Wording(source.run.function, source.scenario, target.scenario)
    arguments = wording.arguments()
    parting = _Comparison(refinement, model, source, target, wording).first_difference()
    if parting is None:
        return None
    if name := _static_of_one_side(model.world):
        raise Inconclusive(f"what the static @{name}, which only one side has, holds between calls")
    endings = wording.behaviour(source.behaviour), wording.behaviour(target.behaviour)
    counterexample = Counterexample(arguments, tuple(wording.surroundings()), *endings, parting.where)
    return Difference(parting.reason, counterexample, source.scenario)


def _static_of_one_side(world: World) -> str | None:
    """A counterexample would give it any contents, and count a write to it as visible."""
    for symbol in world.symbols.by_number.values():
        module, name = next(iter(symbol.names.items()))
        if symbol.writable and len(symbol.names) < len(world.modules) and module.variables[name].is_local:
            return name
    return None


class _Comparison:
    def __init__(self, refinement: Refinement, model: Model, source: _Side, target: _Side, wording: Wording) -> None:
        self._refinement, self._model, self._source, self._target, self._say = (
            refinement,
            model,
            source,
            target,
            wording,
        )

    def first_difference(self) -> _Parting | None:
        before, after = self._source.behaviour, self._target.behaviour
        for mine, theirs in zip_longest(self._source.events(True), self._target.events(True)):
            if theirs is None and after.ending is Ending.GOES_WRONG:
                break
            if parting := self._events(mine, theirs):
                return parting
        if after.ending is Ending.GOES_WRONG:
            if after.at is None and is_known_to_compilers(self._target.run.function.name):
                raise Inconclusive(
                    f"what the callers of the library function @{self._target.run.function.name} promise"
                )
            where = f"at {place(after.at)}" if after.at else "on entry"
            return _Parting(
                "the target goes wrong where the source does not", self._first_value() or f"{where} in the target"
            )
        if parting := self._added_read():
            return parting
        if before.ending is not after.ending:
            self._require_clear_order(*self._source.events(False), *self._target.events(False))
            return _Parting("only one side returns", f"the source {before.ending} and the target {after.ending}")
        if before.ending is not Ending.RETURNS:
            return None
        if not self._refines(before.result, after.result):
            poisonous = any(
                b is Special.POISON and a is not b for a, b in zip(before.result, after.result, strict=True)
            )
            reason = "the target returns poison where the source does not" if poisonous else "the results differ"
            return _Parting(reason, self._first_value() or "at the return")
        assert self._source.run.returned is not None
        return self._memory(
            before.written, after.written, self._refinement.final_reach(self._source.run.returned), _ON_RETURN
        )

    def _first_value(self) -> str | None:
        """The first value that has the same name on both sides and is not the same."""
        values: dict[tuple[str, Type], list[Data]] = {}
        for instruction, data in self._source.behaviour.steps:
            values.setdefault((instruction.name, instruction.type), []).append(data)
        for instruction, data in self._target.behaviour.steps:
            waiting = values.get((instruction.name, instruction.type))
            if waiting and instruction.name and not instruction.name.isdigit():
                expected = waiting.pop(0)
                if instruction.type.scalar is not PTR and not all(map(self._datum_fits, expected, data)):
                    was, now = (self._say.data(instruction.type, each) for each in (expected, data))
                    return f"{instruction!r} is {was} in the source and {now} in the target"
        return None

    def _datum_fits(self, source: Datum, target: Datum) -> bool:
        if source is Special.POISON or (source is Special.UNDEF and target is not Special.POISON):
            return True
        if isinstance(source, Special) or isinstance(target, Special):
            return False
        mine, theirs = (each if isinstance(each, Pointer) else Pointer(each) for each in (source, target))
        return mine.address == theirs.address and mine.region in (None, theirs.region)

    def _refines(self, source: Data, target: Data) -> bool:
        for mine, theirs in zip(source, target, strict=True):
            if isinstance(mine, Pointer) and isinstance(theirs, Pointer) and mine.region != theirs.region:
                if min(mine.region or 0, theirs.region or 0) >= FIRST_LOCAL and self._pairing_is_a_guess(mine, theirs):
                    raise Inconclusive("which allocations of the two sides correspond")
                if self._may_be_one_renamed(mine, theirs):
                    raise Inconclusive(_RENAMED)
                if mine.address == theirs.address == 0:
                    continue
            if not self._datum_fits(mine, theirs):
                return False
        return True

    def _may_be_one_renamed(self, source: Pointer, target: Pointer) -> bool:
        """Whether each points into something local to its side that may do, or hold, just what the other does."""
        world = self._model.world
        symbols = [world.symbols.by_number.get(pointer.region or 0) for pointer in (source, target)]
        alone = [each for each in symbols if each and len(each.names) < len(world.modules)]
        owners = [m.functions.get(name) or m.variables[name] for each in alone for m, name in each.names.items()]
        if len(alone) < 2 or not all(owner.is_local for owner in owners):
            return False
        contents = {str(each.initializer) for each in alone}
        return len(contents) == 1 or any(map(symbols_in, contents))

    def _pairing_is_a_guess(self, source: Pointer, target: Pointer) -> bool:
        """Unless both blocks have the same names on both sides, another pairing might do."""
        for key in (source.region, target.region):
            sites = [
                visit.instruction.name
                for side in (self._source, self._target)
                for visit, pointer in side.scenario.allocations.items()
                if pointer.region == key
            ]
            if len(sites) != 2 or sites[0] != sites[1] or sites[0].isdigit():
                return True
        return False

    def _events(self, source: ObservedCall | None, target: ObservedCall | None) -> _Parting | None:
        say = self._say
        if source is None or target is None or not self._same_callee(source, target):
            self._require_clear_order(*filter(None, (source, target)))
            calls = [f"calls {say.event(event)}" if event else "makes no further call" for event in (source, target)]
            return _Parting("the calls differ", f"the source {calls[0]} and the target {calls[1]}")
        if not self._same_arguments(source, target):
            self._require_clear_order(source, target, same_callee=True)
            return _Parting(
                "a call's arguments differ", f"the source calls {say.event(source)} and the target {say.event(target)}"
            )
        if promise := self._added_promise(source.visit.instruction, target.visit.instruction):
            return _Parting(
                "the target promises more of a call", f"only the target says {promise} of {say.event(target)}"
            )
        parting = self._memory(
            source.written, target.written, self._source.call(source).reads, f"at {say.event(source)}"
        )
        if parting:
            self._require_clear_order(source, target, same_callee=True, same_arguments=True)
        return parting

    def _added_promise(self, source: Instruction, target: Instruction) -> str | None:
        """Only a call's own attributes count: a compiler may rightly learn more about a declared function."""
        promise = added_promise(source, target)
        if promise and target.site:
            declared = (call.block.function.module.functions.get(call.callee or "") for call in (source, target))
            contracts = {Contract.of_function(function) for function in declared if function}
            inferred = {"memory", "mustprogress", "nofree", "nosync", "norecurse"} & set(
                source.block.function.attributes
            )
            if len(contracts) > 1 or is_library_call(target) or inferred:
                raise Inconclusive(f"whether @{target.callee} keeps the promise of {promise}")
        return promise

    def _same_callee(self, source: ObservedCall, target: ObservedCall) -> bool:
        return self._model.holds(self._refinement.same_callee(self._source.call(source), self._target.call(target)))

    def _same_arguments(self, source: ObservedCall, target: ObservedCall) -> bool:
        mine, theirs = self._source.call(source), self._target.call(target)
        if [type for type, _ in mine.arguments] != [type for type, _ in theirs.arguments]:
            return False
        for before, after in zip(mine.copies, theirs.copies, strict=True):
            if not all(self._model.holds(self._refinement.byte(*pair)) for pair in zip(before, after, strict=True)):
                return False
        passed = zip(mine.arguments, source.operands, target.operands, strict=True)
        return all(self._refines(before, after) for (_, lanes), before, after in passed if lanes)

    def _added_read(self) -> _Parting | None:
        """A call that only reads may still be undefined, so the target may not add one."""
        for event in self._target.events(False):
            call = event.visit.instruction
            if "speculatable" in Contract.of_call(call).restraints:
                continue
            alike = [each for each in self._source.events(False) if self._same_callee(each, event)]
            if not any(
                self._same_arguments(each, event) and not self._added_promise(each.visit.instruction, call)
                for each in alike
            ):
                self._require_clear_order(event)
                return _Parting("the calls differ", f"only the target calls {self._say.event(event)}")
        return None

    def _require_clear_order(
        self, *events: ObservedCall, same_callee: bool = False, same_arguments: bool = False
    ) -> None:
        """The trace is stricter than LLVM about calls that a compiler knows, or may move past one another."""
        calls = [event.visit.instruction for event in events if event.visit.instruction.site]
        for call in calls:
            contract = Contract.of_call(call)
            if is_library_call(call) and not (same_callee and same_arguments and "other" in contract.reads):
                raise Inconclusive(f"what the library function @{call.callee} does")
            others = max(len(side.events(True)) for side in (self._source, self._target)) > 1
            movable = "willreturn" in contract.restraints or not contract.reads & contract.writes
            if contract.writes and movable and (others or (contract.writes == {"argmem"} and not same_callee)):
                raise Inconclusive(f"whether the call of @{call.callee} may be moved or dropped")

    def _memory(self, source: Writes, target: Writes, reach: Reach, when: str) -> _Parting | None:
        """Only in the block that the solver probed, for only there has it ruled out the source's other choices."""
        key = self._model.number(self._refinement.probe.block)
        if not self._is_visible(key, reach):
            return None
        region, name = self._source.scenario.regions.get(key), self._say.region
        for offset in sorted(offset for block, offset in {*source, *target} if block == key):
            initial = region.contents.get(offset, 0) if region else Special.UNDEF
            before, after = source.get((key, offset), initial), target.get((key, offset), initial)
            if not self._datum_fits(before, after):
                if (
                    isinstance(before, Pointer)
                    and isinstance(after, Pointer)
                    and self._may_be_one_renamed(before, after)
                ):
                    raise Inconclusive(_RENAMED)
                is_stripped = isinstance(before, Pointer) and before.address == after
                reason = "a pointer in memory loses its provenance" if is_stripped else "memory differs"
                values = f"{self._say.byte(before)} in the source and {self._say.byte(after)} in the target"
                return _Parting(reason, f"{when}, byte {offset} of {name(key)} is {values}")
        if when == _ON_RETURN and key in self._target.behaviour.freed:
            return _Parting("memory differs", f"only the target frees {name(key)}")
        return None

    def _is_visible(self, key: int, reach: Reach) -> bool:
        world = self._model.world
        if key >= FIRST_LOCAL and self._source.run.overstates_escapes:
            reach = reach._replace(escaped=())
        return key not in self._source.behaviour.freed and self._model.holds(
            reach.includes(world, world.pointers.block(key))
        )
