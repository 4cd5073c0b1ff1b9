"""Campaigns repeat, resume and replay exactly, and their figures are right."""

import json
import shutil
import signal
import subprocess
import time
from collections import Counter
from dataclasses import replace

import pytest

from burnish import api
from burnish.inject.gain import compare
from burnish.workers import Resources
from tests.support.cli import BURNISH, burnish
from tests.support.cluster import dask_cluster
from tests.support.compile import write

TRIALS = 200


@pytest.fixture(scope="module")
def experiment(checksum):
    return api.experiment(checksum, targets=["general"], functions=["mix"], seed=5)


@pytest.fixture(scope="module")
def result(experiment):
    return api.inject(experiment, trials=TRIALS, resources=Resources(jobs=1))


def test_a_campaign_with_no_flips_reports_no_fault(checksum):
    total, *_ = burnish("inject", checksum, "--targets", "none", "-n", 100, "--json", "--", 10).records
    assert (total["trials"], total["masked"]["count"]) == (100, 100)


def test_corruptions_are_placed_in_the_source(result):
    summary = result.summaries[0]
    assert summary.total.corruption.count > 5
    assert summary.total.crash.count > 5
    assert [tally.function for tally in summary.functions] == ["mix"]
    assert {tally.position.line for tally in summary.lines} == {6, 7}
    assert summary.lines[0].position.file.endswith("program.c")


