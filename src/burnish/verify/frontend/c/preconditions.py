"""Preconditions: finds each `BURNISH_ASSUME`, and gives both versions of a function those that either begins with.

The macro makes it undefined for its condition to be false. So the source assumes it, and the target must show it.
It must excuse no caller, so each function is judged in a file without the preconditions of the others.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from burnish.errors import InputError
from burnish.inputs import Unit
from burnish.verify.frontend.c.preprocess import ASSUMPTION, expanded
from burnish.verify.frontend.c.syntax import FunctionSyntax, Node, Syntax
from burnish.verify.frontend.c.tokens import tokens

#: The C library's functions that a condition may call.
_READERS = frozenset(["strlen", "strnlen", "strcmp", "strncmp", "memcmp", "memchr", "strchr", "__builtin_expect"])
_WRITES = ("CompoundAssignOperator", "StmtExpr", "AtomicExpr", "VAArgExpr")
_NOTHING = b"(void)0"
_NAME = re.compile(rb'"(?:\\.|[^"\\])*"|(?:\.|->)\s*\w+|\w+')


class Assumed(NamedTuple):
    """A precondition that is given from outside the code."""

    function: str
    condition: str

    @staticmethod
    def parse(text: str) -> "Assumed":
        function, _, condition = map(str.strip, text.partition(":"))
        if not function.isidentifier() or not condition:
            raise InputError(f"a precondition is written `FUNCTION: CONDITION`, not `{text}`")
        depths = [0, *accumulate((word == b"(") - (word == b")") for word in tokens(os.fsencode(condition)))]
        if min(depths) or depths[-1]:
            raise InputError(f"the brackets of the precondition `{condition}` do not match")
        return Assumed(function, " ".join(condition.split()))


@dataclass(frozen=True)
class Precondition:
    #: As the user wrote it.
    condition: str
    #: The preprocessed macro.
    code: bytes
    #: Whether it speaks of the function's inputs, before any statement has run.
    is_leading: bool = True
    #: Where its file has it.
    span: slice | None = field(default=None, compare=False)


def preconditions_of(syntax: Syntax, name: str) -> list[Precondition]:
    """Raises InputError for a condition with side effects, which a real build would not have."""
    if ASSUMPTION.encode() not in syntax.source(syntax.spans[name]):
        return []
    function, found = syntax.functions[name], []
    marks = {node: text for node in function.nodes if (text := _condition_marked_by(node))}
    first = set(_leading(function, marks))
    for node, condition in marks.items():
        parts = node.children[0].walk()
        if any(_has_effect(syntax, part) for part in parts):
            raise InputError(f"in {name}, the precondition `{condition}` may have side effects")
        locals = (function.local_of(part) for part in parts if part.kind == "DeclRefExpr")
        is_of_inputs = all(local is None or local.kind == "ParmVarDecl" for local in locals)
        found.append(Precondition(condition, syntax.source(node.span), node in first and is_of_inputs, node.span))
    return found


def leading(syntax: Syntax, name: str) -> list[Precondition]:
    return [each for each in preconditions_of(syntax, name) if each.is_leading]


def stated(unit: Unit, syntax: Syntax, assumed: Assumed, others: Sequence[Syntax]) -> Precondition:
    """It may call a parameter by its name in either version."""
    found = Precondition(assumed.condition, expanded(unit, f"BURNISH_ASSUME({assumed.condition})"))
    for other in others:
        found = with_names_of(found, other.functions[assumed.function], syntax.functions[assumed.function])
    return found


def _condition_marked_by(node: Node) -> str | None:
    for part in node.children[2].walk() if node.kind == "ConditionalOperator" else ():
        is_own = node.children[1].kind == "CallExpr" and node.children[2].kind == "ParenExpr"
        if is_own and part.kind == "StringLiteral" and part["value"].startswith(f'"{ASSUMPTION}'):
            return re.sub(r'\\(["\\])', r"\1", part["value"][1 + len(ASSUMPTION) : -1])
    return None


def _leading(function: FunctionSyntax, marks: Mapping[Node, str]) -> Iterator[Node]:
    for statement in function.body.children:
        while statement.kind == "ParenExpr":
            statement = statement.children[0]
        if statement in marks:
            yield statement
        elif statement.kind != "DeclStmt":
            return


def _has_effect(syntax: Syntax, node: Node) -> bool:
    if node.kind != "CallExpr":
        is_volatile = node["castKind"] == "LValueToRValue" and re.search(r"volatile[^*]*$", node.children[0].type)
        return bool(is_volatile) or node.kind in _WRITES or node["opcode"] in ("=", "++", "--")
    callees = [part["referencedDecl"]["name"] for part in node.children[0].walk() if part.kind == "DeclRefExpr"]
    name = callees[0] if callees else ""
    return name not in _READERS and {"PureAttr", "ConstAttr"}.isdisjoint(syntax.declared.get(name, ()))


def with_names_of(precondition: Precondition, origin: FunctionSyntax, other: FunctionSyntax) -> Precondition:
    """For the other version of a function, whose parameters may have been renamed."""
    before, after = ([(each["name"] or "").encode() for each in side.parameters] for side in (origin, other))
    renamed = zip(before, after, strict=True) if len(before) == len(after) else ()
    names = {old: new for old, new in renamed if old not in after}
    code = _NAME.sub(lambda match: names.get(match[0], match[0]), precondition.code)
    return Precondition(precondition.condition, code)


def removed(syntax: Syntax, kept: Collection[str]) -> bytes:
    """The preprocessed file, in which only the `kept` functions have preconditions. No line moves."""
    text = bytearray(syntax.source(slice(None)))
    spans = (each.span for name in syntax.spans if name not in kept for each in preconditions_of(syntax, name))
    for span in filter(None, spans):
        blank = re.sub(rb"(?m)^[^#\n].*", lambda line: b" " * len(line[0]), text[span])
        text[span] = blank.replace(b" " * len(_NOTHING), _NOTHING, 1)
    return bytes(text)


def inserted(syntax: Syntax, added: Mapping[str, Iterable[Precondition]]) -> bytes:
    """The preprocessed file, in which these functions begin with these preconditions. No line moves."""
    text = syntax.source(slice(None))
    for name in sorted(added, key=lambda name: -syntax.spans[name].start):
        start = syntax.functions[name].body.span.start + 1
        lines = (line for each in added[name] for line in (b"(" + each.code + b");").split(b"\n"))
        text = text[:start] + b" ".join(line for line in lines if not line.startswith(b"#")) + text[start:]
    return text
