"""Events: calls of external code, volatile and atomic accesses, and the return. Both sides share each one's outcome."""

from abc import abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from burnish.errors import Unsupported
from burnish.ir.cfg import CFG
from burnish.ir.clone import may_return_twice
from burnish.ir.fingerprint import expanded
from burnish.ir.model import Instruction
from burnish.ir.types import METADATA, PTR, VOID, FloatType
from burnish.ir.values import InlineAsm, Symbol, Value
from burnish.semantics.effects import Effects, argument_attributes, call_attributes, effects_of
from burnish.semantics.floating import REWRITE_FLAGS
from burnish.semantics.libcall_types import State as LibraryState
from burnish.semantics.libcalls import library_function
from burnish.semantics.operations import intrinsic_name
from burnish.semantics.table import Lane, lane_types
from burnish.semantics.value_attributes import misaligned, result_value_attributes
from burnish.smt.bdd import Cond
from burnish.verify.kernel.accesses import MemoryExecutor
from burnish.verify.kernel.facts import Effort
from burnish.verify.kernel.frames import is_allocation
from burnish.verify.kernel.memory import FIRST_HEAP, Copy, Memory, Merge, Place
from burnish.verify.kernel.run import State
from burnish.verify.kernel.terms.nodes import Cell, Cells, Node, parts_of

RETURN, RESUME = ("return",), ("resume",)
#: Such a function may close a stream, which frees it.
_CLOSES = LibraryState.SYSTEM | LibraryState.HEAP
#: A function that writes one of these may free the string that an earlier call gave.
_REPLACED = LibraryState.STATIC | LibraryState.ENVIRONMENT
#: An access on one side of these does not show that it is allowed on the other.
_BARRIERS = ("stackrestore", "invariant.start", "invariant.end")


class Copied(NamedTuple):
    """An argument that is passed by value."""

    memory: Memory
    place: Place


class Reach(NamedTuple):
    """The objects that an event may read or write, and those that it may write. None is all that has escaped."""

    sees: tuple[Node, ...] | None = None
    writes: tuple[Node, ...] | None = None
    may_not_return: bool = True
    #: If it does, the caller sees memory.
    may_unwind: bool = True
    #: Whether it may free an object, or change the floating-point environment.
    begins_epoch: bool = True


@dataclass
class Event:
    #: Two events can correspond only if their kinds are equal. The first item names the sort of event.
    kind: tuple[Hashable, ...]
    instruction: Instruction
    state: State
    operands: list[Cells | Copied]
    reach: Reach
    #: The function's own objects in shared memory that it cannot reach, and those that it can only read.
    hidden: frozenset[Node]
    unwritten: frozenset[Node]
    #: Whether it returns a new object.
    allocates: bool = False
    # The source fills in the rest: its number, where control comes back, the memory that it leaves, and its result.
    number: Node = field(init=False)
    returns: Cond = field(init=False)
    outcome: Memory = field(init=False)
    result: Cells = ()

    @property
    def leaves_function(self) -> bool:
        return self.kind[:1] in (RETURN, RESUME)


def is_pure(call: Instruction) -> bool:
    """Whether a call only reads, so that it is a function of its arguments and of memory, and no event."""
    is_copied = any("byval" in argument_attributes(call, at) for at in range(len(call.arguments)))
    attributes = call_attributes(call)
    may_land = call.opcode == "invoke" and "nounwind" not in attributes
    return effects_of(call).is_read_only and not is_copied and not may_land and "noreturn" not in attributes


def _only_reads(item: Instruction, index: int) -> bool:
    is_argument = item.site and index < len(item.arguments)
    return bool(is_argument and {"readonly", "readnone"} & argument_attributes(item, index).keys())


def _implicit_operands(call: Instruction) -> list[Hashable]:
    """The types that `elementtype` names, and the variable arguments that a thunk's `musttail` call passes on."""
    function = call.block.function
    names = (argument_attributes(call, at).get("elementtype") for at in range(len(call.arguments)))
    return [*map(function.module.parse_type, filter(None, names)), function.variadic and "musttail" in call.flags]


