"""Prints a counterexample in the terms of C: each place in memory is named by the path that leads to it."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from burnish.ir.debuginfo import global_variable, position, source_variables
from burnish.ir.model import Function, Instruction
from burnish.ir.module import Variable
from burnish.ir.types import I8, PTR, VOID, FloatType, IntType, StructType, Type
from burnish.ir.values import Bytes, ConstInt
from burnish.semantics.effects import call_attributes
from burnish.semantics.interpreter.data import Allocation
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
from burnish.semantics.scenario_printer import ScenarioPrinter, place
from burnish.verify.testing.c_types import CType, c_type, prototype, record_type

_Place = tuple[int, int]
#: Zeros are listed only if there are no more than so many, and of a side's calls only the last few.
_MOST_ZEROS, _MOST_CALLS = 2, 3
_POISON_CAUSES = {"getelementptr": "a pointer is null, or leaves its object", "call": "an argument is out of range"}
_POISON_CAUSES |= dict.fromkeys(["add", "sub", "mul"], "signed overflow")
_POISON_CAUSES |= dict.fromkeys(["shl", "lshr", "ashr"], "a shift is too wide, of a negative number, or overflows")
_POISON_CAUSES |= dict.fromkeys(["fptosi", "fptoui"], "a conversion is out of range")
_ESCAPES = {0: "\\0", 9: "\\t", 10: "\\n", 13: "\\r", 92: "\\\\"}


class Accesses(NamedTuple):
    """What the two runs show of the types in memory, by key and offset."""

    structs: Mapping[_Place, StructType]
    scalars: Mapping[_Place, Type]
    #: The blocks that the sides have to themselves.
    own: Mapping[int, Allocation]


class _Root(NamedTuple):
    """The first pointer that is found into an object, or with `is_object` the object's own name."""

    text: str
    offset: int
    pointee: CType | None
    is_object: bool = False


class _Field(NamedTuple):
    text: str
    start: int
    scalar: Type
    type: CType | None = None


