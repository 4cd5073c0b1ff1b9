"""From a function's instructions to expressions, with what the code around them says of their inputs and results."""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple

from burnish.checker.straightline.goal import ALL_BITS, Goal
from burnish.ir.cfg import CFG
from burnish.ir.model import Argument, Block, Instruction
from burnish.ir.types import I1, IntType
from burnish.ir.values import FALSE, TRUE, ConstInt, Value
from burnish.semantics.expressions import OVERFLOW_TESTS, Expr, Facts, Input, Literal, build, negation
from burnish.semantics.operations import basic_operation_of, intrinsic_name, operands_of

_UNDEF_DEPTH = 6
_GUARD_DEPTH = 16


class OperationView(NamedTuple):
    """An instruction as an expression sees it."""

    name: str
    flags: frozenset[str]
    operands: Sequence[Value]


class Guard(NamedTuple):
    """A condition whose outcome is known at some place."""

    condition: Value
    holds: bool


def view_of(value: Value) -> OperationView | None:
    """None for anything but one of the table's operations on scalar integers."""
    if not isinstance(value, Instruction) or not isinstance(value.type, IntType):
        return None
    if value.opcode == "extractvalue":
        return _overflow_view(value)
    op = basic_operation_of(value)
    if op is None or not all(isinstance(type, IntType) for type in op.operand_types) or op.name == "bitcast":
        return None
    if value.site and value.site.bundles:
        return None
    return OperationView(op.predicate or op.name, op.flags, operands_of(value))


def _overflow_view(extract: Instruction) -> OperationView | None:
    call = extract.operands[0]
    if (
        not isinstance(call, Instruction)
        or (name := intrinsic_name(call)) not in OVERFLOW_TESTS
        or has_poison_annotations(call)
    ):
        return None
    return OperationView(name if extract.indices == (1,) else name[1:4], frozenset(), call.arguments)


def has_poison_annotations(instruction: Instruction) -> bool:
    """Whether an attribute or metadata can make it poison where the table does not."""
    site = instruction.site
    attributes = (site.result, *site.arguments) if site else ()
    return "range" in instruction.metadata or any(name != "noundef" for group in attributes for name in group)


class Lifter:
    """Looks inside the instructions in `through`. Every other value becomes an input."""

    def __init__(self, through: Container[Value]) -> None:
        self.through = through
        #: For each expression, a value that is exactly it, and so may stand for it in a replacement.
        self.values: dict[Expr, Value] = {}
        #: These may be poison where their expression is not. That is safe in a source, but not in a replacement.
        self.inexact: set[Value] = set()
        self._lifted: dict[Value, Expr] = {}
        self._input_count = 0

    def lift(self, value: Value) -> Expr:
        if value not in self._lifted:
            self._lifted[value] = self._expression(value)
            if value not in self.inexact:
                self.values.setdefault(self._lifted[value], value)
        return self._lifted[value]

    def goal(self, root: Instruction, guards: Iterable[Guard], demanded: int = ALL_BITS) -> Goal:
        source = self.lift(root)
        return Goal(source, tuple(map(self.assumption, guards)), demanded)

    def assumption(self, guard: Guard) -> Expr:
        condition = self.lift(guard.condition)
        return condition if guard.holds else negation(condition)

    def _expression(self, value: Value) -> Expr:
        assert isinstance(value.type, IntType)
        if isinstance(value, ConstInt):
            return Literal(value.value, value.type.bits)
        view = view_of(value) if value in self.through else None
        if view is None:
            self._input_count += 1
            return Input(f"x{self._input_count}", value.type.bits, facts_of(value))
        assert isinstance(value, Instruction)
        operands = [self.lift(operand) for operand in view.operands]
        if has_poison_annotations(value) or not self.inexact.isdisjoint(view.operands):
            self.inexact.add(value)
        return build(view.name, *operands, bits=value.type.bits, flags=view.flags)


def facts_of(value: Value) -> Facts:
    return Facts(not _is_well_defined(value), _may_be_undef(value, _UNDEF_DEPTH), _range_of(value))


