"""`burnish report`: every finding, on the source."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from burnish import api
from burnish.cli.options import JsonFlag, SourceOptions
from burnish.cli.output import Output
from burnish.errors import InputError, Position
from burnish.files import check_destination, write_atomically
from burnish.inputs import SUFFIXES

_Destination = Annotated[Path | None, Parameter(allow_leading_hyphen=True)]


def report(
    *files: Path,
    output: Annotated[_Destination, Parameter(name=("--output", "-o"))] = None,
    sarif: _Destination = None,
    profile: Path | None = None,
    since: str | None = None,
    faults: bool = False,
    source: SourceOptions = SourceOptions(),
    timeout: float | None = None,
    jobs: Annotated[int | None, Parameter(name=("--jobs", "-j"))] = None,
    cluster: str | None = None,
    json: JsonFlag = False,
) -> None:
    """Run every analysis and pass, print the ten findings most worth acting on, and write all on one page.

    Parameters
    ----------
    files
        C, LLVM IR or bitcode.
    output
        Where the HTML page goes; - is standard output.
    sarif
        Where the findings go as SARIF 2.1.0.
    profile
        A profile from -fburnish-profile-generate, to use in place of estimates.
    since
        A git revision. Show only what is new since then.
    faults
        Also show where bit flips do most harm. A hardened build does so anyway.
    timeout
        Seconds of CPU time for each analysis; by default 60.
    jobs
        Local processes; by default one for each core.
    cluster
        The address of a Dask scheduler to work on. Its workers need the files, under the same paths.
    """
    writers = [(path, write) for path, write in ((output, api.to_html), (sarif, api.to_sarif)) if path]
    destinations = [path for path, _ in writers]
    _check(destinations, json)
    with Output(json) as shown:
        resources = api.Resources(jobs=jobs, timeout=timeout, cluster=cluster, progress=shown.progress)
        found = api.report(source.sources(files), profile=profile, resources=resources, faults=faults, since=since)
        for path, write in writers:
            write_atomically(path, write(found))
        if json:
            shown.emit_all([*found.findings, *found.omissions])
            return
        for pick in found.top:
            entry = (
                replace(pick.finding, message=f"{pick.finding.message}. {pick.advice}") if pick.advice else pick.finding
            )
            (shown.note if Path("-") in destinations else shown.emit)(entry)
        if not found.top:
            shown.note(f"nothing stands out among {len(found.findings):,} {'new ' * bool(since)}findings")
        for omission in found.omissions:
            shown.note(omission)


def _check(destinations: list[Path], json: bool) -> None:
    """Before the work, which may take minutes."""
    if len({path.resolve() for path in destinations}) < len(destinations) or (json and Path("-") in destinations):
        raise InputError("two of -o, --sarif and --json would write to the same place")
    for path in destinations:
        if path.suffix in (*SUFFIXES, ".h"):
            raise InputError("this is the name of a source file, which the report would replace", Position(str(path)))
        check_destination(path)
