"""Symbolic execution of inserted straight-line code, over stack slots that nothing else can reach."""

from collections.abc import Iterable, Mapping

from burnish.checker.side_conditions import is_bare
from burnish.checker.witness import Rejected, require
from burnish.ir.model import Instruction
from burnish.ir.module import Module
from burnish.ir.types import PTR, FunctionType, IntType, Type
from burnish.ir.values import NULL, Value, const_int
from burnish.semantics.concrete import constant_lanes
from burnish.semantics.effects import effects_of, errno_locator
from burnish.semantics.operations import apply, basic_operation_of, operands_of
from burnish.semantics.symbolic import Terms
from burnish.semantics.table import Lane, Lanes, lane_types
from burnish.smt.small_model import ranked
from burnish.smt.solver import Answer, Budget, Term

Symbolic = Lanes[Term, Term]
_BUDGET = Budget(work=200_000)


class Prover:
    """Hands out the same unknowns to each snippet, so that snippets of one shape make one formula, proved once."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.alg = Terms()
        self.address_bits = module.layout.pointer_bits()
        self._unknowns: dict[tuple[object, Type], Symbolic] = {}
        self._solver = self.alg.solver()
        self._proved = {self.alg.true}

    def unknown(self, key: object, type: Type) -> Symbolic:
        """A pointer is its address. Poison stands for `undef` too, which it covers."""
        if (key, type) not in self._unknowns:
            widths = map(self.module.layout.bits, lane_types(type))
            lanes = (Lane(self.alg.variable("value", bits), self.alg.condition("poison")) for bits in widths)
            self._unknowns[key, type] = tuple(lanes)
        return self._unknowns[key, type]

    def defined(self, lanes: Symbolic) -> Symbolic:
        return tuple(Lane(lane.value, self.alg.false) for lane in lanes)

    def require(self, claim: Term, failure: str) -> None:
        if claim not in self._proved:
            # Ranks are quick, but forget how a vector key's lanes make up its bits.
            exact = self.alg.not_(claim)
            counterexamples = (ranked(self.alg.manager, exact, self.address_bits), exact)
            require(any(self._solver.check(each, budget=_BUDGET) is Answer.UNSAT for each in counterexamples), failure)
            self._proved.add(claim)


class Snippet:
    """One run of inserted instructions. It knows nothing of the values that it takes from the code around it."""

    def __init__(self, prover: Prover, slots: Mapping[Value, Symbolic], well_defined: Iterable[Value]) -> None:
        self._prover = prover
        self._well_defined = set(well_defined)
        self._values: dict[Value, Symbolic] = {}
        self.before = slots
        self.after = dict(slots)

    @property
    def errno(self) -> Symbolic:
        return self._prover.defined(self._prover.unknown("errno", PTR))

    def value(self, value: Value) -> Symbolic:
        if value not in self._values:
            plain = const_int(IntType(self._prover.address_bits), 0) if value is NULL else value
            lanes = constant_lanes(self._prover.alg, plain) or self._prover.unknown(len(self._values), value.type)
            is_frozen = isinstance(value, Instruction) and value.opcode == "freeze"
            self._values[value] = self._prover.defined(lanes) if is_frozen or value in self._well_defined else lanes
        return self._values[value]

    def run(self, instructions: Iterable[Instruction]) -> None:
        for instruction in instructions:
            require(is_bare(instruction), "new code carries attributes or metadata")
            if instruction.opcode == "store":
                self.after[self._slot(instruction, instruction.operands[0].type)] = self.value(instruction.operands[0])
            else:
                self._values[instruction] = self._evaluate(instruction)

    def _slot(self, access: Instruction, type: Type) -> Value:
        slot = access.operands[-1]
        fits = isinstance(slot, Instruction) and slot.element_type is type and access.align <= slot.align
        require(fits and slot in self.before and not access.flags, "new code touches the program's memory")
        return slot

    def _evaluate(self, instruction: Instruction) -> Symbolic:
        prover, alg = self._prover, self._prover.alg
        if instruction.opcode == "load":
            return self.after[self._slot(instruction, instruction.type)]
        if instruction.opcode == "ptrtoint" and instruction.operands[0].type is PTR:
            (address,) = self.value(instruction.operands[0])
            return (Lane(alg.resize(address.value, prover.module.layout.bits(instruction.type)), address.poison),)
        if instruction.opcode == "freeze":
            pairs = zip(
                self.value(instruction.operands[0]), prover.unknown(len(self._values), instruction.type), strict=True
            )
            return tuple(Lane(alg.ite(lane.poison, other.value, lane.value), alg.false) for lane, other in pairs)
        site = instruction.site
        if site and instruction.callee and instruction.callee == errno_locator(prover.module):
            is_the_library_s = not prover.module.functions[instruction.callee].is_definition
            require(is_the_library_s and site.signature is FunctionType(PTR, (), False), "errno is not the library's")
            return self.errno
        operation = basic_operation_of(instruction)
        if operation is None or not (site or effects_of(instruction).is_speculatable):
            raise Rejected("new code may have an effect")
        return apply(alg, operation, [self.value(operand) for operand in operands_of(instruction)]).lanes
