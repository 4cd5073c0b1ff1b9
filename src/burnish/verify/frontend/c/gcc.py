"""Finds the expressions to which GCC, or another library, may give another value than clang does."""

import re
from collections.abc import Iterator
from math import isfinite, nan

from burnish.verify.frontend.c.constants import Constants
from burnish.verify.frontend.c.syntax import FunctionSyntax, Node, Syntax, bare, direct_callee

#: C says of these only whether they give zero.
_TESTS = re.compile(r"__builtin_(signbit[fl]?|is(nan|inf|inf_sign|finite|normal))")
#: Of these it gives the sign, and clang chooses the rest if the arguments are constants.
_COMPARISONS = re.compile(r"(__builtin_)?((str|mem|wcs|wmem)\w*cmp|bcmp)")
#: What each compiler works out as far as it can, or in its own way.
FOLDED = re.compile(r"__builtin_(constant_p|(dynamic_)?object_size|nans[fl]?|classify_type)|__atomic_\w+_lock_free")
_FLOATS = ("float", "double", "long double")
_TYPEOF = re.compile(r"(?:typeof\w*|__auto_type|_Generic)\b([^;{]*)")
_VECTOR = re.compile(r"__vector|vector_type\(")
#: Vectors, atomics and functions.
_FREELY_ALIGNED = re.compile(rf"{_VECTOR.pattern}|_Atomic|^[^(]*\((?!\*)")
_INTEGER_TYPE = re.compile(r"\b(int|long|(un)?signed|u?int\w+_t)\b")
#: These operators, and these kinds of node, do the same with a small positive number of any integer type.
_TAKING_VALUE = frozenset(
    ["=", "|=", "&=", "^=", "==", "!=", "!", "&&", "||", "CStyleCastExpr", "ArraySubscriptExpr", "CallExpr"]
    + ["InitListExpr", "ConstantExpr", "ReturnStmt", "IfStmt", "WhileStmt", "DoStmt", "ForStmt", "SwitchStmt"]
)


def differences_of_gcc(unit: Syntax, function: FunctionSyntax) -> Iterator[str]:
    """Those that freeze their function."""
    yield from other_types(unit, function)
    for node in function.nodes:
        is_number = node["opcode"] or node.kind == "FloatingLiteral"
        # Where C allows it (C11 5.2.4.2.2p9), a result depends on which values are stored in variables.
        if unit.has_excess_precision and is_number and re.fullmatch("(const )?(float|double)", node.type):
            yield "the excess precision of the x87"
        elif node["castKind"] == "PointerToIntegral" and _bits(unit, node.type) > _bits(unit, "void *"):
            yield f"the sign that GCC extends in `{unit.text(node)}`"
        elif node["referencedMemberDecl"] in unit.bit_fields and _keeps_width(unit, function, node):
            yield f"the type that GCC gives to the bit-field `{unit.text(node)}`"
    for operands in _TYPEOF.findall(unit.text(function.body)) if unit.bit_fields else ():
        if not unit.bit_field_names.isdisjoint(re.findall(r"(?:\.|->) ?(\w+)", operands)):
            yield "the type that GCC gives to a bit-field"


def other_types(unit: Syntax, function: FunctionSyntax) -> Iterator[str]:
    for node in function.nodes:
        if node.kind in ("GenericSelectionExpr", "TypeTraitExpr"):
            if has_narrow_long(unit) and _INTEGER_TYPE.search(unit.text(node)):
                yield f"the type that GCC gives to `int32_t` in `{unit.text(node)}`"
        elif _has_other_type(unit, function, node):
            yield f"the type that GCC gives to the enumerator `{unit.text(node)}`"


def _has_other_type(unit: Syntax, function: FunctionSyntax, node: Node) -> bool:
    """If one does not fit an `int`, clang gives all enumerators a wider or unsigned type. GCC does from release 13."""
    if node.type == "int" or not node["referencedDecl"] or node["referencedDecl"].kind != "EnumConstantDecl":
        return False
    value = unit.enumerator(node["referencedDecl"], function)
    if value is None or value < 0:
        return True
    return value < 1 << _bits(unit, "int") - 1 and _type_matters(unit, function, node)


