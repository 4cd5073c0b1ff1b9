"""A whole program: its functions, each compiled when first called, linked to each other and to the C library."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from inspect import currentframe
from traceback import walk_stack, walk_tb
from types import FrameType, TracebackType
from typing import Any

from burnish.errors import InputError, Position, Unsupported
from burnish.ir.model import Function, Instruction
from burnish.ir.types import I32, PTR, VOID, FunctionType
from burnish.ir.values import Aggregate, InlineAsm
from burnish.semantics.interpreter.compiler import compile_function
from burnish.semantics.interpreter.data import NULL, Datum, Indeterminate, Pointer, Storage, is_compound
from burnish.semantics.interpreter.instructions import meaning
from burnish.semantics.interpreter.linking import called_function, function_at
from burnish.semantics.interpreter.machine import Machine
from burnish.semantics.interpreter.stops import OutOfFuel, Undefined, require_defined
from burnish.semantics.interpreter.varargs import Extras
from burnish.semantics.libc import everything  # noqa: F401 - importing it fills the table of models
from burnish.semantics.libc.calls import MODELS, Library, bind
from burnish.semantics.libc.jumps import Landings, LongJump
from burnish.semantics.libc.process import Process
from burnish.semantics.libc.streams import Console, Streams
from burnish.semantics.operations import intrinsic_name, operation_of
from burnish.semantics.source import HELPERS

#: Is shown each call of the C library and each volatile access: where, its name, its operands, and its result.
Tracer = Callable[[Instruction, str, Sequence[Datum], Datum], None]

_MAIN_PARAMETERS = (I32, PTR, PTR)


class Program:
    def __init__(self, machine: Machine, console: Console, fuel: int, trace: Tracer | None = None) -> None:
        self.machine = machine
        self.is_tracing = trace is not None
        self._trace = trace
        self._library = library = Library(machine)
        self._process = library.states[Process] = Process(library, self._callback, lambda: self.executed)
        self.streams = library.states[Streams] = Streams(library, console)
        machine.constants.provide = self.streams.provide
        if machine.memory.lapses:
            machine.memory.lapses.running_instruction = lambda: next(
                self._instructions(walk_stack(currentframe())), None
            )
        self._names: dict[int, str] = {}
        self._function_names: dict[Function, str] = {}
        self._compiled: dict[Function, Callable[..., Datum]] = {}
        self._owners: dict[str, list[Instruction]] = {}
        self._meanings: dict[Instruction, Callable[..., Datum]] = {}
        self._targets: dict[tuple[Instruction, Pointer], Callable[..., Datum]] = {}
        self._globals: dict[str, Any] = {
            "executed": 0,
            "fuel": fuel,
            "machine": machine,
            "stack": machine.stack,
            "pop_to": machine.pop_to,
            "execute": self._execute,
            "execute_traced": self._execute_traced,
            "reach": self._reach,
            "mark_landing": library.state(Landings).mark,
            **{kind.__name__: kind for kind in (Indeterminate, LongJump, OutOfFuel, Undefined)},
        }

    @property
    def executed(self) -> int:
        """How many instructions have run."""
        return int(self._globals["executed"])

    def interrupt(self) -> None:
        """From another thread: make the program run out of fuel."""
        self._globals["fuel"] = -1

    def name(self, thing: Any) -> str:
        if id(thing) not in self._names:
            self._names[id(thing)] = f"k{len(self._names)}"
            self._globals[self._names[id(thing)]] = thing
        return self._names[id(thing)]

    def direct_name(self, call: Instruction) -> str | None:
        if isinstance(call.operands[0], InlineAsm):
            if call.operands[0].template.strip() or call.type is not VOID:
                raise Unsupported("inline assembly")
            return self.name(lambda *operands: None)
        callee = self.machine.module.functions.get(call.callee or "")
        if callee is None or callee.variadic or not _runs_own_body(callee):
            return None
        return self._function_name(callee) if call.site and call.site.signature is callee.signature else None

    def _function_name(self, function: Function) -> str:
        """Until its first call, the name holds a stand-in that compiles it."""
        if function not in self._function_names:
            self._function_names[function] = f"f{len(self._function_names)}"
            self._globals[self._function_names[function]] = lambda *data: self._compile(function)(*data)
        return self._function_names[function]

    def _compile(self, function: Function) -> Callable[..., Datum]:
        if function not in self._compiled:
            name = self._function_name(function)
            source, self._owners[f"<burnish {name}>"] = compile_function(self, function, name)
            self._globals.update(HELPERS)
            exec(compile(source, f"<burnish {name}>", "exec"), self._globals)
            self._compiled[function] = self._globals[name]
        return self._compiled[function]

    def _execute(self, instruction: Instruction, *data: Datum) -> Datum:
        if instruction not in self._meanings:
            name = f"llvm.{intrinsic_name(instruction)}"
            is_maths = (
                name in MODELS and not is_compound(instruction.arguments[0].type) and not operation_of(instruction)
            )
            found = bind(self._library, name, instruction) if is_maths else meaning(self.machine, instruction)
            self._meanings[instruction] = found
        return self._meanings[instruction](*data)

    def _execute_traced(self, access: Instruction, *data: Datum) -> Datum:
        return self._traced(access, f"volatile {access.opcode}", meaning(self.machine, access))(*data)

    def _traced(self, at: Instruction, name: str, run: Callable[..., Datum]) -> Callable[..., Datum]:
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

    def _reach(self, call: Instruction, pointer: Datum) -> Callable[..., Datum]:
        """What a call through `pointer` runs, as a function of the call's arguments."""
        require_defined("a call goes through", pointer)
        if (call, pointer) not in self._targets:
            self._targets[call, pointer] = self._link(call, called_function(self.machine, call, pointer))
        return self._targets[call, pointer]

    def _link(self, call: Instruction, callee: Function) -> Callable[..., Datum]:
        if not _runs_own_body(callee):
            return self._traced(call, callee.name, bind(self._library, callee.name, call))
        body, count = self._compile(callee), len(callee.arguments)
        return (lambda *data: body(*data[:count], Extras(call, data[count:]))) if callee.variadic else body

    def _callback(self, pointer: Pointer, signature: FunctionType, at: Instruction) -> Callable[..., Datum]:
        """A function that the C library calls."""
        callee = function_at(self.machine, pointer)
        if callee.signature is not signature:
            raise Undefined(f"'{callee.name}' has the type {callee.signature}, but is called as {signature}")
        return self._compile(callee) if _runs_own_body(callee) else bind(self._library, callee.name, at, signature)

    def run(self, arguments: Sequence[bytes]) -> None:
        """Run `main`. It ends by raising a Stop, which is an Exit if all goes well."""
        module = self.machine.module
        main = module.functions.get("main")
        if main is None or not main.is_definition:
            raise InputError("there is no function 'main' to run", Position(module.source_filename))
        parameters = main.signature.parameters
        if parameters != _MAIN_PARAMETERS[: len(parameters)] or main.variadic or main.result_type not in (I32, VOID):
            raise InputError(
                f"'main' has the type {main.signature}, with which it cannot start", Position(module.source_filename)
            )
        self._process.at_exit += self._listed("llvm.global_dtors")
        for constructor in self._listed("llvm.global_ctors"):
            constructor()
        given = [len(arguments), self._vector(arguments), self._vector([])]
        status = self._compile(main)(*given[: len(parameters)])
        require_defined("'main' returns", status)
        self._process.exit(status or 0)

    def _listed(self, name: str) -> list[Callable[[], Datum]]:
        """The constructors or destructors, by priority."""
        variable = self.machine.module.variables.get(name)
        table = variable.definition.initializer if variable else None
        entries = map(self.machine.constants.value, table.members if isinstance(table, Aggregate) else ())
        return [
            self._compile(function_at(self.machine, entry[1])) for entry in sorted(entries, key=lambda entry: entry[0])
        ]

    def _vector(self, strings: Sequence[bytes]) -> Pointer:
        memory, size = self.machine.memory, self.machine.memory.pointer_size
        vector = memory.allocate(Storage.GIVEN, "the array of main's arguments", size * (len(strings) + 1), size)
        for index, text in enumerate(strings):
            memory.put_pointer(vector, index * size, memory.holding(f"argv[{index}]", text + b"\0", is_writable=True))
        memory.put_pointer(vector, len(strings) * size, NULL)
        return vector, 0

    def call_stack(self, traceback: TracebackType | None) -> list[Instruction]:
        """The running instruction of each frame that an exception has passed, innermost first."""
        return list(self._instructions(walk_tb(traceback)))[::-1]

    def _instructions(self, frames: Iterable[tuple[FrameType, int]]) -> Iterator[Instruction]:
        for frame, line in frames:
            if frame.f_code.co_filename in self._owners:
                yield self._owners[frame.f_code.co_filename][line - 1]


def _runs_own_body(function: Function) -> bool:
    """The inline versions in the C library's headers know its internals, which the models lack."""
    return function.is_definition and not ("available_externally" in function.keywords and function.name in MODELS)
