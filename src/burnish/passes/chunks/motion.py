"""The pass: for each loop, from the outside in, peel what is sure to settle and then save what is likely to."""

from collections.abc import Iterator

from burnish.analysis.cost_model import MAY_BE_EXPENSIVE, cycles
from burnish.findings import Remark
from burnish.ir.cfg import CFG, Loop
from burnish.ir.model import Function, Instruction, instruction_count
from burnish.pass_manager import Context, Proposal, TrackedFunction
from burnish.semantics.effects import effects_of

#: An instruction at least this dear makes a loop without inner loops worth a look.
_DEAR = 15
#: In instructions: how much one change may add, and all the changes to one function.
GROWTH_OF_A_LOOP, _GROWTH_OF_A_FUNCTION = 1500, 6000


def run(function: Function, context: Context) -> Iterator[Proposal | Remark]:
    if not any(map(is_promising, CFG.of(function).loops)):
        return
    # Many files have no such loop, and need none of the analyses.
    from burnish.passes.chunks.profitability import METHODS, Scene, next_change

    limit = instruction_count(function.blocks) + _GROWTH_OF_A_FUNCTION
    tracked = TrackedFunction(function, context)
    tried = {name: tracked.note() for name in METHODS}
    while change := (yield from next_change(Scene(CFG.of(tracked.function), context), tried)):
        yield from tracked.propose(change.revision, change.remarks)
        if instruction_count(tracked.function.blocks) > limit:
            return


def is_promising(loop: Loop) -> bool:
    if instruction_count(loop.blocks) > GROWTH_OF_A_LOOP:
        return False
    return bool(loop.children) or any(is_dear(instruction) for instruction in loop.instructions())


def is_dear(instruction: Instruction) -> bool:
    return (
        instruction.opcode in MAY_BE_EXPENSIVE and cycles(instruction) >= _DEAR and effects_of(instruction).is_read_only
    )
