"""The fault model: one bit flips, in one of these kinds of machine state."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from burnish.errors import InputError


class FaultTarget(StrEnum):
    """Trials draw their bits in this order, so records depend on it."""

    GENERAL = "general"
    VECTOR = "vector"
    FLAGS = "flags"
    STATIC = "static"
    STACK = "stack"
    HEAP = "heap"
    PC = "pc"


REGISTERS = (FaultTarget.GENERAL, FaultTarget.VECTOR, FaultTarget.FLAGS)
MEMORY = (FaultTarget.STATIC, FaultTarget.STACK, FaultTarget.HEAP)
_GROUPS = {"registers": REGISTERS, "memory": MEMORY, "all": tuple(FaultTarget), "none": ()}
_NAMES = _GROUPS | {target.value: (target,) for target in FaultTarget}


@dataclass(frozen=True)
class Flip:
    target: FaultTarget
    #: A register's name, or a byte's address in hexadecimal.
    location: str
    bit: int


def named_targets(names: Iterable[str]) -> tuple[FaultTarget, ...]:
    chosen: set[FaultTarget] = set()
    for name in names:
        if name not in _NAMES:
            raise InputError(f"there is no target `{name}`; choose from {', '.join(_NAMES)}")
        chosen.update(_NAMES[name])
    return tuple(sorted(chosen))
