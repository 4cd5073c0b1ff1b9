"""Symbolic values, and the choices that LLVM leaves open."""

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from burnish.ir.model import Instruction
from burnish.semantics.table import Lane, Lanes
from burnish.smt.solver import Term

TermLane: TypeAlias = Lane[Term, Term]
TermLanes: TypeAlias = Lanes[Term, Term]


class Use(NamedTuple):
    """An operand of an instruction; or, without one, another way in which a value is drawn from."""

    user: Instruction | None
    operand: int = 0
    way: str = ""


#: The second draw from a value, which only tests whether it is undef.
AGAIN = Use(None, way="again")


@dataclass(eq=False, slots=True)
class Choice:
    """A variable that the execution picks. In the target it ranges over all values; the source may pick any one."""

    variable: Term
    #: What is chosen, such as `argument 0.0` or `NaN`. Choices of one origin on the two sides are likely to agree.
    origin: str
    #: Picked once for the whole execution. Otherwise it is one sample of undef, which an observer may take again.
    frozen: bool
    #: The uses through which a sample has passed, first to last; or where a frozen choice was made.
    path: tuple[Use, ...] = ()
    #: For a choice of `freeze`: the value that was frozen, and what became of it.
    thawed: Term | None = None
    result: Term | None = None


@dataclass(eq=False, slots=True)
class Symbolic:
    """The set of values that `lanes` takes as `undefs` range freely. Each use draws from it anew."""

    lanes: TermLanes
    undefs: tuple[Choice, ...] = ()
    #: Whether some use has taken `undefs` themselves, so that the next needs copies.
    spent: bool = True
