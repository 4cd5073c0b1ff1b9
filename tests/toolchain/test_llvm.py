import ctypes

import pytest

from burnish.errors import InputError, Position
from burnish.toolchain import llvm
from burnish.toolchain.jit import Jit
from tests.support.compile import c_to_ir

DOUBLE = "define i32 @double(i32 %x) {\n  %y = add i32 %x, %x\n  ret i32 %y\n}\n"
CALLER = """
declare i32 @double(i32)
define i32 @quadruple(i32 %x) {
  %a = call i32 @double(i32 %x)
  %b = call i32 @double(i32 %a)
  ret i32 %b
}
"""


def rejection(content):
    with pytest.raises(InputError) as raised:
        llvm.canonicalise(content, "a.ll")
    return raised.value


def test_old_ir_is_upgraded_and_canonical_text_is_a_fixed_point():
    text = llvm.canonicalise("%S = type {i32}\ndefine i32 @f(%S* %p){ %q = getelementptr %S, %S* %p, i64 1 ret i32 0}")
    assert "  %q = getelementptr %S, ptr %p, i64 1\n" in text
    assert llvm.canonicalise(text) == text


def test_a_syntax_error_has_its_line_and_column():
    error = rejection(DOUBLE.replace("%x, %x", "%x, %z"))
    assert str(error) == "a.ll:2:20: error: use of undefined value '%z'"


def test_invalid_ir_is_placed_even_when_it_has_debug_information():
    flags = '!llvm.module.flags = !{!0}\n!0 = !{i32 2, !"Debug Info Version", i32 3}\n'
    error = rejection(DOUBLE.replace("%x, %x", "%x, %y") + flags)
    assert error.position == Position("a.ll", 2, 3)
    assert "Only PHI nodes may reference their own value" in error.cause


@pytest.mark.parametrize("version", ["", '!llvm.module.flags = !{!1}\n!1 = !{i32 2, !"Debug Info Version", i32 3}'])
def test_invalid_debug_information_is_dropped_as_opt_drops_it(version, capfd):
    text = DOUBLE.replace(") {", ") !dbg !0 {") + '!0 = distinct !DISubprogram(name: "double")\n' + version
    assert DOUBLE in llvm.canonicalise(text)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("nodes", "field"),
    [
        ("!0 = distinct !DILexicalBlock(scope: !0)", "scope"),
        ("!0 = distinct !DILocation(scope: !1, inlinedAt: !0)\n!1 = distinct !DISubprogram()", "inlinedAt"),
        (
            "!0 = !DIDerivedType(tag: DW_TAG_typedef, baseType: !1)\n"
            "!1 = !DIDerivedType(tag: DW_TAG_const_type, baseType: !0)",
            "baseType",
        ),
    ],
)
def test_debug_information_on_which_llvm_would_hang_is_refused(nodes, field):
    with pytest.raises(InputError, match=f"the '{field}' of a DI\\w+ leads back to itself"):
        llvm.canonicalise(f"!named = !{{!0}}\n{nodes}")


def test_a_type_may_point_to_itself():
    pointer = "!DIDerivedType(tag: DW_TAG_pointer_type, baseType: !0, size: 64)"
    assert pointer in llvm.canonicalise(f"!named = !{{!0}}\n!0 = {pointer}")


def test_bytes_in_strings_are_kept_whatever_their_encoding():
    text = llvm.canonicalise(b'; caf\xe9\n@s = constant [3 x i8] c"\xe9\xc3\xa9"\n')
    assert 'c"\\E9\\C3\\A9"' in text


def test_text_after_a_nul_byte_is_not_silently_dropped():
    assert "NUL" in rejection(DOUBLE + "\0" + CALLER).cause


def test_damaged_bitcode_never_harms_the_caller():
    bitcode = llvm.parse(DOUBLE).as_bitcode()
    assert "%y = add i32 %x, %x" in llvm.canonicalise(bitcode)
    for cut in range(4, len(bitcode) - 200, 120):
        assert rejection(bitcode[:cut]).position == Position("a.ll")
        assert rejection(bitcode[:cut] + b"\xff" * (len(bitcode) - cut)).position == Position("a.ll")


def test_nesting_that_overflows_llvms_stack_is_an_input_error():
    assert "LLVM cannot read" in rejection("@g = external global " + "{" * 1_000_000).cause


def test_linked_code_runs_in_the_jit():
    quadruple = Jit(llvm.link([CALLER, DOUBLE])).function("quadruple", ctypes.c_int32, ctypes.c_int32)
    assert quadruple(-5) == -20


def test_the_jit_gives_variables_and_names_a_missing_symbol():
    jit = Jit("@answer = global i32 42")
    assert ctypes.c_int32.from_address(jit.address("answer")).value == 42
    with pytest.raises(llvm.LlvmError, match="no symbol 'question'"):
        jit.address("question")


def test_two_definitions_do_not_link():
    with pytest.raises(InputError, match=r"'double'.*multiply defined"):
        llvm.link([DOUBLE, DOUBLE])


def test_promotion_ignores_optnone_and_does_not_fold():
    text = llvm.promote_to_ssa(c_to_ir("int f(int x) { int zero = 0; return x + zero; }", "-O0"))
    assert "alloca" not in text
    assert "add nsw i32 %x, 0" in text


def test_the_pipeline_vectorises():
    source = "int sum(int *a, int n) { int s = 0; for (int i = 0; i < n; i++) s += a[i]; return s; }"
    assert "<4 x i32>" in llvm.optimise(c_to_ir(source, "-O3", "-Xclang", "-disable-llvm-passes"))


def test_assembly_follows_the_triple_and_the_cpu():
    count = "define i32 @f(i32 %x) { %n = call i32 @llvm.ctpop.i32(i32 %x) ret i32 %n }"
    assert "w0, w0" in llvm.emit_assembly(DOUBLE, triple="aarch64-linux-gnu")
    assert "popcnt" in llvm.emit_assembly(count, triple="x86_64-linux-gnu", cpu="x86-64-v3")
    assert "popcnt" not in llvm.emit_assembly(count, triple="x86_64-linux-gnu", cpu="x86-64")


def test_a_fatal_error_in_llvm_is_an_exception():
    with pytest.raises(llvm.LlvmError, match="no-such-cpu"):
        llvm.emit_assembly(DOUBLE, triple="x86_64-linux-gnu", cpu="no-such-cpu")
