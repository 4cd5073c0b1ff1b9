"""Instruction replication (SWIFT, SWIFT-R): compute everything several times, and compare where a value is used.

    %q = getelementptr i32, ptr %p, i64 %i          %q  = getelementptr i32, ptr %p,  i64 %i
    store i32 %v, ptr %q                            %q' = getelementptr i32, ptr %p', i64 %i'
    br i1 %c, label %a, label %b                    store i32 %v, ptr %q
                                                    stop if %q ≠ %q' or %v ≠ %v'
                                                    br i1 %c; on each way, stop unless %c' says the same

What cannot be repeated runs once, after a check of its operands, and barriers then make copies of its result.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from burnish.checker.carried_copies import CarriedCopies, Convention
from burnish.checker.redundancy import Redundancy
from burnish.checker.replicated_memory import ReplicatedMemory
from burnish.checker.witness import Step
from burnish.harden.builder import Copies, RedundancyBuilder
from burnish.harden.checks import Checks, PendingStore, Runs, is_replicated
from burnish.harden.constants import ConstantCopies, is_fixed_address
from burnish.harden.copies import CopySet, CopyTable, is_offset
from burnish.harden.machine import RegisterModel
from burnish.harden.plan import Plan
from burnish.harden.policy import NONE, Policy
from burnish.harden.recovery import Rerun, Support, is_small
from burnish.harden.replicated_memory import ReplicaWriter, reloader
from burnish.harden.signatures import Signature
from burnish.harden.unreplicable import before_setjmp, is_tail_call, tail_returns
from burnish.ir.cfg import CFG
from burnish.ir.clone import may_return_twice
from burnish.ir.model import NO_FLAGS, Argument, Block, DebugRecord, Function, Instruction
from burnish.ir.redundancy import COPIED_LOAD, hardened_attributes, hardened_site, is_hint
from burnish.ir.types import PTR, VOID, VectorType
from burnish.ir.values import Constant, Poison, Value, zero
from burnish.semantics.determinism import (
    VOLATILE,
    defined,
    is_plain,
    is_pure_call,
    is_repeatable,
    may_be_undefined,
    shift_mask,
    total_operands,
    total_site,
)

#: Stores are checked in batches, and the values of a batch occupy registers until then.
_BATCH = 4


def replicate(
    source: Function,
    plan: Plan,
    support: Support,
    replicas: ReplicatedMemory,
    carried: CarriedCopies,
    racing: Collection[Instruction],
) -> Step:
    """`racing` holds the loads whose copies may differ without a fault."""
    return _Rewriter(source, plan, support, replicas, carried, racing).run()


class _Rewriter:
    def __init__(
        self,
        source: Function,
        plan: Plan,
        support: Support,
        replicas: ReplicatedMemory,
        carried: CarriedCopies,
        racing: Collection[Instruction],
    ) -> None:
        self._carried, self._convention = carried, carried.of(source)
        self._source, self._cfg, self._replicas = source, CFG(source), replicas
        self._racing, self._support = racing, support
        self._before_setjmp = before_setjmp(self._cfg)
        self._plan, self._default = plan, plan.default
        single = {value: NONE for value in self._before_setjmp if not plan.policy(value).is_staged}
        single |= dict.fromkeys(tail_returns(self._cfg), NONE)
        self._policies = {**plan.exceptions, **single}
        #: Runs that wait for their only user, and runs that wait for the next vote.
        self._unvoted: dict[Value, Runs] = {}
        self._ballots: dict[Value, Runs] = {}
        arguments = [replace(argument) for argument in source.arguments]
        header = self._convention.header() if self._convention else replace(source, arguments=arguments)
        self._target = replace(header, attributes=hardened_attributes(source.attributes), text=None, _blocks=[])
        self._out = RedundancyBuilder(self._target, RegisterModel.of(source))
        self._origins: dict[Instruction, Instruction] = {}
        self._used = {operand for instruction in source.instructions() for operand in instruction.operands}
        self._checks = Checks(self._out, support, source)
        self._memory = ReplicaWriter(self._out, self._checks, replicas, source)
        self._table = CopyTable(self._out, self._checks, self._origins)
        self._constants = ConstantCopies(self._out, self._table, self._before_loops)
        # After `longjmp`, a signature that was spilled may have moved on.
        is_signed = plan.checks_control_flow and not any(map(may_return_twice, self._cfg.index))
        self._signature = Signature(self._out, self._checks, self._cfg, is_signed)
        self._heads = {block: self._out.new_block(block.name) for block in source.blocks}
        self._phis = {block: self._empty_phis(block) for block in self._cfg.order}
        self._loop_entries = {target for _, target in self._cfg.retreating_edges}
        #: For each block of the source that is done, the block that holds its terminator.
        self._tails: dict[Block, Block] = {}
        self._block = source.entry
        #: The values whose copies were made or renewed on the only way here, with no call since.
        self._recent: frozenset[Value] = frozenset()
        self._unchecked: list[PendingStore] = []
        self._unchecked_policy = NONE
        self._records: tuple[DebugRecord, ...] = ()

    def run(self) -> Step:
        """Down the dominator tree, so that the copies which a vote renews serve all that the vote dominates."""
        pending = [(self._source.entry, 0, self._recent)]
        while pending:
            block, depth, recent = pending.pop()
            self._recent = recent if len(self._cfg.predecessors[block]) == 1 else frozenset()
            self._table.restore(depth)
            self._rewrite_block(block)
            children = reversed(self._cfg.dominators.children[block])
            pending += [(child, self._table.depth, self._recent) for child in children]
        self._checks.finish()
        for block, head in self._heads.items():
            if block not in self._cfg.rank:
                self._out.enter(head)
                self._out.unreachable()
        heads = {self._heads[block]: block for block in self._cfg.order}
        return Step(self._target, Redundancy(heads, self._origins, self._replicas, self._carried, self._signature.phis))

    def _policy(self, value: Value) -> Policy:
        """The policy under which a value keeps copies. The staged voter keeps none."""
        policy = self._policies.get(value, self._default)
        return NONE if policy.is_staged else policy

    def _must_run_once(self, instruction: Instruction) -> bool:
        """Whether it is a load that may race, under a staged voter that could stop, or of a global scalar by name.

        The address of such a scalar is a constant, so a second load would protect next to nothing.
        """
        policy = self._policies.get(instruction, self._default)
        if instruction not in self._racing or policy.always_recovers:
            return False
        pointer = instruction.operands[0]
        is_scalar_by_name = isinstance(pointer, Constant) and not isinstance(instruction.type, VectorType)
        return policy.is_staged or is_scalar_by_name

    def _empty_phis(self, block: Block) -> dict[Instruction, list[Instruction]]:
        phis = {}
        for phi in block.phis:
            count = self._policy(phi).copies if is_plain(phi.type) else 1
            phis[phi] = [Instruction("phi", phi.type, [], phi.name, targets=[]) for _ in range(count)]
            self._origins.update(dict.fromkeys(phis[phi], phi))
        return phis

    def _rewrite_block(self, block: Block) -> None:
        self._block, self._checks.loop = block, self._cfg.loop_of.get(block)
        self._out.enter(self._heads[block])
        body = block.instructions[len(self._phis[block]) : -1]
        self._open(block, body.pop(0) if body and body[0].opcode == "landingpad" else None)
        for instruction in body:
            self._records += instruction.records
            if is_offset(instruction):
                self._table.define_offset(instruction, defined(instruction.operands[0]))
            elif instruction.opcode == "store" and not instruction.flags:
                self._store(instruction)
                self._signature.step()
            elif is_repeatable(instruction) and not self._must_run_once(instruction):
                self._compute(instruction)
            elif is_pure_call(instruction) and self._policy(instruction) is not NONE:
                self._check_stores()
                self._compute(instruction)
            elif convention := self._carried.of_call(instruction):
                self._call_with_copies(instruction, convention)
                self._signature.follow(instruction)
            elif instruction in self._replicas.homes:
                self._table.entries[instruction] = CopySet((self._replicas.homes[instruction],), None)
            elif not self._replicas.is_dropped(instruction):
                new = self._run_once(instruction)
                self._take_result(instruction, self._memory.follow(instruction, new))
                self._signature.follow(instruction)
        self._records += block.terminator.records
        self._leave(block.terminator)

    def _open(self, block: Block, landing_pad: Instruction | None) -> None:
        out = self._out
        for phis in self._phis[block].values():
            for phi in phis:
                out.insert(phi)
        self._signature.insert_phi(block)
        if landing_pad:
            self._take_result(landing_pad, self._run_once(landing_pad))
        if block is self._source.entry:
            self._take_arguments()
        for old_phi, (first, *others) in self._phis[block].items():
            # LLVM would compute one loop counter from the other.
            if block in self._loop_entries and out.machine.register(first.type):
                others = [out.barrier(phi) for phi in others]
            self._table.define(old_phi, [first, *others], self._policy(old_phi) if others else NONE)
            self._memory.note(old_phi, [first, *others])
        self._signature.open(block)

    def _take_arguments(self) -> None:
        olds, convention = self._source.arguments, self._convention
        copies: dict[Argument, list[Value]] = defaultdict(list)
        for old, new in zip(convention.spread(olds) if convention else olds, self._target.arguments, strict=True):
            copies[old].append(new)
        for old, news in copies.items():
            if len(news) == 1:
                self._fork(old, news[0], "noundef" not in old.attributes)
            else:
                self._take_copies(old, news)

    def _take_copies(self, old: Value, copies: Copies) -> None:
        self._table.define(old, copies, self._default)
        self._memory.note(old, copies)

    def _fork(self, old: Value, new: Value, needs_freeze: bool) -> None:
        policy = self._policy(old)
        if not is_plain(old.type) or old not in self._used:
            self._table.entries[old] = CopySet((new,), None)
        else:
            frozen = self._out.freeze(new) if needs_freeze else new
            self._table.entries[old] = CopySet(self._out.fork(frozen, policy.copies), policy, self._block)
            self._recent |= {old}
            self._memory.note(old, self._table.entries[old].copies)

    def _emit(self, new: Instruction, old: Instruction) -> Instruction:
        self._origins[new] = old
        new.records = self._take_records() if self._records else ()
        return self._out.insert(new)

    def _take_records(self) -> tuple[DebugRecord, ...]:
        def current(value: Value) -> Value:
            entry = self._table.entries.get(value)
            return entry.copies[0] if entry else value if isinstance(value, Constant) else Poison(value.type)

        records, self._records = self._records, ()
        return tuple(DebugRecord(record.template, tuple(map(current, record.operands))) for record in records)

    def _compute(self, instruction: Instruction) -> None:
        policy = self._policies.get(instruction, self._default)
        if instruction.opcode == "load":
            if self._unchecked_policy.recovers:
                self._check_stores()
            self._vote_on_address(instruction.operands[0], policy, for_store=False)
        if policy.is_staged:
            self._compute_staged(instruction, policy)
            return
        operands = self._operand_copies(instruction, total_operands(instruction), policy)
        if instruction.opcode == "load" or any(map(is_replicated, operands)):
            copies: Copies = [self._run(instruction, row, n) for n, row in enumerate(zip(*operands, strict=True))]
        else:
            copies = [self._run(instruction, [each[0] for each in operands], 0)] * policy.copies
        is_confirmed = is_replicated(copies) and (instruction in self._racing or self._repairs(instruction, policy))
        if is_confirmed:
            copies = self._confirm_load(instruction, policy, copies, operands[0])
        elif policy.retries and is_replicated(copies):
            rerun = self._rerunner(instruction, lambda index: [each[index] for each in operands])
            copies = self._checks.renew(policy, self._out.sealed(copies), policy.copies, rerun)
        self._table.define(instruction, copies, policy, voted_in=self._block if is_confirmed else None)
        self._memory.note(instruction, copies)

    def _repairs(self, instruction: Instruction, policy: Policy) -> bool:
        """Whether it is a load that mends the copy of memory which it outvotes."""
        return (
            instruction.opcode == "load" and policy.recovers and bool(self._replicas.distance(instruction.operands[0]))
        )

    def _confirm_load(self, load: Instruction, policy: Policy, copies: Copies, address: Copies) -> Copies:
        distance = self._replicas.distance(load.operands[0])
        if distance or (policy.recovers and is_small(self._source) and address[0].type is PTR):
            return self._checks.confirm_by(reloader(self._support, self._out, load, policy, distance), copies, address)
        return self._checks.confirm_load(policy, copies, address, lambda at: self._run(load, [at], 0))

    def _compute_staged(self, instruction: Instruction, policy: Policy) -> None:
        """All runs take the same operands, but for those that are fused with this one and so have not been voted on."""
        operands = total_operands(instruction)
        single = {value: self._table.copies(value, NONE)[0] for value in operands if value not in self._unvoted}
        fused = {value: self._unvoted.pop(value) for value in operands if value in self._unvoted}
        rerun = self._rerunner(instruction, lambda index: [single.get(v) or fused[v].rerun(index) for v in operands])
        is_apart_already = operands[_leading_operand(instruction, operands)] in fused
        results = []
        for index in range(policy.quorum):
            row = [single.get(value) or fused[value].results[index] for value in operands]
            run = self._run_apart if index and not is_apart_already else self._run
            results.append(run(instruction, row, index))
        may_race = instruction in self._racing or any(runs.may_race for runs in fused.values())
        if instruction in self._plan.fused:
            self._unvoted[instruction] = Runs(policy, results, rerun, may_race)
            return
        self._ballots[instruction] = Runs(policy, self._out.sealed(results), rerun, may_race)
        if instruction not in self._plan.deferred:
            winners = self._checks.vote_together(list(self._ballots.values()))
            for voted, winner in zip(self._ballots, winners, strict=True):
                self._table.define(voted, [winner], NONE)
            self._ballots = {}

    def _rerunner(self, instruction: Instruction, operands: Callable[[int], list[Value]]) -> Rerun:
        return lambda index: self._run_apart(instruction, operands(index), index)

    def _run_apart(self, instruction: Instruction, operands: Sequence[Value], index: int) -> Value:
        """A further run gets one operand through a barrier, so that LLVM cannot take it for an earlier one."""
        row = list(operands)
        if instruction.opcode != "load":
            at = _leading_operand(instruction, row)
            row[at] = self._out.barrier(row[at])
        return self._run(instruction, row, index)

    def _operand_copies(self, instruction: Instruction, operands: list[Value], policy: Policy) -> list[Copies]:
        return [
            self._constant_copies(instruction, at, operand, policy) or self._table.copies(operand, policy)
            for at, operand in enumerate(operands)
        ]

    def _constant_copies(self, user: Instruction, at: int, value: Value, policy: Policy) -> Copies | None:
        if policy is NONE or self._before_setjmp:
            return None
        return self._constants.operand(user, at, value, policy, self._block)

    def _before_loops(self) -> Block | None:
        loop = self._checks.loop
        while loop and loop.parent:
            loop = loop.parent
        return self._tails[self._cfg.dominators.parent[loop.header]] if loop else None

    def _run(self, old: Instruction, operands: Sequence[Value], index: int) -> Instruction:
        """The total form of an instruction, as the copy of that number."""
        row, flags = list(operands), NO_FLAGS
        if old.opcode == "load":
            flags = VOLATILE
            row[0] = self._memory.address(row[0], old.operands[0], index)
        elif mask := shift_mask(old):
            row[1] = self._out.binary("and", row[1], mask)
        new = Instruction(
            old.opcode, old.type, row, old.name, (), flags, old.predicate, old.element_type, old.align, old.indices
        )
        new.site = total_site(old)
        if not index:
            new.metadata = _position_only(old)
        if flags:
            new.metadata = {**new.metadata, COPIED_LOAD: "!{}"}
        return self._emit(new, old)

    def _vote_on_address(self, pointer: Value, policy: Policy, for_store: bool) -> None:
        """A wrong address in any copy could crash a program that is meant to go on."""
        if not policy.recovers:
            return
        base = self._table.bases.get(pointer, pointer)
        entry = self._table.entries.get(base)
        if entry is None or entry.policy is not policy or entry.voted_in is self._block or base in self._recent:
            return
        if for_store or entry.voted_in is None or self._cfg.loop_of.get(entry.voted_in) is not self._checks.loop:
            copies = self._checks.renew(policy, entry.copies, policy.copies)
            self._table.replace(base, CopySet(copies, policy, self._block))
            self._recent |= {base}

    def _store(self, store: Instruction) -> None:
        policy, (value, pointer) = self._policy(store), map(defined, store.operands)
        is_apart = self._memory.writes_apart(store, policy)
        if policy is not self._unchecked_policy or len(self._unchecked) >= _BATCH or (is_apart and policy.recovers):
            self._check_stores()
        self._vote_on_address(pointer, policy, for_store=True)
        if is_apart:
            values, addresses = self._operand_copies(store, [value, pointer], policy)
            self._memory.repeat(store, self._emit_store(store, values[0], addresses[0]), values, addresses)
            return
        base = self._table.bases.get(pointer, pointer)
        constants = self._constant_copies(store, 0, value, policy) if self._checks.loop else None
        values = constants or self._table.outgoing(value, policy)
        bases = self._constant_copies(store, 1, base, policy) or self._table.copies(base, policy)
        new = self._emit_store(store, values[0], self._table.offset_from(bases[0], pointer))
        self._unchecked.append(PendingStore([new, *self._memory.repeat(store, new)], values, bases))
        self._unchecked_policy = policy
        if is_replicated(values) or is_replicated(bases):
            self._out.fence()

    def _emit_store(self, store: Instruction, value: Value, address: Value) -> Instruction:
        new = store.copy()
        new.operands = [value, address]
        return self._emit(new, store)

    def _check_stores(self) -> None:
        if self._unchecked:
            self._checks.confirm_stores(self._unchecked_policy, self._unchecked)
            self._unchecked = []

    def _settled_operands(self, instruction: Instruction, unchecked: Collection[int] = ()) -> list[Value]:
        """Its operands, once all stores so far have passed their checks, and all of them but those at these places."""
        table, policy = self._table, self._policy(instruction)
        operands = list(map(defined, instruction.operands))
        if is_hint(instruction):
            if self._unchecked_policy.recovers:
                self._check_stores()
            return list(map(table.first, operands))
        bases = (table.bases.get(operand, operand) for operand in operands)
        groups = [[table.first(b)] if at in unchecked else table.outgoing(b, policy) for at, b in enumerate(bases)]
        if policy is self._unchecked_policy and not policy.recovers:
            groups += [copies for store in self._unchecked for copies in (store.base, store.value)]
            self._unchecked = []
        self._check_stores()
        if instruction.site:
            self._recent = frozenset()
        settled = self._checks.settle(policy, groups)
        return [table.offset_from(base, operand) for base, operand in zip(settled, operands, strict=False)]

    def _run_once(self, instruction: Instruction, unchecked: Collection[int] = ()) -> Instruction:
        new, policy = instruction.copy(), self._policy(instruction)
        if policy is not NONE and self._memory.is_compared_first(instruction):
            # That takes long, so the operands are settled again afterwards.
            self._memory.compare_first(instruction, self._settled_operands(instruction), policy)
        self._signature.precede(instruction, self._default)
        new.operands, new.site = self._settled_operands(instruction, unchecked), hardened_site(instruction)
        if allocator := self._replicas.allocator(instruction):
            assert new.site
            new.operands[0] = self._source.module.declare(allocator.name, new.site.signature).symbol
        return self._emit(new, instruction)

    def _call_with_copies(self, call: Instruction, convention: Convention) -> None:
        policy, copies = self._default, {}
        for at in convention.places:
            value = defined(call.arguments[at])
            copies[at] = self._constants.argument(value, policy, self._block) or self._table.copies(value, policy)
        new = self._run_once(call, unchecked=[at + 1 for at in copies])
        new.site, new.metadata = convention.site(call), _position_only(call)
        new.operands[1:], new.type = convention.spread(new.arguments, copies), new.site.signature.result
        if convention.has_result:
            new.name = ""
            self._take_copies(call, [self._out.extract_value(new, index) for index in range(convention.count)])
        else:
            self._take_result(call, new)

    def _return_copies(self, old: Instruction) -> Instruction:
        value: Value = zero(self._target.result_type)
        for index, copy in enumerate(self._table.copies(defined(old.operands[0]), self._default)):
            value = self._out.insert(Instruction("insertvalue", value.type, [value, copy], indices=(index,)))
        new = self._run_once(old, unchecked=[0])
        new.operands = [value]
        return new

    def _take_result(self, old: Instruction, new: Instruction) -> None:
        if old.type is VOID:
            return
        if self._replicas.is_pure_reader(old) and (policy := self._policy(old)) is not NONE:
            copies = self._out.fork(self._out.freeze(new) if may_be_undefined(old) else new, policy.copies)
            copies = self._memory.confirm_result(old, new, copies, policy)
            self._table.define(old, copies, policy, self._block)
            self._memory.note(old, copies)
        elif is_tail_call(old) or old.opcode == "callbr" or (old.opcode == "alloca" and not old.operands):
            self._table.entries[old] = CopySet((new,), None)
        else:
            self._fork(old, new, may_be_undefined(old) and new in self._origins)

    def _leave(self, terminator: Instruction) -> None:
        """The copies that phis will take are made ready first, since nothing can follow the terminator."""
        out, policy = self._out, self._policy(terminator)
        successors = terminator.targets[1:] if terminator.opcode == "invoke" else terminator.targets
        if successors:
            self._check_stores()
        arrivals = {self._heads[target]: self._arrivals(target) for target in dict.fromkeys(successors)}
        condition: Copies = ()
        if terminator.operands and terminator.opcode in (("br",) if policy.recovers else ("br", "switch")):
            condition = self._table.copies(defined(terminator.operands[0]), policy)
            if terminator.opcode == "switch" and is_replicated(condition):
                # So the switches share no constant.
                condition = [condition[0], out.binary("xor", condition[1], -1)]
            new = terminator.copy()
            new.operands[0] = condition[0]
            self._emit(new, terminator)
        elif terminator.opcode == "ret" and self._convention and self._convention.has_result:
            new = self._return_copies(terminator)
        else:
            new = self._run_once(terminator)
        self._tails[self._block] = out.block
        new.targets = [self._heads[target] for target in terminator.targets]
        edges = [(out.block, head) for head in new.targets]
        if condition and is_replicated(condition):
            edges = (self._checks.branch if new.opcode == "br" else self._checks.switch)(policy, new, condition)
        elif terminator.opcode == "invoke":
            self._return_from_invoke(terminator, new)
            edges = edges[1:]
        elif terminator.opcode == "callbr":
            self._take_result(terminator, new)
            arrivals = {
                head: [(phi, new if v is terminator else v) for phi, v in each] for head, each in arrivals.items()
            }
        for block, head in edges:
            _arrive(arrivals[head], block)

    def _return_from_invoke(self, old: Instruction, new: Instruction) -> None:
        out, normal = self._out, new.targets[0]
        new.targets = [out.new_block(), new.targets[1]]
        out.enter(new.targets[0])
        self._take_result(old, new)
        arrivals = self._arrivals(old.targets[0])
        _arrive(arrivals, out.jump(normal).block)

    def _arrivals(self, target: Block) -> list[tuple[Instruction, Value]]:
        arrivals = list(self._signature.arrive(target))
        for old, phis in self._phis[target].items():
            policy = self._policy(old) if len(phis) > 1 else NONE
            value = defined(old.incoming(self._block))
            copies = self._table.copies(value, policy)
            # LLVM would merge phis of the same constants.
            if not is_replicated(copies) and self._is_fixed(old) and self._out.machine.register(old.type):
                copies = self._out.fork(copies[0], len(copies))
            arrivals += zip(phis, copies, strict=True)
        return arrivals

    def _is_fixed(self, phi: Instruction) -> bool:
        bases = (self._table.bases.get(value, value) for value in phi.operands)
        return all(isinstance(base, Constant) or is_fixed_address(base) for base in bases)


def _leading_operand(instruction: Instruction, operands: Sequence[Value]) -> int:
    """The place of the operand on which all its work depends. Runs that differ only in an addend share a product.

    The third argument of `fmuladd` is such an addend, and so is the pointer to which a scaled index is added.
    """
    places = list(range(len(operands)))
    if instruction.site:
        places = places[1:3]
    elif instruction.opcode == "getelementptr":
        places = [*places[1:], 0]
    return next((at for at in places if not isinstance(operands[at], Constant)), min(places))


def _position_only(instruction: Instruction) -> Mapping[str, str]:
    metadata = instruction.metadata
    return metadata if metadata.keys() <= {"dbg"} else {kind: metadata[kind] for kind in metadata if kind == "dbg"}


def _arrive(arrivals: Sequence[tuple[Instruction, Value]], block: Block) -> None:
    for phi, value in arrivals:
        phi.add_incoming(value, block)
