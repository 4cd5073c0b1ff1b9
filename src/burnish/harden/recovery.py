"""The code that runs when copies differ: a policy's chain of steps, and what it needs in the module."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from burnish.errors import InputError, Position
from burnish.harden import voters
from burnish.harden.builder import Copies, RedundancyBuilder
from burnish.harden.policy import Handler, Policy, Proceed, Retry, Staged, Vote, Voter, Within
from burnish.harden.voters import VoteResult
from burnish.ir.attributes import Attributes
from burnish.ir.model import Argument, Block, Function
from burnish.ir.module import Module, Variable
from burnish.ir.names import escape
from burnish.ir.redundancy import CORRECTED_COUNTER, FAULT_HANDLER, NO_SYSTEM, SPELL_PLACE, VOTE_PREFIX
from burnish.ir.types import I32, PTR, VOID, FunctionType, IntType, Type
from burnish.ir.values import Symbol, Value, const_int
from burnish.semantics.determinism import VOLATILE

#: Runs the instruction again, for the copy of that number. The program has done nothing since it first ran.
Rerun = Callable[[int], Value]

_HANDLER_TYPE = FunctionType(VOID, (PTR,), False)
_PLACE = "place"
_FEATURES = '"target-features"'
#: What a voter must share with its callers: the registers in which values are passed, and how to unwind.
_INHERITED = (
    *('"target-cpu"', _FEATURES, '"use-soft-float"', '"min-legal-vector-width"', '"frame-pointer"'),
    *('"branch-target-enforcement"', '"sign-return-address"', '"sign-return-address-key"', "uwtable", "noredzone"),
    "optsize",
)


class Support:
    """What the hardened functions of a module share. Each piece is added when it is first needed."""

    def __init__(self, module: Module, may_number_places: bool = False) -> None:
        self.module, self._may_number_places = module, may_number_places
        self._places: dict[str, Symbol] = {}
        self._helpers: dict[Hashable, Function] = {}
        self._weights: dict[bool, dict[str, str]] = {}

    def numbers_places(self, function: Function) -> bool:
        """Whether a fault's place is the address of a call, and takes no flash. With no loader, that is the image's."""
        return self._may_number_places and is_small(function) and bool(NO_SYSTEM.search(self.module.triple))

    def place(self, description: str) -> Symbol:
        if description not in self._places:
            data = description.encode(errors="surrogateescape") + b"\0"
            text = f'private unnamed_addr constant [{len(data)} x i8] c"{escape(data)}", align 1'
            self._places[description] = self.module.add_variable(f".burnish.place.{len(self._places)}", text).symbol
        return self._places[description]

    def expecting(self, outcome: bool) -> dict[str, str]:
        """The metadata of a branch whose condition is `outcome` unless there was a fault."""
        if outcome not in self._weights:
            then, otherwise = (1 << 20, 1) if outcome else (1, 1 << 20)
            node = self.module.metadata.add(f'!{{!"branch_weights", i32 {then}, i32 {otherwise}}}')
            self._weights[outcome] = {"prof": node}
        return self._weights[outcome]

    def count(self, out: RedundancyBuilder) -> None:
        """Not atomically, which small processors cannot: threads may lose a count, but never the last."""
        counter = self._counter()
        count = out.load(IntType(out.machine.word_bits), counter)
        count.flags = out.store(out.binary("add", count, 1), counter).flags = VOLATILE

    def _counter(self) -> Symbol:
        if CORRECTED_COUNTER not in self.module.variables:
            text = f"external global i{self.module.layout.pointer_bits()}"
            self.module.variables[CORRECTED_COUNTER] = Variable(self.module, CORRECTED_COUNTER, text)
        return self.module.variables[CORRECTED_COUNTER].symbol

    def voter(self, caller: RedundancyBuilder, type: Type, policy: Policy, is_final: bool = False) -> Function:
        """A function that runs the policy's chain, so that each check needs only a call.

        With `is_final` the first copy has been used for good, so the program stops unless that one wins.
        """

        def write(out: RedundancyBuilder) -> None:
            chain = Chain(out, self, place_of(out.function))
            copies = [out.reinterpret(argument, type) for argument in arguments]
            winner = chain.recover(policy, copies)
            if is_final:
                chain.stop_unless_equal(policy, winner, copies[0])
            out.ret(out.reinterpret(winner, passed))

        passed = caller.machine.passed_as(type)
        arguments = [Argument(passed, f"copy{index}") for index in range(policy.copies)]
        return self.helper(caller, (policy, type, is_final), passed, [*arguments, *self.place_parameter(caller)], write)

    def stopper(self, caller: RedundancyBuilder, policy: Policy) -> Function:
        """A function that stops the program, and names its call as the place."""
        return self.helper(caller, ("stop", policy), VOID, [], lambda out: Chain(out, self, None).stop(policy))

    def place_parameter(self, caller: RedundancyBuilder) -> list[Argument]:
        return [] if self.numbers_places(caller.function) else [Argument(PTR, _PLACE)]

    def tally(self, caller: RedundancyBuilder) -> Function:
        """A function that only counts, for a vote whose winner the caller knows."""

        def write(out: RedundancyBuilder) -> None:
            self.count(out)
            out.ret()

        return self.helper(caller, (), VOID, [], write)

    def helper(
        self,
        caller: RedundancyBuilder,
        purpose: Hashable,
        result: Type,
        arguments: list[Argument],
        write: Callable[[RedundancyBuilder], None],
    ) -> Function:
        """A local function that only a check which has fired calls. `write` gives it its body, if it is new."""
        inherited = _inherited(caller.function)
        key = purpose, result, inherited
        if key not in self._helpers:
            attributes = inherited | Attributes.parse("cold noinline nounwind")
            if more := caller.machine.cold_features:
                attributes |= {_FEATURES: f'{attributes[_FEATURES][:-1].removesuffix(more)}{more}"'}
            function = self._helpers[key] = Function(
                self.module,
                f"{VOTE_PREFIX}{len(self._helpers)}",
                result,
                arguments,
                is_definition=True,
                keywords=("internal",),
                convention=caller.machine.cold_convention,
                attributes=attributes,
            )
            out = RedundancyBuilder(function, caller.machine)
            out.enter(out.new_block())
            write(out)
            self.module.replace(function)
        return self._helpers[key]


def is_small(function: Function) -> bool:
    return "optsize" in function.attributes


def place_of(helper: Function) -> Value | None:
    return next((argument for argument in helper.arguments if argument.name == _PLACE), None)


@lru_cache(maxsize=1)
def _inherited(function: Function) -> Attributes:
    return Attributes({name: value for name, value in function.attributes.items() if name in _INHERITED})


@dataclass
class Chain:
    """Emits the steps of a policy, at the builder's place."""

    out: RedundancyBuilder
    support: Support
    #: None in a helper whose own call is the place.
    place: Value | None
    rerun: Rerun | None = None
    #: Whether the runs of a staged voter may differ without a fault. Then no correction is counted.
    may_race: bool = False
    _recovered: list[tuple[Value, Block]] = field(default_factory=list)

    def stop(self, policy: Policy) -> None:
        """Call the user's handlers, and then end the program."""
        for step in policy.steps:
            if isinstance(step, Handler):
                self._call_handler(step.name)
        self._abort()

    def stop_unless_equal(self, policy: Policy, left: Value, right: Value) -> None:
        out = self.out
        unequal, equal = out.new_block(), out.new_block()
        out.branch(out.values_differ([(left, right)]), unequal, equal)
        out.enter(unequal)
        self.stop(policy)
        out.enter(equal)

    def recover(self, policy: Policy, copies: Copies) -> Value:
        """The value to go on with."""
        out, done = self.out, self.out.new_block()
        for step in policy.steps:
            match step:
                case Vote(voter):
                    self._accept(voters.vote(out, voter, copies), done)
                case Within(epsilon):
                    self._accept(voters.within(out, epsilon, copies), done)
                case Retry(times) if self.rerun:
                    copies = self._repeat(times, copies, done, self._all_again)
                case Staged(_, stages) if self.rerun:
                    copies = [*copies, *map(self.rerun, range(len(copies), policy.copies))]
                    copies = self._repeat(stages - 1, copies, done, self._next_stage)
                    if step is policy.steps[-1]:
                        self._accept(VoteResult(self._stage_winner(copies)), done)
                case Handler(name):
                    self._call_handler(name)
                case Proceed():
                    self._accept(VoteResult(copies[0]), done)
        self._abort()
        out.enter(done)
        value = out.merge(self._recovered) if self._recovered else copies[0]
        if not self.may_race:
            self.support.count(out)
        return value

    def _accept(self, result: VoteResult, done: Block) -> None:
        self._recovered.append((result.value, self.out.block))
        fallback = self.out.new_block()
        self.out.branch(result.is_valid, done, fallback)
        self.out.enter(fallback)

    def _repeat(self, times: int, copies: Copies, done: Block, again: Callable[[Copies], Copies]) -> Copies:
        """A loop that leaves for `done` as soon as the copies agree. If they never do, these are the last."""
        if not times:
            return copies
        out = self.out
        before, loop, exhausted = out.block, out.new_block(), out.new_block()
        out.jump(loop)
        out.enter(loop)
        tries = out.merge([(const_int(I32, 1), before)])
        previous = [out.merge([(copy, before)]) for copy in copies]
        fresh = again(previous)
        self._accept(voters.agreement(out, fresh), done)
        for phi, value in zip([tries, *previous], [out.binary("add", tries, 1), *fresh], strict=True):
            phi.add_incoming(value, out.block)
        out.branch(out.icmp("ult", tries, times), loop, exhausted)
        out.enter(exhausted)
        return fresh

    def _all_again(self, previous: Sequence[Value]) -> Copies:
        assert self.rerun
        return [self.rerun(index) for index in range(len(previous))]

    def _next_stage(self, previous: Sequence[Value]) -> Copies:
        assert self.rerun
        return [self._stage_winner(previous), *map(self.rerun, range(1, len(previous)))]

    def _stage_winner(self, runs: Copies) -> Value:
        """The bits of racing reads must not be mixed. Where no whole value has a majority, the first run wins."""
        return voters.vote(self.out, Voter.MAJORITY if self.may_race else Voter.BITWISE, runs).value

    def _call_handler(self, name: str) -> None:
        module = self.support.module
        if name in module.variables or module.declare(name, _HANDLER_TYPE).signature is not _HANDLER_TYPE:
            cause = f"the handler '{name}' must be declared as 'void {name}(const char *place)'"
            raise InputError(cause, Position(module.source_filename))
        self._call(module.functions[name])

    def _abort(self) -> None:
        attributes = Attributes.parse("cold noreturn nounwind")
        self._call(self.support.module.declare(FAULT_HANDLER, _HANDLER_TYPE, attributes))
        self.out.unreachable()

    def _spell_return_address(self) -> Value:
        module = self.support.module
        address = module.declare("llvm.returnaddress", FunctionType(PTR, (I32,), False))
        spell = module.declare(SPELL_PLACE, FunctionType(PTR, (PTR,), False), Attributes.parse("nounwind"))
        return self.out.call(spell, self.out.call(address, const_int(I32, 0)))

    def _call(self, handler: Function) -> None:
        """LLVM demands a position on a call between functions that have debug information."""
        call = self.out.call(handler, self.place or self._spell_return_address())
        if "dbg" in handler.metadata and (scope := self.out.function.metadata.get("dbg")):
            call.metadata = {"dbg": self.support.module.metadata.add(f"!DILocation(line: 0, scope: {scope})")}
