"""Members that get a new block while they may still own the last one.

    while (next_key(in, &key))
        if (key == TITLE) doc->title = read_text(in);       // a second title loses the first

It looks outward from the store, through the callers, for a loop in which the structure stays the same.
"""

from collections.abc import Collection, Iterator
from functools import reduce
from typing import NamedTuple

from burnish.analysis.access_paths import AccessPath, WrittenFields, access_path, field_name, fields_on, is_load
from burnish.analysis.command_line import is_option_loop
from burnish.analysis.guards import comparisons_at
from burnish.analysis.heap.losses import LeakFinding, overwritten_member
from burnish.analysis.heap.members import member_addresses, member_name
from burnish.analysis.heap.path_facts import ANY, NONZERO, Range
from burnish.analysis.heap.search import Search
from burnish.analysis.heap.summaries import Summaries, outcome_of
from burnish.analysis.induction import inductions, unconverted
from burnish.analysis.slices import arms, inputs_of
from burnish.ir.cfg import CFG, Loop
from burnish.ir.graph import reachable
from burnish.ir.model import Argument, Block, Function, Instruction
from burnish.ir.values import Constant, Value

_MOST_CALLERS = 3


def overwritten_members(summaries: Summaries, writes: WrittenFields) -> Iterator[tuple[Function, LeakFinding]]:
    """Each with the function of the store. The summaries have been through all functions."""
    for member, places in member_addresses(summaries).items():
        uses = [(user, place) for place in places for user in summaries.body(place.block.function).users.get(place, ())]
        stores = [user for user, place in uses if user.opcode == "store" and user.operands[1] is place]
        reads = [user for user, _ in uses if user not in stores]
        fills = list(filter(summaries.hands_over, stores))
        if not fills or not any(map(summaries.is_freed, reads)):
            continue
        search = _Outward(summaries, writes, reads, stores)
        for store in fills:
            address = store.operands[1]
            fill = _Fill(store, access_path(address), fields_on(address) - {field_name(address)}, NONZERO)
            if loop := search.repeating(fill):
                yield store.block.function, overwritten_member(member_name(places[0], member), store, loop)


class _Fill(NamedTuple):
    #: The store, or a call that leads to it.
    at: Instruction
    cell: AccessPath
    #: The members on the way to the cell.
    links: frozenset[str]
    #: What the allocation, or that call, has given when there is a block in the cell.
    result: Range


class _Sequel(NamedTuple):
    """What the function may do after a fill: come to it again, or return."""

    recurs: bool
    #: None if it never returns.
    result: Range | None


class _Outward:
    """For one member. `reads` are all its uses but the `stores`."""

    def __init__(
        self, summaries: Summaries, writes: WrittenFields, reads: list[Instruction], stores: list[Instruction]
    ) -> None:
        self._summaries, self._writes = summaries, writes
        self._checks = {each for each in reads if self._is_check(each, stores)}
        self._checking = reachable({each.block.function for each in self._checks}, summaries.callers)

    def _is_check(self, read: Instruction, stores: list[Instruction]) -> bool:
        """Whether it may test, free or save an old block. A test just after a store is of the new one."""
        if not is_load(read) or not self._summaries.only_looks_at(read):
            return True
        body = self._summaries.body(read.block.function)
        is_tested = any(user.opcode == "icmp" for user in body.users.get(read, ()))
        own = (each for each in stores if each in body.cfg.index)
        return is_tested and not any(body.cfg.is_available(store, read) for store in own)

    def repeating(self, fill: _Fill, depth: int = 0) -> Loop | None:
        """The loop that fills the same cell again."""
        function, root = fill.at.block.function, fill.cell.root
        cfg = self._summaries.body(function).cfg
        if loop := cfg.loop_of.get(fill.at.block):
            is_same = not loop.defines(root) and not is_option_loop(loop) and not _is_in_one_iteration(cfg, fill, loop)
            return loop if is_same and self._is_blind(fill, loop.blocks) and self._sequel(fill).recurs else None
        if not isinstance(root, Argument) or depth == _MOST_CALLERS or not self._is_blind(fill, cfg.order):
            return None
        if (result := self._sequel(fill).result) is None:
            return None
        for call in self._summaries.sites.get(function, ()):
            passed = call.arguments[function.arguments.index(root)]
            outer = _Fill(call, fill.cell.rooted_at(access_path(passed)), fill.links | fields_on(passed), result)
            if loop := self.repeating(outer, depth + 1):
                return loop
        return None

    def _sequel(self, fill: _Fill) -> _Sequel:
        """As after `if (try_to_load(doc, path)) break;`, the loop may end once the cell is full."""
        body = self._summaries.body(fill.at.block.function)
        call = fill.at if fill.at.site else fill.at.operands[0]
        assert isinstance(call, Instruction)
        search = Search(body, self._summaries)
        results = [outcome_of(body, each).result for each in search.returns({body.facts.key(call): fill.result}, call)]
        if search.gave_up:
            return _Sequel(True, ANY)
        return _Sequel(call in search.calls_met, reduce(Range.join, results) if results else None)

    def _is_blind(self, fill: _Fill, region: Collection[Block]) -> bool:
        """Whether nothing in the region looks after the old block, moves on to another structure, or stops a repeat."""
        items = [item for block in region for item in block.instructions]
        if any(self._may_check(item, fill.cell) for item in items if item is not fill.at):
            return False
        if any(fill.links.intersection(self._written_by(item)) for item in items):
            return False
        # What other calls write, such as the kind of the next token, comes from the input.
        states = {name for item in items if item is fill.at or not item.site for name in self._written_by(item)}
        dominators = self._summaries.body(fill.at.block.function).cfg.dominators.ancestors(fill.at.block)
        guards = (each.terminator for each in dominators if each in region and each is not fill.at.block)
        return not any(_tests_a_state(each, states - {""}) for each in guards if len(each.targets) > 1)

    def _written_by(self, item: Instruction) -> Collection[str]:
        if item.opcode == "store":
            return [field_name(item.operands[1])]
        return self._writes.of_call(item) if item.site else ()

    def _may_check(self, item: Instruction, cell: AccessPath) -> bool:
        """Code that is not seen may, if it gets the structure."""
        if item in self._checks:
            return True
        if item.opcode == "store":
            return access_path(item.operands[1]) in cell.cells()
        if not item.site:
            return False
        if callee := self._summaries.graph.callee(item):
            return callee in self._checking
        passed = map(access_path, item.arguments)
        return any((each.root, each.links) == (cell.root, cell.links) and each.offset <= cell.offset for each in passed)


def _is_in_one_iteration(cfg: CFG, fill: _Fill, loop: Loop) -> bool:
    """As under `if (i == last)`."""
    counters = inductions(loop)
    equalities = (each for each in comparisons_at(cfg, fill.at.block) if each.predicate == "eq")
    return any(unconverted(side) in counters for test in equalities for side in (test.left, test.right))


def _tests_a_state(branch: Instruction, written: set[str]) -> bool:
    """As in `if (!s->is_ready)` or `switch (state)`, where the region itself changes what is tested."""
    test = branch.operands[0]
    is_of_a_value = True
    if isinstance(test, Instruction) and test.opcode == "icmp":
        is_of_a_value = test.predicate in ("eq", "ne") and isinstance(test.operands[1], Constant)
    return is_of_a_value and any(_is_state(each, written) for each in inputs_of(test))


def _is_state(value: Value, written: set[str]) -> bool:
    if is_load(value):
        return field_name(value.operands[0]) in written
    return any(isinstance(each, Constant) for each in arms(value))
