"""Makes constant each `static` variable that nothing can write, which a comparison of two functions cannot see."""

from burnish.ir.fingerprint import symbols_in
from burnish.ir.graph import reachable
from burnish.ir.model import Function
from burnish.ir.names import quote
from burnish.ir.values import Constant, ConstExpr, Symbol, Value
from burnish.verify.frontend.interface import Interface


def unwritten_statics(old: Interface, new: Interface) -> set[str]:
    variables = (each for side in (old, new) for each in side.module.variables.values())
    statics = {each.name for each in variables if each.is_local and each.definition.kind != "constant"}
    return {name for name in statics if _is_never_written(old, name) and _is_never_written(new, name)}


def name_in_c(name: str) -> str:
    """Clang puts the name of its function before that of a local one, and it and linking may add a number."""
    return name.partition(" ")[0].split(".")[:2][-1]


def with_constants(text: str, names: set[str]) -> str:
    for name in names:
        text = text.replace(f"\n@{quote(name)} = internal global ", f"\n@{quote(name)} = internal constant ")
    return text


def _is_never_written(side: Interface, name: str) -> bool:
    variable = side.module.variables.get(name)
    if variable is None or variable.definition.kind == "constant":
        return name not in side.module.functions
    if not variable.is_local or name in side.roots:
        return False
    users = (side.globals[user] for user in side.users[name])
    return all(isinstance(user, Function) and _only_loads(user, name) for user in users)


def _only_loads(function: Function, name: str) -> bool:
    users = function.users()
    roots: list[Value] = [each for each in users if isinstance(each, Constant) and name in symbols_in(str(each))]
    if not all(isinstance(each, Symbol) or (isinstance(each, ConstExpr) and _is_offset(each)) for each in roots):
        return False
    addresses = reachable(
        roots, lambda value: [user for user in users.get(value, ()) if user.opcode == "getelementptr"]
    )
    uses = (user for address in addresses for user in users.get(address, ()))
    return all(user.opcode in ("getelementptr", "icmp") or (user.opcode == "load" and not user.flags) for user in uses)


def _is_offset(address: ConstExpr) -> bool:
    return address.opcode == "getelementptr" and isinstance(address.operands[0], Symbol)
