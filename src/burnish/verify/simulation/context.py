"""What the two sides' runs share: for the whole proof, and for one round of it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from burnish.errors import Unsupported
from burnish.ir.cfg import CFG, Loop
from burnish.ir.model import Function, Instruction
from burnish.ir.tbaa import Tags
from burnish.ir.types import FloatType, IntType, PointerType, Type
from burnish.ir.values import Value
from burnish.semantics.table import Lane, lane_types
from burnish.semantics.value_attributes import value_attributes_of
from burnish.verify.simulation.comparisons import Terms
from burnish.verify.simulation.conditions import Cond
from burnish.verify.simulation.facts import Effort, Facts
from burnish.verify.simulation.frames import Frame, is_withheld, lay_out
from burnish.verify.simulation.looseness import Looseness
from burnish.verify.simulation.memory import ENTRY, OBJECT_BITS, Memories, Memory, Place
from burnish.verify.simulation.nodes import Cell, Cells, Node
from burnish.verify.simulation.objects import Objects
from burnish.verify.simulation.queries import Oracle
from burnish.verify.simulation.samples import Samples
from burnish.verify.verdict import Assumptions

_EVENT_BITS = 32
_MOST_LANES = 256


@dataclass(slots=True)
class State:
    #: Whether control is here.
    guard: Cond
    memory: Memory
    private: Memory
    #: The number of the last event, and of the last that may have freed an object.
    last: Node
    epoch: Node
    #: The function's own objects that may be outside their lifetime.
    dead: frozenset[Node]
    #: Its shared objects that outside code may have learned of, and those that it has stored to.
    exposed: frozenset[Node] = frozenset()
    stored: frozenset[Node] = frozenset()

    @property
    def unseen(self) -> frozenset[Node]:
        """The objects whose contents a call keeps, and cannot see."""
        return self.stored - self.exposed

    def under(self, guard: Cond) -> State:
        return replace(self, guard=guard)


class Side(NamedTuple):
    cfg: CFG
    frame: Frame
    looseness: Looseness
    tags: Tags

    @property
    def function(self) -> Function:
        return self.cfg.function


class World:
    def __init__(self, source: Function, target: Function, assumptions: Assumptions, deadline: float | None) -> None:
        self.terms = Terms()
        self.oracle, self.samples = Oracle(self.terms, deadline), Samples()
        self.objects = Objects(self.terms, [source.module, target.module])
        self.memories = Memories(self.terms, self.objects.constant)
        cfgs = CFG(source), CFG(target)
        self.source, self.target = (
            Side(cfg, frame, Looseness(cfg, assumptions.undef_inputs), Tags(cfg.function.module.metadata))
            for cfg, frame in zip(cfgs, lay_out(self.objects, *cfgs), strict=True)
        )
        self._numbers: dict[Hashable, int] = {}
        self.arguments = [self._argument(index, assumptions) for index in range(len(source.arguments))]
        #: The objects of the `noalias` parameters that outside code never learns of.
        self.withheld = frozenset(
            cells[0].value.operands[0]
            for argument, cells in zip(source.arguments, self.arguments, strict=True)
            if "noalias" in argument.attributes and "byval" not in argument.attributes and is_withheld(argument, source)
        )

    def number(self, key: Hashable) -> int:
        """The same in every round, so that the rounds build the same nodes and ask the same questions."""
        return self._numbers.setdefault(key, len(self._numbers) + 1)

    def event(self, number: int) -> Node:
        return self.terms.const(number, _EVENT_BITS)

    def lane_types(self, type: Type) -> list[Type]:
        types = list(lane_types(type))
        for lane in types:
            if not isinstance(lane, IntType | FloatType) and lane is not PointerType(0):
                raise Unsupported(f"the type {lane}")
        if len(types) > _MOST_LANES:
            raise Unsupported(f"a value as large as {type}")
        return types

    def unknown_cells(self, name: Hashable, type: Type, *operands: Node) -> Cells:
        return tuple(self.unknown_cell((name, at), lane, *operands) for at, lane in enumerate(self.lane_types(type)))

    def unknown_cell(self, name: Hashable, type: Type, *operands: Node) -> Cell:
        terms = self.terms
        value = terms.unknown(name, self.objects.layout.bits(type), *operands)
        if isinstance(type, PointerType):
            value = terms.pointer(terms.unknown(("object of", name), OBJECT_BITS, *operands), value)
        return Lane(value, terms.flag(("poison in", name), *operands))

    def _argument(self, index: int, assumptions: Assumptions) -> Cells:
        """A `noalias` parameter's accesses cannot interfere with any others, just as if it had an object of its own."""
        terms, argument = self.terms, self.source.function.arguments[index]
        if argument in self.source.frame.pointers:
            return (Lane(self.source.frame.pointers[argument], terms.false),)
        is_sound = value_attributes_of(argument.attributes).noundef
        is_sound |= not assumptions.poison_inputs and not assumptions.undef_inputs
        cells: list[Cell] = []
        for value, poison in self.unknown_cells(("argument", index), argument.type):
            if value.kind == "pointer":
                outside = terms.zext(terms.unknown(("object", index, len(cells)), OBJECT_BITS - 1), OBJECT_BITS)
                object = self.objects.new_number() if "noalias" in argument.attributes else outside
                value = terms.pointer(object, value.operands[1])
            cells.append(Lane(value, terms.false if is_sound else poison))
        return tuple(cells)

    def entry_state(self, side: Side) -> State:
        memory, start = self.memories.base(ENTRY), self.event(0)
        dead, exposed = frozenset(side.frame.dead_on_entry), frozenset(side.frame.exposers.get(None, ()))
        return State(self.terms.true, memory, memory, start, start, dead, exposed)

    def merge(self, states: list[State]) -> tuple[State, list[Cond]]:
        """The state where they meet, and for each the condition that control came from it."""
        if len(states) == 1:
            return replace(states[0]), [self.terms.true]
        guard = self.terms.any(*(state.guard for state in states))
        tests = [state.guard.given(guard) for state in states]
        arms = list(zip(tests, states, strict=True))
        merged = State(
            guard,
            self.memories.merge((test, state.memory) for test, state in arms),
            self.memories.merge((test, state.private) for test, state in arms),
            self.terms.cases((test, state.last) for test, state in arms),
            self.terms.cases((test, state.epoch) for test, state in arms),
            frozenset().union(*(state.dead for state in states)),
            frozenset().union(*(state.exposed for state in states)),
            frozenset().union(*(state.stored for state in states)),
        )
        return merged, tests

    def choose(self, tests: list[Cond], values: list[Cells]) -> Cells:
        """The one of `values` whose test holds."""
        if all(value == values[0] for value in values):
            return values[0]
        terms = self.terms
        return tuple(
            Lane(
                terms.cases((test, cell.value) for test, cell in zip(tests, cells, strict=True)),
                terms.any(*(test & cell.poison for test, cell in zip(tests, cells, strict=True))),
            )
            for cells in zip(*values, strict=True)
        )


