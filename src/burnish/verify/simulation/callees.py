"""Dealing with callees before a proof: inlining those that the sides do not share, and learning of the others."""

from collections.abc import Callable
from dataclasses import replace

from burnish.errors import Unsupported
from burnish.ir.attributes import NO_ATTRIBUTES, Attributes
from burnish.ir.cfg import CFG
from burnish.ir.edit import remove, remove_unreachable, replace_uses, split_block
from burnish.ir.model import Block, Function, Instruction, ValueMap
from burnish.ir.types import VOID
from burnish.ir.values import TRUE, Poison, Value
from burnish.semantics.effects import argument_attributes, call_attributes, library_name
from burnish.semantics.operations import intrinsic_name
from burnish.semantics.value_attributes import NO_VALUE_ATTRIBUTES, value_attributes_of
from burnish.verify.simulation.claims import promises_beyond, unjustified_claim
from burnish.verify.unchecked import as_llvm_knows_it

_MOST_INSTRUCTIONS = 6000
_REPLACEABLE = frozenset(["weak", "linkonce", "extern_weak", "common"])


def definition_of(call: Instruction) -> Function | None:
    """The body that a call is sure to run."""
    callee = call.block.function.module.functions.get(call.callee or "")
    if callee is None or call.site is None or not callee.is_definition or call.site.signature is not callee.signature:
        return None
    return callee if _REPLACEABLE.isdisjoint(callee.keywords) else None


def inlined(function: Function, wanted: Callable[[Function], bool], is_target: bool) -> Function:
    """A copy in which the wanted callees are inlined, and theirs in turn."""
    function, _ = function.copy()
    pending: list[tuple[Instruction, tuple[str, ...]]] = [(item, (function.name,)) for item in function.instructions()]
    size = len(list(function.instructions()))
    while pending:
        call, callers = pending.pop()
        callee = definition_of(call)
        if callee is None or not wanted(callee):
            continue
        size += len(list(callee.instructions()))
        if obstacle := _obstacle(call, callee, callers, size, is_target):
            raise Unsupported(f"inlining {callee!r}, which {obstacle}")
        copies = _inline(call, callee)
        pending += [(item, (*callers, callee.name)) for item in copies if item.opcode == "call"]
    remove_unreachable(function)
    return function


def _obstacle(call: Instruction, callee: Function, callers: tuple[str, ...], size: int, is_target: bool) -> str | None:
    assert call.site is not None
    if callee.name in callers:
        return "is recursive"
    if size > _MOST_INSTRUCTIONS:
        return "is too large"
    if callee.variadic or call.site.bundles or any("byval" in each.attributes for each in callee.arguments):
        return "takes variable or copied arguments"
    cfg, caller = CFG(callee), call.block.function
    promises = [{"mustprogress", "willreturn"} & function.attributes.keys() for function in (caller, callee)]
    if cfg.loops and (promises[1] - promises[0] if is_target else promises[0] and not promises[1]):
        return "promises otherwise of its loops"
    if not is_target:
        return None
    has_own = call.site.function.without("nounwind", "nobuiltin") or promises_beyond(call, callee)
    if call.site.convention != callee.convention or has_own:
        return "is called with attributes of its own"
    claim = unjustified_claim(None, cfg) or next((name for name in ("noreturn",) if name in callee.attributes), None)
    is_marked = any(intrinsic_name(item) == "lifetime.start" for item in callee.instructions())
    if not claim and not is_marked and any(item.opcode == "alloca" for item in callee.instructions()):
        return "has objects without lifetimes"
    return claim and f"promises {claim}"


def _promise(block: Block, value: Value, attributes: Attributes) -> Value:
    """A `select` of one value, whose detail keeps what the attributes of a parameter or a result promised of it."""
    if value_attributes_of(attributes) == NO_VALUE_ATTRIBUTES:
        return value
    identity = Instruction("select", value.type, [TRUE, value, value], detail=str(attributes))
    return block.insert(len(block.instructions) - 1, identity)


def _inline(call: Instruction, callee: Function) -> list[Instruction]:
    assert call.site is not None
    function, before = call.block.function, call.block
    attributes = [argument_attributes(call, at) for at in range(len(call.arguments))]
    after = split_block(call)
    passed = (_promise(before, value, each) for value, each in zip(call.arguments, attributes, strict=True))
    value_map = ValueMap(dict(zip(callee.arguments, passed, strict=True)))
    value_map.copy_blocks(callee.blocks, function)
    before.terminator.targets = [value_map.block(callee.entry)]
    result = after.insert(0, Instruction("phi", call.type, [])) if call.type is not VOID else None
    copies = [item for block in value_map.blocks.values() for item in block.instructions]
    for item in copies:
        item.flags -= set() if "tail" in call.flags else {"tail", "musttail"}
        if item.opcode == "alloca" and item.block is value_map.block(callee.entry):
            item.block.instructions.remove(item)
            function.entry.insert(0, item)
        elif item.opcode == "ret":
            if result:
                result.add_incoming(
                    _promise(item.block, item.operands[0], callee.result_attributes | call.site.result), item.block
                )
            item.opcode, item.operands, item.targets = "br", [], [after]
    replace_uses(function, {call: result or Poison(call.type)})
    remove([call])
    return copies


def learn_from_target(source: Function, target: Function) -> None:
    """Give the source's calls, which must be editable, the attributes that are known to hold of their callees.

    LLVM knows those of the C library. Nothing unwinds through a function that is `nounwind`.
    """
    known: dict[str, Function | None] = {}
    for call in source.instructions():
        if call.site and "nounwind" in source.attributes:
            call.site = replace(call.site, function=call.site.function | {"nounwind": ""})
        ours, theirs = (function.module.functions.get(call.callee or "") for function in (source, target))
        if call.callee == "memcmp":
            theirs = target.module.functions.get("bcmp", theirs)
        if call.site is None or ours is None or theirs is None or intrinsic_name(call) or ours.name == source.name:
            continue
        if ours.name not in known and ours.signature is theirs.signature is call.site.signature:
            may_be_library = library_name(call) and _heading(ours) != _heading(theirs)
            known[ours.name] = as_llvm_knows_it(ours) if may_be_library else None
        if (model := known.get(ours.name)) and ours.signature is call.site.signature:
            extra = [argument.attributes.without("byval", "sret", "signext", "zeroext") for argument in model.arguments]
            extra += [NO_ATTRIBUTES] * (len(call.arguments) - len(extra))
            call.site = replace(
                call.site,
                arguments=tuple(more | own for more, own in zip(extra, call.site.arguments, strict=True)),
                result=model.result_attributes | call.site.result,
                function=call_attributes(call) | model.attributes,
            )


def _heading(function: Function) -> tuple[Attributes, ...]:
    return function.attributes, function.result_attributes, *(argument.attributes for argument in function.arguments)
