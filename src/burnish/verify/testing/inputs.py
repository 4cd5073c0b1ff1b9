"""Random inputs for one trial, made on demand (lazy initialisation) and shared by the source and the target."""

import struct
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from random import Random
from typing import NamedTuple

from burnish.errors import Unsupported
from burnish.ir.layout import DataLayout
from burnish.ir.model import Argument, Function
from burnish.ir.module import Module, Variable
from burnish.ir.types import ArrayType, FloatType, IntType, PointerType, Type
from burnish.ir.values import Aggregate, Bytes, ConstFloat, ConstInt, Symbol
from burnish.semantics.concrete import INTEGERS
from burnish.semantics.formats import Rounding
from burnish.semantics.scenario import Data, Datum, MemoryObject, Pointer, Special
from burnish.semantics.table import lane_types
from burnish.semantics.value_attributes import NO_VALUE_ATTRIBUTES, ValueAttributes, value_attributes_of
from burnish.verify.verdict import Assumptions

#: An object whose size is not declared may grow to so many bytes.
CAPACITY = 1 << 15
#: An object starts at this multiple of its key.
SPACING = 2 * CAPACITY
#: It stands among the symbols, under a name that none can have.
ERRNO = "<errno>"
_MOST_OBJECTS = 1 << 11
#: In characters of its definition.
_LONGEST_STRING = 200
_FLOAT_CODES = {"half": "<e", "float": "<f", "double": "<d"}
_FLOATS = (0.0, -0.0, 1.0, -1.0, 0.5, 2.0, 3.0, -2.5, 0.1, 1e-7, 255.0, 65504.0, *map(float, ("inf", "-inf", "nan")))
#: How often a pointer is placed so far from an address that suits every type.
_SKEWS = (0,) * 12 + (1, 2, 4, 8, 16, 64, 64, 64)


@dataclass
class InputObject:
    """Memory that exists outside the function. Its bytes are chosen when a side first reads them."""

    address: int
    #: If it may grow, it ends with the last byte that the source needs.
    size: int = 0
    symbol: str | None = None
    contents: dict[int, Datum] = field(default_factory=dict)
    #: External code cannot reach it, because the function has it by a `noalias` pointer.
    is_private: bool = False
    #: Whether the source needs it so. If not, the target finds that it is not.
    is_writable: bool = False
    is_heap: bool = False
    #: False for a variable that is declared with its size.
    may_grow: bool = True

    def described(self) -> MemoryObject:
        contents = {offset: byte for offset, byte in self.contents.items() if 0 <= offset < self.size}
        return MemoryObject(self.address, self.size, contents, self.symbol, True, self.is_writable, self.is_heap)


@dataclass(frozen=True)
class CallEffects:
    """What one call of external code does, in terms that both sides understand."""

    result: Data = ()
    #: The index of the argument that is given back instead.
    returned: int | None = None
    #: The index of a pointer argument, an offset from it, and the bytes that are written there.
    argument_writes: tuple[tuple[int, int, Data], ...] = ()
    #: The key of an object, an offset and the bytes.
    other_writes: tuple[tuple[int, int, Data], ...] = ()
    returns: bool = True
    #: The keys of the objects that it frees.
    frees: tuple[int, ...] = ()


class Literals(NamedTuple):
    """The constants that some functions mention."""

    numbers: list[int]
    strings: list[bytes]


def literals_of(functions: Iterable[Function]) -> Literals:
    numbers: dict[int, None] = {}
    strings: dict[bytes, None] = {}
    for function in functions:
        for operand in function.users():
            for lane in operand.members if isinstance(operand, Aggregate) else (operand,):
                if isinstance(lane, ConstInt | ConstFloat):
                    numbers[lane.signed if isinstance(lane, ConstInt) else lane.bits] = None
            variable = function.module.variables.get(operand.name) if isinstance(operand, Symbol) else None
            if variable and len(variable.text) < _LONGEST_STRING and isinstance(variable.definition.initializer, Bytes):
                strings[variable.definition.initializer.data] = None
    return Literals(list(numbers) or [0], list(strings))


def is_private_to_module(variable: Variable) -> bool:
    """Whether each side has it to itself, with the initial value that its module gives."""
    definition = variable.definition
    is_fixed = definition.kind != "global" and not definition.is_declaration and not variable.is_interposable
    return variable.is_local or is_fixed


def is_unsized(variable: Variable) -> bool:
    """Whether it is declared as an array of unknown length."""
    type = variable.definition.value_type
    return variable.definition.is_declaration and isinstance(type, ArrayType) and not type.count


def is_exclusive(parameter: Argument) -> bool:
    """Whether no other pointer from outside may reach its object."""
    return not {"noalias", "byval", "sret"}.isdisjoint(parameter.attributes)


