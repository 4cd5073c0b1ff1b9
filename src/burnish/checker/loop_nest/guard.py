"""Reads the guards of a loop in lock step back from the target, as polynomials in the source's values."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from burnish.analysis.polyhedral.conditions import Clause, RuntimeGuard
from burnish.analysis.polyhedral.dependences import callee_guard, path_guard
from burnish.analysis.polyhedral.nest import ERRNO, WORD_BITS, Nest
from burnish.analysis.polyhedral.polynomial import Polynomial
from burnish.checker.loop_nest.patterns import matched
from burnish.checker.side_conditions import is_bare, same_operation
from burnish.checker.witness import Rejected, require
from burnish.ir.cfg import CFG
from burnish.ir.model import Block, Instruction
from burnish.ir.types import I8, I64
from burnish.ir.values import ConstInt, Value
from burnish.semantics.effects import locates_errno

#: Without flags, none of these makes poison or traps.
_TOTAL = ("add", "sub", "mul", "and", "or", "icmp", "zext", "trunc", "ptrtoint", "br")


class GuardReader:
    def __init__(self, nest: Nest, target: CFG, blocks: Sequence[Block], originals: Mapping[Value, Value]) -> None:
        """`blocks` hold the guards. Only the first, the loop's header, has phis."""
        self._nest, self._cfg, self._blocks, self._originals = nest, target, blocks, originals
        self._code = {item for block in blocks for item in block.instructions if item not in blocks[0].phis}
        self._read: dict[Value, Polynomial] = {}
        frozen = [item.operands[0] for item in self._code if item.opcode == "freeze"]
        require(len(set(frozen)) == len(frozen), "an input of the guard is frozen twice")
        require(sum(map(locates_errno, self._code)) <= 1, "the guard asks for errno twice")
        self._loads: dict[Value, Instruction] = {
            item: self._source_of(item) for item in self._code if item.opcode == "load"
        }
        require(len(set(self._loads.values())) == len(self._loads), "the guard loads a parameter twice")
        computed = self._code - self._loads.keys()
        for item in self._code:
            require(not item.flags and is_bare(item), "the guard promises something")
            if item.opcode not in ("freeze", "load") and not locates_errno(item):
                is_defined = all(isinstance(each, ConstInt) or each in computed for each in item.operands)
                require(item.opcode in _TOTAL and is_defined, "the guard may read poison or have an effect")

    def _source_of(self, load: Instruction) -> Instruction:
        pointer = self._originals.get(load.operands[0], load.operands[0])
        for source in self._nest.invariant_loads.values():
            if source.operands[0] is pointer and same_operation(source, load):
                return source
        raise Rejected("the guard loads what is no parameter")

    def require_safe_loads(self) -> None:
        for load, source in self._loads.items():
            if isinstance(load, Instruction) and not self._nest.is_loaded_first(source):
                self.require_established(path_guard(self._nest), load.block)
                if self._nest.may_follow_pointer_call(source):
                    self.require_established(callee_guard(self._nest), load.block)

    def require_established(self, needed: RuntimeGuard, entry: Block) -> None:
        """By the branches on the only way to `entry`."""
        clauses: set[Clause] = set()
        equalities: list[set[Polynomial]] = []
        bounded: set[Polynomial] = set()
        for test in self._tests_before(entry):
            with suppress(Rejected):
                if test.predicate == "ult" and self.polynomial(test.operands[1]).constant == 1 << needed.bits:
                    bounded.update(map(self.polynomial, self._leaves(test.operands[0], "or")))
                elif all(self._own(each).predicate == "eq" for each in self._leaves(test, "or")):
                    sides = (map(self.polynomial, self._own(each).operands) for each in self._leaves(test, "or"))
                    equalities.append({left - right for left, right in sides})
                else:
                    clauses.add(frozenset(map(self._inequality, self._leaves(test, "or"))))
        require(bounded.issuperset(map(Polynomial.of, needed.parameters)), "the guard does not bound a parameter")
        require(clauses.issuperset(needed.clauses), "the guard lacks a condition")
        is_known = all(any(each <= allowed for each in equalities) for allowed in needed.equalities)
        require(is_known, "the guard does not know where a call leads")

    def address(self, value: Value) -> Polynomial:
        """Of a frozen pointer parameter plus an offset in bytes."""
        base, offset = matched(value, "getelementptr", 2)
        is_plain = isinstance(value, Instruction) and value.element_type is I8 and not self.polynomial(offset).pointers
        require(is_plain, "an address is not made from the guard's values")
        return self._parameter(self._own(base)) + self.polynomial(offset)

    def polynomial(self, value: Value) -> Polynomial:
        """Of a word, modulo 2 ** 64."""
        require(value.type is I64, "the guard computes in too few bits")
        if isinstance(value, ConstInt):
            return Polynomial.of(value.signed)
        if value not in self._read:
            self._read[value] = self._compute(self._own(value)).wrapped(WORD_BITS)
        return self._read[value]

    def _compute(self, item: Instruction) -> Polynomial:
        match item.opcode:
            case "add":
                return self.polynomial(item.operands[0]) + self.polynomial(item.operands[1])
            case "sub":
                return self.polynomial(item.operands[0]) - self.polynomial(item.operands[1])
            case "mul":
                return self.polynomial(item.operands[0]) * self.polynomial(item.operands[1])
            case "zext" | "ptrtoint":
                return self._parameter(self._own(item.operands[0]))
        return self._parameter(item)

    def _parameter(self, item: Instruction) -> Polynomial:
        if locates_errno(item):
            return Polynomial.of(ERRNO)
        require(item.opcode == "freeze", "the guard has a strange instruction")
        operand = item.operands[0]
        value = self._loads[operand] if operand in self._loads else self._originals.get(operand, operand)
        names = [name for name, parameter in self._nest.parameters.items() if parameter is value]
        require(names, "the guard reads what is no parameter")
        return Polynomial.of(names[0])

    def _inequality(self, value: Value) -> Polynomial:
        """Only these two forms are exact: the needed polynomials fit a word, and pointers are read as one."""
        test = self._own(value)
        require(test.opcode == "icmp" and test.predicate == "sge", "the guard has a strange test")
        left, right = map(self.polynomial, test.operands)
        is_plain = not left.pointers and not right
        is_distance = (
            left == left.pointers and sorted(left.terms.values()) in ([-1], [1], [-1, 1]) and not right.pointers
        )
        require(is_plain or is_distance, "the guard has a strange test")
        return left - right

    def _tests_before(self, block: Block) -> Iterator[Instruction]:
        while block is not self._blocks[0] and len(self._cfg.predecessors[block]) == 1:
            branch = self._cfg.predecessors[block][0].terminator
            require(branch in self._code, "a group is entered without its guard")
            if branch.operands and branch.targets[0] is block and branch.targets[1] is not block:
                yield from (each for each in self._leaves(branch.operands[0], "and") if isinstance(each, Instruction))
            block = branch.block

    def _leaves(self, value: Value, opcode: str) -> Iterator[Value]:
        pending = [value]
        while pending:
            value = pending.pop()
            if isinstance(value, Instruction) and value in self._code and value.opcode == opcode:
                pending += value.operands
            else:
                yield value

    def _own(self, value: Value) -> Instruction:
        if not isinstance(value, Instruction) or value not in self._code:
            raise Rejected("the guard is not made of new instructions")
        return value
