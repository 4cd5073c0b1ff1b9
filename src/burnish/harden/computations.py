"""Instructions without effect, loads among them: one run for each copy, or the runs of a staged voter."""

from collections.abc import Callable, Collection, Sequence

from burnish.harden.builder import Copies
from burnish.harden.checks import Runs, is_replicated
from burnish.harden.policy import NONE, Policy
from burnish.harden.recovery import Rerun, is_small
from burnish.harden.replicated_memory import reloader
from burnish.harden.rewrite import Rewrite, position_only
from burnish.harden.stores import Stores
from burnish.ir.model import NO_FLAGS, Instruction
from burnish.ir.redundancy import COPIED_LOAD
from burnish.ir.types import VectorType
from burnish.ir.values import Constant, Value
from burnish.semantics.determinism import VOLATILE, shift_mask, total_operands, total_site


class Computations:
    def __init__(self, rewrite: Rewrite, stores: Stores, racing: Collection[Instruction]) -> None:
        self._rewrite, self._out, self._stores, self._racing = rewrite, rewrite.out, stores, racing
        #: Runs that wait for their only user, and runs that wait for the next vote.
        self._unvoted: dict[Value, Runs] = {}
        self._ballots: dict[Value, Runs] = {}

    def must_run_once(self, instruction: Instruction) -> bool:
        """Whether it is a load that may race, and whose copies would raise a false alarm or cost too much.

        A staged voter may stop if they differ. The address of a global scalar is a constant, so a second load would
        protect next to nothing; and in small code, to check the address first takes half the bytes.
        """
        if instruction not in self._racing:
            return False
        rewrite, pointer = self._rewrite, instruction.operands[0]
        if (policy := rewrite.chosen_policy(instruction)).is_staged:
            return not policy.always_recovers
        is_scalar_by_name = isinstance(pointer, Constant) and not isinstance(instruction.type, VectorType)
        return (is_scalar_by_name or is_small(rewrite.source)) and not rewrite.replicas.distance(pointer)

    def add(self, instruction: Instruction) -> None:
        rewrite = self._rewrite
        policy = rewrite.chosen_policy(instruction)
        if instruction.opcode == "load":
            self._stores.check_if_mendable()
            rewrite.vote_on_address(instruction.operands[0], policy, for_store=False)
        if policy.is_staged:
            self._add_staged(instruction, policy)
            return
        operands = rewrite.operand_copies(instruction, total_operands(instruction), policy)
        if instruction.opcode == "load" or any(map(is_replicated, operands)):
            copies: Copies = [self._run(instruction, row, n) for n, row in enumerate(zip(*operands, strict=True))]
        else:
            copies = [self._run(instruction, [each[0] for each in operands], 0)] * policy.copies
        is_confirmed = is_replicated(copies) and (instruction in self._racing or self._repairs(instruction, policy))
        if is_confirmed:
            copies = self._confirm_load(instruction, policy, copies, operands[0])
        elif policy.retries and is_replicated(copies):
            rerun = self._rerunner(instruction, lambda index: [each[index] for each in operands])
            copies = rewrite.checks.renew(policy, self._out.sealed(copies), policy.copies, rerun)
        rewrite.table.define(instruction, copies, policy, voted_in=rewrite.block if is_confirmed else None)
        rewrite.memory.note(instruction, copies)

    def _repairs(self, instruction: Instruction, policy: Policy) -> bool:
        """Whether it is a load that mends the copy of memory which it outvotes."""
        return (
            instruction.opcode == "load"
            and policy.recovers
            and bool(self._rewrite.replicas.distance(instruction.operands[0]))
        )

    def _confirm_load(self, load: Instruction, policy: Policy, copies: Copies, address: Copies) -> Copies:
        rewrite = self._rewrite
        if distance := rewrite.replicas.distance(load.operands[0]):
            helper = reloader(rewrite.support, self._out, load, policy, distance)
            return rewrite.checks.confirm_by(helper, copies, address)
        return rewrite.checks.confirm_load(policy, copies, address, lambda at: self._run(load, [at], 0))

    def _add_staged(self, instruction: Instruction, policy: Policy) -> None:
        """All runs take the same operands, but for those that are fused with this one and so have not been voted on."""
        rewrite = self._rewrite
        operands = total_operands(instruction)
        single = {value: rewrite.table.copies(value, NONE)[0] for value in operands if value not in self._unvoted}
        fused = {value: self._unvoted.pop(value) for value in operands if value in self._unvoted}
        rerun = self._rerunner(instruction, lambda index: [single.get(v) or fused[v].rerun(index) for v in operands])
        is_apart_already = operands[_leading_operand(instruction, operands)] in fused
        results = []
        for index in range(policy.quorum):
            row = [single.get(value) or fused[value].results[index] for value in operands]
            run = self._run_apart if index and not is_apart_already else self._run
            results.append(run(instruction, row, index))
        may_race = instruction in self._racing or any(runs.may_race for runs in fused.values())
        if instruction in rewrite.plan.fused:
            self._unvoted[instruction] = Runs(policy, results, rerun, may_race)
            return
        self._ballots[instruction] = Runs(policy, self._out.sealed(results), rerun, may_race)
        if instruction not in rewrite.plan.deferred:
            winners = rewrite.checks.vote_together(list(self._ballots.values()))
            for voted, winner in zip(self._ballots, winners, strict=True):
                rewrite.table.define(voted, [winner], NONE)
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

    def _run(self, old: Instruction, operands: Sequence[Value], index: int) -> Instruction:
        """The total form of an instruction, as the copy of that number."""
        rewrite = self._rewrite
        row, flags = list(operands), NO_FLAGS
        if old.opcode == "load":
            flags = VOLATILE
            # The further copies of shared memory may lag behind, and only a reload asks the runtime whether they do.
            if not (rewrite.chosen_policy(old).is_staged and rewrite.replicas.is_shared(old.operands[0])):
                row[0] = rewrite.memory.address(row[0], old.operands[0], index)
        elif mask := shift_mask(old):
            row[1] = self._out.binary("and", row[1], mask)
        new = Instruction(
            old.opcode, old.type, row, old.name, (), flags, old.predicate, old.element_type, old.align, old.indices
        )
        new.site = total_site(old)
        if not index:
            new.metadata = position_only(old)
        if flags:
            new.metadata = {**new.metadata, COPIED_LOAD: "!{}"}
        return rewrite.emit(new, old)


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
