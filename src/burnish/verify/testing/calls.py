"""What the C library and external code do when one side of a trial calls them, and what they see."""

from collections import Counter
from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import NamedTuple

from burnish.errors import Unsupported
from burnish.ir.model import Function, Instruction
from burnish.ir.types import I32, PTR, VOID, IntType, PointerType
from burnish.ir.values import InlineAsm, zero
from burnish.semantics.effects import (
    argument_attributes,
    call_attributes,
    call_permissions,
    errno_locator,
    memory_permissions,
)
from burnish.semantics.interpreter.data import (
    NULL,
    Allocation,
    Datum,
    Indeterminate,
    Storage,
    poison,
)
from burnish.semantics.interpreter.exceptions import Exit, Undefined, note
from burnish.semantics.interpreter.replay.permissions import FORBIDDING
from burnish.semantics.interpreter.replay.shadow import Marked, marked
from burnish.semantics.interpreter.replay.stepper import Activation, must_return
from burnish.semantics.libcalls import LIBRARY_FUNCTIONS
from burnish.semantics.operations import intrinsic_name
from burnish.semantics.scenario import CallOutcome, Data, ObservedCall, Pointer, Visit
from burnish.semantics.system_library import is_in_c_library
from burnish.semantics.table import lane_types
from burnish.semantics.value_attributes import result_value_attributes
from burnish.verify.testing.execution import BYTES_PER_STEP, CheckedRun
from burnish.verify.testing.inputs import ERRNO, CallEffects, TrialInputs
from burnish.verify.testing.library import (
    COMPARISONS,
    EXACT_LIBRARY,
    FAILING_FUNCTIONS,
    INTEGER_CONVERSIONS,
    JUMPS,
    LIBRARY_OF_C,
    OUTPUT_FUNCTIONS,
    SETJMPS,
    can_fail,
    load_models,
    message,
    printed,
    require_in_range,
)
from burnish.verify.testing.screening import is_library_function

_WORD = 8
#: In bytes. No `jmp_buf` of the usual systems is larger.
_JUMP_BUFFER = 1024


class TrialEvent(NamedTuple):
    """An external call with side effects, or a volatile access."""

    seen: ObservedCall
    #: The pointer that is called.
    callee: Data
    #: The keys of the objects that the callee may read, and whether it may follow the pointers in them.
    readable: list[int]
    reads_deeply: bool
    #: The keys of the side's own blocks that are dead.
    dead: frozenset[int]


