"""What a group must scan beforehand, so that no assertion that a value is finite can fail in it.

An assertion may be all that keeps the next iteration from reading out of bounds. So no lane may load anything, not
even a size for the guard, before the lanes ahead of it are known to pass.
"""

from typing import NamedTuple

from burnish.analysis.polyhedral.finiteness import TERM_BITS, UNBOUNDED, Magnitudes
from burnish.analysis.polyhedral.nest import LANE, Access, Nest, is_hint, is_pure
from burnish.analysis.polyhedral.polynomial import ZERO, Polynomial
from burnish.errors import Unsupported
from burnish.ir.graph import reachable
from burnish.ir.model import Block, Instruction
from burnish.semantics.effects import effects_of


class Row(NamedTuple):
    """The numbers that one load gives in one lane."""

    access: Access
    #: The address of the first, the distance between two, and the number of the last.
    first: Polynomial
    step: Polynomial
    last: Polynomial

    @property
    def is_shared(self) -> bool:
        return not self.first.coefficient(LANE)


class Premises(NamedTuple):
    """The assertions hold if the rows have only moderate numbers, and the polynomials are at least 0."""

    rows: list[Row]
    bounds: list[Polynomial]


def premises_of(nest: Nest) -> Premises:
    if not nest.assertions:
        return Premises([], [])
    if nest.body.is_prefix:
        raise Unsupported("an assertion in an innermost loop")
    for load in nest.invariant_loads.values():
        if _may_follow_assertion(nest, load) and not _is_loaded_on_entry(nest, load):
            raise Unsupported("a size that is read only after an assertion")
    magnitudes = Magnitudes(nest.body)
    for value in (value for values in nest.assertions.values() for value in values):
        magnitudes.exponent(value)
    rows = [_row(nest, each) for each in nest.accesses.values() if each.instruction in magnitudes.loads]
    return Premises(rows, [-nest.last_of(inner) + ((1 << TERM_BITS) - 1) for inner in magnitudes.sums])


def _row(nest: Nest, access: Access) -> Row:
    """Each lane makes the load before any assertion, once or in every iteration of a loop of known length."""
    body, address = nest.body, access.address
    is_sure = body.dominators.dominates(access.block, body.latch)
    if address is None or not is_sure or _may_follow_assertion(nest, access.instruction):
        raise Unsupported(UNBOUNDED)
    match body.loops_around(access.block):
        case []:
            return Row(access, address, ZERO, ZERO)
        case [inner] if not nest.early_exits(inner) and not nest.last_of(inner).counters:
            counter = nest.counters[inner]
            return Row(access, address.substituted(counter, 0), address.coefficient(counter), nest.last_of(inner))
    raise Unsupported(UNBOUNDED)


def _may_follow_assertion(nest: Nest, item: Instruction) -> bool:
    return any(nest.body.may_follow(item, each) for each in nest.assertions)


def _is_loaded_on_entry(nest: Nest, load: Instruction) -> bool:
    """Whether every way to the loop's header makes the same load, and then nothing that could free its place."""
    sources = nest.body.cfg.predecessors

    def verdict(block: Block) -> bool | None:
        for item in reversed(block.instructions):
            if effects_of(item).ordered or (item.site and not is_pure(item) and not is_hint(item)):
                return False
            if item.opcode == "load" and item.operands == load.operands and item.type is load.type:
                return True
        return None if sources[block] else False

    blocks = reachable(sources[nest.loop.header], lambda each: sources[each] if verdict(each) is None else ())
    return all(verdict(block) is not False for block in blocks)
