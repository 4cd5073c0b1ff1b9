"""Flips in chosen IR values, against the same computation in Python."""

import struct

import pytest

from burnish import api
from burnish.errors import InputError
from tests.support.cli import burnish
from tests.support.compile import ir_to_module, write

PROGRAM = r"""
@format = constant [17 x i8] c"%u %a %u %u %hhu\00"
@bytes = constant [4 x i8] c"\0A\0B\0C\0D", align 4
declare i32 @printf(ptr, ...)

define i32 @main() {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 1, %entry ], [ %added, %loop ]
  %scaled = mul nsw i32 %sum, 3
  %added = add nsw i32 %scaled, %i
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 100
  br i1 %more, label %loop, label %done
done:
  %unused = and i32 %added, 7
  %real = fadd double 1.0, 0.5
  %pair = add <2 x i32> <i32 1, i32 2>, zeroinitializer
  %low = extractelement <2 x i32> %pair, i32 0
  %high = extractelement <2 x i32> %pair, i32 1
  %place = getelementptr i8, ptr @bytes, i32 0
  %byte = load i8, ptr %place
  %wide = zext i8 %byte to i32
  call i32 (ptr, ...) @printf(ptr @format, i32 %added, double %real, i32 %low, i32 %high, i32 %wide)
  ret i32 0
}
"""


@pytest.fixture(scope="module")
def injector():
    with api.SiteInjector(ir_to_module(PROGRAM)) as built:
        yield built


def printed(injector, value, occurrence, bit):
    return injector.flip(injector.site("main", value), occurrence, bit).stdout.decode().split()


def expected_sum(steps=100, occurrence=0, bit=0):
    total = 1
    for i in range(steps):
        total = ((3 * total ^ (i + 1 == occurrence) << bit) + i) % 2**32
    return str(total)


def test_the_chosen_bit_of_the_chosen_execution_is_flipped(injector):
    assert injector.golden_stdout.split()[0].decode() == expected_sum()
    assert injector.executions[injector.site("main", "%scaled")] == 100
    for occurrence, bit in [(1, 0), (37, 31), (100, 12)]:
        assert printed(injector, "%scaled", occurrence, bit)[0] == expected_sum(100, occurrence, bit)


def test_values_of_every_type_can_be_flipped(injector):
    assert printed(injector, "more", 10, 0)[0] == expected_sum(steps=10)
    (bits,) = struct.unpack("Q", struct.pack("d", 1.5))
    assert struct.pack("d", float.fromhex(printed(injector, "real", 1, 50)[1])) == struct.pack("Q", bits ^ 1 << 50)
    assert printed(injector, "pair", 1, 32 + 3)[2:4] == ["1", "10"]
    assert printed(injector, "place", 1, 1)[4] == "12"
    assert injector.flip(injector.site("main", "place"), 1, 55).verdict == "crash"
    assert injector.flip(injector.site("main", "unused"), 1, 2).verdict == "masked"


def test_flips_by_chance_have_the_given_probability(injector):
    sites = [injector.site("main", "scaled"), injector.site("main", "added")]
    flips = [injector.flip_randomly(sites, 0.1, seed).flips for seed in range(50)]
    assert 900 < sum(flips) < 1100
    assert injector.flip_randomly(sites, 0.1, 7).flips == flips[7]
    assert [injector.flip_randomly(sites, chance, 0).flips for chance in (0, 1)] == [0, 200]


def test_a_flip_that_cannot_happen_is_refused(injector):
    with pytest.raises(InputError, match="no occurrence 101"):
        printed(injector, "scaled", 101, 0)
    with pytest.raises(InputError, match="no bit 32"):
        printed(injector, "scaled", 1, 32)
    with pytest.raises(InputError, match="named %absent"):
        injector.site("main", "absent")


def test_the_command_takes_c(tmp_path):
    source = write(tmp_path, "low.c", "int low(int x) { return (x + 1) & 255; }\nint main() { return low(255); }\n")
    [trial] = burnish("inject", source, "--value", "low:%add", "--occurrence", 1, "--bit", 8, "--json").records
    assert (trial["outcome"], trial["function"], trial["line"]) == ("masked", "low", 1)
    total, *_ = burnish("inject", source, "--value", "low:%add", "-n", 100, "--json").records
    assert total["corruption"]["low"] < 8 / 32 < total["corruption"]["high"]
