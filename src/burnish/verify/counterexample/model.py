"""Reads a model of the formula as inputs for the interpreter: arguments, memory, and what calls do."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from random import Random

from burnish.ir.model import Argument, Function
from burnish.semantics.scenario import Data, Datum, Pointer, Special
from burnish.semantics.table import Lane
from burnish.smt.bdd import Cond
from burnish.smt.solver import Term
from burnish.verify.counterexample.formula import InputFormula, key_of
from burnish.verify.counterexample.replay import TargetChoices
from burnish.verify.counterexample.unrolling import ExternalCall
from burnish.verify.kernel.memory import FIRST_STACK, LAST_OUTSIDE, NOTHING, OBJECT_BITS
from burnish.verify.kernel.terms.nodes import Cell, Cells, Node, parts_of
from burnish.verify.search.skolem import returns_poison
from burnish.verify.testing.inputs import (
    CAPACITY,
    SPACING,
    CallEffects,
    TrialInputs,
    is_exclusive,
    is_private_to_module,
    literals_of,
)


def include_inputs(formula: InputFormula) -> None:
    """Before solving: translate all that `Model` and the guesses of Skolem terms will ask for."""
    source, target = formula.unrolling.source, formula.unrolling.target
    returns_poison(formula)
    for cells in formula.run.context.arguments:
        formula.include(cells)
    for step in (*source.allocations, *source.loads, *target.loads, *target.observations):
        formula.of(step.guard)
        formula.include(step.cells)
    for call in (*source.calls, *target.calls):
        formula.of(call.event.returns if call.event else call.guard)
        formula.of(call.guard)
        formula.include((*call.result, *(cell for cells in call.arguments for cell in cells)))
    for guard, choice in target.choices:
        formula.of(guard)
        for part in (choice, *parts_of(formula.run.choices[choice].varied)):
            formula.of(part)


class Model:
    def __init__(self, formula: InputFormula, value: Callable[[Term], int], source: Function, target: Function) -> None:
        self._formula, self._value, self._context = formula, value, formula.run.context
        self._source, self._module = formula.unrolling.source, source.module
        self.inputs = TrialInputs(source, self._context.assumptions, literals_of((source, target)), Random(0), 0)
        #: The kernel's number for each object of the caller's.
        self._numbers: dict[int, int] = {}
        for object, named in self._context.objects.named.items():
            if named.variable and not is_private_to_module(named.variable):
                self.inputs.symbol(named.variable.module, named.variable.name, key_of(object.data))
        for parameter, cells in zip(source.arguments, self._context.arguments, strict=True):
            self.inputs.add_argument(parameter, self._argument(parameter, cells), self._module)
        for (number, address), byte in self._memory(self._context.memories.entry.number).items():
            if (key := self._key(number)) and 0 <= (offset := address - self._start(number)) < CAPACITY:
                self.inputs.objects[key].contents[offset] = byte
        self._add_calls()

    def _of(self, part: Node | Cond) -> int:
        return self._value(self._formula.of(part))

    def _start(self, number: int) -> int:
        named = self._context.objects.named.get(self._context.terms.const(number, OBJECT_BITS))
        return self._of(named.pointer.operands[1]) if named else key_of(number) * SPACING

    def _key(self, number: int, is_private: bool = False) -> int | None:
        """None for an object that each side has to itself."""
        key, is_named = key_of(number), self._context.terms.const(number, OBJECT_BITS) in self._context.objects.named
        if key not in self.inputs.objects and (is_private or (NOTHING < number <= LAST_OUTSIDE and not is_named)):
            self._numbers[self.inputs.add_object(is_private=is_private, key=key)] = number
        return key if key in self.inputs.objects else None

    def _pointer(self, number: int, address: int, is_private: bool = False) -> Pointer:
        key = self._key(number, is_private) if address else None
        if key is None or (self.inputs.objects[key].is_private and not is_private):
            return Pointer(address)
        found = self.inputs.objects[key]
        if not found.symbol and 0 <= address - found.address <= CAPACITY:
            found.size = max(found.size, address - found.address)
        return Pointer(address, key)

    def _datum(self, cell: Cell, is_private: bool = False) -> Datum:
        parts = parts_of(cell.value)
        if self._of(cell.poison):
            return Special.POISON
        if parts[-1] in self._formula.is_undef and self._value(self._formula.is_undef[parts[-1]]):
            return Special.UNDEF
        return self._pointer(self._of(parts[0]), self._of(parts[1]), is_private) if parts[1:] else self._of(parts[0])

    def _argument(self, parameter: Argument, cells: Cells) -> Data:
        if "byval" in parameter.attributes:
            key = self._key(cells[0].value.operands[0].data, is_private=True)
            return (Pointer((key or 0) * SPACING, key),)
        return tuple(self._datum(cell, is_exclusive(parameter)) for cell in cells)

    def _memory(self, memory: int) -> dict[tuple[int, int], Datum]:
        """The bytes that are read from it, by object and address."""
        parts = {
            family: {(self._value(b.object), self._value(b.address)): b.node for b in found if b.memory == memory}
            for family, found in self._formula.bytes.items()
        }
        false, layout = self._context.terms.false, self._module.layout
        contents = {place: self._datum(Lane(node, false)) for place, node in parts["data"].items()}
        contents |= {place: Special.POISON for place, node in parts["poison"].items() if self._of(node)}
        # Bytes are a pointer if they spell an address in the range of the object that the model gives them.
        for (object, address), node in sorted(parts["object"].items(), key=lambda entry: entry[0]):
            places = [(object, address + at) for at in range(layout.pointer_bits() // 8)]
            data = [byte for place in places if isinstance(byte := contents.get(place), int)]
            number, word = self._of(node), int.from_bytes(data, "big" if layout.big_endian else "little")
            if len(data) == len(places) and word // SPACING == key_of(number):
                key = self._pointer(number, word).region
                contents |= {place: Pointer(byte, key) for place, byte in zip(places, data, strict=True) if key}
        return contents

    def _add_calls(self) -> None:
        for side in (self._source, self._formula.unrolling.target):
            for call in (call for call in side.calls if self._of(call.guard)):
                self.inputs.proposals[side.is_source, call.instruction.callee].append(self._effects(call))
        made = [self._of(each.cells[0].value.operands[1]) for each in self._source.allocations if self._of(each.guard)]
        self.inputs.failing_allocation = made.index(0) if 0 in made else None

    def _places(self, cells: Iterable[Cells]) -> list[tuple[int, ...]]:
        """The object and address of each pointer, and nothing for any other value."""
        return [
            tuple(map(self._of, each[0].value.operands)) if each and each[0].value.kind == "pointer" else ()
            for each in cells
        ]

    def _effects(self, call: ExternalCall) -> CallEffects:
        if call.event and not self._of(call.event.returns):
            return CallEffects(returns=False)
        [result, *passed] = self._places([call.result, *call.arguments])
        is_fresh = bool(call.event and call.event.allocates)
        returned = passed.index(result) if result and result in passed and result[0] > LAST_OUTSIDE else None
        argument_writes, other_writes = [], []
        for (number, address), byte in self._memory(call.event.outcome.number).items() if call.event else ():
            routes = [(index, address - each[1]) for index, each in enumerate(passed) if each and each[0] == number]
            argument_writes += [(index, offset, (byte,)) for index, offset in routes]
            if number < FIRST_STACK and (key := self._key(number)):
                other_writes.append((key, address - self._start(number), (byte,)))
        data = tuple(self._datum(cell, is_fresh) for cell in call.result)
        return CallEffects(data, returned, tuple(argument_writes), tuple(other_writes), frees=self._freed_by(call))

    def _freed_by(self, call: ExternalCall) -> tuple[int, ...]:
        if call.event is None:
            return ()
        event = self._of(call.event.number)
        places = (map(self._value, each) for each in self._formula.deallocations if self._value(each[0]) == event)
        return tuple({key for _, number, is_freed in places if is_freed and (key := self._key(number))})

    def fix_objects(self) -> None:
        """Give each object the size and the permission of the model, and not only what one run of the source needs."""
        formula = self._formula
        for key, number in self._numbers.items():
            found, object = self.inputs.objects[key], formula.alg.const(number, OBJECT_BITS)
            found.size = max(found.size, self._value(formula.size(object)))
            found.is_writable |= bool(self._value(formula.writable(object)))

    def _as_numbers(self, cells: Cells) -> Data:
        return tuple(Special.POISON if self._of(poison) else self._of(parts_of(value)[-1]) for value, poison in cells)

    def target_choices(self) -> TargetChoices:
        target, observed = self._formula.unrolling.target, defaultdict(list)
        for step in (step for step in target.observations if self._of(step.guard)):
            observed[step.instruction.opcode].append(self._as_numbers(step.cells))
        for call in (call for call in target.calls if self._of(call.guard)):
            observed["call"] += map(self._as_numbers, call.arguments)
        variations = defaultdict(list)
        for node in (node for guard, node in target.choices if self._of(guard)):
            choice = self._formula.run.choices[node]
            variations[choice.reason, self._of(parts_of(choice.varied)[-1])].append(self._of(node))
        readings = (each.term for each in self._formula.variables if each.path and not each.is_source)
        return TargetChoices(observed, variations, list(dict.fromkeys(map(self._value, readings))))
