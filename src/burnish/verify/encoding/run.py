"""One side's execution as it is being encoded: its choices, its undefined behaviour, and all that can be observed."""

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from burnish.errors import Unsupported
from burnish.ir.model import Function, Instruction
from burnish.ir.types import VOID, PointerType, Type
from burnish.ir.values import Constant, Poison, Value
from burnish.semantics.table import Lane
from burnish.smt.solver import Term
from burnish.verify.encoding.contracts import Contract
from burnish.verify.encoding.memory import Contents, Reach
from burnish.verify.encoding.pointers import NO_BLOCK, Byte, Pointer
from burnish.verify.encoding.state import State
from burnish.verify.encoding.values import AGAIN, Choice, Symbolic, TermLanes, Use
from burnish.verify.encoding.world import Extent, World

#: Samples of undef multiply with each use of a value that derives from it.
_MOST_CHOICES = 3000


@dataclass(eq=False)
class Local:
    """A block that the function allocates."""

    number: int
    extent: Extent
    size: Term
    align: int
    heap: bool
    #: When it is allocated at all.
    exists: Term
    #: Whether it can die before the function returns.
    mortal: bool
    #: Its address, unless that is of no consequence or is an input.
    placement: Choice | None = None
    #: The function's other blocks that are alive when this one comes to life, and under what condition.
    neighbours: list[tuple[Term, int]] = field(default_factory=list)
    #: Whether it is the copy of a `byval` argument.
    is_argument: bool = False
    #: The operator `new` that made it, if one did. Only the matching `delete` may release it.
    allocator: str | None = None


@dataclass(eq=False)
class Call:
    """A call of outside code, or a volatile access."""

    instruction: Instruction
    #: The state as the callee finds it.
    state: State
    #: The name of the callee, or its address.
    callee: str | Term
    arguments: list[tuple[Type, TermLanes]]
    #: The contents of its `byval` arguments.
    copies: list[tuple[Byte, ...]]
    #: What it may read, and what it may read or write.
    reads: Reach
    touches: Reach
    #: A call that writes nothing is no event: it may be moved, repeated or dropped.
    is_event: bool
    #: For such a call, a term that changes whenever what it reads may have.
    version: Term | None = None
    result: TermLanes = ()
    #: For each lane of the result, whether it is undef instead. Empty if none can be.
    undef: tuple[Term, ...] = ()
    stops: Term | None = None
    #: How many of the run's faults were noted before it.
    earlier_faults: int = 0


@dataclass(eq=False, slots=True)
class Step:
    """One execution of an instruction, with all that a replay must be told about it."""

    instruction: Instruction
    guard: Term
    value: TermLanes = ()
    #: Whether LLVM leaves the value open.
    is_open: bool = False
    readings: dict[int, TermLanes] = field(default_factory=dict)
    unsteady: list[Term] = field(default_factory=list)
    choices: list[Term] = field(default_factory=list)
    accesses: list["Access"] = field(default_factory=list)
    allocation: Pointer | None = None
    call: Call | None = None
    #: The result of a call or a `va_arg` that the interpreter is told, as it has no model; and when there is none.
    answer: TermLanes | None = None
    fails: Term | None = None


class Access(NamedTuple):
    guard: Term
    pointer: Pointer
    size: Term
    is_write: bool
    instruction: Instruction


class Doubt(NamedTuple):
    """When a promise may be broken in a way that is not modelled exactly. In the target it blocks a proof."""

    condition: Term
    promise: str


