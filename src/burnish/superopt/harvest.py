"""Cuts a function's integer code into fragments to search.

Each instruction belongs to the one fragment with whose root it would die. A fragment also shows the search a few
instructions that stay, the branch conditions known at its root, and which bits of its result are read.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from burnish.analysis.frequency import Frequencies
from burnish.ir.cfg import CFG
from burnish.ir.model import Instruction
from burnish.ir.types import IntType
from burnish.ir.values import ConstInt, Value
from burnish.rules.rewriting import Change
from burnish.rules.uses import Uses
from burnish.semantics.arrays import MAX_BITS
from burnish.semantics.expressions import Expr
from burnish.superopt.cost import CYCLE, CostModel
from burnish.superopt.problem import Problem
from burnish.verify.straightline.goal import ALL_BITS
from burnish.verify.straightline.lifting import Guard, Lifter, demanded_bits, guards_at, makes_promises, view_of

MAX_INSTRUCTIONS = 160
MAX_INPUTS = 6

#: What is added for context may bring the number of inputs up to this.
_COMFORTABLE_INPUTS = 3
_MAX_CONTEXT = 4
_MAX_GUARDS = 3


@dataclass(frozen=True)
class Fragment:
    root: Instruction
    problem: Problem
    #: Runs for each call of the function.
    frequency: float
    values: Mapping[Expr, Value]
    through: frozenset[Value]
    guards: Sequence[Guard]

    @property
    def heat(self) -> float:
        return self.frequency * self.problem.cost(self.problem.goal.source)

    def change(self, replacement: Expr) -> Change:
        return Change(self.root, replacement, self.values, self.through, self.guards)


def harvest(frequencies: Frequencies, model: CostModel) -> list[Fragment]:
    """The fragments of one function, the hottest first."""
    cfg = frequencies.cfg
    uses = Uses(cfg)
    unclaimed = {item for block in cfg.order for item in block.instructions if _is_searchable(item)}
    fragments = []
    for block in reversed(cfg.order):
        for root in reversed(block.instructions):
            if root in unclaimed and root in uses.users:
                dying = _within_limits(uses.dying_with(root, unclaimed))
                unclaimed.difference_update(dying)
                fragment = _fragment(dying, uses, model, frequencies.block[block])
                if not _is_hopeless(fragment):
                    fragments.append(fragment)
    return sorted(fragments, key=lambda fragment: -fragment.heat)


def _is_searchable(value: Value) -> bool:
    view = view_of(value)
    types = [operand.type for operand in (value, *view.operands)] if view else []
    return bool(view) and all(isinstance(type, IntType) and type.bits <= MAX_BITS for type in types)


def _operands(value: Value) -> list[Value]:
    view = view_of(value)
    return [operand for operand in view.operands if not isinstance(operand, ConstInt)] if view else []


def _leaves(instructions: Sequence[Value]) -> list[Value]:
    inner = set(instructions)
    return list(dict.fromkeys(operand for item in instructions for operand in _operands(item) if operand not in inner))


def _within_limits(dying: Sequence[Instruction]) -> Sequence[Instruction]:
    """The longest start of the list that has few enough inputs. Users come first, so any start dies with the root."""
    leaves: set[Value] = set()
    longest = 1
    for count, instruction in enumerate(dying[:MAX_INSTRUCTIONS], 1):
        leaves.discard(instruction)
        leaves.update(_operands(instruction))
        if len(leaves) <= MAX_INPUTS:
            longest = count
    return dying[:longest]


def _fragment(dying: Sequence[Instruction], uses: Uses, model: CostModel, frequency: float) -> Fragment:
    root = dying[0]
    through = _with_context(dying)
    guards = _relevant_guards(uses.cfg, root, through)
    through += [guard.condition for guard in guards if _can_stay(guard.condition) and guard.condition not in through]
    lifter = Lifter(set(through))
    goal = lifter.goal(root, guards, demanded_bits(root, uses.users[root]))
    free = frozenset(lifter.lift(value) for value in through[len(dying) :]) - {goal.source}
    return Fragment(root, Problem(goal, model, free), frequency, lifter.values, frozenset(through), guards)


def _can_stay(value: Value) -> bool:
    return isinstance(value, Instruction) and _is_searchable(value) and not makes_promises(value)


def _with_context(dying: Iterable[Value]) -> list[Value]:
    through = list(dying)
    allowed = max(_COMFORTABLE_INPUTS, len(_leaves(through)))
    for _ in range(_MAX_CONTEXT):
        fitting = (leaf for leaf in _leaves(through) if _can_stay(leaf) and len(_leaves([*through, leaf])) <= allowed)
        if (nearest := next(fitting, None)) is None:
            break
        through.append(nearest)
    return through


def _relevant_guards(cfg: CFG, root: Instruction, through: Sequence[Value]) -> list[Guard]:
    """The nearest conditions that speak of the fragment's values, and bring in at most one more input."""
    known = {*through, *_leaves(through)}
    guards, strangers = [], set[Value]()
    for guard in guards_at(cfg, root):
        operands = set(_operands(guard.condition) if _can_stay(guard.condition) else ())
        if guard.condition in known:
            guards.append(guard)
        elif operands & known and len(strangers | (operands - known)) <= 1:
            guards.append(guard)
            strangers |= operands - known
    return guards[:_MAX_GUARDS]


def _is_hopeless(fragment: Fragment) -> bool:
    """One ordinary instruction of which nothing more is known: LLVM has dealt with that."""
    problem = fragment.problem
    is_bare = len(fragment.through) == 1 and not fragment.guards and problem.goal.demanded == ALL_BITS
    return is_bare and problem.cost(problem.goal.source) <= CYCLE
