"""The calls that may stay in a nest: they write nothing but `errno`, and return, at least for finite arguments."""

from itertools import islice
from typing import NamedTuple

from burnish.analysis.polyhedral.finiteness import finiteness_test
from burnish.ir.cfg import CFG
from burnish.ir.graph import reachable
from burnish.ir.model import Argument, Block, Function, Instruction
from burnish.ir.types import FloatType
from burnish.ir.values import InlineAsm, Symbol
from burnish.semantics.effects import NONE, effects_of

#: Each costs a comparison in the guard.
_MOST_TARGETS = 8


class Harmless(NamedTuple):
    sets_errno: bool
    #: The places of the arguments that the callee asserts to be finite. Unless they are, it may do anything.
    finite: frozenset[int] = frozenset()


def harmless(call: Instruction) -> Harmless | None:
    if call.opcode != "call" or isinstance(call.operands[0], InlineAsm) or "musttail" in call.flags:
        return None
    if _only_reads(call):
        return Harmless(effects_of(call).writes_errno)
    callee = call.block.function.module.functions.get(call.callee or "")
    is_plain = call.site and not call.site.bundles and "strictfp" not in call.site.function
    return _when_finite(callee) if callee and is_plain and _is_exactly(callee, call) else None


def harmless_targets(call: Instruction) -> dict[Symbol, Harmless]:
    """For a call through a pointer, the functions of this file with which it would be harmless."""

    def calling(function: Function) -> Instruction:
        direct = call.copy()
        direct.operands[0], direct.block = function.symbol, call.block
        return direct

    fitting = (each for each in call.block.function.module.definitions() if _fits(each, call))
    found = ((each.symbol, effects) for each in fitting if (effects := harmless(calling(each))))
    return dict(islice(found, _MOST_TARGETS))


def _only_reads(item: Instruction) -> bool:
    effects = effects_of(item)._replace(reads=(), reads_unknown=False, writes_errno=False, may_trap=False)
    return effects._replace(reads_errno=False) == NONE


def _fits(function: Function, call: Instruction) -> bool:
    assert call.site
    is_final = (function.is_local or "dso_local" in function.keywords) and not function.is_interposable
    is_alike = (function.signature, function.convention) == (call.site.signature, call.site.convention)
    # The guard takes its address, which an inline definition in C does not give it.
    return is_final and is_alike and "available_externally" not in function.keywords


def _is_exactly(function: Function, call: Instruction) -> bool:
    """Whether the call runs this very body, and not what another file has made of the same source."""
    is_shared = any(word.endswith("_odr") for word in function.keywords)
    return function.is_definition and not is_shared and _fits(function, call)


def _when_finite(function: Function) -> Harmless | None:
    """With finite arguments, its tests of them lead only through code without loops that reads and returns."""
    if not any(isinstance(each.type, FloatType) for each in function.arguments):
        return None
    finite: set[int] = set()

    def successors(block: Block) -> list[Block]:
        branch = block.terminator
        test = finiteness_test(branch.operands[0]) if branch.opcode == "br" and branch.operands else None
        if test is None or not isinstance(test[0], Argument):
            return list(block.successors)
        finite.add(function.arguments.index(test[0]))
        return [branch.targets[0 if test[1] else 1]]

    blocks = reachable([function.entry], successors)
    code = [item for block in blocks for item in block.instructions]
    has_loop = any(source in blocks for source, _ in CFG.of(function).retreating_edges)
    if has_loop or not all(map(_only_reads, code)):
        return None
    return Harmless(any(effects_of(item).writes_errno for item in code), frozenset(finite))
