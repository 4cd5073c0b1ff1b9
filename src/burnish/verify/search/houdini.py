"""Houdini: guesses many invariants, and prunes them to those that the next iteration keeps."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from enum import IntEnum
from functools import reduce
from itertools import product

from burnish.ir.cfg import Loop
from burnish.ir.graph import reachable
from burnish.ir.model import Instruction
from burnish.ir.values import ConstInt, Value
from burnish.smt.bdd import Cond
from burnish.verify.kernel.certificate import Clause, Definition, Expression, NotPoison, Slot
from burnish.verify.kernel.facts import Effort
from burnish.verify.kernel.induction import COUNT_BITS, Cut, cell_at
from burnish.verify.kernel.run import Obligation, Run
from burnish.verify.kernel.terms.graph import linear_form
from burnish.verify.search import counters
from burnish.verify.search.counters import COUNT, WidenedCounters, apply, first, now, start_of
from burnish.verify.search.loop_alignment import phis_behind
from burnish.verify.search.reductions import split_reductions
from burnish.verify.search.selections import selections

#: For a counter that rises or falls: how it compares with where it starts, and with where it is going.
_DIRECTIONS = {True: (["ge"], ["lt", "le"]), False: (["le"], ["gt", "ge"])}


class Detail(IntEnum):
    """Which of a loop's variables get bounds."""

    NONE = 0
    COUNTERS = 1
    ALL = 2


class Pruned(Exception):
    """A guess has just been refuted, so the run must start again."""


def key_of(cut: Cut) -> Loop:
    """A cut in lockstep is known by the target's loop, since a loop of the source may have several partners."""
    return cut.step.target if cut.step else cut.loop


class Guesses:
    """What the runs so far have learned."""

    def __init__(self, least_detail: Detail) -> None:
        self._least_detail = least_detail
        self.refuted: dict[Loop, set[Hashable]] = defaultdict(set)
        self.details: Counter[Loop] = Counter()
        #: The unknowns that a failure was about. Their variables get bounds before any others do.
        self.blamed = 0
        #: Of the present run: the unknowns of each loop, and the guesses that are all but sure.
        self.leaves: dict[Loop, int] = {}
        self.likely: set[Hashable] = set()
        #: Hypotheses that are too deep for a query to take in, unless they are part of its guard.
        self.deep: list[Cond] = []

    def stands(self, loop: Loop, guess: Hashable) -> bool:
        return guess not in self.refuted[loop]

    def detail(self, loop: Loop) -> Detail:
        return Detail(max(self._least_detail, self.details[loop]))

    def prune(self, run: Run, obligations: Sequence[Obligation]) -> None:
        """A wrong definition makes right guesses fail too, so the most doubtful are checked first."""
        for hypothesis in self.deep:
            for guard, goal in (goal for each in obligations for goal in each.goals()):
                if goal.leaves & hypothesis.leaves and not run.facts.proves(guard, goal, Effort.GLANCE):
                    run.facts.proves(guard & hypothesis, goal)
        steps = [(each, each.invariant[0], each.invariant[1]) for each in obligations if each.invariant]
        clauses = [step for step in steps if isinstance(step[2], Expression | NotPoison) and step[2] not in self.likely]
        likely = [step for step in steps if step[2] in self.likely or step[2] == "sweep"]
        doubtful = [step for step in steps if not isinstance(step[2], Expression | NotPoison) and step not in likely]
        for stage, effort in ((doubtful, Effort.UNFOLD), (likely, Effort.FULL)):
            self._refute([step for step in stage if not run.proves(step[0].goals(), effort)])
        by_guard: dict[Cond, list[Cond]] = defaultdict(list)
        for guard, claim in (goal for each, _, _ in clauses for goal in each.goals()):
            by_guard[guard].append(claim)
        holding = {(guard, claim) for guard, claims in by_guard.items() for claim in run.facts.holding(guard, claims)}
        self._refute([step for step in clauses if not holding.issuperset(step[0].goals())])

    def _refute(self, failed: list[tuple[Obligation, Loop, Hashable]]) -> None:
        # If only its poison is in doubt, the target has added a flag that a bound may justify.
        flagged = (each.leaves for each, _, guess in failed if isinstance(guess, Definition) and _is_about_poison(each))
        if not self._blame(reduce(int.__or__, flagged, 0)):
            for _, loop, guess in failed:
                self.refuted[loop].add(guess)
        if failed:
            raise Pruned

    def deepen(self, leaves: int) -> bool:
        """Try more bounds in the loops whose unknowns these are. False if there are no more to try."""
        if self._blame(leaves):
            return True
        loops = [loop for loop, own in self.leaves.items() if own & leaves and self.detail(loop) < Detail.ALL]
        for loop in loops:
            self.details[loop] = self.detail(loop) + 1
            self.refuted[loop].clear()
        return bool(loops)

    def _blame(self, leaves: int) -> bool:
        """Give bounds to just these unknowns, in the loops that have none. False if they have them already."""
        loops = [loop for loop, own in self.leaves.items() if own & leaves & ~self.blamed and not self.detail(loop)]
        for loop in loops:
            self.blamed |= self.leaves[loop] & leaves
            self.refuted[loop].clear()
        return bool(loops)