class CPrinter(ScenarioPrinter):
    def __init__(self, function: Function, scenario: Scenario, other: Scenario, accesses: Accesses) -> None:
        super().__init__(function, scenario, other)
        self._accesses, self._module = accesses, function.module
        self._roots: dict[int, _Root] = {}
        #: The inputs, as they are named: each path, its value, and whether that is zero or says only that it leads on.
        self._lines: list[tuple[str, str, bool]] = []
        self._arguments: dict[str, str] = {}
        for key, block in accesses.own.items():
            self._objects[key], self._roots[key] = MemoryObject(block.address, block.size), self._own_root(block)
        self._name_inputs()

    def _own_root(self, block: Allocation) -> _Root:
        maker = block.maker
        if isinstance(maker, Variable) and maker.name.startswith((".str", "__func", "__PRETTY")):
            text = maker.definition.initializer
            return _Root(quoted(text.data[:-1] if isinstance(text, Bytes) else b""), 0, None)
        if isinstance(maker, Variable | Function):
            return self._symbol_root(maker.name)
        if isinstance(maker, Instruction) and maker.site:
            return _Root(f"<the block from line {position(maker).line}>", 0, None)
        return _Root(getattr(maker, "name", "").removesuffix(".addr").lstrip(".") or "<a local>", 0, None, True)

    def _symbol_root(self, name: str) -> _Root:
        variable = self._module.variables.get(name)
        declared = variable and global_variable(variable)
        kind = c_type(self._module, declared.type_node) if declared else None
        return _Root(declared.name if declared else name.strip("<>"), 0, kind, name not in self._module.functions)

    def _name_inputs(self) -> None:
        scenario, names = self._scenario, source_variables(self._function)
        self._roots |= {key: self._symbol_root(each.symbol) for key, each in scenario.objects.items() if each.symbol}
        for argument, data in zip(self._function.arguments, scenario.arguments, strict=True):
            name = names[argument].name if argument in names else argument.name
            kind = c_type(self._module, names[argument].type_node) if argument in names else None
            self._arguments[name] = self._input(name, argument.type, data, kind)
        listed = self._list_objects(set())
        for visit, outcome in scenario.outcomes.items():
            call = visit.instruction
            name = f"{self.callee(call)}()" if visit.number == 0 else f"{self.callee(call)}(<call {visit.number + 1}>)"
            if not outcome.returns and call.site and "noreturn" not in call_attributes(call):
                self._lines.append((f"{name} at {place(call)}", "does not return", False))
            elif outcome.returns and call.type is not VOID:
                kind = next(iter(prototype(self._module.functions.get(call.callee or ""))), None)
                value = self._input(name, call.type, outcome.result, kind)
                self._lines.append((f"{name} at {place(call)}", f"returns {value}", value == "0"))
            for key in sorted({key for key, _ in outcome.writes}):
                written = {offset: byte for (owner, offset), byte in outcome.writes.items() if owner == key}
                for path, value, _ in list(self._contents(key, written)):
                    self._lines.append((f"{name} at {place(call)}", f"sets {path} {value}", False))
            self._lines += [(f"{name} at {place(call)}", f"frees {self.region(key)}", False) for key in outcome.frees]
            listed = self._list_objects(listed)

    def _list_objects(self, listed: set[int]) -> set[int]:
        objects = self._scenario.objects
        while waiting := [key for key in self._roots if key in objects and key not in listed]:
            for key in waiting:
                listed.add(key)
                self._lines += self._contents(key, objects[key].contents) if self._string(key) is None else []
        return listed

    def _contents(self, key: int, contents: Mapping[int, Datum]) -> Iterator[tuple[str, str, bool]]:
        end = 0
        for offset in (each for each in sorted(contents) if each >= end):
            field = self._field(key, offset)
            datum = self._assembled(field, lambda at: contents.get(at, 0))
            value, end = self._input(field.text, field.scalar, (datum,), field.type), field.start + self._size(field)
            region = self._scenario.objects.get(datum.region or 0) if isinstance(datum, Pointer) else None
            if value != "non-null" or not (region and region.contents):
                yield field.text, f"= {value}", datum == 0 and field.scalar is not PTR

    def _input(self, name: str, type: Type, data: Data, kind: CType | None) -> str:
        """A pointer to an object that has no name yet gives it one."""
        pointer = data[0] if len(data) == 1 else None
        if not isinstance(pointer, Pointer) or pointer.region is None or pointer.region in self._roots:
            return self._typed(type, data, kind)
        offset = pointer.address - self._objects[pointer.region].address
        self._roots[pointer.region] = _Root(name, offset, kind and kind.pointee)
        text = self._string(pointer.region)
        return "non-null" if text is None else quoted(text)

    def _string(self, key: int) -> bytes | None:
        """The text of an object that holds no more than one."""
        root, contents = self._roots[key], self._scenario.objects[key].contents
        is_narrow = root.pointee is None or root.pointee.size == 1
        is_plain = all(each is I8 for (owner, _), each in self._accesses.scalars.items() if owner == key)
        is_struct = any(owner == key for owner, _ in self._accesses.structs)
        if root.is_object or not contents or min(contents) < root.offset or not is_narrow or not is_plain or is_struct:
            return None
        data = [contents.get(at, 0) for at in range(root.offset, max(contents) + 1)]
        numbers = [each for each in data if isinstance(each, int)]
        return bytes(numbers).rstrip(b"\0") if len(numbers) == len(data) <= 256 else None

    def _size(self, field: _Field) -> int:
        return self._module.layout.store_size(field.scalar)

    def _field(self, key: int, offset: int) -> _Field:
        """The scalar that holds a byte, as the code has accessed it."""
        root, layout = self._roots.get(key) or _Root("<an object>", 0, None, True), self._module.layout
        accessed = [(at, each) for (owner, at), each in self._accesses.scalars.items() if owner == key]
        covering = ((at, each) for at, each in accessed if at <= offset < at + layout.store_size(each))
        start, scalar = next(covering, (offset, None))
        structs = sorted(
            ((at, each) for (owner, at), each in self._accesses.structs.items() if owner == key),
            key=lambda each: each[0],
        )
        views: list[tuple[int, str, CType]] = []
        if root.pointee and root.pointee.size:
            views.append((offset - (offset - root.offset) % root.pointee.size, "", root.pointee))
        records = [(at, *found) for at, each in structs if at <= offset and (found := record_type(self._module, each))]
        is_declared = bool(views) and all(kind.node == views[0][2].node for at, _, kind in records if at == root.offset)
        for at, spelling, kind in [*views, *records] if is_declared else [*records, *views]:
            for part in kind.parts(offset - at):
                is_alike = scalar is None or (at + part.start, part.type.size) == (start, layout.store_size(scalar))
                if is_alike and (own := scalar or part.type.scalar):
                    return _Field(_access(root, at, spelling, kind.size, part.path), at + part.start, own, part.type)
        scalar = scalar if scalar is PTR or isinstance(scalar, IntType | FloatType) else I8
        spelling = "void *" if scalar is PTR else "char" if scalar is I8 else _spelled(scalar)
        start = offset if scalar is I8 else start
        return _Field(_access(root, start, spelling, layout.store_size(scalar), ""), start, scalar)

    def _assembled(self, field: _Field, byte_at: Callable[[int], Datum]) -> Datum:
        data = [byte_at(field.start + at) for at in range(self._size(field))]
        parts = [Pointer(each) if isinstance(each, int) else each for each in data if not isinstance(each, Special)]
        if len(parts) < len(data):
            return Special.UNDEF
        number = int.from_bytes([each.address for each in parts], "big" if self._module.layout.big_endian else "little")
        return Pointer(number, parts[0].region) if field.scalar is PTR or parts[0].region else number

    def _typed(self, type: Type, data: Data, kind: CType | None) -> str:
        if len(data) != 1 or not isinstance(number := data[0], int) or not isinstance(type, IntType):
            return self.data(type, data)
        value = number if type.bits == 1 or (kind and kind.is_unsigned) else ConstInt(type, number).signed
        if kind and kind.is_character and ord(" ") <= value <= ord("~"):
            return quoted(bytes([value]), "'")
        return (kind and kind.enumerator(value)) or str(value)

    def datum(self, type: Type, datum: Datum) -> str:
        if isinstance(datum, Special):
            return "an indeterminate value"
        text = super().datum(type, datum)
        return text.partition(" (")[0] if isinstance(type, FloatType) and "nan" not in text else text

    def _pointer(self, pointer: Pointer) -> str:
        if pointer.region is None or pointer.region not in self._roots:
            return (
                "another object" if pointer.region else f"(void *){pointer.address:#x}" if pointer.address else "NULL"
            )
        root = self._roots[pointer.region]
        distance = pointer.address - self._objects[pointer.region].address - root.offset
        if root.is_object and not distance:
            return f"&{root.text}"
        if root.pointee and root.pointee.size and distance % root.pointee.size == 0 and not root.is_object:
            return _sum(root.text, distance // root.pointee.size)
        return _sum(f"(char *){'&' * root.is_object}{root.text}", distance) if distance else root.text

    def region(self, key: int) -> str:
        return self._pointer(Pointer(self._objects[key].address, key)) if key in self._objects else "an object"

    def stored(self, key: int, offset: int, sides: Sequence[Callable[[int], Datum]]) -> tuple[str, ...]:
        field = self._field(key, offset)
        return field.text, *(self._typed(field.scalar, (self._assembled(field, each),), field.type) for each in sides)

    def arguments(self) -> dict[str, str]:
        return self._arguments

    def surroundings(self) -> Iterator[str]:
        has_many_zeros = sum(is_zero for _, _, is_zero in self._lines) > _MOST_ZEROS
        lines = (f"{name} {value}" for name, value, is_zero in self._lines if not (is_zero and has_many_zeros))
        yield from map(_shortened, lines)
        yield from ["all other numbers that are read are 0"] * has_many_zeros

    def callee(self, call: Instruction) -> str:
        if call.callee or not call.site:
            return call.callee or f"<volatile {call.opcode}>"
        return f"(*<the pointer at line {position(call).line}>)"

    def event(self, event: ObservedCall) -> str:
        call = event.visit.instruction
        kinds = prototype(self._module.functions.get(call.callee or ""))[1:]
        operands = zip(call.arguments if call.site else call.operands, event.operands, strict=False)
        kinds += [None] * len(event.operands)
        values = (self._typed(each.type, data, kind) for (each, data), kind in zip(operands, kinds, strict=False))
        return f"{self.callee(call)}({', '.join(values)})"

    def behaviour(self, behaviour: Behaviour) -> str:
        shown, result = behaviour.events[-_MOST_CALLS:], self._function.result_type
        earlier = len(behaviour.events) - len(shown)
        deeds = [f"makes {earlier} call{'s' * (earlier > 1)}"] * bool(earlier) + [
            f"calls {self.event(each)}" for each in shown
        ]
        if behaviour.ending is Ending.UNDEFINED:
            where = f"at {place(behaviour.at)}" if behaviour.at else "on entry"
            deeds.append(f"has undefined behaviour {where}: {cause(behaviour)}")
        elif behaviour.ending is Ending.RETURNS and result is not VOID:
            deeds.append(
                f"returns {self._typed(result, behaviour.result, next(iter(prototype(self._function)), None))}"
            )
        else:
            deeds.append(behaviour.ending.value)
        return _shortened(", then ".join(deeds))


def cause(behaviour: Behaviour) -> str:
    """Of undefined behaviour, with no word of the IR's."""
    at, text = behaviour.at, behaviour.cause
    check = at.operands[-1] if at and at.callee == "llvm.assume" else None
    if isinstance(check, Instruction) and not check.name.endswith(".is.defined"):
        return f"it needs that the {check.name.removeprefix('iso.c.').rstrip('0123456789').replace('.', ' ')}"
    if "poison" in text:
        origin = poison_origin(behaviour)
        return _POISON_CAUSES.get(origin.opcode if origin else "", "a variable is not set")
    return text.partition(": ")[0] if ": " in text else "a value is not set" if "undef" in text else text


def poison_origin(behaviour: Behaviour) -> Instruction | None:
    """The last instruction that has made poison."""
    return behaviour.steps[max(behaviour.poisoners)][0] if behaviour.poisoners else None


def _shortened(text: str) -> str:
    """A long way down a list is `->next{20}`."""
    return re.sub(r"(->\w+\b)(?:\1\b){4,}", lambda run: f"{run[1]}{{{len(run[0]) // len(run[1])}}}", text)


def _spelled(scalar: Type) -> str:
    return f"int{scalar.bits}_t" if isinstance(scalar, IntType) else str(scalar)


def _sum(text: str, distance: int) -> str:
    return f"{text} {'+' if distance > 0 else '-'} {abs(distance)}" if distance else text


def _access(root: _Root, start: int, spelling: str, size: int, path: str) -> str:
    """A part of what lies at `start`. With no `spelling`, that has the type that the root is declared with."""
    index, rest = divmod(start - root.offset, size)
    if root.is_object and not index and not rest and not (spelling and root.pointee):
        return root.text + path
    pointer = f"&{root.text}" if root.is_object else root.text
    if rest:
        pointer, index = f"({_sum(f'(char *){pointer}', start - root.offset)})", 0
    if spelling:
        pointer = f"(({spelling}{'*' if spelling.endswith('*') else ' *'}){pointer})"
    elif root.is_object:
        pointer = f"({pointer})"
    return f"{pointer}->{path[1:]}" if path.startswith(".") and not index else f"{pointer}[{index}]{path}"


def quoted(text: bytes, quote: str = '"') -> str:
    escapes = (
        _ESCAPES | {ord(quote): f"\\{quote}"} | ({0: "\\000"} if any(chr(each).isdigit() for each in text) else {})
    )
    spelled = (escapes.get(each) or (chr(each) if ord(" ") <= each <= ord("~") else f"\\{each:03o}") for each in text)
    return quote + "".join(spelled) + quote
