"""Rewrites of intrinsics and of library calls: each is proved, and its broken twin is not."""

import pytest

from tests.support.compile import ir_to_module
from tests.verify.judging import ir_is_proved, is_proved, judged, twin

V, M, W = "<4 x i32>", "<4 x i1>", "<8 x i16>"
ON = "<i1 true, i1 false, i1 true, i1 false>"
DECLARATIONS = """
    @abc = constant [4 x i8] c"abc\\00"
    @aba = constant [4 x i8] c"aba\\00"
    @line = constant [5 x i8] c"abc\\0A\\00"
    @format = constant [4 x i8] c"%s\\0A\\00"
    @letter = constant [3 x i8] c"%c\\00"
    @number = constant [6 x i8] c"-0x1f\\00"
    @empty = constant [1 x i8] zeroinitializer
    declare ptr @strcpy(ptr, ptr)
    declare ptr @stpncpy(ptr, ptr, i64)
    declare ptr @strchr(ptr, i32)
    declare ptr @memchr(ptr, i32, i64)
    declare ptr @__memset_chk(ptr, i32, i64, i64)
    declare i32 @strcmp(ptr, ptr)
    declare i64 @strspn(ptr, ptr)
    declare i64 @strtol(ptr, ptr, i32)
    declare i32 @snprintf(ptr, i64, ptr, ...)
    declare i32 @printf(ptr, ...)
    declare i32 @fprintf(ptr, ptr, ...)
    declare i64 @fwrite(ptr, i64, i64, ptr)
    declare i32 @puts(ptr)
    declare i32 @putchar(i32)
    declare i32 @isdigit(i32)
    declare double @sqrt(double)
    declare void @event()
    declare void @show(half)
"""


def constrained(name, arguments, rounding, exceptions):
    settings = f'metadata !"round.{rounding}", metadata !"fpexcept.{exceptions}"'
    return f"call float @llvm.experimental.constrained.{name}({arguments}, {settings}) strictfp"


def add(rounding="dynamic", exceptions="ignore", arguments="float %x, float 1.0", name="r"):
    return f"%{name} = {constrained('fadd', arguments, rounding, exceptions)}"


