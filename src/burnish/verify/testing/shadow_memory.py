"""The terms for the bytes of one concolic run, and for what the string functions make of them."""

from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from itertools import groupby
from operator import or_
from typing import Literal

from burnish.semantics.interpreter.data import Allocation, Pointer, Storage
from burnish.semantics.interpreter.memory import MemoryAccess
from burnish.semantics.value_attributes import NO_VALUE_ATTRIBUTES
from burnish.smt.solver import Term
from burnish.verify.testing.machine import TrialMachine
from burnish.verify.testing.tape import Shadow, ShadowByte, TapedInputs, shadow_bytes

#: A string of the caller's may grow by so many characters in one step of the search. None is followed past the limit.
_GROWTH, _LONGEST = 6, 48
_MOST_DIGITS = 5
#: In entries, and in runs of equal ones. A table of a hash function has more runs, and would only slow the solver.
_LARGEST_TABLE, _MOST_RUNS = 1024, 128


def joined(term: Term, *parts: Shadow | None) -> Shadow | None:
    """None if no part depends on a choice."""
    variables = reduce(or_, (each.variables for each in parts if each), 0)
    return Shadow(term, variables) if variables else None


@lru_cache(maxsize=64)
def _runs(table: bytes, size: int, order: Literal["little", "big"]) -> list[tuple[int, int]]:
    """The offset at which each run of equal entries ends, and their value."""
    starts = range(0, len(table), size)
    grouped = groupby(starts, key=lambda at: int.from_bytes(table[at : at + size], order))
    return [(max(run) + size, value) for value, run in grouped]


