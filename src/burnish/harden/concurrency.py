"""Which memory another thread or a signal handler may use between two instructions of hardened code.

Two copies of a load then differ without a fault, and so do the copies of an object whose update was interrupted.
Only a file that is the whole program, and shows no sign of threads or signals, is known to be sequential.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache

from burnish.analysis.callgraph import CallGraph
from burnish.analysis.capture import is_captured, underlying_objects
from burnish.ir.graph import reachable
from burnish.ir.model import Argument, Function, Instruction
from burnish.ir.module import Module
from burnish.ir.values import Symbol, Value
from burnish.options import Options
from burnish.semantics.determinism import is_repeatable

#: Threads of POSIX, C11, C++ and OpenMP, asynchronous input, shared mappings, and ways to reach these by another name.
_THREAD_FUNCTIONS = re.compile(
    r"(pthread|thrd|mtx|cnd|sem|omp|__kmpc|GOMP|aio|lio)_\w+|_ZNSt.*thread.*|clone|shmat|mmap(64)?"
    r"|mq_notify|getaddrinfo_a|syscall|dlm?open|dlv?sym"
)
_SIGNAL_FUNCTIONS = re.compile(
    r"(bsd_|(__)?sysv_|s)?signal|sig(action|set|longjmp)|(__)?sigsetjmp"
    r"|u?alarm|(__)?setitimer(64)?|timer_(create|settime)"
)
_JUMP_FUNCTIONS = re.compile(r"setjmp|longjmp|(get|set|swap)context")


@dataclass(frozen=True)
class Concurrency:
    #: The file's own sign that it runs alongside threads or signal handlers, as a clause.
    evidence: str | None
    #: Whether a signal handler may leave by `longjmp`, and so abandon a write half done.
    handlers_jump: bool
    is_whole_program: bool

    @staticmethod
    def of(module: Module, options: Options) -> "Concurrency":
        declared = [name for name, function in module.functions.items() if not function.is_definition]
        signals = [name for name in declared if _SIGNAL_FUNCTIONS.fullmatch(name)]
        signs = [f"the file uses '{name}'" for name in [*signals, *filter(_THREAD_FUNCTIONS.fullmatch, declared)]]
        signs += ["the file is compiled with -pthread"] if options.threads else []
        evidence = signs[0] if signs else next(_signs_in_code(module), None)
        may_have_handlers = bool(signals) or (evidence is not None and not options.whole_program)
        handlers_jump = may_have_handlers and any(map(_JUMP_FUNCTIONS.search, declared))
        return Concurrency(evidence, handlers_jump, options.whole_program)

    @property
    def depends_on_other_files(self) -> bool:
        """Whether only the running program can tell if it has threads or handlers."""
        return self.evidence is None and not self.is_whole_program

    def racing_loads(self, function: Function, trusts_restrict: bool) -> set[Instruction]:
        """The plain loads from memory that something else may write meanwhile."""
        if self.evidence is None and self.is_whole_program:
            return set()
        users = function.users()

        @cache
        def is_shared(origin: Value) -> bool:
            if isinstance(origin, Instruction) and origin.opcode == "alloca":
                return is_captured(origin, users)
            if isinstance(origin, Argument) and trusts_restrict and self.evidence is None:
                return not _is_exclusive(origin)
            return not isinstance(origin, Symbol) or is_writable_global(origin, function.module)

        loads = (item for item in function.instructions() if item.opcode == "load" and is_repeatable(item))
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


def _is_exclusive(argument: Argument) -> bool:
    """`restrict` says that nothing else writes what the source reads. LLVM may read more of what is dereferenceable."""
    attributes = argument.attributes
    return "noalias" in attributes and not any(name.startswith("dereferenceable") for name in attributes)


def is_writable_global(value: object, module: Module) -> bool:
    variable = module.variables.get(value.name) if isinstance(value, Symbol) else None
    return variable is not None and variable.definition.kind != "constant"
