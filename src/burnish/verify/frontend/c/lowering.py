"""Compiles a C file to the IR that the provers are given."""

import subprocess
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE
from tempfile import TemporaryDirectory
from typing import IO

from burnish.errors import InputError, Position
from burnish.files import read_bytes
from burnish.inputs import Form, Unit, read_text
from burnish.ir.edit import remove
from burnish.ir.graph import reachable
from burnish.ir.model import Argument, DebugRecord, Function, Instruction
from burnish.ir.names import escape
from burnish.ir.parser import parse_module
from burnish.ir.types import FloatType, IntType, PointerType
from burnish.ir.values import Value, zero
from burnish.toolchain.llvm import canonicalise
from burnish.verify.frontend.c import checks
from burnish.verify.frontend.c.hazards import Hazard
from burnish.verify.frontend.c.lifetimes import declarations, mark_lifetimes
from burnish.verify.frontend.c.sroa import promote_locals
from burnish.verify.frontend.c.syntax import FunctionSyntax, Syntax

#: The text has been preprocessed under the user's flags alone, so these change no macro. At -O1 clang writes TBAA.
_CODE_GENERATION = ["-O1", "-disable-llvm-passes", "-disable-lifetime-markers", "-fsanitize=shift-base"]
_CODE_GENERATION += ["-fsanitize-trap=shift-base", "-fexperimental-assignment-tracking=disabled"]
_OVERFLOW = Hazard("overflow", "a signed `<<` of a constant overflows, as `1 << 31` does")
_UNRELATED = Hazard("unrelated", "it orders or subtracts pointers that may point into different objects")
_SCALARS = (IntType, FloatType, PointerType)


@dataclass(frozen=True)
class Lowered:
    text: str
    syntax: Syntax
    #: For each function, the hazards that are found in its IR.
    hazards: dict[str, Counter[Hazard]]
    #: For each function, its name in C, which an `asm` label makes another.
    c_names: dict[str, str]


def lower(unit: Unit, is_checked: bool = True) -> Lowered:
    """Without `is_checked`, the IR has only the undefined behaviour that clang gives it."""
    text, syntax = _compile(unit)
    module, hazards, c_names = parse_module(text), {}, {}
    for function in module.definitions():
        hazards[function.name] = Counter({_OVERFLOW: checks.flag_signed_shifts(function.edit())})
        if "dbg" in function.metadata:
            c_names[function.name] = module.metadata[function.metadata["dbg"]].string("name")
        _lower_function(function, syntax.functions[c_names.get(function.name, function.name)], is_checked)
        hazards[function.name][_UNRELATED] = checks.orders_unrelated_pointers(function)
    return Lowered(canonicalise(str(module), str(unit.path)), syntax, hazards, c_names)


def _compile(unit: Unit) -> tuple[str, Syntax]:
    with TemporaryDirectory() as folder:
        file = Path(folder) / "unit.i"
        with _clang(unit, "-E", unit.operand) as output:
            file.write_bytes(preprocessed := output.read())
        cc1 = [word for flag in _CODE_GENERATION for word in ("-Xclang", flag)]
        flags = ["-g", "-fdebug-compilation-dir=.", "-fno-discard-value-names", "-S", "-emit-llvm", "-o", "-"]
        with _clang(unit, "-undef", *cc1, *flags, str(file)) as output:
            text = output.read().decode(errors="replace")
        with _clang(unit, "-undef", "-fsyntax-only", "-Xclang", "-ast-dump=json", str(file)) as output:
            syntax = Syntax(preprocessed, output)
    directory = "" if unit.directory is None else escape(bytes(unit.directory))
    return text.replace(', directory: "."', f', directory: "{directory}"'), syntax


@contextmanager
def _clang(unit: Unit, *flags: str) -> Iterator[IO[bytes]]:
    command = [*unit.clang_command(), "-w", "-fno-crash-diagnostics", *flags]
    with subprocess.Popen(command, cwd=unit.directory, stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL) as clang:
        assert clang.stdout is not None
        yield clang.stdout
    if clang.returncode or not read_bytes(unit.path).strip():
        # This names what is wrong with the file or the flags.
        read_text(unit, Form(users_level=True))
    if clang.returncode:
        raise InputError(f"clang failed, with status {clang.returncode}", Position(str(unit.path)))


def _lower_function(function: Function, syntax: FunctionSyntax, is_checked: bool) -> None:
    has_labels = any(node.kind == "LabelStmt" for node in syntax.nodes)
    bare = {node["name"] for node in syntax.locals.values() if node.kind == "VarDecl" and not node["init"]}
    mark_lifetimes(function, bare if has_labels else ())
    registers = _registers(function, {node["name"] for node in syntax.address_taken})
    _name_parameters(function)
    _hide_positions_of_assertions(function)
    reads = checks.check_reads(function, registers) if is_checked else []
    checks.check_booleans(function, registers)
    promote_locals(function, registers)
    checks.drop_checks_of_written(function, reads)
    checks.freeze_characters(function)
    if is_checked:
        checks.check_indices(function)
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
