"""Calls, and all else that the outside can observe. Each is an event, whose outcome both sides share."""

from abc import abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from burnish.errors import Unsupported
from burnish.ir.attributes import Attributes
from burnish.ir.clone import may_return_twice
from burnish.ir.model import Instruction
from burnish.ir.types import METADATA, VOID
from burnish.ir.values import Constant, InlineAsm, Symbol
from burnish.semantics.effects import ANYTHING, Effects, argument_attributes, effects_of
from burnish.semantics.floating import REWRITE_FLAGS
from burnish.semantics.operations import intrinsic_name, operands_of, operation_of
from burnish.semantics.table import Lane
from burnish.semantics.value_attributes import argument_value_attributes, result_value_attributes, value_attributes_of
from burnish.verify.simulation.accesses import MemoryMachine
from burnish.verify.simulation.conditions import Cond
from burnish.verify.simulation.context import State
from burnish.verify.simulation.facts import Effort
from burnish.verify.simulation.frames import TRANSFERS, is_ordered
from burnish.verify.simulation.library import known_name
from burnish.verify.simulation.lifetimes import MARKERS
from burnish.verify.simulation.memory import Memory, Merge, Place
from burnish.verify.simulation.nodes import Cell, Cells, Node

_IDENTITIES = ("expect", "expect.with.probability", "ssa.copy")
_IGNORED = ("experimental.noalias.scope.decl", "donothing", "dbg.value", "dbg.declare", "dbg.label", "dbg.assign")
_ATOMICS = ("atomicrmw", "cmpxchg", "fence")
_MODELLED = (*_IDENTITIES, *_IGNORED, *MARKERS, "assume", "is.constant")


class Copied(NamedTuple):
    memory: Memory
    place: Place


@dataclass
class Event:
    #: Two events can correspond only if their kinds are equal.
    kind: Hashable
    instruction: Instruction
    state: State
    #: For an argument that is passed by value, the bytes that are copied.
    operands: list[Cells | Copied]
    effects: Effects
    # The source fills in the rest.
    result: Cells = ()
    after: State = field(init=False)
    #: The memory that outside code leaves, if it changes any.
    outcome: Memory = field(init=False)

    @property
    def sees_memory(self) -> bool:
        """The caller sees it too, if the call does not return."""
        effects = self.effects
        return (
            changes_memory(effects)
            or bool(effects.reads)
            or effects.reads_unknown
            or effects.reads_errno
            or effects.may_not_return
        )


def changes_memory(effects: Effects) -> bool:
    is_opaque = effects.ordered and (effects.reads_unknown or bool(effects.reads))
    return bool(effects.writes) or effects.writes_unknown or effects.writes_errno or is_opaque


def is_event(instruction: Instruction) -> bool:
    name = intrinsic_name(instruction)
    if instruction.opcode in ("load", "store") or name in TRANSFERS:
        return is_ordered(instruction)
    if instruction.opcode != "call" or name in _MODELLED or operation_of(instruction):
        return instruction.opcode in _ATOMICS
    is_copied = any("byval" in argument_attributes(instruction, at) for at in range(len(instruction.arguments)))
    return is_copied or not effects_of(instruction).is_removable


