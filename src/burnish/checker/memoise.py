"""The rule of saved results, for memoisation: the target skips a read-only chunk while its cache is valid.

Inside the loop and outside the chunk, the target keeps this invariant: if `valid` is set, then the chunk, run now on
the saved keys, could leave by the saved exit with the saved results, and all that it reads and the loop's watched
writes may reach lies in the noted ranges. The solver shows that each piece of inserted code preserves it.

A chunk that reads no memory may set `errno`. Then `valid` also says that nothing else has since, so to run it again
would leave `errno` as it is.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from burnish.analysis.alias import Aliasing
from burnish.analysis.clobbers import find_clobbers
from burnish.checker.side_conditions import (
    adds_no_metadata,
    is_bare,
    require_kept,
    require_one_to_one,
    require_scopes_unused,
    require_well_formed,
)
from burnish.checker.snippet_executor import Prover, Snippet, Symbolic
from burnish.checker.witness import Rejected, Witness, require
from burnish.ir.cfg import CFG
from burnish.ir.clone import may_return_twice
from burnish.ir.model import Block, Function, Instruction, ValueMap
from burnish.ir.regions import Enclosure
from burnish.ir.types import I1, I32, IntType, holds_pointer
from burnish.ir.values import ConstInt, Poison, Value
from burnish.semantics.effects import ERRNO_SIZE, MemoryRange
from burnish.semantics.libcall_types import Extent
from burnish.semantics.libcalls import library_name
from burnish.semantics.table import Lane
from burnish.smt.solver import Term


@dataclass(frozen=True)
class Cache:
    """The target's stack slots. `keys` are for the chunk's inputs from the loop and `results` for its exits' phis."""

    valid: Instruction
    exit: Instruction
    keys: Mapping[Instruction, Instruction]
    results: Mapping[Instruction, Instruction]
    #: The first address of each range, and the one after its last.
    ranges: Sequence[tuple[Instruction, Instruction]]


@dataclass(frozen=True)
class CachedChunk:
    chunk: Enclosure
    cache: Cache
    #: A new block of the target, which goes from the lookup to an exit in the chunk's stead.
    hit: Block


@dataclass(frozen=True)
class Memo(Witness):
    """Each chunk has a loop and slots of its own, and all its new code lies there. So their proofs are independent."""

    rule = "saved results"

    value_map: ValueMap
    chunks: Sequence[CachedChunk]

    def check(self, source: Function, target: Function) -> None:
        require_one_to_one(source, target, self.value_map)
        require_well_formed(CFG(target))
        blocks = [*map(self.value_map.block, source.blocks), *(each.hit for each in self.chunks)]
        require(blocks == target.blocks, "the blocks do not correspond")
        functions = _Functions(source, target, self.value_map)
        unclaimed = dict.fromkeys(source.blocks)
        for each in self.chunks:
            proof = _Proof(functions, each)
            require(unclaimed.keys() >= proof.blocks.keys(), "two caches share a block")
            for block in proof.blocks:
                del unclaimed[block]
            proof.check()
        for block in unclaimed:
            require(not any(inserted for _, inserted, _ in functions.gaps(block)), "there is new code outside the loop")


class _Functions:
    """The source and the target, with what the proofs of all their chunks share."""

    def __init__(self, source: Function, target: Function, value_map: ValueMap) -> None:
        self.cfg, self.target, self.value_map = CFG(source), target, value_map
        require(len(self.cfg.order) == len(source.blocks), "a block cannot be reached")
        self.source_users, self.target_users = source.users(), target.users()
        self.aliasing = Aliasing(source, (), by_type=False)
        self.prover = Prover(target.module)
        self.address = self.prover.alg.variable("address", self.prover.address_bits)
        self.copies = set(value_map.values.values())
        entry = target.entry.instructions
        self.slots = {item for item in entry if item.opcode == "alloca" and item not in self.copies}
        for slot in self.slots:
            accesses = all(
                user not in self.copies and user.opcode in ("load", "store") and slot not in user.operands[:-1]
                for user in self.target_users.get(slot, ())
            )
            require(accesses and slot.element_type and not slot.operands and not slot.flags, "a slot escapes")

    def gaps(
        self, block: Block, changed: Instruction | None = None
    ) -> Iterator[tuple[Instruction | None, list[Instruction], Instruction]]:
        """Before each of the source's instructions: its predecessor in the block, and the new code between.

        All of the source's instructions but `changed` must be kept as they are.
        """
        remaining = (copy for copy in self.value_map.block(block).instructions if copy not in self.slots)
        previous = None
        for instruction in block.instructions:
            inserted = []
            for copy in remaining:
                if copy is self.value_map.value(instruction):
                    break
                require(copy not in self.copies, "an instruction is out of order")
                inserted.append(copy)
            else:
                raise Rejected("an instruction is missing")
            # `freeze poison` is any value at all, so the target may put its own choice there.
            is_free = instruction.opcode == copy.opcode == "freeze" and isinstance(instruction.operands[0], Poison)
            if not is_free and instruction is not changed:
                require_kept(instruction, copy, self.value_map.value, self.value_map.block)
            yield previous, inserted, instruction
            previous = instruction
        require(next(remaining, None) is None, "a block goes on after its end")


