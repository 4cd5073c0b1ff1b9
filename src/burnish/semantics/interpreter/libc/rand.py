"""<stdlib.h>: the GNU C library's pseudo-random number generators."""

import struct
from collections import deque

from burnish.ir.types import I32
from burnish.semantics.interpreter.data import Pointer
from burnish.semantics.interpreter.libc.calls import Call, Floating, Library, Signed, model


class _Generator:
    """Each number is the sum of those 3 and 31 places before it."""

    def __init__(self, library: Library) -> None:
        self.seed(1)

    def seed(self, seed: int) -> None:
        words = [seed or 1]
        while len(words) < 31:
            words.append(16807 * words[-1] % 2147483647)
        self._recent = deque(words + words[:3], maxlen=31)
        for _ in range(310):
            self.draw()

    def draw(self) -> int:
        self._recent.append((self._recent[0] + self._recent[-3]) % 2**32)
        return self._recent[-1] >> 1


@model("rand", "random")
def rand(call: Call) -> int:
    return call.state(_Generator).draw()


@model("srand", "srandom")
def srand(call: Call, seed: Signed) -> None:
    call.state(_Generator).seed(seed)


@model("rand_r")
def rand_r(call: Call, place: Pointer) -> int:
    state, result = call.load(I32, place), 0
    for bits in (11, 10, 10):
        state = (state * 1103515245 + 12345) % 2**32
        result = result << bits | (state >> 16) % 2**bits
    call.machine.typed.store(I32, state, place)
    return int(result)


class _Congruential:
    """The generator of 48 bits that POSIX defines."""

    def __init__(self, library: Library) -> None:
        self.state = 0

    def draw(self) -> int:
        self.state = (self.state * 0x5DEECE66D + 11) % 2**48
        return self.state


@model("srand48")
def srand48(call: Call, seed: int) -> None:
    call.state(_Congruential).state = seed % 2**32 << 16 | 0x330E


@model("lrand48")
def lrand48(call: Call) -> int:
    return call.state(_Congruential).draw() >> 17


@model("drand48")
def drand48(call: Call) -> Floating:
    return Floating(int.from_bytes(struct.pack(">d", call.state(_Congruential).draw() / 2**48)))
