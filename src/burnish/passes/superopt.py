"""`-fsuperopt`: searches a file's hottest integer code for cheaper equivalents, for as many seconds as it is given.

What a search bounded by time finds depends on the machine's speed. `-fsuperopt-rules=FILE` saves it as rules, which
`-fburnish-rules=FILE` applies in later builds, always alike.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from burnish.analysis.block_frequency import Frequencies, call_frequencies
from burnish.findings import Remark
from burnish.ir.cfg import CFG
from burnish.ir.debuginfo import position
from burnish.ir.model import Function
from burnish.ir.module import Module
from burnish.pass_manager import Context, Proposal, Revision, TrackedFunction
from burnish.rules.printer import print_expression
from burnish.rules.rewriting import ExpressionChange, carried_over, independent, rewrite
from burnish.rules.saving import add_rules
from burnish.semantics.expressions import Expr, Input
from burnish.superopt.cost_model import CostModel
from burnish.superopt.harvest import Fragment, harvest
from burnish.superopt.job import search_in_workers
from burnish.superopt.problem import Method, Problem, SearchResult
from burnish.workers import Resources

#: For each query of the checker's. The search has proved the same within its time, so this is only a backstop.
_CHECKER_WORK = 1 << 30

_searched: WeakKeyDictionary[Module, Mapping[Problem, SearchResult]] = WeakKeyDictionary()


@dataclass(frozen=True, kw_only=True)
class Rewritten(Remark):
    """One fragment that was made cheaper. Costs are in `unit`: the model's, and those of LLVM's machine code."""

    source: str
    replacement: str
    search: Method
    #: The time spent on the fragment until this was proved.
    seconds: float
    unit: str
    cost_before: float
    cost_after: float
    machine_before: float | None
    machine_after: float | None


def run(function: Function, context: Context) -> Iterator[Proposal | Remark]:
    if context.module not in _searched:
        _searched[context.module] = _search_module(context)
    fragments = harvest(Frequencies(CFG(function)), CostModel.of(function), is_for_build=True)
    yield from improve(fragments, _searched[context.module], function, context)


def _search_module(context: Context) -> Mapping[Problem, SearchResult]:
    seconds, saved = context.options.superopt_seconds, context.options.superopt_rules
    assert seconds is not None
    frequencies = {function: Frequencies(CFG(function)) for function in context.module.definitions()}
    heat: Counter[Problem] = Counter()
    for function, calls in call_frequencies(frequencies).items():
        for fragment in harvest(frequencies[function], CostModel.of(function), is_for_build=True):
            heat[fragment.problem] += round(1000 * calls * fragment.heat)
    hottest_first = [problem for problem, _ in heat.most_common()]
    [(results, _)] = search_in_workers([hottest_first], seconds, None, saved is not None, Resources(jobs=1))
    if saved:
        add_rules(saved, (result.rule for result in results.values() if result.rule))
    return results


def improve(
    fragments: Sequence[Fragment], results: Mapping[Problem, SearchResult], function: Function, context: Context
) -> Iterator[Proposal]:
    """Propose what was found for the function's fragments. Users go first, while what they rest on is still there."""
    cfg = CFG(function)
    pending: dict[ExpressionChange, Remark] = {}
    for fragment in sorted(fragments, key=lambda each: (-cfg.rank[each.root.block], -cfg.index[each.root])):
        if (result := results.get(fragment.problem)) and result.discovery:
            pending[fragment.change(result.discovery.replacement)] = _remark(fragment, result)
    tracked = TrackedFunction(function, context)
    while pending:
        changes = independent(pending)
        step = rewrite(tracked.function, changes, _CHECKER_WORK)
        if (yield from tracked.propose(Revision([step]), [pending.pop(change) for change in changes])):
            pending = {new: pending[old] for old, new in carried_over(pending, step).items()}


def spelled(expression: Expr, fragment: Fragment) -> str:
    """With the IR's names for its inputs."""
    named = ((node, value) for node, value in fragment.values.items() if getattr(value, "name", ""))
    return print_expression(expression, {node: repr(value) for node, value in named if isinstance(node, Input)})


def _remark(fragment: Fragment, result: SearchResult) -> Rewritten:
    assert result.discovery is not None
    problem, discovery, machine = fragment.problem, result.discovery, result.discovery.machine
    model = problem.model
    source, replacement = (spelled(each, fragment) for each in (problem.goal.source, discovery.replacement))
    before, after = (model.spell(problem.cost(each)) for each in (problem.goal.source, discovery.replacement))
    return Rewritten(
        position=position(fragment.root),
        function=fragment.root.block.function.name,
        message=f"{source} is now {replacement}, at {after:g} {model.unit} instead of {before:g}",
        pass_name="superopt",
        applied=True,
        source=source,
        replacement=replacement,
        search=discovery.method,
        seconds=round(discovery.seconds, 3),
        unit=model.unit,
        cost_before=before,
        cost_after=after,
        machine_before=model.spell(machine.before) if machine else None,
        machine_after=model.spell(machine.after) if machine else None,
    )
