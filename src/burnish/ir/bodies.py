"""Parses the body of one function."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache

from burnish.ir import types as ty
from burnish.ir.attributes import NO_ATTRIBUTES, Attributes
from burnish.ir.model import BINARY, Block, CallSite, DebugRecord, Function, Instruction
from burnish.ir.names import unquote
from burnish.ir.tokens import END, TokenReader
from burnish.ir.values import CASTS, Value, Verbatim

_LOCAL = r'%(?:"[^"]*"|[-\w$.]+)'
# A switch, an invoke and a landingpad go on over further lines, which are indented more than an instruction.
_CONTINUATION = re.compile(r"\n(?: {4,}(?=[^ #])|  (?=\]))")
_LABEL = re.compile(r'"[^"]*"|[^:]+')
_ATTACHMENTS = re.compile(r"(?:, ![-\w$.\\]+ !\d+)+")
_RECORD_OPERAND = re.compile(rf'"[^"]*"|(?<= )({_LOCAL})(?=[,)])')
_ANY_LOCAL = re.compile(rf'"[^"]*"|(label )?({_LOCAL})')
_CONVENTION = re.compile(r"\w*cc\d*|\w+_(?:vector|sme)_\w+|(?:spir|ptx|amdgpu|intel|aarch64|riscv)_\w+")


@lru_cache(maxsize=1 << 14)
def parse_attachments(text: str) -> Mapping[str, str]:
    """`!dbg !1, !tbaa !2` as a map from kind to node."""
    words = text.replace(",", "").split()
    return {kind[1:]: node for kind, node in zip(words[::2], words[1::2], strict=True)}


def read_convention(reader: TokenReader) -> str:
    if not _CONVENTION.fullmatch(reader.peek()):
        return ""
    word = reader.take()
    return f"{word}({reader.bracketed()})" if reader.peek() == "(" else word


class BodyParser:
    def __init__(self, function: Function, reader: TokenReader, groups: Mapping[str, Attributes]) -> None:
        self._function = function
        self._reader = reader
        self._groups = groups
        self._values: dict[str, Value] = {repr(argument): argument for argument in function.arguments}
        self._blocks: dict[str, Block] = {}
        self._line = ""

    def parse(self, body: str) -> list[Block]:
        blocks: list[Block] = []
        records: list[DebugRecord] = []
        for line in _CONTINUATION.sub(" ", body).split("\n"):
            if not line or line[0] == ";" or line.startswith("  uselistorder"):
                continue
            if line[0] != " ":
                blocks.append(self.labelled(line))
                continue
            if not blocks:
                blocks.append(self._block(f"%{sum(argument.name.isdigit() for argument in self._function.arguments)}"))
            if line[2] == " ":
                records.append(self._record(line[4:]))
                continue
            instruction = self._instruction(line)
            instruction.block = blocks[-1]
            blocks[-1].instructions.append(instruction)
            if records:
                instruction.records = tuple(records)
                records.clear()
        return blocks

    def labelled(self, text: str) -> Block:
        """The block whose label `text` starts with."""
        label = _LABEL.match(text)
        assert label is not None
        return self._block("%" + label[0])

    def _instruction(self, line: str) -> Instruction:
        start = line.find(", !")
        while start >= 0 and not _ATTACHMENTS.fullmatch(line, start):
            start = line.find(", !", start + 1)
        self._line = line[:start] if start >= 0 else line
        reader = self._reader
        reader.start(self._line)
        first = reader.tokens[0]
        if first[0] == "%":
            instruction = self._local(first)
            assert isinstance(instruction, Instruction)
            reader.at = 2
        else:
            instruction = Instruction("", ty.VOID, [])
        if start >= 0:
            instruction.metadata = parse_attachments(line[start:])
        instruction.opcode = reader.take()
        _FORMS.get(instruction.opcode, BodyParser._unknown)(self, instruction)
        return instruction

    def _local(self, token: str) -> Value:
        """A value that is used before its definition starts empty, and is filled in there."""
        value = self._values.get(token)
        if value is None:
            value = self._values[token] = Instruction("", ty.VOID, [], unquote(token[1:]))
        return value

    def _block(self, token: str) -> Block:
        block = self._blocks.get(token)
        if block is None:
            block = self._blocks[token] = Block(unquote(token[1:]))
            block.function = self._function
        return block

    def _value(self, type: ty.Type) -> Value:
        reader = self._reader
        token = reader.tokens[reader.at]
        if token[0] != "%":
            return reader.constant(type)
        reader.at += 1
        return self._values.get(token) or self._local(token)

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

    def _record(self, text: str) -> DebugRecord:
        operands = []

        def hole(match: re.Match[str]) -> str:
            if match[1] is None or match[1] in self._function.module.type_definitions:
                return match[0]
            operands.append(self._local(match[1]))
            return "{}"

        template = _RECORD_OPERAND.sub(hole, _literal(text))
        return DebugRecord(template, tuple(operands))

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
        """Reads operands while there are any. Their types come from the text: a later definition has none yet."""
        reader = self._reader
        types = []
        while reader.at_type():
            types.append(reader.type())
            instruction.operands.append(self._value(types[-1]))
        return types

    def _plain(self, instruction: Instruction) -> None:
        instruction.flags = self._reader.flags()
        types = self._typed_operands(instruction)
        instruction.indices = tuple(map(int, self._reader.tokens[self._reader.at : -1]))
        instruction.type = _plain_result(instruction.opcode, types, instruction.indices)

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
            if match[2] is None or match[2] in self._function.module.type_definitions:
                return match[0]
            if match[1]:
                targets.append(self._block(match[2]))
                return f"label {{targets[{len(targets) - 1}]}}"
            instruction.operands.append(self._local(match[2]))
            return "{}"

        named = self._reader.at > 1
        text = self._line.partition(f"= {instruction.opcode}" if named else instruction.opcode)[2]
        instruction.detail = _ANY_LOCAL.sub(hole, _literal(text))
        # Of LLVM 22's instructions only the funclet pads come here, and they all yield tokens.
        instruction.type = ty.TOKEN if named else ty.VOID


def _literal(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _plain_result(opcode: str, types: list[ty.Type], indices: tuple[int, ...]) -> ty.Type:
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


PLAIN = ("select", "extractelement", "insertelement", "shufflevector", "extractvalue", "insertvalue")
_FORMS: dict[str, Callable[[BodyParser, Instruction], None]] = {
    **dict.fromkeys(BINARY, BodyParser._binary),
    **dict.fromkeys([*CASTS, "va_arg"], BodyParser._cast),
    **dict.fromkeys(PLAIN, BodyParser._plain),
    **dict.fromkeys(["fneg", "freeze"], BodyParser._unary),
    **dict.fromkeys(["icmp", "fcmp"], BodyParser._compare),
    **dict.fromkeys(["cmpxchg", "atomicrmw", "fence"], BodyParser._atomic),
    **dict.fromkeys(["call", "invoke", "callbr"], BodyParser._call),
    **dict.fromkeys(["tail", "musttail", "notail"], BodyParser._tail_call),
    **dict.fromkeys(["ret", "resume", "unreachable"], BodyParser._return),
    "getelementptr": BodyParser._address,
    "load": BodyParser._load,
    "store": BodyParser._store,
    "alloca": BodyParser._alloca,
    "phi": BodyParser._phi,
    "br": BodyParser._branch,
    "switch": BodyParser._switch,
    "indirectbr": BodyParser._indirect_branch,
    "landingpad": BodyParser._landing_pad,
}
