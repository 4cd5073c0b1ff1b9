"""The proof rule for hardening: without a fault, the hardened function does what its source does.

The checker runs through the target once, keeping its place in the source. Each instruction must be one of these:

    the source's next instruction, on operands that equal the source's: as written, or in its total form
    another run of that total form, which then equals the first up to the bits of a NaN (semantics/determinism.py)
    something without effect, such as a barrier or a comparison, whose value is found by value_numbering.py
    a call or a return that carries all the copies (carried_copies.py), or a step of a signature, which is a constant
    the same write to a copy of memory, or the runtime's comparison of copies, which agree (replicated_memory.py)
    what keeps other tasks from seeing such a write half done: a mask around a store, or a word to the runtime

A branch that the source lacks is followed only where it can go. So no check fires, the code behind the checks is never
reached and needs no proof, and a phi after a vote has the original's value. Added blocks lead only down the function,
so they form no loop. That definitions dominate their uses is left to LLVM's verifier, which sees all hardened IR.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar

from burnish.checker.carried_copies import CarriedCopies, Convention
from burnish.checker.replica_terms import ReplicaTerms
from burnish.checker.replicated_memory import ReplicatedMemory, aligned_accesses, replicated_write
from burnish.checker.side_conditions import (
    adds_no_metadata,
    is_bare,
    require_same_interface,
    same_operation,
)
from burnish.checker.value_numbering import Derived, Members, Term, ValueNumbering
from burnish.checker.witness import Rejected, Witness, require
from burnish.ir.metadata import INERT_METADATA
from burnish.ir.model import NO_FLAGS, Block, Function, Instruction
from burnish.ir.redundancy import (
    BEGIN_WRITE,
    COMPARE,
    COPIED_LOAD,
    END_WRITE,
    MIRROR,
    complement,
    hardened_attributes,
    hardened_site,
    interrupt_mask,
    without_hints,
)
from burnish.ir.types import I8, I32, PTR, VOID, ArrayType, Type
from burnish.ir.values import FALSE, ConstInt, Value, zero
from burnish.semantics.determinism import (
    VOLATILE,
    defined,
    holds_float,
    is_plain,
    is_pure_call,
    is_repeatable,
    may_be_undefined,
    shift_mask,
    total_operands,
    total_site,
)
from burnish.semantics.operations import intrinsic_name

_COPY_METADATA = frozenset(["dbg", COPIED_LOAD])


@dataclass(frozen=True)
class Redundancy(Witness):
    rule: ClassVar[str] = "redundancy"

    #: The block of the target at which each block of the source starts.
    heads: Mapping[Block, Block]
    #: For each instruction of the target that is one of the source's, or a copy of one, which.
    origins: Mapping[Instruction, Instruction]
    replicas: ReplicatedMemory
    carried: CarriedCopies
    #: Added phis, each with the constant that it takes on every edge.
    signatures: Mapping[Instruction, Value] = field(default_factory=dict)

    def check(self, source: Function, target: Function) -> None:
        header = convention.header() if (convention := self.carried.of(source)) else source
        require_same_interface(replace(header, attributes=hardened_attributes(source.attributes)), target)
        require(self.heads.get(target.entry) is source.entry, "the entries do not correspond")
        require(len(set(self.heads.values())) == len(self.heads), "a block of the source starts in two places")
        taken = {label for name, label in source.module.address_taken_labels if name == source.name}
        for block in target.blocks if taken else ():
            name = self.heads[block].name if block in self.heads else None
            require(block.name == name or not {block.name, name} & taken, "a label has moved")
        _Simulation(self, source, target).run()


@dataclass(frozen=True, slots=True)
class _Place:
    """Before instruction `index` of a block of the source; or, with `successor`, on the way from it to that block."""

    block: Block
    index: int
    successor: Block | None = None
    #: The condition that the source branched on, and its value on this way.
    known: tuple[Term, bool] | None = None
    #: The switch of the source, and those of its ways that lead here. Way 0 is the default.
    switched: tuple[Instruction, frozenset[int]] | None = None


class _Simulation:
    def __init__(self, witness: Redundancy, source: Function, target: Function) -> None:
        self._heads, self._origins, self._replicas = witness.heads, witness.origins, witness.replicas
        self._target, self._signatures = target, witness.signatures
        self._facts = facts = ValueNumbering()
        self._carried, self._convention = witness.carried, witness.carried.of(source)
        olds = self._convention.spread(source.arguments) if self._convention else source.arguments
        for old, new in zip(olds, target.arguments, strict=True):
            facts.terms[new] = old
            if "noundef" not in old.attributes and is_plain(old.type) and olds.count(old) == 1:
                facts.maybe_undefined.add(new)
        self._replica = ReplicaTerms(witness.replicas, source)
        self._mask = interrupt_mask(source.module.triple) if witness.replicas.count > 1 else None
        facts.terms.update(
            (home, slot) for slot in source.entry.instructions if (home := self._replicas.homes.get(slot))
        )
        #: For each block of the target that can be reached, the place in the source on each edge that leads to it.
        self._arrivals: dict[Block, dict[Block, _Place]] = {head: {} for head in witness.heads}
        self._passed: set[Block] = set()
        self._matched: set[Instruction] = set()
        self._totals: dict[Instruction, list[Term]] = {}

    def run(self) -> None:
        for block in self._target.blocks:
            if block in self._arrivals:
                require(block not in self._passed, "a block is listed twice")
                self._passed.add(block)
                self._walk(block)
        require(len(self._passed) == len(self._arrivals), "a branch leaves the function")
        for head, original in self._heads.items():
            self._require_phis_kept(head, original)

    def _walk(self, block: Block) -> None:
        phis = block.phis
        place = self._enter_head(block, phis) if block in self._heads else self._enter_detour(block, phis)
        originals, index, origins = place.block.instructions, place.index, self._origins
        instructions = iter(block.instructions[len(phis) :])
        for instruction in instructions:
            origin = origins.get(instruction)
            if origin is None and not INERT_METADATA.issuperset(instruction.metadata):
                raise Rejected("new code carries metadata that may make it undefined")
            if origin is None and instruction.opcode == "switch":
                self._follow_second_switch(instruction, place)
                return
            if origin is None and instruction.opcode == "br":
                self._follow_check(instruction, place if index == place.index else _Place(place.block, index))
                return
            if origin is None and instruction.callee == COMPARE:
                self._require_compared(instruction, originals, index)
            elif origin is None and instruction.callee in (BEGIN_WRITE, END_WRITE):
                is_plain_call = _is_call_of(instruction, VOID, *instruction.arguments)
                require(self._replicas.count > 1 and is_plain_call, "a call was added")
            elif origin is None and self._mask and instruction.operands[:1] == [self._mask.set]:
                index = self._require_masked_store(instruction, originals, index, instructions)
            elif origin is None:
                self._facts.learn(instruction)
            elif _is_address(origin) or (origin in self._totals and index and origin is originals[index - 1]):
                self._require_total(instruction, origin, is_first=False)
            else:
                index = self._advance(originals, index, origin)
                self._match(instruction, origin, instructions)
                if origin.is_terminator:
                    self._follow_source(instruction, origin)
                    return
        raise Rejected("a block does not end")

    def _require_masked_store(
        self, masking: Instruction, originals: list[Instruction], index: int, following: Iterator[Instruction]
    ) -> int:
        """Interrupts are masked for one store and its copies, and are then as they were."""
        store = self._next_effect(following)
        origin = self._origins.get(store)
        require(origin and origin.opcode == "store", "interrupts are masked for something other than a store")
        assert origin and self._mask
        index = self._advance(originals, index, origin)
        self._match(store, origin, following)
        restoring = self._next_effect(following)
        is_pair = _is_call_of(masking, self._replica.word) and _is_call_of(restoring, VOID, masking)
        require(is_pair and restoring.operands[0] == self._mask.restore, "interrupts stay masked")
        return index

    def _advance(self, originals: list[Instruction], index: int, origin: Instruction) -> int:
        while index < len(originals) and originals[index] is not origin:
            require(self._is_idle(originals[index]), "an instruction is missing or out of order")
            index += 1
        require(index < len(originals) and origin not in self._matched, "an instruction runs in the wrong place")
        self._matched.add(origin)
        return index + 1

    def _is_idle(self, instruction: Instruction) -> bool:
        """An address has no effect, so it may be computed anywhere. A replicated slot lives as long as its frame."""
        return _is_address(instruction) or self._replicas.is_dropped(instruction)

    def _enter_head(self, head: Block, phis: list[Instruction]) -> _Place:
        """The phis are taken to be what the witness says, and checked on each edge at the end: an induction."""
        original = self._heads[head]
        passes_on_result = len(phis) == 1 and without_hints(head.instructions)[1].opcode == "ret"
        for phi in phis:
            if number := self._signatures.get(phi):
                require(isinstance(number, ConstInt), "a signature is no constant")
                self._facts.terms[phi] = number
                continue
            origin = self._origins.get(phi)
            require(origin and origin.opcode == "phi" and origin.block is original, "a phi was added")
            assert origin
            self._facts.terms[phi] = origin
            if origin in self._matched and holds_float(phi.type):
                self._facts.other_nan.add(phi)
            if passes_on_result:
                self._facts.maybe_undefined.add(phi)
            self._matched.add(origin)
        return _Place(original, len(original.phis))

    def _require_phis_kept(self, head: Block, original: Block) -> None:
        facts, arrivals = self._facts, self._arrivals[head]
        expected = {phi: dict(zip(phi.targets, phi.operands, strict=True)) for phi in original.phis}
        for phi in head.phis:
            incoming, number = dict(zip(phi.targets, phi.operands, strict=True)), self._signatures.get(phi)
            require(not phi.flags, "a phi may give poison")
            for block, place in arrivals.items():
                value = incoming.get(block)
                wanted = number or defined(expected[self._origins[phi]][place.block])
                if value is None or facts.term(value) is not wanted:
                    raise Rejected("a phi takes the wrong value")
                if value in facts.maybe_undefined and phi not in facts.maybe_undefined:
                    raise Rejected("a phi takes a value that may be undefined")
                if value in facts.other_nan and phi not in facts.other_nan:
                    raise Rejected("a phi may take another NaN than the source's")

    def _enter_detour(self, block: Block, phis: list[Instruction]) -> _Place:
        facts, arrivals = self._facts, self._arrivals[block]
        place, *others = arrivals.values()
        require(all(other == place for other in others), "two paths meet at different places of the source")
        for phi in phis:
            first, *rest = values = [phi.incoming(source) for source in arrivals]
            require(all(facts.term(value) == facts.term(first) for value in rest), "a vote changes a value")
            require(not phi.flags and facts.maybe_undefined.isdisjoint(values), "a vote may give poison")
            facts.terms[phi] = facts.term(first)
            if not facts.other_nan.isdisjoint(values):
                facts.other_nan.add(phi)
        return place

    def _match(self, new: Instruction, old: Instruction, following: Iterator[Instruction]) -> None:
        if new.flags == (VOLATILE if old.opcode == "load" else NO_FLAGS) and _runs_in_total_form(new, old):
            self._require_total(new, old, is_first=True)
        elif convention := self._carried.of_call(old):
            self._require_carried(new, old, convention)
        elif old.opcode == "ret" and self._convention and self._convention.has_result:
            self._require_kept(new, old, [Members((defined(old.operands[0]),) * self._convention.count)])
        elif old in self._replicas.slots:
            self._require_cleared(new, old, following)
        else:
            require(not self._replicas.is_dropped(old), "a slot with copies keeps its old place or lifetime")
            operands: list[Term] = list(map(defined, old.operands))
            if allocator := self._replicas.allocator(old):
                operands[0] = allocator
            self._require_kept(new, old, operands)
            self._facts.terms[new] = old
            if is_plain(old.type) and may_be_undefined(old):
                self._facts.maybe_undefined.add(new)
            if self._replicas.count > 1:
                self._require_replicated(old, following)

    def _require_carried(self, new: Instruction, old: Instruction, convention: Convention) -> None:
        facts, site = self._facts, convention.site(old)
        operands = [old.operands[0], *convention.spread(list(map(defined, old.arguments)))]
        expected = replace(old, operands=operands, site=site, type=site.signature.result, metadata={})
        self._require_kept(new, expected, list(operands))
        copies = [new.arguments[at] for at in convention.places] + new.arguments[len(old.arguments) :]
        require(facts.maybe_undefined.isdisjoint(copies), "a call carries a value that may be undefined")
        facts.terms[new] = Members((old,) * convention.count) if convention.has_result else old
        if not convention.has_result and is_plain(old.type) and may_be_undefined(old):
            facts.maybe_undefined.add(new)

    def _require_kept(self, new: Instruction, old: Instruction, operands: list[Term]) -> None:
        facts = self._facts
        if new.site is not old.site and new.site == hardened_site(old):
            old = replace(old, site=new.site)
        if not same_operation(old, new) or not adds_no_metadata(old, new):
            raise Rejected("an instruction changed")
        if list(map(facts.term, new.operands)) != operands or not facts.other_nan.isdisjoint(new.operands):
            raise Rejected("an instruction has the wrong operand")

    def _require_total(self, new: Instruction, old: Instruction, is_first: bool) -> None:
        """The first run decides what the source's value is, so its operands must be the source's to the last bit."""
        facts = self._facts
        expected = self._totals.get(old)
        if expected is None:
            expected = self._totals[old] = list(total_operands(old))
            if mask := shift_mask(old):
                expected[1] = Derived("masked", expected[1], mask)
        operands = [facts.terms.get(operand, operand) for operand in new.operands]
        if operands != expected and not self._reads_replica(old, operands):
            raise Rejected("a copy has the wrong operand")
        if (
            new.opcode != old.opcode
            or new.type is not old.type
            or new.flags != (VOLATILE if old.opcode == "load" else NO_FLAGS)
            or (new.predicate, new.align, new.indices) != (old.predicate, old.align, old.indices)
            or new.element_type is not old.element_type
            or (old.site and new.site != total_site(old))
            or not _COPY_METADATA.issuperset(new.metadata)
        ):
            raise Rejected("a copy is not the total form of its original")
        if not facts.maybe_undefined.isdisjoint(new.operands):
            raise Rejected("a copy takes a value that may be undefined")
        if is_first and not facts.other_nan.isdisjoint(new.operands):
            raise Rejected("an instruction may take another NaN than the source's")
        facts.terms[new] = old
        if not is_first and holds_float(new.type):
            facts.other_nan.add(new)

    def _require_aligned(self, access: Instruction) -> None:
        for pointer, align in aligned_accesses(access):
            distance = self._replicas.distance(pointer)
            require(
                not distance or not any(each % align for each in distance.strides), "an access to a copy is misaligned"
            )

    def _reads_replica(self, load: Instruction, operands: list[Term]) -> bool:
        if load.opcode != "load" or not self._replicas.distance(load.operands[0]):
            return False
        self._require_aligned(load)
        return any(operands[0] in self._replica.addresses(load.operands[0], k) for k in range(1, self._replicas.count))

    def _require_compared(self, call: Instruction, originals: list[Instruction], index: int) -> None:
        """The runtime finds equal copies in any bytes that the source reads next, or has just read."""
        readers = [next(item for item in originals[index:] if not self._is_idle(item))]
        readers += filter(self._replicas.is_pure_reader, originals[index - 1 : index])
        spans = [self._replica.span(span) for reader in readers for span in self._replicas.spans(reader)[0]]
        is_plain_call = call.opcode == "call" and call.type is I32 and is_bare(call)
        require(is_plain_call and list(map(self._facts.term, call.arguments)) in spans, "other bytes are compared")
        self._facts.terms[call] = zero(I32)

    def _require_replicated(self, old: Instruction, following: Iterator[Instruction]) -> None:
        """Each copy of the object gets the same write; or, after a call, the bytes that it has written."""
        replicas = self._replicas
        if (old.opcode == "store" and not old.flags and replicas.distance(old.operands[1])) or replicas.repeats(old):
            self._require_aligned(old)
            for index in range(1, replicas.count):
                self._require_same_write(self._next_effect(following), old, index)
            return
        for span in replicas.spans(old)[1]:
            call = self._next_effect(following)
            require(
                call.opcode == "call" and call.callee == MIRROR and is_bare(call), "a write does not reach the copies"
            )
            require(list(map(self._facts.term, call.arguments)) == self._replica.span(span), "other bytes are mirrored")

    def _require_same_write(self, copy: Instruction, write: Instruction, index: int) -> None:
        require(len(copy.operands) == len(write.operands), "a write does not reach the copies")
        require(self._facts.maybe_undefined.isdisjoint(copy.operands), "an undefined value is written twice")
        operands: list[Term] = list(map(defined, write.operands))
        for at in (1, 2) if write.site and write.operands[2].type is PTR else (1,):
            operands[at] = self._facts.term(copy.operands[at])
            require(operands[at] in self._replica.addresses(write.operands[at], index), "a write misses its copy")
        self._require_kept(copy, replicated_write(write), operands)

    def _require_cleared(self, new: Instruction, old: Instruction, following: Iterator[Instruction]) -> None:
        """A replicated slot has room for its copies, which agree from the start."""
        stride, layout = self._replicas.slots[old], old.block.function.module.layout
        size = stride * self._replicas.count
        assert old.element_type
        require(stride >= layout.size(old.element_type) and not stride % old.align, "the copies of a slot overlap")
        require(same_operation(replace(old, element_type=ArrayType(size, I8)), new), "a slot has no room for copies")
        fill = self._next_effect(following)
        require(intrinsic_name(fill) == "memset" and is_bare(fill), "a replicated slot is not cleared")
        pointer, byte, length, is_volatile = fill.arguments
        covers = pointer is new and isinstance(length, ConstInt) and length.value == size
        require(covers and isinstance(byte, ConstInt) and is_volatile is FALSE, "a replicated slot is not cleared")
        self._facts.terms[new] = old

    def _next_effect(self, following: Iterator[Instruction]) -> Instruction:
        for instruction in following:
            if instruction.opcode in ("store", "call") or instruction.is_terminator or instruction in self._origins:
                return instruction
            require(not instruction.metadata, "new code carries metadata that may make it undefined")
            self._facts.learn(instruction)
        raise Rejected("a block does not end")

    def _follow_source(self, new: Instruction, old: Instruction) -> None:
        is_conditional = old.opcode == "br" and old.operands and new.operands[0] not in self._facts.maybe_undefined
        ways = defaultdict(list)
        for way, target in enumerate(new.targets):
            ways[target].append(way)
        for way, (target, successor) in enumerate(zip(new.targets, old.targets, strict=True)):
            known = (defined(old.operands[0]), not way) if is_conditional else None
            switched = (old, frozenset(ways[target])) if old.opcode == "switch" else None
            self._go(new.block, target, _Place(old.block, len(old.block.instructions), successor, known, switched))

    def _follow_second_switch(self, switch: Instruction, place: _Place) -> None:
        """It is on the complement of the source's value, which is one of those that lead here."""
        require(place.switched, "a switch was added")
        assert place.switched
        first, ways = place.switched
        condition, *cases = switch.operands
        expected = Derived("complement", defined(first.operands[0]))
        require(self._facts.term(condition) == expected, "a second switch is on another value")
        targets = dict(zip(map(complement, cases), switch.targets[1:], strict=True))
        possible = [targets.get(first.operands[way], switch.targets[0]) for way in ways if way]
        if 0 in ways:
            possible += [switch.targets[0], *(targets[value] for value in targets.keys() - first.operands[1:])]
        for target in dict.fromkeys(possible):
            self._go(switch.block, target, place)

    def _follow_check(self, branch: Instruction, place: _Place) -> None:
        targets = branch.targets
        if branch.operands:
            (condition,) = branch.operands
            require(
                condition not in self._facts.maybe_undefined and defined(condition) is condition, "a check is undefined"
            )
            outcome = self._facts.decide(condition, place.known)
            targets = targets if outcome is None else [targets[0 if outcome else 1]]
        for target in targets:
            self._go(branch.block, target, place)

    def _go(self, block: Block, target: Block, place: _Place) -> None:
        if target in self._heads:
            require(self._heads[target] is place.successor, "a branch has the wrong target")
            self._arrivals[target][block] = place
        else:
            require(target not in self._passed, "an added branch may loop")
            earlier = self._arrivals.setdefault(target, {}).setdefault(block, place)
            require(earlier == place, "two paths meet at different places of the source")


def _runs_in_total_form(new: Instruction, old: Instruction) -> bool:
    return is_repeatable(old) or (is_pure_call(old) and new.site == total_site(old))


def _is_call_of(call: Instruction, result: Type, *arguments: Value) -> bool:
    return call.opcode == "call" and call.type is result and call.arguments == list(arguments) and is_bare(call)


def _is_address(instruction: Instruction) -> bool:
    return instruction.opcode == "getelementptr" and instruction.type is PTR
