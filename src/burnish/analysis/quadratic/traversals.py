"""Traversals: the places where a function goes through a whole string, list or buffer, itself or by a call.

One whose data is reached from a parameter or a global is part of the function's summary, and so of its callers.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cache, cached_property

from burnish.analysis.access_paths import (
    AccessPath,
    WrittenFields,
    access_path,
    field_name,
    fields_on,
    is_load,
    is_pointer_load,
    split_address,
)
from burnish.analysis.affine import affine_form
from burnish.analysis.callgraph import CallGraph
from burnish.analysis.cursors import ONE_STEP, STILL, Cursor, start_of
from burnish.analysis.guards import comparisons_at, comparisons_in, nonzero_byte
from burnish.analysis.induction import unconverted
from burnish.analysis.quadratic.arrays import raised_cell, searched_up_to, shifted_array
from burnish.analysis.slices import arms, choices_of, computed_from, inputs_of
from burnish.errors import Position
from burnish.ir.cfg import CFG, Loop
from burnish.ir.debuginfo import loop_position, position
from burnish.ir.graph import postorder, reachable
from burnish.ir.model import Argument, Block, Function, Instruction
from burnish.ir.types import I8, PTR, IntType
from burnish.ir.values import NULL, Constant, ConstInt, Value
from burnish.semantics.effects import effects_of
from burnish.semantics.libcalls import library_function
from burnish.semantics.operations import intrinsic_name

_MEASURES = ("strlen", "strrchr", "sscanf", "__isoc99_sscanf", "__isoc23_sscanf")
_CONCATENATES = ("strcat", "strncat", "strlcat", "__strcat_chk", "__strncat_chk")
_SEARCHES = ("strchr", "strrchr", "strstr", "strpbrk")
#: A summary keeps no more traversals, nor longer paths.
_MOST_TRAVERSALS, _LONGEST_PATH = 12, 3


class Reach(Enum):
    """How far it goes."""

    STRING_END = auto()
    LIST_END = auto()
    #: As many nodes as `index` says.
    LIST_INDEX = auto()
    #: To a match, or else to the end.
    LIST_SEARCH = auto()
    #: `realloc` may copy it all.
    BUFFER = auto()
    #: To a match, or else through as many elements as there are. The data is that count, or the pointer to their end.
    ARRAY_SEARCH = auto()
    #: `memmove` shifts the rest of an array by one place.
    ARRAY_SHIFT = auto()


@dataclass(frozen=True)
class Traversal:
    reach: Reach
    data: AccessPath
    #: The call in this function, or the jump into its loop.
    at: Instruction
    #: The loop or the call of the C library that does the work, wherever it is.
    place: Position
    function: Function
    subject: str
    #: The members on the way to the data and within it. What else writes one of them may shorten it.
    fields: frozenset[str]
    #: It makes the data longer.
    extends: bool = False
    index: Value | None = None
    link: int | None = None
    #: A search that calls a function to compare, as for names. Those mostly come from the input, in any number.
    is_by_name: bool = False
    #: The member that the string's length is compared with, as in `p->at < strlen(p->text)`.
    cursor: str = ""
    #: The size to which the call cuts the string off, as `strlcat` does. Infinite if that is no constant.
    room: float | None = None

    @property
    def is_search(self) -> bool:
        return self.reach in (Reach.LIST_SEARCH, Reach.ARRAY_SEARCH)

    @property
    def extent(self) -> AccessPath | None:
        """The cell that changes when an element is added: an array's count, or the head of a list."""
        if self.reach is Reach.ARRAY_SEARCH:
            return self.data
        return self.data.cells()[-1] if self.reach is Reach.LIST_SEARCH and self.data.links else None


