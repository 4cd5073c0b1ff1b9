"""The transitive callees of a call, as bit masks: in a large program most calls lead to most of it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_

from burnish.analysis.pointers.contexts import Instance
from burnish.ir.graph import strongly_connected


class CallReachability:
    """The transitive closure of the calls among these instances."""

    def __init__(self, instances: Sequence[Instance]) -> None:
        self.instances = instances
        self.index = {instance: index for index, instance in enumerate(instances)}
        self.indirect_callers = self._mask(each for each in instances if _calls_indirectly(each))
        #: What may run during a call of an instance, and so the instance itself.
        self._during: dict[Instance, int] = {}
        for cycle in reversed(strongly_connected(instances, Instance.all_callees)):
            below = (self._during.get(callee, 0) for member in cycle for callee in member.all_callees())
            self._during |= dict.fromkeys(cycle, reduce(or_, below, self._mask(cycle)))

    def starting_at(self, callees: Iterable[Instance]) -> "InstanceSet":
        """These instances, and all that they may call."""
        return InstanceSet(self, reduce(or_, map(self._during.__getitem__, callees), 0))

    def _mask(self, instances: Iterable[Instance]) -> int:
        return sum(1 << self.index[instance] for instance in instances)


@dataclass(frozen=True)
class InstanceSet:
    """A set of instances, in the order of their making."""

    reach: CallReachability
    mask: int

    def __bool__(self) -> bool:
        return bool(self.mask)

    def __contains__(self, instance: Instance | None) -> bool:
        return instance is not None and bool(self.mask >> self.reach.index[instance] & 1)

    def __iter__(self) -> Iterator[Instance]:
        rest = self.mask
        while rest:
            lowest = rest & -rest
            yield self.reach.instances[lowest.bit_length() - 1]
            rest ^= lowest

    @property
    def calls_indirectly(self) -> bool:
        return bool(self.mask & self.reach.indirect_callers)


def _calls_indirectly(instance: Instance) -> bool:
    return any(call.callee is None for call in instance.callees)
