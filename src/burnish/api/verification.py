"""`burnish verify`, called from Python: does the target refine the source?"""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from burnish.errors import InputError
from burnish.inputs import Sources, find_units
from burnish.verify.frontend.batch import Request, verify_files
from burnish.verify.frontend.c.preconditions import Assumed
from burnish.verify.frontend.files import find_files
from burnish.verify.verdict import Assumptions, Verification
from burnish.workers import Resources


def verify(
    sources: Sources,
    *,
    assumptions: Assumptions | None = None,
    functions: Sequence[str] = (),
    equivalent: bool = False,
    assume: Sequence[str] = (),
    pair: tuple[str, str] | None = None,
    resources: Resources = Resources(),
    on_note: Callable[[str], None] = lambda note: None,
) -> Iterator[Verification | InputError]:
    """A verdict on each symbol of a source and a target, of one file with `src` and `tgt`, or below a folder.

    In a folder, a file that cannot be read gives its error and the others go on. With `equivalent`, the source must
    refine the target too. `on_note` is told of a `srcX` that has no `tgtX`. Two folders are two versions of a C
    project, of which only what has changed gets a verdict. Each of `assume` is a precondition, as `f: n > 0`.
    In one file, `pair` names the source and the target.
    """
    request = Request(assumptions or Assumptions(), functions, equivalent, list(map(Assumed.parse, assume)))
    if not pair and len(sources.files) == 2 and all(Path(each).is_dir() for each in sources.files):
        from burnish.verify.frontend.history import verify_folders

        return iter(verify_folders(sources, request, resources))
    return verify_files(find_files(sources, pair), request, resources, on_note)


def verify_git(
    old: str,
    new: str | None = None,
    sources: Sources | None = None,
    *,
    assumptions: Assumptions | None = None,
    functions: Sequence[str] = (),
    equivalent: bool = False,
    assume: Sequence[str] = (),
    resources: Resources = Resources(),
) -> Iterator[Verification | InputError]:
    """A verdict on all that has changed from one revision to another, or to the working tree. Refutations come first.

    The repository is that of the current folder. If `sources` has files or folders, only changes there count.
    """
    from burnish.verify.frontend.history import verify_revisions

    request = Request(assumptions or Assumptions(), functions, equivalent, list(map(Assumed.parse, assume)))
    return iter(verify_revisions(old, new, sources or Sources(), request, resources))


def verify_pipeline(
    sources: Sources,
    level: str = "O2",
    *,
    assumptions: Assumptions | None = None,
    functions: Sequence[str] = (),
    resources: Resources = Resources(),
) -> Iterator[Verification]:
    """For each function of each C or C++ file, the verdict on every pass of LLVM's pipeline that changes it."""
    from burnish.verify.frontend import pipeline

    for unit in find_units(sources):
        yield from pipeline.verify_pipeline(unit, level, assumptions or Assumptions(), resources, functions)


def verify_passes(
    sources: Sources,
    passes: str | None,
    *,
    opt: str | None = None,
    assumptions: Assumptions | None = None,
    functions: Sequence[str] = (),
    resources: Resources = Resources(),
) -> Iterator[Verification]:
    """The same for a pipeline in the syntax of `opt`, on IR too. None takes each file's RUN lines.

    The bundled LLVM runs the passes, unless `opt` names another.
    """
    from burnish.verify.frontend import pipeline

    for unit in find_units(sources):
        yield from pipeline.verify_passes(unit, passes, opt, assumptions or Assumptions(), resources, functions)
