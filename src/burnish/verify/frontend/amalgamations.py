"""Tells whether a C file that includes changed C files need be compared, where those are compared by themselves."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import takewhile

from burnish.ir.graph import reachable
from burnish.semantics.libcalls import LIBRARY_FUNCTIONS
from burnish.verify.frontend.c.compiled import Compiled
from burnish.verify.frontend.c.statics import unwritten_statics
from burnish.verify.frontend.c.tokens import tokens
from burnish.verify.frontend.declarations import EXTERN, Declaration, declarations, decoded
from burnish.verify.frontend.sides import Side


def further_words(whole: Sequence[bytes], parts: Sequence[tuple[Compiled, Compiled]]) -> set[str] | None:
    """The words of its other code, given its two preprocessed versions and those of each changed file in it.

    None unless only functions have changed, it reads each part as the part alone does, and that code is unchanged.
    """
    if not parts or any(old.declarations != new.declarations for old, new in parts):
        return None
    old, new = (_other_code(text, [part[side] for part in parts]) for side, text in enumerate(whole))
    if old is None or old != new:
        return None
    words = {word for each in old for word in each.words}
    return None if "pragma" in words else words


def _other_code(whole: bytes, parts: Sequence[Compiled]) -> list[Declaration] | None:
    """None if it may give a part another meaning. It may make `static` what a part exports."""
    own = declarations(whole)
    theirs = {each for part in parts for each in declarations(part.preprocessed)}
    present, heads = set(own), {each.head for each in own}
    variables = {name for part in parts for name in part.module.variables}
    missing = (each for each in theirs if present.isdisjoint((each, each.made_static)))
    if not all(_may_be_left_out(each, heads, variables) for each in missing):
        return None
    theirs |= {each.made_static for each in theirs}
    others = [each for each in own if each not in theirs]
    library = {name.encode() for part in parts for name in part.syntax.declared if name in LIBRARY_FUNCTIONS}
    if any(each.defines_one_of(library) for each in others):
        return None
    shared = {each for part in parts for each in declarations(part.preprocessed, is_system=True)}
    return others + [each for each in declarations(whole, is_system=True) if each not in shared]


def _may_be_left_out(declaration: Declaration, heads: Collection[tuple[bytes, ...]], used: set[str]) -> bool:
    """Whether it only declares a variable, which the whole defines with the same type or no part uses."""
    is_function = b"(" in takewhile(lambda token: token != b"[", declaration.tokens)
    is_variable = declaration.linkage == EXTERN and not is_function and declaration.tokens == (*declaration.head, b";")
    return is_variable and (declaration.head in heads or used.isdisjoint(declaration.words))


@lru_cache(maxsize=8)
def private_names(old: Compiled, new: Compiled) -> set[str]:
    """What the verdicts on a file take to be its own.

    They are `static` functions that lead to an edit, those that one side lacks, variables whose value it takes for
    granted, and whatever names one of these and is not compiled because the file itself does not use it.
    """
    before, after = map(_definitions, (old, new))
    users: dict[str, set[str]] = {}
    for name, text in (*before.items(), *after.items()):
        for word in decoded(text):
            users.setdefault(word, set()).add(name)
    edited = [name for name in before | after if before.get(name) != after.get(name)]
    leading = reachable(edited, lambda name: users.get(name, ()))
    constants = {
        name
        for file in (old, new)
        for name, each in file.module.variables.items()
        if each.definition.kind == "constant" and not each.definition.is_declaration
    }
    # No other declaration can give a constant a second initialiser.
    fixed = (constants | unwritten_statics(Side([old]).interface, Side([new]).interface)) - (constants & before.keys())
    private = (leading - set(old.exported).intersection(new.exported)).union(before.keys() ^ after.keys(), fixed)
    compiled = {*old.c_names.values(), *old.module.variables} & {*new.c_names.values(), *new.module.variables}
    # The compiler numbers its own constants, and a number in C names none of them.
    named = (name for name in private if not name.isdigit())
    return reachable(named, lambda name: users.get(name, set()) - compiled)


def _definitions(file: Compiled) -> dict[str, list[bytes]]:
    """The tokens of each function, and of each variable that has an initialiser."""
    syntax, spans = file.syntax, dict(file.syntax.spans)
    for name in syntax.declared.keys() - spans.keys():
        for declaration in syntax.declarations[name]:
            if b'"init":' in declaration.dump:
                spans[name] = syntax.parse(declaration.dump).span
    return {name: tokens(syntax.source(span)) for name, span in spans.items()}
