"""The comparisons that are known to hold on an edge of the control-flow graph."""

from collections.abc import Iterator
from typing import NamedTuple

from burnish.ir.cfg import CFG
from burnish.ir.model import Block, Instruction
from burnish.ir.values import FALSE, TRUE, Value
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
