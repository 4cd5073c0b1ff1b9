"""Cursors: how far one iteration of a loop moves a variable, which may live in a register or in memory.

    while (s->at < s->end) s->at += wide ? 2 : 1;       s->at moves by 1 to 2 bytes
    for (; p; p = p->next)                              p moves by one link

It is an interval analysis of the difference from the value at the loop's header.
"""

import math
from collections import OrderedDict
from collections.abc import Iterable
from typing import NamedTuple

from burnish.analysis.access_paths import AccessPath, access_path, is_pointer_load
from burnish.analysis.affine import affine_form
from burnish.analysis.slices import arms
from burnish.ir.cfg import CFG, Edge, Loop
from burnish.ir.model import Block, Instruction
from burnish.ir.types import IntType
from burnish.ir.values import ConstInt, Value
from burnish.semantics.libcalls import library_function

_DEEPEST_STEP = 12
_LENGTHS = ("strlen", "strnlen", "strspn", "strcspn")


class Span(NamedTuple):
    least: float
    most: float

    def plus(self, other: "Span", factor: int = 1) -> "Span":
        low, high = sorted((other.least * factor, other.most * factor))
        return Span(self.least + low, self.most + high)


STILL, ONE_STEP, ANY_STEP = Span(0, 0), Span(1, 1), Span(-math.inf, math.inf)


class Cursor:
    """`variable` is a phi of the header, or a load of the place where it lives.

    For one in memory it takes only the loop's own stores to that place into account.
    """

    def __init__(self, cfg: CFG, loop: Loop, variable: Instruction, *, by_links: bool) -> None:
        self._cfg, self.loop, self.variable, self._by_links = cfg, loop, variable, by_links
        self.cell: AccessPath | None = access_path(variable.operands[0], loop) if variable.opcode == "load" else None
        #: How far each value is from the variable at the header. None for a value that does not come from it.
        self.moved: dict[Value, Span | None] = {} if self.cell else {variable: STILL}
        self._at_end: dict[Block, Span | None] = {}
        self._accesses = {item for item in loop.instructions() if self.cell and self._is_access(item)}
        self._solve()
        ends = (self._at_end[each] if self.cell else self.moved.get(variable.incoming(each)) for each in loop.latches)
        #: What one iteration adds.
        self.step = _joined(ends)

    def _is_access(self, item: Instruction) -> bool:
        return item.opcode in ("load", "store") and access_path(item.operands[-1], self.loop) == self.cell

    @property
    def stores(self) -> list[Instruction]:
        return [item for item in self._accesses if item.opcode == "store"]

    def _solve(self) -> None:
        """By a worklist. Sweeps over all blocks would each get past just one back edge of a deep nest."""
        readers = self._readers() if self.loop.children else {}
        pending = OrderedDict.fromkeys(self.loop.blocks)
        while pending:
            block, _ = pending.popitem(last=False)
            before = self._state(block)
            self._run(block)
            if self._state(block) != before:
                pending |= readers.get(block, {})

    def _readers(self) -> dict[Block, dict[Block, None]]:
        """For each block of the loop, those that follow it or use its values."""
        loop = self.loop
        readers = {block: {each: None for each in block.successors if each in loop} for block in loop.blocks}
        for item in loop.instructions():
            for operand in item.operands:
                if isinstance(operand, Instruction) and operand.block in loop:
                    readers[operand.block][item.block] = None
        return readers

    def _state(self, block: Block) -> tuple[object, ...]:
        return block in self._at_end, self._at_end.get(block), *map(self.moved.get, block.instructions)

    def _run(self, block: Block) -> None:
        sources = [each for each in self._cfg.predecessors[block] if each in self._at_end]
        held = STILL if block is self.loop.header else _joined(self._at_end[each] for each in sources)
        for item in block.instructions:
            if item in self._accesses:
                is_load = item.opcode == "load"
                is_whole = (item if is_load else item.operands[0]).type is self.variable.type and not item.flags
                if is_load:
                    self.moved[item] = _widened(self.moved.get(item, held), held) if is_whole else None
                else:
                    held = self.moved.get(item.operands[0]) if is_whole else None
            elif item.opcode == "phi":
                if block is not self.loop.header:
                    span = _joined(self.moved.get(item.incoming(each)) for each in sources)
                    self.moved[item] = _widened(self.moved.get(item, span), span)
            elif item.type is self.variable.type:
                self.moved[item] = self._result(item)
        self._at_end[block] = _widened(self._at_end.get(block, held), held)

    def _result(self, item: Instruction) -> Span | None:
        if item.opcode == "select":
            return _joined(map(self.moved.get, item.operands[1:]))
        span = self.moved.get(item.operands[0]) if item.operands else None
        if span is None:
            return None
        if self._by_links:
            return span.plus(ONE_STEP) if is_pointer_load(item) else span if item.opcode == "getelementptr" else None
        is_step = item.opcode in ("add", "sub") or (item.opcode == "getelementptr" and "inbounds" in item.flags)
        form = affine_form(item) if is_step else None
        if form is None or form.terms.get(item.operands[0]) != 1:
            return None
        span = span.plus(ONE_STEP, form.constant)
        for amount, factor in form.terms.items():
            if amount is not item.operands[0]:
                span = span.plus(_signed_range(amount, _DEEPEST_STEP), factor)
        return span


