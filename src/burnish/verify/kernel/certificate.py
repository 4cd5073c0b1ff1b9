"""The certificate: all that the kernel takes from the search. It checks every part, so a wrong one loses the proof.

Terms exist only during a run, so the kernel asks for each part when it needs it. `Certificate` itself gives the
trivial answers, which suffice for a pair without loops whose terms the solver can compare whole.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from burnish.ir.cfg import Loop
from burnish.ir.model import Block, Function, Instruction
from burnish.ir.values import Value
from burnish.smt.cegis import SkolemTerms
from burnish.smt.solver import Term

if TYPE_CHECKING:
    from burnish.smt.bdd import Cond
    from burnish.verify.kernel.facts import Effort, Question
    from burnish.verify.kernel.frames import Local
    from burnish.verify.kernel.induction import Cut
    from burnish.verify.kernel.memory import Chunk, Memory, Place
    from burnish.verify.kernel.quantified import Formula
    from burnish.verify.kernel.queries import Seen
    from burnish.verify.kernel.run import Access, Obligation, Run, State
    from burnish.verify.kernel.terms.nodes import Node


@dataclass(frozen=True)
class Lockstep:
    """Each time the target is at `target_cut`, the source is at `cut`."""

    source: Loop
    target: Loop
    cut: Block
    target_cut: Block
    #: The source's iterations for each of the target's.
    factor: int = 1
    #: The source's iterations before the target enters its loop.
    peeled: int = 0
    #: Whether invariants may speak of what the source is about to compute, as the target may have done already.
    looks_ahead: bool = False
    #: Whether the source first runs its loop to the end by itself, to learn what it takes for that to be defined.
    foresees_end: bool = False


@dataclass(frozen=True)
class Unrolled:
    """A loop is run until it is left, which must be within so many iterations."""

    iterations: int
    #: Whether to ask after each if it has been left.
    may_end_early: bool = True
    #: Longer runs are left out, so the result is only bounded.
    truncates: bool = False


@dataclass(frozen=True)
class Stuttering:
    """A loop that the other side sits out. It is shown to end, and then stands for its last iteration."""

    cut: Block


Treatment = Lockstep | Unrolled | Stuttering


class Slot(NamedTuple):
    """One number within a value: a lane, or a pointer's object or address."""

    value: Value
    lane: int = 0
    is_object: bool = False


class Expression(NamedTuple):
    """A term or a predicate over the state at a cut point. `induction.Cut.evaluate` lists the operators."""

    operator: str
    operands: tuple[Any, ...] = ()


class Definition(NamedTuple):
    """An invariant that gives a loop variable's value, where that is not poison."""

    slot: Slot
    value: Expression
    #: For the target: it is poison only if a variable in `value` is.
    bounds_poison: bool = False


class NotPoison(NamedTuple):
    slot: Slot
    #: It may be poison where this one is.
    unless: Slot | None = None


#: An invariant. A predicate need not hold where a variable in it is poison.
Clause = Expression | NotPoison


class Ranking(NamedTuple):
    """A ranking function: after each iteration it stands in this strict order, such as `ult`, to what it was before."""

    value: Expression
    order: str


class Views(Protocol):
    """Chooses what the solver is shown of the term graph. Whatever it is shown, "unsatisfiable" holds."""

    def try_to_refute(self, question: Question, focus: Node, effort: Effort) -> None:
        """By `question.ask`."""

    def of_claims(self, question: Question, claims: Sequence[Cond]) -> Seen:
        """One view, in which to sift many claims."""