def _is_well_defined(value: Value) -> bool:
    if isinstance(value, Instruction):
        is_noundef = "noundef" in value.site.result if value.site else "noundef" in value.metadata
        return is_noundef or value.opcode == "freeze"
    return isinstance(value, ConstInt) or (isinstance(value, Argument) and "noundef" in value.attributes)


def _may_be_undef(value: Value, depth: int) -> bool:
    if _is_well_defined(value):
        return False
    view = view_of(value) if depth else None
    return view is None or any(_may_be_undef(operand, depth - 1) for operand in view.operands)


def _range_of(value: Value) -> tuple[int, int] | None:
    text = ""
    if isinstance(value, Argument):
        text = value.attributes.get("range", "")
    elif isinstance(value, Instruction) and "range" in value.metadata:
        text = ", ".join(value.block.function.module.metadata[value.metadata["range"]].items)
    elif isinstance(value, Instruction) and value.site:
        text = value.site.result.get("range", "")
    bounds = re.fullmatch(r"i\d+ (-?\d+), (?:i\d+ )?(-?\d+)", text)
    return (int(bounds[1]), int(bounds[2])) if bounds and bounds[1] != bounds[2] else None


def guards_at(cfg: CFG, instruction: Instruction) -> list[Guard]:
    """What the nearest dominating branches and calls of `llvm.assume` have established, the nearest first."""
    guards: list[Guard] = []
    block, earlier = instruction.block, instruction.block.instructions[: cfg.index[instruction]]
    for _ in range(_GUARD_DEPTH):
        for call in earlier:
            if call.opcode == "call" and call.callee == "llvm.assume":
                guards += _parts(Guard(call.arguments[0], True))
        guards += _entry_guards(cfg, block)
        if block is cfg.function.entry:
            break
        block = cfg.dominators.parent[block]
        earlier = block.instructions
    return list(dict.fromkeys(guards))


def _entry_guards(cfg: CFG, block: Block) -> Iterator[Guard]:
    """The condition of the one edge by which the block is first reached, if there is just one."""
    entries = [source for source in cfg.predecessors[block] if not cfg.dominators.dominates(block, source)]
    if len(entries) == 1:
        branch = entries[0].terminator
        if branch.opcode == "br" and len(set(branch.targets)) == 2:
            yield from _parts(Guard(branch.operands[0], branch.targets[0] is block))


def _parts(guard: Guard, depth: int = 4) -> Iterator[Guard]:
    """Both sides of an `and` that holds, or of an `or` that does not."""
    condition, sides = guard.condition, []
    if isinstance(condition, Instruction) and condition.type is I1 and depth:
        if condition.opcode == ("and" if guard.holds else "or"):
            sides = condition.operands
        elif condition.opcode == "select":
            test, then, otherwise = condition.operands
            if guard.holds and otherwise is FALSE:
                sides = [test, then]
            elif not guard.holds and then is TRUE:
                sides = [test, otherwise]
    if not sides:
        yield guard
    for side in sides:
        yield from _parts(Guard(side, guard.holds), depth - 1)


def demanded_bits(value: Instruction, users: Iterable[Instruction]) -> int:
    """The bits of `value` that can change what one of its users gives."""
    assert isinstance(value.type, IntType)
    ones, demanded = (1 << value.type.bits) - 1, 0
    for user in users:
        demanded |= _demand_of(user) & ones
    return ALL_BITS if demanded == ones else demanded


def _demand_of(user: Instruction) -> int:
    # A flag makes the user poison according to bits that it otherwise ignores.
    if user.flags or not isinstance(user.type, IntType):
        return ALL_BITS
    ones = (1 << user.type.bits) - 1
    match user.opcode, user.operands:
        case "trunc", _:
            return ones
        case "and", [_, ConstInt(value=mask)]:
            return mask
        case "or", [_, ConstInt(value=mask)]:
            return ~mask
        case "shl", [_, ConstInt(value=amount)] if amount < user.type.bits:
            return ones >> amount
        case "lshr" | "ashr", [_, ConstInt(value=amount)] if amount < user.type.bits:
            return ones << amount
    return ALL_BITS
