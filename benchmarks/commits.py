"""`burnish verify --git` on real commits: how many it decides, how fast, and whether the tests that it writes hold.

A commit is decided if some line says `refuted`, or all say `proved`. Each is compared with its parent, for one C file.
"""

import csv
import json
import shutil
import statistics
import subprocess
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import BURNISH, Command, Row, Settings, Skipped, run

_SECONDS, _QUICK_SECONDS = 20, 3
_SANITISED = ("-w", "-fsanitize=address,undefined", "-fno-sanitize-recover=all")


class Commit(NamedTuple):
    clone: Path
    hash: str
    file: str
    #: `fix` or `refactor`, by its message.
    kind: str


def rows(settings: Settings) -> Iterator[Row]:
    with (settings.shared / "cases" / "commits.tsv").open(newline="") as table:
        lines = list(csv.DictReader(table, delimiter="\t"))
    clones = [settings.clones / Path(each["repository"]).name for each in lines]
    commits = (
        Commit(clone, each["commit"], each["file"], each["its message says"])
        for clone, each in zip(clones, lines, strict=True)
    )
    yield from measured(commits, settings)


def measured(commits: Iterable[Commit], settings: Settings) -> Iterator[Row]:
    times, totals = [], Counter[str]()
    for commit in commits:
        if not commit.clone.is_dir():
            raise Skipped(f"needs the clone {commit.clone}")
        tests = settings.scratch / commit.hash
        words = [*BURNISH, "verify", "--git", f"{commit.hash}^", commit.hash, commit.file, "--json", "-j1"]
        words += ["--timeout", str(_QUICK_SECONDS if settings.quick else _SECONDS), "--tests", str(tests)]
        result = run(Command(words, commit.clone, statuses=range(5)))
        verdicts = Counter(json.loads(line)["verdict"] for line in result.stdout.splitlines())
        written = sorted(tests.glob("*.c"))
        holding = sum(_tells_apart(test, commit, settings.scratch) for test in written)
        totals.update(decided=result.status in (0, 1) or bool(verdicts["refuted"]), refuted=verdicts["refuted"])
        totals.update(written=len(written), holding=holding)
        times.append(result.seconds)
        note = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items()) or f"status {result.status}"
        note += f"; {holding} of {len(written)} tests hold" if verdicts["refuted"] else ""
        yield Row(f"{commit.clone.name} {commit.hash[:7]} ({commit.kind})", result.seconds, note=note)
    yield Row("decided", totals["decided"], unit="commits", note=f"of {len(times)}")
    yield Row("median", statistics.median(times))
    yield Row("tests written", totals["written"], unit="tests", note=f"for {totals['refuted']} refutations")
    yield Row("tests that tell the revisions apart", totals["holding"], unit="tests")


def _tells_apart(test: Path, commit: Commit, scratch: Path) -> bool:
    """Whether it passes with the parent and fails with the commit, under the sanitisers of the system's compiler."""
    tree, program, statuses = scratch / "tree", scratch / "test", []
    for revision in (f"{commit.hash}^", commit.hash):
        shutil.rmtree(tree, ignore_errors=True)
        tree.mkdir()
        archive = subprocess.run(["git", "archive", revision], cwd=commit.clone, capture_output=True, check=True)
        subprocess.run(["tar", "-x"], cwd=tree, input=archive.stdout, check=True)
        source = test.read_text().partition('#define SOURCE "')[2].partition('"')[0]
        flags = [f'-DSOURCE="{tree / Path(source).relative_to(commit.clone)}"', f"-I{tree}", f"-I{tree}/include"]
        if subprocess.run(["cc", *_SANITISED, *flags, test, "-lm", "-o", program], capture_output=True).returncode:
            return False
        statuses.append(subprocess.run([program], capture_output=True, timeout=60).returncode)
    return statuses[0] == 0 != statuses[1]
