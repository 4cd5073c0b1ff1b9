"""Symbolic execution of loops: unrolled, or cut and run for one arbitrary iteration."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import partial

from burnish.ir.cfg import CFG, Loop
from burnish.ir.fingerprint import expanded
from burnish.ir.model import Block, Function, Instruction
from burnish.ir.types import FloatType
from burnish.ir.values import ConstInt, Value
from burnish.semantics.effects import effects_of
from burnish.semantics.operations import intrinsic_name, operands_of, operation_of
from burnish.semantics.table import Lane
from burnish.smt.bdd import Cond
from burnish.verify.kernel.certificate import Lockstep, Unrolled
from burnish.verify.kernel.codec import scalar_types
from burnish.verify.kernel.control import ControlExecutor, Position
from burnish.verify.kernel.facts import Effort
from burnish.verify.kernel.frames import LIFETIME_MARKERS, is_ordered
from burnish.verify.kernel.induction import COUNT_BITS, Cut, Iteration, cell_at
from burnish.verify.kernel.instructions import is_event, is_executed
from burnish.verify.kernel.memory import Footprint, Place
from burnish.verify.kernel.run import Goal, Rejected, State, Values
from burnish.verify.kernel.terms.nodes import Cell, Cells, Node, parts_of

_VECTORISE = re.compile(r'"llvm\.loop\.vectorize\.(enable"(?!, i\d+ (?:false|0)\})|width", i\d+ (?!1\b)\d+)')
_MUST_PROGRESS = re.compile(r'!\{!"llvm\.loop\.mustprogress"(?P<is_off>, i\d+ (false|0)\})?')


def is_quiet(item: Instruction) -> bool:
    """Whether it leaves the state as it is."""
    return not is_event(item) and not effects_of(item).writes_memory


def has_events(loop: Loop) -> bool:
    return any(map(is_event, loop.instructions()))


def _properties(latch: Block) -> list[str]:
    """LLVM ignores a node that does not begin with itself."""
    metadata, node = latch.function.module.metadata, latch.terminator.metadata.get("llvm.loop")
    items = metadata[node].items if node else ()
    return [metadata.definitions.get(item, "") for item in items[1:]] if items[:1] == (node,) else []


def _promises_progress(latch: Block) -> bool:
    """As LLVM reads it: the first property of that name counts, unless its operand is zero."""
    found = (_MUST_PROGRESS.match(each.removeprefix("distinct ")) for each in _properties(latch))
    return next((not each["is_off"] for each in found if each), False)


def must_progress(loop: Loop, on_latches: Callable[[Iterable[bool]], bool] = any) -> bool:
    """Whether it is undefined for the loop, or anything within it, to run for ever without an event.

    LLVM may spread one latch's `mustprogress` to the whole loop, but that is sure only if `all` of them have it.
    """
    if on_latches(map(_promises_progress, loop.latches)):
        return True
    return must_progress(loop.parent, on_latches) if loop.parent else _must_progress_everywhere(loop.header.function)


def _must_progress_everywhere(function: Function) -> bool:
    return "mustprogress" in function.attributes or "willreturn" in function.attributes


def call_must_progress(cfg: CFG, call: Instruction) -> bool:
    """The same of a call, by where it stands."""
    loop = cfg.loop_of.get(call.block)
    return must_progress(loop) if loop else _must_progress_everywhere(cfg.function)


def reordering_hints(loop: Loop) -> set[str]:
    """A loop that is told to be vectorised may have floating-point sums reordered, its callees' too."""
    module, properties = loop.header.function.module, (each for latch in loop.latches for each in _properties(latch))
    texts = (expanded(module, each) if ".followup" in each else each for each in properties)
    hints = {hint for text in texts for hint in _VECTORISE.findall(text)}
    items = loop.instructions() if hints else ()
    may_sum = any(isinstance(item.type.scalar, FloatType) or (item.site and not is_executed(item)) for item in items)
    return hints if may_sum else set()


def _base_of(pointer: Value) -> Value | None:
    """The pointer that it is computed from, within one object. A `select` of one value only adds attributes."""
    match pointer:
        case Instruction(opcode="getelementptr", operands=[base, *_]):
            return base
        case Instruction(opcode="select", operands=[_, base, other]) if base is other:
            return base
    return None


