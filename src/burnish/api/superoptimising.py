"""The search for cheaper equivalents of a program's integer code."""

from collections.abc import Iterator
from dataclasses import replace

from burnish import inputs
from burnish.errors import InputError, Position
from burnish.ir.model import Function
from burnish.options import DEFAULT_SUPEROPT_SECONDS
from burnish.passes.superopt_command import Superoptimised as Superoptimised
from burnish.passes.superopt_command import apply_results, prepare
from burnish.superopt.cost_model import CostModel, Objective
from burnish.superopt.egraph import NEEDS_EGGLOG, has_egglog
from burnish.superopt.job import search_in_workers
from burnish.superopt.machine import retargeted
from burnish.superopt.problem import Method
from burnish.workers import Resources


def superoptimise(
    sources: inputs.Sources,
    *,
    function: str | None = None,
    search: Method | None = None,
    objective: Objective | None = None,
    target: str | None = None,
    cpu: str | None = None,
    with_rules: bool = False,
    resources: Resources = Resources(),
) -> Iterator[Superoptimised]:
    """Search each function, or the named one, for `resources.timeout` CPU seconds, and make the proved changes.

    By default bit loops become closed forms first, the three searches cooperate, and the function's own attributes
    give the machine and the objective. Without the extra `egraph`, the other two searches run.
    """
    if search == Method.EGRAPH and not has_egglog():
        raise InputError(NEEDS_EGGLOG)
    items = []
    for loaded, chosen in _functions(sources, function):
        model = retargeted(CostModel.of(chosen), target, cpu)
        model = replace(model, objective=objective or model.objective)
        items.append(prepare(loaded, chosen, model, closes_loops=search is None))
    problems = ([fragment.problem for fragment in item.fragments] for item in items)
    searched = search_in_workers(problems, resources.timeout or DEFAULT_SUPEROPT_SECONDS, search, with_rules, resources)
    for item, (results, seconds) in zip(items, searched, strict=True):
        yield apply_results(item, results, seconds)


def _functions(sources: inputs.Sources, name: str | None) -> list[tuple[inputs.Loaded, Function]]:
    files = inputs.load(sources, inputs.OPTIMISED)
    functions = [(each, f) for each in files for f in each.module.definitions() if name in (None, f.name)]
    if not functions:
        position = Position(str(files[0].path)) if len(files) == 1 else None
        raise InputError(f"no function called '{name}' is defined" if name else "no function is defined", position)
    return functions
