"""Instructions, blocks and functions."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import TYPE_CHECKING, Any, NamedTuple, TypeGuard

from burnish.ir.attributes import NO_ATTRIBUTES, Attributes
from burnish.ir.names import quote
from burnish.ir.types import PTR, FunctionType, Type
from burnish.ir.values import Symbol, Value

if TYPE_CHECKING:
    from burnish.ir.module import Module

BINARY = frozenset(
    ["add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr", "and", "or", "xor"]
    + ["fadd", "fsub", "fmul", "fdiv", "frem"]
)
CALLS = frozenset(["call", "invoke", "callbr"])
TERMINATORS = frozenset(
    ["ret", "br", "switch", "indirectbr", "invoke", "callbr", "resume", "unreachable"]
    + ["catchswitch", "catchret", "cleanupret"]
)
#: These choose or move whole lanes, and list all their operands with their types.
LANE_MOVERS = frozenset(["select", "extractelement", "insertelement", "shufflevector", "extractvalue", "insertvalue"])
TAIL_MARKERS = frozenset(["tail", "musttail", "notail"])
FAST_MATH = frozenset(["reassoc", "nnan", "ninf", "nsz", "arcp", "contract", "afn"])
NO_FLAGS: frozenset[str] = frozenset()
NO_METADATA: Mapping[str, str] = {}


@dataclass(eq=False, repr=False, slots=True)
class Argument(Value):
    type: Type
    name: str
    attributes: Attributes = NO_ATTRIBUTES

    def __repr__(self) -> str:
        return f"%{quote(self.name)}"


@dataclass(frozen=True, slots=True)
class CallSite:
    """What a call says besides its operands."""

    signature: FunctionType
    #: One entry for each argument, variadic ones included.
    arguments: tuple[Attributes, ...]
    result: Attributes = NO_ATTRIBUTES
    function: Attributes = NO_ATTRIBUTES
    convention: str = ""
    #: The tag and operand count of each operand bundle.
    bundles: tuple[tuple[str, int], ...] = ()


class DebugRecord(NamedTuple):
    """A line such as `#dbg_value(...)`, with `{}` in its template for each local value."""

    template: str
    operands: tuple[Value, ...]


@dataclass(eq=False, repr=False, slots=True)
class Instruction(Value):
    """Any instruction. Operands come in the order of LLVM's text, with these layouts:

    phi                 operands[i] arrives from targets[i]
    br                  [] or [condition]; targets are [destination] or [then, otherwise]
    switch              [value, *cases]; targets are [default, *destinations]
    call                [callee, *arguments, *bundle operands]; invoke has targets [normal, unwind]
    alloca              [] or [count]
    """

    opcode: str
    type: Type
    operands: list[Value]
    #: Empty or a number for an unnamed value. The printer makes names unique.
    name: str = ""
    #: A terminator's successors, or a phi's predecessors.
    targets: Sequence[Block] = ()
    #: Keywords such as nsw, exact, inbounds, nnan, volatile, atomic and tail. `fast` is spelled out.
    flags: frozenset[str] = NO_FLAGS
    #: Of icmp and fcmp; and the operation of atomicrmw.
    predicate: str = ""
    #: What alloca allocates, and what getelementptr steps over.
    element_type: Type | None = None
    align: int = 0
    #: Of extractvalue and insertvalue.
    indices: tuple[int, ...] = ()
    site: CallSite | None = None
    #: Text that is carried along: atomic orderings, landingpad clauses, the template of an unknown instruction.
    detail: str = ""
    #: From kind to node, as in {"tbaa": "!5"}. Instructions share these maps: replace one, never change it.
    metadata: Mapping[str, str] = field(default_factory=lambda: NO_METADATA)
    #: The debug records that stand before it.
    records: tuple[DebugRecord, ...] = ()
    block: Block = field(init=False)

    @property
    def callee(self) -> str | None:
        """The name of the function that this calls directly, if it does."""
        if self.site is not None and isinstance(self.operands[0], Symbol):
            return self.operands[0].name
        return None

    @property
    def arguments(self) -> list[Value]:
        assert self.site is not None
        return self.operands[1 : 1 + len(self.site.arguments)]

    @property
    def is_terminator(self) -> bool:
        return self.opcode in TERMINATORS

    def incoming(self, predecessor: Block) -> Value:
        """The value that a phi takes when control arrives from `predecessor`."""
        return self.operands[self.targets.index(predecessor)]

    def add_incoming(self, value: Value, predecessor: Block) -> None:
        self.operands.append(value)
        self.targets = [*self.targets, predecessor]

    def copy(self) -> Instruction:
        """A copy with the same operands and targets, in no block yet."""
        return Instruction(
            self.opcode,
            self.type,
            list(self.operands),
            self.name,
            self.targets,
            self.flags,
            self.predicate,
            self.element_type,
            self.align,
            self.indices,
            self.site,
            self.detail,
            self.metadata,
            self.records,
        )

    def substitute(self, values: Mapping[Value, Value], blocks: Mapping[Block, Block]) -> None:
        """Replace the operands and targets that the maps name."""
        self.operands = [values.get(operand, operand) for operand in self.operands]
        if self.targets:
            self.targets = [blocks.get(target, target) for target in self.targets]
        if self.records:
            self.records = tuple(
                DebugRecord(template, tuple([values.get(operand, operand) for operand in operands]))
                for template, operands in self.records
            )

    def __repr__(self) -> str:
        return f"%{quote(self.name)}" if self.name else f"<{self.opcode}>"


@dataclass(eq=False, repr=False, slots=True)
class Block:
    name: str
    instructions: list[Instruction] = field(default_factory=list)
    function: Function = field(init=False)

    @property
    def terminator(self) -> Instruction:
        return self.instructions[-1]

    @property
    def successors(self) -> Sequence[Block]:
        """One entry for each edge, so a switch may list a block twice."""
        return self.instructions[-1].targets

    @property
    def phis(self) -> list[Instruction]:
        return list(takewhile(lambda instruction: instruction.opcode == "phi", self.instructions))

    def insert(self, index: int, instruction: Instruction) -> Instruction:
        instruction.block = self
        self.instructions.insert(index, instruction)
        return instruction

    def append(self, instruction: Instruction) -> Instruction:
        return self.insert(len(self.instructions), instruction)

    def __repr__(self) -> str:
        return f"%{quote(self.name)}"


def is_instruction(value: Value, opcode: str) -> TypeGuard[Instruction]:
    return isinstance(value, Instruction) and value.opcode == opcode


def instruction_count(blocks: Iterable[Block]) -> int:
    return sum([len(block.instructions) for block in blocks])


@dataclass(eq=False, repr=False)
class Function:
    """A definition or a declaration.

    While `text` is set, the body is parsed on first use and the function prints as that text. So change only a
    `copy()`, or call `edit()` first.
    """

    module: Module
    name: str
    result_type: Type
    arguments: list[Argument]
    variadic: bool = False
    is_definition: bool = False
    #: Linkage, visibility and the like: the words before the calling convention.
    keywords: tuple[str, ...] = ()
    convention: str = ""
    result_attributes: Attributes = NO_ATTRIBUTES
    attributes: Attributes = NO_ATTRIBUTES
    #: The text between the parameters and the attributes (`unnamed_addr`), and after them (`section`, `personality`).
    placement: str = ""
    suffix: str = ""
    metadata: Mapping[str, str] = field(default_factory=dict)
    text: str | None = None
    _blocks: list[Block] | None = None
    #: Cached results by their class, such as that of `CFG.of`. Only an unedited function has any.
    analyses: dict[type, Any] = field(default_factory=dict, init=False)

    @property
    def blocks(self) -> list[Block]:
        if self._blocks is None:
            self._blocks = self.module.parse_body(self) if self.is_definition and self.text else []
        return self._blocks

    @property
    def entry(self) -> Block:
        return self.blocks[0]

    def read_block(self, block: Block | None = None) -> Block:
        """The block, by default the entry, with its instructions. The rest of the body is not parsed for it."""
        if block is None:
            return self.entry if self._blocks else self.module.lazy_body(self).entry
        if not block.instructions:
            self.module.lazy_body(self).read(block)
        return block

    @property
    def signature(self) -> FunctionType:
        return FunctionType(self.result_type, tuple(argument.type for argument in self.arguments), self.variadic)

    @property
    def symbol(self) -> Symbol:
        return Symbol(PTR, self.name)

    @property
    def is_local(self) -> bool:
        """No other module can name it."""
        return "internal" in self.keywords or "private" in self.keywords

    @property
    def is_interposable(self) -> bool:
        """The linker or loader may replace this definition by one that does something else."""
        return self.module.is_interposable(self.keywords)

    @property
    def target_features(self) -> tuple[str, ...]:
        """As LLVM spells them, such as `+avx2`."""
        return tuple(filter(None, self.attributes.get('"target-features"', "").strip('"').split(",")))

    def instructions(self) -> Iterator[Instruction]:
        for block in self.blocks:
            yield from block.instructions

    def having(self, opcodes: Container[str]) -> list[Instruction]:
        return [item for block in self.blocks for item in block.instructions if item.opcode in opcodes]

    def users(self) -> dict[Value, list[Instruction]]:
        """For each value that is used, the instructions that use it: a snapshot, with one entry for each use."""
        users: dict[Value, list[Instruction]] = {}
        for block in self.blocks:
            for instruction in block.instructions:
                for operand in instruction.operands:
                    users.setdefault(operand, []).append(instruction)
        return users

    def edit(self) -> Function:
        """Give up the original text, so that changes in place are printed."""
        self._blocks = self.blocks
        self.text = None
        self.analyses.clear()
        return self

    def add_block(self, name: str = "", after: Block | None = None) -> Block:
        block = Block(name)
        block.function = self.edit()
        self.blocks.insert(self.blocks.index(after) + 1 if after else len(self.blocks), block)
        self.is_definition = True
        return block

    def copy(self) -> tuple[Function, ValueMap]:
        """An editable copy, not yet in the module, and the map from this function's parts to the copy's."""
        copy = replace(self, arguments=[replace(argument) for argument in self.arguments], text=None, _blocks=[])
        value_map = ValueMap(dict(zip(self.arguments, copy.arguments, strict=True)), {})
        value_map.copy_blocks(self.blocks, copy)
        return copy, value_map

    def __repr__(self) -> str:
        return f"@{quote(self.name)}"


@dataclass
class ValueMap:
    """Maps values and blocks to their copies. What was not copied maps to itself."""

    values: dict[Value, Value] = field(default_factory=dict)
    blocks: dict[Block, Block] = field(default_factory=dict)

    def value(self, original: Value) -> Value:
        return self.values.get(original, original)

    def block(self, original: Block) -> Block:
        return self.blocks.get(original, original)

    def instruction(self, original: Instruction) -> Instruction:
        copy = self.value(original)
        assert isinstance(copy, Instruction)
        return copy

    def copy_blocks(self, blocks: Sequence[Block], into: Function) -> None:
        """Append copies of `blocks` to a function, referring to each other as the originals do."""
        for block in blocks:
            copy = self.blocks[block] = into.add_block(block.name)
            for instruction in block.instructions:
                self.values[instruction] = copy.append(instruction.copy())
        for block in blocks:
            for instruction in self.blocks[block].instructions:
                instruction.substitute(self.values, self.blocks)
