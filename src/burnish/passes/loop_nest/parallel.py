"""The pass `parallel`: runs the outermost loops whose iterations are proved independent on several threads.

The loop is outlined into a worker, which `nests` then treats as any other function. The last iteration stays in the
source's loop, so that whatever is used after the loop is computed there.
"""

from collections.abc import Iterator
from functools import reduce
from itertools import count
from operator import mul

from burnish.analysis.polyhedral.body import Body
from burnish.analysis.polyhedral.conditions import Conditions, RuntimeGuard
from burnish.analysis.polyhedral.dependences import independence_guard
from burnish.analysis.polyhedral.nest import LANE, Nest
from burnish.analysis.polyhedral.polynomial import ZERO, Polynomial
from burnish.checker.loop_nest.parallel import (
    REPEATABLE,
    RUNTIME,
    RUNTIME_SIGNATURE,
    WORKER,
    ParallelLoop,
    require_no_thread_locals,
    require_portable,
    worker_attributes,
)
from burnish.checker.witness import Step
from burnish.errors import Unsupported
from burnish.findings import Remark
from burnish.ir.builder import Builder
from burnish.ir.cfg import CFG, Loop
from burnish.ir.debuginfo import loop_position
from burnish.ir.model import Argument, Block, Function, Instruction, ValueMap
from burnish.ir.types import I64, PTR, VOID, FloatType, IntType
from burnish.ir.values import Constant, Value, const_int
from burnish.options import Options
from burnish.pass_manager import Context, Place, Proposal, Revision, TrackedFunction
from burnish.passes.loop_nest.cost_model import VectorUnit
from burnish.passes.loop_nest.frame import PrefixFrame
from burnish.passes.loop_nest.guards import advanced
from burnish.passes.loop_nest.plan import model
from burnish.passes.loop_nest.restart import restart
from burnish.passes.loop_nest.sample import SampleSizes, samples
from burnish.passes.loop_nest.search import Search
from burnish.passes.loop_nest.tile_search import choose_tiles
from burnish.passes.loop_nest.widening import copied

#: In innermost iterations. Fewer take no longer than it does to wake the threads and wait for them.
_LEAST_WORK = 1 << 17
_LEAST_ITERATIONS = 8


def wanted(function: Function, options: Options) -> bool:
    is_supported = VectorUnit.of(function) is not None and "linux" in function.module.triple
    return is_supported and any(loop.children for loop in CFG.of(function).loops)


def run(function: Function, context: Context) -> Iterator[Proposal | Remark]:
    if WORKER in function.attributes:
        return
    tracked, machine = TrackedFunction(function, context), VectorUnit.of(function)
    pending = tracked.note(loop.header for loop in CFG.of(function).loops if loop.children)
    while pending:
        header, cfg = next(iter(pending)), CFG.of(tracked.function)
        assert isinstance(header, Block)
        del pending[header]
        loop = cfg.loop_of[header]
        try:
            revision = _revise(*_analyse(cfg, loop))
        except Unsupported as error:
            if machine and choose_tiles(Search(cfg, machine), loop):
                _settle(loop, pending)
                yield _remark(loop, "this nest stays on one thread, since memory limits it until it is tiled", False)
            else:
                yield _remark(loop, f"this loop stays on one thread because of {error}", applied=False)
            continue
        _settle(loop, pending)
        yield from tracked.propose(revision, [_remark(loop, "this loop now runs on several threads", applied=True)])


def _settle(loop: Loop, pending: dict[Place, None]) -> None:
    for block in loop.blocks:
        pending.pop(block, None)


def _remark(loop: Loop, message: str, applied: bool) -> Remark:
    name = loop.header.function.name
    return Remark(position=loop_position(loop), function=name, message=message, pass_name="parallel", applied=applied)


def _analyse(cfg: CFG, loop: Loop) -> tuple[Nest, RuntimeGuard]:
    """In a triangular nest, some inner loop is empty, so the guard must not assume that each one runs."""
    try:
        return _guarded(model(cfg, loop), samples(cfg))
    except Unsupported as first:
        try:
            return _guarded(Nest(Body(cfg, loop)), samples(cfg))
        except Unsupported:
            raise first from None


def _guarded(nest: Nest, sizes: list[SampleSizes]) -> tuple[Nest, RuntimeGuard]:
    require_portable(nest)
    guard = independence_guard(nest, nest.iterations_left())
    if not any(guard.holds(each.symbols(nest, at_start=True)) for each in sizes):
        raise Unsupported("a dependence between its iterations")
    work = _work(nest)
    is_fixed = all(nest.parameters[name] in nest.inductions for name in work.symbols)
    if is_fixed and work.value(sizes[0].symbols(nest, at_start=True)) < _LEAST_WORK:
        raise Unsupported("too little work")
    return nest, guard


