"""`verify -p` reads the branches that the build's compiler does."""

import json
import os
import shutil

import pytest

from burnish.toolchain import gcc_macros, predefined_macros
from burnish.toolchain.build_compiler import BuildCompiler
from tests.support.cli import burnish
from tests.support.compile import write

LIBRARY = "#define _GNU_SOURCE\n#include <math.h>\n#include <stdio.h>\n#include <stdlib.h>\n"
BRANCHES = "int f(void) {{\n#if {}\nreturn 1;\n#else\nreturn {};\n#endif\n}}\n"


def status(folder, compiler, old, new):
    files = [write(folder, "old.c", old), write(folder, "new.c", new)]
    entries = [
        {"directory": str(folder), "file": str(f), "arguments": [*compiler.split(), "-O2", "-c", str(f)]} for f in files
    ]
    return burnish("verify", "-p", write(folder, "compile_commands.json", json.dumps(entries)), *files).status


@pytest.mark.parametrize(
    ("compiler", "condition", "expected"),
    [
        ("gcc-12", "defined __clang__", True),
        ("gcc-12", "__GNUC__ >= 9", False),
        ("gcc-8", "__GNUC__ >= 9", True),
        ("/absent/gcc", "__GNUC__ != 7", True),
        ("gcc", "__has_attribute(noipa) && __has_builtin(abs) > __has_builtin(__builtin_bitreverse8)", False),
        ("/absent/gcc-12", "__has_builtin(__builtin_bitreverse8)", True),
        ("gcc", "__has_include(<stdfix.h>) && !__has_include(<builtins.h>)", 2),
        ("/absent/gcc-12", "!__has_include(<stdfix.h>)", 2),
        ("/absent/cc", "!defined __clang__", True),
        ("clang", "defined __clang__", False),
        ("gcc-12 -fsanitize=address,undefined", "!defined __SANITIZE_ADDRESS__", True),
        (
            "clang -fsanitize=thread,leak -fno-sanitize=leak",
            "__has_feature(thread_sanitizer) > __has_feature(leak_sanitizer)",
            False,
        ),
        ("/absent/clang -fsanitize=shift", "!__has_feature(undefined_behavior_sanitizer)", True),
        ("/absent/clang -fprofile-generate", "!defined __LLVM_INSTR_PROFILE_GENERATE", True),
        ("/absent/gcc-12", "!defined __SUPPORT_SNAN__ || !__FP_FAST_FMA", True),
        ("gcc -fno-vectorize", "!defined __GCC_IEC_559", True),
        ("/absent/gcc-15", "__STDC_VERSION__ < 202311", True),
        ("/absent/gcc-12", "__STDC_VERSION__ < 202311 /* __GCC_IEC_559 */", False),
        ("/absent/gcc-12", "__GCC_IEC_559 < 2", 2),
        ("/absent/arm-none-eabi-gcc-12", "__ARM_ARCH < 7", 2),
        ("/absent/clang", "__clang_major__ != 14", True),
        ("gcc-12", "defined __is_identifier || !defined __has_cpp_attribute", True),
        ("cd sub && gcc", "1", 2),
        ("env -C sub gcc", "1", 2),
        ("gcc $CFLAGS", "1", 2),
        ("gcc --machine=32", "1", 2),
        ("gcc -posix", "1", 2),
        ("gcc -DA && echo -UA", "1", 2),
        ("gcc -DA; -DB # -UA", "1", 2),
        ("gcc -fwrapv>log", "1", 2),
        ("clang -Xclang -include -Xclang stddef.h -Xclang -DA -Wp,-UA", "!defined A", True),
        ("clang -fmodules", "1", 2),
        ("libtool gcc -u -S -Xlinker -wrapper -Wc,-DA -aux-info -UA -specs absent", "!defined A", True),
        ("ARM-NONE-EABI-GCC.EXE", "!defined __arm__", True),
        ("clang -Wp,-DA,-fpass-plugin=absent.so", "1", 2),
        ("zig cc", "!defined __clang__", True),
        ("burnish-cc -fharden=detect", "!defined __BURNISH_HARDEN__", True),
    ],
)
def test_a_difference_counts_if_the_compiler_may_see_it(tmp_path, monkeypatch, compiler, condition, expected):
    """True is the status of a difference, and 2 that of a refusal."""
    monkeypatch.setattr(gcc_macros, "ANY_GCC", gcc_macros.ANY_GCC[::3])
    assert status(tmp_path, compiler, BRANCHES.format(condition, 2), BRANCHES.format(condition, 3)) == expected


PASTE = "#define CAT(a, b) a##b\n"


