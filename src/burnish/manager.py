"""The pass manager: a pass proposes, the checker decides, and only what is proved reaches the module."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from burnish.findings import Remark
from burnish.ir.model import Function
from burnish.ir.module import Module
from burnish.ir.printer import FunctionPrinter
from burnish.options import Options
from burnish.verify.checker.witness import Rejected, Step, check


@dataclass(frozen=True)
class Proposal:
    """A new version of a function, reached in steps that each come with a witness, and what to tell the user."""

    steps: Sequence[Step]
    remarks: Sequence[Remark]


@dataclass(frozen=True)
class Context:
    module: Module
    options: Options

    def latest(self, function: Function) -> Function:
        """The function as it now stands. After yielding a Proposal, a pass goes on from this."""
        return self.module.functions[function.name]


#: A pass never changes the function that it is given. It yields proposals, and remarks on what it left alone.
Pass = Callable[[Function, Context], Iterator[Proposal | Remark]]


@dataclass
class Changes:
    remarks: list[Remark] = field(default_factory=list)
    #: The names of the functions that were replaced.
    functions: set[str] = field(default_factory=set)


def run_passes(
    context: Context, passes: Sequence[Pass], functions: Iterable[Function], with_text: bool = False
) -> Changes:
    """Run each pass on each function. With `with_text`, the remarks on a change carry the IR on both sides of it."""
    changes = Changes()
    for function in functions:
        for run in passes:
            for item in run(context.latest(function), context):
                if isinstance(item, Remark):
                    changes.remarks.append(item)
                else:
                    _decide(context.latest(function), item, changes, with_text)
    return changes


def _decide(source: Function, proposal: Proposal, changes: Changes, with_text: bool) -> None:
    try:
        check(source, proposal.steps)
    except Rejected as rejection:
        message = f"a change here was dropped because it was not proved: {rejection}"
        changes.remarks += [replace(remark, applied=False, message=message) for remark in proposal.remarks[:1]]
        return
    target = proposal.steps[-1].target
    proof = ", ".join(dict.fromkeys(step.witness.rule for step in proposal.steps))
    # Both from the model, so that they differ only where the code does.
    before, after = (FunctionPrinter(each).function() if with_text else "" for each in (source, target))
    source.module.replace(target)
    changes.functions.add(target.name)
    changes.remarks += [replace(remark, proof=proof, before=before, after=after) for remark in proposal.remarks]
