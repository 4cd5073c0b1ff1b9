"""Demanded bits: which bits of a function's outputs each bit of each result can reach, backward and with no solver.

%low = and i32 %sum, 255        24 bits of %sum reach nothing, and each of the others one bit of the result
ret i32 %low
"""

from collections import defaultdict
from functools import cache, cached_property, lru_cache, reduce
from heapq import heappop, heappush
from operator import or_
from typing import TypeAlias

from burnish.analysis.faults.dependence import Transfer, transfer
from burnish.analysis.faults.model import lane_widths, machine_operation, sites
from burnish.ir.cfg import CFG
from burnish.ir.graph import postorder, reachable
from burnish.ir.model import Block, Function, Instruction
from burnish.ir.values import Constant, Value
from burnish.semantics.effects import effects_of
from burnish.semantics.operations import operands_of

#: For each bit of a value, the set of output bits that it can reach.
Reach: TypeAlias = tuple[int, ...]

#: In a set of output bits: anything may follow, a crash included.
ANYTHING = 1


def susceptibility(function: Function) -> dict[Instruction, float]:
    """For each result, an upper bound on the chance that a flip of one random bit of it changes what the function does.

    It holds for every input. The time is linear in the size of the function.
    """
    demanded = DemandedBits(CFG(function), tells_outputs_apart=False)
    reaches = {site: demanded.reach(site) for site in sites(function)}
    return {site: 1 - reach.count(0) / len(reach) if reach else 0.0 for site, reach in reaches.items()}


