"""Which assertions a scan can settle."""

import pytest

from burnish.analysis.polyhedral.assertions import premises_of
from burnish.errors import Unsupported
from burnish.ir.cfg import CFG
from burnish.ir.parser import parse_module
from burnish.passes.loop_nest.plan import model
from tests.support.compile import c_to_ir

_SETTLED = {"products": "s += x * y", "triples": "s -= (x - y) * x * y", "moments": "s += x * y * (int)k"}
_UNSETTLED = {
    "overflow": "s += x * x * y * y",
    "growth": "s = s * x + y",
    "quotient": "s += x / y",
    "unknown factor": "s += x * scale",
    "load that may be skipped": "if (x > 0) s += b[k + j]",
}


@pytest.fixture(scope="module")
def nests():
    text = "".join(
        f"""void f{number}(long n, float *a, float *b, float *restrict c, float scale) {{
          for (long j = 0; j < n; j++) {{ float s = 0;
          for (long k = 0; k < 99; k++) {{ float x = a[j * 99 + k], y = b[k]; {update}; }}
          if (!__builtin_isfinite(s)) __builtin_trap(); c[j] = s; }} }}"""
        for number, update in enumerate((_SETTLED | _UNSETTLED).values())
    )
    graphs = map(CFG, parse_module(c_to_ir(text, "-O2", "-fno-vectorize", "-fno-unroll-loops")).definitions())
    return {name: model(cfg, cfg.loops[0]) for name, cfg in zip(_SETTLED | _UNSETTLED, graphs, strict=True)}


@pytest.mark.parametrize("name", _SETTLED)
def test_a_sum_of_products_needs_its_rows_scanned(nests, name):
    assert sorted(row.is_shared for row in premises_of(nests[name]).rows) == [False, True]


@pytest.mark.parametrize("name", _UNSETTLED)
def test_what_moderate_numbers_do_not_bound_is_refused(nests, name):
    with pytest.raises(Unsupported, match="cannot be bounded"):
        premises_of(nests[name])
