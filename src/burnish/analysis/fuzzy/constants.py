"""Fuzzy constant propagation, by maximum bias: each value maps a few constants, and "other", to degrees.

    v = rare ? 4 : 3        {3: 0.9, 4: 0.1}        a join averages for each constant
    w = v / 2               {1: 0.9, 2: 0.1}        z gets the maximum over x op y = z of μ(x) AND μ(y)

With the maximum for a join, the constants of degree 1 are all that the value can be, unless "other" has degree 1.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import cache, reduce
from itertools import product

from burnish.analysis.block_frequency import Frequencies
from burnish.analysis.branch_probability import expectation, recorded_weights
from burnish.analysis.callgraph import CallGraph
from burnish.analysis.fuzzy.logic import Join, TNorm
from burnish.analysis.fuzzy.ssa_propagation import OTHER, CopyEquations, FuzzySet, Member
from burnish.analysis.induction import inductions
from burnish.ir.cfg import CFG
from burnish.ir.model import Argument, Function, Instruction
from burnish.ir.types import IntType
from burnish.ir.values import FALSE, Constant, ConstInt, Poison, Undef, Value, const_int
from burnish.semantics.concrete import fold
from burnish.semantics.operations import basic_operation_of, operands_of

_MOST_CONSTANTS = 4
#: Rarer constants count as "other", which keeps a counter from being followed value by value.
_LEAST_DEGREE = 0.07
_NONE: Mapping[Constant, float] = {}

#: For a function, what is known of its values from elsewhere, such as a profile.
Seen = Callable[[Function], Mapping[Value, Mapping[Constant, float]]]


class FuzzyConstants(CopyEquations):
    tolerance = 1e-6
    most_sweeps = 16
    most_steps = 8

    def __init__(
        self, calls: CallGraph, norm: TNorm = TNorm.MINIMUM, join: Join = Join.AVERAGE, seen: Seen | None = None
    ) -> None:
        super().__init__(calls, norm, join)
        self._seen = seen
        self._operation = cache(basic_operation_of)
        self._hints: dict[Function, Mapping[Value, Mapping[Constant, float]]] = {}

    def likely(self, value: Value) -> dict[Constant, float]:
        """The likeliest first."""
        found = ((member, degree) for member, degree in self.state(value).items() if isinstance(member, Constant))
        return dict(sorted(found, key=lambda pair: -pair[1]))

    def frequencies(self, function: Function) -> Frequencies:
        """The function's frequencies once its branches have been told what their conditions likely are."""
        cfg = self.calls.frequencies(function).cfg
        informed = Frequencies(cfg)
        for block, shares in informed.probabilities.items():
            branch, loop = block.terminator, cfg.loop_of.get(block)
            leaves = loop is not None and not all(target in loop for target in shares)
            if len(shares) < 2 or leaves or branch.opcode not in ("br", "switch") or recorded_weights(branch):
                continue
            cases = dict(zip(branch.operands[1:] or [FALSE], branch.targets[1:], strict=False))
            degrees = self.likely(branch.operands[0])
            total = max(sum(degrees.values()), 1.0)
            unknown = 1 - sum(degrees.values()) / total
            shares.update({target: share * unknown for target, share in shares.items()})
            for constant, degree in degrees.items():
                shares[cases.get(constant, branch.targets[0])] += degree / total
        return informed

    def inputs(self, node: Member) -> Mapping[Member, float]:
        return {} if self._hint(node) is not None else super().inputs(node)

    def reads(self, node: Member) -> Iterable[Member]:
        return operands_of(node) if isinstance(node, Instruction) and self._is_folded(node) else ()

    def transfer(self, node: Member, joined: FuzzySet) -> FuzzySet:
        if isinstance(node, Constant):
            # A variable that was never set is no evidence for any constant.
            return {OTHER if isinstance(node, Undef | Poison) else node: 1.0}
        if (hint := self._hint(node)) is not None:
            return dict([*hint.items(), (OTHER, max(1 - sum(hint.values()), 0.0))])
        if isinstance(node, Argument) or (isinstance(node, Instruction) and node.opcode in ("phi", "select")):
            return {}
        return self._apply(node) if isinstance(node, Instruction) and self._is_folded(node) else {OTHER: 1.0}

    def _is_folded(self, instruction: Instruction) -> bool:
        is_scalar = isinstance(instruction.type, IntType) and instruction.opcode != "select"
        return is_scalar and self._operation(instruction) is not None and self._hint(instruction) is None

    def _apply(self, instruction: Instruction) -> FuzzySet:
        operation = self._operation(instruction)
        assert operation is not None
        operands = operands_of(instruction)
        # An operand that is used twice has one value at a time.
        distinct = list(dict.fromkeys(operands))
        results: dict[Member, float] = {}
        for choice in product(*(self._trimmed(self.state(operand)).items() for operand in distinct)):
            members = (choice[distinct.index(operand)][0] for operand in operands)
            known = [member for member in members if isinstance(member, Constant)]
            folded = fold(operation, known) if len(known) == len(operands) else None
            result = folded if isinstance(folded, ConstInt) else OTHER
            results[result] = max(results.get(result, 0.0), reduce(self.logic.both, (degree for _, degree in choice)))
        return self._trimmed(results)

    def _trimmed(self, degrees: FuzzySet) -> FuzzySet:
        if degrees.get(OTHER) == 1:
            return {OTHER: 1.0}
        ranked = sorted((degree for member, degree in degrees.items() if member is not OTHER), reverse=True)
        least = max([_LEAST_DEGREE, *ranked[_MOST_CONSTANTS:]])
        kept: dict[Member, float] = {
            member: degree for member, degree in degrees.items() if member is not OTHER and degree > least
        }
        rest = [degree for member, degree in degrees.items() if member not in kept]
        return {**kept, OTHER: min(sum(rest), 1.0)} if rest else kept

    def _hint(self, node: Member) -> Mapping[Constant, float] | None:
        """Hints are about the common case, so the worst case does without."""
        if self.join is not Join.AVERAGE or not isinstance(node, Argument | Instruction):
            return None
        function = self.calls.owner(node) if isinstance(node, Argument) else node.block.function
        if function not in self._hints:
            # A counter has no likely value, and is slow to find that out.
            counters = (phi for loop in CFG.of(function).loops for phi in inductions(loop))
            seen = self._seen(function) if self._seen else {}
            self._hints[function] = {**dict.fromkeys(counters, _NONE), **_stated_constants(function), **seen}
        return self._hints[function].get(node)


def _stated_constants(function: Function) -> dict[Value, Mapping[Constant, float]]:
    """What `__builtin_expect` says of values, also once LLVM has turned it into the weights of a test."""
    stated: dict[Value, Mapping[Constant, float]] = {}
    for item in function.instructions():
        if item.site is not None and (expected := expectation(item)):
            bits, odds = expected
            stated[item] = {const_int(item.type, bits): odds / (1 + odds)}
        elif "prof" in item.metadata and (tested := _tested_constant(item)):
            stated[tested[0]] = tested[1]
    return stated


def _tested_constant(choice: Instruction) -> tuple[Value, Mapping[Constant, float]] | None:
    weights = recorded_weights(choice) if choice.opcode in ("br", "switch", "select") else None
    if not weights or '!"expected"' not in choice.block.function.module.metadata[choice.metadata["prof"]].items:
        return None
    way = weights.index(max(weights))
    value, constant = choice.operands[0], choice.operands[way] if choice.opcode == "switch" and way else None
    if choice.opcode != "switch" and isinstance(value, Instruction) and value.predicate == ("ne" if way else "eq"):
        value, constant = value.operands
    return (value, {constant: weights[way] / sum(weights)}) if isinstance(constant, Constant) else None
