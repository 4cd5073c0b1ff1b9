"""The state that all parts of instruction replication share while they write one hardened function."""

from collections.abc import Mapping
from dataclasses import replace

from burnish.checker.carried_copies import CarriedCopies
from burnish.checker.replicated_memory import ReplicatedMemory
from burnish.harden.builder import Copies, RedundancyBuilder
from burnish.harden.checks import Checks
from burnish.harden.constants import ConstantCopies
from burnish.harden.copies import CopySet, CopyTable
from burnish.harden.machine import RegisterModel
from burnish.harden.plan import Plan
from burnish.harden.policy import NONE, Policy
from burnish.harden.recovery import Support
from burnish.harden.replicated_memory import ReplicaWriter
from burnish.harden.signatures import Signature
from burnish.harden.unreplicable import before_setjmp, tail_returns
from burnish.ir.cfg import CFG
from burnish.ir.clone import may_return_twice
from burnish.ir.model import Block, DebugRecord, Function, Instruction
from burnish.ir.redundancy import hardened_attributes
from burnish.ir.values import Constant, Poison, Value
from burnish.semantics.determinism import is_plain


class Rewrite:
    def __init__(
        self, source: Function, plan: Plan, support: Support, replicas: ReplicatedMemory, carried: CarriedCopies
    ) -> None:
        self.source, self.cfg, self.plan, self.support = source, CFG(source), plan, support
        self.replicas, self.carried, self.convention = replicas, carried, carried.of(source)
        self._before_setjmp = before_setjmp(self.cfg)
        single = {value: NONE for value in self._before_setjmp if not plan.policy(value).is_staged}
        single |= dict.fromkeys(tail_returns(self.cfg), NONE)
        self._policies = {**plan.exceptions, **single}
        self._used = {operand for instruction in source.instructions() for operand in instruction.operands}
        arguments = [replace(argument) for argument in source.arguments]
        header = self.convention.header() if self.convention else replace(source, arguments=arguments)
        self.target = replace(header, attributes=hardened_attributes(source.attributes), text=None, _blocks=[])
        self.out = RedundancyBuilder(self.target, RegisterModel.of(source))
        #: For each instruction of the target that is one of the source's, or a copy of one, which.
        self.origins: dict[Instruction, Instruction] = {}
        self.checks = Checks(self.out, support, source)
        self.memory = ReplicaWriter(self.out, self.checks, replicas, source)
        self.table = CopyTable(self.out, self.checks, self.origins)
        self.constants = ConstantCopies(self.out, self.table, self._before_loops)
        # After `longjmp`, a signature that was spilled may have moved on.
        is_signed = plan.checks_control_flow and not any(map(may_return_twice, self.cfg.index))
        self.signature = Signature(self.out, self.checks, self.cfg, is_signed)
        #: The block of the source that is being rewritten.
        self.block = source.entry
        #: For each block of the source that is done, the block that holds its terminator.
        self.tails: dict[Block, Block] = {}
        #: The values whose copies were made or renewed on the only way here, with no call since.
        self.recent: frozenset[Value] = frozenset()
        #: The source's debug records that wait for the next instruction.
        self.records: tuple[DebugRecord, ...] = ()

    def chosen_policy(self, value: Value) -> Policy:
        return self._policies.get(value, self.plan.default)

    def policy(self, value: Value) -> Policy:
        """The policy under which a value keeps copies. The staged voter keeps none."""
        policy = self.chosen_policy(value)
        return NONE if policy.is_staged else policy

    def emit(self, new: Instruction, old: Instruction) -> Instruction:
        self.origins[new] = old
        new.records = self._take_records() if self.records else ()
        return self.out.insert(new)

    def _take_records(self) -> tuple[DebugRecord, ...]:
        def current(value: Value) -> Value:
            entry = self.table.entries.get(value)
            return entry.copies[0] if entry else value if isinstance(value, Constant) else Poison(value.type)

        records, self.records = self.records, ()
        return tuple(DebugRecord(record.template, tuple(map(current, record.operands))) for record in records)

    def operand_copies(self, instruction: Instruction, operands: list[Value], policy: Policy) -> list[Copies]:
        return [
            self.constant_copies(instruction, at, operand, policy) or self.table.copies(operand, policy)
            for at, operand in enumerate(operands)
        ]

    def constant_copies(self, user: Instruction, at: int, value: Value, policy: Policy) -> Copies | None:
        if policy is NONE or self._before_setjmp:
            return None
        return self.constants.operand(user, at, value, policy, self.block)

    def _before_loops(self) -> Block | None:
        loop = self.checks.loop
        while loop and loop.parent:
            loop = loop.parent
        return self.tails[self.cfg.dominators.parent[loop.header]] if loop else None

    def vote_on_address(self, pointer: Value, policy: Policy, for_store: bool) -> None:
        """A wrong address in any copy could crash a program that is meant to go on."""
        if not policy.recovers:
            return
        base = self.table.bases.get(pointer, pointer)
        entry = self.table.entries.get(base)
        if entry is None or entry.policy is not policy or entry.voted_in is self.block or base in self.recent:
            return
        if for_store or entry.voted_in is None or self.cfg.loop_of.get(entry.voted_in) is not self.checks.loop:
            copies = self.checks.renew(policy, entry.copies, policy.copies)
            self.table.replace(base, CopySet(copies, policy, self.block))
            self.recent |= {base}

    def take_copies(self, old: Value, copies: Copies) -> None:
        self.table.define(old, copies, self.plan.default)
        self.memory.note(old, copies)

    def fork(self, old: Value, new: Value, needs_freeze: bool) -> None:
        policy = self.policy(old)
        if not is_plain(old.type) or old not in self._used:
            self.table.entries[old] = CopySet((new,), None)
        else:
            frozen = self.out.freeze(new) if needs_freeze else new
            self.table.entries[old] = CopySet(self.out.fork(frozen, policy.copies), policy, self.block)
            self.recent |= {old}
            self.memory.note(old, self.table.entries[old].copies)


def position_only(instruction: Instruction) -> Mapping[str, str]:
    metadata = instruction.metadata
    return metadata if metadata.keys() <= {"dbg"} else {kind: metadata[kind] for kind in metadata if kind == "dbg"}
