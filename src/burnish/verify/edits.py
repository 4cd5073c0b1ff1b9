"""Aligns the instructions of two versions of a function, as `diff` aligns lines. No proof rests on the result."""

from collections.abc import Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import cache, lru_cache

from burnish.ir.cfg import CFG
from burnish.ir.model import Block, Function, Instruction
from burnish.ir.values import Constant, Value

_Trace = Sequence[tuple[Instruction, int | None]]


class Alignment:
    def __init__(self, source: Function, target: Function) -> None:
        before, after = list(source.instructions()), list(target.instructions())
        pairs = [
            (before[old], after[new]) for old, new in _matches(*(list(map(_key, side)) for side in (before, after)))
        ]
        arguments = list(zip(source.arguments, target.arguments, strict=False))
        #: Both ways round.
        self.mates: dict[Value, Value] = {a: b for pair in (*pairs, *arguments) for a, b in (pair, pair[::-1])}
        ends = [(old.block, new.block) for old, new in pairs if old.is_terminator]
        self.block_mates: dict[Block, Block] = {a: b for pair in ends for a, b in (pair, pair[::-1])}
        edited = {item for item in (*before, *after) if item not in self.mates}
        edited.update(item for old, new in pairs for item in self._mismatched(old, new))
        #: The instructions that have no mate, or one with other operands. The target's come first, in order.
        self.edited = dict.fromkeys(item for item in (*after, *before) if item in edited)

    def _mismatched(self, old: Instruction, new: Instruction) -> Iterator[Instruction]:
        """What is wrong with a phi is wrong with the edge that brings it."""
        if old.opcode == "phi":
            for value, origin in zip(old.operands, old.targets, strict=True):
                other = self.block_mates.get(origin)
                if other and (other not in new.targets or self._differ(value, new.incoming(other))):
                    yield from (origin.terminator, other.terminator)
            return
        blocks = zip((old.block, *old.targets), (new.block, *new.targets), strict=True)
        is_moved = any(self.block_mates.get(a, b if b not in self.block_mates else None) is not b for a, b in blocks)
        if is_moved or any(map(self._differ, old.operands, new.operands)):
            yield from (old, new)

    def _differ(self, old: Value, new: Value) -> bool:
        """A value that an edit makes is not blamed on its users."""
        is_made = any(isinstance(each, Instruction) and each not in self.mates for each in (old, new))
        return not is_made and self.mates.get(old, old) != new

    def anchors(self, source: Function) -> set[Instruction]:
        """The source's instructions at which control is about to reach an edit, of either side."""
        found = set()
        for item in self.edited:
            function = item.block.function
            anchor = item if function is source else self._mate_before(item)
            found.add(anchor if isinstance(anchor, Instruction) else source.entry.instructions[0])
        return found

    def _mate_before(self, item: Instruction) -> Value | None:
        cfg = CFG.of(item.block.function)
        own = item.block.instructions[: item.block.instructions.index(item) + 1]
        above = list(cfg.dominators.ancestors(item.block)) if item.block in cfg.rank else []
        blocks = [own, *(block.instructions for block in above if block is not item.block)]
        return next((self.mates[each] for block in blocks for each in reversed(block) if each in self.mates), None)


@lru_cache(maxsize=64)
def aligned(source: Function, target: Function) -> Alignment:
    """Of two functions that no one edits."""
    return Alignment(source, target)


def parting(source: _Trace, target: _Trace) -> Instruction | None:
    """The last edit that either run has executed when they first take other ways or give other numbers."""
    if not source or not target:
        return None
    before, after = source[0][0].block.function.module, target[0][0].block.function.module

    @cache
    def alignment(name: str) -> Alignment | None:
        old, new = before.functions.get(name), after.functions.get(name)
        return aligned(old, new) if old and new and old.is_definition and new.is_definition else None

    def shared(trace: _Trace) -> Iterator[tuple[Value | None, int | None, Instruction | None]]:
        """Each step that is no edit, and then the end, with the last edit since the step before."""
        edit = None
        # One side may have checks of undefined behaviour that the other is read without.
        checks = {each for item, _ in trace if item.callee == "llvm.assume" for each in (item, item.operands[-1])}
        for item, number in (step for step in trace if step[0] not in checks):
            both = alignment(item.block.function.name)
            if both and item not in both.edited:
                yield (item if trace is source else both.mates[item]), number, edit
                edit = None
            elif "dbg" in item.metadata and not (edit and item.is_terminator):
                edit = item
        yield None, None, edit

    last = None
    for old, new in zip(shared(source), shared(target), strict=False):
        last = new[2] or old[2] or last
        if old[:2] != new[:2]:
            return last or (new[0] if isinstance(new[0], Instruction) else None)
    return last


def _key(item: Instruction) -> Hashable:
    constants = () if item.opcode == "phi" else [each if isinstance(each, Constant) else None for each in item.operands]
    # Clang names a block for the statement that it belongs to, and then numbers it.
    labels = [block.name.rstrip("0123456789") for block in (item.block, *item.targets)] if item.is_terminator else ()
    return item.opcode, item.type, item.flags, item.predicate, item.element_type, item.align, *constants, *labels


def _matches(before: Sequence[Hashable], after: Sequence[Hashable]) -> Iterator[tuple[int, int]]:
    """The common ends are found first, in linear time."""
    shortest = min(len(before), len(after))
    head = next((at for at in range(shortest) if before[at] != after[at]), shortest)
    tail = next((at for at in range(shortest - head) if before[-1 - at] != after[-1 - at]), shortest - head)
    yield from ((at, at) for at in range(head))
    matcher = SequenceMatcher(None, before[head : len(before) - tail], after[head : len(after) - tail], autojunk=False)
    for old, new, size in matcher.get_matching_blocks():
        yield from ((head + old + at, head + new + at) for at in range(size))
    yield from ((len(before) - at, len(after) - at) for at in range(tail, 0, -1))
