"""`burnish analyze growth`: for each function, a bound on its result and on its cost, or the line that prevents one."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import ClassVar

from burnish.analysis.access_paths import WrittenFields
from burnish.analysis.callgraph import CallGraph
from burnish.analysis.growth.arithmetic import Number
from burnish.analysis.growth.bounds import MwpBounds
from burnish.analysis.growth.conditions import clause, sentences
from burnish.analysis.growth.cost import Cost, bound_cost, is_tight
from burnish.analysis.growth.mwp import Mwp
from burnish.analysis.growth.nodes import Gap, GrowthSummary, MwpRule
from burnish.analysis.growth.polynomial import PolynomialBound, Quantity
from burnish.analysis.growth.recursion import recursive_costs
from burnish.analysis.growth.rules import Rules
from burnish.analysis.quadratic.findings import QuadraticFinding, find_quadratic
from burnish.findings import Finding
from burnish.ir.cfg import CFG
from burnish.ir.debuginfo import function_position, position
from burnish.ir.model import Function, Instruction
from burnish.ir.types import VOID, FloatType, IntType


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
    #: Each bound holds only where all of its conditions do, such as `n >= 1`.
    bound_conditions: tuple[str, ...]
    cost_conditions: tuple[str, ...]
    #: The lines that prevent a bound on the result and on the cost.
    growth_line: int | None
    cost_line: int | None
    #: Both bounds with their coefficients. The cost counts runs of basic blocks.
    summary: GrowthSummary = field(repr=False)
    #: Where it is quadratic by accident.
    quadratic: tuple[QuadraticFinding, ...] = ()

    def __str__(self) -> str:
        return "\n".join([super().__str__(), *map(str, self.quadratic)])


def analyse_growth(graph: CallGraph) -> Iterator[GrowthFinding]:
    findings: dict[Function, GrowthFinding] = {}
    writes = WrittenFields(graph)
    quadratic = find_quadratic(graph, writes)

    def summary_of(call: Instruction) -> GrowthSummary | None:
        callee = graph.callee(call) if call.site else None
        if callee is None or callee in findings:
            return findings[callee].summary if callee else None
        recursion = Gap(position(call), f"line {position(call).line} is recursive")
        return GrowthSummary(recursion, recursion, coarse_cost=recursion)

    for members in graph.bottom_up():
        group = {function: Rules(CFG(function), summary_of, writes.of_call) for function in members}
        bounds = {function: MwpBounds(rules) for function, rules in group.items()}
        callees = ((item, graph.callee(item)) for rules in group.values() for item in rules.cfg.index if item.site)
        calls = {call: callee for call, callee in callees if callee in group}
        costs = recursive_costs(group, bounds, calls) if calls else {}
        analysed = {each: _analyse(group[each], bounds[each], costs.get(each)) for each in members}
        findings |= {each: replace(found, quadratic=quadratic.get(each, ())) for each, found in analysed.items()}
    return (findings[function] for function in graph.functions)


def _analyse(rules: Rules, bounds: MwpBounds, recursive_cost: Cost | None) -> GrowthFinding:
    function = rules.cfg.function
    is_signed = not rules.signedness.has_unsigned_result
    ends = (block.terminator for block in rules.cfg.order if block.terminator.opcode == "ret")
    returned = MwpRule([rules.node(Number(value, is_signed), end.block) for end in ends for value in end.operands])
    result: PolynomialBound | Gap = Gap(function_position(function), "it is no number")
    if function.result_type is VOID or isinstance(function.result_type, IntType | FloatType):
        result = bounds.bound(returned)
    cost = coarse = recursive_cost or bound_cost(rules, bounds)
    if (
        not recursive_cost
        and isinstance(cost.bound, PolynomialBound)
        and not all(v.measure for v in cost.bound.variables)
    ):
        coarse = bound_cost(rules, bounds, lambda variable: bool(variable.measure))
    conditions = bounds.conditions([returned]) if isinstance(result, PolynomialBound) else ()
    unsigned = frozenset(at for at, each in enumerate(function.arguments) if rules.signedness.is_unsigned(each))
    summary = GrowthSummary(result, cost.bound, conditions, cost.conditions, unsigned, not is_signed, *coarse)
    flows = bounds.flows(returned) if isinstance(result, PolynomialBound) else {}
    return _finding(function, summary, flows, isinstance(cost.bound, PolynomialBound) and is_tight(rules, cost.bound))


def _finding(
    function: Function, summary: GrowthSummary, flows: Mapping[Quantity, Mwp], is_reached: bool
) -> GrowthFinding:
    result, cost = summary.result, summary.cost
    if isinstance(result, PolynomialBound):
        growth = Growth.POLYNOMIAL
        about_result = f"its result is at most {_spell(result, flows)}{clause(summary.result_conditions)}"
    elif result.is_exponential:
        growth, about_result = Growth.NONE, f"its result has no polynomial bound, because {result.reason}"
    else:
        growth, about_result = Growth.UNKNOWN, f"no bound on its result is known, because {result.reason}"
    if isinstance(cost, PolynomialBound):
        about = f"it costs {'' if is_reached else 'at most '}{cost.order()}{clause(summary.cost_conditions)}"
    else:
        about = f"no cost is known, because {cost.reason}"
    return GrowthFinding(
        position=function_position(function),
        function=function.name,
        message=f"{function.name}: {about if function.result_type is VOID else f'{about_result}; {about}'}",
        # A result that multiplies is mostly a hash.
        priority=0.05 * (growth is Growth.NONE),
        growth=growth,
        bound=_spell(result, flows) if isinstance(result, PolynomialBound) else None,
        bound_conditions=sentences(summary.result_conditions),
        flows={variable.name: str(flow) for variable, flow in sorted(flows.items())},
        cost=cost.order() if isinstance(cost, PolynomialBound) else "unknown",
        cost_conditions=sentences(summary.cost_conditions),
        growth_line=result.position.line if isinstance(result, Gap) else None,
        cost_line=cost.position.line if isinstance(cost, Gap) else None,
        summary=summary,
    )


def _spell(bound: PolynomialBound, flows: Mapping[Quantity, Mwp]) -> str:
    """Where inputs are only ever copied, the polynomial has their sum and the flows know better."""
    if len(flows) > 1 and set(flows.values()) == {Mwp.M} and len(bound.terms) == len(flows):
        return f"max({', '.join(map(str, sorted(flows)))})"
    return str(bound)
