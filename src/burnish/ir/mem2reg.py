"""One round of mem2reg: promotes the local variables whose address is never taken to SSA values.

LLVM's own pass goes on until `p = &a; *p = 1` has no dereference left. This one stops after one round, so every access
that the programmer wrote through a pointer is still there, and is the same Instruction as before.
"""

from burnish.ir.cfg import CFG
from burnish.ir.model import Block, Function, Instruction
from burnish.ir.ssa_repair import SsaVariable
from burnish.ir.values import Value


def is_lifetime_marker(instruction: Instruction) -> bool:
    return instruction.site is not None and (instruction.callee or "").startswith("llvm.lifetime.")


def local_slots(function: Function) -> dict[Value, list[Instruction]]:
    """The allocas that are only ever loaded and stored whole, each with those loads and stores."""
    slots: dict[Value, list[Instruction]] = {
        item: [] for item in function.entry.instructions if item.opcode == "alloca" and not item.operands
    }
    for instruction in function.instructions() if slots else ():
        for operand in instruction.operands:
            if operand in slots:
                if _is_whole_access(instruction, operand):
                    slots[operand].append(instruction)
                elif not is_lifetime_marker(instruction):
                    del slots[operand]
    return slots


def _is_whole_access(access: Instruction, slot: Value) -> bool:
    assert isinstance(slot, Instruction)
    if access.opcode == "load":
        return access.type is slot.element_type and not access.flags
    stored = access.operands[0]
    return access.opcode == "store" and stored is not slot and stored.type is slot.element_type and not access.flags


def promote(cfg: CFG, slots: dict[Value, list[Instruction]]) -> None:
    """Edit the function in place, for analysis only: debug records are not kept up. Unreachable blocks are left."""
    cfg.function.edit()
    if not slots:
        return
    frontiers = cfg.dominators.frontiers()
    loaded: dict[Value, Value] = {}
    for slot, accesses in slots.items():
        at_end: dict[Block, Value] = {}
        exposed = []
        for access in accesses:
            if access.block not in cfg.rank:
                continue
            if access.opcode == "store":
                at_end[access.block] = access.operands[0]
            elif access.block in at_end:
                loaded[access] = at_end[access.block]
            else:
                exposed.append(access)
        if exposed:
            variable = SsaVariable(cfg, frontiers, exposed[0].type, at_end, getattr(slot, "name", ""))
            loaded.update((load, variable.at_start(load.block)) for load in exposed)
    _rewrite(cfg, loaded, {*slots, *(access for accesses in slots.values() for access in accesses)})


def _rewrite(cfg: CFG, loaded: dict[Value, Value], removed: set[Value]) -> None:
    for load, value in loaded.items():
        while value in loaded:
            value = loaded[value]
        loaded[load] = value
    for block in cfg.order:
        block.instructions = [item for item in block.instructions if item not in removed]
        for instruction in block.instructions:
            instruction.operands = [loaded.get(operand, operand) for operand in instruction.operands]
