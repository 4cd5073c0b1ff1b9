"""What the generators of constraints note on the way, to be read once the constraints are solved."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from burnish.analysis.escape.extents import Span
from burnish.analysis.escape.solver import Node
from burnish.ir.model import Function, Instruction


class Access(NamedTuple):
    function: Function
    pointer: Node
    is_write: bool


class Obstacle(NamedTuple):
    """It holds for all that the pointer may point to."""

    pointer: Node
    #: Completes "... because".
    reason: str
    #: If set, it holds only where the node may point to a format that the pattern matches, or that is no constant.
    format: tuple[Node, re.Pattern[bytes]] | None = None


@dataclass(frozen=True)
class Allocation:
    """The blocks of one call; or, with None, those of every `malloc`, `calloc` and `realloc`."""

    call: Instruction | None


@dataclass(frozen=True)
class OtherInputs:
    """What the link knows of its inputs outside the module."""

    #: The module's symbols that they refer to.
    visible: Collection[str] = ()
    #: The functions of the C library that an input other than that library defines, and those that such an input uses.
    defined: Collection[str] = ()
    used: Collection[str] = ()
    #: Those of `visible` that the linker script may name or place.
    placed: Collection[str] = ()
    #: Whether nothing else runs while interrupts are masked.
    is_single_core: bool = False


@dataclass
class Facts:
    accesses: list[Access] = field(default_factory=list)
    obstacles: list[Obstacle] = field(default_factory=list)
    #: Those that are writes of the program's own code, which no promise about other code can lift.
    unrepeatable: list[Obstacle] = field(default_factory=list)
    #: The pointers of volatile and atomic accesses, and those that `burnish_protect` is given.
    ordered: list[Node] = field(default_factory=list)
    protected: list[Node] = field(default_factory=list)
    #: How addresses escape. These only explain: the solver finds all that has escaped.
    escapes: list[Obstacle] = field(default_factory=list)
    callees: dict[Function, set[Function]] = field(default_factory=lambda: defaultdict(set))
    #: The functions that unknown code may call.
    entries: set[Function] = field(default_factory=set)
    #: What each call, and each volatile or atomic access, reads and writes.
    reads: dict[Instruction, list[Span]] = field(default_factory=lambda: defaultdict(list))
    writes: dict[Instruction, list[Span]] = field(default_factory=lambda: defaultdict(list))
    #: Of those, the ones that change nothing but perhaps `errno`.
    pure: set[Instruction] = field(default_factory=set)
    #: The calls that may wait for input, or that write a string whose end another task could move.
    open_ended: set[Instruction] = field(default_factory=set)
    #: The calls of `malloc`, `calloc`, `realloc`, `strdup` and `strndup`, and the block that each `realloc` is given.
    allocations: dict[Instruction, Allocation] = field(default_factory=dict)
    resized: list[tuple[Allocation, Node]] = field(default_factory=list)
    #: What is compared with the address of `malloc`, `calloc`, `realloc` or `free`.
    compared_with_allocators: list[Node] = field(default_factory=list)
    #: The buffers of `setjmp`, and the functions that call `longjmp`.
    jump_buffers: list[Node] = field(default_factory=list)
    jumpers: set[Function] = field(default_factory=set)
