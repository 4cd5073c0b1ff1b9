"""The table of library functions, against the C library's headers and what LLVM knows of the same functions."""

import re
import subprocess

import pytest

from burnish.ir.builder import Builder
from burnish.ir.parser import parse_module
from burnish.ir.types import VOID, FunctionType
from burnish.ir.values import Poison
from burnish.semantics.effects import effects_of, memory_permissions
from burnish.semantics.libcall_types import Address, CType, Dereferenced, Family, PointerParameter, State, Termination
from burnish.semantics.libcalls import LIBRARY_FUNCTIONS, fits, library_function
from burnish.toolchain.clang import clang_command
from tests.support.compile import build, c_to_ir, clang, ir_to_module, run_program, write

HEADERS = """arpa/inet assert ctype dirent errno fcntl fenv getopt inttypes locale malloc math pthread sched semaphore
    setjmp signal stdio stdlib string strings sys/ioctl sys/mman sys/resource sys/socket sys/stat sys/time sys/wait time
    unistd wchar"""
PUBLIC = [name for name in LIBRARY_FUNCTIONS if not name.startswith(("__", "_Z")) and name != "sigsetjmp"]
PRELUDE = "#define _GNU_SOURCE\n" + "".join(f"#include <{name}.h>\n" for name in HEADERS.split())
NUMBERS = (CType.INT, CType.LONG, CType.FLOAT, CType.DOUBLE, CType.LONG_DOUBLE)
#: Null is undefined here by ISO C 7.1.4 or POSIX, but glibc tests for it, or the probe ends before it is used.
FORBIDDEN_BY_THE_STANDARD = """printf:0 fprintf:1 dprintf:1 sprintf:1 snprintf:2 asprintf:1 scanf:0 fscanf:1 sscanf:1
    asctime:0 asctime_r:0 gmtime_r:1 strftime:0 wcslen:0 strtoimax:0 strtoumax:0 popen:0 fread:0 fgets:2
    pthread_mutex_init:0"""
COMPUTES = State.ERRNO | State.FP_EXCEPTIONS


def declarations(*flags):
    source = f"{PRELUDE} void *all[] = {{{', '.join(PUBLIC)}}};"
    return parse_module(c_to_ir(source, "-w", *flags))


@pytest.fixture(scope="module")
def glibc():
    """With the attributes that LLVM infers from each function's name."""
    return declarations("-O1", "-fno-inline")


def call_of(function):
    caller = function.module.declare(f"calls.{function.name}", FunctionType(VOID, (), False))
    arguments = [Poison(argument.type) for argument in function.arguments]
    return Builder(caller.add_block()).call(function, *arguments)


def test_each_prototype_is_that_of_the_headers(glibc):
    functions = [each for each in glibc.functions.values() if each.name in LIBRARY_FUNCTIONS]
    assert len(functions) == len(PUBLIC)
    for function in functions:
        row = LIBRARY_FUNCTIONS[function.name]
        assert fits(row, call_of(function)) and row.is_variadic == function.variadic, function.name


def test_no_row_contradicts_llvm(glibc):
    for name in filter(glibc.functions.__contains__, PUBLIC):
        row, function = LIBRARY_FUNCTIONS[name], glibc.functions[name]
        never_returns = row.termination in (Termination.ABORTS, Termination.NEVER_RETURNS)
        assert never_returns == ("noreturn" in function.attributes), name
        if "allockind" in function.attributes:
            assert row.allocation or row.deallocation, name
        if "allocsize" in function.attributes:
            assert row.allocation.size == tuple(map(int, re.findall(r"\d", function.attributes["allocsize"]))), name
        if memory_permissions(function.attributes.get("memory"))["errnomem"] == "write":
            assert State.ERRNO in row.writes, name
        for index, pointer in row.pointers():
            attributes = function.arguments[index].attributes
            assert "writeonly" not in attributes or pointer.is_written, name
            assert "returned" not in attributes or row.result == Address(index, is_argument=True), name
            assert attributes.get("captures") != "none" or not pointer.is_captured or name in ("setbuf", "setvbuf"), (
                name
            )


def only_call(text):
    (call,) = ir_to_module(text).functions["f"].having(["call"])
    return call


def strlen_call(heading="declare i64 @strlen(ptr)", call="call i64 @strlen(ptr %s)", attributes=""):
    return only_call(f"{heading}\ndefine void @f(ptr %s) {attributes} {{\n{call}\nret void\n}}")


def test_the_library_function_is_found():
    assert library_function(strlen_call()).name == "strlen"


@pytest.mark.parametrize(
    "changes",
    [
        {"heading": "define i64 @strlen(ptr %s) {\nret i64 0\n}"},
        {"heading": "declare i64 @strlen(ptr) nobuiltin"},
        {"call": "call i64 @strlen(ptr %s) nobuiltin"},
        {"attributes": '"no-builtins"'},
        {"attributes": '"no-builtin-strlen"'},
        {"heading": "declare i32 @strlen(ptr)", "call": "call i32 @strlen(ptr %s)"},
        {"heading": "declare i64 @strlen(ptr, ...)", "call": "call i64 (ptr, ...) @strlen(ptr %s)"},
        {"heading": "declare fastcc i64 @strlen(ptr)", "call": "call fastcc i64 @strlen(ptr %s)"},
    ],
    ids=str,
)
def test_another_function_of_that_name_is_not(changes):
    call = strlen_call(**changes)
    assert library_function(call) is None
    assert effects_of(call).writes_unknown


