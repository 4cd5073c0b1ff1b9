"""The operations that compute with pointers and touch no memory."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from burnish.ir.model import Instruction
from burnish.ir.types import IntType, VectorType
from burnish.semantics.operations import apply
from burnish.semantics.table import Lane, Operation
from burnish.semantics.value_attributes import element_address
from burnish.smt.solver import Term
from burnish.verify.encoding.memory import Escaped
from burnish.verify.encoding.values import TermLane, TermLanes

if TYPE_CHECKING:
    from burnish.verify.encoding.world import Extent, World

ADDRESS_OPERATIONS = frozenset(["getelementptr", "ptrtoint", "ptrtoaddr", "inttoptr", "icmp"])


def address_operation(
    world: World,
    instruction: Instruction,
    operands: Sequence[TermLanes],
    extent: Callable[[Term], Extent],
    escaped: Escaped | None,
) -> TermLanes:
    """`extent` gives the bounds of a block, and `escaped` what `inttoptr` may find besides outside memory."""
    alg, pointers = world.alg, world.pointers
    result_bits = world.codec.lane_bits(instruction.type.scalar)
    if instruction.opcode == "getelementptr":
        count = instruction.type.count if isinstance(instruction.type, VectorType) else 1
        columns = zip(*(lanes * count if len(lanes) == 1 else lanes for lanes in operands), strict=True)
        return tuple(_element(world, instruction, column, extent) for column in columns)
    if instruction.opcode == "inttoptr":
        addresses = (Lane(alg.resize(value, pointers.address_bits), poison) for value, poison in operands[0])
        return tuple(Lane(pointers.pack(world.pointer_at(value, escaped)), poison) for value, poison in addresses)
    numbers = [tuple(Lane(pointers.address(value), poison) for value, poison in lanes) for lanes in operands]
    if instruction.opcode == "icmp":
        types = (IntType(pointers.address_bits),) * 2
        return apply(
            alg, Operation("icmp", instruction.type, types, instruction.flags, instruction.predicate), numbers
        )[0]
    return tuple(Lane(alg.resize(value, result_bits), poison) for value, poison in numbers[0])


def _element(
    world: World, instruction: Instruction, lanes: Sequence[TermLane], extent: Callable[[Term], Extent]
) -> TermLane:
    alg, base = world.alg, world.pointers.unpack(lanes[0].value)
    assert instruction.element_type is not None
    steps = zip(world.layout.steps(instruction.element_type, instruction.operands[1:]), lanes[1:], strict=True)
    moving = [(step, index.value) for step, index in steps if alg.number(index.value) != 0]

    def in_bounds(address: Term) -> Term:
        return extent(base.block).holds(alg, address, alg.like(address, 0))

    poison = alg.any(*(lane.poison for lane in lanes))
    if not moving:
        return Lane(lanes[0].value, poison)
    address, strays = element_address(alg, instruction.flags, base.address, moving, in_bounds)
    return Lane(world.pointers.pack(base._replace(address=address)), alg.any(poison, strays))
