"""Runs a pass that a user of the API has written, and makes such a pass from a rewrite rule in Python."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain

from burnish.checker.rewrite import Rewrite
from burnish.checker.straightline.lifting import Lifter, view_of
from burnish.errors import InputError
from burnish.findings import Remark
from burnish.ir.debuginfo import position
from burnish.ir.model import Function, Instruction
from burnish.ir.module import Module
from burnish.ir.printer import FunctionPrinter
from burnish.options import Options
from burnish.pass_manager import Context, Pass, Proposal, Revision, TrackedFunction, run_passes
from burnish.rules.rewriting import ExpressionChange, rewrite
from burnish.semantics.expressions import Apply, Expr


def run_pass(module: Module, run: Pass) -> list[Remark]:
    """Run a pass on each function. What the checker proves is put into `module`, and all else is dropped."""
    context = Context(module, Options(remarks=True))
    return run_passes(context, [partial(_leaving_its_source, run)], list(module.definitions()), with_text=True).remarks


def _leaving_its_source(run: Pass, function: Function, context: Context) -> Iterator[Proposal | Remark]:
    """A proof is about the function as the checker finds it, so an edit in place would pass unproved."""
    before = FunctionPrinter(function).function()
    for item in chain(run(function, context), [None]):
        if FunctionPrinter(context.latest(function)).function() != before:
            raise InputError(f"the pass changed {function.name} in place; it must edit `function.copy()`")
        if item:
            yield item
            before = FunctionPrinter(context.latest(function)).function()


def rewriting(rule: Callable[[str, Sequence[Expr]], Expr | None]) -> Pass:
    """The pass that shows `rule` each integer operation, by name and operands, and proposes what it gives instead."""

    def run(function: Function, context: Context) -> Iterator[Proposal]:
        tracked = TrackedFunction(function, context)
        pending = tracked.note(item for item in function.instructions() if view_of(item))
        while pending:
            root = pending.popitem()[0]
            assert isinstance(root, Instruction)
            lifter = Lifter({root})
            old = lifter.lift(root)
            if isinstance(old, Apply) and (new := rule(old.name, old.operands)):
                step = rewrite(tracked.function, [ExpressionChange(root, new, lifter.values, frozenset([root]))])
                assert isinstance(step.witness, Rewrite)
                remark = _remark(root, getattr(rule, "__name__", "rule"))
                yield from tracked.propose(Revision([step], [step.witness.value_map]), [remark])

    return run


def _remark(root: Instruction, name: str) -> Remark:
    message = f"{name} rewrote this {root.opcode}"
    return Remark(
        position=position(root), function=root.block.function.name, message=message, pass_name=name, applied=True
    )
