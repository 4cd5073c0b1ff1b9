"""Lowers clang's IR of a C function to the IR that the provers are given, when its body is first looked at.

A module's text stays clang's own. So it compares alike for two functions only if their tokens in C do too, a digest
of which `Side.seal` adds: lowering also depends on scopes, which the text of a function does not show.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, fields
from functools import partial
from typing import NamedTuple

from burnish.ir.edit import remove
from burnish.ir.graph import reachable
from burnish.ir.mem2reg import is_lifetime_marker
from burnish.ir.model import Argument, Block, DebugRecord, Function, Instruction
from burnish.ir.module import Module
from burnish.ir.parser import parse_module
from burnish.ir.types import FloatType, IntType, PointerType, StructType, Type
from burnish.ir.values import ConstInt, Symbol, Value, zero
from burnish.verify.frontend.c import checks
from burnish.verify.frontend.c.lifetimes import declarations, mark_lifetimes
from burnish.verify.frontend.c.marks import Marks, mark_hazards, mark_puns
from burnish.verify.frontend.c.sroa import promote_locals
from burnish.verify.frontend.c.syntax import FunctionSyntax
from burnish.verify.frontend.c.wrappers import relax_calls, relax_parameters
from burnish.verify.kernel.c_demands import CHECK

_SCALARS = (IntType, FloatType, PointerType)


class Variables(NamedTuple):
    """What only its syntax says of a function's variables, by their names."""

    address_taken: frozenset[str]
    #: Those without an initialiser, if a jump may reach their declaration again.
    redeclared: frozenset[str]

    @staticmethod
    def of(syntax: FunctionSyntax) -> "Variables":
        has_labels = any(node.kind == "LabelStmt" for node in syntax.nodes)
        bare = (node["name"] for node in syntax.locals.values() if node.kind == "VarDecl" and not node["init"])
        return Variables(
            frozenset(node["name"] for node in syntax.address_taken), frozenset(bare if has_labels else ())
        )


class VariableTable:
    """Those of each function of a module. They are worked out on demand, or else when it is sent to another machine."""

    def __init__(self, names: Collection[str], find: Callable[[str], Variables], marks: Callable[[str], Marks]) -> None:
        self.names, self.find, self.marks = names, find, marks

    def __reduce__(self) -> tuple[object, ...]:
        found, marks = ({name: each(name) for name in self.names} for each in (self.find, self.marks))
        return VariableTable, (set(found), found.__getitem__, marks.__getitem__)


@dataclass(frozen=True)
class Reading:
    """Which undefined behaviour the IR has."""

    #: If not, it has only what compilers use.
    is_strict: bool = True
    #: Whether hazards are marked, which only a proof needs.
    is_marked: bool = False
    #: The functions in which an access to a member shows that its whole struct is there.
    whole_structs: frozenset[str] = frozenset()
    #: The members of structs, each by its index, that such an access also shows to have their types.
    members: frozenset[tuple[Type, int]] = frozenset()


STRICT = Reading()


class _Deferred(Function):
    lower: Callable[[Function], None]

    @property
    def blocks(self) -> list[Block]:
        if self._blocks is None:
            text, self._blocks = self.text, self.module.parse_body(self)
            try:
                self.lower(self.edit())
            except BaseException:
                self._blocks = None
                raise
            finally:
                self.text = text
        return self._blocks


def lowered(text: str, table: VariableTable | None, reading: Reading = STRICT) -> Module:
    """With no table, the text is IR that means what it says."""
    module = parse_module(text)
    for function in module.definitions() if table else ():
        assert table is not None
        deferred = _Deferred(**{each.name: getattr(function, each.name) for each in fields(Function) if each.init})
        deferred.lower = partial(_lower, table, reading)
        relax_parameters(deferred)
        module.replace(deferred)
    return module


def _lower(table: VariableTable, reading: Reading, function: Function) -> None:
    checks.flag_signed_shifts(function)
    relax_calls(function)
    # Clang makes some functions itself, as for OpenMP.
    if function.name not in table.names:
        return
    variables = table.find(function.name)
    mark_lifetimes(function, variables.redeclared)
    registers = _registers(function, variables.address_taken)
    _name_parameters(function)
    _hide_positions_of_assertions(function)
    reads, indices = checks.check_reads(function, registers), set[tuple[Instruction, Instruction]]()
    checks.check_indices(function, indices)
    checks.check_folded(function)
    checks.check_booleans(function, registers)
    if reading.is_marked:
        mark_hazards(function, table.marks(function.name), registers)
    promote_locals(function, registers)
    if reading.is_marked:
        mark_puns(function)
    checks.drop_checks_of_written(function, reads)
    checks.freeze_characters(function)
    # Promotion has shown which pointers are arrays.
    checks.check_indices(function, indices)
    checks.check_operations(function)
    checks.check_characters(function)
    if not reading.is_strict:
        checks.drop_checks(function)
    if function.name in reading.whole_structs:
        checks.check_whole_structs(function, reading.members)
    _remove_dead_code(function)


def _hide_positions_of_assertions(function: Function) -> None:
    """A failed `assert` prints its file and line, which any edit changes. They give way to its text and zero."""
    for call in function.having(("call",)):
        is_plain = len(call.arguments) == 4 and isinstance(call.arguments[1], Symbol)
        if call.callee == "__assert_fail" and is_plain and isinstance(call.arguments[2], ConstInt):
            call.operands[2:4] = [call.operands[1], zero(call.operands[3].type)]


def _registers(function: Function, address_taken: Collection[str]) -> set[Value]:
    """The variables whose address is never taken: scalars, and structs that are used only member by member."""
    metadata, declared, users = function.module.metadata, declarations(function), function.users()

    def is_read_by_scalars(address: Instruction, type: Type | None) -> bool:
        if not isinstance(type, StructType) or not type.name.startswith("%struct."):
            return isinstance(type, _SCALARS)
        return all(is_lifetime_marker(user) or is_member(user, type) for user in users.get(address, ()))

    def is_member(user: Instruction, struct: StructType) -> bool:
        """Clang tags the access to one, but not that to a bit-field or to the pieces in which a struct is passed."""
        if user.element_type is not struct or not isinstance(index := user.operands[-1], ConstInt):
            return False
        accesses = (each for each in users.get(user, ()) if each.opcode != "getelementptr")
        is_tagged = all(each.opcode in ("load", "store") and "tbaa" in each.metadata for each in accesses)
        return is_tagged and is_read_by_scalars(user, struct.fields[index.value])

    named = (each for each in function.having(("alloca",)) if each in declared and not each.operands)
    private = (each for each in named if metadata[declared[each][1]].string("name") not in address_taken)
    return {each for each in private if is_read_by_scalars(each, each.element_type)}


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


def _remove_dead_code(function: Function) -> None:
    """Of the kinds that the steps above leave behind. None of them has an effect or is ever undefined."""

    def is_harmless(item: Instruction) -> bool:
        if item.opcode == "icmp" and isinstance(item.operands[0].type, PointerType):
            return item.name.startswith(CHECK)
        return item.opcode in ("phi", "freeze", "icmp", "zext", "trunc", "lshr")

    items = list(function.instructions())
    roots: list[Value] = [item for item in items if item.detail or not is_harmless(item)]
    live = reachable(roots, lambda value: value.operands if isinstance(value, Instruction) else ())
    remove([item for item in items if item not in live])
