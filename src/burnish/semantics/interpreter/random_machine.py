"""A machine that makes at random the choices that LLVM leaves open: `freeze`, floating-point freedoms, addresses."""

from collections.abc import Callable
from random import Random

from burnish.ir.layout import DataLayout
from burnish.ir.model import Instruction
from burnish.ir.module import Module
from burnish.ir.types import PointerType, Type
from burnish.semantics.concrete import Integers, Word
from burnish.semantics.interpreter.data import Datum
from burnish.semantics.interpreter.machine import Machine
from burnish.semantics.interpreter.memory import Memory

#: A block's address is in one of so many arenas, each of which is filled upward.
_ARENAS = 8


def _any_bits(random: Random, bits: int) -> int:
    """Half of the time a value at an edge, where programs most often differ."""
    edges = [0, 1, (1 << bits) - 1, 1 << bits - 1, (1 << bits - 1) - 1]
    return random.choice(edges) if bits > 1 and random.getrandbits(1) else random.getrandbits(bits)


class _VaryingIntegers(Integers):
    def __init__(self, random: Random) -> None:
        self._random = random

    def vary(self, native: Word, reason: str, bits: int, outcome: Callable[[Word], Word]) -> Word:
        return outcome(Word(_any_bits(self._random, bits), bits))


class _ScatteredMemory(Memory):
    def __init__(self, layout: DataLayout, random: Random) -> None:
        super().__init__(layout)
        self._random = random
        span = (min(self.address_mask, (1 << 47) - 1) + 1) // (_ARENAS + 1)
        self._arenas = [span * arena + random.randrange(span // 16 + 1) for arena in range(1, _ARENAS + 1)]

    def reserve(self, size: int, align: int) -> int:
        arena = self._random.randrange(_ARENAS)
        address = self._arenas[arena] + -self._arenas[arena] % align
        self._arenas[arena] = address + size + 1
        return address


class RandomMachine(Machine):
    explores = True

    def __init__(self, module: Module, seed: int) -> None:
        self._random = Random(seed)
        super().__init__(module, _ScatteredMemory(module.layout, self._random))
        self.algebra = _VaryingIntegers(self._random)

    def choose(self, at: Instruction, lane: int, type: Type) -> Datum:
        bits = _any_bits(self._random, self.layout.bits(type))
        return self.memory.from_integer(bits) if isinstance(type, PointerType) else bits
