"""Proves each edited function of a C file once, so that its callers need not inline it.

Each edited function is compared with every call of an edited function taken for a call of outside code. If all those
proofs succeed, all the functions are refined, recursive ones too: a call in the target is matched with a call in the
source, which is shorter than the call that makes it, so induction on the source's run discharges what each proof
assumed.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

from burnish.analysis.induction import unconverted
from burnish.ir.model import Function, Instruction, instruction_count
from burnish.ir.module import Module
from burnish.verify.verdict import Assumptions, Judgement, Verdict
from burnish.verify.whole import HUGE, Attempt, harm_from_undef

_MASKS = ("and", "or", "shl", "lshr", "ashr")


def prove_by_parts(attempt: Attempt, judge: Callable[[Attempt], Judgement]) -> Judgement | None:
    """None if the function leads to no edited one, or if a part is not proved: it may need what its callers know."""
    before, after, name = attempt.source.module, attempt.target.module, attempt.source.name
    # A callee's proof takes it that memory holds no undef. A caller in IR may well store one, and compute with it.
    if not attempt.assumptions.from_c or before is after or attempt.target is not after.functions.get(name):
        return None
    refined = attempt.callees.edited_bodies()
    if attempt.source is not before.functions.get(name) or not (callees := sorted(refined - {name})):
        return None
    if any(_reads_bit_field(before.functions[callee]) for callee in callees):
        return None
    # What the user assumes of the caller's arguments need not hold of those that it passes on.
    assumptions = replace(attempt.assumptions, undef_inputs=True, poison_inputs=True)
    attempt = replace(attempt, assumptions=assumptions, refined=refined)
    known = _known_parts(before, after, assumptions)
    for part in (*callees, name):
        if part not in known:
            pair = replace(attempt, source=before.functions[part], target=after.functions[part])
            judgement = judge(pair)
            is_proved = judgement.verdict is Verdict.PROVED and not _needs_written_bytes(pair)
            if is_proved or not attempt.is_late:
                known[part] = judgement if is_proved else None
        if (proof := known.get(part)) is None:
            return None
        if part == name and "always goes wrong" in proof.reason:
            return proof
    others = f" and {len(callees) - 1} more" if callees[1:] else ""
    return Judgement(Verdict.PROVED, f"by parts, with a proof of @{callees[0]}{others}, which it leads to")


def _reads_bit_field(function: Function) -> bool:
    """Only the caller knows which of the other bits in that byte are written."""
    return any(item.name.startswith("bf.load") for item in function.instructions())


def _needs_written_bytes(part: Attempt) -> bool:
    """Whether a search finds that only the target acts on bytes which a caller may have left unwritten.

    The part's proof allows for poison in their place. That misses a source which loads them and masks them away.
    """
    masks = (item for item in part.source.instructions() if item.opcode in _MASKS)
    operands = (unconverted(operand) for mask in masks for operand in mask.operands)
    if not any(isinstance(operand, Instruction) and operand.opcode == "load" for operand in operands):
        return False
    is_cheap = instruction_count(part.target.blocks) <= HUGE
    return is_cheap and harm_from_undef(replace(part, inlines=part.callees.is_changed)) is not None


@lru_cache(maxsize=2)
def _known_parts(before: Module, after: Module, assumptions: Assumptions) -> dict[str, Judgement | None]:
    """Each function's proof, if it has one. That rests only on what the function leads to, so all callers share it."""
    return {}
