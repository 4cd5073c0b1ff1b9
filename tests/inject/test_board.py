"""The file of peripheral values."""

import pytest

from burnish.errors import InputError
from burnish.inject.board import read_peripherals
from burnish.inject.experiment import Peripheral
from tests.support.compile import write


def test_values_are_read_however_the_file_was_saved(tmp_path):
    text = b"\xef\xbb\xbf# 25 \xb0C\r\n\r\n0x4000A000\t1 0X1f\r\n  0x10 0b101 # more\n0x8:1K 7"
    assert read_peripherals(write(tmp_path, "values", text)) == (
        Peripheral(8, (7,), 1024),
        Peripheral(16, (5,)),
        Peripheral(0x4000A000, (1, 31)),
    )


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("0x20", "expected a value"),
        ("0x20 010", "'010'"),
        ("0x20 1,000", "'1,000'"),
        ("0x20 4294967296", "32 bits"),
        ("40004004 1", "in hexadecimal"),
        ("0x20:4K 1 2", "one value"),
        ("0x20: 1", "ADDRESS:SIZE"),
        ("0x10 2", "an earlier line"),
    ],
)
def test_a_doubtful_line_is_named(tmp_path, line, cause):
    with pytest.raises(InputError, match=f"values:2: .*{cause}"):
        read_peripherals(write(tmp_path, "values", f"0x10 1\n{line}\n"))
