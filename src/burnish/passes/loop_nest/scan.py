"""Generates the scan that settles, ahead of a group, the assertions that its values are finite."""

from burnish.analysis.polyhedral.assertions import Row
from burnish.analysis.polyhedral.finiteness import least_immoderate
from burnish.analysis.polyhedral.nest import LANE
from burnish.analysis.polyhedral.schedule import Schedule
from burnish.checker.loop_nest.witness import Scan
from burnish.ir.builder import Builder
from burnish.ir.model import Block, Instruction
from burnish.ir.types import I64, IntType
from burnish.ir.values import Value, const_int
from burnish.passes.loop_nest.guards import GuardWriter, advanced
from burnish.passes.loop_nest.restart import close_loop, new_counter


def write_scan(schedule: Schedule, writer: GuardWriter, group: Block, fallback: Block) -> Scan:
    add_block = group.function.add_block
    start, next_lane, latch = map(add_block, ("scan", "scan.lane", "scan.end"))
    blocks = {row.access.instruction: (add_block("row"), add_block("verdict")) for row in schedule.premises.rows}
    lane = Builder(next_lane).phi(I64)
    for is_shared, source, end in ((True, start, next_lane), (False, next_lane, latch)):
        rows = [row for row in schedule.premises.rows if row.is_shared == is_shared]
        chain = [*(blocks[row.access.instruction][0] for row in rows), end]
        Builder(source).jump(chain[0])
        for row, following in zip(rows, chain[1:], strict=True):
            loop, verdict = blocks[row.access.instruction]
            gathered = _write_loop(row, None if is_shared else lane, writer, source, loop, verdict)
            builder = Builder(verdict)
            builder.branch(builder.icmp("slt", gathered, 0), fallback, following)
            source = verdict
        if is_shared:
            lane.add_incoming(const_int(I64, 0), source)
    close_loop(lane, latch, const_int(I64, schedule.lanes - 1), group)
    return Scan(start, blocks, next_lane, latch)


def _write_loop(
    row: Row, lane: Value | None, writer: GuardWriter, source: Block, loop: Block, verdict: Block
) -> Instruction:
    """Gives a word that is negative if some number is not moderate."""
    builder, word = Builder(loop), IntType(8 * row.access.size)
    counter, earlier = new_counter(loop, source), builder.phi(word, [(const_int(word, 0), source)])
    start = writer.address(row.first.substituted(LANE, 0), builder)
    if lane:
        start = advanced(builder, start, lane, writer.value(row.first.coefficient(LANE)))
    bits = builder.freeze(builder.load(word, advanced(builder, start, counter, writer.value(row.step)), 1))
    sign = 1 << word.bits - 1
    excess = sign - least_immoderate(row.access.instruction.type)
    gathered = builder.binary("or", earlier, builder.binary("add", builder.binary("and", bits, sign - 1), excess))
    earlier.add_incoming(gathered, loop)
    close_loop(counter, loop, writer.value(row.last), verdict)
    return gathered
