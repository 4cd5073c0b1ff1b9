"""The pass manager: a pass proposes, the checker decides, and only what is proved reaches the module."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from burnish.checker.witness import Rejected, Step, check
from burnish.findings import Remark
from burnish.ir.model import Block, Function, Instruction, ValueMap
from burnish.ir.module import Module
from burnish.ir.printer import FunctionPrinter
from burnish.ir.values import Constant, Value
from burnish.options import Options

_SETTLED = '!{!"burnish.settled"}'


class Guess(NamedTuple):
    """A value of `function` that a change expects to be this constant. It bears on profit only."""

    function: Function
    value: Value
    constant: Constant


class ArgumentBound(NamedTuple):
    """A sum of a function's integer arguments, each given by its index and a factor, is at least `least`."""

    factors: tuple[tuple[int, int], ...]
    least: int


class Benefit(NamedTuple):
    """When a change gains. Other calls are best left to clang's own code. It bears on profit only."""

    #: All the bounds of one of these hold.
    sizes: tuple[tuple[ArgumentBound, ...], ...] = ((),)
    #: It was made for AVX2, which the function's own target lacks.
    needs_avx2: bool = False

    @property
    def is_unconditional(self) -> bool:
        return not all(self.sizes) and not self.needs_avx2

    def joined(self, other: "Benefit") -> "Benefit":
        return Benefit(tuple(dict.fromkeys(self.sizes + other.sizes)), self.needs_avx2 or other.needs_avx2)


ALWAYS, NEVER = Benefit(), Benefit(sizes=())


@dataclass(frozen=True)
class Proposal:
    """A new version of a function, reached in steps that each come with a witness, and what to tell the user."""

    steps: Sequence[Step]
    remarks: Sequence[Remark]
    guesses: Sequence[Guess] = ()
    benefit: Benefit = ALWAYS
    #: New functions that only the new version refers to. The witnesses cover them.
    helpers: Sequence[Function] = ()


@dataclass(frozen=True)
class Context:
    module: Module
    options: Options
    #: Whether clang's own code can stay beside a changed function, for the calls that its `Benefit` leaves out.
    multiversions: bool = False

    def latest(self, function: Function) -> Function:
        """The function as it now stands. After yielding a Proposal, a pass goes on from this."""
        return self.module.functions[function.name]


Place = Block | Instruction


@dataclass(frozen=True)
class Revision:
    """The steps of a proposal, with the value maps that lead from the old function to the new."""

    steps: Sequence[Step]
    #: In order. A pass that has noted no places needs none.
    value_maps: Sequence[ValueMap] = ()
    #: In the new function: blocks in which there is nothing more to try.
    settled: Sequence[Block] = ()
    guesses: Sequence[Guess] = ()
    benefit: Benefit = ALWAYS
    helpers: Sequence[Function] = ()

    def follow(self, place: Place) -> Place:
        for value_map in self.value_maps:
            place = value_map.block(place) if isinstance(place, Block) else value_map.instruction(place)
        return place


def mark_settled(blocks: Sequence[Block]) -> None:
    """Tell later passes that this code runs seldom or briefly, so that no guard of theirs would be repaid."""
    node = blocks[0].function.module.metadata.add(_SETTLED)
    for block in blocks:
        block.terminator.metadata = {**block.terminator.metadata, "annotation": node}


def settled_blocks(function: Function) -> list[Block]:
    nodes = function.module.metadata.definitions
    marked = (block for block in function.blocks if "annotation" in block.terminator.metadata)
    return [block for block in marked if nodes.get(block.terminator.metadata["annotation"]) == _SETTLED]


class TrackedFunction:
    """For a pass that makes one proposal after another: the function as it stands, and the places noted in it."""

    def __init__(self, function: Function, context: Context) -> None:
        self.function = function
        self.context = context
        self._noted: list[dict[Place, None]] = []

    def note(self, places: Iterable[Place] = ()) -> dict[Place, None]:
        """An ordered set that moves with the function: it loses what a revision removes, and gains what one settles."""
        self._noted.append(dict.fromkeys(places))
        return self._noted[-1]

    def propose(self, revision: Revision, remarks: Sequence[Remark]) -> Generator[Proposal, None, bool]:
        """Use with `yield from`. If the revision is accepted, move to the new function and give True."""
        yield Proposal(revision.steps, remarks, revision.guesses, revision.benefit, revision.helpers)
        if self.context.latest(self.function) is self.function:
            return False
        self.function = self.context.latest(self.function)
        present = {*self.function.blocks, *self.function.instructions()}
        for places in self._noted:
            moved = [place for place in map(revision.follow, places) if place in present]
            places.clear()
            places.update(dict.fromkeys([*moved, *revision.settled]))
        return True


#: A pass never changes the function that it is given. It yields proposals, and remarks on what it left alone.
Pass = Callable[[Function, Context], Iterator[Proposal | Remark]]


@dataclass
class Changes:
    remarks: list[Remark] = field(default_factory=list)
    #: The names of the functions that were replaced.
    functions: set[str] = field(default_factory=set)
    guesses: list[Guess] = field(default_factory=list)
    benefit: Benefit = NEVER
    #: The names of the functions that were added.
    helpers: list[str] = field(default_factory=list)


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
    for helper in proposal.helpers:
        source.module.replace(helper)
        changes.helpers.append(helper.name)
    changes.functions.add(target.name)
    changes.guesses += proposal.guesses
    changes.benefit = changes.benefit.joined(proposal.benefit)
    changes.remarks += [replace(remark, proof=proof, before=before, after=after) for remark in proposal.remarks]