class Traversals:
    """Those of one function. `summaries` has those of its callees."""

    def __init__(
        self, cfg: CFG, graph: CallGraph, writes: WrittenFields, summaries: Mapping[Function, Sequence[Traversal]]
    ) -> None:
        self.cfg, self.graph, self._writes, self._summaries = cfg, graph, writes, summaries
        self.step = cache(lambda loop, variable: Cursor(cfg, loop, variable, by_links=False).step)
        self._grown_by = cache(lambda callee: set(filter(None, map(_grown_cell, callee.having(["store"])))))
        self._calls = [item for item in cfg.index if item.site]
        own = (traversal for loop in cfg.loops for traversal in self._of_loop(loop))
        self.found = [*own, *(traversal for call in self._calls for traversal in self._of_call(call))]

    def summary(self) -> list[Traversal]:
        kept: dict[tuple[Position, AccessPath, bool], Traversal] = {}
        for each in self.found:
            is_visible = isinstance(each.data.root, Argument | Constant) and len(each.data.links) <= _LONGEST_PATH
            is_placed = each.reach is not Reach.LIST_INDEX or isinstance(each.index, Argument)
            is_useful = each.extends or self._matters_to_callers(each)
            if is_visible and is_placed and is_useful and not (each.extends and self.may_reset(each, self.cfg.index)):
                kept.setdefault((each.place, each.data, each.extends), each)
        return sorted(kept.values(), key=lambda each: (not each.extends, each.is_search))[:_MOST_TRAVERSALS]

    def _matters_to_callers(self, traversal: Traversal) -> bool:
        """Not `if (length < 0) length = strlen(s)`, which a caller that knows the length avoids."""
        if traversal.reach is Reach.LIST_SEARCH:
            return traversal.is_by_name
        tests = comparisons_at(self.cfg, traversal.at.block) if traversal.reach is Reach.STRING_END else ()
        sides = ({type(unconverted(test.left)), type(unconverted(test.right))} for test in tests)
        return {Argument, ConstInt} not in sides

    @cached_property
    def _stores(self) -> list[Instruction]:
        return [item for item in self.cfg.index if item.opcode == "store"]

    def _of_loop(self, loop: Loop) -> Iterator[Traversal]:
        tests = list(comparisons_in(self.cfg, loop))
        leaves_early = any(not self.cfg.dominators.dominates(at, end) for at, _ in loop.exits for end in loop.latches)
        if limit := searched_up_to(self.cfg, loop):
            yield self._of_search(loop, limit)
        for phi in (each for each in loop.header.phis if each.type is PTR and tests):
            if (start := start_of(loop, phi)) is None or any(each.opcode == "phi" for each in _latest(loop, phi)):
                continue
            entry, where = self.cfg.entries(loop)[0].terminator, loop_position(loop)
            data, fields = access_path(start[0]), fields_on(start[0])
            walk = Traversal(Reach.STRING_END, data, entry, where, self.cfg.function, "the loop", fields)
            cursor = Cursor(self.cfg, loop, phi, by_links=True)
            if cursor.step == ONE_STEP:
                yield from self._along_list(cursor, walk, leaves_early)
            elif len(tests) == 1 and not leaves_early and (byte := nonzero_byte(tests[0])):
                is_scan = tests[0].predicate == "ne" and byte.operands[0] is phi and len(loop.blocks) <= 3
                if is_scan and all(effects_of(item).is_read_only for item in loop.instructions()):
                    yield replace(walk, extends=self._writes_at(phi, walk.data, loop))

    def _of_search(self, loop: Loop, limit: Instruction) -> Traversal:
        count = limit.operands[0] if limit.opcode == "load" else limit
        entry, where = self.cfg.entries(loop)[0].terminator, loop_position(loop)
        search = Traversal(
            Reach.ARRAY_SEARCH, access_path(count), entry, where, self.cfg.function, "the loop", fields_on(count)
        )
        return self._continued(replace(search, extends=limit.opcode == "phi", is_by_name=_has_call(loop)))

    def _adds_an_element(self, item: Instruction, search: Traversal) -> bool:
        """To the data of a search, itself or by a store of its callee."""
        if search.extent is None:
            return False
        if item.opcode == "store":
            return _grown_cell(item) == search.extent
        callee = self.graph.callee(item) if item.site else None
        passed = dict[Value, Value](zip(callee.arguments, item.arguments, strict=False)) if callee else {}
        cells = self._grown_by(callee) if callee else ()
        return any(cell.rooted_at(access_path(passed.get(cell.root, cell.root))) == search.extent for cell in cells)

    def _along_list(self, cursor: Cursor, walk: Traversal, leaves_early: bool) -> Iterator[Traversal]:
        loop = cursor.loop
        links = [item for item in cursor.moved if is_pointer_load(item) and cursor.moved[item] == ONE_STEP]
        steps = [each for value in _latest(loop, cursor.variable) for each in inputs_of(value) if each in links]
        if len(steps) != 1 or not isinstance(steps[0], Instruction) or self._is_a_fallback(walk):
            return
        address = steps[0].operands[0]
        # With `at = &(*at)->next`, the field is in the step's result and not in its address.
        address = (
            _latest(loop, cursor.variable)[0] if address is cursor.variable and not field_name(address) else address
        )
        index, is_search = None, leaves_early
        for test in comparisons_in(self.cfg, loop):
            if limit := _limit(self.cfg, loop, test.left, test.right):
                index = limit
            elif NULL not in (test.left, test.right) or not any(map(cursor.moved.get, (test.left, test.right))):
                is_search = True
        if index and is_search:
            return
        reach = Reach.LIST_INDEX if index else Reach.LIST_SEARCH if is_search else Reach.LIST_END
        fields = (walk.fields | {field_name(address)}) - {""}
        found = replace(walk, reach=reach, index=index, link=split_address(address)[1], fields=fields)
        found = replace(found, is_by_name=_has_call(loop))
        nodes = {value for value, span in cursor.moved.items() if span}
        # One that changes each node is not made only to find the end.
        is_idle = not any(item.opcode == "store" for item in loop.instructions())
        found = _with_index_resolved(replace(found, extends=is_idle and self._links_to(nodes, found, loop)))
        yield replace(found, extends=True) if is_idle and self._is_followed_by_an_insert(found) else found

    def _is_followed_by_an_insert(self, search: Traversal) -> bool:
        """A walk that compares no names is mostly after a place in the list, and not after a key."""
        if not search.is_search or (search.reach is Reach.LIST_SEARCH and not search.is_by_name):
            return False
        later = reachable([search.at.block], self._forward)
        writers = [item for item in (*self._stores, *self._calls) if item.block in later and item is not search.at]
        if search.reach is Reach.LIST_SEARCH and not search.data.links:
            return any(item.opcode == "store" and _links_a_new_node(item, search) for item in writers)
        return any(self._adds_an_element(item, search) and not self._needs_a_match(item, search) for item in writers)

    def _needs_a_match(self, item: Instruction, search: Traversal) -> bool:
        """Then it replaces the node that was found."""
        results = {search.at, *(phi for header in search.at.targets for phi in header.phis)}
        tests = comparisons_at(self.cfg, item.block)
        return any(test.predicate == "ne" and test.right is NULL and test.left in results for test in tests)

    def _is_a_fallback(self, walk: Traversal) -> bool:
        """It runs only if another pointer of the container is null, as a cached tail or a hash table may be."""
        tests = (test for test in comparisons_at(self.cfg, walk.at.block) if test.predicate == "eq")
        nulls = (access_path(test.left) for test in tests if test.right is NULL and is_pointer_load(test.left))
        return any(each.root is walk.data.root and each != walk.data for each in nulls)

    def _links_to(self, nodes: set[Value], walk: Traversal, loop: Loop | None) -> bool:
        """Whether, after the walk, a node is put behind one of these."""

        def is_node(pointer: Value) -> bool:
            return not nodes.isdisjoint(choices_of(pointer))

        def is_after(item: Instruction) -> bool:
            is_later = self.cfg.rank[item.block] >= self.cfg.rank[walk.at.block] and item is not walk.at
            return is_later and (loop is None or item.block not in loop)

        for store in filter(is_after, self._stores):
            value, address = store.operands
            if value.type is not PTR or value is NULL or is_node(access_path(value).root):
                continue
            # The rest of another list: this one is being spliced into that.
            if any(is_load(each) and field_name(each.operands[0]) in walk.fields for each in choices_of(value)):
                continue
            base, offset = split_address(address)
            is_slot = address is base and any(field_name(each) for each in choices_of(address))
            if is_node(base) and (offset == walk.link or is_slot):
                return True
        linking = (call for call in filter(is_after, self._calls) if walk.fields & set(self._writes.of_call(call)))
        with_a_node = (call for call in linking if call.arguments and is_node(call.arguments[0]))
        return walk.reach is Reach.LIST_END and any(self._stores_its_argument(call, walk) for call in with_a_node)

    def _stores_its_argument(self, call: Instruction, walk: Traversal) -> bool:
        callee = self.graph.callee(call)
        stores = callee.having(["store"]) if callee else []
        links = (each for each in stores if isinstance(each.operands[0], Argument))
        return any(callee and split_address(each.operands[1]) == (callee.arguments[0], walk.link) for each in links)

    def _writes_at(self, end: Value, data: AccessPath, loop: Loop | None = None) -> bool:
        """Whether text is written at an end that was found: `end` is its address, or the string's length."""
        targets = (target for item, target in self._text_writes.get(end, ()) if not (loop and item.block in loop))
        return any(target is end or self._is_end_of(target, end, data) for target in targets)

    @cached_property
    def _text_writes(self) -> dict[Value, list[tuple[Instruction, Value]]]:
        """Each write of text and its address, by the values that the address is computed from."""
        writes: dict[Value, list[tuple[Instruction, Value]]] = {}
        for item in self.cfg.index:
            for target in _text_targets(item):
                for source in {each for value in choices_of(target) for each in inputs_of(value)}:
                    writes.setdefault(source, []).append((item, target))
        return writes

    def _is_end_of(self, target: Value, end: Value, data: AccessPath) -> bool:
        if end.type is PTR:
            return end in choices_of(target)
        if not isinstance(target, Instruction) or target.opcode != "getelementptr":
            return False
        base = target.operands[0]
        resized = [
            each.arguments[0]
            for each in choices_of(base)
            if isinstance(each, Instruction) and each.site and each.arguments
        ]
        return unconverted(target.operands[-1]) is end and data in map(access_path, (base, *resized))

    def _of_call(self, call: Instruction) -> Iterator[Traversal]:
        callee = self.graph.callee(call)
        if call.callee in (*_MEASURES, *_CONCATENATES) and call.arguments:
            yield from self._of_string_function(call)
        elif array := shifted_array(call):
            data, fields = access_path(array), fields_on(array)
            yield Traversal(Reach.ARRAY_SHIFT, data, call, position(call), self.cfg.function, "memmove", fields)
        elif (resized := self.resized(call)) and self._grows_by_steps(call, *resized):
            data, fields = access_path(resized[0]), fields_on(resized[0])
            yield Traversal(
                Reach.BUFFER, data, call, position(call), self.cfg.function, call.callee or "", fields, True
            )
        for inner in self._summaries.get(callee, ()) if callee else ():
            assert callee is not None
            passed = dict[Value | None, Value](zip(callee.arguments, call.arguments, strict=False))
            root = passed.get(inner.data.root, inner.data.root)
            if root is NULL or (
                isinstance(inner.data.root, Constant) and callee.module is not self.cfg.function.module
            ):
                continue
            index = _varying_part(passed[inner.index]) if inner.index else None
            if inner.index and index is None:
                continue
            data, fields = inner.data.rooted_at(access_path(root)), inner.fields | fields_on(root)
            yield self._continued(_with_index_resolved(replace(inner, at=call, data=data, fields=fields, index=index)))

    def _of_string_function(self, call: Instruction) -> Iterator[Traversal]:
        string, name = call.arguments[0], (call.callee or "").removesuffix("_chk").rpartition("_")[2]
        data, function = access_path(string), self.cfg.function
        variable = (
            function.module.variables.get(getattr(data.root, "name", "")) if isinstance(data.root, Constant) else None
        )
        if variable is None or data.links or variable.definition.kind != "constant":
            extends = call.callee in _CONCATENATES
            found = Traversal(Reach.STRING_END, data, call, position(call), function, name, fields_on(string), extends)
            yield self._continued(replace(found, cursor=self._cursor_tested(call, data), room=_cut_off_at(call, name)))

    def _cursor_tested(self, length: Instruction, string: AccessPath) -> str:
        for load in (each for inputs in self._compared if length in inputs for each in inputs):
            if is_load(load) and isinstance(load.type, IntType) and access_path(load.operands[0]).root is string.root:
                return field_name(load.operands[0])
        return ""

    @cached_property
    def _compared(self) -> list[list[Value]]:
        """What each comparison is computed from."""
        return [postorder([item], computed_from) for item in self.cfg.index if item.opcode == "icmp"]

    def writes(self, member: str, loop: Loop) -> bool:
        return any(
            field_name(item.operands[1]) == member if item.opcode == "store" else member in self._writes.of_call(item)
            for item in loop.instructions()
            if item.opcode == "store" or item.site
        )

    def _continued(self, found: Traversal) -> Traversal:
        """With what this function goes on to do with the result of the call."""
        if found.extends or found.reach in (Reach.BUFFER, Reach.ARRAY_SHIFT):
            return found
        if self._is_followed_by_an_insert(found):
            return replace(found, extends=True)
        if found.reach is Reach.ARRAY_SEARCH:
            return found
        if found.reach is Reach.STRING_END:
            return replace(found, extends=self._writes_at(found.at, found.data))
        return replace(found, extends=found.at.type is PTR and self._links_to({found.at}, found, None))

    def _forward(self, block: Block) -> list[Block]:
        return [each for each in block.successors if self.cfg.rank[each] > self.cfg.rank[block]]

    def resized(self, call: Instruction) -> tuple[Value, list[Value]] | None:
        """The block and the factors of its new size, for `realloc` or a function that passes its parameters to it."""
        if (row := library_function(call)) and row.allocation and row.allocation.resizes is not None:
            return call.arguments[row.allocation.resizes], [call.arguments[each] for each in row.allocation.size]
        callee = self.graph.callee(call)
        if callee is None or callee.result_type is not PTR or len(callee.blocks) > 12:
            return None
        passed = dict[Value, Value](zip(callee.arguments, call.arguments, strict=False))
        for inner in (item for item in callee.having(["call"]) if library_function(item)):
            if (found := self.resized(inner)) and all(each in passed for each in (found[0], *found[1])):
                return passed[found[0]], [passed[each] for each in found[1]]
        return None

    def _grows_by_steps(self, call: Instruction, block: Value, factors: list[Value]) -> bool:
        """Whether the size follows a count that is only added to, and no test of a capacity spares the call."""
        inputs = {each for factor in factors for each in inputs_of(factor) if isinstance(each, Instruction)}
        counts = [each for each in inputs if self._is_added_to(each, access_path(block))]
        if not counts or not all(each in counts or _is_steady(each) for each in inputs):
            return False
        keys = set(map(_variable, inputs)) - {None}
        loop = self.cfg.loop_of.get(call.block)
        for test in comparisons_at(self.cfg, call.block):
            is_loop_test = loop is not None and test in comparisons_in(self.cfg, loop)
            tested = {_variable(each) for side in (test.left, test.right) for each in inputs_of(side)}
            is_of_limit = any(isinstance(side, ConstInt) and side.value > 1 << 16 for side in (test.left, test.right))
            if keys & tested and not is_loop_test and not is_of_limit:
                return False
        return True

    def _is_added_to(self, count: Instruction, block: AccessPath) -> bool:
        if count.callee == "strlen":
            return access_path(count.arguments[0]) == block
        if not isinstance(count.type, IntType):
            return False
        if count.opcode == "load":
            cell = access_path(count.operands[0])
            updates = [each.operands[0] for each in self._stores if access_path(each.operands[1]) == cell]
        elif (loop := self.cfg.loop_of.get(count.block)) and count in loop.header.phis:
            updates = [each for value in _latest(loop, count) for each in _through_choices(value, count)]
        else:
            return False
        return bool(updates) and all(_adds_to(each, _variable(count)) for each in updates)

    def may_reset(self, traversal: Traversal, region: Iterable[Instruction]) -> bool:
        """Whether something else in the region may shorten the data, or put other data in its place."""
        data, cells = traversal.data, traversal.data.cells()
        growing = {each.at for each in self.found if each.extends and each.data == data}
        inside = set(region)
        is_text = traversal.reach is Reach.STRING_END
        if is_text and any(_cuts_back(item, data, inside) for item in inside - growing - {traversal.at}):
            return True
        is_count = traversal.reach is Reach.ARRAY_SEARCH
        for item in inside:
            if self._adds_an_element(item, traversal):
                continue
            if item.opcode == "store":
                value, place = item.operands[0], access_path(item.operands[1])
                if place in cells and (value is NULL or place != cells[-1] or not self._continues(value, traversal)):
                    return True
                if place == data and (is_text or is_count):
                    return True
            elif item.site and item not in growing and item is not traversal.at and self._may_shorten(item, traversal):
                return True
        return False

    def _continues(self, value: Value, traversal: Traversal) -> bool:
        """Whether it is the data, moved by `realloc`, or else the first node of a list."""
        if traversal.reach not in (Reach.STRING_END, Reach.BUFFER):
            return not is_pointer_load(value)
        calls = (each for each in choices_of(value) if isinstance(each, Instruction) and each.site)
        return any(traversal.data in map(access_path, call.arguments) and call.callee != "strdup" for call in calls)

    def _may_shorten(self, call: Instruction, traversal: Traversal) -> bool:
        data, effects = traversal.data, effects_of(call)
        passed = [access_path(each) for each in call.arguments if each.type is PTR]
        if effects.is_read_only or self.resized(call):
            return False
        if row := library_function(call):
            written = {access_path(call.arguments[at]) for at, each in row.pointers() if each.is_written}
            is_text = traversal.reach is Reach.STRING_END
            return data in written and (is_text or row.deallocation is not None)
        holders = [each for each in passed if each.root is data.root and data.links[: len(each.links)] == each.links]
        callee = self.graph.callee(call)
        if callee is None:
            return bool(holders)
        if traversal.reach is Reach.STRING_END and not data.links:
            return bool(holders) or (isinstance(data.root, Constant) and data.root in callee.users())
        if isinstance(data.root, Constant) and any(each.operands[1] is data.root for each in callee.having(["store"])):
            return True
        is_reached = bool(holders) or isinstance(data.root, Constant)
        return is_reached and not traversal.fields.isdisjoint(self._writes.of_call(call))


