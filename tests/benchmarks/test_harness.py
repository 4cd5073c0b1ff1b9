import pytest

from benchmarks.harness import CLANG, Command, Row, Settings, Skipped, compare, geometric_mean, programs, run
from tests.support.compile import write

MANIFEST = """
[hello]
files = ["src/*.c"]
flags = ["-Iinclude"]
args = ["world"]
compare = "hello .*"
"""


def test_a_ratio_above_one_favours_burnish():
    assert Row("time", 1, 4).ratio == Row("rate", 4, 1, higher_is_better=True).ratio == 4
    assert Row("alone", 1).ratio is None
    assert geometric_mean([Row("a", 1, 2), Row("b", 1, 8)]).ratio == pytest.approx(4)


def test_commands_take_turns(tmp_path):
    first, second = compare([Command(["sh", "-c", f"printf {name} | tee -a log"], tmp_path) for name in "ab"], 2)
    assert (first.stdout, second.stdout, (tmp_path / "log").read_text()) == ("a", "b", "abab")


def test_a_failing_command_is_not_measured():
    with pytest.raises(RuntimeError, match="status 3"):
        run(Command(["sh", "-c", "exit 3"]))


def test_a_corpus_program_is_built_and_checked(tmp_path):
    write(tmp_path, "corpus/programs.toml", MANIFEST)
    write(tmp_path, "include/greeting.h", '#include <stdio.h>\n#define GREETING "noise\\nhello %s\\n"')
    write(
        tmp_path, "src/main.c", '#include "greeting.h"\nint main(int n, char **words) { printf(GREETING, words[1]); }'
    )
    [program] = programs(Settings(tmp_path, shared_folder=tmp_path, corpus_folder=tmp_path))
    program.build(CLANG, tmp_path / "hello", ["-O1"])
    assert program.check(tmp_path / "hello") == ["hello world"]


def test_a_topic_without_its_data_is_skipped(tmp_path):
    with pytest.raises(Skipped, match="--corpus"):
        programs(Settings(tmp_path))
