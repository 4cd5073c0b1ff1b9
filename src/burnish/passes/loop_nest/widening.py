"""Generates the values of a group's lock-step part, each as one scalar, as a scalar for each lane or as a vector.

Accesses are made in the order of the plan. All else is made on demand, at the end of its own block's mirror, so the
blocks get their terminators last.
"""

from collections.abc import Callable, Mapping, Sequence

from burnish.analysis.polyhedral.nest import ELEMENTWISE, LANE
from burnish.ir.builder import Builder
from burnish.ir.model import NO_FLAGS, Block, Instruction
from burnish.ir.types import I1, I8, I32, I64, PTR, VOID, FloatType, Type, VectorType, shaped_like
from burnish.ir.values import TRUE, Aggregate, Constant, Poison, Value, const_int, parse_float, splat, zero
from burnish.passes.loop_nest.guards import GuardWriter
from burnish.passes.loop_nest.plan import LaneAccess, NestPlan
from burnish.semantics.operations import intrinsic_name


class Widening:
    def __init__(
        self,
        plan: NestPlan,
        blocks: Mapping[Block, Block],
        head: Block | None,
        copy: Callable[[Value], Value],
        writer: GuardWriter,
    ) -> None:
        self._plan, self._blocks, self._head, self._copy, self._writer = plan, blocks, head, copy, writer
        self._loop = plan.nest.loop
        self._scalars: dict[tuple[Value, int], Value] = {}
        self._vectors: dict[Value, Value] = {}
        self._lead_ins: tuple[Block, Sequence[Mapping[Value, Value]]] | None = None
        #: Phis that still lack their operands, each with the source's and its lane, or None for a vector.
        self._open: list[tuple[Instruction, Instruction, int | None]] = []
        self.accesses: dict[Instruction, list[Instruction]] = {}

    def continue_from(self, end: Block, lanes: Sequence[Mapping[Value, Value]]) -> None:
        """After the lead-ins, which leave these values and end in this block."""
        for lane, values in enumerate(lanes):
            for source, made in values.items():
                assert isinstance(source, Instruction)
                if source.block not in self._blocks:
                    self._scalars[source, lane] = made
        self._lead_ins = end, lanes

    def make_access(self, slot: LaneAccess, block: Block) -> None:
        source, lane = slot.access, slot.lanes[0]
        is_vector = self._plan.has_vector_form(source)
        if source.site and is_vector:
            return self._square_root(source, Builder(block))
        builder, is_reversed = Builder(block), is_vector and self._is_reversed(source)
        operands = [self.vector(each) if is_vector else self.scalar(each, lane) for each in source.operands[:-1]]
        if is_reversed:
            operands = [self._reversed(builder, each) for each in operands]
        operands.append(self.scalar(source.operands[-1], slot.lanes[-1] if is_reversed else lane))
        if self._plan.schedule.mask_of(source.block):
            made = self._masked(builder, slot, operands)
        else:
            made = remake(builder, source, operands, self._wide(source.type) if is_vector else source.type)
        self.accesses.setdefault(source, []).extend(made for _ in slot.lanes)
        if is_vector and self._is_written_back(source):
            made = builder.freeze(made)
        if is_vector:
            self._vectors[source] = self._reversed(builder, made) if is_reversed and made.type is not VOID else made
        elif source.type is not VOID:
            self._scalars[source, lane] = (
                made if made.type is source.type else extract(builder, made, const_int(I64, 0))
            )
        return None

    def make_early_load(self, source: Instruction, block: Block) -> Instruction:
        """For a probe, which may read what the source never does."""
        builder, address = Builder(block), self._plan.nest.accesses[source].address
        assert address
        first = address.substituted(LANE, self._plan.lanes - 1 if self._is_reversed(source) else 0)
        is_shared = not address.coefficient(LANE)
        made = builder.load(
            source.type if is_shared else self._wide(source.type), self._writer.address(first, builder), 1
        )
        if is_shared:
            self._scalars.update(((source, lane), made) for lane in range(self._plan.lanes))
        else:
            self._vectors[source] = self._reversed(builder, made) if self._is_reversed(source) else made
        return made

    def _is_written_back(self, load: Instruction) -> bool:
        """As in `x = y < x ? y : x`. Unless the load is frozen, LLVM makes that a masked store, slow on AMD."""
        stores = (each for each in self._plan.nest.accesses if each.opcode == "store" and load.opcode == "load")
        values = (each.operands[0] for each in stores if each.operands[1] is load.operands[0])
        choices = (each for each in values if isinstance(each, Instruction) and each.opcode == "select")
        return any(load in each.operands for each in choices)

    def _is_reversed(self, access: Instruction) -> bool:
        return self._plan.nest.direction(self._plan.nest.accesses[access]) < 0

    def _reversed(self, builder: Builder, vector: Value) -> Instruction:
        return shuffle(builder, vector, range(self._plan.lanes)[::-1])

    def _square_root(self, source: Instruction, builder: Builder) -> None:
        """One call, which LLVM makes conditional, sets `errno` if any lane would."""
        assert isinstance(source.type, FloatType)
        operand = self.vector(source.arguments[0])
        self._vectors[source] = builder.intrinsic("sqrt", operand.type, operand)
        below = Instruction("fcmp", self._wide(I1), [operand, zero(operand.type)], predicate="olt")
        fails = builder.intrinsic("vector.reduce.or", I1, builder.insert(below), overloads=[below.type])
        argument = builder.select(fails, parse_float(source.type, "-1"), zero(source.type))
        self.accesses[source] = [
            remake(builder, source, [source.operands[0], argument], source.type)
        ] * self._plan.lanes

    def _masked(self, builder: Builder, slot: LaneAccess, operands: Sequence[Value]) -> Instruction:
        """A scalar access becomes one of a vector of one element."""
        source, stored, pointer = slot.access, operands[:-1], operands[-1]
        condition, wanted = self._plan.schedule.mask_of(source.block) or (TRUE, True)
        mask = self.vector(condition) if len(slot.lanes) > 1 else self.scalar(condition, slot.lanes[0])
        mask = mask if wanted else builder.binary("xor", mask, 1)
        if not self._plan.has_vector_form(source):
            if len(slot.lanes) > 1:
                mask = builder.intrinsic("vector.reduce.or", I1, mask, overloads=[mask.type])
            mask, stored = _single(builder, mask), [_single(builder, each) for each in stored]
        if stored:
            return builder.intrinsic("masked.store", VOID, stored[0], pointer, mask, overloads=[stored[0].type, PTR])
        loaded = shaped_like(mask.type, source.type)
        return builder.intrinsic("masked.load", loaded, pointer, mask, zero(loaded), overloads=[loaded, PTR])

    def scalar(self, value: Value, lane: int) -> Value:
        if not isinstance(value, Instruction) or value.block not in self._loop:
            return self._copy(value)
        key = (value, lane if value in self._plan.varying else 0)
        if key not in self._scalars:
            self._scalars[key] = self._make_scalar(*key)
        return self._scalars[key]

    def vector(self, value: Value) -> Value:
        if value not in self._vectors:
            self._vectors[value] = self._make_vector(value)
        return self._vectors[value]

    def gathered(self, value: Instruction, builder: Builder) -> Value:
        """As a vector. If that takes insertions, they go where the builder stands."""
        if self._is_held_in_vector(value):
            return self.vector(value)
        vector: Value = Poison(self._wide(value.type))
        for lane in range(self._plan.lanes):
            vector = _insert(builder, vector, self.scalar(value, lane), lane)
        return vector

    def close_phis(self) -> None:
        while self._open:
            phi, source, lane = self._open.pop()
            if self._lead_ins and lane is not None and phi.block is self._head:
                end, lanes = self._lead_ins
                phi.add_incoming(lanes[lane][source], end)
            for value, predecessor in self._plan.nest.body.arrivals(source):
                if predecessor in self._blocks:
                    incoming = self.vector(value) if lane is None else self.scalar(value, lane)
                    phi.add_incoming(incoming, self._blocks[predecessor])

    def induction(self, phi: Instruction, lane: int, builder: Builder) -> Value:
        if lane == 0:
            return self._copy(phi)
        travel = self._plan.nest.inductions[phi].coefficient(LANE) * lane
        if phi.type is PTR:
            return builder.address(I8, self._copy(phi), self._writer.value(travel))
        return builder.binary("add", self._copy(phi), self._writer.value(travel, phi.type))

    def _is_held_in_vector(self, item: Instruction) -> bool:
        return item in self._plan.data and self._plan.has_vector_form(item)

    def _make_scalar(self, item: Instruction, lane: int) -> Value:
        builder = self._builder(item)
        if item.opcode == "phi" and item.block is self._loop.header:
            if lane and item in self._plan.nest.carried:
                return self.scalar(item.incoming(item.block), lane - 1)
            return self.induction(item, lane, builder)
        if self._is_held_in_vector(item):
            return extract(builder, self.vector(item), const_int(I64, lane))
        if item.opcode == "phi":
            return self._phi(item, lane)
        made = remake(builder, item, [self.scalar(each, lane) for each in item.operands], item.type)
        if self._plan.schedule.predicated and not isinstance(item.type, FloatType):
            # The first lane's address serves a masked vector even where that lane is masked off.
            made.flags = NO_FLAGS
        return made

    def _make_vector(self, value: Value) -> Value:
        wide = VectorType(self._plan.lanes, value.type)
        if isinstance(value, Constant):
            return splat(wide, value)
        if not isinstance(value, Instruction) or value not in self._plan.varying:
            return broadcast(self._builder(value), self.scalar(value, 0), wide.count)
        builder = self._builder(value)
        if value in self._plan.nest.inductions:
            step = self._plan.nest.inductions[value].coefficient(LANE).constant
            if step is None or value.type is PTR:
                return self.gathered(value, builder)
            steps = Aggregate(wide, tuple(const_int(value.type, step * lane) for lane in range(wide.count)))
            return builder.binary("add", broadcast(builder, self._copy(value), wide.count), steps)
        if not self._plan.has_vector_form(value):
            return self.gathered(value, builder)
        if value in self._loop.header.phis:
            earlier = shuffle(builder, self.vector(value.incoming(value.block)), [0, *range(wide.count - 1)])
            return _insert(builder, earlier, self._copy(value), 0)
        if value.opcode == "phi":
            return self._phi(value, None)
        # The callee, and the flag that `abs` takes, stay as they are.
        kept = [0, *(index for index, each in enumerate(value.operands) if each.type is I1)] if value.site else []
        operands = [each if index in kept else self.vector(each) for index, each in enumerate(value.operands)]
        return remake(builder, value, operands, wide)

    def _phi(self, source: Instruction, lane: int | None) -> Instruction:
        if conditional := self._plan.schedule.conditionals.get(source.block):
            operands = [conditional.branch.operands[0], *conditional.arriving(source)]
            test, then, otherwise = (
                self.vector(each) if lane is None else self.scalar(each, lane) for each in operands
            )
            return self._builder(source).select(test, then, otherwise)
        phi = self._builder(source).phi(self._wide(source.type) if lane is None else source.type)
        self._open.append((phi, source, lane))
        return phi

    def _builder(self, value: Value) -> Builder:
        if not isinstance(value, Instruction) or value.block not in self._loop:
            return Builder(self._blocks[self._loop.header])
        is_in_head = value.opcode == "phi" and value.block is self._plan.schedule.tail_start
        return Builder(self._head if self._head and is_in_head else self._blocks[value.block])

    def _wide(self, type: Type) -> Type:
        return type if type is VOID else VectorType(self._plan.lanes, type)


