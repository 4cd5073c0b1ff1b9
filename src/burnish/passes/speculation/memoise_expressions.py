"""The pass `recompute`: last-value caching of an expensive expression or pure call whose operands seldom change.

    for (...) {                 for (...) {
      s += f(b);          =>      if (b != last) { r = f(b); last = b; }
      if (rare) b++;              s += r; if (rare) b++;
    }                           }

It is chunk motion's cache with a likelihood for its keys, and leaves for the original loop if they keep changing.
It runs before LLVM unrolls the loop, which would leave several calls to cache.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from burnish.analysis.alias import Aliasing
from burnish.analysis.block_frequency import Frequencies
from burnish.analysis.cost_model import MAY_BE_EXPENSIVE, cycles, expected_cycles
from burnish.analysis.descriptions import describe_instruction
from burnish.analysis.fp_environment import environment_barriers
from burnish.findings import Remark
from burnish.ir.cfg import CFG, Loop
from burnish.ir.clone import loop_obstacle
from burnish.ir.debuginfo import position
from burnish.ir.model import Function, Instruction, instruction_count
from burnish.ir.types import VOID, FloatType, IntType
from burnish.ir.values import Value
from burnish.options import Options
from burnish.pass_manager import Context, Proposal, Revision
from burnish.passes.speculation.cost_model import ExpectedGain
from burnish.passes.speculation.driver import Opportunity, speculate
from burnish.passes.speculation.likelihood import Likelihood
from burnish.semantics.effects import effects_of

#: A square root is cheaper than this, and is better left for the vectoriser.
_EXPENSIVE = 25
_LARGEST_LOOP = 400
#: The cycles that a lookup takes, and that each key adds.
_LOOKUP, _KEY = 3, 1
#: Below this, the cache would soon give up.
_LEAST_PROBABILITY = 0.6
#: The heuristics give about even odds to a test that they know nothing of, and beside a call a lookup is cheap.
_LEAST_ESTIMATE_FOR_A_CALL = 0.3


def wanted(function: Function, options: Options) -> bool:
    likelihood = Likelihood(CFG.of(function), options)
    return any(
        likelihood.is_profiled or likelihood.stays(instruction, loop) >= _least(likelihood, instruction)
        for instruction, loop in _candidates(likelihood.cfg)
    )


def run(function: Function, context: Context) -> Iterator[Proposal | Remark]:
    return speculate(function, context, _opportunities)


def _opportunities(likelihood: Likelihood) -> Iterator[Opportunity]:
    # Most files have no function that gets this far.
    from burnish.passes.chunks.legality import reuse_obstacle

    for instruction, loop in _candidates(likelihood.cfg):
        probability = likelihood.stays(instruction, loop) * _stays_valid(likelihood, loop, instruction)
        if probability >= _least(likelihood, instruction) and not reuse_obstacle(likelihood.cfg, loop):
            yield _opportunity(likelihood, loop, instruction, probability)


def _least(likelihood: Likelihood, instruction: Instruction) -> float:
    return _LEAST_PROBABILITY if likelihood.is_profiled or instruction.site is None else _LEAST_ESTIMATE_FOR_A_CALL


def _candidates(cfg: CFG) -> Iterator[tuple[Instruction, Loop]]:
    for block, loop in cfg.loop_of.items():
        suspects = [item for item in block.instructions if item.opcode in MAY_BE_EXPENSIVE]
        for instruction in filter(_is_expensive_and_pure, suspects):
            keys = _keys(instruction, loop)
            # Chunk motion takes this out of the loop altogether.
            is_invariant = not keys and cfg.is_in_every_iteration(block, loop)
            if is_invariant and effects_of(instruction).is_read_only:
                continue
            is_comparable = all(isinstance(key.type.scalar, IntType | FloatType) for key in keys)
            if is_comparable and instruction_count(loop.blocks) <= _LARGEST_LOOP and not loop_obstacle(cfg, loop):
                yield instruction, loop


def _keys(instruction: Instruction, loop: Loop) -> list[Value]:
    return list(dict.fromkeys(filter(loop.defines, instruction.operands)))


def _is_expensive_and_pure(instruction: Instruction) -> bool:
    if cycles(instruction) < _EXPENSIVE or instruction.type is VOID or instruction.is_terminator:
        return False
    # A call without arguments only names something, as those behind `errno` and `isdigit` do.
    if instruction.site is not None and not instruction.arguments:
        return False
    effects = effects_of(instruction)
    return effects.only_sets_errno or (effects.is_read_only and not effects.reads_memory)


def _stays_valid(likelihood: Likelihood, loop: Loop, instruction: Instruction) -> float:
    """The probability that nothing between two runs may set the floating-point environment, or the `errno` it sets."""
    others = [item for item in loop.instructions() if item is not instruction]
    clobbers = environment_barriers(others, [instruction])
    if effects_of(instruction).writes_errno:
        aliasing = Aliasing(likelihood.cfg.function, list(loop.instructions()))
        clobbers = [item for item in others if item in clobbers or aliasing.may_set_errno(item)]
    runs = likelihood.frequencies.block
    return max(1 - sum(runs[item.block] for item in clobbers) / runs[instruction.block], 0.0)


def _opportunity(likelihood: Likelihood, loop: Loop, instruction: Instruction, probability: float) -> Opportunity:
    frequencies, keys = likelihood.frequencies, len(_keys(instruction, loop))
    may_miss = probability < 1 or keys > 0
    runs = frequencies.block[instruction.block]
    inside = _cycles_of_callee(instruction)
    gain = ExpectedGain(
        likelihood.cfg.function,
        probability,
        gain=max(runs - frequencies.entries(loop), 0) * (cycles(instruction) + inside),
        guard=runs * (_LOOKUP + _KEY * keys),
        present=expected_cycles(frequencies, loop.instructions()) + runs * inside,
        growth=instruction_count(loop.blocks) * may_miss + _LOOKUP + 2 * keys,
    )
    guess = f"the operands of this {describe_instruction(instruction)} are likely those of the iteration before"
    remark = gain.remark("recompute", position(instruction), guess, "it now runs only when they change")
    return Opportunity(list(loop.blocks), remark, partial(_save, loop, instruction, may_miss))


def _cycles_of_callee(call: Instruction) -> float:
    callee = call.block.function.module.functions.get(call.callee or "")
    if callee is None or not callee.is_definition:
        return 0.0
    return expected_cycles(Frequencies(CFG(callee)), callee.instructions())


def _save(loop: Loop, instruction: Instruction, may_miss: bool) -> Revision:
    # The rule for saved results needs the solver, which most files never load.
    from burnish.passes.chunks.loop_simplify import Chunk, MemoPlan
    from burnish.passes.chunks.memoise import save_results

    saved = save_results([MemoPlan(loop, [Chunk((instruction,))], may_miss)])
    old = set(map(saved.follow, loop.header.function.blocks))
    return replace(saved, settled=[block for block in saved.steps[-1].target.blocks if block not in old])
