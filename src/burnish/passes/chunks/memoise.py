"""Memoisation: saves a chunk's results, and reuses them until an input changes or a write meets what the chunk read.

    for (i = 0; i < n; i++) {           for (i = 0; i < n; i++) {
      s = norm(in, n);                    if (!valid) { s = norm(in, n), noting [low, high) of `in`; valid = 1; }
      out[i] = in[i] / s;         =>      if (&out[i] is in [low, high)) valid = 0;
    }                                     out[i] = in[i] / s;
                                          if (misses keep coming) go on in the original loop;
                                        }

The cache lives in stack slots, which LLVM then turns into registers.
"""

from collections.abc import Sequence

from burnish.analysis.alias import Aliasing
from burnish.analysis.clobbers import find_clobbers
from burnish.checker.memoise import Cache, CachedChunk, Memo
from burnish.checker.witness import Step
from burnish.ir.builder import Builder
from burnish.ir.cfg import CFG
from burnish.ir.model import Block, Instruction, ValueMap
from burnish.ir.regions import Enclosure
from burnish.ir.types import I1, I32, I64, VOID, IntType, PointerType
from burnish.ir.values import FALSE, TRUE, ConstInt, Value, const_int, zero
from burnish.pass_manager import Revision
from burnish.passes.chunks.loop_simplify import EnclosedChunk, MemoPlan, prepare
from burnish.semantics.effects import ERRNO_SIZE, MemoryRange, errno_address
from burnish.semantics.libcall_types import Extent
from burnish.semantics.libcalls import library_name

#: A miss adds this much debt and a hit pays off 1. Past the limit, the original loop takes over.
_DEBT_OF_A_MISS = 2
_DEBT_LIMIT = 7
#: One range for each array, since a single hull would also cover whatever lies between them.
_MOST_RANGES = 4


def save_results(plans: Sequence[MemoPlan]) -> Revision:
    """The loops lie side by side in one function. One step adds a cache to each loop that has a chunk left."""
    prepared = prepare(plans)
    revision = Revision([prepared.step], [prepared.value_map], prepared.fallbacks)
    pending = prepared.chunks
    while pending:
        source = revision.steps[-1].target
        cfg, aliasing = CFG(source), Aliasing(source, (), by_type=False)
        target, value_map = source.copy()
        caches = [_CacheWriter(cfg, aliasing, value_map, first).write() for first, *_ in pending]
        step = Step(target, Memo(value_map, caches))
        settled = list(map(value_map.block, revision.settled))
        revision = Revision([*revision.steps, step], [*revision.value_maps, value_map], settled)
        pending = [[_mapped(chunk, value_map) for chunk in rest] for _, *rest in pending if rest]
    return revision


def _mapped(chunk: EnclosedChunk, value_map: ValueMap) -> EnclosedChunk:
    header, lookup = chunk.enclosure.header, chunk.enclosure.lookup
    blocks, exits = (list(map(value_map.block, group)) for group in (chunk.enclosure.blocks, chunk.enclosure.exits))
    enclosure = Enclosure(value_map.block(header), value_map.block(lookup), blocks, exits)
    return EnclosedChunk(enclosure, chunk.give_up and value_map.instruction(chunk.give_up))


