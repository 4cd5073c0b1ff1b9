"""Online refinement follows a program whose behaviour changes, and the next build follows what it has learned."""

import random
import statistics

import pytest

from burnish import api
from burnish.analysis.fuzzy.anfis import Anfis
from burnish.analysis.fuzzy.learned import Learned
from tests.support.cli import burnish
from tests.support.compile import run_program, write


@pytest.mark.parametrize("static", [0.0, 0.3, 0.5, 0.94, 1.0])
@pytest.mark.parametrize(("early", "late"), [(0.95, 0.1), (0.0, 1.0), (0.6, 0.2)])
def test_refinement_halves_the_static_error_when_behaviour_changes_midway(static, early, late):
    generator, anfis, errors = random.Random(8), Anfis(static), []
    assert anfis.degree == static
    truths = [early] * 30 + [late] * 30
    for truth in truths:
        errors.append(abs(anfis.degree - truth))
        anfis.learn(statistics.fmean(generator.random() < truth for _ in range(200)))
    assert statistics.fmean(errors) < statistics.fmean(abs(static - truth) for truth in truths) / 2
    assert anfis.degree == pytest.approx(late, abs=0.1)


@pytest.mark.parametrize(("static", "sample"), [(0.0, 1.0), (1.0, 0.0), (0.5, 0.7)])
def test_one_sample_outweighs_the_static_degree(static, sample):
    anfis = Anfis(static)
    anfis.learn(sample)
    assert anfis.degree == pytest.approx(sample, abs=0.05)


def test_a_learned_value_keeps_all_its_bits():
    learned = Learned(10, 0.5, 0.25, 2**64 - 3)
    assert Learned.of([float(number) for number in learned.numbers()]) == learned


#: Each argument is a stretch of work with that divisor. The program waits after each, so that it is one sample.
PHASES = """
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
void burnish_profile_flush(void) __attribute__((weak));
unsigned words[1000];
__attribute__((noinline)) unsigned kernel(unsigned divisor) {
  unsigned sum = 0;
  for (int i = 0; i < 1000; i++) sum += words[i] % divisor;
  return sum;
}
int main(int count, char **divisors) {
  unsigned sum = 0;
  for (int stretch = 2; stretch < count; stretch++) {
    for (int round = 0; round < 200; round++) words[round] += round, sum += kernel(atoi(divisors[stretch]));
    if (burnish_profile_flush) burnish_profile_flush();
    usleep(atoi(divisors[1]));
  }
  printf("%u\\n", sum);
}
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("phases")
    source = write(folder, "phases.c", PHASES)
    api.cc(["-O1", f"-fburnish-profile-generate={folder / 'profile'}", source, "-o", folder / "trainer"])
    return source, folder / "trainer", folder / "profile"


def decisions(source, profile):
    remarks = api.cc(["-O3", f"-fburnish-profile-use={profile}", "-c", source, "-o", source.with_suffix(".o")]).remarks
    return [
        remark.message.partition(";")[0] for remark in remarks if remark.applied and remark.pass_name == "specialise"
    ]


def test_what_was_learned_changes_the_next_build_until_the_counts_outgrow_it(built):
    source, trainer, profile = built
    run_program(trainer, 0, *[7] * 30)
    assert decisions(source, profile) == ["this divisor is likely 7"]
    words = ["--profile", profile, "--interval", "0.02", "--json", "--", trainer, 40000, *[7] * 6, *[11] * 12]
    result = burnish("refine", source, *words)
    (found,) = (each for each in result.records if each["subject"] == "divisor" and each["value"])
    assert (result.status, found["value"]) == (0, "11")
    assert found["learned"] > 0.7 and found["refined_error"] < found["static_error"]
    assert decisions(source, profile) == ["this divisor is likely 11"]
    run_program(trainer, 0, *[7] * 60)
    assert decisions(source, profile) == ["this divisor is likely 7"]


def test_refinement_says_why_it_learned_nothing(built, tmp_path):
    source, trainer, _ = built
    other = write(tmp_path, "other.c", "int other(int x) { return 9 / x; }")
    for file, command, cause in [
        (source, ["--", "true"], "no program added to this profile"),
        (source, ["--timeout", "0.01"], "no program added to this profile"),
        (source, ["--", tmp_path / "missing"], "cannot run it"),
        (source, ["--interval", "0"], "must be positive"),
        (other, ["--", trainer, 0, 7], "built from other sources"),
    ]:
        result = burnish("refine", file, "--profile", tmp_path / "profile", *command)
        assert result.status == 2 and cause in result.stderr
