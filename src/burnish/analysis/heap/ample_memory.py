"""The summaries of functions as they are while no allocation fails.

    struct node *node_new(void) { return calloc(1, sizeof(struct node)); }       // never null
    int push(struct list *list) { if (!(n = node_new())) return -1; ... }        // never -1

A leak that a search with these does not find needs an allocation to fail.
"""

from collections.abc import Sequence
from functools import reduce

from burnish.analysis.heap.bodies import Body
from burnish.analysis.heap.library_ownership import result_with_memory
from burnish.analysis.heap.naming import sounds_like_allocation, sounds_like_malloc
from burnish.analysis.heap.ownership import Outcome, Slot
from burnish.analysis.heap.path_facts import ANY, NONZERO, Facts, Range
from burnish.analysis.heap.search import Search
from burnish.analysis.heap.summaries import DEEPEST_CALL, Summaries, outcome_of
from burnish.analysis.slices import inputs_of
from burnish.ir.model import Function, Instruction
from burnish.ir.types import PTR
from burnish.ir.values import NULL, ConstInt
from burnish.semantics.effects import effects_of
from burnish.semantics.operations import intrinsic_name

#: A larger limit on a size only guards against overflow.
_LARGEST_LIMIT = 1 << 30


class AmpleMemory(Summaries):
    """Made on demand, from ordinary summaries that have been through all functions."""

    def __init__(self, ordinary: Summaries) -> None:
        super().__init__(ordinary.graph, ordinary.allocators)
        self.body, self.allocating = ordinary.body, ordinary.allocating
        self._sources, self._results, self._needs = ordinary._sources, ordinary._results, ordinary._needs
        #: For each function, its ways to return. There are none where they are not known, or not yet.
        self._returns: dict[Function, Sequence[Outcome]] = {}
        self._depth = 0

    def results(self, call: Instruction) -> Range | None:
        ordinary = super().results(call)
        return ordinary and (ordinary.meet(self._with_memory(call)) or ordinary)

    def outcomes(self, call: Instruction, given: Slot) -> Sequence[Outcome]:
        results, outcomes = self._with_memory(call), super().outcomes(call, given)
        return [each._replace(result=met) for each in outcomes if (met := each.result.meet(results))] or outcomes

    def known_at(self, body: Body, call: Instruction) -> Facts | None:
        """With what the earlier calls gave, and where that was stored."""
        if (facts := super().known_at(body, call)) is None:
            return None
        given = {**self._call_results(body)}
        if any(not known.meet(facts.get(key, ANY)) for key, known in given.items()):
            return None
        for store in body.function.having(["store"]):
            if store in body.cfg.index and store.operands[0] in given and body.cfg.is_available(store, call):
                base, offset = body.cell(store.operands[1])
                given["load", offset, base] = given[store.operands[0]]
        return {**given, **facts}

    def _call_results(self, body: Body) -> Facts:
        return {call: known for call in body.calls if (known := self._with_memory(call)) != ANY}

    def _with_memory(self, call: Instruction) -> Range:
        body, callee = self.body(call.block.function), self._callee(call)
        if call not in body.users:
            return ANY
        if self.allocators.size(call) is not None:
            return NONZERO
        if callee not in self.allocating and call.type is PTR and sounds_like_allocation(call):
            return NONZERO
        if callee not in self.allocating:
            return result_with_memory(call) or ANY
        assert callee is not None
        if callee not in self._returns and self._depth < DEEPEST_CALL:
            self._returns[callee] = ()
            self._depth += 1
            self._returns[callee] = self._find_returns(self.body(callee))
            self._depth -= 1
        search = Search(body, self)
        possible = [each.result for each in self._returns.get(callee, ()) if search.meets(call, each, {})]
        return reduce(Range.join, possible) if possible else ANY

    def _find_returns(self, body: Body) -> Sequence[Outcome]:
        given = self._call_results(body)
        search = Search(body, self, always=given)
        outcomes = dict.fromkeys(outcome_of(body, each) for each in search.returns(given, None))
        if _is_wrapper(body, given):
            return [each._replace(result=NONZERO) for each in outcomes]
        return () if search.gave_up else list(outcomes)


def _is_wrapper(body: Body, given: Facts) -> bool:
    """Whether it only hands its arguments to an allocator. Its refusal of a size counts as a failed allocation.

    Not so if it has a limit of its own, which a wrong length in the input can exceed.
    """
    limits = (each for test in body.function.having(["icmp"]) for each in test.operands if isinstance(each, ConstInt))
    if any(1 < each.value <= _LARGEST_LIMIT for each in limits):
        return False
    if body.function.result_type is PTR and sounds_like_malloc(body.function.name):
        return True
    allocations = [call for call in body.calls if call in body.results and given.get(call) == NONZERO]
    others = (call for call in body.calls if call not in allocations)
    handed = {each for call in allocations for argument in call.arguments for each in inputs_of(argument)}
    return (
        bool(allocations and body.function.arguments)
        and body.results <= {NULL, *allocations}
        and handed.issuperset(body.function.arguments)
        and all(intrinsic_name(call) or (effects_of(call).is_read_only and not call.arguments) for call in others)
        and not any(load.operands[0] in handed for load in body.function.having(["load"]))
    )
