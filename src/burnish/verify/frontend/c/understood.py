"""The constructs of C whose whole meaning is in the IR or in a hazard. No row, no proof of a change."""

import re
from collections.abc import Iterator
from itertools import accumulate

from burnish.semantics.libcalls import LIBRARY_FUNCTIONS
from burnish.toolchain.preprocessed_text import without_line_markers
from burnish.verify.frontend.c.syntax import FunctionSyntax, direct_callee
from burnish.verify.frontend.c.tokens import tokens


def _words(text: str, suffix: str = "") -> frozenset[str]:
    return frozenset(word + suffix for word in text.split())


#: An association of `_Generic` has no kind.
_NODES = frozenset([""]).union(
    _words("Compound Decl If For While Do Switch Case Default Break Continue Return Goto Label Null", "Stmt"),
    _words("Attributed GCCAsm IndirectGoto", "Stmt"),
    _words("Function ParmVar Var Typedef Record Field IndirectField Enum EnumConstant StaticAssert Label", "Decl"),
    _words("Integer Character Floating String", "Literal"),
    _words("Unary Binary CompoundAssign Conditional BinaryConditional", "Operator"),
    _words("DeclRef Predefined Paren OpaqueValue Call Member ArraySubscript ImplicitCast CStyleCast InitList", "Expr"),
    _words("ImplicitValueInit CompoundLiteral UnaryExprOrTypeTrait OffsetOf Constant Stmt GenericSelection", "Expr"),
    _words("Choose TypeTrait VAArg Atomic ShuffleVector ConvertVector AddrLabel", "Expr"),
    _words("CXXBoolLiteral CXXNullPtrLiteral MaterializeTemporary", "Expr"),
    ["ExprWithCleanups"],
)
_CASTS = _words(
    """LValueToRValue NoOp BitCast ToVoid ArrayToPointerDecay FunctionToPointerDecay BuiltinFnToFnPtr NullToPointer
    IntegralToPointer PointerToIntegral PointerToBoolean IntegralCast IntegralToBoolean IntegralToFloating
    FloatingToIntegral FloatingToBoolean FloatingCast VectorSplat AtomicToNonAtomic NonAtomicToAtomic"""
)
_BUILTINS = re.compile(
    r"""expect(_with_probability)? | unpredictable | unreachable | (debug)?trap | assume | prefetch | constant_p
    | alloca | va_(start|end|copy) | c23_va_start | (dynamic_)?object_size | _\w+_chk
    | (popcount|parity|c[lt]z|clrsb|ffs)(l|ll|s|g)? | (bswap|bitreverse|rotateleft|rotateright)\d+
    | [su]?(add|sub|mul)l*_overflow | (add|sub)c[bsl]* | (huge_val|inf|nans?|signbit)[fl]? | fpclassify
    | is(nan|inf|inf_sign|finite|normal|greater|greaterequal|less|lessequal|lessgreater|unordered)
    | (ia32|neon|arm|elementwise|reduce)_\w+ | shufflevector""",
    re.VERBOSE,
)
#: Each is a hint or a diagnostic, is in clang's IR, or is compared by `prototypes`.
_ATTRIBUTES = _words(
    """address_space alias aligned alloc_align alloc_size always_inline artificial cdecl cleanup cold common const
    constructor deprecated destructor error externally_visible fallthrough fastcall flatten format
    format_arg gnu_inline hot ifunc interrupt leaf malloc may_alias maybe_unused mode ms_abi musttail naked
    no_instrument_function no_sanitize no_sanitize_address no_sanitize_memory no_sanitize_thread noclone nocommon
    nodiscard noinline noipa nonnull nonstring noreturn Noreturn nothrow packed pure regparm retain
    returns_nonnull returns_twice section sentinel stdcall sysv_abi target tls_model transparent_union unavailable
    unused used vector_size visibility warn_unused_result warning weak weakref"""
)
_PRAGMAS = re.compile(
    rb"""(once | pack | message | weak | redefine_extname | (push|pop)_macro | (end)?region | mark | (end)?scop
    | (no)?unroll | clang\s+loop | STDC\s+(FP_CONTRACT|FENV_ACCESS)
    | (GCC|clang)\s+(diagnostic|poison|system_header|visibility|warning|unroll))\b""",
    re.VERBOSE,
)
#: A vector of the small ones is left to the intrinsics that take it.
_OTHER_TYPES = re.compile(r"_Complex|_Accum|_Fract|_BitInt|^(const |volatile )*(_Float16|__fp16|__bf16)$")
#: Of what is undefined in the text of a program, or means something else to GCC. A target may add none.
WARNINGS = _words(
    """assume atomic-memory-ordering excess-initializers gcc-compat ignored-attributes invalid-noreturn main multichar
    incompatible-library-redeclaration knr-promoted-parameter null-pointer-arithmetic null-pointer-subtraction
    reserved-identifier static-in-inline static-local-in-inline tentative-definition-incomplete-type
    undefined-inline undefined-internal unknown-escape-sequence varargs visibility void-ptr-dereference"""
)
_PRAGMA = re.compile(rb"^[ \t]*#[ \t]*pragma[ \t]+(.*)", re.MULTILINE)
_OPENS_ATTRIBUTE = re.compile(rb"__attribute|__declspec|\[\s*\[|<:")
_DEPTHS = {b"(": 1, b"[": 1, b")": -1, b"]": -1}


def foreign_nodes(function: FunctionSyntax) -> Iterator[str]:
    """An attribute's own node is left to `foreign_text`, which also sees those that only GCC knows."""
    for node in function.nodes:
        if node.kind not in _NODES and not node.kind.endswith(("Attr", "Type", "Comment")):
            yield f"a `{node.kind}`"
        elif node["castKind"] and node["castKind"] not in _CASTS:
            yield f"a conversion of the kind `{node['castKind']}`"
        elif _OTHER_TYPES.search(node.type):
            yield f"the type `{node.type}`"
        elif node.kind == "CallExpr" and (name := direct_callee(node) or "").startswith("__builtin_"):
            own = name.removeprefix("__builtin_")
            yield from () if own in LIBRARY_FUNCTIONS or _BUILTINS.fullmatch(own) else [f"`{name}`"]


def foreign_text(text: bytes) -> Iterator[str]:
    """Its pragmas and attributes that have no row."""
    for pragma in _PRAGMA.findall(text):
        yield from () if _PRAGMAS.match(pragma) else [f"`#pragma {pragma.decode(errors='replace').strip()}`"]
    words = tokens(_PRAGMA.sub(b"", without_line_markers(text))) if _OPENS_ATTRIBUTE.search(text) else []
    depths = list(accumulate(_DEPTHS.get(word, 0) for word in words))
    for at, word in enumerate(words):
        if word == b"__declspec" or words[at : at + 2] == [b"<", b":"]:
            yield "`__declspec` or a digraph"
        elif word in (b"__attribute__", b"__attribute") or words[at : at + 2] == [b"[", b"["]:
            start = at + 2 + (word != b"[")
            end = next((each for each in range(start, len(words)) if depths[each] < depths[start - 1]), start)
            for each in (each for each in range(start, end) if depths[each] == depths[start - 1]):
                name = words[each].decode(errors="replace").strip("_")
                if name.isidentifier() and words[each + 1] != b":" and name not in _ATTRIBUTES:
                    yield f"the attribute `{name}`"
