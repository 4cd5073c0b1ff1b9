"""How messages name an instruction, such as "the call of qsort at line 7"."""

from burnish.ir.debuginfo import position
from burnish.ir.model import Instruction
from burnish.semantics.operations import intrinsic_name

_OPERATIONS = dict.fromkeys(["udiv", "sdiv", "fdiv"], "division") | dict.fromkeys(["urem", "srem", "frem"], "remainder")


def describe_instruction(instruction: Instruction) -> str:
    if instruction.site is None:
        return _OPERATIONS.get(instruction.opcode, "computation")
    callee = intrinsic_name(instruction) or instruction.callee
    return f"call of {callee}" if callee else "call"


def describe_write(writer: Instruction) -> str:
    if writer.site:
        what = describe_instruction(writer)
    elif writer.opcode in ("load", "store"):
        what = " ".join([*sorted(writer.flags), writer.opcode])
    else:
        what = {"alloca": "allocation", "va_arg": "va_arg"}.get(writer.opcode, "atomic operation")
    line = position(writer).line
    return f"the {what} at line {line}" if line else f"{'an' if what[0] in 'aeiou' else 'a'} {what}"
