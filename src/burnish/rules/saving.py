"""Adds rules to a user's file, which several compilations may be doing at once."""

import fcntl
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from burnish.errors import InputError, Position
from burnish.files import write_atomically
from burnish.rules.loading import read_text
from burnish.rules.model import Rule
from burnish.rules.parser import HEADER, parse_rules
from burnish.rules.printer import print_rule


def add_rules(path: Path, rules: Iterable[Rule]) -> None:
    """Append those that the file lacks, and create it if need be. What it holds stays as it is written."""
    try:
        # The file is replaced as a whole, so the lock is on its folder.
        folder = os.open(path.resolve().parent, os.O_RDONLY)
    except OSError as error:
        raise InputError(f"cannot write: {error.strerror}", Position(str(path))) from None
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        old = read_text(path) if path.is_file() else ""
        if (new := _extended(old if old.strip() else f"{HEADER}\n", rules, str(path))) != old:
            write_atomically(path, new)
    finally:
        os.close(folder)


def _extended(text: str, rules: Iterable[Rule], file: str) -> str:
    known = {rule.name: replace(rule, name="") for rule in parse_rules(text, file)}
    for rule in rules:
        if replace(rule, name="") not in known.values():
            name = rule.name
            while name in known:
                name += "-again"
            known[name] = replace(rule, name="")
            text += ("\n" if text.endswith("\n") else "\n\n") + print_rule(replace(rule, name=name))
    return text