def _is_about_poison(obligation: Obligation) -> bool:
    return len(list(obligation.goals())) == 1


def _flags_set(loop: Loop, variable: Value) -> int:
    """The constants that flow into it through choices and `or`, as one mask."""

    def inputs(value: Value) -> list[Value]:
        passes = isinstance(value, Instruction) and loop.defines(value) and value.opcode in ("phi", "select", "or")
        return value.operands if isinstance(value, Instruction) and passes else []

    return reduce(int.__or__, (each.value for each in reachable([variable], inputs) if isinstance(each, ConstInt)), 0)


class Bounds:
    """Candidate bounds on the variables of one cut, and on those of its partner."""

    def __init__(self, guesses: Guesses, widened: WidenedCounters, cut: Cut) -> None:
        self._guesses, self._widened, self._cut, self._loop = guesses, widened, cut, key_of(cut)
        self._cuts = [cut.partner, cut] if cut.partner else [cut]

    def holding_on_entry(self) -> list[Clause]:
        cut, guesses, now_at = self._cut, self._guesses, self._cut.arbitrary
        cells = [cell_at(slot, now_at.values) for each in self._cuts for slot in each.header_slots]
        unknowns = (cell.value.leaves | cell.poison.leaves for cell in cells)
        guesses.leaves[self._loop] = reduce(int.__or__, unknowns, guesses.leaves.get(self._loop, cut.count.leaves))
        candidates: list[Clause] = (
            [] if cut.partner or (cut.step and not cut.step.looks_ahead) else [*self._unwrapped()]
        )
        candidates += self._ranges() if cut.partner or not cut.step else []
        # Linked variables have bounds that say the same, and the first stands or falls for all.
        distinct = {cut.claim(clause, now_at): clause for clause in reversed(candidates)}
        standing = (
            clause for claim, clause in distinct.items() if not claim.always and guesses.stands(self._loop, clause)
        )
        start = cut.weakened(cut.on_entry)
        on_entry = {clause: cut.claim(clause, start) for clause in standing}
        facts, guard = cut.run.facts, cut.first.state.guard
        likely = {claim for clause, claim in on_entry.items() if clause in guesses.likely}
        holding = facts.holding(guard, [claim for claim in on_entry.values() if claim not in likely])
        holding.update(
            claim for claim in on_entry.values() if claim in likely and facts.proves(guard, claim, Effort.UNFOLD)
        )
        return [clause for clause in reversed(on_entry) if on_entry[clause] in holding]

    def _unwrapped(self) -> Iterator[Expression]:
        """That a narrow counter has not wrapped round, so that widened it is linear in the count of iterations."""
        cut = self._cut
        casts = [item for item in cut.loop.instructions() if item.opcode in ("sext", "zext")]
        for slot, stride in counters.strides(cut).items():
            bits = start_of(cut, slot).bits
            if stride and bits < COUNT_BITS and any(slot.value in phis_behind(cut.loop, cast) for cast in casts):
                wide, start = (
                    apply("resize", each(slot), COUNT_BITS, counters.is_signed(cut, slot)) for each in (now, first)
                )
                linear = apply("add", start, apply("times", COUNT, stride))
                node, total = (cut.evaluate(each, cut.arbitrary).term for each in (wide, linear))
                if node.kind in ("sext", "zext") and node not in linear_form(total)[0]:
                    self._widened.sums.setdefault(node, total)
                is_short = apply("compare", "ult", COUNT, apply("const", 1 << bits, COUNT_BITS))
                yield apply("all", is_short, apply("eq", wide, linear))

    def _ranges(self) -> Iterator[Clause]:
        detail, values = self._guesses.detail(self._loop), self._cut.arbitrary.values
        limits = {node: slot for cut in reversed(self._cuts) for node, slot in counters.limits(cut).items()}
        accumulators: list[Slot] = []
        for reduction in split_reductions(self._cut):
            accumulators += [reduction.total, *reduction.accumulators]
            lanes = [NotPoison(slot, unless=reduction.total) for slot in reduction.accumulators]
            self._guesses.likely.update((reduction.equation, *lanes))
            is_defined = bool(reduction.definitions())
            yield from () if is_defined else [NotPoison(reduction.total)]
            yield from lanes
            yield from () if is_defined else [reduction.equation]
        likely: list[Clause] = list(self._of_unrolled())
        for selection in selections(self._cut):
            accumulators += [selection.variable, *selection.lanes]
            likely += selection.clauses(self._cut)
            self._guesses.deep.append(self._cut.claim(selection.equation, self._cut.arbitrary))
        self._guesses.likely.update(likely)
        yield from likely
        for cut in self._cuts:
            strides = counters.strides(cut)
            for slot in (slot for slot in cut.header_slots if not slot.is_object and slot not in accumulators):
                stride, bits = strides.get(slot), start_of(cut, slot).bits
                is_blamed = cell_at(slot, values).value.leaves & self._guesses.blamed
                if detail >= (Detail.COUNTERS if stride else Detail.ALL) or is_blamed:
                    yield NotPoison(slot)
                    yield from self._of_slot(cut, slot, stride, list(limits.values()))
                    is_counted = stride and cell_at(slot, values).value.leaves & cut.count.leaves
                    most = (1 << min(bits, COUNT_BITS - 1)) // abs(stride or 1)
                    yield from [apply("compare", "ult", COUNT, apply("const", most, COUNT_BITS))] if is_counted else ()

    def _of_unrolled(self) -> Iterator[Expression]:
        """An unrolled loop can leave out the source's tests only because its counter stays short of its own limit."""
        cut = self._cut
        if cut.partner and cut.step and cut.step.factor > 1:
            for (slot, stride), (node, limit) in product(counters.strides(cut).items(), counters.limits(cut).items()):
                if stride > 0 and node.bits == start_of(cut, slot).bits:
                    yield apply("compare", "ult", now(slot), first(limit))

    def _of_slot(self, cut: Cut, slot: Slot, stride: int | None, limits: list[Slot]) -> Iterator[Expression]:
        start, is_pointer = start_of(cut, slot), cut.first.values[slot.value][slot.lane].value.kind == "pointer"
        signs = "u" if is_pointer else "us"
        away, toward = _DIRECTIONS[stride > 0] if stride else (["le", "ge"], ["lt", "le", "ge"])
        tests = [(sign + relation, first(slot)) for sign, relation in product(signs, away)]
        tests += [] if is_pointer else [("sge", apply("const", 0, start.bits))]
        for limit in limits:
            node = start_of(self._cut, limit)
            if node.bits == start.bits or (isinstance(limit.value, ConstInt) and not node.data >> start.bits):
                tests += [
                    (sign + relation, apply("resize", first(limit), start.bits))
                    for sign, relation in product(signs, toward)
                ]
        if cut is not self._cut and cut.next and not stride:
            ones = cell_at(slot, cut.next.values).value.most | start.most
            masks = ((1 << each.bit_length()) - 1 for each in (ones, _flags_set(cut.loop, slot.value) | start.most))
            tests += [("ule", apply("const", mask, start.bits)) for mask in dict.fromkeys(masks)]
        for predicate, limit_value in tests:
            yield (bound := apply("compare", predicate, now(slot), limit_value))
            # A counter may start beyond its limit, but does not run past it.
            is_toward = stride and predicate[1:] == toward[-1] and limit_value != first(slot)
            if is_toward and self._guesses.detail(self._loop) is Detail.ALL:
                yield apply("any", apply("eq", now(slot), first(slot)), bound)
        if is_pointer:
            yield apply("inside", slot)
