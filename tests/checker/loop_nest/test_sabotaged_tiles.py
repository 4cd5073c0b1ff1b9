"""The rule of tiling refuses a wrong skew, window or guard."""

from dataclasses import replace

import pytest

from burnish.analysis.polyhedral.dependences import tiling_guard
from burnish.analysis.polyhedral.tiling import Part, Tiling
from burnish.checker.witness import Rejected, check
from burnish.ir.cfg import CFG
from burnish.ir.parser import parse_module
from burnish.passes.loop_nest.plan import model
from burnish.passes.loop_nest.tile_search import TileChoice
from burnish.passes.loop_nest.tiles import revise
from tests.support.compile import c_to_ir

_SWEEP = "for (long i = 1; i < n; i++) for (long j = 0; j < 50; j++) {0}[i][j] = {1}[i - 1][j] / {1}[i + 1][j];"
_STENCIL = f"""void f(long n, double a[][50], double b[][50]) {{
  for (long t = 0; t < 99; t++) {{ {_SWEEP.format("a", "b")} {_SWEEP.format("b", "a")} }} }}"""


@pytest.fixture(scope="module")
def honest():
    cfg = CFG(parse_module(c_to_ir(_STENCIL, "-O2", "-fno-vectorize", "-fno-unroll-loops")).functions["f"])
    tiling = Tiling(model(cfg, cfg.loops[0]), lanes=4, size=3, skew=2, parts=[Part(0), Part(1)])
    return TileChoice(tiling, tiling_guard(tiling))


def prove(choice, **claimed):
    cfg = choice.tiling.nest.body.cfg
    (step,) = revise(choice, {block: block for block in cfg.order}).steps
    witness = replace(step.witness, tiles=replace(step.witness.tiles, **claimed))
    check(cfg.function, [replace(step, witness=witness)])


def test_a_skew_that_covers_the_stencil_is_proved(honest):
    prove(honest)


@pytest.mark.parametrize("change", [{"skew": 1}, {"parts": [Part(0), Part(0)]}, {"parts": [Part(0), Part(1, False)]}])
def test_a_tile_may_not_run_ahead_of_what_it_reads(honest, change):
    with pytest.raises(Rejected, match=r"a dependence|lacks a condition"):
        prove(honest._replace(tiling=replace(honest.tiling, **change)))


@pytest.mark.parametrize("claimed", [{"skew": 3}, {"size": 4}, {"lanes": 2}])
def test_the_code_must_have_the_shape_that_is_claimed(honest, claimed):
    with pytest.raises(Rejected):
        prove(honest, **claimed)


def test_every_part_of_the_guard_is_needed(honest):
    for clause in honest.guard.clauses:
        weaker = replace(honest.guard, clauses=tuple(set(honest.guard.clauses) - {clause}))
        with pytest.raises(Rejected, match="lacks a condition"):
            prove(honest._replace(guard=weaker))
