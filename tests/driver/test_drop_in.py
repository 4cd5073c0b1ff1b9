"""Where no pass changes anything, the driver cannot be told from clang."""

import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from burnish import api
from burnish.driver.command_line import read_command_line
from burnish.passes import pipeline
from tests.driver.support import BURNISH_CC, BURNISH_CXX, HELLO, burnish_cc, clang, output_of, run, stand_in
from tests.support.cli import burnish_process
from tests.support.compile import write

KERNEL = """
static int calls;
static int pick(int x) { switch (x) { case 0: return 7; case 1: return 9; case 2: return 4; } return 0; }
int total(int *a, int n) { int s = calls++; for (int i = 0; i < n; i++) s += a[i] * pick(n); return s; }
"""

pytestmark = pytest.mark.usefixtures("folder")


@pytest.mark.parametrize(
    "flags",
    [
        "-O2 -c",
        "-O3 -g -c",
        "-O3 -c -Rburnish",
        "-Os -fPIC -ffunction-sections -c",
        "-O2 -S -emit-llvm",
        "-O2 -g -gsplit-dwarf -c",
        "-O2 -c --target=thumbv7em-none-eabi",
        "-O2 -shared -fPIC",
    ],
)
def test_an_unchanged_file_gives_clangs_bytes(folder, no_passes, flags):
    pipeline.EARLY.append(stand_in(lambda function, context: ()))
    write(folder, "kernel.c", KERNEL)
    clang(*flags.replace("-Rburnish", "").split(), "kernel.c", "-o", "out")
    expected = Path("out").read_bytes()
    Path("out").unlink()
    assert api.cc([*flags.split(), "kernel.c", "-o", "out"]).status == 0
    assert Path("out").read_bytes() == expected


@pytest.mark.parametrize(
    ("source", "flags"),
    [
        ("int f(void) { return missing; }", ""),
        ("int f(int a) { int unused; return a; }", "-Wall -Wnot-a-warning -lm"),
        ("int f(int a) { int unused; return a; }", "-Wall -Werror"),
        ('void f(void) { int unused; __asm__("nonsense"); }', "-Wall"),
        ('__attribute__((warning("no"))) void g(void); void f(void) { g(); }', ""),
        ("void g(char *); void f(void) { char big[999]; g(big); }", "-Wframe-larger-than=99"),
        ("int x;", "absent.c"),
    ],
)
def test_diagnostics_and_status_are_clangs(folder, source, flags):
    write(folder, "a.c", source)
    expected = clang("-O2", "-c", "a.c", *flags.split())
    write(folder, "a.o", "stale")
    done = burnish_cc("-O2", "-c", "a.c", *flags.split())
    assert expected.stderr
    assert (done.returncode, done.stderr) == (expected.returncode, expected.stderr)
    if "absent.c" not in flags:
        assert Path("a.o").exists() == (done.returncode == 0)


def test_one_bad_source_stops_the_link_but_not_the_other_sources(folder):
    write(folder, "bad.c", "int f(void) { return missing; }")
    write(folder, "good.c", HELLO)
    assert burnish_cc("-O2", "bad.c", "good.c").returncode == 1
    assert burnish_cc("-O2", "-c", "bad.c", "good.c").returncode == 1
    assert sorted(path.name for path in folder.iterdir()) == ["bad.c", "good.c", "good.o"]


def test_standard_input_and_output():
    done = burnish_cc("-O2", "-S", "-x", "c", "-", "-o", "-", stdin=HELLO)
    assert done.stdout == clang("-O2", "-S", "-x", "c", "-", "-o", "-", stdin=HELLO).stdout
    assert "hello" in done.stdout


