"""Parses the line of one instruction into a template: all that it says but the names of its locals.

%9 = load i8, ptr %8, align 2       has the template of every    %_ = load i8, ptr %_, align 2
"""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from burnish.ir import types as ty
from burnish.ir.attributes import NO_ATTRIBUTES, Attributes
from burnish.ir.model import BINARY, CALLS, LANE_MOVERS, TAIL_MARKERS, Block, CallSite, Instruction
from burnish.ir.tokens import END, TokenReader
from burnish.ir.values import CASTS, Value, Verbatim

LOCAL = r'%(?:"[^"]*"|[-\w$.]+)'
_ANY_LOCAL = rf'"[^"]*"|(label )?({LOCAL})'
_CONVENTION = re.compile(r"\w*cc\d*|\w+_(?:vector|sme)_\w+|(?:spir|ptx|amdgpu|intel|aarch64|riscv)_\w+")

_SOME_VALUE, _SOME_BLOCK = Value(), Block("")


class Template(NamedTuple):
    """The locals of a line are numbered in its order, so a result's own name is the first."""

    #: The instruction, with placeholders for its locals.
    prototype: Instruction
    has_name: bool
    #: For each operand that is a local, its place among the operands and its number.
    locals: tuple[tuple[int, int], ...]
    #: The number of each target.
    labels: tuple[int, ...]


def read_convention(reader: TokenReader) -> str:
    if not _CONVENTION.fullmatch(reader.peek()):
        return ""
    word = reader.take()
    return f"{word}({reader.bracketed()})" if reader.peek() == "(" else word


