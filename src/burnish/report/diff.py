"""A function's IR before and after a change, side by side."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import islice, zip_longest
from typing import NamedTuple

_CONTEXT = 4
_MOST_ROWS = 1200
#: What says nothing of the code: metadata, string attributes and debug records.
_NOISE = re.compile(r",? ![\w.]+ !\d+| \"[\w-]+\"=\"[^\"]*\"|^ *#dbg_.*", re.MULTILINE)
#: One new instruction renumbers all the unnamed values that follow it.
_NUMBER = re.compile(r"(?<=%)\d+\b|^\d+(?=:)")


class DiffRow(NamedTuple):
    #: `same`, `changed`, or `gap` for a note on lines that are not shown.
    kind: str
    before: str
    after: str


def side_by_side(before: str, after: str) -> list[DiffRow]:
    rows = _rows(_lines(before), _lines(after))
    shown = list(islice(rows, _MOST_ROWS))
    if next(rows, None):
        shown.append(DiffRow("gap", "the rest is too long to show; burnish cc -save-temps keeps all of it", ""))
    return shown


def _lines(text: str) -> list[str]:
    return [line for line in _NOISE.sub("", text).split("\n") if line.strip()]


def _rows(before: list[str], after: list[str]) -> Iterator[DiffRow]:
    old, new = ([_NUMBER.sub("", line) for line in side] for side in (before, after))
    matcher = SequenceMatcher(None, old, new)
    shown = 0
    for hunk in matcher.get_grouped_opcodes(_CONTEXT):
        yield from _gap(hunk[0][1] - shown)
        for tag, old_start, shown, new_start, new_end in hunk:
            pairs = zip_longest(before[old_start:shown], after[new_start:new_end], fillvalue="")
            yield from (DiffRow("same" if tag == "equal" else "changed", *pair) for pair in pairs)
    yield from _gap(len(before) - shown)


def _gap(lines: int) -> Iterator[DiffRow]:
    if lines:
        yield DiffRow("gap", f"{lines:,} unchanged line{'s' * (lines > 1)}", "")
