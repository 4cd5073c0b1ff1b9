"""A finding as one line of text, or as one line of JSON."""

import dataclasses
import json
import math
import numbers
from collections.abc import Mapping, Set
from enum import Enum
from typing import TypeAlias

from burnish.errors import Position
from burnish.findings import Finding, Remark

Json: TypeAlias = "bool | int | float | str | list[Json] | dict[str, Json] | None"

_COMMON_FIELDS = frozenset(field.name for field in dataclasses.fields(Finding))


def format_line(finding: Finding, *, as_json: bool) -> str:
    """Without the newline. A subclass chooses its text by overriding `__str__`."""
    return json.dumps(to_record(finding), allow_nan=False) if as_json else str(finding)


def to_record(finding: Finding) -> dict[str, Json]:
    """`kind`, `file`, `line` and `column`, then every other field under its own name."""
    return {"kind": finding.kind, **finding.position._asdict(), **_fields(finding, {"position"})}


def own_fields(finding: Finding) -> dict[str, Json]:
    """What a subclass adds to `Finding`, without a remark's IR."""
    left_out = _COMMON_FIELDS | {"before", "after"} if isinstance(finding, Remark) else _COMMON_FIELDS
    return _fields(finding, left_out)


def to_json(value: object) -> Json:
    """A field's value in JSON's terms. What has no counterpart there is given as its `str`."""
    match value:
        case Enum():
            return value.value if isinstance(value.value, str) else value.name.lower()
        case None | bool() | int() | str():
            return value
        case numbers.Integral():
            return int(value)
        case float() | numbers.Real():
            # JSON has no infinity or NaN. As strings they are read back by Python's `float` and JavaScript's `Number`.
            return float(value) if math.isfinite(value) else json.dumps(float(value))
        case Position():
            return value._asdict()
        case Mapping():
            return {str(to_json(key)): to_json(member) for key, member in value.items()}
        case Set():
            return sorted(map(to_json, value), key=str)
        case list() | tuple():
            return [to_json(member) for member in value]
    return _fields(value) if dataclasses.is_dataclass(value) else str(value)


def _fields(instance: object, left_out: Set[str] = frozenset()) -> dict[str, Json]:
    """A field declared with `repr=False` is for the Python API only."""
    assert dataclasses.is_dataclass(instance)
    names = (field.name for field in dataclasses.fields(instance) if field.repr and field.name not in left_out)
    return {name: to_json(getattr(instance, name)) for name in names}
