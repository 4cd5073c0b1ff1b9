"""The official schema is OASIS's and is not kept here. Name a copy of it in SARIF_SCHEMA to check against it."""

import json
import os
from dataclasses import replace
from pathlib import Path

import jsonschema
import pytest

from burnish import api
from burnish.report.model import Omission

ZSCORES = Path(__file__).parents[2] / "examples" / "zscores.c"


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("project"))
        Path("é #1.c").write_text(ZSCORES.read_text())
        report = api.report(api.Sources(["é #1.c"]))
        outside = api.Finding(position=api.Position("/lib/x.ll"), function="f", message="{0}", priority=2)
        omission = Omission(position=api.Position("é #1.c"), message="heap: all is left out", analysis="heap")
        return json.loads(api.to_sarif(replace(report, findings=[*report.findings, outside], omissions=[omission])))


@pytest.mark.skipif("SARIF_SCHEMA" not in os.environ, reason="SARIF_SCHEMA names no copy of the schema")
def test_the_log_is_valid(log):
    schema = json.loads(Path(os.environ["SARIF_SCHEMA"]).read_text())
    jsonschema.validate(log, schema, format_checker=jsonschema.FormatChecker())


def test_a_change_has_its_rule_place_and_proof(log):
    [only] = log["runs"]
    change = next(each for each in only["results"] if each["ruleId"] == "change")
    assert change["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "%C3%A9%20%231.c", "uriBaseId": "SRCROOT"},
        "region": {"startLine": 11},
    }
    assert change["properties"] == {"pass_name": "chunks", "applied": True, "proof": "unfolding, reuse"}
    assert {each["ruleId"] for each in only["results"]} == {rule["id"] for rule in only["tool"]["driver"]["rules"]}
    assert only["invocations"][0]["toolExecutionNotifications"][0]["level"] == "warning"


def test_odd_findings_keep_within_the_format(log):
    last = log["runs"][0]["results"][-1]
    assert last["locations"][0]["physicalLocation"] == {"artifactLocation": {"uri": "file:///lib/x.ll"}}
    assert (last["message"]["text"], last["rank"]) == ("{{0}}", 100)
