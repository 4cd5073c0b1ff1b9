"""The staged voter's probabilities, the optimiser, and the budget flag."""

import itertools
import math
import re

import numpy as np
import pytest
from scipy.optimize import minimize

from burnish import api
from burnish.errors import InputError
from burnish.harden.allocation import AllocationProblem, allocate, geometric_program
from burnish.harden.budget import BudgetRemark
from burnish.harden.policy import Staged
from burnish.harden.rates import Rates
from burnish.harden.sharing import deferrable
from burnish.harden.staged_voter import staged_statistics
from tests.support.compile import ir_to_module, write

#: Runs the voter under every pattern of faults in its first runs, and weighs the outcomes.
ENUMERATOR = """
    #include <stdio.h>
    #include <stdlib.h>
    static unsigned pattern, runs;
    int subject(int, int);
    int upset(int value) { return value ^ (pattern >> runs++ & 1) << 4; }
    int main(int count, char **words) {
      int most = atoi(words[1]);
      double p = atof(words[2]), failure = 0, mean = 0;
      for (pattern = 0; pattern < 1u << most; pattern++) {
        double chance = 1;
        for (int run = 0; run < most; run++) chance *= pattern >> run & 1 ? p : 1 - p;
        runs = 0;
        failure += chance * (subject(6, 7) != 42), mean += chance * runs;
      }
      printf("%.17g %.17g", failure, mean);
    }"""


@pytest.mark.parametrize(("m", "n"), [(2, 1), (4, 1), (2, 3), (4, 2)])
def test_the_emitted_voter_fails_exactly_as_often_as_predicted(faulty, m, n):
    source = "int subject(int a, int b) { return a * b; }"
    run = faulty(source, api.Hardening(f"staged({m},{n})"), ENUMERATOR, lambda item: item.opcode == "mul")
    for p in (0.2, 1e-9):
        behaviour = staged_statistics(Staged(m, n), np.array([p]))
        measured = [float(word) for word in run(1 + m * n, p).stdout.split()]
        assert measured == pytest.approx([behaviour.failure[0], behaviour.runs[0]], rel=1e-9, abs=0)


def test_the_optimiser_matches_brute_force():
    random = np.random.default_rng(0)
    for _ in range(150):
        sites, options = random.integers(1, 7), 4
        cost = random.uniform(0.5, 20, (sites, 1)) * np.arange(options)
        rate = 10.0 ** random.uniform(-9, -1, (sites, 1))
        risk = random.uniform(1, 100, (sites, 1)) * rate ** np.arange(1, options + 1)
        least, most = math.log(risk[:, -1].sum()), math.log(risk[:, 0].sum())
        problem = AllocationProblem(cost, risk, math.exp(most - (most - least) * random.uniform(0.01, 0.99) ** 3))
        plans = np.array(list(itertools.product(range(options), repeat=sites)))
        costs, risks = (table[np.arange(sites), plans].sum(axis=1) for table in (cost, risk))
        found = allocate(problem, np.zeros(sites, np.intp))
        assert problem.allows(found)
        assert problem.total_cost(found) == pytest.approx(costs[risks <= problem.budget].min())


def test_the_geometric_program_agrees_with_a_general_solver():
    weight, exposure, rate = np.array([1.0, 5, 20]), np.array([0.02, 0.01, 0.0004]), np.array([0.01, 0.05, 0.1])
    limit = {"type": "ineq", "fun": lambda t: math.log(1e-3) - math.log((exposure * (4 * rate) ** t).sum())}
    oracle = minimize(lambda t: weight @ t, np.full(3, 3.0), bounds=[(0, None)] * 3, constraints=[limit], tol=1e-12)
    assert geometric_program(weight, exposure, rate, 1e-3) == pytest.approx(oracle.x, abs=1e-4)


SOURCE = """
    unsigned subject(unsigned a, unsigned b, unsigned c) { return (a / b ^ c) + a * c; }
    int convert(double x) { return x; }"""


def planned(tmp_path, budget, rates):
    table = write(tmp_path, "rates.toml", f"version = 1\n[rates]\n{rates}")
    result = api.harden(write(tmp_path, "test.c", SOURCE), api.Hardening(budget=budget, rates=table))
    (remark,) = [remark for remark in result.remarks if isinstance(remark, BudgetRemark)]
    body = result.ir[result.ir.index("@subject(") :].partition("\n}")[0]
    return remark, [body.count(f" = {opcode} i32") for opcode in ("udiv", "mul")]


def test_a_budget_buys_redundancy_where_the_risk_is(tmp_path):
    rates = "divider = 1e-3\nmul = 1e-6"
    remark, runs = planned(tmp_path, 2e-3, rates)
    assert (runs, remark.overhead, remark.unhardened) == ([1, 1], 0, pytest.approx(1.001e-3))
    remark, runs = planned(tmp_path, 1e-5, rates)
    assert (runs, remark.bound) == ([3, 1], pytest.approx(3 * 1e-6 * 0.999 + 1e-9 + 1e-6))
    assert "at most 4e-06" in remark.message
    remark, runs = planned(tmp_path, 1e-9, rates)
    assert remark.bound <= 1e-9
    assert runs[0] > 3
    assert runs[1] == 3


