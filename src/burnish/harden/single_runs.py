"""Calls, returns and all else that runs once: its operands are checked or carried, and its result is copied."""

from collections.abc import Collection

from burnish.checker.carried_copies import Convention
from burnish.harden.copies import CopySet
from burnish.harden.policy import NONE
from burnish.harden.rewrite import Rewrite, position_only
from burnish.harden.stores import Stores
from burnish.harden.unreplicable import is_tail_call
from burnish.ir.model import Instruction
from burnish.ir.redundancy import BEGIN_WRITE, hardened_site, is_hint
from burnish.ir.types import VOID
from burnish.ir.values import Value, zero
from burnish.semantics.determinism import defined, may_be_undefined


class SingleRuns:
    def __init__(self, rewrite: Rewrite, stores: Stores) -> None:
        self._rewrite, self._out, self._stores = rewrite, rewrite.out, stores

    def add(self, instruction: Instruction, unchecked: Collection[int] = ()) -> Instruction:
        rewrite = self._rewrite
        new, policy = instruction.copy(), rewrite.policy(instruction)
        if policy is not NONE and rewrite.memory.is_compared_first(instruction):
            # That takes long, so the operands are settled again afterwards.
            rewrite.memory.compare_first(instruction, self._settled_operands(instruction), policy)
        rewrite.memory.announce(BEGIN_WRITE, instruction, lambda value: rewrite.table.first(defined(value)))
        rewrite.signature.precede(instruction, rewrite.plan.default)
        new.operands, new.site = self._settled_operands(instruction, unchecked), hardened_site(instruction)
        if allocator := rewrite.replicas.allocator(instruction):
            assert new.site
            new.operands[0] = rewrite.source.module.declare(allocator.name, new.site.signature).symbol
        return rewrite.emit(new, instruction)

    def _settled_operands(self, instruction: Instruction, unchecked: Collection[int] = ()) -> list[Value]:
        """Its operands, once all stores so far have passed their checks, and all of them but those at these places."""
        rewrite = self._rewrite
        table, policy = rewrite.table, rewrite.policy(instruction)
        operands = list(map(defined, instruction.operands))
        if is_hint(instruction):
            self._stores.check_if_mendable()
            return list(map(table.first, operands))
        bases = (table.bases.get(operand, operand) for operand in operands)
        groups = [[table.first(b)] if at in unchecked else table.outgoing(b, policy) for at, b in enumerate(bases)]
        groups += self._stores.hand_over(policy)
        self._stores.check()
        if instruction.site:
            rewrite.recent = frozenset()
        settled = rewrite.checks.settle(policy, groups)
        return [table.offset_from(base, operand) for base, operand in zip(settled, operands, strict=False)]

    def call_with_copies(self, call: Instruction, convention: Convention) -> None:
        rewrite = self._rewrite
        policy, copies = rewrite.plan.default, {}
        for at in convention.places:
            value = defined(call.arguments[at])
            copies[at] = rewrite.constants.argument(value, policy, rewrite.block) or rewrite.table.copies(value, policy)
        new = self.add(call, unchecked=[at + 1 for at in copies])
        new.site, new.metadata = convention.site(call), position_only(call)
        new.operands[1:], new.type = convention.spread(new.arguments, copies), new.site.signature.result
        if convention.has_result:
            new.name = ""
            rewrite.take_copies(call, [self._out.extract_value(new, index) for index in range(convention.count)])
        else:
            self.take_result(call, new)

    def return_copies(self, old: Instruction) -> Instruction:
        rewrite = self._rewrite
        value: Value = zero(rewrite.target.result_type)
        for index, copy in enumerate(rewrite.table.copies(defined(old.operands[0]), rewrite.plan.default)):
            value = self._out.insert(Instruction("insertvalue", value.type, [value, copy], indices=(index,)))
        new = self.add(old, unchecked=[0])
        new.operands = [value]
        return new

    def take_result(self, old: Instruction, new: Instruction) -> None:
        rewrite = self._rewrite
        if old.type is VOID:
            return
        if rewrite.replicas.is_pure_reader(old) and (policy := rewrite.policy(old)) is not NONE:
            copies = self._out.fork(self._out.freeze(new) if may_be_undefined(old) else new, policy.copies)
            copies = rewrite.memory.confirm_result(old, new, copies, policy)
            rewrite.table.define(old, copies, policy, rewrite.block)
            rewrite.memory.note(old, copies)
        elif is_tail_call(old) or old.opcode == "callbr" or (old.opcode == "alloca" and not old.operands):
            rewrite.table.entries[old] = CopySet((new,), None)
        else:
            rewrite.fork(old, new, may_be_undefined(old) and new in rewrite.origins)
