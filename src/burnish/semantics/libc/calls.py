"""How a model of a C library function is declared and called.

    @model("abs")
    def absolute(call: Call, number: Signed) -> int: ...

The annotations say how each argument is passed: `int` unsigned, `Signed` with its sign, `float` as a number,
`Pointer` as it is, and `Arguments` for all that remain. The result is converted to the call's type.
"""

import struct
from collections.abc import Callable, Sequence
from typing import Any, NewType, TypeVar

from burnish.ir.model import Instruction
from burnish.ir.types import DOUBLE, PTR, VOID, FloatType, IntType, PointerType, Type
from burnish.semantics.concrete import Word, float_function
from burnish.semantics.interpreter import varargs
from burnish.semantics.interpreter.data import Datum, Indeterminate, Pointer
from burnish.semantics.interpreter.machine import Machine
from burnish.semantics.interpreter.stops import Undefined, bad_use, require_defined
from burnish.semantics.softfloat import Arithmetic

Signed = NewType("Signed", int)
F = TypeVar("F", bound=Callable[..., Any])
S = TypeVar("S")

MODELS: dict[str, Callable[..., Any]] = {}


def model(*names: str) -> Callable[[F], F]:
    def register(function: F) -> F:
        MODELS.update(dict.fromkeys(names, function))
        return function

    return register


class Library:
    """The C library of one run. Each group of models keeps its state in an object of its own class."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.states: dict[type, Any] = {}

    def state(self, kind: Callable[["Library"], S]) -> S:
        """The one object of that class, made on first use unless the driver has put one in `states`."""
        assert isinstance(kind, type)
        if kind not in self.states:
            self.states[kind] = kind(self)
        found: S = self.states[kind]
        return found


class Call:
    """One call site, with the means to reach the program's memory."""

    def __init__(self, library: Library, name: str, at: Instruction) -> None:
        self.library = library
        self.state = library.state
        self.machine = library.machine
        self.memory = library.machine.memory
        self.name = name
        self.at = at

    def read(self, pointer: Pointer, size: int) -> bytes:
        return self.machine.typed.read_bytes(pointer, size, f"{self.name} reads")

    def string(self, pointer: Pointer, limit: int | None = None, end: int = 0) -> bytes:
        """The bytes before the first `end`, or the first `limit` bytes. It touches no more than those."""
        if limit == 0:
            return b""
        block, start = self.memory.locate(pointer, 1)
        # One byte more than the block has, so that a missing terminator is read out of bounds.
        most = block.size - start + 1 if limit is None else min(block.size - start + 1, limit)
        text = b""
        while len(text) < most:
            # Only a guess, since bytes of pointers do not show in `data`.
            found = block.data.find(end, start + len(text), start + most)
            size = found - start + 1 if found >= 0 else most
            if size > block.size - start and len(text) < size - 1:
                size -= 1
            text += self.read((block, start + len(text)), size - len(text))
            if end in text:
                return text[: text.index(end)]
        return text

    def write(self, pointer: Pointer, data: bytes | bytearray) -> None:
        self.memory.write_bytes(pointer, data)

    def load_pointer(self, place: Pointer) -> Pointer:
        pointer: Pointer = self.machine.typed.load(PTR, place, self.memory.pointer_size, self.at)
        require_defined(f"{self.name} reads", pointer)
        return pointer

    def store_pointer(self, place: Pointer, pointer: Pointer) -> None:
        self.machine.typed.store(PTR, pointer, place, self.memory.pointer_size)

    def is_null(self, pointer: Pointer) -> bool:
        return not self.memory.address_of(pointer)


def moved(pointer: Pointer, distance: int) -> Pointer:
    return pointer[0], pointer[1] + distance


def to_float(bits: int, type: Type) -> float:
    assert isinstance(type, FloatType)
    if type is not DOUBLE:
        bits = float_function(Arithmetic("fpext" if type.bits < 64 else "fptrunc", type, DOUBLE))(bits)
    number: float = struct.unpack("<d", bits.to_bytes(8, "little"))[0]
    return number


def from_float(number: float, type: Type) -> int:
    assert isinstance(type, FloatType)
    bits = int.from_bytes(struct.pack("<d", number), "little")
    if type is DOUBLE:
        return bits
    return float_function(Arithmetic("fptrunc" if type.bits < 64 else "fpext", DOUBLE, type))(bits)


class Arguments:
    """The variadic arguments of a call, or those of a `va_list`."""

    def __init__(self, call: Call, passed: Sequence[tuple[Type, Datum]] = (), va_list: Datum = None) -> None:
        self._call = call
        self._passed = list(reversed(passed))
        self._va_list = None if va_list is None else varargs.received(call.machine, va_list)

    def take(self, type: Type, purpose: str) -> Datum:
        """The next, which must have this type. `purpose` is a phrase such as "the format '%d'"."""
        if self._va_list is not None:
            datum = varargs.take(self._call.machine, self._va_list, type)
        elif not self._passed:
            raise Undefined(f"{self._call.name} has no argument for {purpose}")
        else:
            actual, datum = self._passed.pop()
            if actual is not type:
                raise Undefined(f"{self._call.name} is given {_in_words(actual)} for {purpose}, not {_in_words(type)}")
        require_defined(f"{self._call.name} is given", datum)
        return datum


def _in_words(type: Type) -> str:
    if isinstance(type, IntType):
        return f"a {type.bits}-bit integer"
    return "a pointer" if isinstance(type, PointerType) else f"a {type}"


_KINDS: dict[object, type[Type]] = {int: IntType, Signed: IntType, float: FloatType, Pointer: PointerType}


def bind(library: Library, name: str, at: Instruction) -> Callable[..., Datum]:
    """The model called `name`, as a function of the data of this call's arguments."""
    function, call = MODELS[name], Call(library, name, at)
    _, *parameters, result = function.__annotations__.values()
    is_variadic = parameters[-1:] == [Arguments]
    count, types = len(parameters) - is_variadic, [argument.type for argument in at.arguments]
    fits = len(types) >= count and all(map(isinstance, types, map(_KINDS.__getitem__, parameters[:count])))
    fits = fits and (at.type is VOID or isinstance(at.type, _KINDS.get(result, ())))

    def run(*data: Datum) -> Datum:
        if not fits:
            raise Undefined(f"{name} is called with other types than the C library gives it; is its header included?")
        passed = [_passed(name, *each) for each in zip(data[:count], types, parameters, strict=False)]
        if is_variadic:
            passed.append(Arguments(call, list(zip(types[count:], data[count:], strict=True))))
        answer = function(call, *passed)
        if isinstance(at.type, IntType):
            return answer & (1 << at.type.bits) - 1
        return from_float(answer, at.type) if isinstance(at.type, FloatType) else answer

    return run


def _passed(name: str, datum: Datum, type: Type, annotation: object) -> Any:
    if isinstance(datum, Indeterminate):
        raise bad_use(f"{name} is given", datum)
    if annotation is Signed:
        assert isinstance(type, IntType)
        return Word(int(datum), type.bits).signed
    return to_float(datum, type) if annotation is float else datum
