"""Programs close to the best one so far: with an instruction left out, and with a part made anew from the bank.

Most missed optimisations keep most of the source, however long that is.
"""

from collections.abc import Callable, Iterator

from burnish.semantics.expressions import Apply, Expr, Literal, instructions_in, resized, substitute, walk
from burnish.superopt.bank import Bank, merged
from burnish.superopt.problem import Problem
from burnish.superopt.sifting import Sieve, Wanted
from burnish.superopt.vocabulary import hole

#: Up to this many instructions, leaving one out is combined with making another part anew.
_SHORT = 10
_MAX_FILLINGS = 1 << 15


def shortened(program: Expr, problem: Problem) -> list[Expr]:
    """With one instruction, or the last few, replaced by a value that they were computed from."""
    nodes = instructions_in(program, stop=problem.free)
    variants = [node for node in walk(program) if node.bits == program.bits and node is not program]
    for node in nodes:
        nearer = [inner for operand in node.operands for inner in (operand, *operand.operands)]
        variants += [substitute(program, {node: inner}) for inner in nearer if inner.bits == node.bits]
        if len(node.operands) == 1 and isinstance(inner := node.operands[0], Apply) and len(inner.operands) == 1:
            variants.append(substitute(program, {node: resized(inner.operands[0], node.bits)}))
    return list(dict.fromkeys(variants))


def refilled(program: Expr, bank: Bank, wanted: Wanted, bound: int, check_time: Callable[[], None]) -> Iterator[Expr]:
    """Each way to put a program of the bank, or a constant, in one place of `program` or of a shortened one."""
    problem, run = bank.vocabulary.problem, bank.sample.run()
    is_short = len(instructions_in(program, stop=problem.free)) <= _SHORT
    outlines = [program, *(shortened(program, problem) if is_short else ())]
    fillings = {
        bits: merged([bank.constants(values, bits), bank.all(bits)[:_MAX_FILLINGS]])
        for bits, values in bank.vocabulary.constants.items()
    }
    seen = set()
    for outline in outlines:
        run.of(outline)
        for template, place in _with_a_hole(outline, problem, each_use=is_short):
            check_time()
            if template not in seen:
                seen.add(template)
                spare = bound - problem.cost(template) + _dearest_part(template, place, problem)
                if len(rows := fillings[place.bits].below(spare)):
                    yield from Sieve(template, [place], wanted, run.lanes).matches(bank, [rows])


def _dearest_part(template: Expr, place: Expr, problem: Problem) -> int:
    """The most that a filling can save by using something that the template computes anyway."""
    above = {place}
    for node in walk(template):
        if not above.isdisjoint(node.operands):
            above.add(node)
    return max((problem.cost(node) for parent in above for node in parent.operands if node not in above), default=0)


def _with_a_hole(program: Expr, problem: Problem, each_use: bool) -> Iterator[tuple[Expr, Expr]]:
    nodes = instructions_in(program, stop=problem.free)
    for node in walk(program, stop=problem.free)[:-1]:
        if not isinstance(node, Literal):
            yield substitute(program, {node: hole(0, node.bits)}), hole(0, node.bits)
    for node in nodes:
        for index, operand in enumerate(node.operands):
            if each_use or isinstance(operand, Literal):
                place = hole(0, operand.bits)
                operands = (*node.operands[:index], place, *node.operands[index + 1 :])
                yield substitute(program, {node: Apply(node.op, operands, node.bits)}), place
