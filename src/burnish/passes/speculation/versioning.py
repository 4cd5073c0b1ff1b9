"""Puts a second version of a function's body, of a loop or of one instruction behind a guard."""

from collections.abc import Callable
from dataclasses import dataclass

from burnish.checker.cloning import Cloning
from burnish.checker.witness import Step
from burnish.ir.builder import Builder
from burnish.ir.cfg import CFG, Loop
from burnish.ir.clone import clone_blocks, ensure_preheader, rejoin
from burnish.ir.edit import remove_unreachable, split_block, split_edges
from burnish.ir.model import Block, Function, Instruction, ValueMap
from burnish.ir.values import Value

Part = Function | Loop | Instruction
#: Builds the test, given the value map from the source to the function that it is built in. It must end in a `freeze`.
Test = Callable[[Builder, ValueMap], Value]


@dataclass(frozen=True)
class GuardedVersions:
    function: Function
    #: From the source to the version that runs when the test fails, and from there to the other.
    plain: ValueMap
    fast: ValueMap

    def fast_instruction(self, original: Instruction) -> Instruction:
        return self.fast.instruction(self.plain.instruction(original))

    def fast_block(self, original: Block) -> Block:
        return self.fast.block(self.plain.block(original))

    def step(self) -> Step:
        return Step(self.function, Cloning.of(self.plain, self.fast))


def has_plain_entry(function: Function) -> bool:
    """Whether all stack slots come first, so that the rest of the function can be versioned."""
    slots = [item for item in function.instructions() if item.opcode == "alloca"]
    return function.entry.instructions[: len(slots)] == slots


def version(part: Part, test: Test) -> GuardedVersions:
    """A function must have a plain entry."""
    source = part if isinstance(part, Function) else (part.header if isinstance(part, Loop) else part.block).function
    function, value_map = source.copy()
    remove_unreachable(function)
    if isinstance(part, Loop):
        cfg = CFG(function)
        loop = cfg.loop_of[value_map.block(part.header)]
        guard = ensure_preheader(cfg, loop)
        blocks = [split_edges([guard], loop.header, "plain"), *loop.blocks]
    elif isinstance(part, Function):
        guard = function.entry
        split_block(next(item for item in guard.instructions if item.opcode != "alloca"), "plain")
        blocks = function.blocks[1:]
    else:
        instruction = value_map.instruction(part)
        guard = instruction.block
        split_block(guard.instructions[guard.instructions.index(instruction) + 1])
        blocks = [split_block(instruction, "plain")]
    fast = clone_blocks(function, blocks)
    fast.block(blocks[0]).name = "fast"
    # The jump that leaves `guard` may be one of the source's own, so the test gets a block to itself.
    builder = Builder(split_edges([guard], blocks[0], "guard"))
    builder.block.instructions.pop()
    builder.branch(test(builder, value_map), fast.block(blocks[0]), blocks[0])
    rejoin(function, blocks, [fast])
    return GuardedVersions(function, value_map, fast)
