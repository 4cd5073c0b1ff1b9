"""Runs one side's instructions on nodes. What differs between the source and the target is left to subclasses."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

from burnish.errors import Unsupported
from burnish.ir.model import FAST_MATH, Instruction
from burnish.ir.types import FloatType, PointerType, Type, VectorType
from burnish.ir.values import Constant, ConstExpr, ConstFloat, ConstInt, Poison, Symbol, Undef, Value, Zero, members_of
from burnish.semantics.floating import fast_math
from burnish.semantics.operations import apply, operands_of, operation_of
from burnish.semantics.table import Lane, Operation
from burnish.semantics.value_attributes import NO_VALUE_ATTRIBUTES, ValueAttributes, value_attributes_of
from burnish.verify.simulation.conditions import Cond
from burnish.verify.simulation.context import Round, Side, Values
from burnish.verify.simulation.memory import OBJECT_BITS, Place
from burnish.verify.simulation.nodes import Cell, Cells, Node
from burnish.verify.simulation.spellings import Lookup, as_signed, in_counts, spellings

_ON_POINTERS = ("getelementptr", "ptrtoint", "ptrtoaddr", "inttoptr", "icmp", "bitcast")


class Machine(ABC):
    """Values and the operations on them. `accesses.py` adds memory, and `calls.py` calls."""

    def __init__(self, round: Round, side: Side) -> None:
        self.round, self.side, self.world, self.facts = round, side, round.world, round.facts
        self.terms, self.objects, self.memories = self.world.terms, self.world.objects, self.world.memories
        self.state = self.world.entry_state(side)
        self.values: Values = {}
        #: The instruction that is running.
        self.at: Instruction | None = None
        #: The loop iteration that is running. Choices of different iterations are unrelated.
        self.scope = 0
        self._opaque = {(item.opcode, item.callee, item.type) for item in self.world.target.looseness.rereading}

    @abstractmethod
    def require(self, condition: Cond, otherwise: str) -> None:
        """The run goes wrong unless `condition` holds. The source may assume it, and the target must show it."""

    @abstractmethod
    def require_steady(self, value: Node) -> None:
        """The run goes wrong if readings of undef can change `value`."""

    @abstractmethod
    def note_whole(self, value: Node, is_promised: bool) -> None:
        """The run goes wrong if any bit of `value` is undef. `is_promised` marks a `noundef` load or result."""

    @abstractmethod
    def choose(self, reason: str, bits: int, varied: Node) -> Node:
        """A choice that LLVM leaves open."""

    @abstractmethod
    def freezes_reading(self, freeze: Instruction, value: Node) -> bool:
        """Whether freezing a value that may be undef can be taken to give the one reading of it."""

    @abstractmethod
    def settle(self, value: Node) -> Node:
        """The node by which a value that was just computed is known from now on."""

    def start(self) -> None:
        self.terms.choose = self.choose
        source = self.world.source
        parameters = zip(self.side.function.arguments, source.function.arguments, self.world.arguments, strict=True)
        for argument, given, cells in parameters:
            is_loose = source.looseness.is_loose(given)
            self.values[argument] = self.promised(
                value_attributes_of(argument.attributes), argument.type, cells, is_loose
            )

    def get(self, value: Value) -> Cells:
        if value not in self.values:
            assert isinstance(value, Constant), value
            self.values[value] = self._constant(value)
        cells, guard = self.values[value], self.state.guard
        return tuple(
            Lane(self.terms.given(value, guard), self.facts.simplified(guard, poison)) for value, poison in cells
        )

    def defined(self, value: Value, use: str) -> Node:
        """A scalar operand that must be neither poison nor undef."""
        (cell,) = self.get(value)
        self.require(~cell.poison, f"{use} may be poison")
        self.note_whole(cell.value, is_promised=False)
        if self.side.looseness.is_loose(value):
            self.require_steady(cell.value)
        return cell.value

    def _constant(self, constant: Constant) -> Cells:
        terms, types = self.terms, self.world.lane_types(constant.type)
        match constant:
            case ConstInt():
                return (Lane(terms.const(constant.value, constant.type.bits), terms.false),)
            case ConstFloat():
                return (Lane(terms.const(constant.bits, constant.type.bits), terms.false),)
            case Symbol():
                return (Lane(self.objects.symbol(self.side.function.module, constant), terms.false),)
            case Zero() if isinstance(constant.type, PointerType):
                return (Lane(self.objects.null, terms.false),)
            case Poison():
                return tuple(Lane(self._zero(type), terms.true) for type in types)
            case Undef():
                return tuple(self.world.unknown_cell("undef", type) for type in types)
            case ConstExpr() if not constant.detail:
                stand_in = Instruction(constant.opcode, constant.type, list(constant.operands), flags=constant.flags)
                stand_in.element_type, stand_in.block = constant.element_type, self.side.function.entry
                if (cells := self.compute(stand_in)) is not None:
                    return cells
        members = None if isinstance(constant, ConstExpr) else members_of(constant)
        if members is None:
            raise Unsupported(f"the constant {constant}")
        return tuple(cell for member in members for cell in self.get(member))

    def _zero(self, type: Type) -> Node:
        return (
            self.objects.null if isinstance(type, PointerType) else self.terms.const(0, self.objects.layout.bits(type))
        )

    def compute(self, instruction: Instruction, operands: Sequence[Cells] | None = None) -> Cells | None:
        """The result of an instruction that only computes; None for any other."""
        operation = operation_of(instruction)
        if operation is None and instruction.opcode not in _ON_POINTERS:
            return None
        self.world.lane_types(instruction.type)
        operands = operands or [self.get(operand) for operand in operands_of(instruction)]
        if operation is None:
            cells = self._on_pointers(instruction, operands)
        else:
            cells, undefined = apply(self.terms, operation, operands)
            if not undefined.never:
                self.require(~undefined, "a division may be undefined")
                self._require_steady_divisor(instruction)
        return self.reread(instruction, operands, cells)

    def respelled(self, instruction: Instruction, cells: Cells, lookup: Lookup) -> Cells:
        if instruction.type is not instruction.type.scalar or instruction in self.side.looseness.rereading:
            return cells
        if "samesign" in instruction.flags and instruction.predicate[0] == "u":
            ((exact, poison),) = cells
            return (Lane(self.prefer([exact, *as_signed(self.terms, instruction, lookup)]), poison),)
        if instruction.opcode not in ("sext", "zext") or self.side.looseness.is_loose(instruction):
            return cells
        ((exact, poison),) = cells
        options = dict.fromkeys(spellings(self.terms, instruction, exact, lookup))
        counted = [in_counts(self.round, self.state.guard & ~poison, option) for option in options]
        return (Lane(self.prefer(counted), poison),)

    def prefer(self, spellings: list[Node]) -> Node:
        return spellings[0]

    def _require_steady_divisor(self, division: Instruction) -> None:
        if self.side.looseness.is_loose(division.operands[1]):
            for cell in self.get(division.operands[1]):
                self.require_steady(cell.value)

    def reread(self, instruction: Instruction, operands: Sequence[Cells], exact: Cells) -> Cells:
        """Where an operand may be undef, and so may be poison here, only the same instruction gives the same result."""
        rereads = instruction in self.side.looseness.rereading
        if not rereads or (instruction.opcode, instruction.callee, instruction.type) not in self._opaque:
            return exact
        cells = [cell for operand in operands for cell in operand]
        name = instruction.opcode, instruction.callee, instruction.predicate, *sorted(instruction.flags - {"tail"})
        inputs = [part for cell in cells for part in self.parts(cell.value)]
        opaque = self.world.unknown_cells((name, str(instruction.element_type)), instruction.type, *inputs)
        return tuple(Lane(ours.value, ours.poison | theirs.poison) for ours, theirs in zip(opaque, exact, strict=True))

    @staticmethod
    def parts(value: Node) -> tuple[Node, ...]:
        return value.operands if value.kind == "pointer" else (value,)

    def _on_pointers(self, instruction: Instruction, operands: Sequence[Cells]) -> Cells:
        count = instruction.type.count if isinstance(instruction.type, VectorType) else 1
        if not any(isinstance(value.type.scalar, PointerType) for value in (instruction, *instruction.operands)):
            raise Unsupported(f"{instruction.opcode} on {instruction.operands[0].type}")
        cells = []
        for inputs in zip(*(operand * count if len(operand) == 1 else operand for operand in operands), strict=True):
            value, poison = self._on_pointer(instruction, [cell.value for cell in inputs])
            cells.append(Lane(value, self.terms.any(poison, *(cell.poison for cell in inputs))))
        return tuple(cells)

    def _on_pointer(self, instruction: Instruction, inputs: list[Node]) -> Cell:
        terms, layout, first = self.terms, self.objects.layout, inputs[0]
        match instruction.opcode:
            case "getelementptr":
                assert instruction.element_type is not None
                steps = layout.steps(instruction.element_type, instruction.operands[1:])
                return self.objects.element(instruction.flags, first, list(zip(steps, inputs[1:], strict=True)))
            case "icmp":
                operation = Operation("icmp", instruction.type.scalar, (), instruction.flags, instruction.predicate)
                return apply(terms, operation, [(Lane(side.operands[1], terms.false),) for side in inputs]).lanes[0]
            case "inttoptr":
                address = terms.resize(first, self.objects.bits)
                owner = terms.unknown("owner", OBJECT_BITS, self.state.last, address)
                return Lane(terms.pointer(owner, address), terms.false)
            case "bitcast":
                return Lane(first, terms.false)
        return Lane(terms.resize(first.operands[1], layout.bits(instruction.type.scalar)), terms.false)

    def freeze(self, instruction: Instruction) -> Cells:
        terms, cells = self.terms, []
        is_loose = self.side.looseness.is_loose(instruction.operands[0])
        for value, poison in self.get(instruction.operands[0]):
            picks = terms.true if is_loose and not self.freezes_reading(instruction, value) else poison
            if not picks.never:
                chosen = [self.choose("freeze", part.bits, part) for part in self.parts(value)]
                value = terms.ite(picks, terms.pointer(*chosen) if value.kind == "pointer" else chosen[0], value)
            cells.append(Lane(value, terms.false))
        return tuple(cells)

    def shared_choice(self, reason: str, bits: int, varied: Node) -> Node:
        """It goes by the node and not by its value, or else two choices of the target could be proved to agree."""
        return self.terms.unknown(("choice", reason, self.scope, varied.number), bits)

    def flagged(self, instruction: Instruction, cells: Cells) -> Cells:
        """The result of a phi or a call, under its fast-math flags."""
        if not instruction.flags & FAST_MATH:
            return cells
        typed = zip(self.world.lane_types(instruction.type), cells, strict=True)
        return tuple(fast_math(self.terms, instruction.flags, type, cell) for type, cell in typed)

    def promised(
        self, promise: ValueAttributes, type: Type, cells: Cells, is_loose: bool = False, is_input: bool = False
    ) -> Cells:
        """A value under what its attributes or metadata promise."""
        if promise == NO_VALUE_ATTRIBUTES:
            return cells
        kept = []
        for lane, (value, poison) in zip(self.world.lane_types(type), cells, strict=True):
            if promise.excluded_classes and not isinstance(lane, FloatType):
                raise Unsupported(f"nofpclass on {type}")
            poison |= promise.broken(self.terms, lane, self.parts(value)[-1])
            if promise.noundef:
                self.require(~poison, "a value that must be well defined may be poison, or break its attributes")
                poison = self.terms.false
                self.note_whole(value, is_input)
                if is_loose:
                    self.require_steady(value)
            if value.kind == "pointer":
                self.require_dereferenceable(value, self.objects.size(promise.dereferenceable))
                self.require_dereferenceable(value, self.objects.size(promise.dereferenceable_or_null), or_null=True)
            kept.append(Lane(value, poison))
        return tuple(kept)

    def require_dereferenceable(self, pointer: Node, size: Node, or_null: bool = False) -> None:
        if size.most:
            terms, (object, address) = self.terms, pointer.operands
            excused = terms.equals(size, 0) | (terms.equals(address, 0) if or_null else terms.false)
            for condition in self.objects.holds(Place(object, address, size), self.state.epoch):
                self.require(excused | condition, "a pointer may be out of bounds, or its object freed")
