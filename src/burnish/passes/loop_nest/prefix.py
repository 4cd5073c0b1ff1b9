"""Puts a loop of groups in front of an innermost loop, which stays as it is and runs whatever they leave."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial, reduce

from burnish.analysis.polyhedral.extremum import Extremum
from burnish.checker.loop_nest.prefix import LockstepPrefix
from burnish.checker.loop_nest.witness import Group, Probe, Winner
from burnish.checker.witness import Step
from burnish.ir.builder import Builder
from burnish.ir.cfg import Loop
from burnish.ir.model import Block, Instruction
from burnish.ir.types import I1, I64, IntType, VectorType, shaped_like
from burnish.ir.values import FALSE, Value, const_int, zero
from burnish.passes.loop_nest.frame import PrefixFrame
from burnish.passes.loop_nest.group import GroupWriter
from burnish.passes.loop_nest.plan import NestPlan
from burnish.passes.loop_nest.transform import Version
from burnish.passes.loop_nest.widening import Widening, broadcast, copied, shuffle

_NARROW_MASK = 8


def put_prefix(versions: Sequence[Version]) -> tuple[Step, LockstepPrefix]:
    """The versions are of one loop, the widest first."""
    nest = versions[0].plan.nest
    frame = PrefixFrame(nest)
    groups = [_GroupWriter(each.plan, frame).write() for each in versions]
    places = frame.close([each.tests for each in versions], [_entry(group, nest.loop) for group in groups])
    witness = LockstepPrefix(*places, groups, nest.unit_strides)
    return Step(frame.function, witness), witness


def _entry(group: Group | Winner, loop: Loop) -> Block:
    if isinstance(group, Winner):
        return group.probe.block
    return group.probe.block if group.probe else group.blocks[loop.header]


class _GroupWriter:
    def __init__(self, plan: NestPlan, frame: PrefixFrame) -> None:
        self._plan, self._nest, self._frame = plan, plan.nest, frame
        self._function, self._copy, self._writer = frame.function, frame.copy, frame.writer

    def write(self) -> Group | Winner:
        nest = self._nest
        if extremum := Extremum.of(nest):
            return self._winner(extremum)
        wanted = [phi.incoming(nest.body.latch) for phi in nest.loop.header.phis]
        group, results = GroupWriter(self._plan, self._function, self._copy, self._writer).write(wanted)
        self._frame.hand_on(group.end, results)
        if not nest.votes:
            return group
        probe, vectors = self._probe(list(nest.votes))
        builder = Builder(probe.block)
        pairs = zip(vectors, nest.votes.values(), strict=True)
        leaving = [_any(builder, builder.freeze(builder.binary("xor", v, 1) if stays else v)) for v, stays in pairs]
        builder.branch(
            reduce(partial(builder.binary, "or"), leaving), self._frame.resume, group.blocks[nest.loop.header]
        )
        return replace(group, probe=probe)

    def _probe(self, values: Sequence[Value]) -> tuple[Probe, list[Value]]:
        block = self._function.add_block("probe")
        lanes = Widening(self._plan, dict.fromkeys(self._nest.body.blocks, block), None, self._copy, self._writer)
        loads = {source: lanes.make_early_load(source, block) for source in self._nest.loads_feeding(values)}
        return Probe(block, loads), list(map(lanes.vector, values))

    def _winner(self, extremum: Extremum) -> Winner:
        count, nest = self._plan.lanes, self._nest
        probe, (vector,) = self._probe([extremum.key])
        idle, screen, end = map(self._function.add_block, ("idle", "screen", "winner"))
        builder = Builder(probe.block)
        keys = builder.freeze(vector)
        best = broadcast(builder, self._copy(extremum.best), count)
        sides = [keys if each is extremum.key else best for each in extremum.test.operands]
        changes = _compare(builder, extremum.test.predicate, *sides)
        changes = changes if extremum.changes_on else builder.binary("xor", changes, 1)
        builder.branch(_any(builder, builder.freeze(changes)), screen, idle)
        self._end_winner(idle, self._copy)
        builder = Builder(screen)
        shortcut = self._shortcut(extremum, keys, end) if extremum.is_alone else None
        has_nan = _any(builder, _compare(builder, "uno", keys, keys))
        builder.branch(has_nan, self._frame.resume, shortcut[0] if shortcut else end)
        builder = Builder(end)
        lane = _winning_lane(builder, extremum, keys, count)

        @cache
        def own(value: Value) -> Value:
            if isinstance(value, Instruction) and value in nest.inductions:
                return self._frame.in_lane(builder, value, lane)
            if not isinstance(value, Instruction) or not nest.loop.defines(value) or value.opcode == "phi":
                return self._copy(value)
            return copied(builder, value, list(map(own, value.operands)), value.type)

        self._end_winner(end, lambda phi: own(phi.incoming(phi.block)))
        return Winner(count, probe, idle, screen, lane, end, shortcut)

    def _shortcut(self, extremum: Extremum, keys: Value, search: Block) -> tuple[Block, Block]:
        """Only the sign of a zero depends on which lane wins."""
        test, end = map(self._function.add_block, ("best", "nonzero"))
        builder = Builder(test)
        best = _best(builder, extremum, keys)
        builder.branch(_compare(builder, "oeq", best, zero(best.type)), search, end)
        self._end_winner(end, lambda _: best)
        return test, end

    def _end_winner(self, end: Block, recorded: Callable[[Instruction], Value]) -> None:
        nest, lanes = self._nest, const_int(I64, self._plan.lanes)
        results = [
            recorded(phi) if phi in nest.carried else self._frame.in_lane(Builder(end), phi, lanes)
            for phi in nest.loop.header.phis
        ]
        self._frame.hand_on(end, results)


def _best(builder: Builder, extremum: Extremum, keys: Value) -> Instruction:
    name = "vector.reduce.fmax" if extremum.is_maximum else "vector.reduce.fmin"
    best = builder.intrinsic(name, keys.type.scalar, keys, overloads=[keys.type])
    best.flags = frozenset(["nnan"])
    return best


def _winning_lane(builder: Builder, extremum: Extremum, keys: Value, count: int) -> Instruction:
    best = _best(builder, extremum, keys)
    bits = builder.cast("bitcast", _compare(builder, "oeq", keys, broadcast(builder, best, count)), IntType(count))
    lane = builder.intrinsic("ctlz" if extremum.takes_last else "cttz", bits.type, bits, FALSE)
    lane = lane if lane.type is I64 else builder.cast("zext", lane, I64)
    return builder.binary("sub", const_int(I64, count - 1), lane) if extremum.takes_last else lane


def _compare(builder: Builder, predicate: str, left: Value, right: Value) -> Instruction:
    return builder.insert(Instruction("fcmp", shaped_like(left.type, I1), [left, right], predicate=predicate))


def _any(builder: Builder, votes: Value) -> Instruction:
    """LLVM would pack a wide mask into bytes first, which takes longer than to join its halves."""
    while isinstance(votes.type, VectorType) and votes.type.count > _NARROW_MASK and votes.type.count % 2 == 0:
        half = votes.type.count // 2
        low, high = (shuffle(builder, votes, range(start, start + half)) for start in (0, half))
        votes = builder.binary("or", low, high)
    return builder.intrinsic("vector.reduce.or", I1, votes, overloads=[votes.type])
