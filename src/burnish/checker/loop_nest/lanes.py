"""Shows, by a bisimulation of operands, that a value of the target is a value of the source in one lane.

Control is shown elsewhere to run the mirror of a block whenever each lane would run the block. So an instruction whose
value depends on when it runs (a phi, a load, a freeze, a division) must stand in that mirror. A pure one may stand
anywhere, since in SSA form a definition still holds wherever it can be used. Claims about phis may be circular; they
hold by induction on the run.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from burnish.analysis.polyhedral.nest import ELEMENTWISE, LANE, is_pure
from burnish.analysis.polyhedral.schedule import Schedule, Stage
from burnish.checker.loop_nest.guard import GuardReader
from burnish.checker.loop_nest.witness import Group
from burnish.checker.side_conditions import is_bare, same_operation
from burnish.checker.witness import Rejected, require
from burnish.ir.model import BINARY, Block, Instruction
from burnish.ir.types import I8, I64, IntType, VectorType
from burnish.ir.values import CASTS, Aggregate, ConstInt, Value
from burnish.semantics.operations import intrinsic_name

_LANEWISE = BINARY | CASTS | {"icmp", "fcmp", "fneg", "select", "freeze", "phi"}


class Element(NamedTuple):
    """A scalar of the target: a whole value, or with a `position` one element of a vector."""

    value: Value
    position: int | None = None


class _Claim(NamedTuple):
    source: Value
    lane: int
    target: Element
    #: How far the lane has got. A block that stands in several stages means its latest run.
    stage: Stage


class Lanes:
    def __init__(self, schedule: Schedule, group: Group, copy: Callable[[Value], Value], guard: GuardReader) -> None:
        self._schedule, self._group, self._copy, self._guard = schedule, group, copy, guard
        self._nest, self._body = schedule.nest, schedule.nest.body
        self._claims: set[_Claim] = set()
        self._freezes: dict[tuple[Value, int, Stage], Element] = {}
        #: The copy of each instruction with an effect, in each block that a lane runs alone. The caller fills it in.
        self.copies: dict[tuple[Instruction, Block], Instruction] = {}
        #: For each instruction of the target that may trap, the lanes whose own it is.
        self.justified: dict[Instruction, set[int]] = {}

    def require_equal(
        self, source: Value, lane: int, target: Value, stage: Stage = Stage.LOCKSTEP, is_reversed: bool = False
    ) -> None:
        """A vector stands for its element of that lane, which if it `is_reversed` is counted from the end."""
        index = self._element_of(lane, is_reversed) if isinstance(target.type, VectorType) else None
        pending = [_Claim(source, lane, Element(target, index), stage)]
        while pending:
            claim = pending.pop()
            claim = claim._replace(target=self._moved_from(claim.target, claim.lane))
            if claim not in self._claims:
                self._claims.add(claim)
                pending += self._premises(claim)

    def _element_of(self, lane: int, is_reversed: bool) -> int:
        return self._group.lanes - 1 - lane if is_reversed else lane

    @staticmethod
    def only_element(vector: Value) -> Value:
        """The scalar that was put in a vector of one element."""
        if not isinstance(vector, Instruction) or vector.opcode != "insertelement" or vector.type.scalar is vector.type:
            raise Rejected("a masked access has a strange operand")
        require(vector.operands[2] is ConstInt(I64, 0), "a masked access has a strange operand")
        return vector.operands[1]

    def _moved_from(self, element: Element, lane: int) -> Element:
        """Looks through the instructions that only move elements."""
        while True:
            mover, index = element
            if index is not None and isinstance(mover, Aggregate):
                return Element(mover.members[index])
            if not isinstance(mover, Instruction) or mover.flags:
                return element
            operands = mover.operands
            if mover.opcode == "extractelement":
                element = Element(operands[0], self._position(operands[1], operands[0], lane))
            elif mover.opcode == "insertelement":
                is_inserted = self._position(operands[2], mover, None) == index
                element = Element(operands[1]) if is_inserted else Element(operands[0], index)
            elif mover.opcode == "shufflevector" and index is not None and isinstance(operands[2], Aggregate):
                element = Element(operands[0], self._position(operands[2].members[index], operands[0], None))
            else:
                return element

    def _position(self, index: Value, vector: Value, lane: int | None) -> int:
        is_counter = self._group.tail is not None and index is self._group.tail.lane
        position = lane if is_counter else index.value if isinstance(index, ConstInt) else None
        if position is None or not isinstance(vector.type, VectorType) or position >= vector.type.count:
            raise Rejected("an element is taken from an unknown place")
        return position

    def _premises(self, claim: _Claim) -> list[_Claim]:
        source, (target, index) = claim.source, claim.target
        require(target.type.scalar is source.type, "a lane has a value of the wrong type")
        if not isinstance(source, Instruction) or source.block not in self._nest.loop:
            require(target is self._copy(source) and index is None, "a lane has the wrong invariant")
            return []
        if self._is_delayed(source) and claim.lane:
            return [claim._replace(source=source.incoming(self._body.latch), lane=claim.lane - 1)]
        if not isinstance(target, Instruction):
            raise Rejected("a lane has an invariant for a value of the loop")
        if source.opcode == "load" and target.opcode == "freeze":
            # It differs from its operand only where that is poison.
            return [claim._replace(target=Element(target.operands[0], index))]
        if source.opcode == "phi" and source.block is self._nest.loop.header:
            return self._of_loop_phi(claim, source, target)
        if is_pure(source) and source.opcode not in ("phi", "freeze"):
            return self._of_operation(claim, source, target)
        if source in self._nest.accesses and self._nest.accesses[source].is_square_root and intrinsic_name(target):
            require(intrinsic_name(target) == "sqrt" and not target.flags, "a lane computes with another operation")
            return [claim._replace(source=source.arguments[0], target=_element(target.arguments[0], index))]
        claim = claim._replace(stage=self._schedule.latest_stage(source.block, claim.stage))
        is_alone = claim.stage is not Stage.LOCKSTEP
        require(target.block is self._mirror(source, claim), "a lane's value comes from the wrong block")
        if source.opcode == "phi" and not is_alone and source.block in self._schedule.conditionals:
            return self._of_join(claim, source, target)
        if source.opcode == "phi":
            return self._of_phi(claim, source, target)
        if source in self._nest.accesses:
            made = self.copies[source, target.block] if is_alone else self._group.accesses[source][claim.lane]
            require(source.site is None or is_alone, "a lane has the result of a call that only sets errno")
            is_single = made.type is VectorType(1, source.type)
            own = self._element_of(claim.lane, self._nest.direction(self._nest.accesses[source]) < 0)
            require(target is made and index in (None, 0 if is_single else own), "a lane has another access's result")
            return []
        if source.opcode == "freeze":
            first = self._freezes.setdefault((source, claim.lane, claim.stage), claim.target)
            require(first == claim.target, "a value is frozen twice")
        else:
            require(index is None, "a division is vectorised")
            self.justified.setdefault(target, set()).add(claim.lane)
        return self._of_operation(claim, source, target)

    def _is_delayed(self, source: Instruction) -> bool:
        """A variable that has what the lane before left. In a single block, each lane computes that exactly once."""
        is_carried = source.opcode == "phi" and source not in self._nest.inductions
        return is_carried and len(self._body.blocks) == 1 and self._group.tail is None

    def _mirrors(self, claim: _Claim) -> Mapping[Block, Block]:
        if claim.stage is Stage.LEAD_IN:
            return self._group.lead_ins[claim.lane].blocks
        return self._group.tail.blocks if self._group.tail and claim.stage is Stage.TAIL else self._group.blocks

    def _mirror(self, source: Instruction, claim: _Claim) -> Block | None:
        tail = self._group.tail
        if tail and claim.stage is not Stage.TAIL and source.opcode == "phi" and source.block is tail.start:
            return tail.head if claim.stage is Stage.LOCKSTEP else self._group.lead_ins[claim.lane].head
        return self._mirrors(claim).get(source.block)

    def _of_operation(self, claim: _Claim, source: Instruction, target: Instruction) -> list[_Claim]:
        require(_is_same_in_each_lane(source, target), "a lane computes with another operation")
        skipped = int(source.site is not None and source.operands[0] is not target.operands[0])
        pairs = zip(source.operands[skipped:], target.operands[skipped:], strict=True)
        return [claim._replace(source=own, target=_element(other, claim.target.position)) for own, other in pairs]

    def _of_join(self, claim: _Claim, source: Instruction, target: Instruction) -> list[_Claim]:
        """What an arm computes need be right only in the lanes that run it, and only those select it."""
        require(target.opcode == "select" and not target.flags, "a lane has no select where the arms join")
        conditional = self._schedule.conditionals[source.block]
        pairs = zip([conditional.branch.operands[0], *conditional.arriving(source)], target.operands, strict=True)
        return [claim._replace(source=own, target=_element(other, claim.target.position)) for own, other in pairs]

    def _of_phi(self, claim: _Claim, source: Instruction, target: Instruction) -> list[_Claim]:
        require(target.opcode == "phi" and target.flags <= source.flags, "a lane has no phi where the source has one")
        tail, lead_ins = self._group.tail, self._group.lead_ins
        originals = {mirror: block for block, mirror in self._mirrors(claim).items()}
        premises = []
        for value, predecessor in zip(target.operands, target.targets, strict=True):
            arrival = claim._replace(target=_element(value, claim.target.position))
            if tail and claim.stage is Stage.TAIL and predecessor is tail.next_lane:
                premises.append(arrival._replace(stage=Stage.LOCKSTEP))
            elif lead_ins and claim.stage is Stage.LOCKSTEP and predecessor is lead_ins[-1].head:
                premises.append(arrival._replace(stage=Stage.LEAD_IN))
            else:
                require(originals.get(predecessor) in source.targets, "a phi has a strange edge")
                premises.append(arrival._replace(source=source.incoming(originals[predecessor])))
        return premises

    def _of_loop_phi(self, claim: _Claim, source: Instruction, target: Instruction) -> list[_Claim]:
        """The value is handed from tail to tail, or is the first lane's plus so many steps."""
        tail, lane, first = self._group.tail, claim.lane, self._copy(source)
        if target is first and lane == 0:
            return []
        if tail and target.opcode == "phi" and target.block is tail.next_lane and not target.flags:
            if lane == 0:
                start = _element(target.incoming(tail.parting), claim.target.position)
                return [_Claim(source, 0, start, Stage.LOCKSTEP)]
            handed = _element(target.incoming(tail.latch), claim.target.position)
            return [_Claim(source.incoming(self._body.latch), lane - 1, handed, Stage.TAIL)]
        is_sum = target.opcode == "add" or (target.opcode == "getelementptr" and target.element_type is I8)
        is_plain = is_sum and not target.flags and len(target.operands) == 2
        require(is_plain and source in self._nest.inductions, "a lane has another lane's value of a variable")
        start, offset = (self._moved_from(_element(each, claim.target.position), lane) for each in target.operands)
        require(start == Element(first) and offset.position is None, "a lane's induction variable has the wrong start")
        bits = source.type.bits if isinstance(source.type, IntType) else I64.bits
        require(offset.value.type is IntType(bits), "a lane's induction variable has the wrong step")
        error = self._nest.inductions[source].coefficient(LANE) * lane - self._guard.polynomial(_widened(offset.value))
        require(not error.wrapped(bits), "a lane's induction variable has the wrong step")
        return []


