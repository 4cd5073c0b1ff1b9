"""Tells whether the verdicts on a file carry over to other macros, by the declarations that they rest on."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from burnish.ir.graph import reachable
from burnish.verify.frontend.declarations import STATIC, Declaration, declarations


class Footprint:
    """Of the two preprocessed versions of one file. The functions that are `decided` are so for any caller."""

    def __init__(self, texts: Sequence[bytes], decided: Collection[str]) -> None:
        self._own, self._system = _declared(texts, is_system=False), _declared(texts, is_system=True)
        uses, users = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
        variables = set[str]()
        for each in self._own[0] | self._own[1]:
            names, words = each.names, each.words
            variables |= names if each.linkage == STATIC and not each.has_body else set()
            for name in names:
                uses[name] |= words
            for word in words:
                users[word] |= names
        edited = {name for each in self._own[0] ^ self._own[1] for name in each.names}
        passed_on = reachable(edited.difference(decided), lambda name: users[name].difference(decided))
        callers = {user for name in passed_on for user in users[name]}
        #: What the proofs have read.
        self._read = reachable(edited | callers, uses.__getitem__)
        #: That of which they may know every use.
        self._private = passed_on | (variables & self._read) | {"pragma"}

    def differences(self, texts: Sequence[bytes]) -> frozenset[Declaration]:
        """What bears on the change in another reading of the two versions. With none, the verdicts hold there too."""
        own, system = _declared(texts, is_system=False), _declared(texts, is_system=True)
        found = (own[0] ^ own[1]) ^ (self._own[0] ^ self._own[1])
        found |= (system[0] ^ system[1]) ^ (self._system[0] ^ self._system[1])
        if own[0] != own[1]:
            found.update(filter(self._is_touched, _unshared(own, self._own)))
            found.update(each for each in _unshared(system, self._system) if (each.names - each.members) & self._read)
        return frozenset(found)

    def _is_touched(self, declaration: Declaration) -> bool:
        return bool(declaration.names & self._read or declaration.words & self._private)


def _declared(texts: Sequence[bytes], is_system: bool) -> list[set[Declaration]]:
    return [set(declarations(text, is_system)) for text in texts]


def _unshared(first: Iterable[set[Declaration]], second: Iterable[set[Declaration]]) -> Iterator[Declaration]:
    return (each for one, other in zip(first, second, strict=True) for each in one ^ other)
