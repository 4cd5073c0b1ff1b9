"""`burnish analyze faults`, on the case studies."""

from pathlib import Path

import pytest

from tests.support.cli import burnish
from tests.support.compile import write

EXAMPLES = Path(__file__).parents[3] / "examples" / "faults"


def records(file, *options):
    result = burnish("analyze", "faults", EXAMPLES / file, "--json", "--timeout", 100, *options)
    assert result.status == 0, result.stderr
    return result.records


@pytest.mark.parametrize(("file", "sites"), [("minimum.ll", 6), ("sorting_networks.ll", 22)])
def test_every_comparator_has_radius_eight(file, sites):
    found = records(file, "--distance", "l1")
    assert [(site["radius"], site["masked"], site["exact"]) for site in found] == [(8, False, True)] * sites
    assert {site["file"] for site in found} == {str(EXAMPLES / file)}


def test_shift_registers_spread_a_flip_as_known():
    found = {site["function"]: site["radius"] for site in records("shift_registers.c") if site["value"] == "%0"}
    assert [found[f"fibonacci_{steps}"] for steps in (1, 8, 16)] == [2, 4, 8]
    assert [found[f"galois_{steps}"] for steps in (1, 8, 16)] == [4, 4, 7]


@pytest.mark.parametrize(("scale", "radius"), [(1, 4), (16, 2)])
def test_a_larger_scale_bound_is_more_precise(scale, radius):
    found = records("ring_counter.c", "--scale", scale, "--unroll", 0)
    assert [site["radius"] for site in found if site["value"] == "%cmp3"] == [radius]


SOURCE = """int pick(int x, const int table[static 4]) {
    int unused = x * x;
    int low = x & 3;
    return table[low] ^ 1;
}
int other(int x) { return x + 1; }
"""


def test_sites_and_lines_come_most_dangerous_first(tmp_path):
    file = write(tmp_path, "pick.c", SOURCE)
    sites = records(file, "--function", "pick")
    assert [site["priority"] for site in sites] == sorted((site["priority"] for site in sites), reverse=True)
    assert {site["value"]: (site["line"], site["masked"], site["radius"]) for site in sites} == {
        "%mul": (2, True, 0),
        "%and": (3, False, "Infinity"),
        "%idxprom": (4, False, "Infinity"),
        "%arrayidx": (4, False, "Infinity"),
        "%0": (4, False, 1),
        "%xor": (4, False, 1),
    }
    lines = records(file, "--lines", "-k", 2)
    assert [(line["line"], line["sites"], line["masked_sites"], line["radius"]) for line in lines] == [
        *[(3, 1, 0, "Infinity"), (4, 4, 0, "Infinity"), (6, 1, 0, 2), (2, 1, 1, 0)]
    ]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--function", "absent"], "no function named absent"),
        (["-k", "0"], "number of flips"),
        (["--scale", "0"], "scale bound"),
        (["--unroll=-1"], "unroll"),
        (["--distance", "l3"], "l3"),
    ],
)
def test_bad_options_are_refused(options, cause):
    result = burnish("analyze", "faults", EXAMPLES / "minimum.ll", *options)
    assert result.status == 2
    assert cause in result.stderr
