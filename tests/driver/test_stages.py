"""What the stages do with a pass's changes, and with its failures."""

import os
import re
import shutil
from pathlib import Path

import pytest

from burnish import api
from burnish.errors import InputError, Unsupported
from burnish.ir import types
from burnish.ir.builder import Builder
from burnish.ir.edit import replace_uses
from burnish.ir.values import Symbol
from burnish.passes import pipeline, runner
from burnish.toolchain import reoptimise
from tests.driver.support import HELLO, clang, output_of, proposing, stand_in
from tests.support.cli import burnish
from tests.support.compile import c_to_ir, write

pytestmark = pytest.mark.usefixtures("folder", "no_passes")

#: Each function holds something that goes wrong if it is optimised in a module of its own without care.
TRAPS = r"""
int printf(const char *, ...);
#define KEPT __attribute__((noinline))
static int counter = 1;
static _Thread_local int local = 2;
static const char *const names[] = {"zero", "one", "two"};
__attribute__((weak)) const int setting = 3;
int shared = 4;
extern int other_name __attribute__((weak, alias("shared")));
struct pair { int a; long b; };
KEPT static int reads(void) { return counter + local + setting; }
KEPT static void writes(int x) { counter += x; local *= x; }
KEPT static int isdigit(int x) { return x * counter; }
KEPT static int calls(int x, struct pair *p) {
    for (int i = 0; i < x; i++) { int t = isdigit(i); p->a += t; }
    return p->a;
}
KEPT const char *name(int i) { return names[i]; }
KEPT int aliased(int x) { *(volatile int *)&other_name = x; return *(volatile int *)&shared; }
KEPT int jumps(int i) { static void *to[] = {&&a, &&b}; goto *to[i]; a: return reads(); b: return counter; }
int main(int count, char **words) {
    struct pair p = {count, 2};
    writes(count + 4);
    printf("%d %d %s %d %d", reads(), calls(count + 2, &p), name(count), aliased(count), jumps(count));
}
"""


def body(ir, name):
    """A function's text, without the numbers of metadata and attribute groups."""
    return re.sub(r"[!#]\d+", "", re.search(rf"^define [^\n]*@{name}\(.*?^}}", ir, re.MULTILINE | re.DOTALL)[0])


def compile_to_ir(folder, source, *flags):
    assert api.cc([*flags, "-S", "-emit-llvm", write(folder, "a.c", source)]).status == 0
    return Path("a.ll").read_text()


@pytest.mark.parametrize("stage", ["EARLY", "LATE"])
@pytest.mark.parametrize("names", [("reads", "calls", "name", "aliased", "jumps"), ("writes", "main")])
def test_reoptimised_functions_keep_their_meaning(folder, capfd, stage, names):
    getattr(pipeline, stage).append(stand_in(proposing(*names)))
    result = api.cc(["-O2", "-g", "-w", write(folder, "a.c", TRAPS)])
    assert capfd.readouterr().err == ""
    assert {remark.function for remark in result.remarks} == set(names) - {"aliased", "jumps"}
    assert output_of("a.out") == "19 19 one 1 6"


@pytest.mark.parametrize("stage", ["EARLY", "LATE"])
def test_a_replaced_library_function_keeps_its_own_effects(folder, stage):
    source = """
    int calls;
    void *volatile kept;
    static _Alignas(16) char pool[4096];
    __attribute__((noinline)) void *malloc(unsigned long size) { calls++; return pool; }
    int main(void) { int before = calls; kept = malloc(8); return calls - before - 1; }
    """
    getattr(pipeline, stage).append(stand_in(proposing("main")))
    assert api.cc(["-O2", write(folder, "a.c", source)]).remarks
    assert output_of("a.out") == ""


@pytest.mark.parametrize("stage", ["EARLY", "LATE"])
def test_debug_information_is_not_doubled(folder, stage):
    getattr(pipeline, stage).append(stand_in(proposing()))
    ours, clangs = compile_to_ir(folder, TRAPS, "-O2", "-g", "-w"), c_to_ir(TRAPS, "-O2", "-g", "-w")
    for kind in ("DICompileUnit", "DISubprogram", "DILexicalBlock", "DICompositeType", "DIGlobalVariable"):
        assert ours.count(f"!{kind}(") == clangs.count(f"!{kind}(") > 0


