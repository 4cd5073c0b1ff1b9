"""Modules and their global variables."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from burnish.gc_tuning import no_collection
from burnish.ir.attributes import NO_ATTRIBUTES, Attributes
from burnish.ir.body_parser import BodyParser, LazyBody, LineReader, parse_attachments
from burnish.ir.instruction_parser import InstructionParser
from burnish.ir.layout import DataLayout
from burnish.ir.metadata import MetadataTable
from burnish.ir.model import Argument, Block, Function
from burnish.ir.names import quote, unquote
from burnish.ir.printer import FunctionPrinter
from burnish.ir.tokens import TokenReader
from burnish.ir.types import PTR, FunctionType, Type
from burnish.ir.values import Constant, Symbol

_INTERPOSABLE_LINKAGES = frozenset(["weak", "linkonce", "common", "extern_weak"])
_BOUND_LOCALLY = frozenset(["dso_local", "internal", "private", "hidden", "protected"])
_KINDS = ("global", "constant", "alias", "ifunc")
_ALIGNMENT = re.compile(r", align (\d+)(?:, ![-\w.]+ !\d+)*(?: #\d+)?$")
_ATTACHMENTS = re.compile(r", ![-\w.]+ !\d+(?:, ![-\w.]+ !\d+)*(?=(?: #\d+)?$)")
_BLOCK_ADDRESS = re.compile(r'blockaddress\(@("[^"]*"|[^,]+), %("[^"]*"|[^)]+)\)')


class Definition:
    """The parsed line of a global variable or alias. A table may be huge, so its value waits until it is asked for."""

    def __init__(self, reader: TokenReader, text: str) -> None:
        reader.start(text)
        keywords = []
        while reader.peek() not in _KINDS:
            keywords.append(reader.take())
            if reader.peek() == "(":
                keywords[-1] += f"({reader.bracketed()})"
        #: Linkage, `thread_local` and the like.
        self.keywords = tuple(keywords)
        #: `global`, `constant`, `alias` or `ifunc`.
        self.kind = reader.take()
        self.value_type = reader.type()
        if self.kind in ("alias", "ifunc") and reader.peek() == "(":
            self.value_type = reader.signature(self.value_type)
        self._reader, self._rest = reader, (reader.tokens, reader.at)
        tail = text[text.rfind('"') + 1 :]
        alignment, attachments = _ALIGNMENT.search(tail), _ATTACHMENTS.search(tail)
        self.align = int(alignment[1]) if alignment else 0
        self.metadata = parse_attachments(attachments[0] if attachments else "")

    @property
    def is_declaration(self) -> bool:
        return self.kind in ("global", "constant") and ("external" in self.keywords or "extern_weak" in self.keywords)

    @cached_property
    def initializer(self) -> Constant | None:
        """For an alias, what it stands for. None when the variable is defined elsewhere."""
        if self.is_declaration:
            return None
        reader = self._reader
        reader.tokens, reader.at = self._rest
        if self.kind in ("alias", "ifunc"):
            return reader.typed_constant() if reader.at_type() else reader.constant(PTR)
        return reader.constant(self.value_type)


@dataclass(eq=False)
class Variable:
    """A global variable or an alias. It prints as `text`, so to change one, replace it."""

    module: Module = field(repr=False)
    name: str
    #: What follows `@name = `.
    text: str

    @property
    def symbol(self) -> Symbol:
        return Symbol(PTR, self.name)

    @property
    def is_local(self) -> bool:
        """No other module can name it."""
        return self.text.startswith(("internal ", "private "))

    @property
    def is_interposable(self) -> bool:
        """The linker or loader may replace this definition, or its initial value, by another."""
        keywords = self.definition.keywords
        return "externally_initialized" in keywords or self.module.is_interposable(keywords)

    @property
    def known_contents(self) -> Constant | None:
        """The initializer of a constant that nothing can replace."""
        return self.definition.initializer if self.definition.kind == "constant" and not self.is_interposable else None

    @cached_property
    def definition(self) -> Definition:
        return Definition(self.module.reader, self.text)


class Module:
    """One translation unit. `str(module)` is its text, in which all that was not edited stands as it was read."""

    def __init__(self) -> None:
        #: The lines that come before the globals: source file name, target, assembly, types and comdats.
        self.preamble: list[str] = []
        #: From `%name` to the text of its body.
        self.type_definitions: dict[str, str] = {}
        self.variables: dict[str, Variable] = {}
        self.functions: dict[str, Function] = {}
        #: From `#0` to the text between its braces.
        self.attribute_groups: dict[str, str] = {}
        self.metadata = MetadataTable("")
        #: Top-level `uselistorder` lines, and the functions that they describe.
        self.use_list_orders: list[str] = []
        self.as_read: list[Function] = []
        self.reader = TokenReader(self.type_definitions)
        self._lazy_bodies: dict[Function, LazyBody] = {}

    def __str__(self) -> str:
        return _print_module(self)

    def definitions(self) -> Iterator[Function]:
        return (function for function in list(self.functions.values()) if function.is_definition)

    def is_interposable(self, keywords: Collection[str]) -> bool:
        """LLVM's `GlobalValue::isInterposable`, for a symbol of this module with that linkage and visibility."""
        if not _INTERPOSABLE_LINKAGES.isdisjoint(keywords):
            return True
        return _BOUND_LOCALLY.isdisjoint(keywords) and self._has_semantic_interposition

    @cached_property
    def _has_semantic_interposition(self) -> bool:
        return any(self.metadata.definitions.mentioning('!"SemanticInterposition", i32 1}'))

    def _preamble_string(self, key: str) -> str:
        lines = (line for line in self.preamble if line.startswith(f"{key} = "))
        return unquote(next(lines, '= ""').partition("= ")[2])

    @cached_property
    def source_filename(self) -> str:
        return self._preamble_string("source_filename")

    @cached_property
    def file(self) -> str:
        """Where code without debug information is said to be. Whoever reads an IR file puts its path here."""
        return self.source_filename

    @cached_property
    def triple(self) -> str:
        return self._preamble_string("target triple")

    @cached_property
    def layout(self) -> DataLayout:
        return DataLayout(self._preamble_string("target datalayout"))

    @cached_property
    def groups(self) -> dict[str, Attributes]:
        return {name: Attributes.parse(text) for name, text in self.attribute_groups.items()}

    @cached_property
    def address_taken_labels(self) -> frozenset[tuple[str, str]]:
        """The function and label of each `blockaddress`."""
        texts = [variable.text for variable in self.variables.values()] + [f.text or "" for f in self.as_read]
        texts += [
            str(operand) for f in self.as_read if not f.text for operand in f.users() if isinstance(operand, Constant)
        ]
        found = (match for text in texts if "blockaddress(" in text for match in _BLOCK_ADDRESS.finditer(text))
        return frozenset((unquote(match[1]), unquote(match[2])) for match in found)

    def parse_type(self, text: str) -> Type:
        """The type that `text` spells, such as the argument of a `byval` attribute."""
        self.reader.start(text)
        return self.reader.type()

    def parse_constant(self, text: str) -> Constant:
        """The constant that `text` spells with its type, such as `i32 7` in a metadata node."""
        self.reader.start(text)
        return self.reader.typed_constant()

    def parse_body(self, function: Function) -> list[Block]:
        with no_collection():
            if function in self._lazy_bodies:
                return self._lazy_bodies.pop(function).read_all()
            return BodyParser(function, self._lines).parse(_body_text(function))

    @cached_property
    def _lines(self) -> LineReader:
        return LineReader(InstructionParser(self.reader, self.groups, self.type_definitions))

    def lazy_body(self, function: Function) -> LazyBody:
        """Of a definition whose `blocks` nobody has asked for yet. They will be the same objects."""
        if function not in self._lazy_bodies:
            self._lazy_bodies[function] = LazyBody(BodyParser(function, self._lines), _body_text(function))
        return self._lazy_bodies[function]

    def replace(self, function: Function) -> None:
        """Put `function` in the place of the one with its name, or at the end."""
        self.functions[function.name] = function

    def declare(self, name: str, signature: FunctionType, attributes: Attributes = NO_ATTRIBUTES) -> Function:
        """The function called `name`, declared now if the module lacks it."""
        if name not in self.functions:
            arguments = [Argument(type, "") for type in signature.parameters]
            self.replace(Function(self, name, signature.result, arguments, signature.variadic, attributes=attributes))
        return self.functions[name]

    def add_variable(self, name: str, text: str) -> Variable:
        """A new global, from the text that follows `@name = `. The name gets a suffix if it is taken."""
        unique, count = name, 0
        while unique in self.variables or unique in self.functions:
            count += 1
            unique = f"{name}.{count}"
        variable = self.variables[unique] = Variable(self, unique, text)
        return variable

    def add_attribute_group(self, text: str) -> str:
        """Define a new group, from the text between its braces, and give its name."""
        name = f"#{max((int(name[1:]) for name in self.attribute_groups), default=-1) + 1}"
        self.attribute_groups[name] = text
        self.groups[name] = Attributes.parse(text)
        return name

    def __repr__(self) -> str:
        return f"<module {quote(self.source_filename)}>"


def _print_module(module: Module) -> str:
    moved_labels: dict[str, str] = {}
    functions = []
    for function in module.functions.values():
        if function.text is None:
            printer = FunctionPrinter(function)
            functions.append(printer.function())
            moved_labels |= printer.moved_labels()
        else:
            functions.append(function.text)
    # An order for the uses of a global is invalid once one use has come or gone.
    untouched = list(module.functions.values()) == module.as_read and all(f.text for f in module.as_read)
    sections = [
        module.preamble,
        [f"@{quote(variable.name)} = {variable.text}" for variable in module.variables.values()],
        *([function] for function in functions),
        module.use_list_orders if untouched else [],
        [f"attributes {name} = {{ {text} }}" for name, text in module.attribute_groups.items()],
        module.metadata.lines(),
    ]
    text = "\n".join([line for section in sections if section for line in (*section, "")])
    if moved_labels:
        text = re.sub("|".join(map(re.escape, moved_labels)), lambda match: moved_labels[match[0]], text)
    return text


def _body_text(function: Function) -> str:
    assert function.text is not None
    return function.text[function.text.index("\n") : -1]
