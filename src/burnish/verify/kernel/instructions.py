"""Symbolic execution of every instruction that is no phi or branch: the dispatch, and the intrinsics."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import or_

from burnish.errors import Unsupported
from burnish.ir.attributes import Attributes
from burnish.ir.fingerprint import symbols_in
from burnish.ir.model import BINARY, FAST_MATH, Instruction
from burnish.ir.types import METADATA, PTR, VOID, FloatType, Type
from burnish.ir.values import CASTS, Constant, ConstInt
from burnish.semantics.constrained import Exceptions, constrained_of
from burnish.semantics.floating import fast_math
from burnish.semantics.libcalls import library_function
from burnish.semantics.operations import intrinsic_name, operands_of, operation_of
from burnish.semantics.table import Lane
from burnish.semantics.value_attributes import argument_value_attributes, result_value_attributes, value_attributes_of
from burnish.smt.bdd import Cond
from burnish.verify.kernel.c_demands import Demand, Test
from burnish.verify.kernel.constrained import execute_constrained
from burnish.verify.kernel.events import RETURN, Reach, is_pure
from burnish.verify.kernel.frames import LIFETIME_MARKERS, is_ordered, is_static, transfer_name
from burnish.verify.kernel.library import LibraryExecutor, is_computed
from burnish.verify.kernel.terms.nodes import Cell, Cells, Node, parts_of

_IDENTITIES = ("expect", "expect.with.probability", "ssa.copy", "threadlocal.address")
_IGNORED = ("experimental.noalias.scope.decl", "donothing", "prefetch", "dbg.value", "dbg.declare", "dbg.label")
_ATOMICS = ("atomicrmw", "cmpxchg", "fence", "va_arg")
_EXECUTED = (*_IDENTITIES, *_IGNORED, *LIFETIME_MARKERS, "assume", "is.constant", "ptrmask")


def is_executed(call: Instruction) -> bool:
    """Whether the executor has a model of the call, and so does not match it with one of the source."""
    is_modelled = operation_of(call) or constrained_of(call) or transfer_name(call)
    return intrinsic_name(call) in _EXECUTED or bool(is_modelled) or is_computed(call)


def is_event(item: Instruction) -> bool:
    if item.site:
        if constrained := constrained_of(item):
            return constrained.exceptions is Exceptions.STRICT
        return not is_executed(item) and not is_pure(item)
    if item.opcode in ("load", "store"):
        return is_ordered(item)
    return item.opcode in _ATOMICS or (item.opcode == "alloca" and not is_static(item)) or _is_unusual_float(item)


def _only_deoptimises(call: Instruction) -> bool:
    """Whether it calls external code with a `deopt` bundle alone, whose operands are then as further arguments."""
    assert call.site is not None
    is_external = not is_executed(call) and not library_function(call)
    has_values = all(each.type is not METADATA for each in call.operands)
    return [tag for tag, _ in call.site.bundles] == ["deopt"] and is_external and has_values


def _is_unusual_float(item: Instruction) -> bool:
    """Arithmetic that flushes subnormal numbers, or in a format that the table lacks."""
    is_arithmetic = item.opcode in BINARY or item.opcode in CASTS or item.opcode == "fcmp"
    is_float = is_arithmetic and any(isinstance(each.type.scalar, FloatType) for each in (item, *item.operands))
    return is_float and operation_of(item) is None


class InstructionExecutor(LibraryExecutor):
    def execute(self, instruction: Instruction) -> None:
        self.at = instruction
        if escaping := self.side.frame.escapes.get(instruction):
            self.state.escaped |= escaping
        demands = self.context.demands.get(instruction, ())
        self.require_demands(each for each in demands if instruction not in each.values)
        cells = self._result(instruction)
        if cells and not self.state.guard.never:
            self.values[instruction] = tuple(Lane(self.settle(cell.value), cell.poison) for cell in cells)
            self.run.results[instruction] = cells[0].value
        elif instruction.type is not VOID:
            self.values[instruction] = cells
        self.require_demands(each for each in demands if instruction in each.values)

    def require_demands(self, demands: Iterable[Demand]) -> None:
        for demand in demands:
            if not self.state.guard.never:
                self._require_demand(demand)

    def _require_demand(self, demand: Demand) -> None:
        terms, state = self.terms, self.state
        parts = [parts_of(self.get(value)[0].value) for value in demand.values]
        numbers, is_met = [each[-1] for each in parts], terms.false
        if demand.test is Test.TRUTH:
            is_met, numbers = terms.to_condition(numbers[0]), numbers[1:]
        elif demand.test is Test.NULL:
            is_met = terms.equals(numbers[0], 0)
        elif demand.test is Test.FITS:
            address, length, start, size = numbers = [terms.resize(each, self.objects.bits) for each in numbers]
            is_met = terms.ule(length, size) & terms.ule(terms.sub(address, start), terms.sub(size, length))
        elif demand.test is Test.SAME_OBJECT:
            numbers = [each[0] for each in parts]
            is_met = terms.eq(*numbers)
        elif demand.test is Test.ALIVE:
            [(object, address)] = parts
            is_alive = self.is_alive(object)
            is_met = terms.equals(address, 0) | (is_alive & self.objects.is_allocated(object, state.epoch))
            numbers = [object, state.epoch, terms.from_condition(is_alive)]
        if not is_met.always:
            numbers = [terms.given(each, state.guard) for each in numbers + [state.last] * demand.is_timed]
            name = "demand", self.context.number((demand.key, *(each.bits for each in numbers)))
            is_shared = terms.flag(name, *numbers)
            if demand.test is Test.SAME_OBJECT and self.is_source:
                is_shared &= terms.flag(name, *reversed(numbers))
            # Without values, the predicate says only that the source has broken the rule somewhere.
            is_unconditional = self.is_source and demand.test is not Test.TRUTH
            self.require(is_shared if is_unconditional else is_shared | is_met, demand.reason)

    def _result(self, item: Instruction) -> Cells:
        opcode = item.opcode
        if item.site:
            return self._call(item)
        if opcode == "landingpad":
            return self.landing_pad(item)
        if opcode == "alloca" and is_static(item):
            return (Lane(self.side.frame.pointers[item], self.terms.false),)
        if opcode == "alloca":
            return self.allocate_on_stack(item)
        if is_event(item):
            return self.ordered(item)
        if opcode == "load":
            return self.load(item)
        if opcode == "store":
            self.store(item)
            return ()
        if opcode == "freeze":
            return self.freeze(item)
        if opcode == "select" and item.detail:
            # The inliner's identity, which keeps the attributes of a parameter or a result.
            value, sets = item.operands[1], map(Attributes.parse, item.detail.splitlines())
            return self.constrained(reduce(or_, map(value_attributes_of, sets)), value.type, self.use(value))
        if (cells := self.compute(item)) is None:
            raise Unsupported(f"the instruction {opcode} on {item.type}")
        return self.respelled(item, cells, self.get)

    def _call(self, call: Instruction) -> Cells:
        assert call.site is not None
        name = intrinsic_name(call)
        if name != "assume" and call.site.bundles and not _only_deoptimises(call):
            raise Unsupported(f"the operand bundles of a call of {call.callee or 'a pointer'}")
        if "callees" in call.metadata:
            self.require_listed_callee(call)
        arguments = [self._argument(call, at) for at in range(len(call.arguments))]
        if name in LIFETIME_MARKERS:
            self.mark(call.arguments[-1], starts=name == "lifetime.start")
        if name in _IGNORED or name in LIFETIME_MARKERS:
            return ()
        if operation_of(call) or name == "ptrmask":
            cells = self.compute(call, arguments[: len(operands_of(call))]) or ()
        elif constrained := constrained_of(call):
            cells = execute_constrained(self, call, constrained, arguments)
        else:
            cells = self._special(call, name, arguments)
            cells = self._flagged_call(call, arguments, cells) if cells and call.flags & FAST_MATH else cells
        if not cells or self.state.guard.never:
            return cells
        return self.constrained(result_value_attributes(call), call.type, cells)

    def _flagged_call(self, call: Instruction, arguments: list[Cells], cells: Cells) -> Cells:
        """`nnan` and `ninf` speak of the arguments too."""
        terms, flags = self.terms, call.flags & {"nnan", "ninf"}
        typed = zip(call.arguments, arguments, strict=True)
        lanes = ((value.type, Lane(cell.value, terms.false)) for value, argument in typed for cell in argument)
        is_broken = terms.any(*(fast_math(terms, flags, type.scalar, lane).poison for type, lane in lanes))
        return tuple(Lane(value, poison | is_broken) for value, poison in self.flagged(call, cells))

    def _argument(self, call: Instruction, index: int) -> Cells:
        value, attributes = call.arguments[index], argument_value_attributes(call, index)
        if value.type is METADATA:
            return ()
        return self.constrained(attributes, value.type, self.get(value) if attributes.noundef else self.use(value))

    def _special(self, call: Instruction, name: str | None, arguments: list[Cells]) -> Cells:
        if name in _IDENTITIES:
            return arguments[0]
        if name == "assume":
            self._assume(call, arguments[0][0])
            return ()
        if name == "is.constant":
            return (self._is_constant(call, arguments[0][0]),)
        if transfer := transfer_name(call):
            self.transfer(call, transfer, arguments)
            return () if call.type is VOID else arguments[0]
        row = library_function(call)
        return self.call_library(call, row, arguments) if row else self.call_external(call, arguments)

    def _assume(self, call: Instruction, condition: Cell) -> None:
        assert call.site is not None
        self.require(self.terms.to_condition(self.defined(condition, "an assumption")), "an assumption may fail")
        operands = iter(call.operands[2:])
        for tag, count in call.site.bundles:
            values = [next(operands) for _ in range(count)]
            cells = [cell for value in values for cell in self.get(value)]
            if tag in ("dereferenceable", "noundef") or (tag in ("nonnull", "align") and values[0].type is PTR):
                self._assume_bundle(tag, cells)
            elif tag not in ("ignore", "cold") and not self.is_source:
                raise Unsupported(f"an assumption of {tag}")

    def _assume_bundle(self, tag: str, cells: Sequence[Cell]) -> None:
        terms = self.terms
        subject, *others = (self.defined(cell, "the operand of an assumption") for cell in cells)
        numbers = [terms.resize(each, self.objects.bits) for each in others if tag != "noundef"]
        holds: Cond = terms.true
        if tag == "dereferenceable":
            self.require_dereferenceable(subject, numbers[0])
        elif tag == "nonnull":
            holds = terms.nonzero(subject.operands[1])
        elif tag == "align":
            address, mask = subject.operands[1], terms.plus(numbers[0], -1)
            address = terms.sub(address, numbers[1]) if numbers[1:] else address
            # Only null is aligned to what is no power of two.
            is_power = terms.equals(terms.and_(numbers[0], mask), 0)
            holds = terms.equals(terms.ite(is_power, terms.and_(address, mask), address), 0)
        self.require(holds, f"an assumption of {tag} may fail")

    def _is_constant(self, call: Instruction, cell: Cell) -> Cell:
        """It may say either. Where the target no longer asks, the source says what LLVM does when it gives up."""
        if isinstance(call.arguments[0], Constant) and symbols_in(str(call.arguments[0])):
            # An address is never manifest.
            return Lane(self.terms.const(0, 1), self.terms.false)
        # In C, only optimisation may have made the argument a constant.
        terms, is_manifest = self.terms, isinstance(call.arguments[0], ConstInt) and not self.context.assumptions.from_c
        is_asked = any(intrinsic_name(item) == "is.constant" for item in self.context.target.function.instructions())
        if not is_manifest and (is_asked or self.has_own_choices):
            return Lane(self.choose("is.constant", 1, parts_of(cell.value)[-1]), terms.false)
        return Lane(terms.const(isinstance(call.arguments[0], Constant), 1), terms.false)

    def _require_lasting(self, pointer: Node, type: Type, or_null: bool) -> None:
        """Of a result that is dereferenceable. The frame is gone by the time that the caller has it."""
        object, address = pointer.operands[0], self.objects.number(pointer, type)
        is_excused = self.terms.equals(address, 0) if or_null else self.terms.false
        terms, allocas = self.terms, self.side.function.having(["alloca"])
        is_gone = terms.any(self.is_in_frame(object), *(terms.eq(object, each) for each in self.state.escaped))
        is_gone |= terms.truth(not self.is_source and not all(map(is_static, allocas)))
        self.require(is_excused | ~is_gone, "a dereferenceable result may point into the stack frame")

    def leave(self, instruction: Instruction) -> None:
        function, results = self.side.function, []
        for value in instruction.operands:
            attributes, cells = value_attributes_of(function.result_attributes), self.use(value)
            results.append(self.constrained(attributes, value.type, cells))
            if attributes.dereferenceable or attributes.dereferenceable_or_null:
                self._require_lasting(results[0][0].value, value.type, or_null=not attributes.dereferenceable)
            for argument in (each for each in function.arguments if "returned" in each.attributes):
                for result, given in zip(cells, self.values[argument], strict=True) if not self.is_source else ():
                    is_equal = ~result.poison & ~given.poison & self.terms.eq(result.value, given.value)
                    same = is_equal | (result.poison & given.poison)
                    self.require(same, "the result may differ from the parameter that is marked returned")
        self.require(self.terms.truth("noreturn" not in function.attributes), "a noreturn function may return")
        if self.is_source and results:
            self.run.returned_poison.append((self.state.guard, *(cell.poison for cell in results[0])))
        self.poison_dead_writes()
        self.event(RETURN, instruction, results, Reach())
