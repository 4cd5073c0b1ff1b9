"""The inliner, for callees that the two sides do not share. The result does just what the function did."""

import re
from collections.abc import Callable

from burnish.analysis.capture import is_captured
from burnish.errors import Unsupported
from burnish.ir.alias_scopes import SCOPE_METADATA
from burnish.ir.attributes import Attributes
from burnish.ir.builder import Builder
from burnish.ir.cfg import CFG
from burnish.ir.edit import remove, remove_unreachable, replace_uses, split_block
from burnish.ir.graph import reachable
from burnish.ir.model import Argument, Block, CallSite, Function, Instruction, ValueMap, instruction_count
from burnish.ir.types import I64, PTR, VOID, FunctionType
from burnish.ir.values import FALSE, TRUE, ConstInt, Symbol, Value, const_int
from burnish.semantics.attributes import Role, checked_metadata, row_of, unimplied
from burnish.semantics.effects import argument_attributes, call_attributes
from burnish.semantics.operations import intrinsic_name
from burnish.semantics.value_attributes import NO_VALUE_ATTRIBUTES, value_attributes_of
from burnish.semantics.vector_memory import vector_access_of
from burnish.verify.kernel.call_attributes import Heading
from burnish.verify.kernel.frames import is_static
from burnish.verify.kernel.function_attributes import may_touch_frame, unjustified_in_helper
from burnish.verify.kernel.instructions import is_executed

_MOST_INSTRUCTIONS = 6000
_FRAME_BLIND = ("trap", "ubsantrap", "debugtrap", "sideeffect", "memcpy", "memmove", "memset", "objectsize")
_SIMD = ("x86.sse", "x86.ssse3.", "x86.avx", "x86.aesni.", "aarch64.neon.")


def definition_of(call: Instruction) -> Function | None:
    """The body that a call is sure to run."""
    callee = call.block.function.module.functions.get(call.callee or "")
    if callee is None or call.site is None or not callee.is_definition or call.site.signature is not callee.signature:
        return None
    return None if callee.is_interposable else callee


def inlined(function: Function, wanted: Callable[[Function], bool], source: Function | None) -> Function:
    """A copy in which the wanted callees are inlined, and theirs in turn. For a target, `source` is its source."""
    function, _ = function.copy()
    pending: list[tuple[Instruction, tuple[str, ...]]] = [(item, (function.name,)) for item in function.instructions()]
    size = instruction_count(function.blocks)
    while pending:
        call, callers = pending.pop()
        callee = definition_of(call)
        if callee is None or not wanted(callee):
            continue
        size += instruction_count(callee.blocks)
        obstacle = "is recursive" if callee.name in callers else "is too large" if size > _MOST_INSTRUCTIONS else None
        if obstacle := obstacle or _obstacle(call, callee, source):
            raise Unsupported(f"inlining {callee!r}, which {obstacle}")
        copies = _inline(call, callee)
        pending += [(item, (*callers, callee.name)) for item in copies if item.opcode == "call"]
        # A callee's alias scopes hold within one call only. The target merely has more to show if it keeps them.
        for item in copies if source is None else ():
            item.metadata = {kind: node for kind, node in item.metadata.items() if kind not in SCOPE_METADATA}
        # An argument is a manifest constant only if the compiler happens to inline the call too.
        for item in copies if source else ():
            if intrinsic_name(item) == "is.constant" and isinstance(item.operands[1], ConstInt):
                item.operands[1] = Builder.before(item).freeze(item.operands[1])
    remove_unreachable(function)
    return function


def pops_frames(function: Function) -> bool:
    """Whether it has stack objects of inlined callees. Only the inliner's markers have this bare name."""
    return any(call.callee == "llvm.lifetime.end" for call in function.having(("call",)))


def _obstacle(call: Instruction, callee: Function, source: Function | None) -> str | None:
    assert call.site is not None
    caller, items = call.block.function, list(callee.instructions())
    if callee.variadic or call.site.bundles:
        return "takes variable arguments or operand bundles"
    if any(item.site and item.site.bundles and not is_executed(item) for item in items):
        return "may be deoptimised"
    if call.opcode != "call" or any(item.site and item.opcode != "call" for item in items):
        return "is invoked, or handles exceptions"
    if any(item.opcode == "alloca" and not is_static(item) for item in items) or any(map(may_see_frame, items)):
        return "depends on having a stack frame of its own"
    if _settings(callee) != _settings(caller) or "prologue " in callee.suffix:
        return "is compiled with other settings"
    ends = [{"mustprogress", "willreturn"} & function.attributes.keys() for function in (caller, callee)]
    if CFG(callee).retreating_edges and (ends[1] - ends[0] if source else ends[0] and not ends[1]):
        return "says otherwise of whether its loops end"
    if source is None:
        return None
    if _features(callee) - _features(caller):
        return "needs processor features that its caller does not"
    own, passed = Heading.of_function(callee), Heading.of_call(call)
    added = [
        *unimplied(own.function, passed.function.without("nounwind") | own.function),
        *unimplied(own.result, passed.result),
    ]
    added += [name for pair in zip(own.parameters, passed.parameters, strict=True) for name in unimplied(*pair)]
    added += ["memory"] * (own.function.get("memory") != passed.function.get("memory"))
    added += ["nounwind"] * ("nounwind" in passed.function and "nounwind" not in own.function | source.attributes)
    if added or call.site.convention != callee.convention or call.flags - {"tail", "notail"}:
        return "is called with attributes of its own"
    if any(
        "byval" in each and each.keys() & {"dereferenceable", "dereferenceable_or_null"} for each in passed.parameters
    ):
        return "says how much of a copied argument is dereferenceable"
    if call.metadata.keys() - checked_metadata(""):
        return "is called with metadata"
    users, is_in_loop = callee.users(), call.block in reachable(call.block.successors, lambda block: block.successors)
    if is_in_loop and any(item.opcode == "alloca" and is_captured(item, users) for item in items):
        return "lets a local escape, and is called in a loop"
    if "tail" in call.flags and may_touch_frame(call):
        return "is marked tail, and may access its caller's stack"
    name = unjustified_in_helper(callee, source)
    return name and f"has {name} that is not known to hold"