class LoopExecutor(ControlExecutor):
    def conclude(self) -> None:
        """Prove all that is owed so far: at the end, and before a fact is assumed that rests on it."""
        owed, self.run.obligations = self.run.obligations, []
        self.certificate.review(owed)
        for obligation in sorted(owed, key=lambda obligation: not obligation.is_structural):
            effort = Effort.FULL if self.certificate.is_worth_all_effort(obligation) else Effort.UNFOLD
            if not self.run.proves(obligation.goals(), effort):
                raise Rejected(obligation)

    def mismatch(self, loop: Loop, reason: str, leaves: int = 0) -> Rejected:
        """The certificate's treatment of a loop does not fit."""
        self.latest = loop
        self.owe(lambda: [(self.terms.true, self.terms.false)], reason, leaves, is_structural=True)
        failure = self.run.obligations.pop()
        self.certificate.review(self.run.obligations)
        return Rejected(failure)

    def unroll(self, loop: Loop, treatment: Unrolled) -> None:
        position = self.to_cut(loop, loop.header)
        for count in range(treatment.iterations):
            position = self.iterate(loop, loop.header, position)
            if position is None:
                return
            is_asked = treatment.may_end_early or count + 1 == treatment.iterations
            if is_asked and self.facts.excludes(position.state.guard, Effort.GLANCE):
                return
        if position and treatment.truncates:
            self.run.is_truncated = True
            self.facts.assume(position.state.guard, self.terms.false)
        elif position:
            self.abandon(position.state)

    def begin_cut(self, loop: Loop, first: Position, step: Lockstep | None = None, partner: Cut | None = None) -> Cut:
        number = self.run.visit(loop)
        self.resume(first)
        known = _Peeker(self, loop, None)
        compared = (value for item in loop.instructions() if item.opcode == "icmp" for value in item.operands)
        start = {value: cells for value in compared if (cells := known(value))}
        if partner:
            return Cut(self.run, loop, self.is_source, number, first, start, partner.count, step, partner)
        most = self.certificate.max_count(loop, step.factor if step else 1)
        most = (1 << COUNT_BITS) - 1 if most is None else min(max(most, 0), (1 << COUNT_BITS) - 1)
        count = self.terms.bounded(("count", number), COUNT_BITS, 0, most)
        return Cut(self.run, loop, self.is_source, number, first, start, count, step)

    def hypothesise(self, cut: Cut, entry: Cond, guard: Cond) -> None:
        """The first iteration runs under `entry`, and the arbitrary one under `guard`, which has a flag of its own."""
        cut.hypothesise(guard)
        self._owe_invariants(cut, entry, cut.on_entry, is_step=False)

    def owe_step(self, cut: Cut, guard: Cond, following: Position, undef_writes: int) -> None:
        """That the next iteration is again one of those that the arbitrary one stands for."""
        terms, at = self.terms, cut.following(following.values)
        self._owe_invariants(cut, guard, at, is_step=True)
        if cut.partner is None and cut.count.most + 1 < 1 << COUNT_BITS:
            goal = terms.ult(cut.count, terms.like(cut.count, cut.count.most))
            self._owe_kept(cut, "max count", [(guard, goal)], is_step=True)
        if self.undef_writes > undef_writes and not cut.adds_undef:
            self._owe_kept(cut, "stores no undef", [(guard, terms.false)], is_step=True)
        for object, alive in following.state.alive.items():
            before = cut.first.state.alive[object]
            self.owe_that(guard, terms.branch(alive, before, ~before), "a lifetime may span iterations", True)

    def _owe_invariants(self, cut: Cut, guard: Cond, at: Iteration, is_step: bool) -> None:
        for phi, cells in cut.variables.items() if self.is_source else ():
            self.undef.ties.relate(self.undef.leaves_in(cells) if len(cells) > 1 else 0)
            self.undef.ties.link(self.undef.leaves_in(cells), self.undef.leaves_in(at.values[phi]))
        for invariant, goals in cut.goals(guard, at):
            self._owe_kept(cut, invariant, goals, is_step)
        defined = {definition.slot for definition in cut.definitions}
        for slot in (slot for slot in cut.well_defined if slot not in defined):
            value = cell_at(slot, at.values).value
            if self.undef.leaves(value):
                is_one = partial(self.one_value_goals, guard, value)
                self.owe(is_one, "a loop variable may be undef", value.leaves, invariant=(cut.loop, slot.value))

    def one_value_goals(self, guard: Cond, value: Node) -> Iterator[Goal]:
        """Where it is not seen to be well defined, it must equal a term that is."""
        terms, rest = self.terms, self.run.well_defined.exceptions(guard, value)
        for other in () if rest.never else self.certificate.equal_well_defined(rest, value):
            where = rest & ~self.run.well_defined.exceptions(rest, other)
            rest &= ~where if self.lemma(where, value, other) is other else terms.true
        yield rest, terms.equals(parts_of(value)[-1], 0)

    def _owe_kept(self, cut: Cut, invariant: Hashable, goals: list[Goal], is_step: bool) -> None:
        if goals := [(guard, goal) for guard, goal in goals if not goal.always and not guard.never]:
            loop, leaves = cut.step.target if cut.step else cut.loop, goals[-1][1].leaves
            self.owe(
                lambda: goals, "an invariant may not hold", leaves, invariant=(loop, invariant) if is_step else None
            )

    def terminates(self, cut: Cut, guard: Cond, following: Values) -> bool:
        at = cut.following(following)
        return any(
            self.facts.proves(*cut.is_ranked(each, guard, at), Effort.SEARCH) for each in self.certificate.rankings(cut)
        )

    def arbitrary_state(self, cut: Cut, guard: Cond, block: Block) -> State:
        """The state at the header, with all that the loop may change unknown."""
        state, loop, frame = cut.first.state.under(guard), cut.loop, self.side.frame
        self.resume(cut.first)
        known = _Peeker(self, loop, None)
        cut.adds_undef = self.context.undef_inputs or self.certificate.stores_undef(loop)
        written: dict[bool, list[Footprint]] = {False: [], True: []}
        for item in loop.instructions():
            state.escaped |= frame.escapes.get(item, set())
            if intrinsic_name(item) in LIFETIME_MARKERS and item.arguments[-1] in frame.pointers:
                object = frame.pointers[item.arguments[-1]].operands[0]
                if self.side.cfg.rank[item.block] < self.side.cfg.rank[block]:
                    state.alive = {**state.alive, object: self.terms.flag(("alive", cut.number, object.data))}
                cut.adds_undef |= not state.alive[object].never and intrinsic_name(item) == "lifetime.start"
            if is_event(item) and item not in frame.elided:
                written[False].append(Footprint(spared=self.context.withheld))
                state.epoch = self.context.event(cut.number)
                state.last = self.context.event(self.context.number(("before", cut.number)))
                continue
            for access in effects_of(item).writes:
                footprint = self._footprint(item, access.pointer, access.size, known)
                written[access.pointer in frame.private].append(footprint)
                if item.site and access.pointer in frame.private and not self.is_source:
                    written[True] += self._typed_parts(item, footprint)
        cut.footprints = written[False]
        base = partial(self.memories.base, adds_undef=cut.adds_undef, last_object=self.run.last_object)
        if written[False]:
            state.memory = base(cut.number, before=state.memory, footprints=tuple(written[False]))
        if written[True]:
            state.private = base(("private", cut.number), before=state.private, footprints=tuple(written[True]))
        return state

    def _footprint(self, writer: Instruction, pointer: Value, size: object, known: _Peeker) -> Footprint:
        tag = self.side.tags.of(writer) if writer.opcode == "store" else None
        if (cells := known(pointer)) and isinstance(size, ConstInt):
            place = Place.at(cells[0].value, self.objects.size(size.value), tag)
            return Footprint(place.object, place, tag)
        while (base := _base_of(pointer)) and not known(pointer):
            pointer = base
        return Footprint(cells[0].value.operands[0] if (cells := known(pointer)) else None, None, tag)

    def _typed_parts(self, transfer: Instruction, whole: Footprint) -> Iterator[Footprint]:
        """The types that a copy or a fill leaves for later iterations."""
        tags, place = self.side.tags, whole.place
        yield whole._replace(place=place and place._replace(tag=tags.of(transfer)), tag=tags.of(transfer))
        for offset, length, tag in tags.fields_of(transfer):
            part = place and Place(place.object, self.terms.plus(place.address, offset), self.objects.size(length), tag)
            yield whole._replace(place=part, tag=tag)

    def is_quiet_before(self, loop: Loop, block: Block) -> bool:
        """If so, memory at the header is memory at a cut at this block."""
        rank = self.side.cfg.rank
        return all(is_quiet(item) for item in loop.instructions() if rank[item.block] < rank[block])

    def enter_arbitrary(self, cut: Cut, block: Block, header: Position) -> Position | None:
        """Run from the header to the cut. That control gets there is then assumed, and stays out of the guard."""
        taken, guard = len(self.open[-1].taken), header.state.guard
        self.scope = -cut.number
        self.resume(header)
        position: Position | None = header
        if block is not cut.loop.header:
            self.pending[cut.loop.header] = [header]
            position = self.to_cut(cut.loop, block)
            if not self.is_source:
                # A variable of the target may be poison here that is not, so first its tests must be shown defined.
                self.conclude()
        del self.open[-1].taken[taken:]
        self.scope = cut.number
        self.facts.assume(guard, position.state.guard if position else self.terms.false)
        return position.under(guard) if position else None

    def foreseen(self, loop: Loop, position: Position) -> Position:
        """With the loop's later values that can be worked out already, which the target may have moved up."""
        self.resume(position)
        known = _Peeker(self, loop, position.values)
        found = {item: cells for item in loop.instructions() if (cells := known(item))}
        return Position(position.state, position.values | found)