def test_preprocessing_and_side_files(folder):
    write(folder, "a.h", "#define N 41\n")
    write(folder, "a.c", '#include "a.h"\nint n = N;\n')
    assert "int n = 41;" in burnish_process("cc", "-O2", "-E", "a.c").stdout
    burnish_cc("-O2", "-MMD", "-MP", "-MJ", "entry.json", "-ftime-trace", "-c", "a.c", "-o", "b.o")
    assert Path("b.d").read_text().split() == ["b.o:", "a.c", "a.h", "a.h:"]
    assert json.loads(Path("entry.json").read_text().rstrip(",\n"))["file"] == "a.c"
    assert "Frontend" in Path("b.json").read_text()


def test_response_files_nest_and_may_hold_burnishs_flags(folder):
    write(folder, 'my "file".c', "#include <stdio.h>\nint main(void) { puts(TEXT); }")
    write(folder, "inner", "\ufeff-Rburnish\r\n'-DTEXT=\"a $b\"'\r\n")
    Path("wide").write_text("-Rburnish -Werror -DZERO=\0a", encoding="utf-16")
    write(folder, "outer", '-O2 @inner @wide my\\ \\"file\\".c -o "a b"')
    assert burnish_cc("@outer").stderr == ""
    assert output_of("a b") == "a $b\n"


def test_a_response_file_may_be_a_pipe_and_end_in_a_quotation(folder):
    write(folder, "a b.c", "int a;")
    assert burnish_cc("@/dev/stdin", stdin='-Rburnish -c "a b.c').stderr == ""
    assert Path("a b.o").exists()


def test_a_header_may_be_a_pipe_although_the_job_runs_twice(folder):
    arguments = ["-O2", "-S", "-emit-llvm", "-o", "-", "-include", "/dev/stdin", write(folder, "a.c", "int a;")]
    assert "@piped" in burnish_cc(*arguments, stdin="int piped;").stdout


def test_a_pipe_that_the_source_includes_is_not_found_empty(folder):
    result = burnish_cc("-O2", "-S", "-emit-llvm", write(folder, "a.c", '#include "/dev/stdin"'), stdin="int piped;")
    assert result.returncode == 1 and "the pipe /dev/stdin" in result.stderr


def test_a_source_that_is_an_open_descriptor_is_hardened(folder):
    with write(folder, "a.c", "int f(int x) { return x * 3; }").open() as source:
        os.set_inheritable(source.fileno(), True)
        # A variable of a makefile may be empty, which makes a folder of the next flag.
        flags = ["-fharden=detect", "-I", "-O2", "-O1", "-flto", "-S", "-o", "a.s", "-xc"]
        assert api.cc([*flags, f"/dev/fd/{source.fileno()}"]).status == 0
    assert "burnish" in Path("a.s").read_text()


def test_no_cached_object_matches_rules_from_a_pipe(folder):
    arguments = ["-E", "-fburnish-rules=/dev/stdin", write(folder, "a.c", "int a;")]
    assert burnish_cc(*arguments, stdin="one").stdout != burnish_cc(*arguments, stdin="two").stdout


def test_rules_from_a_pipe_serve_each_source(folder):
    sources = [write(folder, name, "int f(int x) { return x + 1; }") for name in ("a.c", "b.c")]
    assert burnish_cc("-O2", "-c", "-fburnish-rules=/dev/stdin", *sources, stdin="burnish-rules 1\n").stderr == ""
    errors = burnish_cc("-O2", "-c", "-fburnish-rules=/dev/stdin", *sources, stdin="bad\n").stderr
    assert errors.startswith("/dev/stdin:")


def test_outputs_go_to_the_working_directory(folder):
    Path("sub").mkdir()
    write(folder, "sub/a.c", "int main(void) { return 0; }")
    assert burnish_cc("-O2", "-MD", "a.c", "-o", "a", f"-working-directory={folder}/sub").stderr == ""
    assert sorted(each.name for each in Path("sub").iterdir()) == ["a", "a.c", "a.d"]


