"""What all searches for leaks in one function share."""

from collections.abc import Iterator
from functools import cache, cached_property
from itertools import permutations

from burnish.analysis.access_paths import is_load, is_pointer_load, split_address
from burnish.analysis.capture import underlying_objects
from burnish.analysis.heap.ownership import Cell, State
from burnish.analysis.heap.path_facts import ZERO, Facts, Key, PathFacts
from burnish.analysis.slices import results_of
from burnish.ir.cfg import CFG
from burnish.ir.graph import reachable
from burnish.ir.model import Block, Function, Instruction
from burnish.ir.types import PTR, StructType
from burnish.ir.values import Aggregate, Symbol, Value
from burnish.semantics.operations import intrinsic_name


class Body:
    def __init__(self, function: Function) -> None:
        self.function, self.cfg = function, CFG(function)
        self.facts = PathFacts(self.cfg)
        self.calls = [item for item in self.cfg.index if item.site]
        self.cell = cache(self._cell_at)
        #: What the branches that dominate each block show, for the first blocks in order.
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
    def dereferenced(self) -> dict[Instruction, Key]:
        """For each load and store, the pointer that must not be null."""
        pointers = {}
        for access in (item for item in self.cfg.index if item.opcode in ("load", "store")):
            pointer = access.operands[-1]
            while isinstance(pointer, Instruction) and pointer.opcode == "getelementptr":
                pointer = pointer.operands[0]
            # What is known of a pointer in memory may be out of date, since a callee may have set it.
            if not is_load(pointer):
                pointers[access] = self.facts.key(pointer)
        return pointers

    @cached_property
    def repeated(self) -> set[Instruction]:
        """The instructions that may run again, and so give their values up."""
        blocks = self.cfg.loop_of if self.cfg.is_reducible else self.cfg.order
        return {item for block in blocks for item in block.instructions if item.opcode != "store"}

    @cached_property
    def state_machines(self) -> set[Block]:
        """The blocks of the loops that switch on a variable of their own."""
        loops = ((end, self.cfg.loop_of.get(end.block)) for end in self.function.having(["switch"]))
        return {block for end, loop in loops if loop and end.operands[0] in loop.header.phis for block in loop.blocks}

    @cached_property
    def short_lived(self) -> frozenset[Value]:
        """The addresses and loads that only their own block uses."""
        derived = (item for item in self.cfg.index if item.opcode in ("getelementptr", "load"))
        local = (item for item in derived if all(user.block is item.block for user in self.users.get(item, ())))
        return frozenset(local) - self.results

    def is_on_fixed_storage(self, cell: Cell, at: Instruction) -> bool:
        """Whether it was set to a global or local array, by a store or by the initialiser of its structure."""
        return any(self.place(each) < self.place(at) for each in self._set_to_fixed_storage.get(cell, ()))

    @cached_property
    def _set_to_fixed_storage(self) -> dict[Cell, list[Instruction]]:
        setters: dict[Cell, list[Instruction]] = {}
        for item in self.cfg.index:
            for cell, pointer in self._pointers_set_by(item):
                if all(map(self._is_fixed_storage, underlying_objects(pointer))):
                    setters.setdefault(cell, []).append(item)
        return setters

    def _pointers_set_by(self, item: Instruction) -> Iterator[tuple[Cell, Value]]:
        if item.opcode == "store":
            yield from self._pointers_in(item.operands[0], self.cell(item.operands[1]))
        elif intrinsic_name(item) == "memcpy" and isinstance(source := item.arguments[1], Symbol):
            variable = self.function.module.variables.get(source.name)
            if variable and variable.definition.initializer:
                yield from self._pointers_in(variable.definition.initializer, self.cell(item.arguments[0]))

    def _pointers_in(self, value: Value, cell: Cell) -> Iterator[tuple[Cell, Value]]:
        if value.type is PTR:
            yield cell, value
        elif isinstance(value, Aggregate) and isinstance(value.type, StructType):
            offsets = self.function.module.layout.field_offsets(value.type)
            for offset, member in zip(offsets, value.members, strict=False):
                yield from self._pointers_in(member, Cell(cell.base, cell.offset + offset))

    def _is_fixed_storage(self, origin: Value) -> bool:
        """A constant, such as a default of `""`, is no room to write in."""
        if isinstance(origin, Symbol):
            variable = self.function.module.variables.get(origin.name)
            return variable is not None and variable.definition.kind != "constant"
        return isinstance(origin, Instruction) and origin.opcode == "alloca"

    @cached_property
    def _first_stored(self) -> dict[Value, tuple[int, int]]:
        """For each pointer whose value is stored, the first place where it is."""
        first: dict[Value, tuple[int, int]] = {}
        for item, index in self.cfg.index.items():
            if item.opcode == "store" and item.operands[0].type is PTR:
                first.setdefault(split_address(item.operands[0])[0], (self.cfg.rank[item.block], index))
        return first

    def is_stored_before(self, base: Value, at: Instruction) -> bool:
        return base in self._first_stored and self._first_stored[base] < self.place(at)

    def is_unchecked(self, call: Instruction) -> bool:
        """Whether its result is used before it is tested, so that a failure would be a crash and no leak."""
        copies = self.copies(call)
        uses = [(user, each) for each in copies for user in self.users.get(each, ()) if user not in copies]
        stores = [user for user, each in uses if user.opcode == "store" and user.operands[0] is each]
        others = (user for user, _ in uses if user not in stores and user.opcode != "ret")
        first = min((each for each in others if self.place(each) > self.place(call)), key=self.place, default=None)
        return call.type is PTR and (first.opcode != "icmp" if first else bool(stores))

    def copies(self, value: Instruction) -> set[Value]:
        """It, and what it may be copied to by choices and through memory."""
        return set(reachable([value], self._copies_of))

    def contents(self, variable: Value) -> set[Value]:
        """The address of a pointer, and the copies of what is loaded from it."""
        return {variable, *reachable(self._loads.get(self.cell(variable), ()), self._copies_of)}

    def _copies_of(self, value: Instruction) -> Iterator[Instruction]:
        for user in self.users.get(value, ()):
            if user.opcode in ("phi", "select"):
                yield user
            elif user.opcode == "store" and user.operands[0] is value:
                loads = self._loads.get(self.cell(user.operands[1]), ())
                yield from (each for each in loads if self.place(each) > self.place(user))

    def place(self, item: Instruction) -> tuple[int, int]:
        return self.cfg.rank.get(item.block, -1), self.cfg.index.get(item, 0)

    @cached_property
    def _loads(self) -> dict[Cell, list[Instruction]]:
        loads: dict[Cell, list[Instruction]] = {}
        for load in filter(is_pointer_load, self.cfg.index):
            loads.setdefault(self.cell(load.operands[0]), []).append(load)
        return loads

    def resized_in_place(self, call: Instruction, old: Value) -> State | None:
        """For `s->p = realloc(s->p, n)`, the state in which the call has failed."""
        if not is_pointer_load(old):
            return None
        cell = self.cell(old.operands[0])
        stores = (each for each in self.users.get(call, ()) if each.opcode == "store" and each.block is call.block)
        if not any(self.cell(each.operands[1]) == cell for each in stores) or self.is_unchecked(call):
            return None
        earlier = frozenset[Value](each for each in self._loads[cell] if self.cfg.is_available(each, call))
        return State({call: ZERO}, earlier, frozenset([cell]))


def is_pointer_variable(address: Key) -> bool:
    return isinstance(address, Instruction) and address.opcode == "alloca" and address.element_type is PTR


def sides_that_rejoin(branch: Instruction) -> Iterator[Block]:
    """Those of one block after which both go on together. Clang's block for all `return`s does not count."""
    for side, other in permutations(branch.targets, 2) if branch.opcode == "br" else ():
        if any(each.name != "return" and (each is other or each in other.successors) for each in side.successors):
            yield side
