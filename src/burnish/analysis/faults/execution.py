"""Symbolic execution of control flow: all paths at once, merged where they meet, with loops unrolled.

A *segment* is the part of a run from the entry or a loop's header to the next header or the return.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from burnish.analysis.faults.context import Values, World
from burnish.analysis.faults.liveness import Flow
from burnish.analysis.faults.memory import EPOCH_BITS
from burnish.analysis.faults.paths import Path
from burnish.analysis.faults.runs import RETURN, Cursor, Faults, Run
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
    flow: Flow
    depth: int
    waiting: dict[Block, list[Cursor]] = field(default_factory=lambda: defaultdict(list))
    #: Each holds the result as the value of the function's symbol.
    returns: list[Cursor] = field(default_factory=list)
    #: Each edge that was taken, in order.
    targets: list[Block] = field(default_factory=list)


class Execution:
    """One run. With `faults` it is compared with the golden run as it goes."""

    def __init__(self, world: World, faults: Faults | None = None) -> None:
        self._world, self._alg, self._faults = world, world.alg, faults
        self._stepper = Stepper(world, faults)
        self._run = self._stepper.run
        #: None in a segment.
        self._limit: int | None = None
        self._start = world.function.entry
        self._steps = 0

    def whole(self, limit: int) -> Run:
        """A loop that may end is followed for `limit` iterations."""
        function, self._limit = self._world.function, limit
        arguments: Values = {argument: self._world.argument(argument) for argument in function.arguments}
        return self._outermost(function.entry, arguments)

    def segment(self, start: Block, values: Values) -> Run:
        """`values` are those that are live at `start`, and its phis."""
        self._start = start
        run = self._outermost(start, values)
        if run.overruns:
            raise Unsupported("recursion")
        return run

    def _outermost(self, start: Block, values: Values) -> Run:
        alg, function = self._alg, self._world.function
        frame = _Frame(self._world.flow(function), 0)
        lanes = {value: self._stepper.lanes(words) for value, words in values.items()}
        self._block(frame, start, Cursor(Path((), alg.true), lanes, alg.const(0, EPOCH_BITS)))
        self._region(frame, frame.flow.cfg.order, None)
        for header, cursors in frame.waiting.items():
            self._run.arrivals[header] = self._merge(cursors)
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
            inner = frame.flow.cfg.loop_of.get(block)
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
                self._run.overruns += (cursor.path.condition for cursor in frame.waiting.pop(loop.header))
                return
            taken = len(frame.targets)
            self._region(frame, loop.blocks, loop)
            if counted or any(target not in loop for target in frame.targets[taken:]):
                counted += 1

    def _merge(self, cursors: list[Cursor]) -> Cursor:
        """From the last, since that shares the longest path with the one before it."""
        choose, alg = self._world.choose, self._alg
        merged = cursors[-1]
        for cursor in reversed(cursors[:-1]):
            path, is_this = cursor.path.merge(alg, merged.path)
            values = dict(merged.values)
            for value, lanes in cursor.values.items():
                if lanes is not values[value]:
                    values[value] = tuple(
                        Lane(choose(is_this, a.value, b.value), alg.branch(is_this, a.poison, b.poison))
                        for a, b in zip(lanes, values[value], strict=True)
                    )
            merged = Cursor(path, values, alg.ite(is_this, cursor.epoch, merged.epoch))
        return merged

    def _block(self, frame: _Frame, block: Block, cursor: Cursor) -> None:
        self._run.blocks.add(block)
        self._steps += len(block.instructions)
        if self._steps > _MOST_STEPS:
            raise Unsupported(f"more than {_MOST_STEPS} instructions when unrolled")
        for instruction in block.instructions[:-1]:
            if callee := self._world.calls.followed(instruction, self._limit is not None):
                lanes = self._call(frame, callee, instruction, cursor)
            else:
                lanes = self._stepper.step(instruction, cursor)
            if lanes is None or cursor.path.condition == self._alg.false:
                return
            if instruction.opcode == "phi" and self._world.is_hardened and not frame.depth:
                lanes = self._restored(instruction, lanes, cursor)
            cursor.values[instruction] = self._stepper.exposed(instruction, lanes)
        self._leave(frame, block.terminator, cursor)

    def _restored(self, phi: Instruction, lanes: Lanes[Term, Term], cursor: Cursor) -> Lanes[Term, Term]:
        """A vote ends in a phi. If that provably has the golden value, all that follows shares the golden terms."""
        if self._faults is None:
            self._run.phis[phi] = lanes
            return lanes
        alg, golden = self._alg, self._faults.golden.phis.get(phi, lanes)
        if phi.block is self._start or self._limit is not None:
            return lanes
        differs = alg.any(*(alg.ne(a.value, b.value) for a, b in zip(golden, lanes, strict=True)))
        is_restored = alg.is_plainly_false(alg.all(cursor.path.condition, differs))
        return self._stepper.lanes(lane.value for lane in golden) if is_restored else lanes

    def _call(self, caller: _Frame, callee: Function, call: Instruction, cursor: Cursor) -> Lanes[Term, Term] | None:
        """The result, with the cursor moved on; or None if the call never returns."""
        if caller.depth >= min((self._limit or 0) + 4, _DEEPEST_CALLS):
            self._run.overruns.append(cursor.path.condition)
            return None
        frame = _Frame(self._world.flow(callee), caller.depth + 1)
        arguments = (self._stepper.operand(call, argument, cursor) for argument in call.arguments)
        start = Cursor(cursor.path, dict(zip(callee.arguments, arguments, strict=True)), cursor.epoch)
        self._block(frame, callee.entry, start)
        self._region(frame, frame.flow.cfg.order, None)
        if not frame.returns:
            return None
        end = self._merge(frame.returns)
        cursor.path, cursor.epoch = end.path, end.epoch
        return end.values[callee.symbol]

    def _leave(self, frame: _Frame, terminator: Instruction, cursor: Cursor) -> None:
        operands = [self._stepper.operand(terminator, operand, cursor) for operand in terminator.operands]
        match terminator.opcode:
            case "ret":
                result: dict[Value, Lanes[Term, Term]] = {frame.flow.cfg.function.symbol: sum(operands, ())}
                frame.returns.append(Cursor(cursor.path, result, cursor.epoch))
            case "unreachable":
                self._run.traps.append(cursor.path.condition)
            case "br" | "switch":
                words = self._stepper.used(cursor, sum(operands, ()))
                for target, condition in self._destinations(terminator, words).items():
                    self._follow(frame, terminator.block, target, cursor, cursor.path.given(self._alg, condition))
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

    def _follow(self, frame: _Frame, source: Block, target: Block, cursor: Cursor, path: Path) -> None:
        if path.condition == self._alg.false:
            return
        values = {value: cursor.values[value] for value in frame.flow.live[target]}
        for phi in target.phis:
            values[phi] = self._stepper.operand(phi, phi.incoming(source), cursor)
        frame.waiting[target].append(Cursor(path, values, cursor.epoch))
        frame.targets.append(target)
