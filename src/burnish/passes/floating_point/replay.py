"""Finds out whether clang, after the early snapshot, has given an open operation a result of its own choice.

A change to the snapshot leaves each of them to run time. But clang, once it has unrolled or vectorised a loop, may have
computed `sinf(0.37f)` with its own library, rounded a product that the processor would fuse, or swapped the operands of
an `fmin`. LLVM keeps no record of that, and a fold need leave no trace: `10 * 0.1` is 1.

So the rest of clang's pipeline is replayed, with a stand-in for each open operation that costs the same, but to which
LLVM can give only the result of run time. If clang's own code comes out again, then that code has those results too.

    a product that is fused     llvm.fma
    one that is not             nobuiltin, under which LLVM folds it only as a product and then a sum
    one that may be either      both, so that it is never folded
    the maths library           nobuiltin
    fmin and fmax on x86        a fence on each operand, with the winner of a tie first

A replay that is not faithful does no harm but to refuse a function, since any difference counts as a choice.
"""

from collections.abc import Collection
from pathlib import Path

from burnish.ir.builder import Builder
from burnish.ir.fingerprint import renamed, symbols_in
from burnish.ir.model import Function, Instruction
from burnish.ir.module import Module
from burnish.ir.parser import parse_function, parse_module
from burnish.ir.printer import print_function
from burnish.passes.floating_point.operations import FENCE, Kind, as_fused, is_fused, kind_of, may_be_fused_or_not
from burnish.passes.floating_point.same_code import is_same_code
from burnish.passes.floating_point.signed_zeros import is_rectifier, may_choose_a_zero, winner_first
from burnish.semantics.operations import intrinsic_name
from burnish.toolchain.jobs import Job
from burnish.toolchain.reoptimise import VectorisingHalf


def functions_with_choices(names: Collection[str], snapshot: str, clangs: Module, job: Job, scratch: Path) -> set[str]:
    """Those of the named functions whose code in `clangs` may give other bits than their code in the snapshot."""
    module = parse_module(snapshot)
    fenced = {name for name in names if _needs_fences(module.functions[name], clangs.functions[name])}
    for name in names:
        module.replace(_with_fused_products(module.functions[name]))
    for name in fenced:
        module.replace(_with_fenced_extrema(module.functions[name]))
    calls = (call for name in names for call in module.functions[name].having(["call"]))
    families = {_family(call.callee or "") for call in calls if _must_not_fold(call)}
    # Only what is declared can be marked, so the vector forms must be there before the vectoriser asks for them.
    _declare(module, families, clangs)
    pipeline = VectorisingHalf(snapshot, job, names, any(_uses_static(clangs.functions[name]) for name in names))
    while True:
        unfoldable = [name for name in module.functions if _family(name) in families]
        replayed, declared = map(parse_module, pipeline.run(str(module), unfoldable, scratch))
        if not _declare(module, families, declared):
            break
    kept = (name for name in names if is_same_code(clangs.functions[name], replayed.functions[name], name in fenced))
    return set(names).difference(kept)


def _with_fused_products(function: Function) -> Function:
    """Only the text has the order of each value's uses, on which LLVM's decisions depend."""
    module, names = function.module, {}
    for call in function.having(["call"]):
        if may_be_fused_or_not(call) and is_fused(call) is not False:
            assert call.site and call.callee
            names[call.callee] = module.declare(as_fused(call.callee), call.site.signature).name
    return parse_function(module, renamed(print_function(function), names))


def _needs_fences(early: Function, late: Function) -> bool:
    """Fences keep a loop from being vectorised, so rectifiers get none as long as clang has kept them as they are."""
    before, after = (list(filter(may_choose_a_zero, each.having(["call"]))) for each in (early, late))
    return bool(before) and not all(map(is_rectifier, before + after))


def _with_fenced_extrema(function: Function) -> Function:
    copy, value_map = function.copy()
    for original in (each for each in function.having(["call"]) if kind_of(each) is Kind.EXTREMUM):
        call, operands = value_map.instruction(original), map(value_map.value, winner_first(original))
        call.operands[1:] = [Builder.before(call).intrinsic(FENCE, each.type, each) for each in operands]
    return copy


def _uses_static(function: Function) -> bool:
    variables = filter(None, map(function.module.variables.get, symbols_in(print_function(function))))
    return any(each.is_local and each.definition.kind == "global" for each in variables)


def _must_not_fold(call: Instruction) -> bool:
    return kind_of(call) is Kind.FOLDABLE or (intrinsic_name(call) in ("fma", "fmuladd") and not is_fused(call))


def _family(callee: str) -> str:
    """What the scalar and vector forms of an intrinsic have in common."""
    return ".".join(callee.split(".")[:2])


def _declare(module: Module, families: Collection[str], other: Module) -> bool:
    """Add the other module's members of these families, and say whether any was new."""
    new = [name for name in other.functions if _family(name) in families and name not in module.functions]
    for name in new:
        module.declare(name, other.functions[name].signature)
    return bool(new)
