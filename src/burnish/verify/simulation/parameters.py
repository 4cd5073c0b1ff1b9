"""What a function does through a pointer: the facts behind `readonly`, `captures`, `initializes` and their kin."""

import re
from functools import reduce

from burnish.analysis.induction import split_offset
from burnish.ir.attributes import Attributes
from burnish.ir.cfg import CFG
from burnish.ir.graph import reachable
from burnish.ir.model import Argument, Block, Instruction
from burnish.ir.types import VOID
from burnish.ir.values import ConstInt, Value, Zero
from burnish.semantics.effects import Access, argument_attributes, effects_of

_PARTS = {
    "none": set(),
    "address_is_null": {"address_is_null"},
    "address": {"address", "address_is_null"},
    "read_provenance": {"read_provenance"},
    "provenance": {"provenance", "read_provenance"},
}
_ALL = _PARTS["address"] | _PARTS["provenance"]
_LARGEST_RANGE = 1 << 20


def captured_parts(attributes: Attributes) -> tuple[set[str], set[str]]:
    """What may be captured of a pointer with these attributes: elsewhere, and through the result."""
    if "captures" not in attributes:
        return _ALL, _ALL
    elsewhere, _, returned = attributes["captures"].partition("ret:")
    first, second = (
        set().union(*(_PARTS[word] for word in re.findall(r"\w+", text))) for text in (elsewhere, returned)
    )
    return first, first | second


class Uses:
    """Those of a pointer, and of all that is based on it."""

    def __init__(self, origin: Value, users: dict[Value, list[Instruction]]) -> None:
        self.addresses = reachable(
            [origin], lambda value: [user for user in users.get(value, ()) if _derives(user, value)]
        )
        #: Elsewhere, and through the result.
        self.captured: tuple[set[str], set[str]] = set(), set()
        #: After these, the object may be reached in other ways.
        self.escapes: list[Instruction] = []
        self.may_read = self.may_write = False
        for address in self.addresses:
            for user in users.get(address, ()):
                self._note(user, address, address is origin)

    def _note(self, user: Instruction, address: Value, is_origin: bool) -> None:
        effects = effects_of(user)
        self.may_read |= any(access.pointer is address for access in effects.reads)
        self.may_write |= any(access.pointer is address for access in effects.writes)
        parts = _captures(user, address, is_origin)
        self.captured[user.opcode == "ret"].update(parts)
        if user.opcode != "ret" and "read_provenance" in parts:
            self.escapes.append(user)
            # A callee that writes nothing can keep the pointer only in its result, which may be among the addresses.
            if user.site is None or effects.writes_memory or not (user in self.addresses or user.type is VOID):
                self.may_read, self.may_write = True, self.may_write or "provenance" in parts


def _derives(user: Instruction, value: Value) -> bool:
    if user.site:
        places = (at for at, argument in enumerate(user.arguments) if argument is value)
        passes = (argument_attributes(user, at) for at in places)
        return user.type is value.type and any("byval" not in each and captured_parts(each)[1] for each in passes)
    return user.opcode in ("getelementptr", "phi", "select", "freeze")


def _captures(user: Instruction, address: Value, is_origin: bool) -> set[str]:
    if user.site and not user.site.bundles:
        passes = [argument_attributes(user, at) for at, argument in enumerate(user.arguments) if argument is address]
        parts = (captured_parts(each)[user.type is not address.type] for each in passes if "byval" not in each)
        return set().union(*parts)
    if user.opcode == "icmp":
        is_null_test = user.predicate in ("eq", "ne") and any(isinstance(operand, Zero) for operand in user.operands)
        return _PARTS["address_is_null" if is_null_test and is_origin else "address"]
    if user.opcode in ("load", "store") and not (user.opcode == "store" and user.operands[0] is address):
        return _PARTS["address" if "volatile" in user.flags else "none"]
    return set() if _derives(user, address) else _ALL


def initializes(cfg: CFG, argument: Argument, uses: Uses) -> bool:
    """Whether on every path the bytes that the attribute lists are written through it, before any is read."""
    ranges = _ranges(argument.attributes)
    if not all(0 <= low < high <= _LARGEST_RANGE for low, high in ranges):
        return False
    #: The bytes still to be written, a bit for each.
    owed: dict[Block, int] = {cfg.order[0]: reduce(int.__or__, (_span(low, high - low) for low, high in ranges))}
    # Nothing becomes owed again, so a way back into a loop adds nothing.
    for block in cfg.order:
        rest = owed.get(block, 0)
        for item in block.instructions if rest else ():
            if item.opcode == "ret" or not uses.addresses.isdisjoint(item.operands):
                written, exposed = _progress(item, argument, uses)
                if rest & exposed:
                    return False
                rest &= ~written
        for successor in block.successors:
            owed[successor] = owed.get(successor, 0) | rest
    return cfg.is_reducible


def _ranges(attributes: Attributes) -> list[tuple[int, int]]:
    numbers = list(map(int, re.findall(r"-?\d+", attributes.get("initializes", ""))))
    return list(zip(numbers[::2], numbers[1::2], strict=True))


def _span(offset: int, size: int) -> int:
    low, high = max(offset, 0), min(offset + size, _LARGEST_RANGE)
    return (1 << max(high - low, 0)) - 1 << low if low < _LARGEST_RANGE else 0


def _progress(item: Instruction, argument: Argument, uses: Uses) -> tuple[int, int]:
    """The bytes that an instruction surely writes, and those that it may read or give away before it does."""
    effects = effects_of(item)

    def span(access: Access) -> int | None:
        base, offset = split_offset(access.pointer)
        return _span(offset, access.size.value) if base is argument and isinstance(access.size, ConstInt) else None

    reads = [span(access) for access in effects.reads if access.pointer in uses.addresses]
    exposed = -1 if None in reads or item.opcode == "ret" or item in uses.escapes else _union(reads)
    if item.site and not (item.callee or "").startswith("llvm.mem"):
        places = [at for at, each in enumerate(item.arguments) if each in uses.addresses]
        base, offset = split_offset(item.arguments[places[0]]) if len(places) == 1 else (None, 0)
        ranges = _ranges(argument_attributes(item, places[0])) if base is argument else []
        written = _union([_span(offset + low, high - low) for low, high in ranges])
        return written, exposed & ~written
    return _union([span(access) for access in effects.writes]), -1 if effects.ordered else exposed


def _union(spans: list[int | None]) -> int:
    return reduce(int.__or__, filter(None, spans), 0)
