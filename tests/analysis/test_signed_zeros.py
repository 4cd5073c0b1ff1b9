"""Which calls of `fmin` and `fmax` may have to choose between 0 and -0."""

import pytest

from burnish.analysis.signed_zeros import may_give_either_zero
from burnish.ir.parser import parse_module
from tests.support.compile import c_to_ir

_LARGEST = "for (int i = 0; i < n; i++) s = fmax(s, fabs(p[i])); return s;"
_BODIES = {
    "unknown": ("return fmax(x, *p);", True),
    "one_unknown": ("return fmin(x, fabs(*p));", True),
    "below_zero": ("return fmin(x, 0);", True),
    "above_minus_zero": ("return fmax(x, -0.0);", True),
    "from_minus_zero": (f"double s = -0.0; {_LARGEST}", True),
    "from_argument": (f"double s = x; {_LARGEST}", True),
    "from_zero": (f"double s = 0; {_LARGEST}", False),
    "clamped": ("return fmin(fmax(x, 0), 1);", False),
    "negative_bound": ("return fmax(-1, x);", False),
}


@pytest.fixture(scope="module")
def functions():
    text = "".join(f"double {name}(double x, double *p, int n) {{ {body} }}" for name, (body, _) in _BODIES.items())
    return parse_module(c_to_ir("#include <math.h>\n" + text, "-O1")).functions


@pytest.mark.parametrize("name", _BODIES)
def test_a_choice_is_found_only_where_both_zeros_can_meet(functions, name):
    assert any(map(may_give_either_zero, functions[name].instructions())) == _BODIES[name][1]
