"""Software prefetching for the inner loops of a group, whose accesses the processor's own prefetchers do not follow.

They follow a few long streams, and each only within a page. Lanes that walk along rows make many short streams, and
lanes that walk down columns reach a new page in each iteration.
"""

from collections.abc import Iterator
from typing import NamedTuple

from burnish.analysis.polyhedral.nest import LANE, Access, Nest
from burnish.analysis.polyhedral.polynomial import Polynomial
from burnish.ir.cfg import Loop

LINE = 64
#: In iterations: enough to cover the latency of memory.
_DISTANCE = 16


class Prefetch(NamedTuple):
    """In iteration `k`, of the first lane's address plus `offset + k * gain`."""

    access: Access
    offset: Polynomial
    gain: int = 0


def prefetches(nest: Nest, inner: Loop, lanes: int) -> Iterator[Prefetch]:
    for access in leading_accesses(nest):
        if access.address is None or access.instruction.site or access.block not in inner:
            continue
        along, across = access.address.coefficient(nest.counters[inner]), access.address.coefficient(LANE)
        if _is_short(across) and along and not _is_short(along):
            yield from (Prefetch(access, along * _DISTANCE + offset) for offset in _lines(lanes * across.offset))
        elif _is_short(along) and _may_adjoin(along * (nest.last_of(inner) + 1), across):
            # The next group's rows, in one sweep.
            gain = (lanes - 1) * along.offset
            yield from (Prefetch(access, across * lanes + offset, gain) for offset in _lines(lanes * along.offset))


def _is_short(stride: Polynomial) -> bool:
    return stride.constant is not None and 0 < abs(stride.constant) < LINE


def _may_adjoin(length: Polynomial, stride: Polynomial) -> bool:
    """Whether rows of so many bytes may fill most of the space between their starts, and lie in ascending order."""
    if length.counters or length.leading[1] <= 0 or stride.leading[1] <= 0 or _is_short(stride):
        return False
    return length.constant is None or (stride.constant is not None and stride.constant <= 2 * length.constant)


def _lines(size: int) -> range:
    return range(0, size, LINE if size > 0 else -LINE)


def leading_accesses(nest: Nest) -> list[Access]:
    """Without those that are next to an earlier one of their loop."""
    first: dict[object, Access] = {}
    for each in nest.accesses.values():
        if each.address:
            place = each.address - each.address.offset, round(each.address.offset / LINE)
            first.setdefault((place, nest.body.cfg.loop_of[each.block]), each)
    return list(first.values())
