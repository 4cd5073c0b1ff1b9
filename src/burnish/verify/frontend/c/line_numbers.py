"""Marks `__FILE__`, and gives `__LINE__` one value where it is only logged, so that moved lines are no difference."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

from burnish.semantics.libcalls import LIBRARY_FUNCTIONS
from burnish.verify.frontend.c.syntax import RENAMING, FunctionSyntax, Node, Syntax, bare
from burnish.verify.frontend.c.tokens import TOKEN, tokens
from burnish.verify.verdict import ANY_LINE

_ANY = str(ANY_LINE).encode()
#: White space that the preprocessor never leaves. It follows each number that `__LINE__` gave, and pads it to `_WIDTH`.
MARK, _WIDTH = b"\v", 12
#: What stands for `__FILE__` in the altered text. It shows in the error if a file includes itself by that name.
ANY_FILE = "__FILE__, which only the build knows"
#: These empty strings follow each string that `__FILE__` gave.
FILE_MARK = '"" "" ""'
_STRING = re.compile(rb"/\*([0-9a-f]+)\*/\v")
#: Of the C library, only these may be given a line. Any other can hand it back, or make it the exit status.
_LOGGERS = re.compile(r"(__)?[fd]?printf(_chk)?|f?puts|__assert_fail")
#: The kin of some others, which the table of library functions may lack.
_HANDS_BACK = re.compile(r"sn?printf|longjmp|[eE]xit$")
_RENAMING_PRAGMA = re.compile(rb"#pragma (weak|redefine_extname)")


def with_marked_lines(plain: bytes, altered: bytes) -> bytes:
    """Of a preprocessed file, and the same with `ANY_LINE` and `ANY_FILE`. Each token that differs gets a mark.

    A number keeps its value. A string takes the other, and a comment after it keeps its own.
    """
    lines = plain.split(b"\n"), altered.split(b"\n")
    if plain == altered or len(lines[0]) != len(lines[1]):
        return plain
    return b"\n".join(
        old if old == new or old.startswith(b"#") else _marked(old, new) for old, new in zip(*lines, strict=True)
    )


def _marked(plain: bytes, altered: bytes) -> bytes:
    others = TOKEN.findall(altered)
    return TOKEN.sub(partial(_marked_token, iter(others)), plain) if len(TOKEN.findall(plain)) == len(others) else plain


def _marked_token(others: Iterator[bytes], match: re.Match[bytes]) -> bytes:
    token, other = match[0], next(others)
    if _ANY in other and other.endswith(b'"'):
        return other if other == token else b"%s/*%s*/%s" % (other, token.hex().encode(), MARK)
    if ANY_FILE.encode() in other:
        return b"%s %s" % (token, FILE_MARK.encode())
    return token.ljust(_WIDTH, MARK) if other == _ANY and token != other and token.isdigit() else token


def may_be_file_name(syntax: Syntax, node: Node) -> bool:
    """Whether it is a string that `__FILE__` gave, or a variable at file scope that leads to one."""
    if node.kind == "DeclRefExpr":
        return node["referencedDecl"]["name"] in syntax.holding(FILE_MARK)
    return node.kind == "StringLiteral" and FILE_MARK in syntax.text(node)


def uncertain_lines(syntax: Syntax, span: slice) -> Iterator[int]:
    """The offset of each `__LINE__` that is computed with in a macro's call of several lines. Clang takes the last."""
    text = syntax.source(span)
    for token in TOKEN.finditer(text) if MARK in text else ():
        offset = span.start + token.start()
        if text.startswith(MARK, token.end()) and b"%d" % syntax.line_at(offset) not in re.findall(rb"\d+", token[0]):
            yield offset


