'''The options that commands share. A command takes each group as one keyword parameter:

def growth(*files: Path, source: SourceOptions = SourceOptions(), json: JsonFlag = False) -> None:
    """Bound the growth of each function's result."""
    with Output(json) as output:
        output.emit_all(api.analyze_growth(source.sources(files)))
'''

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from burnish.errors import InputError
from burnish.workers import Progress, Resources

if TYPE_CHECKING:
    from burnish.inputs import Sources

JsonFlag = Annotated[bool, Parameter(name="--json", show_default=False, help="Print one JSON object a line.")]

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

    def sources(self, files: Sequence[Path]) -> "Sources":
        from burnish.inputs import Sources

        try:
            cflags = tuple(flag for group in self.cflags for flag in shlex.split(group))
        except ValueError as error:
            raise InputError(f"cannot split --cflags into words: {error}") from None
        return Sources(tuple(files), cflags, self.database)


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
