"""SSA repair: places phis at the iterated dominance frontier of a value's copies, as LLVM's SSAUpdater does."""

from collections.abc import Iterable, Mapping, Sequence

from burnish.ir.cfg import CFG
from burnish.ir.graph import reachable
from burnish.ir.model import Block, Function, Instruction
from burnish.ir.types import Type
from burnish.ir.values import Poison, Value


class SsaVariable:
    """A variable with a known value at the end of some blocks. It places the phis that its uses turn out to need."""

    def __init__(
        self,
        cfg: CFG,
        frontiers: Mapping[Block, Sequence[Block]],
        type: Type,
        definitions: Mapping[Block, Value],
        name: str = "",
    ) -> None:
        self._cfg = cfg
        self._type, self._name = type, name
        self._definitions = definitions
        first = [join for block in definitions for join in frontiers.get(block, ())]
        self._joins = reachable(first, frontiers.__getitem__)
        self._phis: dict[Block, Instruction] = {}
        self._incomplete: list[Instruction] = []
        self._sources: dict[Block, Block | None] = {}

    def replace_in(self, user: Instruction, old: Value) -> None:
        """Make `user` read this variable where it read `old`. No definition may precede it in its block."""
        for index, operand in enumerate(user.operands):
            if operand is old:
                is_phi = user.opcode == "phi"
                user.operands[index] = self.at_end(user.targets[index]) if is_phi else self.at_start(user.block)

    def at_end(self, block: Block) -> Value:
        return self._definitions[block] if block in self._definitions else self.at_start(block)

    def at_start(self, block: Block) -> Value:
        value = self._nearest(block)
        while self._incomplete:
            phi = self._incomplete.pop()
            for source in self._cfg.predecessors[phi.block]:
                arriving = self._definitions.get(source) or self._nearest(source)
                for _ in range(source.successors.count(phi.block)):
                    phi.add_incoming(arriving, source)
        return value

    def _nearest(self, start: Block) -> Value:
        block = start if start in self._joins else self._source_above(start)
        if block is None:
            return Poison(self._type)
        if block is not start and block in self._definitions:
            return self._definitions[block]
        if block not in self._phis:
            self._phis[block] = block.insert(0, Instruction("phi", self._type, [], self._name))
            self._incomplete.append(self._phis[block])
        return self._phis[block]

    def _source_above(self, start: Block) -> Block | None:
        """The nearest strict dominator with a definition or a phi. No stretch of the tree is walked twice."""
        passed: list[Block] = []
        source = None
        for block in self._cfg.dominators.ancestors(start):
            if block is not start and (block in self._definitions or block in self._joins):
                source = block
                break
            if block in self._sources:
                source = self._sources[block]
                break
            passed.append(block)
        self._sources |= dict.fromkeys(passed, source)
        return source


def repair_ssa(function: Function, families: Iterable[Sequence[Instruction]]) -> None:
    """Each family is an instruction and its copies: make every use of any member see whichever ran last.

    The function must have no unreachable blocks, and a family at most one member in each block.
    """
    cfg = CFG(function.edit())
    frontiers = cfg.dominators.frontiers()
    users = function.users()
    members: set[Value] = set()
    for family in families:
        variable = None
        for member in family:
            for user in dict.fromkeys(users.get(member, ())):
                if user.block is member.block and user.opcode != "phi":
                    continue
                variable = variable or SsaVariable(cfg, frontiers, member.type, {each.block: each for each in family})
                variable.replace_in(user, member)
        members.update(family)
    _forget_stale_records(cfg, members)


def _forget_stale_records(cfg: CFG, suspects: set[Value]) -> None:
    """Debug records must not cost a phi, so one that its value no longer dominates says "optimised out"."""

    def current(value: Value, block: Block) -> Value:
        stale = (
            value in suspects and isinstance(value, Instruction) and not cfg.dominators.dominates(value.block, block)
        )
        return Poison(value.type) if stale else value

    for instruction in cfg.function.instructions():
        if instruction.records:
            instruction.records = tuple(
                record._replace(operands=tuple(current(value, instruction.block) for value in record.operands))
                for record in instruction.records
            )
