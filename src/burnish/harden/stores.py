"""Stores: each happens once, and its value and address are compared afterwards."""

from burnish.harden.builder import Copies
from burnish.harden.checks import PendingStore, is_replicated
from burnish.harden.policy import NONE, Policy
from burnish.harden.rewrite import Rewrite
from burnish.ir.model import Instruction
from burnish.ir.values import Value
from burnish.semantics.determinism import defined

#: Stores are checked in batches, and the values of a batch occupy registers until then.
_BATCH = 4


class Stores:
    def __init__(self, rewrite: Rewrite) -> None:
        self._rewrite, self._out = rewrite, rewrite.out
        self._unchecked: list[PendingStore] = []
        self._unchecked_policy = NONE

    def add(self, store: Instruction) -> None:
        rewrite = self._rewrite
        policy, (value, pointer) = rewrite.policy(store), map(defined, store.operands)
        is_apart = rewrite.memory.writes_apart(store, policy)
        if policy is not self._unchecked_policy or len(self._unchecked) >= _BATCH or (is_apart and policy.recovers):
            self.check()
        rewrite.vote_on_address(pointer, policy, for_store=True)
        if is_apart:
            values, addresses = rewrite.operand_copies(store, [value, pointer], policy)
            with rewrite.memory.uninterrupted(store):
                rewrite.memory.repeat(store, self._emit(store, values[0], addresses[0]), values, addresses)
            return
        base = rewrite.table.bases.get(pointer, pointer)
        constants = rewrite.constant_copies(store, 0, value, policy) if rewrite.checks.loop else None
        values = constants or rewrite.table.outgoing(value, policy)
        bases = rewrite.constant_copies(store, 1, base, policy) or rewrite.table.copies(base, policy)
        address = rewrite.table.offset_from(bases[0], pointer)
        with rewrite.memory.uninterrupted(store):
            new = self._emit(store, values[0], address)
            self._unchecked.append(PendingStore([new, *rewrite.memory.repeat(store, new)], values, bases))
        self._unchecked_policy = policy
        if is_replicated(values) or is_replicated(bases):
            self._out.fence()

    def _emit(self, store: Instruction, value: Value, address: Value) -> Instruction:
        new = store.copy()
        new.operands = [value, address]
        return self._rewrite.emit(new, store)

    def check(self) -> None:
        if self._unchecked:
            self._rewrite.checks.confirm_stores(self._unchecked_policy, self._unchecked)
            self._unchecked = []

    def check_if_mendable(self) -> None:
        """Before a load or the end of a lifetime, after which it would be too late to store the right value."""
        if self._unchecked_policy.recovers:
            self.check()

    def hand_over(self, policy: Policy) -> list[Copies]:
        """The copies that still need a check, if the caller's own check under this policy can serve."""
        if policy is not self._unchecked_policy or policy.recovers:
            return []
        stores, self._unchecked = self._unchecked, []
        return [copies for store in stores for copies in (store.base, store.value)]
