"""The constraints of one function: what it does with pointers. Values that may hold one are numbered nodes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from burnish.analysis.pointers.objects import AllocationSite
from burnish.analysis.pointers.program import Procedure
from burnish.analysis.pointers.strided_intervals import STAY, UNBOUNDED, Move
from burnish.ir.model import Block, Function, Instruction
from burnish.ir.types import Type

#: The node of every value that points nowhere.
NOTHING = 0


class TypeHint(NamedTuple):
    """What the source says an access is of. Casts can make it a lie, so it guides only the probabilities."""

    #: The struct, and the index of its member.
    member: tuple[Type, int] | None = None
    #: The name of the type that is accessed.
    type_name: str | None = None
    is_integer: bool = False

    def may_agree(self, other: TypeHint) -> bool:
        if self.member and other.member:
            return self.member == other.member
        return self.type_name == other.type_name or None in (self.type_name, other.type_name)


NO_TYPE_HINT = TypeHint()


class AccessedBytes(NamedTuple):
    """`size` bytes at the pointer in `node`, after `move`."""

    node: int
    move: Move = STAY
    size: int = UNBOUNDED
    tag: TypeHint = NO_TYPE_HINT


class Point(NamedTuple):
    block: Block
    #: Grows along the block.
    order: int


@dataclass(eq=False, slots=True)
class AddressOf:
    """node = &origin"""

    node: int
    origin: AllocationSite
    move: Move = STAY


@dataclass(eq=False, slots=True)
class Mix:
    """node = one of the sources, with these relative weights"""

    node: int
    sources: list[tuple[int, float]]


@dataclass(eq=False, slots=True)
class Shift:
    """node = source + move"""

    node: int
    source: int
    move: Move


@dataclass(eq=False, slots=True)
class Load:
    node: int
    place: AccessedBytes
    at: Point
    #: Volatile or atomic: it may see what any other thread or handler has stored.
    is_ordered: bool = False


@dataclass(eq=False, slots=True)
class Resize:
    """node = realloc(source), which makes an object of `origin` only from a null pointer"""

    node: int
    source: int
    origin: AllocationSite


@dataclass(eq=False, slots=True)
class IntToPointer:
    """node = any address that has been exposed: a pointer made of an integer of unknown provenance"""

    node: int


@dataclass(eq=False, slots=True)
class Store:
    value: int
    place: AccessedBytes
    at: Point
    #: Whether it surely writes all of the place.
    is_certain: bool = True


@dataclass(eq=False, slots=True)
class CallConstraint:
    instruction: Instruction
    #: Exactly one of these two is given.
    callee: Function | None
    pointer: int
    arguments: list[int]
    result: int
    at: Point
    #: The C library makes the call, any number of times, on the instruction's behalf.
    is_callback: bool = False


@dataclass(eq=False, slots=True)
class EscapeConstraint:
    """Code that is not analysed gets the pointer."""

    source: int


@dataclass(eq=False, slots=True)
class Expose:
    """The address becomes a number that we do not follow."""

    source: int
    #: By a cast, rather than by subtracting pointers or passing one to `printf`.
    is_cast: bool = False


@dataclass(eq=False, slots=True)
class Barrier:
    """Code that is not analysed runs here, or another thread's writes become visible."""

    at: Point
    #: Control may arrive from the middle of any later call, as after `setjmp`.
    is_reentry: bool = False
    #: That code is another part of the program, and can name its public symbols.
    opens_program: bool = False


Definition = AddressOf | Mix | Shift | Load | Resize | IntToPointer
Effect = Store | CallConstraint | EscapeConstraint | Expose | Barrier


@dataclass(eq=False)
class Constraints:
    procedure: Procedure
    node_count: int = 1
    parameters: list[int] = field(default_factory=list)
    #: Gets all the arguments beyond the parameters.
    extra: int = NOTHING
    result: int = NOTHING
    definitions: dict[int, Definition] = field(default_factory=dict)
    effects: list[Effect] = field(default_factory=list)
    #: For each instruction that accesses memory and the index of its address, the place.
    places: dict[tuple[Instruction, int], AccessedBytes] = field(default_factory=dict)
    #: The places at which something other than a pointer is read, and at which such a thing is computed and written.
    numbers_read: list[AccessedBytes] = field(default_factory=list)
    numbers_written: list[AccessedBytes] = field(default_factory=list)
    #: The node of each load of a pointer, and by that node its place.
    loads: dict[Instruction, int] = field(default_factory=dict)
    pointers_read: dict[int, AccessedBytes] = field(default_factory=dict)
    #: Each destination with its source.
    copies: list[tuple[AccessedBytes, AccessedBytes]] = field(default_factory=list)

    @property
    def size(self) -> int:
        return len(self.definitions) + len(self.effects) + 1

    @cached_property
    def accesses(self) -> list[Load | Store]:
        """Those that may move a pointer."""
        statements = [*self.definitions.values(), *self.effects]
        return [statement for statement in statements if isinstance(statement, Load | Store)]

    def fresh(self) -> int:
        self.node_count += 1
        return self.node_count - 1

    def prune(self) -> None:
        """Drop the definitions on which no effect, result or access depends."""
        pending = [self.result, *(place.node for place in self.places.values())]
        pending += [place.node for place in (*self.numbers_read, *self.numbers_written)]
        for effect in self.effects:
            pending += _sources(effect)
        live: dict[int, Definition] = {}
        for node in pending:
            if node in self.definitions and node not in live:
                live[node] = self.definitions[node]
                pending += _sources(live[node])
        self.definitions = dict(sorted(live.items()))


def _sources(statement: Definition | Effect) -> list[int]:
    match statement:
        case Load():
            return [statement.place.node]
        case Store():
            return [statement.value, statement.place.node]
        case Mix():
            return [source for source, _ in statement.sources]
        case Shift() | Resize() | EscapeConstraint() | Expose():
            return [statement.source]
        case CallConstraint():
            return [statement.pointer, *statement.arguments]
    return []


def bindings(call: CallConstraint, callee: Constraints) -> Iterator[tuple[int, int]]:
    """Each argument's node with its parameter's."""
    for index, argument in enumerate(call.arguments):
        if index >= len(callee.parameters):
            if argument and callee.extra:
                yield argument, callee.extra
        elif callee.parameters[index]:
            yield argument, callee.parameters[index]
