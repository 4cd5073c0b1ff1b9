"""Generates a copy of a loop that starts at some iteration of the source's, and counts off a number of them."""

from collections.abc import Callable, Mapping

from burnish.analysis.polyhedral.body import Body
from burnish.analysis.polyhedral.nest import is_hint
from burnish.ir.builder import Builder
from burnish.ir.cfg import Loop
from burnish.ir.model import Block, Instruction, ValueMap
from burnish.ir.types import I64
from burnish.ir.values import Value, const_int
from burnish.passes.loop_nest.widening import copied


def restart(
    body: Body,
    loop: Loop,
    entry: Block,
    starts: Mapping[Instruction, Value],
    last: Value,
    after: Block,
    read_input: Callable[[Value], Value],
) -> ValueMap:
    """`entry` has yet to lead to the copy, whose iterations are numbered from 0 to `last`."""
    copies, latch = ValueMap(), loop.latches[0]
    mirrors = copies.blocks
    mirrors.update((block, entry.function.add_block(block.name)) for block in body.blocks if block in loop)
    items = [item for block in mirrors for item in block.instructions[:-1] if not is_hint(item)]
    copies.values.update((item, copied(Builder(mirrors[item.block]), item, (), item.type)) for item in items)

    def value(source: Value) -> Value:
        return copies.value(source) if loop.defines(source) else read_input(source)

    for item in items:
        made = copies.instruction(item)
        if item in starts:
            made.operands, made.targets = [starts[item], value(item.incoming(latch))], [entry, mirrors[latch]]
        elif item.opcode == "phi":
            made.operands = [value(each) for each, _ in body.arrivals(item)]
            made.targets = [mirrors[each] for _, each in body.arrivals(item)]
        else:
            made.operands = list(map(value, item.operands))
    for block, mirror in mirrors.items():
        builder, targets = Builder(mirror), [mirrors.get(each, after) for each in body.successors(block)]
        if block is latch:
            branch = close_loop(new_counter(mirrors[loop.header], entry), mirror, last, after)
        elif len(targets) == 2:
            branch = builder.branch(value(block.terminator.operands[0]), *targets)
        else:
            branch = builder.jump(*targets)
        kinds = ("llvm.loop", "dbg", *(["prof"] if len(targets) == 2 and block is not latch else []))
        branch.metadata = {kind: node for kind, node in block.terminator.metadata.items() if kind in kinds}
    return copies


def new_counter(header: Block, entry: Block) -> Instruction:
    return Builder(header).phi(I64, [(const_int(I64, 0), entry)])


def close_loop(counter: Instruction, latch: Block, last: Value, after: Block) -> Instruction:
    builder = Builder(latch)
    counter.add_incoming(builder.binary("add", counter, 1), latch)
    return builder.branch(builder.icmp("eq", counter, last), after, counter.block)
