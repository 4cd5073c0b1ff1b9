"""What a search is asked, and what it answers."""

from dataclasses import dataclass, field
from enum import StrEnum

from burnish.checker.straightline.goal import Goal
from burnish.rules.model import Rule
from burnish.semantics.expressions import Expr
from burnish.superopt.cost_model import CostModel


class Method(StrEnum):
    ENUMERATE = "enumerate"
    EGRAPH = "egraph"
    STOCHASTIC = "stochastic"


@dataclass(frozen=True)
class Problem:
    """Equal fragments give equal problems, wherever they stand."""

    goal: Goal
    model: CostModel = field(default_factory=CostModel)
    #: Parts of the source that the program computes anyway, so that a replacement may use them at no cost.
    free: frozenset[Expr] = frozenset()
    #: Whether the result only steers branches and selects, and so need not reach a register.
    is_condition: bool = False
    #: Whether only better machine code counts. Otherwise simpler IR with equal machine code is worth reporting too.
    is_for_build: bool = False

    def cost(self, expression: Expr) -> int:
        return self.model.cost(expression, self.free)


@dataclass(frozen=True)
class MachineCosts:
    """Of the code that LLVM emits for the source and for its replacement, in the cost model's unit."""

    before: int
    after: int


@dataclass(frozen=True)
class Discovery:
    """A cheaper replacement, proved."""

    replacement: Expr
    method: Method
    #: The CPU time spent on the problem until it was proved.
    seconds: float
    #: None if LLVM could not compile for the machine.
    machine: MachineCosts | None


@dataclass(frozen=True)
class SearchResult:
    discovery: Discovery | None = None
    #: Whether nothing cheaper can exist among the programs that `searched` names, and longer ones cost no less.
    optimal: bool = False
    #: How far each search got, in words.
    searched: tuple[str, ...] = ()
    #: A still cheaper candidate that passed every test, but which the solver could not decide in time.
    unproved: Expr | None = None
    #: The discovery in general form, if that was asked for.
    rule: Rule | None = None
