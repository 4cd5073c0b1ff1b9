"""The lanes of constants, constant expressions among them."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from burnish.errors import Unsupported
from burnish.ir.model import Instruction
from burnish.ir.module import Module
from burnish.ir.types import PointerType, Type
from burnish.ir.values import Constant, ConstExpr, ConstFloat, ConstInt, Poison, Symbol, Undef, Zero, members_of
from burnish.semantics.operations import apply
from burnish.semantics.table import MEANINGS, Lane, Operation
from burnish.smt.solver import Term
from burnish.verify.encoding.addresses import ADDRESS_OPERATIONS, address_operation
from burnish.verify.encoding.pointers import NO_BLOCK
from burnish.verify.encoding.values import TermLanes

if TYPE_CHECKING:
    from burnish.verify.encoding.world import World


class Constants:
    def __init__(self, world: World) -> None:
        self._world = world

    def exact(self, module: Module, constant: Constant) -> TermLanes:
        """For a constant in which undef is not modelled."""

        def refuse(type: Type) -> Term:
            raise Unsupported(f"undef inside the constant {constant!r}")

        return self.lanes(module, constant, refuse)

    def lanes(self, module: Module, constant: Constant, undef: Callable[[Type], Term]) -> TermLanes:
        """`undef` gives the value of each undefined lane."""
        world, alg = self._world, self._world.alg
        match constant:
            case ConstInt():
                return (Lane(alg.const(constant.value, constant.type.bits), alg.false),)
            case ConstFloat():
                return (Lane(alg.const(constant.bits, constant.type.bits), alg.false),)
            case Symbol() if world.codec.lane_bits(constant.type):
                return (Lane(world.pointers.pack(world.symbols.pointer(module, constant)), alg.false),)
            case Zero() if isinstance(constant.type, PointerType) and world.codec.lane_bits(constant.type):
                return (Lane(world.pointers.pack(world.null), alg.false),)
            case Poison():
                types = world.codec.lane_types(constant.type)
                return tuple(Lane(alg.const(NO_BLOCK, world.codec.lane_bits(type)), alg.true) for type in types)
            case Undef():
                return tuple(Lane(undef(type), alg.false) for type in world.codec.lane_types(constant.type))
            case ConstExpr():
                return self._expression(module, constant)
        for type in world.codec.lane_types(constant.type):
            world.codec.lane_bits(type)
        members = members_of(constant)
        if members is None:
            raise Unsupported(f"the constant {constant}")
        return tuple(lane for member in members for lane in self.lanes(module, member, undef))

    def _expression(self, module: Module, expression: ConstExpr) -> TermLanes:
        world, opcode = self._world, expression.opcode
        operands = [self.exact(module, operand) for operand in expression.operands]
        if opcode in ADDRESS_OPERATIONS and not expression.detail:
            instruction = Instruction(opcode, expression.type, list(expression.operands), flags=expression.flags)
            instruction.element_type = expression.element_type
            return address_operation(world, instruction, operands, world.extent, None)
        types = tuple(operand.type for operand in expression.operands)
        if opcode not in MEANINGS or opcode == "shufflevector" or isinstance(types[0].scalar, PointerType):
            raise Unsupported(f"the constant expression {expression}")
        operation = Operation(opcode, expression.type, types, expression.flags, big_endian=world.layout.big_endian)
        return apply(world.alg, operation, operands).lanes
