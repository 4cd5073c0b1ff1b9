"""Burnish's jobs as Python functions with typed results. The command line is a thin layer on them.

The names are listed once, in `__init__.pyi`. Type checkers read that file, and so does `__getattr__`, which imports a
name's module when it is first used: no job pays for another's libraries.
"""

import importlib
import re
from pathlib import Path

_STUB = Path(__file__).with_suffix(".pyi").read_text(encoding="utf-8")
_HOMES = {name: module for module, name in re.findall(r"^from (\S+) import \(?\s*(\w+) as ", _STUB, re.MULTILINE)}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return __all__