def callee_name(call: Instruction) -> str | None:
    """The name by which a call is matched. A `bcmp` gives zero just where `memcmp` does."""
    row = library_function(call)
    return "memcmp" if row and row.name == "bcmp" else call.callee


def _has_one_result(call: Instruction) -> bool:
    """Of a call that only reads. LLVM may give any NaN, and may or may not know an object's size."""
    if name := intrinsic_name(call):
        return name != "objectsize" and not any(isinstance(each, FloatType) for each in lane_types(call.type))
    return library_function(call) is not None


def _may_repeat(cfg: CFG, callee: str | None) -> bool:
    calls = [item for item in cfg.function.having(("call", "invoke")) if item.callee == callee]
    return len(calls) > 1 or any(call.block in cfg.loop_of for call in calls)


class EventExecutor(MemoryExecutor):
    @abstractmethod
    def happen(self, event: Event) -> Cells:
        """Move on to the state after the event, and give its result."""

    @abstractmethod
    def note_pure_call(self, call: Instruction, is_defined: Cond) -> None:
        """It has undefined behaviour unless the condition holds."""

    @abstractmethod
    def unwind(self, call: Instruction, unwinds: Cond) -> None:
        """Take the paths on which the call has thrown an exception out of the present state."""

    def may_end(self, guard: Cond) -> None:
        """Here a run may stop, or go on for ever, other than by undefined behaviour."""

    def event(
        self,
        kind: tuple[Hashable, ...],
        item: Instruction,
        operands: Sequence[Cells | Copied],
        reach: Reach,
        allocates: bool = False,
    ) -> Cells:
        shared = (object for object, is_private in self.side.frame.objects.items() if not is_private)
        unescaped = frozenset(shared) - self.state.escaped | self._unescaped_blocks(item)
        written = [each for at, each in enumerate(operands) if not _only_reads(item, at)]
        hidden, unwritten = (unescaped - self._arms_in(passed) for passed in (operands, written))
        cells = self.happen(Event(kind, item, self.state, list(operands), reach, hidden, unwritten, allocates))
        unwinds = self.terms.where(self.state.last, lambda last: self.run.unwinding.get(last, self.terms.false))
        if item.site and self.state.guard.meets(unwinds):
            self.unwind(item, unwinds)
        return cells

    def _unescaped_blocks(self, item: Instruction) -> frozenset[Node]:
        """The blocks on the heap that other code cannot have learned of yet."""
        calls = (call for call, users in self.side.frame.unescaped.items() if item in users)
        return frozenset(
            each for each in self._objects_in(map(self.get, calls)) if each.least >= FIRST_HEAP and each.is_constant
        )

    def _arms_in(self, operands: Iterable[Cells | Copied]) -> set[Node]:
        return {arm for object in self._objects_in(operands) for _, arm in self.terms.arms(object)}

    @staticmethod
    def _objects_in(operands: Iterable[Cells | Copied]) -> list[Node]:
        cells = (cell for operand in operands if not isinstance(operand, Copied) for cell in operand)
        return [cell.value.operands[0] for cell in cells if cell.value.kind == "pointer"]

    def after(self, state: State, source: Event, hidden: Iterable[Node]) -> State:
        """The state that an event leaves, which starts in `state` and has the outcome of the source's."""
        after, memories = state.under(state.guard & source.returns), self.memories
        after.last = source.number
        after.epoch = source.number if source.reach.begins_epoch else state.epoch
        if source.reach.writes is None:
            after.memory = source.outcome
            for place in map(self.objects.whole, sorted(hidden, key=lambda object: object.number)):
                after.memory = memories.write(after.memory, place, memories.copy_of(state.memory, place))
        written = list(source.reach.writes or ())
        if source.reach.writes is not None and source.kind[0] == "call":
            # What it returns may be memory that was inaccessible until now, and that it has filled.
            written += self._objects_in([source.result])
        for place in map(self.objects.whole, written):
            after.memory = memories.write(after.memory, place, Copy(source.outcome, place.object, place.address))
        return after

    def surviving(self, event: Event) -> frozenset[Node]:
        """The objects that it leaves as they are, and whose contents matter after it."""
        return frozenset(each for each in event.unwritten if not event.state.alive.get(each, self.terms.true).never)

    def ordered(self, item: Instruction) -> Cells:
        """A volatile or atomic access, or an operation outside the default floating-point environment."""
        operands, reach = [self.use(each) for each in item.operands], Reach(may_not_return=False, may_unwind=False)
        align = item.align
        if item.opcode in ("load", "store") and "atomic" not in item.flags:
            pointer = self.defined(self.get(item.operands[-1])[0], "an address")
            object, address = pointer.operands[0], self.objects.number(pointer, item.operands[-1].type)
            self.require(~misaligned(self.terms, address, item.align), "an access may be misaligned")
            reach, align = Reach((object,), (object,) * (item.opcode == "store"), True, False, False), 0
        elif self.is_source and item.opcode in ("load", "store", "atomicrmw", "cmpxchg"):
            self.defined(self.get(item.operands[item.opcode == "store"])[0], "")
        types = tuple(value.type for value in (item, *item.operands))
        # `!nontemporal` is a hint, but has no defined meaning on an atomic access.
        flags = item.flags | (item.metadata.keys() & {"nontemporal"} if "atomic" in item.flags else set())
        kind = item.opcode, frozenset(flags), item.predicate, item.detail, align, types, self.side.tags.of(item)
        cells = self.event(kind, item, operands, reach)
        return self.constrained(result_value_attributes(item), item.type, cells) if cells else cells

    def call_external(self, call: Instruction, arguments: Sequence[Cells]) -> Cells:
        assert call.site is not None
        callee, module = call.operands[0], self.side.function.module
        if may_return_twice(call):
            raise Unsupported("a call that returns twice")
        types = tuple(expanded(module, str(each)) if each.type is METADATA else each.type for each in call.operands[1:])
        is_special = isinstance(callee, InlineAsm) or intrinsic_name(call)
        flags = call.flags & (REWRITE_FLAGS | {"nsz"})
        kind = callee if is_special else None, call.site.signature, types, flags, *_implicit_operands(call)
        pointer = [] if isinstance(callee, Symbol | InlineAsm) else [self._callee_pointer(call)]
        if is_pure(call):
            return self._pure_call(call, (callee_name(call), kind), [*pointer, *arguments])
        passed = [self._passed(call, index, cells) for index, cells in enumerate(arguments)]
        passed += map(self.use, call.operands[1 + len(arguments) :])
        tags = self.side.tags.of(call), *self.side.tags.fields_of(call)
        handler = call_attributes(call).get('"trap-func-name"')
        return self.event(
            ("call", *kind, *tags, handler, call.site.bundles),
            call,
            [*passed, *pointer],
            self.reach(call),
            is_allocation(call),
        )

    def _callee_pointer(self, call: Instruction) -> Cells:
        if call.operands[0].type is not PTR:
            raise Unsupported(f"a call through a {call.operands[0].type}")
        pointer = self.defined(self.get(call.operands[0])[0], "a function pointer")
        if self.is_source and not self.objects.null_is_valid:
            self.require(self.terms.nonzero(pointer.operands[1]), "")
        return (Lane(pointer, self.terms.false),)

    def require_listed_callee(self, call: Instruction) -> None:
        """Of a call with `!callees`, even a direct one."""
        module, terms = self.side.function.module, self.terms
        if isinstance(call.operands[0], InlineAsm):
            raise Unsupported("!callees on inline assembly")
        listed = map(module.parse_constant, module.metadata[call.metadata["callees"]].items)
        callee, *addresses = (self.get(each)[0].value.operands[1] for each in (call.operands[0], *listed))
        self.require(terms.any(*(terms.eq(callee, each) for each in addresses)), "an unlisted callee")

    def reach(self, call: Instruction) -> Reach:
        effects, attributes, row = effects_of(call), call_attributes(call), library_function(call)
        from_c = self.context.assumptions.from_c
        reads = self._reached(effects.reads_unknown, effects.reads_errno, [each.pointer for each in effects.reads])
        writes = self._reached(effects.writes_unknown, effects.writes_errno, [each.pointer for each in effects.writes])
        if row and not row.runs_other_code:
            frees = row.deallocation or (row.allocation and row.allocation.resizes is not None)
            begins_epoch = bool(frees or row.writes & _REPLACED) or row.accesses_fp_environment or _CLOSES in row.writes
        else:
            # Without `nosync`, it may have another thread do the freeing.
            is_harmless = "nofree" in attributes and "nosync" in attributes
            may_free = (writes != () or effects.writes_hidden) and not is_harmless
            begins_epoch = may_free or (from_c and effects.writes_hidden) or intrinsic_name(call) in _BARRIERS
        may_unwind = effects.may_not_return and "nounwind" not in attributes
        # The memory of a C program that has been stopped may still be looked at.
        sees_all = reads is None or writes is None or (from_c and "noreturn" in attributes)
        sees = None if sees_all else tuple(dict.fromkeys([*(reads or ()), *(writes or ())]))
        return Reach(sees, writes, effects.may_not_return, may_unwind, begins_epoch)

    def _reached(self, is_unknown: bool, has_errno: bool, pointers: list[Value]) -> tuple[Node, ...] | None:
        objects = self._objects_in(map(self.get, pointers))
        if is_unknown or not all(self.run.well_defined.holds(self.state.guard, each) for each in objects):
            return None
        return tuple(dict.fromkeys(objects + [self.objects.errno] * has_errno))

    def _passed(self, call: Instruction, index: int, cells: Cells) -> Cells | Copied:
        attributes, module = argument_attributes(call, index), self.side.function.module
        if "byval" not in attributes:
            return cells
        size = self.objects.size(module.layout.size(module.parse_type(attributes["byval"])))
        return Copied(self.memory_of(call.arguments[index]), self.range(call, index, cells[0], size, writes=False))

    def _pure_call(self, call: Instruction, kind: Hashable, arguments: list[Cells]) -> Cells:
        """An unknown function of its arguments and of what it may read."""
        terms, effects, name = self.terms, effects_of(call), self.context.number(kind)
        inputs = [part for argument in arguments for cell in argument for part in self.as_input(cell)]
        inputs += self.versions_read(call, effects)
        may_round = any(isinstance(each.type.scalar, FloatType) for each in (call, *call.arguments))
        if (may_round or (not intrinsic_name(call) and not library_function(call))) and (mode := self.rounding_mode):
            inputs.append(mode)
        read = self._reached(effects.reads_unknown, effects.reads_errno, [each.pointer for each in effects.reads])
        may_be_freed = effects.reads_hidden or read is None or any(each not in self.objects.named for each in read)
        state, when = self.state, [self.state.epoch] * may_be_freed
        if effects.may_not_return:
            # If it does not, the run must end after the same events; and if it unwinds, with the same memory.
            self.before_pure_call(call, True)
            may_unwind = (
                "nounwind" not in call_attributes(call) and "nounwind" not in self.context.source.function.attributes
            )
            when += [state.last, *[self._version(self.memories.given(state.memory, state.guard))] * may_unwind]
        is_defined = terms.flag(("defined", name), *inputs, *when)
        if tag := self.side.tags.of(call):
            is_defined &= terms.flag(("has type", name, tag), *inputs)
        if effects.reads_memory:
            self.note_scopes(is_defined, False)
        callee = self.side.function.module.functions.get(call.callee or "")
        may_be_missing = callee is not None and "extern_weak" in callee.keywords
        self.note_pure_call(call, terms.true if effects.is_speculatable and not may_be_missing else is_defined)
        if effects.may_not_return:
            returns = terms.flag(("returns", name), *inputs)
            self.may_end(state.guard & ~returns)
            self.state = state.under(state.guard & returns)
        if call.type is VOID:
            return ()
        varies = self.may_return_undef(call)
        result = ("result", name, outcome) if (outcome := self._outcome(call, name, inputs)) else ("result", name)
        cells = self.context.unknown_cells(result, call.type, self.objects.any_object, varies, *inputs)
        for part in (part for cell in cells for part in parts_of(cell.value)):
            self.undef.note_read(part)
        cells = cells if self.certificate.quantifies else tuple(Lane(self.undef.sample(v), p) for v, p in cells)
        self.undef.ties.relate(self.undef.leaves_in(cells) if len(cells) > 1 else 0)
        if call.callee != callee_name(call):
            [(order, poison)] = cells
            other = terms.bounded("bcmp", order.bits, 1, (1 << order.bits) - 1, order, *inputs)
            cells = (Lane(terms.ite(terms.equals(order, 0), terms.like(order, 0), other), poison),)
        return self.returned_argument(call, arguments[-len(call.arguments) :]) or cells

    def _outcome(self, call: Instruction, name: int, inputs: list[Node]) -> int:
        """Which of its possible results a callee gives, since it may `freeze`. No two calls of the target share one."""
        context, key = self.context, (name, *inputs)
        if not self.run.is_proof_of_ir or _has_one_result(call):
            return 0
        outcomes, scope = self.run.outcomes, self.scope
        taken, fresh = outcomes[key], outcomes[name, scope]
        if self.is_source:
            if _may_repeat(context.target.cfg, call.callee) and (not taken or key in context.repeated_choices):
                taken.append(self.unused_copy(name))
                # Before the cut, this call is the one that the next iteration begins with.
                fresh += [] if outcomes[call, -scope] else taken[-1:]
            elif scope < 0:
                outcomes[call, scope] = taken[-1:] or [0]
            return taken[-1] if taken else 0
        # One iteration stands for many, so each needs a result that the source chooses in that iteration.
        offered = [each for each in (*taken, *fresh) if not scope or each in fresh]
        is_stale = scope > 0 and bool(taken) and set(taken).isdisjoint(fresh)
        context.repeated_choices.update([key] if self.unused_copy(key) or is_stale else [])
        copy = self.unused_copy(name, offered)
        return copy if not scope or copy in fresh else -self.run.visit(call)

    def as_input(self, cell: Cell) -> list[Node]:
        """A callee may read undef many times, so such an argument goes by its term too. Poison has no value."""
        terms, guard = self.terms, self.state.guard
        is_defined = self.facts.proves(guard, ~cell.poison, Effort.UNFOLD)
        poison = terms.false if is_defined else cell.poison
        identity = 0 if self.run.well_defined.holds(guard, cell.value) else cell.value.number
        return [*parts_of(cell.value), terms.from_condition(poison), self.context.event(identity)]

    def versions_read(self, call: Instruction, effects: Effects) -> list[Node]:
        """Terms that are equal only if all that a call may read is."""
        objects = self._reached(effects.reads_unknown, effects.reads_errno, [each.pointer for each in effects.reads])
        self.before_pure_call(call, objects != ())
        memory = self.memories.given(self.state.memory, self.state.guard)
        logs = [memory] if objects is None else [self.memories.relevant(memory, self.objects.whole(o)) for o in objects]
        alive = [self.terms.from_condition(self.is_alive(object)) for object in objects or ()]
        return [*map(self._version, logs), *alive, *[self.state.last] * (effects.reads_hidden or objects is None)]

    def pure_call_place(self, call: Instruction) -> Place:
        """An empty place, under which the source's memories at its calls of one function are filed."""
        name = self.terms.unknown(("read by", callee_name(call)), self.objects.bits)
        return Place(self.memories.nothing, name, self.objects.size(0))

    def before_pure_call(self, call: Instruction, reads: bool) -> None:
        """The two sides' memories may be compared here."""

    def _version(self, memory: Memory) -> Node:
        arms = memory.arms if isinstance(memory, Merge) else [(self.terms.true, memory)]
        return self.terms.cases((test, self.context.event(part.number)) for test, part in arms)

    def may_return_undef(self, call: Instruction) -> bool:
        is_known = call.site and (
            intrinsic_name(call) or library_function(call) or "allocsize" in call_attributes(call)
        )
        return self.context.undef_inputs and not is_known

    @staticmethod
    def returned_argument(call: Instruction, arguments: Sequence[Cells | Copied]) -> Cells | None:
        for index, (value, cells) in enumerate(zip(call.arguments, arguments, strict=False)):
            is_passed = value.type is call.type and not isinstance(cells, Copied)
            if is_passed and "returned" in argument_attributes(call, index):
                return tuple(cells)  # type: ignore[arg-type]
        return None
