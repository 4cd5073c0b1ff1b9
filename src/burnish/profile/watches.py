"""Value profiling: chooses the values on which code could be specialised, or whose recomputation could be saved.

integer arguments of a function with a loop or a division;  divisors;  the targets of indirect calls;
in loops: bounds, strides, and the operands of divisions and of costly calls that look pure
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from burnish.ir.cfg import CFG, Loop
from burnish.ir.model import BINARY, Argument, Function, Instruction
from burnish.ir.types import DOUBLE, FLOAT, PTR, VOID, IntType
from burnish.ir.values import Constant, Value
from burnish.profile.sites import Sites, base_of, is_numbered_call

_INTEGER_DIVISIONS = ("udiv", "sdiv", "urem", "srem")
_DIVISIONS = (*_INTEGER_DIVISIONS, "fdiv", "frem")
#: A function without loops, divisions or calls is costly from this many instructions of the front end.
_COSTLY_SIZE = 120
_COSTLY_INTRINSICS = ("llvm.pow", "llvm.exp", "llvm.log", "llvm.sin", "llvm.cos", "llvm.tan", "llvm.sqrt")


@dataclass(frozen=True)
class Watch:
    site: str
    value: Value
    #: The instruction that uses the value, or the first of the function for an argument.
    user: Instruction
    #: The value is a variable that this loop does not change, and is sampled as the loop is entered.
    invariant_in: Loop | None = None
    #: The value is sampled only when this branch takes its successor of this index.
    on_edge: tuple[Instruction, int] | None = None

    @property
    def is_callee(self) -> bool:
        return self.user.site is not None and self.user.operands[0] is self.value


def watches(sites: Sites, cfg: CFG) -> list[Watch]:
    return list({watch.site: watch for watch in _Finder(sites, cfg).find()}.values())


class _Finder:
    def __init__(self, sites: Sites, cfg: CFG) -> None:
        self._sites = sites
        self._cfg = cfg

    def find(self) -> Iterator[Watch]:
        function = self._cfg.function
        if self._cfg.loops or any(item.opcode in _INTEGER_DIVISIONS for item in self._sites.numbers):
            for index, argument in enumerate(function.arguments):
                if _is_integer(argument):
                    yield Watch(f"argument.{index}", argument, self._sites.start)
        for instruction in self._sites.numbers:
            if instruction.block in self._cfg.rank:
                yield from self._of(instruction, self._cfg.loop_of.get(instruction.block))

    def _of(self, user: Instruction, loop: Loop | None) -> Iterator[Watch]:
        if user.site is not None and not isinstance(user.operands[0], Constant):
            yield Watch(self._sites.key(user, 0), user.operands[0], user)
        elif loop is None:
            yield from self._operands(user, None, [1] if user.opcode in _INTEGER_DIVISIONS else [])
        elif user.opcode in _DIVISIONS:
            yield from self._operands(user, loop, [] if isinstance(user.operands[1], Constant) else [0, 1])
        elif user.site is not None and _is_costly_and_pure(user):
            yield from self._operands(user, loop, list(range(1, 1 + len(user.arguments))))
        elif user.opcode == "br" and (user.block is loop.header or user.block in loop.latches):
            yield from self._bounds(user, loop)
        elif user.opcode == "mul" or self._is_step(user):
            indices = range(len(user.operands))
            strides = [i for i in indices if self._may_be_stride(user.operands[i], loop)]
            yield from self._operands(user, loop, strides)

    def _operands(self, user: Instruction, loop: Loop | None, indices: list[int]) -> Iterator[Watch]:
        for index in indices:
            value = _narrowest(user.operands[index])
            is_scalar = _is_integer(value) or value.type in (FLOAT, DOUBLE, PTR)
            if is_scalar and not isinstance(value, Constant) and not self._is_watched_argument(value):
                yield Watch(self._sites.key(user, index), value, user, self._outermost_fixing(value, loop))

    def _bounds(self, branch: Instruction, loop: Loop) -> Iterator[Watch]:
        test = branch.operands[0]
        exits = [index for index, target in enumerate(branch.targets) if target not in loop]
        pending = [test] if exits and isinstance(test, Instruction) and test.opcode == "icmp" else []
        for user in pending:
            for index, operand in enumerate(map(_narrowest, user.operands)):
                if not isinstance(operand, Instruction) or not _is_integer(operand):
                    continue
                if operand.opcode in BINARY:
                    pending.append(operand)
                elif self._is_fixed(operand, loop):
                    yield from self._operands(user, loop, [index])
                elif operand.opcode == "load" and self._is_fixed_field(operand.operands[0], loop):
                    yield Watch(self._sites.key(user, index), operand, user, on_edge=(branch, exits[0]))

    def _slot(self, value: Value) -> Value | None:
        """The local variable that `value` was read from."""
        value = _narrowest(value)
        is_read = isinstance(value, Instruction) and value.opcode == "load" and value.operands[0] in self._sites.slots
        return value.operands[0] if is_read and isinstance(value, Instruction) else None

    @cached_property
    def _stores(self) -> dict[Value, list[Instruction]]:
        return {slot: [item for item in uses if item.opcode == "store"] for slot, uses in self._sites.slots.items()}

    def _is_fixed(self, value: Value, loop: Loop) -> bool:
        slot = self._slot(value)
        return slot is not None and not any(store.block in loop for store in self._stores[slot])

    def _may_be_stride(self, value: Value, loop: Loop) -> bool:
        read = _narrowest(value)
        is_field = (
            isinstance(read, Instruction) and read.opcode == "load" and self._is_fixed_field(read.operands[0], loop)
        )
        return _is_integer(value) and (is_field or self._is_fixed(value, loop))

    def _is_fixed_field(self, pointer: Value, loop: Loop) -> bool:
        while isinstance(pointer, Instruction) and pointer.opcode == "getelementptr":
            if not all(isinstance(index, Constant) for index in pointer.operands[1:]):
                return False
            pointer = pointer.operands[0]
        return isinstance(pointer, Constant) or self._is_fixed(pointer, loop)

    def _outermost_fixing(self, value: Value, loop: Loop | None) -> Loop | None:
        found = None
        while loop is not None and self._is_fixed(value, loop):
            found, loop = loop, loop.parent
        return found

    def _is_watched_argument(self, value: Value) -> bool:
        slot = self._slot(value)
        stores = self._stores[slot] if slot else []
        return len(stores) == 1 and isinstance(stores[0].operands[0], Argument) and _is_integer(value)

    def _is_step(self, user: Instruction) -> bool:
        """As in `i += step` or `p += step`."""
        if user.opcode not in ("add", "sub", "getelementptr"):
            return False
        slots = filter(None, map(self._slot, user.operands))
        return any(store.operands[0] is user for slot in slots for store in self._stores[slot])


def _is_integer(value: Value) -> bool:
    return isinstance(value.type, IntType) and 1 < value.type.bits <= 64


def _narrowest(value: Value) -> Value:
    while isinstance(value, Instruction) and value.opcode in ("zext", "sext", "fpext"):
        value = value.operands[0]
    return value


def _is_costly_and_pure(call: Instruction) -> bool:
    """A guess from the callee's own body, or from its declaration."""
    callee = call.block.function.module.functions.get(call.callee or "")
    if callee is None or call.type is VOID:
        return False
    if callee.is_definition:
        return _has_costly_pure_body(callee)
    memory = callee.attributes.get("memory")
    is_mathematical = call.type in (FLOAT, DOUBLE) and all(argument.type is not PTR for argument in call.arguments)
    return is_mathematical or (memory is not None and "write" not in memory)


def _has_costly_pure_body(function: Function) -> bool:
    size, is_costly = 0, False
    seen = set()
    for block in function.blocks:
        seen.add(block)
        size += len(block.instructions)
        is_costly |= any(successor in seen for successor in block.successors)
        for item in block.instructions:
            if item.opcode == "store" and getattr(base_of(item.operands[1]), "opcode", "") != "alloca":
                return False
            is_call = is_numbered_call(item)
            if is_call and (item.type is VOID or any(argument.type is PTR for argument in item.arguments)):
                return False
            is_costly |= is_call or item.opcode in _DIVISIONS or (item.callee or "").startswith(_COSTLY_INTRINSICS)
    return is_costly or size >= _COSTLY_SIZE
