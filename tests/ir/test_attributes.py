"""What `captures(...)` says."""

from functools import reduce
from itertools import product
from operator import or_

from burnish.ir.attributes import Attributes, Capture, captures_of


def test_two_parts_of_a_capture_are_both_kept():
    for address, provenance in product(["address_is_null", "address"], ["read_provenance", "provenance"]):
        parts = captures_of(Attributes.parse(f"captures({address}, {provenance})")).elsewhere
        assert parts.value == Capture[address.upper()].value | Capture[provenance.upper()].value


def test_every_bit_of_a_capture_has_a_name():
    assert reduce(or_, (each.value for each in Capture)) == Capture.ALL.value
