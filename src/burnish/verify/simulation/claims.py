"""Justifying the attributes and metadata of the target that no run checks.

Each is a promise whose breach is undefined. It is accepted only if the target's own body keeps it, or if it speaks of a
call and the source makes the same promise of the call that it is matched with.
"""

from collections.abc import Callable, Iterator
from functools import cached_property

from burnish.analysis.alias import Aliasing
from burnish.ir.attributes import NO_ATTRIBUTES, Attributes
from burnish.ir.cfg import CFG
from burnish.ir.graph import reachable
from burnish.ir.metadata import INERT_METADATA
from burnish.ir.model import Argument, Function, Instruction
from burnish.ir.values import Symbol, Value, Zero
from burnish.semantics.effects import Effects, argument_attributes, call_attributes, effects_of, memory_permissions
from burnish.semantics.operations import intrinsic_name
from burnish.verify.simulation.parameters import Uses, captured_parts, initializes
from burnish.verify.unchecked import as_llvm_knows_it

#: These promise nothing about what a function does.
_HINTS = frozenset(
    ["alwaysinline", "noinline", "inlinehint", "cold", "hot", "optsize", "minsize", "optnone", "uwtable", "nonlazybind"]
    + ["ssp", "sspstrong", "sspreq", "nobuiltin", "builtin", "nomerge", "noredzone", "noimplicitfloat", "immarg"]
)
#: The runs check these.
_PROMISES = frozenset(
    ["noundef", "nonnull", "range", "align", "nofpclass", "dereferenceable", "dereferenceable_or_null"]
)
#: These say how a value is passed, so neither side may have one alone.
_PASSING = ("zeroext", "signext", "inreg", "byval", "sret", "byref", "inalloca", "preallocated", "nest", "elementtype")
_CHECKED_METADATA = INERT_METADATA | _PROMISES | {"tbaa", "tbaa.struct", "nontemporal", "llvm.loop", "irr_loop"}


def _added(source: Attributes, target: Attributes) -> Iterator[str]:
    """The attributes that promise more in the target than in the source."""
    for name, argument in target.items():
        if name == "memory":
            ours, theirs = memory_permissions(source.get(name)), memory_permissions(argument)
            is_kept = all(kind in theirs[at] for at in ours for kind in ("read", "write") if kind in ours[at])
        elif name == "captures":
            is_kept = all(map(set.issubset, captured_parts(source), captured_parts(target)))
        elif name in ("readonly", "writeonly"):
            is_kept = name in source or "readnone" in source
        else:
            is_kept = source.get(name) == argument or name in _HINTS or name in _PROMISES or name.startswith('"')
        if not is_kept and name not in _PASSING:
            yield name


def _passed_otherwise(source: Attributes, target: Attributes) -> list[str]:
    return [name for name in _PASSING if (name in source) != (name in target)]


def _result_attributes(call: Instruction) -> Attributes:
    assert call.site is not None
    callee = call.block.function.module.functions.get(call.callee or "")
    return (callee.result_attributes if callee else NO_ATTRIBUTES) | call.site.result


def promises_beyond(call: Instruction, callee: Function) -> bool:
    """Whether a call says more of its arguments or its result than inlining the callee would keep."""
    assert call.site is not None
    pairs = [(callee.result_attributes, call.site.result)]
    pairs += zip((argument.attributes for argument in callee.arguments), call.site.arguments, strict=True)
    return any(any(_added(*pair)) for pair in pairs) or not INERT_METADATA.issuperset(call.metadata)


def promises_beyond_library(call: Instruction) -> bool:
    """Whether a call of the C library says more of its callee than LLVM knows of it."""
    assert call.site is not None and call.callee is not None
    callee = call.block.function.module.functions[call.callee]
    model = as_llvm_knows_it(callee)
    pairs = [(model.attributes, call_attributes(call)), (model.result_attributes, _result_attributes(call))]
    pairs += [(argument.attributes, argument_attributes(call, at)) for at, argument in enumerate(model.arguments)]
    is_usual = call.site.convention == callee.convention == model.convention
    return not is_usual or any(any(_added(*pair)) or _passed_otherwise(*pair) for pair in pairs)