class _CacheWriter:
    """Adds one chunk's cache to a copy of the function. Its fields name the source; `value_map` gives the copy."""

    def __init__(self, cfg: CFG, aliasing: Aliasing, value_map: ValueMap, enclosed: EnclosedChunk) -> None:
        self.cfg, self.value_map, self.give_up = cfg, value_map, enclosed.give_up
        self.chunk = chunk = enclosed.enclosure
        self.loop = self.cfg.loop_of[chunk.header]
        members = [item for block in chunk.blocks for item in block.instructions]
        self.aliasing = aliasing.within([*self.loop.instructions(), *members])
        writers = [item for item in self.loop.instructions() if not self.aliasing.effects(item).is_read_only]
        self.clobbers = find_clobbers(self.aliasing, writers, members)
        self.target = value_map.block(chunk.header).function
        self.word = IntType(self.target.module.layout.pointer_bits())
        slot = Builder(self.target.entry).alloca
        operands = (operand for item in members for operand in item.operands if isinstance(operand, Instruction))
        keys = dict.fromkeys(v for v in operands if v.block in self.loop and v.block not in chunk.blocks)
        arrays = dict.fromkeys(
            self.aliasing.origins(read.pointer) for reads in self.clobbers.tracked.values() for read in reads
        )
        self.range_of = {array: index % _MOST_RANGES for index, array in enumerate(arrays)}
        self.cache = Cache(
            valid=slot(I1, "valid"),
            exit=slot(I32, "exit"),
            keys={key: slot(key.type, "key") for key in keys},
            results={phi: slot(phi.type, "result") for block in chunk.exits for phi in block.phis},
            ranges=[(slot(self.word, "low"), slot(self.word, "high")) for _ in set(self.range_of.values())],
        )
        self.debt = slot(I64, "debt")

    def write(self) -> CachedChunk:
        self._clear()
        self._note_reads()
        self._watch_writes()
        self._save()
        hit = self._restore()
        self._look_up(hit)
        if self.give_up:
            builder = self._before(self.give_up)
            self.value_map.instruction(self.give_up).operands = [
                builder.icmp("sgt", builder.load(I64, self.debt), _DEBT_LIMIT)
            ]
        return CachedChunk(self.chunk, self.cache, hit)

    def _before(self, original: Instruction) -> Builder:
        return Builder.before(self.value_map.instruction(original))

    def _clear(self) -> None:
        (preheader,) = self.cfg.entries(self.loop)
        builder = self._before(preheader.terminator)
        bounds = (slot for pair in self.cache.ranges for slot in pair)
        for slot in (self.cache.valid, self.debt, *self.cache.keys.values(), *bounds):
            builder.store(zero(slot.element_type or I1), slot)

    def _look_up(self, hit: Block) -> None:
        branch = self.value_map.block(self.chunk.lookup).terminator
        builder = Builder.before(branch)
        current: Value = builder.load(I1, self.cache.valid)
        for key, slot in self.cache.keys.items():
            saved, present = (self._bits(builder, v) for v in (builder.load(key.type, slot), self.value_map.value(key)))
            current = builder.binary("and", current, builder.icmp("eq", saved, present))
        branch.operands, branch.targets = [current], [hit, *branch.targets]
        builder = Builder.at_start(branch.targets[1])
        self._add_debt(builder, _DEBT_OF_A_MISS)
        for key, slot in self.cache.keys.items():
            builder.store(self.value_map.value(key), slot)
        for low, high in self.cache.ranges:
            builder.store(const_int(self.word, -1), low)
            builder.store(const_int(self.word, 0), high)

    def _bits(self, builder: Builder, value: Value) -> Value:
        if isinstance(value.type, IntType):
            return value
        bits = IntType(self.target.module.layout.bits(value.type))
        return builder.cast("ptrtoint" if isinstance(value.type, PointerType) else "bitcast", value, bits)

    def _add_debt(self, builder: Builder, amount: int) -> None:
        builder.store(builder.binary("add", builder.load(I64, self.debt), amount), self.debt)

    def _save(self) -> None:
        for number, exit in enumerate(self.chunk.exits):
            builder = self._before(self.cfg.predecessors[exit][0].terminator)
            for phi in exit.phis:
                builder.store(self.value_map.value(phi.operands[0]), self.cache.results[phi])
            builder.store(const_int(I32, number), self.cache.exit)
            builder.store(TRUE, self.cache.valid)

    def _restore(self) -> Block:
        hit = self.target.add_block("saved")
        builder = Builder(hit)
        self._add_debt(builder, -1)
        for phi, slot in self.cache.results.items():
            self.value_map.instruction(phi).add_incoming(builder.load(phi.type, slot), hit)
        cases = [const_int(I32, number) for number in range(1, len(self.chunk.exits))]
        exits = list(map(self.value_map.block, self.chunk.exits))
        builder.insert(Instruction("switch", VOID, [builder.load(I32, self.cache.exit), *cases], targets=exits))
        return hit

    def _note_reads(self) -> None:
        for reader, reads in self.clobbers.tracked.items():
            builder = Builder.after(self.value_map.instruction(reader))
            for read in reads:
                slots = self.cache.ranges[self.range_of[self.aliasing.origins(read.pointer)]]
                for slot, bound, name in zip(slots, self._span(builder, reader, read), ("umin", "umax"), strict=True):
                    builder.store(builder.intrinsic(name, self.word, builder.load(self.word, slot), bound), slot)

    def _watch_writes(self) -> None:
        for writer in self.clobbers.blind:
            self._before(writer).store(FALSE, self.cache.valid)
        for writer, writes in self.clobbers.watched.items():
            builder = self._before(writer)
            valid: Value = builder.load(I1, self.cache.valid)
            for write in writes:
                start, end = self._span(builder, writer, write)
                for low, high in self.cache.ranges:
                    below = builder.icmp("ule", end, builder.load(self.word, low))
                    above = builder.icmp("uge", start, builder.load(self.word, high))
                    valid = builder.binary("and", valid, builder.binary("or", below, above))
            builder.store(valid, self.cache.valid)

    def _span(self, builder: Builder, at: Instruction, access: MemoryRange | None) -> tuple[Value, Value]:
        """The first address of an access, and the one after its last. None is `errno`."""
        pointer = self.value_map.value(access.pointer) if access else errno_address(builder)
        size = access.size if access else ERRNO_SIZE
        start = builder.cast("ptrtoint", pointer, self.word)
        if at.opcode in ("load", "store") and isinstance(size, ConstInt):
            return start, builder.binary("add", start, size.value)
        # A call's size is only a limit, and may be huge; when it is zero, its pointer may be poison.
        if size is Extent.STRING and library_name(at) == "strlen" and at.type is self.word:
            length: Value = builder.intrinsic("uadd.sat", self.word, self.value_map.value(at), const_int(self.word, 1))
        elif isinstance(size, ConstInt):
            length = const_int(self.word, min(size.value, (1 << self.word.bits) - 1))
        else:
            length = (
                self.value_map.value(size)
                if isinstance(size, Value) and size.type is self.word
                else const_int(self.word, -1)
            )
        return builder.freeze(start), builder.freeze(builder.intrinsic("uadd.sat", self.word, start, length))