class _Peeker:
    """Evaluates values of a loop ahead of their place. Given no variables, only those that the loop does not change."""

    def __init__(self, executor: LoopExecutor, loop: Loop, variables: Values | None) -> None:
        self._executor, self._loop, self._reads = executor, loop, variables is not None
        self._known: dict[Value, Cells | None] = dict(variables or {})

    def __call__(self, value: Value) -> Cells | None:
        if not isinstance(value, Instruction) or not self._loop.defines(value):
            is_available = not isinstance(value, Instruction) or value in self._executor.values
            return self._executor.get(value) if is_available else None
        if value not in self._known:
            self._known[value] = self._evaluate(value)
        return self._known[value]

    def _evaluate(self, item: Instruction) -> Cells | None:
        executor, operation = self._executor, operation_of(item)
        is_load = self._reads and item.opcode == "load" and not is_ordered(item) and len(scalar_types(item.type)) == 1
        is_exact = operation and not operation.name.startswith(("f", "sqrt")) and not item.site and not item.detail
        if not (is_load or is_exact or item.opcode in ("getelementptr", "ptrtoint")) or (
            is_exact and item.flags & {"nsz"}
        ):
            return None
        operands = [cells for operand in operands_of(item) if (cells := self(operand))]
        if len(operands) < len(operands_of(item)):
            return None
        if is_load:
            return self._load(item, operands[0][0])
        executor.is_peeking, at, executor.at = True, executor.at, item
        cells = executor.compute(item, operands)
        cells = cells and executor.respelled(item, cells, self)
        executor.is_peeking, executor.at = False, at
        return cells

    def _load(self, load: Instruction, pointer: Cell) -> Cells:
        """It may pass stores of other types only if the source is sure to make this very load."""
        executor, memory = self._executor, self._executor.memory_of(load.operands[0])
        [type], guard = scalar_types(load.type), executor.state.guard
        place = Place.at(pointer.value, executor.objects.size(executor.objects.layout.store_size(type)))
        accesses = (each for each in executor.run.accesses.get(place.address, ()) if not each.writes)
        same = (each for each in accesses if each.place.untagged == place and each.memory is memory)
        place = next((each.place for each in same if guard.implies(each.guard)), place)
        value, poison = executor.value_of(executor.memories.read(memory, place), type)
        return (Lane(value, poison | pointer.poison),)
