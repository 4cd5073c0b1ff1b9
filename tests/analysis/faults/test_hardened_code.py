"""The proof that flips in hardened code are caught or corrected."""

import math
import re

import pytest

from burnish import api
from burnish.inject.golden_run import Verdict
from tests.support.compile import ir_to_module, write

PROGRAM = """
#include <stdio.h>
__attribute__((noinline)) unsigned hash(const unsigned *words, unsigned *prefixes, long count) {
    unsigned h = 0;
#pragma clang loop unroll(disable) vectorize(disable)
    for (long i = 0; i < count; i++) prefixes[i] = h = h * 31 + words[i];
    return h;
}
int main(int count, char **arguments) {
    unsigned words[4] = {3, 1, 4, 1}, prefixes[4] = {0};
    printf("%u", hash(words, prefixes, count + 2));
    printf(" %u %u %u\\n", prefixes[0], prefixes[1], prefixes[2]);
}
"""


def analyse(file, *flags):
    model, resources = api.FaultModel(unroll=0), api.Resources(timeout=100)
    return api.analyze_faults(api.Sources([file], flags), model, functions=["hash"], resources=resources)


def is_copy(site):
    return re.fullmatch(r"%(mul|add|inc|h\.\d+|i\.\d+)(\.\d)?", site.value)


@pytest.mark.parametrize("mode", ["detect", "correct"])
def test_every_copy_is_protected_and_injection_agrees(tmp_path, mode):
    source = write(tmp_path, "hash.c", PROGRAM)
    sites = analyse(source, f"-fharden={mode}")
    copies = list(filter(is_copy, sites))
    assert len(copies) == (10 if mode == "detect" else 15)
    assert all(site.caught and site.radius == math.inf if mode == "detect" else site.masked for site in copies)
    module = ir_to_module(api.optimise(source, cflags=[f"-fharden={mode}"]).ir)
    with api.SiteInjector(module, functions=["hash"]) as injector:
        claims = {site.value: site for site in sites if site.masked or site.caught}
        for site in (site for site in injector.sites if site.value in claims and injector.executions[site]):
            for bit in {0, site.bits - 1}:
                verdict = injector.flip(site, injector.executions[site], bit).verdict
                assert verdict is Verdict.MASKED if claims[site.value].masked else verdict is not Verdict.CORRUPTION


def test_a_site_whose_check_is_gone_is_listed_as_exposed(tmp_path):
    text = api.optimise(write(tmp_path, "hash.c", PROGRAM), cflags=["-fharden=detect"]).ir
    unchecked, count = re.subn(r"icmp ne i32 %add, %add\.1", "icmp ne i32 %add, %add", text)
    assert count == 1
    first = next(site for site in analyse(write(tmp_path, "hash.ll", unchecked)) if site.value == "%add")
    assert not first.masked and not first.caught and first.priority > 0
