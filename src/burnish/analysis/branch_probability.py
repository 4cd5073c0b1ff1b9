"""Branch probabilities: the probability of each way out of a block.

The first source that speaks decides: `!prof` metadata (a profile, or a lowered `__builtin_expect`), a call of
`llvm.expect`, a constant condition, a trip count, and last the heuristics, after Ball and Larus, whose odds multiply.
No probability is 0: a profile shows what is likely, never what is impossible.
"""

import struct
from collections.abc import Sequence
from functools import cached_property

from burnish.analysis.induction import exit_tests, split_offset, unconverted
from burnish.ir.cfg import CFG
from burnish.ir.model import Block, Instruction
from burnish.ir.types import IntType, PointerType
from burnish.ir.values import NULL, TRUE, ConstFloat, ConstInt, Value

#: The trip count of a loop about which nothing is known.
DEFAULT_TRIPS = 16
#: The odds of what `__builtin_expect` names, as LLVM has them, and against a path that ends the program or is `cold`.
EXPECTED_ODDS = 2000.0
#: The weight of an edge that a profile never saw, in runs.
_UNSEEN = 1e-3
_NEVER = 1e-9

_POINTERS_EQUAL = 0.25
_IS_NULL = 0.15
_NUMBERS_EQUAL = 0.5
_IS_NEGATIVE = 0.3
_IS_NAN = 0.001
_ENTERS_LOOP = 3.0
_RETURNS_FAILURE = 0.25
_LONGEST_PERIOD = 1 << 20


def recorded_weights(instruction: Instruction) -> list[float] | None:
    """The `branch_weights` of a terminator or a select."""
    if "prof" not in instruction.metadata:
        return None
    kind, *items = instruction.block.function.module.metadata[instruction.metadata["prof"]].items
    weights = [max(int(item.split()[1]) % 2**32, _UNSEEN) for item in items if item.startswith("i32 ")]
    ways = 2 if instruction.opcode == "select" else len(instruction.targets)
    return weights if kind == '!"branch_weights"' and len(weights) == ways else None


def select_probability(select: Instruction) -> float:
    """The chance that a select takes its first value."""
    weights = recorded_weights(select)
    return weights[0] / sum(weights) if weights else condition_probability(select.operands[0])


def condition_probability(condition: Value) -> float:
    weights = _stated_weights(condition) or [_condition_odds(condition), 1.0]
    return weights[0] / sum(weights)


