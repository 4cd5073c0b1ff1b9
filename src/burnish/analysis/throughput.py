"""The cycles that optimised code takes on an out-of-order processor, by the two bounds of modulo scheduling (Rau).

A loop takes as long as the processor needs to issue its instructions, or as the longest chain of latencies that runs
from each iteration into the next, whichever is more. The numbers are those of a recent six-wide core, and serve only
to compare two versions of one function.
"""

from burnish.analysis.block_frequency import Frequencies
from burnish.analysis.cost_model import DIVISIONS, cycles, mnemonic
from burnish.ir.cfg import Loop
from burnish.ir.model import Instruction, instruction_count
from burnish.ir.types import FloatType, VectorType
from burnish.ir.values import Constant, Value

#: The share of a cycle that an instruction takes to issue, unless it is listed.
_SIMPLE, _FLOATING = 1 / 6, 0.4
_ISSUE = {"load": 0.33, "store": 0.7, "br": 0.33, "mul": 0.6, "extractelement": 0.7, "insertelement": 0.7}
_ISSUE |= {"shufflevector": 0.6, "masked.load": 1.0, "masked.store": 4.0}
#: Where they differ from `cost_model.cycles`. Moves between vector and scalar registers are overcharged on purpose:
#: LLVM's SLP vectoriser ignores latency and puts them on recurrences, which is the usual cause of a loss.
_LATENCY = {"load": 5, "masked.load": 8, "masked.gather": 20, "extractelement": 8, "insertelement": 8}
#: On scalars, these mostly become part of an address or of another instruction.
_FOLDED = frozenset(["getelementptr", "zext", "sext", "experimental.noalias.scope.decl"])
_SIZED = frozenset(["memcpy", "memmove", "memset"])
_LIBRARY_CALL = 15.0
#: From this latency on, an instruction keeps its unit busy, for a third of that time.
_UNPIPELINED = 10
#: The instructions in flight. While a shorter run of an inner loop waits on its recurrence, the next run can start.
_WINDOW = 256
#: Iterations after which a recurrence has reached its steady pace, and those over which that is measured.
_WARM_UP, _MEASURED = 2, 2


def estimate_cycles(frequencies: Frequencies) -> float:
    """For one call of the function."""
    estimate = _Estimate(frequencies)
    outermost = (loop for loop in frequencies.cfg.loops if loop.parent is None)
    return sum(estimate.issue.values()) + sum(map(estimate.stalls, outermost))


class _Estimate:
    def __init__(self, frequencies: Frequencies) -> None:
        self._frequencies, self._cfg = frequencies, frequencies.cfg
        #: The cycles in which each block's instructions issue, over all its runs.
        self.issue = {
            block: frequencies.block[block] * sum(map(_issue_time, block.instructions)) for block in self._cfg.order
        }
        #: For each loop: by how much each iteration delays the next value of a phi, or of what an address holds.
        self._paces: dict[Loop, dict[Value, float]] = {}
        for loop in reversed(self._cfg.loops):
            self._paces[loop] = self._find_paces(loop)

    def stalls(self, loop: Loop) -> float:
        """The cycles, over all runs of the loop, in which it only waits for results."""
        recurrence = self._frequencies.block[loop.header] * max(self._paces[loop].values(), default=0.0)
        own = recurrence - sum(self.issue[block] for block in loop.blocks)
        return max(own, sum(self.stalls(child) for child in loop.children if not self._fits_window(child)))

    def _fits_window(self, loop: Loop) -> bool:
        return self._frequencies.trips(loop) * instruction_count(loop.blocks) <= _WINDOW

    def _find_paces(self, loop: Loop) -> dict[Value, float]:
        """Schedule a few iterations on a processor with units without limit."""
        ready: dict[Value, float] = {}
        stored: dict[Value, float] = {}
        latencies = {instruction: _latency(instruction) for instruction in loop.instructions()}
        history = []
        for _ in range(_WARM_UP + _MEASURED + 1):
            for block in loop.blocks:
                phis = block.phis
                ready |= {phi: self._arrival_time(phi, loop, ready) for phi in phis}
                for instruction in block.instructions[len(phis) :]:
                    ready[instruction] = _start_time(instruction, loop, ready, stored) + latencies[instruction]
            history.append({phi: ready[phi] for phi in loop.header.phis} | stored)
        return {value: (time - history[_WARM_UP][value]) / _MEASURED for value, time in history[-1].items()}

    def _arrival_time(self, phi: Instruction, loop: Loop, ready: dict[Value, float]) -> float:
        """The mean over the edges inside the loop. For an inner loop's phi, that of its last iteration."""
        inner = self._cfg.loop_of[phi.block]
        sources = [source for source in phi.targets if source in loop]
        delay = 0.0
        if inner is not loop and inner.header is phi.block:
            sources = [source for source in sources if source not in inner]
            delay = (self._frequencies.trips(inner) - 1) * self._paces[inner][phi]
        weights = {source: self._frequencies.edge(source, phi.block) for source in sources}
        total = sum(weight * ready.get(phi.incoming(source), 0.0) for source, weight in weights.items())
        return delay + total / (sum(weights.values()) or 1.0)


def _start_time(instruction: Instruction, loop: Loop, ready: dict[Value, float], stored: dict[Value, float]) -> float:
    """A store to an address that stays the same through the loop is noted in `stored`, for the next load from there."""
    start = max([ready.get(operand, 0.0) for operand in instruction.operands], default=0.0)
    if instruction.opcode == "store" and not loop.defines(instruction.operands[1]):
        stored[instruction.operands[1]] = start
    elif instruction.opcode == "load":
        start = max(start, stored.get(instruction.operands[0], 0.0))
    return start


def _lanes(instruction: Instruction) -> int:
    types = (value.type for value in (instruction, *instruction.operands))
    return next((type.count for type in types if isinstance(type, VectorType)), 1)


def _latency(instruction: Instruction) -> int:
    name = mnemonic(instruction)
    if name.startswith("vector.reduce."):
        # A shuffle and an operation for each halving, and then a move.
        return 2 * (_lanes(instruction).bit_length() - 1) + _LATENCY["extractelement"]
    if name in _FOLDED and not isinstance(instruction.type, VectorType):
        return 0
    return _LATENCY.get(name) or cycles(instruction)


def _issue_time(instruction: Instruction) -> float:
    name, latency = mnemonic(instruction), _latency(instruction)
    if not latency or (name == "br" and not instruction.operands):
        return 0.0
    if name in _SIZED:
        return 1.0 if isinstance(instruction.arguments[2], Constant) else _LIBRARY_CALL
    if name in ("masked.gather", "masked.scatter"):
        return float(_lanes(instruction))
    # The processor divides lane by lane, unless the divisor is a constant.
    if name in DIVISIONS and not isinstance(instruction.operands[1], Constant):
        return _lanes(instruction) * latency / 3
    if name.startswith("vector.reduce."):
        return float(_lanes(instruction).bit_length())
    if latency >= _UNPIPELINED:
        return latency / 3
    if name in _ISSUE:
        return _ISSUE[name]
    return _FLOATING if isinstance(instruction.type.scalar, FloatType) else latency * _SIMPLE
