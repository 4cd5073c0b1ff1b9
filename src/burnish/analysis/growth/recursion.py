"""Bounds the calls of a recursive group: structural recursion over a list or tree, or descent on a string or number.

Each call of a structural recursion has an *address*: the links from the first node to its own, as a word of field
offsets. If no two calls can have the same address, there are about as many calls as nodes.

    f(t) { f(t->left); f(t->right); }                   the addresses part at their first letter
    f(t) { for (c = t->next; c; c = c->next) f(c); }    next·next is reached in two ways: no bound
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

from burnish.analysis.access_paths import is_pointer_load, split_address
from burnish.analysis.cursors import start_of
from burnish.analysis.growth.arithmetic import Number
from burnish.analysis.growth.bounds import MwpBounds
from burnish.analysis.growth.conditions import Claim, Condition, LineCondition, simplified
from burnish.analysis.growth.cost import Cost, bound_cost
from burnish.analysis.growth.nodes import Gap
from burnish.analysis.growth.polynomial import ONE, ZERO, PolynomialBound, Quantity
from burnish.analysis.growth.rules import Rules
from burnish.analysis.growth.sizes import Measure, merged
from burnish.analysis.guards import comparisons_at, comparisons_in, nonzero_byte
from burnish.analysis.induction import inductions
from burnish.analysis.slices import arms
from burnish.ir.cfg import CFG, Loop
from burnish.ir.debuginfo import position
from burnish.ir.graph import reachable, strongly_connected
from burnish.ir.model import Argument, Function, Instruction
from burnish.ir.types import PTR, IntType
from burnish.ir.values import ConstInt, Value

_MOST_CALLS = 40
_LONGEST_WORD = 4
#: Words from a loop along a list are compared for this many iterations, by which they only repeat.
_ITERATIONS = 2 * _LONGEST_WORD + 2

#: The offset of a link, or None for an element of an array.
Letter = int | None


@dataclass(frozen=True)
class Recursion:
    #: For each function, a bound on the calls within the group that one call of it leads to, itself included.
    calls: Mapping[Function, PolynomialBound]
    conditions: tuple[Condition, ...] = ()
    #: Loops whose headers run at most twice that often in all.
    amortised: frozenset[Loop] = frozenset()
    #: The parameters whose magnitude no call increases.
    stable: frozenset[Quantity] = field(default_factory=frozenset)


class _Word(NamedTuple):
    letters: tuple[Letter, ...]
    #: The loop in whose iterations it differs. Along a list, also the iteration and the link.
    loop: Loop | None = None
    iteration: int | None = None
    link: int | None = None


def recursive_costs(
    group: Mapping[Function, Rules], bounds: Mapping[Function, MwpBounds], calls: Mapping[Instruction, Function]
) -> dict[Function, Cost]:
    """The number of calls times what one costs by itself. `calls` are those within the group, with their callees."""
    recursion = _bound_calls(group, calls)
    if recursion is None:
        return {}
    where = position(next(iter(calls)))

    def is_stable(variable: Quantity) -> bool:
        return bool(variable.measure) or variable._replace(is_logarithm=False) in recursion.stable

    def at_any_depth(variable: Quantity) -> PolynomialBound:
        return PolynomialBound.of(Measure(variable.measure).largest if variable.measure else variable)

    one_call, conditions = ZERO, {}
    for function, rules in group.items():
        own = bound_cost(rules, bounds[function], is_stable, recursive=calls, amortised=recursion.amortised)
        if isinstance(own.bound, Gap):
            return dict.fromkeys(group, own)
        if not all(map(is_stable, own.bound.variables)):
            return dict.fromkeys(group, Cost(Gap(where, f"the recursion at line {where.line} may grow in cost")))
        one_call += own.bound.substitute(at_any_depth)
        conditions[function] = own.conditions
    # What a function needs of its parameters or lines, it needs at every depth.
    shared = list(recursion.conditions)
    for call, callee in calls.items():
        for each in conditions[callee]:
            is_general = isinstance(each, LineCondition) and not each.claim.names_lines
            shared.append(each if is_general else LineCondition(Claim.CALLEE, position(call).line))
    return {
        function: Cost(merged(count * one_call), simplified([*conditions[function], *shared]))
        for function, count in recursion.calls.items()
    }


def _bound_calls(group: Mapping[Function, Rules], calls: Mapping[Instruction, Function]) -> Recursion | None:
    if len(calls) > _MOST_CALLS or not all(rules.cfg.is_reducible for rules in group.values()):
        return None
    first, rules = next(iter(group.items()))
    stable = frozenset(_passed_on(rules, list(calls)) if len(group) == 1 else ())
    found = list(_descents(rules, list(calls), stable) if len(group) == 1 else ())
    for parameter in (each for each in first.arguments if each.type is PTR):
        found += filter(None, [_Structural(group, calls, first, parameter).bound(stable)])
    return found[0] if found else None


def _passed_on(rules: Rules, calls: list[Instruction]) -> Iterator[Quantity]:
    for index, parameter in enumerate(rules.cfg.function.arguments):
        if all(call.arguments[index] is parameter for call in calls):
            yield rules.arithmetic.parameter(parameter)


def _descents(rules: Rules, calls: list[Instruction], stable: frozenset[Quantity]) -> Iterator[Recursion]:
    """At most one call on any path, with a number that falls toward 0 or a pointer that moves on."""
    cfg, function = rules.cfg, rules.cfg.function
    if any(_may_follow(cfg, first, second) for first, second in product(calls, repeat=2)):
        return
    for index, parameter in enumerate(function.arguments):
        passed = {call: call.arguments[index] for call in calls}
        if isinstance(parameter.type, IntType) and all(_falls(rules, parameter, *each) for each in passed.items()):
            depth = rules.arithmetic.parameter(parameter)
            yield Recursion(
                {function: PolynomialBound.of(depth) + PolynomialBound.constant(3)}, stable=stable | {depth}
            )
        elif parameter.type is PTR and all(_bytes_on(parameter, each) > 0 for each in passed.values()):
            is_scan = all(_bytes_on(parameter, each) == 1 for each in passed.values()) and not rules.sizes.changers
            is_string = is_scan and all(_is_before_the_end(cfg, parameter, call) for call in calls)
            depth = rules.sizes.at_entry(Measure.STRING if is_string else Measure.ARRAY, parameter)
            yield Recursion({function: PolynomialBound.of(depth) + PolynomialBound.constant(2)}, stable=stable)


def _falls(rules: Rules, parameter: Argument, call: Instruction, passed: Value) -> bool:
    facts, own = rules.arithmetic, rules.arithmetic.declared(parameter)
    if passed.type is not parameter.type:
        return False
    old, new = facts.read(own, call.block), facts.read(Number(passed, own.is_signed), call.block)
    return facts.proves(old - new - 1, call.block) and facts.proves(new + 1, call.block)


def _bytes_on(parameter: Argument, passed: Value) -> int:
    base, offset = split_address(passed)
    return offset if base is parameter and isinstance(passed, Instruction) and "inbounds" in passed.flags else 0


def _is_before_the_end(cfg: CFG, string: Argument, call: Instruction) -> bool:
    loads = filter(None, map(nonzero_byte, comparisons_at(cfg, call.block)))
    return any(split_address(load.operands[0]) == (string, 0) for load in loads)


def _never_repeats(cfg: CFG, loop: Loop, index: Value) -> bool:
    """Whether it counts the iterations, and neither loses bits nor comes round."""
    while isinstance(index, Instruction) and index.opcode in ("sext", "zext"):
        index = index.operands[0]
    counter = inductions(loop).get(index)
    if counter is None or counter.stride not in (1, -1) or not isinstance(index.type, IntType):
        return False
    strict = (test for test in comparisons_in(cfg, loop) if test.predicate in ("ult", "slt"))
    is_limited = any(index is (test.left if counter.stride == 1 else test.right) for test in strict)
    return is_limited or "nsw" in counter.next.flags or index.type.bits >= 64


def _may_follow(cfg: CFG, first: Instruction, second: Instruction, within: Loop | None = None) -> bool:
    """In one call of their function; with `within`, in one iteration of that loop."""
    if first.block is second.block and cfg.index[first] < cfg.index[second]:
        return True
    closed = within.header if within else None
    onward = reachable(first.block.successors, lambda block: () if block is closed else block.successors)
    return second.block in onward and second.block is not closed


class _Structural:
    def __init__(
        self, group: Mapping[Function, Rules], calls: Mapping[Instruction, Function], first: Function, node: Argument
    ) -> None:
        self._group, self._callees = group, calls
        #: The parameter by which each function gets its node, and the addresses of each call from there.
        self._nodes = {first: node}
        self._words: dict[Instruction, list[_Word]] = {}

    def bound(self, stable: frozenset[Quantity]) -> Recursion | None:
        if not self._find_words() or not self._descends() or not self._is_unambiguous():
            return None
        letters = {letter for words in self._words.values() for word in words for letter in word.letters}
        # A call may get a null link, so each node stands for one call at each of its links.
        width, copies = PolynomialBound.constant(len(letters)), PolynomialBound.constant(len(self._group))
        nodes = {each: self._group[each].sizes.at_entry(Measure.NODES, node) for each, node in self._nodes.items()}
        conditions = [LineCondition(Claim.NO_NODE_TWICE)]
        if any(each not in self._callees for rules in self._group.values() for each in rules.sizes.pointer_writers):
            conditions.append(LineCondition(Claim.LINKS_STAY))
        calls = {each: copies * (ONE + width * PolynomialBound.of(count)) for each, count in nodes.items()}
        return Recursion(calls, tuple(conditions), frozenset(self._amortised()), stable)

    def _calls_in(self, function: Function) -> list[Instruction]:
        return [call for call in self._callees if call.block.function is function]

    def _find_words(self) -> bool:
        pending = list(self._nodes)
        for function in pending:
            for call in self._calls_in(function):
                callee, loop = self._callees[call], self._group[function].cfg.loop_of.get(call.block)
                for parameter, passed in zip(callee.arguments, call.arguments, strict=False):
                    is_candidate = self._nodes.get(callee, parameter) is parameter and parameter.type is PTR
                    words = self._addresses(function, passed, _LONGEST_WORD) if is_candidate else []
                    if words and (loop is None or (not loop.parent and all(each.loop is loop for each in words))):
                        pending += [callee] * (callee not in self._nodes)
                        self._nodes[callee], self._words[call] = parameter, words
                        break
                else:
                    return False
        return len(self._nodes) == len(self._group)

    def _addresses(self, function: Function, value: Value, depth: int) -> list[_Word]:
        """Where the pointer may be, seen from the function's node. Empty if that is not known."""
        value, offset = split_address(value)
        if value is self._nodes[function] and not offset:
            return [_Word(())]
        if offset or not depth or not isinstance(value, Instruction):
            return []
        loop = self._group[function].cfg.loop_of.get(value.block)
        if value.opcode == "getelementptr":
            return self._elements(function, value, depth) if is_pointer_load(value.operands[0]) else []
        if is_pointer_load(value):
            base, link = split_address(value.operands[0])
            if isinstance(base, Instruction) and base.opcode == "getelementptr":
                return self._elements(function, base, depth)
            words = self._addresses(function, base, depth - 1)
            return [each._replace(letters=(*each.letters, link)) for each in words]
        if value.opcode == "phi" and loop and loop.header is value.block:
            return self._along_list(function, loop, value, depth)
        choices = [self._addresses(function, each, depth - 1) for each in arms(value)]
        words = [word for each in choices for word in each]
        return words if all(choices) and not any(each.loop for each in words) else []

    def _elements(self, function: Function, element: Instruction, depth: int) -> list[_Word]:
        """In a loop, each iteration must take another element of the same array."""
        words = self._addresses(function, split_address(element.operands[0])[0], depth - 1)
        indices = [each for each in element.operands[1:] if not isinstance(each, ConstInt)]
        if len(words) != 1 or words[0].loop or None in words[0].letters or len(indices) != 1:
            return []
        cfg = self._group[function].cfg
        loop = cfg.loop_of.get(element.block)
        return [_Word((*words[0].letters, None), loop if loop and _never_repeats(cfg, loop, indices[0]) else None)]

    def _along_list(self, function: Function, loop: Loop, cursor: Instruction, depth: int) -> list[_Word]:
        start, nexts = start_of(loop, cursor), {cursor.incoming(latch) for latch in loop.latches}
        following = nexts.pop()
        if start is None or nexts or not is_pointer_load(following):
            return []
        base, link = split_address(following.operands[0])
        words = self._addresses(function, start[0], depth - 1)
        if base is not cursor or len(words) != 1 or words[0].loop:
            return []
        return [_Word(words[0].letters + (link,) * count, loop, count, link) for count in range(_ITERATIONS)]

    def _with_the_same_node(self, function: Function) -> list[Function]:
        calls = (call for call in self._calls_in(function) if any(not each.letters for each in self._words[call]))
        return [self._callees[call] for call in calls]

    def _descends(self) -> bool:
        """Whether every cycle of calls follows a link."""
        cycles = strongly_connected(self._group, self._with_the_same_node)
        return all(len(each) == 1 and each[0] not in self._with_the_same_node(each[0]) for each in cycles)

    def _first_letters(self, function: Function) -> set[Letter]:
        """Those by which the calls below it leave its node."""
        calls = (call for each in reachable([function], self._with_the_same_node) for call in self._calls_in(each))
        return {word.letters[0] for call in calls for word in self._words[call] if word.letters}

    def _is_unambiguous(self) -> bool:
        below = {call: self._first_letters(callee) for call, callee in self._callees.items()}
        for function, rules in self._group.items():
            for first, second in product(self._calls_in(function), repeat=2):
                for one, other in self._in_one_run(rules.cfg, first, second):
                    if _meet(one, other, below[first]) or _meet(other, one, below[second]):
                        return False
        return True

    def _in_one_run(self, cfg: CFG, first: Instruction, second: Instruction) -> Iterator[tuple[_Word, _Word]]:
        """The addresses that the two calls may have, one after the other. Two elements of one array differ."""
        if not _may_follow(cfg, first, second):
            return
        loop = cfg.loop_of.get(first.block)
        is_shared = loop is not None and second.block in loop
        in_one_iteration = _may_follow(cfg, first, second, loop)
        for one, other in product(self._words[first], self._words[second]):
            if is_shared and one.iteration is not None and one == other._replace(letters=one.letters):
                is_possible = in_one_iteration
            else:
                is_possible = first is not second or one.iteration is not None
            if is_possible:
                yield one, other

    def _amortised(self) -> Iterator[Loop]:
        """A loop that calls in every iteration, or that walks a list which no other call walks."""
        endings = {word.letters[-1] for words in self._words.values() for word in words if word.letters}
        for call, words in self._words.items():
            cfg = self._group[call.block.function].cfg
            if (loop := cfg.loop_of.get(call.block)) is None:
                continue
            always_calls = cfg.is_in_every_iteration(call.block, loop)
            if always_calls or (words[0].link is not None and endings.isdisjoint([words[0].link, None])):
                yield loop


def _meet(short: _Word, long: _Word, below: set[Letter]) -> bool:
    """Whether `long` may be the address `short`, or that of a call below it."""
    for one, other in zip(short.letters, long.letters, strict=False):
        if one is None or other is None:
            return True
        if one != other:
            return False
    if len(long.letters) <= len(short.letters):
        return len(long.letters) == len(short.letters)
    onward = long.letters[len(short.letters)]
    return onward is None or not below.isdisjoint([onward, None])
