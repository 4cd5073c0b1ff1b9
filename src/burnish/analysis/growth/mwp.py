"""The mwp semiring of Jones and Kristiansen: how harmful the flow from one value into another is."""

from enum import IntEnum


class Mwp(IntEnum):
    #: The value is copied, or is the largest of several, with perhaps something else added.
    M = 1
    #: It enters a polynomial that replaces the old value.
    W = 2
    #: It enters a polynomial that is added to the old value.
    P = 3
    #: No polynomial bounds the flow.
    INFINITE = 4

    def __str__(self) -> str:
        return "∞" if self is Mwp.INFINITE else self.name.lower()


class MwpSemiring:
    one = Mwp.M

    def add(self, a: Mwp, b: Mwp) -> Mwp:
        return max(a, b)

    def multiply(self, a: Mwp, b: Mwp) -> Mwp:
        return max(a, b)

    def star(self, a: Mwp) -> Mwp:
        """A value may flow back into itself only unchanged in size."""
        return Mwp.M if a is Mwp.M else Mwp.INFINITE


MWP = MwpSemiring()
