"""Generates and solves the constraints of a linked program, from the symbols that other code can name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from burnish.analysis.escape.extents import Span, exactly
from burnish.analysis.escape.facts import Allocation, OtherInputs
from burnish.analysis.escape.graph import REMAPPED, SMALL, ConstraintGraph, is_byte, is_remapped, mentioned
from burnish.analysis.escape.library import ALLOCATORS, HEAP_FUNCTIONS, Library, LibraryCall
from burnish.analysis.escape.solver import CONSTANT, FOREIGN, LIBRARY, NUMBER, Node, Rule, members
from burnish.ir.clone import may_return_twice
from burnish.ir.model import BINARY, Function, Instruction
from burnish.ir.module import Module, Variable
from burnish.ir.redundancy import PROTECT
from burnish.ir.types import PTR, VOID
from burnish.ir.values import FALSE, NULL, Constant, ConstInt, InlineAsm, Symbol, Value
from burnish.semantics.determinism import is_plain
from burnish.semantics.effects import BLOCK_WRITES, argument_attributes
from burnish.semantics.libcall_types import CType
from burnish.semantics.libcalls import LIBRARY_FUNCTIONS, fits
from burnish.semantics.operations import intrinsic_name

MAIN = "main"
#: LLVM takes them for the standard's, and calls them by itself, even where the program defines them.
_ALWAYS_STANDARD = (*BLOCK_WRITES, "memcmp", "bcmp")
#: Intrinsics that take a pointer and do not access its memory.
_NO_ACCESS = re.compile(
    r"(lifetime|invariant)\.\w+|assume|prefetch|objectsize|is\.constant|ptrmask|threadlocal\.address|stackrestore"
    r"|va_end|fake\.use|\w+\.invariant\.group|(ptr|var)\.annotation"
)
#: What ties a symbol to a place. `#pragma clang section` becomes an attribute.
SECTION = re.compile(r', section "| #\d+$')
_VA_LIST = "it is a 'va_list'"


@dataclass
class _IndirectCall:
    instruction: Instruction
    callee: Node
    #: For a callback, what the C library passes to it. Otherwise the call is the instruction's own.
    arguments: Sequence[Node] | None = None
    resolved: int = 0


@dataclass(frozen=True)
class _Returned:
    function: Function


@dataclass(frozen=True)
class Varargs:
    """The memory in which a function finds its variable arguments."""

    function: Function


@dataclass
class _Pending:
    functions: list[Function] = field(default_factory=list)
    calls: list[_IndirectCall] = field(default_factory=list)
    #: Pointers that are made from integers, and those integers.
    casts: dict[Instruction, Node] = field(default_factory=dict)


def has_body(function: Function) -> bool:
    return function.is_definition and "available_externally" not in function.keywords


class ProgramConstraints:
    def __init__(self, module: Module, others: OtherInputs) -> None:
        self.graph = graph = ConstraintGraph(module)
        self._module, self._solver, self._facts = module, graph.solver, graph.facts
        self._visible, self._overridden = others.visible, set(others.defined).difference(_ALWAYS_STANDARD)
        self._library = Library(graph, self._call_back, _uses_allocators_as_values(module), others)
        self._pending = _Pending()
        #: The functions that may run.
        self.live: dict[Function, None] = {}
        self._escaped = 0
        self._add_roots()
        while self._advance() or self._settle_casts():
            pass

    def _add_roots(self) -> None:
        graph, module = self.graph, self._module
        for name, variable in module.variables.items():
            keywords, kind = variable.definition.keywords, variable.definition.kind
            if "appending" in keywords or kind == "ifunc":
                assert variable.definition.initializer is not None
                graph.escape(graph.node(variable.definition.initializer), "assembly names it, or it is marked as used")
            elif SECTION.search(variable.text):
                graph.escape(graph.node(variable.symbol), "it has a section of its own")
            elif name in self._visible or _is_reserved(variable) or "externally_initialized" in keywords:
                graph.escape(graph.node(variable.symbol), "code that is not hardened can name it")
        for function in filter(has_body, module.definitions()):
            if function.name == MAIN:
                self._enter(function)
                self._solver.sets.update((each, LIBRARY) for each in function.arguments if each.type is PTR)
            elif function.name in self._visible or _is_called_unseen(function):
                graph.escape(graph.node(function.symbol), "")
            for name in mentioned(function.suffix):
                graph.escape(graph.node(Symbol(PTR, name)), "")

    def _advance(self) -> bool:
        pending, solver = self._pending, self._solver
        while pending.functions:
            for instruction in pending.functions.pop().instructions():
                self._add(instruction)
        self.graph.initialise_variables()
        grew = solver.step()
        keys = {bit: key for key, bit in solver.bits.items()}
        for bit in members(solver.escaped & ~self._escaped):
            if isinstance(function := keys[bit], Function):
                self._add_entry(function)
        self._escaped = solver.escaped
        for call in list(pending.calls):
            fresh = solver.targets(call.callee) & ~call.resolved
            call.resolved |= fresh
            grew |= bool(fresh)
            for bit in members(fresh):
                if isinstance(function := keys[bit], Function) or bit == FOREIGN:
                    self._resolve(call, function if isinstance(function, Function) else None)
        return grew

    def _settle_casts(self) -> bool:
        """An integer that holds no address of the program's is that of some other memory."""
        solver, casts = self._solver, self._pending.casts
        numbers = [cast for cast, integer in casts.items() if not solver.targets(integer) & ~CONSTANT]
        for cast in numbers:
            solver.sets[cast] |= FOREIGN
            del casts[cast]
        return bool(numbers)

    def _enter(self, function: Function) -> None:
        if function not in self.live:
            self.live[function] = None
            self._pending.functions.append(function)
            for argument in function.arguments:
                if "byval" in argument.attributes:
                    self.graph.flow(argument, self.graph.new_object(argument, "it is an argument"))

    def _add_entry(self, function: Function) -> None:
        graph = self.graph
        if function.name in ALLOCATORS and not has_body(function):
            graph.escape(graph.new_object(Allocation(None)), "code that is not hardened may allocate it")
        if not has_body(function):
            return
        self._enter(function)
        self._facts.entries.add(function)
        for argument in function.arguments:
            graph.receive(argument)
        graph.store(self._varargs(function), graph.foreign)
        graph.escape(_Returned(function), f"'{function.name}' returns its address to code that is not hardened")

    def _varargs(self, function: Function) -> Node:
        return self.graph.new_object(Varargs(function), "it is an argument") if function.variadic else object()

    def _add(self, instruction: Instruction) -> None:
        graph, opcode, operands = self.graph, instruction.opcode, instruction.operands
        if instruction.site:
            self._add_call(instruction)
        elif opcode in ("load", "store", "atomicrmw", "cmpxchg", "va_arg"):
            self._add_access(instruction)
        elif opcode == "alloca":
            is_fixed = not operands and not instruction.flags and instruction.block is instruction.block.function.entry
            graph.flow(instruction, graph.new_object(instruction, None if is_fixed else "its size is not fixed"))
        elif opcode == "getelementptr" and operands[0] is not NULL:
            graph.flow(instruction, graph.node(operands[0]))
            for index in operands[1:]:
                if not isinstance(index, Constant):
                    self._solver.add(Rule.INDEX, instruction, index)
        elif opcode in ("inttoptr", "getelementptr"):
            self._add_cast(instruction)
        elif opcode in ("ptrtoint", "ptrtoaddr"):
            self._solver.add(Rule.TO_INTEGER, instruction, graph.node(operands[0]))
        elif opcode == "ret" and operands:
            graph.flow(_Returned(instruction.block.function), graph.node(operands[0]))
        elif opcode == "landingpad":
            graph.receive(instruction)
        elif opcode == "icmp":
            if any(isinstance(each, Symbol) and each.name in HEAP_FUNCTIONS for each in operands):
                self._facts.compared_with_allocators += map(graph.node, operands)
        elif instruction.type is not VOID and opcode != "fcmp":
            self._add_computation(instruction)

    def _add_computation(self, instruction: Instruction) -> None:
        # A mask or a factor is no address, however large.
        is_scaling = instruction.opcode in BINARY and instruction.opcode not in ("add", "or")
        ignored = NUMBER << 1 if is_scaling else 0
        for operand in instruction.operands:
            if not isinstance(operand, Constant) or self.graph.addresses(operand) & ~ignored:
                self.graph.flow(instruction, self.graph.node(operand))

    def _add_cast(self, cast: Instruction) -> None:
        graph = self.graph
        if pointer := _adjusted_pointer(cast.operands[-1]) if cast.opcode == "inttoptr" else None:
            graph.flow(cast, graph.node(pointer))
        else:
            integer = self._pending.casts[cast] = graph.either(*map(graph.node, cast.operands))
            self._solver.add(Rule.TO_POINTER, cast, integer)
            if is_remapped(cast.operands[-1]):
                graph.obstruct(cast, REMAPPED)

    def _add_access(self, access: Instruction) -> None:
        graph, opcode = self.graph, access.opcode
        address, *values = access.operands[::-1] if opcode == "store" else access.operands
        pointer = graph.node(address)
        if access.flags:
            pointer = self._solver.add(Rule.OR_DEVICE, object(), pointer)
        graph.access(access, pointer, is_write=opcode != "load")
        if opcode != "store":
            self._solver.add(Rule.LOAD_POINTER if access.type.scalar is PTR else Rule.LOAD, access, pointer)
        if opcode == "va_arg":
            self._solver.add(Rule.LOAD, access, graph.load(pointer))
        for value in values:
            if access.flags and is_byte(value):
                self._solver.add(Rule.STORE_WITHIN, pointer, graph.node(value))
            graph.store(pointer, graph.sent(value) if access.flags else graph.node(value))
        type = values[0].type if values else access.type
        if opcode == "va_arg":
            graph.obstruct(pointer, _VA_LIST)
        elif not is_plain(type) or address.type is not PTR:
            graph.forbid(pointer, f"it is accessed as {type} through {address.type}")
        elif access.flags or opcode not in ("load", "store"):
            self._add_ordered(access, pointer, exactly(access, address, self._module.layout.store_size(type)))

    def _add_ordered(self, access: Instruction, pointer: Node, span: Span) -> None:
        """A volatile or atomic access runs once, like a call that reads or writes those bytes."""
        self._facts.ordered.append(pointer)
        if access.opcode != "store":
            self._facts.reads[access].append(span)
        if access.opcode == "load":
            self._facts.pure.add(access)
        else:
            self._facts.writes[access].append(span)

    def _add_call(self, call: Instruction) -> None:
        graph, callee = self.graph, call.operands[0]
        if isinstance(callee, InlineAsm) and not callee.template.strip() and call.opcode == "call":
            self._pass_through(call, may_access="*" in callee.constraints and call.type is not VOID)
        elif isinstance(callee, InlineAsm):
            self._call_unknown(call, "assembly")
        elif name := intrinsic_name(call):
            self._add_intrinsic(call, name)
        elif call.callee == PROTECT:
            self._facts.protected.append(graph.node(call.arguments[0]))
        elif call.callee in self._module.functions:
            self._call_function(call, self._module.functions[call.callee], is_direct=True)
        else:
            self._pending.calls.append(_IndirectCall(call, graph.node(callee)))
        for index, argument in enumerate(call.arguments):
            if type := argument_attributes(call, index).get("byval") if argument.type is PTR else None:
                size = self._module.layout.size(self._module.parse_type(type))
                graph.access(call, graph.node(argument), is_write=False)
                self._facts.reads[call].append(exactly(call, argument, size))

    def _pass_through(self, call: Instruction, may_access: bool) -> None:
        """The result may be made of the arguments; with `may_access`, also of their memory, which may get them."""
        graph = self.graph
        given = graph.either(*map(graph.node, call.arguments))
        graph.flow(call, given)
        if may_access:
            pointers = graph.either(*(graph.node(each) for each in call.arguments if each.type.scalar is PTR))
            graph.flow(given, graph.load(pointers))
            graph.store(pointers, given)
            graph.access(call, pointers, is_write=True)
            graph.forbid(pointers, f"'{call.callee or 'asm'}' accesses it")

    def _add_intrinsic(self, call: Instruction, name: str) -> None:
        graph, arguments = self.graph, call.arguments
        if name in BLOCK_WRITES and arguments[3] is FALSE:
            row = LIBRARY_FUNCTIONS[name]
            LibraryCall(self._library, row._replace(result=CType.VOID), call, is_direct=True).add()
        elif name == "load.relative":
            self._pass_through(call, may_access=True)
            self._solver.add(Rule.INDEX, call, graph.node(arguments[1]))
        elif name == "va_start":
            graph.store(graph.node(arguments[0]), self._varargs(call.block.function))
            graph.obstruct(graph.node(arguments[0]), _VA_LIST)
        elif not any(each.type.scalar is PTR for each in arguments):
            self._pass_through(call, may_access=False)
            if call.type is PTR or "register" in name:
                self._call_unknown(call, f"'{call.callee}'")
        else:
            self._pass_through(call, may_access=not _NO_ACCESS.fullmatch(name))

    def _call_back(self, call: Instruction, callee: Node, arguments: Sequence[Node]) -> None:
        self._pending.calls.append(_IndirectCall(call, callee, arguments))

    def _resolve(self, call: _IndirectCall, function: Function | None) -> None:
        graph, instruction = self.graph, call.instruction
        if call.arguments is None and function:
            self._call_function(instruction, function, is_direct=False)
        elif call.arguments is None:
            self._call_unknown(instruction, "a function that is not known")
        elif function and has_body(function) and not self._may_be_replaced(function):
            self._enter(function)
            self._facts.callees[instruction.block.function].add(function)
            for parameter, argument in zip(function.arguments, call.arguments, strict=False):
                graph.flow(parameter, argument)
        else:
            graph.escape(graph.either(call.callee, *call.arguments), "its address is passed to an unknown callback")

    def _may_be_replaced(self, function: Function) -> bool:
        is_bound = function.is_local or "dso_local" in function.keywords or "hidden" in function.keywords
        return function.name in self._visible and (function.is_interposable or not is_bound)

    def _call_function(self, call: Instruction, function: Function, is_direct: bool) -> None:
        row = None if function.name in self._overridden else LIBRARY_FUNCTIONS.get(function.name)
        is_own = has_body(function) and (function.name not in _ALWAYS_STANDARD or function.is_local)
        if not is_own and row and not is_direct and function.name in HEAP_FUNCTIONS:
            # A struct often holds all of these, and its fields are not told apart. So the types need not fit.
            if len(call.arguments) >= len(row.parameters):
                LibraryCall(self._library, row, call, is_direct).add()
            return
        if not is_own and row and fits(row, call):
            LibraryCall(self._library, row, call, is_direct).add()
            return
        if has_body(function):
            self._call_defined(call, function)
        if not has_body(function) or self._may_be_replaced(function):
            self._call_unknown(call, f"'{function.name}'")
        if function.name in ALLOCATORS and not has_body(function):
            self.graph.escape(self.graph.node(function.symbol), "")

    def _call_defined(self, call: Instruction, function: Function) -> None:
        graph = self.graph
        self._enter(function)
        self._facts.callees[call.block.function].add(function)
        graph.flow(call, _Returned(function))
        for index in range(len(call.arguments)):
            value = self._passed(call, index)
            if index >= len(function.arguments):
                graph.store(self._varargs(function), value)
            elif "byval" in function.arguments[index].attributes:
                graph.store(function.arguments[index], value)
            else:
                graph.flow(function.arguments[index], value)

    def _passed(self, call: Instruction, index: int) -> Node:
        node = self.graph.node(call.arguments[index])
        return self.graph.load(node) if "byval" in argument_attributes(call, index) else node

    def _call_unknown(self, call: Instruction, callee: str) -> None:
        graph = self.graph
        for index, argument in enumerate(call.arguments):
            value = graph.sent(argument) if is_byte(argument) else self._passed(call, index)
            graph.escape(value, f"its address may be passed to {callee}")
        graph.receive(call)
        if may_return_twice(call):
            self._facts.jump_buffers.append(graph.foreign)


