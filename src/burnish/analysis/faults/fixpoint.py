"""The fixpoint engine, for any domain, by symbolic abstraction (Reps, Sagiv and Yorsh).

A transition is a formula. Its transformer asks the solver for a state that the transition reaches and the target's
element lacks, joins that in, and repeats until there is none. So it is the best that the domain allows.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from burnish.analysis.faults.lattice import Domain, E, ProductState
from burnish.analysis.faults.simplifier import CachedSolver
from burnish.semantics.concrete import Word
from burnish.smt.solver import Term


@dataclass(frozen=True)
class NodeState:
    """A state at a node."""

    node: Hashable
    state: ProductState[Term]


@dataclass(frozen=True)
class Transition:
    #: None for a transition that starts a run.
    source: NodeState | None
    #: When the transition is taken; it relates the two states.
    formula: Term
    #: None for a transition that must prove impossible.
    target: NodeState | None


def least_fixpoint(
    solver: CachedSolver, domain: Domain[E], transitions: Sequence[Transition]
) -> dict[Hashable, E] | None:
    """For each node that is reached, an element that holds its states. None if a transition may have no target."""
    elements: dict[Hashable, E] = {}
    # Those that end the search come first, and then the others in the caller's order.
    ordered = sorted(transitions, key=lambda transition: transition.target is not None)
    pending = {index for index, transition in enumerate(ordered) if transition.source is None}
    while pending:
        transition = ordered[min(pending)]
        question = [transition.formula, holds(solver, domain, elements, transition.source)]
        if transition.target:
            question.append(solver.alg.not_(holds(solver, domain, elements, transition.target)))
        if not solver.is_possible(*question):
            pending.remove(min(pending))
            continue
        if transition.target is None:
            return None
        node = transition.target.node
        old = elements.get(node, domain.bottom)
        elements[node] = domain.widen(old, domain.join(old, domain.of(_model(solver, transition.target.state))))
        pending.update(index for index, other in enumerate(ordered) if other.source and other.source.node == node)
    return elements


def holds(solver: CachedSolver, domain: Domain[E], elements: dict[Hashable, E], point: NodeState | None) -> Term:
    """The condition that the element of a point's node holds its state."""
    if point is None:
        return solver.alg.true
    return domain.contains(solver.alg, elements.get(point.node, domain.bottom), point.state)


def _model(solver: CachedSolver, state: ProductState[Term]) -> ProductState[Word]:
    def word(term: Term) -> Word:
        return Word(solver.value(term), solver.alg.bits(term))

    golden, faulty = tuple(map(word, state.golden)), tuple(map(word, state.faulty))
    return ProductState(golden, faulty, word(state.flips), word(state.error))
