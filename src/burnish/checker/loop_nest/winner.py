"""Checks a group of a running minimum or maximum: it finds the winner in vectors, and runs that iteration alone.

    probe:    keys = freeze <the key in each lane>;  if none beats the best so far, go to idle
    idle:     only the induction variables move on
    screen:   if any key is a NaN, the source's loop takes over
    shortcut: if nothing else is recorded and the best key is not 0, then all winners have its bits, so it is the result
    end:      lane = the first, or last, at which keys == the best of them;  that lane's iteration

A key that is poison, or a best so far, makes all that the source records poison. Any outcome will then do.
"""

from collections.abc import Callable

from burnish.analysis.polyhedral.dependences import guard_of
from burnish.analysis.polyhedral.extremum import Extremum
from burnish.analysis.polyhedral.nest import LANE, Nest
from burnish.analysis.polyhedral.schedule import Schedule
from burnish.checker.loop_nest.guard import GuardReader
from burnish.checker.loop_nest.patterns import (
    matched,
    negated,
    promises_less,
    require_harmless,
    require_jump,
    start_and_step,
)
from burnish.checker.loop_nest.probe import any_of, check_probe
from burnish.checker.loop_nest.witness import Winner
from burnish.checker.side_conditions import same_operation
from burnish.checker.witness import Rejected, require
from burnish.ir.model import Block, Instruction
from burnish.ir.types import I1, I64, IntType, VectorType
from burnish.ir.values import FALSE, Value, const_int, zero


