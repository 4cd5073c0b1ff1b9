"""Campaigns on the example project."""

import shutil
import subprocess
from collections import Counter

import pytest

from burnish import api
from burnish.inject.faults import FaultTarget
from burnish.workers import Resources
from tests.inject.emulated.support import EXAMPLE, build, example_board, injector
from tests.support.cli import burnish
from tests.support.cluster import dask_cluster

QEMU = {"cortex-m3": "qemu-system-arm", "rv32imac": "qemu-system-riscv32"}


def test_the_golden_run_prints_what_qemu_prints(project, board, plain, hardened):
    if not shutil.which(QEMU[board]):
        pytest.skip(f"needs {QEMU[board]}")
    command = ["make", "-s", f"BOARD={board}", "boot"]
    booted = subprocess.run(command, cwd=project, stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=60)
    assert booted.stdout.count(b"\n") == 12
    for image in (plain, hardened):
        assert injector(image, example_board(board), targets=["none"]).replay(0)[1] == booted.stdout


def test_a_campaign_with_no_flips_reports_no_fault(board, hardened):
    trials = injector(hardened, example_board(board), targets=["none"]).run(range(50), prune=True)
    assert {(trial.verdict, trial.pruned) for trial in trials} == {("masked", False)}


@pytest.mark.parametrize("targets", [["registers", "pc"], ["memory"]])
def test_pruning_and_rejoining_change_no_trial(board, plain, targets):
    program = injector(plain, example_board(board), targets=targets)
    pruned = list(program.run(range(80), prune=True))
    assert pruned[::-1] == list(program.run(reversed(range(80)), prune=False))
    assert sum(trial.pruned for trial in pruned) > 12
    assert Counter(trial.verdict for trial in pruned)["corruption"] > 4


@pytest.mark.parametrize("board", ["cortex-m3"], indirect=True)
def test_hardening_gains_on_registers_and_not_on_memory(board, plain, hardened):
    options = ["--peripherals", EXAMPLE / f"{board}.peripherals", "--targets", "all", "-n", 600, "-j", 1, "--json"]
    records = burnish("inject", plain, hardened, *options).records
    gains = {each["target"]: each for each in records if each["kind"] == "target-gain"}
    assert float(gains["general"]["gain"] or "inf") > 2 > 1 > gains["static"]["gain"]
    whole = records[-1]
    assert whole["gain_at_least"] < whole["gain"]
    instructions = [injector(image, example_board(board)).golden.inside for image in (plain, hardened)]
    assert whole["time_ratio"] == whole["time_ratio_at_most"] == instructions[1] / instructions[0]
    mine = [each for each in records if each.get("program") == str(hardened)]
    assert mine[0]["detected"]["count"] > 20
    assert "window" in {each["name"] for each in mine if each.get("cause") == "object"}
    assert any(each.get("by") == "line" and each["file"].endswith("main.c") for each in mine)


def test_a_record_extends_and_replays(board, plain, tmp_path):
    experiment, record = api.experiment(plain, board=example_board(board), functions=["measure"]), tmp_path / "record"
    api.inject(experiment, trials=20, record=record, resources=Resources(jobs=1))
    result = api.inject(experiment, trials=50, record=record, resources=Resources(jobs=1))
    assert len(record.read_text().splitlines()) == 51
    assert [tally.function for tally in result.summaries[0].functions] == ["measure"]
    corrupting = next(each for each in result.campaigns[0].trials.values() if each.verdict == "corruption")
    shown = burnish("inject", "--record", record, "--replay", corrupting.number).stdout
    assert f"bit {corrupting.flip.bit} of {corrupting.flip.location} in measure" in shown
    assert shown.count("\n") == 13


@pytest.mark.parametrize("board", ["rv32imac"], indirect=True)
def test_a_cluster_gives_the_local_results(board, plain):
    experiment = api.experiment(plain, board=example_board(board))
    with dask_cluster() as address:
        remote = api.inject(experiment, trials=30, resources=Resources(cluster=address))
    assert list(remote.campaigns[0].trials.values()) == list(injector(plain, experiment.board).run(range(30), True))


def test_corruptions_are_put_down_to_calls_and_libraries(board, tmp_path):
    source = """
    __attribute__((noinline)) int strlen(const char *text) { int n = 0; while (text[n]) n++; return n; }
    __attribute__((noinline)) unsigned next(unsigned x) { return x * 5 + 1; }
    const char *volatile text = "ab";
    int main(void) {
      unsigned x = 1;
      for (int i = 0; i < 10; i++) x = next(next(next(next(next(x))))) + strlen(text);
      OUTPUT = x;
      return 0;
    }
    """
    result = api.inject(api.experiment(build(tmp_path, board, source)), trials=1000, resources=Resources(jobs=1))
    causes = {(each.cause, each.name) for each in result.summaries[0].causes}
    assert {("library", "strlen"), ("computation", "main")} <= causes
    assert {("call boundary", "next"), ("call boundary", "main")} & causes


def test_ram_in_use_is_sorted_into_static_data_heap_and_stack(board, tmp_path):
    source = """
    extern char bss_end[];
    volatile char table[100];
    int main(void) {
      volatile char local[200], *heap = bss_end + 16;
      for (int i = 0; i < 300; i++) table[i % 100] = local[i % 200] = heap[i] = i;
      return 0;
    }
    """
    image = build(tmp_path, board, source)
    sizes = {each: next(injector(image, targets=[each]).run([0], True)).bits // 8 for each in FaultTarget}
    assert (sizes["static"], sizes["heap"]) == (104, 300)
    assert 200 <= sizes["stack"] < 320


def test_a_heap_section_is_a_target_even_if_the_image_stores_it(board, tmp_path):
    source = """
    __attribute__((section(".heap"))) volatile char pool[64];
    int main(void) { for (int i = 0; i < 40; i++) pool[i] = i; return 0; }
    """
    script = tmp_path / "heap.ld"
    script.write_text("SECTIONS { .heap : AT(ADDR(.heap)) { *(.heap) } > RAM }")
    image = build(tmp_path, board, source, f"-T{script}")
    assert next(injector(image, targets=["heap"]).run([0], True)).bits == 8 * 40
