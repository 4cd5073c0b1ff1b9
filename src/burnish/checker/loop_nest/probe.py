"""Checks a probe: code without effects that computes some of the source's values for all lanes, ahead of a group."""

from collections.abc import Callable, Mapping

from burnish.analysis.polyhedral.nest import LANE
from burnish.analysis.polyhedral.schedule import Schedule
from burnish.checker.loop_nest.guard import GuardReader
from burnish.checker.loop_nest.lanes import Lanes
from burnish.checker.loop_nest.patterns import matched, negated, require_harmless
from burnish.checker.loop_nest.witness import Group, Probe
from burnish.checker.side_conditions import is_bare
from burnish.checker.witness import Rejected, require
from burnish.ir.model import Block, Instruction
from burnish.ir.types import I32, VectorType
from burnish.ir.values import Aggregate, Value, const_int


def check_probe(
    schedule: Schedule, probe: Probe, vectors: Mapping[Value, Value], copy: Callable[[Value], Value], guard: GuardReader
) -> None:
    """Each of `vectors` holds a value of the source, with an element for each lane."""
    nest, count = schedule.nest, schedule.lanes
    require(set(probe.loads) == set(nest.loads_feeding(vectors)), "a probe makes the wrong loads")
    for source, load in probe.loads.items():
        _check_load(schedule, source, load, guard)
    require_harmless(probe.block, but=set(probe.loads.values()))
    accesses = {source: [load] * count for source, load in probe.loads.items()}
    mirrors = dict.fromkeys(nest.body.blocks, probe.block)
    lanes = Lanes(schedule, Group(count, mirrors, accesses, (), (), None, probe.block), copy, guard)
    for value, vector in vectors.items():
        require(vector.type is VectorType(count, value.type), "a test does not ask all lanes")
        for lane in range(count):
            lanes.require_equal(value, lane, vector)


def _check_load(schedule: Schedule, source: Instruction, load: Instruction, guard: GuardReader) -> None:
    """The source may leave before it computes the address, so that is made anew from the guard's frozen values."""
    access = schedule.nest.accesses[source]
    is_plain = load.opcode == "load" and not load.flags and load.align == 1 and is_bare(load)
    if not is_plain or access.address is None:
        raise Rejected("a probe has a strange load")
    direction = schedule.nest.direction(access)
    is_shared = load.type is source.type and not access.address.coefficient(LANE)
    is_vector = load.type is VectorType(schedule.lanes, source.type) and direction
    require(is_shared or is_vector, "a vector access is not contiguous")
    first = access.address.substituted(LANE, schedule.lanes - 1 if direction < 0 else 0)
    require(guard.address(load.operands[0]) == first, "a probe has the wrong address")


def check_votes(
    schedule: Schedule, probe: Probe, resume: Block, entry: Block, copy: Callable[[Value], Value], guard: GuardReader
) -> None:
    """The group runs only if no lane would leave the loop.

    A vote is frozen by itself. Were it poison in some lane, the source would either branch on it or leave earlier.
    """
    branch = probe.block.terminator
    require(branch.opcode == "br" and list(branch.targets) == [resume, entry], "a branch has the wrong target")
    vectors: dict[Value, Value] = {}
    rest = branch.operands[0]
    for index, (condition, stays) in reversed(list(enumerate(schedule.nest.votes.items()))):
        rest, test = matched(rest, "or", 2) if index else (rest, rest)
        (leaving,) = matched(any_of(test), "freeze", 1)
        vectors[condition] = negated(leaving) if stays else leaving
    check_probe(schedule, probe, vectors, copy, guard)


def any_of(test: Value) -> Value:
    """The vector of which the test says whether any element is true. Its halves may first have been joined."""
    (vector,) = matched(test, "vector.reduce.or", 1)
    while isinstance(vector, Instruction) and vector.opcode == "or":
        (whole, _, low), (again, _, high) = (matched(each, "shufflevector", 3) for each in matched(vector, "or", 2))
        places = [at for mask in (low, high) for at in (mask.members if isinstance(mask, Aggregate) else [mask])]
        count = whole.type.count if isinstance(whole.type, VectorType) else 0
        require(whole is again and places == [const_int(I32, at) for at in range(count)], "a test omits a lane")
        vector = whole
    return vector
