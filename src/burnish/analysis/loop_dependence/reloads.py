"""Redundant loads: those that a loop repeats because of a store that, in this program, hardly ever aliases them.

for (i = 0; i < s->count; i++)      // A char may be a part of anything, so s->count and s->out are
  s->out[i] = in[i] ^ key;          // loaded on each iteration, and the loop is not vectorised.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from burnish.analysis.alias import Aliasing
from burnish.analysis.flow.dependence import Invariance
from burnish.analysis.pointers.alias_probability import Dependences
from burnish.analysis.pointers.findings import percentage
from burnish.analysis.pointers.program import Procedure
from burnish.findings import Finding, Severity
from burnish.ir.cfg import Loop
from burnish.ir.debuginfo import loop_position, position
from burnish.ir.model import Function, Instruction
from burnish.ir.tbaa import Tags
from burnish.ir.values import Value
from burnish.profile.sites import base_of

_NEGLIGIBLE = 0.01
#: A loop whose bound or addresses are loaded on each iteration cannot be vectorised, which costs more than the loads.
_WITHOUT_BRANCHES, _OTHERWISE = 0.5, 0.25


@dataclass(frozen=True, kw_only=True)
class Reloads(Finding):
    kind: ClassVar[str] = "reloads"

    #: As the source spells them.
    values: tuple[str, ...]
    #: The lines of the stores that the compiler must fear.
    stores: tuple[int, ...]
    #: That one of those stores does change one of the values: the largest among the pairs.
    probability: float


@dataclass(frozen=True)
class _Reload:
    load: Instruction
    stores: list[Instruction]
    probability: float


def reloads_of(dependences: Dependences, function: Function) -> Iterator[Reloads]:
    """One finding for each innermost loop that has any."""
    procedure, aliasing = dependences.analysis.program.procedures[function], Aliasing(function, ())
    innermost = (loop for loop in procedure.cfg.loops if not loop.children)
    for loop in innermost if function in dependences.analysis.instances else ():
        invariance = Invariance(procedure.cfg, loop, aliasing.within(list(loop.instructions())))
        if reloads := list(_needless(dependences, procedure, invariance)):
            yield _finding(procedure, loop, reloads)


def _needless(dependences: Dependences, procedure: Procedure, invariance: Invariance) -> Iterator[_Reload]:
    loop = invariance.loop
    fixed: set[Value] = set()
    for item in loop.instructions():
        is_in_every_iteration = procedure.cfg.is_in_every_iteration(item.block, loop)
        has_fixed_operands = all(operand in fixed or not loop.defines(operand) for operand in item.operands)
        if item.opcode == "phi" or not is_in_every_iteration or not has_fixed_operands:
            continue
        if not invariance.varies(item):
            fixed.add(item)
        elif procedure.spellings.get(item) and not item.flags:
            stores = list(invariance.writers_of(item))
            probability = max(dependences.alias(item, each) if each.opcode == "store" else 1.0 for each in stores)
            if probability < _NEGLIGIBLE:
                fixed.add(item)
                if feared := [store for store in stores if not _llvm_can_separate(item, store)]:
                    yield _Reload(item, feared, probability)


def _llvm_can_separate(load: Instruction, store: Instruction) -> bool:
    """LLVM also goes by offsets and by the paths to fields, on which Burnish's own alias analysis does not rely."""
    if base_of(load.operands[0]) is base_of(store.operands[1]):
        return True
    tags = Tags(load.block.function.module.metadata)
    read, written = tags.of(load), tags.of(store)
    return bool(read and written and read.excludes(written))


def _finding(procedure: Procedure, loop: Loop, reloads: list[_Reload]) -> Reloads:
    values = tuple(dict.fromkeys(procedure.spellings[each.load] for each in reloads))
    lines = tuple(sorted({position(store).line for each in reloads for store in each.stores}))
    probability = max(each.probability for each in reloads)
    them, variables = ("it", "a local variable") if len(values) == 1 else ("them", "local variables")
    stores = f"the store at line {lines[0]}" if len(lines) == 1 else f"the stores at lines {_listed(lines)}"
    truth = "here that never happens, so"
    if probability:
        truth = f"here the probability of that is {percentage(probability)}; if it never happens,"
    is_straight = sum(len(block.successors) > 1 for block in loop.blocks) == 1
    return Reloads(
        position=loop_position(loop),
        function=procedure.function.name,
        message=f"this loop reads {_listed(values)} again on every iteration, because {stores} might change {them}; "
        f"{truth} keep {them} in {variables}",
        severity=Severity.REMARK if is_straight else Severity.NOTE,
        priority=_WITHOUT_BRANCHES if is_straight else _OTHERWISE,
        values=values,
        stores=lines,
        probability=probability,
    )


def _listed(items: tuple[object, ...]) -> str:
    *others, last = map(str, items)
    return f"{', '.join(others)} and {last}" if others else last