def _is_called_unseen(function: Function) -> bool:
    """By hardware, by way of its section, or by the code generator, which turns operations into calls."""
    if '"interrupt"' in function.attributes or function.convention == "x86_intrcc" or "section " in function.suffix:
        return True
    row = LIBRARY_FUNCTIONS.get(function.name)
    is_arithmetic = row is not None and not any(row.pointers())
    return _is_reserved(function) or (not function.is_local and (function.name in _ALWAYS_STANDARD or is_arithmetic))


def _is_reserved(item: Function | Variable) -> bool:
    """The code generator and the runtimes may refer to such a name."""
    return item.name.startswith("__") and not item.is_local


def _uses_allocators_as_values(module: Module) -> bool:
    texts = [variable.text for variable in module.variables.values()]
    for function in module.definitions():
        operands = (each for item in function.instructions() for each in item.operands[1 if item.callee else 0 :])
        texts += [str(each) for each in operands if isinstance(each, Constant) and not isinstance(each, ConstInt)]
    return any(name in ALLOCATORS for text in texts if "alloc" in text for name in mentioned(text))


def _adjusted_pointer(integer: Value) -> Value | None:
    """The pointer from which an integer was cast, if it has since only been aligned or moved by a little."""
    while isinstance(integer, Instruction) and _is_adjustment(integer):
        integer = integer.operands[0]
    return integer.operands[0] if isinstance(integer, Instruction) and integer.opcode == "ptrtoint" else None


def _is_adjustment(operation: Instruction) -> bool:
    step = operation.operands[1] if operation.opcode in ("add", "sub", "and", "or") else None
    if not isinstance(step, ConstInt) or abs(step.signed) > SMALL:
        return False
    return {"and": step.signed < 0, "or": step.signed >= 0}.get(operation.opcode, True)
