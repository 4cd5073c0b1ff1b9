"""The lock-step rule refuses a wrong schedule, bound or guard."""

from dataclasses import replace

import pytest

from burnish.analysis.polyhedral.conditions import RuntimeGuard
from burnish.analysis.polyhedral.schedule import Schedule
from burnish.checker.witness import Rejected, check
from burnish.ir.cfg import CFG
from burnish.ir.parser import parse_module
from burnish.ir.types import I32, I64, VectorType
from burnish.ir.values import Aggregate, Poison, const_int
from burnish.passes.loop_nest import plan as planning
from burnish.passes.loop_nest.guards import GuardWriter
from burnish.passes.loop_nest.prefix import put_prefix
from burnish.passes.loop_nest.transform import transform
from burnish.passes.loop_nest.versions import versions_of
from tests.support.compile import c_to_ir
from tests.support.false_proofs import Tally
from tests.support.nest_mutants import try_mutants

_COLUMNS = "for (long j = 0; j < n; j++) { c[j] = 0; for (long k = 0; k < m; k++) c[j] += a[k * n + j]; }"
_TRIANGLE = (
    "for (long j = 0; j < n; j++) { double s = 1; for (long k = 0; k < j; k++) s -= a[j*m+k] * c[k]; c[j] = s; }"
)


def planned(body, vectorised=True, skew=0, before=""):
    text = f"{before} void f(long n, long m, double *a, double *c) {{ {body} }}"
    function = parse_module(c_to_ir(text, "-O2", "-fno-vectorize", "-fno-unroll-loops")).functions["f"]
    cfg = CFG(function)
    nest = planning.model(cfg, next(loop for loop in cfg.loops if loop.children))
    return function, planning.plan(nest, vectorised, skew=skew).with_lanes(4)


def prove(function, version):
    check(function, [transform([version])[0]])


@pytest.mark.parametrize("body", [_COLUMNS, _TRIANGLE], ids=["columns", "triangle"])
def test_every_part_of_the_guard_is_needed(body):
    function, plan = planned(body)
    (version,) = versions_of([plan])
    prove(function, version)
    guard = version.guard
    weaker = [replace(guard, clauses=tuple(set(guard.clauses) - {each})) for each in guard.clauses]
    weaker += [replace(guard, parameters=tuple(set(guard.parameters) - {each})) for each in guard.parameters]
    for each in [*weaker, RuntimeGuard(guard.parameters, 62, guard.clauses)]:
        with pytest.raises(Rejected, match="the guard"):
            prove(function, replace(version, guard=each, worthwhile=[]))


def test_the_guard_of_fewer_lanes_will_not_do():
    function, plan = planned(_COLUMNS)
    (version,) = versions_of([plan.with_lanes(2)])
    with pytest.raises(Rejected, match="lacks a condition"):
        prove(function, replace(version, plan=plan))


def test_one_shared_iteration_too_many_is_refused(monkeypatch):
    function, plan = planned(_TRIANGLE, vectorised=False)
    (version,) = versions_of([plan])
    honest, shared = GuardWriter.value, plan.schedule.shared_iterations
    monkeypatch.setattr(GuardWriter, "value", lambda self, p, *rest: honest(self, p + int(p is shared), *rest))
    with pytest.raises(Rejected, match="too many iterations"):
        prove(function, version)


def test_lanes_with_different_trip_counts_may_not_share_a_branch():
    function, plan = planned(_TRIANGLE)
    (version,) = versions_of([plan])
    with pytest.raises(Rejected, match="another lane's value"):
        prove(function, replace(version, plan=replace(plan, schedule=Schedule(plan.nest, 4))))


def test_a_strided_access_is_no_vector_access(monkeypatch):
    function, plan = planned(_TRIANGLE)
    (version,) = versions_of([plan])
    with monkeypatch.context() as patched:
        patched.setattr(plan.nest, "direction", lambda access: 1)
        step, _ = transform([version])
    with pytest.raises(Rejected, match="not contiguous"):
        check(function, [step])


_WAVEFRONT = "for (long j = 1; j < n; j++) for (long k = 1; k < 90; k++) c[j*99+k] = c[j*99+k-1] / c[j*99+k-97];"


def test_a_skew_must_cover_the_dependence():
    function, plan = planned(_WAVEFRONT, vectorised=False, skew=2)
    (version,) = versions_of([plan])
    prove(function, version)
    with pytest.raises(Rejected, match="a dependence"):
        prove(function, replace(version, plan=replace(plan, schedule=replace(plan.schedule, skew=1))))


