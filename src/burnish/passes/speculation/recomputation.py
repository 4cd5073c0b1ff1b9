"""Computes a dear, nearly invariant expression or pure call again only when an operand has changed.

    for (...) {                 for (...) {
      s += f(b);          =>      if (b != last) { r = f(b); last = b; }
      if (rare) b++;              s += r; if (rare) b++;
    }                           }

It is chunk motion's cache with a likelihood for its keys, and leaves for the original loop if they keep changing.
"""

from collections.abc import Iterator
from functools import partial

from burnish.analysis.alias import Aliasing
from burnish.analysis.cycles import cycles, expected_cycles
from burnish.analysis.loops import describe_instruction
from burnish.findings import Remark
from burnish.ir.cfg import Loop
from burnish.ir.clone import loop_obstacle
from burnish.ir.debuginfo import position
from burnish.ir.model import Function, Instruction
from burnish.ir.types import VOID, FloatType, IntType
from burnish.manager import Context, Proposal
from burnish.passes.chunks.enclosing import Chunk
from burnish.passes.speculation.likelihood import Likelihood
from burnish.passes.speculation.rounds import Change, Offer, play
from burnish.passes.speculation.wager import Wager
from burnish.semantics.effects import effects_of

_DEAR = 20
_LARGEST_LOOP = 400
#: The cycles that a lookup takes, and that each key adds.
_LOOKUP, _KEY = 3, 1
#: Below this, the cache would soon give up.
_LEAST_PROBABILITY = 0.6
#: The heuristics give about even odds to a test that they know nothing of, and beside a call a lookup is cheap.
_LEAST_ESTIMATE_FOR_A_CALL = 0.3


def run(function: Function, context: Context) -> Iterator[Proposal | Remark]:
    return play(function, context, _offers)


def _offers(likelihood: Likelihood) -> Iterator[Offer]:
    cfg = likelihood.cfg
    for block, loop in cfg.loop_of.items():
        for instruction in filter(_is_dear_and_pure, block.instructions):
            keys = list(dict.fromkeys(operand for operand in instruction.operands if loop.defines(operand)))
            if not all(isinstance(key.type.scalar, IntType | FloatType) for key in keys):
                continue
            size = sum(len(part.instructions) for part in loop.blocks)
            if size > _LARGEST_LOOP or loop_obstacle(cfg, loop):
                continue
            probability = likelihood.stays(instruction, loop) * _keeps_errno(likelihood, loop, instruction)
            is_open = not likelihood.is_profiled and instruction.site is not None
            if probability >= (_LEAST_ESTIMATE_FOR_A_CALL if is_open else _LEAST_PROBABILITY):
                yield _offer(likelihood, loop, instruction, len(keys), probability, size if keys else 0)


def _is_dear_and_pure(instruction: Instruction) -> bool:
    if cycles(instruction) < _DEAR or instruction.type is VOID or instruction.is_terminator:
        return False
    # A call without arguments only names something, as those behind `errno` and `isdigit` do.
    if instruction.site is not None and not instruction.arguments:
        return False
    effects = effects_of(instruction)
    return effects.only_sets_errno or (effects.is_read_only and not effects.reads_memory)


def _keeps_errno(likelihood: Likelihood, loop: Loop, call: Instruction) -> float:
    """The probability that, between two runs of a call that may set `errno`, nothing runs that may set it too."""
    if not effects_of(call).writes_errno:
        return 1.0
    aliasing, runs = Aliasing(likelihood.cfg.function, list(loop.instructions())), likelihood.frequencies.block
    rivals = (item for item in loop.instructions() if item is not call and aliasing.may_set_errno(item))
    return max(1 - sum(runs[item.block] for item in rivals) / runs[call.block], 0.0)


def _offer(
    likelihood: Likelihood, loop: Loop, instruction: Instruction, keys: int, probability: float, copied: int
) -> Offer:
    frequencies = likelihood.frequencies
    runs = frequencies.block[instruction.block]
    wager = Wager(
        likelihood.cfg.function,
        probability,
        gain=max(runs - frequencies.entries(loop), 0) * cycles(instruction),
        guard=runs * (_LOOKUP + _KEY * keys),
        present=expected_cycles(frequencies, loop.instructions()),
        growth=copied + _LOOKUP + 2 * keys,
    )
    guess = f"the operands of this {describe_instruction(instruction)} are likely those of the pass before"
    remark = wager.remark("recompute", position(instruction), guess, "it now runs only when they change")
    return Offer(list(loop.blocks), remark, partial(_save, loop, instruction, may_miss=keys > 0))


def _save(loop: Loop, instruction: Instruction, may_miss: bool) -> Change:
    # The rule for saved results needs the solver, which most files never load.
    from burnish.passes.chunks.saving import save_results

    saved = save_results(loop, [Chunk((instruction,))], may_miss)
    old = set(loop.header.function.blocks)
    for mirror in saved.mirrors:
        old = set(map(mirror.block, old))
    return Change(saved.steps, saved.mirrors, [block for block in saved.steps[-1].target.blocks if block not in old])
