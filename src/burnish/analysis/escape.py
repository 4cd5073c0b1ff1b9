"""Escape analysis of a whole module, by unification: which pointers may share an object, and which ones escape.

A set of pointers that is closed under `Link` and has no `Escape` holds every pointer through which its objects are
written, and points to nothing else. All those writes are plain stores, `memcpy`, `memmove` and `memset`.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from burnish.analysis.capture import Users, captures, derived_from
from burnish.ir.graph import reachable
from burnish.ir.model import BINARY, Function, Instruction
from burnish.ir.module import Module, Variable
from burnish.ir.names import unescape, unquote
from burnish.ir.types import PTR
from burnish.ir.values import Aggregate, Constant, ConstExpr, ConstInt, InlineAsm, Poison, Symbol, Undef, Value, Zero
from burnish.semantics.effects import argument_attributes
from burnish.semantics.operations import intrinsic_name

#: A pointer, or a function, which stands for the pointers that it returns.
Node = Value | Function
_Computed = Instruction | ConstExpr

BLOCK_WRITES = frozenset(["memcpy", "memmove", "memset"])
_INERT = frozenset(["lifetime.start", "lifetime.end", "assume", "prefetch"])
_ARITHMETIC = BINARY | {"icmp", "trunc", "zext", "sext", "freeze"}
_MENTION = re.compile(r'c"[^"]*"|@("[^"]*"|[-\w$.]+)')
#: What ties a global to a place. `#pragma clang section` becomes an attribute group.
_PLACEMENT = re.compile(r", (section|comdat|partition|code_model)\b| #\d+$")
_WORD = re.compile(r"\w+")
_PLAIN_KEYWORDS = frozenset(["internal", "private", "dso_local", "hidden", "unnamed_addr", "local_unnamed_addr"])
#: Names that a program may define and the C library then uses. Those that start with `_` are the library's too.
_LIBRARY_NAMES = re.compile(
    r"_.*|main|environ|opt(arg|ind|err|opt|reset)|std(in|out|err)|signgam|timezone|daylight|tzname|getdate_err"
    r"|(program_invocation|argp|error|obstack|re_syntax|malloc)_\w+|mem\w+|str\w+"
    r"|[mc]alloc|realloc|reallocarray|free|p?valloc|aligned_alloc|posix_memalign"
)


@dataclass(frozen=True, slots=True)
class Link:
    first: Node
    second: Node


@dataclass(frozen=True, slots=True)
class Escape:
    pointer: Node
    #: Completes "... because".
    reason: str


@dataclass(frozen=True, slots=True)
class ExternalRead:
    """Code elsewhere reads through the pointer, and keeps nothing."""

    pointer: Node
    call: Instruction


Fact = Link | Escape | ExternalRead


def base_of(pointer: Value) -> Value:
    """A constant address stands for its global."""
    while isinstance(pointer, ConstExpr) and pointer.opcode == "getelementptr":
        pointer = pointer.operands[0]
    return pointer


def is_block_write(instruction: Instruction) -> bool:
    if intrinsic_name(instruction) not in BLOCK_WRITES:
        return False
    is_volatile = instruction.arguments[3]
    return isinstance(is_volatile, ConstInt) and not is_volatile.value


class EscapeAnalysis:
    """`handled` names the functions that the client can change. With `whole_program`, no other module exists."""

    def __init__(self, module: Module, handled: frozenset[str], whole_program: bool) -> None:
        self._module, self._handled, self._whole_program = module, handled, whole_program
        texts = [variable.text for variable in module.variables.values()] + [f.suffix for f in module.definitions()]
        self._in_data = {unquote(name) for text in texts if "@" in text for name in _MENTION.findall(text) if name}
        taken = self._in_data.union(*(_taken_addresses(f, f.name in handled) for f in module.definitions()))
        self._in_assembly = set(_WORD.findall(" ".join(_assembly(module))))
        #: The functions that are reached only by direct calls from handled functions.
        self.closed = {
            function.name
            for function in module.definitions()
            if function.name in handled and function.name not in taken and self._is_private(function)
        }

    def facts(self) -> Iterator[Fact]:
        for variable in self._module.variables.values():
            if reason := self._obstacle(variable):
                yield Escape(variable.symbol, reason)
        for function in self._module.functions.values():
            yield Escape(function.symbol, "it shares a pointer with a function")
        for function in self._module.definitions():
            yield from self._function_facts(function)

    def _is_private(self, item: Function | Variable) -> bool:
        keywords = item.keywords if isinstance(item, Function) else item.definition.keywords
        is_own = self._whole_program and not _LIBRARY_NAMES.fullmatch(item.name)
        is_hidden = item.is_local or (is_own and _PLAIN_KEYWORDS.issuperset(keywords))
        return is_hidden and item.name not in self._in_assembly

    def _obstacle(self, variable: Variable) -> str | None:
        definition = variable.definition
        if definition.initializer is None or definition.kind not in ("global", "constant"):
            return "it is, or shares a pointer with, something that is defined elsewhere"
        if not _PLAIN_KEYWORDS.issuperset(definition.keywords) or _PLACEMENT.search(variable.text):
            return "it has a special linkage or section, or is thread-local"
        if variable.name in self._in_assembly:
            return "assembly code names it"
        if not self._is_private(variable):
            return "other files can write it (make it static)"
        return "its address is part of static data" if variable.name in self._in_data else None

    def _function_facts(self, function: Function) -> Iterator[Fact]:
        for argument in function.arguments:
            if argument.type is PTR and (function.name not in self.closed or "byval" in argument.attributes):
                yield Escape(argument, f"it is passed to '{function.name}', which others can call too")
        users = function.users()
        for instruction in function.instructions():
            if function.name in self._handled:
                yield from self._instruction_facts(instruction, users)
            else:
                yield from _escapes(instruction.operands, f"'{function.name}' uses it and is not hardened")

    def _instruction_facts(self, instruction: Instruction, users: Users) -> Iterator[Fact]:
        opcode, operands, function = instruction.opcode, instruction.operands, instruction.block.function
        if instruction.type is PTR and derived_from(instruction):
            for operand in operands:
                yield from _link(instruction, operand)
            return
        if instruction.site is not None:
            yield from self._call_facts(instruction)
            return
        if instruction.type is PTR and not _is_static_slot(instruction):
            yield Escape(instruction, "it shares a pointer with memory of unknown origin or size")
        if opcode in ("load", "store") and not instruction.flags:
            stored = [operand for operand in operands if captures(instruction, operand)]
            yield from _escapes(stored, "its address is stored in memory")
            yield from _escapes(_hidden(operands[-1]), "its address is converted")
        elif opcode == "ret" and function.name in self.closed and function.result_type is PTR:
            yield from _link(function, operands[0])
        elif opcode == "icmp" or (opcode == "ptrtoint" and _is_only_compared(instruction, users)):
            return
        elif _is_distance(instruction):
            # Added to either address, it gives the other.
            first, second = (address.operands[0] for address in operands if isinstance(address, _Computed))
            yield from _escapes(operands, "its address is converted")
            yield from _link(base_of(first), second)
        else:
            is_access = opcode in ("load", "store", "atomicrmw", "cmpxchg")
            yield from _escapes(
                operands, "it is volatile or atomic" if is_access else f"its address goes to '{opcode}'"
            )

    def _call_facts(self, call: Instruction) -> Iterator[Fact]:
        assert call.site is not None
        if intrinsic_name(call) in _INERT:
            return
        if is_block_write(call):
            yield from _escapes(
                [v for argument in call.arguments for v in _hidden(argument)], "its address is converted"
            )
            if intrinsic_name(call) != "memset":
                yield ExternalRead(base_of(call.arguments[1]), call)
            return
        callee = self._module.functions[call.callee] if call.callee in self.closed and call.callee else None
        reason = f"its address is passed to {f'{call.callee!r}' if call.callee else 'code that is not known'}"
        if call.type is PTR:
            yield Link(call, callee) if callee else Escape(call, "it shares a pointer with memory of unknown origin")
        for index, argument in enumerate(call.arguments):
            attributes = argument_attributes(call, index) if argument.type is PTR else {}
            if argument.type is not PTR:
                yield from _escapes([argument], reason)
            elif callee and index < len(callee.arguments) and "byval" not in attributes:
                yield from _link(callee.arguments[index], argument)
            elif "byval" in attributes or ("readonly" in attributes and not captures(call, argument)):
                yield ExternalRead(base_of(argument), call)
            else:
                yield from _escapes([argument], reason)
        yield from _escapes(call.operands[1 + len(call.arguments) :], reason)


def _is_static_slot(instruction: Instruction) -> bool:
    is_alloca = instruction.opcode == "alloca" and not instruction.operands and not instruction.flags
    return is_alloca and instruction.block is instruction.block.function.entry


def _link(node: Node, operand: Value) -> Iterator[Fact]:
    base = base_of(operand)
    if operand.type is PTR and not isinstance(base, Zero | Undef | Poison):
        yield Link(node, base)
        if isinstance(base, Constant) and not isinstance(base, Symbol):
            yield Escape(base, "it shares a pointer with a fixed address")
    yield from _escapes(_hidden(operand), "its address is converted")


def _hidden(value: Value) -> list[Value]:
    """The parts of a constant, other than the global that it is an address in."""
    if isinstance(value, ConstExpr):
        is_address = value.opcode == "getelementptr" and value.type is PTR
        return [*_hidden(value.operands[0]), *value.operands[1:]] if is_address else list(value.operands)
    return list(value.members) if isinstance(value, Aggregate) else []


def _escapes(values: list[Value], reason: str) -> Iterator[Escape]:
    for value in values:
        if value.type is PTR:
            yield Escape(base_of(value), reason)
        if isinstance(value, ConstExpr | Aggregate):
            yield from _escapes(_hidden(value), reason)


def _assembly(module: Module) -> Iterator[str]:
    lines = [line for line in module.preamble if line.startswith("module asm")]
    calls = (item for function in module.definitions() for item in function.instructions() if item.site)
    lines += [call.operands[0].template for call in calls if isinstance(call.operands[0], InlineAsm)]
    return (unescape(line).decode(errors="replace") for line in lines)


def _taken_addresses(function: Function, is_handled: bool) -> set[str]:
    """The globals that it names, other than in direct calls whose arguments are followed."""
    names = set()
    for instruction in function.instructions():
        callee = function.module.functions.get(instruction.callee or "")
        is_direct = is_handled and callee and instruction.site and instruction.site.signature is callee.signature
        for escape in _escapes(instruction.operands[1 if is_direct else 0 :], ""):
            if isinstance(escape.pointer, Symbol):
                names.add(escape.pointer.name)
    return names


def _is_only_compared(address: Instruction, users: Users) -> bool:
    """Whether an address, as an integer, ends in comparisons or in its distance from another."""

    def consequences(value: Instruction) -> Sequence[Instruction]:
        return [] if value.opcode == "icmp" or _is_distance(value) else users.get(value, [])

    return all(value.opcode in _ARITHMETIC for value in reachable(users.get(address, []), consequences))


def _is_distance(instruction: Instruction) -> bool:
    return instruction.opcode == "sub" and all(map(_is_address, instruction.operands))


def _is_address(value: Value) -> bool:
    return isinstance(value, _Computed) and value.opcode == "ptrtoint" and value.operands[0].type is PTR
