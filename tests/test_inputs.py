import codecs
import json
from pathlib import Path

import pytest

from burnish import inputs
from burnish.errors import InputError, Position
from burnish.inputs import MEMORY, OPTIMISED, SSA, SSA_KEEPING_IR, Sources, Unit
from burnish.ir.debuginfo import function_position
from tests.support.compile import c_to_ir, clang, write

SUM = """/* a comment */
int sum(int *items, int count) {
    int total = 0;
    for (int i = 0; i < count; i++) {
        int item = items[i];
        if (!item) break;
        total += item;
    }
    return total;
}
"""
IDENTITY = "; a comment\ndefine i32 @f(i32 %x) {\n  ret i32 %x\n}\n"


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(name, content, form=SSA, *cflags):
    return inputs.read_text(Unit(write(Path(), name, content), cflags), form)


def rejection(sources):
    with pytest.raises(InputError) as raised:
        inputs.load(sources, SSA)
    return raised.value


def defined(module):
    return {function.name: function for function in module.definitions()}


def test_ssa_is_unoptimised_with_source_names_whatever_level_the_user_gives():
    text = read("sum.c", SUM, SSA, "-O3", "-g0")
    assert "%total.0 = phi" in text and "#dbg_value" in text and "!tbaa" in text
    assert not any(word in text for word in ("alloca", "optnone", "switch"))


def test_the_memory_form_keeps_variables_and_their_lifetimes():
    text = read("sum.c", SUM, MEMORY)
    assert "%total = alloca i32" in text and "llvm.lifetime.end" in text and "#dbg_declare" in text


def test_the_optimised_form_has_positions():
    text = read("sum.c", SUM, OPTIMISED)
    assert "DILocation(line: 5" in text and "= alloca" not in text and "nofree" in text


def test_library_calls_stay_calls():
    text = read("a.c", "#include <stdlib.h>\n#include <ctype.h>\nint f(char *s) { return atoi(s) + tolower(*s); }")
    assert "call i32 @atoi" in text and "call i32 @tolower" in text and "available_externally" not in text


def test_ir_is_promoted_only_on_request():
    text = c_to_ir(SUM, "-O0")
    assert "alloca" not in read("sum.ll", text, SSA)
    assert all("alloca" in read("sum.ll", text, form) for form in (SSA_KEEPING_IR, MEMORY, OPTIMISED))


def test_bitcode_reads_as_its_text_does():
    write(Path(), "sum.c", SUM)
    clang("-O1", "-emit-llvm", "-c", "sum.c")
    clang("-O1", "-emit-llvm", "-S", "sum.c")
    from_bitcode, from_text = inputs.load(Sources([Path("sum.bc"), Path("sum.ll")]), SSA)
    assert str(from_bitcode.module) == str(from_text.module)


def test_a_target_in_the_flags_brings_its_headers():
    text = read("a.c", "#include <stdio.h>\nlong f(void) { return EOF; }", SSA, "--target=arm-linux-musleabi")
    assert "ret i32 -1" in text


@pytest.mark.parametrize(("name", "clean"), [("a.c", SUM), ("a.ll", IDENTITY)])
@pytest.mark.parametrize(
    "save",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: codecs.BOM_UTF8 + data,
        lambda data: data.replace(b"a comment", b"caf\xe9"),
    ],
    ids=["crlf", "bom", "latin-1"],
)
def test_files_as_users_save_them_read_as_clean_ones(name, clean, save):
    def without_checksum(text):
        return [line for line in text.splitlines() if "checksum" not in line]

    assert without_checksum(read(name, save(clean.encode()))) == without_checksum(read(name, clean))


