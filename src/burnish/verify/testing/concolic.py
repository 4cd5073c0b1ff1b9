"""A run that also computes a term for each value that depends on its inputs, and notes how it could have gone instead.

Nothing rests on those terms: they only suggest other inputs.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from math import inf
from typing import NamedTuple

from burnish.errors import Unsupported
from burnish.ir.cfg import CFG
from burnish.ir.layout import DataLayout
from burnish.ir.model import Block, Function, Instruction
from burnish.ir.types import I1, I8, PTR, VOID, ArrayType, IntType, StructType, Type, member_type, member_types
from burnish.ir.values import ConstInt, InlineAsm, Value
from burnish.semantics.interpreter.data import NOWHERE, Allocation, Datum, Indeterminate, Pointer, Storage, is_poison
from burnish.semantics.interpreter.libc.calls import bind
from burnish.semantics.interpreter.memory import MemoryAccess
from burnish.semantics.interpreter.replay.shadow import Marked
from burnish.semantics.interpreter.replay.stepper import Activation
from burnish.semantics.interpreter.varargs import Extras
from burnish.semantics.operations import intrinsic_name
from burnish.semantics.scenario import Visit
from burnish.semantics.table import LANEWISE, TRAPPING, Operation
from burnish.semantics.value_attributes import NO_VALUE_ATTRIBUTES, result_value_attributes
from burnish.smt.solver import Term
from burnish.verify.testing.calls import TrialRun
from burnish.verify.testing.distances import Distances
from burnish.verify.testing.execution import integer_operation
from burnish.verify.testing.inputs import CAPACITY, SPACING, CallEffects
from burnish.verify.testing.library import CHARACTER_FUNCTIONS, COMPARISONS, INTEGER_CONVERSIONS
from burnish.verify.testing.shadow_memory import ShadowMemory, joined
from burnish.verify.testing.tape import Shadow, TapedInputs

#: In bytes: the most that a search asks one call to copy or compare, and to allocate.
_LONGEST_COPY, _LARGEST_REQUEST = 1 << 9, 1 << 16
_ITERATIONS = 2
_COPIES = ("memcpy", "memmove")
_STRING_COPIES = ("strcpy", "stpcpy")
_ALLOCATORS = {"malloc": (0,), "calloc": (0, 1), "realloc": (1,), "strdup": (), "strndup": ()}


class Alternative(NamedTuple):
    condition: Term
    #: From there to an edit.
    distance: float
    #: What a search counts its attempts by.
    edge: Hashable


class Decision(NamedTuple):
    """A branch, or a condition for the run to be defined."""

    #: What held in this run.
    taken: Shadow
    alternatives: Sequence[Alternative]
    is_branch: bool

    @property
    def has_detour(self) -> bool:
        """Whether another way leads to an edit too."""
        return self.is_branch and any(each.distance < inf for each in self.alternatives)


class _Output(NamedTuple):
    """An argument through which an external call may have written."""

    cause: Hashable
    argument: int
    offset: int
    #: Of the variable or member that it points to, if that is seen.
    type: Type | None
    #: The offsets that have been given their values since.
    settled: set[int]


class ConcolicRun(TrialRun):
    _world: TapedInputs

    def __init__(
        self, function: Function, inputs: TapedInputs, fuel: int, given: Sequence[Shadow | None], goal: Distances | None
    ) -> None:
        """`given` has the terms of the arguments. Only the source has a `goal`."""
        super().__init__(function, inputs, fuel, is_source=goal is not None)
        self._alg, self._goal, self._memory = inputs.alg, goal, ShadowMemory(self.machine, inputs)
        self.machine.memory.watchers.append(self._settle)
        self.decisions: list[Decision] = []
        self.edges: set[Hashable] = set()
        #: Each block that has run, with the number of decisions before it first did.
        self.entered: dict[Block, int] = {}
        #: Each edit that has been reached, with the numbers of decisions and of events before it first was.
        self.reached: dict[Instruction, tuple[int, int]] = {}
        #: The result, the arguments of events and what was last stored outside, each under a name that both sides use.
        self.observed: dict[Hashable, Shadow] = {}
        #: How often one branch in one call may depend on the inputs.
        self.patience, self.has_lost_patience = inf, False
        self._rounds: list[Counter[Instruction]] = []
        self._shadows: list[dict[Value, Shadow | None]] = []
        self._pending: dict[Value, Shadow | None] = {}
        #: The terms of the arguments of the call that is being made, and of the result of the last.
        self._passing = given
        self._returning: Shadow | None = None
        #: The events before the external call that is being made.
        self._call_number = 0
        #: For each call that is under way, where it was made and the distance from there to an edit.
        self._context: list[tuple[Instruction | None, float]] = [(None, inf)]
        self._known: set[Term] = set()
        #: The blocks that `memset` has filled, and that hold no struct. A call may fill them again.
        self._buffers: set[Allocation] = set()
        self._stills = Counter[Block]()
        self._outputs: dict[Allocation, _Output] = {}
        #: The terms of what calls have written there.
        self._written: set[Shadow | None] = set()

    @property
    def distance(self) -> float:
        """To an edit, from where the source is."""
        assert self._goal is not None and self._visit is not None
        return self._goal.of(self._visit.instruction.block, self._context[-1][1])

    def _begin(self, instruction: Instruction) -> Visit:
        visit = self._world.visit = super()._begin(instruction)
        if self._goal and instruction.block.function.name in self._goal.hops and self._goal.is_edit(instruction):
            self.reached.setdefault(instruction, (len(self.decisions), len(self.events)))
        return visit

    def _call(self, function: Function, arguments: Sequence[Marked], extras: Extras | None = None) -> Marked:
        site = self._visit and self._visit.instruction
        distance = self._goal.after(site, self._context[-1][1]) if self._goal and site else inf
        self._context.append((site, distance))
        self._shadows.append(dict(zip(function.arguments, self._passing, strict=False)))
        self._rounds.append(Counter())
        result = super()._call(function, arguments, extras)
        del self._context[-1], self._shadows[-1], self._rounds[-1]
        return result

    def _run_block(self, frame: Activation, block: Block, previous: Block | None) -> Block | None:
        self.entered.setdefault(block, len(self.decisions))
        if self._goal and previous and (phis := block.phis) and phis[0] in frame.values:
            self._require_progress(frame, phis, previous)
        return super()._run_block(frame, block, previous)

    def _require_progress(self, frame: Activation, phis: Sequence[Instruction], previous: Block) -> None:
        """A loop whose variables stand still, as with a step of zero, would only use up the fuel."""
        block, values = phis[0].block, [(phi, phi.incoming(previous)) for phi in phis]
        data = ([self._value(frame, each).datum for each in pair] for pair in values)
        if not CFG.of(block.function).dominators.dominates(block, previous):
            return
        is_still = all(old is new or (type(old) is type(new) is not Indeterminate and old == new) for old, new in data)
        self._stills[block] = self._stills[block] + 1 if is_still else 0
        if self._stills[block] >= _ITERATIONS:
            pairs = [terms for pair in values if (terms := self._terms(frame, pair)) and terms[0] != terms[1]]
            moves = self._alg.any(*(self._alg.ne(old.term, new.term) for old, new in pairs))
            self._require(joined(moves, *(each for pair in pairs for each in pair)), False)

    def _define(self, frame: Activation, instruction: Instruction, value: Marked) -> None:
        frame.values[instruction] = value
        self._shadows[-1][instruction] = self._pending.pop(instruction, None)

    def _phi(self, frame: Activation, phi: Instruction, previous: Block | None) -> Marked:
        assert previous is not None
        self._pending[phi] = self._shadows[-1].get(phi.incoming(previous))
        return super()._phi(frame, phi, previous)

    def _term(self, frame: Activation, operand: Value) -> Shadow | None:
        """Also for a number or a pointer that depends on no choice."""
        if shadow := self._shadows[-1].get(operand):
            return shadow
        datum = self._value(frame, operand).datum
        number = self.machine.memory.address_of(datum) if type(datum) is tuple else datum
        return Shadow(self._alg.const(number, self.machine.layout.bits(operand.type))) if type(number) is int else None

    def _terms(self, frame: Activation, operands: Sequence[Value]) -> list[Shadow]:
        """Empty unless some operand depends on a choice, and all have terms."""
        found = [self._term(frame, each) for each in operands] if any(map(self._shadows[-1].get, operands)) else []
        return [each for each in found if each] if all(found) else []

    def _observe(self, name: Hashable, frame: Activation, operand: Value) -> None:
        if shadow := self._term(frame, operand):
            self.observed[name] = shadow

    def _transfer(self, frame: Activation, visit: Visit) -> Block | None:
        item, taken = visit.instruction, super()._transfer(frame, visit)
        shadow = self._shadows[-1].get(item.operands[0]) if item.operands else None
        if item.opcode == "ret":
            self._returning = shadow
            if item.operands and len(self._shadows) == 1:
                self._observe("result", frame, item.operands[0])
        elif shadow and taken:
            self._branch(item, shadow, taken)
        if self._goal and taken and not self.reached and self._goal.of(taken, self._context[-1][1]) == inf:
            raise Unsupported("a run that can reach no edit")
        return taken

    def _branch(self, item: Instruction, shadow: Shadow, taken: Block) -> None:
        alg, (caller, after_return) = self._alg, self._context[-1]
        values = [each.value for each in item.operands[1:] if isinstance(each, ConstInt)]
        tests = [alg.equals(shadow.term, each) for each in (values if item.opcode == "switch" else [0])]
        ways: dict[Block, list[Term]] = {}
        for block, test in zip(item.targets, [alg.not_(alg.any(*tests)), *tests], strict=True):
            ways.setdefault(block, []).append(test)
        # In edited code, each of the first iterations counts as a branch of its own.
        is_edited = self._visit and (not self._goal or self._goal.hops.get(item.block.function.name) == 0)
        site = caller, min(self._visit.number, _ITERATIONS) if self._visit and is_edited else 0
        self.edges.add((site, item, taken))
        others = [
            Alternative(alg.any(*tests), self._goal.of(block, after_return) if self._goal else 0, (site, item, block))
            for block, tests in ways.items()
            if block is not taken
        ]
        self._decide(Decision(Shadow(alg.any(*ways[taken]), shadow.variables), others, True))
        self._rounds[-1][item] += 1
        if self._rounds[-1][item] > self.patience and _may_leave_loop(item):
            self.has_lost_patience = True
            raise Unsupported("a loop that other inputs end sooner")

    def _decide(self, decision: Decision) -> None:
        if decision.taken.term not in self._known:
            self._known.add(decision.taken.term)
            self.decisions.append(decision)

    def _require(self, condition: Shadow | None, holds: bool) -> None:
        """A source for which it fails stops here, and may be mended."""
        if condition is None or (holds and condition.term in self._known):
            return
        assert self._visit is not None
        item, (site, after_return) = self._visit.instruction, self._context[-1]
        negation = self._alg.not_(condition.term)
        taken, other = (condition.term, negation) if holds else (negation, condition.term)
        distance = self._goal.of(item.block, after_return) if self._goal and not holds else 0
        others = [] if holds and self._goal else [Alternative(other, distance, (site, item, holds))]
        self._decide(Decision(Shadow(taken, condition.variables), others, False))
        if self._goal and not holds:
            raise Unsupported("a run that is undefined")

    def _require_below(self, shadow: Shadow | None, value: Datum, least: int, most: int) -> None:
        if shadow and type(value) is int:
            alg, term = self._alg, shadow.term
            fits = alg.ult(alg.sub(term, alg.like(term, least)), alg.like(term, max(most - least + 1, 0)))
            self._require(Shadow(fits, shadow.variables), least <= value <= most)

    def _require_inside(self, address: Shadow | None, pointer: Datum, size: int, align: int = 1) -> None:
        if address is None or type(pointer) is not tuple:
            return
        alg, (block, offset) = self._alg, pointer
        if block is NOWHERE:
            self._require_below(address, 0, SPACING, self.machine.memory.address_mask >> 1)
            return
        given = self._world.objects.get(self.machine.memory.keys.get(block, 0))
        room = CAPACITY if given and given.may_grow else block.size
        self._require_below(address, block.address + offset, block.address, block.address + room - size)
        if (block.address + offset) % align:
            low = alg.and_(address.term, alg.like(address.term, align - 1))
            self._require(Shadow(alg.equals(low, 0), address.variables), False)

    def _plain(self, frame: Activation, visit: Visit) -> Marked:
        item = visit.instruction
        if item.opcode in ("load", "store"):
            return self._access(frame, visit)
        parts, op = self._terms(frame, item.operands), integer_operation(item)
        if parts and op and op.name in TRAPPING:
            divisor = self._value(frame, item.operands[1]).datum
            self._require(joined(self._alg.nonzero(parts[1].term), parts[1]), divisor != 0)
        value = super()._plain(frame, visit)
        if parts:
            self._pending[item] = self._computed(frame, item, parts, value.datum)
        return value

    def _computed(self, frame: Activation, item: Instruction, parts: list[Shadow], datum: Datum) -> Shadow | None:
        alg, terms, op = self._alg, [each.term for each in parts], integer_operation(item)
        if item.opcode == "getelementptr":
            return self._address(frame, item, parts, datum)
        if item.opcode == "select":
            return joined(alg.ite(alg.to_condition(terms[0]), *terms[1:]), *parts)
        if item.opcode in ("ptrtoint", "inttoptr", "freeze"):
            return joined(alg.resize(terms[0], self.machine.layout.bits(item.type)), *parts)
        if item.opcode == "icmp" and item.operands[0].type is PTR:
            op = Operation("icmp", I1, (IntType(alg.bits(terms[0])),) * 2, predicate=item.predicate)
        if op is None or op.name not in LANEWISE:
            return None
        outcome = LANEWISE[op.name](alg, op, *terms[: len(op.operand_types)])
        # The solver is slow on the overflow of a product.
        if outcome.poison is not None and (op.name != "mul" or is_poison(datum)):
            self._require(joined(alg.not_(outcome.poison), *parts), not is_poison(datum))
        return joined(outcome.value, *parts)

    def _require_one_object(self, frame: Activation, pointers: Sequence[Value], holds: bool) -> None:
        if parts := self._terms(frame, pointers):
            alg = self._alg
            first, second = (alg.udiv(each.term, alg.like(each.term, SPACING)) for each in parts)
            self._require(joined(alg.eq(first, second), *parts), holds)
        super()._require_one_object(frame, pointers, holds)

    def _address(self, frame: Activation, gep: Instruction, parts: list[Shadow], datum: Datum) -> Shadow | None:
        assert gep.element_type is not None
        alg, term, base = self._alg, parts[0].term, self._value(frame, gep.operands[0]).datum
        for step, index in zip(self.machine.layout.steps(gep.element_type, gep.operands[1:]), parts[1:], strict=True):
            if not isinstance(step.index, ConstInt):
                term = alg.add(term, alg.mul(alg.resize(index.term, alg.bits(term), True), alg.like(term, step.scale)))
            elif offset := step.index.signed * step.scale + step.offset:
                term = alg.add(term, alg.like(term, offset))
        if is_poison(datum) and type(base) is tuple:
            self._require_inside(parts[0] if base[0] is NOWHERE else joined(term, *parts), (base[0], -1), 0)
        return joined(term, *parts)

    def _access(self, frame: Activation, visit: Visit) -> Marked:
        item, shadows = visit.instruction, self._shadows[-1]
        kind = item.type if item.opcode == "load" else item.operands[0].type
        pointer, size = self._value(frame, item.operands[-1]).datum, self.machine.layout.store_size(kind)
        self._require_inside(shadows.get(item.operands[-1]), pointer, size, item.align or 1)
        if item.opcode == "load":
            self._take_output(pointer, kind)
        value = super()._plain(frame, visit)
        if item.opcode == "store":
            self._memory.store(pointer, shadows.get(item.operands[0]), size)
            if (key := self.machine.memory.keys.get(pointer[0], 0)) > 0:
                self._observe((key, pointer[1], size), frame, item.operands[0])
        elif kind is PTR or isinstance(kind, IntType):
            self._pending[item] = self._memory.load(pointer, size)
            if kind is not PTR and not self._pending[item] and (address := shadows.get(item.operands[0])):
                self._pending[item] = self._memory.looked_up(pointer, address, size)
        return value

    def _settle(self, access: MemoryAccess) -> None:
        if output := self._outputs.get(access.block):
            output.settled.update(range(access.offset, access.offset + access.size))

    def _take_output(self, pointer: Datum, kind: Type) -> None:
        """What a call has written through an argument is chosen when it is first read, and its type is known."""
        output = self._outputs.get(pointer[0]) if type(pointer) is tuple else None
        machine, world, size = self.machine, self._world, self.machine.layout.store_size(kind)
        if not output or not (kind is PTR or isinstance(kind, IntType)):
            return
        (block, start), places = pointer, range(pointer[1], pointer[1] + size)
        if not machine.memory.is_dereferenceable(pointer, size) or not output.settled.isdisjoint(places):
            return
        place = output.argument, start - output.offset
        if (output.cause, place) in world.call_shadows:
            # The source has chosen it, and has left it as it was.
            if (shadow := world.call_shadows[output.cause, place]) and self._alg.bits(shadow.term) == 8 * size:
                self._memory.store(pointer, shadow, size)
            return
        present = [machine.byte(block, at) for at in places]
        if all(block.unknown[at] and not isinstance(byte, tuple) for at, byte in zip(places, present, strict=True)):
            data = world.chosen_bytes(kind)
        elif isinstance(kind, IntType) and not any(block.unknown[start : start + size]):
            is_scalar = block.size == size or (start, kind) == (output.offset, output.type)
            is_input = any(each and each.whole not in self._written for each in self._memory.bytes_at(pointer, size))
            if (is_input or not is_scalar) and block not in self._buffers:
                return
            data = tuple(
                world.bytes_of(
                    world.number(kind, int.from_bytes(block.data[start : start + size], machine.memory.order)), size
                )
            )
        else:
            return
        write, effects = (*place, data), world.effects[output.cause]
        if list(data) != present:
            world.effects[output.cause] = replace(effects, argument_writes=(*effects.argument_writes, write))
            machine.memory.locate(pointer, size, writes=True)
            for at, byte in zip(places, data, strict=True):
                machine.put_byte(block, at, byte)
        world.call_shadows[output.cause, place] = world.latest
        self._written.add(world.latest)
        self._memory.store(pointer, world.latest, size)

    def _any_call(self, frame: Activation, visit: Visit) -> Marked:
        call, shadows = visit.instruction, self._shadows[-1]
        data = [self._value(frame, each).datum for each in call.arguments]
        given = self._passing = [shadows.get(each) for each in call.arguments]
        target = (
            self._value(frame, call.operands[0]).datum
            if not (intrinsic_name(call) or isinstance(call.operands[0], InlineAsm))
            else None
        )
        callee = target[0].maker if type(target) is tuple else None
        is_declared = isinstance(callee, Function) and not callee.is_definition and callee.name in self._modelled
        name = intrinsic_name(call) or (callee.name if isinstance(callee, Function) and is_declared else "")
        if type(target) is tuple and target[0] is NOWHERE:
            self._require_inside(shadows.get(call.operands[0]), target, 0)
        failure = self._prepare(call, name, data, given)
        copied = self._memory.bytes_at(data[1], data[2]) if name in _COPIES and _is_short(data) else []
        self._returning = None
        value = super()._any_call(frame, visit)
        if copied:
            self._memory.put(data[0], copied)
        self._world.visit = visit
        if name == "memset" and all(key != self.machine.memory.keys.get(data[0][0]) for key, _ in self.structs):
            self._buffers.add(data[0][0])
        if failure:
            address = self.machine.memory.address_of(value.datum) or SPACING
            constants = (self._alg.const(each, self.machine.layout.pointer_bits()) for each in (0, address))
            self._returning = joined(self._alg.ite(self._alg.to_condition(failure.term), *constants), failure)
        self._pending[call] = self._returning or (
            self._library_result(frame, call, name, value.datum) if name else None
        )
        return value

    def _prepare(self, call: Instruction, name: str, data: list[Datum], given: list[Shadow | None]) -> Shadow | None:
        """State what a library function demands. For one that allocates, give the choice whether it fails."""
        if name in (*_COPIES, "memset", "memcmp", "strncmp", "memchr") and type(data[2]) is int:
            pointers = [(each, at) for each, at in zip(given[:2], data, strict=False) if type(at) is tuple]
            room = min([_LONGEST_COPY, *(at[0].size - at[1] for _, at in pointers if at[0] is not NOWHERE)])
            self._require_below(given[2], data[2], 0, room if name != "strncmp" else _LONGEST_COPY)
            for address, pointer in pointers if data[2] else ():
                self._require_inside(address, pointer, 1)
            if name in _COPIES and _is_short(data):
                self._choose_members(call, data[1], data[2])
        elif name.startswith(("str", "ato")):
            for address, pointer in zip(given[: 2 - name.startswith("strto")], data, strict=False):
                self._require_inside(address, pointer, 1)
        if name in _STRING_COPIES and all(type(each) is tuple for each in data) and data[0][0] is data[1][0]:
            self._require_apart(data, given)
        if name in ("free", "realloc") and type(data[0]) is tuple and data[0][1]:
            self._require_below(given[0], data[0][0].address + data[0][1], *[data[0][0].address] * 2)
        if name not in _ALLOCATORS:
            return None
        for index in _ALLOCATORS[name]:
            self._require_below(given[index], data[index], 1, _LARGEST_REQUEST)
        world, number = self._world, len(self.machine.requests)
        if self._goal:
            if world.number(I1, 0) and world.failing_allocation is None:
                world.failing_allocation = number
            world.call_shadows["allocation", number] = world.latest
        return world.call_shadows.get(("allocation", number))

    def _require_apart(self, data: list[Datum], given: list[Shadow | None]) -> None:
        """A string may be copied within its object, if not onto itself."""
        first, second = given if data[0][1] <= data[1][1] else given[::-1]
        if first and second:
            self._require(joined(self._alg.ult(first.term, second.term), first, second), data[0] != data[1])

    def _choose_members(self, call: Instruction, source: Pointer, size: int) -> None:
        """Before a copy, so that the pointers in a struct are chosen as pointers."""
        layout, key = self.machine.layout, self.machine.memory.keys.get(source[0], 0)
        kinds = (kind for kind in map(_pointee, call.arguments[:2]) if kind and layout.size(kind) == size)
        for offset, kind in _scalars(layout, next(kinds, ArrayType(size, I8))):
            self._take_output((source[0], source[1] + offset), kind)
            if key > 0 and source[1] >= 0:
                self._world.fill(key, source[1] + offset, layout.store_size(kind), kind, NO_VALUE_ATTRIBUTES)

    def _library_result(self, frame: Activation, call: Instruction, name: str, result: Datum) -> Shadow | None:
        data, memory = [self._value(frame, each).datum for each in call.arguments], self._memory
        most = data[2] if len(data) == 3 and type(data[2]) is int else None
        if name == "strlen":
            return memory.length(data[0], self.machine.layout.bits(call.type))
        if name in INTEGER_CONVERSIONS:
            return memory.number(data[0], self.machine.layout.bits(call.type))
        if name in COMPARISONS and type(result) is int:
            unequal = self._alg.const(result or 1, self.machine.layout.bits(call.type))
            return memory.comparison(data[:2], _LONGEST_COPY if most is None else most, name[0] == "s", unequal)
        if name in ("strchr", "memchr"):
            address, wanted = (self._term(frame, each) for each in call.arguments[:2])
            return address and wanted and memory.search(data[0], address, wanted, most)
        if not (parts := self._terms(frame, call.arguments)):
            return None
        if name in CHARACTER_FUNCTIONS:
            return memory.tabulated(bind(self._library, name, call), parts[0], name.startswith("to"))
        if name == "assume":
            self._require(joined(self._alg.to_condition(parts[0].term), parts[0]), True)
        if name in ("expect", *_COPIES, "memset", "strcpy") and call.type is not VOID:
            return joined(parts[0].term, parts[0])
        return self._computed(frame, call, parts, result) if intrinsic_name(call) else None

    def _external_effects(self, frame: Activation, visit: Visit, inputs: list[Marked]) -> Marked:
        call, world, number = visit.instruction, self._world, len(self.events)
        for index, argument in enumerate(call.arguments):
            self._observe((number, call.callee, index), frame, argument)
        value, cause = super()._external_effects(frame, visit, inputs), (call.type, number)
        self._returning = world.call_shadows.get((cause, call.callee))
        for index in self._passed(call, inputs, writes=True) if len(self.events) > number else ():
            block, offset = inputs[index].datum
            if block in self._buffers or (block.storage is not Storage.GLOBAL and block in self.machine.allocated):
                self._outputs[block] = _Output(cause, index, offset, _pointee(call.arguments[index]), set())
        for index, skip, data in world.effects[cause].argument_writes if len(self.events) > number else ():
            if index < len(inputs) and type(pointer := inputs[index].datum) is tuple:
                self._settle(MemoryAccess(pointer[0], pointer[1] + skip, len(data), True))
                self._memory.store((pointer[0], pointer[1] + skip), world.call_shadows[cause, (index, skip)], len(data))
        return value

    def _random_effects(self, call: Instruction, inputs: list[Marked], is_fresh: bool) -> CallEffects:
        world, number = self._world, self._call_number
        result = () if call.type is VOID else world.value(call.type, result_value_attributes(call), is_fresh)
        world.call_shadows[(call.type, number), call.callee] = world.latest if len(result) == 1 else None
        return CallEffects(result, returns=number != world.tape.last_event)

    def _external_call(self, frame: Activation, visit: Visit, inputs: list[Marked]) -> Marked:
        self._call_number = len(self.events)
        return super()._external_call(frame, visit, inputs)


def _may_leave_loop(branch: Instruction) -> bool:
    loops = CFG.of(branch.block.function).loops
    return any(branch.block in loop and not all(each in loop for each in branch.targets) for loop in loops)


def _is_short(data: Sequence[Datum]) -> bool:
    """Of the arguments of a copy."""
    return type(data[0]) is type(data[1]) is tuple and type(data[2]) is int and data[2] <= _LONGEST_COPY


def _pointee(pointer: Value) -> Type | None:
    """As far as the instruction that gives the pointer shows it."""
    if not isinstance(pointer, Instruction) or pointer.opcode not in ("alloca", "getelementptr"):
        return None
    kind = pointer.element_type
    for index in pointer.operands[2:]:
        kind = kind and member_type(
            kind, index.value if isinstance(index, ConstInt) and isinstance(kind, StructType) else 0
        )
    return kind


@lru_cache(maxsize=256)
def _scalars(layout: DataLayout, kind: Type) -> list[tuple[int, Type]]:
    """Each with its offset."""
    if not isinstance(kind, StructType | ArrayType):
        return [(0, kind)]
    members: Iterator[tuple[int, Type]] = enumerate(member_types(kind))
    return [
        (layout.member_offset(kind, at) + inner, each) for at, part in members for inner, each in _scalars(layout, part)
    ]