def test_only_a_new_expression_calls_the_builtin_operator():
    source = "void *f() { delete[] new int[3]; return operator new(4); }"
    module = parse_module(clang("-S", "-emit-llvm", "-o", "-", "-x", "c++", "-", stdin=source))
    new, delete, direct = map(library_function, module.functions["_Z1fv"].having(["call"]))
    assert new.allocation.family is delete.deallocation.family is Family.NEW_ARRAY
    assert direct is None


@pytest.mark.parametrize(
    ("name", "expected"), [("fesetround", True), ("qsort", True), ("puts", False), ("free", False), ("sin", False)]
)
def test_which_functions_may_set_or_test_the_floating_point_environment(name, expected):
    assert LIBRARY_FUNCTIONS[name].accesses_fp_environment is expected


def native_call(row, null_at=None, number="1"):
    def argument(index, parameter):
        if not isinstance(parameter, PointerParameter):
            return number
        return "0" if index == null_at else "(void *)tmpfile()" if parameter.is_handle else "(void *)text"

    return f"({row.name})({', '.join(argument(*each) for each in enumerate(row.parameters))})"


def output_of(folder, statements):
    source = f"""{PRELUDE} _Alignas(16) char text[512] = "a";
        #define SURVIVES(name, call) \\
            if (!fork()) {{ signal(SIGSEGV, _exit); alarm(20); call; dprintf(1, "%s ", name); _exit(0); }} wait(0);
        int main(void) {{ chdir("{folder}"); {" ".join(statements)} }}"""
    run = run_program(build(folder, source, "-fno-builtin", "-pthread"))
    assert run.returncode == 0
    return run.stdout.split()


def test_null_for_a_dereferenced_pointer_is_forbidden_by_the_headers_or_crashes(tmp_path):
    rows = [LIBRARY_FUNCTIONS[name] for name in PUBLIC if CType.VA_LIST not in LIBRARY_FUNCTIONS[name].parameters]
    claims = [(row, at) for row in rows for at, each in row.pointers() if each.dereferenced is not Dereferenced.NOTHING]
    probes = "".join(f"{native_call(row, at)};\n" for row, at in claims)
    first = PRELUDE.count("\n") + 2
    source = write(tmp_path, "probes.c", f"{PRELUDE} char text[1]; void f(void) {{\n{probes}}}")
    command = [*clang_command(), "-fsyntax-only", "-fno-builtin", source]
    warnings = subprocess.run(command, capture_output=True, text=True).stderr
    forbidden = {int(line) - first for line in re.findall(r"probes.c:(\d+):.*-Wnonnull", warnings)}
    rest = [claim for index, claim in enumerate(claims) if index not in forbidden]
    survivors = output_of(tmp_path, (f'SURVIVES("{row.name}:{at}", {native_call(row, at)})' for row, at in rest))
    assert len(rest) > 50 and set(survivors) <= set(FORBIDDEN_BY_THE_STANDARD.split())


def test_a_function_of_numbers_sets_errno_only_if_its_row_says_so(tmp_path):
    def is_of_numbers(row):
        return row.parameters and all(each in NUMBERS for each in row.parameters) and "div" not in row.name

    rows = [row for row in map(LIBRARY_FUNCTIONS.get, PUBLIC) if is_of_numbers(row) and row.writes in COMPUTES]
    edges = ["0", "-1", "2", "1e-320", "1e30", "-INFINITY", "NAN"]
    calls = ((row, edge) for row in rows for edge in (edges[:3] if CType.INT in row.parameters else edges))
    checks = (f'errno = 0; {native_call(row, number=edge)}; if (errno) puts("{row.name}");' for row, edge in calls)
    setters = set(output_of(tmp_path, checks))
    assert {"sqrt", "logf", "expl"} <= setters
    assert [name for name in setters if State.ERRNO not in LIBRARY_FUNCTIONS[name].writes] == []


def test_a_fortified_function_may_be_given_too_small_a_target():
    rows = [row for name, row in LIBRARY_FUNCTIONS.items() if name.endswith("_chk") and not row.runs_other_code]
    targets = [each for row in rows for _, each in row.pointers() if each.is_written and not each.is_handle]
    assert {each.dereferenced for each in targets} == {Dereferenced.NOTHING}


def test_what_a_call_may_see_and_change_beyond_its_arguments():
    assert all(State.SYSTEM in LIBRARY_FUNCTIONS[name].writes for name in ("time", "clock", "clock_gettime"))
    assert all(State.CAPTURED in LIBRARY_FUNCTIONS[name].writes for name in ("fflush", "fprintf", "fclose", "random"))
    assert State.PROGRAM in LIBRARY_FUNCTIONS["abort"].reads
