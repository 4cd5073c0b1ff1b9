"""Checks: where copies are compared, and how control comes back if the policy recovers."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from burnish.harden.builder import Copies, RedundancyBuilder
from burnish.harden.policy import Policy
from burnish.harden.recovery import Chain, Rerun, Support
from burnish.ir.cfg import Loop
from burnish.ir.debuginfo import function_position, loop_position
from burnish.ir.model import Block, Function, Instruction
from burnish.ir.redundancy import complement
from burnish.ir.types import VOID
from burnish.ir.values import Value, zero
from burnish.semantics.determinism import holds_float


@dataclass(frozen=True, slots=True)
class PendingStore:
    """A store that has happened, with the copies of its value and of the pointer from which its address is offset."""

    #: One for each copy of the memory.
    writes: Sequence[Instruction]
    value: Copies
    base: Copies


@dataclass(frozen=True, slots=True)
class Runs:
    """The first runs of an instruction under a staged voter, and the way to more."""

    policy: Policy
    results: Copies
    rerun: Rerun
    #: Whether they may differ without a fault, because each reads memory that something else may write.
    may_race: bool


def is_replicated(copies: Copies) -> bool:
    return copies[0] is not copies[-1]


def _replicated(groups: Iterable[Copies]) -> list[Copies]:
    return list({copies[0]: copies for copies in groups if is_replicated(copies)}.values())


class Checks:
    def __init__(self, out: RedundancyBuilder, support: Support, source: Function, place: Value | None = None) -> None:
        """A function that serves many places is told the place by its caller."""
        self._out, self._support, self._source = out, support, source
        #: The source's innermost loop around the code that is being written. A fault's place is that, or the function.
        self.loop: Loop | None = None
        self._places: dict[Loop | None, Value] = {None: place} if place else {}
        self._is_numbered = support.numbers_places(source)
        self._stops: dict[tuple[Loop | None, Policy], Block] = {}

    def settle(self, policy: Policy, groups: Sequence[Copies]) -> list[Value]:
        """One value for each group, to be used once."""
        replicated = _replicated(groups)
        settled: dict[Value, Value] = {}
        if replicated and not policy.recovers:
            self._stop_unless_agreed(policy, replicated)
        elif replicated:
            quorums = [copies[: policy.quorum] for copies in replicated]
            firsts = [copies[0] for copies in replicated]
            merged = self._detour(quorums, firsts, lambda: [self._recover(policy, copies) for copies in replicated])
            settled = dict(zip(firsts, merged, strict=True))
        return [settled.get(copies[0], copies[0]) for copies in groups]

    def renew(self, policy: Policy, copies: Copies, count: int, rerun: Rerun | None = None) -> Copies:
        """Compare all the copies, and give `count` of them that are right even if one was not."""
        return self._detour([copies], copies[:count], lambda: [self._recover(policy, copies, rerun)] * count)

    def confirm_load(self, policy: Policy, copies: Copies, address: Copies, load: Callable[[Value], Value]) -> Copies:
        """For memory that may change between the copies of a load. If they differ, check the address and load anew.

        That serves a race and a flip in a loaded value alike.
        """
        return self._detour([copies], copies, lambda: [load(self.settle(policy, [address])[0])] * len(copies))

    def confirm_by(self, reloader: Function, copies: Copies, address: Copies) -> Copies:
        """The same, where a function does all that."""

        def reload() -> Copies:
            return [self._out.reinterpret(self._call_helper(reloader, address), copies[0].type)] * len(copies)

        return self._detour([copies], copies, reload)

    def unless_zero(self, number: Value, usual: Copies, repair: Callable[[], Copies]) -> Copies:
        return self._detour([(number, zero(number.type))], usual, repair)

    def stop_if(self, policy: Policy, condition: Value) -> None:
        onward = self._out.new_block()
        self._out.branch(condition, self._stop(policy), onward).metadata = self._support.expecting(False)
        self._out.enter(onward)

    def vote_together(self, ballots: Sequence[Runs]) -> Sequence[Value]:
        """The winner of each. One branch serves all of them, and behind it each has the vote that it would alone."""

        def vote(runs: Runs, results: Copies) -> Value:
            chain = Chain(self._out, self._support, self._place(), runs.rerun, runs.may_race)
            return self._detour([results], results[:1], lambda: [chain.recover(runs.policy, results)])[0]

        def vote_apart() -> list[Value]:
            """Sealed again, or LLVM would keep each first comparison in a register in case it is needed here."""
            return [vote(runs, self._out.sealed(runs.results)) for runs in ballots]

        if len(ballots) == 1:
            return [vote(ballots[0], ballots[0].results)]
        groups = [runs.results for runs in ballots]
        return self._detour(groups, [results[0] for results in groups], vote_apart, by_bits=True)

    def confirm_stores(self, policy: Policy, stores: Sequence[PendingStore]) -> None:
        """Check stores after the event, which leaves no moment at which a flip could slip into memory unseen."""
        groups = _replicated(copies for store in stores for copies in (store.base, store.value))
        if not policy.recovers:
            self.settle(policy, groups)
        elif groups:
            self._detour([copies[: policy.quorum] for copies in groups], (), lambda: self._store_again(policy, stores))

    def _store_again(self, policy: Policy, stores: Sequence[PendingStore]) -> Sequence[Value]:
        """A wrong value can be overwritten. A store to the wrong address cannot be undone."""
        for base in _replicated(store.base for store in stores):
            self._call_helper(self._support.voter(self._out, base[0].type, policy, is_final=True), base)
        for store in stores:
            value = self._recover(policy, store.value) if is_replicated(store.value) else store.value[0]
            for write in store.writes:
                self._out.store(value, write.operands[1], write.align)
        return ()

    def branch(self, policy: Policy, branch: Instruction, condition: Copies) -> list[tuple[Block, Block]]:
        """Make each way of a branch ask the other copies again, which also catches a flip in the flags.

        Gives the edges that now lead to the branch's targets.
        """
        out, (then, otherwise) = self._out, branch.targets
        mismatch = out.new_block() if policy.recovers else self._stop(policy)
        branch.targets = taken, skipped = out.new_block(), out.new_block()
        out.enter(taken)
        agreed = out.branch(out.combine("and", condition[1 : policy.quorum]), then, mismatch)
        out.enter(skipped)
        refused = out.branch(out.combine("or", condition[1 : policy.quorum]), mismatch, otherwise)
        if not policy.recovers:
            return [(taken, then), (skipped, otherwise)]
        agreed.metadata, refused.metadata = self._support.expecting(True), self._support.expecting(False)
        out.enter(mismatch)
        out.branch(self._decide(policy, condition), then, otherwise)
        return [(taken, then), (skipped, otherwise), (out.block, then), (out.block, otherwise)]

    def switch(self, policy: Policy, switch: Instruction, condition: Copies) -> list[tuple[Block, Block]]:
        """The same for a policy that stops. Each way switches again, on the complement of the second copy."""
        out, (default, *targets), stop = self._out, switch.targets, self._stop(policy)
        cases = [(complement(value), target) for value, target in zip(switch.operands[1:], targets, strict=True)]
        ways = {target: out.new_block() for target in switch.targets}
        switch.targets = [ways[target] for target in switch.targets]
        edges = []
        for target, way in ways.items():
            if target is default:
                values = [value for value, each in cases if each is not default]
                successors = [default, *[stop] * len(values)]
            else:
                values = [value for value, each in cases if each is target]
                successors = [stop, *[target] * len(values)]
            out.enter(way)
            out.insert(Instruction("switch", VOID, [condition[1], *values], targets=successors))
            edges += [(way, target)] * successors.count(target)
        return edges

    def _decide(self, policy: Policy, condition: Copies) -> Value:
        """Of three truth values, the third sides with one of the two that differ."""
        if not policy.is_two_of_three:
            return self._recover(policy, condition)
        self._out.call(self._support.tally(self._out))
        return condition[2]

    def finish(self) -> None:
        for (loop, policy), block in self._stops.items():
            self.loop = loop
            self._out.enter(block)
            if self._is_numbered:
                self._call_helper(self._support.stopper(self._out, policy), [])
                self._out.unreachable()
            else:
                Chain(self._out, self._support, self._place()).stop(policy)

    def _stop_unless_agreed(self, policy: Policy, groups: Sequence[Copies]) -> None:
        onward = self._out.new_block()
        self._compare(groups, self._stop(policy), onward)
        self._out.enter(onward)

    def _detour(
        self,
        groups: Sequence[Copies],
        usual: Sequence[Value],
        repair: Callable[[], Sequence[Value]],
        by_bits: bool = False,
    ) -> Sequence[Value]:
        """The usual values if the groups agree, and otherwise those that `repair` computes."""
        out = self._out
        mismatch, onward = out.new_block(), out.new_block()
        agreeing = self._compare(groups, mismatch, onward, by_bits)
        out.enter(mismatch)
        repaired = repair()
        last = out.jump(onward).block
        out.enter(onward)
        return [
            out.merge([*((old, block) for block in agreeing), (new, last)])
            for old, new in zip(usual, repaired, strict=True)
        ]

    def _compare(self, groups: Sequence[Copies], mismatch: Block, onward: Block, by_bits: bool = False) -> list[Block]:
        """Gives the blocks that lead onward. Only once bits differ is it worth asking whether they are NaNs.

        With `by_bits` that is left to the code at `mismatch`.
        """
        out, rarely = self._out, self._support.expecting(False)
        blocks = [out.block]
        differ = out.bits_differ(groups)
        if not by_bits and any(holds_float(copies[0].type) for copies in groups):
            blocks.append(out.new_block())
            out.branch(differ, blocks[-1], onward).metadata = rarely
            out.enter(blocks[-1])
            differ = out.values_differ(groups)
        out.branch(differ, mismatch, onward).metadata = rarely
        return blocks

    def _recover(self, policy: Policy, copies: Copies, rerun: Rerun | None = None) -> Value:
        if rerun:
            return Chain(self._out, self._support, self._place(), rerun).recover(policy, copies)
        out, type = self._out, copies[0].type
        voter = self._support.voter(out, type, policy)
        arguments = [out.reinterpret(copy, voter.result_type) for copy in copies]
        return out.reinterpret(self._call_helper(voter, arguments), type)

    def _call_helper(self, helper: Function, arguments: Copies) -> Instruction:
        if not self._is_numbered:
            return self._out.call(helper, *arguments, self._place())
        call = self._out.call(helper, *arguments)
        start = self.loop.header if self.loop else self._source.entry
        locations = [item.metadata["dbg"] for item in start.instructions if "dbg" in item.metadata]
        call.metadata = {"dbg": locations[0]} if locations else {}
        return call

    def _stop(self, policy: Policy) -> Block:
        key = self.loop, policy
        if key not in self._stops:
            self._stops[key] = self._out.new_block("fault")
        return self._stops[key]

    def _place(self) -> Value:
        if self.loop not in self._places:
            name = self._source.name
            if self.loop:
                description = f"{name}, in the loop at {loop_position(self.loop)}"
            else:
                description = f"{name}, at {function_position(self._source)}"
            self._places[self.loop] = self._support.place(description)
        return self._places[self.loop]