def test_a_name_may_look_like_a_flag(folder):
    write(folder, "flags", "-MT -fharden-a -Xclang -I -Xclang .")
    result = burnish_cc("-O2", "-c", write(folder, "a.c", "int a;"), "-o", "-Rburnish", "-MD", "-MF", "-v", "@flags")
    assert result.stderr == ""
    assert Path("-Rburnish").exists()
    assert Path("-v").read_text().startswith("-fharden-a:")


@pytest.mark.parametrize("option", ["-D", "-Xlinker", "-Xclang", "-mllvm", "-u", "--output", "-isysroot"])
def test_the_value_of_an_option_is_no_flag(folder, option):
    values = [option, "-Rburnish", option, "-flto", option, option]
    write(folder, "rest", " ".join(values[1:]))
    invocation = read_command_line([option, "@rest", "-fharden=detect"], cxx=False)
    assert invocation.options.hardens and not invocation.options.remarks
    assert invocation.words == values and invocation.flags == [option] * 3
    assert invocation.arguments == [option, "@rest"]


def test_a_function_is_changed_where_code_has_its_own_address_space(folder):
    source = write(folder, "a.c", "int f(unsigned x) { int c = 0; while (x) { c ^= x & 1; x >>= 1; } return c; }")
    result = api.cc(["--target=avr", "-mmcu=atmega328p", "-w", "-O2", "-c", source])
    assert (result.status, result.faults) == (0, [])
    assert result.remarks


@pytest.mark.parametrize("lto", ["-flto", "-flto=thin"])
def test_link_time_optimisation_inlines_across_files(folder, lto):
    write(folder, "a.c", "int answer(void) { return 0; }")
    write(folder, "b.c", "int answer(void); int main(void) { return answer(); }")
    assert api.cc(["-O2", lto, "-c", "a.c", "b.c"]).status == 0
    assert api.cc(["-O2", lto, "a.o", "b.o", "-Wl,--gc-sections"]).status == 0
    assert output_of("a.out") == ""
    assert b"answer" not in Path("a.out").read_bytes()


@pytest.mark.skipif(not shutil.which("g++"), reason="needs the system's C++ library")
def test_cxx_with_exceptions(folder):
    source = '#include <cstdio>\nint main() { try { throw 3; } catch (int n) { std::printf("%d", n); } }'
    assert run(BURNISH_CXX, "-O2", write(folder, "a.cpp", source)).stderr == ""
    assert output_of("a.out") == "3"


@pytest.mark.parametrize(("target", "size"), [("aarch64-linux-gnu", 8), ("armv7-linux-musleabihf", 4)])
def test_cross_builds_see_the_targets_headers(folder, target, size):
    source = f'#include <stdio.h>\n#include <stdint.h>\n_Static_assert(sizeof(intptr_t) == {size}, "");'
    done = burnish_cc("-target", target, "-M", write(folder, "a.c", source))
    assert "stdio.h" in done.stdout
    assert "/usr/include" not in done.stdout
    assert api.cc([f"--target={target}", "-O2", "-c", "a.c"]).status == 0


@pytest.mark.parametrize(("flag", "name"), [("-fsanitize=address", "asan"), ("--coverage", "profile")])
def test_a_missing_runtime_is_named_with_the_remedy(folder, flag, name):
    done = burnish_cc(flag, write(folder, "a.c", HELLO))
    assert done.returncode == 1
    assert f"no '{name}' runtime" in done.stderr
    assert "BURNISH_CLANG" in done.stderr


@pytest.mark.parametrize("flags", ["-c", "-fopenmp -c", "-O2 -c", "-O2 -E"])
def test_a_missing_runtimes_header_is_named_with_the_remedy(folder, flags):
    done = burnish_cc(*flags.split(), write(folder, "a.c", "#include <omp.h>\n"))
    assert done.returncode == 1
    assert "'omp.h' file not found" in done.stderr
    assert "BURNISH_CLANG" in done.stderr


