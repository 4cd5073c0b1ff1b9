"""What `burnish superopt` does to each function before and after the search, and what it reports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar

from burnish import inputs
from burnish.analysis.block_frequency import Frequencies
from burnish.errors import Position
from burnish.findings import Finding, Remark, Severity
from burnish.ir.cfg import CFG
from burnish.ir.debuginfo import function_position
from burnish.ir.model import Function
from burnish.ir.types import VectorType
from burnish.options import Options
from burnish.pass_manager import Context, run_passes
from burnish.passes.closed_forms import driver
from burnish.passes.superopt import Rewritten, improve, spelled
from burnish.rules.model import Rule
from burnish.superopt.cost_model import CostModel
from burnish.superopt.harvest import Fragment, harvest
from burnish.superopt.problem import Problem, SearchResult

_NOTHING_TO_SEARCH = "nothing to search: it has no integer code beyond lone instructions of one cycle"


@dataclass(frozen=True, kw_only=True)
class Superoptimised(Finding):
    """What the search made of one function. Costs are those of its fragments, each counted once, in `unit`."""

    kind: ClassVar[str] = "superopt"

    improved: bool
    fragments: int
    unit: str
    cost_before: float
    cost_after: float
    #: Whether each fragment is now known to be the cheapest among the programs that were searched.
    optimal: bool
    #: How far the searches got on the hottest fragment that is not known to be optimal, or else on the hottest.
    searched: tuple[str, ...]
    #: Cheaper candidates that passed every test, but that the solver could not decide in time.
    unproved: tuple[str, ...]
    rewrites: tuple[Remark, ...]
    seconds: float
    #: The discoveries as rules, if those were asked for.
    rules: tuple[Rule, ...] = field(repr=False)
    #: The function's module, with all replacements that have been reported so far.
    loaded: inputs.Loaded = field(repr=False)

    def __str__(self) -> str:
        lines = [super().__str__(), *(f"  {line}" for rewrite in self.rewrites for line in _explain(rewrite))]
        lines += [f"  passed every test, but was not proved in time: {candidate}" for candidate in self.unproved]
        if self.optimal and self.searched:
            lines.append(f"  optimal among {self.searched[0]}")
        elif self.searched:
            lines.append(f"  not known to be optimal; searched {'; '.join(self.searched)}")
        return "\n".join(lines)


def _explain(rewrite: Remark) -> list[str]:
    if not isinstance(rewrite, Rewritten) or not rewrite.applied:
        return [rewrite.message]
    machine = "its machine code was not checked"
    if rewrite.machine_before is not None:
        machine = f"machine code: {rewrite.machine_before:g} -> {rewrite.machine_after:g} {rewrite.unit}"
    line = f"line {rewrite.position.line}: " if rewrite.position.line else ""
    found = f"found by {rewrite.search} and proved in {rewrite.seconds:.2f} s; {machine}"
    return [f"{line}{rewrite.source}", f"  -> {rewrite.replacement}", f"  {found}"]


@dataclass(frozen=True)
class Harvested:
    """A function that is ready for the search."""

    loaded: inputs.Loaded
    function: Function
    model: CostModel
    #: On the bit loops that became straight code before the search.
    closed_forms: Sequence[Remark]
    fragments: Sequence[Fragment]


def prepare(loaded: inputs.Loaded, function: Function, model: CostModel, closes_loops: bool) -> Harvested:
    context = Context(loaded.module, Options())
    passes = [driver.run] if closes_loops and _has_loops(function) else []
    closed_forms = run_passes(context, passes, [function]).remarks
    function = context.latest(function)
    return Harvested(loaded, function, model, closed_forms, harvest(Frequencies(CFG(function)), model))


def _has_loops(function: Function) -> bool:
    """Or what the vectoriser has left of one. Straight scalar code is better searched whole."""
    return bool(CFG(function).loops) or any(isinstance(item.type, VectorType) for item in function.instructions())


def apply_results(item: Harvested, results: Mapping[Problem, SearchResult], seconds: float) -> Superoptimised:
    context, model = Context(item.loaded.module, Options()), item.model
    remarks = run_passes(context, [partial(improve, item.fragments, results)], [item.function]).remarks
    made = [remark for remark in remarks if isinstance(remark, Rewritten) and remark.applied]
    own = [results.get(fragment.problem, SearchResult()) for fragment in item.fragments]
    before = model.spell(sum(each.problem.cost(each.problem.goal.source) for each in item.fragments))
    after = before - sum(rewrite.cost_before - rewrite.cost_after for rewrite in made)
    message = f"{before:g} -> {after:g} {model.unit}" if made else f"nothing cheaper than {before:g} {model.unit} found"
    is_closed = any(remark.applied for remark in item.closed_forms)
    summary = ["a loop is now straight code"] * is_closed + [message if own else _NOTHING_TO_SEARCH]
    return Superoptimised(
        position=_placed(function_position(item.function), item),
        function=item.function.name,
        message=f"{item.function!r}: {'; '.join(summary)}",
        severity=Severity.REMARK if made or is_closed else Severity.NOTE,
        improved=bool(made) or is_closed,
        fragments=len(own),
        unit=model.unit,
        cost_before=before,
        cost_after=after,
        optimal=bool(own) and all(result.optimal for result in own) and len(made) == len(remarks),
        searched=min(own, key=lambda result: result.optimal, default=SearchResult()).searched,
        unproved=tuple(spelled(r.unproved, each) for each, r in zip(item.fragments, own, strict=True) if r.unproved),
        rewrites=tuple(
            replace(remark, position=_placed(remark.position, item)) for remark in (*item.closed_forms, *remarks)
        ),
        seconds=round(seconds, 3),
        rules=tuple(result.rule for result in own if result.rule),
        loaded=item.loaded,
    )


def _placed(position: Position, item: Harvested) -> Position:
    """IR without debug information has no place but its own file."""
    return position if position.line else Position(str(item.loaded.path))