class Branches:
    """The branch probabilities of one function."""

    def __init__(self, cfg: CFG) -> None:
        self._cfg = cfg

    def probabilities(self, block: Block) -> dict[Block, float]:
        """One entry for each distinct successor. They sum to 1, if there are any."""
        targets = block.successors
        if len(targets) < 2:
            return dict.fromkeys(targets, 1.0)
        weights = self._weights(block.terminator)
        total = sum(weights)
        shares = dict.fromkeys(targets, 0.0)
        for target, weight in zip(targets, weights, strict=True):
            shares[target] += weight / total
        return shares

    def _weights(self, branch: Instruction) -> Sequence[float]:
        # LLVM does not rescale a loop's weights when it unrolls it, and a count that is exact needs none.
        if (recorded := recorded_weights(branch)) and not self._is_counted_exactly(branch):
            return recorded
        if branch.opcode == "invoke":
            return [EXPECTED_ODDS, 1.0]
        if branch.opcode == "br" and (stated := _stated_weights(branch.operands[0])):
            return stated
        if branch.opcode == "switch" and (stated := _stated_cases(branch)):
            return stated
        return self._counted.get(branch) or self._guess(branch)

    def _is_counted_exactly(self, branch: Instruction) -> bool:
        return branch in self._counted and len(self._cfg.loop_of[branch.block].exits) == 1

    @cached_property
    def _counted(self) -> dict[Instruction, list[float]]:
        weights = {}
        for loop in self._cfg.loops:
            for test in exit_tests(self._cfg, loop):
                if runs := test.runs:
                    stay = max(runs - 1, _NEVER)
                    weights[test.branch] = [1.0 if target is test.exit else stay for target in test.branch.targets]
        return weights

    def _guess(self, branch: Instruction) -> list[float]:
        targets = branch.targets
        weights = [1 / EXPECTED_ODDS if target in self._cold else 1.0 for target in targets]
        loop = self._cfg.loop_of.get(branch.block)
        leaving = [loop is not None and target not in loop for target in targets]
        if any(leaving) and not all(leaving):
            exit_weight = leaving.count(False) / leaving.count(True) / (DEFAULT_TRIPS - 1)
            return [weight * exit_weight if leaves else weight for weight, leaves in zip(weights, leaving, strict=True)]
        if branch.opcode == "br":
            weights[0] *= _condition_odds(branch.operands[0])
            return [weight * self._successor_odds(target) for weight, target in zip(weights, targets, strict=True)]
        return weights

    def _successor_odds(self, target: Block) -> float:
        """What the first steps of a path say for it."""
        for block in [target, *target.successors] if len(target.successors) == 1 else [target]:
            loop = self._cfg.loop_of.get(block)
            if loop and loop.header is block and (block is target or target not in loop):
                return _ENTERS_LOOP
        return _RETURNS_FAILURE if _returns_failure(target) else 1.0

    @cached_property
    def _cold(self) -> set[Block]:
        """The blocks from which every path soon meets `unreachable` or a cold call."""
        cold: set[Block] = set()
        for block in reversed(self._cfg.order):
            is_cold = block.successors and all(successor in cold for successor in block.successors)
            if is_cold or block.terminator.opcode == "unreachable" or any(map(_is_cold_call, block.instructions)):
                cold.add(block)
        return cold


def _is_cold_call(instruction: Instruction) -> bool:
    if instruction.site is None:
        return False
    callee = instruction.block.function.module.functions.get(instruction.callee or "")
    return "cold" in instruction.site.function or (callee is not None and "cold" in callee.attributes)


def _returns_failure(block: Block) -> bool:
    """Whether the block at once returns a null pointer or a negative constant."""
    last = block.successors[0] if len(block.successors) == 1 else block
    if last.terminator.opcode != "ret" or not last.terminator.operands:
        return False
    result = last.terminator.operands[0]
    if isinstance(result, Instruction) and result.opcode == "phi" and result.block is last and last is not block:
        result = result.incoming(block)
    return result is NULL or (isinstance(result, ConstInt) and result.type.bits > 1 and result.signed < 0)


def expectation(value: Value) -> tuple[int, float] | None:
    """The value that a call of `llvm.expect` names, and its odds."""
    if not isinstance(value, Instruction) or not (value.callee or "").startswith("llvm.expect."):
        return None
    expected, stated = value.arguments[1], value.arguments[-1]
    if not isinstance(expected, ConstInt):
        return None
    if isinstance(stated, ConstFloat):
        (chance,) = struct.unpack(">d", stated.bits.to_bytes(8))
        return expected.value, max(chance, _NEVER) / max(1 - chance, _NEVER)
    return expected.value, EXPECTED_ODDS


def _stated_weights(condition: Value) -> list[float] | None:
    """The weights of true and false, if the condition is a constant or the programmer has said what to expect."""
    if isinstance(condition, ConstInt):
        return [1.0, _NEVER] if condition.value else [_NEVER, 1.0]
    tested, against, is_equal = condition, 0, False
    if isinstance(condition, Instruction) and condition.opcode == "icmp" and condition.predicate in ("eq", "ne"):
        tested, constant = condition.operands
        if not isinstance(constant, ConstInt):
            return None
        against, is_equal = constant.value, condition.predicate == "eq"
    if stated := expectation(tested):
        expected, odds = stated
        return [odds, 1.0] if (expected == against) == is_equal else [1.0, odds]
    return None