@pytest.mark.skipif(not shutil.which("g++"), reason="needs the system's C++ library")
def test_cxx_functions_are_reoptimised(folder, capfd):
    source = """
    extern "C" int printf(const char *, ...);
    struct Shape { virtual int sides() { return 0; } virtual ~Shape() { printf("gone"); } };
    struct Square : Shape { Square(); int sides() override { throw 4; } };
    Square::Square() {}
    template <class T> __attribute__((noinline)) int count(T *t) {
        try { return t->sides(); } catch (int n) { return n; }
    }
    int main() { Square s; printf("%d", count<Shape>(&s)); }
    """
    pipeline.LATE.append(stand_in(proposing()))
    assert api.cc(["-O2", "-g", write(folder, "a.cpp", source)], cxx=True).remarks
    assert capfd.readouterr().err == ""
    assert output_of("a.out") == "4gone"


def call_directly(function):
    replace_uses(function, {function.arguments[0]: Symbol(types.PTR, "twice")})


@pytest.mark.parametrize("stage", ["EARLY", "LATE"])
def test_a_changed_function_meets_the_inliner_and_vectoriser_and_no_other_changes(folder, stage):
    source = """
    int twice(int x) { return 2 * x; }
    void apply(int (*f)(int), int *a, int n) { for (int i = 0; i < n; i++) a[i] = f(a[i]); }
    int sum(int *a, int n) { int s = 0; for (int i = 0; i < n; i++) s += a[i]; return s; }
    """
    getattr(pipeline, stage).append(stand_in(proposing("apply", edit=call_directly)))
    ir = compile_to_ir(folder, source, "-O3", "-fno-discard-value-names")
    assert "x i32>" in body(ir, "apply")
    assert "call" not in body(ir, "apply")
    assert body(ir, "sum") == body(c_to_ir(source, "-O3"), "sum")


@pytest.mark.parametrize("wanted", [True, False])
def test_early_passes_see_scalar_loops_and_only_when_they_ask(folder, wanted):
    def look(function, context):
        Path("seen").write_text(function.text)
        return ()

    pipeline.EARLY.append(stand_in(look, wanted=wanted))
    ir = compile_to_ir(folder, "void f(int *a, int n) { for (int i = 0; i < n; i++) a[i] *= 3; }", "-O3")
    assert "x i32>" in ir
    assert Path("seen").exists() == wanted
    assert not wanted or "x i32>" not in Path("seen").read_text()


@pytest.mark.parametrize("is_outdated", [False, True])
def test_an_early_change_meets_what_llvm_has_since_done_to_its_constants(folder, monkeypatch, is_outdated):
    source = """
    int printf(const char *, ...);
    #define KEPT __attribute__((noinline))
    KEPT const char *text(void) { return "mark"; }
    static const char mark[] = "mark";
    static const char *const names[] = {"zero", "one", "two"};
    KEPT const char *make(void) { return mark; }
    KEPT const char *name(const char *p, int i) { return p == mark ? names[i] : "lost"; }
    int main(int count, char **words) { printf("%s %s", text(), name(make(), count)); }
    """

    def splice(host, donor, names, early):
        assert {"mark", "names"} <= early.variables.keys() - host.variables.keys()
        if is_outdated:
            raise Unsupported("a global that is gone")
        try:
            real_splice(host, donor, names, early)
        except Unsupported as reason:
            raise AssertionError(reason) from None

    real_splice = runner.splice
    monkeypatch.setattr(runner, "splice", splice)
    pipeline.EARLY.append(stand_in(proposing("name")))
    (remark,) = api.cc(["-O2", write(folder, "a.c", source)]).remarks
    assert (remark.applied, "it needs a global that is gone" in remark.message) == (not is_outdated, is_outdated)
    assert output_of("a.out") == "mark one"


@pytest.mark.parametrize("lto", ["-flto", "-flto=thin"])
def test_changes_reach_link_time_optimisation(folder, lto):
    pipeline.EARLY.append(stand_in(proposing()))
    assert api.cc(["-O2", "-g", lto, write(folder, "a.c", HELLO)]).remarks
    assert output_of("a.out") == "hello\n"


def test_remarks_are_printed_at_source_lines_only_on_request(folder, capfd):
    pipeline.LATE.append(stand_in(proposing()))
    write(folder, "a.c", HELLO)
    api.cc(["-O2", "-c", "a.c"])
    assert capfd.readouterr().err == ""
    quiet = Path("a.o").read_bytes()
    api.cc(["-O2", "-c", "a.c", "-Rburnish"])
    assert capfd.readouterr().err == "a.c:2: remark: rewrote main\n"
    assert Path("a.o").read_bytes() == quiet
    assert api.cc(["-O2", "-c", "a.c", "-fno-burnish"]).remarks == []


