"""The long run of the fuzzer. It prints a tally, saves each pair with a wrong verdict, and then exits with 1."""

import argparse
import sys
from collections import Counter
from functools import partial
from pathlib import Path

from burnish.gc_tuning import collect_seldom
from burnish.workers import Done, Resources, map_items
from tests.verify.fuzz.c_judging import SANITISING_COMPILER
from tests.verify.fuzz.campaign import Campaign

_BATCH = 100
#: One batch in so many is C, whose pairs cost several times as much.
_C_PERIOD = 25
_BATCH_SECONDS = 120
_VERDICTS = ("proved", "refuted", "bounded", "unknown", "error")


def _arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.verify.fuzz", description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--pairs", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="the number of the first pair")
    parser.add_argument("--language", choices=("ir", "c"), help="by default both; C needs a clang with sanitisers")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=Campaign.seconds, help="for the prover, on one small pair")
    parser.add_argument("--real", type=Path, help="a folder of X.src.ll and X.tgt.ll files to mutate")
    parser.add_argument("--output", type=Path, default=Path("build/fuzz"), help="where failing pairs are saved")
    return parser.parse_args()


def _run(campaign, language, numbers):
    collect_seldom()
    is_turn_of_c = numbers.start // _BATCH % _C_PERIOD == _C_PERIOD // 2 and SANITISING_COMPILER
    is_c = language == "c" or (language is None and is_turn_of_c)
    return list(campaign.c_outcomes(numbers) if is_c else campaign.ir_outcomes(numbers))


def _save(stem, outcome):
    stem.parent.mkdir(parents=True, exist_ok=True)
    for ending, text in {**outcome.files, ".txt": f"{outcome.failure}: {outcome.evidence}\n"}.items():
        Path(f"{stem}{ending}").write_text(text)


def _print_tally(verdicts, failures, seconds):
    print(f"\n{'':14}" + "".join(f"{verdict:>9}" for verdict in _VERDICTS))
    for family in sorted({family for family, _ in verdicts}):
        print(f"{family:14}" + "".join(f"{verdicts[family, verdict]:9}" for verdict in _VERDICTS))
    totals = (sum(count for (_, each), count in verdicts.items() if each == verdict) for verdict in _VERDICTS)
    print(f"{'all':14}" + "".join(f"{total:9}" for total in totals))
    print(f"\n{verdicts.total()} pairs in {seconds:.0f} s; {sum(map(len, failures.values()))} failures")
    for (failure, kind), numbers in sorted(failures.items()):
        print(f"{len(numbers):6} {failure}: {kind} (first: pair {min(numbers)})")


def main():
    options = _arguments()
    campaign, end = Campaign(options.seed, options.seconds, options.real), options.first + options.pairs
    batches = [range(start, min(start + _BATCH, end)) for start in range(options.first, end, _BATCH)]
    verdicts, failures, seconds = Counter(), {}, 0.0
    resources = Resources(jobs=options.jobs, timeout=_BATCH_SECONDS)
    results = map_items(partial(_run, campaign, options.language), batches, resources)
    for batch, result in zip(batches, results, strict=True):
        seconds += result.seconds
        if not isinstance(result, Done):
            print(f"pairs {batch.start} to {batch.stop - 1} are lost: {result}", flush=True)
            failures.setdefault(("lost batch", type(result).__name__), []).append(batch.start)
            continue
        for number, outcome in result.value:
            verdicts[outcome.family, outcome.verdict] += 1
            if outcome.failure:
                failures.setdefault((outcome.failure, outcome.kind), []).append(number)
                _save(stem := options.output / f"{options.seed}-{number}", outcome)
                print(f"{stem}: {outcome.failure}: {outcome.family}, {outcome.kind}", flush=True)
    _print_tally(verdicts, failures, seconds)
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
