"""Lanes that come from one reading of undef. `select i1 undef, <0, 0>, <1, 1>` is a set of two vectors, not of four.

Lanes are compared one by one, which shows refinement if the source's are independent. Where the source looks at two
that may not be, the leaves behind them are *tied*. The target reads an operand anew, all lanes at once, if it has a
tied leaf that is kin to another operand's. Its terms then cover its lanes together, and not only each alone.
"""

from collections.abc import Iterable, Sequence

from burnish.ir.graph import reachable
from burnish.ir.model import LANE_MOVERS, Instruction
from burnish.ir.values import Constant, ConstInt, Value
from burnish.semantics.operations import mixes_lanes, operands_of, operation_of
from burnish.semantics.table import LANEWISE, lane_types


class Ties:
    """Each set of leaves is a mask."""

    def __init__(self) -> None:
        self.tied = 0
        #: The leaves of the lanes of one input, or of one reading.
        self._families: set[int] = set()
        #: What the leaves of further readings and of loop variables stand for.
        self._links: set[tuple[int, int]] = set()

    def relate(self, family: int) -> None:
        if family.bit_count() > 1:
            self._families.add(family)
            self.link(family, family)

    def link(self, leaves: int, behind: int) -> None:
        self._links.add((leaves, behind))

    def kin(self, leaves: int) -> int:
        """The tied ones among them, with the rest of their families."""
        found = own = leaves & self.tied
        for family in self._families if own else ():
            found |= family if family & own else 0
        return found

    def tie(self, observed: Iterable[Sequence[int]]) -> bool:
        """Given the leaves of each lane of each value that the source observes. It says whether any tie is new."""
        before = self.tied
        for lanes in observed:
            seen = 0
            for lane in map(self._behind, lanes):
                self.tied |= seen & lane
                seen |= lane
        return self.tied != before

    def _behind(self, leaves: int) -> int:
        while more := next((behind for head, behind in self._links if head & leaves and behind & ~leaves), 0):
            leaves |= more
        return leaves


def observes_lanes(user: Instruction) -> bool:
    """Whether it combines the lanes of an operand, or shows them to other code."""
    operation = operation_of(user)
    if operation is None:
        return user.opcode not in ("getelementptr", "icmp", "ptrtoint", "ptrtoaddr", "inttoptr", "addrspacecast")
    if operation.name == "bitcast":
        return len(lane_types(user.type)) % len(lane_types(user.operands[0].type)) != 0
    return operation.name not in LANE_MOVERS and mixes_lanes(operation)


def has_independent_lanes(value: Value) -> bool:
    """Whether each of its lanes is seen to come from uses of its own."""
    return all(_keeps_apart(each) is not None for each in reachable([value], lambda each: _keeps_apart(each) or ()))


def _keeps_apart(value: Value) -> Sequence[Value] | None:
    """The values whose lanes must be independent for this one's to be. None if that would not do."""
    if isinstance(value, Constant) or len(lane_types(value.type)) == 1:
        return ()
    if not isinstance(value, Instruction):
        return None
    if value.opcode == "phi":
        return value.operands
    if (operation := operation_of(value)) is None:
        return None
    match operation.name:
        case "shufflevector":
            chosen = [index for index in operation.indices if index >= 0]
            is_kept = len(set(chosen)) == len(chosen)
        case "insertelement":
            is_kept = isinstance(value.operands[2], ConstInt)
        case "select":
            is_kept = value.operands[0].type is not value.operands[0].type.scalar
        case name:
            is_kept = name in ("insertvalue", "extractvalue") or (name in LANEWISE and not mixes_lanes(operation))
    return operands_of(value) if is_kept else None
