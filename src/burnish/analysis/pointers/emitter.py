"""A builder for one function's points-to constraints, with an insertion point that moves along."""

from collections.abc import Iterable

from burnish.analysis.pointers.objects import ESCAPED, AllocationSite, ObjectKind
from burnish.analysis.pointers.statements import (
    NO_TYPE_HINT,
    NOTHING,
    AccessedBytes,
    AddressOf,
    Barrier,
    Constraints,
    Definition,
    EscapeConstraint,
    Load,
    Mix,
    Point,
    Shift,
    Store,
)
from burnish.analysis.pointers.strided_intervals import ROAM, STAY, UNBOUNDED, Move
from burnish.ir.model import Block

#: A copy of up to this many words keeps them apart.
_LONGEST_EXACT_COPY = 32


class Emitter:
    def __init__(self, body: Constraints) -> None:
        self.body = body
        function = body.procedure.function
        self.block: Block = function.entry
        #: The size of a pointer, in bytes.
        self.word = function.module.layout.pointer_bits() // 8
        self._order = 0
        self._addresses: dict[tuple[AllocationSite, Move], int] = {}

    def here(self) -> Point:
        self._order += 1
        return Point(self.block, self._order)

    def define(self, definition: Definition) -> int:
        self.body.definitions[definition.node] = definition
        return definition.node

    def address_of(self, origin: AllocationSite, move: Move = STAY) -> int:
        if (origin, move) not in self._addresses:
            self._addresses[origin, move] = self.define(AddressOf(self.body.fresh(), origin, move))
        return self._addresses[origin, move]

    def is_named_address(self, node: int) -> bool:
        """It is that of a variable or of a part of one, and so not null."""
        definition = self.body.definitions.get(node)
        return isinstance(definition, AddressOf) and definition.origin.storage in (ObjectKind.STACK, ObjectKind.GLOBAL)

    def shift(self, source: int, move: Move) -> int:
        known = self.body.definitions.get(source)
        if source == NOTHING or move == STAY or (isinstance(known, Shift) and known.move == ROAM):
            return source
        if isinstance(known, AddressOf):
            return self.address_of(known.origin, known.move.then(move))
        return self.define(Shift(self.body.fresh(), source, move))

    def either(self, sources: Iterable[int]) -> int:
        """One of the sources that point somewhere, each as likely."""
        distinct = [source for source in dict.fromkeys(sources) if source != NOTHING]
        if len(distinct) < 2:
            return distinct[0] if distinct else NOTHING
        return self.define(Mix(self.body.fresh(), [(source, 1.0) for source in distinct]))

    def load(self, place: AccessedBytes, is_ordered: bool = False) -> int:
        return self.define(Load(self.body.fresh(), place, self.here(), is_ordered)) if place.node else NOTHING

    def store(self, value: int, place: AccessedBytes, is_certain: bool = True) -> None:
        if place.node:
            self.body.effects.append(Store(value, place, self.here(), is_certain))

    def copy(self, target: AccessedBytes, source: AccessedBytes, size: int | None) -> None:
        """As memmove does: all is read before anything is written."""
        if size is None or size > _LONGEST_EXACT_COPY * self.word:
            extent = UNBOUNDED if size is None else size
            target, source = (
                AccessedBytes(target.node, target.move, extent),
                AccessedBytes(source.node, source.move, extent),
            )
            self.body.copies.append((target, source))
            self.store(self.load(source), target, is_certain=False)
            return
        pieces = [(Move(offset), min(self.word, size - offset)) for offset in range(0, size, self.word)]
        if len(pieces) > 1:
            target, source = target._replace(tag=NO_TYPE_HINT), source._replace(tag=NO_TYPE_HINT)
        targets, sources = (
            [place._replace(move=place.move.then(move), size=length) for move, length in pieces]
            for place in (target, source)
        )
        self.body.copies += zip(targets, sources, strict=True)
        for value, place in zip(list(map(self.load, sources)), targets, strict=True):
            self.store(value, place)

    def barrier(self, is_reentry: bool = False, opens_program: bool = False) -> None:
        self.body.effects.append(Barrier(self.here(), is_reentry, opens_program))

    def unknown_code(self, arguments: Iterable[int], opens_program: bool = False) -> int:
        """Gives the node of its result."""
        self.body.effects += [EscapeConstraint(argument) for argument in arguments if argument]
        self.barrier(opens_program=opens_program)
        return self.address_of(ESCAPED)