def test_a_full_standard_error_fails_as_in_clang(monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    command = [BURNISH_CC, "-O2", "-c", write(Path(), "a.c", "#warning lost\n")]
    with Path("/dev/full").open("wb") as full:
        assert subprocess.run(command, stderr=full).returncode == 1


def test_automatic_colours_see_the_terminal():
    reader, terminal = os.openpty()
    command = [BURNISH_CC, "-O2", "-fdiagnostics-color=auto", "-c", write(Path(), "a.c", "#warning seen\n")]
    subprocess.run(command, stderr=terminal, env={**os.environ, "TERM": "xterm", "NO_COLOR": ""}, check=True)
    assert b"\x1b[" in os.read(reader, 4096)
    os.close(reader)
    os.close(terminal)


def test_a_compile_that_is_left_to_clang_keeps_the_order_of_its_two_streams():
    command = [BURNISH_CC, "-E", "-dM", write(Path(), "a.c", "#warning first\n")]
    assert subprocess.check_output(command, stderr=subprocess.STDOUT, text=True).startswith("a.c:1:2: warning: first")


@pytest.mark.parametrize(
    "target", ["avr", "msp430", "bpf", "wasm32", "x86_64-w64-mingw32", "armeb-linux-gnueabi", "sparc64-linux-gnu"]
)
def test_no_target_gets_the_integer_types_of_another(folder, target):
    source = """#include <stddef.h>
    #include <stdint.h>
    _Static_assert(sizeof(int32_t) == 4 && sizeof(int64_t) == 8, "");
    _Static_assert(sizeof(size_t) == sizeof(sizeof 0) && sizeof(intptr_t) == sizeof(void *), "");
    """
    assert burnish_cc(f"--target={target}", "-w", "-fsyntax-only", write(folder, "a.c", source)).stderr == ""


@pytest.mark.parametrize(("banner", "complaint"), [("clang version 14.0.6", "needs clang 22"), ("gcc 12", "not clang")])
def test_the_users_clang_must_be_the_right_one(folder, monkeypatch, banner, complaint):
    write(folder, "other", f"#!/bin/sh\necho {banner}\n").chmod(0o755)
    monkeypatch.setenv("BURNISH_CLANG", "./other")
    assert complaint in burnish_cc("--version").stderr


@pytest.mark.parametrize(
    ("number", "level"), [(signal.SIGINT, "-O2"), (signal.SIGTERM, "-O2"), (signal.SIGTERM, "-O0")]
)
def test_a_signal_leaves_nothing_behind(folder, number, level):
    os.mkfifo("never.h")
    write(folder, "a.c", '#include "never.h"\n')
    process = subprocess.Popen(
        [BURNISH_CC, level, "-c", "a.c"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    )
    with Path("never.h").open("w"):  # This waits until clang is reading the header.
        time.sleep(0.05)
        process.send_signal(number)
        assert process.communicate(timeout=60)[1] == b""
    assert process.returncode == -number
    assert sorted(path.name for path in folder.iterdir()) == ["a.c", "never.h"]


@pytest.mark.parametrize("flag", ["-fharden=detect", "-fburnish-profile-generate"])
def test_a_runtime_finds_its_headers_when_the_job_reads_no_c(flag):
    source = write(Path(), "hello.c", HELLO)
    assert clang("-O1", "-S", "-emit-llvm", source, "-o", "lowered.ll").returncode == 0
    for words in (["-save-temps", source], ["lowered.ll"]):
        built = burnish_cc("-O2", flag, *words, "-o", "hello")
        assert (built.returncode, built.stderr) == (0, "")
        assert output_of("hello") == "hello\n"


def test_a_remark_is_printed_in_an_ascii_locale(monkeypatch):
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)
    source = write(Path(), "a.c", "int größe(int x) { return 3 * x; }")
    built = burnish_cc("-O1", "-fharden=detect", "-Rburnish", "-c", source)
    assert built.returncode == 0 and "größe" in built.stderr
