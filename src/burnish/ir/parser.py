"""Splits LLVM's printed form into a Module. Function bodies, initialisers and metadata wait until they are used.

The input must be canonical, that is, printed by LLVM 22. Files from users go through LLVM first (see `inputs`).
"""

import re

from burnish.ir.attributes import NO_ATTRIBUTES
from burnish.ir.body_parser import parse_attachments
from burnish.ir.instruction_parser import read_convention
from burnish.ir.metadata import MetadataTable
from burnish.ir.model import Argument, Function
from burnish.ir.module import Module, Variable
from burnish.ir.names import unquote

_NAME = r'(?:"[^"]*"|[-\w$.]+)'
_GLOBAL = re.compile(rf"@({_NAME}) = (.*)")
_TYPE = re.compile(rf"(%{_NAME}) = type (.*)")
_GROUP = re.compile(r"attributes (#\d+) = \{ ?(.*?) ?\}$")
_HEADER = re.compile(
    r"(?:define|declare)(?P<leading>(?: ![-\w.]+ !\d+)*) "
    r'(?P<prototype>(?:"[^"]*"|[^"@])*@' + _NAME + r'\((?:"[^"]*"|[^"()]|\((?:"[^"]*"|[^"()]|\([^()]*\))*\))*\))'
    r"(?P<placement>(?: (?:local_)?unnamed_addr| addrspace\(\d+\))*)(?: (?P<group>#\d+))?"
    r"(?P<suffix>.*?)(?P<trailing>(?: ![-\w.]+ !\d+)*)(?: \{)?$"
)
_KEYWORDS = frozenset(
    ["private", "internal", "available_externally", "linkonce", "weak", "common", "appending", "extern_weak"]
    + ["linkonce_odr", "weak_odr", "external", "dso_local", "dso_preemptable", "default", "hidden", "protected"]
    + ["dllimport", "dllexport"]
)


def parse_module(text: str) -> Module:
    module = Module()
    functions = []
    at = 0
    while at < len(text) and text[at] != "!":
        closer = "\n}" if text.startswith("define ", at) else "\n"
        end = text.find(closer, at)
        end = len(text) if end < 0 else end + (len(closer) if closer == "\n}" else 0)
        entry = text[at:end]
        at = end + 1
        if entry.startswith(("define ", "declare ")):
            functions.append(entry)
        elif entry and entry[0] != ";":
            _read_line(module, entry)
    # A summary for link-time optimisation would be stale after any edit, and LLVM reads no metadata after one.
    summary = text.find("\n^0 = ", at)
    module.metadata = MetadataTable(text[at : summary if summary >= 0 else len(text) - text.endswith("\n")])
    # Headers name attribute groups, which come after them.
    module.as_read = [parse_function(module, entry) for entry in functions]
    module.functions = {function.name: function for function in module.as_read}
    return module


def _read_line(module: Module, line: str) -> None:
    if match := _GLOBAL.match(line):
        name = unquote(match[1])
        module.variables[name] = Variable(module, name, match[2])
    elif match := _GROUP.match(line):
        module.attribute_groups[match[1]] = match[2]
    elif line.startswith("uselistorder"):
        module.use_list_orders.append(line)
    else:
        module.preamble.append(line)
        if match := _TYPE.match(line):
            module.type_definitions[match[1]] = match[2]


def parse_function(module: Module, text: str) -> Function:
    """One definition or declaration, read against `module` but not added to it."""
    header = _HEADER.match(text, 0, end if (end := text.find("\n")) >= 0 else len(text))
    assert header is not None, text[:200]
    reader = module.reader
    reader.start(header["prototype"])
    keywords = []
    while reader.peek() in _KEYWORDS:
        keywords.append(reader.take())
    convention = read_convention(reader)
    result_attributes = reader.attributes()
    result_type = reader.type()
    name = unquote(reader.take()[1:])
    reader.accept("(")
    arguments = []
    while reader.peek() not in (")", "..."):
        type = reader.type()
        attributes = reader.attributes()
        named = text.startswith("define ")
        arguments.append(Argument(type, unquote(reader.take()[1:]) if named else "", attributes))
    return Function(
        module,
        name,
        result_type,
        arguments,
        variadic=reader.accept("..."),
        is_definition=text.startswith("define "),
        keywords=tuple(keywords),
        convention=convention,
        result_attributes=result_attributes,
        attributes=module.groups[header["group"]] if header["group"] else NO_ATTRIBUTES,
        placement=header["placement"].strip(),
        suffix=header["suffix"].strip(),
        metadata=parse_attachments(header["leading"] + header["trailing"]),
        text=text,
    )
