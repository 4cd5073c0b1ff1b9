"""Drops the losses whose paths most likely rest on a relation between variables that the search does not see."""

from burnish.analysis.access_paths import WrittenFields, field_name, is_load
from burnish.analysis.heap.bodies import Body, is_pointer_variable, sides_that_rejoin
from burnish.analysis.heap.ownership import RESULT, Ending, Fate, Followed
from burnish.analysis.heap.path_facts import ANY, ZERO
from burnish.analysis.heap.summaries import Summaries
from burnish.analysis.pointers.call_promotion import is_assumed
from burnish.analysis.slices import arms, choices_of, inputs_of
from burnish.ir.model import Argument, Block, Instruction
from burnish.ir.types import PTR
from burnish.ir.values import Value


class Doubts:
    def __init__(self, summaries: Summaries, writes: WrittenFields) -> None:
        self._summaries, self._writes = summaries, writes

    def credible(self, body: Body, found: Followed, losses: list[Ending]) -> list[Ending]:
        """What `main` still holds when it returns is no loss, unless it succeeds and frees that on another path."""
        if body.function.name == "main":
            is_tidy = _is_ever_freed(found)
            losses = [each for each in losses if each.at.opcode != "ret" or (is_tidy and _may_succeed(body, each))]
        if not self._summaries.is_library(found.call):
            losses = [each for each in losses if not self._rests_on_a_status(body, found.call, each)]
            if found.slot not in (RESULT, None) and not found.belief:
                losses = _of_a_filled_cell(body, found, losses)
        losses = [each for each in losses if not self._skips_a_guarded_free(body, each)]
        return [each for each in losses if self._suits_a_caller(body, each)]

    def _suits_a_caller(self, body: Body, loss: Ending) -> bool:
        """Whether some call passes the arguments that the path needs, if all calls are seen."""
        function, calls = body.function, self._summaries.sites.get(body.function)
        if not calls or self._summaries.graph.has_unseen_callers(function):
            return True

        def suits(call: Instruction) -> bool:
            caller = self._summaries.body(call.block.function)
            facts = self._summaries.known_at(caller, call) or {}
            passed = zip(function.arguments, call.arguments, strict=False)
            return all(caller.facts.range(facts, value).meet(loss.state.facts.get(each, ANY)) for each, value in passed)

        return any(map(suits, calls))

    def _rests_on_a_status(self, body: Body, call: Instruction, loss: Ending) -> bool:
        """As after `p = parse(&error); if (error) return;`, where there may be no block. `p` has not been tested."""
        inputs = {each for branch in _branches(loss) for each in inputs_of(branch.operands[0])}
        if call in inputs or call.type is not PTR:
            return False
        bases, written = {body.cell(each).base for each in call.arguments}, self._writes.of_call(call)
        addresses = (each.operands[0] for each in inputs if is_load(each))
        statuses = (each for each in addresses if each in call.arguments or field_name(each) in written)
        return any(body.cell(each).base in bases for each in statuses)

    def _skips_a_guarded_free(self, body: Body, loss: Ending) -> bool:
        """As in `if (list.capacity) free(list.items);`. Such a number mostly says whether there is a block."""
        guards = (each for each in _branches(loss) if any(map(_is_untracked, inputs_of(each.operands[0]))))
        return any(self._disposes(body, side, loss) for guard in guards for side in sides_that_rejoin(guard))

    def _disposes(self, body: Body, block: Block, loss: Ending) -> bool:
        def holds(value: Value) -> bool:
            return value in loss.state.values or (is_load(value) and body.cell(value.operands[0]) in loss.state.cells)

        calls = (each for each in block.instructions if each.site and any(map(holds, each.arguments)))
        return any(self._summaries.freed(each) or is_assumed(each) or not each.callee for each in calls)


def _is_untracked(value: Value) -> bool:
    """The search knows the values of a flag that is only set to constants, but not those of a count."""
    ends = (each for each in choices_of(value) if not arms(each))
    is_computed = any(isinstance(each, Instruction) and not each.site for each in ends)
    return is_load(value) or (bool(arms(value)) and is_computed)


def _branches(loss: Ending) -> list[Instruction]:
    return [each for each in loss.state.steps() if each.opcode in ("br", "switch") and each.operands]


def _may_succeed(body: Body, ending: Ending) -> bool:
    return all(body.facts.range(ending.state.facts, status).meet(ZERO) for status in ending.at.operands)


def _is_ever_freed(found: Followed) -> bool:
    return any(each.state.fate is Fate.FREED for each in found.endings)


def _of_a_filled_cell(body: Body, found: Followed, losses: list[Ending]) -> list[Ending]:
    """Whether a callee fills a member may rest on the rest of the structure.

    So another path must free the block, and the path that loses it must not have looked at the structure.
    """
    assert found.slot is not None
    base, offset = body.cell(found.holder)
    if is_pointer_variable(base):
        return losses
    if isinstance(base, Argument) or not _is_ever_freed(found):
        return []
    own = "load", offset + (found.slot.offset or 0), base

    def looks(branch: Instruction) -> bool:
        keys = (key for key in body.facts.tested_keys(branch.block) if isinstance(key, tuple) and key[0] == "load")
        return any(key != own and key[2] == base for key in keys)

    return [each for each in losses if not any(map(looks, _branches(each)))]
