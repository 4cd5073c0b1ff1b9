"""Which loads of one file may race: another thread, a handler or a device may write between their copies.

Without a view of the whole program that is any load, but from constants, private slots and `restrict` parameters.
"""

import re
from functools import cache

from burnish.analysis.capture import is_captured, underlying_objects
from burnish.ir.model import Argument, Function, Instruction
from burnish.ir.module import Module
from burnish.ir.values import Symbol, Value
from burnish.semantics.determinism import is_repeatable

#: Threads of POSIX, C11, C++ and OpenMP, asynchronous input, shared mappings, signals and timers, and ways to reach
#: these by another name.
_CONCURRENT_FUNCTIONS = re.compile(
    r"(pthread|thrd|mtx|cnd|sem|omp|__kmpc|GOMP|aio|lio)_\w+|_ZNSt.*thread.*|clone|shmat|mmap(64)?"
    r"|mq_notify|getaddrinfo_a|syscall|dlm?open|dlv?sym"
    r"|(bsd_|(__)?sysv_|s)?signal|sig(action|set|longjmp)|(__)?sigsetjmp"
    r"|u?alarm|(__)?setitimer(64)?|timer_(create|settime)"
)


def shows_concurrency(module: Module) -> bool:
    return any(
        '"interrupt"' in function.attributes
        or function.convention == "x86_intrcc"
        or any(map(_is_atomic, function.instructions()))
        or (not function.is_definition and _CONCURRENT_FUNCTIONS.fullmatch(name))
        for name, function in module.functions.items()
    )


def racing_loads(function: Function, trusts_restrict: bool) -> set[Instruction]:
    """The plain loads from memory that something else may write meanwhile."""
    users = function.users()
    # A masked store is given lanes that the source never reads, and `restrict` says nothing of those.
    trusts_restrict &= not any((item.callee or "").startswith("llvm.masked.") for item in function.instructions())

    @cache
    def is_shared(origin: Value) -> bool:
        if isinstance(origin, Instruction) and origin.opcode == "alloca":
            return is_captured(origin, users)
        if isinstance(origin, Argument) and trusts_restrict:
            return not _is_exclusive(origin)
        return not isinstance(origin, Symbol) or not _is_constant(origin, function.module)

    loads = (item for item in function.instructions() if item.opcode == "load" and is_repeatable(item))
    return {load for load in loads if any(map(is_shared, underlying_objects(load.operands[0])))}


def _is_atomic(instruction: Instruction) -> bool:
    return instruction.opcode in ("atomicrmw", "cmpxchg", "fence") or "atomic" in instruction.flags


def _is_exclusive(argument: Argument) -> bool:
    """`restrict` says that nothing else writes what the source reads. LLVM may read more of what is dereferenceable."""
    attributes = argument.attributes
    return "noalias" in attributes and not any(name.startswith("dereferenceable") for name in attributes)


def _is_constant(symbol: Symbol, module: Module) -> bool:
    variable = module.variables.get(symbol.name)
    return variable is None or variable.definition.kind == "constant"
