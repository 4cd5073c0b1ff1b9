"""Puts groups of iterations, each behind its guard, in front of a loop's own body, which stays as the fallback."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from burnish.analysis.polyhedral.body import Body
from burnish.analysis.polyhedral.conditions import Clause, RuntimeGuard
from burnish.analysis.polyhedral.dependences import callee_guard, path_guard
from burnish.analysis.polyhedral.nest import Nest
from burnish.checker.loop_nest.rule import LockstepNest
from burnish.checker.witness import Step
from burnish.ir.builder import Builder
from burnish.ir.model import Block, Function, Instruction, ValueMap
from burnish.ir.values import Value
from burnish.passes.loop_nest.group import GroupWriter
from burnish.passes.loop_nest.guards import GuardWriter
from burnish.passes.loop_nest.plan import NestPlan
from burnish.passes.loop_nest.scan import write_scan


@dataclass(frozen=True)
class Version:
    plan: NestPlan
    guard: RuntimeGuard
    #: A cheap test that the sizes are large enough. It is made first.
    worthwhile: Sequence[Clause]

    @property
    def tests(self) -> "Tests":
        return self.guard, self.worthwhile


Tests = tuple[RuntimeGuard, Sequence[Clause]]


def transform(versions: Sequence[Version]) -> tuple[Step, LockstepNest]:
    """The versions are of one nest, the widest first."""
    nest = versions[0].plan.nest
    loop, latch = nest.loop, nest.body.latch
    function, value_map = nest.body.cfg.function.copy()
    dispatch = _lift_phis(function, value_map.block(loop.header))
    exit, live_out = _close_exit(nest.body, value_map)
    writer = GuardWriter(nest, dispatch, value_map.value)
    first_guards = write_path_guard(nest, dispatch, value_map.block(loop.header), writer)
    carried = [phi.incoming(latch) for phi in loop.header.phis]
    groups = []
    for version in versions:
        wanted = [latch.terminator.operands[0], *carried, *live_out]
        group, (test, *results) = GroupWriter(version.plan, function, value_map.value, writer).write(wanted)
        Builder(group.end).branch(test, *value_map.block(latch).successors)
        for phi, result in zip([*dispatch.phis, *live_out.values()], results, strict=True):
            phi.add_incoming(result, group.end)
        if version.plan.schedule.premises.rows:
            scan = write_scan(version.plan.schedule, writer, group.mirror(loop.header), value_map.block(loop.header))
            group = replace(group, scan=scan)
        groups.append(group)
    entries = [group.scan.start if group.scan else group.mirror(loop.header) for group in groups]
    tests = [each.tests for each in versions]
    guards = first_guards + write_guards(tests, entries, first_guards[-1], value_map.block(loop.header), writer)
    witness = LockstepNest(value_map, loop.header, guards, nest.body.untaken, groups, exit, live_out)
    return Step(function, witness), witness


def _lift_phis(function: Function, header: Block) -> Block:
    """A new block, without a terminator, that takes over the header's phis and the edges that lead to it."""
    dispatch = function.add_block("dispatch", after=function.blocks[function.blocks.index(header) - 1])
    for block in function.blocks:
        if block is not dispatch and header in block.successors:
            block.terminator.substitute({}, {header: dispatch})
    for phi in header.phis:
        dispatch.append(phi)
    del header.instructions[: len(dispatch.instructions)]
    return dispatch


def _close_exit(body: Body, value_map: ValueMap) -> tuple[Block, dict[Value, Instruction]]:
    """Make later code see the loop's values through phis on its exit edge, as in LCSSA form."""
    loop = body.loop
    latch, after = map(value_map.block, body.exits(loop)[0])
    builder = Builder(latch.function.add_block("done", after=latch))
    outside = (block for block in loop.header.function.blocks if block not in loop and block not in body.failures)
    later = [item for block in outside for item in block.instructions]
    used = dict.fromkeys(operand for item in later for operand in item.operands if loop.defines(operand))
    live_out = {each: builder.phi(each.type, [(value_map.value(each), latch)]) for each in used}
    replacements: dict[Value, Value] = {value_map.value(each): phi for each, phi in live_out.items()}
    for item in later:
        value_map.instruction(item).substitute(replacements, {latch: builder.block} if item.opcode == "phi" else {})
    latch.terminator.substitute({}, {after: builder.block})
    builder.jump(after)
    return builder.block, live_out


def write_path_guard(nest: Nest, dispatch: Block, fallback: Block, writer: GuardWriter) -> list[Block]:
    """What must be tested before the other guards may load their parameters. The last block is left open."""
    guards = [] if all(map(nest.is_loaded_first, nest.invariant_loads.values())) else [path_guard(nest)]
    if nest.callees:
        guards.append(callee_guard(nest))
    blocks = [dispatch]
    for guard in guards:
        builder, onward = Builder(blocks[-1]), dispatch.function.add_block("guard")
        builder.branch(writer.test(guard, builder), onward, fallback)
        writer.move_to(onward)
        blocks.append(onward)
    return blocks


def write_guards(
    versions: Sequence[Tests], entries: Sequence[Block], dispatch: Block, fallback: Block, writer: GuardWriter
) -> list[Block]:
    """Where not even the narrowest group is worthwhile, one test leads to the fallback."""
    blocks = [dispatch.function.add_block("guard") for _ in range(2 * len(versions))]
    for index, ((guard, worthwhile), entry) in enumerate(zip(versions, entries, strict=True)):
        sizes, rest = Builder(blocks[2 * index]), Builder(blocks[2 * index + 1])
        otherwise = [*blocks, fallback][2 * index + 2]
        sizes.branch(writer.clauses(worthwhile, sizes), rest.block, otherwise)
        rest.branch(writer.test(guard, rest), entry, otherwise)
    builder = Builder(dispatch)
    _, worthwhile = versions[-1]
    builder.branch(writer.clauses(worthwhile, builder), blocks[0], fallback)
    return blocks
