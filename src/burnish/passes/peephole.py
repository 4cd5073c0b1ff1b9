"""The peephole optimiser: applies named, proved rules, the built-in ones and those of `-fburnish-rules`.

    %half = lshr i32 %x, 1                    %half = lshr i32 %x, 1
    %odd = and i32 %x, 1              ->      %up = sub i32 %x, %half
    %up = add i32 %odd, %half

A rule fires only if the instructions that it leaves unused cost more than those that it adds.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from burnish.checker.straightline.lifting import Lifter, demanded_bits
from burnish.findings import Remark
from burnish.ir.cfg import CFG
from burnish.ir.debuginfo import position
from burnish.ir.model import Function, Instruction
from burnish.pass_manager import Context, Proposal, Revision, TrackedFunction
from burnish.rules.loading import built_in_rules, load_rules
from burnish.rules.matching import Match, Matcher
from burnish.semantics.expressions import folded

if TYPE_CHECKING:
    from burnish.rules.rewriting import ExpressionChange
    from burnish.rules.uses import Uses
    from burnish.superopt.cost_model import CostModel

#: One rule's result may match another. Each firing lowers the cost, so this limits only the time.
_MAX_ROUNDS = 8


def run(function: Function, context: Context) -> Iterator[Proposal | Remark]:
    matcher = _matcher(context.options.rules_files)
    tracked = TrackedFunction(function, context)
    for _ in range(_MAX_ROUNDS):
        found = _apply_matches(tracked.function, list(matcher.matches(tracked.function)))
        if not found or not (yield from tracked.propose(*found)):
            return


@cache
def _matcher(files: tuple[Path, ...]) -> Matcher:
    return Matcher([*(rule for file in files for rule in load_rules(file)), *built_in_rules()])


def _apply_matches(function: Function, matches: Sequence[Match]) -> tuple[Revision, list[Remark]] | None:
    if not matches:
        return None
    from burnish.rules.uses import Uses
    from burnish.superopt.cost_model import CostModel

    uses, model = Uses(CFG.of(function)), CostModel.of(function)
    found: dict[Instruction, tuple[Match, ExpressionChange]] = {}
    for match in matches:
        if match.root not in found and (change := _change(match, uses, model)):
            found[match.root] = match, change
    if not found:
        return None
    from burnish.rules.rewriting import independent, rewrite

    changes = independent(change for _, change in found.values())
    return Revision([rewrite(function, changes)]), [_remark(found[change.root][0]) for change in changes]


def _change(match: Match, uses: Uses, model: CostModel) -> ExpressionChange | None:
    """What the rule does here, if that is a gain."""
    demanded = demanded_bits(match.root, uses.users.get(match.root, ()))
    if demanded & ~match.rule.demanded:
        return None
    lifter = Lifter(match.through)
    goal = lifter.goal(match.root, match.guards, demanded)
    matched = {term: lifter.lift(value) for term, value in match.values.items() if value is not match.root}
    staying = {lifter.lift(value) for value in match.through.difference(uses.dying_with(match.root, match.through))}
    # The matched instructions may have more flags than the rule was proved for. If that matters, they are made anew.
    leaves = {term: node for term, node in matched.items() if not term.operands}
    options = dict.fromkeys(folded(match.rule.replacement.at(match.widths, given)) for given in (matched, leaves))
    bound = model.cost(goal.source, staying)
    for option in options:
        if model.cost(option, staying) < bound:
            from burnish.checker.straightline.prover import justify
            from burnish.rules.rewriting import ExpressionChange

            replacement, proof = justify(goal, option)
            if proof and model.cost(replacement, staying) < bound:
                return ExpressionChange(match.root, replacement, lifter.values, match.through, match.guards)
    return None


def _remark(match: Match) -> Remark:
    return Remark(
        position=position(match.root),
        function=match.root.block.function.name,
        message=f"the rule '{match.rule.name}' made this expression cheaper",
        pass_name="peephole",
        applied=True,
        priority=0.2,
    )
