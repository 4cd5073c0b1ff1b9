"""Symbolic execution of control flow: all paths at once, merged where they meet, with loops unrolled.

A *segment* is the part of a run from the entry or a loop's header to the next header or the return.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from burnish.analysis.faults.context import SharedContext, Values
from burnish.analysis.faults.liveness import Liveness
from burnish.analysis.faults.memory import EPOCH_BITS
from burnish.analysis.faults.paths import Path
from burnish.analysis.faults.runs import RETURN, Faults, PathState, SymbolicRun
from burnish.analysis.faults.steps import Stepper
from burnish.errors import Unsupported
from burnish.ir.cfg import Loop
from burnish.ir.model import Block, Function, Instruction
from burnish.ir.values import Value
from burnish.semantics.table import Lane, Lanes
from burnish.smt.solver import Term

#: Instructions in one unrolled run.
_MOST_STEPS = 30_000
_DEEPEST_CALLS = 40


@dataclass
class _Frame:
    liveness: Liveness
    depth: int
    waiting: dict[Block, list[PathState]] = field(default_factory=lambda: defaultdict(list))
    #: Each holds the result as the value of the function's symbol.
    returns: list[PathState] = field(default_factory=list)
    #: Each edge that was taken, in order.
    targets: list[Block] = field(default_factory=list)


class SymbolicExecution:
    """One run. With `faults` it is compared with the golden run as it goes."""

    def __init__(self, context: SharedContext, faults: Faults | None = None) -> None:
        self._context, self._alg, self._faults = context, context.alg, faults
        self._stepper = Stepper(context, faults)
        self._run = self._stepper.run
        #: None in a segment.
        self._limit: int | None = None
        self._start = context.function.entry
        self._steps = 0

    def whole(self, limit: int) -> SymbolicRun:
        """A loop that may end is followed for `limit` iterations."""
        function, self._limit = self._context.function, limit
        arguments: Values = {argument: self._context.argument(argument) for argument in function.arguments}
        return self._outermost(function.entry, arguments)

    def segment(self, start: Block, values: Values) -> SymbolicRun:
        """`values` are those that are live at `start`, and its phis."""
        self._start = start
        run = self._outermost(start, values)
        if run.overruns:
            raise Unsupported("recursion")
        return run

    def _outermost(self, start: Block, values: Values) -> SymbolicRun:
        alg, function = self._alg, self._context.function
        frame = _Frame(self._context.liveness(function), 0)
        lanes = {value: self._stepper.lanes(words) for value, words in values.items()}
        self._block(frame, start, PathState(Path((), alg.true), lanes, alg.const(0, EPOCH_BITS)))
        self._region(frame, frame.liveness.cfg.order, None)
        for header, states in frame.waiting.items():
            self._run.arrivals[header] = self._merge(states)
            self._stepper.observe(self._run.arrivals[header], header)
        if frame.returns:
            end = self._merge(frame.returns)
            self._stepper.observe(
                end, RETURN, self._stepper.output(end, end.values[function.symbol], function.result_type)
            )
        return self._run

    def _region(self, frame: _Frame, blocks: Iterable[Block], loop: Loop | None) -> None:
        """In reverse postorder, so that a block runs once for all that reach it."""
        for block in blocks:
            if block not in frame.waiting:
                continue
            inner = frame.liveness.cfg.loop_of.get(block)
            if inner is None or inner is loop or inner.header is not block:
                self._block(frame, block, self._merge(frame.waiting.pop(block)))
            elif self._limit is not None:
                self._loop(frame, inner, self._limit)
            elif frame.depth:
                raise Unsupported("recursion")

    def _loop(self, frame: _Frame, loop: Loop, limit: int) -> None:
        """Iterations count from the first that may leave the loop, so one that constants decide is followed whole."""
        counted = 0
        while loop.header in frame.waiting:
            if counted > limit:
                self._run.overruns += (state.path.condition for state in frame.waiting.pop(loop.header))
                return
            taken = len(frame.targets)
            self._region(frame, loop.blocks, loop)
            if counted or any(target not in loop for target in frame.targets[taken:]):
                counted += 1

    def _merge(self, states: list[PathState]) -> PathState:
        """From the last, since that shares the longest path with the one before it."""
        choose, alg = self._context.choose, self._alg
        merged = states[-1]
        for state in reversed(states[:-1]):
            path, is_this = state.path.merge(alg, merged.path)
            values = dict(merged.values)
            for value, lanes in state.values.items():
                if lanes is not values[value]:
                    values[value] = tuple(
                        Lane(choose(is_this, a.value, b.value), alg.branch(is_this, a.poison, b.poison))
                        for a, b in zip(lanes, values[value], strict=True)
                    )
            merged = PathState(path, values, alg.ite(is_this, state.epoch, merged.epoch))
        return merged

    def _block(self, frame: _Frame, block: Block, state: PathState) -> None:
        self._run.blocks.add(block)
        self._steps += len(block.instructions)
        if self._steps > _MOST_STEPS:
            raise Unsupported(f"more than {_MOST_STEPS} instructions when unrolled")
        for instruction in block.instructions[:-1]:
            if callee := self._context.calls.followed(instruction, self._limit is not None):
                lanes = self._call(frame, callee, instruction, state)
            else:
                lanes = self._stepper.step(instruction, state)
            if lanes is None or state.path.condition == self._alg.false:
                return
            if instruction.opcode == "phi" and self._context.is_hardened and not frame.depth:
                lanes = self._restored(instruction, lanes, state)
            state.values[instruction] = self._stepper.exposed(instruction, lanes)
        self._leave(frame, block.terminator, state)

    def _restored(self, phi: Instruction, lanes: Lanes[Term, Term], state: PathState) -> Lanes[Term, Term]:
        """A vote ends in a phi. If that provably has the golden value, all that follows shares the golden terms."""
        if self._faults is None:
            self._run.phis[phi] = lanes
            return lanes
        alg, golden = self._alg, self._faults.golden.phis.get(phi, lanes)
        if phi.block is self._start or self._limit is not None:
            return lanes
        differs = alg.any(*(alg.ne(a.value, b.value) for a, b in zip(golden, lanes, strict=True)))
        is_restored = alg.is_plainly_false(alg.all(state.path.condition, differs))
        return self._stepper.lanes(lane.value for lane in golden) if is_restored else lanes

    def _call(self, caller: _Frame, callee: Function, call: Instruction, state: PathState) -> Lanes[Term, Term] | None:
        """The result, with the state moved on; or None if the call never returns."""
        if caller.depth >= min((self._limit or 0) + 4, _DEEPEST_CALLS):
            self._run.overruns.append(state.path.condition)
            return None
        frame = _Frame(self._context.liveness(callee), caller.depth + 1)
        arguments = (self._stepper.operand(call, argument, state) for argument in call.arguments)
        start = PathState(state.path, dict(zip(callee.arguments, arguments, strict=True)), state.epoch)
        self._block(frame, callee.entry, start)
        self._region(frame, frame.liveness.cfg.order, None)
        if not frame.returns:
            return None
        end = self._merge(frame.returns)
        state.path, state.epoch = end.path, end.epoch
        return end.values[callee.symbol]

    def _leave(self, frame: _Frame, terminator: Instruction, state: PathState) -> None:
        operands = [self._stepper.operand(terminator, operand, state) for operand in terminator.operands]
        match terminator.opcode:
            case "ret":
                result: dict[Value, Lanes[Term, Term]] = {frame.liveness.cfg.function.symbol: sum(operands, ())}
                frame.returns.append(PathState(state.path, result, state.epoch))
            case "unreachable":
                self._run.traps.append(state.path.condition)
            case "br" | "switch":
                words = self._stepper.used(state, sum(operands, ()))
                for target, condition in self._destinations(terminator, words).items():
                    self._follow(frame, terminator.block, target, state, state.path.given(self._alg, condition))
            case other:
                raise Unsupported(f"`{other}`")

    def _destinations(self, terminator: Instruction, words: tuple[Term, ...]) -> dict[Block, Term]:
        alg = self._alg
        if terminator.opcode == "switch":
            cases = [alg.eq(words[0], case) for case in words[1:]]
            conditions = [alg.not_(alg.any(*cases)), *cases]
        else:
            conditions = [alg.to_condition(words[0]), alg.not_(alg.to_condition(words[0]))] if words else [alg.true]
        destinations: dict[Block, Term] = {}
        for target, condition in zip(terminator.targets, conditions, strict=True):
            destinations[target] = alg.any(destinations.get(target, alg.false), condition)
        return destinations

    def _follow(self, frame: _Frame, source: Block, target: Block, state: PathState, path: Path) -> None:
        if path.condition == self._alg.false:
            return
        values = {value: state.values[value] for value in frame.liveness.live[target]}
        for phi in target.phis:
            values[phi] = self._stepper.operand(phi, phi.incoming(source), state)
        frame.waiting[target].append(PathState(path, values, state.epoch))
        frame.targets.append(target)
