"""The calls that may stay in a nest: those that return, and write nothing but `errno`."""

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


def harmless_targets(call: Instruction) -> list[Symbol]:
    """For a call through a pointer, the functions of this file with which it would only read."""
    assert call.site

    def fits(function: Function) -> bool:
        assert call.site
        is_final = (function.is_local or "dso_local" in function.keywords) and not function.is_interposable
        return is_final and (function.signature, function.convention) == (call.site.signature, call.site.convention)

    def calling(function: Function) -> Instruction:
        direct = call.copy()
        direct.operands[0], direct.block = function.symbol, call.block
        return direct

    definitions = call.block.function.module.definitions()
    return [each.symbol for each in definitions if fits(each) and only_reads(calling(each))][:_MOST_TARGETS]