def test_moments_are_uniform(result):
    [campaign] = result.campaigns
    quarters = Counter(4 * trial.moment // campaign.golden.inside for trial in campaign.trials.values())
    assert all(30 < quarters[quarter] < 70 for quarter in range(4))


def test_trials_depend_on_the_seed_and_not_on_the_workers(experiment, result):
    trials = result.campaigns[0].trials
    assert api.inject(experiment, trials=TRIALS, resources=Resources(jobs=3)).campaigns[0].trials == trials
    assert api.inject(replace(experiment, seed=6), trials=1).campaigns[0].trials[0] != trials[0]


def test_a_cluster_gives_the_local_results(experiment, result):
    with dask_cluster() as address:
        remote = api.inject(experiment, trials=TRIALS, resources=Resources(cluster=address))
    assert remote.campaigns[0].trials == result.campaigns[0].trials


def test_a_torn_record_resumes_and_replays(experiment, result, tmp_path):
    record = tmp_path / "record"
    api.inject(experiment, trials=60, record=record)
    whole_lines = record.read_bytes()[:-20].rpartition(b"\n")[0]
    record.write_bytes(record.read_bytes()[:-20])
    assert api.inject(experiment, trials=TRIALS, record=record).campaigns[0].trials == result.campaigns[0].trials
    assert record.read_bytes().startswith(whole_lines)
    assert sorted(json.loads(line)["number"] for line in record.read_text().splitlines()[1:]) == list(range(TRIALS))

    corrupting = next(trial for trial in result.campaigns[0].trials.values() if trial.verdict == "corruption")
    [replayed] = api.replay_trial(record, corrupting.number)
    assert replayed.trial == corrupting
    shown = burnish("inject", "--record", record, "--replay", corrupting.number).stdout
    assert f"bit {corrupting.flip.bit} of {corrupting.flip.location} in mix" in shown
    assert shown.endswith(replayed.stdout.decode())


def test_an_interrupted_campaign_leaves_a_record_to_go_on_from(checksum, tmp_path):
    def records():
        return list((tmp_path / "cache").glob("burnish/inject/*.jsonl"))

    words = ["inject", checksum, "-n", "1500", "-j", "1", "--json"]
    with subprocess.Popen([*BURNISH, *words], stdin=subprocess.DEVNULL, stderr=subprocess.PIPE) as running:
        while running.poll() is None and not any(path.read_bytes().count(b"\n") > 30 for path in records()):
            time.sleep(0.05)
        running.send_signal(signal.SIGINT)
        assert b"run the same command again" in running.communicate()[1]
    assert len(records()) == 1
    assert burnish(*words).records[0]["trials"] == 1500
    assert not records()


def test_a_foreign_stale_or_damaged_record_is_named_and_left_alone(checksum, tmp_path):
    program, record = shutil.copy(checksum, tmp_path), tmp_path / "record"

    def complaint(*options):
        before = record.read_bytes()
        finished = burnish("inject", program, "-n", 2, "--record", record, *options)
        assert (finished.status, record.read_bytes()) == (2, before)
        return finished.stderr

    burnish("inject", program, "-n", 2, "--record", record)
    good = record.read_text()
    assert "differs in its seed" in complaint("--seed", 1)
    assert "differs in its arguments" in complaint("--", 5)
    record.write_text(good.replace('"verdict"', '"x"', 1))
    assert "record:2: error: this line of the record is damaged" in complaint()
    record.write_text(good.replace('"version": 2', '"version": 9'))
    assert "version 9" in complaint()
    record.write_text("my notes")
    assert "not a record" in complaint()
    record.write_text(good)
    write(tmp_path, "program", checksum.read_bytes() + b"\0")
    assert "has changed" in complaint()


def test_the_gain_is_weighted_by_time_and_bits_and_bounded_by_their_noise(result):
    [plain] = result.campaigns
    plain = replace(plain, golden=replace(plain.golden, seconds=1.0, timings=(1.0,) * 6))
    spared = {n: replace(trial, verdict="detected", bits=3 * trial.bits) for n, trial in plain.trials.items()}
    hardened = replace(plain, golden=replace(plain.golden, seconds=2.0, timings=(2.0,) * 5 + (2.5,)), trials=spared)
    gain = compare(plain, hardened)
    upper_bound = 1 - 0.025 ** (1 / TRIALS)
    assert (gain.gain, gain.time_ratio, gain.time_ratio_at_most, gain.bits_ratio) == pytest.approx(
        (float("inf"), 2, 2.5, 3)
    )
    assert gain.gain_at_least == pytest.approx(result.summaries[0].total.corruption.low / (upper_bound * 2.5 * 3))
    assert compare(plain, plain).gain == 1


def test_a_corruption_weighs_as_much_as_the_bits_exposed_at_its_moment(result):
    [plain] = result.campaigns
    grown = {n: replace(t, bits=t.bits * (4 if t.verdict == "corruption" else 1)) for n, t in plain.trials.items()}
    assert compare(plain, replace(plain, trials=grown)).gain == pytest.approx(1 / 4)


def test_pruning_changes_no_trial(checksum):
    experiment = api.experiment(checksum, ["3000"], targets=["registers", "pc"])
    pruned, whole = (
        api.inject(experiment, trials=500, prune=each, resources=Resources(jobs=1)) for each in (True, False)
    )
    assert pruned.campaigns[0].trials == whole.campaigns[0].trials
    assert pruned.summaries[0].total.pruned > 200
    assert whole.summaries[0].total.pruned == 0


def test_a_campaign_goes_on_until_its_interval_is_narrow_enough(checksum):
    words = ["inject", checksum, "--targets", "general", "--function", "mix", "-j", 1, "--json", "--", 100]
    total, *_ = burnish(*words[:2], "--width", 0.05, *words[2:]).records
    assert 0.04 < total["corruption"]["high"] - total["corruption"]["low"] <= 0.05
    assert total["trials"] > 200


def test_corruptions_are_grouped_by_cause(checksum):
    def causes(targets, **options):
        experiment = api.experiment(checksum, ["500"], targets=[targets], **options)
        summary = api.inject(experiment, trials=150, resources=Resources(jobs=1)).summaries[0]
        assert sum(each.corruptions for each in summary.causes) == summary.total.corruption.count
        return [(each.cause, each.name) for each in summary.causes]

    assert causes("static", functions=["mix"])[0] == ("object", "table")
    assert causes("pc", functions=["mix"]) == [("control flow", "rip")]
    assert causes("general", functions=["mix"])[0] == ("computation", "mix")


def test_a_record_of_version_1_extends_in_its_own_format(experiment, result, tmp_path):
    record = tmp_path / "record"
    api.inject(experiment, trials=20, record=record, resources=Resources(jobs=1))
    header, *trials = map(json.loads, record.read_text().splitlines())
    [program] = header["programs"]
    del program["experiment"]["board"], program["golden"]["timings"], program["golden"]["base"]
    del program["golden"]["halts_at"]
    trials = [{name: trial[name] for name in trial.keys() - {"pruned", "crosses_call"}} for trial in trials]
    record.write_text("".join(json.dumps(line) + "\n" for line in [header | {"version": 1}, *trials]))
    extended = api.inject(experiment, trials=40, record=record, resources=Resources(jobs=1)).campaigns[0].trials
    assert extended == {number: result.campaigns[0].trials[number] for number in range(40)}
    assert json.loads(record.read_text().splitlines()[-1]).keys() == trials[0].keys()
    assert api.replay_trial(record, 7)[0].trial == extended[7]


def test_two_programs_are_compared(checksum):
    *_, gain = burnish("inject", checksum, checksum, "-n", 25, "--json").records
    assert (gain["kind"], gain["bits_ratio"]) == ("gain", 1)


def test_bad_input_is_named(checksum, tmp_path):
    for words, cause in [
        ([tmp_path / "absent"], "No such file"),
        ([write(tmp_path, "script", "#!/bin/sh\n")], "not an ELF program"),
        ([write(tmp_path, "torn", checksum.read_bytes()[:5000])], "truncated"),
        ([write(tmp_path, "locked", checksum.read_bytes())], "cannot start it: Permission denied"),
        ([checksum, "--function", "absent"], "no function `absent`"),
        ([checksum, "--targets", "cache"], "no target `cache`"),
        ([checksum, "--stdin", tmp_path / "absent"], "cannot read"),
        ([checksum, "--bit", 3], "--bit is only for C and IR files"),
        ([checksum, "-n", 0], "at least 1"),
        ([checksum, "--width", 5], "between 0 and 1"),
        ([checksum, "--width", 0.1, "-n", 5], "either --trials or --width"),
        ([], "name one program"),
    ]:
        finished = burnish("inject", *words)
        assert finished.status == 2, finished.stderr
        assert cause in finished.stderr
