"""Generalises one discovery into a rewrite rule, with symbolic constants and an inferred precondition.

The discovery loses the context, conditions and flags that it does not need; its constants become symbols, under the
weakest precondition that a short list offers; and it is proved at other widths.
"""

import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, count, islice, permutations, product

from burnish.checker.straightline.goal import ALL_BITS, Goal
from burnish.checker.straightline.prover import DEFAULT_BUDGET, Proof, ProofStatus, differing_operands, justify, prove
from burnish.errors import InputError
from burnish.rules.model import Rule, Term
from burnish.rules.parser import parse_rules
from burnish.rules.printer import print_rule, print_rules
from burnish.rules.proving import prove_instance, require_proved
from burnish.semantics.expressions import (
    ANY_VALUE,
    WELL_DEFINED,
    Apply,
    Expr,
    Input,
    Literal,
    build,
    folded,
    inputs_of,
    instructions_in,
    literal,
    literals_of,
    rebuild,
    resized,
    substitute,
    walk,
    with_flags,
)
from burnish.smt.solver import Budget
from burnish.superopt.problem import Problem

WIDTHS = (8, 16, 32, 64)

#: A rules file is proved each time that it is loaded, so a more general rule must be quick to prove.
_QUICK = Budget(work=50_000)
_MAX_SYMBOLS = 3
_MAX_SKELETONS = 12
_MAX_COUNTEREXAMPLES = 8
_MAX_TERMS = 120
_VARIABLES = "xyzuvwabcdefgh"


@dataclass(frozen=True)
class _Conjecture:
    goal: Goal
    replacement: Expr
    #: On symbolic constants. The goal's own assumptions are conditions on variables.
    preconditions: tuple[Expr, ...] = ()

    def prove(self, budget: Budget = _QUICK) -> Proof:
        goal = replace(self.goal, assumptions=self.goal.assumptions + self.preconditions)
        is_bound = set(inputs_of(self.replacement)) <= set(self.goal.inputs) and bool(self.goal.source.operands)
        return justify(goal, self.replacement, budget)[1] if is_bound else Proof(ProofStatus.UNKNOWN)

    def substitute(self, replacements: Mapping[Expr, Expr]) -> "_Conjecture":
        return _Conjecture(self.goal.substitute(replacements), substitute(self.replacement, replacements))


def generalise(problem: Problem, replacement: Expr, seconds: float) -> Rule | None:
    """None if the discovery rests on what a rule cannot say, such as an input's range, or is too long for one."""
    goal, deadline = problem.goal, time.process_time() + seconds
    thawed = rebuild(replacement, lambda node: node.operands[0] if node.name == "freeze" else node, {})
    conjecture = _Conjecture(goal, thawed).substitute(
        {node: Input(node.name, node.bits, ANY_VALUE) for node in goal.inputs}
    )
    if not conjecture.prove(DEFAULT_BUDGET):
        return None
    while time.process_time() < deadline and (weaker := next(filter(_Conjecture.prove, _weakenings(conjecture)), None)):
        conjecture = weaker
    if (
        max(map(_tree_size, (conjecture.goal.source, conjecture.replacement, *conjecture.goal.assumptions)))
        > _MAX_TERMS
    ):
        return None
    # The gain may lie in reusing an instruction that no pattern of the rule would find.
    found = set(instructions_in(conjecture.goal.source, *conjecture.goal.assumptions)) - {conjecture.goal.source}
    if problem.model.cost(conjecture.replacement, found) >= problem.model.cost(conjecture.goal.source):
        return None
    rule = _named(_at_more_widths(_with_symbols(conjecture, deadline), deadline))
    return rule if _would_load(rule) else None


def _named(rule: Rule) -> Rule:
    operations = dict.fromkeys(term.name for term in rule.pattern.walk() if term.operands and not term.is_constant)
    digest = zlib.crc32(print_rule(rule).encode()) & 0xFFFF
    return replace(rule, name="-".join([*list(operations)[::-1][:3], f"{digest:04x}"]))


def _would_load(rule: Rule) -> bool:
    """One rule that does not would make the user's whole file useless."""
    try:
        [reread] = parse_rules(print_rules([rule]), "")
        require_proved(reread)
    except InputError:
        return False
    return reread == rule


def _tree_size(root: Expr) -> int:
    sizes: dict[Expr, int] = {}
    for node in walk(root):
        sizes[node] = 1 + sum(sizes[operand] for operand in node.operands)
    return sizes[root]