def _work(nest: Nest) -> Polynomial:
    """Roughly, the iterations of the innermost loops."""
    left = nest.iterations_left()
    domain = {LANE: (ZERO, left)} | {counter: (ZERO, last) for counter, last in nest.last.items()}

    def trips(inner: Loop) -> Polynomial:
        most = Conditions().upper_bound(nest.last_of(inner), domain) + 1
        return most if nest.is_counted(inner) else Polynomial.of(_LEAST_ITERATIONS)

    innermost = (inner for inner in nest.body.inner_loops if not inner.children)
    return sum((reduce(mul, map(trips, nest.body.loops_around(each.header)), left) for each in innermost), ZERO)


def _revise(nest: Nest, guard: RuntimeGuard) -> Revision:
    left, frame = nest.iterations_left(), PrefixFrame(nest)
    fork, iterations = frame.function.add_block("fork"), frame.writer.value(left)
    outliner = _Outliner(nest, frame.value_map, Builder(fork))
    outlined = outliner.outline({phi: (frame.phis[phi], frame.step(phi)) for phi in nest.inductions})
    worker, inputs = outliner.worker, outliner.inputs
    require_no_thread_locals(worker)
    runtime = frame.function.module.declare(RUNTIME, RUNTIME_SIGNATURE)
    Builder(fork).call(runtime, worker.symbol, iterations, const_int(I64, len(inputs)), *inputs)
    frame.advance(fork, iterations)
    worthwhile = [frozenset([left - _LEAST_ITERATIONS]), frozenset([_work(nest) - _LEAST_WORK])]
    witness = ParallelLoop(*frame.close([(guard, worthwhile)], [fork]), nest.body.untaken, fork, worker, outlined)
    return Revision([Step(frame.function, witness)], [frame.value_map], helpers=[worker])


class _Outliner:
    """Writes the worker, and with `fork` the words that its inputs travel in."""

    def __init__(self, nest: Nest, value_map: ValueMap, fork: Builder) -> None:
        self._nest, self._value_map, self._fork = nest, value_map, fork
        source = nest.loop.header.function
        taken = {*source.module.functions, *source.module.variables}
        name = next(name for number in count(1) if (name := f"{source.name}.parallel.{number}") not in taken)
        arguments = [Argument(PTR, "inputs"), Argument(I64, "first"), Argument(I64, "count")]
        attributes = worker_attributes(source)
        self.worker = Function(source.module, name, VOID, arguments, keywords=("internal",), attributes=attributes)
        self._entry = Builder(self.worker.add_block("entry"))
        self.inputs: list[Value] = []
        self._passed: dict[Value, Value] = {}

    def outline(self, inductions: dict[Instruction, tuple[Value, Value]]) -> ValueMap:
        """Each induction variable comes with its start and its step, as values of the target."""
        loop, entry, (_, first, count) = self._nest.loop, self._entry, self.worker.arguments
        starts = {phi: advanced(entry, self._input(a), first, self._input(b)) for phi, (a, b) in inductions.items()}
        last, end = entry.binary("sub", count, 1), self.worker.add_block("end")
        whole = Body(self._nest.body.cfg, loop)
        copies = restart(whole, loop, entry.block, starts, last, end, lambda v: self._input(self._value_map.value(v)))
        entry.jump(copies.block(loop.header))
        Builder(end).ret()
        for item in self.worker.instructions():
            item.metadata = {kind: node for kind, node in item.metadata.items() if kind != "dbg"}
        return copies

    def _input(self, value: Value) -> Value:
        if isinstance(value, Constant):
            return value
        if value not in self._passed:
            if isinstance(value, Instruction) and value.opcode in REPEATABLE and all(map(_fits_word, value.operands)):
                self._passed[value] = copied(self._entry, value, list(map(self._input, value.operands)), value.type)
            else:
                self._passed[value] = self._pass(value)
        return self._passed[value]

    def _pass(self, value: Value) -> Value:
        if not _fits_word(value):
            raise Unsupported(f"a value of type {value.type}")
        bits = (
            self._fork.cast("bitcast", value, IntType(value.type.bits)) if isinstance(value.type, FloatType) else value
        )
        word = bits if bits.type in (I64, PTR) else self._fork.cast("zext", bits, I64)
        slot = self._entry.address(I64, self.worker.arguments[0], const_int(I64, len(self.inputs)))
        self.inputs.append(word)
        inside = self._entry.load(word.type, slot)
        inside = inside if word is bits else self._entry.cast("trunc", inside, bits.type)
        return inside if bits is value else self._entry.cast("bitcast", inside, value.type)


def _fits_word(value: Value) -> bool:
    return value.type is PTR or (isinstance(value.type, IntType | FloatType) and value.type.bits <= I64.bits)
