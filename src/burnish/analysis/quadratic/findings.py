"""Finds the loops that repeat a traversal about as often as its data is long."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import ClassVar

from burnish.analysis.access_paths import AccessPath, WrittenFields, access_path, is_load, split_address
from burnish.analysis.callgraph import CallGraph
from burnish.analysis.capture import derived_from
from burnish.analysis.command_line import is_option_loop
from burnish.analysis.guards import comparisons_at, comparisons_in
from burnish.analysis.heap.allocators import Allocators
from burnish.analysis.induction import inductions, trip_bound, unconverted
from burnish.analysis.quadratic.traversals import Reach, Traversal, Traversals
from burnish.analysis.slices import arms, choices_of, inputs_of, results_of
from burnish.errors import Position
from burnish.findings import Finding, Severity
from burnish.ir.cfg import CFG, Loop
from burnish.ir.debuginfo import loop_position, position
from burnish.ir.graph import reachable
from burnish.ir.model import Function, Instruction
from burnish.ir.module import Module
from burnish.ir.types import I8, PTR
from burnish.ir.values import NULL, ConstInt, Symbol, Value
from burnish.semantics.effects import effects_of
from burnish.semantics.libcall_types import Address
from burnish.semantics.libcalls import library_function

#: With no more iterations, or a buffer of no more bytes, the square is small too.
_FEW_ITERATIONS, _SMALL_BUFFER = 32, 1024
#: The priority of work on data that is mostly short. The report ranks it only where a profile shows it to be hot.
_IF_SHORT = 0.24


class Pattern(StrEnum):
    STRING_LENGTH = "string length"
    STRING_APPEND = "string append"
    LIST_LENGTH = "list length"
    LIST_APPEND = "list append"
    LIST_INSERT = "list insert"
    LIST_INDEX = "list index"
    ARRAY_INSERT = "array insert"
    ARRAY_SHIFT = "array shift"
    BUFFER_GROWTH = "buffer growth"


@dataclass(frozen=True)
class _Wording:
    deed: str
    remedy: str
    priority: float
    #: The change is to be made at the traversal, however many loops repeat it.
    is_fixed_inside: bool = False


_WORDINGS = {
    Pattern.STRING_LENGTH: _Wording("goes to the end of the string", "measure the string once, before the loop", 0.7),
    Pattern.STRING_APPEND: _Wording("finds the end of all the text so far", "keep the length, and write there", 0.6),
    Pattern.LIST_LENGTH: _Wording("walks the whole list", "count once, or follow the links in the outer loop", 0.75),
    Pattern.LIST_APPEND: _Wording("walks the list to add to its end", "keep a pointer to the last node", 0.7, True),
    Pattern.LIST_INSERT: _Wording("searches the list to add to it", "use a hash table or a tree", 0.3, True),
    Pattern.LIST_INDEX: _Wording("walks the list up to the index", "follow the links in the outer loop", 0.75),
    Pattern.ARRAY_INSERT: _Wording("searches all earlier elements", "use a hash table, or sort them", 0.3, True),
    Pattern.ARRAY_SHIFT: _Wording(
        "shifts the rest of the array by one place", "keep an offset, or move all elements in one pass", _IF_SHORT, True
    ),
    Pattern.BUFFER_GROWTH: _Wording(
        "adds just the room needed, and so may copy the buffer",
        "keep a capacity, and double it when it is full",
        _IF_SHORT,
        True,
    ),
}
#: For a walk that only code elsewhere repeats; for a call that an optimiser can hoist; for a small buffer.
_IF_EXPORTED, _IF_HOISTED, _IF_SMALL = 0.45, 0.4, 0.09
_IF_CALLED_OFTEN = 0.3
#: The pattern of a traversal that makes its data longer.
_GROWING = {
    Reach.STRING_END: Pattern.STRING_APPEND,
    Reach.LIST_END: Pattern.LIST_APPEND,
    Reach.LIST_SEARCH: Pattern.LIST_INSERT,
    Reach.ARRAY_SEARCH: Pattern.ARRAY_INSERT,
    Reach.BUFFER: Pattern.BUFFER_GROWTH,
}


@dataclass(frozen=True, kw_only=True)
class QuadraticFinding(Finding):
    kind: ClassVar[str] = "quadratic"

    pattern: Pattern
    #: The loop that repeats the work, if it is in the given files, and the loop or call that does it.
    outer: Position | None
    inner: Position
    remedy: str
    severity: Severity = Severity.WARNING


def find_quadratic(graph: CallGraph, writes: WrittenFields) -> dict[Function, tuple[QuadraticFinding, ...]]:
    """By the function that is to be changed."""
    summaries: dict[Function, list[Traversal]] = {}
    found: list[tuple[Traversal, QuadraticFinding]] = []
    called_in_loops: list[Function | None] = []
    for function in (function for group in graph.bottom_up() for function in group):
        traversals = Traversals(cfg := CFG(function), graph, writes, summaries)
        summaries[function] = traversals.summary()
        found += [each for traversal in traversals.found for each in _in_loops(traversals, traversal)]
        called_in_loops += [graph.callee(item) for block in cfg.loop_of for item in block.instructions if item.site]
    # A loop that is not seen may call a callback for each item of the input.
    callbacks = filter(graph.is_address_taken, graph.functions)
    repeated = reachable([*filter(None, called_in_loops), *callbacks], graph.callees)
    called = {callee for function in graph.functions for callee in graph.callees(function)}
    for function, summary in summaries.items():
        if function in repeated:
            found += _in_each_call(function, summary)
        elif not function.is_local and function not in called:
            # A library's user may call it in a loop. What lies deeper is mostly one step of a larger job.
            near = [each for each in summary if each.function in (function, graph.callee(each.at))]
            found += _in_each_call(function, near)
    return _by_function(found)


def _by_function(found: list[tuple[Traversal, QuadraticFinding]]) -> dict[Function, tuple[QuadraticFinding, ...]]:
    """Of the findings that one change would answer, only the first of the highest priority."""
    best: dict[object, tuple[Function, QuadraticFinding]] = {}
    for traversal, finding in found:
        is_inside = _is_fixed_inside(traversal, finding.pattern)
        key = finding.inner if is_inside else (finding.outer, finding.pattern, traversal.data)
        if key not in best or best[key][1].priority < finding.priority:
            best[key] = traversal.function if is_inside else traversal.at.block.function, finding
    by_function: dict[Function, tuple[QuadraticFinding, ...]] = {}
    for function, finding in sorted(best.values(), key=lambda each: each[1].position):
        by_function[function] = (*by_function.get(function, ()), finding)
    return by_function


def _in_each_call(function: Function, summary: list[Traversal]) -> Iterator[tuple[Traversal, QuadraticFinding]]:
    """For a function that goes through a container to add to it, where no loop is known to keep to one container."""
    for each in (each for each in summary if each.extends):
        if each.reach is Reach.LIST_END:
            priority = _IF_CALLED_OFTEN if function.is_local else _IF_EXPORTED
            yield each, _finding(each, Pattern.LIST_APPEND, None, priority)
        elif each.is_search and _is_a_table(each):
            yield each, _finding(each, _GROWING[each.reach], None, _IF_CALLED_OFTEN)


def _is_a_table(search: Traversal) -> bool:
    """Whether the container is likely to grow with the input: it is searched by name, or is an array that lasts."""
    return search.is_by_name if search.reach is Reach.LIST_SEARCH else not arms(search.data.root)


def _in_loops(traversals: Traversals, traversal: Traversal) -> Iterator[tuple[Traversal, QuadraticFinding]]:
    """For the innermost loop that makes it quadratic."""
    loop = traversals.cfg.loop_of.get(traversal.at.block)
    while loop:
        pattern = _Repetition(traversals, traversal, loop).pattern()
        if pattern and not _is_short(traversals.cfg, loop):
            yield traversal, _weighed(_finding(traversal, pattern, loop, _WORDINGS[pattern].priority), traversal, loop)
            return
        loop = loop.parent


def _weighed(finding: QuadraticFinding, traversal: Traversal, loop: Loop) -> QuadraticFinding:
    """With less priority where the work is likely to stay small."""
    if traversal.reach is Reach.STRING_END and (room := _room(traversal)) is not None:
        if room <= _SMALL_BUFFER:
            return replace(finding, priority=_IF_SMALL, severity=Severity.NOTE)
        return replace(finding, priority=_IF_SHORT)
    if traversal.is_search and not _is_a_table(traversal):
        return replace(finding, priority=_IF_SHORT)
    if finding.pattern is Pattern.STRING_LENGTH and _may_be_hoisted(traversal, loop):
        message = finding.message.replace("quadratic:", "quadratic unless the compiler hoists the call:", 1)
        return replace(finding, priority=_IF_HOISTED, message=message)
    return finding


def _may_be_hoisted(traversal: Traversal, loop: Loop) -> bool:
    return not loop.defines(traversal.data.root) and all(effects_of(item).is_read_only for item in loop.instructions())


def _is_short(cfg: CFG, loop: Loop) -> bool:
    return is_option_loop(loop) or 0 < (trip_bound(cfg, loop) or 0) <= _FEW_ITERATIONS or _has_small_limit(cfg, loop)


def _has_small_limit(cfg: CFG, loop: Loop) -> bool:
    """As for `i < tag->count` after `if (tag->count != 4) return;`."""
    limits = {_reading(test.right) for test in comparisons_in(cfg, loop) if test.predicate[1:] in ("lt", "le")}
    for test in comparisons_at(cfg, loop.header):
        is_small = isinstance(test.right, ConstInt) and test.right.value <= _FEW_ITERATIONS and test.predicate != "ne"
        if is_small and _reading(test.left) in limits:
            return True
    return False


def _reading(number: Value) -> Value | AccessPath:
    number = unconverted(number)
    return access_path(number.operands[0]) if is_load(number) else number


def _room(traversal: Traversal) -> float | None:
    """The size of a string's buffer, if that is fixed. Infinite if only a caller knows it."""
    size = None if traversal.data.links else _size_of(traversal.data.root, traversal.at.block.function.module)
    return min(filter(None, (size, traversal.room)), default=None)