def _stated_cases(switch: Instruction) -> list[float] | None:
    value, *cases = switch.operands
    stated = (value.value, 1 / _NEVER) if isinstance(value, ConstInt) else expectation(value)
    if stated is None:
        return None
    expected, odds = stated
    matches = [isinstance(case, ConstInt) and case.value == expected for case in cases]
    return [odds * len(cases) if match else 1.0 for match in [not any(matches), *matches]]


def _condition_odds(condition: Value) -> float:
    if not isinstance(condition, Instruction):
        return 1.0
    if condition.opcode == "xor" and condition.operands[1] is TRUE:
        return 1 / _condition_odds(condition.operands[0])
    if condition.opcode == "fcmp":
        odds = {"uno": _IS_NAN, "ord": 1 / _IS_NAN, "oeq": _NUMBERS_EQUAL, "une": 1 / _NUMBERS_EQUAL}
        return odds.get(condition.predicate, 1.0)
    if condition.opcode != "icmp":
        return 1.0
    left, right = condition.operands
    period = _period(left, right)
    if period > 1 and condition.predicate not in ("eq", "ne") and _is_reset(left):
        has_reached = (condition.predicate[1] == "g") == (_step(left) > 0)
        return 1 / (period - 1) if has_reached else period - 1
    if condition.predicate in ("eq", "ne"):
        equal = 1 / (period - 1) if period > 1 else _equality_odds(right)
        return equal if condition.predicate == "eq" else 1 / equal
    if isinstance(right, ConstInt) and right.signed in (-1, 0, 1) and condition.predicate[0] == "s":
        return _IS_NEGATIVE if condition.predicate[1] == "l" else 1 / _IS_NEGATIVE
    return 1.0


def _period(tested: Value, against: Value) -> int:
    """Once in how many runs a remainder, a counter or a counter's low bits have a given value. 0 for anything else."""
    if isinstance(tested, Instruction) and tested.opcode in ("urem", "srem"):
        divisor = tested.operands[1]
        return min(abs(divisor.signed), _LONGEST_PERIOD) if isinstance(divisor, ConstInt) else DEFAULT_TRIPS
    if isinstance(tested, Instruction) and tested.opcode == "and" and _step(tested.operands[0]):
        mask = tested.operands[1]
        return min(1 << mask.value.bit_count(), _LONGEST_PERIOD) if isinstance(mask, ConstInt) else DEFAULT_TRIPS
    return DEFAULT_TRIPS if isinstance(against.type, IntType) and _step(tested) else 0


def _counter(value: Value) -> Instruction | None:
    base, _ = split_offset(unconverted(value))
    return base if isinstance(base, Instruction) and base.opcode == "phi" else None


def arms(value: Value) -> list[Value]:
    """What a phi or a select may copy; nothing for any other value."""
    is_choice = isinstance(value, Instruction) and value.opcode in ("phi", "select")
    return value.operands[value.opcode == "select" :] if is_choice and isinstance(value, Instruction) else []


def _step(value: Value) -> int:
    """By how much a counter moves in each iteration that does not set it anew. 0 for anything else."""
    phi = _counter(value)
    arrivals = [split_offset(arm) for operand in phi.operands for arm in arms(operand) or [operand]] if phi else []
    return min((offset for base, offset in arrivals if base is phi), key=abs, default=0)


def _is_reset(value: Value) -> bool:
    """Whether a choice between counting on and starting again leads back to the counter."""
    phi = _counter(value)
    return phi is not None and any(
        {split_offset(arm)[0] is phi for arm in arms(operand)} == {True, False} for operand in phi.operands
    )


def _equality_odds(right: Value) -> float:
    if isinstance(right.type, PointerType):
        return _IS_NULL if right is NULL else _POINTERS_EQUAL
    # A comparison with zero is how C tests a flag or a status, which goes either way.
    return 1.0 if isinstance(right, ConstInt) and right.value == 0 else _NUMBERS_EQUAL
