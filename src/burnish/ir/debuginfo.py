"""Source positions and source names, from debug metadata."""

import os
import re
from typing import NamedTuple

from burnish.errors import Position
from burnish.ir.cfg import Loop
from burnish.ir.metadata import MetadataTable
from burnish.ir.model import Function, Instruction
from burnish.ir.module import Module, Variable
from burnish.ir.values import Value

_RECORD = re.compile(r"#dbg_(value|declare|assign)\([^!]*\{\}, (!\d+), !DIExpression\(([^)]*)\)")


class SourceVariable(NamedTuple):
    name: str
    position: Position
    #: The node of its type, for those who need field names.
    type_node: str
    #: Whether the IR value is the variable's address, and not its value.
    is_address: bool


def function_position(function: Function) -> Position:
    if "dbg" in function.metadata:
        return node_position(function.module, function.metadata["dbg"])
    return Position(function.module.file)


def position(instruction: Instruction) -> Position:
    """Where the instruction came from; failing that its nearest neighbour in the block, or its function."""
    found = _own_position(instruction)
    if found:
        return found
    block = instruction.block.instructions
    index = block.index(instruction)
    neighbours = map(_own_position, [*block[index + 1 :], *reversed(block[:index])])
    return next(filter(None, neighbours), None) or function_position(instruction.block.function)


def loop_position(loop: Loop) -> Position:
    """The loop's keyword, which clang notes on the branch that closes it."""
    module = loop.header.function.module
    for latch in loop.latches:
        if node := latch.terminator.metadata.get("llvm.loop"):
            for item in module.metadata[node].items:
                if item in module.metadata and module.metadata[item].kind == "DILocation":
                    return node_position(module, item)
    closing = _own_position(loop.latches[0].terminator)
    return closing or position(loop.header.terminator)


def _own_position(instruction: Instruction) -> Position | None:
    if "dbg" not in instruction.metadata:
        return None
    found = node_position(instruction.block.function.module, instruction.metadata["dbg"])
    return found if found.line else None


def node_position(module: Module, name: str) -> Position:
    """The position of a location, a subprogram or a variable."""
    node = scope = module.metadata[name]
    while "file" not in scope.fields and scope.fields.get("scope", "null") != "null":
        scope = module.metadata[scope.fields["scope"]]
    file = _file_name(module.metadata, scope.fields["file"]) if "file" in scope.fields else module.source_filename
    return Position(file, node.number("line"), node.number("column"))


def _file_name(metadata: MetadataTable, name: str) -> str:
    """Relative when the compiler ran in the current directory, as its own messages are."""
    file, directory = metadata[name].string("filename"), metadata[name].string("directory")
    return file if directory in ("", os.getcwd()) else os.path.join(directory, file)  # noqa: PTH109, PTH118


def source_variables(function: Function) -> dict[Value, SourceVariable]:
    """For each argument or instruction that holds a whole source variable or its address, the first such variable."""
    variables: dict[Value, SourceVariable] = {}
    for instruction in function.instructions():
        for record in instruction.records:
            match = _RECORD.match(record.template)
            if match and match[3] in ("", "DW_OP_deref") and record.operands[0] not in variables:
                is_address = match[1] == "declare" or bool(match[3])
                variables[record.operands[0]] = _variable(function.module, match[2], is_address)
    return variables


def global_variable(variable: Variable) -> SourceVariable | None:
    module = variable.module
    node = variable.definition.metadata.get("dbg")
    return _variable(module, module.metadata[node].fields["var"], True) if node else None


def _variable(module: Module, name: str, is_address: bool) -> SourceVariable:
    node = module.metadata[name]
    return SourceVariable(node.string("name"), node_position(module, name), node.fields.get("type", ""), is_address)


def is_unsigned(module: Module, type_node: str) -> bool:
    """Whether a source type is an unsigned number, seen through typedefs, qualifiers and enumerations."""
    while type_node != "null":
        fields = module.metadata[type_node].fields
        if "encoding" in fields or fields.get("tag") in ("DW_TAG_pointer_type", "DW_TAG_array_type"):
            return "unsigned" in fields.get("encoding", "")
        type_node = fields.get("baseType", "null")
    return False