class Run:
    """`inlines` says which defined callees to execute; the others count as outside code.

    A source that is encoded after its target may name that run as `leader`, and then makes the same frozen choices
    wherever both are asked the same question. That gives equal terms on both sides, at the price of the source's
    other options, so it serves proofs only.
    """

    def __init__(
        self,
        world: World,
        function: Function,
        *,
        is_source: bool,
        inlines: Callable[[Function], bool] = lambda callee: False,
        leader: "Run | None" = None,
    ) -> None:
        self.world, self.alg, self.pointers = world, world.alg, world.pointers
        self.function, self.is_source, self.inlines, self._leader = function, is_source, inlines, leader
        self.contract = Contract.of_function(function)
        self.choices: list[Choice] = []
        #: The conditions under which it goes wrong, each with the cause.
        self.faults: dict[Term, str] = {}
        self.doubts: list[Doubt] = []
        #: The conditions under which part of a pointer is loaded as a number.
        self.puns: list[Term] = []
        #: The pointers of which a copy has been left where outside code may find it, each with when.
        self.leaks: list[tuple[Term, Pointer]] = []
        self.locals: dict[int, Local] = {}
        self.calls: list[Call] = []
        self.accesses: list[Access] = []
        self.steps: list[Step] = []
        #: The one being encoded, once there is any.
        self.step: Step
        #: The conditions under which a loop outlasts its unrolling.
        self.cuts: list[Term] = []
        #: The states in which a call does not return, and among them those in which it unwinds past unseen memory.
        self.stops: list[State] = []
        self.unwinds: list[State] = []
        #: The state in which the function returns, and its result.
        self.returned: State | None = None
        self.result: TermLanes = ()
        #: Whether a block counts as escaped although outside code may be unable to find it.
        self.overstates_escapes = False
        #: The defined callees that were taken for outside code.
        self.opaque_callees: set[Function] = set()
        self.executions: Counter[Hashable] = Counter()
        self._answers: dict[Hashable, Term] = {}

    def begin(self, step: Step) -> None:
        self.steps.append(step)
        self.step = step

    def placeholder(self, type: Type) -> Symbolic:
        """The value of a call that never returns."""
        return Symbolic(() if type is VOID else self.world.constants.exact(self.function.module, Poison(type)))

    def fault(self, state: State, condition: Term, cause: str) -> None:
        """Reaching `state` is undefined if `condition` holds."""
        reached = self.alg.all(state.guard, condition)
        if reached != self.alg.false:
            self.faults.setdefault(reached, cause)

    def doubt(self, state: State, condition: Term, promise: str) -> None:
        reached = self.alg.all(state.guard, condition)
        if reached != self.alg.false and not self.is_source:
            self.doubts.append(Doubt(reached, promise))

    def avoid(self, state: State, condition: Term) -> None:
        """No counterexample may reach `state` with `condition`."""
        self.world.tame.append(self.alg.not_(self.alg.all(state.guard, condition)))

    def choose(self, origin: str, bits: int, *question: Hashable) -> Choice:
        """A frozen choice. `question` tells it from others of its origin."""
        self.executions[origin, bits, question] += 1
        key = (origin, bits, question, self.executions[origin, bits, question])
        followed = self._leader._answers.get(key) if self._leader else None
        variable = self._answers[key] = self.alg.variable(origin, bits) if followed is None else followed
        choice = Choice(variable, origin, True, self.place())
        if followed is None:
            self.choices.append(choice)
        return choice

    def undef(self, origin: str, bits: int, path: tuple[Use, ...] = ()) -> Choice:
        if len(self.choices) > _MOST_CHOICES:
            raise Unsupported(f"more than {_MOST_CHOICES} uses of undef")
        self.choices.append(Choice(self.alg.variable(origin, bits), origin, False, path))
        return self.choices[-1]

    def undef_lane(self, origin: str, type: Type, undefs: list[Choice]) -> Term:
        """Any value of a scalar type. The choice joins `undefs`."""
        is_pointer = isinstance(type, PointerType) and self.world.codec.lane_bits(type)
        undefs.append(
            self.undef(origin, self.pointers.address_bits if is_pointer else self.world.codec.lane_bits(type))
        )
        return (
            self.pointers.pack(self.pointers.to(NO_BLOCK, undefs[-1].variable)) if is_pointer else undefs[-1].variable
        )

    def with_undef(self, origin: str, type: Type, lanes: TermLanes, flags: tuple[Term, ...]) -> Symbolic:
        """A value from outside, each lane of which is undef if its flag holds."""
        undefs: list[Choice] = []
        drawn = []
        for place, (lane_type, lane, flag) in enumerate(
            zip(self.world.codec.lane_types(type), lanes, flags, strict=True)
        ):
            if flag != self.alg.false:
                any_value = self.undef_lane(f"{origin}.{place}", lane_type, undefs)
                lane = Lane(self.alg.ite(flag, any_value, lane.value), lane.poison)
            drawn.append(lane)
        return Symbolic(tuple(drawn), tuple(undefs), spent=False)

    def place(self, index: int = 0) -> tuple[Use, ...]:
        return (Use(self.step.instruction, index),) if self.steps and self.step.instruction.operands else ()

    def _copies(self, undefs: tuple[Choice, ...], place: tuple[Use, ...]) -> dict[Choice, Choice]:
        return {old: self.undef(old.origin, self.alg.bits(old.variable), old.path + place) for old in undefs}

    def _renamed(self, terms: list[Term], copies: dict[Choice, Choice]) -> list[Term]:
        return self.alg.substitute(terms, {old.variable: new.variable for old, new in copies.items()})

    def resample(self, value: Symbolic, place: tuple[Use, ...] = ()) -> Symbolic:
        """The same set of values, drawn independently."""
        copies = self._copies(value.undefs, place)
        terms = self._renamed([term for lane in value.lanes for term in lane], copies)
        return Symbolic(tuple(map(Lane, terms[::2], terms[1::2])), tuple(copies.values()), spent=False)

    def sample_contents(self, contents: Contents) -> Contents:
        if not contents.undefs:
            return contents
        copies = self._copies(contents.undefs, (Use(None, way="memory"),))
        terms = iter(self._renamed([term for byte in contents.data for term in byte], copies))
        return Contents(tuple(map(Byte, terms, terms, terms, terms)), tuple(copies.values()))

    def lookup(self, state: State, value: Value) -> Symbolic:
        """The set of values that an operand stands for."""
        if not isinstance(value, Constant):
            return state.values[value]
        undefs: list[Choice] = []
        module = self.step.instruction.block.function.module if self.steps else self.function.module
        lanes = self.world.constants.lanes(module, value, lambda type: self.undef_lane("undef", type, undefs))
        return Symbolic(lanes, tuple(undefs), spent=False)

    def use(self, state: State, index: int) -> Symbolic:
        """One draw from an operand of the current instruction."""
        value = self.lookup(state, self.step.instruction.operands[index])
        if not value.undefs:
            return value
        if value.spent:
            value = self.resample(value, self.place(index))
        else:
            for choice in value.undefs:
                choice.path += self.place(index)
        value.spent = True
        self.step.readings[index] = value.lanes
        return value

    def freeze(self, value: Symbolic) -> TermLanes:
        """One draw that holds for the rest of the execution."""
        fixed = {}
        for old in value.undefs:
            fixed[old] = self.choose(old.origin, self.alg.bits(old.variable), old.path)
            fixed[old].path = old.path + fixed[old].path
        terms = self._renamed([term for lane in value.lanes for term in lane], fixed)
        return tuple(map(Lane, terms[::2], terms[1::2]))

    def settle(self, state: State, value: Symbolic, what: str) -> TermLanes:
        """The lanes of a value that must be neither poison nor undef."""
        alg = self.alg
        self.fault(state, alg.any(*(lane.poison for lane in value.lanes)), f"{what} is poison")
        if value.undefs:
            pairs = zip(value.lanes, self.resample(value, (AGAIN,)).lanes, strict=True)
            varies = alg.any(*(alg.ne(mine.value, other.value) for mine, other in pairs))
            self.fault(state, varies, f"{what} is undef")
            if self.steps:
                self.step.unsteady.append(varies)
        return tuple(Lane(lane.value, alg.false) for lane in value.lanes)

    def use_settled(self, state: State, index: int, what: str) -> TermLanes:
        """An operand that must be well defined. From here on it is known to be."""
        operand, value = self.step.instruction.operands[index], self.use(state, index)
        lanes = self.settle(state, value, what)
        if value.undefs and operand in state.values:
            state.values[operand] = Symbolic(value.lanes)
        return lanes
