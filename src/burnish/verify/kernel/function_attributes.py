"""Checks the attributes and metadata of the target that no run encodes, as LLVM's FunctionAttrs would infer them.

To break one is undefined behaviour. It is accepted only if the target's body keeps it, or if the source has it too and
only calls could break it, since the target's calls are the source's.
"""

import re
from collections.abc import Callable, Iterator
from functools import cached_property

from burnish.analysis.capture import underlying_objects
from burnish.ir.attributes import Attributes, Capture, captures_of
from burnish.ir.cfg import CFG
from burnish.ir.fingerprint import expanded
from burnish.ir.graph import reachable
from burnish.ir.model import Argument, Function, Instruction
from burnish.ir.types import PTR
from burnish.ir.values import Symbol, Value, zero
from burnish.semantics.attributes import Role, checked_metadata, row_of, unimplied
from burnish.semantics.effects import (
    ANYTHING,
    TARGET_STATE,
    Effects,
    argument_attributes,
    call_attributes,
    call_permissions,
    effects_of,
    memory_permissions,
)
from burnish.semantics.libcalls import library_function
from burnish.semantics.operations import intrinsic_name
from burnish.verify.kernel.call_attributes import Heading, may_hang_in, result_attributes, unjustified_by_library
from burnish.verify.kernel.callees import is_only_called_directly
from burnish.verify.kernel.frames import LIFETIME_MARKERS, is_volatile
from burnish.verify.kernel.instructions import is_executed
from burnish.verify.kernel.pointer_uses import Uses, initializes

_CODE_IN_HEADER = re.compile(r'\bgc "[^"]*"|\b(?:prefix|prologue) .*')
_NOSYNC = Attributes.parse("nosync")


def unjustified(source: Function, target: CFG) -> str | None:
    """The first attribute or metadata of the target that is not known to hold."""
    function = target.function
    if source.convention != function.convention and not is_only_called_directly(function):
        return "calling convention"
    if _header_notes(source) != _header_notes(function):
        return "prefix data, garbage collector or function metadata"
    return next(_Body(Heading.of_function(source), target).unjustified(), None)


def unjustified_in_helper(helper: Function, caller: Function) -> str | None:
    """The same of a callee that is inlined, and so loses its attributes. Only what `caller` says of itself is given."""
    own = Heading.of_function(helper)
    inherited = {name: "" for name in ("nounwind", "mustprogress") if name in caller.attributes}
    given = Heading(_abi(own.function) | inherited, _abi(own.result), tuple(map(_abi, own.parameters)))
    results = {item.operands[0] for item in helper.instructions() if item.opcode == "ret" and item.operands}
    if any("returned" in each.attributes and results - {each} for each in helper.arguments):
        return "returned"
    if "noreturn" in helper.attributes and any(item.opcode == "ret" for item in helper.instructions()):
        return "noreturn"
    may_hang = any(item.site and may_hang_in(item) for item in helper.instructions())
    if may_hang and "mustprogress" in helper.attributes.keys() - inherited.keys():
        return "mustprogress"
    return next(_Body(given, CFG(helper)).unjustified(), None)


def may_touch_frame(call: Instruction) -> bool:
    function = call.block.function
    return _Body(Heading.of_function(function), CFG(function)).may_touch_frame(call)


def _abi(attributes: Attributes) -> Attributes:
    return Attributes({name: attributes[name] for name in attributes if (row := row_of(name)) and row.role is Role.ABI})


def _header_notes(function: Function) -> set[str]:
    notes = [f"{kind} {node}" for kind, node in function.metadata.items() if kind not in checked_metadata("")]
    return {expanded(function.module, text) for text in notes + _CODE_IN_HEADER.findall(function.suffix)}


def _as_memory_counts(item: Instruction) -> Effects:
    """To the `memory` attribute, what may synchronise both reads and writes."""
    effects = effects_of(item)
    if "atomic" in item.flags and "unordered" not in item.detail:
        effects = effects._replace(reads=effects.reads + effects.writes, writes=effects.reads + effects.writes)
    return ANYTHING if item.opcode == "fence" else effects


