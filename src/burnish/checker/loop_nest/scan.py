"""Checks a scan, which shows ahead of a group that no assertion on a floating-point value will fail in it.

    the rows that all lanes share;  for each lane: its own rows;  the group

The first lane is sure to read its rows. If they are moderate it passes its assertions, so the second lane is sure to
read its own, and so on. Neither the scan nor the group then reads anything that the source does not.
"""

from burnish.analysis.polyhedral.assertions import Row
from burnish.analysis.polyhedral.finiteness import least_immoderate
from burnish.analysis.polyhedral.nest import LANE, Access
from burnish.analysis.polyhedral.schedule import Schedule
from burnish.checker.loop_nest.guard import GuardReader
from burnish.checker.loop_nest.patterns import (
    counter_of,
    is_harmless,
    matched,
    require_branch,
    require_jump,
    start_and_step,
)
from burnish.checker.loop_nest.witness import Scan
from burnish.checker.witness import Rejected, require
from burnish.ir.model import Block, Instruction
from burnish.ir.types import I64, PTR, IntType
from burnish.ir.values import Value, const_int


def check_scan(schedule: Schedule, scan: Scan, guard: GuardReader, group: Block, fallback: Block) -> list[Block]:
    """Gives its blocks, the entry first."""
    rows = {row.access.instruction: row for row in schedule.premises.rows}
    require(set(scan.rows) == set(rows), "a scan reads the wrong rows")
    lane, last = counter_of(scan.next_lane, scan.latch, scan.latch.terminator)
    require(last is const_int(I64, schedule.lanes - 1), "a scan does not run once for each lane")
    require_branch(scan.latch, group, scan.next_lane)
    loads = []
    for is_shared, first, end in ((True, scan.start, scan.next_lane), (False, scan.next_lane, scan.latch)):
        sources = [source for source, row in rows.items() if row.is_shared == is_shared]
        chain = [*(scan.rows[each][0] for each in sources), end]
        require_jump(first, chain[0])
        for source, following in zip(sources, chain[1:], strict=True):
            loop, verdict = scan.rows[source]
            require_branch(loop, verdict, loop)
            require_branch(verdict, fallback, following)
            loads.append(_checked_load(rows[source].access, loop, verdict))
            _check_address(rows[source], loads[-1], None if is_shared else lane, guard)
    blocks = [scan.start, scan.next_lane, scan.latch, *(block for pair in scan.rows.values() for block in pair)]
    code = (item for block in blocks for item in block.instructions)
    require(all(is_harmless(item) or item in loads for item in code), "new code may have an effect")
    return blocks


def _checked_load(access: Access, loop: Block, verdict: Block) -> Instruction:
    """The magnitude of a number that is not moderate carries into the sign bit, and the loop gathers the carries."""
    word = IntType(8 * access.size)
    sign = 1 << word.bits - 1
    gathered, nothing = matched(verdict.terminator.operands[0], "icmp", 2, "slt")
    earlier, carried = matched(gathered, "or", 2)
    magnitude, excess = matched(carried, "add", 2)
    frozen, mask = matched(magnitude, "and", 2)
    (load,) = matched(frozen, "freeze", 1)
    constants = [const_int(word, each) for each in (0, sign - least_immoderate(access.instruction.type), sign - 1)]
    require([nothing, excess, mask] == constants, "a scan has the wrong bound")
    if not isinstance(earlier, Instruction) or earlier not in loop.phis or not isinstance(load, Instruction):
        raise Rejected("a scan forgets what it has found")
    arrivals = zip(earlier.operands, earlier.targets, strict=True)
    is_gathered = all(value is (gathered if source is loop else nothing) for value, source in arrivals)
    require(is_gathered and load.block is loop and load.align == 1, "a scan forgets what it has found")
    return load


def _check_address(row: Row, load: Instruction, lane: Value | None, guard: GuardReader) -> None:
    _, first, step, last = row
    counter, bound = counter_of(load.block, load.block, load.block.terminator)
    start, own_step = start_and_step(PTR, matched(load, "load", 1)[0], counter)
    require((guard.polynomial(own_step), guard.polynomial(bound)) == (step, last), "a scan has the wrong address")
    if lane:
        start, lane_step = start_and_step(PTR, start, lane)
        require(guard.polynomial(lane_step) == first.coefficient(LANE), "a scan has the wrong address")
    require(guard.address(start) == first.substituted(LANE, 0), "a scan has the wrong address")
