"""Allocation sites: the abstract objects that a pointer can point to."""

from dataclasses import dataclass
from enum import StrEnum

from burnish.errors import Position
from burnish.ir.model import Function
from burnish.ir.module import Module, Variable
from burnish.ir.types import Type
from burnish.profile.sites import LITERALS, OUTSIDE


class ObjectKind(StrEnum):
    GLOBAL = "global"
    CONSTANT = "constant"
    FUNCTION = "function"
    STACK = "stack"
    HEAP = "heap"
    OUTSIDE = "outside"


@dataclass(eq=False, repr=False, slots=True)
class AllocationSite:
    """A variable, a function or an allocating call. A local one stands for an object in each context."""

    storage: ObjectKind
    #: As a profile names it.
    key: str
    #: As the source names it.
    name: str
    #: In bytes, if it is known.
    size: int | None = None
    type: Type | None = None
    position: Position | None = None
    #: The function that it is, or that it is local to.
    function: Function | None = None
    variable: Variable | None = None
    #: Where the names of its fields are: a node of debug information, and its module.
    type_node: str = ""
    module: Module | None = None
    #: One frame, or one run of the program, has several: an alloca in a loop, a variable for each thread.
    is_repeated: bool = False
    #: Clang made it to hold a value during one expression.
    is_temporary: bool = False

    @property
    def is_writable(self) -> bool:
        return self.storage not in (ObjectKind.CONSTANT, ObjectKind.FUNCTION)

    def __repr__(self) -> str:
        return self.name


#: Memory of code that is not analysed. In a may-set it stands as well for every object that has escaped.
ESCAPED = AllocationSite(ObjectKind.OUTSIDE, OUTSIDE, "(outside)")
#: What the C library owns: streams, `argv`, `errno`, its tables.
LIBRARY = AllocationSite(ObjectKind.OUTSIDE, OUTSIDE, "(outside)")
#: The bytes that go through files and pipes, among which a program may send itself a pointer.
STREAMS = AllocationSite(ObjectKind.OUTSIDE, OUTSIDE, "(outside)")
#: Stands for wherever a pointer may go that an ambiguous pun has rebuilt.
REBUILT = AllocationSite(ObjectKind.OUTSIDE, OUTSIDE, "(any object, by a rebuilt address)")
LITERAL = AllocationSite(ObjectKind.CONSTANT, LITERALS, "(string literal)")
