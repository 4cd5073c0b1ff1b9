"""Net allocation: weighs each block and edge by what it allocates less what it is sure to free.

A `free` earns credit only if its argument is known not to be null, or holds a *token*: an allocation that was counted
and has earned no credit yet. An allocation that fails is counted too, so freeing its null is credited rightly.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from burnish.analysis.heap.allocators import Allocators
from burnish.analysis.induction import split_offset
from burnish.ir.cfg import CFG, Edge
from burnish.ir.graph import postorder, reachable
from burnish.ir.model import Block, Instruction
from burnish.ir.types import PTR
from burnish.ir.values import NULL, Value


class Amount(NamedTuple):
    count: float  # type: ignore[assignment]
    size: float


NOTHING = Amount(0, 0)


@dataclass(frozen=True)
class Balance:
    """What a call can add to the heap: at most `peak` at any moment, and `net` when it returns."""

    peak: Amount = NOTHING
    net: Amount = NOTHING
    #: The size of the token that its result holds, if it holds one.
    returns: float | None = None
    #: The places of the arguments that it frees whenever they are not null. `net` gives no credit for them.
    frees: frozenset[int] = frozenset()


#: For each value that holds a token, the bytes that freeing it gives back.
Tokens = Mapping[Value, float]


@dataclass
class Weights:
    cfg: CFG
    allocators: Allocators
    balance_of: Callable[[Instruction], Balance]
    steps: dict[Block, list[tuple[Instruction, Balance]]] = field(default_factory=dict)
    edges: dict[Edge, Amount] = field(default_factory=dict)
    returns: float | None = None

    def __post_init__(self) -> None:
        """Tokens are a must-analysis: a block starts with those that arrive on all its edges."""
        self._calls = {block: [item for item in block.instructions if item.site] for block in self.cfg.order}
        self._balances = {call: self._balance(call) for calls in self._calls.values() for call in calls}
        arriving: dict[Edge, Tokens] = {}
        at_returns: dict[Block, Tokens] = {}
        while True:
            before = dict(arriving)
            for block in self.cfg.order:
                offers = [
                    arriving[source, block] for source in self.cfg.predecessors[block] if (source, block) in arriving
                ]
                tokens = at_returns[block] = self._weigh_block(block, _shared(offers))
                arriving |= {(block, to): self._weigh_edge(block, to, tokens) for to in block.successors}
            if arriving == before:
                break
        exits = [block for block in self.cfg.order if block.terminator.opcode == "ret" and block.terminator.operands]
        sizes = [at_returns[block].get(block.terminator.operands[0]) for block in exits]
        self.returns = min(filter(None, sizes), default=0) * all(sizes) if sizes and None not in sizes else None

    def _balance(self, call: Instruction) -> Balance:
        if (size := self.allocators.size(call)) is not None:
            return Balance(Amount(1, size), Amount(1, size), returns=size if size < math.inf else 0)
        if (freed := self.allocators.freed(call)) is not None:
            return Balance(frees=frozenset([call.arguments.index(freed)]))
        return self.balance_of(call)

    def _weigh_block(self, block: Block, arriving: Tokens) -> Tokens:
        tokens = dict(arriving)
        steps = self.steps[block] = []
        for call in self._calls[block]:
            balance = self._balances[call]
            count, size = balance.net
            for pointer in {call.arguments[index] for index in balance.frees}:
                if pointer not in self.kept_arguments and (pointer in tokens or self._is_not_null(pointer, call)):
                    count, size = count - 1, size - tokens.pop(pointer, 0)
            tokens.pop(call, None)
            old = self.allocators.resized(call)
            if old in tokens and isinstance(old, Instruction) and old.site:
                # One of the two blocks remains, but which is not known, so neither keeps a token.
                count -= 1
                del tokens[old]
            elif balance.returns is not None:
                tokens[call] = balance.returns
            steps.append((call, Balance(balance.peak, Amount(count, size))))
        return tokens

    def _weigh_edge(self, source: Block, target: Block, leaving: Tokens) -> Tokens:
        tokens, count, size = dict(leaving), 0.0, 0.0
        failed = _null_on(source, target)
        if failed in tokens and failed and not self._is_wanted(failed, source, target):
            count, size = -1, -tokens.pop(failed)
        moved = {}
        for phi in target.phis:
            value = phi.incoming(source)
            if phi in self._carriers and value is NULL:
                count, moved[phi] = count + 1, 0.0
            elif phi in self._carriers and value in tokens:
                moved[phi] = tokens.pop(value)
        self.edges[source, target] = Amount(count, size)
        return {value: own for value, own in tokens.items() if value not in target.phis} | moved

    @cached_property
    def _spenders(self) -> dict[Value, list[Instruction]]:
        """For each pointer, the calls that free it and the returns that hand it on."""
        spenders: dict[Value, list[Instruction]] = {}
        for call, balance in self._balances.items():
            for index in balance.frees:
                spenders.setdefault(call.arguments[index], []).append(call)
        for end in (block.terminator for block in self.cfg.order if block.terminator.opcode == "ret"):
            for value in end.operands:
                spenders.setdefault(value, []).append(end)
        return spenders

    @cached_property
    def _carriers(self) -> set[Value]:
        """The phis that take only allocations and null to a spender. A null entering one counts as a failed one."""

        def is_phi(value: Value) -> bool:
            return isinstance(value, Instruction) and value.opcode == "phi" and value.type is PTR

        def sources(value: Value) -> list[Value]:
            return value.operands if isinstance(value, Instruction) and is_phi(value) else []

        carriers: set[Value] = set()
        for spent in filter(is_phi, self._spenders):
            web = reachable([spent], sources)
            ends = [value for value in web if not is_phi(value) and value is not NULL]
            if ends and all(
                isinstance(v, Instruction) and self._balances.get(v, Balance()).returns is not None for v in ends
            ):
                carriers.update(filter(is_phi, web))
        return carriers

    def _is_wanted(self, pointer: Value, source: Block, target: Block) -> bool:
        """Whether the token of a failed allocation can still be spent after this edge."""
        assert isinstance(pointer, Instruction)
        ahead = set(postorder([target], lambda block: block.successors, seen={pointer.block}))
        edges = [(source, target), *((block, to) for block in ahead for to in block.successors)]
        is_carried = any(phi in self._carriers and phi.incoming(at) is pointer for at, to in edges for phi in to.phis)
        return is_carried or any(spender.block in ahead for spender in self._spenders.get(pointer, ()))

    @cached_property
    def kept_arguments(self) -> dict[Value, int]:
        """The parameters that every return has freed or found null. Only a caller knows if that earns credit."""
        arguments = enumerate(self.cfg.function.arguments)
        return {
            argument: index
            for index, argument in arguments
            if argument in self._spenders and self._always_frees(argument)
        }

    def _always_frees(self, argument: Value) -> bool:
        calls = [call for call in self._spenders[argument] if call.site]
        allocates = any(balance.peak.count for balance in self._balances.values())
        if allocates and all(self._is_not_null(argument, call) for call in calls):
            return False  # The credit is earned here, where it also lowers the peak.
        freeing = {call.block for call in calls}

        def onward(block: Block) -> list[Block]:
            return [] if block in freeing else [to for to in block.successors if _null_on(block, to) is not argument]

        unfreed = reachable([self.cfg.function.entry], onward) - freeing
        return bool(freeing) and not any(block.terminator.opcode == "ret" for block in unfreed)

    def _is_not_null(self, pointer: Value, at: Instruction) -> bool:
        for block in self.cfg.dominators.ancestors(at.block):
            before = block.instructions[: self.cfg.index[at]] if block is at.block else block.instructions
            if any(
                item.opcode in ("load", "store") and split_offset(item.operands[-1])[0] is pointer for item in before
            ):
                return True
            sources = self.cfg.predecessors[block]
            if len(sources) == 1 and any(
                _null_on(sources[0], to) is pointer for to in sources[0].successors if to is not block
            ):
                return True
        return False


def _shared(offers: list[Tokens]) -> Tokens:
    if not offers:
        return {}
    return {
        value: min(offer[value] for offer in offers) for value in offers[0] if all(value in offer for offer in offers)
    }


def _null_on(source: Block, target: Block) -> Value | None:
    """The pointer that is null whenever control takes this edge."""
    branch = source.terminator
    test = branch.operands[0] if branch.opcode == "br" and len(set(branch.targets)) == 2 else None
    if not isinstance(test, Instruction) or test.predicate not in ("eq", "ne") or NULL not in test.operands:
        return None
    return test.operands[test.operands[0] is NULL] if branch.targets[test.predicate == "ne"] is target else None
