"""`burnish verify` on a sample of LLVM's own tests of its passes, at 5 CPU seconds a function.

`--pairs` names a folder of X.before.ll and X.after.ll, whose `index.tsv` gives each X and the functions to compare.
If the environment variable ALIVE_TV names an `alive-tv`, that runs beside it under the same limit.
"""

import csv
import os
import re
import resource
import subprocess
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import Row, Settings, cpu_seconds
from burnish import api
from burnish.errors import InputError

_TIMEOUT = 5
_QUICK_STRIDE = 10
_CAUSES_SHOWN = 12
#: What tells one instance of a cause from another: names, numbers, and the block in which it lies.
_PARTICULARS = re.compile(r" \(in block .*|(?<=[@%])(?!llvm)[\w.]+|\d+")


class Sample(NamedTuple):
    name: str
    files: tuple[Path, Path]
    functions: list[str]


class Answer(NamedTuple):
    sample: str
    function: str
    verdict: str
    reason: str
    seconds: float


def rows(settings: Settings) -> Iterator[Row]:
    samples, answers = read_index(settings.pairs)[:: _QUICK_STRIDE if settings.quick else 1], []
    seconds = cpu_seconds(lambda: answers.extend(answer for sample in samples for answer in verified(sample)))
    peer_proved, peer_seconds = _run_alive2(samples) if "ALIVE_TV" in os.environ else (None, None)
    verdicts = Counter(each.verdict for each in answers)
    refuted = " ".join(f"{each.sample}:{each.function}" for each in answers if each.verdict == "refuted")
    yield Row("proved", verdicts["proved"], peer_proved, "functions", f"of {len(answers)}", True)
    yield Row("bounded", verdicts["bounded"], unit="functions")
    yield Row("refuted", verdicts["refuted"], unit="functions", note=refuted)
    yield Row("CPU time", seconds, peer_seconds)
    causes = Counter(_PARTICULARS.sub("", each.reason) for each in answers if each.verdict == "unknown")
    for cause, count in causes.most_common(_CAUSES_SHOWN):
        yield Row("unknown", count, unit="functions", note=cause)


def read_index(folder: Path) -> list[Sample]:
    with (folder / "index.tsv").open(newline="") as table:
        lines = [(line["pair"], line["functions"].split()) for line in csv.DictReader(table, delimiter="\t")]
    return [Sample(name, (folder / f"{name}.before.ll", folder / f"{name}.after.ll"), each) for name, each in lines]


def verified(sample: Sample) -> list[Answer]:
    resources = api.Resources(jobs=1, timeout=_TIMEOUT)
    try:
        results = api.verify(api.Sources(sample.files), functions=sample.functions, resources=resources)
        return [Answer(sample.name, each.function, each.verdict, each.reason, each.seconds) for each in results]
    except InputError as error:
        return [Answer(sample.name, function, "unknown", error.cause, 0.0) for function in sample.functions]


def _run_alive2(samples: list[Sample]) -> tuple[int, float]:
    """How many functions it calls correct, and what that takes. It unrolls no loop, so some of those are bounded."""
    reports: list[bytes] = []

    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_CPU, (_TIMEOUT, _TIMEOUT))

    def attempt() -> None:
        for sample in samples:
            for function in sample.functions:
                words = [os.environ["ALIVE_TV"], f"--func={function}", *sample.files]
                reports.append(subprocess.run(words, capture_output=True, preexec_fn=limit).stdout)

    seconds = cpu_seconds(attempt)
    return sum(b"Transformation seems to be correct" in report for report in reports), seconds