def _size_of(root: Value, module: Module) -> float | None:
    if isinstance(root, Symbol) and root.name in module.variables:
        return module.layout.size(module.variables[root.name].definition.value_type)
    if not isinstance(root, Instruction):
        return None
    if root.opcode == "alloca" and root.element_type and not root.operands:
        return module.layout.size(root.element_type)
    size = Allocators().size(root) if root.site else None
    return None if size == math.inf else size


class _Repetition:
    """A traversal, and a loop around it."""

    def __init__(self, traversals: Traversals, traversal: Traversal, loop: Loop) -> None:
        self._traversals, self._cfg = traversals, traversals.cfg
        self._traversal, self._loop = traversal, loop

    def pattern(self) -> Pattern | None:
        traversal, loop = self._traversal, self._loop
        reach, is_fixed = traversal.reach, not loop.defines(traversal.data.root)
        if reach is Reach.LIST_INDEX:
            counter = inductions(loop).get(traversal.index) if traversal.index else None
            return Pattern.LIST_INDEX if is_fixed and counter and self._keeps_its_cells() else None
        if reach is Reach.ARRAY_SHIFT:
            # From further away, the array is mostly another each time.
            is_near = traversal.function in (self._cfg.function, self._traversals.graph.callee(traversal.at))
            return Pattern.ARRAY_SHIFT if is_fixed and is_near and self._keeps_its_cells() else None
        if reach is Reach.ARRAY_SEARCH:
            if traversal.data.root in loop.header.phis and traversal.data.root.type is not PTR:
                return Pattern.ARRAY_INSERT if self._is_counter(traversal.data.root) else None
            is_growing = traversal.extends and is_fixed
            is_kept = is_growing and not self._traversals.may_reset(traversal, loop.instructions())
            return Pattern.ARRAY_INSERT if is_kept else None
        if traversal.extends:
            if not (is_fixed or self._is_accumulated()) or self._traversals.may_reset(traversal, loop.instructions()):
                return None
            return _GROWING[reach]
        if reach is Reach.LIST_END:
            return Pattern.LIST_LENGTH if is_fixed and self._limits_the_loop() else None
        if reach is not Reach.STRING_END:
            return None
        if is_fixed:
            is_walked = traversal.cursor and self._traversals.writes(traversal.cursor, loop)
            is_repeated = self._keeps_its_cells() and (is_walked or self._limits_the_loop() or self._is_indexed())
            return Pattern.STRING_LENGTH if is_repeated else None
        return Pattern.STRING_LENGTH if self._is_of_the_rest() else None

    def _keeps_its_cells(self) -> bool:
        stored = (access_path(item.operands[1]) for item in self._loop.instructions() if item.opcode == "store")
        return set(stored).isdisjoint(self._traversal.data.cells())

    def _is_counter(self, value: Value) -> bool:
        if not isinstance(value, Instruction) or value.opcode != "phi" or value.block is not self._loop.header:
            return False
        step = self._traversals.step(self._loop, value)
        return step is not None and 0 <= step.least <= 8 and step.most > 0

    def _limits_the_loop(self) -> bool:
        """As in `i < strlen(s)`."""
        for test in comparisons_in(self._cfg, self._loop):
            inputs = inputs_of(test.left) | inputs_of(test.right)
            if self._traversal.at in inputs and self._traversal.at.site and any(map(self._is_counter, inputs)):
                return True
        return False

    def _is_indexed(self) -> bool:
        """Whether the loop goes through the string by an index, and measures it in every iteration."""
        loop, data = self._loop, self._traversal.data
        if not self._cfg.is_in_every_iteration(self._traversal.at.block, loop):
            return False
        elements = (item for item in loop.instructions() if item.opcode == "getelementptr" and item.element_type is I8)
        indices = (unconverted(each.operands[-1]) for each in elements if access_path(each.operands[0]) == data)
        is_indexed = any(map(self._is_counter, indices))
        return is_indexed and not self._traversals.may_reset(self._traversal, loop.instructions())

    def _is_of_the_rest(self) -> bool:
        """Whether it measures from a position that moves through one string, and not by the length that it finds."""
        loop, data = self._loop, self._traversal.data
        if data.links or not isinstance(data.root, Instruction) or any(map(_may_cut_text, loop.instructions())):
            return False
        position = data.root
        if (
            position.opcode == "getelementptr"
            and position.element_type is I8
            and not loop.defines(position.operands[0])
        ):
            index = unconverted(position.operands[-1])
            position = index if isinstance(index, Instruction) else position
        if position not in loop.header.phis:
            return False
        step = self._traversals.step(loop, position)
        nexts = [position.incoming(latch) for latch in loop.latches]
        if self._traversal.subject == "sscanf":
            return all(position in reachable([each], _moved_from) for each in nexts) and (not step or step[0] <= 1)
        sources = reachable(nexts, lambda value: [*arms(value), *inputs_of(value)] if value is not position else [])
        ends = {phi for header in self._traversal.at.targets for phi in header.phis}
        is_measured = any(each in ends or (isinstance(each, Instruction) and each.site) for each in sources)
        return step is not None and 0 <= step[0] <= 1 <= step[1] and not is_measured

    def _is_accumulated(self) -> bool:
        """Whether the data is a variable of the loop that only takes what `realloc` or the append itself returns."""
        loop, traversal = self._loop, self._traversal
        web = reachable([traversal.data.root], lambda each: self._same_data(each) if loop.defines(each) else [])
        if traversal.data.links or not any(phi in web for phi in loop.header.phis):
            return False
        others = [each for each in web if loop.defines(each) and not self._same_data(each)]
        phis = (each for each in web if isinstance(each, Instruction) and loop.defines(each) and each.opcode == "phi")
        is_cleared = any(
            NULL is value for phi in phis for value, at in zip(phi.operands, phi.targets, strict=True) if at in loop
        )
        # The first node of a list, or the first piece of a string, comes from elsewhere.
        is_tested = any(
            item.opcode == "icmp" and NULL in item.operands and not web.isdisjoint(item.operands[:1])
            for item in loop.instructions()
        )
        is_new = all(isinstance(each, Instruction) and each.site for each in others)
        is_kept = not any(phi.incoming(latch) in others for phi in loop.header.phis for latch in loop.latches)
        return not is_cleared and (not others or (is_new and (traversal.is_search or (is_tested and is_kept))))

    def _same_data(self, value: Value) -> list[Value]:
        if not isinstance(value, Instruction) or not value.site:
            return arms(value)
        if resized := self._traversals.resized(value):
            return [resized[0]]
        callee = self._traversals.graph.callee(value)
        appended = [each.data.root for each in self._traversals.found if each.at is value and each.extends]
        if callee is None or not appended:
            return appended
        results = results_of(callee)
        own = {each for each, passed in zip(callee.arguments, value.arguments, strict=False) if passed in appended}
        calls = (each for each in results if isinstance(each, Instruction) and each.site)
        is_moved = any(not own.isdisjoint(choices_of(each)) for call in calls for each in call.arguments)
        is_advanced = any(split_address(each)[0] is not each or derived_from(each) for each in results)
        return appended if (own & results or is_moved) and not is_advanced else []


