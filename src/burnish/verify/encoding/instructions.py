"""Encodes each instruction that is not a terminator or a phi."""

from collections.abc import Callable
from dataclasses import replace

from burnish.errors import Unsupported
from burnish.ir.model import FAST_MATH, Instruction
from burnish.ir.types import METADATA, PTR, PointerType, Type
from burnish.ir.values import NULL
from burnish.semantics.floating import fast_math
from burnish.semantics.operations import apply, intrinsic_name, operands_of, operation_of
from burnish.semantics.table import Lane, Operation
from burnish.semantics.value_attributes import (
    NO_VALUE_ATTRIBUTES,
    ValueAttributes,
    argument_value_attributes,
    result_value_attributes,
)
from burnish.smt.solver import Term
from burnish.verify.encoding import conduct
from burnish.verify.encoding.access import Memory
from burnish.verify.encoding.addresses import ADDRESS_OPERATIONS, address_operation
from burnish.verify.encoding.calls import OutsideCalls
from burnish.verify.encoding.contracts import ADDRESS, WHOLE, Contract
from burnish.verify.encoding.library import Library
from burnish.verify.encoding.memory import union
from burnish.verify.encoding.numbers import is_find_first_set, library_operation
from burnish.verify.encoding.pointers import NO_BLOCK, Pointer
from burnish.verify.encoding.run import Run, Step
from burnish.verify.encoding.state import State
from burnish.verify.encoding.values import Symbolic, TermLanes, Use
from burnish.verify.encoding.variadic import LIST_INTRINSICS, Lists, uses_va_arg

#: Executes a defined callee on these arguments, leaves the state as the callee does, and gives its result.
Inliner = Callable[[State, Instruction, list[Symbolic]], Symbolic]

#: Intrinsics with pointer arguments or side effects that may stand as events.
_EVENT_INTRINSICS = ("trap", "ubsantrap", "debugtrap", "sideeffect", *LIST_INTRINSICS)
#: Their result is not a function of their arguments.
_UNSTABLE_INTRINSICS = ("objectsize", "frameaddress", "returnaddress", "allow.runtime.check")
_UNMODELLED_METADATA = {"invariant.load", "invariant.group", "llvm.access.group", "noalias.addrspace", "fpmath"}
_REPLACEABLE = {"weak", "linkonce"}
_NO_VALUE = Symbolic(())


