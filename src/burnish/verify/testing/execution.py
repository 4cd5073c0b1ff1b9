"""Runs one side of a trial. It raises Unsupported wherever a difference that followed would not be certain."""

from collections import Counter
from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import NamedTuple

from burnish.errors import Unsupported
from burnish.ir.model import Argument, Function, Instruction
from burnish.ir.tbaa import Tag
from burnish.ir.types import I1, PTR, VOID, ArrayType, IntType, PointerType, StructType, Type
from burnish.ir.values import ConstInt, InlineAsm, Value
from burnish.semantics.concrete import INTEGERS
from burnish.semantics.effects import argument_attributes, call_attributes, errno_locator, memory_permissions
from burnish.semantics.interpreter.data import (
    NOWHERE,
    NULL,
    Allocation,
    Datum,
    Indeterminate,
    Storage,
    from_lanes,
    lanes_of,
    poison,
)
from burnish.semantics.interpreter.evaluate import compute
from burnish.semantics.interpreter.exceptions import Exit, Undefined, note
from burnish.semantics.interpreter.memory import MemoryAccess
from burnish.semantics.interpreter.replay.permissions import FORBIDDING
from burnish.semantics.interpreter.replay.shadow import UNDEF, Marked, is_undef, marked, result_marks
from burnish.semantics.interpreter.replay.stepper import Activation, ReplayInterpreter, must_return
from burnish.semantics.interpreter.varargs import Extras
from burnish.semantics.operations import intrinsic_name, operation_of
from burnish.semantics.scenario import CallOutcome, Data, ObservedCall, Pointer, Visit
from burnish.semantics.table import Operation, lane_types
from burnish.semantics.value_attributes import ValueAttributes, result_value_attributes
from burnish.verify.testing.atomic_stores import AtomicStores
from burnish.verify.testing.inputs import ERRNO, CallEffects, TrialInputs
from burnish.verify.testing.library import (
    COMPARISONS,
    EXACT_LIBRARY,
    LIBRARY_OF_C,
    OUTPUT_FUNCTIONS,
    load_models,
    printed,
    require_in_range,
)
from burnish.verify.testing.machine import TrialMachine, probes_of
from burnish.verify.testing.odd_widths import OddWidths
from burnish.verify.testing.related_pointers import related_pointers
from burnish.verify.testing.screening import is_library_function, obstacle

#: How many values of an operand that derives from undef the target follows.
_SAMPLES = 3
_BYTES_PER_STEP = 4
_WORD = 8


class TrialEvent(NamedTuple):
    """An external call with side effects, or a volatile access."""

    seen: ObservedCall
    #: The pointer that is called.
    callee: Data
    #: The keys of the objects that the callee may read, and whether it may follow the pointers in them.
    readable: list[int]
    reads_deeply: bool
    #: The keys of the side's own blocks that are dead.
    dead: frozenset[int]


@lru_cache(maxsize=1 << 12)
def integer_operation(instruction: Instruction) -> Operation | None:
    op = operation_of(instruction)
    return op if op and all(isinstance(type, IntType) for type in (op.type, *op.operand_types)) else None


@lru_cache(maxsize=1 << 12)
def _forward_step(gep: Instruction) -> int | None:
    """Of a getelementptr whose indices are constants, none of them negative. Within a block it meets every flag."""
    if gep.opcode != "getelementptr" or gep.type is not PTR or gep.element_type is None:
        return None
    is_forward = all(isinstance(each, ConstInt) and each.signed >= 0 for each in gep.operands[1:])
    return gep.block.function.module.layout.constant_offset(gep.element_type, gep.operands[1:]) if is_forward else None


def _has_room(pointer: Datum, step: int) -> bool:
    return type(pointer) is tuple and pointer[0].is_live and 0 <= pointer[1] < pointer[0].size - step


@lru_cache(maxsize=1 << 14)
def _integer_result(op: Operation, *operands: int) -> Datum:
    """The two sides mostly compute the same."""
    return compute(INTEGERS, op, operands, 0, None)


