"""Which memory another thread or a signal handler may use between two instructions of hardened code.

Two copies of a load then differ without a fault, and so do the copies of an object whose update was interrupted.
A file is taken to be sequential unless it is compiled with `-pthread` or shows a sign of threads or signals.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache

from burnish.analysis.callgraph import CallGraph
from burnish.analysis.capture import derived_from, is_captured, underlying_objects
from burnish.ir.graph import reachable
from burnish.ir.model import Function, Instruction
from burnish.ir.module import Module
from burnish.ir.types import VectorType
from burnish.ir.values import Constant, Symbol, Value
from burnish.semantics.determinism import is_repeatable

#: Threads of POSIX, C11, C++ and OpenMP, and memory that processes share.
_THREAD_FUNCTIONS = re.compile(r"(pthread|thrd|mtx|cnd|sem|omp|__kmpc|GOMP)_\w+|_ZNSt.*thread.*|clone|shmat|mmap(64)?")
_SIGNAL_FUNCTIONS = re.compile(
    r"(bsd_|(__)?sysv_)?signal|sig(action|set|longjmp)|(__)?sigsetjmp|u?alarm|(__)?setitimer(64)?|timer_(create|settime)"
)
_JUMP_FUNCTIONS = re.compile(r"setjmp|longjmp|(get|set|swap)context")
#: The counters of Burnish's profiles, `-fprofile-generate`, `--coverage` and `-fsanitize-coverage`.
_COUNTER_PREFIXES = ("__burnish_count", "__profc_", "__profbm_", "__llvm_gcov_ctr", "__sancov_")


@dataclass(frozen=True)
class Concurrency:
    #: Why the file is taken to run alongside threads or signal handlers, as a clause. None if it is not.
    evidence: str | None = None
    #: Whether a signal handler may leave by `longjmp`, and so abandon a write half done.
    handlers_jump: bool = False

    @staticmethod
    def of(module: Module, threads: bool) -> "Concurrency":
        """`threads` says whether the file is compiled with `-pthread`."""
        declared = [name for name, function in module.functions.items() if not function.is_definition]
        if name := next(filter(_SIGNAL_FUNCTIONS.fullmatch, declared), None):
            return Concurrency(f"the file uses '{name}'", any(map(_JUMP_FUNCTIONS.search, declared)))
        if name := next(filter(_THREAD_FUNCTIONS.fullmatch, declared), None):
            return Concurrency(f"the file uses '{name}'")
        return Concurrency("the file is compiled with -pthread" if threads else next(_signs_in_code(module), None))

    def racing_loads(self, function: Function) -> set[Instruction]:
        """The plain loads from memory that something else may write meanwhile.

        Even in a sequential file these include the reads of a global by name, on which other files' threads may race.
        """
        loads = [item for item in function.instructions() if item.opcode == "load" and is_repeatable(item)]
        if not self.evidence:
            return set(filter(_reads_named_global, loads))
        users = function.users()

        @cache
        def is_shared(origin: Value) -> bool:
            if isinstance(origin, Instruction) and origin.opcode == "alloca":
                return is_captured(origin, users)
            return not isinstance(origin, Symbol) or is_writable_global(origin, function.module)

        return {load for load in loads if any(map(is_shared, underlying_objects(load.operands[0])))}

    def asynchronous_functions(self, module: Module, closed: Collection[str]) -> set[Function]:
        """Those that a thread or a handler may run. The `closed` ones are reached only by direct calls in the file."""
        if not self.evidence:
            return set()
        entries = [each for each in module.definitions() if each.name not in closed and each.name != "main"]
        return set(reachable(entries, CallGraph([module]).callees))


def _signs_in_code(module: Module) -> Iterator[str]:
    for function in module.definitions():
        if '"interrupt"' in function.attributes or function.convention == "x86_intrcc":
            yield f"'{function.name}' handles an interrupt"
        if any(map(_is_atomic, function.instructions())):
            yield f"'{function.name}' has atomic operations"


def _is_atomic(instruction: Instruction) -> bool:
    return instruction.opcode in ("atomicrmw", "cmpxchg", "fence") or "atomic" in instruction.flags


def is_counter(value: object) -> bool:
    """Instrumentation counts without a lock, so threads race on its counters even if the source has no race."""
    return isinstance(value, Symbol) and value.name.startswith(_COUNTER_PREFIXES)


def is_read_once(load: Instruction) -> bool:
    """Whether a load that may race is worth no second copy: it reads a counter, or a scalar at a constant address."""
    pointer = load.operands[0]
    if isinstance(pointer, Constant) and not isinstance(load.type, VectorType):
        return True
    return any(map(is_counter, underlying_objects(pointer)))


def _reads_named_global(load: Instruction) -> bool:
    """LLVM may have widened the load, or merged the loads of several globals into one from a choice of addresses."""
    pointers = reachable([load.operands[0]], derived_from)
    objects = [pointer for pointer in pointers if not derived_from(pointer)]
    if any(map(is_counter, objects)):
        return True
    if not any(is_writable_global(each, load.block.function.module) for each in objects):
        return False
    return not any(_walks_an_array(pointer) for pointer in pointers)


def _walks_an_array(pointer: Value) -> bool:
    """Whether it is computed by a variable index, or by a step from its own earlier value."""
    if not isinstance(pointer, Instruction) or pointer.opcode != "getelementptr":
        return False
    base, *indices = pointer.operands
    return not all(isinstance(index, Constant) for index in indices) or pointer in reachable([base], derived_from)


def is_writable_global(value: object, module: Module) -> bool:
    variable = module.variables.get(value.name) if isinstance(value, Symbol) else None
    return variable is not None and variable.definition.kind != "constant"
