"""C's effective types, as `!tbaa` records them: a store gives memory a type, and a read must fit that type."""

from burnish.ir.tbaa import Tag
from burnish.semantics.interpreter.data import Allocation
from burnish.semantics.interpreter.exceptions import Undefined, describe
from burnish.semantics.interpreter.memory import MemoryAccess


class EffectiveTypes:
    def __init__(self) -> None:
        self._stored: dict[tuple[Allocation, int], Tag] = {}

    def check(self, access: MemoryAccess, tag: Tag | None) -> None:
        """An access without a tag may read anything, and what it writes may be read as anything."""
        if tag is None and not self._stored:
            return
        for place in access.places:
            if not access.writes:
                if tag and (stored := self._stored.get(place)) and stored is not tag and stored.excludes(tag):
                    was, now = (each.access.name.strip('!"') for each in (stored, tag))
                    raise Undefined(f"{describe(access.block)} was written as {was} and is read as {now}")
            elif tag:
                self._stored[place] = tag
            else:
                self._stored.pop(place, None)
