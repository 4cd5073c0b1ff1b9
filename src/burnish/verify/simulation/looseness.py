"""Where `undef` can matter.

A proof gives each undefined value one arbitrary reading, or makes it poison. That covers a target which reads it once
in each expression, since the source may read the same. It does not cover an instruction that combines two readings,
so there the result is left opaque; nor a use that must be well defined, so there the source must have the same use;
nor a `freeze` beside another reading, so there the frozen value is arbitrary.
"""

from collections.abc import Hashable, Sequence
from functools import reduce
from operator import or_

from burnish.analysis.alias import Aliasing
from burnish.analysis.induction import split_offset
from burnish.ir.cfg import CFG
from burnish.ir.graph import reachable
from burnish.ir.model import Block, Instruction
from burnish.ir.tbaa import Tags
from burnish.ir.types import VectorType
from burnish.ir.values import Aggregate, Undef, Value
from burnish.semantics.effects import Access, argument_attributes, effects_of
from burnish.semantics.operations import intrinsic_name, operation_of
from burnish.semantics.table import lane_types
from burnish.semantics.value_attributes import argument_value_attributes, result_value_attributes, value_attributes_of

#: The origins are bits: this one, then one for each parameter, then one for each place that may be uninitialised.
_CONSTANT = 1
_CHOOSERS = ("phi", "insertelement", "insertvalue")


class Looseness:
    def __init__(self, cfg: CFG, undef_inputs: bool) -> None:
        self._cfg, arguments = cfg, cfg.function.arguments
        self._tags = Tags(cfg.function.module.metadata)
        self._origins: dict[Value, int] = {}
        for index, argument in enumerate(arguments if undef_inputs else ()):
            if not value_attributes_of(argument.attributes).noundef and "byval" not in argument.attributes:
                self._origins[argument] = 2 << index
        self._instructions = instructions = [item for block in cfg.order for item in block.instructions]
        self._first_place = 2 << len(arguments)
        self._unwritten = {load: self._first_place << place for load, place in _unwritten_places(cfg).items()}
        #: The origins of what each store writes, where it has any, and all of them together.
        self._stored: dict[Instruction, int] = {}
        self._memory = 0
        #: The blocks that control may reach once such a store has run.
        self._after_stores: set[Block] = set()
        while any([self._spread(item) for item in instructions]):  # noqa: C419 - every instruction is to be visited
            pass
        #: A copy may cut up and repeat what was stored.
        self._copies_stored = any(
            item.block in self._after_stores and (intrinsic_name(item) or "").startswith(("memcpy", "memmove"))
            for item in instructions
        )
        #: The instructions that may combine two readings of one undefined value.
        self.rereading = {item for item in instructions if self._origins.get(item) and self._rereads(item)}
        self.freezes = any(item.opcode == "freeze" and self.is_loose(item.operands[0]) for item in instructions)

    def is_loose(self, value: Value) -> bool:
        return bool(self._origins_of(value))

    def may_load_undef(self, load: Instruction) -> bool:
        """Whatever its metadata promises."""
        return load.block in self._after_stores or load in self._unwritten

    def is_only_reading(self, freeze: Instruction) -> bool:
        """Whether it runs once, and nothing else sees the undefined values that it freezes."""
        origins = self._origins_of(freeze.operands[0])

        def readings(value: Value) -> list[Value]:
            operands = value.operands if isinstance(value, Instruction) else []
            return [operand for operand in operands if self._origins_of(operand) & origins]

        feeding: set[Value] = reachable([freeze], readings)
        readers = (item for item in self._instructions if readings(item))
        return all(item in feeding and item.block not in self._cfg.loop_of for item in readers)

    def _origins_of(self, value: Value) -> int:
        if isinstance(value, Aggregate):
            return self._union(value.members)
        return _CONSTANT if isinstance(value, Undef) else self._origins.get(value, 0)

    def _union(self, values: Sequence[Value]) -> int:
        return reduce(or_, map(self._origins_of, values), 0)

    def _spread(self, instruction: Instruction) -> bool:
        before = self._origins.get(instruction, 0), self._memory, len(self._after_stores)
        origins = 0
        if instruction.opcode == "store" or (intrinsic_name(instruction) or "").startswith("memset"):
            if stored := self._origins_of(_stored_value(instruction)) % self._first_place:
                self._stored[instruction] = stored
                self._memory |= stored
                if instruction.block not in self._after_stores:
                    self._after_stores |= reachable([instruction.block], lambda block: block.successors)
        elif instruction.opcode == "load":
            origins = self._memory if instruction.block in self._after_stores else 0
            origins |= self._unwritten.get(instruction, 0)
            origins = 0 if origins and result_value_attributes(instruction).noundef else origins
        elif instruction.site and not intrinsic_name(instruction):
            origins = self._through_call(instruction)
        elif instruction.opcode != "freeze":
            origins = self._union(instruction.operands)
        if origins:
            self._origins[instruction] = origins
        return before != (origins, self._memory, len(self._after_stores))

    def _through_call(self, call: Instruction) -> int:
        """A result depends on the arguments if it is one of them, or if the call only computes."""
        passed = [
            value
            for at, value in enumerate(call.arguments)
            if self.is_loose(value)
            and not argument_value_attributes(call, at).noundef
            and ("returned" in argument_attributes(call, at) or effects_of(call).is_removable)
        ]
        return self._union(passed)

    def _rereads(self, instruction: Instruction) -> bool:
        if instruction.opcode == "load":
            return self._joins_stores(instruction)
        if instruction.opcode in _CHOOSERS or not (instruction.opcode == "getelementptr" or operation_of(instruction)):
            return False
        origins = [self._origins_of(operand) for operand in instruction.operands]
        if instruction.opcode == "select":
            origins = [origins[0], origins[1] | origins[2]]
        return _joins_lanes(instruction) or _any_shared(origins)

    def _joins_stores(self, load: Instruction) -> bool:
        """Whether one lane may take its bytes from several stored readings of one value."""
        if load.block.function.module.layout.store_size(load.type.scalar) <= 1:
            return False
        parts, wholes, tag = [], 0, self._tags.of(load)
        for store, stored in self._stored.items():
            type, other = _stored_value(store).type, self._tags.of(store)
            if self._copies_stored:
                parts += [stored, stored]
            elif tag and other and store.opcode == "store" and tag.excludes(other):
                continue
            elif _covers_or_misses(store, load):
                wholes |= stored
            else:
                repeats = store.opcode != "store" or store.block in self._cfg.loop_of or [*lane_types(type)] != [type]
                parts += [stored] * (1 + repeats)
        return _any_shared([*parts, wholes])


