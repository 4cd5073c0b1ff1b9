"""The comparisons that are known to hold on an edge of the control-flow graph."""

from collections.abc import Iterator
from typing import NamedTuple

from burnish.analysis.induction import unconverted
from burnish.ir.cfg import CFG, Loop
from burnish.ir.model import Block, Instruction
from burnish.ir.types import I8, IntType, PointerType
from burnish.ir.values import FALSE, TRUE, ConstInt, Value
from burnish.semantics.integers import NEGATED, SWAPPED


class Comparison(NamedTuple):
    """Never with a predicate of "greater"."""

    predicate: str
    left: Value
    right: Value
    #: Where it is computed.
    block: Block


def comparisons_on(cfg: CFG, source: Block, target: Block) -> Iterator[Comparison]:
    branch = source.terminator
    if branch.opcode == "br" and len(set(branch.targets)) == 2:
        yield from _implied(cfg, branch.operands[0], branch.targets[0] is target)


def comparisons_at(cfg: CFG, block: Block) -> Iterator[Comparison]:
    """Those on the edges that dominate the block, the nearest first."""
    for dominator in cfg.dominators.ancestors(block):
        if len(sources := cfg.predecessors[dominator]) == 1:
            yield from comparisons_on(cfg, sources[0], dominator)


def comparisons_in(cfg: CFG, loop: Loop) -> Iterator[Comparison]:
    """Those that hold in every iteration after which the loop goes on."""
    for block in dict.fromkeys(block for block, _ in loop.exits):
        if cfg.is_in_every_iteration(block, loop):
            inside = next(successor for successor in block.successors if successor in loop)
            tests = comparisons_on(cfg, block, inside)
            yield from (test for test in tests if isinstance(test.left.type, IntType | PointerType))


def nonzero_byte(test: Comparison) -> Instruction | None:
    """The load of a byte that the comparison shows not to be zero."""
    constant, other = (test.left, test.right) if isinstance(test.left, ConstInt) else (test.right, test.left)
    byte = unconverted(other)
    if not isinstance(constant, ConstInt) or not isinstance(byte, Instruction):
        return None
    number = constant.signed if test.predicate[0] == "s" else constant.value
    low, high = (number, 0) if constant is test.left else (0, number)
    holds_of_zero = {"eq": low == high, "ne": low != high, "lt": low < high, "le": low <= high}[test.predicate[-2:]]
    return byte if byte.opcode == "load" and byte.type is I8 and not holds_of_zero else None


def _implied(cfg: CFG, condition: Value, holds: bool) -> Iterator[Comparison]:
    pending, seen = [(condition, holds)], {(condition, holds)}
    for value, truth in pending:
        if isinstance(value, Instruction) and value.opcode == "icmp":
            predicate, (left, right) = value.predicate if truth else NEGATED[value.predicate], value.operands
            if predicate[1] == "g":
                predicate, left, right = SWAPPED[predicate], right, left
            yield Comparison(predicate, left, right, value.block)
        elif isinstance(value, Instruction):
            parts = [part for part in _parts(cfg, value, truth) if part not in seen]
            pending += parts
            seen.update(parts)


def _parts(cfg: CFG, condition: Instruction, holds: bool) -> Iterator[tuple[Value, bool]]:
    operands, join = condition.operands, condition.block
    if condition.opcode == "xor" and operands[1] is TRUE:
        yield operands[0], not holds
    elif condition.opcode == ("and" if holds else "or"):
        yield from ((operand, holds) for operand in operands)
    elif condition.opcode == "phi" and all(cfg.rank.get(each, 0) < cfg.rank[join] for each in condition.targets):
        # `a && b` is a phi of false, where a failed, and b.
        refuted = FALSE if holds else TRUE
        arrivals = [pair for pair in zip(operands, condition.targets, strict=True) if pair[0] is not refuted]
        if len(arrivals) != 1 or arrivals[0][1] not in cfg.rank:
            return
        value, source = arrivals[0]
        yield value, holds
        while source is not cfg.dominators.parent[join] and len(cfg.predecessors[source]) == 1:
            branch = cfg.predecessors[source][0].terminator
            if branch.opcode == "br" and len(set(branch.targets)) == 2:
                yield branch.operands[0], branch.targets[0] is source
            source = branch.block
