"""Copies of constants and of the addresses of globals and slots, which LLVM would keep in one register for all copies.

    %a  = mul i32 %x,  1664525              %c, %c' = barriers(1664525)
    %a' = mul i32 %x', 1664525              %a  = mul i32 %x,  %c
                                            %a' = mul i32 %x', %c'

A flip in that register would change all copies alike, and so pass every check.
"""

from collections.abc import Callable

from burnish.harden.builder import Copies, RedundancyBuilder, register_barrier
from burnish.harden.copies import CopyTable
from burnish.harden.machine import Architecture, RegisterModel
from burnish.harden.policy import Policy
from burnish.ir.model import Block, Instruction
from burnish.ir.types import I1
from burnish.ir.values import Aggregate, ConstExpr, ConstFloat, ConstInt, Symbol, Value

_ARITHMETIC = ("add", "sub", "mul", "and", "or", "xor", "fadd", "fsub", "fmul", "fdiv", "icmp", "fcmp")
_DIVISIONS = ("udiv", "sdiv", "urem", "srem")
#: Where a constant operand may be in a register.
_REGISTER_OPERANDS = {
    **dict.fromkeys([*_ARITHMETIC, *_DIVISIONS, "store"], (0, 1)),
    **dict.fromkeys(["shl", "lshr", "ashr", "getelementptr", "ptrtoint", "load"], (0,)),
    "select": (1, 2),
    "call": (1, 2, 3),
}


class ConstantCopies:
    def __init__(self, out: RedundancyBuilder, table: CopyTable, home: Callable[[], Block | None]) -> None:
        """`home` gives the block before the outermost loop around the code that is being written, if there is one."""
        self._out, self._table, self._home = out, table, home
        self._made: dict[tuple[Value, Block, int], Copies] = {}

    def operand(self, user: Instruction, at: int, value: Value, policy: Policy, block: Block) -> Copies | None:
        """The copies of the user's operand, which is `value`; None if it needs no others than the table's."""
        if at not in _REGISTER_OPERANDS.get(user.opcode, ()):
            return None
        base = self._table.bases.get(value, value)
        placed = self._table.first(base) if is_fixed_address(base) else base
        if not _takes_register(self._out.machine, user, at, placed):
            return None
        first, *others = self._offset(value, policy, block)
        return [value if user.opcode in _DIVISIONS and isinstance(value, ConstInt) else first, *others]

    def argument(self, value: Value, policy: Policy, block: Block) -> Copies | None:
        """The same for a call that carries copies. A number is built in each register that passes it."""
        return self._offset(value, policy, block) if is_fixed_address(self._table.bases.get(value, value)) else None

    def _offset(self, value: Value, policy: Policy, block: Block) -> Copies:
        bases = self._copies(self._table.bases.get(value, value), policy, block)
        return [self._table.offset_from(base, value) for base in bases]

    def _copies(self, value: Value, policy: Policy, block: Block) -> Copies:
        """Those for a loop are made before it: an original that was copied inside would itself be exposed.

        A small number is built anew wherever it is copied, so its copies need not occupy registers for long.
        """
        first, machine = self._table.first(value), self._out.machine
        is_small = isinstance(value, ConstInt) and value.signed.bit_length() <= machine.move_bits
        home = None if is_small else self._home()
        key = value, home or block, policy.copies
        if is_small or key not in self._made:
            if not machine.register(value.type):
                self._made[key] = [first] * policy.copies
            elif home:
                # A number would otherwise be built again in each iteration. An address may become part of an access.
                kept = [] if isinstance(value, ConstInt) else [first]
                barriers = (register_barrier(machine, first) for _ in range(len(kept), policy.copies))
                self._made[key] = [*kept, *(home.insert(-1, barrier) for barrier in barriers if barrier)]
            else:
                self._made[key] = self._out.fork(first, policy.copies)
        return self._made[key]


def is_fixed_address(value: Value) -> bool:
    if isinstance(value, Instruction):
        return value.opcode == "alloca" and not value.operands and value.block is value.block.function.entry
    return isinstance(value, Symbol | ConstExpr)


def _takes_register(machine: RegisterModel, user: Instruction, at: int, value: Value) -> bool:
    is_address = user.opcode == "load" or (user.opcode == "store" and at == 1)
    if is_address:
        return isinstance(value, Symbol | ConstExpr) and machine.architecture is not Architecture.X86_64
    if not isinstance(value, ConstInt):
        is_divisor = user.opcode in _DIVISIONS and at == 1
        return is_fixed_address(value) or (isinstance(value, ConstFloat | Aggregate) and not is_divisor)
    if value.type is I1 or not value.value:
        return False
    if user.opcode in _DIVISIONS and at:
        # It would become a shared reciprocal. Only a small processor divides about as fast as it multiplies by that.
        return machine.word_bits == 32 and abs(value.signed).bit_count() > 1
    return not machine.is_immediate(user.opcode, at, value)