class InstructionParser:
    def __init__(
        self, reader: TokenReader, groups: Mapping[str, Attributes], type_definitions: Mapping[str, str]
    ) -> None:
        self._reader, self._groups, self._type_definitions = reader, groups, type_definitions
        self._line = ""
        self._names: list[str] = []
        self._locals: list[int] = []
        self._labels_read: list[int] = []

    def read(self, line: str) -> tuple[Template, list[str]]:
        """The template of a line without attachments, and the names of its locals as they are spelt after the `%`."""
        reader = self._reader
        reader.start(line)
        has_name = reader.peek()[0] == "%"
        self._line, self._locals, self._labels_read = line, [], []
        self._names = [reader.peek()[1:]] if has_name else []
        reader.at = 2 if has_name else 0
        prototype = Instruction(reader.take(), ty.VOID, [])
        _PARSERS.get(prototype.opcode, InstructionParser._unknown)(self, prototype)
        places = [place for place, operand in enumerate(prototype.operands) if operand is _SOME_VALUE]
        parsed = Template(prototype, has_name, tuple(zip(places, self._locals, strict=True)), tuple(self._labels_read))
        return parsed, self._names

    def _local(self, token: str) -> Value:
        self._locals.append(len(self._names))
        self._names.append(token[1:])
        return _SOME_VALUE

    def _block(self, token: str) -> Block:
        self._labels_read.append(len(self._names))
        self._names.append(token[1:])
        return _SOME_BLOCK

    def _value(self, type: ty.Type) -> Value:
        reader = self._reader
        token = reader.tokens[reader.at]
        if token[0] != "%":
            return reader.constant(type)
        reader.at += 1
        return self._local(token)

    def _typed(self) -> Value:
        return self._value(self._reader.type())

    def _label(self) -> Block:
        self._reader.at += 1
        return self._block(self._reader.take())

    def _labels(self) -> list[Block]:
        self._reader.at += 1
        labels = []
        while not self._reader.accept("]"):
            labels.append(self._label())
        return labels

    def _binary(self, instruction: Instruction) -> None:
        instruction.flags = self._reader.flags()
        type = instruction.type = self._reader.type()
        instruction.operands = [self._value(type), self._value(type)]

    def _unary(self, instruction: Instruction) -> None:
        instruction.flags = self._reader.flags()
        instruction.type = self._reader.type()
        instruction.operands = [self._value(instruction.type)]

    def _compare(self, instruction: Instruction) -> None:
        instruction.flags = self._reader.flags()
        instruction.predicate = self._reader.take()
        type = self._reader.type()
        instruction.type = ty.shaped_like(type, ty.I1)
        instruction.operands = [self._value(type), self._value(type)]

    def _cast(self, instruction: Instruction) -> None:
        instruction.flags = self._reader.flags()
        instruction.operands = [self._typed()]
        self._reader.accept("to")
        instruction.type = self._reader.type()

    def _typed_operands(self, instruction: Instruction) -> list[ty.Type]:
        """Reads operands while there are any, and gives their types."""
        reader = self._reader
        types = []
        while reader.at_type():
            types.append(reader.type())
            instruction.operands.append(self._value(types[-1]))
        return types

    def _lane_mover(self, instruction: Instruction) -> None:
        instruction.flags = self._reader.flags()
        types = self._typed_operands(instruction)
        instruction.indices = tuple(map(int, self._reader.tokens[self._reader.at : -1]))
        instruction.type = _moved_type(instruction.opcode, types, instruction.indices)

    def _address(self, instruction: Instruction) -> None:
        reader = self._reader
        instruction.flags = reader.flags()
        instruction.element_type = reader.type()
        result = reader.type()
        operands = instruction.operands = [self._value(result)]
        while reader.tokens[reader.at] != END:
            type = reader.type()
            operands.append(self._value(type))
            if not isinstance(type, ty.IntType) and isinstance(result, ty.PointerType):
                result = ty.shaped_like(type, result)
        instruction.type = result

    def _load(self, instruction: Instruction) -> None:
        instruction.flags = self._reader.flags()
        instruction.type = self._reader.type()
        instruction.operands = [self._typed()]
        self._ordering_and_alignment(instruction)

    def _store(self, instruction: Instruction) -> None:
        instruction.flags = self._reader.flags()
        instruction.operands = [self._typed(), self._typed()]
        self._ordering_and_alignment(instruction)

    def _atomic(self, instruction: Instruction) -> None:
        instruction.flags = self._reader.flags()
        if instruction.opcode == "atomicrmw":
            instruction.predicate = self._reader.take()
        types = self._typed_operands(instruction)
        if types:
            instruction.type = ty.literal_struct(types[1], ty.I1) if instruction.opcode == "cmpxchg" else types[1]
        self._ordering_and_alignment(instruction)

    def _ordering_and_alignment(self, instruction: Instruction) -> None:
        rest = self._reader.tokens[self._reader.at : -1]
        if len(rest) >= 2 and rest[-2] == "align":
            instruction.align = int(rest[-1])
            del rest[-2:]
        if rest:
            instruction.detail = " ".join(rest).replace(" ( ", "(").replace(" )", ")")

    def _alloca(self, instruction: Instruction) -> None:
        reader = self._reader
        instruction.flags = reader.flags()
        instruction.element_type = reader.type()
        self._typed_operands(instruction)
        instruction.align = int(reader.take()) if reader.accept("align") else 0
        instruction.type = ty.PointerType(int(reader.bracketed())) if reader.accept("addrspace") else ty.PTR

    def _phi(self, instruction: Instruction) -> None:
        reader = self._reader
        instruction.flags = reader.flags()
        instruction.type = reader.type()
        instruction.targets = predecessors = []
        while reader.accept("["):
            instruction.operands.append(self._value(instruction.type))
            predecessors.append(self._block(reader.take()))
            reader.at += 1

    def _return(self, instruction: Instruction) -> None:
        if self._reader.peek() not in ("void", END):
            instruction.operands = [self._typed()]

    def _branch(self, instruction: Instruction) -> None:
        if self._reader.peek() == "label":
            instruction.targets = [self._label()]
        else:
            instruction.operands = [self._typed()]
            instruction.targets = [self._label(), self._label()]

    def _switch(self, instruction: Instruction) -> None:
        instruction.operands = [self._typed()]
        instruction.targets = targets = [self._label()]
        self._reader.at += 1
        while not self._reader.accept("]"):
            instruction.operands.append(self._typed())
            targets.append(self._label())

    def _indirect_branch(self, instruction: Instruction) -> None:
        instruction.operands = [self._typed()]
        instruction.targets = self._labels()

    def _landing_pad(self, instruction: Instruction) -> None:
        instruction.type = self._reader.type()
        instruction.detail = self._line.partition(f"landingpad {instruction.type} ")[2]

    def _tail_call(self, instruction: Instruction) -> None:
        marker = instruction.opcode
        instruction.opcode = self._reader.take()
        self._call(instruction)
        instruction.flags |= {marker}

    def _call(self, instruction: Instruction) -> None:
        reader = self._reader
        instruction.flags = reader.flags()
        convention = read_convention(reader)
        result = reader.attributes()
        callee_type = ty.PointerType(int(result["addrspace"])) if "addrspace" in result else ty.PTR
        instruction.type = reader.type()
        signature = reader.signature(instruction.type) if reader.peek() == "(" else None
        instruction.operands = [self._value(callee_type)]
        types, attributes = self._arguments(instruction)
        signature = signature or ty.FunctionType(instruction.type, types, False)
        function = self._groups[reader.take()] if reader.peek().startswith("#") else NO_ATTRIBUTES
        instruction.site = CallSite(signature, attributes, result, function, convention, self._bundles(instruction))
        if reader.accept("to"):
            normal = self._label()
            instruction.targets = [normal, self._label()] if reader.accept("unwind") else [normal, *self._labels()]

    def _arguments(self, instruction: Instruction) -> tuple[tuple[ty.Type, ...], tuple[Attributes, ...]]:
        reader = self._reader
        reader.at += 1
        types, attributes = [], []
        while not reader.accept(")"):
            if reader.accept("..."):
                continue
            types.append(reader.type())
            attributes.append(reader.attributes())
            instruction.operands.append(self._metadata() if types[-1] is ty.METADATA else self._value(types[-1]))
        return tuple(types), tuple(attributes)

    def _metadata(self) -> Value:
        reader = self._reader
        if reader.at_type():
            return self._typed()
        text = reader.take()
        return Verbatim(
            ty.METADATA, f"{text}({reader.bracketed().replace(' ', ', ')})" if reader.peek() == "(" else text
        )

    def _bundles(self, instruction: Instruction) -> tuple[tuple[str, int], ...]:
        reader = self._reader
        bundles = []
        if reader.accept("["):
            while not reader.accept("]"):
                tag = reader.take()[1:-1]
                bundles.append((tag, len(self._arguments(instruction)[0])))
        return tuple(bundles)

    def _unknown(self, instruction: Instruction) -> None:
        """Keeps the text, with a hole for each local value and label, so that both can still be renamed."""
        instruction.targets = targets = []

        def hole(match: re.Match[str]) -> str:
            if match[2] is None or match[2] in self._type_definitions:
                return match[0]
            if match[1]:
                targets.append(self._block(match[2]))
                return f"label {{targets[{len(targets) - 1}]}}"
            instruction.operands.append(self._local(match[2]))
            return "{}"

        named = self._reader.at > 1
        text = self._line.partition(f"= {instruction.opcode}" if named else instruction.opcode)[2]
        instruction.detail = re.sub(_ANY_LOCAL, hole, literal_braces(text))
        # Of LLVM 22's instructions only the funclet pads come here, and they all yield tokens.
        instruction.type = ty.TOKEN if named else ty.VOID


