"""Matches the new code that the rules for loops share: counters, jumps, and instructions that promise nothing."""

from collections.abc import Collection

from burnish.analysis.polyhedral.nest import is_pure
from burnish.checker.side_conditions import adds_no_metadata, is_bare
from burnish.checker.witness import Rejected, require
from burnish.ir.metadata import INERT_METADATA
from burnish.ir.model import Block, Instruction
from burnish.ir.types import I8, I32, I64, PTR, Type
from burnish.ir.values import Value, const_int
from burnish.semantics.operations import intrinsic_name

#: Intrinsics without effects, whose declarations may not say so.
_HARMLESS = ("vector.reduce.and", "vector.reduce.or", "vector.reduce.fmax", "vector.reduce.fmin", "cttz", "ctlz")
#: Data, to be read, for the second cache.
PREFETCH_HINTS = [const_int(I32, each) for each in (0, 2, 1)]
#: The other kinds, alias scopes above all, may speak of one iteration only.
_KEPT_METADATA = INERT_METADATA | {"tbaa"}


def matched(value: Value, operation: str, count: int, predicate: str = "", flags: Collection[str] = ()) -> list[Value]:
    """The operands of a new instruction that is exactly this."""
    if not isinstance(value, Instruction) or (intrinsic_name(value) or value.opcode) != operation:
        raise Rejected(f"a new {operation} is missing")
    operands = value.arguments if value.site else value.operands
    is_exact = (len(operands), value.predicate, value.flags) == (count, predicate, frozenset(flags))
    require(is_exact and is_bare(value), f"a new {operation} promises something else")
    return operands


def require_harmless(block: Block, but: Collection[Instruction]) -> None:
    require(all(item.block is block for item in but) and not block.phis, "an access left its block")
    for item in block.instructions:
        require(is_harmless(item) or item in but, "new code may have an effect")


def is_harmless(item: Instruction) -> bool:
    is_prefetch = intrinsic_name(item) == "prefetch" and item.arguments[1:] == PREFETCH_HINTS
    return is_bare(item) and (is_pure(item) or intrinsic_name(item) in _HARMLESS or is_prefetch or item.opcode == "br")


def start_and_step(type: Type, target: Value, steps: Value) -> tuple[Value, Value]:
    """Of a value of this type, which is some start plus so many times some step."""
    start, offset = matched(target, "getelementptr" if type is PTR else "add", 2)
    count, step = matched(offset if type in (PTR, I64) else matched(offset, "trunc", 1)[0], "mul", 2)
    is_in_bytes = getattr(target, "element_type", None) in (None, I8)
    require(is_in_bytes and count is steps, "an induction variable has the wrong step")
    return start, step


def counter_of(header: Block, latch: Block, branch: Instruction) -> tuple[Instruction, Value]:
    """The branch tests whether a phi that counts iterations from 0 equals a bound. Gives the two."""
    test = branch.operands[0] if branch.opcode == "br" and branch.operands else None
    if not isinstance(test, Instruction) or (test.opcode, test.predicate) != ("icmp", "eq") or test.flags:
        raise Rejected("a new loop is not counted")
    phi, bound = test.operands
    if not isinstance(phi, Instruction) or phi not in header.phis or phi.type is not I64:
        raise Rejected("a new loop is not counted")
    for value, predecessor in zip(phi.operands, phi.targets, strict=True):
        if predecessor is latch:
            require(matched(value, "add", 2) == [phi, const_int(I64, 1)], "a new loop is not counted")
        else:
            require(value is const_int(I64, 0), "a new loop is not counted")
    return phi, bound


def negated(mask: Value) -> Value:
    if not isinstance(mask, Instruction) or mask.opcode != "xor" or mask.operands[1] is not const_int(mask.type, 1):
        raise Rejected("a condition is not negated")
    return mask.operands[0]


def require_jump(block: Block, target: Block) -> None:
    require_branch(block, target)


def require_branch(block: Block, *targets: Block) -> None:
    require(block.terminator.opcode == "br" and tuple(block.successors) == targets, "a branch has the wrong target")


def promises_less(source: Instruction, target: Instruction) -> bool:
    return _KEPT_METADATA.issuperset(target.metadata) and adds_no_metadata(source, target)
