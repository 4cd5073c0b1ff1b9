"""The conditions under which an encoded target fails to refine an encoded source."""

from collections.abc import Iterator
from dataclasses import replace
from enum import Enum
from typing import NamedTuple

from burnish.ir.model import Instruction
from burnish.ir.types import VOID, PointerType, Type
from burnish.ir.values import Symbol
from burnish.smt.solver import Term
from burnish.verify import aliasing
from burnish.verify.encoding.access import Memory
from burnish.verify.encoding.conduct import initialises_too_little
from burnish.verify.encoding.contracts import Contract
from burnish.verify.encoding.memory import Place, Reach
from burnish.verify.encoding.pointers import BLOCK_BITS, FIRST_CONSTANT, FIRST_PRIVATE, NUMBER, UNSURE, Byte, Pointer
from burnish.verify.encoding.run import Call, Run
from burnish.verify.encoding.state import State, merge
from burnish.verify.encoding.values import TermLane, TermLanes

_TAIL = frozenset(["tail", "musttail"])


class Aim(Enum):
    """Where the model is not exact, a proof must take the worst case, and a counterexample must avoid it."""

    PROOF = "proof"
    COUNTEREXAMPLE = "counterexample"


class Failure(NamedTuple):
    condition: Term
    what: str


def added_promise(source: Instruction, target: Instruction) -> str | None:
    """Something that the target's call promises of its callee and the source's does not."""
    if source.site is None or target.site is None:
        return None
    caller = source.block.function
    known = Contract.of_call(source, caller.module.functions.get(target.callee or ""))
    # What a function promises not to do, it promises of its calls too.
    inherited = {"nounwind", "willreturn"}.intersection(caller.attributes)
    return Contract.of_call(target).beyond(replace(known, restraints=known.restraints | inherited))


def _fixed_arguments(call: Call) -> int | None:
    """How many arguments of a variadic call are declared. The others may be passed in another way."""
    site = call.instruction.site
    return len(site.signature.parameters) if site and site.signature.variadic else None


