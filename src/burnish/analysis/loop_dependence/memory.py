"""Loop-carried dependences through memory and calls, in one calling context."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import accumulate

from burnish.analysis.loop_dependence.scalar import Cause
from burnish.analysis.loop_dependence.subscripts import UNDECIDED, Subscript, Subscripts
from burnish.analysis.pointers.alias_probability import ContextAccess, Dependences
from burnish.analysis.pointers.analysis import BY_REBUILDING
from burnish.analysis.pointers.contexts import AbstractObject, Instance
from burnish.analysis.pointers.findings import object_name
from burnish.analysis.pointers.library import is_known, keeps_no_state
from burnish.analysis.pointers.objects import ObjectKind
from burnish.analysis.pointers.overlap import SAME_OBJECT
from burnish.ir.cfg import Loop
from burnish.ir.debuginfo import loop_position, position
from burnish.ir.graph import reachable
from burnish.ir.model import Argument, Instruction
from burnish.ir.values import Value
from burnish.profile.sites import base_of
from burnish.semantics.effects import effects_of
from burnish.semantics.operations import intrinsic_name

#: Beyond this many accesses in a loop's callees, the call itself is named as the cause.
_MOST_CALLEE_ACCESSES = 200
#: Pairs that differ only in their position are compared once; beyond this many others, the loop is too large to judge.
_MOST_PAIRS = 20_000
#: Where one cause is certain, more of them only add to the explanation.
_MOST_PAIRS_IF_SETTLED = 200
#: The probability that a block which an iteration allocates is also another's.
_SHARED_BLOCK = 0.001
_DERIVING = ("getelementptr", "phi", "select")
_SCOPED_INTRINSICS = ("llvm.stack", "llvm.lifetime.", "llvm.va_", "llvm.assume", "llvm.trap", "llvm.ubsantrap")


@dataclass(frozen=True)
class _Use:
    access: ContextAccess
    #: The instruction of the loop that makes the access, or leads to it.
    site: Instruction
    #: None for an access in a callee.
    subscript: Subscript | None
    #: The probability that it runs at all in one run of the loop.
    probability: float


class Conflicts:
    def __init__(self, dependences: Dependences, instance: Instance, loop: Loop) -> None:
        self._dependences, self._instance, self._loop = dependences, instance, loop
        self._frequencies = instance.body.procedure.frequencies
        self._position = cache(position)
        self._line = loop_position(loop).line
        self._callees = dependences.callees(instance, loop.instructions())

    @cached_property
    def _subscripts(self) -> Subscripts:
        return Subscripts(self._instance.body.procedure.cfg, self._loop, self._reads_private)

    def causes(self, known: Iterable[Cause]) -> list[Cause]:
        """Those beyond the `known` ones."""
        accesses = self._dependences.accesses(self._instance)
        sites = [each for each in self._loop.instructions() if each.site is not None or each in accesses]
        if not any(each.site or _is_volatile(each) or any(a.writes for a in accesses[each]) for each in sites):
            return []
        causes: list[Cause] = []
        uses: dict[object, _Use] = {}
        for site in sites:
            found = self._own_uses(site)
            if site.site is not None:
                causes += self._call(site, found)
            elif _is_volatile(site):
                message = f"the volatile access at line {position(site).line} must keep its order"
                causes.append(Cause(self._probability_to_run(site), message, position(site)))
            for use in found:
                key = (use.access.instance, use.access.place, use.access.writes, use.subscript)
                if key not in uses or uses[key].probability < use.probability:
                    uses[key] = use
        is_settled = any(cause.probability == 1 for cause in (*known, *causes))
        return [*causes, *self._among(uses.values(), _MOST_PAIRS_IF_SETTLED if is_settled else _MOST_PAIRS)]

    def _among(self, uses: Collection[_Use], most_pairs: int) -> Iterator[Cause]:
        writes, reads = [use for use in uses if use.access.writes], [use for use in uses if not use.access.writes]
        if len(writes) * len(uses) > most_pairs:
            yield Cause(UNDECIDED, "it has too many accesses to compare", loop_position(self._loop))
            return
        for index, write in enumerate(writes):
            for other in (*writes[index:], *reads):
                yield from self._conflict(write, other)

    def _probability_to_run(self, site: Instruction, times: float = 1.0) -> float:
        entries = self._frequencies.entries(self._loop)
        return min(times * self._frequencies.block[site.block] / entries, 1.0) if entries else 1.0

    def _reads_private(self, load: Instruction) -> bool:
        accesses = self._dependences.accesses(self._instance).get(load, ())
        targets = (target for each in accesses for target in each.targets.listed)
        return any(target.origin.storage is ObjectKind.STACK and self._is_made_in_loop(target) for target in targets)

    def _own_uses(self, site: Instruction) -> list[_Use]:
        accesses = self._dependences.accesses(self._instance).get(site, ())
        subscript = self._subscripts.subscript
        return [
            _Use(each, site, subscript(site, each.operand, each.place.size), self._probability_to_run(site))
            for each in accesses
        ]

    def _call(self, call: Instruction, uses: list[_Use]) -> Iterator[Cause]:
        """Adds the accesses of its callees to `uses`."""
        where, probability = position(call), self._probability_to_run(call)
        if self._has_hidden_effects(self._instance, call):
            yield Cause(probability, f"the call of {_callee(call)} at line {where.line} must keep its order", where)
        callees = self._dependences.callees(self._instance, [call])
        if self._dependences.analysis.provenance.has_stray_calls and (call.callee is None or callees.calls_indirectly):
            yield Cause(
                BY_REBUILDING * probability, f"the call at line {where.line} may lead to a rebuilt address", where
            )
        if any(total > _MOST_CALLEE_ACCESSES for total in accumulate(len(each.body.places) for each in callees)):
            yield Cause(UNDECIDED * probability, f"the call at line {where.line} does too much to compare", where)
            return
        for callee in callees:
            times = callee.body.procedure.frequencies.block
            for inner in callee.function.instructions():
                probability = self._probability_to_run(call, times[inner.block])
                uses += [
                    _Use(each, call, None, probability) for each in self._dependences.accesses(callee).get(inner, ())
                ]
                if self._has_hidden_effects(callee, inner) if inner.site is not None else _is_volatile(inner):
                    yield Cause(
                        probability,
                        f"the call at line {where.line} leads to {_callee(inner)}, which must keep its order",
                        where,
                        position(inner),
                    )

    def _has_hidden_effects(self, instance: Instance, call: Instruction) -> bool:
        """Input, output and the like, in code that has no body here."""
        if call.callee is None:
            return not self._dependences.callees(instance, [call]) or any(
                each.instruction is call for each in instance.unknown_calls
            )
        program = self._dependences.analysis.program
        effects = effects_of(call)
        if intrinsic_name(call):
            is_hidden = effects.ordered or effects.writes_hidden or effects.writes_unknown
            return is_hidden and not call.callee.startswith(_SCOPED_INTRINSICS)
        if program.resolve(instance.function.module, call.callee) in program.procedures or keeps_no_state(call.callee):
            return False
        # What an unknown pure function reads, the loop may write.
        return not effects.is_read_only or (effects.reads_unknown and not is_known(call.callee))

    def _conflict(self, write: _Use, other: _Use) -> Iterator[Cause]:
        shares = self._dependences.alias_by_object(write.access, other.access)
        if not shares:
            return
        by_bases = self._by_bases(write, other)
        probabilities = {
            each: share * self._across_iterations(write, other, each, by_bases) for each, share in shares.items()
        }
        probability = min(sum(probabilities.values()), 1.0) * min(write.probability, other.probability)
        if probability:
            name = object_name(max(probabilities, key=probabilities.__getitem__))
            first, second = self._position(write.access.instruction), self._position(other.access.instruction)
            verb = "writes too" if other.access.writes else "reads"
            yield Cause(
                probability,
                f"line {first.line} writes a part of {name} that line {second.line} {verb} in another iteration",
                first,
                second,
            )

    def _by_bases(self, write: _Use, other: _Use) -> float | None:
        """The probability that they meet in different iterations, if their base pointers settle it."""
        if write.subscript is None or other.subscript is None:
            return None
        if write.subscript.base is other.subscript.base is not None:
            return self._subscripts.meet(write.subscript, other.subscript)
        first, second = (base_of(use.site.operands[use.access.operand]) for use in (write, other))
        return 0.0 if _is_kept_apart(first, second) or _is_kept_apart(second, first) else None

    def _across_iterations(self, write: _Use, other: _Use, target: AbstractObject, by_bases: float | None) -> float:
        """Given that both reach this object, the probability that they meet in different iterations."""
        storage = target.origin.storage
        if storage is ObjectKind.STACK and self._is_made_in_loop(target):
            return UNDECIDED if self._may_be_of_outer_frame(target, write, other) else 0.0
        if storage is ObjectKind.HEAP and self._is_made_in_loop(target):
            return _SHARED_BLOCK
        if by_bases is not None:
            return by_bases
        if (one := self._within(write, target)) and (another := self._within(other, target)):
            return self._subscripts.meet(one, another)
        if storage is ObjectKind.HEAP:
            return SAME_OBJECT
        regions = (region for use in (write, other) for region in use.access.regions.get(target, ()))
        return UNDECIDED if storage is not ObjectKind.OUTSIDE and any(region.stride for region in regions) else 1.0

    def _within(self, use: _Use, target: AbstractObject) -> Subscript | None:
        """The subscript from the start of the object, if its base pointer has one known offset there."""
        if use.subscript is None or use.access.targets.unlisted:
            return None
        analysis, base = self._dependences.analysis, base_of(use.site.operands[use.access.operand])
        memory, may = analysis.inclusion.memory, analysis.flow.may(self._instance.base + use.access.place.node)
        regions = [memory.regions[location] for location in may if memory.objects[location] is target]
        if len(regions) != 1 or regions[0].stride:
            return None
        return self._subscripts.rebased(use.subscript, base, regions[0].low)

    def _is_made_in_loop(self, target: AbstractObject) -> bool:
        origin = target.origin
        if target.owner is not self._instance:
            return target.owner in self._callees
        if origin.storage is ObjectKind.STACK and not origin.type_node:
            return origin.is_temporary
        is_on_its_lines = origin.position is not None and self._line < origin.position.line <= self._last_line
        return is_on_its_lines and not (origin.storage is ObjectKind.STACK and target in self._prepared)

    @cached_property
    def _prepared(self) -> set[AbstractObject]:
        """What is accessed by name on the way into the loop, as a variable of a `for` clause is on any line."""
        dominators = self._instance.body.procedure.cfg.dominators
        before = set(dominators.ancestors(self._loop.header)) - {self._loop.header}
        accesses = self._dependences.accesses(self._instance)
        early = (each for site, found in accesses.items() if site.block in before for each in found)
        return {target for each in early if _names_local(each) for target in each.targets.listed}

    def _may_be_of_outer_frame(self, target: AbstractObject, *uses: _Use) -> bool:
        """Under recursion, a variable of a call that the loop leads to may also be one of a call that led to it."""
        if target.owner is None or self._instance not in self._dependences.descendants(target.owner):
            return False
        return not any(_names_local(use.access) for use in uses)

    @cached_property
    def _last_line(self) -> int:
        return max(position(block.terminator).line for block in self._loop.blocks)


def _names_local(access: ContextAccess) -> bool:
    base = base_of(access.instruction.operands[access.operand])
    return isinstance(base, Instruction) and base.opcode == "alloca"


def _is_kept_apart(restricted: Value, other: Value) -> bool:
    """`restrict` says nothing of a pointer that is based on the restricted one."""
    if not isinstance(restricted, Argument) or "noalias" not in restricted.attributes:
        return False
    if not isinstance(other, Instruction):
        return other is not restricted
    users = other.block.function.users()
    start: list[Value] = [restricted]
    derived = reachable(start, lambda each: [user for user in users.get(each, ()) if user.opcode in _DERIVING])
    is_copied = any(not _only_accesses(user, derived) for each in derived for user in users.get(each, ()))
    return other not in derived and not is_copied


def _only_accesses(user: Instruction, pointers: set[Value]) -> bool:
    return user.operands[0] not in pointers if user.opcode == "store" else user.opcode in (*_DERIVING, "load", "icmp")


def _is_volatile(instruction: Instruction) -> bool:
    return "volatile" in instruction.flags


def _callee(instruction: Instruction) -> str:
    return instruction.callee or ("unknown code" if instruction.site else "a volatile access")
