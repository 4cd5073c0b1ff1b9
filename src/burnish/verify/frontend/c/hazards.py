"""What C leaves undefined or unspecified, where the IR shows no trace of it.

The target may have only the hazards that the source has, and only where the source has them: each has sites, which
`marks` turns into demands for the kernel. One that no site can capture freezes its function, which may then not change.
"""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple


class Kind(Enum):
    """The instruction that a site stands for, which is the last of its kind in the expression."""

    #: With its address.
    READ = auto()
    WRITE = auto()
    #: A load, or a store with the load before it, whose tag gets the types in the key.
    TYPED_READ = auto()
    TYPED_WRITE = auto()
    #: A copy of a struct or a union, whose origin or destination has those types.
    COPY_OUT = auto()
    COPY_IN = auto()
    #: A load, whose value must have been set.
    SET = auto()
    #: With its arguments.
    CALL = auto()
    #: The same, if it matters what the callee's body holds, which may then not be inlined.
    WHOLE_CALL = auto()
    #: Any, with its result.
    VALUE = auto()
    #: Any, whose result must point to the type that the key names, or is known to.
    CLAIM = auto()
    FACT = auto()
    #: A call, whose callee must have that type.
    CALLEE = auto()
    #: Each that uses the address of a function, which has that type.
    FUNCTION_ADDRESS = auto()
    #: Arithmetic on vectors, in which no lane may overflow.
    SIGNED = auto()
    #: The negation of an unsigned number that is taken from a pointer, which may not then move forward.
    BACKWARD = auto()
    #: A call of the library that is undefined for a null pointer, or for two equal ones.
    NULL_ARGUMENT = auto()
    SAME_ARGUMENTS = auto()
    #: A count of leading or trailing zeros, which is undefined for zero.
    ZERO_ARGUMENT = auto()
    #: Each that uses the address of a static variable's part.
    PART = auto()
    #: The entry of a frozen function.
    FUNCTION = auto()


class Site(NamedTuple):
    kind: Kind
    #: Offsets in the preprocessed text. An expression that leaves no instruction is marked at its statement.
    expression: range = range(0)
    statement: range = range(0)
    #: The variable or function whose address is used.
    symbol: str = ""
    #: Of a part, in bytes, or 0 if that is not known.
    size: int = 0
    #: Clang gives a subscript, a call, a choice and a conversion the position at which its first operand starts.
    #: These are the kinds of those that start with the expression, and so seem to lie within it.
    outer: tuple[str, ...] = ()


@dataclass(frozen=True)
class Hazard:
    key: str
    #: Empty if the kernel can tell when it is harmless, so that the source need not have it.
    reason: str = field(compare=False)
    sites: tuple[Site, ...] = field(default=(), compare=False)
    #: Whether it matters between which two events it runs.
    is_timed: bool = field(default=False, compare=False)
    #: Whether the source is not modelled either, so that to lose the hazard is as bad as to add it.
    must_stay: bool = False

    @property
    def is_fact(self) -> bool:
        """Whether it only helps to meet other demands, or is one that no change of a type can add."""
        return any(site.kind in (Kind.FACT, Kind.FUNCTION_ADDRESS, Kind.SET) for site in self.sites)
