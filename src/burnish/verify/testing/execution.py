"""Runs the instructions of one side of a trial. It raises Unsupported wherever a difference would not be certain."""

from collections.abc import Sequence
from functools import lru_cache

from burnish.errors import Unsupported
from burnish.ir.model import FAST_MATH, Argument, Function, Instruction
from burnish.ir.tbaa import Tag
from burnish.ir.types import I1, PTR, ArrayType, IntType, PointerType, StructType, Type
from burnish.ir.values import ConstInt, Value
from burnish.semantics.concrete import INTEGERS
from burnish.semantics.effects import argument_attributes
from burnish.semantics.interpreter.data import (
    NOWHERE,
    NULL,
    Allocation,
    Datum,
    Indeterminate,
    from_lanes,
    lanes_of,
)
from burnish.semantics.interpreter.evaluate import compute
from burnish.semantics.interpreter.exceptions import Undefined
from burnish.semantics.interpreter.memory import MemoryAccess
from burnish.semantics.interpreter.replay.shadow import UNDEF, Marked, is_undef, marked, result_marks
from burnish.semantics.interpreter.replay.stepper import Activation, ReplayInterpreter
from burnish.semantics.interpreter.varargs import Extras
from burnish.semantics.operations import operation_of
from burnish.semantics.scenario import Data, Visit
from burnish.semantics.table import Operation, lane_types
from burnish.semantics.value_attributes import ValueAttributes
from burnish.verify.testing.atomic_stores import AtomicStores
from burnish.verify.testing.inputs import TrialInputs
from burnish.verify.testing.machine import TrialMachine, probes_of
from burnish.verify.testing.odd_widths import OddWidths
from burnish.verify.testing.related_pointers import is_only_subtracted, related_pointers
from burnish.verify.testing.screening import obstacle

#: How many values of an operand that derives from undef the target follows.
_SAMPLES = 3
BYTES_PER_STEP = 4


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


class CheckedRun(ReplayInterpreter):
    """All but the calls that leave the module, which `TrialRun` adds."""

    _machine: TrialMachine

    def __init__(self, function: Function, inputs: TrialInputs, fuel: int, is_source: bool, tape: int = 0) -> None:
        self.machine = TrialMachine(function, inputs, is_source, tape)
        super().__init__(function, self.machine, fuel)
        self._world, self._is_source, self._from_c = inputs, is_source, inputs.from_c
        self.returned = Marked(None)
        self.called: dict[Function, None] = {}
        #: In C, the bytes that some struct leaves unused, by key and offset.
        self.padding: set[tuple[int, int]] = set()
        self.odd_widths, self.atomic_stores = OddWidths(self.machine), AtomicStores()
        #: Whether the result points to what is no longer alive.
        self.dangles = False
        #: In C, the types with which memory is accessed, by key and offset.
        self.structs: dict[tuple[int, int], StructType] = {}
        self.scalars: dict[tuple[int, int], Type] = {}
        #: Each instruction that has run, with its result if that is a number.
        self.trace: list[tuple[Instruction, int | None]] = []
        self._accessed: list[tuple[int, int]] = []
        self._access_tags: dict[tuple[Allocation, int], Tag] = {}

    def _call(self, function: Function, arguments: Sequence[Marked], extras: Extras | None = None) -> Marked:
        if reason := obstacle(function, self._is_source):
            raise Unsupported(reason)
        self.called[function] = None
        result = super()._call(function, arguments, extras)
        for index, (parameter, argument) in enumerate(zip(function.arguments, arguments, strict=True)):
            attributes = argument_attributes(extras.call, index) if extras else parameter.attributes
            if self._is_source and "returned" in parameter.attributes | attributes:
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
        if self._is_source and instruction.flags & FAST_MATH and (value.marks >= UNDEF or instruction.site):
            raise Unsupported("fast-math flags on a value that may be undef, or on the arguments of a call")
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
        elif instruction.opcode == "ptrtoint" and self._hides_address(instruction, data[0]):
            value = Marked(self._machine.memory.address_of(data[0]), inputs[0].marks)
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

    def _hides_address(self, cast: Instruction, pointer: Datum) -> bool:
        """The source then subtracts it only from a pointer into the same object."""
        return self._from_c and self._is_source and type(pointer) is tuple and is_only_subtracted(cast)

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
        self.fuel -= access.size // BYTES_PER_STEP // 2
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