class Instructions:
    def __init__(self, run: Run, inline: Inliner) -> None:
        self._run, self._alg, self._world, self._pointers, self._inline = run, run.alg, run.world, run.pointers, inline
        self.memory = Memory(run)
        self._library = Library(run, self.memory)
        self._outside = OutsideCalls(run, self.memory)
        self._lists = Lists(run, self.memory)

    def execute(self, state: State, instruction: Instruction) -> None:
        step = Step(instruction, state.guard)
        self._run.begin(step)
        for kind in _UNMODELLED_METADATA.intersection(instruction.metadata) if instruction.metadata else ():
            self._run.doubt(state, self._alg.true, f"!{kind}")
            self._alg.approximated.add(f"!{kind}")
        value = state.values[instruction] = self._value(state, instruction)
        step.value = value.lanes

    def _value(self, state: State, instruction: Instruction) -> Symbolic:
        opcode = instruction.opcode
        if opcode == "call":
            return self._call(state, instruction)
        if opcode == "va_arg":
            return self._lists.next_argument(state, instruction)
        if opcode in _SPECIAL:
            return _SPECIAL[opcode](self, state, instruction)
        operation = operation_of(instruction)
        if operation is not None:
            count = len(operands_of(instruction))
            return self._operate(state, operation, [self._run.use(state, index) for index in range(count)])
        if opcode in ADDRESS_OPERATIONS:
            return self._address(state, instruction)
        if opcode == "bitcast" and instruction.type is instruction.operands[0].type:
            return replace(self._run.use(state, 0), spent=False)
        raise Unsupported(f"{opcode} on {instruction.operands[0].type}" if instruction.operands else opcode)

    def _choosing(self, compute: Callable[[], TermLanes], operands: list[Symbolic]) -> Symbolic:
        """What `compute` makes of the operands, with the choices that it asks of the algebra made the run's own."""
        run, undefs = self._run, list(union(*(operand.undefs for operand in operands)))
        # Of undef the source may make any NaN, and another at each use.
        anew = run.is_source and bool(undefs)

        def choose(reason: str, bits: int) -> Term:
            question = frozenset(lane.value for operand in operands for lane in operand.lanes)
            choice = run.undef(reason, bits, run.place()) if anew else run.choose(reason, bits, question)
            undefs.extend([choice] if anew else [])
            run.step.choices.append(choice.variable)
            return choice.variable

        self._alg.chooser = choose
        lanes = compute()
        return Symbolic(lanes, tuple(undefs), spent=False)

    def _lane_by_lane(self, value: Symbolic) -> Symbolic:
        """Lanes that are copies of one undef lane are each undef, and need not agree."""
        if not value.undefs:
            return value
        parts = [
            self._run.resample(Symbolic((lane,), value.undefs), (Use(None, at, "lane"),))
            for at, lane in enumerate(value.lanes)
        ]
        return Symbolic(tuple(part.lanes[0] for part in parts), union(*(part.undefs for part in parts)), spent=False)

    def _operate(self, state: State, operation: Operation, operands: list[Symbolic]) -> Symbolic:
        inputs = [operand.lanes for operand in operands]
        for type in self._world.codec.lane_types(operation.type):
            self._world.codec.lane_bits(type)

        def compute() -> TermLanes:
            lanes, undefined = apply(self._alg, operation, inputs)
            self._run.fault(state, undefined, "a division by zero or an overflowing one")
            return lanes

        result = self._choosing(compute, operands)
        chosen = [index for index in operation.indices if index >= 0] if operation.name == "shufflevector" else []
        return self._lane_by_lane(result) if len(set(chosen)) < len(chosen) else result

    def _address(self, state: State, instruction: Instruction) -> Symbolic:
        run, opcode = self._run, instruction.opcode
        operands = [run.use(state, index) for index in range(len(instruction.operands))]
        if opcode in ("ptrtoint", "ptrtoaddr", "icmp"):
            against_null = opcode == "icmp" and instruction.predicate in ("eq", "ne") and NULL in instruction.operands
            learnt = WHOLE if opcode == "ptrtoint" else frozenset(["address_is_null"]) if against_null else ADDRESS
            for pointer in (self._pointers.unpack(lane.value) for operand in operands for lane in operand.lanes):
                conduct.check_capture(run, state, pointer, learnt)
                if opcode == "ptrtoint":
                    self.memory.escape(state, pointer, surely=False)
        inputs = [operand.lanes for operand in operands]
        lanes = address_operation(self._world, instruction, inputs, self.memory.extent, state.reachable_locals)
        if opcode == "inttoptr":
            run.step.is_open = True
            for pointer in (self._pointers.unpack(lane.value) for lane in lanes):
                inside = self.memory.is_dereferenceable(state, pointer, self.memory.size(1))
                run.avoid(state, self._alg.all(self._alg.nonzero(pointer.address), self._alg.not_(inside)))
        result = Symbolic(lanes, union(*(operand.undefs for operand in operands)), spent=False)
        is_spread = any(operand.undefs and len(operand.lanes) < len(lanes) for operand in operands)
        return self._lane_by_lane(result) if is_spread else result

    def _freeze(self, state: State, instruction: Instruction) -> Symbolic:
        run, alg, pointers = self._run, self._alg, self._pointers
        frozen = run.freeze(run.lookup(state, instruction.operands[0]))
        lanes = []
        for type, (value, poison) in zip(self._world.codec.lane_types(instruction.type), frozen, strict=True):
            if poison != alg.false and isinstance(type, PointerType):
                anywhere = pointers.to(NO_BLOCK, run.choose("freeze", pointers.address_bits, value).variable)
                value = alg.ite(poison, pointers.pack(anywhere), value)
            elif poison != alg.false:
                choice = run.choose("freeze", alg.bits(value), value)
                choice.thawed, choice.result = value, alg.ite(poison, choice.variable, value)
                value = choice.result
            lanes.append(Lane(value, alg.false))
        run.step.is_open = True
        return Symbolic(tuple(lanes))

    def _alloca(self, state: State, instruction: Instruction) -> Symbolic:
        run, alg, memory = self._run, self._alg, self.memory
        assert instruction.element_type is not None
        if instruction.flags or not self._world.codec.lane_bits(instruction.type):
            raise Unsupported(f"alloca {' '.join(instruction.flags)}")
        size = memory.size(self._world.layout.size(instruction.element_type))
        if instruction.operands:
            count = alg.resize(run.use_settled(state, 0, "the size of an alloca")[0].value, alg.bits(size))
            run.fault(state, alg.umul_overflows(count, size), "an alloca that is too large")
            size = alg.mul(count, size)
        run.fault(state, alg.negative(size), "an alloca that is too large")
        run.step.allocation = memory.allocate(
            state, instruction, size, alg.not_(alg.negative(size)), self._pointers.uninitialised
        )
        return Symbolic((Lane(self._pointers.pack(run.step.allocation), alg.false),))

    def _accessed(self, state: State, instruction: Instruction, index: int) -> Pointer:
        if "atomic" in instruction.flags:
            raise Unsupported(f"an atomic {instruction.opcode}")
        self._world.codec.lane_bits(instruction.operands[index].type)
        return self._pointers.unpack(self._run.use_settled(state, index, "an address")[0].value)

    def _load(self, state: State, instruction: Instruction) -> Symbolic:
        pointer = self._accessed(state, instruction, 0)
        if "volatile" in instruction.flags:
            value = Symbolic(self._outside.volatile(state, instruction, [self._as_argument(instruction, 0, pointer)]))
        else:
            value = self.memory.load(state, pointer, instruction.type, instruction.align)
        return self.keep_promise(state, result_value_attributes(instruction), instruction.type, value, "a loaded value")

    def _store(self, state: State, instruction: Instruction) -> Symbolic:
        value, type = self._run.use(state, 0), instruction.operands[0].type
        pointer = self._accessed(state, instruction, 1)
        if "volatile" in instruction.flags:
            self._outside.volatile(
                state, instruction, [(type, value.lanes), self._as_argument(instruction, 1, pointer)]
            )
            self.memory.put(state, pointer, type, value, 1)
        else:
            size = self.memory.size(self._world.layout.store_size(type))
            self.memory.check(state, pointer, size, instruction.align, is_write=True)
            self.memory.put(state, pointer, type, value, instruction.align)
        return _NO_VALUE

    def _as_argument(self, instruction: Instruction, index: int, pointer: Pointer) -> tuple[Type, TermLanes]:
        return instruction.operands[index].type, (Lane(self._pointers.pack(pointer), self._alg.false),)

    def keep_promise(self, state: State, promise: ValueAttributes, type: Type, value: Symbolic, what: str) -> Symbolic:
        """`value`, which is one draw, as it is under a promise."""
        if promise == NO_VALUE_ATTRIBUTES:
            return value
        alg, pointers, lanes = self._alg, self._pointers, []
        for lane_type, (term, poison) in zip(self._world.codec.lane_types(type), value.lanes, strict=True):
            number = pointers.address(term) if isinstance(lane_type, PointerType) else term
            lanes.append(Lane(term, alg.any(poison, promise.broken(alg, lane_type, number))))
        value = Symbolic(tuple(lanes), value.undefs, value.spent)
        if not promise.noundef:
            return value
        settled = self._run.settle(state, value, what)
        for size, may_be_null in ((promise.dereferenceable, False), (promise.dereferenceable_or_null, True)):
            for pointer in (pointers.unpack(lane.value) for lane in settled if size):
                valid = self.memory.is_dereferenceable(state, pointer, self.memory.size(size))
                excused = alg.equals(pointer.address, 0) if may_be_null else alg.false
                self._run.fault(state, alg.not_(alg.any(valid, excused)), f"{what} is not dereferenceable")
        return Symbolic(settled)

    def _call(self, state: State, call: Instruction) -> Symbolic:
        assert call.site is not None
        name = intrinsic_name(call)
        if name == "assume":
            return self._assume(state, call)
        if name == "experimental.noalias.scope.decl":
            return _NO_VALUE
        if name in LIST_INTRINSICS and any(map(uses_va_arg, (self._world.source, self._world.target))):
            return self._lists.manage(state, call)
        if call.site.bundles or any(argument.type is METADATA for argument in call.arguments):
            raise Unsupported(f"llvm.{name}" if name else "the operand bundles of a call")
        arguments = [self._argument(state, call, index) for index in range(len(call.arguments))]
        operation = operation_of(call)
        if operation is not None:
            result = self._operate(state, operation, arguments[: len(operation.operand_types)])
        elif (operation := library_operation(call)) is not None:
            result = self._library_operation(state, call, operation, arguments[0])
        else:
            result = self.with_fast_math(call, self._invoke(state, call, arguments))
        return self.keep_promise(state, result_value_attributes(call), call.type, result, "a call's result")

    def _library_operation(self, state: State, call: Instruction, operation: Operation, argument: Symbolic) -> Symbolic:
        alg, result = self._alg, self._operate(state, operation, [argument])
        if is_find_first_set(call):
            count, poison = result.lanes[0]
            place = alg.ite(alg.equals(argument.lanes[0].value, 0), alg.like(count, 0), alg.plus(count, 1))
            result = replace(result, lanes=(Lane(alg.resize(place, 32), poison),))
        self._run.step.answer = result.lanes
        return result

    def with_fast_math(self, instruction: Instruction, value: Symbolic) -> Symbolic:
        def compute() -> TermLanes:
            return tuple(fast_math(self._alg, instruction.flags, instruction.type, lane) for lane in value.lanes)

        return replace(self._choosing(compute, [value]), spent=value.spent) if instruction.flags & FAST_MATH else value

    def _argument(self, state: State, call: Instruction, index: int) -> Symbolic:
        operand, promise = call.arguments[index], argument_value_attributes(call, index)
        value = self._run.use(state, index + 1)
        if promise.noundef and value.undefs and operand in state.values:
            state.values[operand] = Symbolic(value.lanes)
        return self.keep_promise(state, promise, operand.type, value, "an argument")

    def _invoke(self, state: State, call: Instruction, arguments: list[Symbolic]) -> Symbolic:
        run, name = self._run, intrinsic_name(call)
        if (model := self._library.model_of(call)) is not None:
            passed = zip(call.arguments, arguments, strict=True)
            blocks = [self._pointers.unpack(value.lanes[0].value).block for each, value in passed if each.type is PTR]
            if "tail" in call.flags:
                on_stack = self.memory.is_any_on_stack(blocks)
                run.fault(state, on_stack, "a tail call that accesses the caller's stack")
            return model(state, arguments)
        callee = call.block.function.module.functions.get(call.callee or "")
        if (
            callee is not None
            and callee.is_definition
            and run.inlines(callee)
            and not _REPLACEABLE & {*callee.keywords}
        ):
            return self._inline(state, call, arguments)
        if name is not None and name not in _EVENT_INTRINSICS:
            contract = Contract.of_call(call)
            if contract.reads or contract.writes or name in _UNSTABLE_INTRINSICS:
                raise Unsupported(f"llvm.{name}")
        if name not in (None, "trap", "sideeffect"):
            self._alg.approximated.add(f"llvm.{name}")
        return self._outside.call(state, call, arguments)

    def _assume(self, state: State, call: Instruction) -> Symbolic:
        run, alg = self._run, self._alg
        assert call.site is not None
        run.fault(state, alg.equals(run.use_settled(state, 1, "an assumption")[0].value, 0), "a false assumption")
        at = 2
        for tag, count in call.site.bundles:
            if tag not in ("ignore", "cold"):
                operands = [run.use_settled(state, index, "an assumption")[0].value for index in range(at, at + count)]
                run.fault(state, alg.not_(self._bundle_holds(state, tag, operands)), f"a false assumption of {tag}")
            at += count
        return _NO_VALUE

    def _bundle_holds(self, state: State, tag: str, operands: list[Term]) -> Term:
        alg, bits = self._alg, self._pointers.address_bits
        if tag == "noundef":
            return alg.true
        if tag not in ("nonnull", "align", "dereferenceable"):
            raise Unsupported(f"an assumption of {tag}")
        pointer, numbers = self._pointers.unpack(operands[0]), [alg.resize(number, bits) for number in operands[1:]]
        if tag == "nonnull":
            return alg.nonzero(pointer.address)
        if tag == "dereferenceable":
            return alg.any(alg.equals(numbers[0], 0), self.memory.is_dereferenceable(state, pointer, numbers[0]))
        address = alg.sub(pointer.address, numbers[1]) if len(numbers) > 1 else pointer.address
        mask = alg.plus(numbers[0], -1)
        # Only null is aligned to what is no power of two.
        is_power = alg.equals(alg.and_(numbers[0], mask), 0)
        return alg.equals(alg.ite(is_power, alg.and_(address, mask), address), 0)


_SPECIAL: dict[str, Callable[[Instructions, State, Instruction], Symbolic]] = {
    "freeze": Instructions._freeze,
    "alloca": Instructions._alloca,
    "load": Instructions._load,
    "store": Instructions._store,
}