class CallMachine(MemoryMachine):
    @abstractmethod
    def happen(self, event: Event) -> Cells:
        """Move on to the state after the event, and give its result."""

    @abstractmethod
    def consult(self, call: Instruction, is_defined: Cond) -> None:
        """A call that leaves no trace, and is defined under this condition."""

    def execute(self, instruction: Instruction) -> None:
        self.at = instruction
        self.state.exposed |= self.side.frame.exposers.get(instruction, set())
        cells = self._result(instruction)
        if cells and not self.state.guard.never:
            self.values[instruction] = tuple(Lane(self.settle(cell.value), cell.poison) for cell in cells)
        elif instruction.type is not VOID:
            self.values[instruction] = cells

    def _result(self, instruction: Instruction) -> Cells:
        opcode = instruction.opcode
        if opcode == "call":
            return self._call(instruction)
        if opcode in _ATOMICS or (opcode in ("load", "store") and is_ordered(instruction)):
            return self._ordered(instruction)
        if opcode == "load":
            return self.load(instruction)
        if opcode == "store":
            self.store(instruction)
            return ()
        if opcode == "alloca":
            return (Lane(self.side.frame.pointers[instruction], self.terms.false),)
        if opcode == "freeze":
            return self.freeze(instruction)
        if opcode == "select" and instruction.detail:
            value, promise = instruction.operands[1], value_attributes_of(Attributes.parse(instruction.detail))
            return self.promised(promise, value.type, self.get(value), self.side.looseness.is_loose(value))
        if (cells := self.compute(instruction)) is None:
            raise Unsupported(f"the instruction {opcode} on {instruction.type}")
        return self.respelled(instruction, cells, self.get)

    def _ordered(self, access: Instruction) -> Cells:
        types = tuple(value.type for value in (access, *access.operands))
        kind = (
            access.opcode,
            access.flags,
            access.predicate,
            access.detail,
            access.align,
            types,
            self.side.tags.of(access),
        )
        cells = self.happen(Event(kind, access, self.state, list(map(self.get, access.operands)), ANYTHING))
        return self.promised(result_value_attributes(access), access.type, cells, is_input=True) if cells else cells

    def _call(self, call: Instruction) -> Cells:
        assert call.site is not None
        name = intrinsic_name(call)
        if name in _IGNORED:
            return ()
        if name in MARKERS:
            self.mark(call.arguments[-1], starts=name == "lifetime.start")
            return ()
        if name != "assume" and (call.site.bundles or any(value.type is METADATA for value in call.arguments)):
            raise Unsupported(f"the operand bundles or metadata of a call of {call.callee or 'a pointer'}")
        arguments = [
            self.promised(
                argument_value_attributes(call, at), value.type, self.get(value), self.side.looseness.is_loose(value)
            )
            for at, value in enumerate(call.arguments)
        ]
        if operation_of(call):
            cells = self.compute(call, arguments[: len(operands_of(call))]) or ()
        else:
            cells = self._special(call, name, arguments)
            cells = self.flagged(call, cells) if cells else cells
        if not cells or self.state.guard.never:
            return cells
        return self.promised(
            result_value_attributes(call), call.type, cells, self.side.looseness.is_loose(call), not name
        )

    def _special(self, call: Instruction, name: str | None, arguments: list[Cells]) -> Cells:
        if name in _IDENTITIES:
            return arguments[0]
        if name == "assume":
            self.assume_bundles(call)
            self.require(
                self.terms.to_condition(self.defined(call.arguments[0], "an assumption")), "an assumption may fail"
            )
        elif name == "is.constant":
            return (Lane(self._is_constant(call, arguments[0][0].value), self.terms.false),)
        elif name in TRANSFERS and not is_ordered(call):
            self.transfer(call, name, arguments)
        else:
            return self.call_outside(call, arguments)
        return ()

    @abstractmethod
    def assume_bundles(self, call: Instruction) -> None: ...

    def _is_constant(self, call: Instruction, value: Node) -> Node:
        """It may say either. Where the target no longer asks, the source says what LLVM does when it gives up."""
        if any(intrinsic_name(item) == "is.constant" for item in self.world.target.function.instructions()):
            return self.choose("is.constant", 1, self.parts(value)[-1])
        return self.terms.const(isinstance(call.arguments[0], Constant), 1)

    def call_outside(self, call: Instruction, arguments: list[Cells]) -> Cells:
        assert call.site is not None
        callee = call.operands[0]
        if may_return_twice(call):
            raise Unsupported("a call that returns twice")
        is_named = isinstance(callee, Symbol | InlineAsm)
        name = "memcmp" if known_name(call) == "memcmp" else callee
        types = tuple(value.type for value in call.arguments)
        kind = "call", name if is_named else None, call.site.signature, types, call.flags & REWRITE_FLAGS
        pointer = [] if is_named else [(Lane(self.defined(callee, "a function pointer"), self.terms.false),)]
        if not is_event(call):
            return self._enquiry(call, kind, [*pointer, *arguments])
        passed = [self._passed(call, index, cells) for index, cells in enumerate(arguments)]
        return self.happen(Event(kind, call, self.state, [*pointer, *passed], effects_of(call)))

    def _passed(self, call: Instruction, index: int, cells: Cells) -> Cells | Copied:
        copied = argument_attributes(call, index).get("byval")
        if not copied:
            return cells
        module, (pointer,) = self.side.function.module, cells
        size = self.objects.size(module.layout.size(module.parse_type(copied)))
        self.require(~pointer.poison, "an address may be poison")
        self.require_dereferenceable(pointer.value, size)
        self.require_live(pointer.value.operands[0])
        return Copied(self.memory_of(call.arguments[index]), Place.at(pointer.value, size))

    def _enquiry(self, call: Instruction, kind: Hashable, arguments: list[Cells]) -> Cells:
        """A call that only reads, and returns: an unknown function of its arguments and of what it may read."""
        terms, effects, name = self.terms, effects_of(call), self.world.number(kind)
        cells = [self._without_doubt(cell) for argument in arguments for cell in argument]
        inputs = [part for cell in cells for part in (*self.parts(cell.value), terms.from_condition(cell.poison))]
        if effects.reads_memory:
            inputs += [self._version(self.memories.given(self.state.memory, self.state.guard)), self.state.last]
        self.consult(call, terms.true if effects.is_speculatable else terms.flag(("defined", name), *inputs))
        return () if call.type is VOID else self.world.unknown_cells(("result", name), call.type, *inputs)

    def _without_doubt(self, cell: Cell) -> Cell:
        """One side may say that an argument is not poison, where the other leaves it to be shown."""
        is_defined = self.facts.proves(self.state.guard, ~cell.poison, Effort.UNFOLD)
        return cell._replace(poison=self.terms.false) if is_defined else cell

    def sparing(self, objects: frozenset[Node], before: Memory, after: Memory) -> Memory:
        """`after`, with the contents that some objects had `before`."""
        for object in sorted(objects, key=lambda object: object.number):
            place = self.objects.whole(object)
            after = self.memories.write(after, place, self.memories.copy_of(before, place))
        return after

    def _version(self, memory: Memory) -> Node:
        arms = memory.arms if isinstance(memory, Merge) else [(self.terms.true, memory)]
        return self.terms.cases((test, self.world.event(part.number)) for test, part in arms)

    def leave(self, instruction: Instruction) -> None:
        function, results = self.side.function, []
        for value in instruction.operands:
            promise = value_attributes_of(function.result_attributes)
            results.append(self.promised(promise, value.type, self.get(value), self.side.looseness.is_loose(value)))
            for argument in function.arguments:
                if "returned" in argument.attributes:
                    for ours, given in zip(results[0], self.values[argument], strict=True):
                        same = ours.poison | (~given.poison & self.terms.eq(ours.value, given.value))
                        self.require(same, "the result may differ from the parameter that is marked returned")
        self.require(self.terms.truth("noreturn" not in function.attributes), "a noreturn function may return")
        self.happen(Event("return", instruction, self.state, list(results), ANYTHING))
