"""Runs the intrinsics that load or store a vector lane by lane."""

from burnish.ir.model import Instruction
from burnish.ir.types import PointerType
from burnish.semantics.interpreter.data import NULL, Datum, is_poison, lanes_of
from burnish.semantics.interpreter.exceptions import require_defined
from burnish.semantics.interpreter.machine import Machine
from burnish.semantics.vector_memory import Addressing, VectorAccess


def access_lanes(machine: Machine, call: Instruction, access: VectorAccess, *arguments: Datum) -> Datum:
    types = access.lane_types(call)
    type, count, size = types[0], len(types), machine.layout.size(types[0])
    data = [lane for place in access.data for lane in lanes_of(arguments[place])]
    data = data or [NULL if isinstance(type, PointerType) else 0] * count
    masks, top = [1] * count, 0
    if access.mask is not None:
        masks, top = arguments[access.mask], machine.layout.bits(call.arguments[access.mask].type.scalar) - 1
    taken, last_mask = 0, 1
    for lane, mask in enumerate(masks):
        if not is_poison(mask):
            require_defined("the mask of an access is", mask)
            if not mask >> top:
                continue
        pointer = arguments[access.pointer]
        if access.addressing is Addressing.SCATTERED:
            pointer = pointer[lane]
        else:
            require_defined("the address of an access is", pointer)
            if access.addressing is Addressing.PACKED:
                require_defined("an earlier lane's mask, which gives this one its address, is", last_mask)
            element = taken if access.addressing is Addressing.PACKED else access.element(lane, count)
            pointer = pointer[0], pointer[1] + element * size
        taken, last_mask = taken + 1, mask
        if access.writes:
            machine.typed.store(type, mask if is_poison(mask) else data[lane], pointer)
        else:
            loaded = machine.typed.load(type, pointer, 1, call)
            data[lane] = mask if is_poison(mask) else loaded
    return None if access.writes else data
