"""A sign in a function's text never hides work from a pass, and the work on one function is bounded."""

import pytest

from burnish import api
from burnish.analysis.specialisation_candidates import specialisation_candidates
from burnish.ir.cfg import CFG
from burnish.ir.parser import parse_module
from burnish.ir.printer import FunctionPrinter
from burnish.options import Options
from burnish.passes import prefilter, runner
from burnish.passes.closed_forms import driver
from burnish.rules.loading import built_in_rules
from burnish.semantics.expressions import PREDICATES
from tests.support.compile import c_to_ir, write

SOURCE = """
void g(int);
void spins(volatile int *p) { while (*p); }
void jumps(int n) { if (n & 1) goto odd; even: g(0); odd: g(1); if (--n > 0) goto even; }
void cases(int *p) { for (;;) switch (*p++) { case 1: g(1); break; case 5: g(7); g(8); break; case 9: return; } }
unsigned divides(unsigned a, unsigned b) { return a % b; }
int points(int (*f)(void)) { return f() ^ 1; }
void copies(char *a, char *b, unsigned long n) { __builtin_memcpy(a, b, n); }
int counts(unsigned x) { int c = 0; for (int i = 0; i < 8; i++) c += x >> i & 1; return c; }
void plain(int x) { if (x) g(x); }
"""


@pytest.mark.parametrize("names", ["-fdiscard-value-names", "-fno-discard-value-names"])
def test_prefilters_agree_with_the_parsed_function(names):
    functions = parse_module(c_to_ir(SOURCE, "-O2", "-g", "-fno-slp-vectorize", names)).functions
    options = Options()
    for function in (each for each in functions.values() if each.is_definition):
        cfg = CFG(function)
        for text in (function.text, FunctionPrinter(function).function()):
            assert prefilter.cycle(text, options) or not cfg.retreating_edges
            assert prefilter.specialisable(text, options) or not specialisation_candidates(cfg)
            assert prefilter.bit_loop(text, options) or not driver.wanted(function, options)
    assert driver.wanted(functions["counts"], options)
    assert not any(
        sign(functions["plain"].text, options) for sign in (prefilter.bit_loop, prefilter.specialisable, prefilter.rule)
    )


def test_every_built_in_rule_shows_its_sign():
    for rule in built_in_rules():
        operations = (term.name for term in rule.pattern.walk() if term.operands and not term.is_constant)
        text = "".join(f"  %1 = {'icmp' if name in PREDICATES else name} i8" for name in operations)
        assert prefilter.rule(text, Options()), rule.name


def test_a_large_function_gets_a_bounded_number_of_changes_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "_MOST_COPIED", 0)
    loop = "{ unsigned x = *a++, c = 0; while (x) { c += x & 1; x >>= 1; } g(c); }"
    source = write(tmp_path, "a.c", f"void g(int); void f(unsigned *a) {{ {loop * 7} }}")
    *made, refused = api.cc(["-O2", "-c", source, "-o", tmp_path / "a.o"]).remarks
    assert [remark.applied for remark in made] == [True] * 4
    assert not refused.applied and "after 4 changes" in refused.message
