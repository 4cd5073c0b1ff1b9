"""Measure Burnish beside its peers, in one run. A ratio above 1 is in Burnish's favour."""

import argparse
import importlib
import pkgutil
import shlex
import tempfile
import traceback
from pathlib import Path

from benchmarks.harness import Row, Settings, Skipped

_LAYOUT = "{:<44} {:>11} {:>11} {:>9}  {:<10} {}"


def main() -> int:
    folder = str(Path(__file__).parent)
    topics = [name for _, name, is_package in pkgutil.iter_modules([folder]) if not is_package and name[0] != "_"]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help=f"any of {', '.join(topics)}; by default all")
    parser.add_argument("--shared", type=_folder, help="the folder that holds cases/ and corpus/programs.toml")
    parser.add_argument("--corpus", type=_folder, help="the folder in which the corpus is unpacked")
    parser.add_argument("--pairs", type=_folder, help="llvm_tests: the folder of pairs, with its index.tsv")
    parser.add_argument("--clones", type=_folder, help="commits, drawn_commits: the folder of the repositories' clones")
    parser.add_argument("--quick", action="store_true", help="a small sample and few repeats")
    parser.add_argument(
        "--flags",
        action="append",
        default=[],
        help="corpus, csmith: one build's flags, as --flags='-O2 -g'; repeatable",
    )
    parser.add_argument("--count", type=int, help="corpus, csmith: how many programs; fuzz: how many mutants")
    options = parser.parse_args()
    builds = tuple(tuple(shlex.split(flags)) for flags in options.flags)
    if unknown := [topic for topic in options.topics if topic not in topics]:
        parser.error(f"no topic {unknown[0]!r}; choose from {', '.join(topics)}")

    failed = False
    for topic in options.topics or topics:
        with tempfile.TemporaryDirectory(prefix=f"burnish-{topic}-") as scratch:
            settings = Settings(
                Path(scratch),
                options.quick,
                options.shared,
                options.corpus,
                builds,
                options.count,
                options.clones,
                options.pairs,
            )
            failed |= not _measure(topic, settings)
    return int(failed)


def _measure(topic: str, settings: Settings) -> bool:
    """Print a topic's table, row by row, and say whether it ran without a fault."""
    print("\n" + _LAYOUT.format(topic.upper(), "Burnish", "peer", "ratio", "unit", "").rstrip(), flush=True)
    try:
        for row in importlib.import_module(f"benchmarks.{topic}").rows(settings):
            print(_format(row), flush=True)
    except Skipped as reason:
        print(f"(the rest is skipped: {reason})")
    except Exception:
        traceback.print_exc()
        return False
    return True


def _format(row: Row) -> str:
    ratio = "" if row.ratio is None else f"{row.ratio:,.2f}x"
    return _LAYOUT.format(row.case, _figure(row.burnish), _figure(row.peer), ratio, row.unit, row.note).rstrip()


def _figure(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def _folder(name: str) -> Path:
    if not Path(name).is_dir():
        raise argparse.ArgumentTypeError(f"{name} is not a folder")
    return Path(name).resolve()


if __name__ == "__main__":
    raise SystemExit(main())
