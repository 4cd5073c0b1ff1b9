"""The golden run, cut at every loop header into segments, with what holds of its values at each cut."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from burnish.analysis.faults import outputs
from burnish.analysis.faults.context import SharedContext, Values, Words
from burnish.analysis.faults.execution import SymbolicExecution
from burnish.analysis.faults.fixpoint import NodeState, Transition, holds, least_fixpoint
from burnish.analysis.faults.ks import KS, Projection
from burnish.analysis.faults.lattice import ProductState
from burnish.analysis.faults.runs import SymbolicRun
from burnish.analysis.faults.simplifier import CachedSolver
from burnish.ir.model import Argument, Block
from burnish.ir.values import Value
from burnish.smt.solver import Term

#: For each value at a header: its words, if they are the same function of the inputs on every arrival; and otherwise
#: the first of the values that always equal it, which then share their variables.
Leaders = dict[Value, Words | Value]


@dataclass
class Segment:
    start: Block
    leaders: Leaders
    values: Values
    run: SymbolicRun
    #: What may be assumed of it.
    is_defined: Term


def golden_segments(context: SharedContext) -> dict[Block, Segment]:
    """Those that a run may reach, the entry's first.

    Values are taken to be equal until some segment brings them to the header as different terms. In hardened code that
    makes all copies one term, and every check fold away.
    """
    entry = context.function.entry
    segments = {
        entry: _segment(context, entry, {value: context.argument(value) for value in context.function.arguments})
    }
    pending = {entry: None}
    while pending:
        start, _ = pending.popitem()
        for header, end in segments[start].run.arrivals.items():
            known = segments[header].leaders if header in segments else None
            leaders = _leaders(context, end.words, known)
            if leaders != known:
                segments[header] = _segment(context, header, leaders)
                pending[header] = None
    return segments


def _leaders(context: SharedContext, arriving: Values, known: Leaders | None) -> Leaders:
    firsts: dict[Hashable, Value] = {}
    leaders: Leaders = {}
    for value, words in arriving.items():
        is_fixed = known[value] == words if known else all(map(context.is_input, words))
        leaders[value] = words if is_fixed else firsts.setdefault((known[value] if known else None, words), value)
    return leaders


def _segment(context: SharedContext, start: Block, leaders: Leaders) -> Segment:
    own = {
        leader: context.unknown("golden", leader.type) if isinstance(leader, Value) else leader
        for leader in dict.fromkeys(leaders.values())
    }
    values = {value: own[leader] for value, leader in leaders.items()}
    run = SymbolicExecution(context).segment(start, values)
    return Segment(start, leaders, values, run, outputs.is_defined(context.alg, run))


def assume_congruences(context: SharedContext, segments: dict[Block, Segment]) -> None:
    """Find the affine congruences between the values at each header, and add them to what may be assumed there."""
    alg, domain, nothing = context.alg, KS(Projection.GOLDEN), context.alg.const(0, 1)

    def point(header: Block, values: Values) -> NodeState:
        one_of_each = {leader: value for value, leader in segments[header].leaders.items()}
        related = (
            value for leader, value in one_of_each.items() if isinstance(leader, Value) or isinstance(value, Argument)
        )
        words = flat(values[value] for value in related)
        return NodeState(header, ProductState(words, (), nothing, nothing))

    entry = context.function.entry
    sources = {start: None if start is entry else point(start, own.values) for start, own in segments.items()}
    transitions = []
    for start, segment in segments.items():
        for header, end in segment.run.arrivals.items():
            is_taken = alg.all(segment.is_defined, end.path.condition)
            transitions.append(Transition(sources[start], is_taken, point(header, end.words)))
    solver = CachedSolver(alg)
    elements = least_fixpoint(solver, domain, transitions)
    assert elements is not None
    assumed = {start: holds(solver, domain, elements, source) for start, source in sources.items()}
    for start, segment in segments.items():
        segment.is_defined = alg.all(segment.is_defined, assumed[start])


def flat(values: Iterable[Words]) -> Words:
    return tuple(word for words in values for word in words)
