"""Reads a solver's model as one Scenario for each side, for the interpreter to replay."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from burnish.ir.model import Instruction
from burnish.ir.types import VOID, PointerType, Type
from burnish.semantics.scenario import CallOutcome, Data, Datum, MemoryObject, Pointer, Scenario, Special, Visit
from burnish.smt.solver import Solver, Term
from burnish.verify.encoding.memory import Clobbered, Unknown
from burnish.verify.encoding.pointers import BLOCK_BITS, FIRST_LOCAL, NUMBER, Byte
from burnish.verify.encoding.run import Call, Run, Step
from burnish.verify.encoding.values import TermLanes
from burnish.verify.encoding.world import World


class Model:
    def __init__(self, world: World, solver: Solver) -> None:
        self.world, self._solver = world, solver
        #: The outside blocks that some datum has pointed to.
        self._mentioned: set[int] = set()

    def number(self, term: Term) -> int:
        return self._solver.value(term)

    def holds(self, condition: Term) -> bool:
        return bool(self.number(condition))

    def _region_key(self, provenance: int) -> int | None:
        block = provenance & (1 << BLOCK_BITS) - 1
        if NUMBER < block < FIRST_LOCAL:
            self._mentioned.add(block)
        return block if block > NUMBER else None

    def _pointer(self, lane: int) -> Pointer:
        provenance, address = divmod(lane, 1 << self.world.pointers.address_bits)
        return Pointer(address, self._region_key(provenance))

    def data(self, type: Type, lanes: TermLanes, undef: Sequence[Term] = ()) -> Data:
        """`undef` says of each lane whether it is undef instead."""
        data: list[Datum] = []
        types = self.world.codec.lane_types(type) if type is not VOID else ()
        for place, (lane_type, lane) in enumerate(zip(types, lanes, strict=True)):
            if self.holds(lane.poison):
                data.append(Special.POISON)
            elif undef and self.holds(undef[place]):
                data.append(Special.UNDEF)
            else:
                value = self.number(lane.value)
                data.append(self._pointer(value) if isinstance(lane_type, PointerType) else value)
        return tuple(data)

    def _datum(self, byte: Byte) -> Datum:
        if self.holds(byte.poison):
            return Special.POISON
        if self.holds(byte.uninitialised):
            return Special.UNDEF
        region = self._region_key(self.number(byte.provenance))
        return self.number(byte.data) if region is None else Pointer(self.number(byte.data), region)

    def arguments(self, run: Run) -> tuple[Data, ...]:
        arguments = []
        for index, (parameter, given) in enumerate(zip(run.function.arguments, self.world.arguments, strict=True)):
            data = self.data(parameter.type, *given)
            if "byval" in parameter.attributes:
                number = self.world.sites.number(index, 0)
                data = (Pointer(self.number(run.locals[number].extent.start), number),)
            arguments.append(data)
        return tuple(arguments)

    @cached_property
    def _sightings(self) -> list[tuple[Unknown | Clobbered, int, int, Datum]]:
        seen = []
        for history, block, address, byte in self.world.sightings:
            assert isinstance(history, Unknown | Clobbered)
            if isinstance(history, Unknown) or self.holds(history.covers(block)):
                key = self._region_key(self.number(block))
                if key is not None:
                    seen.append((history, key, self.number(address), self._datum(byte)))
        return seen

    def _outside_region(self, run: Run, key: int) -> MemoryObject:
        world, block = self.world, self.world.pointers.block(key)
        bits, symbol = world.pointers.address_bits, world.symbols.by_number.get(key)
        start, end = (self.number(world.alg.opaque(name, bits, block)) for name in ("start", "end"))
        alive, writable, heap = map(self.holds, world.stated_traits(block))
        name = symbol.names.get(run.function.module) if symbol else None
        return MemoryObject(start, max(end - start, 0), {}, name, alive, writable, heap)

    def _local_region(self, run: Run, key: int) -> MemoryObject:
        return MemoryObject(self.number(run.locals[key].extent.start), self.number(run.locals[key].size))

    def _contents(self, region: MemoryObject, key: int, event: int | None) -> dict[int, Datum]:
        """What is known of a region on entry, or of what one event writes to it."""
        contents = {}
        for history, block, address, datum in self._sightings:
            when = self.number(history.index) if isinstance(history, Clobbered) else None
            if block == key and when == event and 0 <= address - region.address < region.size:
                contents[address - region.address] = datum
        return contents

    def reached(self, run: Run) -> dict[Visit, Step]:
        counts: Counter[Instruction] = Counter()
        steps = {}
        for step in run.steps:
            if self.holds(step.guard):
                steps[Visit(step.instruction, counts[step.instruction])] = step
                counts[step.instruction] += 1
        return steps

    def scenario(self, run: Run) -> Scenario:
        steps, arguments = self.reached(run), self.arguments(run)
        results = {
            visit: self.data(visit.instruction.type, step.value) for visit, step in steps.items() if step.is_open
        }
        readings = {
            (visit, index): self.data(visit.instruction.operands[index].type, lanes)
            for visit, step in steps.items()
            for index, lanes in step.readings.items()
        }
        answers = {
            visit: self.data(visit.instruction.type, step.call.result, step.call.undef)
            for visit, step in steps.items()
            if step.call
        }
        computed = {visit: self._answer(step) for visit, step in steps.items() if step.answer is not None}
        regions = self._regions(run)
        allocated = {key: self._local_region(run, key) for key in run.locals}
        pack = self.world.pointers.pack
        return Scenario(
            arguments,
            regions,
            {
                visit: self._pointer(self.number(pack(step.allocation)))
                for visit, step in steps.items()
                if step.allocation
            },
            {
                visit: self._reply(step.call, answers[visit], allocated | regions)
                for visit, step in steps.items()
                if step.call
            }
            | computed,
            results,
            {visit: tuple(map(self.number, step.choices)) for visit, step in steps.items() if step.choices},
            readings,
            frozenset(visit for visit, step in steps.items() if any(map(self.holds, step.unsteady))),
        )

    def _answer(self, step: Step) -> CallOutcome:
        returns = step.fails is None or not self.holds(step.fails)
        return CallOutcome(self.data(step.instruction.type, step.answer or ()), returns=returns)

    def _regions(self, run: Run) -> dict[int, MemoryObject]:
        for block in self.world.blocks:
            self._region_key(self.number(block))
        keys = self._mentioned | {key for _, key, _, _ in self._sightings if key < FIRST_LOCAL} | self._mentioned
        regions = {key: self._outside_region(run, key) for key in sorted(keys)}
        regions |= {key: self._local_region(run, key) for key, local in run.locals.items() if local.is_argument}
        told = (step.allocation for step in run.steps if step.allocation and step.answer and self.holds(step.guard))
        regions |= {
            key: self._local_region(run, key) for pointer in told for key in run.pointers.locals_of(pointer.block)
        }
        return {key: replace(region, contents=self._contents(region, key, None)) for key, region in regions.items()}

    def _reply(self, call: Call, result: Data, regions: dict[int, MemoryObject]) -> CallOutcome:
        returns = call.stops is None or not self.holds(call.stops)
        if not call.is_event or call.stops is None:
            return CallOutcome(result, returns=returns)
        event = self.number(call.state.events)
        writes = {
            (key, offset): datum
            for key, region in regions.items()
            for offset, datum in self._contents(region, key, event).items()
            if region.writable
        }
        asked = self.world.free_questions.items()
        freed = {
            self.number(block) for (index, block), answer in asked if self.number(index) == event and self.holds(answer)
        }
        frees = tuple(key for key in sorted(freed) if key in regions and (regions[key].heap or key >= FIRST_LOCAL))
        return CallOutcome(result, writes, frees, returns)