def _type_matters(unit: Syntax, function: FunctionSyntax, node: Node) -> bool:
    """Not for a flag that is only stored, passed, tested, or combined with other constants."""
    use = function.parent_of(node)
    if use.kind == "ImplicitCastExpr" or use["opcode"] == "&" or (use["opcode"] == "|" and _joins_constants(use)):
        return _type_matters(unit, function, use)
    if use.kind == "VarDecl":
        return "auto" in unit.text(use)
    return (use["opcode"] or use.kind) not in _TAKING_VALUE


def _joins_constants(expression: Node) -> bool:
    parts = (each for each in expression.walk() if each["opcode"] != "|" and each["castKind"] != "IntegralCast")
    return all(each.kind in ("ParenExpr", "IntegerLiteral", "DeclRefExpr") for each in parts)


def has_narrow_long(unit: Syntax) -> bool:
    """On bare metal, `int32_t` is then `long` to GCC, and `int` to clang."""
    return _bits(unit, "long") == _bits(unit, "int")


def has_free_alignment(unit: Syntax, node: Node) -> bool:
    """Whether it asks for an alignment that no ABI fixes."""
    if node.kind != "UnaryExprOrTypeTraitExpr" or node["name"] == "sizeof":
        return False
    type = node["argType"] and node["argType"]["qualType"]
    return not type or bool(_FREELY_ALIGNED.search(unit.canonical(type)) or _VECTOR.search(unit.members(type)))


def _keeps_width(unit: Syntax, function: FunctionSyntax, field: Node) -> bool:
    """Clang uses the declared type for one that is wider than `int`, and for the value of `b++` or `({ b; })`."""
    if _bits(unit, "int") < unit.bit_fields[field["referencedMemberDecl"]] != _bits(unit, field.type):
        return True
    use = function.parent_of(field)
    if use.is_store and bare(use.children[0]) is field and not function.is_discarded(use):
        return bool(use["isPostfix"]) or "long" in field.type
    if function.parent_of(use)["opcode"] == "," or function.parent_of(use).kind == "BinaryConditionalOperator":
        return True
    blocks = (each.children[0] for each in function.nodes if each.kind == "StmtExpr" and each.type != "void")
    return any(field in block.children[-1].walk() for block in blocks)


def is_compilers_choice(unit: Syntax, function: FunctionSyntax, constants: Constants, node: Node) -> bool:
    """Whether clang's IR has just one of the values that it may have. The expression may then stay, but not change."""
    if has_free_alignment(unit, node):
        return True
    if node["castKind"] == "PointerToIntegral":
        # The alignment of a function.
        return any(each["castKind"] == "FunctionToPointerDecay" for each in node.walk()) and not constants.varies(node)
    if node["opcode"] in ("==", "!=") and all(map(constants.is_fixed_address, node.children)):
        return not any(each["castKind"] == "NullToPointer" for each in node.walk())
    if node["opcode"] in ("+", "-", "*", "/") and node.kind == "BinaryOperator" and node.type in _FLOATS:
        # The sign of a NaN.
        return not constants.varies(node) and not isfinite(nan if (value := constants.value(node)) is None else value)
    name = (node.kind == "CallExpr" and direct_callee(node)) or ""
    if FOLDED.fullmatch(name):
        return name.endswith("lock_free") or bare(node.children[1]).kind != "IntegerLiteral"
    if _TESTS.fullmatch(name) or (_COMPARISONS.fullmatch(name) and not constants.varies(node)):
        return not _is_only_tested(function, node)
    return bool(re.fullmatch("(__builtin_)?fm(ax|in)[fl]?", name)) and not any(map(constants.varies, node.children))


def _is_only_tested(function: FunctionSyntax, node: Node) -> bool:
    use = function.parent_of(node)
    if use["opcode"] in ("==", "!="):
        return any(bare(each)["value"] == "0" for each in use.children)
    is_test = use.kind in ("IfStmt", "WhileStmt", "DoStmt", "ForStmt") or use["castKind"] == "IntegralToBoolean"
    is_first = use.kind == "ConditionalOperator" and bare(use.children[0]) is node
    return is_test or is_first or use["opcode"] in ("!", "&&", "||")


def _bits(unit: Syntax, type: str) -> int:
    return 8 * (unit.size_of(type) or 0)
