"""Chooses the few findings that a reader should see first: worth much, in hot code, and unlike each other."""

from collections import Counter
from collections.abc import Iterable

from burnish.findings import Finding, Remark
from burnish.report.model import Pick
from burnish.report.outline import FunctionIndex

_PICKS = 10
#: Below this priority a finding is information, however hot its line.
_LEAST_PRIORITY = 0.1
#: The share of its priority that a finding keeps in code that never runs.
_COLD_SHARE = 0.2
#: What is left of a finding's worth for each one already chosen on its topic, and in its function.
_SAME_TOPIC, _SAME_FUNCTION = 0.7, 0.7


def topic(finding: Finding) -> str:
    """A finding's kind, but with the changes that were made apart from the other remarks."""
    return "change" if isinstance(finding, Remark) and finding.applied else finding.kind


def most_worth_acting_on(findings: Iterable[Finding], index: FunctionIndex) -> list[Pick]:
    lines: dict[tuple[str, int | str], list[Finding]] = {}
    for finding in findings:
        if finding.priority >= _LEAST_PRIORITY:
            place = index.path(finding.position.file), finding.position.line or finding.function
            lines.setdefault(place, []).append(finding)
    candidates = [_merge(group, index) for group in lines.values()]
    chosen: list[Pick] = []
    topics: Counter[str] = Counter()
    functions: Counter[str] = Counter()

    def worth(pick: Pick) -> float:
        priority = max(each.priority for each in (pick.finding, *pick.related))
        repetition = _SAME_TOPIC ** topics[topic(pick.finding)] * _SAME_FUNCTION ** functions[pick.finding.function]
        return priority * (_COLD_SHARE + (1 - _COLD_SHARE) * pick.hotness) * repetition

    while candidates and len(chosen) < _PICKS:
        best = max(candidates, key=worth)
        candidates = [pick for pick in candidates if pick is not best and not _repeats(pick.finding, best.finding)]
        chosen.append(best)
        topics[topic(best.finding)] += 1
        functions[best.finding.function] += 1
    return chosen


def _repeats(finding: Finding, chosen: Finding) -> bool:
    """The same kind of finding on the next line is the same matter, as for a loop and the call in its body."""
    is_near = abs(finding.position.line - chosen.position.line) <= 1
    return is_near and (finding.function, topic(finding)) == (chosen.function, topic(chosen))


def _merge(findings: list[Finding], index: FunctionIndex) -> Pick:
    """One line's findings, one for each topic. A change that was made leads, since it answers the others."""
    by_topic: dict[str, Finding] = {}
    for finding in sorted(findings, key=lambda each: (topic(each) != "change", -each.priority, -index.hotness(each))):
        by_topic.setdefault(topic(finding), finding)
    lead, *others = by_topic.values()
    # Each inlined copy of a line has remarks of its own.
    related = [each for each in others if each.function == lead.function]
    return Pick(lead, related, index.hotness(lead))