class CallClaims:
    def __init__(self, target: CFG) -> None:
        self._cfg = target

    def unjustified(self, ours: Instruction, theirs: Instruction) -> str | None:
        """What the target's call promises beyond the source's, if anything."""
        assert ours.site is not None and theirs.site is not None
        pairs = [
            (argument_attributes(ours, at), argument_attributes(theirs, at)) for at in range(len(theirs.arguments))
        ]
        pairs += [(_result_attributes(ours), _result_attributes(theirs))]
        found = [name for pair in pairs for name in (*_added(*pair), *_passed_otherwise(*pair))]
        found += _added(call_attributes(ours), call_attributes(theirs))
        callee = theirs.block.function.module.functions.get(theirs.callee or "")
        if theirs.site.convention != (callee.convention if callee and callee.is_local else ours.site.convention):
            found.append("calling convention")
        return found[0] if found else None

    def wrong_tail_call(self) -> bool:
        """A call marked `tail` must not touch the function's own objects."""
        calls = (item for item in self._cfg.function.instructions() if item.site and {"tail", "musttail"} & item.flags)
        return any(self._may_touch_frame(call) for call in calls if not effects_of(call).is_speculatable)

    @cached_property
    def _frame(self) -> list[Uses]:
        function = self._cfg.function
        origins: list[Value] = [argument for argument in function.arguments if "byval" in argument.attributes]
        origins += [item for item in function.instructions() if item.opcode == "alloca"]
        users = function.users()
        return [Uses(origin, users) for origin in origins]

    def _may_touch_frame(self, call: Instruction) -> bool:
        effects = effects_of(call)
        for uses in self._frame:
            for at, argument in enumerate(call.arguments):
                if argument in uses.addresses and "byval" not in argument_attributes(call, at):
                    return True
            if uses.escapes and (effects.reads_memory or effects.writes_memory):
                is_direct = not (effects.reads_unknown or effects.writes_unknown) and all(
                    isinstance(origin, Argument | Symbol)
                    for access in effects.reads + effects.writes
                    for origin in Aliasing(self._cfg.function, ()).origins(access.pointer)
                )
                if not is_direct and any(self._may_precede(escape, call) for escape in uses.escapes):
                    return True
        return False

    def _may_precede(self, first: Instruction, second: Instruction) -> bool:
        if first.block is second.block and self._cfg.index.get(first, 0) < self._cfg.index.get(second, 0):
            return True
        return second.block in reachable(first.block.successors, lambda block: block.successors)


def unjustified_claim(source: Function | None, target: CFG) -> str | None:
    """The first attribute or metadata of the target that is not known to hold. Without a source, nothing is given."""
    function = target.function
    for item in function.instructions():
        if unchecked := item.metadata.keys() - _CHECKED_METADATA:
            return f"!{min(unchecked)} metadata"
    if "llvm.loop.parallel_accesses" in str(function.module.metadata):
        return "llvm.loop.parallel_accesses"
    if CallClaims(target).wrong_tail_call():
        return "tail marker"
    return next(_Body(source, target).unjustified(), None)


