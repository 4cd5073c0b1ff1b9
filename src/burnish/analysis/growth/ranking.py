"""Bounds a loop's passes by a counter that moves toward a limit, over mathematical integers."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from burnish.ir.cfg import CFG, Loop
from burnish.ir.debuginfo import is_unsigned, source_variables
from burnish.ir.graph import reachable
from burnish.ir.model import Instruction
from burnish.ir.values import FALSE, TRUE, ConstInt, Value
from burnish.semantics.integers import NEGATED

_CONVERSIONS = ("sext", "zext", "trunc", "freeze", "ptrtoint")
#: Far more than any test that people write.
_MOST_EXPANSIONS = 200

#: A sum of values with integer factors. None stands for 1.
Sum = Counter[Value | None]


@dataclass(frozen=True)
class Rank:
    """The loop's header runs at most `distance + 2` times, where each value counts by its magnitude.

    If the rank `is_geometric`, the number of binary digits of the distance takes its place.
    """

    distance: dict[Value | None, int]
    is_geometric: bool = False


def find_rank(cfg: CFG, loop: Loop) -> Rank | None:
    """Of the counters that limit the loop, one whose limit the loop does not compute, if there is any."""
    ranks = [rank for test in _tests(cfg, loop) for rank in _ranks(loop, *test)]
    return min(
        ranks,
        key=lambda rank: (any(map(loop.defines, filter(None, rank.distance))), not rank.is_geometric),
        default=None,
    )


def _tests(cfg: CFG, loop: Loop) -> Iterator[tuple[str, Value, Value]]:
    """The comparisons that hold in every pass after which the loop goes on."""
    for block, outside in loop.exits:
        branch = block.terminator
        if branch.opcode == "br" and all(cfg.dominators.dominates(block, latch) for latch in loop.latches):
            yield from _implied(cfg, loop, branch.operands[0], branch.targets[1] is outside)


def _implied(cfg: CFG, loop: Loop, condition: Value, holds: bool) -> Iterator[tuple[str, Value, Value]]:
    if not isinstance(condition, Instruction) or condition.block not in loop:
        return
    operands = condition.operands
    if condition.opcode == "icmp":
        yield condition.predicate if holds else NEGATED[condition.predicate], operands[0], operands[1]
    elif condition.opcode == "xor" and operands[1] is TRUE:
        yield from _implied(cfg, loop, operands[0], not holds)
    elif condition.opcode == ("and" if holds else "or"):
        for operand in operands:
            yield from _implied(cfg, loop, operand, holds)
    elif condition.opcode == "phi" and cfg.loop_of[condition.block].header is not condition.block:
        # `a && b` is a phi of false, where a failed, and b.
        arrivals = [
            pair for pair in zip(operands, condition.targets, strict=True) if pair[0] is not (FALSE if holds else TRUE)
        ]
        if len(arrivals) == 1:
            value, source = arrivals[0]
            yield from _implied(cfg, loop, value, holds)
            while source is not loop.header and len(cfg.predecessors[source]) == 1:
                branch = cfg.predecessors[source][0].terminator
                if branch.opcode == "br" and len(set(branch.targets)) == 2 and condition.block in branch.targets:
                    yield from _implied(cfg, loop, branch.operands[0], branch.targets[0] is source)
                source = branch.block


def _ranks(loop: Loop, predicate: str, left: Value, right: Value) -> Iterator[Rank]:
    if predicate == "ne":
        yield from _ranks_of_inequality(loop, left, right)
    elif predicate != "eq":
        low, high = (left, right) if predicate[1] == "l" else (right, left)
        if isinstance(low, Instruction) and low.opcode == "mul" and low.operands[0] is low.operands[1]:
            low = low.operands[0]  # No integer exceeds its square.
        yield from _linear(loop, _difference(high, low))
        if _doubles(loop, _unconverted(low)):
            yield Rank(_magnitudes(_expand(high)), is_geometric=True)
        if isinstance(low, ConstInt) and low.signed >= predicate.endswith("e") and (start := _halves_from(loop, high)):
            yield Rank(_magnitudes(_expand(start)), is_geometric=True)


def _ranks_of_inequality(loop: Loop, left: Value, right: Value) -> Iterator[Rank]:
    """A counter that has passed its limit never meets it, so this test must be the only way out. Or it would wrap."""
    counter = _unconverted(left)
    is_to_zero = isinstance(right, ConstInt) and not right.value
    if len(loop.exits) == 1:
        yield from _linear(loop, _difference(right, left))
        yield from _linear(loop, _difference(left, right))
    elif is_to_zero:
        for value in filter(None, _expand(left)):
            if _start(loop, value) and _is_unsigned_variable(loop, value):
                yield from _linear(loop, Sum({value: 1}))
    if is_to_zero and (start := _halves_from(loop, left)) and all(s.opcode != "ashr" for s in _updates(loop, counter)):
        yield Rank(_magnitudes(_expand(start)), is_geometric=True)


def _is_unsigned_variable(loop: Loop, value: Value) -> bool:
    """Only the source can say: a `short`, and any signed number under `-fwrapv`, counts without `nsw` too."""
    function = loop.header.function
    variable = source_variables(function).get(value)
    return variable is not None and is_unsigned(function.module, variable.type_node or "null")


def _linear(loop: Loop, slack: Sum) -> Iterator[Rank]:
    """`slack` is not negative while the loop goes on. Its counters must together shrink it in every pass."""
    distance, fall = Sum(), 0.0
    for value, factor in slack.items():
        start = _start(loop, value) if value else None
        step = _least_step(loop, value, -1 if factor > 0 else 1) if value and start else -math.inf
        if start and step >= 0:
            fall += step * abs(factor)
            distance.update({term: factor * own for term, own in _expand(start).items()})
        else:
            distance[value] += factor
    if fall >= 1:
        yield Rank(_magnitudes(distance))


def _magnitudes(total: Sum) -> dict[Value | None, int]:
    return {value: abs(factor) for value, factor in total.items() if factor}


def _difference(high: Value, low: Value) -> Sum:
    total = _expand(high)
    total.subtract(_expand(low))
    return Sum({value: factor for value, factor in total.items() if factor})


def _expand(root: Value) -> Sum:
    total, pending = Sum(), [(root, 1)]
    for _ in range(_MOST_EXPANSIONS):
        if pending:
            value, factor = pending.pop()
            if isinstance(value, ConstInt) and (value.signed >= 0 or value is not root):
                total[None] += factor * value.signed
            elif parts := _summands(value):
                pending += [(part, factor * own) for part, own in parts]
            else:
                total[value] += factor
    for value, factor in pending:
        total[value] += factor
    return total


def reads_constants_as_signed(instruction: Instruction) -> bool:
    """IR has no signedness, so elsewhere a constant that looks negative may be a large unsigned one."""
    if "nsw" in instruction.flags or instruction.opcode in ("sdiv", "srem", "ashr", "sext", "sitofp", "getelementptr"):
        return True
    step = instruction.operands[1] if instruction.opcode == "add" else None
    return isinstance(step, ConstInt) and step.signed == -1


def looks_negative(value: Value) -> bool:
    return isinstance(value, ConstInt) and value.signed < 0


def _summands(value: Value) -> list[tuple[Value, int]]:
    if not isinstance(value, Instruction):
        return []
    operands = value.operands
    if not reads_constants_as_signed(value) and any(map(looks_negative, operands)):
        return []
    if value.opcode in _CONVERSIONS and _unconverted(value) is not value:
        return [(operands[0], 1)]
    if value.opcode in ("add", "sub"):
        return [(operands[0], 1), (operands[1], 1 if value.opcode == "add" else -1)]
    if value.opcode == "mul" and isinstance(operands[1], ConstInt):
        return [(operands[0], operands[1].signed)]
    if value.opcode == "getelementptr" and value.element_type and len(operands) == 2:
        return [(operands[0], 1), (operands[1], value.block.function.module.layout.size(value.element_type))]
    return []


def _unconverted(value: Value) -> Value:
    while isinstance(value, Instruction) and value.opcode in _CONVERSIONS and value.operands[0].type is not TRUE.type:
        value = value.operands[0]
    return value


def _start(loop: Loop, counter: Value) -> Value | None:
    if not isinstance(counter, Instruction) or counter.opcode != "phi" or counter.block is not loop.header:
        return None
    starts = {value for value, source in zip(counter.operands, counter.targets, strict=True) if source not in loop}
    return starts.pop() if len(starts) == 1 else None


def _next_values(loop: Loop, counter: Value) -> list[Value]:
    return (
        [counter.incoming(latch) for latch in loop.latches]
        if isinstance(counter, Instruction) and _start(loop, counter)
        else []
    )


def _updates(loop: Loop, counter: Value) -> list[Instruction]:
    """What the counter's next value may be, seen through conversions and choices."""

    def passed_on(value: Value) -> list[Value]:
        is_choice = (
            isinstance(value, Instruction) and value.opcode == "phi" and value.block in loop and value is not counter
        )
        return list(map(_unconverted, value.operands)) if is_choice and isinstance(value, Instruction) else []

    ends = [
        value for value in reachable(map(_unconverted, _next_values(loop, counter)), passed_on) if not passed_on(value)
    ]
    found = [value for value in ends if isinstance(value, Instruction)]
    return found if len(found) == len(ends) else []


