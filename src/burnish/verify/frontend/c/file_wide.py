"""Finds what GCC or the build may make another constant of than clang does, where any function may depend on it.

That is at file scope, and where the tree has no node for it: in an array's length, in `typeof` and in a designator.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

from burnish.toolchain.preprocessed_text import passages
from burnish.verify.frontend.c.gcc import FOLDED, has_free_alignment, has_narrow_long, other_types
from burnish.verify.frontend.c.line_numbers import FILE_MARK, may_be_file_name, uncertain_lines
from burnish.verify.frontend.c.syntax import FunctionSyntax, Node, Syntax, direct_callee
from burnish.verify.frontend.c.tokens import TOKEN, tokens

#: Up to the last of the joined strings, which is where the tree says that their literal ends.
_FILE_NAME = re.compile(FILE_MARK.encode() + rb'(?:\s*"(?:\\.|[^"\\\n])*")*')
#: In the dump, its name and type.
_ENUMERATOR = re.compile(rb'"EnumConstantDecl",(?s:.*?)"name": "([^"]+)",\s+"type": \{\s+"\w+": "([^"]*)')
_KEYWORDS = ("_Alignof", "alignof", "__alignof", "__alignof__", "__PRETTY_FUNCTION__")
_TYPE_TESTS = ("_Generic", "__builtin_types_compatible_p")
_ATOMIC = re.compile(rb"_Atomic\(([^()]*(?:\(\*)?)")
_NUMBER = rb"(char|short|int|long|(un)?signed|float|double|u?int(\d+|max|ptr)_t|size_t)\b"
_SPELLED_ATOMIC = re.compile(rb"(sizeof|lignof_*|typeof\w*|lignas)\s*\([^()]*\b_Atomic\b(?![\s(]*%s)" % _NUMBER)
#: The ABI fixes the alignment of these.
_PLAIN_ALIGNMENT = re.compile(rb"\w*lignof_*\s*\(((%s\s*)+|max_align_t|[\w ]+\*)\)" % _NUMBER)
_MAX_ALIGN = re.compile(rb"typedef struct \{[^{}]*\} max_align_t;")
#: Under a bare `-fpack-struct`, GCC obeys a member's alignment and clang does not. With the pragma it is the reverse.
_ALIGNING = re.compile(rb"\b(_*aligned_*|_Alignas|alignas|max_align_t|pragma\s+pack)\b")
_MICROSOFTS_LAYOUT = re.compile(r"-mms-bitfields|target[= ]\S*(mingw|windows)")
#: Attributes, of which one is called so.
_NAMING = rb"\s*__attr[^;{]*[(,]\s*_*(%s)_*\s*[(),]"
#: Where the compilers read an attribute differently.
_ATTRIBUTED = {
    "an enumeration with an attribute": rb"\benum\b([^;{]*\{[^;}]*\})?" + _NAMING % b"aligned|mode",
    "a tag with an attribute and no members": rb"\b(struct|union)\s+__attribute_*\s*\(\([^;{]*;",
    "a pointer with an alignment": rb"\*" + _NAMING % b"aligned",
}
#: In the build the compiler proper gets it too. It does not here, where the preprocessor runs apart.
_PREPROCESSORS_FLAG = re.compile(r"(-Wp,(\S*,)?|-Xpreprocessor )-(f(?!openmp)|m|std)\S*")
#: Through these an initialiser only keeps a string.
_KEEPING = ("VarDecl", "InitListExpr", "ImplicitCastExpr", "CStyleCastExpr", "ParenExpr")


def file_wide_differences(unit: Syntax, command: str) -> Iterator[str]:
    dumps = [each.dump for own in unit.declarations.values() for each in own]
    if flag := _PREPROCESSORS_FLAG.search(command):
        yield f"`{flag[0]}`"
    yield from (f"the layout that GCC gives to {what}" for what in _layouts(unit, dumps, command))
    for offset in uncertain_lines(unit, slice(0, None)):
        if not any(span.start <= offset < span.stop for span in unit.spans.values()):
            yield "the `__LINE__` that GCC gives to a macro's call of several lines"
    yield from _constants(unit, dumps)


def _constants(unit: Syntax, dumps: Sequence[bytes]) -> Iterator[str]:
    suspects = dict(_suspects(unit, dumps))
    unseen = {offset: what for offset, what in suspects.items() if what}
    bodies = set(unit.functions.dumps.values())
    for dump in dumps if suspects else ():
        seen = suspects.keys() & map(int, re.findall(rb'"offset": (\d+)', dump))
        for offset in seen:
            unseen.pop(offset, None)
        if seen and dump not in bodies and (declaration := unit.parse(dump)).kind != "StaticAssertDecl":
            yield from _in_declaration(unit, FunctionSyntax(declaration))
    yield from (f"`{what}` in a type or a designator" for what in unseen.values())


def _layouts(unit: Syntax, dumps: Sequence[bytes], command: str) -> Iterator[str]:
    text, packings = unit.source(slice(None)), set(re.findall(r" -fpack-struct(=?)", command))
    if len(packings) > 1 or ("" in packings and _ALIGNING.search(_MAX_ALIGN.sub(b"", text))):
        yield "a stated alignment under `-fpack-struct`"
    if "=" in packings and 0 in unit.bit_fields.values():
        yield "a bit-field of no width under `-fpack-struct`"
    if _MICROSOFTS_LAYOUT.search(command) and not unit.packed_members.isdisjoint(unit.bit_fields):
        yield "a packed bit-field of Microsoft's"
    yield from (what for what, pattern in _ATTRIBUTED.items() if re.search(pattern, text))
    if b"#pragma pack" in text and _packs_in_braces(tokens(text)):
        yield "a `#pragma pack` in braces"
    aligned = [name for name, own in unit.declarations.items() if any(b"AlignedAttr" in each.dump for each in own)]
    if any(re.search(rb"\b%s(\s+\w+)?\s*:" % name.encode(), text) for name in filter(unit.is_typedef, aligned)):
        yield "a bit-field of an aligned type"
    # Clang pads one to a power of two.
    atomics = {type.decode() for dump in dumps for type in _ATOMIC.findall(dump)}
    if _SPELLED_ATOMIC.search(text) or not all(map(unit.is_scalar, atomics)):
        yield "an atomic struct or union"


def _packs_in_braces(words: Sequence[bytes]) -> bool:
    depths = accumulate((word == b"{") - (word == b"}") for word in words)
    return any(depth and pair == (b"pragma", b"pack") for depth, pair in zip(depths, pairwise(words), strict=False))


def _suspects(unit: Syntax, dumps: Sequence[bytes]) -> Iterator[tuple[int, str | None]]:
    """The offset of each token that may give such a constant, and its name unless the tree may safely lack it."""
    enumerators = {name for dump in dumps for name, type in _ENUMERATOR.findall(dump) if type != b"int"}
    arrays = [name for name in unit.holding(FILE_MARK) if "char[" in unit.parsed(name)[-1].type]
    words = [*_KEYWORDS, *_TYPE_TESTS * has_narrow_long(unit), *arrays, *(name.decode() for name in enumerators)]
    suspect = re.compile("|".join([*map(re.escape, words), FOLDED.pattern]).encode())
    for passage in passages(unit.source(slice(None))):
        text = passage.text
        for name in _FILE_NAME.finditer(text):
            *_, last = TOKEN.finditer(text, *name.span())
            yield passage.start + last.start(), "__FILE__"
        for token in TOKEN.finditer(text) if suspect.search(text) else ():
            if suspect.fullmatch(word := token[0]):
                is_length = word in enumerators and text.startswith(b"[%s]" % word, token.start() - 1)
                is_safe = passage.is_system or is_length or _PLAIN_ALIGNMENT.match(text, token.start())
                yield passage.start + token.start(), None if is_safe else word.decode()


def _in_declaration(unit: Syntax, declaration: FunctionSyntax) -> Iterator[str]:
    yield from other_types(unit, declaration)
    for node in declaration.nodes:
        is_folded = node.kind == "CallExpr" and FOLDED.fullmatch(direct_callee(node) or "")
        if is_folded or has_free_alignment(unit, node):
            yield f"the value that GCC gives to `{unit.text(node)}`"
        elif may_be_file_name(unit, node) and not _is_only_kept(declaration, node):
            yield "the name by which the build knows the file"


def _is_only_kept(declaration: FunctionSyntax, node: Node) -> bool:
    return all(each is node or each.kind in _KEEPING for each in declaration.enclosing(node))
