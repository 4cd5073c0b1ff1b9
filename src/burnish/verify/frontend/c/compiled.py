"""Compiles a C file to unoptimised IR and a syntax tree, and finds the hazards of each of its functions on demand."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from hashlib import sha256
from itertools import pairwise
from pathlib import Path
from subprocess import CompletedProcess
from tempfile import TemporaryDirectory

from burnish.inputs import Unit
from burnish.ir.graph import reachable
from burnish.ir.model import Function
from burnish.ir.names import escape
from burnish.ir.parser import parse_module
from burnish.ir.types import VOID
from burnish.toolchain.compile_commands import is_lost_on_clang
from burnish.toolchain.preprocessed_text import only_line_markers, passages
from burnish.verify.frontend.c.aliasing import typed_accesses
from burnish.verify.frontend.c.checks import READ_CHECK, check_name
from burnish.verify.frontend.c.file_wide import file_wide_differences
from burnish.verify.frontend.c.hazards import Hazard
from burnish.verify.frontend.c.lifetimes import LITERAL, unscoped_variable
from burnish.verify.frontend.c.line_numbers import MARK, without_logged_lines
from burnish.verify.frontend.c.lowering import Variables
from burnish.verify.frontend.c.marks import Marks
from burnish.verify.frontend.c.ordering import Ordering
from burnish.verify.frontend.c.padding import stores_with_padding
from burnish.verify.frontend.c.preprocess import clang, preprocessed
from burnish.verify.frontend.c.prototypes import Demands
from burnish.verify.frontend.c.rules import Rules
from burnish.verify.frontend.c.syntax import PROBE, Syntax
from burnish.verify.frontend.c.tokens import tokens
from burnish.verify.frontend.c.understood import WARNINGS, foreign_text
from burnish.verify.frontend.c.unset import checked_reads

#: The text has been preprocessed under the user's flags alone, so these change no macro. At -O1 clang writes TBAA.
_CODE_GENERATION = ["-O1", "-disable-llvm-passes", "-disable-lifetime-markers", "-fsanitize=shift-base"]
_CODE_GENERATION += ["-fsanitize-trap=shift-base", "-fexperimental-assignment-tracking=disabled"]
_DIAGNOSTIC_PRAGMA = re.compile(rb"^#pragma (GCC|clang) diagnostic.*", re.MULTILINE)
#: Debug information has no larger column.
_WIDEST = 65_535
#: What lowering calls, as LLVM declares it.
_MARKER = "(ptr captures(none)) nocallback nofree nosync nounwind willreturn memory(argmem: readwrite)"
_INTRINSICS = {
    "llvm.assume": "(i1 noundef) nocallback nofree nosync nounwind willreturn memory(inaccessiblemem: write)",
    "llvm.lifetime.start.p0": _MARKER,
    "llvm.lifetime.end.p0": _MARKER,
}


class Compiled:
    def __init__(self, unit: Unit, text: bytes | None = None) -> None:
        """`text` is the preprocessed file."""
        self.unit, self.preprocessed = unit, preprocessed(unit) if text is None else text
        if MARK in self.preprocessed:
            marked, self.preprocessed = self.preprocessed, without_logged_lines(self._tree)
            self._tree.respell(self.preprocessed)
            # The type of a string has its length.
            if b"*/" + MARK in marked:
                del self._tree
        cc1 = [word for flag in _CODE_GENERATION for word in ("-Xclang", flag)]
        flags = ["-g", "-gcolumn-info", "-fdebug-compilation-dir=.", "-fno-discard-value-names", "-S", "-emit-llvm"]
        result = self._clang(self.preprocessed, *cc1, *flags, "-o", "-").stdout
        directory = "" if unit.directory is None else escape(bytes(unit.directory))
        self.ir = result.decode(errors="replace").replace(', directory: "."', f', directory: "{directory}"')
        self.module = parse_module(self.ir)
        # Under -fno-strict-aliasing clang writes none.
        self._has_tags = "!tbaa" in self.ir or "-fno-strict-aliasing" not in unit.clang_command()
        self._ordering = cache(lambda constants: Ordering(self.syntax, constants))
        self._may_lack_result = cache(self._lacks_result)

    def _clang(self, text: bytes, *flags: str) -> CompletedProcess[bytes]:
        with TemporaryDirectory() as folder:
            file = Path(folder) / "unit.i"
            # The check of shifts is a sanitiser's. The same length keeps every offset.
            file.write_bytes(re.sub(rb'no_sanitize(?=_*\s*\(\s*")', b"no_sanitise", text))
            return clang(self.unit, "-undef", *flags, str(file))

    @cached_property
    def _tree(self) -> Syntax:
        text = _DIAGNOSTIC_PRAGMA.sub(lambda found: b" " * len(found[0]), self.preprocessed) + PROBE
        done = self._clang(text, *(f"-W{each}" for each in WARNINGS), "-fsyntax-only", "-Xclang", "-ast-dump=json")
        tree = Syntax(self.preprocessed, done.stdout)
        tree.warnings.update(re.findall(r": warning: (.*) \[-W", done.stderr.decode(errors="replace")))
        return tree

    @cached_property
    def syntax(self) -> Syntax:
        self._tree.has_strict_aliasing &= self._has_tags
        # GCC computes on the x87 unless it is told otherwise, even where clang does not.
        is_x86, is_32_bit = (bool(re.search(f'target triple = "{each}-', self.ir)) for each in ("x86_64", "i.86"))
        lacks_sse = bool(re.search(r'"target-features"="[^"]*-sse2\b', self.ir))
        uses_sse = "-mfpmath=sse" in self.unit.clang_command()
        self._tree.has_excess_precision = ((is_x86 or is_32_bit) and lacks_sse) or (is_32_bit and not uses_sse)
        return self._tree

    @cached_property
    def foreign(self) -> str | None:
        """What is not understood, and may bear on any function: a flag, a constant, an attribute or a pragma."""
        if flag := next(filter(is_lost_on_clang, self.unit.cflags), None):
            return f"`{flag}`"
        if difference := next(file_wide_differences(self.syntax, " ".join(self.unit.clang_command())), None):
            return difference
        text = bytearray(self.preprocessed)
        for span in self.syntax.spans.values():
            text[span] = only_line_markers(self.preprocessed[span]).ljust(span.stop - span.start)
        return next(foreign_text(b"".join(each.text for each in passages(bytes(text)) if not each.is_system)), None)

    @cached_property
    def demands(self) -> Demands:
        return Demands(self.syntax)

    @cached_property
    def c_names(self) -> dict[str, str]:
        """For each function, its name in C, which an `asm` label makes another."""
        names = {each.name: _c_name(each) for each in self.module.definitions()}
        return {name: c_name for name, c_name in names.items() if c_name in self.syntax.functions}

    @cached_property
    def declarations(self) -> list[bytes]:
        """The tokens that lie outside the functions."""
        ends = sorted(end for span in self.syntax.spans.values() for end in (span.start, span.stop))
        gaps = zip([0, *ends[1::2]], [*ends[::2], None], strict=True)
        return tokens(b" ".join(self.preprocessed[start:end] for start, end in gaps))

    @cached_property
    def names_in_unused_code(self) -> set[str]:
        """The words of its own functions that clang has left out, and that other macros may bring into use."""
        unused = self.syntax.spans.keys() - set(self.c_names.values())
        own = (self.syntax.spans[name] for name in unused if not self.syntax.is_in_system_header(name))
        return {word.decode() for span in own for word in re.findall(rb"\w+", self.syntax.source(span))}

    @property
    def exported(self) -> list[str]:
        variables = (each for each in self.module.variables.values() if not each.definition.is_declaration)
        return [each.name for side in (self.module.definitions(), variables) for each in side if not each.is_local]

    def inherited_inline(self, sources: Collection["Compiled"]) -> Iterator[str]:
        """Its functions that are only `inline`, and whose bodies are a system header's or one of the sources'."""
        for name in (name for name in self.c_names if "available_externally" in self.module.functions[name].keywords):
            own = self.c_names[name]
            texts = (each.syntax.source(each.syntax.spans[own]) for each in sources if own in each.syntax.spans)
            if self.syntax.is_in_system_header(own) or tokens(self.syntax.source(self.syntax.spans[own])) in map(
                tokens, texts
            ):
                yield name

    def is_in_header(self, name: str) -> bool:
        """Of a function, by its name in C."""
        above = list(passages(self.preprocessed[: self.syntax.spans[name].start]))
        return bool(above) and not above[-1].file.endswith(b".c")

    def keeping(self, names: Collection[str], text: bytes | None = None) -> "Compiled":
        """The file, or another text of it, with code for these functions even if nothing uses them."""
        table = "".join(f"(void (*)(void)){name}, " for name in sorted(names))
        return Compiled(
            self.unit, (text or self.preprocessed) + f"\nvoid (*burnish_kept[])(void) = {{{table}}};\n".encode()
        )

    def variables(self, name: str) -> Variables:
        return Variables.of(self.syntax.functions[self.c_names[name]])

    def digest(self, name: str) -> str:
        return sha256(b" ".join(tokens(self.syntax.source(self.syntax.spans[self.c_names[name]])))).hexdigest()

    def hazards(self, name: str, lowered: Function, constants: frozenset[str]) -> list[Hazard]:
        """Of one function alone. No write can change the variables named in `constants`."""
        syntax, own, function = self.syntax, self.c_names[name], self.module.functions[name]
        # The wrappers of the SIMD headers stand for operators.
        if "dbg" not in function.metadata and syntax.is_in_system_header(own):
            return []
        ordering, rules = self._ordering(constants), Rules(syntax, own, self._may_lack_result)
        found = [*ordering.hazards(own), *rules.hazards()]
        found += stores_with_padding(self.module, syntax, syntax.functions[own])
        found += checked_reads(syntax, syntax.functions[own])
        found += typed_accesses(syntax, syntax.functions[own]) if self._has_tags else ()
        if any(check_name(call) == READ_CHECK for call in lowered.having(("call",))):
            found += ordering.reads_beside_calls(own)
        variables = {*syntax.functions[own].address_taken, *syntax.functions[own].variables.values()}
        if variable := unscoped_variable(function, [each["name"] for each in variables]):
            found.append(rules.freezing(f"the lifetime of {variable} is not known"))
        lines = syntax.lines_of(own)
        ends = [offset for _, offset in lines] + [syntax.spans[own].stop]
        is_ambiguous = len(dict(lines).keys() - {0}) < len(lines)
        is_ambiguous |= any(end - start > _WIDEST for start, end in pairwise(ends))
        if (is_ambiguous or "dbg" not in function.metadata) and (found or syntax.functions[own].address_taken):
            return [*(replace(each, sites=()) for each in found), rules.freezing("its lines cannot be told apart")]
        return found

    def marks(self, name: str, hazards: Sequence[Hazard]) -> Marks:
        own, declared = self.c_names[name], dict[str, list[range]]()
        function = self.syntax.functions[own]
        for local in function.address_taken:
            spans = declared.setdefault(local["name"], [])
            # An initialiser that takes the variable's address may hand it on.
            inner = (each for each in function.addresses if local.span.start <= each.span.start < local.span.stop)
            if all(function.local_of(each.children[0]) is not local for each in inner):
                spans.append(range(local.span.start, local.span.stop))
        types = defaultdict[str, str](str)
        for local in sorted(function.address_taken, key=lambda each: each.span.start):
            types[local["name"]] += self.syntax.identity(local.type, function)
        literals = {each.type for each in function.nodes if each.kind == "CompoundLiteralExpr"}
        types[LITERAL] = " ".join(sorted(self.syntax.identity(each, function) for each in literals))
        return Marks(hazards, dict(self.syntax.lines_of(own)), declared, dict(types))

    def _lacks_result(self, own: str | None) -> bool:
        """Whether a path through the function, by its name in C, may give no value. Clang keeps that in `retval`.

        With no name, it is any that the file names other than to call it.
        """
        if own is None:
            taken = {each.decode() for each in re.findall(rb"\b\w+\b(?!\s*\()", self.preprocessed)}
            return any(map(self._may_lack_result, taken.intersection(self.c_names.values())))
        function = next((self.module.functions[name] for name, each in self.c_names.items() if each == own), None)
        if function is None:
            return False
        syntax = self.syntax.functions[own]
        is_void = re.match(r"void \((?!\*)", syntax.definition.type)
        if is_void or [each.kind for each in syntax.body.children[-1:]] == ["ReturnStmt"]:
            return False
        has_slot = any(each.name == "retval" for each in function.having(("alloca",)))
        if not has_slot:
            return function.result_type is VOID
        giving = {
            each.block for each in function.having(("store",)) if getattr(each.operands[1], "name", "") == "retval"
        }
        unset = reachable([function.entry], lambda block: () if block in giving else block.successors) - giving
        return any(block.terminator.opcode == "ret" for block in unset)


def _c_name(function: Function) -> str:
    node = function.metadata.get("dbg")
    return function.module.metadata[node].string("name") if node else function.name


def with_declarations(text: str) -> str:
    """With the functions that lowering and the kernel may come to call, so that neither need edit the module."""
    module = parse_module(text)
    added = [f"declare void @{name}{rest}" for name, rest in _INTRINSICS.items() if name not in module.functions]
    if "strlen" not in module.functions | module.variables:
        size = f"i{module.layout.pointer_bits()}"
        added.append(f"declare {size} @strlen(ptr noundef) nounwind willreturn memory(read)")
    end = found.start() if (found := re.search(r"^(attributes #|!)", text, re.MULTILINE)) else len(text)
    return text[:end] + "".join(f"{line}\n\n" for line in added) + text[end:]