def until_first_branch(compile_c, source, flag):
    assembly, _ = compile_c(source, "-O2", "-S", "-ffreestanding", "--target=x86_64-linux-musl", flag)
    mnemonics = re.findall(r"^\t([a-z]\w*)", assembly.read_text(), re.MULTILINE)
    return list(itertools.takewhile(lambda word: not word.startswith("j"), mnemonics))


def test_runs_that_differ_only_in_an_addend_each_multiply(compile_c):
    source = "double subject(double a, double b, double *c) { return a * b + *c; }"
    assert until_first_branch(compile_c, source, "-fharden-budget=1e-24").count("mulsd") == 2


def test_each_run_of_an_address_scales_its_index(compile_c):
    source = "struct row { long cells[37]; } *subject(struct row *rows, long i) { return rows + i; }"
    assert until_first_branch(compile_c, source, "-fharden-budget=1e-24").count("imulq") == 2


@pytest.mark.parametrize("use", ["cells[a * b]", "cells[0] / (a * b)"], ids=["address", "divisor"])
def test_a_wrong_run_is_outvoted_before_it_can_trap(faulty, use):
    source = f"long subject(long *cells, long a, long b) {{ return {use}; }}"
    harness = """
        #include <stdio.h>
        #include <stdlib.h>
        static long chosen, runs, bit, cells[] = {42, 42};
        long upset(long value) { return value ^ (long)(runs++ == chosen) << bit; }
        long subject(long *, long, long);
        int main(int count, char **words) {
          chosen = atoi(words[1]), bit = atoi(words[2]), printf("%ld", subject(cells, 1, 1));
        }"""
    run = faulty(source, api.Hardening(budget=1e-24), harness, lambda item: item.opcode == "mul")
    assert [run(chosen, bit).stdout for chosen in (0, 1) for bit in (0, 50)] == ["42"] * 4


@pytest.mark.parametrize("policy", ["staged(2,1)", "detect,retry(1)"])
def test_a_vote_compares_the_sums_and_not_their_operands(compile_c, policy):
    mnemonics = until_first_branch(compile_c, "long subject(long a) { return a + 4; }", f"-fharden-policy={policy}")
    assert mnemonics.count("addq") + mnemonics.count("leaq") == 2


NEIGHBOURS = "void subject(int *out, int a, int b) { int x = a * b, y = a * a; out[0] = x, out[2] = y; }"
#: Upsets the runs whose bits are set in the argument.
NEIGHBOURS_HARNESS = """
    #include <stdio.h>
    #include <stdlib.h>
    static int pattern, runs, out[3];
    int upset(int value) { return value ^ (pattern >> runs++ & 1) << 6; }
    void subject(int *, int, int);
    int main(int count, char **words) {
      pattern = atoi(words[1]), subject(out, 6, 7), printf("%d %d in %d", out[0], out[2], runs);
    }"""


def test_neighbouring_votes_share_a_branch_and_are_each_decided_alone(compile_c, faulty):
    assert until_first_branch(compile_c, NEIGHBOURS, "-fharden-budget=1e-24").count("imull") == 4
    run = faulty(NEIGHBOURS, api.Hardening(budget=1e-24), NEIGHBOURS_HARNESS, lambda item: item.opcode == "mul")
    runs = {0b0000: 4, 0b0001: 5, 0b0010: 5, 0b0100: 5, 0b1000: 5, 0b0101: 6, 0b1010: 6}
    assert {pattern: run(pattern).stdout for pattern in runs} == {each: f"42 36 in {n}" for each, n in runs.items()}


@pytest.mark.parametrize(
    ("between", "waiting"),
    [("", ["x"]), ("%z = xor i32 %a, 1", ["x"]), ("%z = xor i32 %x, 1", []), ("store i32 0, ptr %p", [])],
    ids=["nothing", "a stranger", "a user", "a write"],
)
def test_a_vote_waits_only_while_nothing_needs_it_or_writes(between, waiting):
    body = f"%x = load i32, ptr %p\n{between}\n%y = mul i32 %a, %a\nret void"
    block = ir_to_module(f"define void @f(ptr %p, i32 %a) {{\n{body}\n}}").functions["f"].entry
    voted = [item for item in block.instructions if item.name in ("x", "y")]
    assert [item.name for item in deferrable(block, voted)] == waiting


def test_a_budget_that_cannot_be_met_names_the_best_that_can(tmp_path):
    with pytest.raises(InputError, match="cannot be met") as refusal:
        planned(tmp_path, 1e-9, "fptosi = 1.234e-6")
    best = float(re.search(r"can is (\S+)", refusal.value.cause)[1])
    assert best == 1.24e-6
    assert planned(tmp_path, best, "fptosi = 1.234e-6")[0].bound <= best


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_rates_are_read_as_editors_save_them(tmp_path, encoding):
    text = "# Größen\r\nversion = 1\r\nscale = 10\r\n[rates]\r\nload = 1e-9"
    assert Rates.load(write(tmp_path, "rates.toml", text.encode(encoding))).table["load"] == 1e-8


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("rates", "not TOML"),
        ("[rates]", "version = 1"),
        ("version = 1\nload = 1e-9", "holds only"),
        ("version = 1\n[rates]\nlode = 1e-9", "'lode' is no operation"),
        ("version = 1\n[rates]\nload = -1", "not negative"),
        ("version = 1\nscale = 'ten'", "not negative"),
    ],
)
def test_bad_rates_are_refused_with_their_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        Rates.load(write(tmp_path, "rates.toml", text))
