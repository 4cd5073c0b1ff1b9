"""All that a compile reads reaches `make` and a compiler cache."""

import os
import shutil
import tomllib
from pathlib import Path

import pytest

from burnish.toolchain.bundle import RUNTIME
from tests.driver.support import BURNISH_CC, burnish_cc, clang, run
from tests.support.compile import write

pytestmark = pytest.mark.usefixtures("folder")

SOURCE = "unsigned f(unsigned x) { return 3 * x; }\n"
NO_RULES = "burnish-rules 1\n"
VERSION_HEADER = Path(RUNTIME, "burnish-version.h")
FLAGS = ["-fburnish-rules=one", "-fburnish-rules=two", "-fburnish-profile-use=three"]
FLAGS += ["-fharden-budget=0.1", "-fharden-rates=four"]


@pytest.mark.parametrize(("flag", "has_version"), [("-M", True), ("-MM", False)])
def test_every_file_that_a_flag_names_is_a_dependency(folder, flag, has_version):
    names = ["one", "two", "three", "four"]
    for name in names:
        write(folder, name, "")
    listed = burnish_cc(flag, *FLAGS, write(folder, "a.c", SOURCE)).stdout.split()
    assert set(names) < set(listed)
    assert (str(VERSION_HEADER) in listed) == has_version


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_compile_lists_its_rules_and_the_version(folder, level):
    write(folder, "my.rules", NO_RULES)
    assert burnish_cc(level, "-MD", "-c", "-fburnish-rules=my.rules", write(folder, "a.c", SOURCE)).stderr == ""
    assert {"my.rules", str(VERSION_HEADER)} < set(Path("a.d").read_text().split())


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 '-fburnish-rules=my #$$1.rules'"])
def test_the_source_stays_the_first_prerequisite(folder, flags):
    write(folder, "my #$1.rules", NO_RULES)
    write(folder, "a.c", SOURCE)
    rules = f"a.d:; {BURNISH_CC} {flags} -MD -MP -c a.c\ninclude a.d\n.PHONY: a.o\na.o:; @echo '$<|$^'\n"
    first, every = run("make", "-sf", write(folder, "Makefile", rules), "a.o").stdout.strip().split("|")
    assert first == "a.c"
    assert every.endswith("my #$1.rules" if "rules" in flags else VERSION_HEADER.name)


@pytest.mark.parametrize("flags", [["-O0", "-g3"], ["-O2"], ["-O2", "-save-temps"]])
def test_listing_the_version_leaves_the_object_alone(folder, flags):
    write(folder, "a.c", SOURCE)
    assert burnish_cc(*flags, "-MD", "-c", "a.c", "-o", "ours.o").stderr == ""
    clang(*flags, "-MD", "-c", "a.c", "-o", "theirs.o")
    assert Path("ours.o").read_bytes() == Path("theirs.o").read_bytes()


def test_preprocessed_text_names_the_version_and_still_compiles(folder):
    write(folder, 'my "own".rules', "")
    flags = ['-fburnish-rules=my "own".rules', write(folder, "a.c", SOURCE)]
    assert burnish_cc("-E", *flags, "-o", "a.i").stderr == ""
    assert VERSION_HEADER.read_text().split('"')[1] in Path("a.i").read_text()
    assert clang("-Wall", "-pedantic", "-c", "a.i").stderr == ""
    assert "\n# " not in burnish_cc("-E", "-fuse-line-directives", *flags).stdout
    assert burnish_cc("-E", "-P", *flags).stdout == clang("-E", "-P", "a.c").stdout


def test_the_package_has_no_other_version():
    project = tomllib.loads(Path(__file__).parents[2].joinpath("pyproject.toml").read_text())["project"]
    assert "version" not in project or f"<burnish {project['version']}>" in VERSION_HEADER.read_text()


@pytest.mark.skipif(not shutil.which("ccache"), reason="needs ccache")
@pytest.mark.parametrize(
    ("mode", "hits"),
    [("DIRECT", "direct_cache_hit"), ("NODIRECT", "preprocessed_cache_hit"), ("DEPEND", "direct_cache_hit")],
)
def test_ccache_compiles_again_when_a_rules_file_changes(folder, monkeypatch, mode, hits):
    monkeypatch.setenv("CCACHE_DIR", str(folder / "cache"))
    monkeypatch.setenv("CCACHE_TEMPDIR", str(folder / "cache"))
    monkeypatch.setenv("CCACHE_SLOPPINESS", "include_file_ctime,include_file_mtime")
    monkeypatch.setenv(f"CCACHE_{mode}", "1")
    write(folder, "a.c", SOURCE)

    def compile_with(rules):
        write(folder, "my.rules", rules)
        listing = ["-MMD"] * (mode == "DEPEND")
        return run("ccache", BURNISH_CC, "-O2", "-fburnish-rules=my.rules", *listing, "-c", "a.c")

    assert compile_with(NO_RULES).returncode == compile_with(NO_RULES).returncode == 0
    assert f"{hits}\t1" in run("ccache", "--print-stats").stdout.split(os.linesep)
    assert "my.rules" in compile_with("no rule at all").stderr
