"""For each object of a linked program, whether all its writes can be repeated on a copy that nobody sees half written.

That holds if it has not escaped, is written only by plain stores of instrumented functions and by calls whose extent
is known, and is not shared with a thread, an interrupt or a signal handler. Start-up code is taken to enter `main`
once. Any other function that unknown code can call may run at any time, and so may all that it calls.

On a single core, a write to all copies of a shared object can be made to look like one. There, an object that other
code can write is *open* if `burnish_protect` may be given a part of it: the program promises that no other code writes
that part.
"""

import re
from collections.abc import Callable, Collection, Hashable
from functools import cached_property

from burnish.analysis.escape.constraints import MAIN, SECTION, ProgramConstraints, Varargs
from burnish.analysis.escape.extents import constant_string
from burnish.analysis.escape.facts import Allocation, OtherInputs
from burnish.analysis.escape.library import HEAP_FUNCTIONS
from burnish.analysis.escape.solver import CONSTANT, FOREIGN, LIBRARY, NUMBER, Node, members
from burnish.ir.graph import reachable, strongly_connected
from burnish.ir.model import Argument, Function, Instruction
from burnish.ir.module import Module
from burnish.ir.redundancy import SCRUB, interrupt_mask
from burnish.ir.values import NULL, Constant, Symbol, Value

#: A global variable, a stack slot or blocks of the heap.
Object = Symbol | Instruction | Allocation

_PLAIN_KEYWORDS = frozenset(
    ["internal", "private", "common", "weak", "dso_local", "hidden", "protected", "unnamed_addr", "local_unnamed_addr"]
)


