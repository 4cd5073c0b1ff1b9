"""`burnish analyze faults`, called from Python."""

from collections.abc import Collection, Sequence

from burnish import inputs
from burnish.analysis.faults.driver import FaultModel
from burnish.analysis.faults.findings import FaultSite
from burnish.analysis.faults.jobs import analyse_files
from burnish.api.opt import optimise
from burnish.gc_tuning import collecting_seldom
from burnish.options import split_flags
from burnish.toolchain import llvm
from burnish.workers import Resources


@collecting_seldom()
def analyze_faults(
    sources: inputs.Sources,
    model: FaultModel | None = None,
    *,
    functions: Collection[str] = (),
    resources: Resources = Resources(),
) -> list[FaultSite]:
    """What flips can do in each instruction with a result, the most dangerous first.

    `resources.timeout` is the solver's CPU time for each function. Sites that it does not reach keep a cheaper bound.
    """
    units = inputs.find_units(sources)
    paths = [unit.path for unit in units]
    return analyse_files(paths, _texts(sources, units), model or FaultModel(), functions, resources)


def _texts(sources: inputs.Sources, units: Sequence[inputs.Unit]) -> list[str]:
    """With a hardening flag, the code is what `burnish cc` would make of it."""
    if not split_flags(sources.cflags)[0].hardens:
        return inputs.read_texts(units, inputs.SSA_KEEPING_IR, sources.jobs)
    hardened = (optimise(unit.path, cflags=sources.cflags, database=sources.database).ir for unit in units)
    return [llvm.canonicalise(text) for text in hardened]
