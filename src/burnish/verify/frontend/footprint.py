"""Tells whether the verdicts on a file carry over to other macros, by the declarations that they rest on."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property, partial
from hashlib import sha256
from itertools import zip_longest

from burnish.ir.graph import reachable
from burnish.verify.frontend.declarations import STATIC, Declaration, declarations, decoded

#: It has only words, or the stand-in for a value that a script computes.
_PLAIN_TYPEDEF = re.compile(rb"(?!.*(?:struct|union|volatile|_Atomic))[\w. ]+;")


class Versions:
    """The two preprocessed versions of one file."""

    def __init__(self, texts: Sequence[bytes]) -> None:
        self._own, self._system = (
            [declarations(text, is_system, keeps_visibility=True) for text in texts] for is_system in (False, True)
        )
        self._edited = {*_edited(*self._own), *_edited(*self._system)}

    @cached_property
    def _declaring(self) -> dict[str, list[Declaration]]:
        found = defaultdict(list)
        for each in {*self._own[0], *self._own[1]}:
            for name in each.names:
                found[name].append(each)
        # The system's structs have members of many a common name.
        for each in {*self._system[0], *self._system[1]}:
            for name in each.names if b"enum" in each.head else each.names - each.members:
                found[name].append(each)
        return found

    @cached_property
    def _using(self) -> dict[str, list[Declaration]]:
        found = defaultdict(list)
        for each in {*self._own[0], *self._own[1]}:
            for word in each.words:
                found[word].append(each)
        return found

    def footprint(self, decided: Collection[str], executed: Collection[str] | None = None) -> bytes:
        """A digest of all that verdicts may rest on, if the functions that are `decided` are so for any caller.

        A callee that no proof has `executed` counts too, for what it may access, call and free.
        """
        if not self._edited:
            return b""
        declaring, using = self._declaring, self._using
        old, new = ({name for each in self._edited.intersection(side) for name in each.names} for side in self._own)

        def undecided_users(name: str) -> set[str]:
            return {user for each in using[name] for user in each.names}.difference(decided)

        passed_on = reachable((old | new).difference(decided) | (old ^ new), undecided_users)
        callers = {each for name in passed_on for each in using[name]}
        words = {word for each in self._edited | callers for word in each.words}
        names = reachable(words, partial(self._words_of, executed))
        read = {each for name in names for each in declaring[name]}
        # A proof may know every use of a `static` variable, and a pragma may bear on anything.
        private = {name for each in read if each.linkage == STATIC and not each.has_body for name in each.names}
        relevant = self._edited.union(callers, read, *(using[name] for name in (*private & names, "pragma")))
        sides = ([each.without_visibility for each in side if each in relevant] for side in self._own)
        heads = [{each.head for each in self._edited.intersection(side)} for side in self._own]
        visibilities = sorted(head for head in heads[0] ^ heads[1] if b"visibility" in head)
        # The order of the system's declarations means nothing.
        system = (sorted(relevant.intersection(side)) for side in self._system)
        return sha256(repr([*sides, visibilities, *system]).encode()).digest()

    def _words_of(self, executed: Collection[str] | None, name: str) -> Iterator[str]:
        """Which types of number a body computes with matters only if it is executed."""
        for each in self._declaring[name]:
            is_opaque = each.has_body and executed is not None and name not in executed
            yield from each.words - (self._types_of_number - decoded(each.head)) if is_opaque else each.words

    @cached_property
    def _types_of_number(self) -> set[str]:
        own = {name for side in self._own for each in filter(_is_plain_typedef, side) for name in each.names}
        return set(filter(self._is_type_of_number, own))

    def _is_type_of_number(self, name: str) -> bool:
        """Whether it is a plain typedef, and so is each declared name that it leads to."""
        declaring = self._declaring

        def parts(name: str) -> list[str]:
            return [word for each in filter(_is_plain_typedef, declaring[name]) for word in each.words]

        found = [each for part in reachable([name], parts) for each in declaring[part]]
        return bool(found) and all(map(_is_plain_typedef, found))


def _is_plain_typedef(declaration: Declaration) -> bool:
    return b"typedef" in declaration.tokens[:2] and bool(_PLAIN_TYPEDEF.fullmatch(b" ".join(declaration.tokens)))


def _edited(old: Sequence[Declaration], new: Sequence[Declaration]) -> Iterator[Declaration]:
    """Those that only one version has, and those that have changed places."""
    if old == new:
        return
    yield from (unshared := set(old) ^ set(new))
    for pair in zip_longest(*([each for each in side if each not in unshared] for side in (old, new))):
        if pair[0] != pair[1]:
            yield from filter(None, pair)