class TrialRun(ReplayInterpreter):
    _machine: TrialMachine

    def __init__(self, function: Function, inputs: TrialInputs, fuel: int, is_source: bool, tape: int = 0) -> None:
        self.machine = TrialMachine(function, inputs, is_source, tape)
        super().__init__(function, self.machine, fuel)
        self._world, self._is_source, self._from_c = inputs, is_source, inputs.from_c
        self.events: list[TrialEvent] = []
        self.outcomes: dict[Visit, CallOutcome] = {}
        self.returned = Marked(None)
        self.called: dict[Function, None] = {}
        #: The calls of `memcmp` and its kin whose results the C library chose.
        self.orderings: list[tuple[str, int]] = []
        #: In C, the bytes that some struct leaves unused, by key and offset.
        self.padding: set[tuple[int, int]] = set()
        #: For each callee, what its calls allow it: to be an event, and to read and write through some arguments.
        self.permitted: dict[Data, set[tuple[bool, Hashable]]] = {}
        self.odd_widths, self.atomic_stores = OddWidths(self.machine), AtomicStores()
        #: Whether the result points to what is no longer alive.
        self.dangles = False
        #: In C, the types with which memory is accessed, by key and offset, and all that is printed.
        self.structs: dict[tuple[int, int], StructType] = {}
        self.scalars: dict[tuple[int, int], Type] = {}
        self.output = bytearray()
        #: Each instruction that has run, with its result if that is a number.
        self.trace: list[tuple[Instruction, int | None]] = []
        self._modelled = EXACT_LIBRARY | LIBRARY_OF_C if inputs.from_c else EXACT_LIBRARY
        self._captured: list[int] = []
        self._calls = Counter[str | None]()
        self._accessed: list[tuple[int, int]] = []
        self._access_tags: dict[tuple[Allocation, int], Tag] = {}
        if inputs.from_c and errno_locator(function.module) in function.module.functions:
            self.machine.errno = self.machine.shared_symbol(ERRNO)

    def _call(self, function: Function, arguments: Sequence[Marked], extras: Extras | None = None) -> Marked:
        if reason := obstacle(function, self._is_source):
            raise Unsupported(reason)
        self.called[function] = None
        result = super()._call(function, arguments, extras)
        for parameter, argument in zip(function.arguments, arguments, strict=True):
            if self._is_source and "returned" in parameter.attributes:
                given, returned = (self._machine.give_out(each.datum) for each in (argument, result))
                if given != returned or result.marks >= UNDEF:
                    raise Unsupported("a result that may not be the `returned` argument")
        return result

    def _begin(self, instruction: Instruction) -> Visit:
        self.trace.append((instruction, None))
        return super()._begin(instruction)

    def _define(self, frame: Activation, instruction: Instruction, value: Marked) -> None:
        super()._define(frame, instruction, value)
        if type(value.datum) is int and self.trace[-1][0] is instruction:
            self.trace[-1] = instruction, value.datum

    def _result(self, returned: Marked) -> Data:
        self.dangles = any(type(lane) is tuple and not lane[0].is_live for lane in lanes_of(returned.datum))
        if any(isinstance(mark, Argument) and mark.attributes.get("captures") == "none" for mark in returned.marks):
            self._check_capture(returned)
        self.returned = returned
        return self._machine.give_out(returned.datum)

    def _operand(self, frame: Activation, visit: Visit, index: int, keep_undef: bool = False) -> Marked:
        """The source keeps undef bits as unknown. The target draws a few values, and goes on with one of them."""
        operand = visit.instruction.operands[index]
        value = self._value(frame, operand)
        if self._is_source or keep_undef or not value.marks >= UNDEF:
            return value
        if any(map(is_undef, lanes_of(value.datum))):
            samples = [self._draw(value.datum, operand.type, number) for number in range(_SAMPLES)]
        else:
            samples = [value.datum, *value.others]
        self._world.random.shuffle(samples)
        return Marked(samples[0], value.marks, tuple(samples[1:]))

    def _draw(self, datum: Datum, type: Type, number: int) -> Datum:
        def drawn(lane: Indeterminate, kind: Type) -> Datum:
            if isinstance(kind, PointerType):
                return NULL[0], number
            return lane.value | (0, -1, self._any_reading(lane.unknown.bit_length()))[number] & lane.unknown

        lanes = zip(lanes_of(datum), lane_types(type), strict=True)
        return from_lanes(type, [drawn(lane, kind) if is_undef(lane) else lane for lane, kind in lanes])

    def _any_reading(self, bits: int) -> int:
        return self._world.integer(bits)

    def _require_well_defined(self, value: Marked, use: str) -> None:
        if value.marks >= UNDEF:
            seen = {self._machine.give_out(each) for each in (value.datum, *value.others)}
            if len(seen) > 1 or any(map(is_undef, lanes_of(value.datum))):
                raise Undefined(f"{use} a value that is undef")

    def _keep(self, promise: ValueAttributes, value: Marked, type: Type, subject: str) -> Marked:
        kept = super()._keep(promise, value, type, subject)
        if self._is_source and kept is not value and any(map(is_undef, lanes_of(kept.datum))):
            raise Unsupported("an attribute of a value that may be undef")
        return kept

    def _apply_fast_math(self, instruction: Instruction, value: Marked) -> Marked:
        if self._is_source and instruction.flags and value.marks >= UNDEF and instruction.opcode == "phi":
            raise Unsupported("fast-math flags on a value that may be undef")
        return super()._apply_fast_math(instruction, value)

    def _freeze(self, visit: Visit, value: Marked) -> Marked:
        def frozen(lane: Indeterminate, type: Type) -> Datum:
            chosen = self._machine.choose(visit.instruction, 0, type)
            if lane.is_poison or isinstance(type, PointerType):
                return chosen
            return lane.value | chosen & lane.unknown if isinstance(chosen, int) else lane

        type = visit.instruction.type
        lanes = zip(lanes_of(value.datum), lane_types(type), strict=True)
        datum = from_lanes(type, [frozen(a, kind) if isinstance(a, Indeterminate) else a for a, kind in lanes])
        return marked(datum, value.marks - UNDEF)

    def _plain(self, frame: Activation, visit: Visit) -> Marked:
        if self._from_c and self._is_source and (pointers := related_pointers(visit.instruction)):
            data = [self._value(frame, each).datum for each in pointers]
            if all(type(each) is tuple for each in data):
                (first, _), (second, _) = data
                self._require_one_object(frame, pointers, data[0] == data[1] if first is NOWHERE else first is second)
        return super()._plain(frame, visit)

    def _require_one_object(self, frame: Activation, pointers: Sequence[Value], holds: bool) -> None:
        if not holds:
            raise Unsupported("pointers into two objects that the code takes for one")

    def _execute(self, instruction: Instruction, inputs: Sequence[Marked], name: str = "", *extra: Datum) -> Marked:
        data = [each.datum for each in inputs]
        if instruction.opcode == "load" and type(data[0]) is tuple and not data[0][0].is_live:
            self._check_dead_read(data[0][0])
        op = integer_operation(instruction)
        is_plain = op and all(type(datum) is int for datum in data)
        if op and is_plain and type(result := _integer_result(op, *data[: len(op.operand_types)])) is int:
            value = marked(result, result_marks(instruction.opcode, inputs))
        elif (step := _forward_step(instruction)) is not None and _has_room(data[0], step):
            value = Marked((data[0][0], data[0][1] + step), inputs[0].marks)
        else:
            value = super()._execute(instruction, inputs, name, *extra)
        only_computes = op or instruction.opcode == "getelementptr"
        if value.marks >= UNDEF and not self._is_source and (only_computes or operation_of(instruction)):
            others = [self._with_other_samples(instruction, inputs, name, number) for number in range(_SAMPLES - 1)]
            return value._replace(others=tuple(others))
        if instruction.opcode == "ptrtoint" or (instruction.opcode == "store" and self._is_outside(data[1])):
            self._check_capture(inputs[0])
        if instruction.opcode == "getelementptr":
            return self._stepped(instruction, data, value)
        if self._is_source and instruction.opcode == "icmp" and not op:
            self._check_comparison(instruction, data)
        if self._from_c and instruction.opcode == "trunc" and instruction.type is I1 and data[0] not in (0, 1):
            raise Unsupported("a _Bool that is neither false nor true")
        return value

    def _check_dead_read(self, block: Allocation) -> None:
        """In IR it gives poison while the frame lasts, though the interpreter reports undefined behaviour."""
        if not self._from_c and block in self._machine.stack:
            raise Unsupported("a read of a stack object outside its lifetime")

    def _is_outside(self, pointer: Datum) -> bool:
        return pointer[0] not in self._machine.allocated

    def _check_capture(self, pointer: Marked) -> None:
        is_marked = any(isinstance(mark, Argument) and "captures" in mark.attributes for mark in pointer.marks)
        if self._is_source and is_marked:
            raise Unsupported("a use of a pointer that may not be captured")

    def _with_other_samples(self, instruction: Instruction, inputs: Sequence[Marked], name: str, number: int) -> Datum:
        others = [Marked(each.others[number] if each.others else each.datum) for each in inputs]
        return super()._execute(instruction, others, name).datum

    def _kept_result(self, instruction: Instruction, value: Marked) -> Marked:
        is_bool = self._from_c and instruction.opcode == "load" and "range" in instruction.metadata
        if is_bool and type(value.datum) is int and value.datum > 1:
            raise Unsupported("a _Bool that is neither false nor true")
        if self._is_source and instruction.type is PTR and is_undef(value.datum) and value.datum.value:
            raise Unsupported("a pointer that is partly uninitialised")
        return super()._kept_result(instruction, value)

    def _stepped(self, gep: Instruction, data: list[Datum], value: Marked) -> Marked:
        """An object is large enough for the source's arithmetic in it, and in C for each struct that it names."""
        machine, base, struct = self._machine, data[0], gep.element_type
        for lane in (*lanes_of(base), *lanes_of(value.datum)) if "inbounds" in gep.flags else ():
            if type(lane) is tuple:
                machine.need(*lane)
        if self._is_source and gep.flags and value.marks >= UNDEF:
            return marked(machine.at_worst(value.datum, gep.type), value.marks)
        if self._from_c and isinstance(struct, StructType) and type(base) is tuple and type(data[1]) is int:
            size, bits = machine.layout.size(struct), machine.layout.bits(gep.operands[1].type)
            block, start = base[0], base[1] + size * INTEGERS.const(data[1], bits).signed
            key = machine.memory.keys.get(block, 0)
            self.padding.update((key, start + offset) for offset in _padding(machine.module.layout, struct))
            self.structs.setdefault((key, start), struct)
            if not self._is_source and key > 0:
                machine.need_untouched(block, start, size)
            if self._is_source and len(data) > 2 and key > 0:
                is_aligned = (block.address + start) % machine.layout.alignment(struct) == 0
                if not is_aligned or not machine.memory.is_dereferenceable((block, start), size):
                    raise Unsupported("a member of a struct that is not all there")
        return value

    def _check_comparison(self, icmp: Instruction, data: list[Datum]) -> None:
        """Its result may not depend on where the source has put its own blocks."""
        keys = self._machine.memory.keys
        for a, b in zip(*map(lanes_of, data), strict=True):
            if icmp.predicate == "uge" and b is NULL and not icmp.flags:
                continue
            if type(a) is not tuple or type(b) is not tuple or min(keys.get(a[0], 0), keys.get(b[0], 0)) >= 0:
                continue
            if a[0] is b[0]:
                is_certain = icmp.predicate[0] != "s" and all(0 <= each[1] <= each[0].size for each in (a, b))
            else:
                are_inside = all(each == NULL or (each[0].is_live and 0 <= each[1] < each[0].size) for each in (a, b))
                may_be_merged = not a[0].is_writable and not b[0].is_writable
                is_certain = icmp.predicate in ("eq", "ne") and are_inside and not may_be_merged
            if not is_certain or icmp.flags:
                raise Unsupported("the address of a local block")

    def _watch(self, access: MemoryAccess) -> None:
        self.fuel -= access.size // _BYTES_PER_STEP // 2
        if self.fuel < 0:
            raise Unsupported("so much memory")
        super()._watch(access)
        at = self._visit.instruction if self._visit and self._from_c else None
        if at and at.opcode in ("load", "store") and at not in probes_of(at.block.function):
            kind = at.type if at.opcode == "load" else at.operands[0].type
            self.scalars.setdefault((self._machine.memory.keys[access.block], access.offset), kind)
        self.odd_widths.check(access, self._inputs)
        if (key := self._machine.memory.keys[access.block]) > 0 and self._is_source and access.size:
            self._accessed.append((key, access.offset))
        if key > 0 and access.writes and self._visit and not self._from_c:
            self.atomic_stores.note(key, access, self._visit.instruction)
        if self._is_source and key not in self._world.unshared and (tag := self._tag()):
            for place in access.places:
                # Memory may take a new scalar type, but a caller cannot lay two structs over one another.
                old, self._access_tags[place] = self._access_tags.get(place, tag), tag
                is_retyped = access.writes and old is old.scalar and tag is tag.scalar
                if old is not tag and old.excludes(tag) and not is_retyped:
                    raise Unsupported("memory of two types")

    def _volatile(self, visit: Visit, inputs: Sequence[Marked]) -> Marked:
        value = super()._volatile(visit, inputs)
        self.events.append(TrialEvent(self._events[-1], (), [], False, frozenset()))
        return value

    def _is_external_call(self, frame: Activation, visit: Visit) -> bool:
        call = visit.instruction
        if "tail" in call.flags:
            self._check_tail_call(frame, call)
        if name := intrinsic_name(call):
            return name == "sideeffect"
        if isinstance(call.operands[0], InlineAsm):
            raise Unsupported("inline assembly")
        target = self._operand(frame, visit, 0).datum
        callee = target[0].maker if type(target) is tuple else None
        if not isinstance(callee, Function):
            return True
        assert call.site is not None
        if (callee.signature, callee.convention) != (call.site.signature, call.site.convention):
            raise Unsupported("a call that does not fit its callee")
        if call.callee != callee.name and not callee.is_definition and self._has_promises(callee):
            raise Unsupported("the attributes of a function that is called through a pointer")
        if callee.name == errno_locator(callee.module):
            self._machine.errno = self._machine.shared_symbol(ERRNO)
            return False
        is_own = callee.is_definition and "available_externally" not in callee.keywords
        if is_library_function(callee) and not is_own and callee.name not in self._modelled:
            raise Unsupported(f"what the library function @{callee.name} does")
        if callee.is_definition:
            return callee.is_interposable
        if callee.name in self._modelled and not _fits_library(call):
            raise Unsupported(f"another @{callee.name} than the library's")
        if callee.name in LIBRARY_OF_C and self._from_c:
            load_models()
        return callee.name not in self._modelled

    def _has_promises(self, callee: Function) -> bool:
        """That a call through a pointer would not show. In C, the heap's functions are run as they are."""
        is_heap = callee.name in ("malloc", "realloc", "free")
        promises = [each for each in callee.attributes if not self._from_c or not each.startswith('"')]
        return callee.name in LIBRARY_OF_C or (bool(promises) and not (self._from_c and is_heap))

    def _check_tail_call(self, frame: Activation, call: Instruction) -> None:
        for datum in (frame.values[each].datum for each in call.arguments if each in frame.values):
            if type(datum) is tuple and datum[0] in self._machine.stack[frame.height :]:
                raise Unsupported("a tail call that is given a local block")

    def _known_call(self, frame: Activation, visit: Visit, inputs: list[Marked]) -> Marked:
        call = visit.instruction
        if call.callee in self._modelled and any(type(each.datum) is Indeterminate or each.others for each in inputs):
            raise Unsupported("undef or poison that is given to the C library")
        is_declared = (
            call.callee in self._modelled and not call.block.function.module.functions[call.callee].is_definition
        )
        is_copy = is_declared and call.callee in ("strcpy", "stpcpy", "strncpy")
        if is_copy and self._is_source and inputs[0].datum == inputs[1].datum:
            raise Unsupported("a string that is copied onto itself")
        if is_declared and call.callee in OUTPUT_FUNCTIONS:
            text, result = printed(
                self._library, call.callee, call, [each.datum for each in inputs[: len(call.arguments)]]
            )
            self.output += text
            return Marked(result)
        if is_declared and (call.callee or "").startswith("strto") and self._machine.errno is not None:
            require_in_range(self._library, call, inputs[0].datum)
        try:
            value = super()._known_call(frame, visit, inputs)
        except Undefined as fault:
            if not fault.cause.startswith(("memcmp reads a", "bcmp reads a")):
                raise
            if self._from_c or not self._is_source:
                raise Unsupported("a comparison of undef or poison, which LLVM takes to give the same") from None
            for pointer in inputs[:2]:
                self._machine.memory.locate(pointer.datum, inputs[2].datum)
            return Marked(poison(note("it compares undef or poison")))
        if call.callee in COMPARISONS and type(value.datum) is int and value.datum:
            bits = self._machine.layout.bits(call.type)
            is_less = value.datum >> bits - 1
            self.orderings.append((call.callee, is_less))
            return Marked(self._world.orders[not is_less] % (1 << bits))
        if call.callee == "calloc" and value.datum is not NULL:
            self._machine.memory.locate(value.datum, value.datum[0].size, writes=True)
        return value

    def _may(self, call: Instruction, verb: str, place: str) -> bool:
        """External code keeps its own attributes, and those of every function that is under way."""
        assert call.site is not None
        if "write" in verb and "speculatable" in call_attributes(call):
            return False
        callee = call.block.function.module.functions.get(call.callee or "")
        limits = [call.site.function, *([callee.attributes] if callee else [])]
        if place != "argmem":
            limits += [each.function.attributes for each in self._permissions]
        return all(verb in memory_permissions(each.get("memory"))[place] for each in limits)

    def _passed(self, call: Instruction, inputs: list[Marked], writes: bool) -> list[int]:
        """The indices of the arguments through which the callee may read, or write."""
        forbidding = {*FORBIDDING[writes], "byval" if writes else "initializes"}
        return [
            index
            for index, each in enumerate(inputs[: len(call.arguments)])
            if type(each.datum) is tuple and each.datum[0] in self._machine.memory.keys
            if forbidding.isdisjoint(argument_attributes(call, index))
            if self._may(call, "write" if writes else "read", "argmem")
        ]

    def _external_effects(self, frame: Activation, visit: Visit, inputs: list[Marked]) -> Marked:
        call, machine = visit.instruction, self._machine
        callee = machine.give_out(self._operand(frame, visit, 0).datum)
        readable = [inputs[index].datum for index in self._passed(call, inputs, writes=False)]
        for index, each in enumerate(inputs):
            if each.marks and {"captures", "byval"}.isdisjoint(argument_attributes(call, index)):
                self._check_capture(each)
        is_event = self._may(call, "readwrite", "inaccessiblemem") or "noreturn" in call_attributes(call)
        routes = tuple(tuple(self._passed(call, inputs, writes)) for writes in (False, True))
        self.permitted.setdefault(callee, set()).add((is_event, routes))
        cause = call.type, len(self.events) if is_event else (callee, *self._observed_by(call, inputs))
        if is_event:
            self._record_event(visit, inputs, callee, [machine.memory.keys[each[0]] for each in readable])
        if cause not in self._world.effects:
            self._world.effects[cause] = self._choose_effects(call, inputs, is_event)
        self._calls[call.callee] += 1
        return self._apply(visit, inputs, self._world.effects[cause])

    def _observed_by(self, call: Instruction, inputs: list[Marked]) -> list[Hashable]:
        """A call that is no event is taken for a function of its numbers and of the first byte behind each pointer."""
        machine, readable = self._machine, self._passed(call, inputs, writes=False)
        observed: list[Hashable] = []
        for index, each in enumerate(inputs):
            if type(each.datum) is tuple and index not in readable:
                observed.append(each.datum == NULL)
            elif type(each.datum) is tuple and machine.memory.is_dereferenceable(each.datum, 1):
                self._inputs = [each]
                observed.append(machine.byte(*machine.memory.locate(each.datum, 1)))
            else:
                observed += machine.give_out(each.datum)
        if not all(isinstance(each, int) for each in observed):
            raise Unsupported("a call that reads an address, undef or poison")
        return observed

    def _record_event(self, visit: Visit, inputs: list[Marked], callee: Data, readable: list[int]) -> None:
        call, machine = visit.instruction, self._machine
        operands = tuple(machine.give_out(each.datum) for each in inputs[: len(call.arguments)])
        self._events.append(ObservedCall(visit, operands, machine.written()))
        self.fuel -= len(self._events[-1].written) // _BYTES_PER_STEP
        if reads_deeply := self._may(call, "read", "other"):
            readable += [*self._captured, *(key for key, each in self._world.objects.items() if not each.is_private)]
        dead = frozenset(key for block, key in machine.memory.keys.items() if not block.is_live)
        self.events.append(TrialEvent(self._events[-1], callee, readable, reads_deeply, dead))
        for index, operand in enumerate(operands):
            if {"captures", "byval", "noalias"}.isdisjoint(argument_attributes(call, index)):
                self._captured += [lane.region for lane in operand if isinstance(lane, Pointer) and lane.region]

    def _choose_effects(self, call: Instruction, inputs: list[Marked], is_event: bool) -> CallEffects:
        """What a solver proposes, or else random effects, cut down to what real code can do."""
        world, memory, attributes = self._world, self._machine.memory, call_attributes(call)
        assert call.site is not None
        declared = call.block.function.module.functions.get(call.callee or "")
        is_fresh = "noalias" in call.site.result or (declared is not None and "noalias" in declared.result_attributes)
        may_stop = is_event and all("willreturn" not in each.function.attributes for each in self._permissions)
        if "noreturn" in attributes and not may_stop:
            raise Unsupported("a call that can neither return nor stop")
        if is_fresh and not is_event:
            raise Unsupported("an allocator without side effects")
        proposals = world.proposals.get((self._is_source, call.callee), [])[self._calls[call.callee] :]
        effects = proposals[0] if proposals else self._random_effects(call, inputs, is_fresh)
        if "noreturn" in attributes or (not effects.returns and may_stop and "willreturn" not in attributes):
            return CallEffects(returns=False)
        if len(effects.result) != (0 if call.type is VOID else len(lane_types(call.type))):
            effects = self._random_effects(call, inputs, is_fresh)
        for lane in effects.result:
            if isinstance(lane, Pointer) and lane.region and is_fresh:
                if not world.objects[lane.region].is_private:
                    raise Unsupported("a `noalias` result that other pointers reach")
                world.objects[lane.region].is_writable = True
        returned = None
        for index, argument in enumerate(call.arguments):
            marks = argument_attributes(call, index)
            may_return = argument.type is call.type and {"captures", "byval"}.isdisjoint(marks) and not is_fresh
            if "returned" in marks or (may_return and index == effects.returned):
                returned = index

        def may_write(block: Allocation, offset: int, data: Data) -> bool:
            return self._is_source and block.is_writable and memory.is_dereferenceable((block, offset), len(data))

        pointers = {index: inputs[index].datum for index in self._passed(call, inputs, writes=True)}
        through_arguments = tuple(
            (index, offset, data)
            for index, offset, data in effects.argument_writes
            if index in pointers and may_write(pointers[index][0], pointers[index][1] + offset, data)
        )
        elsewhere = tuple(
            (key, offset, data)
            for key, offset, data in (effects.other_writes if is_event and self._may(call, "write", "other") else ())
            if not world.objects[key].is_private and may_write(self._machine.block(key), offset, data)
        )
        frees = tuple(key for key in effects.frees if is_event and self._may_free(call, key))
        return CallEffects(effects.result, returned, through_arguments, elsewhere, frees=frees)

    def _may_free(self, call: Instruction, key: int) -> bool:
        """External code may know of any object on the heap that the function does not have to itself."""
        found, functions = self._world.objects[key], [each.function for each in self._permissions]
        promises = [call_attributes(call), *(each.attributes for each in functions)]
        promises += [argument_attributes(call, index) for index in range(len(call.arguments))]
        promises += [parameter.attributes for function in functions for parameter in function.arguments]
        is_shared = self._is_source and not found.symbol and not found.is_private and self._machine.block(key).is_live
        is_kept = any("nofree" in each for each in promises) or self._stays_dereferenceable(key)
        return is_shared and self._may(call, "write", "other") and not is_kept

    def _stays_dereferenceable(self, key: int) -> bool:
        """In IR, a `dereferenceable` parameter may be loaded from at any point of the function."""
        pairs = zip(self._function.arguments, self._world.arguments, strict=True)
        promised = (data[0] for each, data in pairs if any("dereferenceable" in name for name in each.attributes))
        return not self._from_c and any(isinstance(each, Pointer) and each.region == key for each in promised)

    def _random_effects(self, call: Instruction, inputs: list[Marked], is_fresh: bool) -> CallEffects:
        world, random = self._world, self._world.random
        returns = random.random() >= 0.1
        result = () if call.type is VOID else world.value(call.type, result_value_attributes(call), is_fresh)
        echoes = isinstance(call.type, PointerType) and call.arguments and random.random() < 0.3
        returned = random.randrange(len(call.arguments)) if echoes else None
        # One byte written into undef would leave a number that is partly undef, which LLVM's passes do not expect.
        written = tuple(
            (index, 0, self._random_bytes(*inputs[index].datum))
            for index in self._passed(call, inputs, writes=True)
            if random.random() < 0.5 and not (world.specials and self._is_outside(inputs[index].datum))
        )
        writes_elsewhere = self._accessed and not world.specials and random.random() < 0.5
        others = ((*random.choice(self._accessed[-8:]), (world.integer(8),)),) if writes_elsewhere else ()
        return CallEffects(result, returned, written, others, returns)

    def _random_bytes(self, block: Allocation, offset: int) -> Data:
        """A callee fills a small local whole, as it would a variable for its result."""
        size = max(1, min(block.size - offset, _WORD)) if block in self._machine.allocated else 1
        return tuple(self._world.integer(8 * size).to_bytes(size, self._machine.memory.order))

    def _apply(self, visit: Visit, inputs: list[Marked], effects: CallEffects) -> Marked:
        call, machine = visit.instruction, self._machine
        writes: dict[tuple[int, int], Datum] = {}
        result = effects.result
        self.outcomes[visit] = CallOutcome(result, writes, effects.frees, effects.returns)
        if not effects.returns:
            if must_return(call_attributes(call)):
                raise Undefined("a willreturn function does not return")
            raise Exit(0)
        allowed = self._passed(call, inputs, writes=True) if effects.argument_writes else []
        places = [(inputs[index], skip, data) for index, skip, data in effects.argument_writes if index in allowed]
        places += [(Marked((machine.block(key), 0)), skip, data) for key, skip, data in effects.other_writes]
        for pointer, skip, data in places:
            self._inputs = [pointer]
            block, start = machine.memory.locate((pointer.datum[0], pointer.datum[1] + skip), len(data), writes=True)
            for offset, byte in enumerate(data, start):
                machine.put_byte(block, offset, byte)
                self._byte_marks.clear(block, offset)
                writes[machine.memory.keys[block], offset] = byte
        self._inputs = ()
        for block in map(machine.block, effects.frees):
            if not block.is_live or block.storage is not Storage.HEAP:
                raise Unsupported("a call that frees what is not on the heap")
            machine.free(block, call)
        if call.type is VOID:
            return Marked(None)
        if effects.returned is not None and effects.returned < len(inputs):
            value = inputs[effects.returned]
            self.outcomes[visit] = CallOutcome(machine.give_out(value.datum), writes, effects.frees)
            return value
        return marked(machine.take_in(result, call.type))


def _fits_library(call: Instruction) -> bool:
    attributes = call_attributes(call)
    return "nobuiltin" not in attributes and attributes.get("memory") != "none"


@lru_cache(maxsize=256)
def _padding(layout: Datum, type: Type) -> frozenset[int]:
    """The offsets that no member covers. Of an array, those in its first few elements."""
    if isinstance(type, ArrayType):
        inner, size = _padding(layout, type.element), layout.size(type.element)
        return frozenset(index * size + offset for index in range(min(type.count, 64)) for offset in inner)
    if not isinstance(type, StructType):
        return frozenset(range(layout.store_size(type), layout.size(type)))
    starts = [layout.member_offset(type, index) for index in range(len(type.fields))]
    unused: set[int] = set()
    for member, start, end in zip(type.fields, starts, [*starts[1:], layout.size(type)], strict=False):
        unused.update(range(start + layout.size(member), end), (start + offset for offset in _padding(layout, member)))
    return frozenset(unused)
