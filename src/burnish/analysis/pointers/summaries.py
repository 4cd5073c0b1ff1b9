"""The likely content of memory that is not followed through the code: a mixture of all stores, by how often they run.

Where a may-set has lost the offset, as in a heap object that stands for blocks of many types, the struct member and
the type that the source names pick the stores that a load most likely sees.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from burnish.analysis.pointers.contexts import AbstractObject
from burnish.analysis.pointers.statements import TypeHint
from burnish.analysis.pointers.strided_intervals import StridedInterval

#: In bytes. Offsets that lie closer than this do not tell fields apart.
_FINEST_STRIDE = 4


class SummarySlot(NamedTuple):
    """Accesses of one kind to one part of an object. With no target, to any object."""

    target: AbstractObject | None
    region: StridedInterval
    size: int
    tag: TypeHint

    @property
    def is_located(self) -> bool:
        return not 0 < self.region.stride < _FINEST_STRIDE


class StoredValues(NamedTuple):
    """The row of the values that are stored in a slot."""

    slot: SummarySlot
    is_stored: bool = True


@dataclass
class _Index:
    located: list[SummarySlot] = field(default_factory=list)
    scattered: list[SummarySlot] = field(default_factory=list)
    labelled: dict[Hashable, list[SummarySlot]] = field(default_factory=dict)

    def alike(self, tag: TypeHint) -> list[SummarySlot]:
        return next(filter(None, map(self.labelled.get, _labels(tag))), [])


class Summaries:
    def __init__(self) -> None:
        #: For each slot, how often the value of each node is stored there.
        self.stored: dict[SummarySlot, dict[Hashable, float]] = {}
        self._totals: dict[SummarySlot, float] = {}
        self._indices: dict[AbstractObject | None, _Index] = {}

    def record(self, slot: SummarySlot, node: int, times: float) -> None:
        if slot not in self.stored:
            self.stored[slot], self._totals[slot] = {}, 0.0
            index = self._indices.setdefault(slot.target, _Index())
            (index.located if slot.is_located else index.scattered).append(slot)
            for label in _labels(slot.tag):
                index.labelled.setdefault(label, []).append(slot)
        self.stored[slot][node] = self.stored[slot].get(node, 0.0) + times
        self._totals[slot] += times

    def row(self, read: SummarySlot) -> dict[Hashable, float]:
        """The stores that a load most likely sees."""
        index = self._indices.get(read.target, _Index())
        found = self._at_place(read, index) if read.is_located else []
        for each in (index, self._indices.get(None, _Index())):
            found = found or each.alike(read.tag)
        if not found:
            found = [
                slot
                for slot in (*index.located, *index.scattered)
                if _meet(read, slot) and read.tag.may_agree(slot.tag)
            ]
        return {StoredValues(slot): self._totals[slot] for slot in found}

    def _at_place(self, read: SummarySlot, index: _Index) -> list[SummarySlot]:
        near = [slot for slot in index.located if _meet(read, slot) and read.tag.may_agree(slot.tag)]
        alike = [slot for label in _labels(read.tag)[:1] for slot in index.labelled.get(label, ())]
        return near + [slot for slot in alike if not slot.is_located]


def _labels(tag: TypeHint) -> list[Hashable]:
    """The most telling first."""
    return [(label, tag.is_integer) for label in (tag.member, tag.type_name) if label]


def _meet(read: SummarySlot, written: SummarySlot) -> bool:
    return read.region.overlaps(read.size, written.region, written.size)