class Obligation(NamedTuple):
    """Something that the target must be shown to do."""

    holds: Callable[[Effort], bool]
    failure: str
    at: Instruction | None
    #: The unknowns that it is about.
    leaves: int
    #: The loop that was entered last, whose pairing may be to blame.
    loop: Loop | None
    #: Whether it says that the two sides go round that loop together.
    is_structural: bool = False


class Access(NamedTuple):
    """One of the source's."""

    guard: Cond
    place: Place
    writes: bool
    #: The event before it.
    last: Node
    #: What a load gave or a store wrote.
    cell: Cell | None = None
    #: The memory that is not private, just before it.
    memory: Memory | None = None


class Measured(NamedTuple):
    """A string whose length the source works out, in this state."""

    state: State
    string: Node
    length: Node


@dataclass
class Round:
    """One run of both sides under the present guesses. The source runs first, and leaves here what it did."""

    world: World
    facts: Facts
    obligations: list[Obligation] = field(default_factory=list)
    #: By address.
    accesses: dict[Node, list[Access]] = field(default_factory=lambda: defaultdict(list))
    #: The source's uses of values that may derive from undef, at which they must be well defined.
    steady: list[tuple[Cond, Node]] = field(default_factory=list)
    #: Where the source needs every bit of a value to be well defined.
    whole: dict[Node, list[Cond]] = field(default_factory=lambda: defaultdict(list))
    #: Where the source accesses an object while one of its own is dead, so that they cannot be the same.
    avoided: dict[tuple[Node, Node], list[Cond]] = field(default_factory=lambda: defaultdict(list))
    strings: list[Measured] = field(default_factory=list)
    #: Widened counters, each with what it is in terms of the count of iterations if it has not wrapped round.
    unwrapped: dict[Node, Node] = field(default_factory=dict)
    #: The widened values that the solver has once failed to write in those terms.
    wrapping: set[Node] = field(default_factory=set)
    #: The flags that stand for long guards.
    abbreviations: dict[Cond, Cond] = field(default_factory=dict)
    _visits: Counter[Hashable] = field(default_factory=Counter)

    def likeliest(self, address: Node, guard: Cond) -> list[Access]:
        """The source's accesses at the address: only those with this very guard, if there are any.

        Comparing guards costs as much as they are long, and a long function may access one address many times.
        """
        accesses = self.accesses.get(address, [])
        return [access for access in accesses if access.guard is guard] or accesses

    def visit(self, key: Hashable) -> int:
        """A number of its own for each time that `key` is met."""
        self._visits[key] += 1
        return self.world.number((key, self._visits[key]))


Values = dict[Value, Cells]
