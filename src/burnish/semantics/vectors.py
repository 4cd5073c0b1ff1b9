"""Vector and aggregate operations, `select` and `bitcast`. Only `bitcast` and the reductions look inside a lane."""

from functools import reduce

from burnish.ir.types import Type, member_type, member_types
from burnish.semantics.algebra import Algebra, B, T
from burnish.semantics.floating import fast_math
from burnish.semantics.table import LANEWISE, Lane, Lanes, Operation, Result, lane_types, whole


def choose(alg: Algebra[T, B], condition: B, then: Lane[T, B], otherwise: Lane[T, B]) -> Lane[T, B]:
    return Lane(alg.ite(condition, then.value, otherwise.value), alg.branch(condition, then.poison, otherwise.poison))


def tainted(alg: Algebra[T, B], lane: Lane[T, B], poison: B) -> Lane[T, B]:
    return Lane(lane.value, alg.any(lane.poison, poison))


@whole("select")
def select(
    alg: Algebra[T, B], op: Operation, condition: Lanes[T, B], then: Lanes[T, B], otherwise: Lanes[T, B]
) -> Result[T, B]:
    """The poison of the arm that is not chosen does not pass."""
    conditions = condition * len(then) if len(condition) == 1 else condition
    lanes = (
        tainted(alg, choose(alg, alg.to_condition(test.value), a, b), test.poison)
        for test, a, b in zip(conditions, then, otherwise, strict=True)
    )
    types = lane_types(op.type)
    return Result(tuple(fast_math(alg, op.flags, *pair) for pair in zip(types, lanes, strict=True)), alg.false)


def _index_tests(alg: Algebra[T, B], index: Lane[T, B], count: int) -> tuple[list[B], B]:
    """Whether `index` names each of `count` lanes, and whether it is poison or names none."""
    limit = 1 << alg.bits(index.value)
    tests = [alg.equals(index.value, lane) if lane < limit else alg.false for lane in range(count)]
    beyond = alg.not_(alg.ult(index.value, alg.like(index.value, count))) if count < limit else alg.false
    return tests, alg.any(index.poison, beyond)


@whole("extractelement")
def extract_element(alg: Algebra[T, B], op: Operation, vector: Lanes[T, B], index: Lanes[T, B]) -> Result[T, B]:
    tests, invalid = _index_tests(alg, index[0], len(vector))
    found = vector[0]
    for test, lane in zip(tests[1:], vector[1:], strict=True):
        found = choose(alg, test, lane, found)
    return Result((tainted(alg, found, invalid),), alg.false)


@whole("insertelement")
def insert_element(
    alg: Algebra[T, B], op: Operation, vector: Lanes[T, B], element: Lanes[T, B], index: Lanes[T, B]
) -> Result[T, B]:
    tests, invalid = _index_tests(alg, index[0], len(vector))
    lanes = (choose(alg, test, element[0], lane) for test, lane in zip(tests, vector, strict=True))
    return Result(tuple(tainted(alg, lane, invalid) for lane in lanes), alg.false)


@whole("shufflevector")
def shuffle(alg: Algebra[T, B], op: Operation, first: Lanes[T, B], second: Lanes[T, B]) -> Result[T, B]:
    both = first + second
    return Result(
        tuple(both[index] if index >= 0 else Lane(first[0].value, alg.true) for index in op.indices), alg.false
    )


@whole("vector.reverse")
def reverse(alg: Algebra[T, B], op: Operation, vector: Lanes[T, B]) -> Result[T, B]:
    return Result(vector[::-1], alg.false)


def member_lanes(aggregate: Type, path: tuple[int, ...]) -> slice:
    """Where the member at `path` lies among an aggregate's lanes."""
    start = 0
    for index in path:
        start += sum(len(lane_types(member)) for member in member_types(aggregate)[:index])
        aggregate = member_type(aggregate, index)
    return slice(start, start + len(lane_types(aggregate)))


@whole("extractvalue")
def extract_value(alg: Algebra[T, B], op: Operation, aggregate: Lanes[T, B]) -> Result[T, B]:
    return Result(aggregate[member_lanes(op.operand_types[0], op.indices)], alg.false)


@whole("insertvalue")
def insert_value(alg: Algebra[T, B], op: Operation, aggregate: Lanes[T, B], member: Lanes[T, B]) -> Result[T, B]:
    place = member_lanes(op.type, op.indices)
    return Result(aggregate[: place.start] + member + aggregate[place.stop :], alg.false)


@whole("bitcast")
def bitcast(alg: Algebra[T, B], op: Operation, source: Lanes[T, B]) -> Result[T, B]:
    """A lane of the result is poison if any lane that it takes bits from is."""
    count = len(lane_types(op.type))
    if count == len(source):
        return Result(source, alg.false)
    upward = source[::-1] if op.big_endian else source
    narrow, wide = alg.bits(source[0].value), op.bits
    lanes = []
    for low in range(0, count * wide, wide):
        first, last = low // narrow, (low + wide - 1) // narrow
        parts = upward[first : last + 1]
        joined = alg.concat(*(part.value for part in reversed(parts)))
        lanes.append(Lane(alg.extract(joined, low - first * narrow, wide), alg.any(*(part.poison for part in parts))))
    return Result(tuple(lanes[::-1] if op.big_endian else lanes), alg.false)


@whole(*(f"vector.reduce.{name}" for name in ("add", "mul", "and", "or", "xor", "umin", "umax", "smin", "smax")))
def reduction(alg: Algebra[T, B], op: Operation, vector: Lanes[T, B]) -> Result[T, B]:
    step = Operation(op.name.removeprefix("vector.reduce."), op.type, (op.type, op.type))
    value = reduce(lambda a, b: LANEWISE[step.name](alg, step, a, b).value, (lane.value for lane in vector))
    return Result((Lane(value, alg.any(*(lane.poison for lane in vector))),), alg.false)
