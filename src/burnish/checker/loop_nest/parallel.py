"""The rule of a parallel loop: a prefix whose one group hands iterations to threads, in chunks and in any order.

    fork:     __burnish_parallel(worker, count, n, input 0, ..., input n - 1);  the loop's phis move on by `count` steps
    worker(inputs, first, count):   the source's loop, from iteration `first`, for `count` iterations

The guard shows that the loop goes on after each of those iterations, and that no two of them touch one byte, unless
both only read it. `runtime/parallel.c` is trusted to run each iteration once.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from burnish.analysis.polyhedral.body import Body
from burnish.analysis.polyhedral.dependences import independence_guard
from burnish.analysis.polyhedral.nest import Nest, is_hint
from burnish.checker.loop_nest.guard import GuardReader
from burnish.checker.loop_nest.patterns import (
    matched,
    require_harmless,
    require_jump,
    start_and_step,
)
from burnish.checker.loop_nest.prefix import Prefix
from burnish.checker.loop_nest.restart import check_restart
from burnish.checker.side_conditions import is_bare, require_well_formed, same_operation
from burnish.checker.witness import Rejected, require
from burnish.errors import Unsupported
from burnish.ir.attributes import Attributes
from burnish.ir.cfg import CFG, Edge, Loop
from burnish.ir.graph import reachable
from burnish.ir.model import Block, Function, Instruction, ValueMap
from burnish.ir.types import I64, PTR, VOID, FloatType, FunctionType, IntType
from burnish.ir.values import Constant, ConstExpr, Symbol, Value, const_int
from burnish.semantics.operations import operation_of

RUNTIME = "__burnish_parallel"
RUNTIME_SIGNATURE = FunctionType(VOID, (PTR, I64, I64), True)
WORKER_SIGNATURE = FunctionType(VOID, (PTR, I64, I64), False)
#: The attribute that marks a worker.
WORKER = '"burnish-worker"'
#: What a worker may compute again from its inputs, so that LLVM and the model still see how they are related.
REPEATABLE = ("zext", "sext", "trunc", "add", "sub", "mul", "shl", "getelementptr")
_INHERITED = {"mustprogress", "uwtable", "null_pointer_is_valid", "denormal_fpenv"}
_INHERITED |= {"speculative_load_hardening", "fn_ret_thunk_extern", "noredzone", "noimplicitfloat"}
_INHERITED |= {"ssp", "sspstrong", "sspreq"}


def worker_attributes(function: Function) -> Attributes:
    """Those that say how code is to be generated, and none that describes the function's own behaviour."""
    shared = {name: text for name, text in function.attributes.items() if name.startswith('"') or name in _INHERITED}
    return Attributes(shared) | {"nounwind": "", WORKER: ""}


def require_portable(nest: Nest) -> None:
    """Raises Unsupported if an iteration takes a value from the one before, or calls what may know its thread."""
    module = nest.loop.header.function.module
    if nest.carried or module.layout.big_endian:
        raise Unsupported("a value that each iteration must wait for")
    if len(nest.loop.exits) > 1 or nest.assertions:
        raise Unsupported("an assertion")
    for item in nest.loop.instructions():
        is_root = item in nest.accesses and nest.accesses[item].is_square_root
        if item.site and not (is_root or is_hint(item) or operation_of(item)):
            raise Unsupported(f"the call of {item.callee or 'a function pointer'}")


def require_no_thread_locals(worker: Function) -> None:
    """Raises Unsupported if it names one. An address that the caller has computed is an input like any other."""
    operands = (each for item in worker.instructions() for each in item.operands)
    for each in reachable(operands, lambda value: value.operands if isinstance(value, ConstExpr) else ()):
        variable = worker.module.variables.get(each.name) if isinstance(each, Symbol) else None
        if variable and any(word.startswith("thread_local") for word in variable.definition.keywords):
            raise Unsupported("a thread-local variable")


