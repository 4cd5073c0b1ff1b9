"""The table of library functions, against the C library's headers and what LLVM knows of the same functions."""

import re

import pytest

from burnish.ir.builder import Builder
from burnish.ir.parser import parse_module
from burnish.ir.types import VOID, FunctionType
from burnish.ir.values import Poison
from burnish.semantics.effects import effects_of, may_change_rounding_mode, memory_permissions
from burnish.semantics.libcall_types import Address, Family, State, Termination
from burnish.semantics.libcalls import LIBRARY_FUNCTIONS, fits, library_function
from tests.support.compile import c_to_ir, clang, ir_to_module

HEADERS = """arpa/inet assert ctype dirent errno fcntl fenv getopt inttypes locale malloc math pthread sched semaphore
    setjmp signal stdio stdlib string strings sys/ioctl sys/mman sys/resource sys/socket sys/stat sys/time sys/wait time
    unistd wchar"""
PUBLIC = [name for name in LIBRARY_FUNCTIONS if not name.startswith(("__", "_Z")) and name != "sigsetjmp"]


def declarations(*flags):
    includes = "".join(f"#include <{name}.h>\n" for name in HEADERS.split())
    source = f"#define _GNU_SOURCE\n{includes} void *all[] = {{{', '.join(PUBLIC)}}};"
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
    ("call", "expected"),
    [("fesetround(1)", True), ("unknown()", True), ("qsort(p, 2, 1, order)", True)]
    + [("fegetround()", False), ('puts("a")', False), ("free(p)", False), ("strlen(p)", False)],
)
def test_which_calls_may_change_the_rounding_mode(call, expected):
    includes = "".join(f"#include <{name}.h>\n" for name in ("fenv", "stdio", "stdlib", "string"))
    source = f"{includes} void unknown(void); int order(const void *, const void *); void f(char *p) {{ {call}; }}"
    (instruction,) = parse_module(c_to_ir(source, "-w")).functions["f"].having(["call"])
    assert may_change_rounding_mode(instruction) is expected
