"""A campaign on IR values. It runs in one process and keeps no record."""

from collections.abc import Sequence

from burnish.errors import InputError, Position
from burnish.inject.instrument import ValueSite
from burnish.inject.sites import SiteInjector, SiteResult
from burnish.inject.summary import InjectionSummary, TrialFinding, outcome_text, summarise
from burnish.inject.trials import DEFAULT_TRIALS, check_count, trial_random
from burnish.workers import Progress


def inject_values(
    injector: SiteInjector,
    sites: Sequence[ValueSite] = (),
    *,
    trials: int = DEFAULT_TRIALS,
    occurrence: int | None = None,
    bit: int | None = None,
    probability: float | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> InjectionSummary:
    """Trials on the given sites, or on all. Each flips one execution, chosen uniformly unless `occurrence` fixes it.

    With `probability`, every execution of every site has that chance of a flip instead.
    """
    check_count(trials)
    sites = sites or injector.sites
    weights = [injector.executions[site] for site in sites]
    if not any(weights):
        raise InputError("this run never computes the chosen values")
    whole = injector.sites[0].position.file
    findings = []
    for number in range(trials):
        random = trial_random(seed, number)
        if probability is None:
            [site] = random.choices(sites, weights)
            which = random.randint(1, injector.executions[site]) if occurrence is None else occurrence
            flipped = random.randrange(site.bits) if bit is None else bit
            action = f"flips bit {flipped} of {site.function}:{site.value} at occurrence {which}"
            findings.append(_finding(number, action, injector.flip(site, which, flipped), site, whole))
        else:
            result = injector.flip_randomly(sites, probability, random.getrandbits(64))
            findings.append(_finding(number, "flips values by chance", result, None, whole))
        if progress:
            progress(number + 1, trials)
    return summarise(whole, findings, injector.counts_corrections)


def _finding(number: int, action: str, result: SiteResult, site: ValueSite | None, file: str) -> TrialFinding:
    return TrialFinding(
        position=site.position if site else Position(file),
        function=site.function if site else "",
        message=f"trial {number} {action}: {outcome_text(result.verdict, result.detail, result.corrected)}",
        number=number,
        target=f"{site.function}:{site.value}" if site else "",
        outcome=result.verdict,
        corrected=result.corrected,
    )
