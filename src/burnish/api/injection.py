"""Fault-injection campaigns: on native programs, and on the IR values of a program given as source."""

import os
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING

from burnish.errors import InputError, Position
from burnish.inject import campaign
from burnish.inject.faults import MEMORY, REGISTERS, Target
from burnish.inject.golden_run import Scope
from burnish.inject.record import Campaign, read_record
from burnish.inject.sandbox import Program
from burnish.inject.summary import Gain, Strike, Summary, compare, outcome_text, place_trials, summarise
from burnish.inject.trials import Experiment, Trial
from burnish.workers import Progress, Resources

if TYPE_CHECKING:
    from burnish.inject.instrument import Site
    from burnish.inject.sites import SiteInjector, SiteResult

DEFAULT_TRIALS = 2000
TARGET_NAMES = {"registers": REGISTERS, "memory": MEMORY, "none": (), **{each.value: (each,) for each in Target}}


@dataclass(frozen=True)
class Injection:
    #: One of each for every program.
    campaigns: list[Campaign]
    summaries: list[Summary]
    #: Of the second program over the first.
    gain: Gain | None


@dataclass(frozen=True)
class Replay:
    trial: Trial
    strike: Strike
    stdout: bytes


def experiment(
    program: Path | str,
    arguments: Sequence[str] = (),
    *,
    targets: Iterable[str] = ("registers",),
    functions: Sequence[str] = (),
    own_code: bool = False,
    stdin: Path | None = None,
    environment: Sequence[str] = (),
    seed: int = 0,
) -> Experiment:
    """What to run and where to flip. `program` is a file, or else a command on the PATH."""
    path = Path(program) if Path(program).exists() else Path(shutil.which(program) or program)
    command = Program(
        str(path.absolute()),
        tuple(arguments),
        str(stdin.absolute()) if stdin else None,
        program_environment(environment),
    )
    chosen: set[Target] = set()
    for name in targets:
        if name not in TARGET_NAMES:
            raise InputError(f"there is no target `{name}`; choose from {', '.join(TARGET_NAMES)}")
        chosen.update(TARGET_NAMES[name])
    return Experiment(command, Scope(tuple(functions), own_code), tuple(sorted(chosen)), seed)


def program_environment(entries: Sequence[str]) -> tuple[str, ...]:
    """The entries, after the one inherited variable that a program may need in order to start."""
    for entry in entries:
        if not all(entry.partition("=")[:2]):
            raise InputError(f"expected NAME=VALUE for the environment, not `{entry}`")
    libraries = os.environ.get("LD_LIBRARY_PATH")
    return (*([f"LD_LIBRARY_PATH={libraries}"] if libraries else []), *entries)


def inject(
    *experiments: Experiment,
    trials: int = DEFAULT_TRIALS,
    record: Path | None = None,
    resumable: bool = False,
    resources: Resources = Resources(),
) -> Injection:
    """Run a campaign on one program, or compare two: the plain one first.

    Trials are appended to `record`, and those that it already holds are not run again. With `resumable` and no
    `record`, one is kept in the user's cache until the campaign is complete.
    """
    if len(experiments) not in (1, 2):
        raise InputError("name one program, or two to compare; the program's own arguments follow `--`")
    _check_count(trials)
    planned = campaign.plan(experiments, resources.timeout)
    scratch = campaign.scratch_record(planned, trials) if resumable and record is None else None
    campaigns = campaign.run_campaigns(planned, trials, record or scratch, resources)
    summaries = [
        summarise(each.experiment.program.path, place_trials(each.trials.values()), each.golden.counts_corrections)
        for each in campaigns
    ]
    if scratch:
        scratch.unlink(missing_ok=True)
    return Injection(campaigns, summaries, compare(*campaigns) if len(campaigns) == 2 else None)


def replay_trial(source: Path | Sequence[Experiment], number: int, timeout: float | None = None) -> list[Replay]:
    """Run one trial again, on each program of a record or on each experiment."""
    campaigns = read_record(source) if isinstance(source, Path) else campaign.plan(source, timeout)
    if isinstance(source, Path):
        campaigns = [each for each in campaigns if number in each.trials]
        if not campaigns:
            raise InputError(f"the record holds no trial {number}", Position(str(source)))
    replays = []
    for each in campaigns:
        trial, stdout = campaign.replay(each, number, timeout)
        if trial != each.trials.get(number, trial):
            cause = f"trial {number} was recorded as {each.trials[number]}, but replays as {trial}"
            raise InputError(cause, Position(str(source)))
        replays.append(Replay(trial, place_trials([trial])[0], stdout))
    return replays


def inject_values(
    injector: "SiteInjector",
    sites: Sequence["Site"] = (),
    *,
    trials: int = DEFAULT_TRIALS,
    occurrence: int | None = None,
    bit: int | None = None,
    probability: float | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Summary:
    """Trials on the given sites, or on all. Each flips one execution, chosen uniformly unless `occurrence` fixes it.

    With `probability`, every execution of every site has that chance of a flip instead.
    """
    _check_count(trials)
    sites = sites or injector.sites
    weights = [injector.executions[site] for site in sites]
    if not any(weights):
        raise InputError("this run never computes the chosen values")
    whole = injector.sites[0].position.file
    strikes = []
    for number in range(trials):
        random = Random(f"{seed}/{number}")
        if probability is None:
            [site] = random.choices(sites, weights)
            which = random.randint(1, injector.executions[site]) if occurrence is None else occurrence
            flipped = random.randrange(site.bits) if bit is None else bit
            action = f"flips bit {flipped} of {site.function}:{site.value} at occurrence {which}"
            strikes.append(_value_strike(number, action, injector.flip(site, which, flipped), site, whole))
        else:
            result = injector.flip_randomly(sites, probability, random.getrandbits(64))
            strikes.append(_value_strike(number, "flips values by chance", result, None, whole))
        if progress:
            progress(number + 1, trials)
    return summarise(whole, strikes, injector.counts_corrections)


def _value_strike(number: int, action: str, result: "SiteResult", site: "Site | None", file: str) -> Strike:
    return Strike(
        position=site.position if site else Position(file),
        function=site.function if site else "",
        message=f"trial {number} {action}: {outcome_text(result.verdict, result.detail, result.corrected)}",
        number=number,
        target=f"{site.function}:{site.value}" if site else "",
        outcome=result.verdict,
        corrected=result.corrected,
    )


def _check_count(trials: int) -> None:
    if trials < 1:
        raise InputError(f"the number of trials must be at least 1, not {trials}")
