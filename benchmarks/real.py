"""`burnish verify` on real functions before and after LLVM's passes, beside Alive2; and how its time grows.

Alive2's figures come from `cases/real/alive2.tsv`, scaled by how long clang takes to compile Lua here.
"""

import csv
import json
import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import BURNISH, Command, Row, Settings, run
from benchmarks.verify import speed_of_this_machine

_TIMEOUT = 5
_PATIENCE = 600
_QUICK_STRIDE = 10
_REWRITES = Path(__file__).parents[1] / "examples" / "rewrites"
_SIZES = (20, 200)


def rows(settings: Settings) -> Iterator[Row]:
    for name, verdict in (("new.c", "proved"), ("broken.c", "refuted")):
        verdicts, _ = _verify(_REWRITES / "old.c", _REWRITES / name)
        yield Row(f"rewrites in {name}: {verdict}", list(verdicts.values()).count(verdict), unit="functions")
    yield from _growth(settings)
    scale = speed_of_this_machine(settings)
    for suite in ("instcombine", "O2"):
        yield from _suite(settings, suite, scale)
        yield from _suite(settings, suite, scale, "--no-undef-inputs")


def _verify(*files: Path | str, timeout: int = _TIMEOUT) -> tuple[dict[tuple[str, str], str], float]:
    """The verdict on each file and function, and the CPU time."""
    result = run(
        Command([*BURNISH, "verify", *files, "--json", "--timeout", str(timeout), "-j", "1"], statuses=(0, 1, 3))
    )
    records = map(json.loads, result.stdout.splitlines())
    return {(Path(record["file"]).name, record["function"]): record["verdict"] for record in records}, result.seconds


def _suite(settings: Settings, name: str, scale: float, *options: str) -> Iterator[Row]:
    suite = " ".join([name, *options])
    folder, copy = settings.shared / "cases" / "real", settings.scratch / suite
    with (folder / "alive2.tsv").open(newline="") as table:
        cases = [line for line in csv.DictReader(table, delimiter="\t") if line["path"].startswith(f"{name}/")]
    cases = cases[:: _QUICK_STRIDE if settings.quick else 1]
    copy.mkdir()
    for case in cases:
        for side in (".src.", ".tgt."):
            shutil.copy(folder / case["path"].replace(".src.", side), copy)
    verdicts, seconds = _verify(copy, *options)
    proved = {file for (file, _), verdict in verdicts.items() if verdict == "proved"}
    for title, part in (("proved", cases), ("proved, with loops", [each for each in cases if each["has_loop"] == "1"])):
        ours, theirs = (
            sum(Path(case["path"]).name in proved for case in part),
            sum(case["alive2"] == "valid" for case in part),
        )
        yield Row(f"{suite}: {title}", ours, theirs, "pairs", f"of {len(part)}; Alive2 only bounds loops", True)
    refuted = [function for (_, function), verdict in verdicts.items() if verdict == "refuted"]
    yield Row(f"{suite}: refuted", len(refuted), unit="pairs", note=" ".join(refuted))
    recorded = sum(float(case["alive2_cpu_s"]) for case in cases)
    yield Row(f"{suite}: CPU time", seconds, scale * recorded, note=f"Alive2 as recorded, x {scale:.2f}")


def _long_function(statements: int, scaled: str) -> str:
    """Loads, stores, branches and calls, with one expression in the middle that the two sides write differently."""
    lines = [
        f"if (a[{at}] > s) {{ b[{at}] = s; s = note(s + {at}); }} else s ^= a[{at}] >> 3;" for at in range(statements)
    ]
    lines.insert(statements // 2, f"for (unsigned i = 0; i < n; i++) s += {scaled};")
    return (
        "unsigned note(unsigned);\nunsigned f(unsigned *a, unsigned *b, unsigned n, unsigned s) {\n"
        + "\n".join(lines)
        + "\nreturn s;\n}\n"
    )


def _growth(settings: Settings) -> Iterator[Row]:
    old, new = settings.scratch / "old.c", settings.scratch / "new.c"
    for size in _SIZES:
        old.write_text(_long_function(size, "(a[i] | i) - (a[i] & i)"))
        new.write_text(_long_function(size, "a[i] ^ i"))
        verdicts, seconds = _verify(old, new, timeout=_PATIENCE)
        yield Row(f"one change among {size} branching statements", seconds, note=" ".join(verdicts.values()))
