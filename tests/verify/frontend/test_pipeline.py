"""`verify --pipeline`, `--passes` and `--lit`, and the other ways in which an LLVM developer names a pair."""

import shutil
import sys

import pytest

from burnish.toolchain.pass_dumps import lit_flags
from tests.support.cli import burnish, burnish_process
from tests.support.compile import write

PATIENT = ("--json", "--timeout", "120", "-j", "1")


def function(instruction, name="f"):
    return f"define i8 @{name}(i8 noundef %x) {{\n  %y = {instruction}\n  ret i8 %y\n}}\n"


def mock_opt(folder, version, steps):
    """It prints these modules, each after the pass of that name."""
    dumps = "".join(f"*** IR Dump {f'After {name} on f' if name else 'At Start'} ***\n{text}" for name, text in steps)
    script = f"""#!{sys.executable} -S
import sys
if "--version" in sys.argv:
    sys.exit(print("LLVM version {version}.0.0"))
sys.stderr.write({dumps!r})
open(sys.argv[-1], "w").write({steps[-1][1]!r})
"""
    (path := write(folder, "opt", script)).chmod(0o755)
    return path


def test_every_pass_of_a_pipeline_is_proved(tmp_path):
    text = "int f(const char *text) { int n = 0; for (; *text; text++) n += *text == 32; return n; }"
    [record] = burnish("verify", "--pipeline", "O1", write(tmp_path, "f.c", text), *PATIENT).records
    assert record["verdict"] == "proved", record["reason"]
    assert record["passes"]["proved"] >= 5


@pytest.mark.parametrize("opt", [(), ("--opt", "opt-22")])
def test_the_first_pass_is_validated_too(tmp_path, opt):
    if opt and not shutil.which(opt[1]):
        pytest.skip("needs opt")
    file = write(tmp_path, "f.ll", function("mul i8 %x, 2"))
    [record] = burnish("verify", "--passes", "instcombine", file, *opt, *PATIENT).records
    assert record["passes"] == {"proved": 1}


def test_passes_run_on_cxx(tmp_path):
    text = "struct S { ~S(); }; void g(int); int f(int x) { S s; g(x * 2); return x; }"
    [record] = burnish("verify", "--passes", "sroa,instcombine", write(tmp_path, "f.cpp", text), *PATIENT).records
    assert (record["function"], record["passes"]) == ("_Z1fi", {"proved": 2})


def test_the_first_wrong_pass_is_named(tmp_path):
    steps = [("", "mul i8 %x, 2"), ("Right", "shl i8 %x, 1"), ("Wrong", "shl i8 %x, 2"), ("Worse", "shl i8 %x, 3")]
    opt = mock_opt(tmp_path, 21, [(name, function(instruction)) for name, instruction in steps])
    result = burnish(
        "verify", "--passes", "any", "--opt", opt, write(tmp_path, "f.ll", function(steps[0][1])), *PATIENT
    )
    assert (result.status, result.records[0]["culprit"]) == (1, "Wrong")
    assert result.records[0]["passes"] == {"proved": 1, "refuted": 2}


def test_a_lit_test_gives_its_pipelines(tmp_path):
    lines = (
        "; RUN: opt < %s -passes=instcombine -S | FileCheck %s\n; RUN: opt -O1 -mtriple aarch64 %s -o - | llvm-dis\n"
    )
    [record] = burnish("verify", "--lit", write(tmp_path, "f.ll", lines + function("mul i8 %x, 2")), *PATIENT).records
    assert record["verdict"] == "proved" and record["passes"]["proved"] >= 2


def test_run_lines_are_read_as_a_shell_reads_them():
    test = r"""
        ; RUN: opt -S -passes='loop-mssa(licm),simplifycfg<no-sink-common-insts>' \
        ; RUN:   -force-vector-width=4 <%s 2>&1|FileCheck %s
        ; RUN: opt %s -passes=gvn -o %t
        ; RUN: opt -passes=gvn -S < %s
        ; RUN: opt -passes=dse %t
        ; RUN: not opt -passes=sroa %s
    """
    first = ["-passes=loop-mssa(licm),simplifycfg<no-sink-common-insts>", "-force-vector-width=4"]
    assert lit_flags(test) == [first, ["-passes=gvn"]]


def test_any_two_functions_may_come_on_standard_input():
    text = function("mul i8 %x, 2", "before") + function("shl i8 %x, 1", "after")
    result = burnish_process("verify", "-", "--source-function", "before", "--target-function", "after", stdin=text)
    assert (result.status, result.stdout) == (0, "<stdin>: before: proved: the target refines the source\n")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("--pipeline", "O9"), "must be one of O1"),
        (("--pipeline", "O2"), "give --passes 'default<O2>'"),
        (("--passes", "nonesuch"), "unknown pass name 'nonesuch'"),
        (("--passes", "sroa"), "no pass changes a function"),
        (("--passes", "sroa", "--opt", "./nonesuch"), "cannot run ./nonesuch"),
        (("--passes", "sroa", "--lit"), "--passes does not go with --lit"),
        (("--lit",), "no RUN line"),
        (("--source-function", "f"), "does not define tgt"),
    ],
)
def test_bad_usage_is_named(tmp_path, words, cause):
    result = burnish("verify", write(tmp_path, "f.ll", function("mul i8 %x, 2")), *words)
    assert result.status == 2 and cause in result.stderr


def test_ir_of_a_newer_llvm_is_called_so(tmp_path):
    newer = function("future i8 %x")
    opt = mock_opt(tmp_path, 24, [("", newer)])
    from_opt = burnish("verify", "--passes", "any", "--opt", opt, write(tmp_path, "f.ll", function("mul i8 %x, 2")))
    from_clang = burnish("verify", write(tmp_path, "g.ll", newer + '!0 = !{!"clang version 24.1.0"}'))
    assert all(each.status == 2 and "this IR is from LLVM 24" in each.stderr for each in (from_opt, from_clang))


READER = "define i8 @g() {\n  %y = load i8, ptr @data\n  ret i8 %y\n}\n"
SPINNER = "define void @g() {{\n  br label %l\nl:\n  br label %l{}\n}}\n"
PROGRESS = '!0 = distinct !{!0, !1}\n!1 = !{!"llvm.loop.mustprogress"}\n'
CALLER = "define void @g() {\n  call void @h()\n  ret void\n}\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (function("add i8 %x, 1", "g"), ""),
        ("@data = global i8 1\n", "@data = global i8 2\n"),
        (f"@data = private constant i8 1\n{READER}", f"@data = private constant i8 2\n{READER}"),
        (SPINNER.format(""), SPINNER.format(", !llvm.loop !0") + PROGRESS),
        (f"{CALLER}declare void @h()\n", f"{CALLER}declare void @h() noreturn\n"),
    ],
)
def test_a_pass_may_do_no_harm_outside_the_text_of_functions(tmp_path, before, after):
    steps = [("", function("mul i8 %x, 2") + before), ("Wrong", function("shl i8 %x, 1") + after)]
    file = write(tmp_path, "f.ll", steps[0][1])
    result = burnish("verify", "--passes", "any", "--opt", mock_opt(tmp_path, 21, steps), file, *PATIENT)
    assert result.status in (1, 3)
    assert [record["function"] for record in result.records if record["verdict"] == "proved"] == ["f"]
