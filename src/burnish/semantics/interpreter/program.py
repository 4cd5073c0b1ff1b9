"""Links a program's functions to each other and to the C library, and moves hot ones from tier 0 to tier 1."""

import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from inspect import currentframe
from itertools import chain
from traceback import walk_stack, walk_tb
from types import TracebackType
from typing import Any, NamedTuple

from burnish.errors import InputError, Position, Unsupported
from burnish.ir.cfg import CFG
from burnish.ir.model import Function, Instruction
from burnish.ir.types import I32, PTR, VOID, FunctionType
from burnish.ir.values import Aggregate, InlineAsm, Value
from burnish.semantics.interpreter.control_flow import Resumption
from burnish.semantics.interpreter.data import NULL, Allocation, Datum, Indeterminate, Pointer, Storage, is_compound
from burnish.semantics.interpreter.exceptions import OutOfFuel, Undefined, require_defined
from burnish.semantics.interpreter.frames import Frames
from burnish.semantics.interpreter.instructions import meaning, require_empty_assembly
from burnish.semantics.interpreter.libc import getopt, registry  # noqa: F401 - it fills the table of models
from burnish.semantics.interpreter.libc.calls import MODELS, Library, bind
from burnish.semantics.interpreter.libc.file_table import Console, FileTable
from burnish.semantics.interpreter.libc.heap import Heap
from burnish.semantics.interpreter.libc.mman import Mappings
from burnish.semantics.interpreter.libc.process import Process
from burnish.semantics.interpreter.libc.setjmp import Landings, LongJump
from burnish.semantics.interpreter.libc.stdio import Streams
from burnish.semantics.interpreter.linking import called_function, function_at
from burnish.semantics.interpreter.machine import Machine
from burnish.semantics.interpreter.promotion import promotable
from burnish.semantics.interpreter.reachability import unreachable
from burnish.semantics.interpreter.tier0.instructions import Run, Steps
from burnish.semantics.interpreter.tier0.stepper import SteppedFunction
from burnish.semantics.interpreter.tier1.compiler import compile_function
from burnish.semantics.interpreter.varargs import Extras
from burnish.semantics.operations import intrinsic_name, operation_of
from burnish.semantics.python_codegen import HELPERS

#: Is shown each call of the C library and each volatile access: where, its name, its operands, and its result.
Tracer = Callable[[Instruction, str, Sequence[Datum], Datum], None]

_MAIN_PARAMETERS = (I32, PTR, PTR)
#: Enough to see past a wrapper of `malloc` and a constructor.
_CALLERS_OF_A_BLOCK = 4
#: The loader calls the functions that these sections list.
_START_SECTION = re.compile(r', section "(\.(?:(?:preinit|init|fini)_array|[cd]tors)[.\d]*)"')


class Leak(NamedTuple):
    #: Where the blocks were allocated, innermost first.
    stack: tuple[Instruction, ...]
    blocks: list[Allocation]
    #: How many more are lost with them.
    indirect: int