def _weakenings(conjecture: _Conjecture) -> Iterator[_Conjecture]:
    """Conjectures that ask less of the code in which they fire."""
    goal, old, new = conjecture.goal, conjecture.goal.source, conjecture.replacement
    if goal.demanded != ALL_BITS:
        yield _Conjecture(replace(goal, demanded=ALL_BITS), new)
    for assumption in goal.assumptions:
        yield _Conjecture(
            replace(goal, assumptions=tuple(each for each in goal.assumptions if each is not assumption)), new
        )
    if pair := differing_operands(old, new):
        yield _Conjecture(Goal(pair[0], goal.assumptions), pair[1])
    taken = {node.name for node in goal.inputs}
    name = next(name for index in count() if (name := f"part{index}") not in taken)
    parts = instructions_in(*goal.assumptions, old)
    for node in reversed(parts):
        if node is not old:
            yield conjecture.substitute({node: Input(name, node.bits, ANY_VALUE)})
    for node in parts:
        for flag in sorted(node.op.flags):
            yield conjecture.substitute({node: with_flags(node, node.op.flags - {flag})})


def _with_symbols(conjecture: _Conjecture, deadline: float) -> _Conjecture:
    own = [
        node
        for node in literals_of(conjecture.goal.source, *conjecture.goal.assumptions)
        if node.bits > 1 and node.value
    ]
    needed = [node for node in literals_of(conjecture.replacement) if node.bits > 1 and node not in own]
    for size in range(min(len(own), _MAX_SYMBOLS), 0, -1):
        for chosen in combinations(sorted(own, key=lambda node: abs(node.signed) <= 1), size):
            symbols: dict[Expr, Expr] = {n: Input(f"C{i}", n.bits, WELL_DEFINED) for i, n in enumerate(chosen, 1)}
            values = {symbol: node for node, symbol in symbols.items()}
            options = [[*islice(_derivations(node, values), 4), node] for node in needed]
            for derived in islice(product(*options), _MAX_SKELETONS):
                if time.process_time() > deadline:
                    return conjecture
                skeleton = conjecture.substitute(symbols | dict(zip(needed, derived, strict=True)))
                if general := _with_precondition(skeleton, values):
                    return general
    return conjecture


def _derivations(constant: Expr, values: Mapping[Expr, Expr]) -> Iterator[Expr]:
    """Short expressions in the symbols that give `constant` when the symbols have their first values."""
    bits = constant.bits
    symbols = [resized(symbol, bits) for symbol in values]
    symbols += [build("sext", symbol, bits=bits) for symbol in values if symbol.bits < bits]
    options: list[Expr] = list(symbols)
    for one, other in permutations(symbols, 2):
        options += [build(name, one, other) for name in ("add", "sub", "xor", "or", "and", "shl", "lshr", "mul")]
        options.append(build("and", one, build("xor", other, -1)))
    for one in symbols:
        options += [build("add", one, 1), build("sub", one, 1), build("sub", 0, one), build("xor", one, -1)]
        options += [build("sub", bits, one), build("shl", 1, one), build("shl", -1, one), build("lshr", -1, one)]
        options += [build("cttz", one), build("sub", build("shl", 1, one), 1)]
    return (option for option in options if folded(substitute(option, values)) is constant)


def _conditions(symbols: Sequence[Expr]) -> Iterator[Expr]:
    """The weakest first."""
    for one in symbols:
        yield from (build("ne", one, 0), build("sge", one, 0), build("slt", one, 0), build("sgt", one, 0))
    pairs = [(one, resized(other, one.bits)) for one, other in permutations(symbols, 2) if one.bits >= other.bits]
    for one, other in pairs:
        yield from (build(predicate, one, other) for predicate in ("ne", "ule", "ult", "sle", "slt", "uge", "ugt"))
    for one, other in pairs:
        yield from (build("eq", build("and", one, other), 0), build("eq", build("and", one, other), other))
        yield build("eq", build("lshr", one, other), 0)
    for one in symbols:
        yield from (build("ult", one, one.bits), build("eq", build("ctpop", one), 1))
        yield build("eq", build("and", one, build("add", one, 1)), 0)
    for one, other in pairs:
        related = [other, build("sub", 0, other), build("xor", other, -1), build("add", other, 1)]
        related += [build("sub", one.bits, other), build("shl", 1, other), build("sub", build("shl", 1, other), 1)]
        yield from (build("eq", one, each) for each in related)


