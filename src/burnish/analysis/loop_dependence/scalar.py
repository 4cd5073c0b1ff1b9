"""Loop-carried dependences through scalars and control: recurrences, reductions and uncounted exits."""

from collections.abc import Iterator
from dataclasses import dataclass

from burnish.analysis.induction import exit_tests, inductions
from burnish.analysis.pointers.program import Procedure
from burnish.errors import Position
from burnish.ir.cfg import Loop
from burnish.ir.debuginfo import loop_position, position
from burnish.ir.graph import postorder, reachable
from burnish.ir.model import Block, Instruction
from burnish.ir.values import Value
from burnish.semantics.effects import effects_of

#: Operations whose order does not matter, up to rounding; those of one family may be mixed.
_FAMILIES = {"add": "+", "sub": "+", "fadd": "+", "fsub": "+", "llvm.fmuladd": "+", "mul": "*", "fmul": "*"}
_FAMILIES |= {name: name for name in ("and", "or", "xor", "llvm.maxnum", "llvm.minnum")}
#: The one operand through which these accumulate.
_ACCUMULATOR = {"sub": 0, "fsub": 0, "llvm.fmuladd": 3}
#: A sum that is rounded to an integer at each step depends on the order.
_RESIZES = frozenset(["trunc", "zext", "sext", "fptrunc", "fpext"])
_FAILURES = frozenset(["abort", "__assert_fail", "__assert_rtn", "llvm.trap", "llvm.ubsantrap"])


@dataclass(frozen=True)
class Cause:
    """A reason why iterations may depend on each other."""

    probability: float
    message: str
    position: Position
    #: The second access, for a dependence through memory.
    other: Position | None = None


