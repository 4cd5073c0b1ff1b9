'''The options that commands share. A command takes each group as one keyword parameter:

def growth(*files: Path, source: SourceOptions = SourceOptions(), json: JsonFlag = False) -> None:
    """Bound the growth of each function's result."""
    with Output(json) as output:
        output.emit_all(api.analyze_growth(source.sources(files)))
'''

import shlex
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from burnish.errors import InputError
from burnish.workers import Progress, Resources
from burnish.workers.cpu_timeout import cpu_timeout

if TYPE_CHECKING:
    from burnish.inputs import Sources

JsonFlag = Annotated[bool, Parameter(name="--json", show_default=False, help="Print one JSON object a line.")]

#: An option that may be repeated.
Words = Annotated[tuple[str, ...], Parameter(json_list=False, show_default=False)]

#: What follows `--`, for the user's program.
ProgramArguments = Annotated[tuple[str, ...], Parameter(parse=False)]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class SourceOptions:
    cflags: Annotated[
        tuple[str, ...],
        Parameter(allow_leading_hyphen=True, json_list=False, show_default=False, help="Flags for compiling C files."),
    ] = ()
    database: Annotated[
        Path | None,
        Parameter(name="-p", help="A compile_commands.json or its folder. With no files, all of its C files are read."),
    ] = None

    def sources(self, files: Sequence[Path], jobs: int | None = None) -> "Sources":
        from burnish.inputs import Sources

        try:
            cflags = tuple(flag for group in self.cflags for flag in shlex.split(group))
        except ValueError as error:
            raise InputError(f"cannot split --cflags into words: {error}") from None
        return Sources(tuple(files), cflags, self.database, jobs)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class ProgramOptions:
    """For an analysis that follows calls through all files, so that the whole program is its one item."""

    timeout: Annotated[float | None, Parameter(help="Seconds of CPU time allowed for the whole analysis.")] = None
    jobs: Annotated[
        int | None, Parameter(name=("--jobs", "-j"), help="Files read at once; by default one for each core.")
    ] = None

    def limit(self) -> AbstractContextManager[None]:
        """Running out of time ends the command with status 3. What it has printed by then stands."""
        seconds = Resources(jobs=self.jobs, timeout=self.timeout).timeout
        return nullcontext() if seconds is None else cpu_timeout(seconds)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class WorkOptions:
    timeout: Annotated[float | None, Parameter(help="Seconds allowed for each item.")] = None
    jobs: Annotated[
        int | None, Parameter(name=("--jobs", "-j"), help="Local processes; by default one for each core.")
    ] = None
    cluster: Annotated[str | None, Parameter(help="The address of a Dask scheduler to work on.")] = None

    def resources(self, progress: Progress | None = None, *, default_timeout: float | None = None) -> Resources:
        timeout = default_timeout if self.timeout is None else self.timeout
        return Resources(jobs=self.jobs, timeout=timeout, cluster=self.cluster, progress=progress)
