"""Which calls symbolic execution follows into their callee."""

from functools import cache

from burnish.analysis.block_frequency import direct_callee
from burnish.analysis.callgraph import CallGraph
from burnish.analysis.faults.hardened import is_alarm
from burnish.errors import Unsupported
from burnish.ir.cfg import CFG
from burnish.ir.graph import reachable
from burnish.ir.model import Function, Instruction, instruction_count
from burnish.ir.values import ConstInt, InlineAsm
from burnish.semantics.effects import effects_of
from burnish.semantics.operations import intrinsic_name

#: In instructions, with all that it calls in turn.
_LARGEST_CALLEE = 600
#: In bytes.
_LONGEST_COPY = 1024


def copied_bytes(call: Instruction) -> int | None:
    """The length of a `memcpy`, `memmove` or `memset` that is followed word by word."""
    if intrinsic_name(call) not in ("memcpy", "memmove", "memset") or effects_of(call).ordered:
        return None
    length = call.arguments[2]
    return length.value if isinstance(length, ConstInt) and length.value <= _LONGEST_COPY else None


def defined_callee(call: Instruction) -> Function | None:
    return next((callee for callee in direct_callee(call) if callee.is_definition), None)


class FollowedCalls:
    """From one function."""

    def __init__(self, function: Function) -> None:
        self._function = function
        self._module_calls = CallGraph([function.module])
        self._callees = cache(lambda caller: [each for call in caller.instructions() for each in self.targets(call)])
        self.followed = cache(self._followed)
        self.recurses = function in self._below(function)

    def targets(self, call: Instruction) -> list[Function]:
        """The functions of the file that an instruction may call: by name, through a pointer, or under an alias."""
        module = self._function.module
        if call.site is None or call.callee in module.functions or isinstance(call.operands[0], InlineAsm):
            return [callee] if (callee := defined_callee(call)) else []
        alike = (function for function in module.definitions() if function.signature is call.site.signature)
        return list(filter(self._module_calls.is_address_taken, alike))

    def _below(self, function: Function) -> set[Function]:
        return reachable(self._callees(function), self._callees)

    def _followed(self, call: Instruction, through_loops: bool) -> Function | None:
        callee = defined_callee(call)
        if callee is None and self._function in reachable(self.targets(call), self._callees):
            raise Unsupported("recursion through a pointer")
        if callee is None or call.site is None or is_alarm(call):
            return None
        below = {callee, *self._below(callee)}
        is_plain = not callee.is_interposable and callee.signature is call.site.signature and not callee.variadic
        is_plain &= not any("byval" in argument.attributes for argument in callee.arguments)
        if self._function in below:
            # Flips can hit the inner call too, so it cannot be skipped.
            if not is_plain:
                raise Unsupported(f"recursion through {callee.name}")
            return callee
        size = sum(instruction_count(function.blocks) for function in below)
        if not is_plain or size > _LARGEST_CALLEE:
            return None
        return callee if through_loops or not any(CFG(function).retreating_edges for function in below) else None
