"""`burnish analyze growth`: for each function, a bound on its result and on its cost, or the line that prevents one."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import ClassVar

from burnish.analysis.callgraph import CallGraph
from burnish.analysis.growth.bounds import Bounds
from burnish.analysis.growth.mwp import Mwp
from burnish.analysis.growth.polynomial import ONE, ZERO, Polynomial, Variable
from burnish.analysis.growth.rules import Gap, Rule, Rules, Summary, is_strlen, operand
from burnish.analysis.invariance_findings import describe_instruction
from burnish.findings import Finding, Severity
from burnish.ir.cfg import CFG
from burnish.ir.debuginfo import function_position, position
from burnish.ir.model import Block, Function, Instruction
from burnish.ir.module import Module
from burnish.ir.types import VOID, FloatType, IntType
from burnish.ir.values import InlineAsm, Value
from burnish.semantics.effects import effects_of
from burnish.semantics.libcall_types import Extent, LibraryFunction, State, Termination
from burnish.semantics.libcalls import library_function
from burnish.semantics.operations import intrinsic_name

_LEAVES = (Termination.ABORTS, Termination.NEVER_RETURNS)


class Growth(StrEnum):
    POLYNOMIAL = "polynomial"
    NONE = "none"
    UNKNOWN = "unknown"


@dataclass(frozen=True, kw_only=True)
class GrowthFinding(Finding):
    kind: ClassVar[str] = "growth"

    growth: Growth
    #: A bound on the result's magnitude, and the mwp flow into it from each input.
    bound: str | None
    flows: Mapping[str, str]
    #: Such as `O(n·m)`, or `unknown`.
    cost: str
    #: The lines that prevent a bound on the result and on the cost.
    growth_line: int | None
    cost_line: int | None
    #: Both bounds with their coefficients. The cost counts runs of basic blocks.
    summary: Summary = field(repr=False)


def analyse_growth(modules: Iterable[Module]) -> Iterator[GrowthFinding]:
    graph = CallGraph(modules)
    findings: dict[Function, GrowthFinding] = {}

    def summary_of(call: Instruction) -> Summary | None:
        callee = graph.callee(call) if call.site else None
        if callee is None or callee in findings:
            return findings[callee].summary if callee else None
        recursion = Gap(position(call), f"line {position(call).line} is recursive")
        return Summary(recursion, recursion)

    for group in graph.bottom_up():
        findings |= {function: _analyse(Rules(CFG(function), summary_of)) for function in group}
    return (findings[function] for function in graph.functions)


def _analyse(rules: Rules) -> GrowthFinding:
    function, bounds = rules.cfg.function, Bounds(rules)
    ends = (block.terminator for block in rules.cfg.order if block.terminator.opcode == "ret")
    returned = Rule([rules.either_sign(value, True) for end in ends for value in end.operands])
    result: Polynomial | Gap = Gap(function_position(function), "it is no number")
    if function.result_type is VOID or isinstance(function.result_type, IntType | FloatType):
        result = bounds.bound(returned)
    cost = _cost(rules, bounds)
    flows = bounds.flows(returned) if isinstance(result, Polynomial) else {}
    if isinstance(result, Polynomial):
        growth, about = Growth.POLYNOMIAL, f"its result is at most {_spell(result, flows)}; "
    elif result.is_exponential:
        growth, about = Growth.NONE, f"its result has no polynomial bound, because {result.reason}; "
    else:
        growth, about = Growth.UNKNOWN, f"no bound on its result is known, because {result.reason}; "
    about = "" if function.result_type is VOID else about
    about += f"it costs {cost.order()}" if isinstance(cost, Polynomial) else f"no cost is known, because {cost.reason}"
    priority = _priority(growth, cost)
    return GrowthFinding(
        position=function_position(function),
        function=function.name,
        message=f"{function.name}: {about}",
        severity=Severity.REMARK if priority >= 0.3 else Severity.NOTE,
        priority=priority,
        growth=growth,
        bound=_spell(result, flows) if isinstance(result, Polynomial) else None,
        flows={variable.name: str(flow) for variable, flow in sorted(flows.items())},
        cost=cost.order() if isinstance(cost, Polynomial) else "unknown",
        growth_line=result.position.line if isinstance(result, Gap) else None,
        cost_line=cost.position.line if isinstance(cost, Gap) else None,
        summary=Summary(result, cost),
    )


def _spell(bound: Polynomial, flows: Mapping[Variable, Mwp]) -> str:
    """Where inputs are only ever copied, the polynomial has their sum and the flows know better."""
    if len(flows) > 1 and set(flows.values()) == {Mwp.M} and len(bound.terms) == len(flows):
        return f"max({', '.join(map(str, sorted(flows)))})"
    return str(bound)


def _priority(growth: Growth, cost: Polynomial | Gap) -> float:
    """A cost that is quadratic in one input is the usual surprise. A result that multiplies is mostly a hash."""
    powers = [exponent for monomial in cost.terms for _, exponent in monomial] if isinstance(cost, Polynomial) else []
    return 0.4 if max(powers, default=0) > 1 else 0.05 * (growth is Growth.NONE)


def _cost(rules: Rules, bounds: Bounds) -> Polynomial | Gap:
    cfg = rules.cfg
    if not cfg.is_reducible:
        where = next(position(to.terminator) for at, to in cfg.retreating_edges if not cfg.dominators.dominates(to, at))
        return Gap(where, f"the loop at line {where.line} has several entries")
    total = ZERO
    for block in cfg.order:
        own = ONE
        for rule in _call_costs(rules, block):
            if isinstance(bound := bounds.bound(rule), Gap):
                return bound
            own += bound
        for loop in bounds.runs(block):
            if isinstance(passes := bounds.bound(Rule([loop])), Gap):
                return passes
            own *= passes
        total += own
    return total


def _call_costs(rules: Rules, block: Block) -> Iterator[Rule]:
    for call in (item for item in block.instructions if item.site):
        if summary := rules.summary_of(call):
            yield rules.at_call(call, summary.cost)
        elif is_strlen(call):
            yield rules.string_length(call)
        elif (row := library_function(call)) and (not row.runs_other_code or row.termination in _LEAVES):
            yield from _library_costs(call, row)
        elif intrinsic_name(call):
            yield Rule([access.size for access in effects_of(call).writes if isinstance(access.size, Value)])
        elif not isinstance(call.operands[0], InlineAsm):
            reason = f"nothing is known of the {describe_instruction(call)} at line {position(call).line}"
            yield Rule([Gap(position(call), reason)])


def _library_costs(call: Instruction, row: LibraryFunction) -> Iterator[Rule]:
    """A function costs the bytes that it goes through. Input and output of no stated size count as one step."""
    pointers = [pointer for _, pointer in row.pointers() if not pointer.is_handle]
    if State.SYSTEM not in row.writes and any(each.is_read and isinstance(each.size, Extent) for each in pointers):
        yield Rule([Gap(position(call), f"the length of the string at line {position(call).line} is not known")])
    sizes = {pointer.size for pointer in pointers if not isinstance(pointer.size, Extent)}
    if row.allocation and (row.allocation.is_zeroed or row.allocation.resizes is not None):
        sizes.add(row.allocation.size)
    for factors in sizes:
        yield Rule([call.arguments[at] for at in factors], math.prod(map(operand, range(len(factors))), start=ONE))