@pytest.mark.parametrize(
    ("compiler", "start", "value", "expected"),
    [
        ("gcc", PASTE, "CAT(__GN, UC__) > 4", 0),
        ("/absent/gcc-12", f"{PASTE}#if CAT(__cl, ang__)\n#define N 1\n#else\n#define N 0\n#endif\n", "N", 1),
        ("/absent/gcc-12", f"{PASTE}#if CAT(__FP_, FAST_FMA)\n#endif\n", "1", 2),
        ("/absent/gcc-12", "#include <stdlib.h>\n", "__HAVE_FLOATN_NOT_TYPEDEF == 0", 2),
        ("gcc", "  #define N 1\n  #if 0\n" + 9 * "\n" + "  #endif\n", "N", 0),
        ("gcc", f"{PASTE}#include <stdlib.h>\n", "CAT(__HAVE_FLOATN, _NOT_TYPEDEF) == 0", 2),
        ("gcc", f"{PASTE}#include <stdlib.h>\nextern int __HAVE_FLOATN, _NOT_TYPEDEF;\n", "CAT(0, 1)", 0),
        ("gcc", f"{PASTE}#include <stdio.h>\nextern int __fortified, _attr_access, __has, _builtin;", "CAT(0, 1)", 0),
        ("gcc", PASTE, "CAT(__has, _builtin)(__builtin_bitreverse8)", 2),
        ("gcc", "#include <stdint.h>\n", "WCHAR_MAX > 0", 0),
        ("gcc --std=iso9899:1999", "", "__STDC_VERSION__ == 199901", 0),
        ("/absent/clang", "", "__clang_major__ < 20", 1),
        ("gcc", "", "__has_builtin(__builtin_bitreverse8)", 2),
        ("gcc", "#include <float.h>\n#include <stdio.h>\n", "DBL_MAX > BUFSIZ && NULL == 0", 0),
        ("/absent/i686-linux-gnu-gcc-12", "#include <stddef.h>\n", "sizeof(max_align_t) == 48", 0),
        ("gcc", "struct s { _Atomic struct { char c[3]; } a; };\n", "sizeof(struct s) == 4", 3),
        ("gcc", "enum { A = 1, B = 0x80000000 };\n", "A - 2 > 0", 3),
        ("gcc", "enum { A = 1, B = 0x80000000, C = 2 };\n", "((A | C) & A) == 1 && B > 0", 0),
        ("gcc", "enum { A = 1, B = 0x80000000 };\nenum { C = (long)(A | -2) > 0 };\n", "C", 3),
        ("gcc", "enum { A = 1, B = 0x80000000 };\ntypedef char t[A - 2 > 0 ? 1 : 2];\n", "sizeof(t)", 3),
        ("gcc", "enum { A = 1, B = 0x80000000 };\ntypedef char t[A];\n", "sizeof(t)", 0),
        ("gcc", "enum { A = 1, B = 0x80000000 };\n", "({ A; }) - 2 > 0", 3),
        ("gcc", "enum { A = -1, B = 0x80000000 };\n", "!(A == 0xffffffff)", 3),
        ("gcc -fpack-struct", "struct s { _Alignas(8) char c; };\n", "sizeof(struct s)", 3),
        ("gcc -fpack-struct", "#include <stddef.h>\nstruct s { int i; };\n", "_Alignof(struct s)", 0),
        ("gcc", "enum { A = __alignof__(void(void)) };\n", "A == 4", 3),
        ("gcc", "", "__alignof__(void(void)) == 4", 3),
        ("gcc -malign-double", "", "_Alignof(long double) == 8", 2),
        ("gcc", "#include <stdatomic.h>\n", "sizeof(atomic_ulong) == sizeof(long)", 0),
        ("/absent/arm-none-eabi-gcc-12", "#include <stdint.h>\n", "_Generic((int32_t)0, long: 0, default: 1)", 3),
        ("/absent/arm-none-eabi-gcc-12", "#include <stdio.h>\n", "BUFSIZ == 1024", 2),
        ("/absent/arm-none-eabi-gcc-12", "#include <time.h>\n", "sizeof(struct tm) == 44", 2),
        ("/absent/arm-none-eabi-gcc-12", "#include <stdint.h>\n#include <stdio.h>\n", "(uint8_t)EOF == UINT8_MAX", 0),
        ("/absent/aarch64-linux-gnu-gcc-12", "#include <errno.h>\n", "EINVAL == 22", 0),
        ("/absent/aarch64-linux-gnu-gcc-12", "#include <errno.h>\n", "!__GLIBC_PREREQ(2, 34)", 2),
    ],
)
def test_a_value_is_the_builds_own_or_the_file_is_refused(tmp_path, compiler, start, value, expected):
    assert (
        status(tmp_path, compiler, f"{start}int f(void) {{ return {value}; }}", "int f(void) { return 1; }") == expected
    )