class Refinement:
    """Memory is compared at one byte, the probe, whose place is as arbitrary as an input."""

    def __init__(self, source: Run, target: Run) -> None:
        self.source, self.target = source, target
        self._world, self._alg, self._pointers = source.world, source.alg, source.pointers
        block = self._alg.variable("probed block", BLOCK_BITS)
        self.probe = Place(block, self._alg.variable("probed address", self._pointers.address_bits))
        self._memories = {source: Memory(source), target: Memory(target)}
        self._probed: dict[tuple[Run, object, Term], Byte] = {}

    def failures(self, aim: Aim) -> list[Failure]:
        """Each is a failure only if the source does not go wrong. Of undef from outside, only going wrong is asked."""
        source, target = self.source, self.target
        found = [Failure(when, cause) for when, cause in target.faults.items() if when not in source.faults]
        if self._world.undef_outside:
            return found
        found.append(Failure(aliasing.new_conflicts(source, target), "an access that breaks noalias"))
        found += self._trace_failures(aim)
        found += self._ending_failures(aim)
        if aim is Aim.PROOF:
            found += [Failure(when, f"the target's promise of {promise}") for when, promise in target.doubts]
            found.append(Failure(self._retypes_odd_store(), "a store of another type in place of one with spare bits"))
            found.append(
                Failure(initialises_too_little(source, target, self.probe.address), "the target's initializes")
            )
            claims = aliasing.unsupported_claims(source, target, self.probe)
            found += [Failure(when, f"the target's {claim}") for claim, when in claims.items()]
        return [failure for failure in found if failure.condition != self._alg.false]

    def _retypes_odd_store(self) -> Term:
        """What a store of a type such as i1 wrote must be loaded as that type, so no other write may replace it."""

        def written(run: Run) -> dict[Type, Term]:
            types: dict[Type, Term] = {}
            for access in run.accesses:
                if access.is_write and min(self._pointers.origins(access.pointer.block)) < FIRST_PRIVATE:
                    type = access.instruction.operands[0].type
                    types[type] = self._alg.any(types.get(type, self._alg.false), access.guard)
            return types

        before = written(self.source)
        if all(self._world.layout.bits(type) % 8 == 0 for type in before):
            return self._alg.false
        return self._alg.any(*(guard for type, guard in written(self.target).items() if type not in before))

    def lane(self, type: Type, source: TermLane, target: TermLane) -> Term:
        """Whether the target's lane refines the source's."""
        alg = self._alg
        if source == target:
            return alg.true
        if isinstance(type, PointerType):
            same = self._pointer(self._pointers.unpack(source.value), self._pointers.unpack(target.value))
        else:
            same = alg.eq(source.value, target.value)
        return alg.any(source.poison, alg.all(alg.not_(target.poison), same))

    def lanes(self, type: Type, source: TermLanes, target: TermLanes) -> Term:
        types = self._world.codec.lane_types(type) if type is not VOID else ()
        return self._alg.all(*(self.lane(*each) for each in zip(types, source, target, strict=True)))

    def _pointer(self, source: Pointer, target: Pointer) -> Term:
        alg = self._alg
        is_null = alg.false if self._world.null_is_valid else alg.equals(source.address, 0)
        return alg.all(alg.eq(source.address, target.address), alg.any(is_null, self._provenance(source, target)))

    def _provenance(self, source: Pointer, target: Pointer) -> Term:
        """The target's pointer may do all that the source's may."""
        alg, pointers = self._alg, self._pointers
        tag = alg.any(alg.eq(source.tag, target.tag), alg.equals(target.tag, 0))
        same = alg.all(pointers.same_block(source.block, target.block), tag)
        return alg.any(same, alg.ule(source.block, pointers.block(NUMBER)))

    def byte(self, source: Byte, target: Byte) -> Term:
        alg = self._alg
        if source == target:
            return alg.true
        provenances = (self._pointers.with_provenance(byte.provenance, byte.data) for byte in (source, target))
        same = alg.all(alg.not_(target.uninitialised), alg.eq(source.data, target.data), self._provenance(*provenances))
        return alg.any(source.poison, alg.all(alg.not_(target.poison), alg.any(source.uninitialised, same)))

    def memory(self, source: State, target: State, reach: Reach, aim: Aim = Aim.PROOF) -> Term:
        """Whether the target's memory refines the source's at the probe, if that is within `reach`."""
        alg, pointers, probe = self._alg, self._pointers, self.probe.block
        if not reach.everything and not reach.blocks:
            return alg.true
        outside = alg.zext(alg.extract(probe, 0, BLOCK_BITS - 1), BLOCK_BITS)
        named = {number for block in reach.blocks for number in pointers.locals_of(block)}
        both = named | {number for number, _ in reach.escaped if reach.everything and number in target.escaped}
        holds = []
        for block in (outside, *map(pointers.block, sorted(both))):
            visible = alg.all(alg.eq(probe, block), reach.includes(self._world, block))
            if block.is_value() and alg.number(block) not in named:
                visible = alg.all(visible, target.escaped[alg.number(block) or 0])
            holds.append(alg.implies(visible, self._block(source, target, block, aim)))
        return alg.all(*holds)

    def _block(self, source: State, target: State, block: Term, aim: Aim) -> Term:
        alg, number = self._alg, self._alg.number(block)
        if number is None and source.memory is target.memory and source.frees is target.frees:
            return alg.true
        if number is not None and number not in self.target.locals:
            return alg.truth(aim is Aim.COUNTEREXAMPLE)
        own = [run.locals.get(number or 0) for run in (self.source, self.target)]
        if aim is Aim.PROOF and own[0] and own[1] and own[0].allocator != own[1].allocator:
            return alg.false
        before, after = self._memories[self.source], self._memories[self.target]
        was_alive, is_alive = before.is_alive(source, block), after.is_alive(target, block)
        same = alg.true
        if source.memory is not target.memory:
            same = self.byte(self._probe(self.source, source, block), self._probe(self.target, target, block))
        within = alg.all(self._holds_probe(self.source, block), was_alive)
        holds = alg.implies(within, alg.all(same, is_alive, self._holds_probe(self.target, block)))
        if aim is Aim.PROOF:
            holds = alg.all(holds, alg.implies(before.is_on_heap(block), alg.eq(was_alive, is_alive)))
            holds = alg.all(holds, alg.eq(before.is_on_heap(block), after.is_on_heap(block)))
        # Constants cannot change, and a block that outside code has since allocated exists like any other.
        return holds if number is not None else alg.implies(alg.ult(block, self._pointers.block(FIRST_CONSTANT)), holds)

    def _probed_address(self, run: Run, block: Term) -> Term:
        """In a function's own block the probe is an offset, so that the source cannot dodge it by moving the block."""
        start = self._memories[run].extent(block).start
        return self._alg.add(start, self.probe.address) if block.is_value() else self.probe.address

    def _holds_probe(self, run: Run, block: Term) -> Term:
        memory = self._memories[run]
        if block.is_value():
            return self._alg.ult(self.probe.address, run.locals[self._alg.number(block) or 0].size)
        return memory.extent(block).holds(self._alg, self.probe.address, memory.size(1))

    def _probe(self, run: Run, state: State, block: Term) -> Byte:
        key = run, state.memory, block
        if key not in self._probed:
            self._probed[key] = run.sample_contents(
                state.memory.read(Place(block, self._probed_address(run, block)))
            ).data[0]
        return self._probed[key]

    def _trace_failures(self, aim: Aim) -> Iterator[Failure]:
        alg = self._alg
        for call in self.target.calls:
            if not call.is_event and "speculatable" in Contract.of_call(call.instruction).restraints:
                continue
            matches = (self.call(other, call, aim) for other in self.source.calls if other.is_event == call.is_event)
            name = f"@{call.callee}" if call.instruction.callee else "that has no name"
            yield Failure(alg.all(call.state.guard, alg.not_(alg.any(*matches))), f"the target's call {name}")

    def call(self, source: Call, target: Call, aim: Aim) -> Term:
        """Whether the target's call stands for this one of the source."""
        alg = self._alg
        if target.is_event:
            in_place = alg.eq(source.state.events, target.state.events)
        else:
            in_place = alg.eq(source.version, target.version) if aim is Aim.PROOF else alg.true
        if in_place == alg.false or [each[0] for each in source.arguments] != [each[0] for each in target.arguments]:
            return alg.false
        same_callee = self.same_callee(source, target)
        if same_callee == alg.false or source.instruction.type is not target.instruction.type:
            return alg.false
        if aim is Aim.PROOF and _fixed_arguments(source) != _fixed_arguments(target):
            return alg.false
        if added_promise(source.instruction, target.instruction) or self._adds_tail(source, target, aim):
            return alg.false
        holds = [source.state.guard, in_place, same_callee]
        holds += [self.lanes(*mine, theirs[1]) for mine, theirs in zip(source.arguments, target.arguments, strict=True)]
        for mine, theirs in zip(source.copies, target.copies, strict=True):
            holds += map(self.byte, mine, theirs)
        if aim is Aim.PROOF:
            holds.append(self.memory(source.state, target.state, source.touches))
            if source.instruction.site is None:
                holds.append(
                    alg.implies(self._is_in_object(self.source, source), self._is_in_object(self.target, target))
                )
        elif target.is_event:
            holds.append(self.memory(source.state, target.state, source.reads, aim))
        return alg.all(*holds)

    def _is_in_object(self, run: Run, volatile: Call) -> Term:
        block = self._pointers.unpack(volatile.arguments[-1][1][0].value).block
        return self._memories[run].is_alive(volatile.state, block)

    def same_callee(self, source: Call, target: Call) -> Term:
        if isinstance(source.callee, str) and isinstance(target.callee, str):
            return self._alg.truth(source.callee == target.callee)
        addresses = []
        for call in (source, target):
            callee = call.instruction.operands[0]
            if not isinstance(call.callee, str):
                addresses.append(call.callee)
            elif call.instruction.site and isinstance(callee, Symbol):
                addresses.append(self._world.symbols.pointer(call.instruction.block.function.module, callee).address)
        return self._alg.eq(*addresses) if len(addresses) == 2 else self._alg.false

    def _adds_tail(self, source: Call, target: Call, aim: Aim) -> bool:
        """`tail` promises that the callee accesses nothing on the caller's stack."""
        if aim is not Aim.PROOF or source.instruction.flags & _TAIL or not target.instruction.flags & _TAIL:
            return False
        named = [number for block in target.touches.blocks for number in self._pointers.locals_of(block)]
        found = list(target.state.escaped) if target.touches.everything else []
        return any(not self.target.locals[number].heap for number in named + found)

    def _ending_failures(self, aim: Aim) -> Iterator[Failure]:
        alg, source, target = self._alg, self.source, self.target
        for stop in target.stops:
            alike = (alg.all(other.guard, alg.eq(other.events, stop.events)) for other in source.stops)
            yield Failure(alg.all(stop.guard, alg.not_(alg.any(*alike))), "a call that does not return")
        if aim is Aim.PROOF and target.unwinds:
            mine = merge(self._world, target.unwinds)
            theirs = merge(self._world, source.unwinds) if source.unwinds else None
            same = alg.all(theirs.guard, self.final_memory(theirs, mine, aim)) if theirs else alg.false
            yield Failure(alg.all(mine.guard, alg.not_(same)), "the memory when a call unwinds")
        if target.returned is None:
            return
        returns = target.returned.guard
        if source.returned is None:
            yield Failure(returns, "whether the function returns")
            return
        checks = {
            "whether the function returns": source.returned.guard,
            "the number of calls": alg.eq(source.returned.events, target.returned.events),
            "the result": self.lanes(source.function.result_type, source.result, target.result),
            "the final memory": self.final_memory(source.returned, target.returned, aim),
        }
        for what, holds in checks.items():
            yield Failure(alg.all(returns, alg.not_(holds)) if holds != returns else alg.false, what)

    def final_reach(self, source: State) -> Reach:
        """What the caller can see: all but the function's stack, and heap blocks that it kept to itself."""
        return Reach((), True, tuple(entry for entry in source.reachable_locals if self.source.locals[entry[0]].heap))

    def final_memory(self, source: State, target: State, aim: Aim) -> Term:
        alg = self._alg
        parameters = self.source.function.arguments
        dead = [tag for at, tag in self._world.tags.items() if "dead_on_return" in parameters[at].attributes]
        ignored = (
            alg.all(alg.equals(access.pointer.tag, tag), aliasing.covers(alg, access, self.probe))
            for tag in dead
            for access in self.source.accesses
            if access.is_write and tag != UNSURE
        )
        return alg.any(*ignored, self.memory(source, target, self.final_reach(source), aim))
