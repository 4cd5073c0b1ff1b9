"""Specialises a loop, a division or an indirect call on the value that it nearly always has.

    for (...) s += a[i] % v;        =>      if (v == 1009) for (...) s += a[i] % 1009;
                                            else           for (...) s += a[i] % v;

It runs before vectorisation, so that LLVM unrolls, vectorises or inlines the copy in which the value is known.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial, reduce

from burnish.analysis.cycles import cycles, expected_cycles
from burnish.analysis.induction import exit_tests, inductions
from burnish.findings import Remark
from burnish.ir.builder import Builder
from burnish.ir.cfg import Loop
from burnish.ir.clone import cloning_obstacle, loop_obstacle
from burnish.ir.debuginfo import loop_position, position
from burnish.ir.model import Function, Instruction, Mirror
from burnish.ir.types import IntType
from burnish.ir.values import Constant, ConstInt, Symbol, Value
from burnish.manager import Context, Proposal
from burnish.options import Options
from burnish.passes.speculation.likelihood import Guess, Likelihood
from burnish.passes.speculation.rounds import Change, Offer, play
from burnish.passes.speculation.versioning import version
from burnish.passes.speculation.wager import Wager
from burnish.semantics.concrete import fold
from burnish.semantics.operations import operands_of, operation_of

_LARGEST_LOOP = 400
_LARGEST_CALLEE = 60
#: A count or a stride is worth knowing only while LLVM can unroll by it, or load it in vectors.
_MOST_TRIPS, _WIDEST_STRIDE = 16, 8
#: In cycles: a test and its branch; a division by a constant; a call that is inlined; entering a loop.
_GUARD, _CONSTANT_DIVISION, _CALL, _LOOP_ENTRY = 1, 5, 10, 10

Known = Mapping[Value, Constant]


def wanted(function: Function, options: Options) -> bool:
    return options.profile_use is not None


def run(function: Function, context: Context) -> Iterator[Proposal | Remark]:
    return play(function, context, _offers)


@dataclass(frozen=True)
class _Benefit:
    #: Such as "this divisor".
    subject: str
    at: Instruction
    constant: Constant
    cycles: float


def _offers(likelihood: Likelihood) -> Iterator[Offer]:
    """Loops come first, outermost first, since one test there serves every pass."""
    guesses = [(guess, _consequences(likelihood, guess)) for guess in likelihood.guesses()]
    for loop in likelihood.cfg.loops if guesses else ():
        size = sum(len(block.instructions) for block in loop.blocks)
        if size > _LARGEST_LOOP or loop_obstacle(likelihood.cfg, loop):
            continue
        for guess, known in guesses:
            if not loop.defines(guess.value) and (benefits := list(_loop_benefits(likelihood, loop, known))):
                yield _offer(likelihood, loop, guess, known, benefits)
    for guess, known in guesses:
        for instruction in likelihood.cfg.index:
            benefit = _own_benefit(likelihood, instruction, known)
            if benefit and not cloning_obstacle([instruction.block]):
                yield _offer(likelihood, instruction, guess, known, [benefit])


def _consequences(likelihood: Likelihood, guess: Guess) -> Known:
    """The guessed value, and the integers that are computed from it and constants alone."""
    known = {guess.value: guess.constant}
    for instruction in likelihood.cfg.index:
        if any(operand in known for operand in instruction.operands) and (operation := operation_of(instruction)):
            result = fold(operation, [known.get(operand, operand) for operand in operands_of(instruction)])
            if isinstance(result, ConstInt):
                known[instruction] = result
    return known


def _own_benefit(likelihood: Likelihood, instruction: Instruction, known: Known) -> _Benefit | None:
    runs = likelihood.frequencies.block[instruction.block]
    if instruction.opcode in ("udiv", "sdiv", "urem", "srem") and instruction.operands[1] in known:
        saved = cycles(instruction) - _CONSTANT_DIVISION
        return _Benefit("this divisor", instruction, known[instruction.operands[1]], runs * saved)
    target = known.get(instruction.operands[0]) if instruction.opcode == "call" else None
    if isinstance(target, Symbol) and instruction.site and "musttail" not in instruction.flags:
        callee = likelihood.cfg.function.module.functions[target.name]
        fits = (callee.signature, callee.convention) == (instruction.site.signature, instruction.site.convention)
        if fits and 0 < sum(len(block.instructions) for block in callee.blocks) <= _LARGEST_CALLEE:
            return _Benefit("the target of this call", instruction, target, runs * _CALL)
    return None


def _loop_benefits(likelihood: Likelihood, nest: Loop, known: Known) -> Iterator[_Benefit]:
    yield from filter(None, (_own_benefit(likelihood, item, known) for item in nest.instructions()))
    frequencies = likelihood.frequencies
    for loop in likelihood.cfg.loops:
        if loop.header not in nest or loop.children:
            continue
        own = expected_cycles(frequencies, loop.instructions())
        for test in exit_tests(likelihood.cfg, loop):
            bound = known.get(test.bound) or known.get(test.counter.start)
            is_counted = all(end in known or isinstance(end, Constant) for end in (test.bound, test.counter.start))
            if is_counted and isinstance(bound, ConstInt) and abs(bound.signed) <= _MOST_TRIPS:
                yield _Benefit("this trip count", test.branch, bound, own / 3 + frequencies.entries(loop) * _LOOP_ENTRY)
        for at, stride in _strides(loop, known):
            if isinstance(stride, ConstInt) and abs(stride.signed) <= _WIDEST_STRIDE:
                yield _Benefit("this stride", at, stride, own / 2)
                break


def _strides(loop: Loop, known: Known) -> Iterator[tuple[Instruction, Constant]]:
    counters = inductions(loop)
    for counter in counters.values():
        if counter.amount and counter.amount in known:
            yield counter.next, known[counter.amount]
    for product in (item for item in loop.instructions() if item.opcode == "mul"):
        for factor, other in (product.operands, product.operands[::-1]):
            moving = other.operands[0] if isinstance(other, Instruction) and len(other.operands) == 1 else other
            if factor in known and (other in counters or moving in counters):
                yield product, known[factor]


def _offer(
    likelihood: Likelihood, part: Loop | Instruction, guess: Guess, known: Known, benefits: list[_Benefit]
) -> Offer:
    frequencies = likelihood.frequencies
    instructions = list(part.instructions()) if isinstance(part, Loop) else [part]
    inputs = {
        operand: known[operand]
        for item in instructions
        for operand in (item.operands if isinstance(part, Loop) or item.site is None else item.operands[:1])
        if operand in known and operand not in instructions
    }
    tests = frequencies.entries(part) if isinstance(part, Loop) else frequencies.block[part.block]
    wager = Wager(
        likelihood.cfg.function,
        guess.probability,
        gain=sum(benefit.cycles for benefit in benefits),
        guard=tests * _GUARD * len(inputs),
        present=expected_cycles(frequencies, instructions),
        growth=len(instructions) + 2 * len(inputs),
    )
    best = max(benefits, key=lambda benefit: benefit.cycles)
    copied = f"the loop at line {loop_position(part).line}" if isinstance(part, Loop) else "it"
    likely = best.constant.name if isinstance(best.constant, Symbol) else str(best.constant)
    remark = wager.remark(
        "specialise", position(best.at), f"{best.subject} is likely {likely}", f"{copied} now has a version for that"
    )
    blocks = list(part.blocks) if isinstance(part, Loop) else [part.block]
    return Offer(blocks, remark, partial(specialise, part, instructions, inputs))


def specialise(part: Loop | Instruction, instructions: list[Instruction], inputs: Known) -> Change:
    def test(builder: Builder, mirror: Mirror) -> Value:
        equalities = [builder.freeze(builder.icmp("eq", mirror.value(value), known)) for value, known in inputs.items()]
        return builder.freeze(reduce(partial(builder.binary, "and"), equalities))

    versions = version(part, test)
    constants = {versions.plain.value(value): constant for value, constant in inputs.items()}
    for copy in map(versions.fast_instruction, instructions):
        # Equal addresses may differ in provenance, so a pointer is replaced only where it is called.
        for index, operand in enumerate(copy.operands):
            if operand in constants and (isinstance(operand.type, IntType) or (copy.site and index == 0)):
                copy.operands[index] = constants[operand]
    # The profile's branch weights come from the runs that now take the other version.
    for item in map(versions.plain.instruction, instructions):
        item.metadata = {kind: node for kind, node in item.metadata.items() if kind != "prof"}
    return Change([versions.step()], [versions.plain], [versions.plain.instruction(instructions[0]).block])
