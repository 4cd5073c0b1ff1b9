"""What all searches for leaks in one function share."""

from functools import cache, cached_property

from burnish.analysis.access_paths import is_pointer_load, split_address
from burnish.analysis.heap.ownership import Cell, State
from burnish.analysis.heap.path_facts import ZERO, Facts, PathFacts
from burnish.analysis.slices import results_of
from burnish.ir.cfg import CFG
from burnish.ir.model import Block, Function, Instruction
from burnish.ir.types import PTR
from burnish.ir.values import Value


class Body:
    def __init__(self, function: Function) -> None:
        self.function, self.cfg = function, CFG(function)
        self.facts = PathFacts(self.cfg)
        self.calls = [item for item in self.cfg.index if item.site]
        self.cell = cache(self._cell_at)
        #: What the branches that dominate each block show, as far as that was asked.
        self.known_at: dict[Block, Facts | None] = {}
        #: For each cell in which callees put a new block, the first such call.
        self.first_to_fill: dict[Cell, Instruction] = {}

    def _cell_at(self, address: Value) -> Cell:
        base, offset = split_address(address)
        return Cell(self.facts.key(base), offset)

    @cached_property
    def users(self) -> dict[Value, list[Instruction]]:
        return self.function.users()

    @cached_property
    def results(self) -> set[Value]:
        return results_of(self.function)

    @cached_property
    def repeated(self) -> set[Instruction]:
        """The instructions that may run again, and so give their values up."""
        blocks = self.cfg.loop_of if self.cfg.is_reducible else self.cfg.order
        return {item for block in blocks for item in block.instructions if item.opcode != "store"}

    @cached_property
    def short_lived(self) -> frozenset[Value]:
        """The addresses and loads that only their own block uses."""
        derived = (item for item in self.cfg.index if item.opcode in ("getelementptr", "load"))
        local = (item for item in derived if all(user.block is item.block for user in self.users.get(item, ())))
        return frozenset(local) - self.results

    @cached_property
    def _first_stored(self) -> dict[Value, tuple[int, int]]:
        """For each pointer whose value is stored, the first place where it is."""
        first: dict[Value, tuple[int, int]] = {}
        for item, index in self.cfg.index.items():
            if item.opcode == "store" and item.operands[0].type is PTR:
                first.setdefault(split_address(item.operands[0])[0], (self.cfg.rank[item.block], index))
        return first

    def is_stored_before(self, base: Value, at: Instruction) -> bool:
        return base in self._first_stored and self._first_stored[base] < (self.cfg.rank[at.block], self.cfg.index[at])

    def resized_in_place(self, call: Instruction, old: Value) -> State | None:
        """For `s->p = realloc(s->p, n)`, the state in which the call has failed."""
        if not is_pointer_load(old) or not isinstance(old, Instruction):
            return None
        cell = self.cell(old.operands[0])
        stores = (each for each in self.users.get(call, ()) if each.opcode == "store" and each.block is call.block)
        if not any(self.cell(each.operands[1]) == cell for each in stores):
            return None
        loads = (each for each in self.cfg.index if each.opcode == "load" and self.cell(each.operands[0]) == cell)
        earlier = frozenset[Value](each for each in loads if self.cfg.is_available(each, call))
        return State({call: ZERO}, earlier, frozenset([cell]))
