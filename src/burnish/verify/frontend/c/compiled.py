"""Compiles a C file to unoptimised IR and a syntax tree, and finds the hazards of each of its functions on demand."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from subprocess import CompletedProcess
from tempfile import TemporaryDirectory

from burnish.inputs import Unit
from burnish.ir.debuginfo import function_position
from burnish.ir.model import Function
from burnish.ir.names import escape
from burnish.ir.parser import parse_module
from burnish.toolchain.preprocessed_text import passages
from burnish.verify.frontend.c.checks import READ_CHECK, check_name
from burnish.verify.frontend.c.hazards import Hazard, Hazards
from burnish.verify.frontend.c.ir_hazards import (
    chosen_arrays,
    missing_results,
    punned_types,
    shapeless_variables,
    unrelated_pointers,
    uses_after_free,
)
from burnish.verify.frontend.c.lifetimes import unscoped_variable
from burnish.verify.frontend.c.line_numbers import MARK, without_logged_lines
from burnish.verify.frontend.c.lowering import Variables
from burnish.verify.frontend.c.padding import stores_with_padding
from burnish.verify.frontend.c.preprocess import clang, preprocessed
from burnish.verify.frontend.c.prototypes import Demands
from burnish.verify.frontend.c.syntax import Syntax
from burnish.verify.frontend.c.tokens import tokens

#: The text has been preprocessed under the user's flags alone, so these change no macro. At -O1 clang writes TBAA.
_CODE_GENERATION = ["-O1", "-disable-llvm-passes", "-disable-lifetime-markers", "-fsanitize=shift-base"]
_CODE_GENERATION += ["-fsanitize-trap=shift-base", "-fexperimental-assignment-tracking=disabled"]
#: Of undefined behaviour in constants and types, of which the IR keeps nothing.
_WARNINGS = ["integer-overflow", "shift-overflow", "shift-sign-overflow", "shift-negative-value", "array-bounds"]
_WARNINGS += ["cast-function-type-strict", "null-pointer-arithmetic", "format", "return-type"]
_WARNING = re.compile(r"^(.*):(\d+):\d+: warning: (.*) \[-W.*\]$", re.MULTILINE)
_UNRELATED = Hazard("unrelated", "it orders or subtracts pointers that may point into different objects")
_CHOSEN = Hazard("chosen", "an index is not checked against the inner array that a condition chooses")
_UNWRITTEN = Hazard("unwritten", "C does not fix the order of a call and a read of a variable that may be unwritten")
_MISSING = Hazard("missing", "a function may end without giving its result")
_FREED = Hazard("freed", "it uses the value of a pointer that it has freed")
_PADDING = Hazard("padding", "it initialises or assigns a struct or union, which leaves the padding unspecified")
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
            self.preprocessed = without_logged_lines(self._tree)
            self._tree.respell(self.preprocessed)
        cc1 = [word for flag in _CODE_GENERATION for word in ("-Xclang", flag)]
        flags = ["-g", "-fdebug-compilation-dir=.", "-fno-discard-value-names", "-S", "-emit-llvm", "-o", "-"]
        result = self._clang(*cc1, *flags, *(f"-W{warning}" for warning in _WARNINGS))
        directory = "" if unit.directory is None else escape(bytes(unit.directory))
        self.ir = result.stdout.decode(errors="replace").replace(', directory: "."', f', directory: "{directory}"')
        self.module = parse_module(self.ir)
        self._warnings = _WARNING.findall(result.stderr.decode(errors="replace"))
        self._hazards: Hazards | None = None

    def _clang(self, *flags: str) -> CompletedProcess[bytes]:
        with TemporaryDirectory() as folder:
            file = Path(folder) / "unit.i"
            # The check of shifts is a sanitiser's. The same length keeps every offset.
            file.write_bytes(re.sub(rb'no_sanitize(?=_*\s*\(\s*")', b"no_sanitise", self.preprocessed))
            return clang(self.unit, "-undef", *flags, str(file))

    @cached_property
    def _tree(self) -> Syntax:
        return Syntax(self.preprocessed, self._clang("-fsyntax-only", "-Xclang", "-ast-dump=json").stdout)

    @cached_property
    def syntax(self) -> Syntax:
        # Under -fno-strict-aliasing clang writes no tags.
        self._tree.has_strict_aliasing &= "!tbaa" in self.ir
        return self._tree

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

    @property
    def exported(self) -> list[str]:
        variables = (each for each in self.module.variables.values() if not each.definition.is_declaration)
        return [each.name for side in (self.module.definitions(), variables) for each in side if not each.is_local]

    def inherited_inline(self, sources: Collection["Compiled"]) -> Iterator[str]:
        """Its functions that are only `inline`, and whose bodies are a system header's or one of the sources'."""
        for name in (name for name in self.c_names if "available_externally" in self.module.functions[name].keywords):
            own = self.c_names[name]
            texts = (each.syntax.source(each.syntax.spans[own]) for each in sources if own in each.syntax.spans)
            above = list(passages(self.preprocessed[: self.syntax.spans[own].start]))
            if (above and above[-1].is_system) or tokens(self.syntax.source(self.syntax.spans[own])) in map(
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

    def hazards(self, name: str, lowered: Function, constants: Collection[str]) -> Counter[Hazard]:
        """Of one function alone. No write can change the variables named in `constants`."""
        self._hazards = self._hazards or Hazards(self.syntax, constants, shapeless_variables(self.module))
        found = self._hazards.of(self.c_names[name])
        found[_UNRELATED] += unrelated_pointers(lowered)
        if any(check_name(call) == READ_CHECK for call in lowered.having(("call",))):
            found[_UNWRITTEN] += self._hazards.unordered_reads_of_locals(self.c_names[name])
        found[_CHOSEN] += chosen_arrays(lowered)
        found[_MISSING] += missing_results(lowered)
        found[_FREED] += uses_after_free(lowered)
        found[_PADDING] += stores_with_padding(self.module.functions[name], self.syntax.functions[self.c_names[name]])
        # Promotion takes some accesses away, and shows which variable others reach.
        for declared, type in punned_types(self.module.functions[name]) | punned_types(lowered):
            reason = f"a variable of type `{declared}` is accessed as `{type}`"
            found[Hazard(re.sub(r"%[\w.]+|\d+ x", "", reason), reason)] += 1
        found.update(Hazard(text, f"line {line} may be undefined: {text}") for line, text in self._warned(name))
        if variable := unscoped_variable(self.module.functions[name], self.variables(name).address_taken):
            found[Hazard(self.digest(name), f"{name} has changed, and the lifetime of {variable} is not known")] = 1
        return found

    def _warned(self, name: str) -> list[tuple[str, str]]:
        """A warning belongs to the last function that starts above it."""
        starts = [(function_position(each), each.name) for each in self.module.definitions()] if self._warnings else []
        found = []
        for file, line, message in self._warnings:
            above = [
                (at.line, each) for at, each in starts if at.line <= int(line) and Path(at.file).name == Path(file).name
            ]
            found += [(line, message) for start, each in above if start == max(above)[0] and each == name]
        return found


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
