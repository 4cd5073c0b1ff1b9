"""The tables that `burnish inject` prints."""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from burnish.inject.causes import CauseTally
    from burnish.inject.gain import TargetGain
    from burnish.inject.summary import InjectionSummary, Tally

ROWS_SHOWN, NAMES_SHOWN = 10, 4


def summary_tables(summary: "InjectionSummary") -> Iterator[str]:
    total = summary.total
    pruned = f" ({total.pruned} of them on dead bits)" if total.pruned else ""
    yield f"{total.program}: {total.trials} trials{pruned}, with 95% confidence intervals"
    for name in ("masked", "detected", "crash", "hang", "corruption"):
        yield f"  {name:<11}{getattr(total, name).count:>8}  {getattr(total, name)}"
    if total.corrected:
        yield f"  {'corrected':<11}{total.corrected.count:>8}  {total.corrected} of the masked"
    if summary.targets:
        yield from _table("target", [(tally.target, tally) for tally in summary.targets])
        yield from _table("function", [(tally.function, tally) for tally in summary.functions])
    if summary.targets and summary.lines:
        yield from _table("line", [(str(tally.position), tally) for tally in summary.lines])
    if summary.causes:
        yield from _cause_table(summary.causes)
    corrupting = [str(each.number) for each in summary.findings if each.outcome == "corruption"]
    if corrupting:
        yield f"\n  first corrupting trials: {' '.join(corrupting[:ROWS_SHOWN])}"


def _table(heading: str, rows: Sequence[tuple[str, "Tally"]]) -> Iterator[str]:
    shown = rows[:ROWS_SHOWN]
    width = max(len(heading), *(len(name) for name, _ in shown))
    yield f"\n  {heading:<{width}}   trials   masked detected    crash     hang  corrupt  rate of corruption"
    for name, tally in shown:
        rates = (tally.masked, tally.detected, tally.crash, tally.hang, tally.corruption)
        counts = "".join(f"{count:>9}" for count in (tally.trials, *(rate.count for rate in rates)))
        yield f"  {name:<{width}}{counts}  {tally.corruption}"
    if len(rows) > len(shown):
        yield f"  and {len(rows) - len(shown)} more; --json gives all"


def _cause_table(causes: Sequence["CauseTally"]) -> Iterator[str]:
    groups = [
        [each for each in causes if each.cause == cause] for cause in dict.fromkeys(each.cause for each in causes)
    ]
    yield "\n  cause          corrupt  share  where"
    for group in sorted(groups, key=lambda group: -sum(each.corruptions for each in group)):
        count, share = sum(each.corruptions for each in group), sum(each.share for each in group)
        names = ", ".join(f"{each.name} {each.corruptions}" for each in group[:NAMES_SHOWN])
        more = f", and {len(group) - NAMES_SHOWN} more" if len(group) > NAMES_SHOWN else ""
        yield f"  {group[0].cause:<13}{count:>9}{share:>7.0%}  {names}{more}"


def gain_table(gains: Sequence["TargetGain"]) -> Iterator[str]:
    yield "  target       gain  at least  share of the corruptions that remain"
    for each in gains:
        gain = f"{each.gain:.1f}x" if math.isfinite(each.gain) else "-"
        yield f"  {each.target:<8}{gain:>9}{each.gain_at_least:>9.1f}x  {each.share:.0%}"
