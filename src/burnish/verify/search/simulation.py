"""The search for a simulation: offers the kernel one certificate after another, until one passes or none is left."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from burnish.analysis.induction import trip_bound
from burnish.ir.cfg import CFG, Loop
from burnish.ir.model import Block, Instruction, instruction_count
from burnish.ir.values import Undef, Value
from burnish.smt.bdd import Cond
from burnish.smt.cegis import SkolemTerms
from burnish.smt.solver import Term
from burnish.verify.edits import aligned
from burnish.verify.kernel.certificate import Certificate, Clause, Definition, Expression, Lockstep, Ranking, Treatment
from burnish.verify.kernel.check import Checker, Refinement
from burnish.verify.kernel.facts import Effort
from burnish.verify.kernel.induction import Cut, cell_at
from burnish.verify.kernel.memory import Chunk, Memory, Place
from burnish.verify.kernel.quantified import Formula
from burnish.verify.kernel.run import Access, Context, Obligation, Rejected, Run, State
from burnish.verify.kernel.terms.nodes import Node
from burnish.verify.search import counters
from burnish.verify.search.coupling import Coupling, own_definitions
from burnish.verify.search.houdini import Bounds, Detail, Guesses, Pruned, key_of
from burnish.verify.search.loop_alignment import Plan, phis_behind, plans
from burnish.verify.search.matching import Matcher
from burnish.verify.search.reductions import split_reductions
from burnish.verify.search.samples import Samples
from burnish.verify.search.scope_names import scope_extents
from burnish.verify.search.selections import keeping_phis
from burnish.verify.search.skolem import skolem_terms
from burnish.verify.search.stretches import prove_hulls
from burnish.verify.search.undef_flow import UndefFlow, shape_of

#: In a function of more instructions or loops than this, bounds on counters are guessed only once they are missed.
_SMALL = 150
_FEW_LOOPS = 3
_FOLDED_TO_ZERO = ("and", "mul", "shl", "lshr", "ashr", "zext", "sext")


class Guessed(Certificate):
    """A certificate whose parts are guessed as the kernel asks for them."""

    def __init__(self, context: Context, plan: Plan) -> None:
        self._context, self._plan, self._samples = context, plan, Samples(context.undef)
        target = context.target
        is_small = instruction_count(target.function.blocks) <= _SMALL and len(target.cfg.loops) <= _FEW_LOOPS
        is_vectorised = any(item.type is not item.type.scalar for item in target.function.instructions())
        self.guesses = Guesses(Detail.COUNTERS if is_small and not is_vectorised else Detail.NONE)
        sides = [side for side in (context.source, target) if side.cfg.loops]
        self._flows = {side.function: UndefFlow(side.function, context.undef_inputs) for side in sides}
        phis = (phi for loop in target.cfg.loops for phi in keeping_phis(loop).values())
        #: They are taken not to be undef, since the source most likely needs what selects them to be well defined.
        self._selected_lanes = {phi for phi in phis if phi.type is not phi.type.scalar}
        self._shapes = {shape_of(item) for item in target.function.instructions()}
        self._kept = {item.name: item for item in target.function.instructions() if not item.name.isdigit()}
        #: The terms that the source could have gone by, and those that it is to go by.
        self._other_spellings: set[Node] = set()
        self._needed_spellings: set[Node] = set()
        self._opcodes_on_undef = {
            item.opcode for item in target.function.instructions() for each in item.operands if isinstance(each, Undef)
        }

    def begin(self, run: Run) -> None:
        self.run, self._matcher, self._widened = run, Matcher(run, self._samples), counters.WidenedCounters(run)
        self.guesses.leaves, self.guesses.likely, self.guesses.deep = {}, set(), []
        #: For each latch of the target, where the source goes round its loop.
        self._going_round: dict[Block, Cond] = {}
        #: The latches whose tests the source does not have, since another loop takes over from theirs.
        self._leaving_early: set[Block] = set()

    def review(self, obligations: Sequence[Obligation]) -> None:
        self.guesses.prune(self.run, obligations)

    def is_worth_all_effort(self, obligation: Obligation) -> bool:
        """Where two loops seem not to run together, another alignment is likelier to help than more effort."""
        is_vectorised = obligation.loop is not None and self._plan.has_remainder(obligation.loop)
        return self._plan.is_patient or is_vectorised or not obligation.is_structural

    def scope_extents(self) -> Mapping[str, tuple[Value, Value]]:
        return scope_extents(self._context.target.function)

    def treatment(self, loop: Loop) -> Treatment:
        return self._plan.treatment(loop)

    def partners(self, source: Loop) -> Sequence[Lockstep]:
        return self._plan.partners(source)

    def _cfg_of(self, loop: Loop) -> CFG:
        source = self._context.source
        return source.cfg if loop.header.function is source.function else self._context.target.cfg

    def max_count(self, loop: Loop, factor: int) -> int | None:
        bound = trip_bound(self._cfg_of(loop), loop)
        keys = [step.target for step in self._plan.partners(loop)] or [loop]
        return (bound - 1) // factor if bound and all(self.guesses.stands(key, "max count") for key in keys) else None

    def may_be_undef(self, variable: Instruction) -> bool:
        refuted = (each for guesses in self.guesses.refuted.values() for each in guesses)
        is_reached = variable in self._flows[variable.block.function] and variable not in self._selected_lanes
        return is_reached or any(each is variable for each in refuted)

    def stores_undef(self, loop: Loop) -> bool:
        is_refuted = any("stores no undef" in each for each in self.guesses.refuted.values())
        return is_refuted or self._flows[loop.header.function].is_stored_in(loop)

    def definitions(self, cut: Cut) -> Iterable[Definition]:
        if cut.partner is None:
            return list(own_definitions(self.guesses, cut))
        if following := cut.partner.next:
            self._going_round |= dict.fromkeys(cut.loop.latches, following.state.guard)
            self._leaving_early.update(cut.loop.latches if self._plan.has_remainder(cut.loop) else ())
            ends = counters.strides(cut.partner) if cut.step and cut.step.looks_ahead else ()
            self._matcher.finals = [cell_at(slot, following.values).value for slot in ends]
            if self._plan.has_remainder(cut.loop):
                self._matcher.finals += counters.following_values(cut)
            self._matcher.totals += [cell_at(each.total, following.values).value for each in split_reductions(cut)]
        return list(Coupling(self.guesses, self._samples, cut).definitions())

    def clauses(self, cut: Cut) -> Iterable[Clause]:
        return Bounds(self.guesses, self._widened, cut).holding_on_entry()

    def begin_step(self, cut: Cut, guard: Cond, midway: Cond) -> None:
        prove_hulls(cut, guard, midway, self._plan.has_remainder(cut.loop))

    def rankings(self, cut: Cut) -> Iterable[Ranking]:
        return counters.rankings(cut)

    def final_counts(self, cut: Cut) -> Iterable[Expression]:
        return counters.final_counts(cut)

    def fills(self, cut: Cut) -> tuple[Instruction, bool] | None:
        stores = [item for item in cut.loop.instructions() if item.opcode == "store"]
        if len(stores) != 1 or not self.guesses.stands(key_of(cut), "sweep"):
            return None
        movers = phis_behind(cut.loop, stores[0].operands[1])
        strides = [stride for slot, stride in counters.strides(cut).items() if slot.value in movers]
        return (stores[0], strides[0] < 0) if strides else None

    def rereads(self, instruction: Instruction) -> bool:
        """If the target has kept it, or has an instruction like it."""
        return shape_of(instruction) in self._shapes

    def zeroes_undef(self, instruction: Instruction) -> bool:
        """As an optimiser folds these, unless the target still has one."""
        return instruction.opcode in _FOLDED_TO_ZERO and instruction.opcode not in self._opcodes_on_undef

    def resolves_undef(self, phi: Instruction) -> bool:
        twin = self._kept.get(phi.name)
        return "phi" not in self._opcodes_on_undef or (
            twin is not None and not any(isinstance(each, Undef) for each in twin.operands)
        )

    def offer(self, guard: Cond, value: Node | None) -> None:
        self._matcher.offer(guard, value)

    def spelling(self, options: Sequence[Node], is_source: bool) -> int:
        """The source takes the first, unless an earlier run has shown that the target needs another."""
        self._other_spellings.update(options[1:] if is_source else ())
        is_wanted = self._needed_spellings.__contains__ if is_source else self._matcher.knows
        return next((at for at, each in enumerate(options) if is_wanted(each)), 0)

    def equal_summand(self, guard: Cond, term: Node) -> Node:
        return self._widened.in_counts(guard, term)

    def equal_value(self, guard: Cond, value: Node) -> Node:
        found = self._matcher.value(guard, value)
        if found in self._other_spellings and found not in self._needed_spellings and not self._matcher.knows(found):
            self._needed_spellings.add(found)
            raise Pruned
        return found

    def equal_well_defined(self, guard: Cond, value: Node) -> Iterable[Node]:
        return self._matcher.well_defined(guard, value)

    def equal_incoming(self, guard: Cond, value: Node) -> Node:
        return self._matcher.final_value(guard, value)

    def equal_test(self, guard: Cond, test: Cond, block: Block) -> Cond:
        if block in self._leaving_early:
            return test
        return self._matcher.conditions.branch(guard, test, self._going_round.get(block))

    def equal_source_test(self, guard: Cond, test: Cond, branch: Instruction) -> Cond:
        """An edit of C may drop a test because it always goes one way."""
        is_dropped = self._context.assumptions.from_c and branch in self._dropped_branches
        if is_dropped and self.run.facts.proves(guard, test, Effort.SEARCH):
            return self._context.terms.true
        if is_dropped and self.run.facts.proves(guard, ~test, Effort.SEARCH):
            return self._context.terms.false
        return test

    @cached_property
    def _dropped_branches(self) -> set[Instruction]:
        sides = self._context.source.function, self._context.target.function
        old, new = ({each for each in side.having(("br",)) if each.operands} for side in sides)
        return old - aligned(*sides).mates.keys() if len(old) > len(new) else set()

    def equal_place(self, guard: Cond, place: Place, writes: bool) -> Place:
        return self._matcher.place(guard, place, writes)

    def refined_access(self, state: State, place: Place, writes: bool, chunk: Chunk) -> Access | None:
        return self._matcher.access(state, place, writes, chunk)

    def refined_memory(self, state: State, address: Node, writes: bool) -> Memory | None:
        return self._matcher.memory(state, address, writes)


class ReadingOnce(Guessed):
    """The source reads each undef just once, as it must where the target has taken out a common factor."""

    def rereads(self, instruction: Instruction) -> bool:
        return False


class Quantified(Certificate):
    """Leaves the source's choices to the solver. Loops are unrolled as `unrolling` says."""

    quantifies = True

    def __init__(self, unrolling: Treatment, work: int | None = None, around_calls: bool = False) -> None:
        self._unrolling, self.quantifier_work, self.chooses_around_calls = unrolling, work, around_calls

    def treatment(self, loop: Loop) -> Treatment:
        return self._unrolling

    def skolem_terms(self, formula: Formula) -> tuple[list[SkolemTerms], Mapping[Term, Sequence[Term]]]:
        return skolem_terms(formula)


