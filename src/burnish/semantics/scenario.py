"""The inputs of one call of one function, and its observable behaviour.

A counterexample is a Scenario, and the interpreter's `replay` gives its Behaviour.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, StrEnum
from typing import NamedTuple, TypeAlias

from burnish.ir.model import Instruction


class Special(Enum):
    POISON = "poison"
    UNDEF = "undef"


class Pointer(NamedTuple):
    """An address with its provenance. As a byte of memory it holds eight bits of the address."""

    address: int
    #: The key of an object, or None for a pointer that may access nothing, such as null.
    region: int | None = None


#: One lane of a value, or one byte of memory. Integers are unsigned, and floats are their bits.
Datum: TypeAlias = int | Pointer | Special
Data: TypeAlias = tuple[Datum, ...]


class Visit(NamedTuple):
    """One execution of an instruction. The first is number 0, and the count runs on through all frames."""

    instruction: Instruction
    number: int


@dataclass(frozen=True)
class MemoryObject:
    """An allocated object. It may be huge: only the bytes that matter are listed."""

    address: int
    size: int
    #: By offset. Other bytes are zero in an object that exists on entry; a constant's initializer overrides both.
    contents: Mapping[int, Datum] = field(default_factory=dict)
    #: The global variable or function that this is, if any.
    symbol: str | None = None
    alive: bool = True
    writable: bool = True
    #: Whether `free` may be called on it.
    heap: bool = False


@dataclass(frozen=True)
class CallOutcome:
    """What an external call, a volatile load or a `va_arg` does."""

    result: Data = ()
    #: By object and offset.
    writes: Mapping[tuple[int, int], Datum] = field(default_factory=dict)
    frees: tuple[int, ...] = ()
    returns: bool = True


@dataclass(frozen=True)
class Scenario:
    """Objects have the same keys on both sides."""

    arguments: tuple[Data, ...]
    #: Those that exist on entry, the copy of a `byval` argument among them.
    objects: Mapping[int, MemoryObject] = field(default_factory=dict)
    #: The key and address of what `alloca`, `malloc` and their kin allocate; Pointer(0) when allocation fails.
    allocations: Mapping[Visit, Pointer] = field(default_factory=dict)
    #: A call with an entry here is an external call, whatever its name. Other calls run their definition or model.
    outcomes: Mapping[Visit, CallOutcome] = field(default_factory=dict)
    #: The key of the object that holds `errno`, which an allocation sets when it fails.
    errno: int | None = None


class Ending(StrEnum):
    RETURNS = "returns"
    #: An external call did not return, or the program trapped.
    STOPS = "stops"
    UNDEFINED = "has undefined behaviour"
    OUT_OF_FUEL = "runs out of fuel"


#: The bytes that have been written since entry, by object and offset.
Writes: TypeAlias = Mapping[tuple[int, int], Datum]


@dataclass(frozen=True)
class ObservedCall:
    """An external call or a volatile access. Its operands are as passed: with attributes applied."""

    visit: Visit
    operands: tuple[Data, ...]
    written: Writes


@dataclass(frozen=True)
class Behaviour:
    ending: Ending
    #: The instruction at which it ended, or None if that was on entry; and the cause of undefined behaviour or poison.
    at: Instruction | None = None
    cause: str = ""
    #: With the attributes applied. A lane that derives from undef is given as its value.
    result: Data = ()
    events: tuple[ObservedCall, ...] = ()
    written: Writes = field(default_factory=dict)
    freed: frozenset[int] = frozenset()
    #: Each instruction that gave a result, in order.
    steps: tuple[tuple[Instruction, Data], ...] = ()
    #: The heap blocks that it allocated, and that on return are neither freed nor known to any other code.
    leaked: frozenset[int] = frozenset()
    #: By their places among the steps, those that make poison, each with a function that says why.
    poisoners: Mapping[int, Callable[[], str]] = field(default_factory=dict, compare=False)
    #: Likewise, those that show just one reading of a value that derives from undef.
    readings: frozenset[int] = field(default=frozenset(), compare=False)
