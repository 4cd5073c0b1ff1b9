"""Reads C as SSA that goes wrong wherever the C does.

LLVM's promotion only refines a function: it gives an unwritten variable whatever value suits it, and drops an access
that is out of bounds. That would mend a wrong target. So while it runs, each variable starts as a copy of unknown
bytes, which become `undef` afterwards, and a variable whose accesses are not all seen to fit stays in memory.
"""

import re
from collections.abc import Iterator

from burnish.analysis.induction import split_offset
from burnish.inputs import Form, Unit, read_text
from burnish.ir.fingerprint import symbols_in
from burnish.ir.graph import reachable
from burnish.ir.model import Function, Instruction
from burnish.ir.module import Module
from burnish.ir.parser import parse_module
from burnish.ir.values import ConstInt, Value
from burnish.semantics.effects import effects_of
from burnish.semantics.operations import intrinsic_name
from burnish.toolchain.llvm import promote_to_ssa

_UNWRITTEN, _PIN = "@burnish.unwritten", "@burnish.pin"
_DECLARATIONS = f"\n{_UNWRITTEN} = external global i8\ndeclare void {_PIN}(ptr)\n"
_NAME = r'%(?:"[^"]*"|[-\w$.]+)'
_BODY = re.compile(r"^define .*?^}$", re.MULTILINE | re.DOTALL)
_ALLOCA = re.compile(rf"^  ({_NAME}) = alloca .*\n", re.MULTILINE)
_DECLARE = re.compile(rf"^ +#dbg_declare\(ptr ({_NAME}), (!\d+),.*\n", re.MULTILINE)
_UNWRITTEN_LOAD = re.compile(rf"^  ({_NAME}) = load .*{_UNWRITTEN}\b", re.MULTILINE)
_SCAFFOLD = re.compile(rf"^(?:{_UNWRITTEN} |declare void {_PIN}|  [^#\n]*(?:{_UNWRITTEN}|{_PIN})\b).*\n", re.MULTILINE)
#: A failed `assert` prints its file and line, which any edit changes. They give way to its text and zero.
_ASSERTION = re.compile(r"(call void @__assert_fail\()(ptr noundef @[\w.]+), ptr noundef @[\w.]+, i32 noundef \d+")
_SCOPE = re.compile(r"scope: (!\d+)")

_Users = dict[Value, list[Instruction]]


class Promoted:
    def __init__(self, unit: Unit, lifetimes: bool = False) -> None:
        """Lifetime markers make early exits harder to follow, so they are for the functions that `needs_lifetimes`."""
        plain = _ASSERTION.sub(r"\1\2, \2, i32 noundef 0", read_text(unit, Form(lifetimes=lifetimes)))
        self._module = module = parse_module(plain)
        functions = iter(module.definitions())
        prepared = _BODY.sub(lambda body: _prepared(next(functions), body[0]), plain) + _DECLARATIONS
        self.text = _SCAFFOLD.sub("", _BODY.sub(lambda body: _with_undef(body[0]), promote_to_ssa(prepared)))
        self._scoped = {each.name for each in module.definitions() if _has_inner_object(each)}

    def needs_lifetimes(self, name: str) -> bool:
        """Whether the function, or one that it leads to, may use a variable after the end of its block."""

        def mentioned(name: str) -> list[str]:
            owner = self._module.functions.get(name) or self._module.variables.get(name)
            return symbols_in(owner.text or "") if owner else []

        return bool(self._scoped) and not self._scoped.isdisjoint(reachable([name], mentioned))


def _variables(function: Function) -> Iterator[Instruction]:
    for item in function.entry.instructions:
        if item.opcode == "alloca" and all(isinstance(count, ConstInt) for count in item.operands):
            yield item


def _prepared(function: Function, body: str) -> str:
    """A variable is unwritten on entry, and again whenever its declaration is reached."""
    module, users, lines = function.module, function.users(), {}
    for variable in _variables(function):
        name, size = repr(variable), _size(module, variable)
        if _always_fits(variable, size, users):
            lines[name] = f"  call void @llvm.memcpy.p0.p0.i64(ptr {name}, ptr {_UNWRITTEN}, i64 {size}, i1 false)\n"
        else:
            lines[name] = f"  call void {_PIN}(ptr {name})\n"

    def declared(match: re.Match[str]) -> str:
        is_parameter = " arg: " in module.metadata.definitions[match[2]]
        return match[0] if is_parameter else match[0] + lines.get(match[1], "")

    return _DECLARE.sub(declared, _ALLOCA.sub(lambda match: match[0] + lines.get(match[1], ""), body))


def _with_undef(body: str) -> str:
    unwritten = set(_UNWRITTEN_LOAD.findall(body))
    return re.sub(_NAME, lambda name: "undef" if name[0] in unwritten else name[0], body)


def _size(module: Module, variable: Instruction) -> int:
    assert variable.element_type is not None
    counts = [count.value for count in variable.operands if isinstance(count, ConstInt)]
    return module.layout.size(variable.element_type) * (counts or [1])[0]


def _uses(variable: Instruction, users: _Users) -> list[tuple[Instruction, Value]]:
    """Each instruction that takes an address in the variable, with that address."""
    origin: Value = variable
    addresses = reachable(
        [origin], lambda value: [user for user in users.get(value, ()) if user.opcode == "getelementptr"]
    )
    return [(user, address) for address in addresses for user in users.get(address, ())]


def _always_fits(variable: Instruction, size: int, users: _Users) -> bool:
    def fits(pointer: Value, length: int) -> bool:
        base, offset = split_offset(pointer)
        return base is variable and 0 <= offset <= size - length

    def is_plain(user: Instruction, address: Value) -> bool:
        name = intrinsic_name(user) or ""
        if user.opcode == "getelementptr":
            return fits(user, 0)
        if name.startswith("lifetime."):
            return True
        is_stored = user.opcode == "store" and user.operands[0] is address
        if is_stored or not (user.opcode in ("load", "store") or name.startswith("mem")):
            return False
        effects = effects_of(user)
        sizes = (each.size for each in effects.reads + effects.writes if each.pointer is address)
        return all(isinstance(each, ConstInt) and fits(address, each.value) for each in sizes)

    return all(is_plain(*use) for use in _uses(variable, users))


def _has_inner_object(function: Function) -> bool:
    """Whether a variable that stays in memory may belong to an inner block, and so end before the function does."""
    module, users = function.module, function.users()
    definitions = module.metadata.definitions
    scopes = {name: _SCOPE.findall(definitions[node])[0] for name, node in _DECLARE.findall(function.text or "")}
    outer = {name for name, scope in scopes.items() if "!DISubprogram" in definitions[scope]}
    inner = (variable for variable in _variables(function) if repr(variable) not in outer)
    return not all(_always_fits(variable, _size(module, variable), users) for variable in inner)