def without_logged_lines(syntax: Syntax) -> bytes:
    """The file with no token moved. A number or string that the file computes with keeps its value."""
    original, flow = syntax.source(slice(None)), Flow(syntax)
    text = bytearray(original)
    marked = (name for name, span in syntax.spans.items() if MARK in original[span])
    for function in map(syntax.functions.__getitem__, marked):
        for literal in (node for node in function.nodes if node.kind == "IntegerLiteral"):
            span = slice(literal.span.start, literal.span.start + _WIDTH)
            if original[span].rstrip(MARK).isdigit() and MARK in original[span] and flow.is_logged(function, literal):
                text[span] = _ANY.ljust(_WIDTH)
    for kept in _STRING.finditer(original):
        start = original.rfind(b"\n", 0, kept.start()) + 1
        *_, string = TOKEN.finditer(original, start, kept.start())
        owners = (
            syntax.functions[name] for name, span in syntax.spans.items() if span.start < kept.start() < span.stop
        )
        literals = ((owner, node) for owner in owners for node in owner.nodes if node.kind == "StringLiteral")
        is_logged = any(
            node.span.start <= string.start() < node.span.stop and flow.is_logged(owner, node)
            for owner, node in literals
        )
        own = string[0] if is_logged else bytes.fromhex(kept[1].decode()) + MARK
        text[string.start() : kept.end()] = own.ljust(kept.end() - string.start())
    return bytes(text)


class Flow:
    def __init__(self, syntax: Syntax) -> None:
        self._syntax = syntax
        self._passed_on: dict[tuple[str, int], bool] = {}
        has_label = any(syntax.declared[name] & RENAMING for name in syntax.functions)
        has_label |= any(b'"AsmLabelAttr"' in dump for dump in syntax.functions.dumps.values())
        self._trusts_names = not has_label and not _RENAMING_PRAGMA.search(syntax.source(slice(None)))

    def is_logged(self, function: FunctionSyntax, value: Node) -> bool:
        """Whether it is discarded, or is all of an argument that goes unchanged to a function of another file."""
        for node in function.nodes:
            if node.kind == "CStyleCastExpr" and node["castKind"] == "ToVoid" and bare(node.children[0]) is value:
                return True
            if node.kind == "CallExpr" and value in (arguments := [bare(each) for each in node.children[1:]]):
                callee = self._callee(function, node)
                return callee is not None and self._passes_on(callee, arguments.index(value))
        return False

    def _callee(self, function: FunctionSyntax, call: Node) -> str | None:
        """If the call names a function that is declared at file scope alone, and as no other."""
        named = bare(call.children[0])["referencedDecl"]
        if named is None or named.kind != "FunctionDecl" or not self._trusts_names:
            return None
        name: str = named["name"]
        is_redeclared = any(node.kind == "FunctionDecl" and node["name"] == name for node in function.nodes)
        is_plain = name in self._syntax.declared and not self._syntax.declared[name] & RENAMING
        return name if is_plain and not is_redeclared else None

    def _passes_on(self, callee: str, number: int) -> bool:
        if callee not in self._syntax.functions:
            is_known = callee in LIBRARY_FUNCTIONS or "BuiltinAttr" in self._syntax.declared[callee]
            return bool(_LOGGERS.fullmatch(callee)) or not (is_known or _HANDS_BACK.search(callee))
        if (callee, number) not in self._passed_on:
            self._passed_on[callee, number] = False
            function = self._syntax.functions[callee]
            for parameter in function.parameters[number : number + 1]:
                uses = [node for node in function.nodes if node.kind == "DeclRefExpr"]
                own = [node for node in uses if function.local_of(node) is parameter]
                # The tree lacks the lengths of variable-length arrays, so the text may have no further mention.
                text = self._syntax.source(self._syntax.spans[callee])
                mentions = [
                    before for before, word in pairwise(tokens(text)) if word == (parameter["name"] or "").encode()
                ]
                is_whole = sum(before not in (b".", b"->") for before in mentions) <= len(own) + 1
                self._passed_on[callee, number] = is_whole and all(self.is_logged(function, node) for node in own)
        return self._passed_on[callee, number]
