"""`-fharden-budget`: give each instruction just the voter that keeps the file's failure probability within a bound.

The bound is a union bound: over all instructions, executions times the chance of a wrong result times the chance that
a wrong result matters. docs/budget.md states the fault model.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, Decimal, localcontext
from typing import ClassVar

import numpy as np

from burnish.analysis.block_frequency import Frequencies, call_frequencies, entry_count
from burnish.analysis.faults.demanded_bits import susceptibility
from burnish.errors import InputError, Position
from burnish.findings import Remark
from burnish.harden.allocation import AllocationProblem, Choice, allocate, geometric_program
from burnish.harden.copies import is_offset
from burnish.harden.plan import UNDECIDED, Plan
from burnish.harden.policy import NONE, Policy, Staged, staged
from burnish.harden.rates import Rates, comparison_cost, run_cost
from burnish.harden.sharing import deferrable, only_users
from burnish.harden.staged_voter import Vector, staged_statistics
from burnish.ir.cfg import CFG
from burnish.ir.model import Function, Instruction
from burnish.ir.module import Module
from burnish.ir.values import Value
from burnish.options import Options
from burnish.semantics.determinism import is_repeatable

#: A third stage costs next to nothing, as it runs only after a fault.
VOTERS = [Staged(m, n) for m in (2, 4, 6, 8) for n in (1, 2, 3)]
#: Breaks ties towards fewer stages.
_STAGE_COST = 1e-6


@dataclass(frozen=True, kw_only=True)
class BudgetRemark(Remark):
    kind: ClassVar[str] = "budget"

    #: The probability of a failure in one run, at most, with and without the redundancy.
    bound: float
    unhardened: float
    #: The predicted extra time, as a share of the time without redundancy.
    overhead: float


@dataclass(frozen=True)
class BudgetSite:
    instruction: Instruction
    executions: float
    rate: float
    susceptibility: float
    can_repeat: bool
    #: The time of one more run, with the comparison that it is expected to need.
    step: int

    @property
    def exposure(self) -> float:
        return self.executions * self.rate * self.susceptibility


@dataclass(frozen=True)
class _Votes:
    voters: Mapping[Instruction, Staged]
    #: Instructions that are voted on as part of their only user, and that user.
    fused: Mapping[Instruction, Instruction]
    #: Instructions whose runs are compared together with those of the next vote.
    deferred: frozenset[Instruction]


@dataclass(frozen=True)
class _Totals:
    risk: float
    cost: float


def plan_within_budget(
    module: Module, plans: Mapping[Function, Plan], options: Options
) -> tuple[dict[Function, Plan], BudgetRemark]:
    """Decide the policy of each instruction that has none yet."""
    assert options.harden_budget is not None
    budget, rates, position = options.harden_budget, Rates.load(options.harden_rates), Position(module.source_filename)
    sites = list(_sites(plans, rates))
    users = {instruction: user for function in plans for instruction, user in only_users(function)}
    free = _priced_for_sharing([site for site in sites if site.can_repeat and site.exposure], users)
    floor = math.fsum(site.exposure for site in sites if not site.can_repeat)
    problem = problem_of(free, rates.voter, budget - floor)
    if (best := floor + math.fsum(problem.risk.min(axis=1))) > budget:
        cause = f"a failure probability of {budget:g} cannot be met here; the best that can is {_rounded_up(best)}"
        raise InputError(cause, position)
    choice = choose(free, problem)
    voters = {site.instruction: VOTERS[option - 1] for site, option in zip(free, choice, strict=True) if option}
    # Fewer votes are cheaper, but each covers more that can go wrong.
    fusible = {each: user for each, user in users.items() if each in voters and voters[each] == voters.get(user)}
    for fused in (fusible, {}):
        votes = _share(voters, fused)
        totals = _certify(sites, votes, rates.voter)
        if totals.risk <= budget:
            break
    unhardened = math.fsum(site.exposure for site in sites)
    overhead = totals.cost / (math.fsum(site.executions * run_cost(site.instruction) for site in sites) or 1)
    counted = "its profile" if any(entry_count(function) is not None for function in plans) else "estimated counts"
    message = (
        f"a run of this file's code fails with probability at most {_rounded_up(totals.risk)}, against "
        f"{unhardened:.3g} unhardened, at a predicted {overhead:.0%} more time; {len(voters)} of {len(free)} "
        f"instructions get a voter. This assumes independent single flips in results, {rates.origin} and {counted}, "
        "and leaves out code with a policy of its own"
    )
    remark = BudgetRemark(
        position=position,
        function="",
        message=message,
        pass_name="harden",
        applied=bool(voters),
        bound=totals.risk,
        unhardened=unhardened,
        overhead=overhead,
    )
    return {function: _decided(function, plan, votes) for function, plan in plans.items()}, remark


def _sites(plans: Mapping[Function, Plan], rates: Rates) -> Iterator[BudgetSite]:
    frequencies = {function: Frequencies(CFG(function)) for function in plans}
    calls = call_frequencies(frequencies)
    for function, own in frequencies.items():
        plan, bounds = plans[function], susceptibility(function)
        for block in own.cfg.order:
            for item in block.instructions:
                if plan.policy(item) is UNDECIDED and not is_offset(item):
                    executions = calls[function] * own.block[block]
                    step = run_cost(item) + comparison_cost(item)
                    yield BudgetSite(item, executions, rates.of(item), bounds.get(item, 1.0), is_repeatable(item), step)


def _priced_for_sharing(sites: Sequence[BudgetSite], users: Mapping[Instruction, Instruction]) -> list[BudgetSite]:
    """An instruction needs no comparison of its own if its only user is the better buy, and so gets a voter first."""
    priced: dict[Instruction, BudgetSite] = {}
    for site in reversed(sites):
        user = priced.get(users[site.instruction]) if site.instruction in users else None
        alone = run_cost(site.instruction)
        shares = user is not None and user.exposure / user.step >= site.exposure / alone
        priced[site.instruction] = replace(site, step=alone) if shares else site
    return [priced[site.instruction] for site in sites]


def _columns(sites: Sequence[BudgetSite]) -> tuple[Vector, Vector, Vector, Vector]:
    """Executions, rates, exposures, and the time that one more run and its comparison take in all."""
    executions = np.array([site.executions for site in sites], float)
    step = np.array([site.step for site in sites], float)
    rates, exposures = (np.array(column, float) for column in ([s.rate for s in sites], [s.exposure for s in sites]))
    return executions, rates, exposures, executions * step


def problem_of(sites: Sequence[BudgetSite], voter_rate: float, budget: float) -> AllocationProblem:
    executions, rates, exposures, step = _columns(sites)
    costs, risks = [np.zeros(len(sites))], [exposures]
    for voter in VOTERS:
        statistics = staged_statistics(voter, rates)
        costs.append(step * (statistics.runs - 1 + _STAGE_COST * voter.n))
        risks.append(exposures / rates * statistics.failure + executions * voter_rate)
    return AllocationProblem(np.stack(costs, axis=1), np.stack(risks, axis=1), budget)


def choose(sites: Sequence[BudgetSite], problem: AllocationProblem) -> Choice:
    """For each site 0, or 1 more than its voter's place in VOTERS. The program's 2t + 1 copies become 1-2t.1."""
    _, rates, exposures, step = _columns(sites)
    levels = np.ceil(geometric_program(step, exposures, rates, problem.budget)).astype(np.intp)
    majorities = np.array([0, *(1 + index for index, voter in enumerate(VOTERS) if voter.n == 1)])
    return allocate(problem, majorities[np.minimum(levels, len(majorities) - 1)])


def _share(voters: Mapping[Instruction, Staged], fused: Mapping[Instruction, Instruction]) -> _Votes:
    roots = {instruction for instruction in voters if instruction not in fused}
    blocks = {root.block for root in roots}
    return _Votes(voters, fused, frozenset(root for block in blocks for root in deferrable(block, roots)))


def _certify(sites: Sequence[BudgetSite], votes: _Votes, voter_rate: float) -> _Totals:
    """The risk and cost of what will be emitted. A run of a tree is wrong if any of its instructions is."""
    voters, fused = votes.voters, votes.fused
    risks, cost = [site.exposure for site in sites if site.instruction not in voters], 0.0
    trees: dict[Instruction, list[BudgetSite]] = {}
    for site in sites:
        if (root := site.instruction) in voters:
            while root in fused:
                root = fused[root]
            trees.setdefault(root, []).append(site)
    for voter in VOTERS:
        group = [tree for root, tree in trees.items() if voters[root] == voter]
        rates = np.array([min(sum(site.rate for site in tree), 1.0) for tree in group], float)
        statistics = staged_statistics(voter, rates)
        for tree, failure, runs in zip(group, statistics.failure.tolist(), statistics.runs.tolist(), strict=True):
            last = tree[-1]
            risks.append(last.executions * (failure * (1.0 if tree[1:] else last.susceptibility) + voter_rate))
            comparison = comparison_cost(last.instruction) / (2 if last.instruction in votes.deferred else 1)
            each_run = comparison + sum(run_cost(site.instruction) for site in tree)
            cost += last.executions * (runs - 1) * each_run
    return _Totals(math.fsum(risks), cost)


def _decided(function: Function, plan: Plan, votes: _Votes) -> Plan:
    voters = votes.voters
    default = NONE if plan.default is UNDECIDED else plan.default
    exceptions: dict[Value, Policy] = {}
    for item in function.instructions():
        policy = staged(voters[item].m, voters[item].n) if item in voters else plan.policy(item)
        policy = NONE if policy is UNDECIDED else policy
        if policy is not default:
            exceptions[item] = policy
    return Plan(
        default, exceptions, frozenset(exceptions.keys() & votes.fused.keys()), votes.deferred.intersection(exceptions)
    )


def _rounded_up(probability: float) -> str:
    """To three digits, so that what is printed is still a bound."""
    with localcontext(prec=3, rounding=ROUND_CEILING):
        return f"{float(+Decimal(probability)):.3g}"