def _covers_or_misses(store: Instruction, load: Instruction) -> bool:
    """Whether sizes and alignments keep a lane of the store from giving only some bytes of a lane of the load."""
    size = load.block.function.module.layout.store_size
    multiples = [*map(size, lane_types(_stored_value(store).type)), store.align or 1, load.align or 1]
    return store.opcode == "store" and not any(each % size(load.type.scalar) for each in multiples)


def _stored_value(store: Instruction) -> Value:
    return store.operands[0] if store.opcode == "store" else store.arguments[1]


def _any_shared(origins: list[int]) -> bool:
    return any(a & b for index, a in enumerate(origins) for b in origins[:index])


def _joins_lanes(instruction: Instruction) -> bool:
    """Two lanes may be readings of one value."""
    joins = instruction.opcode == "bitcast" or (intrinsic_name(instruction) or "").startswith("vector.reduce")
    return joins and isinstance(instruction.operands[-1].type, VectorType)


def _unwritten_places(cfg: CFG) -> dict[Instruction, int]:
    """The loads from the function's stack that no write is sure to precede, each with a number for where it reads."""
    if not any(item.opcode == "alloca" for item in cfg.function.entry.instructions):
        return {}
    aliasing, instructions = Aliasing(cfg.function, ()), [item for block in cfg.order for item in block.instructions]
    writes: dict[Value, list[tuple[Instruction, Access]]] = {}
    for item in instructions:
        for write in () if "lifetime" in (intrinsic_name(item) or "") else effects_of(item).writes:
            writes.setdefault(split_offset(write.pointer)[0], []).append((item, write))
    places: dict[Hashable, int] = {}
    found = {}
    for load in (item for item in instructions if item.opcode == "load"):
        objects = aliasing.origins(load.operands[0])
        if any(isinstance(each, Instruction) and each.opcode == "alloca" for each in objects):
            base, offset = split_offset(load.operands[0])
            earlier = (each for at in {base, *objects} for each in writes.get(at, ()))
            if not any(cfg.is_available(writer, load) and _fills(writer, write, load) for writer, write in earlier):
                found[load] = places.setdefault((base, offset), len(places))
    return found


def _fills(writer: Instruction, write: Access, load: Instruction) -> bool:
    """A call or a copy is taken to fill the object that it is given."""
    if writer.opcode != "store":
        return True
    size = load.block.function.module.layout.store_size
    (written, start), (read, offset) = split_offset(write.pointer), split_offset(load.operands[0])
    return written is read and start <= offset and offset + size(load.type) <= start + size(writer.operands[0].type)