class ShadowMemory:
    def __init__(self, machine: TrialMachine, inputs: TapedInputs) -> None:
        self._machine, self._inputs, self._alg = machine, inputs, inputs.alg
        self._written: dict[Pointer, ShadowByte | None] = {}
        machine.memory.watchers.append(self._forget)

    def _forget(self, access: MemoryAccess) -> None:
        if access.writes:
            self._written.update(dict.fromkeys(access.places))

    def bytes_at(self, pointer: Pointer, size: int) -> list[ShadowByte | None]:
        block, start = pointer
        key, given = self._machine.memory.keys.get(block, 0), self._inputs.shadows
        return [self._written.get((block, at), given.get((key, at))) for at in range(start, start + size)]

    def put(self, pointer: Pointer, data: Sequence[ShadowByte | None]) -> None:
        self._written.update(((pointer[0], at), byte) for at, byte in enumerate(data, pointer[1]))

    def store(self, pointer: Pointer, shadow: Shadow | None, size: int) -> None:
        if shadow and self._alg.bits(shadow.term) == 8 * size:
            self.put(pointer, shadow_bytes(shadow, size))

    def load(self, pointer: Pointer, size: int) -> Shadow | None:
        data = self.bytes_at(pointer, size)
        if not any(data):
            return None
        if data[0] and data[0].size == size and all(each and each.whole is data[0].whole for each in data):
            return data[0].whole
        parts = [self._byte(pointer[0], pointer[1] + at)[0] for at in range(size)]
        order = 1 if self._machine.layout.big_endian else -1
        return joined(self._alg.concat(*(each.term for each in parts[::order])), *parts)

    def looked_up(self, pointer: Pointer, address: Shadow, size: int) -> Shadow | None:
        """What a load from a table of the module's gives, for any index."""
        alg, (block, offset) = self._alg, pointer
        is_table = block.storage is Storage.GLOBAL and self._machine.memory.keys.get(block, 0) < 0
        if not is_table or block.size > _LARGEST_TABLE * size:
            return None
        runs = _runs(bytes(block.data[offset % size :]), size, self._machine.memory.order)
        if len(runs) > _MOST_RUNS:
            return None
        index, term = alg.sub(address.term, alg.like(address.term, block.address + offset % size)), None
        for end, value in reversed(runs):
            entry = alg.const(value, 8 * size)
            term = entry if term is None else alg.ite(alg.ult(index, alg.like(index, end)), entry, term)
        return Shadow(term, address.variables)

    def _byte(self, block: Allocation, offset: int) -> tuple[Shadow, int]:
        """With its value. One of the caller's that is not yet chosen is chosen now, and its object does not grow."""
        key = self._machine.memory.keys.get(block, 0)
        if key > 0 and (block, offset) not in self._written:
            self._inputs.fill(key, offset, 1, None, NO_VALUE_ATTRIBUTES)
            datum = self._inputs.objects[key].contents[offset]
        else:
            datum = self._machine.byte(block, offset)
        value = datum if isinstance(datum, int) else 0
        if (byte := self.bytes_at((block, offset), 1)[0]) is None:
            return Shadow(self._alg.const(value, 8)), value
        place = byte.size - 1 - byte.place if self._machine.layout.big_endian else byte.place
        term = byte.whole.term if byte.size == 1 else self._alg.extract(byte.whole.term, 8 * place, 8)
        return Shadow(term, byte.whole.variables), value

    def _text(self, pointer: Pointer, most: int, is_string: bool = True, growth: int = _GROWTH) -> list[Shadow]:
        """The bytes that the string has, or that it may come to have."""
        (block, start), found = pointer, []
        end = min(start + most, start + _LONGEST, block.size if block.is_live and start >= 0 else 0)
        for at in range(start, end):
            shadow, value = self._byte(block, at)
            found.append(shadow)
            growth -= is_string and not value
            if is_string and not value and (not shadow.variables or growth < 0):
                break
        return found

    def length(self, pointer: Pointer, bits: int) -> Shadow | None:
        alg, text = self._alg, self._text(pointer, _LONGEST)
        term = alg.const(len(text), bits)
        for at, byte in reversed(list(enumerate(text))):
            term = alg.ite(alg.equals(byte.term, 0), alg.const(at, bits), term)
        return joined(term, *text)

    def number(self, pointer: Pointer, bits: int) -> Shadow | None:
        """The value of the decimal digits that a string begins with."""
        alg, text = self._alg, self._text(pointer, _MOST_DIGITS)
        term, is_digit = alg.const(0, bits), alg.true
        for byte in text:
            digit = alg.sub(byte.term, alg.like(byte.term, ord("0")))
            is_digit = alg.all(is_digit, alg.ult(digit, alg.like(digit, 10)))
            term = alg.ite(is_digit, alg.add(alg.mul(term, alg.like(term, 10)), alg.resize(digit, bits)), term)
        return joined(term, *text)

    def comparison(self, pointers: Sequence[Pointer], most: int, is_string: bool, unequal: Term) -> Shadow | None:
        """Zero or `unequal`. The side that is no input says how long the other may become."""
        alg, keys = self._alg, self._machine.memory.keys
        first, second = sorted(pointers, key=lambda each: keys.get(each[0], 0))
        left = self._text(first, most, is_string)
        right, is_equal = self._text(second, len(left), is_string, len(left)), alg.true
        for a, b in reversed(list(zip(left, right, strict=False))):
            rest = alg.any(alg.equals(a.term, 0), is_equal) if is_string else is_equal
            is_equal = alg.all(alg.eq(a.term, b.term), rest)
        return joined(alg.ite(is_equal, alg.like(unequal, 0), unequal), *left, *right)

    def search(self, pointer: Pointer, address: Shadow, wanted: Shadow, most: int | None) -> Shadow | None:
        """The result of `memchr`, or with no limit of `strchr`."""
        alg, text = self._alg, self._text(pointer, _LONGEST if most is None else most, most is None)
        term = null = alg.like(address.term, 0)
        for at, byte in reversed(list(enumerate(text))):
            rest = alg.ite(alg.equals(byte.term, 0), null, term) if most is None else term
            is_found = alg.eq(byte.term, alg.extract(wanted.term, 0, 8))
            term = alg.ite(is_found, alg.add(address.term, alg.like(null, at)), rest)
        return joined(term, address, wanted, *text)

    def tabulated(self, function: Callable[[int], int], code: Shadow, is_conversion: bool) -> Shadow:
        """A function of <ctype.h>, from its results on ASCII."""
        alg = self._alg
        base = term = code.term if is_conversion else alg.like(code.term, 0)
        for step, group in groupby(range(128), key=lambda each: function(each) - each * is_conversion):
            codes = list(group)
            is_among = alg.ult(alg.sub(code.term, alg.like(term, codes[0])), alg.like(term, len(codes)))
            term = alg.ite(is_among, alg.add(base, alg.like(term, step)), term) if step else term
        return Shadow(term, code.variables)