@pytest.mark.parametrize("compiler", ["gcc", "/absent/gcc-12"])
def test_an_installed_librarys_header_is_read_as_gcc_reads_it(tmp_path, compiler):
    folder = tmp_path / "root/usr/include"
    folder.mkdir(parents=True)
    # Windows has a header of that name.
    write(folder, "outer.h", "#include <sql.h>\n")
    write(folder, "sql.h", "#ifdef __clang__\nenum { N = 2 };\n#else\nenum { N = 1 };\n#endif\n")
    old, new = "#include <outer.h>\nint f(void) { return N; }", "int f(void) { return 1; }"
    assert status(tmp_path, f"{compiler} --sysroot=root", old, new) == 0


def own_gcc(folder, options, name="gcc-99"):
    """The machine's GCC under another name and with other defaults. It logs its arguments."""
    script = f'#!/bin/sh\necho "$@" >> {folder}/log\nexec gcc {options} "$@"\n'
    write(folder, name, script).chmod(0o755)
    return folder / name


def test_a_compiler_on_the_path_is_asked_for_its_macros(tmp_path, monkeypatch):
    compiler = own_gcc(tmp_path, "-D__FP_FAST_FMA=1")
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    old, new = (
        "#include <math.h>\n" + BRANCHES.format("FP_FAST_FMA && __has_include(<math.h>)", value) for value in (2, 3)
    )
    assert status(tmp_path, f"{compiler} -fplugin=absent -Babsent -specs=absent -fpch-preprocess", old, new) == 0
    log = (tmp_path / "log").read_text()
    assert "old.c" in log and "absent" not in log and "pch" not in log


@pytest.mark.parametrize("name", ["elsewhere/gcc-99", "clang-format", "gcc-config", "update-gcc"])
def test_no_other_program_is_run(tmp_path, monkeypatch, name):
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    (tmp_path / "elsewhere").mkdir()
    assert BuildCompiler(str(own_gcc(tmp_path, "", name)), []).installed(tmp_path) is None


@pytest.mark.skipif(not shutil.which("clang-14"), reason="needs an older clang")
def test_an_older_clang_gives_its_own_answers(tmp_path):
    old, new = (BRANCHES.format("__has_builtin(__builtin_elementwise_sqrt)", value) for value in (2, 3))
    assert status(tmp_path, "clang-14", old, new) == 1


def test_an_old_gccs_macro_for_its_own_operator_is_not_taken():
    listing = "echo '#define A 1'; echo '#define __has_include(x) __has_include__(x)'"
    assert predefined_macros.predefined(["sh", "-c", listing]) == {"A": "=1"}


def test_a_compiler_that_hangs_has_no_macros(monkeypatch):
    monkeypatch.setattr(predefined_macros, "_LONGEST_WAIT_SECONDS", 0.05)
    assert predefined_macros.predefined(["sh", "-c", "echo '#define A 1'; exec sleep 30"]) is None


@pytest.mark.parametrize(
    ("options", "start"),
    [
        ("-idirafter sub", "#include <n.h>"),
        ("", '#include "quiet.h"'),
        ("-ffreestanding", "#include <stdint.h>\n#define N sizeof(int_fast16_t)"),
    ],
)
def test_system_headers_mean_what_they_do_to_gcc(tmp_path, options, start):
    (tmp_path / "cc").symlink_to(own_gcc(tmp_path, ""))
    (tmp_path / "sub").mkdir()
    write(tmp_path, "sub/n.h", "#ifdef __clang__\n#define N 2\n#else\n#define N 8\n#endif\n")
    write(tmp_path, "quiet.h", '#pragma GCC system_header\n#include "sub/n.h"\n')
    old, new = (f"{start}\nint f(void) {{ return {value}; }}\n" for value in ("N", 8))
    assert status(tmp_path, f"{tmp_path}/cc {options}", old, new) == 0


def test_a_compiler_with_other_types_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    assert status(tmp_path, str(own_gcc(tmp_path, "-fshort-wchar")), "int x;", "int x;") == 2


@pytest.mark.parametrize(("value", "differs"), [(4, True), (8, False)])
def test_a_header_may_choose_a_macro_by_the_compiler(tmp_path, value, differs):
    write(tmp_path, "größe.h", "#ifdef __clang__\n#define N 4\n#else\n#define N 8\n#endif\n")
    text = LIBRARY + '#include "größe.h"\nint f(void) {{ return {}; }}\n'
    assert status(tmp_path, "gcc-12", text.format("N"), text.format(value)) == differs


def test_the_branches_may_differ_only_by_spaces_in_a_string(tmp_path):
    text = '#ifdef __clang__\n#define S "a b"\n#else\n#define S "{}"\n#endif\nint f(void) {{ return sizeof S; }}\n'
    assert status(tmp_path, "gcc-12", text.format("a b"), text.format("a  b")) == 1
