"""The three flow analyses on the corpus, beside the time that `clang -O3` takes to compile it."""

import json
import shlex
from collections import Counter
from collections.abc import Iterator

from benchmarks.harness import BURNISH, CLANG, Command, Row, Settings, programs, run

_CHAIN = 50
#: For each analysis, the fields whose values are tallied.
_TALLIED = {"loops": ["degree"], "growth": ["growth", "cost"], "heap": ["heap"]}


def rows(settings: Settings) -> Iterator[Row]:
    yield _chain(settings)
    for program in programs(settings)[-1:]:
        compiled = run(Command([*CLANG, "-w", "-O3", "-c", *program.flags, *program.files], settings.scratch))
        for kind, fields in _TALLIED.items():
            words = [*BURNISH, "analyze", kind, "--json", f"--cflags={shlex.join(program.flags)}", *program.files]
            done = run(Command(words))
            records = list(map(json.loads, done.stdout.splitlines()))
            tallies = "; ".join(_tally(records, field) for field in fields)
            yield Row(f"{kind}, {program.name}", done.seconds, compiled.seconds, note=f"clang -O3; {tallies}")


def _tally(records: list[dict[str, object]], field: str) -> str:
    values = (record[field] for record in records if record.get(field) is not None)
    counts = Counter("bounded" if str(value).startswith("O(") else value for value in values)
    return f"{field}: " + ", ".join(f"{count} {value}" for value, count in counts.most_common())


def _chain(settings: Settings) -> Row:
    parameters = ", ".join(f"long v{index}" for index in range(_CHAIN + 1))
    chain = " ".join(f"v{index + 1} = v{index} + v{index + 1};" for index in range(_CHAIN))
    source = settings.scratch / "chain.c"
    source.write_text(f"long chain({parameters}, long n) {{ while (n-- > 0) {{ {chain} }} return v{_CHAIN}; }}")
    return Row(f"growth, a loop of {_CHAIN} additions", run(Command([*BURNISH, "analyze", "growth", source])).seconds)
