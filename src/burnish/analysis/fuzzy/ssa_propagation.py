"""Sparse propagation of fuzzy sets along SSA values: a phi, a select or a parameter joins what it may copy."""

from collections.abc import Mapping
from enum import Enum

from burnish.analysis.block_frequency import Frequencies, entry_count
from burnish.analysis.branch_probability import select_probability
from burnish.analysis.callgraph import CallGraph
from burnish.analysis.fuzzy.equations import Equations
from burnish.analysis.fuzzy.logic import Join, TNorm, Type1
from burnish.ir.model import Argument, Function, Instruction
from burnish.ir.values import Value

#: Without a profile, how often the callers that are out of sight call, beside one call in straight-line code.
_UNSEEN_CALLS = 0.5


class Unlisted(Enum):
    #: As a member of a set, anything that it does not list; as a node, the source of that.
    OTHER = "other"


OTHER = Unlisted.OTHER
Member = Value | Unlisted
FuzzySet = Mapping[Member, float]


def choices(choice: Instruction, frequencies: Frequencies) -> dict[Value, float]:
    """How often a phi or a select takes each of its values, on any scale."""
    if choice.opcode == "select":
        first = select_probability(choice)
        arms = [(choice.operands[1], first), (choice.operands[2], 1 - first)]
    else:
        arrivals = dict(zip(choice.targets, choice.operands, strict=True))
        arms = [(value, frequencies.edge(source, choice.block)) for source, value in arrivals.items()]
    weights: dict[Value, float] = {}
    for value, weight in arms:
        weights[value] = weights.get(value, 0.0) + weight
    return weights


class CopyEquations(Equations[Member, Member, float]):
    """For a whole module."""

    tolerance = 1e-9

    def __init__(self, calls: CallGraph, norm: TNorm = TNorm.MINIMUM, join: Join = Join.AVERAGE) -> None:
        super().__init__(Type1(norm), join)
        self.calls = calls

    def inputs(self, node: Member) -> Mapping[Member, float]:
        if isinstance(node, Argument):
            return self._passed(node, self.calls.owner(node))
        if isinstance(node, Instruction) and node.opcode in ("phi", "select"):
            return dict(choices(node, self.calls.frequencies(node.block.function)).items())
        return {}

    def _passed(self, argument: Argument, function: Function) -> dict[Member, float]:
        weights: dict[Member, float] = {}
        for call, passed in zip(self.calls.sites(function), self.calls.passed(argument), strict=True):
            if passed is not argument:
                weights[passed] = weights.get(passed, 0.0) + self.calls.runs(call)
        if self.calls.has_unseen_callers(function) or not any(weights.values()):
            weights[OTHER] = max((entry_count(function) or 0) - sum(weights.values()), _UNSEEN_CALLS)
        return weights
