"""Compiles a C file to the IR that the provers are given."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from tempfile import TemporaryDirectory
from typing import IO

from burnish.errors import InputError, Position
from burnish.files import read_bytes
from burnish.inputs import Form, Unit, read_text
from burnish.ir.debuginfo import function_position
from burnish.ir.edit import remove
from burnish.ir.graph import reachable
from burnish.ir.model import Argument, DebugRecord, Function, Instruction
from burnish.ir.names import escape
from burnish.ir.parser import parse_module
from burnish.ir.types import FloatType, IntType, PointerType
from burnish.ir.values import Value, zero
from burnish.toolchain.llvm import canonicalise
from burnish.verify.frontend.c import checks
from burnish.verify.frontend.c.hazards import Hazard, Hazards
from burnish.verify.frontend.c.lifetimes import declarations, mark_lifetimes, unscoped_variable
from burnish.verify.frontend.c.sroa import promote_locals
from burnish.verify.frontend.c.syntax import FunctionSyntax, Syntax

#: The text has been preprocessed under the user's flags alone, so these change no macro. At -O1 clang writes TBAA.
_CODE_GENERATION = ["-O1", "-disable-llvm-passes", "-disable-lifetime-markers", "-fsanitize=shift-base"]
_CODE_GENERATION += ["-fsanitize-trap=shift-base", "-fexperimental-assignment-tracking=disabled"]
#: Of undefined behaviour in constants and types, of which the IR keeps nothing.
_WARNINGS = ["integer-overflow", "shift-overflow", "shift-sign-overflow", "shift-negative-value", "array-bounds"]
_WARNINGS += ["cast-function-type-strict", "null-pointer-arithmetic"]
_WARNING = re.compile(r"^(.*):(\d+):\d+: warning: (.*) \[-W.*\]$", re.MULTILINE)
_UNRELATED = Hazard("unrelated", "it orders or subtracts pointers that may point into different objects")
_SCALARS = (IntType, FloatType, PointerType)


class Lowered:
    """Without `is_checked`, the IR has only the undefined behaviour that clang gives it."""

    def __init__(self, unit: Unit, is_checked: bool = True) -> None:
        text, self.syntax, warnings = _compile(unit)
        module = parse_module(text)
        #: For each function, its name in C, which an `asm` label makes another.
        self._c_names = {
            each.name: name for each in module.definitions() if (name := _c_name(each)) in self.syntax.functions
        }
        #: For each function, the hazards that its IR or clang's warnings show.
        self._hazards: dict[str, Counter[Hazard]] = defaultdict(Counter)
        for function in module.definitions():
            checks.flag_signed_shifts(function.edit())
            # Clang makes some functions itself, as for OpenMP.
            if not (source := self.syntax.functions.get(self._c_names.get(function.name, ""))):
                continue
            if variable := unscoped_variable(function, {node["name"] for node in source.address_taken}):
                reason = f"{function.name} has changed, and the lifetime of {variable} is not known"
                self._hazards[function.name][Hazard(self.syntax.text(source.definition), reason)] = 1
            _lower_function(function, source, is_checked)
            self._hazards[function.name][_UNRELATED] = checks.orders_unrelated_pointers(function)
        starts = [(function_position(each), each.name) for each in module.definitions()]
        for file, line, message in _WARNING.findall(warnings):
            above = [
                (at.line, name) for at, name in starts if at.line <= int(line) and Path(at.file).name == Path(file).name
            ]
            for name in (name for start, name in above if start == max(above)[0]):
                self._hazards[name][Hazard(message, f"line {line} may be undefined: {message}")] += 1
        self.text = canonicalise(str(module), str(unit.path))

    def hazards(self, constants: Collection[str]) -> dict[str, Counter[Hazard]]:
        """Of each function. No write can change the variables named in `constants`."""
        in_syntax = Hazards(self.syntax, constants)
        return {name: self._hazards[name] + in_syntax.of(c_name) for name, c_name in self._c_names.items()}


def _c_name(function: Function) -> str:
    node = function.metadata.get("dbg")
    return function.module.metadata[node].string("name") if node else function.name


def _compile(unit: Unit) -> tuple[str, Syntax, str]:
    """Its IR, its syntax tree and its warnings."""
    with TemporaryDirectory() as folder:
        file, log = Path(folder) / "unit.i", Path(folder) / "log"
        with _clang(unit, log, "-E", unit.operand) as output:
            file.write_bytes(preprocessed := output.read())
        cc1 = [word for flag in _CODE_GENERATION for word in ("-Xclang", flag)]
        flags = ["-g", "-fdebug-compilation-dir=.", "-fno-discard-value-names", "-S", "-emit-llvm", "-o", "-"]
        with _clang(unit, log, "-undef", *cc1, *flags, str(file)) as output:
            text = output.read().decode(errors="replace")
        flags = ["-fsyntax-only", "-Xclang", "-ast-dump=json", *(f"-W{warning}" for warning in _WARNINGS)]
        with _clang(unit, log, "-undef", *flags, str(file)) as output:
            syntax = Syntax(preprocessed, output)
        # Under -fno-strict-aliasing clang writes no tags.
        syntax.has_strict_aliasing &= "!tbaa" in text
        warnings = log.read_text(errors="replace")
    directory = "" if unit.directory is None else escape(bytes(unit.directory))
    return text.replace(', directory: "."', f', directory: "{directory}"'), syntax, warnings


@contextmanager
def _clang(unit: Unit, log: Path, *flags: str) -> Iterator[IO[bytes]]:
    command = [word for word in unit.clang_command() if not word.startswith("-Werror") and word != "-w"]
    command += ["-Wno-everything", "-fno-color-diagnostics", "-fno-crash-diagnostics", *flags]
    with (
        log.open("wb") as errors,
        Popen(command, cwd=unit.directory, stdin=DEVNULL, stdout=PIPE, stderr=errors) as clang,
    ):
        assert clang.stdout is not None
        yield clang.stdout
    if clang.returncode or not read_bytes(unit.path).strip():
        # This names what is wrong with the file or the flags.
        read_text(unit, Form(users_level=True))
    if clang.returncode:
        raise InputError(f"clang failed: {log.read_text(errors='replace').strip()}", Position(str(unit.path)))


def _lower_function(function: Function, syntax: FunctionSyntax, is_checked: bool) -> None:
    has_labels = any(node.kind == "LabelStmt" for node in syntax.nodes)
    bare = {node["name"] for node in syntax.locals.values() if node.kind == "VarDecl" and not node["init"]}
    mark_lifetimes(function, bare if has_labels else ())
    registers = _registers(function, {node["name"] for node in syntax.address_taken})
    _name_parameters(function)
    _hide_positions_of_assertions(function)
    reads = checks.check_reads(function, registers) if is_checked else []
    indices: set[Instruction] = set()
    if is_checked:
        checks.check_indices(function, indices)
    checks.check_booleans(function, registers)
    promote_locals(function, registers)
    checks.drop_checks_of_written(function, reads)
    checks.freeze_characters(function)
    if is_checked:
        # Promotion has shown which pointers are arrays.
        checks.check_indices(function, indices)
        checks.check_operations(function)
    _remove_dead_code(function)


def _registers(function: Function, address_taken: set[str]) -> set[Value]:
    """The scalar variables whose address is never taken."""
    metadata, declared = function.module.metadata, declarations(function)
    scalars = (each for each in function.having(("alloca",)) if isinstance(each.element_type, _SCALARS))
    named = (each for each in scalars if each in declared and not each.operands)
    return {each for each in named if metadata[declared[each][1]].string("name") not in address_taken}


def _name_parameters(function: Function) -> None:
    """Counterexamples call a parameter by its name in C, which must outlive its stack slot."""
    declared = declarations(function)
    for store in function.entry.instructions:
        if store.opcode == "store" and isinstance(argument := store.operands[0], Argument):
            _, node = declared.get(store.operands[1], (store, ""))
            if node and "arg" in function.module.metadata[node].fields:
                location = f"!DILocation(line: 0, scope: {function.metadata['dbg']})"
                template = f"#dbg_value({argument.type} {{}}, {node}, !DIExpression(), {location})"
                function.entry.terminator.records += (DebugRecord(template, (argument,)),)


def _hide_positions_of_assertions(function: Function) -> None:
    """A failed `assert` prints its file and line, which any edit changes. They give way to its text and zero."""
    for call in function.having(("call",)):
        if call.callee == "__assert_fail" and len(call.arguments) == 4:
            call.operands[2:4] = [call.operands[1], zero(call.operands[3].type)]


def _remove_dead_code(function: Function) -> None:
    """Of the kinds that the steps above leave behind. None of them has an effect or is ever undefined."""
    items = list(function.instructions())
    roots: list[Value] = [
        item for item in items if item.opcode not in ("phi", "freeze", "icmp", "zext", "trunc", "lshr")
    ]
    live = reachable(roots, lambda value: value.operands if isinstance(value, Instruction) else ())
    remove([item for item in items if item not in live])