class Program:
    def __init__(self, machine: Machine, console: Console, fuel: int, trace: Tracer | None = None) -> None:
        self.machine = machine
        self.is_tracing = trace is not None
        self._trace = trace
        self._library = library = Library(machine)
        self._process = library.states[Process] = Process(library, self._callback, lambda: self.executed)
        self._frames = Frames()
        library.states[Heap] = Heap(library, partial(self._frames.innermost, _CALLERS_OF_A_BLOCK))
        self.files = library.states[FileTable] = FileTable(console)
        self.streams = library.state(Streams)
        machine.constants.provide = self._provide
        if machine.memory.tolerated:
            machine.memory.tolerated.running_instruction = lambda: next(
                self._frames.instructions(walk_stack(currentframe())), None
            )
        self._names: dict[int, str] = {}
        self._function_names: dict[Function, str] = {}
        self._resumptions: dict[Function, Resumption] = {}
        self._variables: dict[Function, set[Value]] = {}
        self._vectors: list[Allocation] = []
        self._meanings: dict[Instruction, Run] = {}
        self._targets: dict[tuple[Instruction, Pointer], Run] = {}
        #: The keys of `_targets` that lead to each function, which are stale once it is compiled.
        self._reached: dict[Function, list[tuple[Instruction, Pointer]]] = {}
        self.steps = Steps(self)
        self.depth = 0
        self.scope: dict[str, Any] = {
            "executed": 0,
            "fuel": fuel,
            "machine": machine,
            "stack": machine.stack,
            "pop_to": machine.pop_to,
            "execute": self.execute,
            "execute_traced": self.execute_traced,
            "reach": self.reach,
            "mark_landing": library.state(Landings).mark,
            **{kind.__name__: kind for kind in (Indeterminate, LongJump, OutOfFuel, Undefined)},
        }

    def _provide(self, name: str, variable: Allocation) -> bool:
        return self.streams.provide(name, variable) or getopt.provide(self.machine, name, variable)

    @property
    def executed(self) -> int:
        """How many instructions have run."""
        return int(self.scope["executed"])

    def interrupt(self) -> None:
        """From another thread: make the program run out of fuel."""
        self.scope["fuel"] = -1

    def name(self, thing: Any) -> str:
        if id(thing) not in self._names:
            self._names[id(thing)] = f"k{len(self._names)}"
            self.scope[self._names[id(thing)]] = thing
        return self._names[id(thing)]

    def direct_callee(self, call: Instruction) -> Function | None:
        callee = self.machine.module.functions.get(call.callee or "")
        if callee is None or callee.variadic or not _runs_own_body(callee):
            return None
        return callee if call.site and call.site.signature is callee.signature else None

    def direct_name(self, call: Instruction) -> str | None:
        if isinstance(call.operands[0], InlineAsm):
            require_empty_assembly(call)
            return self.name(lambda *operands: None)
        callee = self.direct_callee(call)
        return self._function_name(callee) if callee else None

    def _function_name(self, function: Function) -> str:
        """Until the function is compiled, the name holds what steps through it."""
        if function not in self._function_names:
            self._function_names[function] = f"f{len(self._function_names)}"
            self.scope[self._function_names[function]] = SteppedFunction(self, function).call
        return self._function_names[function]

    def entry(self, function: Function) -> Run:
        run: Run = self.scope[self._function_name(function)]
        return run

    def compile(self, function: Function) -> Run:
        if function not in self._resumptions:
            name = self._function_name(function)
            compiled = self._frames.compiled[f"<burnish {name}>"] = compile_function(self, function, name)
            self.scope.update(HELPERS)
            exec(compile(compiled.source, f"<burnish {name}>", "exec"), self.scope)
            self._resumptions[function] = compiled.resumption
            for key in self._reached.pop(function, ()):
                del self._targets[key]
        return self.entry(function)

    def resumption(self, function: Function) -> Resumption:
        self.compile(function)
        return self._resumptions[function]

    def variables(self, function: Function) -> set[Value]:
        if function not in self._variables:
            scoped = self.machine.scoped_allocas(function)
            self._variables[function] = promotable(CFG.of(function), scoped, keep_volatile=self.is_tracing)
        return self._variables[function]

    def execute(self, instruction: Instruction, *data: Datum) -> Datum:
        if instruction not in self._meanings:
            name = f"llvm.{intrinsic_name(instruction)}"
            is_maths = (
                name in MODELS and not is_compound(instruction.arguments[0].type) and not operation_of(instruction)
            )
            found = bind(self._library, name, instruction) if is_maths else meaning(self.machine, instruction)
            self._meanings[instruction] = found
        return self._meanings[instruction](*data)

    def execute_traced(self, access: Instruction, *data: Datum) -> Datum:
        return self._traced(access, f"volatile {access.opcode}", meaning(self.machine, access))(*data)

    def _traced(self, at: Instruction, name: str, run: Run) -> Run:
        trace = self._trace
        if trace is None:
            return run

        def traced(*data: Datum) -> Datum:
            result = None
            try:
                result = run(*data)
            finally:
                trace(at, name, data, result)
            return result

        return traced

    def reach(self, call: Instruction, pointer: Datum) -> Run:
        """What a call through `pointer` runs, as a function of the call's arguments."""
        if type(pointer) is tuple and (target := self._targets.get((call, pointer))):
            return target
        callee = called_function(self.machine, call, pointer)
        target = self._targets[call, pointer] = self._link(call, callee)
        self._reached.setdefault(callee, []).append((call, pointer))
        return target

    def _link(self, call: Instruction, callee: Function) -> Run:
        if not _runs_own_body(callee):
            return self._traced(call, callee.name, bind(self._library, callee.name, call))
        body, count = self.entry(callee), len(callee.arguments)
        return (lambda *data: body(*data[:count], Extras(call, data[count:]))) if callee.variadic else body

    def _callback(self, pointer: Pointer, signature: FunctionType, at: Instruction) -> Run:
        """A function that the C library calls."""
        callee = function_at(self.machine, pointer)
        if callee.signature is not signature:
            raise Undefined(f"'{callee.name}' has the type {callee.signature}, but is called as {signature}")
        return self.entry(callee) if _runs_own_body(callee) else bind(self._library, callee.name, at, signature)

    def run(self, arguments: Sequence[bytes]) -> None:
        """Run `main`. It ends by raising a Stop, which is an Exit if all goes well."""
        module = self.machine.module
        main = module.functions.get("main")
        if main is None or not main.is_definition:
            raise InputError("there is no function 'main' to run", Position(module.source_filename))
        if not _can_start(main) or main.result_type not in (I32, VOID):
            raise InputError(
                f"'main' has the type {main.signature}, with which it cannot start", Position(module.source_filename)
            )
        for variable in module.variables.values():
            if section := _START_SECTION.search(variable.text):
                raise Unsupported(f"the section {section[1]}")
        self._process.at_exit += [partial(self._start, each, []) for each in self._listed("llvm.global_dtors")]
        given = [len(arguments), self._vector("argv", arguments)]
        constructors = self._listed("llvm.global_ctors")
        if any(len(function.arguments) > len(given) for function in [*constructors, main]):
            given.append(self._vector("envp", list(map(b"=".join, self._process.environment.items()))))
        for constructor in constructors:
            self._start(constructor, given)
        status = self._start(main, given)
        require_defined("'main' returns", status)
        self._process.exit(status or 0)

    def _start(self, function: Function, given: Sequence[Datum]) -> Datum:
        """The GNU C library gives constructors the arguments of `main`."""
        if not _can_start(function) or len(function.arguments) > len(given):
            raise Undefined(f"'{function.name}' has the type {function.signature}, with which it cannot be called")
        return self.entry(function)(*given[: len(function.arguments)])

    def _listed(self, name: str) -> list[Function]:
        """The constructors or destructors, by priority."""
        variable = self.machine.module.variables.get(name)
        table = variable.definition.initializer if variable else None
        entries = map(self.machine.constants.value, table.members if isinstance(table, Aggregate) else ())
        return [function_at(self.machine, entry[1]) for entry in sorted(entries, key=lambda entry: entry[0])]

    def _vector(self, name: str, strings: Sequence[bytes]) -> Pointer:
        memory, size = self.machine.memory, self.machine.memory.pointer_size
        vector = memory.allocate(Storage.GIVEN, f"the array {name}", size * (len(strings) + 1), size)
        for index, text in enumerate(strings):
            memory.put_pointer(vector, index * size, memory.holding(f"{name}[{index}]", text + b"\0", is_writable=True))
        memory.put_pointer(vector, len(strings) * size, NULL)
        self._vectors.append(vector)
        return vector, 0

    def call_stack(self, traceback: TracebackType | None) -> list[Instruction]:
        """The running instruction of each frame that an exception has passed, innermost first."""
        return list(self._frames.instructions(walk_tb(traceback)))[::-1]

    def leaks(self, traceback: TracebackType | None) -> list[Leak]:
        """The blocks that are unreachable when the program exits with this traceback, by where they were allocated."""
        heap = self._library.state(Heap).blocks
        blocks = [*self.machine.stack, *self._vectors, *self._library.state(Mappings).live]
        roots = chain(
            self.machine.constants.symbols.values(),
            ((block, 0) for block in blocks),
            (stream.lent_buffer for stream in self.streams.open.values()),
            self._frames.registers(walk_tb(traceback)),
        )
        lost = unreachable(self.machine.memory, heap, roots)
        instruction_at = cache(self._frames.instruction_at)
        groups: dict[tuple[Instruction, ...], list[Allocation]] = {}
        for block in filter(lost.__contains__, heap):
            groups.setdefault(tuple(map(instruction_at, heap[block])), []).append(block)
        return [Leak(stack, group, sum(lost[block] for block in group)) for stack, group in groups.items()]


def _can_start(function: Function) -> bool:
    parameters = function.signature.parameters
    return parameters == _MAIN_PARAMETERS[: len(parameters)] and not function.variadic


def _runs_own_body(function: Function) -> bool:
    """The inline versions in the C library's headers know its internals, which the models lack."""
    return function.is_definition and not ("available_externally" in function.keywords and function.name in MODELS)
