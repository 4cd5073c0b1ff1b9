import json
import math
from dataclasses import dataclass, field
from enum import Enum, auto
from fractions import Fraction
from pathlib import Path

import numpy as np

from burnish.errors import Position
from burnish.findings import Finding
from burnish.report.lines import format_line, to_json


class Shape(Enum):
    ROUND = auto()


@dataclass(frozen=True)
class Bound:
    degree: int


@dataclass(frozen=True, kw_only=True)
class Measured(Finding):
    kind = "measured"

    radius: float
    bound: Bound
    detail: object = field(default=None, repr=False)


FINDING = Measured(position=Position("é\n.c", 3, 5), function="f", message="far", radius=math.inf, bound=Bound(2))


def test_text_reads_as_a_compilers_diagnostic():
    assert format_line(FINDING, as_json=False) == "é\n.c:3:5: note: far"


def test_json_is_one_valid_line_with_the_position_flattened():
    line = format_line(FINDING, as_json=True)
    assert "\n" not in line
    assert json.loads(line) == {
        "kind": "measured",
        "file": "é\n.c",
        "line": 3,
        "column": 5,
        "function": "f",
        "message": "far",
        "severity": "note",
        "priority": 0.0,
        "radius": "Infinity",
        "bound": {"degree": 2},
    }


def test_values_without_a_counterpart_in_json_are_converted():
    value = {1: (-math.inf, math.nan, Fraction(1, 4)), Shape.ROUND: {"b", "a"}, Path("p"): [np.int64(3), np.float32(2)]}
    expected = '{"1": ["-Infinity", "NaN", 0.25], "round": ["a", "b"], "p": [3, 2.0]}'
    assert json.dumps(to_json(value), allow_nan=False) == expected
