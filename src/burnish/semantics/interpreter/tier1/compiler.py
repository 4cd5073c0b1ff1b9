"""Compiles a function's control flow to Python source.

A block with one way in is written where the branch to it stands. The others are entry points with a number each, and
a loop finds the one that `pc` names by bisection:

    while True:
        if pc < 1:
            ...; pc = 1; continue
        while True:                      # a loop's header repeats without going back to the search
            if r1: ...; continue
            return v3
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from burnish.errors import Unsupported
from burnish.ir.cfg import CFG
from burnish.ir.model import Block, Function, Instruction
from burnish.ir.types import PTR
from burnish.ir.values import BlockAddress, Value
from burnish.semantics.interpreter.attribute_checks import return_subject
from burnish.semantics.interpreter.control_flow import SETJMP, UNREACHABLE, Resumption, switch_table
from burnish.semantics.interpreter.linking import copied_arguments
from burnish.semantics.interpreter.tier1.instructions import Scope, Statements
from burnish.semantics.value_attributes import value_attributes_of

#: Python's tokeniser allows 100 levels of indentation.
_MAX_DEPTH = 60


class Compiled(NamedTuple):
    source: str
    #: For each line, the instruction that it belongs to.
    owners: list[Instruction]
    resumption: Resumption
    #: The local that holds each value.
    names: Mapping[Value, str]


class _Entry(NamedTuple):
    block: Block
    #: Not 0 only where `longjmp` comes back to: just after a call of `setjmp`.
    start: int = 0


def compile_function(scope: Scope, function: Function, name: str) -> Compiled:
    """A definition of the Python function `name`. One that is variadic takes its Extras as a last argument."""
    return _Writer(scope, function).write(name)


class _Writer:
    def __init__(self, scope: Scope, function: Function) -> None:
        self._scope, self._function = scope, function
        self._cfg = cfg = CFG.of(function)
        self._landings = [
            _Entry(block, index + 1)
            for block in cfg.order
            for index, instruction in enumerate(block.instructions)
            if instruction.site and instruction.callee in SETJMP
        ]
        self._statements = Statements(scope, function, shares_names=not self._landings)
        self._numbers = {entry: number for number, entry in enumerate([*map(_Entry, _roots(cfg)), *self._landings])}
        self._headers = {header for _, header in cfg.retreating_edges}
        self._copies = copied_arguments(scope.machine, function)
        self._uses_stack = self._statements.uses_stack or function.variadic or bool(self._copies or self._landings)
        self._lines: list[str] = []
        self._owners: list[Instruction] = []
        self._owner = function.entry.instructions[0]
        #: The header of the inner `while`, if one is being written.
        self._repeating: Block | None = None

    def _emit(self, depth: int, *lines: str) -> None:
        for line in lines:
            self._lines.append(" " * depth + line)
            self._owners.append(self._owner)

    def write(self, name: str) -> Compiled:
        self._prologue(name)
        if not self._landings:
            self._emit(1, "while True:")
            self._search(list(self._numbers), 2)
        else:
            self._emit(1, "frame = object()", "while True:", " try:", "  while True:")
            self._search(list(self._numbers), 4)
            self._emit(2, "except LongJump as jump:", " if jump.frame is not frame: raise")
            self._emit(3, "pc, landed = jump.entry, jump.value")
        entries = {header: self._numbers[_Entry(header)] for header in self._headers}
        resumption = Resumption(entries, self._statements.live_across_blocks)
        return Compiled("\n".join(self._lines), self._owners, resumption, self._statements.names)

    def _prologue(self, name: str) -> None:
        function, statements = self._function, self._statements
        parameters = [*map(statements.text, function.arguments), *(["extras"] if function.variadic else [])]
        is_resumable = self._headers and not self._landings
        if is_resumable:
            parameters.append("resumed=None")
        self._emit(0, f"def {name}({', '.join(parameters)}):", " global executed")
        self._emit(1, "if executed > fuel: raise OutOfFuel", "pc = 0")
        if self._uses_stack:
            self._emit(1, "height = len(stack)")
        for argument, (type, align) in self._copies.items():
            text, label = statements.text(argument), self._scope.name(argument.name)
            copy = f"{text} = machine.copy_argument({label}, {self._scope.name(type)}, {align}, {text})"
            self._emit(1, f"if not resumed: {copy}" if is_resumable else copy)
        if is_resumable:
            self._emit(
                1, f"if resumed: [{', '.join(['pc', *map(statements.text, statements.live_across_blocks)])}] = resumed"
            )

    def _search(self, entries: Sequence[_Entry], depth: int) -> None:
        while len(entries) > 1:
            half = len(entries) // 2
            self._emit(depth, f"if pc < {self._numbers[entries[half]]}:")
            self._search(entries[:half], depth + 1)
            entries = entries[half:]
        block, start = entries[0]
        self._repeating = block if block in self._headers and not start else None
        if start:
            self._emit(depth, f"{self._statements.text(block.instructions[start - 1])} = landed")
        if self._repeating:
            self._emit(depth, "while True:")
        self._tree(entries[0], depth + bool(self._repeating), 0)
        if self._repeating:
            self._emit(depth, "continue")

    def _tree(self, entry: _Entry, depth: int, count: int) -> None:
        """A block and those that only it leads to. `count` instructions have run that `executed` does not have yet."""
        block: Block | None = entry.block
        start = entry.start
        while block is not None:
            count += len(block.instructions) - start
            try:
                block = self._block(block, start, depth, count)
            except Unsupported as error:
                self._emit(depth, f"raise {self._scope.name(error)}")
                return
            start = 0

    def _block(self, block: Block, start: int, depth: int, count: int) -> Block | None:
        """Gives the block to write next, if control falls into one."""
        for index, instruction in enumerate(block.instructions[start:], start):
            self._owner = instruction
            if self._landings and (landing := _Entry(block, index + 1)) in self._numbers:
                buffer, *saves_mask = map(self._statements.text, instruction.arguments)
                marks = [buffer, "frame", str(self._numbers[landing]), "height", *saves_mask]
                self._emit(depth, f"landed = mark_landing({', '.join(marks)})")
                self._leave(landing, depth, count - len(block.instructions) + landing.start)
                return None
            if instruction.opcode != "phi" and (instruction.opcode == "invoke" or not instruction.is_terminator):
                self._emit(depth, *self._statements.lines(instruction))
        return self._terminator(block.terminator, depth, count)

    def _terminator(self, terminator: Instruction, depth: int, count: int) -> Block | None:
        opcode, block = terminator.opcode, terminator.block
        if opcode == "br" and terminator.operands:
            self._emit(depth, f"if {self._statements.text(terminator.operands[0])}:")
            if then := self._edge(block, terminator.targets[0], depth + 1, count):
                self._tree(_Entry(then), depth + 1, count)
            self._owner = terminator
            return self._edge(block, terminator.targets[1], depth, count)
        if opcode in ("br", "invoke"):
            return self._edge(block, terminator.targets[0], depth, count)
        if opcode in ("switch", "indirectbr"):
            self._jump_by_table(terminator, depth, count)
        elif opcode == "ret":
            self._return(terminator, depth, count)
        elif opcode == "unreachable":
            self._emit(depth, f"raise Undefined({UNREACHABLE!r})")
        else:
            raise Unsupported(f"the instruction `{opcode}`")
        return None

    def _return(self, ret: Instruction, depth: int, count: int) -> None:
        function, result = self._function, "None"
        if ret.operands:
            attributes, subject = value_attributes_of(function.result_attributes), return_subject(function)
            result = self._statements.checked(
                attributes, self._statements.text(ret.operands[0]), function.result_type, subject, ret
            )
        if self._uses_stack:
            self._emit(depth, "pop_to(height)")
        self._emit(depth, f"executed += {count}", f"return {result}")

    def _edge(self, source: Block, target: Block, depth: int, count: int) -> Block | None:
        """Gives the target if it is to be written here."""
        self._emit(depth, *self._moves(source, target))
        if _Entry(target) not in self._numbers:
            return target
        if self._cfg.rank[target] <= self._cfg.rank[source]:
            self._emit(depth, "if executed > fuel: raise OutOfFuel")
        self._leave(_Entry(target), depth, count)
        return None

    def _leave(self, entry: _Entry, depth: int, count: int) -> None:
        if entry == (self._repeating, 0):
            self._emit(depth, f"executed += {count}; continue")
        else:
            self._emit(depth, f"executed += {count}; pc = {self._numbers[entry]}; {self._onward}")

    @property
    def _onward(self) -> str:
        return "break" if self._repeating else "continue"

    def _moves(self, source: Block, target: Block) -> list[str]:
        """Phis change all at once."""
        phis, statements = target.phis, self._statements
        try:
            arriving = [statements.flagged(phi, statements.text(phi.incoming(source))) for phi in phis]
        except Unsupported as error:
            return [f"raise {self._scope.name(error)}"]
        return [f"{', '.join(map(statements.text, phis))} = {', '.join(arriving)}"] if phis else []

    def _jump_by_table(self, jump: Instruction, depth: int, count: int) -> None:
        numbers = [self._numbers[_Entry(target)] for target in jump.targets]
        value = self._statements.text(jump.operands[0])
        if jump.opcode == "switch":
            table = self._scope.name(switch_table(jump, numbers[1:]))
            self._emit(depth, f"pc = {table}.get({value}, {numbers[0]})")
        else:
            labels = (BlockAddress(PTR, self._function.name, target.name) for target in jump.targets)
            table = self._scope.name(dict(zip(map(self._scope.machine.constants.value, labels), numbers, strict=True)))
            self._emit(depth, f"pc = {table}.get({value})")
            # The address may have been stored as an integer.
            self._emit(depth, f"if pc is None: pc = {table}.get(machine.memory.resolve({value}))")
            self._emit(depth, "if pc is None: raise Undefined('a computed goto goes to none of its labels')")
        for target, number in dict(zip(jump.targets, numbers, strict=True)).items():
            self._emit(depth, *(f"if pc == {number}: {moves}" for moves in self._moves(jump.block, target)))
        self._emit(depth, "if executed > fuel: raise OutOfFuel", f"executed += {count}; {self._onward}")


def _roots(cfg: CFG) -> list[Block]:
    """The blocks that are not written inside another."""
    ways_in = Counter(target for block in cfg.order for target in block.successors)
    depths: dict[Block, int] = {}
    roots = []
    for block in cfg.order:
        depth = None
        if ways_in[block] == 1 and (jump := cfg.predecessors[block][0].terminator).opcode in ("br", "invoke"):
            depth = depths[jump.block] + (block is jump.targets[0] and len(jump.targets) > 1)
        if depth is None or depth > _MAX_DEPTH:
            roots.append(block)
            depth = 0
        depths[block] = depth
    return roots
