"""Values that must do without copies, which could differ in a working program or would change its use of stack."""

from collections.abc import Iterable, Iterator

from burnish.analysis.escape import base_of
from burnish.harden.concurrency import is_writable_global
from burnish.ir.cfg import CFG
from burnish.ir.clone import may_return_twice
from burnish.ir.graph import reachable
from burnish.ir.model import BINARY, Argument, Block, Instruction
from burnish.ir.values import CASTS, Value
from burnish.semantics.determinism import is_repeatable
from burnish.semantics.effects import call_attributes
from burnish.semantics.operations import intrinsic_name

_SPECULATED = CASTS | {"freeze", "frem", "extractelement", "insertelement", "shl", "lshr", "ashr"}
#: They use all of each operand.
_STRICT = BINARY | CASTS | {"icmp", "fcmp", "fneg", "getelementptr"}
_STRICT_INTRINSICS = ("fmuladd", "fma", "fabs", "sqrt", "copysign", "minnum", "maxnum")


def speculated_loads(cfg: CFG, checked: Iterable[Value]) -> set[Value]:
    """Loads that LLVM may have moved to where another thread is writing, and whose value a check could still see.

    A program without races never stores such a value, nor branches on it before it is frozen. But LLVM may pass it to
    a local function, or feed it to an operation that it also moved and that runs once, after a check,
    or leave it in the idle lanes of a masked access. `checked` are the values that are compared whatever their use.
    """
    instructions, checked = [item for block in cfg.order for item in block.instructions], set(checked)
    exposed = [*checked, *(operand for item in instructions for operand in _undemanded(item))]
    suspects = {value for value in reachable(exposed, _inputs) if _may_be_speculated(value)}
    suspects |= checked.intersection(_loads_with_gaps(instructions))
    for block in {load.block for load in suspects if isinstance(load, Instruction)}:
        suspects -= _relied_on(block)
    return suspects


def _undemanded(instruction: Instruction) -> list[Value]:
    if instruction.opcode in _SPECULATED:
        return instruction.operands if instruction.opcode == "freeze" or not is_repeatable(instruction) else []
    if instruction.site is None:
        return []
    if name := intrinsic_name(instruction):
        is_moved = not is_repeatable(instruction) and "speculatable" in call_attributes(instruction)
        return instruction.arguments if is_moved or name.startswith(("masked.", "vp.")) else []
    callee = instruction.block.function.module.functions.get(instruction.callee or "")
    pairs = zip(instruction.arguments, instruction.site.arguments, strict=True)
    return [value for value, attributes in pairs if "noundef" not in attributes and callee and callee.is_local]


def _loads_with_gaps(instructions: list[Instruction]) -> Iterator[Value]:
    """To gather every other element, the vectoriser loads those in between too, and shuffles them away."""
    for shuffle in (item for item in instructions if item.opcode == "shufflevector"):
        loads = (each for each in shuffle.operands if isinstance(each, Instruction) and each.opcode == "load")
        yield from (load for load in loads if load.type is not shuffle.type)


def _relied_on(block: Block) -> set[Value]:
    """The values that the block is sure to store, branch on or use as an address, whole. The source read these too."""
    relied: set[Value] = set()
    for instruction in reversed(block.instructions):
        opcode = instruction.opcode
        if opcode in ("store", "load", "br", "switch", "ret") or (instruction in relied and opcode in _STRICT):
            relied.update(instruction.operands)
        elif instruction in relied and intrinsic_name(instruction) in _STRICT_INTRINSICS:
            relied.update(instruction.arguments)
    return relied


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
        attributes = pointer.site.result if pointer.site else pointer.metadata
        return pointer.opcode == "alloca" or any(name.startswith("dereferenceable") for name in attributes)
    if isinstance(pointer, Argument):
        return any(name.startswith(("dereferenceable", "byval")) for name in pointer.attributes)
    return is_writable_global(base_of(pointer), value.block.function.module)


def before_setjmp(cfg: CFG) -> set[Value]:
    """All that may be live across a call that returns twice.

    After `longjmp`, a copy in a register has its old value and one on the stack may have a newer.
    """
    values: set[Value] = set()
    for call in filter(may_return_twice, cfg.index):
        values.update(cfg.function.arguments, call.block.instructions[: call.block.instructions.index(call)])
        for block in cfg.dominators.ancestors(call.block):
            if block is not call.block:
                values.update(block.instructions)
    return values


def is_tail_call(call: Instruction) -> bool:
    """Its result must go straight to the caller, or the call would keep its frame and deep recursion overflow."""
    *body, terminator = call.block.instructions[-2:]
    if call.opcode != "call" or body != [call] or is_repeatable(call):
        return False
    if terminator.opcode == "br" and not terminator.operands and "tail" in call.flags:
        *phis, terminator = terminator.targets[0].instructions
        return terminator.opcode == "ret" and [phi.opcode for phi in phis] in ([], ["phi"])
    return terminator.opcode == "ret" and bool(call.flags & {"tail", "musttail"})


def tail_returns(cfg: CFG) -> Iterator[Instruction]:
    """The phis and returns that pass on the results of tail calls. Other results are checked before they get there."""
    for block in cfg.order:
        if block.successors and len(block.instructions) > 1 and is_tail_call(block.instructions[-2]):
            yield from block.successors[0].instructions
