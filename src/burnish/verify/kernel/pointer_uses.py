"""What a function does through a pointer, and what it captures of it: for `captures`, `readonly` and their kin."""

import re
from functools import reduce

from burnish.analysis.capture import derived_from
from burnish.analysis.induction import split_offset
from burnish.ir.attributes import NO_ATTRIBUTES, Attributes, Capture, Captures, captures_of
from burnish.ir.cfg import CFG
from burnish.ir.graph import reachable
from burnish.ir.model import Argument, Block, Instruction
from burnish.ir.types import VOID, is_pointer
from burnish.ir.values import ConstInt, Value, Zero
from burnish.semantics.effects import MemoryRange, argument_attributes, effects_of
from burnish.verify.kernel.frames import is_volatile
from burnish.verify.kernel.instructions import is_executed

_LARGEST_RANGE = 1 << 20
_EXITS = ("ret", "resume")
_STEERING = ("add", "sub", "and", "or", "icmp", "select", "freeze", "br")


class Uses:
    """Those of a pointer, and of all that is based on it.

    `is_inherited` leaves out what breaks an attribute only if the source breaks it too, since the runs show that the
    two behave alike: calls that need a match in the source, and tests of the address that only choose a branch.
    """

    def __init__(self, origin: Value, users: dict[Value, list[Instruction]], is_inherited: bool = False) -> None:
        self.addresses = reachable([origin], lambda value: [u for u in users.get(value, ()) if _derives(u, value)])
        self.captures = Captures(Capture.NONE, Capture.NONE)
        #: After these, the object may be reached in other ways.
        self.escapes: list[Instruction] = []
        self.may_read = self.may_write = False
        for address in self.addresses:
            for user in users.get(address, ()):
                is_matched = user.site is not None and not is_executed(user) and not effects_of(user).is_speculatable
                if not (is_inherited and (is_matched or _only_steers(user, users))):
                    self._note(user, address, address is origin)

    def _note(self, user: Instruction, address: Value, is_origin: bool) -> None:
        effects, parts = effects_of(user), _captured(user, address, is_origin)
        self.may_read |= any(access.pointer is address for access in effects.reads)
        self.may_write |= any(access.pointer is address for access in effects.writes)
        elsewhere, returned = self.captures
        self.captures = Captures(elsewhere if user.opcode == "ret" else elsewhere | parts, returned | parts)
        if user.opcode != "ret" and Capture.READ_PROVENANCE in parts:
            self.escapes.append(user)
            # A callee that writes nothing can keep the pointer only in its result, which may be among the addresses.
            if user.opcode != "call" or effects.writes_memory or not (user in self.addresses or user.type is VOID):
                self.may_read, self.may_write = True, self.may_write or Capture.PROVENANCE in parts


def _only_steers(user: Instruction, users: dict[Value, list[Instruction]]) -> bool:
    """Whether it reads an address for nothing but branches, as the vectoriser's run-time checks do."""
    if user.opcode not in ("icmp", "ptrtoint", "ptrtoaddr"):
        return False
    dependants = reachable([user], lambda item: users.get(item, ()))
    return all(item is user or (item.opcode in _STEERING and not is_pointer(item.type)) for item in dependants)


def _passings(call: Instruction, value: Value) -> list[Captures]:
    passed = (argument_attributes(call, at) for at, argument in enumerate(call.arguments) if argument is value)
    return [captures_of(attributes) for attributes in passed if "byval" not in attributes]


def _derives(user: Instruction, value: Value) -> bool:
    if user.site:
        return user.type is value.type and any(each.returned for each in _passings(user, value))
    return value in derived_from(user)


def _captured(user: Instruction, address: Value, is_origin: bool) -> Capture:
    if user.site and not user.site.bundles:
        is_followed = user.type is address.type
        parts = (each.elsewhere if is_followed else each.returned for each in _passings(user, address))
        return reduce(Capture.__or__, parts, Capture.ADDRESS if is_volatile(user) else Capture.NONE)
    if user.opcode == "icmp":
        is_null_test = user.predicate in ("eq", "ne") and any(isinstance(operand, Zero) for operand in user.operands)
        return Capture.ADDRESS_IS_NULL if is_null_test and is_origin else Capture.ADDRESS
    if user.opcode in ("load", "store") and not (user.opcode == "store" and user.operands[0] is address):
        return Capture.ADDRESS if "volatile" in user.flags else Capture.NONE
    return Capture.NONE if not user.site and _derives(user, address) else Capture.ALL


def initializes(cfg: CFG, argument: Argument, uses: Uses) -> bool:
    """Whether on every path the bytes that the attribute lists are written through it, before any is read."""
    ranges = _ranges(argument.attributes)
    if not all(0 <= low < high <= _LARGEST_RANGE for low, high in ranges):
        return False
    #: The bytes still to be written, a bit for each.
    owed: dict[Block, int] = {cfg.order[0]: _union([_span(low, high - low) for low, high in ranges])}
    # Nothing becomes owed again, so a way back into a loop adds nothing.
    for block in cfg.order:
        rest = owed.get(block, 0)
        for item in block.instructions if rest else ():
            if item.opcode in _EXITS or not uses.addresses.isdisjoint(item.operands):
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

    def span(access: MemoryRange) -> int | None:
        base, offset = split_offset(access.pointer)
        return _span(offset, access.size.value) if base is argument and isinstance(access.size, ConstInt) else None

    reads = [span(access) for access in effects.reads if access.pointer in uses.addresses]
    exposed = -1 if None in reads or item.opcode in _EXITS or item in uses.escapes else _union(reads)
    if item.site and not (item.callee or "").startswith("llvm.mem"):
        places = [at for at, each in enumerate(item.arguments) if each in uses.addresses]
        base, offset = split_offset(item.arguments[places[0]]) if len(places) == 1 else (None, 0)
        passed = argument_attributes(item, places[0]) if base is argument else NO_ATTRIBUTES
        ranges = [] if "byval" in passed else _ranges(passed)
        written = _union([_span(offset + low, high - low) for low, high in ranges])
        # The write may not happen if it unwinds.
        return written if item.opcode == "call" else 0, exposed & ~written
    return _union([span(access) for access in effects.writes]), -1 if effects.ordered else exposed


def _union(spans: list[int | None]) -> int:
    return reduce(int.__or__, filter(None, spans), 0)
