"""The `@model` decorator, and the conversion of arguments and results for a modelled C library function.

    @model("abs")
    def absolute(call: Call, number: Signed) -> int: ...

The annotations say how each argument is passed: `int` unsigned, `Signed` with its sign, `Floating` as its bits,
`Byte` like `int` but with zeros for padding, `Pointer` as it is, and `Arguments` for all that remain.
The result is converted to the call's type.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any, NewType, TypeVar

from burnish.errors import Unsupported
from burnish.ir.model import Instruction
from burnish.ir.types import PTR, VOID, FloatType, FunctionType, IntType, PointerType, Type
from burnish.semantics.interpreter import varargs
from burnish.semantics.interpreter.data import Datum, Indeterminate, Pointer
from burnish.semantics.interpreter.exceptions import Undefined, bad_use, require_defined
from burnish.semantics.interpreter.machine import Machine
from burnish.semantics.interpreter.padding import may_be_padding

Signed = NewType("Signed", int)
Byte = NewType("Byte", int)
Floating = NewType("Floating", int)
F = TypeVar("F", bound=Callable[..., Any])
S = TypeVar("S")

MODELS: dict[str, Callable[..., Any]] = {}
_WITH_VA_LIST: set[str] = set()
#: What the GNU C library's headers add to a name without changing its meaning here.
_DECORATION = re.compile(r"^__isoc\d\d_(?=\w*scanf)|_unlocked$")


def model(*names: str, with_va_list: str = "") -> Callable[[F], F]:
    """`with_va_list` names the variant that takes its `Arguments` as a `va_list`."""

    def register(function: F) -> F:
        MODELS.update(dict.fromkeys(names, function))
        if with_va_list:
            MODELS[with_va_list] = function
            _WITH_VA_LIST.add(with_va_list)
        return function

    return register


class Library:
    """The C library of one run. Each group of models keeps its state in an object of its own class."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.states: dict[object, Any] = {}

    def state(self, kind: Callable[..., S]) -> S:
        """The one object of that class, made on first use unless the driver has put one in `states`."""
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
        self._reading = f"{name} reads"

    def read(self, pointer: Pointer, size: int) -> bytes:
        return self.machine.typed.read_bytes(pointer, size, self._reading)

    def peek(self, pointer: Pointer, size: int) -> bytes:
        """A guess at up to `size` bytes, with no check, from which to learn how many to `read`."""
        block, start = self.memory.resolve(pointer)
        return bytes(block.data[start : min(start + size, block.size)]) if 0 <= start < block.size else b""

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

    def load(self, type: Type, place: Pointer) -> Datum:
        datum = self.machine.typed.load(type, place, self.machine.layout.alignment(type), self.at)
        require_defined(self._reading, datum)
        return datum

    def store_pointer(self, place: Pointer, pointer: Pointer) -> None:
        self.machine.typed.store(PTR, pointer, place, self.memory.pointer_size)

    def is_null(self, pointer: Pointer) -> bool:
        return not self.memory.address_of(pointer)


def moved(pointer: Pointer, distance: int) -> Pointer:
    return pointer[0], pointer[1] + distance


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
        if isinstance(datum, Indeterminate):
            raise bad_use(f"{self._call.name} is given", datum)
        return datum


def _in_words(type: Type) -> str:
    if isinstance(type, IntType):
        return f"a {type.bits}-bit integer"
    return "a pointer" if isinstance(type, PointerType) else f"a {type}"


_KINDS: dict[object, type[Type]] = {
    int: IntType,
    Signed: IntType,
    Byte: IntType,
    Floating: FloatType,
    Pointer: PointerType,
    Datum: Type,
}


def bind(library: Library, name: str, at: Instruction, signature: FunctionType | None = None) -> Callable[..., Datum]:
    """The model called `name`, as a function of the data of the arguments of the call `at`, or of `signature`."""
    name = _DECORATION.sub("", name)
    if name not in MODELS:
        raise Unsupported(f"the function '{name}', which no input file defines")
    function, call = MODELS[name], Call(library, name, at)
    _, *parameters, result = function.__annotations__.values()
    types = signature.parameters if signature else [argument.type for argument in at.arguments]
    result_type = signature.result if signature else at.type
    is_variadic, takes_va_list = parameters[-1:] == [Arguments], name in _WITH_VA_LIST
    count = len(parameters) - is_variadic
    fits = len(types) >= count + takes_va_list and all(
        map(isinstance, types, map(_KINDS.__getitem__, parameters[:count]))
    )
    if not fits or not (result_type is VOID or isinstance(result_type, _KINDS.get(result, ()))):
        raise Undefined(f"{name} is called with other types than the C library gives it; is its header included?")

    signs = [
        (place, 1 << library.machine.layout.bits(types[place]) - 1)
        for place in range(count)
        if parameters[place] is Signed
    ]
    mask = (1 << result_type.bits) - 1 if isinstance(result_type, IntType) else None

    def run(*data: Datum) -> Datum:
        passed = list(data[:count])
        if Indeterminate in map(type, passed):
            for place, datum in enumerate(passed):
                if parameters[place] is Byte and may_be_padding(library.machine, datum):
                    passed[place] = datum.value
            require_defined(f"{name} is given", passed)
        for place, sign in signs:
            passed[place] = (passed[place] ^ sign) - sign
        if takes_va_list:
            passed.append(Arguments(call, va_list=data[count]))
        elif is_variadic:
            passed.append(Arguments(call, list(zip(types[count:], data[count:], strict=True))))
        answer = function(call, *passed)
        return answer if mask is None else answer & mask

    return run