def test_save_temps_keeps_the_ir_on_both_sides(folder):
    source = "int twice(int x) { return 2 * x; }\nint apply(int (*f)(int)) { return f(21); }"
    pipeline.LATE.append(stand_in(proposing("apply", edit=call_directly)))
    [remark] = api.cc(["-O2", "-save-temps", "-Rburnish", "-c", write(folder, "a.c", source)]).remarks
    assert remark.position.line == 2
    assert "call i32" in Path("a.before.ll").read_text()
    assert "ret i32 42" in Path("a.after.ll").read_text()


def test_back_end_warnings_keep_their_position_in_a_changed_file(folder, capfd):
    pipeline.LATE.append(stand_in(proposing()))
    write(folder, "a.c", '__attribute__((warning("no"))) void g(void);\nvoid f(void) { int unused; g(); }')
    assert api.cc(["-O2", "-Wall", "-c", "a.c"]).remarks
    assert capfd.readouterr().err == clang("-O2", "-Wall", "-c", "a.c").stderr


def test_an_exempt_function_is_hidden_from_passes_and_compiled_as_without_the_macro(folder):
    source = """#include <burnish.h>
    BURNISH_EXEMPT static int inlined(int x) { return x + 1; }
    BURNISH_EXEMPT int exempt(int x) { return inlined(x) * inlined(x + 5); }
    __attribute__((annotate("the user's"))) int plain(int x) { return x; }
    """
    write(folder, "a.c", source)
    pipeline.LATE.append(stand_in(proposing()))
    assert [remark.function for remark in api.cc(["-O2", "-c", "a.c"]).remarks] == ["plain"]
    assert clang("-O2", "-I", reoptimise.RUNTIME_FOLDER, "-c", "a.c", "-o", "clang.o").stderr == ""
    assert Path("a.o").read_bytes() == Path("clang.o").read_bytes()


def test_assembly_and_the_address_of_a_label_may_have_several_uses(folder):
    source = """#include <burnish.h>
    static void inner(void) { __asm__("nop"); }
    BURNISH_EXEMPT void outer(void) { inner(); __asm__("nop"); }
    int jump(int i) { static void *to[] = {&&one, &&two, &&one}; goto *to[i]; one: outer(); two: return i; }
    """
    result = api.cc(["-O2", "-c", write(folder, "a.c", source)])
    assert (result.status, list(result.faults)) == (0, [])
    assert clang("-O2", "-I", reoptimise.RUNTIME_FOLDER, "-c", folder / "a.c", "-o", "clang.o").stderr == ""
    assert Path("a.o").read_bytes() == Path("clang.o").read_bytes()


def raises(*_):
    raise KeyError("oops")


def crashes(*_):
    os.kill(os.getpid(), 9)


def use_before_definition(function):
    first = function.entry.instructions[0]
    builder = Builder.before(first)
    builder.binary("add", first, 1)


def spoils(module, options):
    use_before_definition(module.functions["main"].edit())
    return ()


@pytest.mark.parametrize(
    ("stage", "run", "cause"),
    [
        ("LATE", raises, "KeyError: 'oops'"),
        ("LATE", crashes, "signal 9"),
        ("LATE", proposing(edit=use_before_definition), "does not dominate"),
        ("FRONT_END", raises, "oops"),
        ("FINAL", spoils, "does not dominate"),
    ],
)
def test_an_internal_error_gives_a_warning_and_clangs_code(folder, capfd, stage, run, cause):
    getattr(pipeline, stage).append(stand_in(run))
    write(folder, "a.c", HELLO)
    result = api.cc(["-O2", "-Werror", "-c", "a.c"])
    assert (result.status, result.remarks) == (0, [])
    warning = capfd.readouterr().err
    assert warning.startswith("a.c: warning: Burnish failed")
    assert cause in warning
    clang("-O2", "-c", "a.c", "-o", "clang.o")
    assert Path("a.o").read_bytes() == Path("clang.o").read_bytes()


@pytest.mark.parametrize(("flag", "run"), [("-fharden=detect", spoils), ("-fburnish-profile-generate", crashes)])
def test_an_internal_error_fails_a_build_that_clangs_code_would_not_serve(folder, capfd, flag, run):
    pipeline.FINAL.append(stand_in(run))
    write(folder, "a.o", "stale")
    assert api.cc([flag, "-c", write(folder, "a.c", HELLO)]).status == 1
    assert "error: cannot harden or instrument" in capfd.readouterr().err
    assert not Path("a.o").exists()


