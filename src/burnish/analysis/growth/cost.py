"""A bound on the basic blocks that one call of a function runs: each loop's iterations times the cost of its body."""

import math
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from burnish.analysis.descriptions import describe_instruction
from burnish.analysis.growth.arithmetic import Number
from burnish.analysis.growth.bounds import MwpBounds
from burnish.analysis.growth.conditions import Claim, Condition, LineCondition, simplified
from burnish.analysis.growth.nodes import Gap, MwpRule, gap_at, operand
from burnish.analysis.growth.polynomial import IN_MEMORY, ONE, ZERO, PolynomialBound, Quantity
from burnish.analysis.growth.ranking import find_rank
from burnish.analysis.growth.rules import Rules
from burnish.analysis.growth.sizes import Measure, merged
from burnish.analysis.induction import exit_tests
from burnish.analysis.pointers.call_promotion import is_assumed
from burnish.ir.cfg import Loop
from burnish.ir.debuginfo import position
from burnish.ir.model import Argument, Instruction
from burnish.ir.types import PTR
from burnish.ir.values import InlineAsm, Value
from burnish.semantics.effects import effects_of
from burnish.semantics.libcall_types import CType, Dereferenced, Extent, LibraryFunction, State, Termination
from burnish.semantics.libcalls import library_function
from burnish.semantics.operations import intrinsic_name

_LEAVES = (Termination.ABORTS, Termination.NEVER_RETURNS)
_APPENDS = ("strcat", "strncat", "__strcat_chk", "__strncat_chk")

#: Rules of which each bounds the same thing, the most exact first.
Alternatives = Iterator[MwpRule]


class Cost(NamedTuple):
    bound: PolynomialBound | Gap
    conditions: tuple[Condition, ...] = ()


def bound_cost(
    rules: Rules,
    bounds: MwpBounds,
    is_wanted: Callable[[Quantity], bool] = lambda _: True,
    *,
    recursive: Collection[Instruction] = (),
    amortised: Collection[Loop] = (),
) -> Cost:
    """In wanted variables, given a choice. It leaves out the `recursive` calls; `amortised` loops run twice."""
    cfg = rules.cfg
    if not cfg.is_reducible:
        where = next(position(to.terminator) for at, to in cfg.retreating_edges if not cfg.dominators.dominates(to, at))
        return Cost(Gap(where, f"the loop at line {where.line} has several entries"))
    used: list[MwpRule] = []

    def best(alternatives: Alternatives) -> PolynomialBound | Gap:
        tried = []
        for rule in alternatives:
            tried.append((rule, bound := bounds.bound(rule)))
            if isinstance(bound, PolynomialBound) and all(map(is_wanted, bound.variables)):
                tried.reverse()
                break
        rule, bound = next((each for each in tried if isinstance(each[1], PolynomialBound)), tried[0])
        used.append(rule)
        return bound

    #: The cost of one iteration of each loop, and under None that of the function.
    bodies: dict[Loop | None, PolynomialBound] = {}
    iterations: dict[Loop, PolynomialBound] = {}
    for block in cfg.order:
        loop, own = cfg.loop_of.get(block), ONE
        calls = (item for item in block.instructions if item.site and item not in recursive)
        for part in (part for call in calls for part in _call_costs(rules, call)):
            if isinstance(bound := best(part), Gap):
                return Cost(bound)
            own += bound
        if loop and loop.header is block:
            if isinstance(bound := PolynomialBound.constant(2) if loop in amortised else best(_runs(rules, loop)), Gap):
                return Cost(bound)
            iterations[loop] = bound
        bodies[loop] = bodies.get(loop, ZERO) + own
    for loop, count in reversed(iterations.items()):
        bodies[loop.parent] += count * bodies[loop]
    assumed = [LineCondition(Claim.OWN_CALLEES)] * any(map(is_assumed, cfg.index))
    return Cost(merged(bodies[None]), simplified([*bounds.conditions(used), *assumed]))