class WinnerCheck:
    def __init__(self, nest: Nest, winner: Winner, copy: Callable[[Value], Value], guard: GuardReader) -> None:
        self._nest, self._winner, self._copy, self._guard = nest, winner, copy, guard
        self._schedule = Schedule(nest, winner.lanes)
        self._copies: dict[Instruction, Instruction] = {}

    def check(self, dispatch: Block, resume: Block) -> list[Block]:
        """Gives the group's blocks, the entry first."""
        winner = self._winner
        extremum, probe = Extremum.of(self._nest), winner.probe
        if extremum is None or self._nest.loop.header.function.module.layout.big_endian:
            raise Rejected("the loop is no running minimum or maximum")
        keys, again = matched(_vote(winner.screen, resume, (*(winner.shortcut or ()), winner.end)[0]), "fcmp", 2, "uno")
        require(keys is again, "a NaN may go unnoticed")
        check_probe(self._schedule, probe, {extremum.key: matched(keys, "freeze", 1)[0]}, self._copy, self._guard)
        self._check_lane(extremum, keys)
        self._check_idle(extremum, keys)
        ends = [winner.idle, winner.end]
        if winner.shortcut:
            self._check_shortcut(extremum, keys, *winner.shortcut)
            ends.append(winner.shortcut[1])
        for phi in self._nest.loop.header.phis:
            ahead = self._copy(phi)
            assert isinstance(ahead, Instruction)
            if phi in self._nest.inductions:
                for end in ends:
                    self._require_advanced(phi, ahead.incoming(end), const_int(I64, winner.lanes))
            else:
                require(ahead.incoming(winner.idle) is ahead, "an idle group changes a variable")
                self._require_copy(phi.incoming(phi.block), ahead.incoming(winner.end))
        for end in ends:
            require_jump(end, dispatch)
        blocks = [winner.idle, winner.screen, *(winner.shortcut or ()), winner.end]
        for block in blocks:
            require_harmless(block, but=set(self._copies.values()) if block is winner.end else ())
        self._guard.require_safe_loads()
        self._guard.require_established(guard_of(self._schedule, {}), probe.block)
        return [probe.block, *blocks]

    def _check_shortcut(self, extremum: Extremum, keys: Value, test: Block, end: Block) -> None:
        branch, result = test.terminator, self._copy(extremum.best)
        require(branch.opcode == "br" and list(branch.targets) == [self._winner.end, end], "a shortcut leads astray")
        best, nought = matched(branch.operands[0], "fcmp", 2, "oeq")
        _require_best(extremum, best, keys)
        is_result = isinstance(result, Instruction) and result.incoming(end) is best and nought is zero(best.type)
        require(is_result and extremum.is_alone, "a shortcut loses the winner")

    def _check_idle(self, extremum: Extremum, keys: Value) -> None:
        """Each lane makes the source's own comparison, with the best key as it is before the group."""
        winner = self._winner
        (changes,) = matched(_vote(winner.probe.block, winner.screen, winner.idle), "freeze", 1)
        sides = matched(changes if extremum.changes_on else negated(changes), "fcmp", 2, extremum.test.predicate)
        compared, best = sides if extremum.test.operands[0] is extremum.key else reversed(sides)
        require(compared is keys and _spread(best) is self._copy(extremum.best), "a lane that counts may be skipped")

    def _check_lane(self, extremum: Extremum, keys: Value) -> None:
        """Element 0 of a vector is the lowest bit of the integer that it is cast to."""
        count, lane = self._winner.lanes, self._winner.lane
        require(lane.type is I64, "the winner is found wrongly")
        if extremum.takes_last:
            last, lane = matched(lane, "sub", 2)
            require(last is const_int(I64, count - 1), "the winner is found wrongly")
        place = lane if count == I64.bits else matched(lane, "zext", 1)[0]
        bits, zero_is_poison = matched(place, "ctlz" if extremum.takes_last else "cttz", 2)
        (mask,) = matched(bits, "bitcast", 1)
        is_whole = bits.type is IntType(count) and mask.type is VectorType(count, I1) and zero_is_poison is FALSE
        compared, everywhere = matched(mask, "fcmp", 2, "oeq")
        _require_best(extremum, _spread(everywhere), keys)
        require(is_whole and compared is keys, "the winner is found wrongly")

    def _require_advanced(self, phi: Instruction, target: Value, steps: Value) -> None:
        """The target is the first lane's value of an induction variable, plus so many steps."""
        start, step = start_and_step(phi.type, target, steps)
        is_right = self._guard.polynomial(step) == self._nest.inductions[phi].coefficient(LANE)
        require(start is self._copy(phi) and is_right, "an induction variable has the wrong step")

    def _require_copy(self, source: Value, target: Value) -> None:
        if isinstance(source, Instruction) and source in self._nest.inductions:
            self._require_advanced(source, target, self._winner.lane)
        elif not isinstance(source, Instruction) or not self._nest.loop.defines(source) or source.opcode == "phi":
            require(target is self._copy(source), "the winner has the wrong operand")
        elif source in self._copies:
            require(target is self._copies[source], "the winner has the wrong operand")
        else:
            if not isinstance(target, Instruction) or not same_operation(source, target):
                raise Rejected("the winner computes with another operation")
            require(promises_less(source, target), "an instruction changed")
            self._copies[source] = target
            for own, other in zip(source.operands, target.operands, strict=True):
                self._require_copy(own, other)


def _require_best(extremum: Extremum, best: Value, keys: Value) -> None:
    (reduced,) = matched(best, "vector.reduce." + ("fmax" if extremum.is_maximum else "fmin"), 1, flags=["nnan"])
    require(reduced is keys, "the winner is found wrongly")


def _vote(block: Block, if_any: Block, otherwise: Block) -> Value:
    """The vector on whose elements the block branches."""
    branch = block.terminator
    require(branch.opcode == "br" and list(branch.targets) == [if_any, otherwise], "a branch has the wrong target")
    return any_of(branch.operands[0])


def _spread(vector: Value) -> Value:
    """The scalar that every element is."""
    first, _, places = matched(vector, "shufflevector", 3)
    _, scalar, at = matched(first, "insertelement", 3)
    require(places is zero(places.type) and at is const_int(I64, 0), "a vector does not repeat one value")
    return scalar