def _cut_off_at(call: Instruction, name: str) -> float | None:
    """The `n` of `strlcat(s, t, n)`, and of `strncat(s, t, n - strlen(s))`."""
    if name not in ("strlcat", "strncat") or len(call.arguments) < 3:
        return None
    string, _, limit = call.arguments[:3]
    if name == "strlcat":
        return limit.value if isinstance(limit, ConstInt) else math.inf
    lengths = (each for each in inputs_of(limit) if isinstance(each, Instruction) and each.callee == "strlen")
    return math.inf if any(access_path(each.arguments[0]) == access_path(string) for each in lengths) else None


def _grown_cell(store: Instruction) -> AccessPath | None:
    """The count that the store raises, or the place in which it puts a new node."""
    value, address = store.operands
    is_node = _is_new(value) or (isinstance(value, Argument) and value.type is PTR)
    return access_path(address) if is_node else raised_cell(store)


def _links_a_new_node(store: Instruction, search: Traversal) -> bool:
    """To a list whose head is in a variable: by `last->next = node`, or by `node->next = head`."""
    value, (node, offset) = store.operands[0], split_address(store.operands[1])
    if offset != search.link or field_name(store.operands[1]) not in search.fields:
        return False
    return (_is_new(node) and value is search.data.root) or (_is_new(value) and bool(arms(search.data.root)))


