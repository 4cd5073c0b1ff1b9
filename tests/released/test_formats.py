"""Each folder here holds files as one release wrote them. They are never edited, and must open whole for ever."""

import json
from collections import Counter
from dataclasses import asdict
from pathlib import Path

import pytest

from burnish import api
from burnish.inject.record import read_record
from burnish.profile.format import Kind, Profile
from burnish.rules.loading import load_rules
from burnish.rules.printer import print_rules

RELEASES = sorted(path for path in Path(__file__).parent.iterdir() if path.name[0].isdigit())

pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def test_every_count_of_a_profile_is_read(release):
    written = Counter()
    for line in (release / "shares.profile").read_text().splitlines()[1:]:
        *key, count = line.split("\t")
        written[tuple(key)] += int(count)
    read = {
        (*function, kind, site, detail): count
        for function, record in Profile.read(release / "shares.profile").records().items()
        for (kind, site), counts in record.counts.items()
        for detail, count in counts.items()
    }
    assert read == dict(written)
    assert {key[3] for key in read} == set(Kind)


def test_a_profile_still_fits_its_source(release):
    sources, profile = api.Sources([release / "shares.c"]), release / "shares.profile"
    findings = list(api.analyze_likely(sources, profile=profile))
    assert not [finding for finding in findings if finding.severity == api.Severity.WARNING]
    assert any("divisor is likely 7" in finding.message for finding in findings)
    *violations, _ = api.check_pointers(api.points_to(sources, profile=profile), profile)
    assert not violations


def test_every_rule_is_read_and_proved(release):
    assert print_rules(load_rules(release / "found.rules")) == (release / "found.rules").read_text()


def test_every_field_of_a_campaign_is_read(release):
    header, *trials = map(json.loads, (release / "shares.jsonl").read_text().splitlines())
    campaigns = read_record(release / "shares.jsonl")
    programs = [{"experiment": asdict(each.experiment), "golden": asdict(each.golden)} for each in campaigns]
    read = [
        {"program": index, **asdict(trial)} for index, each in enumerate(campaigns) for trial in each.trials.values()
    ]
    assert _is_within([header["programs"], trials], json.loads(json.dumps([programs, read])))


def _is_within(written, read):
    """Later versions may have added fields."""
    if isinstance(written, dict):
        return all(_is_within(value, read[name]) for name, value in written.items())
    if isinstance(written, list):
        return len(written) == len(read) and all(map(_is_within, written, read))
    return written == read
