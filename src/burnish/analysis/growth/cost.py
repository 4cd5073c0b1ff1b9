"""A bound on the basic blocks that one call of a function runs: each loop's iterations times the cost of its body."""

import math
from collections.abc import Iterator

from burnish.analysis.descriptions import describe_instruction
from burnish.analysis.growth.arithmetic import Number
from burnish.analysis.growth.bounds import MwpBounds
from burnish.analysis.growth.conditions import Condition
from burnish.analysis.growth.nodes import Gap, MwpRule, gap_at, operand
from burnish.analysis.growth.polynomial import ONE, ZERO, Polynomial
from burnish.analysis.growth.rules import Rules
from burnish.ir.cfg import Loop
from burnish.ir.debuginfo import position
from burnish.ir.model import Instruction
from burnish.ir.values import InlineAsm, Value
from burnish.semantics.effects import effects_of
from burnish.semantics.libcall_types import Extent, LibraryFunction, State, Termination
from burnish.semantics.libcalls import library_function
from burnish.semantics.operations import intrinsic_name

_LEAVES = (Termination.ABORTS, Termination.NEVER_RETURNS)


def bound_cost(rules: Rules, bounds: MwpBounds) -> tuple[Polynomial | Gap, tuple[Condition, ...]]:
    cfg = rules.cfg
    if not cfg.is_reducible:
        where = next(position(to.terminator) for at, to in cfg.retreating_edges if not cfg.dominators.dominates(to, at))
        return Gap(where, f"the loop at line {where.line} has several entries"), ()
    used: list[MwpRule] = []
    #: The cost of one iteration of each loop, and under None that of the function.
    bodies: dict[Loop | None, Polynomial] = {}
    iterations: dict[Loop, Polynomial] = {}
    for block in cfg.order:
        loop, own = cfg.loop_of.get(block), ONE
        for rule in (rule for item in block.instructions if item.site for rule in _call_costs(rules, item)):
            if isinstance(bound := bounds.bound(rule), Gap):
                return bound, ()
            own += bound
            used.append(rule)
        if loop and loop.header is block:
            used.append(MwpRule([loop]))
            if isinstance(bound := bounds.bound(used[-1]), Gap):
                return bound, ()
            iterations[loop] = bound
        bodies[loop] = bodies.get(loop, ZERO) + own
    for loop, count in reversed(iterations.items()):
        bodies[loop.parent] += count * bodies[loop]
    return bodies[None], bounds.conditions(used)


def _call_costs(rules: Rules, call: Instruction) -> Iterator[MwpRule]:
    row = library_function(call)
    if summary := rules.summary_of(call):
        yield rules.at_call(call, summary, summary.cost, summary.cost_conditions)
    elif row and row.name == "strlen":
        yield rules.memory.string_length(call)
    elif row and (not row.runs_other_code or row.termination in _LEAVES):
        yield from _library_costs(rules, call, row)
    elif intrinsic_name(call):
        sizes = (access.size for access in effects_of(call).writes)
        yield from (_product(rules, call, [size]) for size in sizes if isinstance(size, Value))
    elif not isinstance(call.operands[0], InlineAsm):
        yield gap_at(call, f"nothing is known of the {describe_instruction(call)} at {{}}")


def _library_costs(rules: Rules, call: Instruction, row: LibraryFunction) -> Iterator[MwpRule]:
    """A function costs the bytes that it goes through. Input and output of no stated size count as one step."""
    pointers = [pointer for _, pointer in row.pointers() if not pointer.is_handle]
    if State.SYSTEM not in row.writes and any(each.is_read and isinstance(each.size, Extent) for each in pointers):
        yield gap_at(call, "the length of the string at {} is not known")
    sizes = [pointer.size for pointer in pointers if not isinstance(pointer.size, Extent)]
    if row.allocation and (row.allocation.is_zeroed or row.allocation.resizes is not None):
        sizes.append(row.allocation.size)
    for factors in dict.fromkeys(sizes):
        yield _product(rules, call, [call.arguments[index] for index in factors])


def _product(rules: Rules, call: Instruction, sizes: list[Value]) -> MwpRule:
    nodes = [rules.node(Number(size, False), call.block) for size in sizes]
    return MwpRule(nodes, math.prod(map(operand, range(len(nodes))), start=ONE))
