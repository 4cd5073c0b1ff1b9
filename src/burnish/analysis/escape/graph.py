"""The vocabulary in which constraints are written: the nodes of values, loads, stores and escapes."""

import re
from collections.abc import Hashable
from functools import cache

from burnish.analysis.escape.extents import is_harmless_format
from burnish.analysis.escape.facts import Access, Facts, Obstacle
from burnish.analysis.escape.solver import CONSTANT, FOREIGN, LIBRARY, NUMBER, Node, Rule, Solver
from burnish.ir.model import Function, Instruction
from burnish.ir.module import Module, Variable
from burnish.ir.names import unquote
from burnish.ir.types import I8, IntType
from burnish.ir.values import Aggregate, Bytes, Constant, ConstExpr, ConstInt, Symbol, Value, Verbatim

#: A smaller number is taken for an offset, a size or a sentinel, and not for an address of its own.
SMALL = 4096
_FAR = 1 << 24
REMAPPED = "it may be accessed at a second address"
_MENTION = re.compile(r'@("[^"]*"|[-\w$.]+)')
_STREAMS = ("stdin", "stdout", "stderr")


def mentioned(text: str) -> list[str]:
    return [unquote(name) for name in _MENTION.findall(text)]


def is_byte(value: Value) -> bool:
    while isinstance(value, Instruction) and value.opcode in ("zext", "sext"):
        value = value.operands[0]
    return value.type is I8


def is_remapped(integer: Value) -> bool:
    """Whether it is an address moved so far that it may be a second one of the same memory, as an uncached one is."""
    if not isinstance(integer, Instruction | ConstExpr) or integer.opcode not in ("add", "sub", "or", "xor"):
        return False
    return any(isinstance(step, ConstInt) and abs(step.signed) >= _FAR for step in integer.operands)


class ConstraintGraph:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.solver = Solver()
        self.facts = Facts()
        self.word_bits = module.layout.pointer_bits()
        self.is_linux = "linux" in module.triple
        self.foreign = self.holding(FOREIGN)
        self.addresses = cache(self._addresses)
        self._uninitialised: list[Variable] = []

    def holding(self, addresses: int) -> Node:
        node = object()
        self.solver.sets[node] = addresses
        return node

    def node(self, value: Value) -> Node:
        if isinstance(value, Constant) and value not in self.solver.sets:
            self.solver.sets[value] = self.addresses(value)
        return value

    def new_object(self, key: Hashable, obstacle: str | None = None) -> Node:
        """A pointer to it."""
        pointer = self.holding(self.solver.bit(key))
        if obstacle:
            self.obstruct(pointer, obstacle)
        return pointer

    def flow(self, target: Node, source: Node) -> None:
        self.solver.add(Rule.COPY, target, source)

    def either(self, *sources: Node) -> Node:
        node = object()
        for source in sources:
            self.flow(node, source)
        return node

    def load(self, pointer: Node) -> Node:
        return self.solver.add(Rule.LOAD, object(), pointer)

    def store(self, pointer: Node, value: Node) -> None:
        self.solver.add(Rule.STORE, pointer, value)

    def access(self, instruction: Instruction, pointer: Node, is_write: bool) -> None:
        self.facts.accesses.append(Access(instruction.block.function, pointer, is_write))

    def obstruct(self, pointer: Node, reason: str) -> None:
        self.facts.obstacles.append(Obstacle(pointer, reason))

    def forbid(self, pointer: Node, reason: str) -> None:
        self.facts.unrepeatable.append(Obstacle(pointer, reason))

    def escape(self, node: Node, reason: str) -> None:
        self.store(self.foreign, node)
        self.facts.escapes.append(Obstacle(node, reason))

    def sent(self, value: Value) -> Node:
        """What unknown code learns from a value. It does not piece a stored pointer together from single bytes."""
        node = self.node(value)
        return self.solver.add(Rule.ONLY_CAST, object(), node) if is_byte(value) else node

    def receive(self, value: Value) -> None:
        """It comes from unknown code."""
        is_narrow = isinstance(value.type, IntType) and value.type.bits < self.word_bits
        self.solver.sets[value] |= NUMBER << 1 if is_narrow else FOREIGN

    def initialise_variables(self) -> None:
        """Those whose addresses have been used."""
        while self._uninitialised:
            variable = self._uninitialised.pop()
            assert variable.definition.initializer is not None
            self.solver.contents[self.solver.bit(variable.symbol)] |= self.addresses(variable.definition.initializer)

    def _addresses(self, constant: Constant) -> int:
        match constant:
            case Symbol():
                return self._symbol(constant.name)
            case ConstInt():
                return NUMBER << 1 if constant.type.bits >= self.word_bits and abs(constant.signed) >= SMALL else 0
            case ConstExpr(opcode="getelementptr"):
                return self.addresses(constant.operands[0]) or FOREIGN
            case ConstExpr(opcode="ptrtoint" | "inttoptr"):
                rule = Rule.TO_INTEGER if constant.opcode == "ptrtoint" else Rule.TO_POINTER
                addresses = self.solver.convert(rule, self.addresses(constant.operands[0]))
                if rule is Rule.TO_POINTER and is_remapped(constant.operands[0]):
                    self.obstruct(self.holding(addresses), REMAPPED)
                return addresses
            case ConstExpr():
                parts = list(map(self.addresses, constant.operands))
            case Aggregate():
                parts = list(map(self.addresses, constant.members))
            case Verbatim():
                parts = list(map(self._symbol, mentioned(constant.text)))
            case _:
                parts = []
        addresses = 0
        for part in parts:
            addresses |= part
        return addresses

    def _symbol(self, name: str) -> int:
        solver, item = self.solver, self.module.functions.get(name) or self.module.variables.get(name)
        if isinstance(item, Function):
            solver.read_only |= solver.bit(item)
            return solver.bit(item)
        if item is None or item.definition.initializer is None or "available_externally" in item.definition.keywords:
            return LIBRARY if name in _STREAMS and self.is_linux else FOREIGN
        kind, value = item.definition.kind, item.definition.initializer
        if kind in ("alias", "ifunc"):
            is_fixed = kind == "alias" and not item.is_interposable
            return self.addresses(value) | (0 if is_fixed else FOREIGN)
        if kind == "constant" and isinstance(value, Bytes) and is_harmless_format(value.data):
            return CONSTANT
        if item.symbol not in solver.bits:
            self._uninitialised.append(item)
            solver.read_only |= solver.bit(item.symbol) if kind == "constant" else 0
        return solver.bit(item.symbol)