class Certificate:
    #: Whether the source's nondeterminism is left to an exists-forall query, instead of copying the target's choices.
    quantifies = False
    #: The solver's work on each step of that query.
    quantifier_work: int | None = None
    #: Whether that query chooses for the source in spite of calls. No undefined behaviour may then depend on a choice.
    chooses_around_calls = False
    #: Whether the source's library calls that are expanded do what LLVM folds them to, where the standard allows more.
    folds_as_llvm = False
    #: Only that of the certificate which lays the pair out is used.
    views: Views

    def inlines(self, callee: Function) -> bool:
        """Callees that have changed are inlined in any case."""
        return False

    def expands(self, library_function: str) -> bool:
        """Whether to expand its calls, on both sides, where their arguments allow."""
        return False

    def scope_in_source(self, scope: str) -> str:
        """The source's name for one of the target's alias scopes."""
        return scope

    def scope_extents(self) -> Mapping[str, tuple[Value, Value]]:
        """For the target's scopes that stand for a run-time check: the pointers between which their accesses lie."""
        return {}

    def elides(self, allocation: Instruction) -> bool:
        """Whether the target does without this allocation of the source."""
        return False

    def pair_objects(self, source: Sequence[Local], target: Sequence[Local]) -> Iterable[tuple[Local, Local]]:
        """The stack objects that lie at the same address on both sides."""
        return ()

    def begin(self, run: Run) -> None:
        """A run starts. The certificate may read it and ask its facts for proofs, and must not change it."""

    def review(self, obligations: Sequence[Obligation]) -> None:
        """These are about to be proved. The search may raise an exception here, to start again with other guesses."""

    def is_worth_all_effort(self, obligation: Obligation) -> bool:
        """If not, it gets only the solver's cheaper tiers."""
        return True

    # Cut points and invariants.

    def treatment(self, loop: Loop) -> Treatment:
        return Unrolled(0)

    def partners(self, source: Loop) -> Sequence[Lockstep]:
        return ()

    def max_count(self, loop: Loop, factor: int) -> int | None:
        """An upper bound on how often the cut point is reached again."""
        return None

    def may_be_undef(self, variable: Instruction) -> bool:
        return True

    def stores_undef(self, loop: Loop) -> bool:
        return True

    def definitions(self, cut: Cut) -> Iterable[Definition]:
        return ()

    def clauses(self, cut: Cut) -> Iterable[Clause]:
        return ()

    def begin_step(self, cut: Cut, guard: Cond, midway: Cond) -> None:
        """The target is to catch up with several iterations of the source, which starts the last under `midway`."""

    def rankings(self, cut: Cut) -> Iterable[Ranking]:
        return ()

    def final_counts(self, cut: Cut) -> Iterable[Expression]:
        """What the count of iterations may be when the loop is left."""
        return ()

    def fills(self, cut: Cut) -> tuple[Instruction, bool] | None:
        """The store by which the loop fills or copies an array, and whether it does so downward."""
        return None

    # Skolem terms for the source's undef.

    def rereads(self, instruction: Instruction) -> bool:
        """Whether operands that share an undef read it separately. Otherwise they read the same."""
        return False

    def zeroes_undef(self, instruction: Instruction) -> bool:
        """Whether an operand that is the constant `undef` is read as zero."""
        return False

    def resolves_undef(self, phi: Instruction) -> bool:
        """Whether an incoming undef takes the value of another operand."""
        return False

    def fixes_undef(self, value: Node) -> bool:
        """Whether the target's `freeze` of this gives any one value. Otherwise it stands for the whole set."""
        return False

    def skolem_terms(self, formula: Formula) -> tuple[list[SkolemTerms], Mapping[Term, Sequence[Term]]]:
        """For the exists-forall query: terms for all the source's choices, and the candidates for each."""
        return [SkolemTerms({each.term: formula.alg.like(each.term, 0) for each in formula.variables})], {}

    # Lemmas. The source's terms are offered first; then each of the target's may be exchanged for an equal one.

    def offer(self, guard: Cond, value: Node | None) -> None:
        """The source gets here, and perhaps computes this value."""

    def spelling(self, options: Sequence[Node], is_source: bool) -> int:
        """Which of some equal terms to go by."""
        return 0

    def equal_summand(self, guard: Cond, term: Node) -> Node:
        """For a part of a widened integer, on either side."""
        return term

    def equal_value(self, guard: Cond, value: Node) -> Node:
        return value

    def equal_well_defined(self, guard: Cond, value: Node) -> Iterable[Node]:
        """Terms that the source needs to be well defined, and that may equal this one."""
        return ()

    def equal_incoming(self, guard: Cond, value: Node) -> Node:
        return value

    def equal_test(self, guard: Cond, test: Cond, block: Block) -> Cond:
        return test

    def equal_source_test(self, guard: Cond, test: Cond, branch: Instruction) -> Cond:
        """As `equal_test` is for the target."""
        return test

    def equal_place(self, guard: Cond, place: Place, writes: bool) -> Place:
        return place

    def refined_access(self, state: State, place: Place, writes: bool, chunk: Chunk) -> Access | None:
        """An access of the source whose bytes the target's refine, wherever the source makes it."""
        return None

    def refined_memory(self, state: State, address: Node, writes: bool) -> Memory | None:
        """A memory of the source that the target's refines."""
        return None
