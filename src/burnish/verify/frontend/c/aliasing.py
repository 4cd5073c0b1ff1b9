"""Finds the accesses to a variable that have a type which is no part of it (C11 6.5p7)."""

import re
from collections.abc import Iterator, Sequence

from burnish.ir.graph import reachable
from burnish.ir.model import Function, Instruction
from burnish.ir.tbaa import Tags
from burnish.ir.types import ArrayType, StructType, Type
from burnish.verify.frontend.c.checks import declared_type, underlying_object


def punned_accesses(function: Function) -> Iterator[tuple[Instruction, str]]:
    """Each with the two types, without their names and lengths."""
    tags = Tags(function.module.metadata)
    for access in function.having(("load", "store")):
        declared, tag = declared_type(function, underlying_object(access.operands[-1])), tags.of(access)
        type = access.type if access.opcode == "load" else access.operands[0].type
        if declared and tag and not tag.aliases_all and type not in reachable([declared], parts_of):
            yield access, re.sub(r"%[\w.]+|\d+ x ", "", f"`{declared}` is accessed as `{type}`")


def parts_of(type: Type) -> Sequence[Type]:
    return [type.element] if isinstance(type, ArrayType) else type.fields if isinstance(type, StructType) else ()