def _is_new(value: Value) -> bool:
    return isinstance(value, Instruction) and value.type is PTR and value.site is not None


def _has_call(loop: Loop) -> bool:
    return any(item.site and not intrinsic_name(item) for item in loop.instructions())


def _is_steady(step: Instruction) -> bool:
    """Whether its result follows its operand evenly, unlike `i % 8` or `1 << i`."""
    if step.opcode == "shl":
        return isinstance(step.operands[1], ConstInt)
    return step.opcode not in ("phi", "select", "and", "or", "urem", "srem")


def _cuts_back(item: Instruction, string: AccessPath, region: set[Instruction]) -> bool:
    """Whether it ends the string at a place that is fixed in the region, at an earlier length, or at a match."""
    is_zero = item.opcode == "store" and item.operands[0] is ConstInt(I8, 0)
    for target in item.operands[1:] if is_zero else _text_targets(item) if item.site else ():
        if is_zero and isinstance(target, Instruction) and target.callee in _SEARCHES:
            return True
        if isinstance(target, Instruction) and target.opcode == "getelementptr":
            index = unconverted(target.operands[-1])
            is_earlier = is_zero and isinstance(index, Instruction) and index.callee == "strlen"
            if access_path(target.operands[0]) == string and (index not in region or is_earlier):
                return True
    return False


