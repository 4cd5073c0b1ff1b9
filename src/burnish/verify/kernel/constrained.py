"""Symbolic execution of the constrained floating-point intrinsics.

The rounding mode is an input that any event may change. Under `fpexcept.strict` the operation is an event too, unless
its operands are constants on which it raises nothing. Under the other rules it only computes, and the target may raise
no exception that the source may not raise between the same two events.
"""

from collections.abc import Sequence

from burnish.ir.model import Instruction
from burnish.semantics.constrained import Constrained, Exceptions, raises_nothing, result_in
from burnish.semantics.formats import Rounding
from burnish.semantics.table import Lane
from burnish.smt.bdd import Cond
from burnish.verify.kernel.events import EventExecutor
from burnish.verify.kernel.terms.graph import word
from burnish.verify.kernel.terms.nodes import Cells

_MODES = list(Rounding)


def execute_constrained(
    executor: EventExecutor, call: Instruction, constrained: Constrained, arguments: Sequence[Cells]
) -> Cells:
    terms, operation = executor.terms, constrained.operation
    operands = list(arguments[: len(operation.operand_types)])
    mode = terms.bounded("rounding mode", 3, 0, len(_MODES) - 1, executor.state.last)
    tests = {each: terms.equals(mode, place) for place, each in enumerate(_MODES)}
    if constrained.declared:
        executor.require(tests[constrained.declared], "the rounding mode may not be the one that is declared")
    _raise_exceptions(executor, call, constrained, arguments)
    operands = list(zip(*map(executor.independent, zip(*executor.apart(operands), strict=True)), strict=True))
    terms.rounding_mode = None
    if not constrained.is_dynamic:
        return result_in(terms, constrained, constrained.declared or Rounding.NEAREST, operands)
    # The last mode stands for all that the others do not, so that exactly one test holds.
    cells = result_in(terms, constrained, _MODES[-1], operands)
    for rounding in _MODES[:-1]:
        test, lanes = tests[rounding], zip(result_in(terms, constrained, rounding, operands), cells, strict=True)
        cells = tuple(Lane(terms.ite(test, a.value, b.value), terms.branch(test, a.poison, b.poison)) for a, b in lanes)
    return cells


def _raise_exceptions(
    executor: EventExecutor, call: Instruction, constrained: Constrained, arguments: Sequence[Cells]
) -> None:
    terms, last = executor.terms, executor.state.last
    lanes = list(zip(*arguments[: len(constrained.operation.operand_types)], strict=True))
    are_constants = all(cell.value.is_constant and cell.poison.never for lane in lanes for cell in lane)
    if are_constants and all(raises_nothing(constrained, [word(cell.value) for cell in lane]) for lane in lanes):
        return
    if constrained.exceptions is Exceptions.STRICT:
        executor.call_external(call, arguments)
        return
    allowed: Cond = terms.flag("exceptions are ignored", last)
    if constrained.exceptions is Exceptions.MAY_TRAP:
        kind = executor.context.number((constrained.operation._replace(flags=frozenset()), constrained.signals))
        inputs = [part for lane in lanes for cell in lane for part in executor.as_input(cell)]
        raises = terms.flag(("may raise", kind), last, *inputs)
        allowed = raises if executor.is_source else raises | allowed
    executor.require(allowed, "the target may raise a floating-point exception that the source does not")
