"""Local search around the best program so far: leave an instruction out, or make a part anew from the bank.

Most missed optimisations keep most of the source, however long that is.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace

from burnish.semantics.expressions import Apply, Expr, Literal, instructions_in, resized, substitute, walk
from burnish.superopt.bank import Bank, merged
from burnish.superopt.bidirectional import BidirectionalSearch
from burnish.superopt.hole_filling import HoleFiller, Wanted
from burnish.superopt.problem import Problem
from burnish.superopt.vocabulary import hole

#: Up to this many instructions, leaving one out is combined with making another part anew.
_SHORT = 12
_MAX_CUT_POINTS = 6
_MAX_FILLINGS = 1 << 15


def is_short(program: Expr, problem: Problem) -> bool:
    return len(instructions_in(program, stop=problem.free)) <= _SHORT


def cut_points(program: Expr, problem: Problem) -> list[Expr]:
    """The parts of a long program that are likeliest to mean something: shared ones, and those near the result."""
    nodes = instructions_in(program, stop=problem.free)
    uses = Counter(operand for node in nodes for operand in node.operands)
    near = [*program.operands, *(inner for operand in program.operands for inner in operand.operands)]
    shared = [node for node, count in uses.most_common() if count > 1 and node in nodes]
    shared_operands = [operand for node in shared for operand in node.operands]
    savings = {part: _saving(program, part, problem) for part in {*shared, *near, *shared_operands} if part in nodes}
    costliest = sorted((node for node in nodes if node in savings), key=lambda part: -savings[part])
    return list(dict.fromkeys([*costliest[:_MAX_CUT_POINTS], *(node for node in shared[:2] if node.bits > 1)]))


def _saving(program: Expr, part: Expr, problem: Problem) -> int:
    return problem.cost(program) - problem.model.cost(program, problem.free | {part})


def remade(program: Expr, part: Expr, backward: BidirectionalSearch) -> Iterator[Expr]:
    """With something cheaper that gives just the results of `part`."""
    bank = backward.bank
    lane, problem = bank.sample.run().of(part), bank.vocabulary.problem
    if len(lane.value.values) == len(bank.sample) and not lane.poison.all():
        wanted, bound = Wanted.of(lane.value), problem.cost(part)
        wanted = replace(wanted, care=wanted.care * ~lane.poison)
        for found in (backward.aside().exhaustive(wanted, bound), backward.paired(wanted, bound)):
            yield from (substitute(program, {part: each}) for each in found)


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
    is_thorough = is_short(program, problem)
    outlines = [program, *(shortened(program, problem) if is_thorough else ())]
    fillings = {
        bits: merged([bank.constants(values, bits), bank.all(bits)[:_MAX_FILLINGS]])
        for bits, values in bank.vocabulary.constants.items()
    }
    seen = set()
    for outline in outlines:
        run.of(outline)
        for template, place in _with_a_hole(outline, problem, each_use=is_thorough):
            check_time()
            if template not in seen:
                seen.add(template)
                spare = bound - problem.cost(template) + _costliest_part(template, place, problem)
                if len(rows := fillings[place.bits].below(spare)):
                    yield from HoleFiller(template, [place], wanted, run.lanes).matches(bank, [rows])


def _costliest_part(template: Expr, place: Expr, problem: Problem) -> int:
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
