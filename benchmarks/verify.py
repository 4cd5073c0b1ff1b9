"""`burnish verify` beside Alive2, on Alive2's own tests and on random arithmetic.

Alive2's figures come from each folder's `expected.tsv`, scaled by how long clang takes to compile Lua here. If the
environment variable ALIVE_TV names an `alive-tv`, that is run instead.
"""

import csv
import json
import os
import resource
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import BURNISH, CLANG, Command, Row, Settings, compare, cpu_seconds, run

#: What `clang -O3 -c onelua.c` took on the machine where Alive2 was measured.
_REFERENCE_SECONDS = 5.9
_TIMEOUTS = {"verify": 10, "arithmetic": 5}
_QUICK_STRIDE = 10
#: Of a file's functions, the worst verdict counts.
_PRECEDENCE = ("refuted", "unknown", "bounded", "proved")


@dataclass(frozen=True)
class Case:
    path: str
    is_valid: bool
    flags: str
    peer_answer: str
    peer_seconds: float

    @property
    def files(self) -> list[str]:
        return list(dict.fromkeys([self.path, self.path.replace(".src.", ".tgt.")]))

    def is_decided_by(self, verdict: str) -> bool:
        if not self.is_valid:
            return verdict == "refuted"
        return verdict == "proved" or (verdict == "bounded" and "unroll" in self.flags)

    def is_contradicted_by(self, verdict: str) -> bool:
        return verdict == ("refuted" if self.is_valid else "proved")


def rows(settings: Settings) -> Iterator[Row]:
    scale = None if "ALIVE_TV" in os.environ else speed_of_this_machine(settings)
    for name, timeout in _TIMEOUTS.items():
        yield from _suite(settings, name, timeout, scale)
    small = settings.shared / "cases" / "arithmetic" / "000.ll"
    [alone] = compare([Command([*BURNISH, "verify", small])], settings.repeats)
    yield Row("one small pair, whole process", alone.seconds)


def speed_of_this_machine(settings: Settings) -> float:
    lua = next(settings.corpus.rglob("onelua.c"))
    return run(Command([*CLANG, "-O3", "-c", lua, "-o", settings.scratch / "lua.o"])).seconds / _REFERENCE_SECONDS


def _cases(folder: Path) -> list[Case]:
    with (folder / "expected.tsv").open(newline="") as table:
        lines = [line for line in csv.DictReader(table, delimiter="\t") if not line["path"].startswith("vector-x86")]
    return [
        Case(
            each["path"],
            each["expected"] == "valid",
            each.get("flags", ""),
            each["alive2"],
            float(each["alive2_cpu_s"]),
        )
        for each in lines
    ]


def _suite(settings: Settings, name: str, timeout: int, scale: float | None) -> Iterator[Row]:
    folder, copy = settings.shared / "cases" / name, settings.scratch / name
    cases = _cases(folder)[:: _QUICK_STRIDE if settings.quick else 1]
    for file in (file for case in cases for file in case.files):
        (copy / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(folder / file, copy / file)
    ours = run(
        Command([*BURNISH, "verify", copy, "--json", "--timeout", str(timeout), "-j", "1"], statuses=(0, 1, 2, 3))
    )
    records: dict[str, list[dict[str, str]]] = {case.path: [] for case in cases}
    for record in map(json.loads, ours.stdout.splitlines()):
        records[Path(record["file"]).relative_to(copy).as_posix()].append(record)
    verdicts = {
        case: min((each["verdict"] for each in records[case.path]), key=_PRECEDENCE.index, default="unknown")
        for case in cases
    }
    if scale is None:
        peers, peer = [_run_alive2(copy, case, timeout) for case in cases], "Alive2"
    else:
        peers, peer = (
            [(case.peer_answer, scale * case.peer_seconds) for case in cases],
            f"Alive2 as recorded, x {scale:.2f}",
        )
    decided = sum(case.is_decided_by(verdict) for case, verdict in verdicts.items())
    against = [case.path for case, verdict in verdicts.items() if case.is_contradicted_by(verdict)]
    late = sum(any(each["reason"].startswith("out of time") for each in found) for found in records.values())
    peer_late = sum(answer == "timeout" for answer, _ in peers)
    yield Row(f"{name}: CPU time", ours.seconds, sum(seconds for _, seconds in peers), note=peer)
    yield Row(f"{name}: decided as labelled", decided, len(cases) - peer_late, "pairs", f"of {len(cases)}", True)
    yield Row(f"{name}: out of time", late, peer_late, "pairs")
    yield Row(f"{name}: against the label", len(against), unit="pairs", note=" ".join(against))


def _run_alive2(folder: Path, case: Case, timeout: int) -> tuple[str, float]:
    """Whether it finished within the same CPU time, and what it took."""
    words = [os.environ["ALIVE_TV"], *shlex.split(case.flags), *case.files]
    statuses = []

    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_CPU, (timeout, timeout))

    def attempt() -> None:
        statuses.append(subprocess.run(words, cwd=folder, capture_output=True, preexec_fn=limit).returncode)

    seconds = cpu_seconds(attempt)
    return "timeout" if statuses[0] < 0 else "finished", seconds