class TrialRun(CheckedRun):
    def __init__(self, function: Function, inputs: TrialInputs, fuel: int, is_source: bool, tape: int = 0) -> None:
        super().__init__(function, inputs, fuel, is_source, tape)
        self.events: list[TrialEvent] = []
        self.outcomes: dict[Visit, CallOutcome] = {}
        #: The calls of `memcmp` and its kin whose results the C library chose.
        self.orderings: list[tuple[str, int]] = []
        #: For each callee, what its calls allow it: to be an event, and to read and write through some arguments.
        self.permitted: dict[Data, set[tuple[bool, Hashable]]] = {}
        #: In C, all that is printed.
        self.output = bytearray()
        #: In C, the calls of the system, which all fail.
        self.failures: list[Instruction] = []
        self._may_jump_back = False
        self._va_lists = set[Allocation]()
        self._modelled = EXACT_LIBRARY | LIBRARY_OF_C if inputs.from_c else EXACT_LIBRARY
        self._captured: list[int] = []
        self._calls = Counter[str | None]()
        if inputs.from_c and errno_locator(function.module) in function.module.functions:
            self.machine.errno = self.machine.shared_symbol(ERRNO)

    def _volatile(self, visit: Visit, inputs: Sequence[Marked]) -> Marked:
        value = super()._volatile(visit, inputs)
        self.events.append(TrialEvent(self._events[-1], (), [], False, frozenset()))
        return value

    def _is_external_call(self, frame: Activation, visit: Visit) -> bool:
        call = visit.instruction
        if "tail" in call.flags:
            self._check_tail_call(frame, call)
        if name := intrinsic_name(call):
            if name in ("va_start", "va_copy"):
                self._start_va_list(frame, visit)
            return name == "sideeffect"
        if isinstance(call.operands[0], InlineAsm):
            raise Unsupported("inline assembly")
        target = self._operand(frame, visit, 0).datum
        callee = target[0].maker if type(target) is tuple else None
        if not isinstance(callee, Function):
            return True
        assert call.site is not None
        if (callee.signature, callee.convention) != (call.site.signature, call.site.convention):
            raise Unsupported("a call that does not fit its callee")
        if call.callee != callee.name and not callee.is_definition and self._has_promises(callee):
            raise Unsupported("the attributes of a function that is called through a pointer")
        if callee.name == errno_locator(callee.module):
            self._machine.errno = self._machine.shared_symbol(ERRNO)
            return False
        is_own = callee.is_definition and "available_externally" not in callee.keywords
        if call.callee in SETJMPS and not callee.is_definition:
            return False
        if callee.name in JUMPS and self._may_jump_back:
            raise Unsupported("a jump back into the run")
        is_known = is_own or callee.name in self._modelled or (self._from_c and callee.name in JUMPS)
        # What the rest of the C library returns and writes is not free, as it is for another file's functions.
        is_of_system = self._from_c and "noreturn" not in callee.attributes
        if not is_known and (is_library_function(callee) or (is_of_system and is_in_c_library(callee.name))):
            raise Unsupported(f"what the library function @{callee.name} does")
        if callee.is_definition:
            return callee.is_interposable
        if callee.name in self._modelled and not _fits_library(call):
            raise Unsupported(f"another @{callee.name} than the library's")
        if callee.name in LIBRARY_OF_C and self._from_c:
            load_models()
        return callee.name not in self._modelled

    def _start_va_list(self, frame: Activation, visit: Visit) -> None:
        place = self._operand(frame, visit, 1).datum
        if not self._from_c or type(place) is not tuple or frame.extras is None:
            raise Unsupported("the variable arguments of the caller")
        self._va_lists.add(place[0])

    def _has_promises(self, callee: Function) -> bool:
        """That a call through a pointer would not show. In C, the heap's functions are run as they are."""
        is_heap = callee.name in ("malloc", "realloc", "free")
        promises = [each for each in callee.attributes if not self._from_c or not each.startswith('"')]
        return callee.name in LIBRARY_OF_C or (bool(promises) and not (self._from_c and is_heap))

    def _check_tail_call(self, frame: Activation, call: Instruction) -> None:
        for datum in (frame.values[each].datum for each in call.arguments if each in frame.values):
            if type(datum) is tuple and datum[0] in self._machine.stack[frame.height :]:
                raise Unsupported("a tail call that is given a local block")

    def _known_call(self, frame: Activation, visit: Visit, inputs: list[Marked]) -> Marked:
        call = visit.instruction
        if call.callee in SETJMPS:
            return self._set_jump(call, inputs[0].datum)
        if call.callee in self._modelled and any(type(each.datum) is Indeterminate or each.others for each in inputs):
            raise Unsupported("undef or poison that is given to the C library")
        is_declared = (
            call.callee in self._modelled and not call.block.function.module.functions[call.callee].is_definition
        )
        is_copy = is_declared and call.callee in ("strcpy", "stpcpy", "strncpy")
        if is_copy and self._is_source and inputs[0].datum == inputs[1].datum:
            raise Unsupported("a string that is copied onto itself")
        data = [each.datum for each in inputs[: len(call.arguments)]]
        if is_declared and call.callee in OUTPUT_FUNCTIONS:
            text, result = printed(self._library, call.callee, call, data)
            self.output += text
            return Marked(result)
        if is_declared and call.callee == "strerror":
            return Marked(self._machine.memory.holding("a string from strerror", message(data[0])))
        if is_declared and call.callee in FAILING_FUNCTIONS:
            return self._fail(call, data)
        if is_declared and (call.callee in INTEGER_CONVERSIONS or call.callee in ("strtod", "atof")):
            require_in_range(self._library, call, data)
        try:
            value = super()._known_call(frame, visit, inputs)
        except Undefined as fault:
            if not fault.cause.startswith(("memcmp reads a", "bcmp reads a")):
                raise
            if self._from_c or not self._is_source:
                raise Unsupported("a comparison of undef or poison, which LLVM takes to give the same") from None
            for pointer in inputs[:2]:
                self._machine.memory.locate(pointer.datum, inputs[2].datum)
            return Marked(poison(note("it compares undef or poison")))
        if call.callee in COMPARISONS and type(value.datum) is int and value.datum:
            bits = self._machine.layout.bits(call.type)
            is_less = value.datum >> bits - 1
            if not (self._from_c and _is_tested_for_its_sign(call)):
                self.orderings.append((call.callee, is_less))
            return Marked(self._world.orders[not is_less] % (1 << bits))
        if call.callee == "calloc" and value.datum is not NULL:
            self._machine.memory.locate(value.datum, value.datum[0].size, writes=True)
        return value

    def _set_jump(self, call: Instruction, buffer: Datum) -> Marked:
        """External code is free never to jump back. Nothing else may lie where the buffer of a caller's does."""
        is_library = self._from_c and not call.block.function.module.functions[call.callee or ""].is_definition
        key = self._machine.memory.keys.get(buffer[0], 0) if type(buffer) is tuple else 0
        if not is_library or not key or (key > 0 and key not in self._world.unshared):
            raise Unsupported("`setjmp` on a buffer that may be shared")
        if key > 0:
            self._machine.need(buffer[0], buffer[1] + _JUMP_BUFFER)
        self._may_jump_back = True
        return Marked(0)

    def _fail(self, call: Instruction, data: Sequence[Datum]) -> Marked:
        machine, name = self._machine, call.callee or ""
        if NULL in data or not (call.type is PTR or isinstance(call.type, IntType)) or not can_fail(name, data):
            raise Unsupported("a call that need not fail, or that the system need not survive")
        self.failures.append(call)
        result, error = FAILING_FUNCTIONS[name]
        if machine.errno is not None and error:
            machine.typed.store(I32, error, (machine.errno, 0))
        return Marked(NULL if call.type is PTR else result % (1 << machine.layout.bits(call.type)))

    def _may(self, call: Instruction, verb: str, place: str) -> bool:
        """External code keeps its own attributes, and those of every function that is under way."""
        assert call.site is not None
        if "write" in verb and "speculatable" in call_attributes(call):
            return False
        callee = call.block.function.module.functions.get(call.callee or "")
        limits = [call.site.function, *([callee.attributes] if callee else [])]
        if place != "argmem":
            limits += [each.function.attributes for each in self._permissions]
        return all(verb in memory_permissions(each.get("memory"))[place] for each in limits)

    def _passed(self, call: Instruction, inputs: list[Marked], writes: bool) -> list[int]:
        """The indices of the arguments through which the callee may read, or write."""
        forbidding = {*FORBIDDING[writes], "byval" if writes else "initializes"}
        return [
            index
            for index, each in enumerate(inputs[: len(call.arguments)])
            if type(each.datum) is tuple and each.datum[0] in self._machine.memory.keys
            if forbidding.isdisjoint(argument_attributes(call, index))
            if self._may(call, "write" if writes else "read", "argmem")
        ]

    def _external_effects(self, frame: Activation, visit: Visit, inputs: list[Marked]) -> Marked:
        call, machine = visit.instruction, self._machine
        callee = machine.give_out(self._operand(frame, visit, 0).datum)
        readable = [inputs[index].datum for index in self._passed(call, inputs, writes=False)]
        if any(block in self._va_lists for block, _ in readable):
            raise Unsupported("a va_list that is given to external code")
        for index, each in enumerate(inputs):
            if self._is_source and "initializes" in argument_attributes(call, index):
                raise Unsupported("a callee that must write through its argument")
            if each.marks and {"captures", "byval"}.isdisjoint(argument_attributes(call, index)):
                self._check_capture(each)
        is_event = self._may(call, "readwrite", "inaccessiblemem") or "noreturn" in call_attributes(call)
        routes = tuple(tuple(self._passed(call, inputs, writes)) for writes in (False, True))
        self.permitted.setdefault(callee, set()).add((is_event, routes))
        cause = call.type, len(self.events) if is_event else (callee, *self._observed_by(call, inputs))
        if is_event:
            self._record_event(visit, inputs, callee, [machine.memory.keys[each[0]] for each in readable])
        if cause not in self._world.effects:
            self._world.effects[cause] = self._choose_effects(call, inputs, is_event)
        self._calls[call.callee] += 1
        return self._apply(visit, inputs, self._world.effects[cause])

    def _observed_by(self, call: Instruction, inputs: list[Marked]) -> list[Hashable]:
        """A call that is no event is taken for a function of its numbers and of the first byte behind each pointer."""
        machine, readable = self._machine, self._passed(call, inputs, writes=False)
        observed: list[Hashable] = []
        for index, each in enumerate(inputs):
            if type(each.datum) is tuple and index not in readable:
                observed.append(each.datum == NULL)
            elif type(each.datum) is tuple and machine.memory.is_dereferenceable(each.datum, 1):
                self._inputs = [each]
                observed.append(machine.byte(*machine.memory.locate(each.datum, 1)))
            else:
                observed += machine.give_out(each.datum)
        if not all(isinstance(each, int) for each in observed):
            raise Unsupported("a call that reads an address, undef or poison")
        return observed

    def _record_event(self, visit: Visit, inputs: list[Marked], callee: Data, readable: list[int]) -> None:
        call, machine = visit.instruction, self._machine
        operands = tuple(machine.give_out(each.datum) for each in inputs[: len(call.arguments)])
        self._events.append(ObservedCall(visit, operands, machine.written()))
        self.fuel -= len(self._events[-1].written) // BYTES_PER_STEP
        if reads_deeply := self._may(call, "read", "other"):
            readable += [*self._captured, *(key for key, each in self._world.objects.items() if not each.is_private)]
        dead = frozenset(key for block, key in machine.memory.keys.items() if not block.is_live)
        self.events.append(TrialEvent(self._events[-1], callee, readable, reads_deeply, dead))
        for index, operand in enumerate(operands):
            if {"captures", "byval", "noalias"}.isdisjoint(argument_attributes(call, index)):
                self._captured += [lane.region for lane in operand if isinstance(lane, Pointer) and lane.region]

    def _choose_effects(self, call: Instruction, inputs: list[Marked], is_event: bool) -> CallEffects:
        """What a solver proposes, or else random effects, cut down to what real code can do."""
        world, memory, attributes = self._world, self._machine.memory, call_attributes(call)
        assert call.site is not None
        declared = call.block.function.module.functions.get(call.callee or "")
        is_fresh = "noalias" in call.site.result or (declared is not None and "noalias" in declared.result_attributes)
        may_stop = is_event and all("willreturn" not in each.function.attributes for each in self._permissions)
        if "noreturn" in attributes and not may_stop:
            raise Unsupported("a call that can neither return nor stop")
        if is_fresh and not is_event:
            raise Unsupported("an allocator without side effects")
        proposals = world.proposals.get((self._is_source, call.callee), [])[self._calls[call.callee] :]
        effects = proposals[0] if proposals else self._random_effects(call, inputs, is_fresh)
        if "noreturn" in attributes or (not effects.returns and may_stop and "willreturn" not in attributes):
            return CallEffects(returns=False)
        if len(effects.result) != (0 if call.type is VOID else len(lane_types(call.type))):
            effects = self._random_effects(call, inputs, is_fresh)
        for lane in effects.result:
            if isinstance(lane, Pointer) and lane.region and is_fresh:
                if not world.objects[lane.region].is_private:
                    raise Unsupported("a `noalias` result that other pointers reach")
                world.objects[lane.region].is_writable = True
        returned = None
        for index, argument in enumerate(call.arguments):
            marks = argument_attributes(call, index)
            may_return = argument.type is call.type and {"captures", "byval"}.isdisjoint(marks) and not is_fresh
            if "returned" in marks or (may_return and index == effects.returned):
                returned = index

        def may_write(block: Allocation, offset: int, data: Data) -> bool:
            return self._is_source and block.is_writable and memory.is_dereferenceable((block, offset), len(data))

        pointers = {index: inputs[index].datum for index in self._passed(call, inputs, writes=True)}
        through_arguments = tuple(
            (index, offset, data)
            for index, offset, data in effects.argument_writes
            if index in pointers and may_write(pointers[index][0], pointers[index][1] + offset, data)
        )
        elsewhere = tuple(
            (key, offset, data)
            for key, offset, data in (effects.other_writes if is_event and self._may(call, "write", "other") else ())
            if not world.objects[key].is_private and may_write(self._machine.block(key), offset, data)
        )
        frees = tuple(key for key in effects.frees if is_event and self._may_free(call, key))
        return CallEffects(effects.result, returned, through_arguments, elsewhere, frees=frees)

    def _may_free(self, call: Instruction, key: int) -> bool:
        """External code may know of any object on the heap that the function does not have to itself."""
        found, functions = self._world.objects[key], [each.function for each in self._permissions]
        promises = [call_attributes(call), *(each.attributes for each in functions)]
        promises += [argument_attributes(call, index) for index in range(len(call.arguments))]
        promises += [parameter.attributes for function in functions for parameter in function.arguments]
        is_shared = self._is_source and not found.symbol and not found.is_private and self._machine.block(key).is_live
        is_kept = any("nofree" in each for each in promises) or self._stays_dereferenceable(key)
        return is_shared and self._may(call, "write", "other") and not is_kept

    def _stays_dereferenceable(self, key: int) -> bool:
        """In IR, a `dereferenceable` parameter may be loaded from at any point of the function."""
        pairs = zip(self._function.arguments, self._world.arguments, strict=True)
        promised = (data[0] for each, data in pairs if any("dereferenceable" in name for name in each.attributes))
        return not self._from_c and any(isinstance(each, Pointer) and each.region == key for each in promised)

    def _random_effects(self, call: Instruction, inputs: list[Marked], is_fresh: bool) -> CallEffects:
        world, random = self._world, self._world.random
        returns = random.random() >= 0.1
        result = () if call.type is VOID else world.value(call.type, result_value_attributes(call), is_fresh)
        echoes = isinstance(call.type, PointerType) and call.arguments and random.random() < 0.3
        returned = random.randrange(len(call.arguments)) if echoes else None
        # One byte written into undef would leave a number that is partly undef, which LLVM's passes do not expect.
        written = tuple(
            (index, 0, self._random_bytes(*inputs[index].datum))
            for index in self._passed(call, inputs, writes=True)
            if random.random() < 0.5 and not (world.specials and self._is_outside(inputs[index].datum))
        )
        writes_elsewhere = self._accessed and not world.specials and random.random() < 0.5
        others = ((*random.choice(self._accessed[-8:]), (world.integer(8),)),) if writes_elsewhere else ()
        return CallEffects(result, returned, written, others, returns)

    def _random_bytes(self, block: Allocation, offset: int) -> Data:
        """A callee fills a small local whole, as it would a variable for its result."""
        size = max(1, min(block.size - offset, _WORD)) if block in self._machine.allocated else 1
        return tuple(self._world.integer(8 * size).to_bytes(size, self._machine.memory.order))

    def _apply(self, visit: Visit, inputs: list[Marked], effects: CallEffects) -> Marked:
        call, machine = visit.instruction, self._machine
        writes: dict[tuple[int, int], Datum] = {}
        result = effects.result
        self.outcomes[visit] = CallOutcome(result, writes, effects.frees, effects.returns)
        if not effects.returns:
            if must_return(call_attributes(call)):
                raise Undefined("a willreturn function does not return")
            raise Exit(0)
        allowed = self._passed(call, inputs, writes=True) if effects.argument_writes else []
        places = [(inputs[index], skip, data) for index, skip, data in effects.argument_writes if index in allowed]
        places += [(Marked((machine.block(key), 0)), skip, data) for key, skip, data in effects.other_writes]
        for pointer, skip, data in places:
            self._inputs = [pointer]
            block, start = machine.memory.locate((pointer.datum[0], pointer.datum[1] + skip), len(data), writes=True)
            for offset, byte in enumerate(data, start):
                machine.put_byte(block, offset, byte)
                self._byte_marks.clear(block, offset)
                writes[machine.memory.keys[block], offset] = byte
        self._inputs = ()
        for block in map(machine.block, effects.frees):
            if not block.is_live or block.storage is not Storage.HEAP:
                raise Unsupported("a call that frees what is not on the heap")
            machine.free(block, call)
        if call.type is VOID:
            return Marked(None)
        if effects.returned is not None and effects.returned < len(inputs):
            value = inputs[effects.returned]
            self.outcomes[visit] = CallOutcome(machine.give_out(value.datum), writes, effects.frees)
            return value
        return marked(machine.take_in(result, call.type))


@lru_cache(maxsize=256)
def _is_tested_for_its_sign(call: Instruction) -> bool:
    """Whether its result is only compared with zero, so that its magnitude cannot matter."""
    users = call.block.function.users().get(call, ())
    return call.callee != "bcmp" and all(each.opcode == "icmp" and zero(call.type) in each.operands for each in users)


def _fits_library(call: Instruction) -> bool:
    """Its model checks no promise, so the call must be allowed what the function does."""
    attributes, row = call_attributes(call), LIBRARY_FUNCTIONS.get(call.callee or "")
    pointers = [each for _, each in row.pointers()] if row else []
    needed = {"read" for each in pointers if each.is_read} | {"write" for each in pointers if each.is_written}
    is_allowed = all(verb in call_permissions(call)["argmem"] for verb in needed)
    return is_allowed and "nobuiltin" not in attributes and attributes.get("memory") != "none"
