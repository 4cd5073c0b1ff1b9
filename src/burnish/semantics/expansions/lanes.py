"""Expands masked and interleaved vector accesses into a load or a store for each lane, as LLVM's scalariser does."""

from functools import partial

from burnish.ir.builder import Builder
from burnish.ir.model import Instruction
from burnish.ir.types import I32, I64, StructType, Type, VectorType
from burnish.ir.values import FALSE, TRUE, Constant, ConstInt, Poison, Value, const_int, members_of, zero
from burnish.semantics.attributes import VALUE_METADATA
from burnish.semantics.expansions.builder import Expansion
from burnish.semantics.vector_memory import Addressing, VectorAccess


def expand_lanes(call: Instruction, access: VectorAccess) -> None:
    _Lanes(call, access).expand()


class _Lanes(Expansion):
    def __init__(self, call: Instruction, access: VectorAccess) -> None:
        super().__init__(call)
        self._access, self._types = access, access.lane_types(call)

    def expand(self) -> None:
        access, type, count = self._access, self._types[0], len(self._types)
        vectors = [self.arguments[place] for place in access.data]
        if self._is_whole():
            # Lane by lane, it would read undef many times.
            whole = self._plain(
                self.arguments[access.pointer], vectors[0] if vectors else zero(self.original.type), self
            )
            self.finish(self.original if access.writes else whole)
            return
        data = [self._lane(each, at) for each in vectors for at in range(count // len(vectors))]
        base, results = self.arguments[access.pointer], []
        for lane, datum in enumerate(data or [zero(type)] * count):
            mask = self._mask(lane)
            is_on = mask if isinstance(mask, ConstInt) else self.freeze(mask)
            match access.addressing:
                case Addressing.CONTIGUOUS:
                    pointer: Value = self.address(type, base, access.element(lane, count))
                case Addressing.PACKED:
                    # One reading of the mask fills this lane and places the later ones, unless it is poison.
                    mask = mask if is_on is mask else self.select(mask, is_on, is_on)
                    pointer, base = base, self.address(type, base, self.cast("zext", mask, I64))
                case Addressing.SCATTERED:
                    pointer = self._lane(base, lane)
            results.append(self._accessed(pointer, datum, mask, is_on))
        self.finish(self.original if access.writes else self._assembled(self.original.type, results))

    def _is_whole(self) -> bool:
        """Whether it is a plain access to a vector."""
        access = self._access
        if access.mask is None or access.addressing is not Addressing.CONTIGUOUS:
            return False
        mask = self.arguments[access.mask]
        lanes = members_of(mask) if isinstance(mask, Constant) else None
        return lanes is not None and all(each is TRUE for each in lanes) and self._types[0] is not TRUE.type

    def _lane(self, vector: Value, place: int) -> Value:
        if isinstance(vector, Constant) and (members := members_of(vector)):
            return members[place]
        return self.insert(Instruction("extractelement", vector.type.scalar, [vector, const_int(I32, place)]))

    def _mask(self, lane: int) -> Value:
        if self._access.mask is None:
            return TRUE
        mask = self._lane(self.arguments[self._access.mask], lane)
        if isinstance(mask, ConstInt):
            return TRUE if mask.value >> mask.type.bits - 1 else FALSE
        return mask if mask.type is TRUE.type else self.icmp("slt", mask, 0)

    def _accessed(self, pointer: Value, datum: Value, mask: Value, is_on: Value) -> Value:
        """The `select` passes on the poison of the mask."""
        if is_on is FALSE:
            return datum
        if is_on is TRUE:
            return self._plain(pointer, datum, self)
        if self._access.writes:
            return self.only_if(is_on, partial(self._plain, pointer, self.select(mask, datum, datum)), datum)
        return self.select(mask, self.only_if(is_on, partial(self._plain, pointer, datum), datum), datum)

    def _plain(self, pointer: Value, datum: Value, builder: Builder) -> Instruction:
        """Only the pointer's own attribute speaks of alignment."""
        access = builder.store(datum, pointer, 1) if self._access.writes else builder.load(datum.type, pointer, 1)
        access.metadata = {kind: node for kind, node in self.original.metadata.items() if kind not in VALUE_METADATA}
        return access

    def _assembled(self, type: Type, lanes: list[Value]) -> Value:
        whole: Value = Poison(type)
        if isinstance(type, StructType):
            size = len(lanes) // len(type.fields)
            for place, field in enumerate(type.fields):
                member = self._assembled(field, lanes[place * size :][:size])
                whole = self.insert(Instruction("insertvalue", type, [whole, member], indices=(place,)))
        for place, lane in enumerate(lanes) if isinstance(type, VectorType) else ():
            whole = self.insert(Instruction("insertelement", type, [whole, lane, const_int(I32, place)]))
        return whole
