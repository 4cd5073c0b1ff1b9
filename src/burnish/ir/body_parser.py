"""Parses the bodies of a module's functions.

Nineteen lines in twenty differ from an earlier one only in the names of their locals, so each template is parsed once.
"""

import re
from collections.abc import Mapping

from burnish.ir.instruction_parser import LOCAL, InstructionParser, Template, literal_braces
from burnish.ir.model import NO_METADATA, Block, DebugRecord, Function, Instruction
from burnish.ir.names import quote, unquote
from burnish.ir.types import VOID
from burnish.ir.values import Value

# A switch, an invoke and a landingpad go on over further lines, which are indented more than an instruction.
_CONTINUATION = re.compile(r"\n  (?:  +(?=[^ #])|(?=\]))")
_ATTACHMENTS = r"(?:, ![-\w$.\\]+ !\d+)+$"
_RECORD_OPERAND = rf'"[^"]*"|(?<= )({LOCAL})(?=[,)])'
#: Cuts a line at what are nearly always its locals. The others have quotes, or a name like those of clang's types.
_split_at_locals = re.compile(r"%(?!struct\.|union\.|class\.)([-a-zA-Z$._0-9]+)").split


def parse_attachments(text: str) -> Mapping[str, str]:
    """`!dbg !1, !tbaa !2` as a map from kind to node."""
    words = text.replace(",", "").split()
    return {kind[1:]: node for kind, node in zip(words[::2], words[1::2], strict=True)}


class LineReader:
    """Remembers the templates and the attachments that one module's lines have had."""

    def __init__(self, parser: InstructionParser) -> None:
        self._reader = parser
        self._templates: dict[str, Template] = {}
        self._attachments: dict[str, Mapping[str, str]] = {"": NO_METADATA}

    def read(self, line: str) -> tuple[Template, list[str], Mapping[str, str]]:
        """An instruction's template, the names of its locals, and its attachments."""
        text, _, attached = line.partition(", !")
        metadata = self._attachments.get(attached)
        if metadata is None:
            text, metadata = self._detach(line, text, attached)
        parts = _split_at_locals(text)
        # No line has a newline of its own, as it may have a `%` in a string.
        spelling, names = "\n".join(parts[::2]), parts[1::2]
        if parsed := self._templates.get(spelling):
            return parsed, names, metadata
        parsed, true_names = self._reader.read(text)
        if true_names == names:
            self._templates[spelling] = parsed
        return parsed, true_names, metadata

    def _detach(self, line: str, text: str, attached: str) -> tuple[str, Mapping[str, str]]:
        """The line without its attachments, and those. The first `, !` may lie in a string or among arguments."""
        if ")" in attached or '"' in attached:
            found = re.search(_ATTACHMENTS, line)
            return (line[: found.start()], parse_attachments(found[0])) if found else (line, NO_METADATA)
        metadata = self._attachments[attached] = {}
        for attachment in attached.split(", !"):
            kind, _, metadata[kind] = attachment.partition(" ")
        return text, metadata


class _Values(dict[str, Value]):
    """A value that is used before its definition starts empty, and is filled in there."""

    def __missing__(self, name: str) -> Value:
        value = self[name] = Instruction("", VOID, [], unquote(name))
        return value


class _Blocks(dict[str, Block]):
    def __init__(self, function: Function) -> None:
        self._function = function

    def __missing__(self, name: str) -> Block:
        block = self[name] = Block(unquote(name), [])
        block.function = self._function
        return block


class BodyParser:
    """For one function. Its locals are known by their names as they are spelt after the `%`."""

    def __init__(self, function: Function, lines: LineReader) -> None:
        self._function, self._read = function, lines.read
        self._values = _Values({quote(argument.name): argument for argument in function.arguments})
        self._blocks = _Blocks(function)

    def parse(self, body: str) -> list[Block]:
        """The whole body, or some of its blocks."""
        blocks: list[Block] = []
        records: list[DebugRecord] = []
        for line in _CONTINUATION.sub(" ", body).split("\n"):
            if not line or line[0] == ";":
                continue
            if line[0] != " ":
                blocks.append(self.labelled(line))
            elif line[2] == " ":
                records.append(self._record(line[4:]))
            elif line[2] != "u" or not line.startswith("  uselistorder"):
                if not blocks:
                    blocks.append(self._blocks[str(sum(each.name.isdigit() for each in self._function.arguments))])
                instruction = self._instruction(line, blocks[-1])
                if records:
                    instruction.records = tuple(records)
                    records.clear()
        return blocks

    def labelled(self, text: str) -> Block:
        """The block whose label `text` starts with."""
        return self._blocks[text[: text.index('"', 1) + 1 if text[0] == '"' else text.index(":")]]

    def _instruction(self, line: str, block: Block) -> Instruction:
        (like, has_name, locals_, labels), names, metadata = self._read(line)
        values = self._values
        new = values.get(names[0]) if has_name else None
        if not isinstance(new, Instruction):
            # Every field is set below, and to set each twice would take a tenth of the time of parsing.
            new = Instruction.__new__(Instruction)
            new.name = ""
            if has_name:
                values[names[0]] = new
                new.name = unquote(names[0]) if names[0][0] == '"' else names[0]
        operands = new.operands = like.operands.copy()
        for place, number in locals_:
            operands[place] = values[names[number]]
        new.targets = self._targets(names, labels) if labels else ()
        new.opcode, new.type, new.flags = like.opcode, like.type, like.flags
        new.predicate, new.element_type, new.align = like.predicate, like.element_type, like.align
        new.indices, new.site, new.detail = like.indices, like.site, like.detail
        new.metadata, new.records, new.block = metadata, (), block
        block.instructions.append(new)
        return new

    def _targets(self, names: list[str], labels: tuple[int, ...]) -> list[Block]:
        return [self._blocks[names[number]] for number in labels]

    def _record(self, text: str) -> DebugRecord:
        start, _, rest = text.partition("%")
        if not rest:
            return DebugRecord(literal_braces(text), ())
        name, _, end = rest.partition(",")
        if name in self._values and "%" not in end and "{" not in text and '"' not in text and start[-1] == " ":
            return DebugRecord(f"{start}{{}},{end}", (self._values[name],))
        operands = []

        def hole(match: re.Match[str]) -> str:
            if match[1] is None or match[1] in self._function.module.type_definitions:
                return match[0]
            operands.append(self._values[match[1][1:]])
            return "{}"

        template = re.sub(_RECORD_OPERAND, hole, literal_braces(text))
        return DebugRecord(template, tuple(operands))


class LazyBody:
    """Parses a body block by block. A block, and each value that it defines, is empty until the block is read."""

    def __init__(self, parser: BodyParser, body: str) -> None:
        self._parser = parser
        # LLVM prints an empty line before each label, and before the comment that heads the use-list orders.
        first, *others = body.split("\n\n")
        self._unread = {parser.labelled(text): text for text in others if text[0] != ";"}
        (self.entry,) = parser.parse(first)
        self._blocks = [self.entry, *self._unread]

    def read(self, block: Block) -> None:
        self._parser.parse(self._unread.pop(block))

    def read_all(self) -> list[Block]:
        for block in list(self._unread):
            self.read(block)
        return self._blocks
