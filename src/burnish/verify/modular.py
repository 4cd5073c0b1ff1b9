"""Proves each edited function of a C file once, so that its callers need not inline it.

Each edited function is compared with every call of an edited function taken for a call of outside code. If all those
proofs succeed, all the functions are refined, recursive ones too: a call in the target is matched with a call in the
source, which is shorter than the call that makes it, so induction on the source's run discharges what each proof
assumed.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

from burnish.ir.module import Module
from burnish.verify.verdict import Assumptions, Judgement, Verdict
from burnish.verify.whole import Attempt


def prove_by_parts(attempt: Attempt, judge: Callable[[Attempt], Judgement]) -> Judgement | None:
    """None if the function leads to no edited one, or if a part is not proved: it may need what its callers know."""
    before, after, name = attempt.source.module, attempt.target.module, attempt.source.name
    # A callee's proof takes it that memory holds no undef. In C that is so, while a caller in IR may well store one.
    if not attempt.assumptions.from_c or before is after or attempt.target is not after.functions.get(name):
        return None
    refined = attempt.callees.edited_bodies()
    if attempt.source is not before.functions.get(name) or not (callees := sorted(refined - {name})):
        return None
    known = _known_parts(before, after, attempt.assumptions)
    for part in (*callees, name):
        if part not in known:
            pair = replace(attempt, source=before.functions[part], target=after.functions[part], refined=refined)
            is_proved = judge(pair).verdict is Verdict.PROVED
            if is_proved or not attempt.is_late:
                known[part] = is_proved
        if not known.get(part):
            return None
    others = f" and {len(callees) - 1} more" if callees[1:] else ""
    return Judgement(Verdict.PROVED, f"by parts, with a proof of @{callees[0]}{others}, which it leads to")


@lru_cache(maxsize=2)
def _known_parts(before: Module, after: Module, assumptions: Assumptions) -> dict[str, bool]:
    """Whether each function has its proof. That rests only on what the function leads to, so all callers share it."""
    return {}