class DemandedBits:
    def __init__(self, cfg: CFG, tells_outputs_apart: bool = True) -> None:
        self._cfg = cfg
        self._tells_outputs_apart = tells_outputs_apart
        layout = cfg.function.module.layout
        self._lanes = cache(lambda type: lane_widths(layout, type))
        self._reach: dict[Value, Reach] = {}
        #: The bits of each output word, as a range of places in a set of output bits.
        self.words: list[range] = []
        self._outputs: dict[Instruction | None, Reach] = {}
        #: For each phi, the branches that do nothing but choose among its operands.
        self._choosers: dict[Instruction, list[Instruction]] = defaultdict(list)
        self._order = [instruction for block in cfg.order for instruction in block.instructions][::-1]
        self._rank: dict[Value, int] = {instruction: rank for rank, instruction in enumerate(self._order)}
        self._pending: list[int] = []
        self._waiting = set(self._rank.values())
        self._solve()

    def reach(self, value: Value) -> Reach:
        return self._reach.get(value) or (0,) * sum(self._lanes(value.type))

    def _solve(self) -> None:
        for block in self._cfg.order:
            if block.terminator.opcode in ("br", "switch") and block.terminator.operands:
                self._note_branch(block)
        self._pending = sorted(self._waiting)
        while self._pending:
            rank = heappop(self._pending)
            self._waiting.remove(rank)
            self._visit(self._order[rank])

    def _add(self, value: Value, reach: Reach) -> None:
        if value not in self._rank:
            return
        old = self._reach.get(value)
        new = tuple(map(or_, old, reach)) if old and old != reach else reach
        if new != old:
            self._reach[value] = new
            if self._rank[value] not in self._waiting:
                self._waiting.add(self._rank[value])
                heappush(self._pending, self._rank[value])

    def _add_to_every_bit(self, value: Value, outputs: int) -> None:
        if outputs and value in self._rank:
            self._add(value, (outputs,) * sum(self._lanes(value.type)))

    def _visit(self, instruction: Instruction) -> None:
        opcode = instruction.opcode
        if opcode in ("phi", "freeze"):
            for operand in instruction.operands:
                self._add(operand, self.reach(instruction))
            for branch in self._choosers.get(instruction, ()):
                self._add_to_every_bit(branch.operands[0], reduce(or_, self.reach(instruction), 0))
        elif opcode == "ret" and instruction.operands:
            self._add(instruction.operands[0], self._output(None, instruction.operands[0]))
        elif opcode == "store" and self._is_final_store(instruction):
            self._add(instruction.operands[0], self._output(instruction, instruction.operands[0]))
            self._add_to_every_bit(instruction.operands[1], ANYTHING)
        elif opcode not in ("br", "switch") and not self._through_table(instruction):
            is_pure = effects_of(instruction).is_speculatable
            outputs = reduce(or_, self.reach(instruction), 0) if is_pure else ANYTHING
            for operand in instruction.operands:
                self._add_to_every_bit(operand, outputs)

    def _through_table(self, instruction: Instruction) -> bool:
        op = machine_operation(instruction)
        if op is None:
            return False
        operands = operands_of(instruction)
        widths = tuple(self._lanes(operand.type) for operand in operands)
        constants = tuple(operand if isinstance(operand, Constant) else None for operand in operands)
        reach = _backward(transfer(op, widths, constants), self.reach(instruction), sum(map(sum, widths)))
        for operand, width in zip(operands, map(sum, widths), strict=True):
            self._add(operand, reach[:width])
            reach = reach[width:]
        return True

    def _output(self, store: Instruction | None, value: Value) -> Reach:
        """The places of a stored value, or of the returned one, among the output bits."""
        if not self._tells_outputs_apart:
            return (ANYTHING,) * sum(self._lanes(value.type))
        if store not in self._outputs:
            first = end = self.words[-1].stop if self.words else ANYTHING.bit_length()
            for width in self._lanes(value.type):
                self.words.append(range(end, end + width))
                end += width
            self._outputs[store] = tuple(1 << place for place in range(first, end))
        return self._outputs[store]

    def _is_final_store(self, store: Instruction) -> bool:
        """Whether the store runs at most once, and nothing in the function can read what it wrote."""
        if not self._tells_outputs_apart or store.block in self._precede_reads:
            return False
        return not any(map(_may_read, store.block.instructions[self._cfg.index[store] :]))

    @cached_property
    def _precede_reads(self) -> set[Block]:
        """The blocks after which memory may be read, or a loop may run."""
        cfg = self._cfg
        readers = [block for block in cfg.order if any(map(_may_read, block.instructions))]
        readers += [header for _, header in cfg.retreating_edges]
        before = (predecessor for block in readers for predecessor in cfg.predecessors[block])
        return reachable(before, cfg.predecessors.__getitem__)

    def _note_branch(self, block: Block) -> None:
        """A branch between arms without effects is only a choice among the operands of their phis."""
        phis = self._phis_chosen(block) if self._tells_outputs_apart else None
        if phis is None:
            self._add_to_every_bit(block.terminator.operands[0], ANYTHING)
        for phi in phis or ():
            self._choosers[phi].append(block.terminator)

    def _phis_chosen(self, block: Block) -> list[Instruction] | None:
        rank, join = self._cfg.rank, self._cfg.post_dominators.parent.get(block)
        if join is None:
            return None
        arms = postorder(block.successors, lambda arm: arm.successors, seen={join})
        for arm in [block, *arms]:
            goes_forward = all(rank[successor] > rank[arm] for successor in arm.successors)
            if not goes_forward or arm.terminator.opcode not in ("br", "switch"):
                return None
        if not all(effects_of(item).is_speculatable for arm in arms for item in arm.instructions[:-1]):
            return None
        return [phi for arm in [*arms, join] for phi in arm.phis]


def _may_read(instruction: Instruction) -> bool:
    effects = effects_of(instruction)
    return effects.reads_memory or effects.ordered


@lru_cache(maxsize=8192)
def _backward(step: Transfer, result: Reach, operand_bits: int) -> Reach:
    """The reach of an operation's operands, from that of its result."""
    sources_of = defaultdict(int, {ANYTHING: step.trapping})
    for outputs, sources in zip(result, step.sources, strict=True):
        sources_of[outputs] |= sources
    reach = [0] * operand_bits
    for outputs, sources in sources_of.items():
        while sources and outputs:
            place = sources.bit_length() - 1
            reach[place] |= outputs
            sources ^= 1 << place
    return tuple(reach)