def literal_braces(text: str) -> str:
    """The text as part of a template for `str.format`."""
    return text.replace("{", "{{").replace("}", "}}")


def _moved_type(opcode: str, types: list[ty.Type], indices: tuple[int, ...]) -> ty.Type:
    match opcode:
        case "select":
            return types[1]
        case "extractelement":
            return ty.member_type(types[0], 0)
        case "shufflevector":
            return ty.shaped_like(types[2], ty.member_type(types[0], 0))
        case "extractvalue":
            result = types[0]
            for index in indices:
                result = ty.member_type(result, index)
            return result
    return types[0]


_PARSERS: dict[str, Callable[[InstructionParser, Instruction], None]] = {
    **dict.fromkeys(BINARY, InstructionParser._binary),
    **dict.fromkeys([*CASTS, "va_arg"], InstructionParser._cast),
    **dict.fromkeys(LANE_MOVERS, InstructionParser._lane_mover),
    **dict.fromkeys(["fneg", "freeze"], InstructionParser._unary),
    **dict.fromkeys(["icmp", "fcmp"], InstructionParser._compare),
    **dict.fromkeys(["cmpxchg", "atomicrmw", "fence"], InstructionParser._atomic),
    **dict.fromkeys(CALLS, InstructionParser._call),
    **dict.fromkeys(TAIL_MARKERS, InstructionParser._tail_call),
    **dict.fromkeys(["ret", "resume", "unreachable"], InstructionParser._return),
    "getelementptr": InstructionParser._address,
    "load": InstructionParser._load,
    "store": InstructionParser._store,
    "alloca": InstructionParser._alloca,
    "phi": InstructionParser._phi,
    "br": InstructionParser._branch,
    "switch": InstructionParser._switch,
    "indirectbr": InstructionParser._indirect_branch,
    "landingpad": InstructionParser._landing_pad,
}
