"""Justifies the target's alias scopes. Each access needs one of the source's, to the same bytes, that claims as much.

Let `rename` be any function from the target's scopes to the source's. Suppose that two accesses of the target exclude
each other: one's scopes in some domain are among the other's `!noalias`. Renamed, those scopes include all that the
first's counterpart has in some domain, and lie in the `!noalias` of the second's. So the counterparts exclude each
other too; and they are two accesses, since none that excludes itself is taken for a counterpart.
"""

from collections import Counter
from collections.abc import Callable
from functools import cache

from burnish.ir.alias_scopes import declared_scopes, has_scopes, scopes_of
from burnish.ir.cfg import CFG
from burnish.ir.model import Instruction


class ScopeRefinement:
    def __init__(self, source: CFG, rename: Callable[[str], str]) -> None:
        self._rename = cache(rename)
        instances = Counter[str]()
        for call in source.function.having(("call",)):
            instances.update(dict.fromkeys(declared_scopes(call), 1 + (call.block in source.loop_of)))
        #: The source's scopes that may have several instances, and so say nothing of the run as a whole.
        self._repeated = {scope for scope, count in instances.items() if count > 1}

    def implies(self, source: Instruction, target: Instruction) -> bool:
        if not has_scopes(target):
            return True
        given, wanted = scopes_of(source), scopes_of(target)
        if given.excludes(given):
            return False
        groups = (set(map(self._rename, group)) for group in wanted.within)
        is_within = all(any(other <= group for other in given.within) for group in groups)
        return is_within and set(map(self._rename, wanted.apart_from)) <= given.apart_from - self._repeated
