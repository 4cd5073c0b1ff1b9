"""The record of one symbolic run, and the flips that a faulty one suffers."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from burnish.analysis.faults.context import Values, Words
from burnish.analysis.faults.memory import PriorError, SymbolicMemory
from burnish.analysis.faults.paths import Path
from burnish.analysis.faults.simplifier import Simplified
from burnish.ir.model import Block, Instruction
from burnish.ir.values import Value
from burnish.semantics.table import Lanes
from burnish.smt.solver import Term

RETURN = "return"
#: No run is unrolled so far that it reaches a site this often.
_MOMENT_BITS = 16


@dataclass
class PathState:
    """Where a run may be, with the values that it needs there."""

    path: Path
    values: dict[Value, Lanes[Term, Term]]
    #: How many external calls it has made.
    epoch: Term

    @property
    def words(self) -> Values:
        return {value: tuple(lane.value for lane in lanes) for value, lanes in self.values.items()}


@dataclass(frozen=True)
class OutputPoint:
    """An external call, a return, or the end of a segment at a loop's header. Memory is seen at each."""

    path: Path
    epoch: Term
    #: RETURN, the header, or what is called.
    kind: Hashable
    #: The length of the memory's log.
    entries: int
    #: Values whose distance counts.
    words: Words = ()
    #: Addresses and sizes, which must not differ at all.
    critical: Words = ()


@dataclass(frozen=True)
class OutputPair:
    """An output of both runs that may differ."""

    condition: Term
    golden: Term
    faulty: Term


@dataclass
class SymbolicRun:
    """Each list of terms holds conditions, any of which makes the run end in that way."""

    memory: SymbolicMemory
    observations: list[OutputPoint] = field(default_factory=list)
    blocks: set[Block] = field(default_factory=set)
    #: In hardened code, the last value of each.
    phis: dict[Instruction, Lanes[Term, Term]] = field(default_factory=dict)
    #: Where a segment ends.
    arrivals: dict[Block, PathState] = field(default_factory=dict)
    traps: list[Term] = field(default_factory=list)
    #: It goes on past the limit of unrolling.
    overruns: list[Term] = field(default_factory=list)
    #: A check of hardened code stops it.
    alarms: list[Term] = field(default_factory=list)

    # Of a faulty run, against the golden one:
    output_pairs: list[OutputPair] = field(default_factory=list)
    wrong_addresses: list[Term] = field(default_factory=list)
    wrong_calls: list[Term] = field(default_factory=list)

    def disturbed(self, alg: Simplified) -> Term:
        """Whether any output so far differs."""
        earlier = [alg.nonzero(self.memory.prior_error.error)] if self.memory.prior_error else []
        return alg.any(
            *earlier, *(alg.all(pair.condition, alg.ne(pair.golden, pair.faulty)) for pair in self.output_pairs)
        )


class Flips:
    """At most `count` flips, each of any bit in any execution of one site."""

    def __init__(self, alg: Simplified, site: Instruction, count: int, bits: int) -> None:
        self.site = site if count else None
        self._alg, self._bits = alg, bits
        self._moments = [alg.variable("moment", _MOMENT_BITS) for _ in range(count)]
        places = (alg.resize(alg.variable("bit", max((bits - 1).bit_length(), 1)), bits) for _ in range(count))
        self._masks = [alg.shl(alg.const(1, bits), place) for place in places]
        self._executions = 0

    def next_mask(self) -> Term:
        """The bits that flip in the site's next execution."""
        alg = self._alg
        mask = none = alg.const(0, self._bits)
        for moment, bit in zip(self._moments, self._masks, strict=True):
            mask = alg.xor(mask, alg.ite(alg.equals(moment, self._executions), bit, none))
        self._executions += 1
        alg.ranges.update(dict.fromkeys(self._moments, self._executions + 1))
        return mask

    def spent(self, before: Term) -> Term:
        """`before`, plus the flips that the executions so far may have had."""
        alg = self._alg
        for moment in self._moments:
            has_come = alg.ult(moment, alg.like(moment, self._executions))
            before = alg.add(before, alg.resize(alg.from_condition(has_come), alg.bits(before)))
        return before


@dataclass(frozen=True)
class Faults:
    """What makes a run a faulty one."""

    golden: SymbolicRun
    flips: Flips
    prior_error: PriorError | None = None
