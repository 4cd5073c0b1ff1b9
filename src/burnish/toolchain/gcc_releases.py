"""Chooses the releases of GCC with which a source text must be read, where the build's is not known."""

import re
from collections.abc import Iterator
from functools import lru_cache

from burnish.toolchain.clang import clang_command
from burnish.toolchain.predefined_macros import output_of

#: Stand-ins for every release.
ANY_GCC = ("4.9", *(f"{major}.2" for major in range(5, 17)))
_RELEASES = ("4.8", "4.9", *(f"{major}.{minor}" for major in range(5, 17) for minor in range(1, 6)))
_VERSION_MACROS = ("__GNUC__", "__GNUC_MINOR__", "__GNUC_PATCHLEVEL__")
#: It gives the name of a macro whose value does not matter there.
WITHOUT_VALUE = re.compile(r"(?:\bdefined\b[ \t(]*|#[ \t]*(?:(?:el)?ifn?def|define|undef)[ \t]+)(\w+)")
_DEFINITION = re.compile(r"\s*#\s*define\s+(\w+)")
_TEST = re.compile(r"\s*#\s*(?:el)?if\b([^?]*)")
_BRACKETS = re.compile(r"\([^()]*\)")


@lru_cache(maxsize=4)
def distinct_releases(code: str) -> tuple[str, ...]:
    """One of each group of releases that no `#if` tells apart. The text has no comments or continued lines."""
    lines = _lines_on_version(code)
    if not lines:
        return ANY_GCC[-1:]
    definitions = [line for line in lines if _DEFINITION.match(line)]
    tests = [_TEST.fullmatch(line) for line in lines if line not in definitions]
    if not all(tests) or not all(map(_is_one_operand, definitions)):
        return ANY_GCC
    terms = [term for test in filter(None, tests) for term in _terms(test[1], _version_names(definitions))]
    answers = None if any("defined" in each for each in (*terms, *definitions)) else _answers(definitions, terms)
    return tuple(dict(zip(answers, _RELEASES, strict=True)).values()) if answers else ANY_GCC


def _lines_on_version(code: str) -> list[str]:
    """Those that use its value, directly or through macros."""
    found: list[str] = []
    while True:
        names = _version_names(found)
        lines = [line for line in dict.fromkeys(code.split("\n")) if _evaluates(line, names)]
        if lines == found:
            return found
        found = lines


def _version_names(lines: list[str]) -> re.Pattern[str]:
    defined = filter(None, map(_DEFINITION.match, lines))
    return re.compile("|".join(["__GNUC_", "__VERSION__", *(rf"\b{each[1]}\b" for each in defined)]))


def _evaluates(text: str, names: re.Pattern[str]) -> bool:
    return bool(names.search(text) and names.search(WITHOUT_VALUE.sub(" ", text)))


def _is_one_operand(definition: str) -> bool:
    """Whether an `&&` beside its use takes all of it, and no other name can be pasted with it."""
    while _BRACKETS.search(definition) and "##" not in definition:
        definition = _BRACKETS.sub("", definition)
    return not re.search(r"\|\||\?|##", definition)


def _terms(test: str, names: re.Pattern[str]) -> Iterator[str]:
    """The operands of its `&&` and `||` that depend on the release. Clang refuses a piece of a larger operand."""
    for term in re.split(r"&&|\|\|", test):
        opened = term.count("(") - term.count(")")
        bare = re.sub(rf"^([\s!]*\(){{{max(opened, 0)}}}|(\)\s*){{{max(-opened, 0)}}}$", "", term)
        if _evaluates(bare, names):
            yield bare


def _answers(definitions: list[str], terms: list[str]) -> list[bytes] | None:
    """For each release, which terms hold. None if one needs another macro, or a macro has two definitions."""
    tests = [f"#if {term}\n{number}\n#endif" for number, term in enumerate(terms)]
    lines = [*definitions]
    for release in _RELEASES:
        values = zip(_VERSION_MACROS, (*release.split("."), "0"), strict=True)
        lines += [*(f"#undef {name}\n#define {name} {value}" for name, value in values), *tests, ";"]
    output = output_of([*clang_command(), "-E", "-P", "-undef", "-Wundef", "-Werror", "-xc", "-"], "\n".join(lines))
    return None if output is None else [b" ".join(each.split()) for each in output.split(b";")[:-1]]
