"""Follows control flow: merges paths where they meet, unrolls loops, and executes the callees that are inlined."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

from burnish.errors import Unsupported
from burnish.ir.cfg import CFG, Loop
from burnish.ir.model import Argument, Block, Function, Instruction
from burnish.ir.types import PTR, VOID
from burnish.ir.values import Value
from burnish.semantics.effects import argument_attributes
from burnish.semantics.value_attributes import value_attributes_of
from burnish.smt.solver import Term
from burnish.verify.encoding.contracts import Contract
from burnish.verify.encoding.instructions import Instructions
from burnish.verify.encoding.run import Run, Step
from burnish.verify.encoding.state import State, merge
from burnish.verify.encoding.values import Symbolic

#: A loop that surely goes round again is followed this far whatever the bound.
_MOST_CERTAIN_ITERATIONS = 260
_MOST_STEPS = 50_000


@dataclass(eq=False)
class Flow:
    """What the walker needs to know of a function's control flow."""

    function: Function

    @cached_property
    def cfg(self) -> CFG:
        return CFG(self.function)

    @cached_property
    def passing(self) -> dict[Block, list[Instruction]]:
        """For each block, its instructions whose values no other block uses."""
        users = self.function.users()

        def stays(value: Instruction) -> bool:
            return all(user.block is value.block and user.opcode != "phi" for user in users.get(value, ()))

        return {block: list(filter(stays, block.instructions)) for block in self.cfg.order}


@dataclass
class Arrivals:
    """Where a walk ended."""

    #: The state on arrival at each stop, with the stop's phis already given their values.
    at: dict[Block, State] = field(default_factory=dict)
    #: The state in which the function returns, if it does, and the set of values that it returns.
    returned: State | None = None
    result: Symbolic = field(default_factory=lambda: Symbolic(()))


class Walker:
    """`unroll` is how many times each loop may go back to its header."""

    def __init__(self, run: Run, unroll: int = 0) -> None:
        self.run, self.unroll = run, unroll
        self.instructions = Instructions(run, self._inline)
        self._flows: dict[Function, Flow] = {}
        self._stack = [run.function]

    def walk(self, start: Block, state: State, stops: Collection[Block] = ()) -> Arrivals:
        """Execute from the top of `start` until control comes to a stop or leaves the function.

        `state` must give a value to the phis of `start`, and to all that is defined before it and used after.
        """
        return _Walk(self, self._flow_of(start.function), stops).run_from(start, state.fork(state.guard))

    def _flow_of(self, function: Function) -> Flow:
        return self._flows.setdefault(function, Flow(function))

    def _inline(self, state: State, call: Instruction, arguments: list[Symbolic]) -> Symbolic:
        run, step = self.run, self.run.step
        callee = call.block.function.module.functions[call.callee or ""]
        assert call.site is not None
        copies = any("byval" in parameter.attributes for parameter in callee.arguments)
        if callee in self._stack or copies or callee.variadic or callee.signature is not call.site.signature:
            raise Unsupported(f"a recursive, variadic or byval call of @{callee.name}")
        self._note_unchecked_promises(state, call, callee)
        inside = state.fork(state.guard)
        inside.values = dict(zip(callee.arguments, arguments, strict=True))
        self._stack.append(callee)
        arrivals = _Walk(self, self._flow_of(callee), (), frozenset(run.locals)).run_from(callee.entry, inside)
        self._stack.pop()
        run.step = step
        if arrivals.returned is None:
            state.guard = run.alg.false
            return run.placeholder(call.type)
        state.become(arrivals.returned)
        return arrivals.result

    def _note_unchecked_promises(self, state: State, call: Instruction, callee: Function) -> None:
        """The run does not hold an inlined callee to its attributes."""
        run, promised = self.run, Contract.of_call(call)
        if not run.is_source:
            added = promised.beyond(_harmless(run.world.source, promised))
            if added and _keeps_its_promises(callee):
                own = Contract.of_function(callee)
                added = promised.beyond(replace(own, restraints=own.restraints | _inherited(run.world.source)))
            # Whether this holds depends on the arguments and on the body, so the source's having it shows nothing.
            restricted = (at for at, each in enumerate(callee.arguments) if "noalias" in each.attributes)
            if not all(self._is_result_slot(state, call, at) for at in restricted):
                added = "noalias"
            run.doubt(state, run.alg.truth(added is not None), f"{added} of @{callee.name}")
        if any(parameter.claim("noalias") is not None for parameter in promised.parameters):
            run.alg.approximated.add(f"noalias in the inlined @{callee.name}")

    def _is_result_slot(self, state: State, call: Instruction, index: int) -> bool:
        """Whether an `sret` argument is a local, or the caller's own `sret`, that the callee cannot else reach."""
        run, slot = self.run, call.arguments[index]
        if "sret" not in argument_attributes(call, index):
            return False
        if run.world.assumptions.from_c:
            return True
        is_own = isinstance(slot, Argument) and {"sret", "noalias"} <= slot.attributes.keys()
        is_own |= isinstance(slot, Instruction) and slot.opcode == "alloca"
        others = (each for at, each in enumerate(call.arguments) if at != index and each.type is PTR)
        blocks = [run.pointers.unpack(run.lookup(state, each).lanes[0].value).block for each in (slot, *others)]
        has_escaped = any(number in state.escaped for number in run.pointers.locals_of(blocks[0]))
        return is_own and not has_escaped and blocks[0] not in blocks[1:]


