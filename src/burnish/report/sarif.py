"""A report as a SARIF 2.1.0 log, for code review tools. It holds the findings that ask for attention."""

import json
import os
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

from burnish.findings import Finding, Severity
from burnish.report.lines import Json, own_fields
from burnish.report.model import Report
from burnish.report.topics import describe, topic

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_LEVELS = {Severity.NOTE: "note", Severity.REMARK: "note", Severity.WARNING: "warning", Severity.ERROR: "error"}
_ROOT = "SRCROOT"


def to_sarif(report: Report) -> str:
    return sarif_log(report.findings, report.omissions)


def sarif_log(found: Iterable[Finding], omissions: Iterable[Finding] = ()) -> str:
    """Files below the current folder are named relative to it, as code hosts expect."""
    root = Path.cwd()
    findings = [each for each in found if each.priority > 0 or each.severity is not Severity.NOTE]
    rules = {topic(finding): _rule(finding) for finding in findings}
    notes: Json = [_notice(omission, root) for omission in omissions]
    run: Json = {
        "tool": {"driver": {"name": "Burnish", "version": version("burnish"), "rules": list(rules.values())}},
        "originalUriBaseIds": {_ROOT: {"uri": root.as_uri().removesuffix("/") + "/"}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notes}],
        "results": [_result(finding, root) for finding in findings],
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, allow_nan=False) + "\n"


def _rule(finding: Finding) -> Json:
    return {"id": topic(finding), "shortDescription": {"text": describe(finding).meaning}}


def _result(finding: Finding, root: Path) -> Json:
    rank = round(100 * min(max(finding.priority, 0.0), 1.0), 1)
    return {"ruleId": topic(finding), **_notice(finding, root), "rank": rank, "properties": own_fields(finding)}


def _notice(finding: Finding, root: Path) -> dict[str, Json]:
    """Braces are doubled, since in a message they would mark a placeholder."""
    text = finding.message.replace("{", "{{").replace("}", "}}")
    return {"level": _LEVELS[finding.severity], "message": {"text": text}, "locations": [_location(finding, root)]}


def _location(finding: Finding, root: Path) -> Json:
    """Without a column: clang counts bytes, which SARIF cannot."""
    path = Path(os.path.normpath(root / finding.position.file))
    artifact: Json = {"uri": path.as_uri()}
    if path.is_relative_to(root):
        artifact = {"uri": quote(os.fsencode(path.relative_to(root))), "uriBaseId": _ROOT}
    physical: dict[str, Json] = {"artifactLocation": artifact}
    if finding.position.line:
        physical["region"] = {"startLine": finding.position.line}
    logical: Json = [{"name": finding.function, "kind": "function"}] if finding.function else []
    return {"physicalLocation": physical, "logicalLocations": logical}