class Carried:
    def __init__(self, procedure: Procedure, loop: Loop) -> None:
        self._procedure, self._loop = procedure, loop
        self._counters = inductions(loop)
        self._users: dict[Value, list[Instruction]] = {}
        for instruction in loop.instructions():
            for operand in instruction.operands:
                self._users.setdefault(operand, []).append(instruction)
        phis = [phi for phi in loop.header.phis if phi not in self._counters and self._is_read(phi)]
        accumulating = [phi for phi in phis if self._accumulates(phi) or self._keeps_extreme(phi)]
        self.reductions = tuple(dict.fromkeys(map(self._name, accumulating)))
        self._recurrences = [phi for phi in phis if phi not in accumulating]

    def causes(self) -> Iterator[Cause]:
        for phi in self._recurrences:
            message = f"each iteration needs the value that the one before left in {self._name(phi)}"
            yield Cause(1.0, message, loop_position(self._loop))
        counted = {test.branch for test in exit_tests(self._procedure.cfg, self._loop)}
        for block, outside in self._loop.exits:
            branch = block.terminator
            if branch not in counted and not _only_fails(outside) and not self._counts(branch):
                where = position(branch)
                yield Cause(
                    1.0, f"an iteration runs only if those before it passed the test at line {where.line}", where
                )

    def _later(self, value: Value) -> list[Instruction]:
        return self._users.get(value, [])

    def _is_read(self, phi: Instruction) -> bool:
        """A variable that iterations only overwrite has a phi too, for the code after the loop."""
        merges = reachable([phi], lambda each: [user for user in self._later(each) if user.opcode == "phi"])
        return any(user.opcode != "phi" for each in merges for user in self._later(each))

    def _accumulates(self, phi: Instruction) -> bool:
        """All that depends on it is one chain of operations of one family, which leads back to it alone."""
        chain = reachable([phi], self._later)
        families = set()
        for step in chain:
            name = _operation(step)
            inputs = [index for index, operand in enumerate(step.operands) if operand in chain]
            if step.opcode == "phi" or step.opcode in _RESIZES:
                is_reset = step is not phi and len(inputs) < len(step.operands)
                if is_reset or (step.block is self._loop.header and step.opcode == "phi" and step is not phi):
                    return False
            elif name not in _FAMILIES or inputs != [_ACCUMULATOR.get(name, inputs[0])]:
                return False
            else:
                families.add(_FAMILIES[name])
        return len(families) == 1 and all(each in chain for each in self._from_inside(phi))

    def _keeps_extreme(self, phi: Instruction) -> bool:
        """As in `if (x > best) best = x`: it is only compared, by order, and the comparison chooses its next value."""
        chain = reachable([phi], lambda each: self._later(each) if each.opcode == "phi" else [])
        tests = [step for step in chain if step.opcode != "phi"]
        if len(tests) != 1 or tests[0].predicate[1:] not in ("gt", "ge", "lt", "le"):
            return False
        candidates = [operand for operand in tests[0].operands if operand not in chain]
        merges = (step for step in chain if step.opcode == "phi")
        assigned = [value for merge in merges for value in self._from_inside(merge) if value not in chain]
        if len(candidates) != 1 or not all(_are_alike(candidates[0], value) for value in assigned):
            return False
        return self._only_chooses(tests[0], chain)

    def _only_chooses(self, test: Instruction, chain: set[Instruction]) -> bool:
        """Whether all that follows from the test is which value the chain gets, or a variable that is not read."""
        users, cfg = self._later(test), self._procedure.cfg
        join = cfg.post_dominators.parent.get(test.block)
        if users != [test.block.terminator] or join is None or join not in self._loop:
            return False
        arms = postorder(test.block.successors, lambda arm: arm.successors, seen={join})
        items = [item for arm in arms for item in arm.instructions[:-1]]
        if not all(effects_of(item).is_removable and item.opcode != "phi" for item in items):
            return False
        choices = [phi for phi in join.phis if phi in chain]
        others = (phi for phi in join.phis if phi not in chain)
        # Elsewhere the chain only passes on what it is given.
        merges = (step for step in chain if step.opcode == "phi" and step not in choices)
        is_kept = all(value in chain for merge in merges for value in self._from_inside(merge))
        return len(choices) == 1 and is_kept and not any(map(self._is_read, others))

    def _from_inside(self, phi: Instruction) -> list[Value]:
        return [value for value, source in zip(phi.operands, phi.targets, strict=True) if source in self._loop]

    def _counts(self, branch: Instruction) -> bool:
        """As in `i < s->n / 2`. If the loop changes such a bound, that shows as a dependence through memory."""
        test = branch.operands[0] if branch.operands and branch.block is self._loop.header else None
        if not isinstance(test, Instruction) or test.opcode != "icmp":
            return False
        sides = sorted((self._ingredients(operand) for operand in test.operands), key=lambda side: "counter" in side)
        return sides[1] == {"counter"} and sides[0] <= {"load"}

    def _ingredients(self, value: Value) -> set[str]:
        """The kinds of things within the loop, other than arithmetic, from which a value is computed."""

        def operands(each: Value) -> list[Value]:
            return (
                each.operands
                if isinstance(each, Instruction) and self._loop.defines(each) and each.opcode != "phi"
                else []
            )

        parts = [
            each for each in reachable([value], operands) if isinstance(each, Instruction) and self._loop.defines(each)
        ]
        kinds = {"counter" if each in self._counters else each.opcode for each in parts}
        return kinds & {"counter", "load", "call", "invoke", "phi", "atomicrmw", "cmpxchg"}

    def _name(self, phi: Instruction) -> str:
        pending = self._from_inside(phi)
        for value in pending:
            if isinstance(value, Instruction) and value.opcode == "phi":
                pending += [each for each in self._from_inside(value) if each not in pending]
            elif isinstance(value, Instruction) and value in self._procedure.assignments:
                return self._procedure.assignments[value]
        return self._procedure.assignments.get(pending[0], "a variable")


def _only_fails(block: Block) -> bool:
    """Which iteration fails an assertion does not matter. Which one prints its answer and exits does."""
    calls = (item for item in block.instructions if item.site is not None)
    return block.terminator.opcode == "unreachable" and all(call.callee in _FAILURES for call in calls)


def _operation(instruction: Instruction) -> str:
    return (instruction.callee or "").rpartition(".")[0] or instruction.opcode


def _are_alike(first: Value, second: Value) -> bool:
    """The same expression, written twice."""
    if first is second or not isinstance(first, Instruction) or not isinstance(second, Instruction):
        return first is second
    is_same_kind = first.opcode == second.opcode != "phi" and len(first.operands) == len(second.operands)
    return is_same_kind and all(map(_are_alike, first.operands, second.operands))
