"""Which globals and stack slots can be replicated in memory, and why the others cannot.

Objects that one pointer may reach form a group and share a stride, so that the copy of any address lies at a constant
distance from it, and pointers stay as they are.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from burnish.analysis.escape import Escape, EscapeAnalysis, ExternalRead, Link, Node, base_of
from burnish.checker.replicated_memory import Layout, ReplicatedMemory
from burnish.errors import Position
from burnish.findings import Remark
from burnish.ir.debuginfo import function_position, global_variable, source_variables
from burnish.ir.graph import postorder
from burnish.ir.model import Instruction
from burnish.ir.module import Module, Variable
from burnish.ir.types import I8, ArrayType, StructType
from burnish.ir.values import Aggregate, Constant, Symbol, zero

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


@dataclass
class _Group:
    nodes: list[Node]
    objects: list[_Object] = field(default_factory=list)
    obstacle: str | None = None
    readers: list[Instruction] = field(default_factory=list)

    @property
    def stride(self) -> int:
        size, align = max(each.size for each in self.objects), max(each.align for each in self.objects)
        padded = size + _SKEW if size >= _PAGE and not size % _PAGE else max(size, 1)
        return -(-padded // align) * align

    def cost_obstacle(self) -> str | None:
        if self.stride > _LARGEST_STACK_STRIDE and any(isinstance(each.pointer, Instruction) for each in self.objects):
            return f"it is, or shares a pointer with, stack data, whose copies may take {_LARGEST_STACK_STRIDE} bytes"
        if self.stride * len(self.objects) > _MOST_GROWTH * sum(each.size for each in self.objects) + _PAGE:
            return "it shares a pointer with objects of a very different size"
        return None


def cover(
    module: Module, handled: frozenset[str], whole_program: bool, count: int
) -> tuple[ReplicatedMemory, list[Remark]]:
    """Give the globals their copies. Slots get theirs, and all writes are repeated, when functions are rewritten."""
    groups = [group for group in _groups(module, handled, whole_program) if group.objects]
    strides: dict[Node, int] = {}
    originals = {}
    for group in groups:
        group.obstacle = group.obstacle or group.cost_obstacle()
        if group.obstacle is None:
            strides.update(dict.fromkeys(group.nodes, group.stride))
    remarks = list(_remarks(module, groups, strides))
    for node, stride in strides.items():
        if isinstance(node, Symbol):
            originals[node.name] = module.variables[node.name]
            module.variables[node.name] = _with_copies(originals[node.name], stride, count)
    return ReplicatedMemory(count, Layout(module, strides, originals, handled, whole_program)), remarks


def _groups(module: Module, handled: frozenset[str], whole_program: bool) -> Iterator[_Group]:
    neighbours: dict[Node, list[Node]] = defaultdict(list)
    leaks: dict[Node, str] = {}
    readers: dict[Node, list[Instruction]] = defaultdict(list)
    for fact in EscapeAnalysis(module, handled, whole_program).facts():
        match fact:
            case Link(first, second):
                neighbours[first].append(second)
                neighbours[second].append(first)
            case Escape(pointer, reason):
                leaks.setdefault(pointer, reason)
            case ExternalRead(pointer, call):
                readers[pointer].append(call)
    objects: dict[Node, _Object] = {each.pointer: each for each in _objects(module, handled)}
    seen: set[Node] = set()
    for start in objects:
        nodes = postorder([start], neighbours.__getitem__, seen)[::-1]
        members = [objects[node] for node in nodes if node in objects]
        obstacle = next((leaks[node] for node in nodes if node in leaks), None)
        yield _Group(nodes, members, obstacle, [call for node in nodes for call in readers.get(node, ())])


def _objects(module: Module, handled: frozenset[str]) -> Iterator[_Object]:
    """String literals and LLVM's own tables are left aside."""
    layout = module.layout
    for name, variable in module.variables.items():
        if not name.startswith(("llvm.", ".str", "str.")) and variable.definition.initializer is not None:
            type = variable.definition.value_type
            if variable.definition.kind in ("global", "constant"):
                yield _Object(variable.symbol, layout.size(type), variable.definition.align or layout.alignment(type))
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
        blind = {call.callee or "an indirect call" for call in group.readers if not _feeds_copies(call, strides)}
        for each in group.objects:
            position, function, name = _describe(module, each.pointer)
            if group.obstacle:
                message = f"{name} is not replicated in memory, because {group.obstacle}"
            elif blind:
                message = f"{name} is replicated in memory, but {', '.join(sorted(blind))} reads only its first copy"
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
