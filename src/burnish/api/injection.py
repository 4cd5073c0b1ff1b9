"""Fault-injection campaigns, on native programs and on firmware."""

import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from burnish.errors import InputError, Position
from burnish.inject import campaign
from burnish.inject.binary import Binaries, Binary
from burnish.inject.experiment import Board, CodeScope, Command, Experiment, program_environment
from burnish.inject.faults import named_targets
from burnish.inject.gain import Gain, TargetGain, compare, compare_targets
from burnish.inject.record import Campaign
from burnish.inject.summary import InjectionSummary, TrialFinding, place_trials, summarise_campaign
from burnish.inject.trials import DEFAULT_TRIALS, Trial
from burnish.workers import Resources


@dataclass(frozen=True)
class Injection:
    #: One of each for every program.
    campaigns: list[Campaign]
    summaries: list[InjectionSummary]
    #: Of the second program over the first: in all, and for each kind of location.
    gain: Gain | None = None
    target_gains: Sequence[TargetGain] = ()


@dataclass(frozen=True)
class Replay:
    trial: Trial
    finding: TrialFinding
    stdout: bytes


def experiment(
    program: Path | str,
    arguments: Sequence[str] = (),
    *,
    targets: Iterable[str] = ("registers",),
    functions: Sequence[str] = (),
    own_code: bool = False,
    stdin: Path | None = None,
    default_stdin: Path | None = None,
    environment: Sequence[str] = (),
    seed: int = 0,
    board: Board | None = None,
) -> Experiment:
    """What to run and where to flip. `program` is a file, or else a command on the PATH.

    `board` is for firmware. `default_stdin` stands in for `stdin` if the program is native.
    """
    path = str((Path(program) if Path(program).exists() else Path(shutil.which(program) or program)).absolute())
    scope, chosen = CodeScope(tuple(functions), own_code), named_targets(targets)
    if Binary(path).is_firmware:
        if arguments or stdin or environment or own_code:
            raise InputError("firmware takes no arguments, --stdin, --env or --own-code", Position(path))
        return Experiment(Command(path, directory="/"), scope, chosen, seed, board or Board())
    if board not in (None, Board()):
        raise InputError("this is a native program, so it has no board to describe", Position(path))
    stdin = stdin or default_stdin
    command = Command(
        path, tuple(arguments), str(stdin.absolute()) if stdin else None, program_environment(environment)
    )
    return Experiment(command, scope, chosen, seed)


def inject(
    *experiments: Experiment,
    trials: int = DEFAULT_TRIALS,
    width: float | None = None,
    prune: bool = True,
    record: Path | None = None,
    resumable: bool = False,
    resources: Resources = Resources(),
) -> Injection:
    """Run a campaign on one program, or compare two: the plain one first.

    With `width`, each program gets as many trials as make the interval of its rate of corruption that narrow.
    Trials are appended to `record`, and those that it already holds are not run again. With `resumable` and no
    `record`, one is kept in the user's cache until the campaign is complete.
    """
    if len(experiments) not in (1, 2):
        raise InputError("name one program, or two to compare; the program's own arguments follow `--`")
    sampling = campaign.Sampling(trials, width, prune)
    planned = campaign.plan(experiments, resources.timeout)
    scratch = campaign.scratch_record(planned, sampling) if resumable and record is None else None
    campaigns = campaign.run_campaigns(planned, sampling, record or scratch, resources)
    summaries = list(map(summarise_campaign, campaigns))
    if scratch:
        scratch.unlink(missing_ok=True)
    if len(campaigns) == 1:
        return Injection(campaigns, summaries)
    return Injection(campaigns, summaries, compare(*campaigns), compare_targets(*campaigns))


def replay_trial(source: Path | Sequence[Experiment], number: int, timeout: float | None = None) -> list[Replay]:
    """Run one trial again, on each program of a record or on each experiment."""
    replays = campaign.replay(source, number, timeout)
    return [Replay(trial, place_trials([trial], Binaries())[0], stdout) for trial, stdout in replays]