STRICT, RETURN = "float (float noundef %x) strictfp", "; ret float %r"
#: A header, a source, and a target in which `{right|wrong}` marks the twin's difference.
REWRITES = {
    "shift by a count that is too large": (
        f"{V} ({V} %v)",
        f"%r = call {V} @llvm.x86.sse2.psrai.d({V} %v, i32 40); ret {V} %r",
        f"%r = ashr {V} %v, splat (i32 {{31|32}}); ret {V} %r",
    ),
    "a minimum in another order": (
        f"i32 ({V} %v)",
        f"%s = shufflevector {V} %v, {V} poison, {V} <i32 2, i32 0, i32 3, i32 {{1|0}}>;"
        f"%r = call i32 @llvm.vector.reduce.smin({V} %s); ret i32 %r",
        f"%r = call i32 @llvm.vector.reduce.smin({V} %v); ret i32 %r",
    ),
    "a minimum of undef is not any number": (
        "i8 ()",
        "%r = call i8 @llvm.umin(i8 undef, i8 9); ret i8 %r",
        "%c = icmp ult i8 undef, 9; %r = select i1 %c, i8 {7|77}, i8 9; ret i8 %r",
    ),
    "nor is a byte of it": (
        "i8 ()",
        "%a = alloca i16; %m = call i16 @llvm.umin(i16 undef, i16 9); store i16 %m, ptr %a; %r = load i8, ptr %a;"
        "ret i8 %r",
        "%c = icmp ult i16 undef, 9; %r = select i1 %c, i8 {7|undef}, i8 9; ret i8 %r",
    ),
    "the lanes of a cast of undef": (
        "<2 x i32> ()",
        "%u = or i64 undef, {0|1}; %r = bitcast i64 %u to <2 x i32>; ret <2 x i32> %r",
        "ret <2 x i32> undef",
    ),
    "each repetition of an operation chooses its own NaN": (
        "{float, float} (float noundef %x)",
        "%a = fadd float %x, 1.0; %b = fadd float %x, 1.0; %s = insertvalue {float, float} poison, float %a, 0;"
        "%r = insertvalue {float, float} %s, float {%b|%a}, 1; ret {float, float} %r",
        "%a = fadd float 1.0, %x; %b = fadd float 1.0, %x; %s = insertvalue {float, float} poison, float %a, 0;"
        "%r = insertvalue {float, float} %s, float %b, 1; ret {float, float} %r",
    ),
    "a zero divisor has either sign under nsz": (
        "float ()",
        "%r = fdiv {nsz|} float 1.0, 0.0; ret float %r",
        "ret float 0xFFF0000000000000",
    ),
    "a subtraction adds the negation": (
        "half (half noundef %x, half noundef %y)",
        "%r = fsub half %x, %y; ret half %r",
        "%n = fneg half {%y|%x}; %r = fadd half %n, {%x|%y}; ret half %r",
    ),
    "a NaN for each reading of undef": (
        "void (half %x)",
        "%r = fsub half {-0.0|0.0}, %x; call void @show(half %r); ret void",
        "%r = fneg half %x; call void @show(half %r); ret void",
    ),
    "but one NaN for an operand that is not undef": (
        "i16 (half %x)",
        "%y = fadd half %x, 1.0; %i = bitcast half %y to i16; %r = xor i16 %i, %i; ret i16 %r",
        "%n = fcmp uno half %x, 0.0; %r = select i1 %n, i16 {0|-32768}, i16 0; ret i16 %r",
    ),
    "a common factor that may be undef": (
        "i32 (i32 %x, i32 %y, i32 %z)",
        "%a = mul i32 %x, %y; %b = mul i32 %x, %z; %r = add i32 %a, %b; ret i32 %r",
        "%s = {add|or} i32 %y, %z; %r = mul i32 %s, %x; ret i32 %r",
    ),
    "horizontal sum of two readings of undef": (
        "i32 (i32 %x)",
        "%r = shl i32 %x, 1; ret i32 %r",
        f"%f = {{freeze i32 %x|add i32 %x, 0}}; %a = insertelement {V} poison, i32 %f, i32 0;"
        f"%s = shufflevector {V} %a, {V} poison, {V} zeroinitializer;"
        f"%h = call {V} @llvm.x86.ssse3.phadd.d.128({V} %s, {V} zeroinitializer);"
        f"%r = extractelement {V} %h, i32 0; ret i32 %r",
    ),
    "saturating narrowing": (
        f"<8 x i8> ({W} noundef %v)",
        f"%r = call <8 x i8> @llvm.aarch64.neon.uqxtn({W} %v); ret <8 x i8> %r",
        f"%m = call {W} @llvm.{{umin|smin}}({W} %v, {W} splat (i16 255));"
        f"%r = trunc {W} %m to <8 x i8>; ret <8 x i8> %r",
    ),
    "subvector": (
        f"<2 x i32> ({V} %v)",
        f"%r = call <2 x i32> @llvm.vector.extract.v2i32.v4i32({V} %v, i64 2); ret <2 x i32> %r",
        f"%r = shufflevector {V} %v, {V} poison, <2 x i32> <i32 2, i32 {{3|1}}>; ret <2 x i32> %r",
    ),
    "exponent of an infinity": (
        "i32 ()",
        "ret i32 0",
        "%p = call [PAIR] @llvm.frexp(float {0.5|0x7FF0000000000000}); %r = extractvalue [PAIR] %p, 1; ret i32 %r",
    ),
    "masked load made plain": (
        f"{V} (ptr dereferenceable(16) %p, {M} noundef %m, {V} %v)",
        f"%r = call {V} @llvm.masked.load(ptr align 4 %p, {M} %m, {V} %v); ret {V} %r",
        f"%l = load {V}, ptr %p, align 1; %r = select {M} %m, {V} %l, {V} {{%v|undef}}; ret {V} %r",
    ),
    "lanes that are off are not read": (
        "i32 (ptr %p)",
        "%r = load i32, ptr %p, align 4; ret i32 %r",
        f"%l = call {V} @llvm.masked.load(ptr align 4 %p, {M} <i1 true, i1 false, i1 {{false|true}}, i1 false>,"
        f" {V} poison); %r = extractelement {V} %l, i32 0; ret i32 %r",
    ),
    "alignment of a masked store": (
        f"void (ptr %p, {V} %v)",
        f"call void @llvm.masked.store({V} %v, ptr align 4 %p, {M} {ON}); ret void",
        f"call void @llvm.masked.store({V} %v, ptr align {{2|8}} %p, {M} {ON}); ret void",
    ),
    "poison mask": (
        f"void (ptr %p, {V} %v)",
        f"store {V} %v, ptr %p, align 1; ret void",
        f"call void @llvm.masked.store({V} %v, ptr %p, {M} <i1 true, i1 true, i1 true, i1 {{true|poison}}>); ret void",
    ),
    "last lane of a scatter wins": (
        "void (ptr %p, <2 x i32> %v)",
        "%q = getelementptr i8, ptr %p, <2 x i64> zeroinitializer;"
        "call void @llvm.masked.scatter(<2 x i32> %v, <2 x ptr> align 4 %q, <2 x i1> splat (i1 true)); ret void",
        "%x = extractelement <2 x i32> %v, i32 {1|0}; store i32 %x, ptr %p, align 4; ret void",
    ),
    "expanding load": (
        "i32 (ptr %p)",
        f"%l = call {V} @llvm.masked.expandload(ptr %p, {M} {ON}, {V} poison);"
        f"%r = extractelement {V} %l, i32 2; ret i32 %r",
        "%q = getelementptr i32, ptr %p, i64 {1|0}; %r = load i32, ptr %q, align 1; ret i32 %r",
    ),
    "interleaved load": (
        "i32 (ptr %p)",
        f"%l = call [TWO] @llvm.aarch64.neon.ld2(ptr %p); %v = extractvalue [TWO] %l, 1;"
        f"%r = extractelement {V} %v, i32 2; ret i32 %r",
        "%q = getelementptr i32, ptr %p, i64 {5|6}; %r = load i32, ptr %q, align 1; ret i32 %r",
    ),
    "rounding upward": (
        STRICT,
        add("upward", arguments="float 1.0, float 0x3E10000000000000") + RETURN,
        "ret float {0x3FF0000020000000|1.0}",
    ),
    "sign of an exact zero": (
        STRICT,
        add(arguments="float 1.0, float -1.0") + RETURN,
        add("{dynamic|tonearest}", arguments="float -1.0, float 1.0") + RETURN,
    ),
    "rounding mode across a call": (
        STRICT,
        add() + "; call void @event() strictfp" + RETURN,
        "{|call void @event() strictfp;}" + add() + "{; call void @event() strictfp|}" + RETURN,
    ),
    "strict operation that raises nothing": (
        STRICT,
        add("dynamic", "strict", "float 1.0, float 2.0") + ";" + add(exceptions="strict", name="unused") + RETURN,
        "{" + add(exceptions="strict", name="unused") + ";|} ret float 3.0",
    ),
    "exception that may be lost but not added": (
        STRICT,
        add(exceptions="maytrap") + ";" + add(exceptions="maytrap", name="again") + RETURN,
        add(exceptions="maytrap") + "{|;" + add("dynamic", "maytrap", "float %x, float 3.0", "added") + "}" + RETURN,
    ),
    "strcpy": (
        "ptr (ptr %p)",
        "%r = call ptr @strcpy(ptr %p, ptr @abc); ret ptr %r",
        "call void @llvm.memcpy(ptr %p, ptr @abc, i64 {4|3}, i1 false); ret ptr %p",
    ),
    "claims of a folded call in the target": (
        "void (ptr %p)",
        "call void @llvm.memcpy(ptr %p, ptr @abc, i64 4, i1 false); ret void",
        "call ptr @strcpy(ptr {|align 2} %p, ptr @abc); ret void",
    ),
    "behaviour of a folded call in the target": (
        "void (ptr %p)",
        "call void @llvm.memcpy(ptr %p, ptr @abc, i64 4, i1 false); ret void",
        "call ptr @strcpy(ptr {|readonly} %p, ptr @abc); ret void",
    ),
    "stpncpy pads": (
        "ptr (ptr %p)",
        "%r = call ptr @stpncpy(ptr %p, ptr @abc, i64 8); ret ptr %r",
        "store i64 6513249, ptr %p, align 1; %r = getelementptr i8, ptr %p, i64 {3|8}; ret ptr %r",
    ),
    "fortified fill that fits": (
        "void (ptr %p)",
        "call void @llvm.memset(ptr %p, i8 1, i64 8, i1 false); ret void",
        "call ptr @__memset_chk(ptr %p, i32 257, i64 8, i64 {8|7}); ret void",
    ),
    "strchr finds the terminator": (
        "ptr (i32 noundef %c)",
        "%r = call ptr @strchr(ptr @abc, i32 %c); ret ptr %r",
        "%r = call ptr @memchr(ptr @abc, i32 %c, i64 {4|3}); ret ptr %r",
    ),
    "strchr finds the first": (
        "ptr ()",
        "%r = call ptr @strchr(ptr @aba, i32 97); ret ptr %r",
        "ret ptr getelementptr (i8, ptr @aba, i64 {0|2})",
    ),
    "fwrite of nothing": (
        "i64 (ptr %f, i64 %n)",
        "%r = call i64 @fwrite(ptr @abc, i64 %n, i64 {0|1}, ptr %f); ret i64 %r",
        "ret i64 0",
    ),
    "memchr past its object": (
        "ptr (i64 noundef %n)",
        "ret ptr null",
        "%m = and i64 %n, {3|7}; %r = call ptr @memchr(ptr @abc, i32 120, i64 %m); ret ptr %r",
    ),
    "strcmp with the empty string": (
        "i32 (ptr %p)",
        "%r = call i32 @strcmp(ptr %p, ptr @empty); ret i32 %r",
        "%b = load i8, ptr %p; %r = {zext|sext} i8 %b to i32; ret i32 %r",
    ),
    "only the source chooses the magnitude": (
        "i32 ()",
        "ret i32 1",
        "{ret i32 1|%r = call i32 @isdigit(i32 48); ret i32 %r}",
    ),
    "strspn": ("i64 ()", "%r = call i64 @strspn(ptr @line, ptr @abc); ret i64 %r", "ret i64 {3|4}"),
    "strtol": (
        "i64 (ptr nonnull noundef %p)",
        "%r = call i64 @strtol(ptr @number, ptr %p, i32 0); ret i64 %r",
        "store ptr getelementptr (i8, ptr @number, i64 {5|4}), ptr %p; ret i64 -31",
    ),
    "snprintf cuts its text": (
        "i32 (ptr %p)",
        "%r = call i32 (ptr, i64, ptr, ...) @snprintf(ptr %p, i64 2, ptr @abc); ret i32 %r",
        "store i16 97, ptr %p, align 1; ret i32 {3|1}",
    ),
    "printf of a line": (
        "void ()",
        "call i32 (ptr, ...) @printf(ptr @line); ret void",
        "call i32 @puts(ptr {@abc|@line}); ret void",
    ),
    "printf of a string": (
        "i32 (ptr %p)",
        "%r = call i32 (ptr, ...) @printf(ptr @format, ptr %p); ret i32 0",
        "%r = call i32 @puts(ptr %p); ret i32 {0|%r}",
    ),
    "printf of a character": (
        "void (i32 %c)",
        "call i32 (ptr, ...) @printf(ptr @letter, i32 %c); ret void",
        "%d = and i32 %c, {255|127}; call i32 @putchar(i32 %d); ret void",
    ),
    "fprintf to its own stream": (
        "void (ptr %f, ptr noundef %g)",
        "call i32 (ptr, ptr, ...) @fprintf(ptr %f, ptr @abc); ret void",
        "call i64 @fwrite(ptr @abc, i64 3, i64 1, ptr {%f|%g}); ret void",
    ),
    "sqrt that sets no errno": (
        "double (double %x)",
        "%r = call double @sqrt(double %x) {memory(none)|}; ret double %r",
        "%r = call double @llvm.sqrt(double %x); ret double %r",
    ),
}


def rewritten(name, is_right):
    text = twin(REWRITES[name], DECLARATIONS, is_right)
    return text.replace("[PAIR]", "{float, i32}").replace("[TWO]", f"{{{V}, {V}}}")


@pytest.mark.parametrize("name", REWRITES)
def test_a_rewrite_is_proved_and_its_broken_twin_is_not(name):
    """To find that there is no proof takes far longer where memory may be undef."""
    assert ir_is_proved(rewritten(name, is_right=True))
    broken = ir_to_module(rewritten(name, is_right=False)).functions
    assert not is_proved(broken["src"], broken["tgt"], undef_inputs="undef" in name)


@pytest.mark.parametrize(
    "name",
    [
        "rounding upward",
        "saturating narrowing",
        "lanes that are off are not read",
        "last lane of a scatter wins",
        "interleaved load",
    ],
)
def test_a_broken_twin_gets_a_counterexample(name):
    assert judged(rewritten(name, is_right=False)).verdict == "refuted"
