"""Finds the allocas that compiled code may keep in Python's locals, since no access to them can be undefined."""

from collections.abc import Collection

from burnish.ir.cfg import CFG
from burnish.ir.layout import DataLayout
from burnish.ir.model import Block, Instruction
from burnish.ir.types import FloatType, IntType, PointerType
from burnish.ir.values import Value
from burnish.semantics.interpreter.data import Indeterminate, Origin
from burnish.semantics.interpreter.exceptions import variable_name
from burnish.semantics.operations import intrinsic_name

_SCALARS = (IntType, FloatType, PointerType)


def lifetime_marker(instruction: Instruction) -> str | None:
    name = intrinsic_name(instruction) if instruction.site else None
    return name if name in ("lifetime.start", "lifetime.end") else None


def is_scalar_variable(value: Value) -> bool:
    if not isinstance(value, Instruction) or value.opcode != "alloca":
        return False
    return not value.operands and isinstance(value.element_type, _SCALARS)


def uninitialised_variable(layout: DataLayout, alloca: Instruction) -> Indeterminate:
    """What a variable that is kept out of memory holds at first."""
    assert alloca.element_type is not None
    origin = Origin(lambda: f"it comes from {variable_name(alloca)}, which is not initialised", alloca)
    return Indeterminate(origin, (1 << layout.bits(alloca.element_type)) - 1)


def promotable(cfg: CFG, scoped: Collection[Value], keep_volatile: bool) -> set[Value]:
    """The scalar allocas that are only loaded and stored, whole and while they live."""
    found: set[Value] = set(filter(is_scalar_variable, cfg.function.entry.instructions))
    for instruction in cfg.function.instructions():
        for index, operand in enumerate(instruction.operands):
            if operand in found and not _is_plain_use(instruction, index, keep_volatile):
                found.remove(operand)
    return found - _used_while_dead(cfg, found, scoped)


def _is_plain_use(user: Instruction, index: int, keep_volatile: bool) -> bool:
    alloca = user.operands[index]
    assert isinstance(alloca, Instruction)
    if (user.opcode, index) not in (("load", 0), ("store", 1)):
        return lifetime_marker(user) is not None
    type = user.type if user.opcode == "load" else user.operands[0].type
    is_observed = keep_volatile and "volatile" in user.flags
    return type is alloca.element_type and user.align <= alloca.align and not is_observed


def _used_while_dead(cfg: CFG, allocas: set[Value], scoped: Collection[Value]) -> set[Value]:
    """On some path. The sets of allocas that may be dead are bit masks."""
    bits = {alloca: 1 << place for place, alloca in enumerate(allocas)}
    uses = {
        block: [each for each in block.instructions if each.operands and each.operands[-1] in bits]
        for block in cfg.order
    }
    dead_on_entry: dict[Block, int] = dict.fromkeys(cfg.order, 0)
    dead_on_entry[cfg.order[0]] = sum(bit for alloca, bit in bits.items() if alloca in scoped)
    misused, changed = 0, True
    while changed:
        changed = False
        for block in cfg.order:
            dead = dead_on_entry[block]
            for use in uses[block]:
                bit = bits[use.operands[-1]]
                if use.site is None:
                    misused |= dead & bit
                else:
                    dead = dead & ~bit if lifetime_marker(use) == "lifetime.start" else dead | bit
            for successor in block.successors:
                if dead & ~dead_on_entry[successor]:
                    dead_on_entry[successor] |= dead
                    changed |= cfg.rank[successor] <= cfg.rank[block]
    return {alloca for alloca, bit in bits.items() if bit & misused}
