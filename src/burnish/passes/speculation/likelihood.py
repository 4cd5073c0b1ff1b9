"""What speculation is told is likely: by the profile where it has seen the value, and by fuzzy analysis elsewhere.

Every file of a build comes here, so an analysis is imported only if a cheap look shows that it may find something.
"""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from burnish.analysis.block_frequency import Frequencies
from burnish.analysis.branch_probability import arms
from burnish.analysis.callgraph import CallGraph
from burnish.analysis.specialisation_candidates import Candidate, CandidateUse, specialisation_candidates
from burnish.ir.cfg import CFG, Loop
from burnish.ir.graph import postorder
from burnish.ir.model import BINARY, Argument, Function, Instruction
from burnish.ir.module import Module
from burnish.ir.values import CASTS, Constant, ConstInt, Symbol, Value
from burnish.options import Options
from burnish.semantics.operations import intrinsic_name

if TYPE_CHECKING:
    from burnish.analysis.fuzzy.constants import FuzzyConstants
    from burnish.analysis.fuzzy.learned import Evidence
    from burnish.analysis.fuzzy.local_predicates import LocalPredicates
    from burnish.analysis.pointers.overlap import Overlap

#: An even chance is what the branch heuristics say when they know nothing, so an estimate must be better than a count.
_LEAST_COUNTED, _LEAST_ESTIMATED = 0.5, 0.7
#: No larger count or size is worth knowing.
_SMALL = 64
_ARITHMETIC = BINARY | CASTS | {"getelementptr"}


class LikelyValue(NamedTuple):
    value: Value
    constant: Constant
    probability: float


class _ModuleFacts:
    """Shared by the module's functions. Passes replace functions meanwhile, which leaves estimates good enough."""

    def __init__(self, module: Module, is_profiled: bool) -> None:
        self.calls, self._is_profiled = CallGraph([module]), is_profiled

    @cached_property
    def constants(self) -> "FuzzyConstants":
        from burnish.analysis.fuzzy.constants import FuzzyConstants

        return FuzzyConstants(
            self.calls, seen=(lambda each: _evidence(each).constants()) if self._is_profiled else None
        )

    @cached_property
    def overlap(self) -> "Overlap":
        from burnish.analysis.pointers.overlap import Overlap

        return Overlap(self.calls.modules[0])


_module_facts = lru_cache(maxsize=2)(_ModuleFacts)


def _evidence(function: Function) -> "Evidence":
    from burnish.analysis.fuzzy.learned import Evidence

    return Evidence(function)


class Likelihood:
    def __init__(self, cfg: CFG, options: Options) -> None:
        self.cfg = cfg
        self.is_profiled = options.profile_use is not None
        self._module = _module_facts(cfg.function.module, self.is_profiled)
        self._changes: dict[Loop, LocalPredicates] = {}

    @cached_property
    def frequencies(self) -> Frequencies:
        return Frequencies(self.cfg)

    @cached_property
    def specialisation_candidates(self) -> list[Candidate]:
        return specialisation_candidates(self.cfg)

    def guesses(self) -> Iterator[LikelyValue]:
        """Of the candidates and what they are computed from, those that have one value more often than not."""
        least = _LEAST_COUNTED if self.is_profiled else _LEAST_ESTIMATED
        for value in self._candidates():
            for constant, degree in self._module.constants.likely(value).items():
                if degree >= least and isinstance(constant, ConstInt | Symbol):
                    yield LikelyValue(value, constant, degree)

    def _candidates(self) -> list[Value]:
        values = postorder((candidate.value for candidate in self.specialisation_candidates), self.computed_from)
        if self.is_profiled:
            return values
        # How a function's own branches set a count or a size is too rough a guess, unless the programmer says.
        firm = (
            candidate.value
            for candidate in self.specialisation_candidates
            if candidate.role not in (CandidateUse.BOUND, CandidateUse.SIZE)
        )
        open_ = {*postorder(firm, self.computed_from), *self._stated}
        return [value for value in values if self._is_hinted(value, value in open_)]

    def computed_from(self, value: Value) -> list[Value]:
        """The operands of arithmetic, and where a loop's variable starts."""
        if not isinstance(value, Instruction):
            return []
        operands: list[Value] = []
        if value.opcode in _ARITHMETIC or intrinsic_name(value):
            operands = value.operands
        elif loop := self._carrier(value):
            operands = [
                start for start, source in zip(value.operands, value.targets, strict=True) if source not in loop
            ]
        return [operand for operand in operands if not isinstance(operand, Constant)]

    def _carrier(self, value: Value) -> Loop | None:
        if not isinstance(value, Instruction) or value.opcode != "phi":
            return None
        loop = self.cfg.loop_of.get(value.block)
        return loop if loop and loop.header is value.block else None

    def _is_hinted(self, value: Value, is_open: bool) -> bool:
        """Whether it may be a copy of a useful constant, or the programmer has said what to expect of it."""
        if not is_open and not isinstance(value, Argument):
            return False
        return value in self._stated or any(
            _is_nonzero(source) and (is_open or (isinstance(source, ConstInt) and abs(source.signed) <= _SMALL))
            for source in postorder([value], self._copied_from)
        )

    def _copied_from(self, value: Value) -> list[Value]:
        if isinstance(value, Argument):
            return self._module.calls.passed(value)
        is_near = isinstance(value, Instruction) and (value.opcode == "select" or value.block in self.cfg.rank)
        return arms(value) if is_near and not self._carrier(value) else []

    @cached_property
    def _stated(self) -> set[Value]:
        """What `__builtin_expect` tests for equality, and the choices that it makes. No other weights are there."""
        stated: set[Value] = set()
        for item in (item for block in self.cfg.order for item in block.instructions if "prof" in item.metadata):
            test = item.operands[0]
            if item.opcode in ("select", "switch"):
                stated.add(item if item.opcode == "select" else test)
            if isinstance(test, Instruction) and test.predicate in ("eq", "ne") and _is_nonzero(test.operands[1]):
                stated.add(test.operands[0])
        return stated

    def apart(self, pairs: Iterable[tuple[Value, Value]]) -> float:
        """The probability that no two pointers of a pair lead into the same memory."""
        overlap = self._module.overlap
        return math.prod(1 - overlap.chance(self.cfg.function, first, second) for first, second in pairs)

    def stays(self, instruction: Instruction, loop: Loop) -> float:
        """The probability that the instruction's operands are what they were when it last ran in the loop."""
        from burnish.analysis.fuzzy.local_predicates import LocalPredicates

        if loop not in self._changes:
            self._changes[loop] = LocalPredicates(self.frequencies, loop)
        return self._changes[loop].repeats(instruction, self._seen.stays if self.is_profiled else lambda _: None)

    @cached_property
    def _seen(self) -> "Evidence":
        return _evidence(self.cfg.function)


def _is_nonzero(value: Value) -> bool:
    return isinstance(value, Symbol) or (isinstance(value, ConstInt) and value.value != 0)
