"""Campaigns: find each program's golden run, spread the trials that are still missing over workers, record them."""

import hashlib
import os
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

from burnish.errors import InputError, Position
from burnish.inject.golden_run import Bench, Golden
from burnish.inject.record import Campaign, recording, staleness
from burnish.inject.trials import Experiment, Injector, Trial
from burnish.workers import Resources, isolate, map_items

#: A batch costs one counted walk through the program, which many trials should share. Yet a kill loses the batches
#: in progress, and workers should finish together.
LARGEST_BATCH, SMALLEST_BATCH, BATCHES_PER_WORKER = 250, 25, 4
BATCH_SECONDS = 10.0


@dataclass(frozen=True)
class _Batch:
    program: int
    experiment: Experiment
    golden: Golden
    numbers: Sequence[int]


def plan(experiments: Sequence[Experiment], timeout: float | None) -> list[Campaign]:
    """Campaigns with a golden run and no trials yet."""
    return [Campaign(each, isolate(partial(_golden, each, timeout)).unwrap(), {}) for each in experiments]


def scratch_record(campaigns: Sequence[Campaign], count: int) -> Path:
    """A place in the user's cache at which the same campaigns will find their record again."""
    identity = repr([count, *((each.experiment, replace(each.golden, seconds=0.0)) for each in campaigns)])
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "burnish", "inject")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot keep a record here: {error.strerror}; see --record", Position(str(folder))) from None
    return folder / f"{hashlib.sha256(identity.encode()).hexdigest()[:20]}.jsonl"


def run_campaigns(planned: Sequence[Campaign], count: int, record: Path | None, resources: Resources) -> list[Campaign]:
    """The campaigns with their trials 0 to `count` - 1. Those that `record` already holds are not run again."""
    if record is None:
        campaigns = list(planned)
        _run_missing(campaigns, count, resources, lambda _program, _trials: None)
    else:
        with recording(record, planned) as recorder:
            campaigns = recorder.campaigns
            _run_missing(campaigns, count, resources, recorder.append)
    return [replace(each, trials={number: each.trials[number] for number in range(count)}) for each in campaigns]


def replay(campaign: Campaign, number: int, timeout: float | None) -> tuple[Trial, bytes]:
    """Run one trial again, and give it with its standard output."""

    def run() -> tuple[Trial, bytes]:
        [(trial, result)] = _injector(campaign.experiment, campaign.golden, timeout).run([number])
        return trial, result.run.stdout

    return isolate(run).unwrap()


def _run_missing(
    campaigns: list[Campaign], count: int, resources: Resources, keep: Callable[[int, list[Trial]], None]
) -> None:
    batches = [batch for index, each in enumerate(campaigns) for batch in _batches(index, each, count, resources)]
    # Every trial has its own limits, so a batch needs none.
    outcomes = map_items(
        partial(_run_batch, timeout=resources.timeout), batches, replace(resources, timeout=None, progress=None)
    )
    with closing(outcomes):
        for batch in batches:
            if resources.progress:
                resources.progress(sum(min(count, len(each.trials)) for each in campaigns), count * len(campaigns))
            trials = next(outcomes).unwrap()
            keep(batch.program, trials)
            campaigns[batch.program].trials.update((trial.number, trial) for trial in trials)


def _batches(program: int, campaign: Campaign, count: int, resources: Resources) -> list[_Batch]:
    missing = [number for number in range(count) if number not in campaign.trials]
    even_share = len(missing) // (resources.processes * BATCHES_PER_WORKER)
    size = max(SMALLEST_BATCH, min(LARGEST_BATCH, even_share, int(BATCH_SECONDS / campaign.golden.seconds)))
    starts = range(0, len(missing), size)
    return [_Batch(program, campaign.experiment, campaign.golden, missing[at : at + size]) for at in starts]


def _golden(experiment: Experiment, timeout: float | None) -> Golden:
    with Bench(experiment.program, experiment.scope, timeout=timeout) as bench:
        Injector(experiment, bench)  # for its checks
        return bench.golden


@lru_cache(maxsize=2)
def _injector(experiment: Experiment, golden: Golden, timeout: float | None) -> Injector:
    """For workers only: it keeps its bench between batches, and the kernel clears up when the worker is killed."""
    bench = Bench(experiment.program, experiment.scope, timeout=timeout)
    if reason := staleness(Campaign(experiment, golden, {}), experiment, bench.golden):
        raise InputError(f"cannot repeat the campaign's golden run: {reason}", Position(experiment.program.path))
    return Injector(experiment, bench)


def _run_batch(batch: _Batch, timeout: float | None) -> list[Trial]:
    injector = _injector(batch.experiment, batch.golden, timeout)
    return sorted((trial for trial, _ in injector.run(batch.numbers)), key=lambda trial: trial.number)