def _latest(loop: Loop, phi: Instruction) -> list[Instruction]:
    """Its values for the next iteration."""
    values = dict.fromkeys(phi.incoming(latch) for latch in loop.latches)
    return [each for each in values if isinstance(each, Instruction)]


def _through_choices(value: Value, variable: Value) -> list[Value]:
    """What it is chosen from, other than the variable itself."""
    sources = reachable([value], lambda each: () if each is variable else arms(each))
    return [each for each in sources if not arms(each)]


def _variable(value: Value) -> Value | AccessPath | None:
    """The same for each reading of a number in memory."""
    if not isinstance(value, Instruction) or not isinstance(value.type, IntType):
        return None
    return access_path(value.operands[0]) if value.opcode == "load" else value if value.opcode == "phi" else None


def _adds_to(update: Value, variable: Value | AccessPath | None) -> bool:
    """Whether it is the variable plus something that does not depend on it."""
    update = unconverted(update)
    if not isinstance(update, Instruction) or update.opcode != "add":
        return False
    dependent = [each for each in update.operands if variable in map(_variable, inputs_of(each))]
    if len(dependent) != 1 or any(isinstance(each, ConstInt) and each.signed < 0 for each in update.operands):
        return False
    return _variable(unconverted(dependent[0])) == variable or _adds_to(dependent[0], variable)