@pytest.mark.parametrize("name", ["src/my сумма.c", "-dash.c", "caf\udce9.c"])
def test_a_position_names_the_users_file(name):
    module = inputs.load_file(write(Path(), name, SUM), SSA)
    position = function_position(defined(module)["sum"])
    assert (Path(position.file), position.line) == (Path(name), 2)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.c", "int f(void) {\n  return x;\n}", "a.c:2:10: error: use of undeclared identifier 'x'"),
        ("a.c", SUM[:60], "a.c:3:"),
        ("a.c", '#include "gone.h"', "a.c:1:10: error: 'gone.h' file not found"),
        ("a.c", b"\x7fELF\0\0", "a.c: error: this is not C source"),
        ("a.c", " \r\n", "a.c: error: the file is empty"),
        ("a.ll", "", "a.ll: error: the file is empty"),
        ("a.ll", IDENTITY[:-3], "a.ll:3:"),
        ("a.ll", SUM, "a.ll:2:1: error: expected top-level entity"),
        ("a.ll", "@g = external global " + "{" * 200 + "}" * 200, "a.ll: error: a type or constant nests deeper"),
        ("A.BC", IDENTITY, "A.BC: error: this is not LLVM bitcode"),
        ("a.C", SUM, "a.C: error: to compilers a capital .C means C++"),
        ("a.py", "pass", "a.py: error: expected C (.c), LLVM IR (.ll) or bitcode (.bc)"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(name, content, message):
    assert str(rejection(Sources([write(Path(), name, content)]))).startswith(message)


def test_named_types_count_towards_the_nesting():
    types = "".join(f"%t{depth + 1} = type {{ %t{depth} }}\n" for depth in range(inputs.MAX_NESTING))
    text = f"%t0 = type {{ i8 }}\n{types}@g = external global %t{inputs.MAX_NESTING}"
    assert "nests deeper" in rejection(Sources([write(Path(), "a.ll", text)])).cause


def test_nesting_up_to_the_limit_and_brackets_in_strings_are_read():
    depth = inputs.MAX_NESTING
    deep = "{" * depth + "i8" + "}" * depth
    text = f'@s = constant [300 x i8] c"{"(" * 300}"\ndefine {deep} @f() {{ ret {deep} zeroinitializer }}'
    module = inputs.load_file(write(Path(), "a.ll", text), SSA)
    assert len(defined(module)["f"].blocks) == 1


def test_missing_files_folders_and_bad_flags_are_refused():
    good = write(Path(), "good.c", SUM)
    assert rejection(Sources()).cause == "no input files"
    assert str(rejection(Sources([good, Path("gone.c")]))) == "gone.c: error: cannot read: No such file or directory"
    assert "is a folder" in rejection(Sources([Path()])).cause
    assert "-fnonsense" in rejection(Sources([good], ["-fnonsense"])).cause
    assert "gives no IR" in rejection(Sources([good], ["-E"])).cause


def test_linking_resolves_calls_and_keeps_static_functions_apart():
    first = write(Path(), "a.c", "static int k(void) { return 1; } int b(void); int main(void) { return k() + b(); }")
    second = write(Path(), "b.c", "static int k(void) { return 2; } int b(void) { return k(); }")
    functions = defined(inputs.load_linked(Sources([first, second, first]), SSA))
    assert sorted(function_position(function).file for function in functions.values()) == ["a.c", "a.c", "b.c", "b.c"]


@pytest.fixture
def project(tmp_path):
    write(tmp_path, "include/limit.h", "static int limit(void) { return LIMIT; }")
    write(tmp_path, "src/a.c", '#include "limit.h"\nint a(void) { return limit(); }')
    write(tmp_path, "src/b c.c", "const char *b(void) { return NAME; }")
    write(tmp_path, "src/empty.c", "")
    build = str(tmp_path / "build")
    gcc = "ccache gcc -I../include -DLIMIT=7 -Werror -fconserve-stack -MD -MF a.d --coverage -o a.o -c ../src/a.c"
    entries = [
        {"directory": build, "file": "../src/a.c", "command": gcc},
        {"directory": build, "file": "../src/b c.c", "arguments": ["cc", '-DNAME="b c"', "-c", "../src/b c.c"]},
        {"directory": build, "file": "../src/empty.c", "command": "cc ../src/empty.c"},
        {"directory": build, "file": "../src/start.S", "command": "cc -c ../src/start.S"},
    ]
    return write(tmp_path, "build/compile_commands.json", codecs.BOM_UTF8 + json.dumps(entries).encode())


def test_a_database_gives_each_file_its_flags_and_folder_and_nothing_is_written(project, tmp_path):
    before = set(tmp_path.rglob("*"))
    a, b, _empty = inputs.load(Sources(database=project.parent), SSA)
    assert "ret i32 7" in str(a.module) and 'c"b c\\00"' in str(b.module)
    assert Path(function_position(defined(a.module)["limit"]).file).samefile("include/limit.h")
    assert Path(function_position(defined(a.module)["a"]).file).samefile("src/a.c")
    assert set(tmp_path.rglob("*")) == before


def test_named_files_choose_from_the_database_and_cflags_come_last(project):
    [a] = inputs.load(Sources([Path("src/a.c")], ["-DLIMIT=8"], project), SSA)
    assert "ret i32 8" in str(a.module)
    assert "does not list it" in rejection(Sources([write(Path(), "other.c", SUM)], database=project)).cause


@pytest.mark.parametrize("flag", ["--target=i686-linux-gnu", "--target=thumbv7em-none-eabi", "--target=wasm32-wasi"])
def test_other_targets_are_promoted_in_silence_and_keep_their_cpu(flag, capfd):
    text = read("a.c", "#include <stdio.h>\nint f(int n) { int a = n; return a + sizeof(long); }", SSA, flag)
    assert "add i32 %n, 4" in text and '"target-cpu"="' in text
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("width", ["-m32", "-mx32"])
def test_narrow_x86_needs_no_headers_of_the_machine(width):
    source = "#include <stdio.h>\n#include <stdint.h>\nint f(void) { return sizeof(intptr_t) + sizeof(int64_t); }"
    assert "ret i32 12" in read("a.c", source, SSA, "--target=x86_64-linux-gnu", width)


def test_the_users_level_brings_its_macros_and_runs_no_pass():
    source = "int f(int x) {\n#ifdef __OPTIMIZE__\nreturn x + 0;\n#endif\nreturn x - 0; }"
    form = inputs.Form(promote_c=True, users_level=True)
    assert "add nsw i32 %x, 0" in read("a.c", source, form, "-O2")
    assert "sub nsw i32 %x, 0" in read("a.c", source, form)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('[\n{"file": ', "not valid JSON"),
        ("{}", "expected a list"),
        ("[]", "lists no C file"),
        ('[{"file": "a.c"}]', "entry 1 needs"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=["truncated", "object", "empty", "incomplete", "deep"],
)
def test_a_bad_database_is_refused(content, cause):
    error = rejection(Sources(database=write(Path(), "db.json", content)))
    assert cause in error.cause
    assert error.position in (Position("db.json"), Position("db.json", 2, 10))
