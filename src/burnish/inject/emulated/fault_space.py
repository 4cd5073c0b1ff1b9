"""The bits of a microcontroller that a fault can hit. They are the same at every moment, and equally likely."""

from bisect import bisect_right
from collections.abc import Collection, Sequence
from itertools import accumulate
from random import Random

import numpy as np

from burnish.inject.emulated.engine import Words
from burnish.inject.emulated.image import Image, without
from burnish.inject.emulated.liveness import DynamicLiveness
from burnish.inject.emulated.processor import Register
from burnish.inject.faults import FaultTarget, Flip


class EmulatedFaultSpace:
    def __init__(
        self, targets: Collection[FaultTarget], registers: Sequence[Register], image: Image, liveness: DynamicLiveness
    ) -> None:
        self._registers = [register for register in registers if register.target in targets]
        self._memory = [(target, addresses) for target, addresses in _memory(image, liveness) if target in targets]
        sizes = [len(each.bits) for each in self._registers] + [8 * len(addresses) for _, addresses in self._memory]
        self._starts = [0, *accumulate(sizes)]
        self.bits = self._starts[-1]

    def choose(self, random: Random) -> tuple[Flip, Register | None]:
        """A flip, with its register unless it is in memory."""
        index = random.randrange(self.bits)
        part = bisect_right(self._starts, index) - 1
        index -= self._starts[part]
        if part < len(self._registers):
            register = self._registers[part]
            return Flip(register.target, register.name, register.bits[index]), register
        target, addresses = self._memory[part - len(self._registers)]
        return Flip(target, hex(addresses[index // 8]), index % 8), None


def addresses_in(spans: Sequence[range]) -> Words:
    return np.concatenate([np.arange(span.start, span.stop, dtype=np.uint32) for span in [range(0), *spans]])


def _memory(image: Image, liveness: DynamicLiveness) -> list[tuple[FaultTarget, Words]]:
    """The RAM in use: all variables, and the other bytes that the golden run touches, apart from code and constants."""
    static = np.unique(addresses_in(image.static))
    loaded = [range(each.load_address, each.load_address + len(each.content)) for each in image.segments]
    spare = without(image.ram, [*image.static, *without(loaded, image.dynamic)])
    touched = liveness.touched
    others = touched[np.any([(span.start <= touched) & (touched < span.stop) for span in [range(0), *spare]], axis=0)]
    # The stack reaches at least as far down as the stack pointer is seen to, and ends at the widest gap below that.
    on_stack = np.intersect1d(liveness.on_stack, others)
    split = len(others)
    if len(on_stack):
        below = others[others <= on_stack[0]].astype(np.int64)
        floor = static[static < below[0]].max(initial=max(span.start for span in image.ram if span.start <= below[0]))
        split = int(np.diff(below, prepend=floor).argmax())
    return [(FaultTarget.STATIC, static), (FaultTarget.STACK, others[split:]), (FaultTarget.HEAP, others[:split])]
