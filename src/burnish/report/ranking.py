"""Chooses the few findings that a reader should see first: worth much, in hot code, and unlike each other."""

from collections import Counter
from collections.abc import Iterable

from burnish.analysis.heap.losses import LeakFinding
from burnish.analysis.quadratic.findings import QuadraticFinding
from burnish.findings import Finding
from burnish.report.model import Pick
from burnish.report.outline import FunctionIndex
from burnish.report.topics import describe, topic

_PICKS = 10
#: The hotness from which a profile counts as showing that a line is hot.
_HOT = 0.5
#: The share of its priority that a finding keeps in the coldest code, and that a defect keeps.
_COLD_SHARE, _COLD_SHARE_OF_A_DEFECT = 0.2, 0.9
#: What is left of a finding's worth for each one already chosen on its topic, and in its function.
_SAME_TOPIC, _SAME_TOPIC_OF_A_DEFECT, _SAME_FUNCTION = 0.7, 0.88, 0.7


def most_worth_acting_on(findings: Iterable[Finding], index: FunctionIndex, is_profiled: bool = False) -> list[Pick]:
    def is_eligible(finding: Finding) -> bool:
        if not finding.priority or finding.priority < (rules := describe(finding)).least_priority:
            return False
        home, hotness = index.home(finding), index.hotness(finding)
        if finding.priority < rules.needs_profile_below and not (is_profiled and hotness >= _HOT):
            return False
        return hotness >= rules.least_hotness and (home is None or home.can_run)

    lines: dict[tuple[str, int | str], list[Finding]] = {}
    for finding in filter(is_eligible, findings):
        place = index.path(finding.position.file), finding.position.line or finding.function
        lines.setdefault(place, []).append(finding)
    candidates = [_merge(group, index) for group in lines.values()]
    chosen: list[Pick] = []
    topics: Counter[str] = Counter()
    functions: Counter[str] = Counter()

    def worth(pick: Pick) -> float:
        priority = max(each.priority for each in (pick.finding, *pick.related))
        is_defect = describe(pick.finding).is_defect
        cold, same = (_COLD_SHARE_OF_A_DEFECT, _SAME_TOPIC_OF_A_DEFECT) if is_defect else (_COLD_SHARE, _SAME_TOPIC)
        repetition = same ** topics[topic(pick.finding)] * _SAME_FUNCTION ** functions[pick.finding.function]
        return priority * (cold + (1 - cold) * pick.hotness) * repetition

    while candidates and len(chosen) < _PICKS:
        best = max(candidates, key=worth)
        candidates = [pick for pick in candidates if pick is not best and not _repeats(pick.finding, best.finding)]
        if worth(best) < describe(best.finding).least_worth:
            continue
        chosen.append(best)
        topics[topic(best.finding)] += 1
        functions[best.finding.function] += 1
    return chosen


def _repeats(finding: Finding, chosen: Finding) -> bool:
    """Whether one patch would answer both, as for a loop and the call on the next line."""
    if isinstance(finding, LeakFinding) and isinstance(chosen, LeakFinding):
        is_same_exit = (finding.function, finding.lost_at[0]) == (chosen.function, chosen.lost_at[0])
        is_same_release = finding.inferred_from is not None and finding.inferred_from == chosen.inferred_from
        is_same_callee = finding.refused_by is not None and finding.refused_by == chosen.refused_by
        return is_same_exit or is_same_release or is_same_callee
    if isinstance(finding, QuadraticFinding) and isinstance(chosen, QuadraticFinding):
        return finding.inner == chosen.inner
    is_near = abs(finding.position.line - chosen.position.line) <= 1 and not describe(finding).is_defect
    return is_near and (finding.function, topic(finding)) == (chosen.function, topic(chosen))


def _merge(findings: list[Finding], index: FunctionIndex) -> Pick:
    """One line's findings, one for each topic. A defect leads, or else a change, since that answers the others."""
    by_topic: dict[str, Finding] = {}

    def precedence(finding: Finding) -> tuple[bool, bool, float, float]:
        return not describe(finding).is_defect, topic(finding) != "change", -finding.priority, -index.hotness(finding)

    for finding in sorted(findings, key=precedence):
        by_topic.setdefault(topic(finding), finding)
    lead, *others = by_topic.values()
    # Each inlined copy of a line has remarks of its own.
    related = [each for each in others if each.function == lead.function]
    return Pick(lead, related, index.hotness(lead), describe(lead).advice)
