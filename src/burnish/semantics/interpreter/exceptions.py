"""The exceptions that end a run (exit, out of fuel, undefined behaviour), and the wording of their messages."""

from burnish.ir.debuginfo import global_variable, source_variables
from burnish.ir.model import Function, Instruction
from burnish.ir.module import Variable
from burnish.semantics.interpreter.data import Allocation, Datum, Indeterminate, Origin, Storage, lanes_of


class Stop(Exception):
    """Unwinds the whole program."""


class Exit(Stop):
    def __init__(self, status: int, cause: str = "", flushes: bool = True) -> None:
        super().__init__(status, cause)
        self.status = status
        #: Empty unless the program ends itself abnormally, as by `abort`.
        self.cause = cause
        #: False for `_exit`, which loses buffered output.
        self.flushes = flushes


class OutOfFuel(Stop):
    pass


class Undefined(Stop):
    """Undefined behaviour. The call stack is read from the traceback."""

    def __init__(self, cause: str, *notes: Origin) -> None:
        super().__init__(cause)
        self.cause = cause
        self.notes = notes


def bad_use(use: str, value: Indeterminate) -> Undefined:
    """`use` is a phrase such as "a branch depends on"."""
    return Undefined(f"{use} {'a poison' if value.is_poison else 'an uninitialised'} value", value.origin)


def require_defined(use: str, datum: Datum) -> None:
    for lane in lanes_of(datum):
        if type(lane) is Indeterminate:
            raise bad_use(use, lane)


def note(text: str, at: Instruction | None = None) -> Origin:
    return Origin(lambda: text, at)


def variable_name(alloca: Instruction) -> str:
    variable = source_variables(alloca.block.function).get(alloca)
    return f"'{variable.name}'" if variable else repr(alloca)


def describe(block: Allocation) -> str:
    maker, size = block.maker, count(block.size, "byte")
    if isinstance(maker, Function):
        return f"the function '{maker.name}'"
    if isinstance(maker, Variable):
        variable = global_variable(maker)
        name = variable.name if variable else maker.name
        return f"'{name}' ({size})" if name else f"a string literal ({size})"
    if isinstance(maker, str):
        return f"{maker} ({size})"
    if block.storage is Storage.STACK:
        return f"{variable_name(maker)} ({size})"
    return f"{'a mapping' if block.storage is Storage.MAPPED else 'a heap block'} of {size}"


def is_dynamic(block: Allocation) -> bool:
    return block.storage in (Storage.HEAP, Storage.MAPPED)


def history(block: Allocation) -> list[Origin]:
    """Where a block was made and where it ended, as far as that is known."""
    notes = []
    if block.ended_at is not None and not block.is_live:
        notes.append(note("it was freed here" if is_dynamic(block) else "its scope ended here", block.ended_at))
    if isinstance(block.maker, Instruction):
        notes.append(note(f"it was {'allocated' if is_dynamic(block) else 'declared'} here", block.maker))
    return notes


def count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"
