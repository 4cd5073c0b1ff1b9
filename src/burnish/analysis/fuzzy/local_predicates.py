"""The local predicates of lazy code motion, from SSA: where, and how likely, an expression is killed.

In SSA no value ever changes. A variable that a loop carries is a phi of its header, with the phis and selects that may
hand it on as it is, and it changes where one of those takes something else.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, reduce
from typing import NamedTuple

from burnish.analysis.alias import Aliasing
from burnish.analysis.block_frequency import Frequencies
from burnish.analysis.branch_probability import DEFAULT_TRIPS, condition_probability, select_probability
from burnish.analysis.fuzzy.equations import normalised
from burnish.analysis.fuzzy.lazy_code_motion import BlockPredicates, CodeMotion
from burnish.analysis.fuzzy.logic import D, Logic, TNorm, Type1
from burnish.analysis.fuzzy.ssa_propagation import choices
from burnish.analysis.induction import inductions, split_offset, unconverted
from burnish.ir.cfg import Loop
from burnish.ir.graph import invert, postorder, reachable
from burnish.ir.model import Block, Instruction
from burnish.ir.types import I1
from burnish.ir.values import ConstInt, Value, zero
from burnish.semantics.operations import intrinsic_name

#: How likely a write is to meet a read that it may meet: through the same array, through another, and in a call.
_SAME_ARRAY, _OTHER_ARRAY, _CALL = 0.4, 0.02, 0.2
#: How often a running maximum or minimum moves.
_NEW_RECORD = 0.2
_EXTREMES = frozenset(["smax", "smin", "umax", "umin", "maxnum", "minnum"])


class Kill(NamedTuple):
    at: Instruction
    #: For each run of `at`.
    chance: float = 1.0
    #: Whether the chance is a guess at what a write reaches.
    is_uncertain: bool = False


class LocalPredicates:
    """Within one loop, or outside all if there is none."""

    def __init__(self, frequencies: Frequencies, loop: Loop | None) -> None:
        self.frequencies, self.loop = frequencies, loop
        self._instructions = list(loop.instructions()) if loop else []
        self._aliasing = Aliasing(frequencies.cfg.function, self._instructions)
        self._counters = inductions(loop) if loop else {}

    def stays(self, values: Iterable[Value], user: Instruction) -> float:
        """How nearly the values are those of the user's last run, in a loop that has long been running."""
        return self._survives(user, self.of(values))

    def repeats(self, item: Instruction, seen: Callable[[Value], float | None]) -> float:
        """Likewise for all that an instruction uses. `seen` says how often a profile saw a value stay, if it did."""
        assert self.loop is not None
        observed = {value: seen(value) for value in item.operands if self.loop.defines(value)}
        observed = {value: seen(unconverted(value)) if share is None else share for value, share in observed.items()}
        changes = [*self.of(value for value, share in observed.items() if share is None), *self._of_memory(item)]
        return self._survives(item, changes) * math.prod(share for share in observed.values() if share is not None)

    def _survives(self, user: Instruction, changes: Sequence[Kill]) -> float:
        assert self.loop is not None
        cfg = self.frequencies.cfg
        # Most operands surely change in every iteration, which takes no solving to see.
        for block in {change.at.block for change in changes if change.chance == 1 and change.at.block in self.loop}:
            if cfg.dominators.dominates(block, user.block) or cfg.is_in_every_iteration(block, self.loop):
                return 0.0
        return self.motion([user], changes, Type1(TNorm.PRODUCT), steady=True).redundant(user.block)

    def motion(
        self, computations: Sequence[Instruction], changes: Sequence[Kill], logic: Logic[D], steady: bool = False
    ) -> CodeMotion[D]:
        """The analysis of the expression that `computations` compute: in the function, or if `steady` in the loop."""
        blocks = self._local_facts(computations, changes, logic)
        return CodeMotion(self.frequencies, blocks, logic, within=self.loop if steady else None)

    def of_inputs(self, item: Instruction) -> list[Kill]:
        return [*self.of(item.operands), *self._of_memory(item)]

    def of(self, values: Iterable[Value]) -> list[Kill]:
        found: dict[Kill, None] = {}

        def follow(value: Value) -> Iterable[Value]:
            changes, sources = self._explain(value) if isinstance(value, Instruction) else ((), ())
            found.update(dict.fromkeys(changes))
            return sources

        postorder(values, follow)
        return [change for change in found if change.chance]

    def _of_memory(self, reader: Instruction) -> Iterator[Kill]:
        aliasing = self._aliasing
        reads = aliasing.effects(reader).reads
        arrays = {aliasing.origins(read.pointer) for read in reads}
        for writer in self._writers if aliasing.effects(reader).reads_memory else ():
            if aliasing.may_change(writer, reader):
                writes = aliasing.effects(writer).writes
                if writer.opcode == "store" and any(read.pointer is writes[0].pointer for read in reads):
                    yield Kill(writer)
                elif any(aliasing.origins(write.pointer) in arrays for write in writes):
                    yield Kill(writer, _SAME_ARRAY, is_uncertain=True)
                else:
                    yield Kill(writer, _CALL if writer.site else _OTHER_ARRAY, is_uncertain=True)

    def _local_facts(
        self, computations: Sequence[Instruction], changes: Sequence[Kill], logic: Logic[D]
    ) -> dict[Block, BlockPredicates[D]]:
        index = self.frequencies.cfg.index
        by_block: dict[Block, list[Kill]] = {item.block: [] for item in computations}
        for change in changes:
            by_block.setdefault(change.at.block, []).append(change)

        def any_of(some: Iterable[Kill]) -> D:
            degrees = ((logic.maybe if each.is_uncertain else logic.of)(each.chance) for each in some)
            return reduce(logic.either, degrees, logic.false)

        facts = {}
        for block, own in by_block.items():
            facts[block] = BlockPredicates(logic.false, logic.false, any_of(own))
            if places := [index[item] for item in computations if item.block is block]:
                upward = logic.negate(any_of(each for each in own if index[each.at] < min(places)))
                downward = logic.negate(any_of(each for each in own if index[each.at] > max(places)))
                # Nothing passes through a computation, or one change would count as two that are independent.
                facts[block] = BlockPredicates(upward, downward, logic.true)
        return facts

    @cached_property
    def _writers(self) -> list[Instruction]:
        return [item for item in self._instructions if not self._aliasing.effects(item).is_read_only]

    def _explain(self, value: Instruction) -> tuple[Iterable[Kill], Iterable[Value]]:
        """The changes that are the value's own, and the values whose changes it shares."""
        loop = self.loop
        effects = self._aliasing.effects(value)
        if loop is None or value.block not in loop or not (effects.is_read_only or effects.only_sets_errno):
            return [Kill(value)], ()
        if value in self._variables:
            entries = (Kill(block.terminator) for block in self.frequencies.cfg.entries(loop))
            return [*entries, *self._assignments(value)], ()
        if carriers := [phi for phi, web in self._variables.items() if value in web]:
            return (), carriers
        if value.opcode == "phi" or (value.opcode == "select" and loop.defines(value.operands[0])):
            # Two runs agree if they make the same choice, of something that the loop does not compute.
            shares = normalised(choices(value, self.frequencies))
            return [Kill(value, 1 - sum(share**2 for arm, share in shares.items() if not loop.defines(arm)))], ()
        if (rate := self._quotient_rate(value)) is not None:
            return [Kill(value, rate)], value.operands[1:]
        return self._of_memory(value), value.operands

    @cached_property
    def _variables(self) -> dict[Instruction, set[Value]]:
        """For each phi of the header, the values that may be it as it was when the iteration began."""
        assert self.loop is not None
        sources = {item: self._handed_on(item) for item in self._instructions}
        takers = invert(self._instructions, sources.__getitem__)
        webs: dict[Instruction, set[Value]] = {}
        for phi in self.loop.header.phis:
            latest = (value for value in phi.operands if isinstance(value, Instruction) and value.block in self.loop)
            webs[phi] = {phi, *reachable([phi], takers.__getitem__) & reachable(latest, sources.__getitem__)}
        return webs

    def _handed_on(self, item: Instruction) -> list[Instruction]:
        """The operands that may be the instruction's result, within one iteration."""
        assert self.loop is not None
        kept: Sequence[Value] = ()
        if item.opcode in ("select", "freeze") or (item.opcode == "phi" and item.block is not self.loop.header):
            kept = item.operands[item.opcode == "select" :]
        elif intrinsic_name(item) in _EXTREMES:
            kept = item.arguments
        elif item.opcode in ("add", "or", "xor", "sub"):
            # LLVM writes `if (c) x += d` as `x + (c ? d : 0)`.
            orders = [item.operands] if item.opcode == "sub" else [item.operands, item.operands[::-1]]
            kept = [base for base, step in orders if _nonzero_chance(step) < 1]
        return [value for value in kept if isinstance(value, Instruction) and value.block in self.loop]

    def _assignments(self, variable: Instruction) -> Iterator[Kill]:
        assert self.loop is not None
        web = self._variables[variable]
        for item in (item for item in self._instructions if item in web):
            if item.opcode == "phi":
                arrivals = dict(zip(item.targets, item.operands, strict=True)).items()
                fresh = (source for source, value in arrivals if value not in web and source in self.loop)
                yield from (self._on_edge(source, item) for source in fresh)
            elif item.opcode == "select":
                yield Kill(item, sum(share for arm, share in choices(item, self.frequencies).items() if arm not in web))
            elif item.site is not None:
                yield Kill(item, _NEW_RECORD)
            elif item.opcode != "freeze":
                yield Kill(item, min(map(_nonzero_chance, item.operands)))

    def _on_edge(self, source: Block, phi: Instruction) -> Kill:
        """The facts are of blocks, so an edge out of a branch counts at the phi, by its share of the arrivals."""
        assert self.loop is not None
        if len(set(source.successors)) == 1:
            return Kill(source.terminator)
        frequencies = self.frequencies
        sources = (block for block in frequencies.cfg.predecessors[phi.block] if block in self.loop)
        return Kill(phi, normalised({block: frequencies.edge(block, phi.block) for block in sources}).get(source, 0.0))

    def _quotient_rate(self, value: Instruction) -> float | None:
        """`i / k` moves once in k iterations."""
        if value.opcode not in ("udiv", "sdiv", "lshr", "ashr"):
            return None
        dividend, amount = value.operands
        counter = self._counters.get(split_offset(unconverted(dividend))[0])
        if counter is None or counter.stride is None:
            return None
        period = DEFAULT_TRIPS
        if isinstance(amount, ConstInt):
            period = 2 ** min(amount.value, 64) if value.opcode.endswith("shr") else max(abs(amount.signed), 1)
        return min(abs(counter.stride) / period, 1.0)


def _nonzero_chance(step: Value) -> float:
    if not isinstance(step, Instruction):
        return 1.0
    if step.opcode in ("zext", "sext") and step.operands[0].type is I1:
        return condition_probability(step.operands[0])
    if step.opcode == "select" and zero(step.type) in step.operands[1:]:
        first = select_probability(step)
        return first if step.operands[2] is zero(step.type) else 1 - first
    return 1.0
