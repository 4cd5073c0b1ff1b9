"""The state of symbolic execution, and what the two sides share: for all attempts, and for one run of both."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, TypeAlias

from burnish.errors import Unsupported
from burnish.ir.cfg import CFG, Loop
from burnish.ir.model import Function, Instruction
from burnish.ir.tbaa import Tags
from burnish.ir.types import Type, is_pointer
from burnish.ir.values import Value
from burnish.semantics.table import Lane
from burnish.semantics.value_attributes import value_attributes_of
from burnish.smt.bdd import Cond
from burnish.verify.kernel.alias_scopes import ScopeRefinement
from burnish.verify.kernel.c_demands import Demands
from burnish.verify.kernel.certificate import Certificate
from burnish.verify.kernel.codec import Codec, scalar_types
from burnish.verify.kernel.facts import Effort, Facts
from burnish.verify.kernel.frames import Frame, is_withheld, lay_out
from burnish.verify.kernel.memory import FIRST_HEAP, FIRST_STACK, NOTHING, OBJECT_BITS, Chunk, Memories, Memory, Place
from burnish.verify.kernel.objects import Objects
from burnish.verify.kernel.queries import Queries
from burnish.verify.kernel.terms.comparisons import Terms
from burnish.verify.kernel.terms.nodes import Cell, Cells, Node
from burnish.verify.kernel.undef import Undef, WellDefined
from burnish.verify.verdict import Assumptions

_EVENT_BITS = 32

Values: TypeAlias = dict[Value, Cells]
#: Wherever the first holds, so must the second.
Goal: TypeAlias = tuple[Cond, Cond]


@dataclass(slots=True)
class State:
    #: The path condition.
    guard: Cond
    memory: Memory
    private: Memory
    #: The number of the last event, and of the last that may have freed an object.
    last: Node
    epoch: Node
    #: For each stack object with lifetime markers, whether it is alive.
    alive: Mapping[Node, Cond]
    #: The stack objects that other code may have learned of.
    escaped: frozenset[Node]

    def under(self, guard: Cond) -> "State":
        return replace(self, guard=guard)


@dataclass(frozen=True, eq=False)
class Side:
    cfg: CFG
    frame: Frame
    tags: Tags

    @property
    def function(self) -> Function:
        return self.cfg.function

    @cached_property
    def padded_copies(self) -> dict[Instruction, list[tuple[int, int]]]:
        """Those with `!tbaa.struct`, each with the offset and size of its fields."""
        copies = (call for call in self.function.having(("call",)) if "tbaa.struct" in call.metadata)
        return {call: sorted(each[:2] for each in self.tags.fields_of(call)) for call in copies}


class Context:
    """Two functions that are ready to run, and the terms and answers that outlast one run."""

    def __init__(
        self, source: CFG, target: CFG, assumptions: Assumptions, certificate: Certificate, deadline: float | None
    ) -> None:
        self.assumptions, self.terms = assumptions, Terms()
        #: Whether arguments, memory and the results of calls may be undef.
        self.undef_inputs = assumptions.undef_inputs
        self.queries, self.undef = Queries(self.terms, deadline, assumptions.query_log), Undef(self.terms)
        function, self.views = source.function, certificate.views
        modules = [function.module, target.function.module]
        self.objects = Objects(self.terms, modules, "null_pointer_is_valid" in function.attributes)
        self.codec = Codec(self.terms, self.undef, self.objects, self.undef_inputs)
        self.memories = Memories(self.terms, self.undef, self.codec.read_constant, assumptions)
        sides = zip((source, target), lay_out(self.objects, source, target, certificate), modules, strict=True)
        self.source, self.target = (Side(cfg, frame, Tags(module.metadata)) for cfg, frame, module in sides)
        self.scopes = ScopeRefinement(source, certificate.scope_in_source)
        #: The unknowns that are half of a pointer.
        self.pointer_parts: set[Node] = set()
        self.has_choices = False
        #: Whether the source has run a `ptrtoint`. Unlike `ptrtoaddr`, that lets a number become a pointer again.
        self.source_exposes = False
        #: The shared choices that the target has been seen to make more than once on a path.
        self.repeated_choices: set[Hashable] = set()
        self.demands: Demands = {}
        #: Without any, a call that unwinds just ends the run.
        self.has_landing_pads = any(each.function.having(["invoke"]) for each in (source, target))
        self.has_tags = any("tbaa" in item.metadata for cfg in (source, target) for item in cfg.function.instructions())
        self._numbers: dict[Hashable, int] = {}
        self.arguments = [self._argument(index) for index in range(len(function.arguments))]
        restricted = {
            argument: cells[0].value.operands[0]
            for argument, cells in zip(function.arguments, self.arguments, strict=True)
            if "noalias" in argument.attributes and "byval" not in argument.attributes and is_pointer(argument.type)
        }
        self.has_noalias = bool(restricted)
        #: The objects of the `noalias` parameters that other code never learns of.
        self.withheld = frozenset(object for each, object in restricted.items() if is_withheld(each, function.users()))

    @property
    def is_nondeterministic(self) -> bool:
        """Whether the runs so far have met undef, or made a choice."""
        return bool(self.terms.varying) or self.has_choices

    def number(self, key: Hashable) -> int:
        """The same in every run, so that the runs build the same terms and ask the same queries."""
        return self._numbers.setdefault(key, len(self._numbers) + 1)

    def event(self, number: int) -> Node:
        return self.terms.const(number, _EVENT_BITS)

    def unknown_cells(self, name: Hashable, type: Type, last_object: int, varies: bool, *operands: Node) -> Cells:
        terms, cells = self.terms, []
        for at, lane in enumerate(scalar_types(type)):
            key = name, at, varies
            value = terms.unknown(key, self.objects.layout.bits(lane), *operands, varies=varies)
            if is_pointer(lane):
                object = terms.bounded(("object", key), OBJECT_BITS, NOTHING, last_object, *operands, varies=varies)
                self.pointer_parts.update((object, value))
                value = self.objects.pointer(object, value, lane)
            cells.append(Lane(value, terms.flag(("poison", key), *operands)))
        self.undef.ties.relate(self.undef.leaves_in(cells) if len(cells) > 1 else 0)
        return tuple(cells)

    def _argument(self, index: int) -> Cells:
        """A `noalias` parameter's accesses cannot interfere with any others, just as if it had an object of its own."""
        terms, argument = self.terms, self.source.function.arguments[index]
        if argument in self.source.frame.pointers:
            return (Lane(self.source.frame.pointers[argument], terms.false),)
        is_free = not value_attributes_of(argument.attributes).noundef
        last_object, varies = self.objects.errno.most, is_free and self.undef_inputs
        cells = self.unknown_cells(("argument", index), argument.type, last_object, varies)
        if "noalias" in argument.attributes and is_pointer(argument.type):
            number = self.objects.number(cells[0].value, argument.type)
            cells = (cells[0]._replace(value=self.objects.pointer(self.objects.new_number(), number, argument.type)),)
        if is_free and self.assumptions.poison_inputs:
            return cells
        return tuple(Lane(cell.value, terms.false) for cell in cells)

    def entry_state(self, side: Side) -> State:
        """Stack objects start uninitialised. The shared memory has those of both sides, so that it is one term."""
        memories, start = self.memories, self.event(0)
        shared: Memory = memories.entry
        private = shared
        for object, is_private in (self.source.frame.objects | self.target.frame.objects).items():
            if object.data >= FIRST_STACK and not is_private:
                shared = memories.write(shared, self.objects.whole(object), memories.uninitialised)
            elif object.data >= FIRST_STACK and object in side.frame.objects:
                private = memories.write(private, self.objects.whole(object), memories.uninitialised)
        alive = {object: self.terms.truth(is_alive) for object, is_alive in side.frame.marked.items()}
        return State(self.terms.true, shared, private, start, start, alive, frozenset(side.frame.escapes.get(None, ())))

    def merge(self, states: list[State]) -> tuple[State, list[Cond]]:
        """The state where they meet, and for each the condition that control came from it."""
        terms = self.terms
        if len(states) == 1:
            return replace(states[0]), [terms.true]
        guard = terms.any(*(state.guard for state in states))
        tests = [state.guard.given(guard) for state in states]
        arms, alive = list(zip(tests, states, strict=True)), states[0].alive
        if any(state.alive != alive for state in states):
            alive = {object: terms.any(*(test & state.alive[object] for test, state in arms)) for object in alive}
        merged = State(
            guard,
            self.memories.merge((test, state.memory) for test, state in arms),
            self.memories.merge((test, state.private) for test, state in arms),
            terms.cases((test, state.last) for test, state in arms),
            terms.cases((test, state.epoch) for test, state in arms),
            alive,
            frozenset().union(*(state.escaped for state in states)),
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
    """Something that must be proved. Its goals are made on demand, since making them may take proofs."""

    goals: Callable[[], Iterable[Goal]]
    failure: str
    at: Instruction | None
    #: For the search: the unknowns that it is about, and the loop that was entered last.
    leaves: int
    loop: Loop | None
    #: Whether it says that the two sides go round that loop together.
    is_structural: bool = False
    #: The loop and the part of the certificate that its next iteration must keep, if it is about one.
    invariant: tuple[Loop, Hashable] | None = None


class Rejected(Exception):
    """The certificate does not show this."""

    def __init__(self, obligation: Obligation) -> None:
        super().__init__(obligation.failure)
        self.obligation = obligation


class Access(NamedTuple):
    """One of the source's."""

    guard: Cond
    place: Place
    writes: bool
    #: The event before it, and its synchronisation-free region.
    last: Node
    region: Node
    #: The memory that it uses, just before it.
    memory: Memory
    is_private: bool
    #: What a load read or a store wrote.
    chunk: Chunk | None


class Choice(NamedTuple):
    """A choice that LLVM leaves open: what is chosen, and the term that it varies."""

    reason: str
    varied: Node
    is_source: bool


@dataclass
class Run:
    """One run of both sides under a certificate. The source runs first, and leaves here what it did."""

    context: Context
    certificate: Certificate
    facts: Facts = field(init=False)
    well_defined: WellDefined = field(init=False)
    obligations: list[Obligation] = field(default_factory=list)
    #: By address.
    accesses: dict[Node, list[Access]] = field(default_factory=lambda: defaultdict(list))
    #: The source's instructions that have alias scopes, by what they access, each with its guard and whether it writes.
    scoped: dict[Hashable, list[tuple[Cond, Instruction, bool]]] = field(default_factory=lambda: defaultdict(list))
    #: The choices that belong to one side only.
    choices: dict[Node, Choice] = field(default_factory=dict)
    #: Where each event unwinds, by its number.
    unwinding: dict[Node, Cond] = field(default_factory=dict)
    #: For each value whose lanes the source looks at together, the varying leaves of each lane.
    observed: list[list[int]] = field(default_factory=list)
    #: For each lane that the source stores with others that it is tied to, the place of them all.
    stored_with: dict[tuple[Place, Node], Place] = field(default_factory=dict)
    #: What the source shows to be dereferenceable, each with its guard and its synchronisation-free region.
    dereferenced: list[tuple[Cond, Place, Node]] = field(default_factory=list)
    #: Which of their possible results the source's calls that only read have taken: by inputs, iteration and call.
    outcomes: dict[Hashable, list[int]] = field(default_factory=lambda: defaultdict(list))
    #: Some obligations are needless in C, and no counterexample could show that they fail.
    is_proof_of_ir: bool = False
    #: The flags that stand for long guards.
    abbreviations: dict[Cond, Cond] = field(default_factory=dict)
    #: The highest object that exists so far.
    last_object: int = FIRST_HEAP - 1
    #: Whether some runs were left out, because a loop outlasts its unrolling.
    is_truncated: bool = False
    #: For the search: where the source is still in a loop, once the target's unrolled one is done.
    remainders: list[Cond] = field(default_factory=list)
    #: For the search: each instruction's first lane.
    results: dict[Instruction, Node] = field(default_factory=dict)
    #: For the search: at each of the source's returns, the guard and each lane's poison.
    returned_poison: list[tuple[Cond, ...]] = field(default_factory=list)
    #: Whether either side has an event besides its return.
    has_calls: bool = False
    #: Whether the target has stack objects of inlined callees. To read one after its function returns is undefined.
    pops_frames: bool = False
    _visits: Counter[Hashable] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        self.facts = Facts(self.context.queries, self.context.views)
        self.well_defined = WellDefined(self.context.undef, self.facts)

    def likeliest(self, address: Node, guard: Cond) -> list[Access]:
        """The source's accesses at the address: only those with this very guard, if there are any.

        Comparing guards costs as much as they are long, and a long function may access one address many times.
        """
        accesses = self.accesses.get(address, [])
        return [access for access in accesses if access.guard is guard] or accesses

    def visit(self, key: Hashable) -> int:
        """A number of its own for each time that `key` is met."""
        self._visits[key] += 1
        return self.context.number((key, self._visits[key]))

    def new_object(self) -> Node:
        self.last_object += 1
        if self.last_object > self.context.objects.any_object:
            raise Unsupported("so many objects")
        return self.context.terms.const(self.last_object, OBJECT_BITS)

    def proves(self, goals: Iterable[Goal], effort: Effort = Effort.FULL) -> bool:
        return all(self.facts.proves(guard, goal, effort) for guard, goal in goals)

    def refinement(self, guard: Cond, source: Cell, target: Cell) -> list[Goal]:
        """That one lane of the target refines the source's."""
        terms, guard = self.context.terms, guard & ~source.poison
        if source == target or guard.never:
            return []
        before, after = (terms.given(cell.value, guard) for cell in (source, target))
        same = terms.eq(before, after)
        if before.kind == "pointer" and self.context.objects.has_one_null:
            # As in LLVM, a pointer whose address is null is the null pointer.
            same |= terms.equals(before.operands[1], 0) & terms.equals(after.operands[1], 0)
        is_undef = self.context.undef.allows_all(before.operands[1] if before.kind == "pointer" else before)
        return [(guard & ~is_undef, same), (guard, ~target.poison)]