def may_see_frame(item: Instruction) -> bool:
    name = intrinsic_name(item)
    if name is None or vector_access_of(item) or name.startswith(_SIMD):
        return False
    return not (is_executed(item) or name in _FRAME_BLIND or "speculatable" in call_attributes(item))


def _settings(function: Function) -> dict[str, str]:
    rows = ((name, row_of(name)) for name in function.attributes if name != '"target-features"')
    return {name: function.attributes[name] for name, row in rows if row is None or row.role is Role.ABI}


def _features(function: Function) -> set[str]:
    return set(re.findall(r"\+[\w.-]+", function.attributes.get('"target-features"', "")))


def _constrained(before: Instruction, value: Value, *attributes: Attributes) -> Value:
    """A `select` of one value, whose detail keeps the attributes of a parameter or a result, a line for each set."""
    if all(value_attributes_of(each) == NO_VALUE_ATTRIBUTES for each in attributes):
        return value
    identity = Instruction("select", value.type, [TRUE, value, value], detail="\n".join(map(str, attributes)))
    return Builder.before(before).insert(identity)


def insert_intrinsic(block: Block, index: int, name: str, *arguments: Value) -> None:
    """The executor knows it by its name, so it needs no declaration in the module, which is never edited."""
    site = CallSite(FunctionType(VOID, tuple(each.type for each in arguments), False), (Attributes(),) * len(arguments))
    block.insert(index, Instruction("call", VOID, [Symbol(PTR, f"llvm.{name}"), *arguments], site=site))


def _passed(call: Instruction, index: int, parameter: Argument, before: Block, frame: list[Instruction]) -> Value:
    value, attributes, function = call.arguments[index], argument_attributes(call, index), before.function
    layout = function.module.layout
    if "byval" not in attributes:
        pointees = (function.module.parse_type(attributes[name]) for name in ("sret", "byref") if name in attributes)
        implied = [Attributes({"dereferenceable": str(layout.size(type))}) for type in pointees]
        if "sret" in attributes and "align" not in attributes:
            implied.append(Attributes({"align": str(layout.alignment(function.module.parse_type(attributes["sret"])))}))
        return _constrained(before.terminator, value, parameter.attributes, attributes, *implied)
    type = function.module.parse_type(attributes["byval"])
    frame.append(Instruction("alloca", value.type, [], element_type=type, align=int(attributes.get("align", 1))))
    function.entry.insert(0, frame[-1])
    size = const_int(I64, layout.size(type))
    insert_intrinsic(before, len(before.instructions) - 1, "lifetime.start", frame[-1])
    insert_intrinsic(before, len(before.instructions) - 1, "memcpy", frame[-1], value, size, FALSE)
    return frame[-1]


def _inline(call: Instruction, callee: Function) -> list[Instruction]:
    """The callee's stack objects live from the call to the return."""
    assert call.site is not None
    function, before, frame = call.block.function, call.block, list[Instruction]()
    after = split_block(call)
    passed = [_passed(call, index, parameter, before, frame) for index, parameter in enumerate(callee.arguments)]
    value_map = ValueMap(dict(zip(callee.arguments, passed, strict=True)))
    value_map.copy_blocks(callee.blocks, function)
    before.terminator.targets = [value_map.block(callee.entry)]
    result = after.insert(0, Instruction("phi", call.type, [])) if call.type is not VOID else None
    copies = [item for block in value_map.blocks.values() for item in block.instructions]
    started = {item.arguments[-1] for item in copies if intrinsic_name(item) == "lifetime.start"}
    for item in copies:
        item.flags -= {"tail", "musttail"}
        if item.opcode == "alloca":
            item.block.instructions.remove(item)
            frame.append(function.entry.insert(0, item))
            if item not in started:
                insert_intrinsic(before, len(before.instructions) - 1, "lifetime.start", item)
        elif item.opcode == "ret":
            if result:
                result.add_incoming(item.operands[0], item.block)
            item.opcode, item.operands, item.targets = "br", [], [after]
    for alloca in frame:
        insert_intrinsic(after, len(after.phis), "lifetime.end", alloca)
    if result:
        replace_uses(function, {call: _constrained(call, result, callee.result_attributes, call.site.result)})
    remove([call])
    return copies
