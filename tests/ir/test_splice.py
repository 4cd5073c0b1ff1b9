"""Functions go back into the module from which they were extracted."""

from burnish.ir.extract import extract
from burnish.ir.parser import parse_module
from burnish.ir.splice import splice
from tests.support.compile import ir_to_module

TEXT = """
define internal i32 @callee() { ret i32 1 }
define i32 @caller() {
  %r = call i32 @callee()
  %s = add i32 %r, 2
  ret i32 %s
}
"""


def test_a_callee_whose_change_is_dropped_stays_as_it_was():
    host = ir_to_module(TEXT)
    edited = extract(host, ["caller", "callee"]).replace("i32 1", "i32 10").replace("%r, 2", "%r, 20")
    splice(host, parse_module(edited), ["caller"], host)
    assert "%r, 20" in str(host) and "ret i32 1\n" in str(host)
