"""`burnish refine`: update a profile's likelihoods from a running program."""

import sys
from pathlib import Path

from burnish import api
from burnish.cli.options import JsonFlag, ProgramArguments, SourceOptions
from burnish.cli.output import Output
from burnish.options import DEFAULT_PROFILE


def refine(
    *files: Path,
    profile: Path = DEFAULT_PROFILE,
    interval: float = 0.1,
    timeout: float | None = None,
    source: SourceOptions = SourceOptions(),
    json: JsonFlag = False,
    arguments: ProgramArguments = (),
) -> None:
    """Learn what is likely now from a running program, and save it in its profile. Words after -- start the program.

    Parameters
    ----------
    files
        The sources from which it was built with -fburnish-profile-generate.
    profile
        The profile that it adds to.
    interval
        Seconds between two samples.
    timeout
        Seconds after which to stop. Otherwise the program's end or Ctrl-C does.
    """
    with Output(json) as output:
        refined = api.refine(
            source.sources(files),
            arguments,
            profile=profile,
            interval=interval,
            timeout=timeout,
            stdout=sys.__stderr__ if json else None,
        )
        output.emit_all(refined.findings)
        if refined.status:
            output.note(f"the program ended with status {refined.status}")
        output.note(f"saved in {profile}; the next build uses it with -fburnish-profile-use={profile}")