@pytest.mark.parametrize("output", ["absent/a.o", "/dev/full"])
def test_an_unwritable_output_is_clangs_error_and_no_failure_of_a_pass(folder, capfd, output):
    pipeline.FINAL.append(stand_in(lambda module, options: ()))
    assert api.cc(["-fharden=detect", "-c", write(folder, "a.c", HELLO), "-o", output]).status == 1
    error = capfd.readouterr().err
    assert "cannot harden" not in error
    assert "No such file" in error or "No space" in error


def test_a_passs_complaint_about_the_users_input_is_an_error(folder, capfd):
    def complains(*_):
        raise InputError("the rules file is empty")

    pipeline.LATE.append(stand_in(complains))
    assert api.cc(["-O2", "-c", write(folder, "a.c", HELLO)]).status == 1
    assert capfd.readouterr().err == "burnish: error: the rules file is empty\n"


def test_a_stages_runtime_is_in_every_object_and_needs_no_link_flag(folder, monkeypatch):
    def count_entries(module, options):
        signature = types.FunctionType(types.VOID, (), False)
        for function in module.definitions():
            Builder.at_start(function.entry).call(module.declare("count", signature))
        return ()

    runtime = '#include <stdio.h>\n__attribute__((weak)) void count(void) { static int n; printf("%d", ++n); }'
    monkeypatch.setattr(reoptimise, "RUNTIME_FOLDER", write(folder, "runtime/count.c", runtime).parent)
    pipeline.FRONT_END.append(stand_in(count_entries, runtime="count.c"))
    write(folder, "a.c", "static int inlined(void) { return 0; } int part(void) { return inlined(); }")
    write(folder, "b.c", "int part(void); int main(void) { return part(); }")
    assert api.cc(["-O2", "-g", "-Dprintf=3", "-fharden=detect", "-flto", "-c", "a.c", "b.c"]).status == 0
    assert clang("a.o", "b.o").stderr == ""
    assert output_of("a.out") == "123"


def test_opt_runs_the_passes_that_are_named(folder):
    source = "int twice(int x) { return 2 * x; }\nint apply(int (*f)(int)) { return f(21); }"
    pipeline.LATE += [stand_in(proposing("apply", edit=call_directly), name="direct"), stand_in(raises, name="bad")]
    write(folder, "in.ll", c_to_ir(source, "-O2"))
    done = burnish("opt", "in.ll", "-o", "out.bc", "--passes", "direct", "--json")
    assert [record["function"] for record in done.records] == ["apply"]
    assert "ret i32 42" in api.optimise("out.bc", passes=[]).ir
    assert burnish("opt", write(folder, "in.c", source), "-o", "raw.ll", "--passes", "direct", "--raw").status == 0
    assert "call i32 @twice" in Path("raw.ll").read_text()
    misspelt = burnish("opt", "in.ll", "-o", "out.ll", "--passes", "dierct")
    assert (misspelt.status, "the passes are direct, bad" in misspelt.stderr) == (2, True)


def test_the_ir_and_the_time_after_each_pass_are_printed_on_request(folder, capfd):
    source = "int twice(int x) { return 2 * x; }\nint apply(int (*f)(int)) { return f(21); }"
    pipeline.LATE.append(stand_in(proposing("apply", edit=call_directly), name="direct"))
    write(folder, "a.c", source)
    assert api.cc(["-O2", "-c", "a.c", "-fburnish-print-after=all", "-fburnish-time-passes"]).status == 0
    _, own, reoptimised = capfd.readouterr().err.split("; *** IR Dump After ")
    assert own.startswith("direct on apply") and "call i32 @twice" in own
    assert reoptimised.startswith("reoptimise on apply") and "ret i32 42" in reoptimised
    assert re.search(r"a.c: CPU seconds by pass\n +[\d.]+  direct\n", reoptimised)
    done = burnish("opt", "a.c", "-o", "a.ll", "--print-after", "direct", "--time-passes")
    assert (done.stderr.count("IR Dump After"), done.stderr.count("CPU seconds")) == (1, 1)
    assert api.cc(["-O2", "-c", "a.c", "-fburnish-print-after=dierct"]).status == 1
    assert "there is no pass 'dierct'" in capfd.readouterr().err