def test_the_head_starts_must_be_those_of_the_skew():
    function, plan = planned(_WAVEFRONT, vectorised=False, skew=2)
    step, witness = transform(versions_of([plan]))
    with pytest.raises(Rejected, match="wrong head start"):
        check(function, [replace(step, witness=replace(witness, groups=[replace(witness.groups[0], skew=3)]))])


def test_skewed_lanes_are_not_next_to_each_other_in_a_row():
    body = "for (long j = 0; j < 99; j++) for (long k = 0; k < m; k++) c[k*99+j] /= 3;"
    function, plan = planned(body, vectorised=False, skew=2)
    with pytest.raises(Rejected, match="not contiguous"):
        prove(function, *versions_of([replace(plan, vectorised=True)]))


def test_a_masked_vector_may_not_take_its_address_from_what_only_the_first_lane_loads():
    arm = "if (a[k*n+j] > 0) { ((any *)a)[k*n+j] = 0; out[k*n+j] = 1; }"
    rows = f"((any *)c)[j] = 0; c[n+j] = *out; for (long k = 0; k < m; k++) {arm}"
    body = f"for (long j = 0; j < n; j++) {{ {rows} }}"
    function, plan = planned(body, before="typedef double __attribute__((may_alias)) any; double *out;")
    prove(function, *versions_of([plan]))
    in_arm = [load for load in plan.nest.invariant_loads if plan.schedule.mask_of(load.block)]
    with pytest.raises(Rejected, match="masked address"):
        prove(function, *versions_of([replace(plan, varying={*plan.varying, *in_arm})]))


def test_a_size_may_not_be_loaded_before_the_callee_ahead_of_it_is_known(monkeypatch):
    body = "do { double s = 0; for (long k = 0; k < 99; k++) s += a[n*m+k]; c[n] = g(s); } while (++n < size);"
    before = "long size; double (*g)(double); double half(double x) { return x / 2; }"
    function, plan = planned(body, vectorised=False, before=before)
    (version,) = versions_of([plan])
    prove(function, version)
    monkeypatch.setattr(plan.nest, "callees", {})
    with pytest.raises(Rejected, match="where a call leads"):
        prove(function, version)


def test_an_assertion_needs_a_scan_of_every_lane():
    checked = "if (s != s) __builtin_trap(); c[j] = s;"
    body = f"for (long j = 0; j < n; j++) {{ double s = 0; for (long k = 0; k < 99; k++) s += a[j*m+k]; {checked} }}"
    function, plan = planned(body, vectorised=False)
    step, witness = transform(versions_of([plan]))
    check(function, [step])
    with pytest.raises(Rejected, match="assertion may fail"):
        check(function, [replace(step, witness=replace(witness, groups=[replace(witness.groups[0], scan=None)]))])
    witness.groups[0].scan.latch.terminator.operands[0].operands[1] = const_int(I64, plan.lanes - 2)
    with pytest.raises(Rejected, match="once for each lane"):
        check(function, [step])


def planned_prefix(body):
    text = f"float g[999], h[999]; long f(long n) {{ long i = 0; {body} return i; }}"
    function = parse_module(c_to_ir(text, "-O2", "-fno-vectorize", "-fno-unroll-loops")).functions["f"]
    cfg = CFG(function)
    return function, planning.plan(planning.model(cfg, cfg.loops[0], is_prefix=True), True).with_lanes(16)


_SEARCH = "for (; i < n; i++) { if (g[i] > 1) break; h[i] += g[i]; }"


def test_a_probe_must_keep_within_its_array():
    function, plan = planned_prefix(_SEARCH)
    (version,) = versions_of([plan])
    check(function, [put_prefix([version])[0]])
    clauses = [each for each in version.guard.clauses if not any(part.offset > 900 for part in each)]
    unbounded = replace(version, guard=replace(version.guard, clauses=tuple(clauses)))
    with pytest.raises(Rejected, match="lacks a condition"):
        check(function, [put_prefix([unbounded])[0]])


def test_half_a_vote_may_not_be_poison():
    function, plan = planned_prefix(_SEARCH)
    step, witness = put_prefix(versions_of([plan]))
    vote = witness.groups[0].probe.block.terminator.operands[0]
    joined = vote.arguments[0]
    low, high = joined.operands
    whole = Aggregate(VectorType(16, I32), low.operands[2].members + high.operands[2].members)
    low.type = high.type = joined.type = low.operands[0].type
    low.operands[2], high.operands[2] = Poison(whole.type), whole
    with pytest.raises(Rejected, match="omits a lane"):
        check(function, [step])


def test_no_mutant_gets_a_false_proof(tmp_path):
    tally = Tally()
    try_mutants(tmp_path, 4, 12, tally)
    assert tally.tried["lock step"] and not tally.false_proofs