@dataclass(frozen=True)
class ParallelLoop(Prefix):
    rule = "parallel loop"

    #: The edges of the source that the guard rules out.
    untaken: Collection[Edge]
    fork: Block
    worker: Function
    #: From the source's loop to the worker's.
    outlined: ValueMap

    def _model(self, cfg: CFG, loop: Loop) -> Nest:
        return Nest(Body(cfg, loop, self.untaken))

    def _check_groups(self, nest: Nest, target: CFG, guard: GuardReader) -> list[list[Block]]:
        require_portable(nest)
        require_no_thread_locals(self.worker)
        calls = [item for item in self.fork.instructions if item.site]
        require(len(calls) == 1, "the threads are not started once")
        call, module = calls[0], target.function.module
        is_plain = call.opcode == "call" and is_bare(call) and not call.flags and call.callee == RUNTIME
        require(is_plain and call.site and call.site.signature is RUNTIME_SIGNATURE, "the threads are started wrongly")
        require(not module.functions[RUNTIME].is_definition, "the runtime is the program's own")
        worker, count, input_count, *inputs = call.arguments
        is_whole = input_count is const_int(I64, len(inputs)) and all(each.type in (I64, PTR) for each in inputs)
        require(worker is self.worker.symbol and is_whole, "the threads are started wrongly")
        require_harmless(self.fork, but=[call])
        _Outline(self, nest, inputs).check(self._check_advance(nest, self.fork, count, guard))
        guard.require_safe_loads()
        guard.require_established(independence_guard(nest, guard.polynomial(count)), self.fork)
        return [[self.fork]]


class _Outline:
    """The worker is the source's loop, but for its start, its exit, and where its invariants come from."""

    def __init__(self, witness: ParallelLoop, nest: Nest, inputs: list[Value]) -> None:
        self._witness, self._nest, self._inputs = witness, nest, inputs
        self._worker, self._map = witness.worker, witness.outlined
        source = nest.loop.header.function
        require(self._worker.signature is WORKER_SIGNATURE and not self._worker.convention, "the worker does not fit")
        is_plain = self._worker.attributes == worker_attributes(source) and self._worker.keywords == ("internal",)
        is_new = self._worker.name not in {*source.module.functions, *source.module.variables}
        require(
            is_plain and is_new and not any(e.attributes for e in self._worker.arguments), "the worker promises more"
        )
        require_well_formed(CFG(self._worker))
        self._slots: set[Instruction] = set()

    def check(self, steps: Mapping[Instruction, Value]) -> None:
        """Of the induction variables, as values of the target."""
        loop, entry, (_, first, count) = self._nest.loop, self._worker.entry, self._worker.arguments
        copy = self._witness.value_map.value
        whole = Body(self._nest.body.cfg, loop)
        made = check_restart(whole, loop, self._map, entry, lambda own, other: self._require_passed(copy(own), other))
        blocks = [entry, *made.blocks, made.after]
        require(len(set(blocks)) == len(blocks) == len(self._worker.blocks), "the blocks do not correspond")
        require([item.opcode for item in made.after.instructions] == ["ret"], "the worker does not return")
        require_jump(entry, self._map.block(loop.header))
        require(matched(made.last, "sub", 2) == [count, const_int(I64, 1)], "the worker runs too long or too short")
        for phi, value in made.starts.items():
            start, step = start_and_step(phi.type, value, first)
            self._require_passed(self._witness.phis[phi], start)
            self._require_passed(steps[phi], step)
        require_harmless(entry, but=self._slots)

    def _require_passed(self, outside: Value, inside: Value) -> None:
        """A value of the target, which is computed before the loop, is this value of the worker."""
        require(outside.type is inside.type, "an input has the wrong type")
        if isinstance(outside, Constant) or not isinstance(inside, Instruction):
            require(inside is outside and isinstance(outside, Constant), "the worker has the wrong input")
        elif isinstance(outside, Instruction) and outside.opcode in REPEATABLE and same_operation(outside, inside):
            require(is_bare(inside), "an instruction changed")
            for own, other in zip(outside.operands, inside.operands, strict=True):
                self._require_passed(own, other)
        else:
            self._require_input(outside, inside)

    def _require_input(self, outside: Value, inside: Value) -> None:
        """It travels in a word: a number as its bits, extended with zeros."""
        bits = outside.type.bits if isinstance(outside.type, IntType | FloatType) else I64.bits
        is_float, is_narrow = isinstance(outside.type, FloatType), bits < I64.bits
        inside = matched(inside, "bitcast", 1)[0] if is_float else inside
        load = matched(inside, "trunc", 1)[0] if is_narrow else inside
        (pointer,) = matched(load, "load", 1)
        inputs, index = matched(pointer, "getelementptr", 2)
        assert isinstance(load, Instruction) and isinstance(pointer, Instruction)
        words = (word for at, word in enumerate(self._inputs) if index is const_int(I64, at))
        word = next(words, None)
        if word is None or inputs is not self._worker.arguments[0] or pointer.element_type is not I64:
            raise Rejected("the worker reads what is no input")
        require(load.type is word.type and load.align <= I64.bits // 8, "an input has the wrong type")
        word = matched(word, "zext", 1)[0] if is_narrow else word
        require((matched(word, "bitcast", 1)[0] if is_float else word) is outside, "the worker has the wrong input")
        self._slots.add(load)
