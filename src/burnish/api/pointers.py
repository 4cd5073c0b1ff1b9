"""`burnish analyze pointers`, called from Python."""

from collections.abc import Iterator
from pathlib import Path

from burnish.analysis.loop_dependence.parallel import Parallelism, parallel_loops
from burnish.analysis.pointers.accuracy import check
from burnish.analysis.pointers.analysis import PointsTo
from burnish.analysis.pointers.findings import PointerTargets, Reporter
from burnish.analysis.pointers.program import FRONT_END
from burnish.findings import Finding
from burnish.inputs import Sources, load
from burnish.profile.format import Profile


def points_to(sources: Sources, *, profile: Path | None = None) -> PointsTo:
    """Analyse these files as one program. A profile gives the frequencies of branches and calls."""
    counts = Profile.read(profile) if profile else None
    return PointsTo([loaded.module for loaded in load(sources, FRONT_END)], counts)


def analyze_pointers(analysis: PointsTo) -> Iterator[PointerTargets]:
    """Where each dereference goes."""
    return Reporter(analysis).findings()


def check_pointers(analysis: PointsTo, profile: Path) -> Iterator[Finding]:
    """Compare the predictions with the objects that a run reached. The last finding is the `Accuracy`."""
    return check(analysis, Profile.read(profile))


def analyze_parallelism(analysis: PointsTo) -> Iterator[Parallelism]:
    """For each loop, the chance that its iterations depend on each other, and the causes."""
    return parallel_loops(analysis)