class _Proof:
    """For one chunk."""

    def __init__(self, functions: _Functions, witness: CachedChunk) -> None:
        self.functions, self.value_map, self.address = functions, functions.value_map, functions.address
        self.chunk, self.cache, self.hit = witness.chunk, witness.cache, witness.hit
        self.cfg = cfg = functions.cfg
        loop = cfg.loop_of.get(self.chunk.header)
        if loop is None or loop.header is not self.chunk.header or self.chunk.lookup not in loop:
            raise Rejected("the chunk is not in the loop")
        self.loop = loop
        self.inside = set(self.chunk.blocks)
        self.members = [item for block in self.chunk.blocks for item in block.instructions]
        self.aliasing = functions.aliasing.within([*loop.instructions(), *self.members])
        writers = [item for item in loop.instructions() if not self.aliasing.effects(item).is_read_only]
        self.clobbers = find_clobbers(self.aliasing, writers, self.members)
        self.prover, self.alg = functions.prover, functions.prover.alg
        #: Those of the source in which this chunk's new code may lie.
        self.blocks = dict.fromkeys([*cfg.entries(loop), *loop.blocks, *self.chunk.blocks])
        self.bounds = [slot for pair in self.cache.ranges for slot in pair]
        #: The slots that decide whether the chunk is skipped, and so may never hold poison or undef.
        self.deciding = [self.cache.valid, *self.cache.keys.values(), *self.bounds]
        self.slots = self._private_slots()

    def check(self) -> None:
        self._require_enclosed()
        self._require_keyed()
        for block in self.blocks:
            for previous, inserted, following in self.functions.gaps(block, self.chunk.lookup.terminator):
                self._check_gap(previous, inserted, following)
        self._check_hit()
        require_scopes_unused(self.functions.target, self.members)

    def _private_slots(self) -> dict[Value, Symbolic]:
        """The new slots that this chunk's code uses, and no other code does, with unknown contents."""
        named = [*self.deciding, self.cache.exit, *self.cache.results.values()]
        is_own = len(set(named)) == len(named) and self.functions.slots.issuperset(named)
        require(is_own, "the cache's slots are not its own")
        word = IntType(self.prover.address_bits)
        types = [slot.element_type for slot in (self.cache.valid, self.cache.exit, *self.bounds)]
        require(types == [I1, I32, *[word] * len(self.bounds)], "a slot has the wrong type")
        held = [*self.cache.keys.items(), *self.cache.results.items()]
        require(all(slot.element_type is value.type for value, slot in held), "a slot has the wrong type")
        blocks = dict.fromkeys([*map(self.value_map.block, self.blocks), self.hit])
        used = (value for block in blocks for item in block.instructions for value in item.operands)
        others = [value for value in used if isinstance(value, Instruction) and value in self.functions.slots]
        state: dict[Value, Symbolic] = {}
        for number, slot in enumerate(dict.fromkeys([*named, *others])):
            users = self.functions.target_users.get(slot, ())
            require(all(user.block in blocks for user in users), "the cache's slots are not its own")
            lanes = self.prover.unknown(("slot", number), slot.element_type or I1)
            state[slot] = self.prover.defined(lanes) if slot in self.deciding else lanes
        return state

    def _require_enclosed(self) -> None:
        chunk, predecessors = self.chunk, self.cfg.predecessors
        require(not any(map(may_return_twice, self.loop.instructions())), "a call in the loop may return twice")
        entry = chunk.blocks[0]
        closed = chunk.lookup not in self.inside and chunk.header not in self.inside and not entry.phis
        closed &= _jumps_to(chunk.lookup, entry) and predecessors[entry] == [chunk.lookup]
        closed &= all(self.inside.issuperset(predecessors[block]) for block in chunk.blocks[1:])
        require(closed, "the chunk has another entry")
        leaving = [(block, to) for block in chunk.blocks for to in block.successors if to not in self.inside]
        plain = all(_jumps_to(block, to) and predecessors[to] == [block] for block, to in leaving)
        require(plain and {to for _, to in leaving} == set(chunk.exits), "the chunk has another exit")
        effects = list(map(self.aliasing.effects, self.members))
        sets_errno = all(each.only_sets_errno or (each.is_read_only and not each.reads_memory) for each in effects)
        require(sets_errno or all(each.is_read_only for each in effects), "the chunk has an effect")
        require(
            all(block.terminator.opcode in ("br", "switch") for block in chunk.blocks), "the chunk has another exit"
        )
        results = {phi for block in chunk.exits for phi in block.phis}
        users = self.functions.source_users
        uses = (user for item in self.members for user in users.get(item, ()) if user.block not in self.inside)
        require(results.issuperset(uses) and results == self.cache.results.keys(), "a result is not saved")

    def _require_keyed(self) -> None:
        operands = (operand for item in (*self.members, *self.cache.results) for operand in item.operands)
        inputs = {
            v for v in operands if isinstance(v, Instruction) and v.block in self.loop and v.block not in self.inside
        }
        require(inputs == self.cache.keys.keys(), "an input that the loop computes is not compared")
        require(all(key.opcode == "freeze" for key in inputs), "a compared input may be poison or undef")
        # Equal addresses may differ in provenance, which a pointer result could inherit.
        both = all(any(holds_pointer(value.type) for value in group) for group in (inputs, self.cache.results))
        require(not both, "a result may derive from a key")

    def _check_gap(self, previous: Instruction | None, inserted: list[Instruction], following: Instruction) -> None:
        block = following.block
        if block in self.inside:
            snippet = self._run(inserted, self.clobbers.tracked.get(previous, {}) if previous else {}, previous)
            self._check_in_chunk(snippet, previous, following)
        elif block in self.loop:
            if (
                inserted
                or following in self.clobbers.watched
                or following in self.clobbers.blind
                or following.is_terminator
            ):
                self._check_in_loop(self._run(inserted, self.clobbers.watched.get(following, {}), following), following)
        elif following.is_terminator and self.loop.header in following.targets:
            snippet = self._run(inserted, {}, None)
            # Their old contents are not defined yet, so each must be set from nothing.
            is_set = all(lane.value.is_value() for slot in self.deciding for lane in snippet.after[slot])
            require(is_set and self._valid(snippet.after) == self.alg.false, "the cache is not cleared before the loop")
        else:
            require(not inserted, "there is new code outside the loop")

    def _run(
        self, inserted: list[Instruction], accesses: Collection[MemoryRange | None], at: Instruction | None
    ) -> Snippet:
        """Where the source's access is defined, so are its size, a load's or store's address, and strlen's result."""
        known = [access.size for access in accesses if access and isinstance(access.size, Value)]
        if at and accesses and at.opcode in ("load", "store"):
            known.append(at.operands[-1])
        if at and accesses and at.site and library_name(at) == "strlen":
            known.append(at)
        snippet = Snippet(self.prover, self.slots, map(self.value_map.value, known))
        snippet.run(inserted)
        poison = (lane.poison for slot in self.deciding for lane in snippet.after[slot])
        self.prover.require(self.alg.not_(self.alg.any(*poison)), "the cache may hold poison")
        return snippet

    def _check_in_chunk(self, snippet: Snippet, previous: Instruction | None, following: Instruction) -> None:
        alg, cache = self.alg, self.cache
        if previous is None and following.block is self.chunk.blocks[0]:
            saved = all(snippet.after[slot] == self._value(snippet, key) for key, slot in cache.keys.items())
            require(saved, "a key is not saved")
        else:
            _require_unchanged(snippet, list(cache.keys.values()))
            reads = self.clobbers.tracked.get(previous, {}) if previous else {}
            touched = (self._touches(snippet, previous, read) for read in reads if previous)
            wanted = alg.any(self._covered(snippet.before), *touched)
            self.prover.require(alg.implies(wanted, self._covered(snippet.after)), "a read is not noted")
        if following.is_terminator and following.targets[0] in self.chunk.exits:
            exit = following.targets[0]
            saved = all(snippet.after[cache.results[phi]] == self._value(snippet, phi.operands[0]) for phi in exit.phis)
            number = Lane(alg.const(self.chunk.exits.index(exit), 32), alg.false)
            require(saved and snippet.after[cache.exit] == (number,), "a result is not saved")

    def _check_in_loop(self, snippet: Snippet, following: Instruction) -> None:
        alg = self.alg
        self._require_only_forgets(snippet)
        valid = self._valid(snippet.after)
        if following in self.clobbers.blind:
            require(valid == alg.false, "a write that may change what the chunk reads is overlooked")
        for write in self.clobbers.watched.get(following, ()):
            overlap = alg.all(self._touches(snippet, following, write), self._covered(snippet.before))
            self.prover.require(alg.not_(alg.all(valid, overlap)), "a write to what the chunk reads is overlooked")
        if following is self.chunk.lookup.terminator:
            self._check_lookup(snippet, self.value_map.instruction(following))

    def _require_only_forgets(self, snippet: Snippet) -> None:
        _require_unchanged(snippet, [*self.deciding[1:], self.cache.exit, *self.cache.results.values()])
        if snippet.after[self.cache.valid] != snippet.before[self.cache.valid]:
            stays_stale = self.alg.implies(self._valid(snippet.after), self._valid(snippet.before))
            self.prover.require(stays_stale, "stale results become valid")

    def _check_lookup(self, snippet: Snippet, branch: Instruction) -> None:
        alg = self.alg
        targets = [self.hit, self.value_map.block(self.chunk.blocks[0])]
        require(branch.opcode == "br" and list(branch.targets) == targets, "the lookup branches elsewhere")
        require(adds_no_metadata(self.chunk.lookup.terminator, branch), "new code carries attributes or metadata")
        (skips,) = snippet.value(branch.operands[0])
        pairs = (
            zip(snippet.after[slot], self._value(snippet, key), strict=True) for key, slot in self.cache.keys.items()
        )
        current = alg.all(self._valid(snippet.after), *(alg.eq(a.value, b.value) for lanes in pairs for a, b in lanes))
        sound = alg.all(alg.not_(skips.poison), alg.implies(alg.to_condition(skips.value), current))
        self.prover.require(sound, "the chunk may be skipped when its results are stale")

    def _check_hit(self) -> None:
        snippet = self._run(self.hit.instructions[:-1], {}, None)
        self._require_only_forgets(snippet)
        choice, exits = self.hit.terminator, self.chunk.exits
        require(is_bare(choice), "new code carries attributes or metadata")
        cases = [ConstInt(I32, number) for number in range(1, len(exits))]
        follows = choice.opcode == "switch" and choice.operands[1:] == cases
        follows = follows and snippet.value(choice.operands[0]) == self.slots[self.cache.exit]
        require(
            follows and list(choice.targets) == list(map(self.value_map.block, exits)), "the saved exit is not taken"
        )
        for phi, slot in self.cache.results.items():
            restored = snippet.value(self.value_map.instruction(phi).incoming(self.hit))
            require(restored == self.slots[slot], "a phi takes the wrong saved result")

    def _value(self, snippet: Snippet, original: Value) -> Symbolic:
        return snippet.value(self.value_map.value(original))

    def _valid(self, slots: Mapping[Value, Symbolic]) -> Term:
        return self.alg.to_condition(slots[self.cache.valid][0].value)

    def _covered(self, slots: Mapping[Value, Symbolic]) -> Term:
        alg, address = self.alg, self.address
        spans = ((slots[low][0].value, slots[high][0].value) for low, high in self.cache.ranges)
        return alg.any(*(alg.all(alg.not_(alg.ult(address, low)), alg.ult(address, high)) for low, high in spans))

    def _touches(self, snippet: Snippet, at: Instruction, access: MemoryRange | None) -> Term:
        """Whether the access may touch `self.address`. No object holds the last address, or wraps round."""
        alg, address = self.alg, self.address
        ((start, is_poison),) = self._value(snippet, access.pointer) if access else snippet.errno
        size = self._size(snippet, at, access)
        wraps = alg.uadd_overflows(start, size)
        is_before_end = alg.ult(address, alg.add(start, size))
        if at.opcode in ("load", "store"):
            is_before_end = alg.all(alg.not_(wraps), is_before_end)
        else:
            is_before_end = alg.ite(wraps, alg.not_(alg.equals(address, -1)), is_before_end)
        return alg.all(alg.not_(is_poison), alg.not_(alg.ult(address, start)), is_before_end)

    def _size(self, snippet: Snippet, at: Instruction, access: MemoryRange | None) -> Term:
        """An upper bound, which is the largest word where none is known."""
        alg, word = self.alg, IntType(self.prover.address_bits)
        size = access.size if access else ERRNO_SIZE
        if isinstance(size, ConstInt):
            return alg.const(min(size.value, (1 << word.bits) - 1), word.bits)
        if isinstance(size, Value) and size.type is word:
            return self._value(snippet, size)[0].value
        most = alg.const(-1, word.bits)
        if size is Extent.STRING and library_name(at) == "strlen" and at.type is word:
            length, one = self._value(snippet, at)[0].value, alg.like(most, 1)
            return alg.ite(alg.uadd_overflows(length, one), most, alg.add(length, one))
        return most


def _jumps_to(block: Block, target: Block) -> bool:
    return block.terminator.opcode == "br" and list(block.successors) == [target]


def _require_unchanged(snippet: Snippet, slots: Sequence[Value]) -> None:
    require(all(snippet.after[slot] == snippet.before[slot] for slot in slots), "the cache is overwritten")
