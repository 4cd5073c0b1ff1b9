"""What the branches of one path have shown of its values, so that a search can drop the paths that cannot run.

Two computations of the same expression count as one value, and so do two loads of one address with no store to it in
between. That may drop a path that can run, which only hides a finding.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from functools import cache, cached_property
from typing import NamedTuple

from burnish.analysis.access_paths import split_address
from burnish.analysis.induction import inductions
from burnish.analysis.slices import arms
from burnish.ir.cfg import CFG, Loop
from burnish.ir.graph import reachable
from burnish.ir.model import BINARY, Argument, Block, Instruction
from burnish.ir.types import I1, PTR
from burnish.ir.values import FALSE, TRUE, ConstExpr, ConstInt, Symbol, Value, Zero
from burnish.semantics.effects import effects_of
from burnish.semantics.integers import NEGATED, SWAPPED
from burnish.semantics.operations import intrinsic_name

_DEEPEST_KEY = 10
_CONVERSIONS = ("sext", "zext", "trunc", "freeze")
_COMPUTED = BINARY | {"getelementptr", "icmp", "fcmp", "ptrtoint"}


class Range(NamedTuple):
    """The signed values from `low` to `high`, but for `holes`. A pointer is 0 if it is null."""

    low: float = -math.inf
    high: float = math.inf
    holes: frozenset[float] = frozenset()

    def meet(self, other: Range) -> Range | None:
        low, high, holes = max(self.low, other.low), min(self.high, other.high), self.holes | other.holes
        while low in holes:
            low += 1
        while high in holes:
            high -= 1
        return Range(low, high, frozenset(each for each in holes if low < each < high)) if low <= high else None

    def join(self, other: Range) -> Range:
        low, high = min(self.low, other.low), max(self.high, other.high)
        # Between two ranges, only the gap at zero is worth keeping.
        gaps = (Range(each, each) for each in self.holes | other.holes | {0} if low < each < high)
        return Range(low, high, frozenset(each.low for each in gaps if not self.meet(each) and not other.meet(each)))


ANY, ZERO, NONZERO = Range(), Range(0, 0), Range(holes=frozenset([0]))

#: An expression, as nested tuples over the values that are not looked into.
Key = Hashable
Facts = Mapping[Key, Range]


class _LastUse(NamedTuple):
    """The ranks of the last blocks in which a fact on one key may matter."""

    of_any: int
    of_nonzero: int


_UNUSED = _LastUse(-1, -1)


def _satisfying(predicate: str, constant: int) -> Range:
    """The values `x` with `x predicate constant`, or more."""
    if predicate in ("eq", "ne"):
        return Range(constant, constant) if predicate == "eq" else Range(holes=frozenset([constant]))
    is_less, is_strict = predicate[1] == "l", predicate[2] == "t"
    if predicate[0] == "s":
        return Range(high=constant - is_strict) if is_less else Range(low=constant + is_strict)
    if constant < 0:
        return ANY
    # No size is so large that it would read as negative.
    return Range(0, constant - is_strict) if is_less else Range(low=constant + is_strict)


class PathFacts:
    """For one function."""

    def __init__(self, cfg: CFG) -> None:
        self._cfg = cfg
        self._keys: dict[Value, Key] = {}
        self._leaves: dict[Key, frozenset[Value]] = {}
        self._exit_keys = cache(self._find_exit_keys)
        self._by_its_operation = cache(_by_its_operation)
        self._relations: set[tuple[Key, Key]] = set()

    def key(self, value: Value, depth: int = 0) -> Key:
        if value not in self._keys:
            self._keys[value] = self._make_key(value, depth)
        return self._keys[value]

    def _make_key(self, value: Value, depth: int) -> Key:
        if not isinstance(value, Instruction) or depth > _DEEPEST_KEY:
            return value
        if value.opcode in _CONVERSIONS or intrinsic_name(value) == "expect":
            return self.key(value.operands[bool(value.site)], depth + 1)
        if value.opcode == "load" and not value.flags:
            base, offset = split_address(value.operands[0])
            return "load", offset, self.key(base, depth + 1)
        if value.opcode in _COMPUTED or (value.callee and value.arguments and effects_of(value).is_read_only):
            return (value.opcode, value.predicate, *(self.key(each, depth + 1) for each in value.operands))
        return value

    def leaves(self, key: Key) -> frozenset[Value]:
        if key not in self._leaves:
            parts = map(self.leaves, key) if isinstance(key, tuple) else ()
            self._leaves[key] = frozenset([key]) if isinstance(key, Value) else frozenset[Value]().union(*parts)
        return self._leaves[key]

    def range(self, facts: Facts, value: Value) -> Range:
        key = self.key(value)
        if isinstance(key, ConstInt):
            number = key.value if key.type is I1 else key.signed
            return Range(number, number)
        if isinstance(key, Zero):
            return ZERO
        if isinstance(key, Symbol | ConstExpr) or (isinstance(value, Instruction) and _is_an_address(value)):
            return NONZERO
        test = _unwrapped(value)
        if isinstance(test, Instruction) and (test.opcode == "icmp" or _is_negation(test)):
            outcomes = [holds for holds in (False, True) if self.assume(facts, test, holds) is not None]
            return Range(outcomes[0], outcomes[-1]) if outcomes else ANY
        return facts.get(key) or self._counters.get(key) or self._by_its_operation(test)

    def assume(self, facts: Facts, condition: Value, holds: bool) -> Facts | None:
        """None if it cannot be."""
        if condition in (TRUE, FALSE):
            return facts if (condition is TRUE) == holds else None
        for key, allowed in self._implied(facts, condition, holds):
            known = self.range(facts, key) if isinstance(key, Value) else facts.get(key, ANY)
            if (narrowed := known.meet(allowed)) is None:
                return None
            if narrowed != known:
                facts = {**facts, key: narrowed}
        return facts

    def _implied(self, facts: Facts, condition: Value, holds: bool) -> Iterator[tuple[Key, Range]]:
        test = _unwrapped(condition)
        if isinstance(test, Instruction) and _is_negation(test):
            yield from self._implied(facts, test.operands[0], not holds)
        elif isinstance(test, Instruction) and test.opcode == "icmp":
            predicate, (left, right) = test.predicate if holds else NEGATED[test.predicate], test.operands
            low, high, _ = self.range(facts, right)
            if low != high:
                predicate, left, right = SWAPPED[predicate], right, left
                low, high, _ = self.range(facts, right)
            if low != high:
                yield self._relation(predicate, left, right)
            elif _unwrapped(left).type is I1 and low == 0 and predicate in ("eq", "ne"):
                yield from self._implied(facts, left, predicate == "ne")
            elif isinstance(left, Instruction) and _is_an_address(left):
                yield TRUE, ZERO if predicate == "eq" else ANY
            else:
                yield self.key(left), _satisfying(predicate, int(low))
        else:
            yield self.key(test), NONZERO if holds else ZERO

    def _relation(self, predicate: str, left: Value, right: Value) -> tuple[Key, Range]:
        """The sign of the difference, under one key for both orders."""
        first, second = self.key(left), self.key(right)
        if (second, first) in self._relations:
            predicate, first, second = SWAPPED[predicate], second, first
        self._relations.add((first, second))
        return ("compare", first, second), _satisfying(predicate.replace("u", "s"), 0)

    def without(self, facts: Facts, redefined: Value) -> Facts:
        if any(redefined in self.leaves(key) for key in facts):
            return {key: known for key, known in facts.items() if redefined not in self.leaves(key)}
        return facts

    def tested_keys(self, block: Block) -> set[Key]:
        """Those that its branch may learn or use."""
        end = block.terminator
        if end.opcode == "switch":
            return {self.key(end.operands[0])}
        tests = reachable(end.operands[:1], _tested_parts) if end.opcode == "br" else set()
        comparisons = (each for each in tests if isinstance(each, Instruction) and each.opcode == "icmp")
        return {*map(self.key, tests), *(self._relation("eq", *each.operands)[0] for each in comparisons)}

    def _uses(self) -> Iterator[tuple[Key, int, bool]]:
        """A key, the rank of a block up to which a fact on it may matter, and whether as a pointer for a call."""
        cfg = self._cfg
        tests = Counter(key for block in cfg.order for key in self.tested_keys(block))
        for block in cfg.order:
            loop, rank = cfg.loop_of.get(block), cfg.rank[block]
            while loop and loop.parent:
                loop = loop.parent
            through_loop = cfg.rank[next(reversed(loop.blocks))] if loop else rank
            for key in self.tested_keys(block):
                yield key, through_loop if tests[key] > 1 else rank, False
            for item in block.instructions:
                for value in item.operands if item.opcode in ("phi", "select", "ret", "call") else ():
                    until, is_passed = through_loop if item.opcode == "phi" else rank, item.opcode == "call"
                    for part in reachable([value], _tested_parts):
                        yield self.key(part), until, is_passed and value.type is PTR

    @cached_property
    def _last_uses(self) -> dict[Key, _LastUse]:
        """A pointer that is passed is taken not to be null anyway, so that fact is of no use to a call."""
        last: dict[Key, _LastUse] = {}
        for key, rank, is_passed in self._uses():
            of_any, of_nonzero = last.get(key, _UNUSED)
            last[key] = _LastUse(max(of_any, rank), of_nonzero if is_passed else max(of_nonzero, rank))
        return last

    def is_asked(self, key: Key) -> bool:
        return key in self._last_uses

    def carried(self, facts: Facts, source: Block, target: Block) -> Facts:
        """Over an edge. What nothing ahead asks for is dropped, so that paths which differ only in that merge."""
        rank, loop = self._cfg.rank[target], self._cfg.loop_of.get(target)
        # What ends a loop must be free to change.
        freed = self._exit_keys(loop) if loop and loop.header is target and source in loop else ()
        kept = {}
        for key, known in facts.items():
            last = self._last_uses.get(key, _UNUSED)
            is_ahead = (last.of_nonzero if known == NONZERO else last.of_any) >= rank
            if (is_ahead or isinstance(key, Argument)) and key not in freed:
                kept[key] = known
        return kept

    def _find_exit_keys(self, loop: Loop) -> set[Key]:
        return {key for block, _ in loop.exits for key in self.tested_keys(block) if not isinstance(key, Value)}

    @cached_property
    def _counters(self) -> dict[Key, Range]:
        """A counter that rises from a constant is never less, and has left it after one iteration."""
        ranges: dict[Key, Range] = {}
        for counter in (each for loop in self._cfg.loops for each in inductions(loop).values()):
            if isinstance(counter.start, ConstInt) and (counter.stride or 0) > 0:
                ranges[counter.phi] = Range(low=counter.start.signed)
                ranges[self.key(counter.next)] = Range(low=counter.start.signed + 1)
        return ranges


def _by_its_operation(value: Value) -> Range:
    """As for `n & 3`, on which a `switch` needs no default, and for a count that has just been raised."""
    if _raised(value):
        sources = reachable([value], lambda each: _raised(each) or arms(each))
        starts = (each for each in sources if not _raised(each) and not arms(each))
        return Range(low=1) if all(isinstance(each, ConstInt) and each.signed >= 0 for each in starts) else ANY
    if not isinstance(value, Instruction) or value.opcode not in ("and", "urem"):
        return ANY
    limit = value.operands[1]
    if not isinstance(limit, ConstInt) or limit.signed <= 0:
        return ANY
    return Range(0, limit.signed - (value.opcode == "urem"))


def _raised(value: Value) -> list[Value]:
    """The `n` of `n + 1`."""
    if not isinstance(value, Instruction) or value.opcode != "add":
        return []
    number, step = value.operands
    return [number] if isinstance(step, ConstInt) and step.signed > 0 else []


def _unwrapped(value: Value) -> Value:
    while isinstance(value, Instruction) and (value.opcode in _CONVERSIONS or intrinsic_name(value) == "expect"):
        value = value.operands[bool(value.site)]
    return value


def _tested_parts(value: Value) -> list[Value]:
    value = _unwrapped(value)
    is_test = isinstance(value, Instruction) and (value.opcode == "icmp" or _is_negation(value))
    return value.operands if is_test and isinstance(value, Instruction) else []


def _is_negation(item: Instruction) -> bool:
    return item.opcode == "xor" and item.operands[1] is TRUE


def _is_an_address(item: Instruction) -> bool:
    return item.opcode == "alloca" or (item.opcode == "getelementptr" and "inbounds" in item.flags)