def _moved_from(pointer: Value) -> list[Value]:
    row = library_function(pointer) if isinstance(pointer, Instruction) else None
    if row and isinstance(pointer, Instruction) and isinstance(row.result, Address) and row.result.inside is not None:
        return [pointer.arguments[row.result.inside]]
    return (
        pointer.operands[:1] if isinstance(pointer, Instruction) and pointer.opcode == "add" else derived_from(pointer)
    )


def _may_cut_text(item: Instruction) -> bool:
    return item.opcode == "store" and item.operands[0] is ConstInt(I8, 0)


def _is_fixed_inside(traversal: Traversal, pattern: Pattern) -> bool:
    return _WORDINGS[pattern].is_fixed_inside or bool(traversal.cursor)


def _finding(traversal: Traversal, pattern: Pattern, loop: Loop | None, priority: float) -> QuadraticFinding:
    wording, caller = _WORDINGS[pattern], traversal.at.block.function
    is_own = traversal.function is caller
    owner = traversal.function if _is_fixed_inside(traversal, pattern) else caller
    here = traversal.place if _is_fixed_inside(traversal, pattern) or is_own else position(traversal.at)

    def at(where: Position) -> str:
        return f"line {where.line}" if where.file == here.file else f"{where.file}:{where.line}"

    outer = loop_position(loop) if loop else None
    worker = f"{traversal.subject} at {at(traversal.place)}{'' if is_own else f', in {traversal.function.name},'}"
    if outer:
        repeater = f"each iteration of the loop at {at(outer)}{'' if owner is caller else f' in {caller.name}'}"
    else:
        repeater = f"each call of {caller.name}"
    return QuadraticFinding(
        position=here,
        function=owner.name,
        message=f"quadratic: {worker} {wording.deed} on {repeater}; {wording.remedy}, and n²/2 steps become n",
        priority=priority,
        pattern=pattern,
        outer=outer,
        inner=traversal.place,
        remedy=wording.remedy,
    )
