"""Does the target refine the source?"""

from collections.abc import Iterator, Sequence

from burnish.errors import InputError
from burnish.inputs import Sources
from burnish.verify.batch import verify_files
from burnish.verify.pairs import find_files
from burnish.verify.verdict import Assumptions, Verification
from burnish.workers import Resources


def verify(
    sources: Sources,
    resources: Resources = Resources(),
    *,
    assumptions: Assumptions | None = None,
    functions: Sequence[str] = (),
) -> Iterator[Verification | InputError]:
    """A verdict on each function of a source and a target, of one file with `src` and `tgt`, or below a folder.

    In a folder, a file that cannot be read gives its error and the others go on.
    """
    return verify_files(find_files(sources), assumptions or Assumptions(), resources, functions)
