"""The calls that may stay in a nest: those that return, and write nothing but `errno`."""

from itertools import islice

from burnish.ir.model import Function, Instruction
from burnish.ir.values import InlineAsm, Symbol
from burnish.semantics.effects import NONE, effects_of

#: Each costs a comparison in the guard.
_MOST_TARGETS = 8


def only_reads(call: Instruction) -> bool:
    if call.opcode != "call" or isinstance(call.operands[0], InlineAsm) or "musttail" in call.flags:
        return False
    effects = effects_of(call)._replace(reads=(), reads_unknown=False, writes_errno=False, may_trap=False)
    return effects._replace(reads_errno=False) == NONE


def harmless_targets(call: Instruction) -> dict[Symbol, Instruction]:
    """For a call through a pointer, the functions of this file with which it would only read, and the direct calls."""
    assert call.site

    def fits(function: Function) -> bool:
        assert call.site
        is_final = (function.is_local or "dso_local" in function.keywords) and not function.is_interposable
        is_alike = (function.signature, function.convention) == (call.site.signature, call.site.convention)
        # The guard takes its address, which an inline definition in C does not give it.
        return is_final and is_alike and "available_externally" not in function.keywords

    def calling(function: Function) -> Instruction:
        direct = call.copy()
        direct.operands[0], direct.block = function.symbol, call.block
        return direct

    calls = ((each.symbol, calling(each)) for each in call.block.function.module.definitions() if fits(each))
    return dict(islice(((target, direct) for target, direct in calls if only_reads(direct)), _MOST_TARGETS))
