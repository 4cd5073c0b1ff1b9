"""Campaigns: find each program's golden run, spread the trials that are still missing over workers, record them."""

import hashlib
import math
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from importlib.util import find_spec
from pathlib import Path

from burnish.errors import InputError, Position
from burnish.inject.experiment import Experiment
from burnish.inject.golden_run import Golden, Verdict
from burnish.inject.intervals import Rate
from burnish.inject.record import Campaign, read_record, recording, staleness
from burnish.inject.trials import Injector, Trial, check_count
from burnish.workers import Resources, isolate, map_items

#: A native batch costs one counted walk through the program, which many trials should share. Yet a kill loses the
#: batches in progress, and workers should finish together.
LARGEST_BATCH, SMALLEST_BATCH, BATCHES_PER_WORKER = 250, 25, 4
BATCH_SECONDS = 10.0
#: A campaign for a width starts with this many trials, and then grows by a factor between these.
FIRST_ROUND, LEAST_GROWTH, MOST_GROWTH = 200, 1.1, 8.0


@dataclass(frozen=True)
class Sampling:
    """How many trials to make: `count`, or enough for an interval of the rate of corruption as narrow as `width`."""

    count: int
    width: float | None = None
    #: Whether to skip the work whose result is known.
    prune: bool = True

    def __post_init__(self) -> None:
        check_count(self.count)
        if self.width is not None and not 0 < self.width < 1:
            raise InputError(f"a width lies between 0 and 1, such as 0.01 for one percentage point, not {self.width:g}")

    def next_count(self, campaign: Campaign, count: int) -> int:
        """It depends on the first `count` trials alone, so that a campaign ends alike however often it is resumed."""
        if self.width is None:
            return self.count
        if not count:
            return FIRST_ROUND
        rate = Rate.of(sum(campaign.trials[number].verdict is Verdict.CORRUPTION for number in range(count)), count)
        excess = (rate.high - rate.low) / self.width
        if excess <= 1:
            return count
        # An interval narrows with the root of the count, or with the count itself while no corruption is seen.
        return math.ceil(count * min(MOST_GROWTH, max(LEAST_GROWTH, excess**2 if rate.count else excess)))


@dataclass(frozen=True)
class _Batch:
    program: int
    experiment: Experiment
    golden: Golden
    numbers: Sequence[int]


def plan(experiments: Sequence[Experiment], timeout: float | None) -> list[Campaign]:
    """Campaigns with a golden run and no trials yet."""
    if len({each.board is None for each in experiments}) > 1:
        raise InputError("firmware cannot be compared with a native program")
    for each in experiments:
        _injector_class(each)  # Imported here, it is inherited by every worker.
    return [Campaign(each, isolate(partial(_golden, each, timeout)).unwrap(), {}) for each in experiments]


def scratch_record(campaigns: Sequence[Campaign], sampling: Sampling) -> Path:
    """A place in the user's cache at which the same campaigns will find their record again."""
    unmeasured = [(each.experiment, replace(each.golden, seconds=0.0, timings=())) for each in campaigns]
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "burnish", "inject")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot keep a record here: {error.strerror}; see --record", Position(str(folder))) from None
    return folder / f"{hashlib.sha256(repr([sampling, *unmeasured]).encode()).hexdigest()[:20]}.jsonl"


def run_campaigns(
    planned: Sequence[Campaign], sampling: Sampling, record: Path | None, resources: Resources
) -> list[Campaign]:
    """The campaigns, each with its trials from number 0 on. Those that `record` already holds are not run again."""
    with ExitStack() as cleanup:
        recorder = cleanup.enter_context(recording(record, planned)) if record else None
        campaigns = recorder.campaigns if recorder else list(planned)
        counts = [0] * len(campaigns)
        while counts != (wanted := list(map(sampling.next_count, campaigns, counts))):
            counts = wanted
            _run_missing(campaigns, counts, sampling.prune, resources, recorder.append if recorder else None)
    return [
        replace(each, trials={number: each.trials[number] for number in range(count)})
        for each, count in zip(campaigns, counts, strict=True)
    ]


