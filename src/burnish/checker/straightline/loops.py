"""Reads a loop without memory, or a tree of straight code, as a BitLoop: a function of one word."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

from burnish.analysis.bitloops import BitLoop, LoopOutput, Recurrence
from burnish.checker.straightline.lifting import guards_at, view_of
from burnish.errors import Unsupported
from burnish.ir.cfg import CFG, Loop
from burnish.ir.graph import postorder, reachable
from burnish.ir.model import Block, Instruction
from burnish.ir.types import IntType
from burnish.ir.values import Constant, ConstInt, Value
from burnish.semantics.effects import effects_of
from burnish.semantics.expressions import WELL_DEFINED, Expr, Input, build, literal, walk

_WIDEST = 64
_LARGEST_TREE = 400
_TRUE, _FALSE = literal(1, 1), literal(0, 1)


@dataclass(frozen=True)
class Offset:
    """A total that the loop only adds to, or only flips bits of, is run from 0 and combined with its start after."""

    opcode: str
    start: Value


@dataclass(frozen=True)
class Lifted:
    loop: BitLoop
    word: Value
    #: One for each of the loop's outputs: a value of the loop that is used after it, or a phi at one of its exits.
    results: list[Instruction]
    offsets: Mapping[Instruction, Offset]
    #: Where the loop leads. If there are two, a last output says whether it is the first.
    exits: list[Block]


def lift_tree(cfg: CFG, root: Instruction) -> Lifted:
    reader = _Reader()
    tree: list[Value] = postorder([root], lambda value: view.operands if (view := view_of(value)) else ())
    if len(tree) > _LARGEST_TREE:
        raise Unsupported("too much code")
    for value in tree:
        if view_of(value) and isinstance(value, Instruction):
            reader.compute(value)
    word, node = reader.only_word()
    return Lifted(BitLoop(node, (LoopOutput(_TRUE, reader.read(root)),), _FALSE, given=[node]), word, [root], {}, [])


def lift_loop(cfg: CFG, loop: Loop) -> Lifted:
    """Raises Unsupported unless the loop is such a function."""
    entries, exits = cfg.entries(loop), list(dict.fromkeys(to for _, to in loop.exits))
    if loop.children or not cfg.is_reducible or len(entries) != 1 or len(exits) not in (1, 2):
        raise Unsupported("a loop of another shape")
    return _LoopReader(cfg, loop, entries[0]).lift(exits)


class _Reader:
    def __init__(self) -> None:
        self.expressions: dict[Value, Expr] = {}
        self.words: dict[Value, Input] = {}

    def read(self, value: Value) -> Expr:
        """A value from before the loop is followed back through whatever has only one variable operand."""
        if value not in self.expressions:
            if not isinstance(value.type, IntType) or value.type.bits > _WIDEST:
                raise Unsupported(f"a value of type {value.type}")
            view = view_of(value)
            if isinstance(value, ConstInt):
                self.expressions[value] = literal(value.value, value.type.bits)
            elif isinstance(value, Constant):
                raise Unsupported(f"the constant {value}")
            elif view and isinstance(value, Instruction) and _is_unary(value):
                self.compute(value)
            else:
                self.expressions[value] = self.words[value] = Input(
                    f"x{len(self.words)}", value.type.bits, WELL_DEFINED
                )
        return self.expressions[value]

    def compute(self, instruction: Instruction, keeps_flags: bool = True) -> None:
        view = view_of(instruction)
        if view is None or (instruction.site is None and not effects_of(instruction).is_speculatable):
            raise Unsupported(f"a {instruction.opcode}")
        assert isinstance(instruction.type, IntType)
        flags = view.flags if keeps_flags else ()
        self.expressions[instruction] = build(
            view.name, *map(self.read, view.operands), bits=instruction.type.bits, flags=flags
        )

    def only_word(self) -> tuple[Value, Input]:
        if len(self.words) != 1:
            raise Unsupported("a function of several values, or of none")
        return next(iter(self.words.items()))


def _is_unary(instruction: Instruction) -> bool:
    view = view_of(instruction)
    variables = {value for value in view.operands if not isinstance(value, ConstInt)} if view else set()
    is_total = instruction.site is not None or effects_of(instruction).is_speculatable
    return (
        len(variables) == 1
        and is_total
        and all(isinstance(v.type, IntType) and v.type.bits <= _WIDEST for v in variables)
    )


class _LoopReader(_Reader):
    def __init__(self, cfg: CFG, loop: Loop, entry: Block) -> None:
        super().__init__()
        self.cfg, self.loop, self.entry = cfg, loop, entry
        self.users = cfg.function.users()
        self.offsets: dict[Instruction, Offset] = {}
        #: Whether an iteration takes each edge. Each is poison if a branch before it is on poison.
        self.taken: dict[tuple[Block, Block], Expr] = {}

    def lift(self, exits: list[Block]) -> Lifted:
        header = self.loop.header
        starts = {phi: self._start(phi) for phi in header.phis}
        variables = {phi: Input(f"v{index}", starts[phi].bits, WELL_DEFINED) for index, phi in enumerate(starts)}
        self.expressions.update(variables.items())
        for block in self.loop.blocks:
            self._run(block)
        state = [Recurrence(variables[phi], starts[phi], self._merged(phi)) for phi in starts]
        results = self._results(exits)
        outputs = list(results.values())
        if len(exits) == 2:
            outputs.append(LoopOutput(self._any(self.loop.exits), self._arrives(exits[0])))
        word, node = self.only_word()
        given = [
            each for value, each in self.expressions.items() if not self.loop.defines(value) and node in walk(each)
        ]
        assumptions = tuple(self._assumptions())
        loop = BitLoop(
            node, tuple(outputs), self._arrives(header), tuple(state), assumptions, self.loop.must_progress, given
        )
        return Lifted(loop, word, list(results), self.offsets, exits)

    def _start(self, phi: Instruction) -> Expr:
        start = phi.incoming(self.entry)
        if not isinstance(start, Constant) and isinstance(phi.type, IntType):
            web: set[Value] = reachable(
                [phi], lambda value: [user for user in self.users.get(value, ()) if user.block in self.loop]
            )
            members = [member for member in web if isinstance(member, Instruction)]
            for opcodes in (("add", "sub"), ("xor",)):
                if all(self._only_accumulates(member, web, opcodes, phi) for member in members):
                    self.offsets |= dict.fromkeys(members, Offset(opcodes[0], start))
                    return literal(0, phi.type.bits)
        return self.read(start)

    def _only_accumulates(
        self, member: Instruction, web: set[Value], opcodes: tuple[str, ...], phi: Instruction
    ) -> bool:
        inside = [operand in web for operand in member.operands]
        if member is phi:
            return all(member.incoming(latch) in web for latch in self.loop.latches)
        if member.opcode in opcodes and member not in self.offsets:
            return inside == [True, False] or (inside == [False, True] and member.opcode != "sub")
        return (member.opcode == "phi" and all(inside)) or (member.opcode == "select" and inside == [False, True, True])

    def _run(self, block: Block) -> None:
        reached = _TRUE if block is self.loop.header else self._arrives(block)
        for instruction in block.instructions[:-1]:
            if instruction.opcode != "phi":
                if instruction.callee != "llvm.assume":
                    self.compute(instruction, keeps_flags=instruction not in self.offsets)
            elif block is not self.loop.header:
                self.expressions[instruction] = self._merged(instruction)
        branch = block.terminator
        if branch.opcode != "br" or len(set(branch.targets)) != len(branch.targets):
            raise Unsupported(f"a {branch.opcode}")
        tests = (
            [self.read(branch.operands[0]), build("xor", self.read(branch.operands[0]), 1)]
            if branch.operands
            else [_TRUE]
        )
        for target, test in zip(branch.targets, tests, strict=True):
            self.taken[block, target] = test if reached is _TRUE else build("select", reached, test, _FALSE)

    def _any(self, edges: list[tuple[Block, Block]]) -> Expr:
        return reduce(lambda a, b: build("or", a, b), [self.taken[edge] for edge in edges]) if edges else _FALSE

    def _arrives(self, block: Block) -> Expr:
        return self._any([(source, block) for source in self.cfg.predecessors[block] if source in self.loop])

    def _merged(self, phi: Instruction) -> Expr:
        first, *others = (source for source in self.cfg.predecessors[phi.block] if source in self.loop)
        value = self.read(phi.incoming(first))
        for source in others:
            value = build("select", self.taken[source, phi.block], self.read(phi.incoming(source)), value)
        return value

    def _results(self, exits: list[Block]) -> dict[Instruction, LoopOutput]:
        results = {}
        for phi in (phi for block in exits for phi in block.phis):
            arrivals = {value for value, source in zip(phi.operands, phi.targets, strict=True) if source in self.loop}
            if len(arrivals) > 1:
                kinds = {self.offsets.get(value) if isinstance(value, Instruction) else None for value in arrivals}
                if len(kinds) > 1:
                    raise Unsupported("a result that is a total on some exits only")
                results[phi] = LoopOutput(self._arrives(phi.block), self._merged(phi))
                if kind := kinds.pop():
                    self.offsets[phi] = kind
        for item in self.loop.instructions():
            if any(self._escapes(item, user, results) for user in self.users.get(item, ())):
                passed = [edge for edge in self.loop.exits if self.cfg.dominators.dominates(item.block, edge[0])]
                results[item] = LoopOutput(self._any(passed), self.read(item))
        return results

    def _escapes(self, item: Instruction, user: Instruction, merged: Mapping[Instruction, LoopOutput]) -> bool:
        if user in merged:
            return any(
                value is item and source not in self.loop
                for value, source in zip(user.operands, user.targets, strict=True)
            )
        return user.block not in self.loop

    def _assumptions(self) -> list[Expr]:
        guards = guards_at(self.cfg, self.entry.terminator)
        branch = self.entry.terminator
        known = [(guard.condition, guard.holds) for guard in guards]
        if branch.opcode == "br" and len(set(branch.targets)) == 2:
            known.append((branch.operands[0], branch.targets[0] is self.loop.header))
        return [build("eq", self.read(test), int(holds)) for test, holds in known if self._is_of_the_word(test)]

    def _is_of_the_word(self, value: Value) -> bool:
        while (
            value not in self.words and isinstance(value, Instruction) and (view := view_of(value)) and _is_unary(value)
        ):
            value = next(operand for operand in view.operands if not isinstance(operand, ConstInt))
        return value in self.words
