"""Which globals and stack slots can be replicated in memory, and why the others cannot.

Objects that one pointer may reach form a group and share a stride, so that the copy of any address lies at a constant
distance from it, and pointers stay as they are.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from burnish.analysis.escape import Escape, EscapeAnalysis, ExternalRead, Link, Node, base_of, is_block_write
from burnish.checker.replicated_memory import ReplicaLayout, ReplicatedMemory
from burnish.errors import Position
from burnish.findings import Remark
from burnish.harden.concurrency import Concurrency, is_writable_global
from burnish.ir.debuginfo import function_position, global_variable, source_variables
from burnish.ir.graph import postorder
from burnish.ir.model import Function, Instruction
from burnish.ir.module import Module, Variable
from burnish.ir.types import I8, ArrayType, StructType
from burnish.ir.values import Aggregate, Constant, Symbol, zero

_ByPointer = dict[Node, list[Instruction]]

#: The names that clang gives to string literals, and LLVM to those that it makes.
_LITERAL = re.compile(r"\.?str(\.\d+)*")
#: A replicated slot is cleared on each call of its function.
_LARGEST_STACK_STRIDE = 1 << 14
#: Padding objects to the largest of their group may multiply their size by this, or add a page.
_MOST_GROWTH = 4
_PAGE = 4096
#: Keeps the copies of an element out of each other's cache sets.
_SKEW = 1344


@dataclass(frozen=True)
class _Object:
    pointer: Symbol | Instruction
    size: int
    align: int
    #: A string literal has no name in the source. It gets copies only if it shares a pointer with another object.
    is_literal: bool = False


@dataclass
class _Group:
    nodes: list[Node]
    objects: list[_Object]
    #: The loads, stores and block writes through its pointers.
    accesses: list[Instruction]
    writes: list[Instruction]
    #: The calls that read it and are not hardened.
    readers: list[Instruction]
    obstacle: str | None

    @property
    def stride(self) -> int:
        """An access may be better aligned than its object, where the program has looked for an aligned address."""
        size = max(each.size for each in self.objects)
        align = max([each.align for each in self.objects] + [each.align or 1 for each in self.accesses])
        padded = size + _SKEW if size >= _PAGE and not size % _PAGE else max(size, 1)
        return -(-padded // align) * align

    def cost_obstacle(self) -> str | None:
        if self.stride > _LARGEST_STACK_STRIDE and any(isinstance(each.pointer, Instruction) for each in self.objects):
            return f"it is, or shares a pointer with, stack data, whose copies may take {_LARGEST_STACK_STRIDE} bytes"
        if self.stride * len(self.objects) > _MOST_GROWTH * sum(each.size for each in self.objects) + _PAGE:
            return "it shares a pointer with objects of a very different size"
        return None

    def race_obstacle(self, module: Module, concurrency: Concurrency, asynchronous: set[Function]) -> str | None:
        """A write reaches the copies one after another, so nothing may look at them, or leave, in between."""
        if not self.writes:
            return None
        if concurrency.handlers_jump:
            return f"a signal handler may jump out of a write to it ({concurrency.evidence})"
        is_global = any(is_writable_global(node, module) for node in self.nodes)
        if is_global and any(access.block.function in asynchronous for access in self.accesses):
            return f"another thread or a signal handler may use it ({concurrency.evidence})"
        return None


def replicate_objects(
    module: Module, handled: frozenset[str], count: int, concurrency: Concurrency
) -> tuple[ReplicatedMemory, set[Instruction], list[Remark]]:
    """Give the globals their copies. Slots get theirs, and all writes are repeated, when functions are rewritten.

    Also gives the loads of objects whose copies a race with another file's thread or handler could leave unequal.
    """
    whole_program = concurrency.is_whole_program
    escapes = EscapeAnalysis(module, handled, whole_program)
    asynchronous = concurrency.asynchronous_functions(module, escapes.closed)
    groups = list(_groups(module, handled, escapes))
    strides: dict[Node, int] = {}
    originals = {}
    racing: set[Instruction] = set()
    for group in groups:
        group.obstacle = (
            group.obstacle or group.race_obstacle(module, concurrency, asynchronous) or group.cost_obstacle()
        )
        if group.obstacle is None:
            strides.update(dict.fromkeys(group.nodes, group.stride))
            if group.writes and concurrency.depends_on_other_files:
                racing.update(access for access in group.accesses if access.opcode == "load")
    remarks = list(_remarks(module, groups, strides))
    for node, stride in strides.items():
        if isinstance(node, Symbol):
            originals[node.name] = module.variables[node.name]
            module.variables[node.name] = _with_copies(originals[node.name], stride, count)
    return ReplicatedMemory(count, ReplicaLayout(module, strides, originals, handled, whole_program)), racing, remarks


def _groups(module: Module, handled: frozenset[str], escapes: EscapeAnalysis) -> Iterator[_Group]:
    neighbours: dict[Node, list[Node]] = defaultdict(list)
    reasons: dict[Node, str] = {}
    readers: dict[Node, list[Instruction]] = defaultdict(list)
    for fact in escapes.facts():
        match fact:
            case Link(first, second):
                neighbours[first].append(second)
                neighbours[second].append(first)
            case Escape(pointer, reason):
                reasons.setdefault(pointer, reason)
            case ExternalRead(pointer, call):
                readers[pointer].append(call)
    loads, writes = _accesses(module, handled)
    objects: dict[Node, _Object] = {each.pointer: each for each in _objects(module, handled)}
    seen: set[Node] = set()
    for start in objects:
        if start in seen or objects[start].is_literal:
            continue
        nodes = postorder([start], neighbours.__getitem__, seen)[::-1]
        own_loads, own_writes, own_readers = (
            [instruction for node in nodes for instruction in table.get(node, ())] for table in (loads, writes, readers)
        )
        members = [objects[node] for node in nodes if node in objects]
        obstacle = next((reasons[node] for node in nodes if node in reasons), None)
        yield _Group(nodes, members, own_loads + own_writes + own_readers, own_writes, own_readers, obstacle)


def _accesses(module: Module, handled: frozenset[str]) -> tuple[_ByPointer, _ByPointer]:
    """The loads, and the writes."""
    loads: _ByPointer = defaultdict(list)
    writes: _ByPointer = defaultdict(list)
    for name in sorted(handled):
        for instruction in module.functions[name].instructions():
            if instruction.opcode == "load":
                loads[base_of(instruction.operands[0])].append(instruction)
            elif instruction.opcode == "store" or is_block_write(instruction):
                writes[base_of(instruction.operands[1])].append(instruction)
    return loads, writes


def _objects(module: Module, handled: frozenset[str]) -> Iterator[_Object]:
    """All the memory that the module defines, but for LLVM's own tables."""
    layout = module.layout
    for name, variable in module.variables.items():
        definition = variable.definition
        if definition.kind not in ("global", "constant") or definition.is_declaration:
            continue
        if "appending" not in definition.keywords:
            size, align = layout.size(definition.value_type), layout.alignment(definition.value_type)
            is_literal = "private" in definition.keywords and _LITERAL.fullmatch(name) is not None
            yield _Object(variable.symbol, size, definition.align or align, is_literal)
    for name in sorted(handled):
        for slot in module.functions[name].instructions():
            if slot.opcode == "alloca" and slot.element_type:
                yield _Object(slot, layout.size(slot.element_type), slot.align)


