"""What is new in a report, beside that of an earlier revision."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import ClassVar

from burnish.analysis.growth.findings import GrowthFinding
from burnish.analysis.growth.polynomial import PolynomialBound
from burnish.analysis.heap.losses import LeakFinding
from burnish.findings import Finding, Severity
from burnish.report.model import Omission, Report
from burnish.report.outline import FunctionIndex
from burnish.report.ranking import most_worth_acting_on
from burnish.report.sources import read_source

#: What an edit elsewhere may change in a message: places, lists of lines, and estimates.
_UNSTEADY = re.compile(r"\S+:\d+|\blines? \d+(?:(?:,| and) \d+)*|[<>]?[\d.]+%|\b\d+\.\d+\b")
_PRIORITY_OF_A_RISE = 0.6


@dataclass(frozen=True, kw_only=True)
class CostRise(Finding):
    kind: ClassVar[str] = "cost-rise"

    before: str
    after: str
    severity: Severity = Severity.WARNING


class _Version:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._lines = cache(lambda file: read_source(Path(file).absolute(), root).lines)
        self._name = cache(self._relative)

    def _relative(self, file: str) -> Path:
        path = Path(file).resolve()
        return path.relative_to(self._root) if path.is_relative_to(self._root) else path

    def home(self, finding: Finding) -> Hashable:
        return self._name(finding.position.file), finding.function

    def matter(self, finding: Finding) -> Hashable:
        """The same for a finding that has only moved. A leak is that of its block, whatever the way."""
        message = finding.message.partition(" is lost")[0] if isinstance(finding, LeakFinding) else finding.message
        return self.home(finding), finding.kind, _UNSTEADY.sub("", message)

    def matter_and_text(self, finding: Finding) -> Hashable:
        file, line, _ = finding.position
        return self.matter(finding), "".join("".join(self._lines(file)[line - 1 : line]).split())


def only_new(report: Report, root: Path, earlier: Sequence[Finding], earlier_root: Path, revision: str) -> Report:
    """Both roots are resolved. Of equal findings in one function, the new one is that on a line which changed."""
    now, then = _Version(root), _Version(earlier_root)
    new = _unmatched(report.findings, now.matter_and_text, map(then.matter_and_text, earlier))
    gone = _unmatched(earlier, then.matter_and_text, map(now.matter_and_text, report.findings))
    new = _unmatched(new, now.matter, map(then.matter, gone))
    costs = {then.home(each): each for each in earlier if isinstance(each, GrowthFinding)}
    findings = [each for finding in new for each in (finding, *_rise(costs.get(now.home(finding)), finding, revision))]
    top = most_worth_acting_on(findings, FunctionIndex(report.functions), is_profiled=report.profile is not None)
    told = {each.message for each in report.omissions}
    lost = (each for each in earlier if isinstance(each, Omission) and each.message not in told)
    omissions = [*report.omissions, *(replace(each, message=f"in {revision}, {each.message}") for each in lost)]
    return replace(report, findings=findings, top=top, omissions=omissions, since=revision)


def _unmatched(
    findings: Iterable[Finding], key: Callable[[Finding], Hashable], others: Iterable[Hashable]
) -> list[Finding]:
    left, unmatched = Counter(others), []
    for finding in findings:
        left[own := key(finding)] -= 1
        if left[own] < 0:
            unmatched.append(finding)
    return unmatched


def _rise(before: GrowthFinding | None, after: Finding, revision: str) -> Iterator[CostRise]:
    if before is None or not isinstance(after, GrowthFinding):
        return
    old, new = before.summary.cost, after.summary.cost
    if isinstance(old, PolynomialBound) and isinstance(new, PolynomialBound) and new.degree > old.degree:
        conditions = f" (if {' and '.join(after.cost_conditions)})" if after.cost_conditions else ""
        yield CostRise(
            position=after.position,
            function=after.function,
            message=f"{after.function}: the bound on its cost rose from {before.cost} in {revision} "
            f"to {after.cost}{conditions}",
            priority=_PRIORITY_OF_A_RISE,
            before=before.cost,
            after=after.cost,
        )
