"""The fault model: what a site is, what an instruction means after a flip, and what can be known of a site."""

from dataclasses import dataclass
from enum import StrEnum

from burnish.errors import Unsupported
from burnish.ir.layout import DataLayout
from burnish.ir.model import Function, Instruction
from burnish.ir.types import VOID, ArrayType, StructType, Type, VectorType, member_types
from burnish.semantics.integers import EDGE_POISON
from burnish.semantics.operations import basic_operation_of
from burnish.semantics.table import Operation, lane_types


class Hazard(StrEnum):
    """Why a site has no finite radius."""

    OUT_OF_BOUNDS = "out-of-bounds"
    CRASH = "crash"
    HANG = "hang"
    CALLS = "calls"


class BoundMethod(StrEnum):
    DEPENDENCE = "dependence"
    FIXPOINT = "fixpoint"
    UNROLLING = "unrolling"


@dataclass
class SiteBounds:
    """What is known of one site so far. Distances are given as their measures."""

    #: No flip goes further. None is no bound.
    upper: int | None
    #: The method that gave `upper`.
    method: BoundMethod = BoundMethod.DEPENDENCE
    #: The solver has a run that goes this far.
    lower: int = 0
    hazard: Hazard | None = None
    #: In hardened code: a flip may stop the program, at a check or by a crash. `upper` bounds the outputs before that.
    may_stop: bool = False

    @property
    def is_settled(self) -> bool:
        """Whether the solver has no more to find."""
        return self.hazard is not None or (self.upper is not None and self.lower >= self.upper)

    def tighten(self, upper: int, method: BoundMethod) -> None:
        if self.upper is None or upper < self.upper:
            self.upper, self.method = upper, method


def sites(function: Function) -> list[Instruction]:
    return [instruction for instruction in function.instructions() if instruction.type is not VOID]


def machine_operation(instruction: Instruction) -> Operation | None:
    """The instruction's entry in the table, without poison flags such as `nsw`, which do not hold after a flip."""
    op = basic_operation_of(instruction)
    return op._replace(flags=op.flags & {EDGE_POISON}) if op and op.flags else op


def lane_widths(layout: DataLayout, type: Type) -> tuple[int, ...]:
    """A value that has no fixed size, such as a token, counts as one bit."""
    try:
        return tuple(map(layout.bits, lane_types(type)))
    except Unsupported:
        return (1,)


def lane_offsets(layout: DataLayout, type: Type) -> list[int]:
    """Where each lane of a value lies in memory."""
    if not isinstance(type, ArrayType | StructType | VectorType):
        return [0]
    if isinstance(type, VectorType) and layout.bits(type.element) != 8 * layout.size(type.element):
        raise Unsupported(f"{type} in memory")
    members = enumerate(member_types(type))
    return [layout.member_offset(type, at) + inner for at, member in members for inner in lane_offsets(layout, member)]