def _limit(cfg: CFG, loop: Loop, left: Value, right: Value) -> Value | None:
    """The number up to which, or down from which, a test counts the iterations."""
    for moving, fixed in ((left, right), (right, left)):
        counter = _varying_part(moving) or moving
        start = start_of(loop, counter) if isinstance(counter.type, IntType) else None
        if start and isinstance(counter, Instruction):
            step = Cursor(cfg, loop, counter, by_links=False).step
            if step and step != STILL and max(map(abs, step)) == 1:
                return _varying_part(fixed) or _varying_part(start[0])
    return None


def _varying_part(number: Value) -> Value | None:
    """The `i` of `i - 1`."""
    number = unconverted(number)
    form = affine_form(number) if isinstance(number, Instruction) else None
    if form and form.shifted_atom:
        return _varying_part(form.shifted_atom)
    return None if isinstance(number, Constant) else number


def _with_index_resolved(found: Traversal) -> Traversal:
    """An index that is the container's own count leads to the end."""
    index = found.index
    if isinstance(index, Instruction) and index.opcode == "load" and field_name(index.operands[0]):
        holder = access_path(index.operands[0])
        is_count = any(word in field_name(index.operands[0]).lower() for word in ("count", "size", "len", "num"))
        if is_count and holder.root is found.data.root and holder.links == found.data.links[:-1]:
            return replace(found, reach=Reach.LIST_END, index=None)
    return found


def _text_targets(item: Instruction) -> list[Value]:
    if item.opcode == "store":
        value = item.operands[0]
        return [] if value.type is PTR or (isinstance(value, ConstInt) and not value.value) else [item.operands[1]]
    if (row := library_function(item)) and not row.allocation:
        return [item.arguments[index] for index, each in row.pointers() if each.is_written and not each.is_handle]
    return [each.pointer for each in effects_of(item).writes] if (item.callee or "").startswith("llvm.mem") else []
