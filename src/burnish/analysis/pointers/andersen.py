"""Andersen's inclusion-based points-to analysis, with fields, contexts and an on-the-fly call graph."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from burnish.analysis.pointers.constraint_generation import addresses_in
from burnish.analysis.pointers.constraint_graph import (
    ONLY_UNKNOWN,
    UNKNOWN,
    ConstraintGraph,
    Exhausted,
    Locations,
    SolverLimits,
    object_in,
)
from burnish.analysis.pointers.contexts import AbstractObject, ContextPlan, Instance, plan_contexts
from burnish.analysis.pointers.library import computed_outputs, each_byte, is_known, moves_no_pointer
from burnish.analysis.pointers.objects import ESCAPED, LIBRARY, AllocationSite, ObjectKind
from burnish.analysis.pointers.program import WholeProgram
from burnish.analysis.pointers.statements import (
    AccessedBytes,
    AddressOf,
    Barrier,
    CallConstraint,
    Constraints,
    Definition,
    Effect,
    EscapeConstraint,
    Expose,
    IntToPointer,
    Load,
    Mix,
    Resize,
    Shift,
    Store,
    TypeHint,
    bindings,
)
from burnish.analysis.pointers.strided_intervals import ANYWHERE, START, STAY, UNBOUNDED, Move, StridedInterval, exactly
from burnish.analysis.pointers.type_punning import PartAccess, Pool, TypePunning
from burnish.ir.model import Function
from burnish.ir.module import Variable
from burnish.ir.types import StructType
from burnish.ir.values import Aggregate, Constant
from burnish.profile.sites import OUTSIDE
from burnish.semantics.libcall_types import Allocates, State
from burnish.semantics.libcalls import LIBRARY_FUNCTIONS, fits

#: Sets are first given room. If that takes too long, the analysis starts again and lets them saturate early.
_GENEROUS = SolverLimits(widest_set=512, work=1_000_000)
_FRUGAL = SolverLimits(widest_set=48)
#: Of the longer tables in initialisers, entries are not told apart.
_LONGEST_EXACT_TABLE = 16


@dataclass(frozen=True)
class InitialValue:
    region: StridedInterval
    size: int
    tag: TypeHint
    #: Holds the one location that is stored there.
    node: int


class Andersen:
    def __init__(
        self, program: WholeProgram, bodies: Mapping[Function, Constraints], plan: ContextPlan, limits: SolverLimits
    ) -> None:
        self.program = program
        self.memory = ConstraintGraph(limits, self._escaped)
        self.instances: list[Instance] = []
        self.shared: dict[Function, Instance] = {}
        self.globals: dict[AllocationSite, AbstractObject] = {ESCAPED: self.memory.outside}
        self.initial: dict[AbstractObject, list[InitialValue]] = {}
        #: For an indirect call that may reach an allocator of the C library, the node of the block that it gives.
        self.allocations: dict[tuple[Instance, CallConstraint], int] = {}
        self._bodies, self._plan = bodies, plan
        self._size = 0
        self._new_instances: list[Instance] = []
        self._new_globals: list[AbstractObject] = []
        self._is_open = False
        self._unknown_calls: list[tuple[Instance, CallConstraint]] = []
        self._escaped_allocators: list[Function] = []
        #: The bytes that functions of the C library access when they are called through a pointer.
        self._read_by_library: list[tuple[Instance, AccessedBytes]] = []
        self._written_by_library: list[tuple[Instance, AccessedBytes]] = []
        #: All that a pointer made from a number may be, and the part of it that the program evidently takes apart.
        self.exposed, self.cast_away = Pool(self.memory), Pool(self.memory)
        #: For each load that may read a pointer from numbers, the node of what that can be.
        self.assembled: dict[int, int] = {}
        self.library = self._holding(self.object(LIBRARY), ANYWHERE)
        self.memory.connect(self.library, self.memory.writer(self.object(LIBRARY), ANYWHERE, UNBOUNDED))
        self.initial[self.object(LIBRARY)] = [InitialValue(ANYWHERE, UNBOUNDED, TypeHint(), self.library)]
        self.exposed.add(self.library)
        self._solve()

    def object(self, origin: AllocationSite, instance: Instance | None = None) -> AbstractObject:
        if instance is not None and origin.storage in (ObjectKind.STACK, ObjectKind.HEAP):
            return object_in(instance, origin)
        if origin not in self.globals:
            self.globals[origin] = AbstractObject(origin, None)
            self._new_globals.append(self.globals[origin])
        return self.globals[origin]

    def _holding(self, target: AbstractObject, region: StridedInterval) -> int:
        node = self.memory.new_nodes()
        self.memory.add(node, {self.memory.location(target, region)})
        return node

    def _solve(self) -> None:
        main = self.program.main
        if main is None:
            self._open_program()
        else:
            instance = self._shared_instance(main)
            for parameter in filter(None, instance.body.parameters):
                self.memory.connect(self.library, instance.base + parameter)
        self._escape_implicitly_used()
        self._settle()
        while self._follow_puns():
            self._settle()

    def _follow_puns(self) -> bool:
        """False if that changed nothing."""
        memory = self.memory
        initial = {
            target: {PartAccess(each.region, each.size) for each in values} for target, values in self.initial.items()
        }
        self.puns = TypePunning(memory, self.instances, initial, self._read_by_library, self._written_by_library)
        for node, is_ordinary in sorted(set(self.puns.taken_apart())):
            self.exposed.add(node)
            if is_ordinary:
                self.cast_away.add(node)
        for node, is_ordinary in self.puns.put_together:
            self.assembled[node] = (self.cast_away if is_ordinary else self.exposed).node()
            memory.connect(self.assembled[node], node)
        if memory.escaped:
            # Unknown code may put the numbers together, and may have made numbers of the addresses that it has.
            self.exposed.admit_unknown()
            memory.connect(self.cast_away.node(), memory.sink)
        return memory.propagate()

    def _settle(self) -> None:
        while self._new_instances or self._new_globals or self.memory.propagate():
            while self._new_instances:
                self._wire(self._new_instances.pop())
            while self._new_globals:
                self._initialise(self._new_globals.pop())

    def _escape_implicitly_used(self) -> None:
        """Constructors, what is marked `used` or has a section, and the program's own allocator."""
        variables = (each for module in self.program.modules for each in module.variables.values())
        tables = (each for each in variables if each.name.startswith("llvm.") or ', section "' in each.text)
        placed = (each for each in self._bodies if 'section "' in each.suffix)
        replacements = (item for item in self.program.public if _manages_heap(item.name))
        for item in (*tables, *placed, *replacements):
            self.memory.escape(self.object(self.program.origin(item)))

    def _open_program(self) -> None:
        if not self._is_open:
            self._is_open = True
            self.memory.escape(self.object(LIBRARY))
            for item in self.program.public:
                if item is not self.program.main:
                    self.memory.escape(self.object(self.program.symbol_origin(item.module, item.symbol)))

    def _initialise(self, target: AbstractObject) -> None:
        variable = target.origin.variable
        if variable is None:
            return
        if _is_opaque(target.origin):
            self.memory.escape(target)
            self._open_program()
        if "@" in variable.text and (initialiser := variable.definition.initializer) is not None:
            for value in self._initial_values(variable, initialiser, exactly(0), TypeHint()):
                self.initial.setdefault(target, []).append(value)
                self.memory.connect(value.node, self.memory.writer(target, value.region, value.size))

    def _initial_values(
        self, variable: Variable, value: Constant, region: StridedInterval, tag: TypeHint
    ) -> Iterator[InitialValue]:
        if not isinstance(value, Aggregate):
            for origin, move in addresses_in(value, variable.module, self.program):
                node = self._holding(self.object(origin), START.moved(move))
                yield InitialValue(region, variable.module.layout.store_size(value.type), tag, node)
            return
        is_struct = isinstance(value.type, StructType)
        for index, member in enumerate(value.members):
            move = Move(variable.module.layout.member_offset(value.type, index))
            if not is_struct and len(value.members) > _LONGEST_EXACT_TABLE:
                stride = variable.module.layout.size(member.type)
                move = Move(0, stride, stride * (len(value.members) - 1))
            inner = TypeHint((value.type, index)) if is_struct else tag
            yield from self._initial_values(variable, member, region.moved(move), inner)

    def _escaped(self, target: AbstractObject) -> None:
        function = target.origin.function
        if target.origin.storage is not ObjectKind.FUNCTION or function is None:
            return
        if function in self._bodies:
            instance = self._shared_instance(function)
            instance.is_called_back = instance.has_escaped = True
            for parameter in filter(None, [*instance.body.parameters, instance.body.extra]):
                self.memory.add(instance.base + parameter, ONLY_UNKNOWN)
                self.memory.escape(self.object(LIBRARY))  # Even a constructor is given `argv`.
            self.memory.connect(instance.base + instance.body.result, self.memory.sink)
        elif _allocation(function):
            self._escaped_allocators.append(function)
            for instance, call in self._unknown_calls:
                self._allocate(instance, call, function)
        elif not is_known(function.name):
            self._open_program()

    def _instance(self, function: Function, context: tuple[Instance, CallConstraint] | None) -> Instance:
        body = self._bodies[function]
        instance = Instance(body, self.memory.new_nodes(body.node_count), context)
        self.instances.append(instance)
        self._new_instances.append(instance)
        self._size += body.size
        return instance

    def _shared_instance(self, function: Function) -> Instance:
        if function not in self.shared:
            self.shared[function] = self._instance(function, None)
        return self.shared[function]

    def _wire(self, instance: Instance) -> None:
        for definition in instance.body.definitions.values():
            self._define(instance, definition)
        for effect in instance.body.effects:
            self._perform(instance, effect)

    def _define(self, instance: Instance, definition: Definition) -> None:
        memory, base = self.memory, instance.base
        node = base + definition.node
        match definition:
            case Load():
                memory.listen(base + definition.place.node, partial(self._load, node, definition.place))
            case AddressOf():
                start = memory.location(self.object(definition.origin, instance), START)
                memory.add(node, {start} if definition.move is STAY else memory.moved([start], definition.move))
            case Mix():
                for source, _ in definition.sources:
                    memory.connect(base + source, node)
            case Shift():
                memory.listen(base + definition.source, partial(self._shift, node, definition.move))
            case Resize():
                self._resizing(node, base + definition.source, self.object(definition.origin, instance))
            case IntToPointer():
                memory.connect(self.exposed.node(), node)

    def _perform(self, instance: Instance, effect: Effect) -> None:
        memory, base = self.memory, instance.base
        match effect:
            case Store() if effect.value:
                memory.listen(base + effect.place.node, partial(self._store, base + effect.value, effect.place))
            case CallConstraint() if effect.callee is not None:
                self._link(instance, effect, effect.callee)
            case CallConstraint():
                memory.listen(base + effect.pointer, partial(self._call_through, instance, effect))
            case EscapeConstraint():
                memory.connect(base + effect.source, memory.sink)
                memory.escape(self.object(LIBRARY))
            case Expose():
                self.exposed.add(base + effect.source)
                if effect.is_cast:
                    self.cast_away.add(base + effect.source)
            case Barrier() if effect.opens_program:
                self._open_program()

    def _shift(self, node: int, move: Move, locations: Locations) -> None:
        self.memory.add(node, self.memory.moved(locations, move))

    def _load(self, node: int, place: AccessedBytes, locations: Locations) -> None:
        memory = self.memory
        for target, region in memory.accessed(locations, place.move):
            memory.connect(memory.reader(target, region, place.size), node)

    def _store(self, value: int, place: AccessedBytes, locations: Locations) -> None:
        memory = self.memory
        for target, region in memory.accessed(locations, place.move):
            if target.origin.is_writable:
                memory.connect(value, memory.writer(target, region, place.size))

    def _resizing(self, node: int, source: int, fresh: AbstractObject) -> None:
        """A block that the program did not allocate becomes its own, with all that it holds."""
        memory = self.memory

        def resize(locations: Locations) -> None:
            storages = {location: memory.objects[location].origin.storage for location in locations}
            kept = (location for location in locations if storages[location] is ObjectKind.HEAP or location == UNKNOWN)
            memory.add(node, set(kept))
            if ObjectKind.OUTSIDE in storages.values():
                memory.escape(fresh)

        memory.add(node, {memory.location(fresh, START)})
        memory.listen(source, resize)

    def _call_through(self, instance: Instance, call: CallConstraint, locations: Locations) -> None:
        for location in locations:
            origin = self.memory.objects[location].origin
            function = origin.function if origin.storage is ObjectKind.FUNCTION else None
            if function is None:
                if origin.storage is ObjectKind.OUTSIDE or _is_opaque(origin):
                    self._call_unknown(instance, call)
            elif function in self._bodies:
                if len(function.arguments) <= len(call.arguments):
                    self._link(instance, call, function)
            else:
                self._call_declared(instance, call, function)

    def _call_declared(self, instance: Instance, call: CallConstraint, function: Function) -> None:
        row = LIBRARY_FUNCTIONS.get(function.name)
        if row is None or (self.program.has_own_allocator and State.HEAP in row.writes):
            self._call_unknown(instance, call)
            self._open_program()
        elif _allocation(function) or moves_no_pointer(row):
            read = [index for index, pointer in row.pointers() if pointer.is_read and not pointer.is_handle]
            places = [(instance, each_byte(node)) for node in call.arguments]
            self._read_by_library += [place for at, place in enumerate(places) if at in read]
            self._written_by_library += [place for at, place in enumerate(places) if at in computed_outputs(row)]
            if row.allocation:
                self._allocate(instance, call, function)
                self._written_by_library += [(instance, each_byte(call.result))] if row.copies else []
            elif call.result:
                self.memory.connect(self.library, instance.base + call.result)
        else:
            self._call_unknown(instance, call)

    def _allocate(self, instance: Instance, call: CallConstraint, function: Function) -> None:
        allocator = _allocation(function)
        if call.result and allocator and fits(LIBRARY_FUNCTIONS[function.name], call.instruction):
            if (instance, call) not in self.allocations:
                self.allocations[instance, call] = self.memory.new_nodes()
            node = self.allocations[instance, call]
            fresh = self.object(instance.body.procedure.heap_origin(call.instruction), instance)
            self.memory.add(node, {self.memory.location(fresh, START)})
            self.memory.connect(node, instance.base + call.result)
            if allocator.resizes is not None:
                self._resizing(instance.base + call.result, instance.base + call.arguments[allocator.resizes], fresh)

    def _call_unknown(self, instance: Instance, call: CallConstraint) -> None:
        """The functions that have escaped need no edges: they take and give `UNKNOWN` anyway."""
        if call not in instance.unknown_calls:
            instance.unknown_calls.add(call)
            self._unknown_calls.append((instance, call))
            self.memory.escape(self.object(LIBRARY))
            for argument in call.arguments:
                self.memory.connect(instance.base + argument, self.memory.sink)
            if call.result:
                self.memory.add(instance.base + call.result, ONLY_UNKNOWN)
            for allocator in self._escaped_allocators:
                self._allocate(instance, call, allocator)

    def _link(self, caller: Instance, call: CallConstraint, function: Function) -> None:
        callees = caller.callees.setdefault(call, {})
        if function in callees:
            return
        if self._deserves_context(caller, call, function):
            callee = callees[function] = self._instance(function, (caller, call))
        else:
            callee = callees[function] = self._shared_instance(function)
        callee.callers.append((caller, call))
        callee.is_called_back |= call.is_callback
        for argument, parameter in bindings(call, callee.body):
            self.memory.connect(caller.base + argument, callee.base + parameter)
        if call.result:
            self.memory.connect(callee.base + callee.body.result, caller.base + call.result)

    def _deserves_context(self, caller: Instance, call: CallConstraint, function: Function) -> bool:
        if function not in self._plan.costs or call.is_callback or caller.is_within(function):
            return False
        return call.callee is not None or self._size + self._plan.costs[function] <= self._plan.budget


def _is_opaque(origin: AllocationSite) -> bool:
    """A global that is defined elsewhere, or is an alias or an ifunc that we do not see through."""
    return origin.variable is not None and (origin.key == OUTSIDE or origin.size is None)


def _allocation(function: Function) -> Allocates | None:
    """Of a function of the C library that returns a new block."""
    row = LIBRARY_FUNCTIONS.get(function.name)
    return row.allocation if row and row.allocation and row.allocation.stored_at is None else None


def _manages_heap(name: str) -> bool:
    row = LIBRARY_FUNCTIONS.get(name)
    return row is not None and (row.allocation or row.deallocation) is not None


def solve_inclusion(program: WholeProgram, bodies: Mapping[Function, Constraints]) -> Andersen:
    plan = plan_contexts(bodies, is_library=program.main is None)
    try:
        return Andersen(program, bodies, plan, _GENEROUS)
    except Exhausted:
        return Andersen(program, bodies, plan, _FRUGAL)