def _scales_by(loop: Loop, counter: Value, arithmetic: tuple[str, ...], shifts: tuple[str, ...]) -> bool:
    def scales(step: Instruction) -> bool:
        if step.opcode not in (*arithmetic, *shifts) or _unconverted(step.operands[0]) is not counter:
            return False
        amount = step.operands[1]
        return isinstance(amount, ConstInt) and amount.signed >= (1 if step.opcode in shifts else 2)

    updates = _updates(loop, counter)
    return bool(updates) and all(map(scales, updates))


def _doubles(loop: Loop, counter: Value) -> bool:
    start = _start(loop, counter)
    return isinstance(start, ConstInt) and start.signed > 0 and _scales_by(loop, counter, ("mul",), ("shl",))


def _halves_from(loop: Loop, value: Value) -> Value | None:
    counter = _unconverted(value)
    return _start(loop, counter) if _scales_by(loop, counter, ("udiv", "sdiv"), ("lshr", "ashr")) else None


def _least_step(loop: Loop, counter: Value, direction: int) -> float:
    """The least that one pass moves the counter in `direction`, by shortest paths through its updates."""
    moves: dict[Value, list[tuple[Value, int]]] = {counter: []}
    pending = _next_values(loop, counter)
    while pending:
        value = pending.pop()
        if value in moves:
            continue
        if not isinstance(value, Instruction) or value.block not in loop:
            return -math.inf
        if value.opcode in ("phi", "select") and value.block is not loop.header:
            moves[value] = [(source, 0) for source in value.operands[value.opcode == "select" :]]
        else:
            total = _expand(value)
            amount = total.pop(None, 0)
            if list(total.values()) != [1] or value in total:
                return -math.inf
            moves[value] = [(source, amount * direction) for source in total if source]
        pending += [source for source, _ in moves[value]]
    least = dict.fromkeys(moves, math.inf) | {counter: 0}
    for _ in range(len(moves) + 1):
        before = dict(least)
        for value, sources in reversed(moves.items()):
            least[value] = min([least[value], *(least[source] + amount for source, amount in sources)])
        if least == before:
            return min(least[value] for value in _next_values(loop, counter))
    return -math.inf
