"""Other spellings of a widened integer or a comparison, which are equal to it wherever it is not poison.

    sext (add nsw a, b)  =  sext a + sext b        zext nneg a  =  sext a        icmp samesign ult  =  icmp slt

The poison is kept, and nothing depends on the value of poison, so either side may go by any of them. With them
`a[i - 1]` and `(a + i)[-1]` are one node, and a counter is the same before and after it is widened.
"""

from collections.abc import Callable

from burnish.ir.model import Instruction
from burnish.ir.values import ConstInt, Value
from burnish.semantics.integers import compare
from burnish.verify.simulation.comparisons import Terms
from burnish.verify.simulation.conditions import Cond
from burnish.verify.simulation.context import Round
from burnish.verify.simulation.facts import Effort
from burnish.verify.simulation.graph import linear_form
from burnish.verify.simulation.nodes import Cells, Node, signed

Lookup = Callable[[Value], Cells | None]
#: A counter may start from that of a loop around it, and is followed through this many.
_MOST_DEPTH = 2


def spellings(terms: Terms, cast: Instruction, exact: Node, lookup: Lookup) -> list[Node]:
    """Of a scalar `sext` or `zext` that does not depend on undef, the most useful first."""
    signs = [cast.opcode == "sext", *([True] if "nneg" in cast.flags else [])]
    widened = (_widened(terms, cast, cast.operands[0], exact.bits, is_signed, lookup) for is_signed in signs)
    return [*filter(None, widened), exact]


def _widened(terms: Terms, cast: Instruction, value: Value, bits: int, is_signed: bool, lookup: Lookup) -> Node | None:
    """Only within the cast's block, where an operand cannot have been computed again since it was used."""
    if isinstance(value, Instruction) and value.block is cast.block and ("nsw" if is_signed else "nuw") in value.flags:
        is_scaled = value.opcode in ("mul", "shl") and isinstance(value.operands[1], ConstInt)
        if is_scaled or value.opcode in ("add", "sub"):
            a, b = (_widened(terms, cast, operand, bits, is_signed, lookup) for operand in value.operands)
            combine = {"add": terms.add, "sub": terms.sub, "mul": terms.mul, "shl": terms.shl}[value.opcode]
            return combine(a, b) if a and b else None
    cells = lookup(value)
    return terms.resize(cells[0].value, bits, is_signed) if cells else None


def as_signed(terms: Terms, comparison: Instruction, lookup: Lookup) -> list[Node]:
    """Of an unsigned `icmp samesign` on integers."""
    left, right = map(lookup, comparison.operands)
    if not left or not right or left[0].value.kind == "pointer":
        return []
    return [terms.from_condition(compare(terms, "s" + comparison.predicate[1:], left[0].value, right[0].value))]


def in_counts(round: Round, guard: Cond, value: Node, depth: int = 0) -> Node:
    """`value`, with each widened counter in it written as a sum over the count of iterations, if that is proved."""
    if not round.unwrapped:
        return value
    terms, (parts, constant) = round.world.terms, linear_form(value)
    total = terms.like(value, constant)
    for part, coefficient in parts.items():
        total = terms.scaled_sum(total, _part_in_counts(round, guard, part, depth), coefficient)
    return total


def _part_in_counts(round: Round, guard: Cond, part: Node, depth: int) -> Node:
    terms = round.world.terms
    if part.kind == "cases" and any(arm.kind in ("sext", "zext") for arm in part.operands):
        return terms.cases((test, in_counts(round, guard & test, arm, depth)) for test, arm in terms.arms(part))
    effort = Effort.NONE if part in round.wrapping else Effort.SEARCH
    for counter, offset, is_that_far in _counters_near(round, part):
        linear = round.unwrapped[counter]
        if round.facts.proves(guard, is_that_far & terms.eq(counter, linear), effort):
            return terms.plus(linear if depth == _MOST_DEPTH else in_counts(round, guard, linear, depth + 1), offset)
        round.wrapping.add(part)
    return part


def _counters_near(round: Round, wide: Node) -> list[tuple[Node, int, Cond]]:
    """The widened counters that it seems to be a constant away from: each with how far, and when it is."""
    terms, found = round.world.terms, []
    for counter in round.unwrapped:
        if (counter.kind, counter.bits, counter.leaves) == (wide.kind, wide.bits, wide.leaves):
            narrow, other = wide.operands[0], counter.operands[0]
            if narrow.bits == other.bits and (gap := terms.sub(narrow, other)).is_constant:
                offset = signed(gap.data, gap.bits)
                is_that_far = terms.eq(wide, terms.plus(counter, offset))
                found.append(
                    (counter, offset, ~terms.sadd_overflows(other, gap) if wide.kind == "sext" else is_that_far)
                )
    return sorted(found, key=lambda each: abs(each[1]))[:2]