def _keeps_its_promises(callee: Function) -> bool:
    """That the source makes the same promises shows nothing: its callee may have another body, or other arguments."""
    return True


def _inherited(source: Function) -> frozenset[str]:
    return frozenset({"nounwind"}.intersection(source.attributes))


def _harmless(source: Function, promised: Contract) -> Contract:
    """What a call of a helper may promise whatever the helper does."""
    bare = promised.unrestricted()
    parameters = tuple(
        own if "sret" in dict(own.convention) else free
        for own, free in zip(promised.parameters, bare.parameters, strict=True)
    )
    return replace(bare, parameters=parameters, restraints=_inherited(source))


class _Walk:
    def __init__(self, walker: Walker, flow: Flow, stops: Collection[Block], callers: Collection[int] = ()) -> None:
        self._walker, self._flow, self._stops = walker, flow, stops
        #: The blocks that outlive this frame, apart from those on the heap.
        self._callers = callers
        self._run, self._alg = walker.run, walker.run.alg
        self._pending: dict[Block, list[State]] = {}
        self._stopped: dict[Block, list[State]] = {}
        self._returns: list[State] = []
        #: Stands for the result among the values of a state that returns.
        self._result = Value()

    def run_from(self, start: Block, state: State) -> Arrivals:
        world = self._run.world
        self._pending[start] = [state]
        if self._flow.cfg.is_reducible:
            self._sweep(self._flow.cfg.order, None)
        else:
            self._sweep_repeatedly()
        arrivals = Arrivals({block: merge(world, states) for block, states in self._stopped.items()})
        if self._returns:
            arrivals.returned = merge(world, self._returns)
            arrivals.result = arrivals.returned.values.pop(self._result)
        return arrivals

    def _sweep(self, blocks: Iterable[Block], around: Loop | None) -> None:
        """One pass over a function or a loop's body, in which each inner loop runs to its end."""
        loop_of = self._flow.cfg.loop_of
        for block in blocks:
            loop = loop_of.get(block)
            if loop is around and block in self._pending:
                self._execute(block, merge(self._run.world, self._pending.pop(block)))
            elif loop is not None and loop.header is block and loop.parent is around:
                self._iterate(loop)

    def _sweep_repeatedly(self) -> None:
        """Where a loop has several entries, the bound is on all backward jumps together."""
        for _ in range(self._walker.unroll + 1):
            for block in self._flow.cfg.order:
                if block in self._pending:
                    self._execute(block, merge(self._run.world, self._pending.pop(block)))
        self._run.cuts += [state.guard for states in self._pending.values() for state in states]

    def _iterate(self, loop: Loop) -> None:
        allowed, certain = self._walker.unroll, _MOST_CERTAIN_ITERATIONS
        while any(block in self._pending for block in loop.blocks):
            before = [state.guard for state in self._pending.get(loop.header, ())]
            self._sweep(loop.blocks, loop)
            again = self._pending.get(loop.header, [])
            if certain and len(again) == 1 and self._goes_round_surely(loop, before, again[0].guard):
                certain -= 1
            elif allowed:
                allowed -= 1
            elif again:
                self._run.cuts += [state.guard for state in self._pending.pop(loop.header)]

    def _goes_round_surely(self, loop: Loop, before: list[Term], after: Term) -> bool:
        return bool(loop.exits) and before == [after]

    def _execute(self, block: Block, state: State) -> None:
        run = self._run
        if len(run.steps) > _MOST_STEPS:
            raise Unsupported(f"more than {_MOST_STEPS} instructions after unrolling")
        for instruction in block.instructions[:-1]:
            if instruction.opcode != "phi":
                self._walker.instructions.execute(state, instruction)
            elif instruction.flags:
                run.begin(Step(instruction, state.guard))
                state.values[instruction] = self._walker.instructions.with_fast_math(
                    instruction, state.values[instruction]
                )
            if state.guard == self._alg.false:
                return
        run.begin(Step(block.terminator, state.guard))
        if block.terminator.opcode == "ret":
            self._return(state, block.terminator)
            return
        for successor, condition in self._successors(state, block.terminator).items():
            guard = self._alg.all(state.guard, condition)
            if guard != self._alg.false:
                self._follow(block, successor, state.fork(guard))

    def _successors(self, state: State, terminator: Instruction) -> dict[Block, Term]:
        run, alg, targets = self._run, self._alg, terminator.targets
        if terminator.opcode == "unreachable":
            run.fault(state, alg.true, "unreachable is reached")
            return {}
        if terminator.opcode not in ("br", "switch"):
            raise Unsupported(terminator.opcode)
        if not terminator.operands:
            return {targets[0]: alg.true}
        value = run.use_settled(state, 0, "the condition of a branch")[0].value
        if terminator.opcode == "br":
            cases, default = [(targets[0], alg.to_condition(value))], targets[1]
        else:
            labels = (run.lookup(state, case).lanes[0].value for case in terminator.operands[1:])
            cases = [(target, alg.eq(value, label)) for target, label in zip(targets[1:], labels, strict=True)]
            default = targets[0]
        conditions: dict[Block, Term] = {}
        for target, condition in [*cases, (default, alg.not_(alg.any(*(test for _, test in cases))))]:
            conditions[target] = alg.either(conditions.get(target, alg.false), condition)
        return conditions

    def _follow(self, block: Block, successor: Block, state: State) -> None:
        incoming = {phi: self._run.lookup(state, phi.incoming(block)) for phi in successor.phis}
        for instruction in self._flow.passing[block]:
            state.values.pop(instruction, None)
        state.values.update(incoming.items())
        (self._stopped if successor in self._stops else self._pending).setdefault(successor, []).append(state)

    def _return(self, state: State, terminator: Instruction) -> None:
        function, result = self._flow.function, Symbolic(())
        lasting = (key for key in state.alive if key in self._callers or self._run.locals[key].heap)
        state.alive = {key: state.alive[key] for key in lasting}
        if function.result_type is not VOID:
            promise = value_attributes_of(function.result_attributes)
            result = self._run.use(state, 0)
            result = self._walker.instructions.keep_promise(state, promise, function.result_type, result, "the result")
        if "noreturn" in function.attributes:
            self._run.fault(state, self._alg.true, "a noreturn function returns")
        state.values = {self._result: result}
        self._returns.append(state)
