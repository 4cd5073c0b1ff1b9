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
    #: A call of the library that is undefined for a null pointer, or for two equal ones.
    NULL_ARGUMENT = auto()
    SAME_ARGUMENTS = auto()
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
        """Whether it demands nothing, and only helps to meet other demands."""
        return any(site.kind in (Kind.FACT, Kind.FUNCTION_ADDRESS) for site in self.sites)
