"""Symbolic execution of control flow: runs a function's blocks in order, and merges the paths that meet."""

from __future__ import annotations

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from burnish.errors import Unsupported
from burnish.ir.cfg import Loop
from burnish.ir.model import Block, Instruction
from burnish.ir.values import Value
from burnish.semantics.table import Lane
from burnish.smt.bdd import Cond
from burnish.verify.kernel.instructions import InstructionExecutor
from burnish.verify.kernel.run import Run, Side, State, Values
from burnish.verify.kernel.terms.nodes import Cells

#: A guard is long if it has more atoms than this.
_LONG_GUARD = 40


class Position(NamedTuple):
    """Control at the start of a block, with the values of its phis and of what the iteration has computed so far."""

    state: State
    values: Values

    def under(self, guard: Cond) -> Position:
        return Position(self.state.under(guard), self.values)


@dataclass
class Exits:
    """The ways out of one loop, over all the iterations that were run."""

    loop: Loop
    #: The values of the loop that are used after it.
    live_out: list[Instruction]
    taken: list[tuple[Block, Block, Position, Values]] = field(default_factory=list)


class ControlExecutor(InstructionExecutor):
    def __init__(self, run: Run, side: Side) -> None:
        super().__init__(run, side)
        self.pending: dict[Block, list[Position]] = defaultdict(list)
        #: One for each loop that control is in.
        self.open: list[Exits] = []
        self._members: dict[Loop | None, list[Block]] = defaultdict(list)
        for block in side.cfg.order:
            loop = side.cfg.loop_of.get(block)
            self._members[loop].append(block)
            if loop and loop.header is block:
                self._members[loop.parent].append(block)
        self._users = side.function.users() if side.cfg.loops else {}

    @abstractmethod
    def run_loop(self, loop: Loop) -> None:
        """Take control from the arrivals at the header to the loop's exits."""

    @abstractmethod
    def abandon(self, state: State) -> None:
        """Follow a path no further."""

    def decide(self, test: Cond) -> Cond:
        """The condition by which a branch is to be known."""
        return test

    def arriving(self, phi: Instruction, arrivals: list[Position]) -> list[Cells]:
        """The cells by which a phi's operands are to be known."""
        return [arrival.values[phi] for arrival in arrivals]

    def entered(self) -> None:
        """Control has just reached a block, or an edge."""

    def execute_function(self) -> None:
        self.start()
        self.pending[self.side.function.entry].append(Position(self.state, {}))
        self._run(None, self._members[None])
        self.run.well_defined.equate_rereads()

    def _run(self, loop: Loop | None, blocks: Iterable[Block]) -> None:
        for block in blocks:
            inner = self.side.cfg.loop_of.get(block)
            if inner is not loop and inner and self.pending.get(block):
                self._run_inner(inner)
            elif self.arrive(block):
                self._run_body(block)

    def _live_out(self, loop: Loop) -> list[Instruction]:
        return [item for item in loop.instructions() if any(u.block not in loop for u in self._users.get(item, ()))]

    def _run_inner(self, loop: Loop) -> None:
        live_out = self._live_out(loop)
        exits, scope = Exits(loop, live_out), self.scope
        self.open.append(exits)
        self.run_loop(loop)
        self.open.pop()
        self.scope = scope
        for value in live_out:
            known = [(arrival.state.guard, values[value]) for _, _, arrival, values in exits.taken if value in values]
            if known := [(guard, cells) for guard, cells in known if not guard.never]:
                guard = self.terms.any(*(guard for guard, _ in known))
                self.values[value] = self.context.choose(
                    [test.given(guard) for test, _ in known], [v for _, v in known]
                )
        for origin, block, arrival, _ in exits.taken:
            self._deliver(origin, block, arrival)

    def arrive(self, block: Block) -> bool:
        """Merge the arrivals at a block into the present state. False if there are none."""
        arrivals = [arrival for arrival in self.pending.pop(block, ()) if not arrival.state.guard.never]
        if not arrivals:
            return False
        self.context.queries.check_time()
        self.state, tests = self.context.merge([arrival.state for arrival in arrivals])
        self.terms.set_clock(self.state.guard, self.side.cfg.rank[block] if self.is_source else 0)
        if not self.open and not any(self.pending.values()):
            self._abbreviate()
        self.entered()
        for phi in block.phis:
            self.at = phi
            cells = self.flagged(phi, self.context.choose(tests, self.arriving(phi, arrivals)))
            self.values[phi] = tuple(Lane(self.settle(value), poison) for value, poison in cells)
        return True

    def _abbreviate(self) -> None:
        """Where all paths meet, a long guard becomes one flag, so that later steps do not pay for its length."""
        guard, flags = self.state.guard, self.run.abbreviations
        if self.is_source and len(guard.atoms()) > _LONG_GUARD and not self.certificate.quantifies:
            flags[guard] = self.terms.flag(("reaches", self.run.visit("reaches")))
            self.facts.abbreviate(guard, flags[guard])
            self.run.well_defined.abbreviate(guard, flags[guard])
        self.state.guard = flags.get(guard, guard)

    def _run_body(self, block: Block) -> None:
        for instruction in block.instructions[:-1]:
            if instruction.opcode != "phi":
                self.execute(instruction)
            if self.state.guard.never:
                return
        self.at = block.terminator
        for successor, state in self._departures(block.terminator):
            self.state = state
            if not self.state.guard.never:
                self.entered()
                values: Values = {phi: self.get(phi.incoming(block)) for phi in successor.phis}
                self._deliver(block, successor, Position(self.state, values))

    def _deliver(self, origin: Block, block: Block, arrival: Position) -> None:
        if not self.open or block in self.open[-1].loop:
            self.pending[block].append(arrival)
            return
        exits, dominates = self.open[-1], self.side.cfg.dominators.dominates
        computed = (value for value in exits.live_out if value in self.values and dominates(value.block, origin))
        exits.taken.append((origin, block, arrival, {value: self.values[value] for value in computed}))

    def _departures(self, terminator: Instruction) -> list[tuple[Block, State]]:
        if terminator.opcode != "invoke":
            self.require_demands(self.context.demands.get(terminator, ()))
            state = self.state
            return [(block, state.under(state.guard & test)) for block, test in self._edges(terminator).items()]
        self.landings = []
        self.execute(terminator)
        return [(terminator.targets[0], self.state), *((terminator.targets[1], each) for each in self.landings)]

    def _edges(self, terminator: Instruction) -> dict[Block, Cond]:
        terms, targets, operands = self.terms, terminator.targets, terminator.operands
        if terminator.opcode == "ret":
            self.leave(terminator)
        elif terminator.opcode == "resume":
            self.resume_unwinding(terminator, operands[0].type, self.use(operands[0]))
        elif terminator.opcode == "unreachable":
            self.require(terms.false, "unreachable may be reached")
        elif terminator.opcode not in ("br", "switch"):
            raise Unsupported(f"the instruction {terminator.opcode}")
        if not targets or not operands:
            return dict.fromkeys(targets, terms.true)
        value, poison = self.get(operands[0])[0]
        if terminator.opcode == "br":
            taken = self.decide(terms.to_condition(value))
            self.defined(Lane(terms.from_condition(taken), poison), "the condition of a branch")
            return {targets[0]: terms.true} if targets[0] is targets[1] else {targets[0]: taken, targets[1]: ~taken}
        self.defined(Lane(value, poison), "the condition of a switch")
        edges: dict[Block, Cond] = defaultdict(lambda: terms.false)
        rest = terms.true
        # In order of value, so that the conditions do not depend on the order in which the cases are listed.
        cases = [(self.get(case)[0].value, block) for case, block in zip(operands[1:], targets[1:], strict=True)]
        for case, block in sorted(cases, key=lambda pair: pair[0].data):
            test = terms.eq(value, case)
            edges[block] |= rest & test
            rest &= ~test
        edges[targets[0]] |= rest
        return {block: self.decide(test) for block, test in edges.items()}

    def to_cut(self, loop: Loop, cut: Block) -> Position | None:
        """Run from the arrivals at the header up to the block `cut`."""
        blocks = self._members[loop]
        if self.side.cfg.loop_of.get(cut) is not loop:
            raise Unsupported("a cut point outside its loop")
        head = blocks[: blocks.index(cut)]
        self._run(loop, head)
        arrivals = self.pending.pop(cut, [])
        # What passes the cut by can only leave the loop.
        self._run(loop, blocks[len(head) + 1 :])
        for stray in self.pending.pop(loop.header, []):
            self.abandon(stray.state)
        self.pending[cut] = arrivals
        if not self.arrive(cut):
            return None
        sure = (block for block in head if self.side.cfg.dominators.dominates(block, cut))
        computed: list[Value] = [*(item for block in sure for item in block.instructions), *cut.phis]
        inner = (self.side.cfg.loop_of[block] for block in head if self.side.cfg.loop_of[block] is not loop)
        results = (item for each in inner for item in self._live_out(each))
        computed += [item for item in results if self.side.cfg.dominators.dominates(item.block, cut)]
        return Position(self.state, {value: self.values[value] for value in computed if value in self.values})

    def iterate(self, loop: Loop, cut: Block, position: Position | None) -> Position | None:
        """Go once round the loop, from the cut to the cut."""
        if position is None or position.state.guard.never:
            return None
        self.finish_iteration(loop, cut, position)
        return self.to_cut(loop, cut)

    def finish_iteration(self, loop: Loop, cut: Block, position: Position) -> None:
        self.resume(position)
        self._run_body(cut)
        blocks = self._members[loop]
        self._run(loop, blocks[blocks.index(cut) + 1 :])

    def resume(self, position: Position) -> None:
        self.state = position.state.under(position.state.guard)
        self.terms.set_clock(self.state.guard)
        self.values.update(position.values)

    def join(self, positions: list[Position | None]) -> Position | None:
        live = [position for position in positions if position and not position.state.guard.never]
        if not live:
            return None
        state, tests = self.context.merge([position.state for position in live])
        common = [value for value in live[0].values if all(value in position.values for position in live)]
        return Position(state, {v: self.context.choose(tests, [each.values[v] for each in live]) for v in common})
