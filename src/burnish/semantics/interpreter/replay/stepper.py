"""Interprets one call of one function as a Scenario directs, and gives its Behaviour.

Nothing is compiled: the functions are small and run once.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial

from burnish.errors import Unsupported
from burnish.ir.alias_scopes import declared_scopes, has_scopes, scopes_of
from burnish.ir.model import FAST_MATH, Block, Function, Instruction
from burnish.ir.module import Module
from burnish.ir.tbaa import Tag, Tags
from burnish.ir.types import VOID, Type
from burnish.ir.values import Constant, ConstInt, InlineAsm, Value
from burnish.semantics.effects import argument_attributes, call_attributes, errno_locator
from burnish.semantics.interpreter.attribute_checks import apply_fast_math, value_checker
from burnish.semantics.interpreter.data import ANYWHERE, Allocation, Datum, Origin, from_lanes, is_poison, lanes_of
from burnish.semantics.interpreter.exceptions import Exit, OutOfFuel, Undefined, require_defined
from burnish.semantics.interpreter.instructions import meaning
from burnish.semantics.interpreter.libc import heap, stdlib, strings  # noqa: F401 - they fill the table of models
from burnish.semantics.interpreter.libc.calls import MODELS, Library, bind
from burnish.semantics.interpreter.linking import called_function, copied_type
from burnish.semantics.interpreter.memory import MemoryAccess
from burnish.semantics.interpreter.replay.effective_types import EffectiveTypes
from burnish.semantics.interpreter.replay.machine import ScriptedMachine
from burnish.semantics.interpreter.replay.permissions import Permissions
from burnish.semantics.interpreter.replay.shadow import (
    COPIES,
    FILLS,
    UNDEF,
    ByteMarks,
    Marked,
    Marks,
    is_undef,
    marked,
    result_marks,
    settled,
)
from burnish.semantics.interpreter.varargs import Extras
from burnish.semantics.operations import intrinsic_name
from burnish.semantics.scenario import Behaviour, CallOutcome, Data, Ending, ObservedCall, Scenario, Special, Visit
from burnish.semantics.value_attributes import (
    NO_VALUE_ATTRIBUTES,
    ValueAttributes,
    argument_value_attributes,
    result_value_attributes,
    value_attributes_of,
)


@dataclass
class Activation:
    values: dict[Value, Marked]
    extras: Extras | None = None
    height: int = 0
    returned: Marked = field(default=Marked(None))


def replay(function: Function, scenario: Scenario, fuel: int = 100_000) -> Behaviour:
    """`fuel` counts instructions. Raises Unsupported for what is not modelled."""
    return ReplayInterpreter(function, ScriptedMachine(function, scenario), fuel).run()


class ReplayInterpreter:
    """It reads undef as zero, and makes the usual choices. A subclass may explore others."""

    def __init__(self, function: Function, machine: ScriptedMachine, fuel: int) -> None:
        self._function, self._machine, self._scenario, self.fuel = function, machine, machine.scenario, fuel
        self._library = Library(machine)
        #: Of the calls that are under way.
        self._permissions: list[Permissions] = []
        self._types, self._tags = EffectiveTypes(), _tags_of(function.module)
        self._meanings: dict[Instruction, Callable[..., Datum]] = {}
        self._visits: dict[Instruction, int] = {}
        self._visit: Visit | None = None
        self._byte_marks = ByteMarks()
        #: The inputs of the running instruction, and the accesses that it has made.
        self._inputs: Sequence[Marked] = ()
        self._accesses: list[MemoryAccess] = []
        self._events: list[ObservedCall] = []
        #: What external code has been given.
        self._escaped: list[Datum] = []
        self._steps: list[tuple[Instruction, Data]] = []
        self._poisoners: dict[int, Callable[[], str]] = {}
        self._readings: set[int] = set()
        machine.memory.watchers.append(self._watch)
        machine.on_free = self._watch_free

    def run(self) -> Behaviour:
        machine = self._machine
        ending, cause = Ending.RETURNS, ""
        result: Data = ()
        leaked: frozenset[int] = frozenset()
        try:
            pairs = zip(self._function.arguments, self._scenario.arguments, strict=True)
            returned = self._call(self._function, [marked(machine.take_in(data, each.type)) for each, data in pairs])
            result = () if returned.datum is None else self._result(returned)
            cause = _broken_attribute(returned.datum)
            leaked = machine.leaked([returned.datum, *self._escaped])
        except Undefined as error:
            ending, cause = Ending.UNDEFINED, error.cause
        except Exit as stop:
            ending, cause = Ending.STOPS, stop.cause
            if any(must_return(each.function.attributes) for each in self._permissions):
                ending, cause = Ending.UNDEFINED, "a willreturn function does not return"
        except (OutOfFuel, RecursionError):
            ending = Ending.OUT_OF_FUEL
        at = self._visit.instruction if self._visit else None
        events, steps, freed = tuple(self._events), tuple(self._steps), frozenset(machine.freed)
        notes = self._poisoners, frozenset(self._readings)
        return Behaviour(ending, at, cause, result, events, machine.written(), freed, steps, leaked, *notes)

    def _result(self, returned: Marked) -> Data:
        return self._machine.give_out(settled(returned.datum, self._function.result_type))

    def _call(self, function: Function, arguments: Sequence[Marked], extras: Extras | None = None) -> Marked:
        if "norecurse" in function.attributes and any(each.function is function for each in self._permissions):
            raise Undefined("a norecurse function calls itself")
        frame = Activation({}, extras, len(self._machine.stack))
        for parameter, argument in zip(function.arguments, arguments, strict=True):
            promise = value_attributes_of(parameter.attributes)
            argument = self._keep(promise, argument, parameter.type, f"the parameter {parameter!r}")
            copied = copied_type(self._machine, parameter.attributes)
            if copied and self._visit is not None:
                self._inputs = [argument]
                argument = Marked(self._machine.copy_argument(parameter.name, *copied, argument.datum))
            frame.values[parameter] = argument
        permissions = Permissions(self._machine, function, [each.datum for each in frame.values.values()])
        for parameter, mark in zip(function.arguments, permissions.parameters, strict=True):
            if type((value := frame.values[parameter]).datum) is tuple:
                frame.values[parameter] = value._replace(marks=value.marks | {mark})
        self._permissions.append(permissions)
        previous: Block | None = None
        block: Block | None = function.entry
        while block is not None:
            previous, block = block, self._run_block(frame, block, previous)
        permissions.check_return(frame.returned, self._byte_marks, bool(self._events or self._escaped))
        self._permissions.pop()
        self._machine.pop_to(frame.height)
        return frame.returned

    def _run_block(self, frame: Activation, block: Block, previous: Block | None) -> Block | None:
        phis = block.phis
        arriving = [self._phi(frame, phi, previous) for phi in phis]
        for phi, value in zip(phis, arriving, strict=True):
            self._define(frame, phi, value)
        for instruction in block.instructions[len(phis) :]:
            visit = self._begin(instruction)
            if instruction.site is not None:
                self._define(frame, instruction, self._any_call(frame, visit))
            elif not instruction.is_terminator:
                self._define(frame, instruction, self._plain(frame, visit))
        return self._transfer(frame, visit)

    def _begin(self, instruction: Instruction) -> Visit:
        self.fuel -= 1
        if self.fuel < 0:
            raise OutOfFuel
        self._visit = Visit(instruction, self._visits.get(instruction, 0))
        self._visits[instruction] = self._visit.number + 1
        self._machine.visit = self._visit
        return self._visit

    def _define(self, frame: Activation, instruction: Instruction, value: Marked) -> None:
        if instruction.type is not VOID:
            frame.values[instruction] = value
            if Special.UNDEF in value.marks and not any(map(is_undef, lanes_of(value.datum))):
                self._readings.add(len(self._steps))
            for lane in () if type(value.datum) is int else lanes_of(value.datum):
                if is_poison(lane) and lane.origin.at is instruction:
                    self._poisoners[len(self._steps)] = partial(_why_poison, lane.origin)
            self._steps.append((instruction, self._machine.give_out(value.datum)))

    def _value(self, frame: Activation, operand: Value) -> Marked:
        if isinstance(operand, ConstInt):
            return Marked(operand.value)
        return (
            marked(self._machine.constants.value(operand)) if isinstance(operand, Constant) else frame.values[operand]
        )

    def _operand(self, frame: Activation, visit: Visit, index: int, keep_undef: bool = False) -> Marked:
        """Undef counts as zero, unless it is only being moved."""
        operand = visit.instruction.operands[index]
        value = self._value(frame, operand)
        is_read = Special.UNDEF in value.marks and not keep_undef
        return Marked(settled(value.datum, operand.type), value.marks) if is_read else value

    def _phi(self, frame: Activation, phi: Instruction, previous: Block | None) -> Marked:
        assert previous is not None
        value = self._operand(frame, self._begin(phi), phi.targets.index(previous), keep_undef=True)
        return self._apply_fast_math(phi, value)

    def _apply_fast_math(self, instruction: Instruction, value: Marked) -> Marked:
        if not instruction.flags & FAST_MATH:
            return value
        return Marked(apply_fast_math(self._machine, instruction, settled(value.datum, instruction.type)), value.marks)

    def _require_well_defined(self, value: Marked, use: str) -> None:
        """One reading cannot show that a value varies, so only an argument is known to."""
        if Special.UNDEF in value.marks and self._visit is None:
            raise Undefined(f"{use} a value that is undef")

    def _keep(self, promise: ValueAttributes, value: Marked, type: Type, subject: str) -> Marked:
        if promise is NO_VALUE_ATTRIBUTES:
            return value
        if promise.noundef:
            self._require_well_defined(value, f"{subject} is")
        datum = settled(value.datum, type) if promise.noundef else value.datum
        at = self._visit.instruction if self._visit else None
        return Marked(value_checker(self._machine, promise, type, subject, at)(datum), value.marks)

    def _transfer(self, frame: Activation, visit: Visit) -> Block | None:
        instruction = visit.instruction
        opcode, function = instruction.opcode, instruction.block.function
        if opcode == "ret":
            if "noreturn" in function.attributes:
                raise Undefined("a noreturn function returns")
            if instruction.operands:
                promise, value = value_attributes_of(function.result_attributes), self._operand(frame, visit, 0)
                frame.returned = self._keep(promise, value, function.result_type, "the result")
            return None
        if opcode == "unreachable":
            raise Undefined("`unreachable` is reached")
        if opcode == "invoke" or (opcode == "br" and not instruction.operands):
            return instruction.targets[0]
        if opcode not in ("br", "switch"):
            raise Unsupported(f"the instruction `{opcode}`")
        condition = self._operand(frame, visit, 0)
        self._require_well_defined(condition, "a branch depends on")
        require_defined("a branch depends on", condition.datum)
        if opcode == "br":
            return instruction.targets[0 if condition.datum else 1]
        cases = [self._operand(frame, visit, index).datum for index in range(1, len(instruction.operands))]
        return instruction.targets[cases.index(condition.datum) + 1 if condition.datum in cases else 0]

    def _plain(self, frame: Activation, visit: Visit) -> Marked:
        instruction = visit.instruction
        opcode = instruction.opcode
        inputs = [
            self._operand(frame, visit, index, keep_undef=opcode == "store" and index == 0)
            for index in range(len(instruction.operands))
        ]
        if opcode in ("load", "store"):
            self._require_well_defined(inputs[-1], "an address is")
        if opcode == "freeze":
            return self._freeze(visit, inputs[0])
        if opcode == "va_arg" and (outcome := self._scenario.outcomes.get(visit)):
            if not outcome.returns:
                raise Undefined("va_arg reads past the last argument")
            return self._answer(instruction, outcome)
        if opcode == "inttoptr":
            return self._integer_to_pointer(visit, inputs)
        if "volatile" in instruction.flags:
            return self._volatile(visit, inputs)
        return self._kept_result(instruction, self._execute(instruction, inputs))

    def _kept_result(self, instruction: Instruction, value: Marked) -> Marked:
        if instruction.type is VOID or (instruction.opcode != "load" and instruction.site is None):
            return value
        return self._keep(result_value_attributes(instruction), value, instruction.type, "the result")

    def _freeze(self, visit: Visit, value: Marked) -> Marked:
        return Marked(self._execute(visit.instruction, [value]).datum, value.marks - UNDEF)

    def _integer_to_pointer(self, visit: Visit, inputs: Sequence[Marked]) -> Marked:
        """The pointer is based on the object that lies at that address now."""
        memory, value = self._machine.memory, self._execute(visit.instruction, inputs)
        lanes = [
            memory.resolve(memory.pointer_to(ANYWHERE, memory.address_of(lane))) if type(lane) is tuple else lane
            for lane in lanes_of(value.datum)
        ]
        return Marked(from_lanes(visit.instruction.type, lanes), value.marks)

    def _volatile(self, visit: Visit, inputs: Sequence[Marked]) -> Marked:
        instruction, written = visit.instruction, self._machine.written()
        value = self._execute(instruction, inputs)
        self._events.append(ObservedCall(visit, tuple(self._machine.give_out(each.datum) for each in inputs), written))
        outcome = self._scenario.outcomes.get(visit)
        return self._kept_result(instruction, value if outcome is None else self._answer(instruction, outcome))

    def _execute(self, instruction: Instruction, inputs: Sequence[Marked], name: str = "", *extra: Datum) -> Marked:
        """Run an instruction, an intrinsic or the model called `name`, and carry the marks along."""
        if instruction not in self._meanings or name:
            is_model = bool(name) and not intrinsic_name(instruction)
            found = bind(self._library, name, instruction) if is_model else meaning(self._machine, instruction)
            self._meanings[instruction] = found
        self._inputs, self._accesses = inputs, []
        datum = self._meanings[instruction](*(each.datum for each in inputs), *extra)
        if self._accesses:
            return marked(datum, self._byte_marks.move(name or instruction.opcode, inputs, self._accesses))
        return marked(datum, result_marks(instruction.opcode, inputs))

    def _watch(self, access: MemoryAccess) -> None:
        self._accesses.append(access)
        is_store = self._visit is not None and self._visit.instruction.opcode == "store"
        bases = self._bases(access.block, first=access.writes and not is_store)
        for permissions in self._permissions:
            permissions.check(access, bases)
        self._types.check(access, self._tag())
        if self._visit and has_scopes(at := self._visit.instruction) and at.site is None:
            self._permissions[-1].check_scopes(access, scopes_of(at))

    def _tag(self) -> Tag | None:
        """Of the running instruction, if it is a load or a store."""
        at = self._visit.instruction if self._visit else None
        return self._tags(at.metadata["tbaa"]) if at and "tbaa" in at.metadata and at.site is None else None

    def _watch_free(self, block: Allocation) -> None:
        for permissions in self._permissions:
            permissions.check_free(block, self._bases(block, first=True))

    def _bases(self, block: Allocation, first: bool) -> Marks | None:
        """The marks of the first or the last input that points into the block."""
        resolve = self._machine.memory.resolve
        routes = [each for each in self._inputs if type(each.datum) is tuple and resolve(each.datum)[0] is block]
        return routes[0 if first else -1].marks if routes else None

    def _any_call(self, frame: Activation, visit: Visit) -> Marked:
        call = visit.instruction
        name = intrinsic_name(call)
        inputs = [
            self._operand(frame, visit, index, keep_undef=name in FILLS and index == 2)
            for index in range(1, len(call.operands))
        ]
        for index, argument in enumerate(call.arguments):
            inputs[index] = self._keep(
                argument_value_attributes(call, index), inputs[index], argument.type, f"argument {index + 1}"
            )
        if declared := declared_scopes(call):
            self._permissions[-1].declare_scopes(declared)
        if self._is_external_call(frame, visit):
            value = self._apply_fast_math(call, self._external_call(frame, visit, inputs))
        elif name is not None:
            self._require_well_defined_operands(name, inputs)
            value = self._execute(
                call, inputs, name, *([frame.extras or Extras(call, ())] if name == "va_start" else [])
            )
        else:
            value = self._apply_fast_math(call, self._known_call(frame, visit, inputs))
        self._visit = visit
        if "noreturn" in call_attributes(call):
            raise Undefined("a noreturn function returns")
        return self._kept_result(call, value)

    def _is_external_call(self, frame: Activation, visit: Visit) -> bool:
        return visit in self._scenario.outcomes

    def _require_well_defined_operands(self, intrinsic: str, inputs: Sequence[Marked]) -> None:
        if intrinsic == "assume" or intrinsic in COPIES or intrinsic in FILLS:
            for index, value in enumerate(inputs):
                if (intrinsic, index) not in [(fill, 1) for fill in FILLS]:
                    self._require_well_defined(value, f"an operand of {intrinsic} is")

    def _known_call(self, frame: Activation, visit: Visit, inputs: list[Marked]) -> Marked:
        call, target = visit.instruction, self._operand(frame, visit, 0)
        self._require_well_defined(target, "a call goes through")
        callee, inputs = called_function(self._machine, call, target.datum), inputs[: len(call.arguments)]
        if callee.is_definition:
            count = len(callee.arguments)
            return self._call(callee, inputs[:count], Extras(call, [each.datum for each in inputs[count:]]))
        if callee.name == errno_locator(callee.module) and self._machine.errno is not None:
            return Marked((self._machine.errno, 0))
        if callee.name not in MODELS:
            raise Unsupported(f"a call of '{callee.name}' for which the scenario has no outcome")
        for value in inputs:
            self._require_well_defined(value, f"{callee.name} is given")
        return self._execute(call, inputs, callee.name)

    def _external_call(self, frame: Activation, visit: Visit, inputs: list[Marked]) -> Marked:
        call, machine = visit.instruction, self._machine
        if call.callee is None and not isinstance(call.operands[0], InlineAsm):
            target = self._operand(frame, visit, 0)
            self._require_well_defined(target, "a call goes through")
            require_defined("a call goes through", target.datum)
            if not machine.memory.address_of(target.datum):
                raise Undefined("a call goes through a null pointer")
        for index in range(len(call.arguments)):
            if copied := copied_type(machine, argument_attributes(call, index)):
                self._inputs = [inputs[index]]
                machine.memory.locate(inputs[index].datum, machine.layout.size(copied[0]))
        self._escaped += [each.datum for each in inputs]
        return self._external_effects(frame, visit, inputs)

    def _external_effects(self, frame: Activation, visit: Visit, inputs: list[Marked]) -> Marked:
        call, machine, outcome = visit.instruction, self._machine, self._scenario.outcomes[visit]
        operands = tuple(machine.give_out(each.datum) for each in inputs[: len(call.arguments)])
        self._events.append(ObservedCall(visit, operands, machine.written()))
        if not outcome.returns:
            if must_return(call_attributes(call)):
                raise Undefined("a willreturn function does not return")
            raise Exit(0)
        return self._answer(call, outcome)

    def _answer(self, instruction: Instruction, outcome: CallOutcome) -> Marked:
        machine, self._inputs = self._machine, ()
        for (key, offset), byte in outcome.writes.items():
            block = machine.memory.blocks.get(key)
            if block is not None and block.is_writable and machine.memory.is_dereferenceable((block, offset), 1):
                machine.put_byte(*machine.memory.locate((block, offset), 1, writes=True), byte)
                self._byte_marks.clear(block, offset)
        for key in outcome.frees:
            machine.free(machine.memory.blocks[key], instruction)
        return Marked(None) if instruction.type is VOID else marked(machine.take_in(outcome.result, instruction.type))


def _why_poison(origin: Origin) -> str:
    flags = " and ".join(origin.broken_flags())
    return f"by {flags}" if flags else origin.explain()


def _broken_attribute(result: Datum) -> str:
    """That of a parameter or of the result, if it has made the result poison. No step shows it."""
    origins = (lane.origin for lane in lanes_of(result) if is_poison(lane))
    unshown = (each for each in origins if each.at is None or each.at.opcode == "ret")
    return next((_why_poison(each) for each in unshown if each.broken_flags()), "")


@lru_cache(maxsize=4)
def _tags_of(module: Module) -> Callable[[str], Tag]:
    return cache(Tags(module.metadata).named)


def must_return(attributes: Mapping[str, str]) -> bool:
    return "willreturn" in attributes and "nounwind" in attributes
