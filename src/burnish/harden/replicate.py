"""Instruction replication (SWIFT, SWIFT-R): compute everything several times, and compare where a value is used.

    %q = getelementptr i32, ptr %p, i64 %i          %q  = getelementptr i32, ptr %p,  i64 %i
    store i32 %v, ptr %q                            %q' = getelementptr i32, ptr %p', i64 %i'
    br i1 %c, label %a, label %b                    store i32 %v, ptr %q
                                                    stop if %q ≠ %q' or %v ≠ %v'
                                                    br i1 %c; on each way, stop unless %c' says the same

What cannot be repeated runs once, after a check of its operands, and barriers then make copies of its result.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence

from burnish.checker.carried_copies import CarriedCopies
from burnish.checker.redundancy import Redundancy
from burnish.checker.replicated_memory import ReplicatedMemory
from burnish.checker.witness import Step
from burnish.harden.builder import Copies
from burnish.harden.checks import is_replicated
from burnish.harden.computations import Computations
from burnish.harden.constants import is_fixed_address
from burnish.harden.copies import CopySet, is_offset
from burnish.harden.plan import Plan
from burnish.harden.policy import NONE
from burnish.harden.recovery import Support
from burnish.harden.rewrite import Rewrite
from burnish.harden.single_runs import SingleRuns
from burnish.harden.stores import Stores
from burnish.ir.model import Argument, Block, Function, Instruction
from burnish.ir.values import Constant, Value
from burnish.semantics.determinism import defined, is_plain, is_pure_call, is_repeatable


def replicate(
    source: Function,
    plan: Plan,
    support: Support,
    replicas: ReplicatedMemory,
    carried: CarriedCopies,
    racing: Collection[Instruction],
) -> Step:
    """`racing` holds the loads whose copies may differ without a fault."""
    return _Walk(Rewrite(source, plan, support, replicas, carried), racing).run()


class _Walk:
    """Writes the blocks, phis and terminators, and passes each other instruction to the part for its kind."""

    def __init__(self, rewrite: Rewrite, racing: Collection[Instruction]) -> None:
        self._rewrite, self._out = rewrite, rewrite.out
        self._stores = Stores(rewrite)
        self._computations = Computations(rewrite, self._stores, racing)
        self._single_runs = SingleRuns(rewrite, self._stores)
        self._heads = {block: self._out.new_block(block.name) for block in rewrite.source.blocks}
        self._phis = {block: self._empty_phis(block) for block in rewrite.cfg.order}
        self._loop_entries = {target for _, target in rewrite.cfg.retreating_edges}

    def run(self) -> Step:
        """Down the dominator tree, so that the copies which a vote renews serve all that the vote dominates."""
        rewrite = self._rewrite
        pending = [(rewrite.source.entry, 0, rewrite.recent)]
        while pending:
            block, depth, recent = pending.pop()
            rewrite.recent = recent if len(rewrite.cfg.predecessors[block]) == 1 else frozenset()
            rewrite.table.restore(depth)
            self._rewrite_block(block)
            children = reversed(rewrite.cfg.dominators.children[block])
            pending += [(child, rewrite.table.depth, rewrite.recent) for child in children]
        rewrite.checks.finish()
        for block, head in self._heads.items():
            if block not in rewrite.cfg.rank:
                self._out.enter(head)
                self._out.unreachable()
        heads = {self._heads[block]: block for block in rewrite.cfg.order}
        witness = Redundancy(heads, rewrite.origins, rewrite.replicas, rewrite.carried, rewrite.signature.phis)
        return Step(rewrite.target, witness)

    def _empty_phis(self, block: Block) -> dict[Instruction, list[Instruction]]:
        rewrite = self._rewrite
        phis = {}
        for phi in block.phis:
            count = rewrite.policy(phi).copies if is_plain(phi.type) else 1
            phis[phi] = [Instruction("phi", phi.type, [], phi.name, targets=[]) for _ in range(count)]
            rewrite.origins.update(dict.fromkeys(phis[phi], phi))
        return phis

    def _rewrite_block(self, block: Block) -> None:
        rewrite = self._rewrite
        rewrite.block, rewrite.checks.loop = block, rewrite.cfg.loop_of.get(block)
        self._out.enter(self._heads[block])
        body = block.instructions[len(self._phis[block]) : -1]
        self._open(block, body.pop(0) if body and body[0].opcode == "landingpad" else None)
        for instruction in body:
            rewrite.records += instruction.records
            if is_offset(instruction):
                rewrite.table.define_offset(instruction, defined(instruction.operands[0]))
            elif instruction.opcode == "store" and not instruction.flags:
                self._stores.add(instruction)
                rewrite.signature.step()
            elif is_repeatable(instruction) and not self._computations.must_run_once(instruction):
                self._computations.add(instruction)
            elif is_pure_call(instruction) and rewrite.policy(instruction) is not NONE:
                self._stores.check()
                self._computations.add(instruction)
            elif convention := rewrite.carried.of_call(instruction):
                self._single_runs.call_with_copies(instruction, convention)
                rewrite.signature.follow(instruction)
            elif instruction in rewrite.replicas.homes:
                rewrite.table.entries[instruction] = CopySet((rewrite.replicas.homes[instruction],), None)
            elif not rewrite.replicas.is_dropped(instruction):
                new = self._single_runs.add(instruction)
                self._single_runs.take_result(instruction, rewrite.memory.follow(instruction, new))
                rewrite.signature.follow(instruction)
        rewrite.records += block.terminator.records
        self._leave(block.terminator)

    def _open(self, block: Block, landing_pad: Instruction | None) -> None:
        rewrite, out = self._rewrite, self._out
        for phis in self._phis[block].values():
            for phi in phis:
                out.insert(phi)
        rewrite.signature.insert_phi(block)
        if landing_pad:
            self._single_runs.take_result(landing_pad, self._single_runs.add(landing_pad))
        if block is rewrite.source.entry:
            self._take_arguments()
        for old_phi, (first, *others) in self._phis[block].items():
            # LLVM would compute one loop counter from the other.
            if block in self._loop_entries and out.machine.register(first.type):
                others = [out.barrier(phi) for phi in others]
            rewrite.table.define(old_phi, [first, *others], rewrite.policy(old_phi) if others else NONE)
            rewrite.memory.note(old_phi, [first, *others])
        rewrite.signature.open(block)

    def _take_arguments(self) -> None:
        rewrite = self._rewrite
        olds, convention = rewrite.source.arguments, rewrite.convention
        copies: dict[Argument, list[Value]] = defaultdict(list)
        for old, new in zip(convention.spread(olds) if convention else olds, rewrite.target.arguments, strict=True):
            copies[old].append(new)
        for old, news in copies.items():
            if len(news) == 1:
                rewrite.fork(old, news[0], "noundef" not in old.attributes)
            else:
                rewrite.take_copies(old, news)

    def _leave(self, terminator: Instruction) -> None:
        """The copies that phis will take are made ready first, since nothing can follow the terminator."""
        rewrite = self._rewrite
        out, policy = self._out, rewrite.policy(terminator)
        successors = terminator.targets[1:] if terminator.opcode == "invoke" else terminator.targets
        if successors:
            self._stores.check()
        arrivals = {self._heads[target]: self._arrivals(target) for target in dict.fromkeys(successors)}
        condition: Copies = ()
        if terminator.operands and terminator.opcode in (("br",) if policy.recovers else ("br", "switch")):
            condition = rewrite.table.copies(defined(terminator.operands[0]), policy)
            if terminator.opcode == "switch" and is_replicated(condition):
                # So the switches share no constant.
                condition = [condition[0], out.binary("xor", condition[1], -1)]
            new = terminator.copy()
            new.operands[0] = condition[0]
            rewrite.emit(new, terminator)
        elif terminator.opcode == "ret" and rewrite.convention and rewrite.convention.has_result:
            new = self._single_runs.return_copies(terminator)
        else:
            new = self._single_runs.add(terminator)
        rewrite.tails[rewrite.block] = out.block
        new.targets = [self._heads[target] for target in terminator.targets]
        edges = [(out.block, head) for head in new.targets]
        if condition and is_replicated(condition):
            edges = (rewrite.checks.branch if new.opcode == "br" else rewrite.checks.switch)(policy, new, condition)
        elif terminator.opcode == "invoke":
            self._return_from_invoke(terminator, new)
            edges = edges[1:]
        elif terminator.opcode == "callbr":
            self._single_runs.take_result(terminator, new)
            arrivals = {
                head: [(phi, new if v is terminator else v) for phi, v in each] for head, each in arrivals.items()
            }
        for block, head in edges:
            _arrive(arrivals[head], block)

    def _return_from_invoke(self, old: Instruction, new: Instruction) -> None:
        out, normal = self._out, new.targets[0]
        new.targets = [out.new_block(), new.targets[1]]
        out.enter(new.targets[0])
        self._single_runs.take_result(old, new)
        arrivals = self._arrivals(old.targets[0])
        _arrive(arrivals, out.jump(normal).block)

    def _arrivals(self, target: Block) -> list[tuple[Instruction, Value]]:
        rewrite = self._rewrite
        arrivals = list(rewrite.signature.arrive(target))
        for old, phis in self._phis[target].items():
            policy = rewrite.policy(old) if len(phis) > 1 else NONE
            value = defined(old.incoming(rewrite.block))
            copies = rewrite.table.copies(value, policy)
            # LLVM would merge phis of the same constants.
            if not is_replicated(copies) and self._is_fixed(old) and self._out.machine.register(old.type):
                copies = self._out.fork(copies[0], len(copies))
            arrivals += zip(phis, copies, strict=True)
        return arrivals

    def _is_fixed(self, phi: Instruction) -> bool:
        bases = (self._rewrite.table.bases.get(value, value) for value in phi.operands)
        return all(isinstance(base, Constant) or is_fixed_address(base) for base in bases)


def _arrive(arrivals: Sequence[tuple[Instruction, Value]], block: Block) -> None:
    for phi, value in arrivals:
        phi.add_incoming(value, block)