def replay(source: Path | Sequence[Experiment], number: int, timeout: float | None) -> list[tuple[Trial, bytes]]:
    """Run one trial again, on each program of a record or on each experiment, and give it with its output."""
    if not isinstance(source, Path):
        return [_replay(each, number, timeout) for each in plan(source, timeout)]
    campaigns = [each for each in read_record(source) if number in each.trials]
    if not campaigns:
        raise InputError(f"the record holds no trial {number}", Position(str(source)))
    replays = [_replay(each, number, timeout) for each in campaigns]
    for campaign, (trial, _) in zip(campaigns, replays, strict=True):
        if trial != campaign.trials[number]:
            cause = f"trial {number} was recorded as {campaign.trials[number]}, but replays as {trial}"
            raise InputError(cause, Position(str(source)))
    return replays


def _replay(campaign: Campaign, number: int, timeout: float | None) -> tuple[Trial, bytes]:
    return isolate(lambda: _injector(campaign.experiment, campaign.golden, timeout).replay(number)).unwrap()


def _run_missing(
    campaigns: list[Campaign],
    counts: list[int],
    prune: bool,
    resources: Resources,
    keep: Callable[[int, list[Trial]], None] | None,
) -> None:
    batches = [
        batch for index, each in enumerate(campaigns) for batch in _batches(index, each, counts[index], resources)
    ]
    # Every trial has its own limits, so a batch needs none.
    run = partial(_run_batch, prune=prune, timeout=resources.timeout)
    done = sum(counts) - sum(len(batch.numbers) for batch in batches)
    with closing(map_items(run, batches, replace(resources, timeout=None, progress=None))) as outcomes:
        for batch in batches:
            if resources.progress:
                resources.progress(done, sum(counts))
            trials = next(outcomes).unwrap()
            if keep:
                keep(batch.program, trials)
            campaigns[batch.program].trials.update((trial.number, trial) for trial in trials)
            done += len(trials)


def _batches(program: int, campaign: Campaign, count: int, resources: Resources) -> list[_Batch]:
    missing = [number for number in range(count) if number not in campaign.trials]
    even_share = len(missing) // (resources.processes * BATCHES_PER_WORKER)
    size = max(SMALLEST_BATCH, min(LARGEST_BATCH, even_share, int(BATCH_SECONDS / campaign.golden.seconds)))
    starts = range(0, len(missing), size)
    return [_Batch(program, campaign.experiment, campaign.golden, missing[at : at + size]) for at in starts]


def _injector_class(experiment: Experiment) -> Callable[[Experiment, float | None], Injector]:
    """Each is imported only when it is needed: one loads an x86 decoder, the other an emulator and LLVM."""
    if experiment.board is None:
        from burnish.inject.native.injector import NativeInjector

        return NativeInjector
    if not find_spec("unicorn"):
        raise InputError("firmware runs on the Unicorn emulator: pip install 'burnish[firmware]'")
    from burnish.inject.emulated.injector import EmulatedInjector

    return EmulatedInjector


def _golden(experiment: Experiment, timeout: float | None) -> Golden:
    with closing(_injector_class(experiment)(experiment, timeout)) as injector:
        if not injector.golden.inside:
            names = ", ".join(experiment.scope.functions)
            raise InputError(
                f"this run never enters {names}; it may have been inlined", Position(experiment.program.path)
            )
        return injector.golden


@lru_cache(maxsize=2)
def _injector(experiment: Experiment, golden: Golden, timeout: float | None) -> Injector:
    """For workers only: it is kept between batches, and the kernel clears up when the worker is killed."""
    injector = _injector_class(experiment)(experiment, timeout)
    if reason := staleness(Campaign(experiment, golden, {}), experiment, injector.golden):
        raise InputError(f"cannot repeat the campaign's golden run: {reason}", Position(experiment.program.path))
    return injector


def _run_batch(batch: _Batch, prune: bool, timeout: float | None) -> list[Trial]:
    trials = _injector(batch.experiment, batch.golden, timeout).run(batch.numbers, prune)
    return sorted(trials, key=lambda trial: trial.number)