def _precedes(failed: Instruction | None, loop: Loop, context: Context) -> bool:
    """Whether the target fails before it gets to the loop that is blamed, which is then only the source's last."""
    rank = context.target.cfg.rank
    return failed is not None and rank.get(failed.block, len(rank)) < rank.get(loop.header, 0)


def find_simulation(checker: Checker) -> Refinement:
    """Raises the Rejected of the likeliest certificate if none passes."""
    context, failures = checker.context, []
    for plan in plans(context.source.cfg, context.target.cfg):
        try:
            return follow(checker, plan)
        except Rejected as failure:
            failures.append(failure)
    if failures[0].obligation.is_structural:
        plan = next(plans(context.source.cfg, context.target.cfg))
        plan.be_patient()
        return follow(checker, plan)
    raise failures[0]


def follow(checker: Checker, plan: Plan, kind: type[Guessed] = Guessed) -> Refinement:
    """On a failure, guess more bounds, or else treat the loop that is to blame in its next way."""
    certificate, first = kind(checker.context, plan), None
    guesses = certificate.guesses
    while True:
        try:
            return checker.check(certificate)
        except Pruned:
            continue
        except Rejected as failure:
            obligation = failure.obligation
            if checker.obstacle:
                raise
            if guesses.deepen(obligation.leaves):
                continue
            first = first or failure
        if obligation.loop is None or not _revise(plan, obligation.loop, obligation, checker.context):
            raise first
        guesses.refuted.clear()
        del guesses.details[obligation.loop]


def _revise(plan: Plan, loop: Loop, failed: Obligation, context: Context) -> bool:
    """False if nothing is left to try."""
    if not failed.is_structural:
        plan.keep_peeling(loop)
        if plan.look_ahead():
            return True
    return not _precedes(failed.at, loop, context) and plan.advance(loop)