def _copied_size(parameter: Argument, module: Module) -> int | None:
    """Of the memory that a `byval` or `sret` parameter has to itself."""
    copied = parameter.attributes.get("byval") or parameter.attributes.get("sret")
    return module.layout.size(module.parse_type(copied)) if copied else None


class TrialInputs:
    def __init__(
        self, source: Function, assumptions: Assumptions, literals: Literals, random: Random, number: int
    ) -> None:
        self.random, self._literals, self.from_c = random, literals, assumptions.from_c
        self._layout: DataLayout = source.module.layout
        specials = {Special.UNDEF: assumptions.undef_inputs, Special.POISON: assumptions.poison_inputs}
        is_plain = assumptions.from_c or number % 3 != 1
        self.specials = [] if is_plain else [special for special, is_allowed in specials.items() if is_allowed]
        #: Small numbers keep indices in bounds and loops short; large ones overflow.
        self._small_share = (0.6, 0.3, 0.0, 0.9)[number % 4]
        self._numbers: list[int] = []
        self.objects: dict[int, InputObject] = {}
        self.symbols: dict[str, int] = {}
        #: By the type of the result, and the number of an event or what a call without side effects depends on.
        self.effects: dict[Hashable, CallEffects] = {}
        #: What a solver suggests for the calls that the source (True) or the target makes of each callee, in order.
        self.proposals: dict[tuple[bool, str | None], list[CallEffects]] = defaultdict(list)
        #: The number of the request for heap memory that fails.
        self.failing_allocation = random.choice((0, 0, 1, 2)) if number % 4 == 2 else None
        #: What `memcmp` and its kin return for less and for greater.
        self.orders = random.choice(((-1, 1), (-7, 2), (-(1 << 31), 256)))
        self.rounding = Rounding.NEAREST if self.from_c else list(Rounding)[number % len(Rounding)]
        #: By key and offset, the bytes that the caller has written as integers such as i1: their start and width.
        self.odd_widths: dict[tuple[int, int], tuple[int, int]] = {}
        self.arguments: list[Data] = []
        #: Until this is set, the source may make the objects larger, writable and freeable as it needs.
        self.is_fixed = False
        #: Whether a struct that only the target looks at is there too, and what only it writes is writable.
        self.has_whole_structs = False
        #: The objects that are known to have only one pointer to them, so that the code itself chooses their types.
        self.unshared: set[int] = set()

    def copy(self) -> "TrialInputs":
        """With no tape, if this has one."""
        twin = object.__new__(TrialInputs)
        vars(twin).update(vars(self), arguments=[*self.arguments], effects={**self.effects}, symbols={**self.symbols})
        twin.is_fixed = False
        twin.objects = {key: replace(each, contents={**each.contents}) for key, each in self.objects.items()}
        return twin

    def add_object(self, size: int = 0, symbol: str | None = None, is_private: bool = False, key: int = 0) -> int:
        key = key or max(self.objects, default=0) + 1
        if key > _MOST_OBJECTS or size > CAPACITY:
            raise Unsupported("so much memory")
        self.objects[key] = InputObject(key * SPACING, size, symbol, is_private=is_private)
        if symbol is not None:
            self.symbols[symbol] = key
        return key

    def symbol(self, module: Module, name: str, key: int = 0) -> int | None:
        """Its key. None for a symbol that each side has to itself, with the initial value that its module gives."""
        variable, function = module.variables.get(name), module.functions.get(name)
        keywords = function.keywords if function else variable.definition.keywords if variable else ()
        if "extern_weak" in keywords:
            raise Unsupported("a symbol that may be absent")
        size, is_writable = 4 if name == ERRNO else 0, function is None
        if variable is not None:
            if is_private_to_module(variable):
                return None
            size, is_writable = self._layout.size(variable.definition.value_type), variable.definition.kind == "global"
        elif function is not None and function.is_local:
            return None
        may_grow = variable is not None and is_unsized(variable)
        if name not in self.symbols:
            found = self.objects[self.add_object(size, name, key=key)]
            found.is_writable, found.may_grow = is_writable, may_grow
        found = self.objects[self.symbols[name]]
        if (found.may_grow, found.is_writable) != (may_grow, is_writable) or (found.size != size and not may_grow):
            raise Unsupported("a variable whose type has changed")
        return self.symbols[name]

    def choose_argument(self, parameter: Argument, module: Module) -> None:
        attributes, size = parameter.attributes, _copied_size(parameter, module)
        promise = value_attributes_of(attributes)
        if size is not None:
            promise = replace(promise, noundef=True, dereferenceable=size)
        if "captures" in attributes:
            promise = replace(promise, noundef=True)
        self.add_argument(parameter, self.value(parameter.type, promise, is_exclusive(parameter)), module)

    def add_argument(self, parameter: Argument, data: Data, module: Module) -> None:
        """Its object gets the size and the permission that the parameter's attributes demand."""
        if "sret" in parameter.attributes and not (isinstance(data[0], Pointer) and data[0].region):
            raise Unsupported("no memory for the result")
        self.arguments.append(data)
        if data and isinstance(data[0], Pointer) and data[0].region:
            found, size = self.objects[data[0].region], _copied_size(parameter, module)
            if size is not None and not found.symbol:
                found.size = max(found.size, min(data[0].address - found.address, CAPACITY) + size)
            found.is_writable |= not found.symbol and (size is not None or "writable" in parameter.attributes)

    def value(self, type: Type, promise: ValueAttributes = NO_VALUE_ATTRIBUTES, is_private: bool = False) -> Data:
        return tuple([self._lane(lane, promise, is_private) for lane in lane_types(type)])

    def _lane(self, type: Type, promise: ValueAttributes, is_private: bool) -> Datum:
        if self.specials and not promise.noundef and self.random.random() < 0.4:
            return self.random.choice(self.specials)
        if isinstance(type, PointerType):
            return self._pointer(promise, is_private)
        if isinstance(type, FloatType):
            return self._float(type)
        if not isinstance(type, IntType):
            raise Unsupported(f"a value of type {type}")
        number = self.integer(type.bits)
        is_excluded = promise.broken(INTEGERS, type, INTEGERS.const(number, type.bits)) if promise.ranges else False
        if is_excluded:
            low, high = self.random.choice(promise.ranges[0])
            return self.random.choice((low, high - 1)) % (1 << type.bits)
        return number

    def integer(self, bits: int) -> int:
        random = self.random
        if bits <= 4:
            return random.getrandbits(bits)
        if random.random() < self._small_share:
            number = random.choice((0, 0, 1, 1, 2, 2, 3, 3, 4, 5, 7, 8))
        elif (kind := random.random()) < 0.3:
            number = random.choice(self._literals.numbers) + random.choice((0, 0, 0, 1, -1))
        elif kind < 0.7:
            top, power = 1 << bits - 1, 1 << random.randrange(bits)
            number = random.choice((top, top, top - 1, top - 1, -1, -1, -2, power, power - 1))
        elif kind < 0.8 and self._numbers:
            number = random.choice(self._numbers)
        else:
            number = random.getrandbits(bits)
        self._numbers.append(number)
        return number % (1 << bits)

    def _float(self, type: FloatType) -> int:
        """Of the wider types only zero, since some of their bit patterns are no numbers."""
        if type.name not in _FLOAT_CODES:
            return 0
        if self.random.random() < 0.3:
            return self.random.choice((self.random.getrandbits(type.bits), *self._literals.numbers)) % (1 << type.bits)
        return int.from_bytes(struct.pack(_FLOAT_CODES[type.name], self.random.choice(_FLOATS)), "little")

    def _pointer(self, promise: ValueAttributes, is_private: bool) -> Pointer:
        random, kind = self.random, self.random.random()
        if kind < 0.12 and not promise.nonnull and not promise.dereferenceable:
            return Pointer(0)
        shared = [key for key, each in self.objects.items() if not each.is_private and (each.size or not each.symbol)]
        if kind < 0.45 and shared and not is_private:
            key, skew = random.choice(shared), random.choice((0, 0, 0, 0, 1, 4, 8))
        else:
            key, skew = self.add_object(is_private=is_private), 0 if is_private else random.choice(_SKEWS)
        found = self.objects[key]
        skew = 0 if found.symbol and skew >= found.size else skew - skew % promise.align
        found.size = max(found.size, skew)
        return Pointer(found.address + skew, key)

    def fill(self, key: int, offset: int, size: int, type: Type | None, promise: ValueAttributes) -> None:
        """Choose the bytes of a range that have no value yet, to suit a load of `type`."""
        contents, layout = self.objects[key].contents, self._layout
        if all(at in contents for at in range(offset, offset + size)):
            return
        lanes = lane_types(type) if type else ()
        data: list[Datum] = []
        if type and sum(map(layout.bits, lanes)) == 8 * size and not any(layout.bits(lane) % 8 for lane in lanes):
            for lane, datum in zip(lanes, self.value(type, promise), strict=True):
                data += self.bytes_of(datum, layout.bits(lane) // 8)
        if type is None and not contents and self._literals.strings and self.random.random() < 0.5:
            contents.update(enumerate(self.random.choice(self._literals.strings), offset))
        if len(data) != size:
            data = [self.integer(8) for _ in range(size)]
        is_partial = any(at in contents for at in range(offset, offset + size))
        for at, byte in enumerate(data, offset):
            contents.setdefault(at, 0 if is_partial and isinstance(byte, Pointer) else byte)

    def bytes_of(self, datum: Datum, size: int) -> list[Datum]:
        if isinstance(datum, Special):
            return [datum] * size
        number, region = datum if isinstance(datum, Pointer) else (datum, None)
        data = number.to_bytes(size, "big" if self._layout.big_endian else "little")
        return [byte if region is None else Pointer(byte, region) for byte in data]
