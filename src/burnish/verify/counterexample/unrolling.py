"""Runs the kernel's executor on both sides with every loop unrolled, and records the terms that a replay needs."""

from collections.abc import Sequence
from typing import NamedTuple

from burnish.ir.model import Instruction
from burnish.ir.values import Value
from burnish.smt.bdd import Cond
from burnish.verify.kernel.certificate import Unrolled
from burnish.verify.kernel.events import Event
from burnish.verify.kernel.instructions import InstructionExecutor
from burnish.verify.kernel.lockstep import LockstepExecutor
from burnish.verify.kernel.run import Context, Run
from burnish.verify.kernel.source import SourceExecutor
from burnish.verify.kernel.terms.nodes import Cells, Node
from burnish.verify.search.simulation import Quantified


class Step(NamedTuple):
    """One execution of an instruction, which happens where the guard holds."""

    guard: Cond
    instruction: Instruction
    cells: Cells


class ExternalCall(NamedTuple):
    guard: Cond
    instruction: Instruction
    arguments: Sequence[Cells]
    result: Cells
    #: None for a call without side effects.
    event: Event | None


class _Recorder(InstructionExecutor):
    """Each list is in an order that every path follows."""

    def start(self) -> None:
        self.calls: list[ExternalCall] = []
        self.loads: list[Step] = []
        #: What each `store` and `ret` sees in its operand, and what each `freeze` gives.
        self.observations: list[Step] = []
        self.latest_event: Event | None = None
        super().start()

    def use(self, value: Value) -> Cells:
        cells = super().use(value)
        if self.at and self.at.opcode in ("store", "ret"):
            self.observations.append(Step(self.state.guard, self.at, cells))
        return cells

    def freeze(self, instruction: Instruction) -> Cells:
        self.observations.append(Step(self.state.guard, instruction, super().freeze(instruction)))
        return self.observations[-1].cells

    def load(self, instruction: Instruction) -> Cells:
        self.loads.append(Step(self.state.guard, instruction, super().load(instruction)))
        return self.loads[-1].cells

    def call_external(self, call: Instruction, arguments: Sequence[Cells]) -> Cells:
        guard, self.latest_event = self.state.guard, None
        result = super().call_external(call, arguments)
        self.calls.append(ExternalCall(guard, call, arguments, result, self.latest_event))
        return result


class RecordedSource(_Recorder, SourceExecutor):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        #: Each request for heap memory, with its result.
        self.allocations: list[Step] = []

    def folded_comparison(self, from_library: Node, left: Node, right: Node) -> Node:
        """A difference must show whatever `memcmp` gives beyond its sign."""
        return self.own_choice("comparison", from_library.bits, self.terms.concat(left, right))

    def happen(self, event: Event) -> Cells:
        self.latest_event, cells = event, super().happen(event)
        if event.kind[0] == "allocate":
            self.allocations.append(Step(event.state.guard, event.instruction, cells))
        return cells


class RecordedTarget(_Recorder, LockstepExecutor):
    def __init__(self, source: RecordedSource) -> None:
        super().__init__(source)
        #: The choices that it makes, such as the payload of a NaN, and where it makes them.
        self.choices: list[tuple[Cond, Node]] = []

    def own_choice(self, reason: str, bits: int, varied: Node) -> Node:
        self.choices.append((self.state.guard, super().own_choice(reason, bits, varied)))
        return self.choices[-1][1]


class Unrolling:
    """The runs in which each loop goes round at most so many times."""

    def __init__(self, context: Context, iterations: int) -> None:
        # Unlike a proof, this lets the source choose with foresight of what calls return. That only hides differences.
        self.run = Run(context, Quantified(Unrolled(iterations + 1, truncates=True)), has_calls=False)
        self.source = RecordedSource(self.run)
        self.source.execute_function()
        self.target = RecordedTarget(self.source)
        self.target.execute_function()
