"""Entering and leaving the function that is being compared, and the encoding of one whole call of it."""

from burnish.errors import Unsupported
from burnish.ir.model import Argument
from burnish.ir.types import PointerType
from burnish.semantics.table import Lane
from burnish.semantics.value_attributes import misaligned, value_attributes_of
from burnish.verify.encoding import conduct
from burnish.verify.encoding.contracts import WHOLE
from burnish.verify.encoding.pointers import Pointer
from burnish.verify.encoding.run import Local, Run
from burnish.verify.encoding.state import State
from burnish.verify.encoding.values import Symbolic
from burnish.verify.encoding.walker import Arrivals, Walker
from burnish.verify.encoding.world import Extent

#: What a parameter may claim without the validator being able to check it.
_UNCHECKED_CLAIMS = ("dead_on_return", "dead_on_unwind")


def encode(run: Run, unroll: int) -> Run:
    """One whole call."""
    walker = Walker(run, unroll)
    leave(walker, walker.walk(run.function.entry, enter(walker)))
    return run


def enter(walker: Walker) -> State:
    """The state at the top of the entry block."""
    run = walker.run
    state = run.world.entry_state()
    _compare_headers(run, state)
    for index, parameter in enumerate(run.function.arguments):
        value = _copied_argument(run, state, index) if "byval" in parameter.attributes else _argument(run, index)
        promise = value_attributes_of(parameter.attributes)
        value = walker.instructions.keep_promise(state, promise, parameter.type, value, f"the parameter {parameter!r}")
        state.values[parameter] = value
        if isinstance(parameter.type, PointerType):
            _apply_claims(walker, state, parameter, value)
    return state


def _compare_headers(run: Run, state: State) -> None:
    mine, before = run.contract, run.world.source_contract
    pairs = list(zip((mine.result, *mine.parameters), (before.result, *before.parameters), strict=True))
    if any(a.convention != b.convention for a, b in pairs):
        raise Unsupported("a change in how a parameter or the result is passed")
    if mine.convention != before.convention and not run.function.is_local:
        raise Unsupported("a change of calling convention")
    added = [name for a, b in pairs for name, _ in a.claims - b.claims if name in _UNCHECKED_CLAIMS]
    if mine.result.claims - before.result.claims:
        added.append("noalias of the result")
    for promise in [*added, *(conduct.new_restraints(run) & {"speculatable"})]:
        run.doubt(state, run.alg.true, promise)


def _argument(run: Run, index: int) -> Symbolic:
    return run.with_undef(f"argument {index}", run.function.arguments[index].type, *run.world.arguments[index])


def _copied_argument(run: Run, state: State, index: int) -> Symbolic:
    """The caller's copy of a `byval` argument: a block like an alloca, but with its place and contents given."""
    world, alg, parameter = run.world, run.alg, run.function.arguments[index]
    type = run.function.module.parse_type(parameter.attributes["byval"])
    align = int(world.source.arguments[index].attributes.get("align", world.layout.alignment(type)))
    start = run.pointers.address(world.arguments[index].lanes[0].value)
    size, number = alg.like(start, world.layout.size(type)), world.sites.number(index, 0)
    extent = Extent(start, alg.add(start, size))
    world.facts += [alg.nonzero(start), alg.not_(misaligned(alg, start, align)), alg.ule(*extent)]
    neighbours = [(alg.true, other) for other in state.alive]
    run.locals[number] = Local(number, extent, size, align, False, alg.true, False, None, neighbours, is_argument=True)
    state.alive = state.alive | {number: alg.true}
    pointer = Pointer(run.pointers.tag(world.tags.get(index, 0)), run.pointers.block(number), start)
    return Symbolic((Lane(run.pointers.pack(pointer), alg.false),))


def _apply_claims(walker: Walker, state: State, parameter: Argument, value: Symbolic) -> None:
    run, alg, memory = walker.run, walker.run.alg, walker.instructions.memory
    pointer, attributes = run.pointers.unpack(value.lanes[0].value), parameter.attributes
    if "writable" in attributes and "dereferenceable" in attributes:
        run.fault(state, alg.not_(memory.is_writable(pointer.block)), f"the parameter {parameter!r} is not writable")
    if "sret" in attributes:
        size = memory.size(run.world.layout.size(run.function.module.parse_type(attributes["sret"])))
        valid = alg.all(memory.is_dereferenceable(state, pointer, size), memory.is_writable(pointer.block))
        run.fault(state, alg.not_(valid), f"the parameter {parameter!r} is not writable")


def leave(walker: Walker, arrivals: Arrivals) -> None:
    """Record the function's return, if the walk came to one."""
    run, alg, state = walker.run, walker.run.alg, arrivals.returned
    if state is None:
        return
    run.returned, run.result = state, arrivals.result.lanes
    types = run.world.codec.lane_types(run.function.result_type)
    for type, lane in zip(types, run.result, strict=False):
        if isinstance(type, PointerType):
            conduct.check_capture(run, state, run.pointers.unpack(lane.value), WHOLE, by_result=True)
            walker.instructions.memory.escape(state, run.pointers.unpack(lane.value), surely=True)
    for index, (mine, before) in enumerate(
        zip(run.contract.parameters, run.world.source_contract.parameters, strict=True)
    ):
        if mine.claim("returned") is not None and before.claim("returned") is None:
            pairs = zip(_argument(run, index).lanes, run.result, strict=False)
            same = (alg.all(alg.eq(a.value, b.value), alg.eq(a.poison, b.poison)) for a, b in pairs)
            run.doubt(state, alg.not_(alg.all(*same)), "returned")