def remake(builder: Builder, source: Instruction, operands: Sequence[Value], type: Type) -> Instruction:
    """The source's operation on other operands, which may be vectors."""
    if (name := intrinsic_name(source)) not in ELEMENTWISE:
        return copied(builder, source, operands, type)
    made = builder.intrinsic(name or "", type, *operands[1:])
    made.flags, made.metadata = source.flags, {kind: node for kind, node in source.metadata.items() if kind == "dbg"}
    return made


def copied(builder: Builder, source: Instruction, operands: Sequence[Value], type: Type) -> Instruction:
    """Without the promises that may hold for one iteration only."""
    made = builder.insert(source.copy())
    made.name, made.type, made.operands, made.records = "", type, list(operands), ()
    kinds = ("dbg", "tbaa") if source.opcode in ("load", "store") else ("dbg",)
    made.metadata = {kind: node for kind, node in source.metadata.items() if kind in kinds}
    return made


def extract(builder: Builder, vector: Value, index: Value) -> Instruction:
    return builder.insert(Instruction("extractelement", vector.type.scalar, [vector, index]))


def broadcast(builder: Builder, scalar: Value, count: int) -> Instruction:
    return shuffle(builder, _insert(builder, Poison(VectorType(count, scalar.type)), scalar, 0), [0] * count)


def shuffle(builder: Builder, vector: Value, places: Sequence[int]) -> Instruction:
    type = VectorType(len(places), I32)
    mask = Aggregate(type, tuple(const_int(I32, each) for each in places)) if any(places) else zero(type)
    result = VectorType(len(places), vector.type.scalar)
    return builder.insert(Instruction("shufflevector", result, [vector, Poison(vector.type), mask]))


def _single(builder: Builder, scalar: Value) -> Instruction:
    return _insert(builder, Poison(VectorType(1, scalar.type)), scalar, 0)


def _insert(builder: Builder, vector: Value, scalar: Value, lane: int) -> Instruction:
    return builder.insert(Instruction("insertelement", vector.type, [vector, scalar, const_int(I64, lane)]))
