"""Tells whether the verdicts on a file carry over to other macros, by the declarations that they rest on."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from hashlib import sha256
from itertools import zip_longest

from burnish.ir.graph import reachable
from burnish.verify.frontend.declarations import STATIC, Declaration, declarations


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

    def footprint(self, decided: Collection[str]) -> bytes:
        """A digest of all that verdicts may rest on, if the functions that are `decided` are so for any caller."""
        if not self._edited:
            return b""
        declaring, using = self._declaring, self._using
        old, new = ({name for each in self._edited.intersection(side) for name in each.names} for side in self._own)

        def undecided_users(name: str) -> set[str]:
            return {user for each in using[name] for user in each.names}.difference(decided)

        passed_on = reachable((old | new).difference(decided) | (old ^ new), undecided_users)
        callers = {each for name in passed_on for each in using[name]}
        words = {word for each in self._edited | callers for word in each.words}
        names = reachable(words, self._words_of)
        read = {each for name in names for each in declaring[name]}
        # A proof may know every use of what is `static`, and a pragma may bear on anything.
        private = {name for each in read if each.linkage == STATIC and not each.has_body for name in each.names}
        relevant = self._edited.union(callers, read, *(using[name] for name in (*private & names, "pragma")))
        sides = ([each.without_visibility for each in side if each in relevant] for side in self._own)
        heads = [{each.head for each in self._edited.intersection(side)} for side in self._own]
        visibilities = sorted(head for head in heads[0] ^ heads[1] if b"visibility" in head)
        # The order of the system's declarations means nothing.
        system = (sorted(relevant.intersection(side)) for side in self._system)
        return sha256(repr([*sides, visibilities, *system]).encode()).digest()

    def _words_of(self, name: str) -> set[str]:
        """Those of its declarations. Whether a `static` variable is written depends on those of its users too."""
        own = self._declaring[name]
        is_private = any(each.linkage == STATIC for each in own) and not any(each.has_body for each in own)
        return {word for each in (*own, *(self._using[name] if is_private else ())) for word in each.words}


def _edited(old: Sequence[Declaration], new: Sequence[Declaration]) -> Iterator[Declaration]:
    """Those that only one version has, and those that have changed places."""
    if old == new:
        return
    yield from (unshared := set(old) ^ set(new))
    for pair in zip_longest(*([each for each in side if each not in unshared] for side in (old, new))):
        if pair[0] != pair[1]:
            yield from filter(None, pair)
