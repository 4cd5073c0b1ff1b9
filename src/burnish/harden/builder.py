"""An IR builder that writes a function from top to bottom, with optimisation barriers and comparisons of copies."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, reduce

from burnish.harden.machine import RegisterModel
from burnish.ir.attributes import NO_ATTRIBUTES, Attributes
from burnish.ir.builder import Builder
from burnish.ir.model import Block, CallSite, Function, Instruction
from burnish.ir.redundancy import FENCE
from burnish.ir.types import (
    I1,
    I32,
    VOID,
    ArrayType,
    FloatType,
    FunctionType,
    IntType,
    PointerType,
    StructType,
    Type,
    VectorType,
    member_types,
    shaped_like,
)
from burnish.ir.values import FALSE, InlineAsm, Value
from burnish.semantics.determinism import VOLATILE

Copies = Sequence[Value]

_WORDS = VectorType(4, I32)


class RedundancyBuilder(Builder):
    """A block joins the function when it is entered, so every path that has no fault runs down the list of blocks."""

    def __init__(self, function: Function, machine: RegisterModel) -> None:
        self.function = function
        self.machine = machine
        self.location = None
        self._slots: dict[Type, Instruction] = {}

    def insert(self, instruction: Instruction) -> Instruction:
        instruction.block = self.block
        self.block.instructions.append(instruction)
        return instruction

    def new_block(self, name: str = "") -> Block:
        block = Block(name)
        block.function = self.function
        return block

    def enter(self, block: Block) -> None:
        self.function.blocks.append(block)
        self.block = block

    def merge(self, arrivals: Sequence[tuple[Value, Block]]) -> Instruction:
        """A phi, after those that the block already has."""
        values, sources = zip(*arrivals, strict=True)
        return self.insert(Instruction("phi", values[0].type, list(values), targets=sources))

    def combine(self, opcode: str, values: Iterable[Value]) -> Value:
        return reduce(lambda left, right: self.binary(opcode, left, right), values)

    def barrier(self, value: Value) -> Instruction:
        """The same value, in a place of its own. LLVM neither merges nor moves it, as it has a side effect."""
        if barrier := register_barrier(self.machine, value):
            return self.insert(barrier)
        if value.type not in self._slots:
            self._slots[value.type] = self.alloca(value.type)
        self.store(value, self._slots[value.type]).flags = VOLATILE
        copy = self.load(value.type, self._slots[value.type])
        copy.flags = VOLATILE
        return copy

    def fence(self) -> None:
        """Keeps later comparisons after the stores so far."""
        if self.machine.compares_early:
            self.assembly(FENCE, VOID)

    def assembly(self, code: InlineAsm, result: Type, *arguments: Value) -> Instruction:
        signature = FunctionType(result, tuple(argument.type for argument in arguments), False)
        site = CallSite(signature, (NO_ATTRIBUTES,) * len(arguments))
        return self.insert(Instruction("call", result, [code, *arguments], site=site))

    def fork(self, value: Value, count: int) -> Copies:
        """The first comes through the last barrier. LLVM could otherwise finish with it, and give its register on."""
        others = [self.barrier(value) for _ in range(1, count)]
        return [self.barrier(value) if others and self.machine.register(value.type) else value, *others]

    def sealed(self, results: Copies) -> Copies:
        """For a check of the execution itself: LLVM turns `a + 4 != b + 4` into `a != b`, which tests no addition."""
        first, *others = results
        if isinstance(first, Instruction) and first.opcode == "load":
            return results
        return [first, *map(self.barrier, others)]

    def bits(self, value: Value) -> Value:
        """A number, pointer or vector of them, as integers."""
        lane = value.type.scalar
        if isinstance(lane, IntType):
            return value
        integers = shaped_like(value.type, IntType(self.function.module.layout.bits(lane)))
        return self.cast("ptrtoint" if isinstance(lane, PointerType) else "bitcast", value, integers)

    def reinterpret(self, value: Value, type: Type) -> Value:
        return value if value.type is type else self.cast("bitcast", value, type)

    def bits_differ(self, groups: Iterable[Copies]) -> Value:
        """Whether any group's members differ in a bit. Vectors of one shape share a single, costly, reduction."""
        tests: list[Value] = []
        vectors: dict[Type, list[Value]] = {}
        for left, right in self._pairs(groups):
            if isinstance(left.type, VectorType):
                difference = self._vector_difference(left, right)
                vectors.setdefault(difference.type, []).append(difference)
            elif isinstance(left.type, FloatType):
                tests.append(self.icmp("ne", self.bits(left), self.bits(right)))
            else:
                tests.append(self.insert(Instruction("icmp", I1, [left, right], predicate="ne")))
        tests += [self.any_bit(self.combine("or", differences)) for differences in vectors.values()]
        return self.combine("or", tests) if tests else FALSE

    def _vector_difference(self, left: Value, right: Value) -> Value:
        """A vector that is zero if the two have the same bits."""
        left, right = self.bits(left), self.bits(right)
        if not self.machine.compares_by_lanes(self.function.module.layout.bits(left.type)):
            return self.binary("xor", left, right)
        if left.type is not _WORDS:
            left, right = self.cast("bitcast", left, _WORDS), self.cast("bitcast", right, _WORDS)
        return self.icmp("ne", left, right)

    def values_differ(self, groups: Iterable[Copies]) -> Value:
        """The same, but with all NaNs equal: two runs of one addition may give different ones."""
        tests = []
        for left, right in self._pairs(groups):
            unequal = self.icmp("ne", self.bits(left), self.bits(right))
            if isinstance(left.type.scalar, FloatType):
                either_is_number = self.binary("or", self.fcmp("ord", left, left), self.fcmp("ord", right, right))
                unequal = self.binary("and", unequal, either_is_number)
            tests.append(self.any_bit(unequal))
        return self.combine("or", tests) if tests else FALSE

    def any_bit(self, value: Value) -> Value:
        if value.type is I1:
            return value
        whole = IntType(self.function.module.layout.bits(value.type))
        return self.icmp("ne", self.cast("bitcast", value, whole), 0)

    def fcmp(self, predicate: str, left: Value, right: Value) -> Instruction:
        return self.insert(Instruction("fcmp", shaped_like(left.type, I1), [left, right], predicate=predicate))

    def members(self, copies: Copies) -> Iterator[Copies]:
        """The copies of each member of an aggregate."""
        for index in range(len(member_types(copies[0].type))):
            yield [self.extract_value(copy, index) for copy in copies]

    def _pairs(self, groups: Iterable[Copies]) -> Iterator[tuple[Value, Value]]:
        for copies in groups:
            if isinstance(copies[0].type, StructType | ArrayType):
                yield from self._pairs(self.members(copies))
            else:
                yield from ((copies[0], other) for other in copies[1:] if other is not copies[0])


def register_barrier(machine: RegisterModel, value: Value) -> Instruction | None:
    """A barrier that is in no block yet, if the value fits a register."""
    parts = _barrier_parts(machine, value.type)
    return parts and Instruction("call", value.type, [parts[0], value], site=parts[1])


@cache
def _barrier_parts(machine: RegisterModel, type: Type) -> tuple[InlineAsm, CallSite] | None:
    letter = machine.register(type)
    if letter is None:
        return None
    site = CallSite(FunctionType(type, (type,), False), (NO_ATTRIBUTES,), function=Attributes.parse("nounwind"))
    return InlineAsm(PointerType(0), ("sideeffect",), "", f"={letter},0"), site
