"""Checks one group: its control follows the source's in every lane, and it makes exactly the source's accesses."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import combinations

from burnish.analysis.polyhedral.dependences import guard_of
from burnish.analysis.polyhedral.nest import DIVISIONS, LANE, Access, Nest, is_hint, is_pure
from burnish.analysis.polyhedral.schedule import Schedule, Stage
from burnish.checker.loop_nest.guard import GuardReader
from burnish.checker.loop_nest.lanes import Lanes
from burnish.checker.loop_nest.patterns import counter_of, is_harmless, negated, promises_less, require_jump
from burnish.checker.loop_nest.witness import Group, Tail
from burnish.checker.side_conditions import is_bare, same_operation
from burnish.checker.witness import Rejected, require
from burnish.ir.cfg import CFG
from burnish.ir.graph import reachable
from burnish.ir.model import Block, Instruction
from burnish.ir.types import I1, I64, FloatType, VectorType
from burnish.ir.values import Value, const_int, parse_float, zero
from burnish.semantics.operations import intrinsic_name

#: An instruction of the source, and its copy.
_Pair = tuple[Instruction, Instruction]


class GroupCheck:
    def __init__(
        self, nest: Nest, group: Group, target: CFG, copy: Callable[[Value], Value], guard: GuardReader
    ) -> None:
        self._nest, self._body, self._group, self._cfg, self._guard = nest, nest.body, group, target, guard
        tail = group.tail
        split = self._body.cfg.loop_of.get(tail.start) if tail and tail.start in group.blocks else None
        start = tail.start if tail else None
        self.schedule = Schedule(nest, group.lanes, start, split, group.sunk, group.predicated, group.skew)
        self._lanes = Lanes(self.schedule, group, copy, guard)
        self._all = range(group.lanes)
        #: The instructions with effects that have been matched with the source's.
        self._made: set[Instruction] = set()

    def blocks(self) -> list[Block]:
        """The first is the group's entry."""
        group, tail = self._group, self._group.tail
        require(set(group.blocks) == set(self.schedule.lockstep), "the lock-step part has the wrong blocks")
        require(len(group.lead_ins) == (group.lanes if group.skew else 0), "a lane has no lead-in")
        blocks = []
        for lead_in in group.lead_ins:
            require(set(lead_in.blocks) == set(self.schedule.lead_in), "a lead-in has the wrong blocks")
            blocks += [*(lead_in.blocks[block] for block in self.schedule.lead_in), lead_in.head]
        blocks += [group.blocks[block] for block in self.schedule.lockstep]
        if tail:
            require(set(tail.blocks) == set(self.schedule.tail), "the tail has the wrong blocks")
            blocks += [tail.head, tail.parting, tail.next_lane, *tail.blocks.values(), tail.latch]
        return [*blocks, group.end]

    def check(self, results: Iterable[tuple[Value, Value]], entry: Block) -> None:
        """`results` pairs the source's values with those handed on as the last lane's. The guard leads to `entry`."""
        if self._group.skew:
            self._check_lead_ins()
        for block in self.schedule.lockstep:
            self._check_branch(block)
        times = self._check_accesses()
        if self._group.tail:
            self._check_tail(self._group.tail)
        for source, target in results:
            require(target.type is source.type, "a group hands on a value of the wrong type")
            self._lanes.require_equal(source, self._all[-1], target, Stage.TAIL)
        for item in (item for block in self.blocks() for item in block.instructions):
            is_matched = item in self._made or (item in self._lanes.justified and item.opcode in DIVISIONS)
            require(is_harmless(item) or is_matched, "new code may have an effect")
        self._guard.require_safe_loads()
        self._guard.require_established(guard_of(self.schedule, times), entry)

    def _entry(self, block: Block) -> Block:
        tail = self._group.tail
        return tail.head if tail and block is tail.start else self._group.blocks[block]

    def _check_branch(self, block: Block) -> None:
        source, branch = block.terminator, self._group.blocks[block].terminator
        successors, split = self._body.successors(block), self.schedule.split_loop
        if block is self._body.latch:
            return require_jump(branch.block, self._group.end)
        if block in self.schedule.jumps:
            return require_jump(branch.block, self._group.blocks[self.schedule.jumps[block]])
        if split and block is split.latches[0] and block in self._nest.counting_latches:
            return require_jump(branch.block, self._entry(split.header))
        if len(successors) == 1:
            require(not split or block not in split or successors[0] in split, "a split loop cannot go on")
            return require_jump(branch.block, self._entry(successors[0]))
        require(branch.opcode == "br" and branch.operands, "a branch is missing")
        if split and block in split and not all(each in split for each in successors):
            return self._check_early_exit(source, branch)
        require(list(branch.targets) == list(map(self._entry, successors)), "a branch has the wrong target")
        for lane in self._all:
            self._lanes.require_equal(source.operands[0], lane, branch.operands[0])
        return None

    def _check_early_exit(self, source: Instruction, branch: Instruction) -> None:
        """The lanes go on only if all of them stay. Otherwise each starts this iteration again, in its tail."""
        split, tail = self.schedule.split_loop, self._group.tail
        assert split and tail
        expected = [self._entry(each) if each in split else tail.parting for each in source.targets]
        require(list(branch.targets) == expected, "a branch has the wrong target")
        stay = next(each for each in source.targets if each in split)
        votes = self._votes(
            branch.operands[0], "vector.reduce.and" if stay is source.targets[0] else "vector.reduce.or"
        )
        for lane in self._all:
            self._lanes.require_equal(source.operands[0], lane, votes)
        writers = (each.block for each in self._nest.accesses.values() if each.writes and each.block in split)
        is_repeatable = all(
            block is not source.block and self._body.dominators.dominates(source.block, block) for block in writers
        )
        is_direct = self._body.cfg.loop_of[source.block] is split
        require(is_direct and is_repeatable, "an iteration that has written memory may be started again")

    def _check_accesses(self) -> dict[Instruction, list[int]]:
        schedule, times = self.schedule, {}
        accesses = [each for each in self._nest.accesses.values() if each.block in schedule.lockstep]
        for access in accesses:
            source, inner = access.instruction, self._body.cfg.loop_of[access.block]
            require(source.site is None or access.is_square_root, "a call that sets errno runs in lock step")
            if source in schedule.sunk and inner is schedule.split_loop:
                continue
            made = self._group.accesses.get(source, ())
            require(len(made) == len(self._all) and self._made.isdisjoint(made), "an access is missing")
            self._made.update(made)
            home = self._group.blocks[schedule.block_after(inner) if source in schedule.sunk else access.block]
            require(all(each in self._cfg.index and each.block is home for each in made), "an access left its block")
            if source.site:
                self._check_square_root(source, made)
            elif schedule.mask_of(access.block):
                self._check_masked_access(access, made)
            else:
                self._check_access(access, made)
            times[source] = [self._cfg.index[each] for each in made]
        for a, b in combinations((each for each in accesses if each.instruction in times), 2):
            self._check_order(a, b, times[a.instruction], times[b.instruction])
        return times

    def _check_order(self, a: Access, b: Access, first: Sequence[int], second: Sequence[int]) -> None:
        """Sunk stores come before all else in their new block. Any other order is for the guard to justify."""
        sunk = [each.instruction in self.schedule.sunk for each in (a, b)]
        if self._group.accesses[a.instruction][0].block is not self._group.accesses[b.instruction][0].block:
            return
        if any(sunk):
            early, late = (first, second) if sunk[0] else (second, first)
            require(all(sunk) or max(early) < min(late), "a store has sunk too far")

    def _check_access(self, access: Access, made: Sequence[Instruction]) -> None:
        source = access.instruction
        for lane, target in enumerate(made):
            is_alike = (target.opcode, target.flags, target.align) == (source.opcode, source.flags, source.align)
            require(is_alike and promises_less(source, target), "an access changed")
            own, moved = (each.operands[0].type if access.writes else each.type for each in (source, target))
            direction = self._nest.direction(access) if moved is not own else 0
            if moved is not own:
                require(moved is VectorType(len(made), own) and len(set(made)) == 1, "an access has the wrong type")
                # With a skew, the lanes are also at different places in the inner loop.
                require(direction and not self.schedule.skew, "a vector access is not contiguous")
            lowest = {0: lane, 1: 0, -1: self._all[-1]}[direction]
            self._lanes.require_equal(source.operands[-1], lowest, target.operands[-1])
            if access.writes:
                self._lanes.require_equal(source.operands[0], lane, target.operands[0], is_reversed=direction < 0)

    def _check_square_root(self, source: Instruction, made: Sequence[Instruction]) -> None:
        """One call sets `errno` for all lanes: on -1 if any lane's argument is negative, and else on 0."""
        call, type = made[0], source.type
        is_alike = same_operation(source, call) and source.callee == call.callee and promises_less(source, call)
        require(is_alike and len(set(made)) == 1, "a call changed")
        choice = call.arguments[0]
        if not isinstance(choice, Instruction) or choice.opcode != "select" or not isinstance(type, FloatType):
            raise Rejected("errno is set on the wrong condition")
        test = self._votes(choice.operands[0], "vector.reduce.or")
        if not isinstance(test, Instruction) or test.predicate != "olt" or test.flags or choice.flags:
            raise Rejected("errno is set on the wrong condition")
        constants = [parse_float(type, "-1"), zero(type), zero(test.operands[1].type)]
        require([*choice.operands[1:], test.operands[1]] == constants, "errno is set on the wrong condition")
        for lane in self._all:
            self._lanes.require_equal(source.arguments[0], lane, test.operands[0])

    def _check_masked_access(self, access: Access, made: Sequence[Instruction]) -> None:
        """A vector with an element for each lane, or with one: for one lane, or for all of them if any needs it."""
        source, guarded = access.instruction, self.schedule.mask_of(access.block)
        assert guarded
        own = source.operands[0].type if access.writes else source.type
        for lane, target in enumerate(made):
            is_alike = intrinsic_name(target) == f"masked.{source.opcode}" and len(target.arguments) == 3
            require(is_alike and is_bare(target) and not target.flags, "an access is not masked")
            pointer, mask = target.arguments[1:] if access.writes else target.arguments[:2]
            moved = target.arguments[0].type if access.writes else target.type
            is_shared = len(set(made)) == 1
            if moved is VectorType(len(made), own):
                require(is_shared and self._nest.is_contiguous(access), "a vector access is not contiguous")
                self._lanes.require_equal(source.operands[-1], 0, pointer)
                self._require_exact(pointer)
            else:
                require(moved is VectorType(1, own), "an access has the wrong type")
                self._lanes.require_equal(source.operands[-1], lane, pointer)
                mask = self._lanes.only_element(mask)
                if made.count(target) > 1:
                    require(is_shared and not access.writes, "lanes share a masked store")
                    mask = self._votes(mask, "vector.reduce.or")
            self._lanes.require_equal(guarded[0], lane, mask if guarded[1] else negated(mask))
            if access.writes:
                stored = target.arguments[0]
                stored = self._lanes.only_element(stored) if moved is VectorType(1, own) else stored
                self._lanes.require_equal(source.operands[0], lane, stored)

    def _require_exact(self, pointer: Value) -> None:
        """The first lane may be masked off. Its address must then neither be poison nor need a load that it skips."""
        own, mask_of = set(self.blocks()), self.schedule.mask_of
        masked = (made for source, made in self._group.accesses.items() if mask_of(source.block))
        skipped = {each for made in masked if len(set(made)) > 1 for each in made}

        def inputs(value: Value) -> list[Value]:
            return value.operands if isinstance(value, Instruction) and value.block in own else []

        parts = [each for each in reachable([pointer], inputs) if isinstance(each, Instruction) and each.block in own]
        require(skipped.isdisjoint(parts), "a masked address needs a load of a lane that may be off")
        require(all(not each.flags and each.opcode != "or" for each in parts), "a masked address may be poison")

    def _votes(self, test: Value, reduction: str) -> Value:
        """The vector, with an element for each lane, that the test reduces."""
        if not isinstance(test, Instruction) or intrinsic_name(test) != reduction:
            raise Rejected("a test does not ask all lanes")
        require(test.arguments[0].type is VectorType(self._group.lanes, I1), "a test does not ask all lanes")
        return test.arguments[0]

    def _check_tail(self, tail: Tail) -> None:
        if split := self.schedule.split_loop:
            _, bound = counter_of(tail.head, self._group.blocks[split.latches[0]], tail.head.terminator)
            require(self._guard.polynomial(bound) == self.schedule.shared_iterations, "too many iterations are shared")
            expected = [tail.parting, self._group.blocks[tail.start]]
            require(list(tail.head.terminator.targets) == expected, "a branch has the wrong target")
        else:
            require_jump(tail.head, tail.parting)
        require_jump(tail.parting, tail.next_lane)
        require_jump(tail.next_lane, tail.blocks[tail.start])
        lane, last = counter_of(tail.next_lane, tail.latch, tail.latch.terminator)
        is_counted = lane is tail.lane and last is const_int(I64, self._all[-1])
        require(is_counted, "the tail does not run once for each lane")
        require(
            list(tail.latch.terminator.targets) == [self._group.end, tail.next_lane], "a branch has the wrong target"
        )
        exits = {self._body.latch: [tail.latch]}
        self._require_operands(self._match_alone(tail.blocks, tail.blocks, exits), self._all, Stage.TAIL)

    def _check_lead_ins(self) -> None:
        """The lanes take turns, and the last leads to the lock-step part."""
        split, tail, lead_ins = self.schedule.split_loop, self._group.tail, self._group.lead_ins
        assert split and tail
        starts = [*(each.blocks[self._nest.loop.header] for each in lead_ins), tail.head]
        for lane, lead_in in enumerate(lead_ins):
            head, blocks, latch = lead_in.head, lead_in.blocks, split.latches[0]
            _, bound = counter_of(head, blocks[latch], head.terminator)
            is_right = self._guard.polynomial(bound) == self.schedule.head_start.substituted(LANE, lane)
            require(is_right, "a lane has the wrong head start")
            expected = [starts[lane + 1], blocks[split.header]]
            require(list(head.terminator.targets) == expected, "a branch has the wrong target")
            pairs = self._match_alone(blocks, {**blocks, split.header: head}, {latch: [head]})
            self._require_operands(pairs, [lane], Stage.LEAD_IN)

    def _match_alone(
        self, mirrors: Mapping[Block, Block], entries: Mapping[Block, Block], exits: Mapping[Block, list[Block]]
    ) -> list[_Pair]:
        """Of blocks that a lane runs alone, the instructions whose operands must agree: those that are not pure.

        An edge of the source leads to one of `entries`, but for those of a block that has its own `exits`.
        """
        pairs: list[_Pair] = []
        for block, mirror in mirrors.items():
            own = [item for item in block.instructions[:-1] if not is_pure(item) and not is_hint(item)]
            copies = [item for item in mirror.instructions[:-1] if not is_pure(item)]
            require(len(own) == len(copies), "a lane lacks an instruction or has one more")
            for source, target in zip(own, copies, strict=True):
                require(same_operation(source, target) and promises_less(source, target), "an instruction changed")
                self._lanes.copies[source, mirror] = target
                pairs.append((source, target))
            self._made.update(copies)
            successors = exits.get(block) or [entries[each] for each in self._body.successors(block)]
            is_kept = mirror.terminator.opcode == "br" and list(mirror.terminator.targets) == successors
            require(is_kept, "a branch has the wrong target")
            pairs += [(block.terminator, mirror.terminator)] if len(successors) == 2 else []
        return pairs

    def _require_operands(self, pairs: Iterable[_Pair], lanes: Sequence[int], stage: Stage) -> None:
        for source, target in pairs:
            for own, other in zip(source.operands, target.operands, strict=True):
                require(own.type is other.type, "a lane computes with vectors where it runs alone")
                for lane in lanes:
                    self._lanes.require_equal(own, lane, other, stage)
