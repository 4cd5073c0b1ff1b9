"""Generates one group: the lead-ins, the lock-step blocks, and the loop in which each lane then runs its tail."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from burnish.analysis.polyhedral.nest import LANE, is_hint, is_pure
from burnish.analysis.polyhedral.polynomial import Polynomial
from burnish.checker.loop_nest.patterns import PREFETCH_HINTS
from burnish.checker.loop_nest.witness import Group, LeadIn, Tail
from burnish.ir.builder import Builder
from burnish.ir.cfg import Loop
from burnish.ir.model import Block, Function, Instruction
from burnish.ir.types import I1, I8, I64, PTR, VOID
from burnish.ir.values import Value, const_int
from burnish.passes.loop_nest.guards import GuardWriter
from burnish.passes.loop_nest.plan import NestPlan
from burnish.passes.loop_nest.prefetch import prefetches
from burnish.passes.loop_nest.widening import Widening, extract, remake


class GroupWriter:
    def __init__(self, plan: NestPlan, function: Function, copy: Callable[[Value], Value], writer: GuardWriter) -> None:
        self._plan, self._copy, self._writer = plan, copy, writer
        self._schedule, self._body = plan.schedule, plan.nest.body
        self._lead_ins = [
            LeadIn(function.add_block("lead"), {block: function.add_block("ahead") for block in self._schedule.lead_in})
            for _ in range(plan.lanes if self._schedule.skew else 0)
        ]
        self._blocks = {block: function.add_block("lockstep") for block in self._schedule.lockstep}
        self._tail = None
        if start := self._schedule.tail_start:
            head, parting, next_lane = map(function.add_block, ("head", "parting", "lane"))
            blocks = {block: function.add_block("tail") for block in self._schedule.tail}
            lane = Builder(next_lane).phi(I64, [(const_int(I64, 0), parting)])
            self._tail = Tail(start, head, parting, next_lane, function.add_block("lane.end"), lane, blocks)
        self._end = function.add_block("group.end")
        self._lanes = Widening(plan, self._blocks, self._tail.head if self._tail else None, copy, writer)
        #: The values of the lane whose tail runs.
        self._own: dict[Value, Value] = {}
        #: What ends each block. Values are appended to blocks until the last moment, so these run last.
        self._terminators: list[Callable[[], Instruction]] = []

    def write(self, wanted: Sequence[Value]) -> tuple[Group, list[Value]]:
        """The group, whose `end` has no terminator yet, and its last lane's values of `wanted`."""
        if self._lead_ins:
            self._lanes.continue_from(self._lead_ins[-1].head, list(map(self._write_lead_in, range(self._plan.lanes))))
        for block in self._schedule.lockstep:
            self._write_accesses(block)
        for block in self._schedule.lockstep:
            self._write_branch(block)
        for inner in self._body.inner_loops:
            if self._plan.prefetches and not inner.children and inner.header in self._blocks:
                self._write_prefetches(inner)
        if self._tail:
            self._write_tail(self._tail)
        results = [
            self._in_tail(each) if self._tail else self._lanes.scalar(each, self._plan.lanes - 1) for each in wanted
        ]
        self._lanes.close_phis()
        for terminate in self._terminators:
            terminate()
        sunk, predicated = self._schedule.sunk, self._schedule.predicated
        group = Group(self._plan.lanes, self._blocks, self._lanes.accesses, sunk, predicated, self._tail, self._end)
        return replace(group, skew=self._schedule.skew, lead_ins=self._lead_ins), results

    def _write_accesses(self, block: Block) -> None:
        schedule = self._schedule
        loops = {store: self._body.cfg.loop_of[store.block] for store in schedule.sunk}
        arriving = [
            s for s, loop in loops.items() if loop is not schedule.split_loop and schedule.block_after(loop) is block
        ]
        for slot in (*(slot for store in arriving for slot in self._plan.slots_of(store)), *self._plan.slots(block)):
            self._lanes.make_access(slot, self._blocks[block])

    def _write_prefetches(self, inner: Loop) -> None:
        counter = self._counter(inner, self._entry(inner.header), self._blocks)
        for each in prefetches(self._plan.nest, inner, self._plan.lanes):
            builder = Builder(self._blocks[each.access.block])
            offset = builder.binary("add", builder.binary("mul", counter, each.gain), self._writer.value(each.offset))
            address = builder.address(I8, self._lanes.scalar(each.access.instruction.operands[-1], 0), offset)
            builder.intrinsic("prefetch", VOID, address, *PREFETCH_HINTS, overloads=[PTR])

    def _write_branch(self, block: Block) -> None:
        mirror, split, successors = self._blocks[block], self._schedule.split_loop, self._body.successors(block)
        if split and block is split.latches[0] and block in self._plan.nest.counting_latches:
            successors = [split.header]
        if block in self._schedule.jumps:
            successors = [self._schedule.jumps[block]]
        if len(successors) < 2:
            return self._end_with(mirror, [self._entry(each) for each in successors] or [self._end])
        condition = block.terminator.operands[0]
        if self._tail and split and block in split and not all(each in split for each in successors):
            votes = self._lanes.vector(condition)
            name = "vector.reduce.and" if successors[0] in split else "vector.reduce.or"
            test = Builder(mirror).intrinsic(name, I1, votes, overloads=[votes.type])
            return self._end_with(
                mirror, [self._entry(s) if s in split else self._tail.parting for s in successors], test
            )
        return self._end_with(mirror, list(map(self._entry, successors)), self._lanes.scalar(condition, 0))

    def _entry(self, block: Block) -> Block:
        return self._tail.head if self._tail and block is self._tail.start else self._blocks[block]

    def _end_with(self, block: Block, targets: Sequence[Block], test: Value | None = None) -> None:
        builder = Builder(block)
        self._terminators.append(partial(builder.branch, test, *targets) if test else partial(builder.jump, *targets))

    def _write_lead_in(self, lane: int) -> dict[Value, Value]:
        """Gives the lane's values at its end."""
        split, header, lead_in = self._schedule.split_loop, self._body.loop.header, self._lead_ins[lane]
        assert split and self._tail
        mirrors, latch = lead_in.blocks, split.latches[0]
        entries = {**mirrors, split.header: lead_in.head}
        own: dict[Value, Value] = {
            phi: self._lanes.induction(phi, lane, Builder(mirrors[header])) for phi in self._plan.nest.inductions
        }

        def value(source: Value) -> Value:
            return own[source] if self._body.loop.defines(source) else self._copy(source)

        phis = {phi: Builder(entries[b]).phi(phi.type) for b in mirrors if b is not header for phi in b.phis}
        own.update(phis.items())
        self._write_alone(mirrors, entries, {latch: [lead_in.head]}, own, value)
        for source, phi in phis.items():
            for arriving, predecessor in self._body.arrivals(source):
                phi.add_incoming(value(arriving), mirrors[predecessor])
        following = [*(each.blocks[header] for each in self._lead_ins), self._tail.head][lane + 1]
        count = self._schedule.head_start.substituted(LANE, lane)
        self._count(lead_in.head, mirrors, count, following)
        return own

    def _write_alone(
        self,
        mirrors: Mapping[Block, Block],
        entries: Mapping[Block, Block],
        exits: Mapping[Block, list[Block]],
        own: dict[Value, Value],
        value: Callable[[Value], Value],
    ) -> None:
        """Copy blocks but for their phis. An edge leads to one of `entries`, unless its block has its own `exits`."""
        for block, mirror in mirrors.items():
            for item in block.instructions[len(block.phis) : -1]:
                if not is_hint(item):
                    own[item] = remake(Builder(mirror), item, list(map(value, item.operands)), item.type)
            targets = exits.get(block) or [entries[each] for each in self._body.successors(block)]
            self._end_with(mirror, targets, value(block.terminator.operands[0]) if len(targets) == 2 else None)

    def _write_tail(self, tail: Tail) -> None:
        if self._schedule.split_loop:
            self._count(tail.head, self._blocks, self._schedule.shared_iterations, tail.parting)
        else:
            self._end_with(tail.head, [tail.parting])
        self._end_with(tail.parting, [tail.next_lane])
        self._end_with(tail.next_lane, [tail.blocks[tail.start]])
        handed = {phi: Builder(tail.next_lane).phi(phi.type) for phi in self._body.loop.header.phis}
        phis = {phi: Builder(mirror).phi(phi.type) for block, mirror in tail.blocks.items() for phi in block.phis}
        self._own.update({**handed, **phis}.items())
        self._write_alone(tail.blocks, tail.blocks, {self._body.latch: [tail.latch]}, self._own, self._in_tail)
        for source, phi in phis.items():
            if source.block is tail.start:
                phi.add_incoming(self._from_lockstep(source), tail.next_lane)
            for value, predecessor in self._body.arrivals(source):
                if predecessor in tail.blocks:
                    phi.add_incoming(self._in_tail(value), tail.blocks[predecessor])
        for source, phi in handed.items():
            phi.add_incoming(self._copy(source), tail.parting)
            phi.add_incoming(self._in_tail(source.incoming(self._body.latch)), tail.latch)
        builder = Builder(tail.latch)
        tail.lane.add_incoming(builder.binary("add", tail.lane, 1), tail.latch)
        self._end_with(tail.latch, [self._end, tail.next_lane], builder.icmp("eq", tail.lane, self._plan.lanes - 1))

    def _count(self, head: Block, mirrors: Mapping[Block, Block], count: Polynomial, after: Block) -> None:
        """Make a copy of the split loop run so many times."""
        split = self._schedule.split_loop
        assert split
        is_done = Builder(head).icmp("eq", self._counter(split, head, mirrors), self._writer.value(count))
        self._end_with(head, [after, mirrors[split.header]], is_done)

    def _counter(self, inner: Loop, head: Block, mirrors: Mapping[Block, Block]) -> Instruction:
        """The number of the iteration, in a copy of the loop that starts at `head`."""
        builder, sources = Builder(head), self._body.predecessors[inner.header]
        entries = [mirrors[each] for each in sources if each not in inner and each in mirrors]
        counter = builder.phi(I64, ((const_int(I64, 0), each) for each in entries or [self._lead_ins[-1].head]))
        counter.add_incoming(builder.binary("add", counter, 1), mirrors[inner.latches[0]])
        return counter

    def _in_tail(self, value: Value) -> Value:
        """Index arithmetic is cheaper to do again than to keep for every lane."""
        if not isinstance(value, Instruction) or value.block not in self._body.loop:
            return self._copy(value)
        if value not in self._own:
            assert self._tail
            if (
                value in self._plan.varying
                and value not in self._plan.data
                and is_pure(value)
                and value.opcode != "phi"
            ):
                operands = list(map(self._in_tail, value.operands))
                self._own[value] = remake(Builder(self._tail.next_lane), value, operands, value.type)
            else:
                self._own[value] = self._from_lockstep(value)
        return self._own[value]

    def _from_lockstep(self, value: Instruction) -> Value:
        assert self._tail
        if value not in self._plan.varying:
            return self._lanes.scalar(value, 0)
        vector = self._lanes.gathered(value, Builder(self._tail.parting))
        return extract(Builder(self._tail.next_lane), vector, self._tail.lane)
