"""Puts expressions in the place of instructions, and writes the witness that the checker needs for it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from burnish.checker.rewrite import Replacement, Rewrite, is_pure
from burnish.checker.straightline.lifting import Guard
from burnish.checker.straightline.prover import DEFAULT_BUDGET
from burnish.checker.witness import Step
from burnish.ir.builder import Builder
from burnish.ir.edit import remove, replace_uses
from burnish.ir.model import Function, Instruction, ValueMap
from burnish.ir.types import I1, IntType, literal_struct
from burnish.ir.values import Value, const_int
from burnish.semantics.expressions import OVERFLOW_TESTS, Apply, Expr, Literal, walk
from burnish.semantics.operations import emit


@dataclass(frozen=True, eq=False)
class ExpressionChange:
    """`root` is to become `expression`."""

    root: Instruction
    expression: Expr
    #: The function's values for the expression's inputs, and for any other parts that it has already.
    values: Mapping[Expr, Value]
    #: What the proof needs: the instructions to look inside, and the conditions that are known at the root.
    through: frozenset[Value]
    guards: Sequence[Guard] = ()

    @property
    def reused(self) -> set[Value]:
        return {self.values[node] for node in walk(self.expression, stop=self.values) if node in self.values}


def independent(changes: Iterable[ExpressionChange]) -> list[ExpressionChange]:
    """As many as can be made in one step, earlier ones first: none replaces a value on which another one rests."""
    chosen = []
    roots: set[Value] = set()
    needed: set[Value] = set()
    for change in changes:
        needs = change.reused | change.through
        if change.root not in needed and roots.isdisjoint(needs):
            chosen.append(change)
            roots.add(change.root)
        needed |= needs | {change.root}
    return chosen


def carried_over(changes: Iterable[ExpressionChange], step: Step) -> dict[ExpressionChange, ExpressionChange]:
    """The changes that were left for later, as they apply to the step's target. Some lose what they rest on."""
    assert isinstance(step.witness, Rewrite)
    value_map, present = step.witness.value_map, set(step.target.instructions())

    def has_survived(value: Value) -> bool:
        return not isinstance(value, Instruction) or value_map.value(value) in present

    return {
        change: ExpressionChange(
            value_map.instruction(change.root),
            change.expression,
            {node: value_map.value(value) for node, value in change.values.items()},
            frozenset(map(value_map.value, change.through)),
            [Guard(value_map.value(guard.condition), guard.holds) for guard in change.guards],
        )
        for change in changes
        if all(map(has_survived, change.reused | change.through))
    }


def rewrite(function: Function, changes: Sequence[ExpressionChange], work: int | None = DEFAULT_BUDGET.work) -> Step:
    """A copy of the function with independent changes made, and without the instructions that they leave unused."""
    target, value_map = function.copy()
    replacements = [_replacement(change, value_map) for change in changes]
    replace_uses(target, {value_map.value(each.old): each.new for each in replacements})
    _remove_dead(target, [value_map.instruction(change.root) for change in changes])
    return Step(target, Rewrite(value_map, replacements, work))


def _replacement(change: ExpressionChange, value_map: ValueMap) -> Replacement:
    root = value_map.instruction(change.root)
    start = root.block.instructions.index(root)
    new = emit_expression(
        Builder.before(root), change.expression, {k: value_map.value(v) for k, v in change.values.items()}
    )
    added = root.block.instructions[start : root.block.instructions.index(root)]
    if added:
        added[-1].name = root.name
    return Replacement(change.root, new, added, change.through, change.guards)


def emit_expression(builder: Builder, expression: Expr, values: Mapping[Expr, Value]) -> Value:
    """Add the instructions of `expression`, except for the parts that `values` has."""
    built = dict(values)
    for node in walk(expression, stop=values):
        if isinstance(node, Literal):
            built[node] = const_int(IntType(node.bits), node.value)
        elif node not in built:
            assert isinstance(node, Apply), f"{node} has no value"
            built[node] = _emit_node(builder, node, [built[operand] for operand in node.operands])
    return built[expression]


def _emit_node(builder: Builder, node: Apply, operands: Sequence[Value]) -> Instruction:
    if node.name == "freeze":
        return builder.freeze(operands[0])
    if node.name in OVERFLOW_TESTS:
        type = operands[0].type
        pair = builder.intrinsic(node.name, literal_struct(type, I1), *operands, overloads=[type])
        return builder.extract_value(pair, 1)
    return emit(builder, node.op, operands)


def _remove_dead(function: Function, roots: Iterable[Instruction]) -> None:
    users = function.users()
    dead: dict[Instruction, None] = {}
    pending: list[Value] = list(roots)
    while pending:
        value = pending.pop()
        is_unused = all(user in dead for user in users.get(value, ()))
        if isinstance(value, Instruction) and value not in dead and is_unused and is_pure(value):
            dead[value] = None
            pending += value.operands
    remove(dead)
