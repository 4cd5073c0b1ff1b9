"""Inlines the helpers that are given the address of a local which the other side lacks, and promotes that local.

    static void add(int *sum, int x) { *sum += x; }      for (...) add(&sum, a[i]);      is then      sum += a[i];

The copies do just what the functions did, and a loop's invariant can then speak of the local as a value.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise

from burnish.errors import Unsupported
from burnish.ir.edit import remove, replace_uses
from burnish.ir.graph import reachable
from burnish.ir.model import Function, Instruction
from burnish.ir.values import NULL, TRUE, ConstInt, Value
from burnish.semantics.operations import intrinsic_name
from burnish.verify.frontend.c.aliasing import punned_accesses
from burnish.verify.frontend.c.checks import check_booleans
from burnish.verify.frontend.c.sroa import promote_locals
from burnish.verify.kernel.inline import definition_of, inlined

_DERIVING = ("getelementptr", "select", "phi")


def flattened(source: Function, target: Function) -> tuple[Function, Function] | None:
    """None if that takes no local out of memory."""
    before, after = ({(each.name, each.element_type): each for each in _locals(side)} for side in (source, target))
    lone = [local for key, local in (before | after).items() if key not in before or key not in after]
    helpers = {each.name for each in _helpers(lone)}
    if not helpers:
        return None
    try:
        old = inlined(source, lambda callee: callee.name in helpers, None)
        new = inlined(target, lambda callee: callee.name in helpers, source)
    except Unsupported:
        return None
    # The inliner puts a helper's stack objects first. The kernel must see any that is left come and go with its call.
    objects = new.having(("alloca",))
    added = objects[: len(objects) - len(target.having(("alloca",)))]
    sizes = [len(_locals(side)) for side in (old, new)]
    is_punned = any(punned_accesses(new))
    for function in (old, new):
        candidates = [local for local in _locals(function) if _is_only_used_alive(local)]
        for local in candidates:
            _drop_true_checks(local)
        check_booleans(function, ())
        promote_locals(function, (), candidates)
    has_shrunk = sizes != [len(_locals(side)) for side in (old, new)]
    return (old, new) if has_shrunk and not is_punned and set(added).isdisjoint(new.instructions()) else None


def _locals(function: Function) -> list[Instruction]:
    return [item for item in function.entry.instructions if item.opcode == "alloca" and not item.operands]


def _helpers(pointers: Sequence[Value]) -> set[Function]:
    """The defined functions to which these pointers, or addresses within their objects, are passed on."""
    found: set[Function] = set()
    owners: dict[Value, Function] = {each: each.block.function for each in pointers if isinstance(each, Instruction)}
    users = cache(Function.users)

    def onward(pointer: Value) -> Iterator[Value]:
        for user in users(owners[pointer]).get(pointer, ()):
            if user.opcode == "getelementptr":
                owners[user] = owners[pointer]
                yield user
            elif user.site and (callee := definition_of(user)):
                found.add(callee)
                parameters = [
                    each for each, given in zip(callee.arguments, user.arguments, strict=False) if given is pointer
                ]
                owners.update(dict.fromkeys(parameters, callee))
                yield from parameters

    reachable(pointers, lambda pointer: list(onward(pointer)))
    return found


def _addresses(local: Instruction) -> list[Instruction]:
    """It, and the pointers into it that are sure not to be poison. A `select` is the inliner's for a parameter."""
    function, found = local.block.function, [(local, 0)]
    users, layout = function.users(), function.module.layout
    assert local.element_type is not None
    for address, offset in found:
        for user in dict.fromkeys(users.get(address, ())):
            if user.opcode == "select" and user.operands == [TRUE, address, address]:
                found += [(user, offset)] if set(user.detail.split()) <= {"noundef"} else []
            elif user.opcode == "getelementptr" and user.element_type and _is_forward(user):
                end = offset + (layout.constant_offset(user.element_type, user.operands[1:]) or 0)
                found += [(user, end)] if end <= layout.size(local.element_type) else []
    return [address for address, _ in found]


def _is_forward(gep: Instruction) -> bool:
    return all(isinstance(index, ConstInt) and index.signed >= 0 for index in gep.operands[1:])


def _is_only_used_alive(local: Instruction) -> bool:
    """Promotion would mend an access before its block or after it."""
    function = local.block.function
    users = function.users()
    derived = reachable([local], lambda each: [user for user in users.get(each, ()) if user.opcode in _DERIVING])
    uses = {user for each in derived for user in users.get(each, ())}
    markers = {each: name for each in uses if (name := intrinsic_name(each)) in ("lifetime.start", "lifetime.end")}
    dead = [item for item, name in markers.items() if name == "lifetime.end"]
    if "lifetime.start" in markers.values():
        dead.append(function.entry.instructions[0])
    following = {item: [after] for block in function.blocks for item, after in pairwise(block.instructions)}
    following |= {block.terminator: [each.instructions[0] for each in block.successors] for block in function.blocks}
    while_dead = reachable(dead, lambda item: () if markers.get(item) == "lifetime.start" else following[item])
    return all(each.operands[-1] is local for each in markers) and while_dead.isdisjoint(uses - markers.keys())


def _drop_true_checks(local: Instruction) -> None:
    """That an address in it is neither poison nor null."""
    function, addresses = local.block.function, _addresses(local)
    users = function.users()
    tests = [
        user
        for address in addresses
        for user in users.get(address, ())
        if user.opcode == "icmp" and user.predicate in ("ne", "uge") and user.operands == [address, NULL]
    ]
    replace_uses(function, dict.fromkeys(tests, TRUE))
    remove(tests)
    for parameter in (each for each in addresses if each.opcode == "select"):
        replace_uses(function, {parameter: parameter.operands[1]})
        remove([parameter])