def _with_precondition(skeleton: _Conjecture, values: Mapping[Expr, Expr]) -> _Conjecture | None:
    """Up to two conditions that the first values meet, and that exclude each counterexample."""

    def holds(condition: Expr, constants: Mapping[Expr, Expr]) -> bool:
        return folded(substitute(condition, constants)) is literal(1, 1)

    conditions = [condition for condition in _conditions(list(values)) if holds(condition, values)]
    choices = [chosen for size in range(3) for chosen in combinations(conditions, size)]
    # Some pairs leave a symbol only its first value, which the number itself says better.
    choices = [chosen for chosen in choices if not _pins(chosen, values)]
    for _ in range(_MAX_COUNTEREXAMPLES):
        conjecture = replace(skeleton, preconditions=choices[0])
        proof = conjecture.prove()
        if proof.status is not ProofStatus.REFUTED:
            return conjecture if proof else None
        wrong: dict[Expr, Expr] = {n: literal(v or 0, n.bits) for n, v in proof.counterexample.items() if n in values}
        excluding = {condition for condition in conditions if not holds(condition, wrong)}
        if not (choices := [chosen for chosen in choices if not excluding.isdisjoint(chosen)]):
            break
    return None


def _pins(conditions: tuple[Expr, ...], values: Mapping[Expr, Expr]) -> bool:
    symbols = inputs_of(*conditions)
    return len(conditions) > 1 and len(symbols) == 1 and bool(prove(Goal(symbols[0], conditions), values[symbols[0]]))


def _at_more_widths(conjecture: _Conjecture, deadline: float) -> Rule:
    nodes = walk(conjecture.goal.source, *conjecture.goal.assumptions)
    widest = sorted({node.bits for node in nodes if node.bits > 1}, reverse=True)
    rule = _rule(conjecture, {}, by_width=False)
    names: dict[int, str] = {}
    for bits, name in zip(widest, "NM", strict=False):
        names[bits] = name
        options = dict.fromkeys(_rule(conjecture, names, by_width).pattern for by_width in (True, False))
        drafts = [_rule(conjecture, names, by_width) for by_width in (True, False)[: len(options)]]
        widened = [_widened(draft, {**rule.widths, name: (bits,)}, name, deadline) for draft in drafts]
        best = max(widened, key=lambda each: len(each.widths[name]))
        if len(best.widths[name]) > 1:
            rule = best
        else:
            del names[bits]
    return rule


def _widened(rule: Rule, widths: Mapping[str, tuple[int, ...]], name: str, deadline: float) -> Rule:
    """With each width for `name` at which the rule is proved for all choices of its other widths."""

    def is_proved(bits: int) -> bool:
        numbers = (int(term.name) for term in rule.terms() if term.width == name and term.name.lstrip("-").isdigit())
        if time.process_time() > deadline or not all(-(1 << bits - 1) <= number < 1 << bits for number in numbers):
            return False
        trial = replace(rule, widths={**widths, name: (bits,)})
        instances = list(trial.instances())
        return bool(instances) and all(prove_instance(trial, each, _QUICK) for each in instances)

    proved = [bits for bits in sorted({*WIDTHS, *widths[name]}) if is_proved(bits)]
    return replace(rule, widths={**widths, name: tuple(proved) if widths[name][0] in proved else widths[name]})


def _rule(conjecture: _Conjecture, names: Mapping[int, str], by_width: bool) -> Rule:
    """With `by_width`, a constant such as 31 in 32 bits is written in terms of the width."""
    goal = conjecture.goal
    variables = dict(zip((node for node in goal.inputs if node.name[0] != "C"), _VARIABLES, strict=False))

    def term(node: Expr) -> Term:
        width = names.get(node.bits, node.bits)
        if isinstance(node, Apply):
            return Term(node.name, width, tuple(map(term, node.operands)), node.op.flags)
        if isinstance(node, Input):
            return Term(variables.get(node, node.name), width)
        assert isinstance(node, Literal)
        if by_width and isinstance(width, str):
            one, bits = Term("1", width), Term(width, width)
            last = Term("sub", width, (bits, one))
            special = {node.bits: bits, node.bits - 1: last, 1 << node.bits - 1: Term("shl", width, (one, last))}
            if node.value in special:
                return special[node.value]
        return Term(repr(node), width)

    preconditions, guards = (tuple(map(term, each)) for each in (conjecture.preconditions, goal.assumptions))
    return Rule("", term(goal.source), term(conjecture.replacement), {}, preconditions, guards, goal.demanded)
