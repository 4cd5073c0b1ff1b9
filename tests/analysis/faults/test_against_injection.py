"""Radii against every flip on every input of narrow functions, and masked sites against native injection."""

import math

import pytest

from burnish import api
from burnish.analysis.faults.demanded_bits import susceptibility
from burnish.analysis.faults.driver import FaultAnalysis, FaultModel
from burnish.analysis.faults.findings import report
from burnish.analysis.faults.hyperball import Distance, Norm
from burnish.analysis.faults.unrolled import Unrolled
from burnish.inject.golden_run import Verdict
from burnish.ir.parser import parse_module
from tests.support.compile import ir_to_module, write
from tests.support.exhaustive_flips import true_radii
from tests.support.narrow_programs import narrow_program

SINKS = [["%local"], ["@out", "%local"], ["@emit", "%local"]]


def radii(analysis):
    return {finding.value: finding.radius for finding in report(analysis)}


@pytest.mark.parametrize(
    ("seed", "flips"), [*((seed, 1) for seed in (1, 2, 6, 9, 22, 29, 30, 36)), *((seed, 2) for seed in (2, 22, 29, 36))]
)
def test_unrolling_is_exact_and_the_cheaper_methods_are_sound(seed, flips):
    norm = list(Norm)[(seed + flips) % 4]
    function = parse_module(narrow_program(seed, SINKS[seed % 4])).functions["f"]
    truth = true_radii(function, flips, norm)
    abstract = FaultAnalysis(function, FaultModel(flips=flips, distance=Distance(norm), unroll=0, scale=1 + seed % 3))
    by_dependence = radii(abstract)
    abstract.refine(100)
    assert all(truth[value] <= radius <= by_dependence[value] for value, radius in radii(abstract).items())
    exact = FaultAnalysis(function, FaultModel(flips=flips, distance=Distance(norm)))
    exact.refine(100)
    assert radii(exact) == pytest.approx(truth)
    assert not any(truth[repr(site)] for site, chance in susceptibility(function).items() if chance == 0)


def test_a_counter_that_wraps_through_every_value_ends_its_loop():
    function = parse_module(narrow_program(4, ["%local"])).functions["f"]
    analysis = FaultAnalysis(function, FaultModel())
    analysis.refine(100)
    assert radii(analysis)["%v60"] == 0


@pytest.mark.parametrize("seed", [0, 2, 6])
def test_enumeration_agrees_with_injection(seed, monkeypatch):
    enumerated = []

    def only_enumerate(self, site, questions, bounds, to_the_end, answer=Unrolled._answer):
        self._hard.add(site)
        enumerated.append(self._affordable(questions) is not None)
        return answer(self, site, questions, bounds, to_the_end)

    monkeypatch.setattr(Unrolled, "_answer", only_enumerate)
    function = parse_module(narrow_program(seed, SINKS[seed % 4])).functions["f"]
    analysis = FaultAnalysis(function, FaultModel())
    analysis.refine(100)
    assert radii(analysis) == true_radii(function, 1, "hamming")
    assert any(enumerated)


def test_susceptibility_counts_the_bits_that_reach_an_effect():
    module = ir_to_module("""
        define i8 @f(i32 %x, i32 %y, ptr %p) {
          %sum = add i32 %x, %y
          %high = lshr i32 %sum, 4
          %unused = mul i32 %x, %y
          %divisor = or i32 %y, 1
          %nonzero = xor i32 %divisor, 8
          %quotient = udiv i32 %x, %nonzero
          %half = sub i32 %x, %y
          %stored = and i32 %half, 65535
          store i32 %stored, ptr %p
          %result = trunc i32 %high to i8
          ret i8 %result
        }""")
    found = {site.name: chance for site, chance in susceptibility(module.functions["f"]).items()}
    assert found == {
        "sum": 8 / 32,
        "high": 8 / 32,
        "unused": 0,
        "divisor": 1,
        "nonzero": 1,
        "quotient": 0,
        "half": 0.5,
        "stored": 1,
        "result": 1,
    }


PROGRAM = """
#include <stdio.h>
static unsigned vote(unsigned x, int rounds) {
    for (int i = 0; i < rounds; i++) {
        unsigned a = x * 3, b = x * 3, c = x * 3;
        x = ((a & b) | (a & c) | (b & c)) + 1;
    }
    return x;
}
static int overwritten(int x, int at) {
    int cells[2] = {x + 1, x * 5};
    cells[at & 1] = 3;
    cells[~at & 1] = x;
    return cells[0];
}
int main(void) {
    for (int x = -2; x < 3; x++) printf("%u %d\\n", vote(x, 2), overwritten(x, x));
}
"""


def test_no_masked_site_corrupts_a_native_run(tmp_path):
    sources = api.Sources([write(tmp_path, "program.c", PROGRAM)])
    findings = api.analyze_faults(sources, functions=["vote", "overwritten"], resources=api.Resources(timeout=100))
    masked = [finding for finding in findings if finding.masked]
    assert [finding.function for finding in masked].count("vote") == 3
    assert [finding.function for finding in masked].count("overwritten") == 2
    with api.SiteInjector(sources) as injector:
        for site in (injector.site(finding.function, finding.value) for finding in masked):
            for bit in range(site.bits):
                assert injector.flip(site, 1 + bit % injector.executions[site], bit).verdict is Verdict.MASKED
        bounded = next(finding for finding in findings if 0 < finding.radius < math.inf and finding.function == "vote")
        assert injector.flip(injector.site("vote", bounded.value), 1, 0).verdict is not Verdict.MASKED