def start_of(loop: Loop, counter: Value) -> tuple[Value, Block | Edge] | None:
    """The one value with which a phi of the loop's header is entered, and where."""
    if not isinstance(counter, Instruction) or counter.opcode != "phi" or counter.block is not loop.header:
        return None
    entries = {source: value for value, source in zip(counter.operands, counter.targets, strict=True)}
    entries = {source: value for source, value in entries.items() if source not in loop}
    if len(set(entries.values())) != 1:
        return None
    source, value = next(iter(entries.items()))
    return value, (source, loop.header) if len(entries) == 1 else loop.header


def _joined(spans: Iterable[Span | None]) -> Span | None:
    listed = list(spans)
    known = [span for span in listed if span is not None]
    if not known or len(known) < len(listed):
        return None
    return Span(min(span.least for span in known), max(span.most for span in known))


def _widened(old: Span | None, new: Span | None) -> Span | None:
    if old is None or new is None:
        return None
    return Span(old.least if new.least >= old.least else -math.inf, old.most if new.most <= old.most else math.inf)


def _signed_range(value: Value, depth: int) -> Span:
    if isinstance(value, ConstInt):
        return Span(value.signed, value.signed)
    if not depth or not isinstance(value, Instruction) or not isinstance(value.type, IntType):
        return ANY_STEP
    opcode, operands, half = value.opcode, value.operands, 1 << value.type.bits - 1
    if choices := arms(value):
        # A variable that is no choice of constants mostly depends on itself, so little is spent on it.
        left = depth - 1 if sum(not isinstance(each, ConstInt) for each in choices) <= 1 else depth // 4
        return _joined(_signed_range(each, left) for each in choices) or ANY_STEP
    if opcode == "sext":
        return _signed_range(operands[0], depth - 1)
    if opcode == "zext" and isinstance(narrow := operands[0].type, IntType):
        span = _signed_range(operands[0], depth - 1)
        return span if span.least >= 0 else Span(0, (1 << narrow.bits) - 1)
    if opcode == "add":
        span = _signed_range(operands[0], depth // 2).plus(_signed_range(operands[1], depth // 2))
        return span if "nsw" in value.flags or -half <= span.least <= span.most < half else ANY_STEP
    row = library_function(value)
    # No object fills a quarter of a 64-bit address space.
    return Span(0, half // 2) if row and row.name in _LENGTHS and value.type.bits >= 64 else ANY_STEP