def is_tight(rules: Rules, bound: PolynomialBound) -> bool:
    """Whether some runs evidently take as long: it only counts up to parameters, and cannot skip or leave its loops."""
    cfg = rules.cfg
    if not bound.variables:
        return True
    if any(item.site for item in cfg.index) or any(each.rank >= IN_MEMORY for each in bound.variables):
        return False
    returns = [block for block in cfg.order if not block.successors]
    for loop in cfg.loops:
        rank, test = find_rank(rules.arithmetic, loop), loop.exits[0][0].terminator if len(loop.exits) == 1 else None
        if not rank or not test or not isinstance(test.operands[0], Instruction) or test.operands[0].opcode != "icmp":
            return False
        is_sure = all(
            cfg.dominators.dominates(loop.header, end) for end in (loop.parent.latches if loop.parent else returns)
        )
        limits = [isinstance(each.value, Argument) and factor > 0 for each, factor in rank.distance.terms.items()]
        is_direct = limits == [True]
        if not is_sure or not is_direct or not exit_tests(cfg, loop):
            return False
    return True


def _runs(rules: Rules, loop: Loop) -> Alternatives:
    yield MwpRule([loop])
    yield from filter(None, [rules.walk(loop)])


def _call_costs(rules: Rules, call: Instruction) -> Iterator[Alternatives]:
    """The parts of its cost."""
    row = library_function(call)
    if summary := rules.summary_of(call):
        costs = (summary.cost, summary.cost_conditions), (summary.coarse_cost, summary.coarse_conditions)
        yield (rules.at_call(call, summary, *cost) for cost in costs)
    elif row and (not row.runs_other_code or row.termination in _LEAVES):
        yield from _library_costs(rules, call, row)
    elif intrinsic_name(call):
        for access in effects_of(call).writes:
            if isinstance(access.size, Value):
                yield _bytes(rules, call, [access.size], access.pointer)
    elif not isinstance(call.operands[0], InlineAsm):
        yield iter([gap_at(call, f"nothing is known of the {describe_instruction(call)} at {{}}")])


def _library_costs(rules: Rules, call: Instruction, row: LibraryFunction) -> Iterator[Alternatives]:
    """A function costs the bytes that it goes through. Input and output of no stated size count as one step."""
    for index, parameter in row.pointers():
        pointer = call.arguments[index]
        if not isinstance(parameter.size, Extent):
            is_all_there = parameter.dereferenced is not Dereferenced.NOTHING
            factors = [call.arguments[each] for each in parameter.size]
            yield _bytes(rules, call, factors, pointer if is_all_there else None)
        elif State.SYSTEM not in row.writes and not parameter.is_handle and (parameter.is_read or row.format):
            measure = Measure.STRING if parameter.size is Extent.STRING or row.name in _APPENDS else Measure.ARRAY
            # As `strsep` and `strtok` do, it may go on in text that the argument leads to or that it has kept.
            goes_elsewhere = parameter.is_followed or parameter.is_captured
            yield iter([MwpRule([measure.largest if goes_elsewhere else rules.sizes.of(measure, pointer, call)])])
    if row.format and not row.format.is_scanf and State.SYSTEM not in row.writes:
        yield from (iter([rule]) for rule in _formatted_strings(rules, call, row))
    if row.allocation and (row.allocation.is_zeroed or row.allocation.resizes is not None):
        yield _bytes(rules, call, [call.arguments[each] for each in row.allocation.size], call)


def _formatted_strings(rules: Rules, call: Instruction, row: LibraryFunction) -> Iterator[MwpRule]:
    """`snprintf` measures all of its strings, however little it writes."""
    assert row.format is not None
    if CType.VA_LIST in row.parameters:
        conversions = rules.sizes.of(Measure.STRING, call.arguments[row.format.argument], call)
        yield MwpRule([conversions, Measure.STRING.largest], operand(0) * operand(1))
    strings = (each for each in call.arguments[len(row.parameters) :] if each.type is PTR)
    yield from (MwpRule([rules.sizes.of(Measure.STRING, each, call)]) for each in strings)


def _bytes(rules: Rules, call: Instruction, factors: list[Value], array: Value | None) -> Alternatives:
    """Their product, or else the size of the array that they lie in."""
    nodes = [rules.node(Number(factor, False), call.block) for factor in factors]
    yield MwpRule(nodes, math.prod(map(operand, range(len(nodes))), start=ONE))
    if array is not None:
        yield MwpRule([rules.sizes.of(Measure.ARRAY, array, call)])