class EscapeAnalysis:
    def __init__(self, module: Module, others: OtherInputs, instrumented: Collection[Function]) -> None:
        constraints = ProgramConstraints(module, others)
        self._others, self.is_single_core = others, others.is_single_core
        self.module, self.live, self.instrumented = module, constraints.live, instrumented
        self.facts, self._graph, self._solver = constraints.graph.facts, constraints.graph, constraints.graph.solver
        self._keys: dict[int, Hashable] = {bit: key for key, bit in self._solver.bits.items()}
        self._reasons: dict[int, str] = {}
        self._obstructed = 0
        self._written = self._accessed(writes_only=True)
        self._shared = self._written & self._accessed(self._asynchronous) & self._reachable_by_all()
        if self.is_single_core and self._scrubs_asynchronously():
            self._shared |= self._written & ~self._bits_where(self._is_reentrant_slot)
        #: The open objects.
        self.open = 0
        self._find_obstacles()
        if self.is_single_core:
            self._open_protected()

    @cached_property
    def obstacles(self) -> dict[Object, str | None]:
        """For each writable object that the program uses, why it can have no copies; None if it can."""
        used = members(self._accessed() & ~self._solver.read_only)
        return {key: self._reasons.get(bit) for bit in used if isinstance(key := self._keys[bit], Object)}

    def is_replicable(self, item: Object) -> bool:
        return item in self.obstacles and self.obstacles[item] is None

    def targets(self, pointer: Value) -> int:
        """The set of all that it may point to. In a function that never runs, that is empty."""
        targets = self._solver.targets(self._graph.node(pointer))
        if self.open and targets & self._anywhere and not _is_named(pointer):
            targets |= self.open & self._solver.escaped
        return targets

    def bit(self, item: Object) -> int:
        return self._solver.bits[item]

    def objects_in(self, targets: int) -> list[Object]:
        return [key for bit in members(targets) if isinstance(key := self._keys.get(bit), Object)]

    def writable(self, targets: int) -> int:
        return targets & ~self._solver.read_only

    def may_race(self, pointer: Value) -> bool:
        """Whether its memory may change between two instructions."""
        return bool(self.writable(self.targets(pointer)) & (self._solver.escaped | self._shared | LIBRARY))

    def is_shared(self, objects: int) -> bool:
        """Whether a task or a handler may use one of them while it is written."""
        return bool(objects & self._shared)

    def is_reentrant(self, function: Function) -> bool:
        """Whether two calls of it may be under way at once."""
        return function in self._asynchronous or function in self._recursive

    @cached_property
    def _anywhere(self) -> int:
        """What may be a part of any object that has escaped. The C library may get its heap from the program."""
        return FOREIGN | self._bits_where(lambda key: isinstance(key, Allocation))

    @cached_property
    def _asynchronous(self) -> set[Function]:
        """That includes `main` only if there is a second way into it."""
        callees, entries, main = self.facts.callees, self.facts.entries, self.module.functions.get(MAIN)
        others = reachable(entries - {main}, lambda caller: callees[caller] - {main})
        # In firmware, the linker script and the vector table may both name it for the one start.
        from_outside = [MAIN in self._others.visible, main in entries]
        ways = sum(from_outside) if self._graph.is_linux else any(from_outside)
        ways += sum(main in callees[caller] for caller in others)
        return reachable(entries, callees.__getitem__) if ways > 1 else others

    @cached_property
    def _recursive(self) -> set[Function]:
        callees = self.facts.callees
        cycles = strongly_connected(self.live, callees.__getitem__)
        return {function for cycle in cycles for function in cycle if len(cycle) > 1 or function in callees[function]}

    def _accessed(self, functions: Collection[Function] | None = None, writes_only: bool = False) -> int:
        addresses = 0
        for function, pointer, is_write in self.facts.accesses:
            if (functions is None or function in functions) and (is_write or not writes_only):
                addresses |= self._solver.sets[pointer]
        return self._solver.objects(addresses)

    def _reachable_by_all(self) -> int:
        """Only a stack slot whose address is stored in none of these is private to one call."""
        roots = self._bits_where(lambda key: not isinstance(key, Instruction | Argument | Varargs))
        return self._solver.reachable(roots | self._solver.escaped)

    def _bits_where(self, holds: Callable[[Hashable], bool]) -> int:
        return sum(bit for bit, key in self._keys.items() if holds(key))

    def _is_reentrant_slot(self, key: Hashable) -> bool:
        return isinstance(key, Instruction) and self.is_reentrant(key.block.function)

    def _scrubs_asynchronously(self) -> bool:
        return any(item.callee == SCRUB for function in self._asynchronous for item in function.instructions())

    def _obstruct(self, objects: int, reason: str) -> None:
        self._reasons.update(dict.fromkeys(members(objects & ~self._obstructed), reason))
        self._obstructed |= objects

    def _find_obstacles(self) -> None:
        solver, facts = self._solver, self.facts
        for pointer, reason, _ in facts.escapes:
            self._obstruct(solver.targets(pointer), reason)
        self._obstruct(solver.escaped, "its address is stored where code that is not hardened can find it")
        for bit, key in self._keys.items():
            if own := self._own_obstacle(key):
                self._obstruct(bit, own)
        for pointer, reason, format in [*facts.obstacles, *facts.unrepeatable]:
            if format is None or self._may_match(*format):
                self._obstruct(solver.targets(pointer), reason)
        for function, pointer, is_write in facts.accesses:
            if is_write and function not in self.instrumented:
                self._obstruct(solver.targets(pointer), f"'{function.name}' writes it and is not hardened")
        self._obstruct_shared()
        if interruption := self._interruption():
            self._obstruct(self._written, interruption)
        self._obstruct_resized()

    def _obstruct_shared(self) -> None:
        """Unless sharing explains why an object is volatile, it is so for a debugger or the like."""
        solver, facts = self._solver, self.facts
        if not self.is_single_core:
            remedy = "; see -fharden-memory=single-core" if interrupt_mask(self.module.triple) else ""
            self._obstruct(self._shared, f"a thread, a handler or a callback may use it while it is written{remedy}")
        for pointer in facts.ordered:
            self._obstruct(solver.targets(pointer) & ~self._shared, "it is volatile or atomic")
        for call in (call for call in facts.writes if call in facts.open_ended):
            for span in facts.writes[call]:
                reason = f"a task or a handler may use it while '{call.callee}' writes it"
                self._obstruct(self.targets(span.pointer) & self._shared, reason)

    def _open_protected(self) -> None:
        solver, protected = self._solver, 0
        for pointer in self.facts.protected:
            protected |= solver.targets(pointer)
        for bit in members(self.writable(protected) & self._obstructed & self._accessed()):
            if not isinstance(key := self._keys[bit], Symbol):
                continue
            if reason := self._lasting_obstacle(key):
                self._reasons[bit] = reason
            else:
                del self._reasons[bit]
                self.open |= bit
        self._shared |= self.open

    def _lasting_obstacle(self, variable: Symbol) -> str | None:
        """One that has nothing to do with what other code writes."""
        if variable.name in self._others.placed or SECTION.search(self.module.variables[variable.name].text):
            return "a section or the linker script gives it its place"
        bit = self.bit(variable)
        aliases = bit | (self._anywhere if bit & self._solver.escaped else 0)
        reasons = (reason for pointer, reason, _ in self.facts.unrepeatable if self._solver.targets(pointer) & aliases)
        return self._own_obstacle(variable) or next(reasons, None)

    def _own_obstacle(self, key: Hashable) -> str | None:
        if isinstance(key, Symbol):
            variable = self.module.variables[key.name]
            is_plain = _PLAIN_KEYWORDS.issuperset(variable.definition.keywords) and ", comdat" not in variable.text
            return None if is_plain else "it is thread-local or has a special linkage"
        if isinstance(key, Instruction) and key.block.function not in self.instrumented:
            return f"'{key.block.function.name}' is not hardened"
        return self._heap_obstacle if isinstance(key, Allocation) else None

    @cached_property
    def _heap_obstacle(self) -> str | None:
        """Why the runtime's functions cannot take the place, and so the addresses, of the C library's."""
        if not self._graph.is_linux or self._graph.word_bits != 64:
            return "the C library's heap has copies only on 64-bit Linux"
        functions = [self.module.functions[name] for name in HEAP_FUNCTIONS if name in self.module.functions]
        if any(each.is_definition for each in functions) or any(
            name in self._others.defined for name in HEAP_FUNCTIONS
        ):
            return "the program replaces the C library's allocator"
        solver = self._solver
        has_escaped = any(solver.bits.get(function, 0) & solver.escaped for function in functions)
        if has_escaped or any(solver.targets(other) & FOREIGN for other in self.facts.compared_with_allocators):
            return "the program shares the address of 'malloc', 'free' or their kin with code that is not hardened"
        return None

    def _may_match(self, format: Node, hazard: re.Pattern[bytes]) -> bool:
        """`CONSTANT` holds only harmless formats."""
        others = members(self._solver.targets(format) & ~(CONSTANT | NUMBER))
        texts = (constant_string(self.module, self._keys[bit]) for bit in others)
        return any(text is None or hazard.search(text) for text in texts)

    def _interruption(self) -> str | None:
        """Why any write may be abandoned half done, or be looked at then."""
        buffers = [self._solver.targets(buffer) for buffer in self.facts.jump_buffers]
        is_jumped_to = any(each & (self._solver.escaped & ~LIBRARY) for each in buffers)
        if is_jumped_to or (buffers and not self._asynchronous.isdisjoint(self.facts.jumpers)):
            return "a handler may leave by 'longjmp' while it is written"
        if not self.is_single_core and self._scrubs_asynchronously():
            return "a thread or a handler may call 'burnish_scrub' while it is written"
        return None

    def _obstruct_resized(self) -> None:
        """A call that goes to the C library's `realloc` must be given one of that library's blocks."""
        before = None
        while before != self._obstructed:
            before = self._obstructed
            for site, block in self.facts.resized:
                if reason := self._reasons.get(self.bit(site)):
                    heap = [
                        each for each in self.objects_in(self._solver.targets(block)) if isinstance(each, Allocation)
                    ]
                    self._obstruct(sum(map(self.bit, heap)), f"it is resized into a block that has none: {reason}")


def _is_named(pointer: Value) -> bool:
    """Whether it lies in a symbol or at a fixed address, and so in no other object."""
    while isinstance(pointer, Instruction) and pointer.opcode == "getelementptr":
        pointer = pointer.operands[0]
    return isinstance(pointer, Constant) and pointer is not NULL