def _element(value: Value, index: int | None) -> Element:
    """An operand that is no vector, as the condition of a select may be, serves every element."""
    return Element(value, index if isinstance(value.type, VectorType) else None)


def _widened(value: Value) -> Value:
    """A word with the same low bits."""
    if isinstance(value, ConstInt):
        return ConstInt(I64, value.value)
    return (
        value.operands[0] if isinstance(value, Instruction) and value.opcode == "trunc" and not value.flags else value
    )


def _is_same_in_each_lane(source: Instruction, target: Instruction) -> bool:
    if not is_bare(target) and (target.site is None or target.site != source.site):
        return False
    if len(source.operands) != len(target.operands) or not target.flags <= source.flags:
        return False
    if source.site is not None and intrinsic_name(source) in ELEMENTWISE:
        return target.opcode == "call" and intrinsic_name(target) == intrinsic_name(source) and is_bare(target)
    if not isinstance(target.type, VectorType):
        is_alike = source.site is None or source.operands[0] is target.operands[0]
        promising = target.copy()
        promising.flags = source.flags
        return is_alike and same_operation(source, promising) and not _has_vector_operand(target)
    counts = {each.type.count for each in target.operands if isinstance(each.type, VectorType)}
    is_alike = (source.opcode, source.predicate) == (target.opcode, target.predicate)
    return is_alike and source.opcode in _LANEWISE and counts == {target.type.count}


def _has_vector_operand(item: Instruction) -> bool:
    return any(isinstance(each.type, VectorType) for each in item.operands)
