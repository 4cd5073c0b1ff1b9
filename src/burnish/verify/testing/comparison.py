"""Checks that the target's run refines the source's. It raises Unsupported where that is not certain either way."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property, partial
from itertools import zip_longest
from typing import NamedTuple

from burnish.errors import Unsupported
from burnish.ir.debuginfo import position
from burnish.ir.model import Function
from burnish.ir.module import Variable
from burnish.ir.types import PTR, Type
from burnish.semantics.interpreter.data import Allocation, Storage, lanes_of
from burnish.semantics.interpreter.replay.shadow import is_undef
from burnish.semantics.scenario import Behaviour, Data, Datum, Ending, MemoryObject, Pointer, Scenario, Special, Writes
from burnish.semantics.scenario_printer import ScenarioPrinter, place
from burnish.verify.edits import parting
from burnish.verify.testing.c_printer import Accesses, CPrinter, quoted
from burnish.verify.testing.c_types import prototype
from burnish.verify.testing.calls import TrialEvent, TrialRun
from burnish.verify.testing.inputs import ERRNO, TrialInputs
from burnish.verify.testing.library import JUMPS
from burnish.verify.verdict import Counterexample, Judgement, Verdict


class FinishedRun(NamedTuple):
    function: Function
    run: TrialRun
    behaviour: Behaviour


class Reason(StrEnum):
    UNDEFINED = "the target has undefined behaviour where the source has none"
    POISON = "the target returns poison where the source does not"
    RESULT = "the results differ"
    ARGUMENTS = "a call's arguments differ"
    MEMORY = "memory differs"
    ENDING = "only one side returns"
    CALLS = "the calls differ"
    TORN = "an atomic store is torn"
    LEAK = "the target leaks memory"
    OUTPUT = "what is printed differs"


_SEEN_IN_ENDINGS = (Reason.UNDEFINED, Reason.POISON, Reason.RESULT, Reason.ENDING)


class Difference(NamedTuple):
    reason: Reason
    where: str
    #: The events before it.
    events: int = 0
    #: For memory, the bytes of the inputs that only the target has written.
    unwritten: tuple[tuple[int, int], ...] = ()


@dataclass(frozen=True, kw_only=True)
class Refutation(Judgement):
    source: FinishedRun
    target: FinishedRun
    inputs: TrialInputs
    #: What the interpreter was given for the source.
    scenario: Scenario
    difference: Difference


class RunComparison:
    def __init__(self, inputs: TrialInputs, source: FinishedRun, target: FinishedRun) -> None:
        self._inputs, self._source, self._target, self._from_c = inputs, source, target, inputs.from_c
        #: From each of the source's own blocks that has been seen to the one that the target shows in its place.
        self._partners: dict[int, int] = {}
        self._reached: list[int] = []

    def _scenario(self, side: FinishedRun) -> Scenario:
        """In C, with only the bytes that a side reads."""
        inputs, errno = self._inputs, self._inputs.symbols.get(ERRNO)
        objects = {key: each.described() for key, each in inputs.objects.items()}
        read = self._source.run.machine.read | self._target.run.machine.read
        for key, each in objects.items() if self._from_c else ():
            objects[key] = replace(each, contents={at: byte for at, byte in each.contents.items() if (key, at) in read})
        return Scenario(tuple(inputs.arguments), objects, side.run.machine.placements, side.run.outcomes, errno=errno)

    @cached_property
    def _say(self) -> ScenarioPrinter:
        source, target = self._source.run, self._target.run
        own = {key: block for run in (source, target) for block, key in run.machine.memory.keys.items() if key < 0}
        symbols = {
            key: MemoryObject(block.address, block.size, symbol=block.maker.name, writable=block.is_writable)
            for key, block in own.items()
            if isinstance(block.maker, Variable | Function)
        }
        given = (
            self._source.function,
            self._scenario(self._source),
            replace(self._scenario(self._target), objects=symbols),
        )
        if not self._from_c:
            return ScenarioPrinter(*given)
        return CPrinter(*given, Accesses(target.structs | source.structs, target.scalars | source.scalars, own))

    def refutation(self, difference: Difference) -> Refutation:
        say, source, target = self._say, self._source, self._target
        arguments, endings = say.arguments(), [say.behaviour(side.behaviour) for side in (source, target)]
        failures = [at.instruction for at, found in source.run.machine.placements.items() if not found.address]
        failures += dict.fromkeys(source.run.failures)
        memory = (*(f"{say.callee(call)} ({place(call)}) fails" for call in failures), *say.surroundings())
        values = [] if self._from_c else [say.steps(side.behaviour) for side in (source, target)]
        where = difference.where
        if self._from_c and (edit := parting(source.run.trace, target.run.trace)):
            where = f"at {position(edit)._replace(column=0)}" + (
                "" if difference.reason in _SEEN_IN_ENDINGS else f"; {where}"
            )
        return Refutation(
            Verdict.REFUTED,
            difference.reason.value,
            Counterexample(arguments, memory, endings[0], endings[1], where, *values),
            executed=(*source.run.called, *target.run.called),
            source=source,
            target=target,
            inputs=self._inputs,
            scenario=self._scenario(source),
            difference=difference,
        )

    def difference(self) -> Difference | None:
        """The source has no undefined behaviour, and neither side has run out of fuel."""
        found = self._first_difference()
        if found and self._source.run.dangles and (self._from_c or found.reason is not Reason.POISON):
            raise Unsupported("a result that dangles")
        has_private = any(each.is_private for each in self._inputs.objects.values())
        if found and has_private and self._source.run.machine.memory.has_punned:
            raise Unsupported("a number that may be the address of an object that no other pointer reaches")
        if found:
            self._require_corresponding_calls()
        return found

    def _require_corresponding_calls(self) -> None:
        """A compiler may drop an allocation and take it to succeed, and may fold `memcmp` to any result of its sign."""
        source, target = self._source.run, self._target.run
        failing = self._inputs.failing_allocation
        before, after = source.machine.requests, target.machine.requests
        has_failed = failing is not None and max(len(before), len(after)) > failing
        if before != after and (has_failed or (after and source.machine.memory.has_seen_heap)):
            raise Unsupported("which allocations of the two sides correspond")
        for callee, permitted in source.permitted.items():
            is_always_event = all(is_event for is_event, _ in permitted)
            if not is_always_event and len(permitted | target.permitted.get(callee, set())) > 1:
                raise Unsupported("a callee of which the source promises more")
        if source.orderings and source.orderings != target.orderings:
            raise Unsupported("which comparisons of the two sides correspond")
        if [each.callee for each in source.failures] != [each.callee for each in target.failures]:
            raise Unsupported("which calls of the system correspond")

    def _first_difference(self) -> Difference | None:
        before, after = self._source.behaviour, self._target.behaviour
        for number, (source, target) in enumerate(zip_longest(self._source.run.events, self._target.run.events)):
            if target is None and after.ending is Ending.UNDEFINED:
                break
            if found := self._events(source, target):
                return found._replace(events=number)
        if after.ending is Ending.UNDEFINED:
            if any(side.run.machine.memory.has_punned for side in (self._source, self._target)):
                raise Unsupported("the provenance of a pointer that was made from a number")
            where = f"at {place(after.at)}" if after.at else "on entry"
            return Difference(Reason.UNDEFINED, self._first_value(f"{where} in the target"))
        if before.ending is not after.ending:
            return Difference(Reason.ENDING, f"the source {before.ending} and the target {after.ending}")
        has_returned = before.ending is Ending.RETURNS
        has_exited = bool(before.events) and before.events[-1].visit.instruction.callee == "exit"
        found = (self._on_return() if has_returned else None) or (
            self._in_output() if has_returned or has_exited else None
        )
        return found and found._replace(events=len(before.events))

    def _in_output(self) -> Difference | None:
        """Which stream gets a character, and when, is not compared."""
        before, after = (bytes(side.run.output) for side in (self._source, self._target))
        where = f"the source prints {quoted(before)} and the target {quoted(after)}"
        return Difference(Reason.OUTPUT, where) if sorted(before) != sorted(after) else None

    def _on_return(self) -> Difference | None:
        before, after = self._source.behaviour, self._target.behaviour
        if not self._result_is_refined():
            if self._from_c and _may_return_padding(self._source.function):
                raise Unsupported("the padding of a struct that is returned")
            is_poison = any(
                b is Special.POISON and a is not b for a, b in zip(before.result, after.result, strict=True)
            )
            reason = Reason.POISON if is_poison else Reason.RESULT
            return Difference(reason, self._first_value("at the return"))
        pairs = zip(self._source.function.arguments, self._inputs.arguments, strict=True)
        copies = {data[0].region for each, data in pairs if "byval" in each.attributes and isinstance(data[0], Pointer)}
        self._reached += [key for key in self._inputs.objects if key not in copies and not self._is_fresh(key)]
        if self._source.run.events:
            self._reached += self._source.run.events[-1].readable
        dead = [
            {key for block, key in side.run.machine.memory.keys.items() if not block.is_live}
            for side in (self._source, self._target)
        ]
        if found := self._memory(before.written, after.written, dead[0] | copies, dead[1], True, "on return"):
            return found
        if found := self._torn_store():
            return found
        if before.leaked or self._target.run.machine.memory.has_punned:
            return None
        kept = {key for key in before.freed - after.freed if key > 0} | after.leaked
        return Difference(Reason.LEAK, f"only the target loses {self._say.region(max(kept))}") if kept else None

    def _is_fresh(self, key: int) -> bool:
        """A callee's `noalias` result, which the caller sees only if the function gives it away."""
        found = self._inputs.objects[key]
        passed = (lane.region for data in self._inputs.arguments for lane in data if isinstance(lane, Pointer))
        return found.is_private and not found.symbol and key not in passed

    def _torn_store(self) -> Difference | None:
        """Only where each byte changes is any mixture sure to be a value that the source never stores."""
        written = self._source.behaviour.written
        for key, offsets in self._source.run.atomic_stores.torn_by(self._target.run.atomic_stores):
            changes = ((self._byte({}, key, at), written.get((key, at))) for at in offsets)
            is_changed = all(isinstance(old, int) and isinstance(new, int) and old != new for old, new in changes)
            if is_changed and not self._inputs.objects[key].is_private:
                word = f"the {len(offsets)} bytes at +{offsets.start} of {self._say.region(key)}"
                return Difference(Reason.TORN, f"another thread may see {word} partly written only in the target")
        return None

    def _result_is_refined(self) -> bool:
        before, after = self._source.behaviour.result, self._target.behaviour.result
        for known, seen in zip(lanes_of(self._source.run.returned.datum), after, strict=False):
            if is_undef(known) and isinstance(seen, int) and seen & ~known.unknown != known.value:
                return False
        return self._refines(before, after)

    def _first_value(self, otherwise: str) -> str:
        """The first number that has the same name on both sides and is not the same."""
        values: dict[tuple[str, Type], list[Data]] = {}
        for instruction, data in () if self._from_c else self._source.behaviour.steps:
            values.setdefault((instruction.name, instruction.type), []).append(data)
        for instruction, data in self._target.behaviour.steps:
            waiting = values.get((instruction.name, instruction.type))
            if waiting and instruction.name and not instruction.name.isdigit() and instruction.type.scalar is not PTR:
                expected = waiting.pop(0)
                if any(isinstance(a, int) and a != b for a, b in zip(expected, data, strict=True)):
                    was, now = (self._say.data(instruction.type, each) for each in (expected, data))
                    return f"{instruction!r} is {was} in the source and {now} in the target"
        return otherwise

    def _refines(self, source: Data, target: Data) -> bool:
        return len(source) == len(target) and all(map(self._lane_refines, source, target))

    def _lane_refines(self, source: Datum, target: Datum) -> bool:
        """Provenance counts only in IR, and only between two objects of the caller's."""
        if source is Special.POISON or (source is Special.UNDEF and target is not Special.POISON):
            return True
        if target is Special.POISON and self._source.run.machine.memory.has_punned:
            raise Unsupported("a pointer that was made from a number")
        if isinstance(source, Special) or isinstance(target, Special):
            return False
        before, after = (each if isinstance(each, Pointer) else Pointer(each) for each in (source, target))
        if min(before.region or 0, after.region or 0) >= 0 or Pointer(0) in (before, after):
            self._reached.append(before.region or 0)
            has_punned = any(side.run.machine.memory.has_punned for side in (self._source, self._target))
            is_based_elsewhere = before.region and after.region and before.region != after.region
            return before.address == after.address and (not is_based_elsewhere or self._from_c or has_punned)
        if max(before.region or 0, after.region or 0) >= 0:
            raise Unsupported("whether a block of one side may stand for other memory")
        assert before.region and after.region
        old, new = self._source.run.machine.block(before.region), self._target.run.machine.block(after.region)
        if old.storage is not new.storage or self._partners.setdefault(before.region, after.region) != after.region:
            raise Unsupported("which blocks of the two sides correspond")
        if before.address - old.address != after.address - new.address:
            if old.size != new.size or (old.storage is Storage.GLOBAL and not _is_one_symbol(old, new)):
                raise Unsupported("which blocks of the two sides correspond")
            return False
        if isinstance(old.maker, Variable) and not old.is_writable and not old.pointers:
            common = min(old.size, new.size)
            return any(old.unknown) or old.data[:common] == new.data[:common]
        self._reached.append(before.region)
        return old.storage is not Storage.HEAP or new.size >= old.size

    def _events(self, source: TrialEvent | None, target: TrialEvent | None) -> Difference | None:
        self._reached = []
        if source and target:
            calls = [each.seen.visit.instruction for each in (source, target)]
            is_alike = calls[0].opcode == calls[1].opcode or all(each.site for each in calls)
            if is_alike and self._refines(source.callee, target.callee):
                return self._same_call(source, target)
        for event in filter(None, (source, target)):
            call = event.seen.visit.instruction
            declared = [side.function.module.functions.get(call.callee or "") for side in (self._source, self._target)]
            if None not in declared and len({(each.attributes, each.is_definition) for each in declared if each}) > 1:
                raise Unsupported("a callee that the two sides declare differently")
            if call.site is None and any(
                (lane.region or 0) < 0 for lane in event.seen.operands[-1] if isinstance(lane, Pointer)
            ):
                raise Unsupported("a volatile access to a local block")
        calls_made = [f"calls {self._say.event(e.seen)}" if e else "makes no further call" for e in (source, target)]
        return Difference(Reason.CALLS, f"the source {calls_made[0]} and the target {calls_made[1]}")

    def _same_call(self, source: TrialEvent, target: TrialEvent) -> Difference | None:
        say, before, after = self._say, source.seen, target.seen
        site = before.visit.instruction.site
        if site and any("byval" in each for each in site.arguments):
            raise Unsupported("an argument that is copied")
        if len(before.operands) != len(after.operands) or not all(map(self._refines, before.operands, after.operands)):
            if self._from_c and site and not all("noundef" in each for each in site.arguments):
                raise Unsupported("the padding of a struct that is passed")
            if before.visit.instruction.callee in JUMPS and {*before.operands[1:], *after.operands[1:]} == {(0,), (1,)}:
                raise Unsupported("a jump with 0, which is one with 1")
            where = f"the source calls {say.event(before)} and the target {say.event(after)}"
            return Difference(Reason.ARGUMENTS, where)
        self._reached = [*source.readable]
        when = f"at {say.event(before)}"
        return self._memory(before.written, after.written, source.dead, target.dead, source.reads_deeply, when)

    def _memory(
        self,
        source: Writes,
        target: Writes,
        gone: Collection[int | None],
        dead: Collection[int],
        deeply: bool,
        when: str,
    ) -> Difference | None:
        """Of the blocks in `_reached`, which grows as pointers are followed."""
        offsets: tuple[dict[int, set[int]], ...] = ({}, {})
        for table, writes in zip(offsets, (source, target), strict=True):
            for key, offset in writes:
                table.setdefault(key, set()).add(offset)
        roots, done = set(self._reached), {0, *gone, self._unrecorded_errno()}
        while self._reached:
            key = self._reached.pop()
            if key in done or not (deeply or key in roots) or (key < 0 and key not in self._partners):
                continue
            done.add(key)
            partner = self._partners.get(key, key)
            if key < 0 and self._source.run.machine.block(key).storage is Storage.GLOBAL:
                continue
            if partner in dead:
                return Difference(Reason.MEMORY, f"{when}, {self._say.region(key)} is dead only in the target")
            written = sorted({*offsets[0].get(key, ()), *offsets[1].get(partner, ())})
            if found := self._block(source, target, key, written, when):
                return found
        return None

    def _unrecorded_errno(self) -> int | None:
        """The key of `errno`, if a call may have set it on a side that never names it, and so keeps no record of it."""
        runs = self._source.run, self._target.run
        has_failed = self._inputs.failing_allocation is not None or any(run.failures for run in runs)
        return self._inputs.symbols.get(ERRNO) if has_failed and any(not run.machine.errno for run in runs) else None

    def _block(self, source: Writes, target: Writes, key: int, offsets: Iterable[int], when: str) -> Difference | None:
        partner, memory = self._partners.get(key, key), self._source.run.machine.memory
        end = 0
        for offset in offsets:
            if (
                offset < end
                or (key, offset) in self._source.run.padding
                or (partner, offset) in self._target.run.padding
            ):
                continue
            before, after = self._byte(source, key, offset), self._byte(target, partner, offset)
            is_refined = before == after
            if not is_refined and any(isinstance(each, Pointer) and (each.region or 0) < 0 for each in (before, after)):
                end = offset + memory.pointer_size
                is_refined = self._lane_refines(self._whole(source, key, offset), self._whole(target, partner, offset))
            elif not is_refined:
                is_refined = self._lane_refines(before, after)
            if not is_refined:
                if self._source.run.odd_widths.of(key, offset) != self._target.run.odd_widths.of(partner, offset):
                    raise Unsupported("the bits that an integer leaves unused in its bytes")
                if self._from_c and key < 0 and after is Special.UNDEF and self._source.run.padding:
                    raise Unsupported("what may be padding")
                sides = partial(self._byte, source, key), partial(self._byte, target, partner)
                name, was, now = self._say.stored(key, offset, sides)
                unwritten = ((key, offset),) if key > 0 and (key, offset) not in source else ()
                return Difference(
                    Reason.MEMORY, f"{when}, {name} is {was} in the source and {now} in the target", 0, unwritten
                )
        return None

    def _byte(self, writes: Writes, key: int, offset: int) -> Datum:
        if (key, offset) in writes:
            return writes[key, offset]
        if key < 0:
            return Special.UNDEF
        self._source.run.machine.read.add((key, offset))
        return self._inputs.objects[key].contents.setdefault(offset, 0xA5)

    def _whole(self, writes: Writes, key: int, offset: int) -> Datum:
        """The pointer that begins at a byte."""
        memory = self._source.run.machine.memory
        data = [self._byte(writes, key, offset + at) for at in range(memory.pointer_size)]
        if isinstance(data[0], Special) and len(set(data)) == 1:
            return data[0]
        parts = [Pointer(each) if isinstance(each, int) else each for each in data if not isinstance(each, Special)]
        if len(parts) < len(data) or len({part.region for part in parts}) > 1:
            raise Unsupported("a part of a pointer")
        return Pointer(int.from_bytes(bytes(part.address for part in parts), memory.order), parts[0].region)


def _is_one_symbol(old: Allocation, new: Allocation) -> bool:
    """Only a variable that other files can name is sure to be laid out alike on both sides."""
    are_variables = isinstance(old.maker, Variable) and isinstance(new.maker, Variable)
    return are_variables and not old.maker.is_local and old.maker.name == new.maker.name  # type: ignore[union-attr]


def _may_return_padding(function: Function) -> bool:
    """A small struct is returned as numbers, so only debug information can tell."""
    if "dbg" not in function.metadata:
        return bool(function.module.type_definitions)
    return any(result and result.is_record for result in prototype(function)[:1])
