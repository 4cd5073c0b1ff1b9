"""Prints the values, objects and behaviours of a scenario, as a counterexample shows them."""

import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby

from burnish.ir.debuginfo import position, source_variables
from burnish.ir.model import Function, Instruction
from burnish.ir.types import VOID, FloatType, IntType, Type, VectorType
from burnish.ir.values import ConstFloat, ConstInt
from burnish.semantics.scenario import (
    Behaviour,
    Data,
    Datum,
    Ending,
    MemoryObject,
    ObservedCall,
    Pointer,
    Scenario,
    Special,
)
from burnish.semantics.table import lane_types

_MOST_BYTES_SHOWN, _MOST_STEPS_SHOWN = 48, 24
_STRUCT_CODES = {"half": "e", "float": "f", "double": "d"}


class ScenarioPrinter:
    def __init__(self, function: Function, scenario: Scenario, other: Scenario) -> None:
        self._function, self._scenario = function, scenario
        self._objects: dict[int, MemoryObject] = {**other.objects, **scenario.objects}
        self._names: dict[int, str] = {} if scenario.errno is None else {scenario.errno: "errno"}
        for side in (other, scenario):
            for visit, pointer in side.allocations.items():
                if pointer.region is not None:
                    self._objects[pointer.region] = MemoryObject(pointer.address, 0)
                    self._names[pointer.region] = f"the block of {visit.instruction!r}"

    def region(self, key: int) -> str:
        symbol = self._objects[key].symbol if key in self._objects else None
        anonymous = sum(name.startswith("object") for name in self._names.values())
        return self._names.setdefault(key, f"@{symbol}" if symbol else f"object {anonymous + 1}")

    def datum(self, type: Type, datum: Datum) -> str:
        if isinstance(datum, Special):
            return datum.value
        if isinstance(datum, Pointer):
            return self._pointer(datum)
        if isinstance(type, FloatType):
            return _float(type, datum)
        return str(ConstInt(type, datum)) if isinstance(type, IntType) else str(datum)

    def _pointer(self, pointer: Pointer) -> str:
        if pointer.region not in self._objects or pointer.region is None:
            return f"{pointer.address:#x} (no object)" if pointer.address else "null"
        bits = self._function.module.layout.pointer_bits()
        offset = ConstInt(IntType(bits), (pointer.address - self._objects[pointer.region].address) % (1 << bits)).signed
        return f"{self.region(pointer.region)}{f' {offset:+}' if offset else ''} ({pointer.address:#x})"

    def data(self, type: Type, data: Data) -> str:
        types = lane_types(type)
        lanes = ", ".join(self.datum(*pair) for pair in zip(types, data, strict=False))
        return lanes if [type] == list(types) else f"<{lanes}>" if isinstance(type, VectorType) else f"{{{lanes}}}"

    def byte(self, datum: Datum) -> str:
        if isinstance(datum, Pointer):
            return f"{datum.address:02x}" + ("" if datum.region is None else f"(into {self.region(datum.region)})")
        return datum.value if isinstance(datum, Special) else f"{datum:02x}"

    def stored(self, key: int, offset: int, sides: Sequence[Callable[[int], Datum]]) -> tuple[str, ...]:
        """The name of a place, and what each side holds there. A side gives the byte at an offset."""
        return f"byte {offset} of {self.region(key)}", *(self.byte(each(offset)) for each in sides)

    def arguments(self) -> dict[str, str]:
        """By their names in C, if the function has debug information."""
        names = source_variables(self._function)
        pairs = zip(self._function.arguments, self._scenario.arguments, strict=True)
        return {names[each].name if each in names else repr(each): self.data(each.type, data) for each, data in pairs}

    def surroundings(self) -> Iterator[str]:
        """What external calls do, and then each object that has been named."""
        for visit, outcome in self._scenario.outcomes.items():
            written: dict[int, dict[int, Datum]] = {}
            for (key, offset), datum in outcome.writes.items():
                written.setdefault(key, {})[offset] = datum
            deeds = [f"writes to {self.region(key)} at {self._bytes(contents)}" for key, contents in written.items()]
            deeds += [f"frees {self.region(key)}" for key in outcome.frees]
            if not outcome.returns:
                deeds.append("does not return")
            elif visit.instruction.type is not VOID:
                deeds.append(f"returns {self.data(visit.instruction.type, outcome.result)}")
            if deeds:
                yield f"{self.callee(visit.instruction)} ({place(visit.instruction)}) {', '.join(deeds)}"
        for key, region in self._scenario.objects.items():
            if region.symbol and region.contents and region.writable:
                self.region(key)
        shown: set[int] = set()
        while waiting := [key for key in self._names if key not in shown and key in self._scenario.objects]:
            shown.update(waiting)
            yield from (self._describe(key, self._scenario.objects[key]) for key in waiting)

    def _describe(self, key: int, region: MemoryObject) -> str:
        traits = [f"{region.size} bytes at {region.address:#x}"]
        traits += [] if region.alive else ["freed"]
        traits += [] if region.writable or region.symbol else ["constant"]
        traits += ["on the heap"] if region.heap else []
        contents = self._bytes(region.contents)
        return f"{self.region(key)}: {', '.join(traits)}" + (f"; {contents}" if contents else "")

    def _bytes(self, contents: Mapping[int, Datum]) -> str:
        return "; ".join(self._runs(dict(sorted(contents.items())[:_MOST_BYTES_SHOWN])))

    def _runs(self, contents: Mapping[int, Datum]) -> Iterator[str]:
        for _, run in groupby(enumerate(contents), key=lambda entry: entry[1] - entry[0]):
            offsets = [offset for _, offset in run]
            yield f"+{offsets[0]}: {' '.join(self.byte(contents[offset]) for offset in offsets)}"

    def callee(self, call: Instruction) -> str:
        return f"@{call.callee}" if call.callee else "the indirect call" if call.site else f"the volatile {call.opcode}"

    def event(self, event: ObservedCall) -> str:
        call = event.visit.instruction
        operands = zip(call.arguments if call.site else call.operands, event.operands, strict=False)
        return f"{self.callee(call)}({', '.join(self.data(operand.type, data) for operand, data in operands)})"

    def behaviour(self, behaviour: Behaviour) -> str:
        deeds = [f"calls {self.event(event)}" for event in behaviour.events]
        if behaviour.ending is Ending.UNDEFINED:
            where = f"at {place(behaviour.at)}" if behaviour.at else "on entry"
            deeds.append(f"has undefined behaviour {where}: {behaviour.cause}")
        elif behaviour.ending is Ending.RETURNS and self._function.result_type is not VOID:
            cause = f" ({behaviour.cause})" if behaviour.cause else ""
            deeds.append(f"returns {self.data(self._function.result_type, behaviour.result)}{cause}")
        else:
            deeds.append(behaviour.ending.value)
        return ", then ".join(deeds)

    def steps(self, behaviour: Behaviour) -> tuple[str, ...]:
        """The value of each instruction. Of a long run, only the last ones and those that first make poison."""
        lines, seen = [], set[Instruction]()
        first = max(len(behaviour.steps) - _MOST_STEPS_SHOWN, 0)
        for index, (instruction, data) in enumerate(behaviour.steps):
            why = behaviour.poisoners.get(index)
            if index >= first or (why and instruction not in seen):
                note = f" ({why()})" if why else " (one reading of undef)" if index in behaviour.readings else ""
                lines.append(f"{instruction!r} = {self.data(instruction.type, data)}{note}")
                seen.add(instruction)
            elif lines[-1:] != ["..."]:
                lines.append("...")
        return tuple(lines)


def place(instruction: Instruction) -> str:
    where = position(instruction)
    if where.line:
        return str(where)
    return repr(instruction) if instruction.name else f"the {instruction.opcode} in {instruction.block!r}"


def _float(type: FloatType, bits: int) -> str:
    if type.name not in _STRUCT_CODES:
        return str(ConstFloat(type, bits))
    [number] = struct.unpack(f"<{_STRUCT_CODES[type.name]}", bits.to_bytes(type.bits // 8, "little"))
    return f"{number!r} ({bits:#x})"