def _with_copies(variable: Variable, stride: int, count: int) -> Variable:
    definition, layout = variable.definition, variable.module.layout
    assert definition.initializer is not None
    padding = ArrayType(stride - layout.size(definition.value_type), I8)
    copy = StructType((definition.value_type, padding), True, "")
    whole: Constant = zero(ArrayType(count, copy))
    if definition.initializer is not zero(definition.value_type):
        whole = Aggregate(whole.type, (Aggregate(copy, (definition.initializer, zero(padding))),) * count)
    align = definition.align or layout.alignment(definition.value_type)
    attachments = "".join(f", !{kind} {node}" for kind, node in definition.metadata.items())
    head = " ".join([*definition.keywords, definition.kind])
    return Variable(variable.module, variable.name, f"{head} {whole!r}, align {align}{attachments}")


def _remarks(module: Module, groups: list[_Group], strides: dict[Node, int]) -> Iterator[Remark]:
    for group in groups:
        # A block copy into replicated memory takes each copy from its own.
        readers = {call.callee or "an indirect call" for call in group.readers if not _feeds_copies(call, strides)}
        for each in (each for each in group.objects if not each.is_literal):
            position, function, name = _describe(module, each.pointer)
            if group.obstacle:
                message = f"{name} is not replicated in memory, because {group.obstacle}"
            elif readers:
                message = f"{name} is replicated in memory, but {', '.join(sorted(readers))} reads only its first copy"
            else:
                message = f"{name} is replicated in memory"
            yield Remark(
                position=position, function=function, message=message, pass_name="harden", applied=not group.obstacle
            )


def _feeds_copies(call: Instruction, strides: dict[Node, int]) -> bool:
    return (call.callee or "").startswith("llvm.mem") and base_of(call.arguments[0]) in strides


def _describe(module: Module, pointer: Symbol | Instruction) -> tuple[Position, str, str]:
    if isinstance(pointer, Symbol):
        variable = global_variable(module.variables[pointer.name])
        return variable.position if variable else Position(module.source_filename), "", f"'{pointer.name}'"
    function = pointer.block.function
    if variable := _variables(function).get(pointer):
        return variable.position, function.name, f"'{variable.name}'"
    return function_position(function), function.name, f"a variable of type {pointer.element_type} in '{function.name}'"


_variables = lru_cache(maxsize=1)(source_variables)
