"""The states and summaries of the search for leaks: what holds a block, and what a call does with it."""

from __future__ import annotations

from collections.abc import Mapping, Set
from enum import Enum, auto
from typing import NamedTuple

from burnish.analysis.heap.path_facts import ANY, NONZERO, Facts, Key, Range
from burnish.ir.model import Block, Instruction
from burnish.ir.values import Value


class Fate(Enum):
    HELD = auto()
    FREED = auto()
    #: Code that the search does not follow may have it, so it is never said to leak.
    ESCAPED = auto()


class Cell(NamedTuple):
    base: Key
    offset: int


class Slot(NamedTuple):
    """A place that a call shares with its caller: an argument or the result, or a cell at that pointer."""

    #: None for the result.
    argument: int | None
    offset: int | None = None


RESULT = Slot(None)


class Outcome(NamedTuple):
    """One way for a call to return."""

    fate: Fate
    result: Range = ANY
    #: Where the caller then finds the block.
    slots: frozenset[Slot] = frozenset()
    #: What the path needs of the arguments, or of numbers that they point to.
    needs: frozenset[tuple[Slot, Range]] = frozenset()


ESCAPES = (Outcome(Fate.ESCAPED),)
RETURNS_THE_BLOCK = Outcome(Fate.HELD, NONZERO, frozenset([RESULT]))


class Trail(NamedTuple):
    """The branches and calls that decided a path, the last first."""

    step: Instruction
    before: Trail | None


class State(NamedTuple):
    """What holds the block at one point of one path."""

    facts: Facts
    values: frozenset[Value] = frozenset()
    cells: frozenset[Cell] = frozenset()
    fate: Fate = Fate.HELD
    #: Other code has run while it could reach one of the cells, or the path has lost its facts.
    is_unsure: bool = False
    trail: Trail | None = None

    def taken(self, fate: Fate = Fate.ESCAPED) -> State:
        """The values stay, to tell whether the function goes on to return the block."""
        return State(self.facts, self.values, fate=fate) if self.fate is Fate.HELD else self

    def knowing(self, key: Key, known: Range) -> State:
        return self._replace(facts={**self.facts, key: known})

    def steps(self) -> list[Instruction]:
        steps, trail = [], self.trail
        while trail:
            steps.append(trail.step)
            trail = trail.before
        return steps[::-1]


class Ending(NamedTuple):
    #: A return, or the instruction at which the block is lost or taken.
    at: Instruction
    state: State


class Belief(NamedTuple):
    """What a search takes for granted about one block, in place of the summaries."""

    call: Instruction
    source: Outcome
    #: What other calls do with it.
    fates: Mapping[Instruction, Fate]
    #: The release that gives most reason to believe it.
    evidence: Instruction
    #: The blocks of the function from which a path leads to a release.
    before_release: Set[Block]
    #: It rests only on the releases in this function.
    is_tentative: bool


class Followed(NamedTuple):
    """The search for one block."""

    call: Instruction
    #: Where the call put it. None for the old block of a `realloc` that failed.
    slot: Slot | None
    endings: list[Ending]
    #: False if the search gave up, or never began.
    is_complete: bool = True
    belief: Belief | None = None

    @property
    def holder(self) -> Value:
        """The argument in which the call put the block, or else the call."""
        return self.call if not self.slot or self.slot.argument is None else self.call.arguments[self.slot.argument]