class _Body:
    def __init__(self, source: Function | None, target: CFG) -> None:
        self._source, self._cfg, self._function = source, target, target.function
        self._given = source.attributes if source else NO_ATTRIBUTES
        self._instructions = [item for block in target.order for item in block.instructions]
        self._calls = [item for item in self._instructions if item.site and not intrinsic_name(item)]
        self._aliasing = Aliasing(self._function, ())

    def unjustified(self) -> Iterator[str]:
        function, source = self._function, self._source
        if source and source.convention != function.convention and not function.is_local:
            yield "calling convention"
        added = set(_added(self._given, function.attributes))
        yield from (name for name in added if not self._keeps(name))
        if "memory" in function.attributes and not self._keeps_memory(with_calls="memory" in added):
            yield "memory"
        if "speculatable" in function.attributes:
            yield "speculatable"
        given = source.result_attributes if source else function.result_attributes.without("noalias")
        yield from _passed_otherwise(given, function.result_attributes)
        for name in _added(given, function.result_attributes):
            if name != "noalias" or not self._returns_fresh():
                yield f"{name} on the result"
        users = function.users()
        for index, argument in enumerate(function.arguments):
            given = source.arguments[index].attributes if source else NO_ATTRIBUTES
            yield from _passed_otherwise(given, argument.attributes) if source else ()
            yield from (f"{name} on {argument!r}" for name in self._broken(argument, given, Uses(argument, users)))

    def _keeps(self, name: str) -> bool:
        """The runs check `noreturn`, and what `mustprogress` and `willreturn` say of loops."""
        if name in ("memory", "noreturn", "mustprogress"):
            return True
        attributes = [call_attributes(item) for item in self._instructions if item.site]
        effects = [(item, effects_of(item)) for item in self._instructions]
        match name:
            case "nounwind":
                return all(name in each for each in attributes)
            case "willreturn":
                is_volatile = any(item.opcode == "store" and each.ordered for item, each in effects)
                return not is_volatile and all(name in each for each in attributes)
            case "nofree":
                return all(name in call_attributes(item) or each.is_read_only for item, each in effects if item.site)
            case "nosync":
                return not any(each.ordered for _, each in effects)
            case "norecurse":
                callees = ((call.callee, call_attributes(call)) for call in self._calls)
                return all(
                    callee != self._function.name and (name in each or "nocallback" in each) for callee, each in callees
                )
        return False

    def _keeps_memory(self, with_calls: bool) -> bool:
        """If the source promises as much, its calls keep the promise, and the target makes no others."""
        may = memory_permissions(self._function.attributes["memory"])
        items = (
            item for item in self._instructions if item.opcode != "alloca" and (with_calls or item not in self._calls)
        )
        return all(kind in may[place] for item in items for kind, place in self._touches(item, effects_of(item)))

    def _touches(self, item: Instruction, effects: Effects) -> Iterator[tuple[str, str]]:
        for kind, accesses, unknown, errno, hidden in (
            ("read", effects.reads, effects.reads_unknown, effects.reads_errno, effects.reads_hidden),
            ("write", effects.writes, effects.writes_unknown, effects.writes_errno, effects.writes_hidden),
        ):
            places = ["other", "argmem"] * unknown + ["errnomem"] * errno
            places += ["inaccessiblemem"] * (hidden or "volatile" in item.flags)
            places += [
                place
                for access in accesses
                for origin in self._aliasing.origins(access.pointer)
                for place in self._places(origin)
            ]
            yield from ((kind, place) for place in places)

    def _places(self, origin: Value) -> tuple[str, ...]:
        if isinstance(origin, Argument):
            return ("argmem",)
        if isinstance(origin, Symbol):
            variable = self._function.module.variables.get(origin.name)
            return () if variable and variable.definition.kind == "constant" else ("other",)
        if isinstance(origin, Instruction) and origin.site and "noalias" in _result_attributes(origin):
            return ("other",)
        return () if isinstance(origin, Zero) or getattr(origin, "opcode", "") == "alloca" else ("argmem", "other")

    def _returns_fresh(self) -> bool:
        users = self._function.users()
        results = (item.operands[0] for item in self._instructions if item.opcode == "ret")
        return all(
            isinstance(origin, Zero)
            or (
                isinstance(origin, Instruction)
                and origin.site
                and "noalias" in _result_attributes(origin)
                and not Uses(origin, users).escapes
            )
            for result in results
            for origin in self._aliasing.origins(result)
        )

    def _broken(self, argument: Argument, given: Attributes, uses: Uses) -> Iterator[str]:
        attributes = argument.attributes
        checks: dict[str, Callable[[], bool]] = {
            "readonly": lambda: not uses.may_write,
            "writeonly": lambda: not uses.may_read,
            "readnone": lambda: not uses.may_write and not uses.may_read,
            "captures": lambda: all(map(set.issubset, uses.captured, captured_parts(attributes))),
            "initializes": lambda: initializes(self._cfg, argument, uses),
            "returned": lambda: True,
            "nofree": lambda: "nofree" in self._function.attributes,
        }
        yield from (name for name in attributes if name in checks and not checks[name]())
        yield from (name for name in _added(given, attributes) if name not in checks)
