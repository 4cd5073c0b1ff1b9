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


def in_counts(round: Round, guard: Cond, value: Node) -> Node:
    """`value`, with each widened counter in it written as a sum over the count of iterations, if that is proved."""
    terms, (parts, constant) = round.world.terms, linear_form(value)
    total = terms.like(value, constant)
    for part, coefficient in parts.items():
        total = terms.scaled_sum(total, _part_in_counts(round, guard, part), coefficient)
    return total


def _part_in_counts(round: Round, guard: Cond, part: Node) -> Node:
    terms = round.world.terms
    if part.kind == "cases" and any(count.leaves & part.leaves for count in round.counts):
        return terms.cases((test, in_counts(round, guard & test, arm)) for test, arm in terms.arms(part))
    linear = _unwrapped(round, part) if part.kind in ("sext", "zext") else None
    return linear if linear and round.facts.proves(guard, terms.eq(part, linear), Effort.SEARCH) else part


def _unwrapped(round: Round, wide: Node) -> Node | None:
    """What it would be if the narrow sum within it did not wrap round. None if that has no count in it."""
    terms, narrow = round.world.terms, wide.operands[0]
    parts, constant = linear_form(narrow)
    counts = {terms.extract(count, 0, narrow.bits): count for count in round.counts if count.bits == wide.bits}
    if narrow in counts or counts.keys().isdisjoint(parts):
        return counts.get(narrow)
    total = terms.like(wide, signed(constant, narrow.bits))
    for part, coefficient in parts.items():
        widened = counts.get(part) or terms.resize(part, wide.bits, wide.kind == "sext")
        total = terms.scaled_sum(total, widened, signed(coefficient, narrow.bits))
    return total
