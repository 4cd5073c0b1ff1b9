"""`burnish verify`, called from Python: does the target refine the source?"""

from collections.abc import Callable, Iterator, Sequence

from burnish.errors import InputError
from burnish.inputs import Sources, find_units
from burnish.verify.frontend.batch import verify_files
from burnish.verify.frontend.files import find_files
from burnish.verify.verdict import Assumptions, Verification
from burnish.workers import Resources


def verify(
    sources: Sources,
    *,
    assumptions: Assumptions | None = None,
    functions: Sequence[str] = (),
    equivalent: bool = False,
    resources: Resources = Resources(),
    on_note: Callable[[str], None] = lambda note: None,
) -> Iterator[Verification | InputError]:
    """A verdict on each symbol of a source and a target, of one file with `src` and `tgt`, or below a folder.

    In a folder, a file that cannot be read gives its error and the others go on. With `equivalent`, the source must
    refine the target too. `on_note` is told of a `srcX` that has no `tgtX`.
    """
    return verify_files(find_files(sources), assumptions or Assumptions(), resources, functions, equivalent, on_note)


def verify_pipeline(
    sources: Sources,
    level: str = "O2",
    *,
    assumptions: Assumptions | None = None,
    functions: Sequence[str] = (),
    resources: Resources = Resources(),
) -> Iterator[Verification]:
    """For each function of each C file, the verdict on every pass of LLVM's pipeline that changes it."""
    from burnish.verify.frontend import pipeline

    for unit in find_units(sources):
        yield from pipeline.verify_pipeline(unit, level, assumptions or Assumptions(), resources, functions)
