"""Instrumented programs count exactly, merge their runs, and never harm the file or the program."""

import os
import subprocess
from collections import Counter

import pytest

from burnish import api
from burnish.analysis.block_frequency import Frequencies, entry_count
from burnish.errors import InputError
from burnish.ir.cfg import CFG
from burnish.ir.parser import parse_module
from burnish.profile.format import Kind, Profile, store_learned
from burnish.profile.observations import observations
from tests.support.compile import write

PROGRAM = """
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#define APART __attribute__((noinline))
APART static unsigned costly(unsigned b) { for (int i = 0; i < 24; i++) b = (b ^ b >> 7) * 2654435761u; return b; }
static int twice(int x) { return 2 * x; }
static int thrice(int x) { return 3 * x; }
int (*volatile table[4])(int) = {twice, twice, twice, thrice};
static unsigned remainders(const unsigned *a, int n, const unsigned *divisor) {
  unsigned sum = 0, d = *divisor;
  for (int i = 0; i < n; i++) sum += a[i] % d;
  return sum;
}
APART unsigned kernel(const unsigned *a, const unsigned *divisor) { return remainders(a, 50, divisor); }
APART int kind(int n) {
  for (;;) {
    int scoped[2] = {n, n};
    switch (scoped[n & 1] % 10) { case 0: break; case 1: case 2: return 1; default: return 2; }
    return 0;
  }
}
void never(void) { puts("never"); }
int main(int argc, char **argv) {
  static unsigned a[50];
  unsigned sum = 0, divisor;
  if (argc > 1 && !strcmp(argv[1], "fork")) { kind(0); if (fork()) wait(0); kind(0); return chdir("/"); }
  for (int i = 0; argc > 1 && !strcmp(argv[1], "endless"); i++) { sum += costly(i); if (!access("stop", 0)) _exit(0); }
  for (int i = 0; i < 100000; i++) {
    divisor = i % 10 ? 1009 : i + 1;
    sum += kernel(a, &divisor) + kind(i) + table[i % 4](i) + costly(i / 20);
  }
  printf("%u\\n", sum);
}
"""


def compile_c(*flags):
    result = api.cc(list(map(str, flags)))
    assert result.status == 0
    return result


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recording")
    compile_c("-O2", "-fburnish-profile-generate=run.profile", write(folder, "p.c", PROGRAM), "-o", folder / "p")
    return folder / "p"


def run(program, folder, *arguments):
    return subprocess.run([program, *arguments], cwd=folder, capture_output=True, text=True, check=True, timeout=60)


@pytest.fixture(scope="module")
def profile(built):
    run(built, built.parent)
    return built.parent / "run.profile"


def record_of(path, name):
    (record,) = Profile.read(path).versions(name).values()
    return record


def optimised(profile, folder, *flags):
    """The IR that the passes see."""
    source = write(folder, "p.c", PROGRAM)
    compile_c(*flags, f"-fburnish-profile-use={profile}", "-save-temps=obj", source, "-c", "-o", folder / "p.o")
    return parse_module((folder / "p.before.ll").read_text())


def test_edges_are_counted_exactly(profile):
    record = record_of(profile, "kind")
    (switch,) = (counts for (kind, _), counts in record.counts.items() if kind is Kind.EDGE)
    assert record.entries == 100000
    assert switch == Counter({"0": 70000, "1": 10000, "2": 10000, "3": 10000})
    assert record_of(profile, "never").entries == 0


def test_weights_and_values_reach_optimised_code_and_no_debugger(profile, built, tmp_path):
    module = optimised(profile, tmp_path, "-O2", "-g")
    kernel, main = module.functions["kernel"], module.functions["main"]
    assert entry_count(kernel) == 100000
    divisions = [item for item in kernel.instructions() if item.opcode == "urem"]
    frequencies = Frequencies(CFG(kernel))
    assert sum(frequencies.block[division.block] for division in divisions) == pytest.approx(50, rel=0.1)
    assert observations(kernel)[divisions[0].operands[1]].values[0] == (1009, pytest.approx(0.9, abs=0.05))

    calls = {call.callee: call for call in main.instructions() if call.site}
    seen = observations(main)
    assert dict(seen[calls[None].operands[0]].callees) == pytest.approx({"twice": 0.75, "thrice": 0.25}, abs=0.07)
    assert seen[calls["costly"].arguments[0]].change_rate == pytest.approx(0.05, abs=0.03)
    assert b"burnish.seen" not in (tmp_path / "p.o").read_bytes()


