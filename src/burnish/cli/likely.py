"""`burnish analyze likely`: what nearly always holds, by fuzzy data-flow analysis."""

from pathlib import Path

from burnish import api
from burnish.analysis.fuzzy.logic import TNorm
from burnish.cli.options import JsonFlag, SourceOptions, WorkOptions
from burnish.cli.output import Output
from burnish.cli.status import Status
from burnish.findings import Severity


def likely(
    *files: Path,
    profile: Path | None = None,
    norm: TNorm = TNorm.MINIMUM,
    source: SourceOptions = SourceOptions(),
    work: WorkOptions = WorkOptions(),
    json: JsonFlag = False,
) -> Status | None:
    """Find what nearly always holds: repeated results, likely constants, shapes of linked structures, and aliases.

    Parameters
    ----------
    files
        C, LLVM IR or bitcode.
    profile
        A profile from -fburnish-profile-generate, to use in place of estimates.
    norm
        What AND means for degrees.
    """
    status = None
    with Output(json) as output:
        resources = work.resources(output.progress)
        for finding in api.analyze_likely(source.sources(files), profile=profile, norm=norm, resources=resources):
            (output.note if finding.severity is Severity.WARNING else output.emit)(finding)
            if isinstance(finding, api.Unfinished):
                status = Status.UNDECIDED
    return status