def _ignores_tags(item: Instruction) -> bool:
    """Whether it is a call that is executed with no regard to its type tags."""
    row = library_function(item)
    return intrinsic_name(item) in LIFETIME_MARKERS or bool(
        row and (row.allocation or row.deallocation or row.name == "strlen")
    )


class _Body:
    def __init__(self, given: Heading, target: CFG) -> None:
        self._given, self._cfg, self._function = given, target, target.function
        self._instructions = [item for block in target.order for item in block.instructions]
        self._calls = [item for item in self._instructions if item.site and not is_executed(item)]

    @cached_property
    def _users(self) -> dict[Value, list[Instruction]]:
        return self._function.users()

    def unjustified(self) -> Iterator[str]:
        function = self._function
        for item in self._instructions:
            yield from (f"!{kind} metadata" for kind in item.metadata.keys() - checked_metadata(item.opcode))
            if item.site and is_executed(item) and (name := unjustified_by_library(item)):
                yield f"{name} on a call of @{item.callee}"
            if item.metadata.keys() & {"tbaa", "tbaa.struct"} and _ignores_tags(item):
                yield f"type tag on a call of @{item.callee}"
            if item.site and {"tail", "musttail"} & item.flags and self.may_touch_frame(item):
                yield "tail marker"
        added = unimplied(self._given.function, function.attributes)
        yield from (name for name in added if not self._keeps(name))
        if "memory" in function.attributes and not self._keeps_memory(with_calls="memory" in added):
            yield "memory"
        if "speculatable" in function.attributes:
            yield "speculatable"
        for name in unimplied(self._given.result, function.result_attributes):
            if name != "noalias" or not self._returns_fresh():
                yield f"{name} on the result"
        for index, attributes in enumerate(Heading.of_function(function).parameters):
            argument, given = function.arguments[index], self._given.parameter(index)
            yield from (f"{name} on {argument!r}" for name in self._broken(argument, attributes, given))

    def _keeps(self, name: str) -> bool:
        """The runs check `noreturn`, and what `mustprogress` and `willreturn` say of loops."""
        attributes = [call_attributes(item) for item in self._calls]
        effects = [(item, effects_of(item)) for item in self._instructions]
        recurses = any(call.callee == self._function.name for call in self._calls)
        match name:
            case "memory" | "noreturn":
                return True
            case "mustprogress":
                return not recurses
            case "nounwind":
                return not self._function.having(["resume"]) and all(name in each for each in attributes)
            case "willreturn":
                may_crash = any(item.opcode == "store" and each.ordered for item, each in effects)
                return not may_crash and not recurses and all(name in each for each in attributes)
            case "nofree":
                return all(name in call_attributes(item) or effects_of(item).is_read_only for item in self._calls)
            case "nosync":
                is_ordered = any(each.ordered for _, each in effects)
                return not is_ordered and not any(name in unimplied(each, _NOSYNC) for each in attributes)
            case "norecurse":
                return not recurses and all(map(self._stays_out_of_cycles, self._calls))
        return False

    def _stays_out_of_cycles(self, call: Instruction) -> bool:
        """`nocallback` says nothing of a function that the module defines."""
        attributes, callee = call_attributes(call), self._function.module.functions.get(call.callee or "")
        is_leaf = "nocallback" in attributes and callee is not None and not callee.is_definition
        return (is_leaf or "norecurse" in attributes) and '"trap-func-name"' not in attributes

    def _keeps_memory(self, with_calls: bool) -> bool:
        may = memory_permissions(self._function.attributes["memory"])
        if with_calls and any(kind in may["other"] and kind not in may["errnomem"] for kind in ("read", "write")):
            # Any pointer may point to `errno`.
            return False
        items = (item for item in self._instructions if item.opcode not in ("alloca", "landingpad", "resume"))
        items = (item for item in items if with_calls or item not in self._calls)
        return all(kind in may[place] for item in items for kind, place in self._touches(item, _as_memory_counts(item)))

    def _touches(self, item: Instruction, effects: Effects) -> Iterator[tuple[str, str]]:
        for kind, accesses, unknown, errno, hidden in (
            ("read", effects.reads, effects.reads_unknown, effects.reads_errno, effects.reads_hidden),
            ("write", effects.writes, effects.writes_unknown, effects.writes_errno, effects.writes_hidden),
        ):
            places = ["other", "argmem"] * unknown + ["errnomem"] * errno
            places += ["inaccessiblemem"] * (hidden or is_volatile(item))
            places += [each for each in TARGET_STATE if hidden and item.site and kind in call_permissions(item)[each]]
            origins = (origin for access in accesses for origin in underlying_objects(access.pointer))
            yield from ((kind, place) for place in places + [each for o in origins for each in self._places(o)])

    def _places(self, origin: Value) -> tuple[str, ...]:
        if isinstance(origin, Argument):
            return ("argmem",)
        if isinstance(origin, Symbol):
            variable = self._function.module.variables.get(origin.name)
            return () if variable and variable.definition.kind == "constant" else ("other",)
        if isinstance(origin, Instruction) and origin.site and "noalias" in result_attributes(origin):
            return ("other",)
        is_own = isinstance(origin, Instruction) and origin.opcode == "alloca"
        is_nothing = origin is zero(PTR) and "null_pointer_is_valid" not in self._function.attributes
        return () if is_own or is_nothing else ("argmem", "other")

    def _returns_fresh(self) -> bool:
        def is_fresh(origin: Value) -> bool:
            is_new = isinstance(origin, Instruction) and origin.site and "noalias" in result_attributes(origin)
            return origin is zero(PTR) or bool(is_new and not Uses(origin, self._users).escapes)

        results = (item.operands[0] for item in self._instructions if item.opcode == "ret")
        return all(is_fresh(origin) for result in results for origin in underlying_objects(result))

    def _broken(self, argument: Argument, attributes: Attributes, given: Attributes) -> Iterator[str]:
        added = unimplied(given, attributes)
        checks: dict[str, Callable[[Uses], bool]] = {
            "readonly": lambda uses: not uses.may_write,
            "writeonly": lambda uses: not uses.may_read,
            "readnone": lambda uses: not uses.may_write and not uses.may_read,
            "captures": lambda uses: uses.captures.within(captures_of(attributes)),
            "initializes": lambda uses: initializes(self._cfg, argument, uses),
            "returned": lambda uses: True,
            "nofree": lambda uses: "nofree" not in added or "nofree" in self._function.attributes,
        }
        # A `noalias` parameter has an object of its own. The runs show that the target writes it, or gives it away,
        # only where the source does, or where the source gives away what cannot be written through at all.
        shown = {"readonly", "captures"} if Capture.ADDRESS in captures_of(attributes).elsewhere else {"readonly"}
        shown = shown.difference(added) if "noalias" in given and "byval" not in given else set()
        for name in (name for name in attributes if name in checks and name not in shown):
            if not checks[name](Uses(argument, self._users, name not in added and name != "initializes")):
                yield name
        yield from (name for name in added if name not in checks)

    @cached_property
    def _frame(self) -> list[Uses]:
        origins: list[Value] = [argument for argument in self._function.arguments if "byval" in argument.attributes]
        origins += [item for item in self._instructions if item.opcode == "alloca"]
        return [Uses(origin, self._users) for origin in origins]

    def may_touch_frame(self, call: Instruction) -> bool:
        """A call that is marked `tail` must not access the function's stack, or its variable arguments."""
        effects = effects_of(call)
        if not effects.reads_memory and not effects.writes_memory:
            return False
        passed = [each for at, each in enumerate(call.arguments) if "byval" not in argument_attributes(call, at)]
        passed += call.operands[1 + len(call.arguments) :]
        origins = (origin for access in effects.reads + effects.writes for origin in underlying_objects(access.pointer))
        is_direct = all(isinstance(origin, Argument | Symbol) for origin in origins)
        is_direct &= not effects.reads_unknown and not effects.writes_unknown
        escapes = [escape for uses in self._frame for escape in uses.escapes]
        escapes += [each for each in self._calls if intrinsic_name(each) == "va_start"]
        is_given = any(not uses.addresses.isdisjoint(passed) for uses in self._frame)
        return is_given or (not is_direct and any(self._may_precede(escape, call) for escape in escapes))

    def _may_precede(self, first: Instruction, second: Instruction) -> bool:
        if first.block is second.block and self._cfg.index.get(first, 0) < self._cfg.index.get(second, 0):
            return True
        return second.block in reachable(first.block.successors, lambda block: block.successors)
