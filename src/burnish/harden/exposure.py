"""Instructions that could be repeated, but whose copies might then differ in a correct program."""

from collections.abc import Iterator

from burnish.ir.cfg import CFG
from burnish.ir.graph import reachable
from burnish.ir.model import Argument, Instruction
from burnish.ir.values import CASTS, Constant, Value
from burnish.semantics.determinism import is_repeatable
from burnish.semantics.effects import call_attributes
from burnish.semantics.operations import intrinsic_name

_SPECULATED = CASTS | {"freeze", "frem", "extractelement", "insertelement", "shl", "lshr", "ashr"}


def racy_loads(cfg: CFG) -> set[Value]:
    """Loads that LLVM may have moved to where another thread is writing, and whose value a check could still see.

    A program without races never stores such a value, nor branches on it before it is frozen. But LLVM may pass it to
    a local function, or feed it to an operation that it also moved and that runs once, after a check.
    """
    exposed = [operand for block in cfg.order for item in block.instructions for operand in _undemanded(item)]
    return {value for value in reachable(exposed, _inputs) if _may_be_speculated(value)}


def _undemanded(instruction: Instruction) -> list[Value]:
    if instruction.opcode in _SPECULATED:
        return instruction.operands if instruction.opcode == "freeze" or not is_repeatable(instruction) else []
    if instruction.site is None:
        return []
    if intrinsic_name(instruction):
        is_moved = "speculatable" in call_attributes(instruction) and not is_repeatable(instruction)
        return instruction.arguments if is_moved else []
    pairs = zip(instruction.arguments, instruction.site.arguments, strict=True)
    return [argument for argument, attributes in pairs if "noundef" not in attributes]


def _inputs(value: Value) -> list[Value]:
    is_computed = isinstance(value, Instruction) and (value.opcode == "phi" or is_repeatable(value))
    return value.operands if is_computed and isinstance(value, Instruction) else []


def _may_be_speculated(value: Value) -> bool:
    """LLVM moves a load only if it knows that the address is valid."""
    if not isinstance(value, Instruction) or value.opcode != "load":
        return False
    pointer = value.operands[0]
    while isinstance(pointer, Instruction) and pointer.opcode == "getelementptr":
        pointer = pointer.operands[0]
    if isinstance(pointer, Instruction):
        promises = pointer.site.result if pointer.site else pointer.metadata
        return pointer.opcode == "alloca" or any(name.startswith("dereferenceable") for name in promises)
    return isinstance(pointer, Constant) or (isinstance(pointer, Argument) and "dereferenceable" in pointer.attributes)


def before_setjmp(cfg: CFG) -> set[Value]:
    """All that may be live across a call that returns twice.

    After `longjmp`, a copy in a register has its old value and one on the stack may have a newer.
    """
    values: set[Value] = set()
    for call in _twice_returning(cfg):
        values.update(cfg.function.arguments, call.block.instructions[: call.block.instructions.index(call)])
        for block in cfg.dominators.ancestors(call.block):
            if block is not call.block:
                values.update(block.instructions)
    return values


def _twice_returning(cfg: CFG) -> Iterator[Instruction]:
    functions = cfg.function.module.functions
    for block in cfg.order:
        for call in block.instructions:
            if call.site is not None:
                callee = functions.get(call.callee or "")
                is_marked = "returns_twice" in call.site.function or (callee and "returns_twice" in callee.attributes)
                if is_marked or call.callee == "llvm.eh.sjlj.setjmp":
                    yield call
