"""The built-in rules, and those in users' files."""

from functools import cache
from pathlib import Path

from burnish.errors import InputError, Position
from burnish.files import read_bytes
from burnish.rules.model import Rule
from burnish.rules.parser import parse_rules

BUILT_IN = Path(__file__).with_name("builtin.rules")


@cache
def built_in_rules() -> list[Rule]:
    """The test suite proves these, so that a compilation in which none fires needs no solver."""
    return parse_rules(read_text(BUILT_IN), str(BUILT_IN))


def load_rules(path: Path) -> list[Rule]:
    """A file's rules. The first one that is wrong, or that cannot be proved, is an `InputError`."""
    from burnish.rules.proving import require_proved

    rules = parse_rules(read_text(path), str(path))
    for rule in rules:
        require_proved(rule)
    return rules


def read_text(path: Path) -> str:
    """Bytes that are not UTF-8, as in a Latin-1 comment, are written back as they were."""
    text = read_bytes(path).decode("utf-8-sig", "surrogateescape")
    if "\0" in text:
        raise InputError("a rules file must be UTF-8 text: this is binary, or saved as UTF-16", Position(str(path)))
    return text
