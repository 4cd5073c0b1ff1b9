"""The pass `closed-forms`: replaces a loop on the bits of one word by straight-line code that behaves the same.

    while (x) { count += x & 1; x >>= 1; }      =>      count += popcount(x);

It looks at what the loop computes, never at how. It runs before LLVM vectorises such loops beyond recognition.
"""

from collections.abc import Iterator

from burnish.findings import Remark
from burnish.ir.cfg import CFG, Loop
from burnish.ir.graph import reachable
from burnish.ir.model import Function, Instruction, instruction_count
from burnish.ir.types import IntType
from burnish.ir.values import Constant, Value
from burnish.options import Options
from burnish.pass_manager import Context, Place, Proposal, TrackedFunction
from burnish.passes.prefilter import LEAST_PICKS
from burnish.semantics.operations import intrinsic_name

_LARGEST_LOOP = 60
_PICKS = frozenset(["and", "lshr", "shl", "ashr"])


def wanted(function: Function, options: Options) -> bool:
    return bool(_suspects(CFG.of(function))) or "@llvm.vector.reduce." in (function.text or "")


def run(function: Function, context: Context) -> Iterator[Proposal | Remark]:
    tracked, cfg = TrackedFunction(function, context), CFG.of(function)
    pending = tracked.note(_suspects(cfg))
    while pending:
        # The search and its proof are loaded only for the few functions that have such code.
        from burnish.passes.closed_forms.rewrite import propose

        cfg = cfg if cfg.function is tracked.function else CFG(tracked.function)
        if found := propose(cfg, pending.popitem()[0]):
            revision, remark = found
            yield from tracked.propose(revision, [remark])


def _suspects(cfg: CFG) -> list[Place]:
    """The headers of small loops of integer arithmetic, and the roots of trees that pick many bits of one word."""
    return [*(loop.header for loop in cfg.loops if _is_arithmetic(loop)), *_trees(cfg.function)]


def _is_arithmetic(loop: Loop) -> bool:
    is_small = not loop.children and instruction_count(loop.blocks) <= _LARGEST_LOOP
    return is_small and all(item.opcode in ("br", "phi") or _computes(item) for item in loop.instructions())


def _computes(item: Instruction) -> bool:
    is_intrinsic = item.site is None or intrinsic_name(item) is not None
    return isinstance(item.type.scalar, IntType) and is_intrinsic and item.opcode not in ("load", "phi", "freeze")


def _trees(function: Function) -> Iterator[Instruction]:
    picks: dict[Value, list[Instruction]] = {}
    for item in function.having(_PICKS):
        if isinstance(item.operands[1], Constant):
            picks.setdefault(item.operands[0], []).append(item)
    words = [word for word, found in picks.items() if len(found) >= LEAST_PICKS and not isinstance(word, Constant)]
    users = function.users() if words else {}
    for word in words:
        derived = {word}
        for item in function.instructions():
            if _computes(item) and all(
                operand in derived or isinstance(operand, Constant) for operand in item.operands
            ):
                derived.add(item)
        for root in (item for item in function.instructions() if item in derived):
            if not derived.issuperset(users.get(root, ())) and len(_below(root, word) & {*picks[word]}) >= LEAST_PICKS:
                yield root


def _below(root: Value, word: Value) -> set[Value]:
    return reachable(
        [root], lambda value: value.operands if isinstance(value, Instruction) and value is not word else ()
    )