def test_a_profiled_build_gives_the_same_output(profile, built, tmp_path):
    compile_c("-O3", f"-fburnish-profile-use={profile}", built.with_suffix(".c"), "-o", tmp_path / "fast")
    assert run(tmp_path / "fast", tmp_path).stdout == run(built, tmp_path).stdout


def test_concurrent_runs_add_up(built, tmp_path):
    children = [subprocess.Popen([built], cwd=tmp_path, stdout=subprocess.DEVNULL) for _ in range(6)]
    assert [child.wait() for child in children] == [0] * 6
    assert record_of(tmp_path / "run.profile", "kind").entries == 600000
    assert [path.name for path in tmp_path.iterdir()] == ["run.profile"]


def test_a_fork_counts_nothing_twice_and_chdir_moves_nothing(built, tmp_path):
    run(built, tmp_path, "fork")
    assert record_of(tmp_path / "run.profile", "kind").entries == 3


@pytest.mark.parametrize("content", ["my notes\n", "burnish-profile 99\n", "burnish-profile 1\nhalf a li"])
def test_a_file_that_is_no_profile_is_left_alone_and_refused(built, tmp_path, content):
    path = write(tmp_path, "run.profile", content)
    assert "is left as it was" in run(built, tmp_path, "fork").stderr
    assert path.read_text() == content
    with pytest.raises(InputError, match=r"not a Burnish profile|version 99|damaged"):
        Profile.read(path)


def test_a_profile_saved_by_an_editor_still_reads_and_merges(profile, built, tmp_path):
    path = write(tmp_path, "run.profile", b"\xef\xbb\xbf" + profile.read_bytes().replace(b"\n", b"\r\n"))
    assert Profile.read(path).records() == Profile.read(profile).records()
    run(built, tmp_path, "fork")
    assert record_of(path, "kind").entries == 100003


def test_stale_and_foreign_functions_are_named_and_mere_layout_is_not(profile, tmp_path):
    edited = "/* a new first line */\n" + PROGRAM.replace("return 3 * x", "return 3 * x + 1") + "void added(void) {}"
    result = compile_c(
        "-O3", f"-fburnish-profile-use={profile}", write(tmp_path, "p.c", edited), "-S", "-o", os.devnull
    )
    problems = {remark.function: remark.problem for remark in result.remarks if remark.kind == "profile"}
    assert problems == {"thrice": "stale", "added": "foreign"}


def test_a_running_program_flushes_on_request(built, tmp_path):
    path = tmp_path / "elsewhere"
    environment = os.environ | {"BURNISH_PROFILE_INTERVAL": "0.01", "BURNISH_PROFILE_FILE": str(path)}
    with subprocess.Popen([built, "endless"], cwd=tmp_path, env=environment) as child:
        try:
            while not (path.exists() and path.stat().st_size):
                assert child.poll() is None
            first = Profile.read(path)
            while not any(key.name == "costly" and r.entries for key, r in Profile.read(path).since(first).items()):
                assert child.poll() is None
        finally:
            write(tmp_path, "stop", "")


def test_what_is_learned_survives_runs_and_reaches_the_next_build(profile, built, tmp_path):
    path = write(tmp_path, "run.profile", profile.read_bytes())
    (key,) = Profile.read(path).versions("costly")
    for numbers in ([9.0], [0.25, -1.5]):
        store_learned(path, {(key, "argument.0"): numbers})
    run(built, tmp_path, "fork")
    costly = optimised(path, tmp_path, "-O2").functions["costly"]
    assert observations(costly)[costly.arguments[0]].learned == (0.25, -1.5)
