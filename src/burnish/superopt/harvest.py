"""Harvesting, as in Souper: cuts a function's integer code into fragments to search.

Each instruction belongs to the one fragment with whose root it would die. A fragment also shows the search a few
instructions that stay, the branch conditions known at its root, and which bits of its result are read.
"""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass

from burnish.analysis.block_frequency import Frequencies
from burnish.checker.straightline.goal import ALL_BITS
from burnish.checker.straightline.lifting import (
    Guard,
    Lifter,
    demanded_bits,
    guards_at,
    has_poison_annotations,
    view_of,
)
from burnish.ir.cfg import CFG
from burnish.ir.model import Instruction
from burnish.ir.types import IntType
from burnish.ir.values import ConstInt, Value
from burnish.rules.rewriting import ExpressionChange
from burnish.rules.uses import Uses
from burnish.semantics.arrays import MAX_BITS
from burnish.semantics.expressions import Expr
from burnish.superopt.cost_model import CYCLE, CostModel
from burnish.superopt.problem import Problem

MAX_INSTRUCTIONS = 400
#: Expressions are walked by recursion.
MAX_DEPTH = 140
MAX_INPUTS = 6

#: What is added for context may bring the number of inputs up to this.
_COMFORTABLE_INPUTS = 3
_MAX_CONTEXT = 4
_MAX_GUARDS = 4
_GUARD_DEPTH = 4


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

    def change(self, replacement: Expr) -> ExpressionChange:
        return ExpressionChange(self.root, replacement, self.values, self.through, self.guards)


def harvest(frequencies: Frequencies, model: CostModel, is_for_build: bool = False) -> list[Fragment]:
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
                fragment = _fragment(dying, uses, model, frequencies.block[block], is_for_build)
                if not _is_trivial(fragment):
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
    depths: dict[Value, int] = {dying[0]: 1}
    longest = 1
    for count, instruction in enumerate(dying[:MAX_INSTRUCTIONS], 1):
        if depths[instruction] > MAX_DEPTH:
            break
        depths |= {each: max(depths.get(each, 0), depths[instruction] + 1) for each in _operands(instruction)}
        leaves.discard(instruction)
        leaves.update(_operands(instruction))
        if len(leaves) <= MAX_INPUTS:
            longest = count
    return dying[:longest]


def _fragment(
    dying: Sequence[Instruction], uses: Uses, model: CostModel, frequency: float, is_for_build: bool
) -> Fragment:
    root = dying[0]
    through = _with_context(dying)
    guards = _relevant_guards(uses.cfg, root, through)
    through += dict.fromkeys(step for steps in guards.values() for step in steps)
    lifter = Lifter(set(through))
    goal = lifter.goal(root, guards, demanded_bits(root, uses.users[root]))
    free = frozenset(lifter.lift(value) for value in through[len(dying) :]) - {goal.source}
    is_condition = all(user.opcode in ("br", "select") and user.operands[0] is root for user in uses.users[root])
    problem = Problem(goal, model, free, is_condition, is_for_build)
    return Fragment(root, problem, frequency, lifter.values, frozenset(through), list(guards))


def _can_stay(value: Value) -> bool:
    return isinstance(value, Instruction) and _is_searchable(value) and not has_poison_annotations(value)


def _with_context(dying: Iterable[Value]) -> list[Value]:
    through = list(dying)
    allowed = max(_COMFORTABLE_INPUTS, len(_leaves(through)))
    for _ in range(_MAX_CONTEXT):
        fitting = (leaf for leaf in _leaves(through) if _can_stay(leaf) and len(_leaves([*through, leaf])) <= allowed)
        if (nearest := next(fitting, None)) is None:
            break
        through.append(nearest)
    return through


def _relevant_guards(cfg: CFG, root: Instruction, through: Sequence[Value]) -> dict[Guard, list[Value]]:
    """The nearest conditions on the fragment's values that bring in at most one more input, and their instructions."""
    known = {*through, *_leaves(through)}
    guards: dict[Guard, list[Value]] = {}
    new_inputs: set[Value] = set()
    for guard in guards_at(cfg, root):
        steps = _leading_to(known, guard.condition, _GUARD_DEPTH)
        if (
            steps is not None
            and len(guards) < _MAX_GUARDS
            and len(more := new_inputs.union(_leaves(steps)) - known) <= 1
        ):
            guards[guard], new_inputs = steps, more
    return guards


def _leading_to(known: Container[Value], value: Value, depth: int) -> list[Value] | None:
    """The instructions that compute `value` from known values; None if it has nothing to do with those."""
    if value in known:
        return []
    if not depth or not _can_stay(value):
        return None
    ways = [way for operand in _operands(value) if (way := _leading_to(known, operand, depth - 1)) is not None]
    return [value, *(step for way in ways for step in way)] if ways else None


def _is_trivial(fragment: Fragment) -> bool:
    """One ordinary instruction of which nothing more is known: LLVM has dealt with that."""
    problem = fragment.problem
    is_bare = len(fragment.through) == 1 and not fragment.guards and problem.goal.demanded == ALL_BITS
    return is_bare and problem.cost(problem.goal.source) <= CYCLE
