"""Evaluates what clang may fold, since folding leaves no instruction that could be checked.

An operation on constants is safe only if its value is worked out here, and is defined.
"""

import operator
import re
from collections.abc import Callable, Iterator
from functools import cache

from burnish.verify.frontend.c.syntax import (
    FunctionSyntax,
    Node,
    Syntax,
    bare,
    designators,
    direct_callee,
    evaluates_operands,
    is_const,
    uncast,
)

#: The `const` functions that are undefined for some arguments.
PARTIAL = re.compile(r"(__builtin_)?((l*|imax)(abs|div)|c[lt]z[a-z]*)")
_FOLDED_CALL = re.compile(rf"__builtin_|str|mem|wcs|wmem|bcmp|{PARTIAL.pattern}$")
_ALWAYS_FOLDED = re.compile(r"__builtin_(constant_p|classify_type|(dynamic_)?object_size)")
_OPERATORS: dict[str, Callable[..., float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    ",": lambda _, last: last,
    "&&": lambda a, b: bool(a and b),
    "||": lambda a, b: bool(a or b),
}
_UNARY: dict[str, Callable[..., float]] = {"+": operator.pos, "-": operator.neg, "~": operator.inv, "!": operator.not_}
_WRAPPERS = ("ParenExpr", "ImplicitCastExpr", "CStyleCastExpr", "ConstantExpr")
_LITERALS = ("StringLiteral", "PredefinedExpr", "CompoundLiteralExpr")
_RELATIONS = ("<", "<=", ">", ">=")


class Constants:
    """Of one function."""

    def __init__(self, unit: Syntax, function: FunctionSyntax) -> None:
        self._unit, self._function = unit, function
        self.varies, self.value = cache(self._varies), cache(self._value)

    def unchecked(self) -> Iterator[Node]:
        """The operations that may be folded, and are not seen to be defined."""
        for node in self._function.nodes:
            if not self._is_defined_number(node) or not self._is_defined_address(node):
                yield node

    def _is_defined_number(self, node: Node) -> bool:
        opcode, operands = node["opcode"], node.children
        if node.kind == "CallExpr" and (name := direct_callee(node)) and PARTIAL.fullmatch(name):
            values = (self.value(each) for each in operands[1:])
            return self.varies(node) or all(each and each > -(1 << 15) for each in values)
        is_arithmetic = opcode in ("+", "-", "*", "/", "%", "<<", ">>") or node["castKind"] == "FloatingToIntegral"
        types = [node.type, *(each.type for each in operands if opcode)]
        if not is_arithmetic or any(re.search(r"\*|float|double|_Float", each) for each in types):
            return True
        if self.varies(node) or self.value(node) is not None:
            return True
        is_unsigned = node.type.startswith("unsigned")
        if opcode in ("<<", ">>") and (is_unsigned or opcode == ">>"):
            amount = self.value(operands[1])
            return amount is not None and 0 <= amount < 8 * (self._unit.size_of(node.type) or 0)
        if opcode in ("/", "%"):
            divisor = self.value(operands[1])
            return bare(operands[1]).kind == "UnaryExprOrTypeTraitExpr" or (divisor is not None and divisor > 0)
        return is_unsigned and opcode is not None

    def _is_defined_address(self, node: Node) -> bool:
        is_offset = node.kind == "ArraySubscriptExpr" or (
            node.kind == "BinaryOperator" and node["opcode"] in ("+", "-")
        )
        if not is_offset and not node["isArrow"] and node["opcode"] not in _RELATIONS:
            return True
        fixed = [each for each in node.children if self.is_fixed_address(each)]
        if any(uncast(each)["castKind"] == "NullToPointer" or self.value(uncast(each)) == 0 for each in fixed):
            return False
        if not is_offset or len(fixed) != 1:
            return len(fixed) < 2
        base, [index] = bare(fixed[0], casts=False), [each for each in node.children if each is not fixed[0]]
        if self.varies(index):
            return True
        offset, array = self.value(index), base.children[0] if base.is_decay else None
        if array is None or offset is None or offset < 0 or node["opcode"] == "-":
            return offset == 0
        length, parent = re.search(r"\[(\d*)\]", array.type), self._function.parent_of(node)
        is_end_allowed = bare(array).kind in ("DeclRefExpr", "StringLiteral") and (
            node["opcode"] or parent["opcode"] == "&"
        )
        return not length or not length[1] or offset < int(length[1]) + bool(is_end_allowed)

    def is_fixed_address(self, node: Node) -> bool:
        """Whether it is null, or a constant place in a static variable."""
        if "*" not in node.type:
            return False
        node = uncast(node)
        if node["castKind"] == "LValueToRValue":
            initialiser = self._initialiser(bare(node))
            return initialiser is not None and self.is_fixed_address(initialiser)
        if node.is_address:
            return self._is_fixed_place(node.children[0])
        if node["opcode"] in ("+", "-"):
            return all(
                self.is_fixed_address(each) if "*" in each.type else not self.varies(each) for each in node.children
            )
        return node["castKind"] == "NullToPointer" or (
            node["castKind"] == "IntegralToPointer" and self.value(node) == 0
        )

    def _is_fixed_place(self, lvalue: Node) -> bool:
        *parts, root = designators(lvalue)
        indexed = (each for each in (*parts, root) if each.kind == "ArraySubscriptExpr")
        if any(self.varies(index) for each in indexed for index in each.children if "*" not in index.type):
            return False
        if root.kind == "DeclRefExpr":
            return self._function.local_of(root) is None
        return root.kind in ("StringLiteral", "PredefinedExpr") or any(map(self.is_fixed_address, root.children))

    def _initialiser(self, name: Node) -> Node | None:
        """Of a `const` variable."""
        declared = name["referencedDecl"]
        if declared is None or declared.kind != "VarDecl" or not is_const(name.type):
            return None
        own = self._function.variables.get(declared["id"])
        return next(
            (each.initialiser for each in ([own] if own else self._unit.parsed(declared["name"])) if each["init"]), None
        )

    def _varies(self, node: Node) -> bool:
        """Whether clang is sure to compute it at run time."""
        children, opcode = node.children, node["opcode"]
        if node["castKind"] == "LValueToRValue":
            return self._is_read_at_run_time(children[0])
        if node.kind == "CallExpr":
            name = direct_callee(node) or ""
            arguments = children[1:2] if name.startswith("__builtin_expect") else children[1:]
            # A function such as `strlen` reads the array that it is given.
            arrays = (bare(each) for each in arguments if bare(each).type.endswith("]"))
            is_given = any(map(self.varies, arguments)) or any(map(self._is_read_at_run_time, arrays))
            return not _FOLDED_CALL.match(name) or (is_given and not _ALWAYS_FOLDED.match(name))
        if node.kind in ("VAArgExpr", "AtomicExpr") or (node.is_store and opcode != "="):
            return True
        if node.kind == "UnaryExprOrTypeTraitExpr":
            return evaluates_operands(node)
        if opcode in ("=", ",") or node.kind in ("StmtExpr", "CompoundStmt"):
            return any(map(self.varies, children[-1:]))
        if opcode in ("&&", "||"):
            return self.varies(children[0])
        if node.kind in ("ConditionalOperator", "BinaryConditionalOperator"):
            return self.varies(children[0]) or all(map(self.varies, children[-2:]))
        if node.kind in ("GenericSelectionExpr", "ChooseExpr"):
            return all(map(self.varies, (each for each in children[1:] if not each.kind.endswith("Type"))))
        return any(map(self.varies, children))

    def _is_read_at_run_time(self, lvalue: Node) -> bool:
        """In the initialiser of a `const` variable, clang also reads literals, and constants through any pointer."""
        *_, root = designators(lvalue)
        if self.varies(lvalue):
            return True
        if root.kind == "DeclRefExpr":
            initialiser = self._initialiser(root)
            return initialiser is None or root.span.start < initialiser.span.stop or self.varies(initialiser)
        return not any(is_const(each.type) or each.kind in _LITERALS for each in root.walk())

    def _value(self, node: Node) -> float | None:
        """None if it is undefined, or not known."""
        value = self._exact(node)
        if value is None or re.search("float|double", node.type):
            return value
        if node.type in ("_Bool", "bool"):
            return int(bool(value))
        if not (size := self._unit.size_of(node.type)) or not abs(value) < 1 << 256:
            return None
        bits, number = 8 * size, int(value)
        if node.type.endswith("char") and "signed" not in node.type:
            return number if 0 <= number < 128 else None
        least = 0 if "unsigned" in node.type else -(1 << bits - 1)
        wraps = node["castKind"] == "IntegralCast" or (not least and node["opcode"])
        wrapped = (number - least) % (1 << bits) + least
        return wrapped if wraps or wrapped == number else None

    def _exact(self, node: Node) -> float | None:
        if node.kind in ("IntegerLiteral", "CharacterLiteral", "FloatingLiteral"):
            return float(node["value"]) if node.kind == "FloatingLiteral" else int(node["value"])
        if node.kind == "DeclRefExpr":
            if node["referencedDecl"].kind == "EnumConstantDecl":
                return self._unit.enumerator(node["referencedDecl"], self._function)
            initialiser = None if self._is_read_at_run_time(node) else self._initialiser(node)
            return None if initialiser is None else self.value(initialiser)
        if node.kind == "UnaryExprOrTypeTraitExpr" and node["name"] == "sizeof":
            return self._unit.size_of(node["argType"]["qualType"] if node["argType"] else node.children[0].type)
        if node.kind not in (*_WRAPPERS, "UnaryOperator", "BinaryOperator", "ConditionalOperator"):
            return None
        values = [value for value in map(self.value, node.children) if value is not None]
        if len(values) != len(node.children):
            return None
        if node.kind in _WRAPPERS:
            return values[0]
        if node.kind == "ConditionalOperator":
            return values[1] if values[0] else values[2]
        if node.kind == "UnaryOperator":
            return _UNARY[node["opcode"]](*values) if node["opcode"] in _UNARY else None
        return self._binary(node, *values)

    def _binary(self, node: Node, left: float, right: float) -> float | None:
        opcode, bits = node["opcode"], 8 * (self._unit.size_of(node.type) or 0)
        if opcode in ("<<", ">>") and not (0 <= right < bits and (left >= 0 or opcode == ">>")):
            return None
        if opcode not in ("/", "%"):
            return _OPERATORS[opcode](left, right) if opcode in _OPERATORS else None
        if not right or (right == -1 and left == -(1 << max(bits - 1, 0))):
            return None
        if isinstance(left, float) or isinstance(right, float) or re.search("float|double", node.type):
            return left / right
        quotient = abs(left) // abs(right) * (-1 if (left < 0) != (right < 0) else 1)
        return quotient if opcode == "/" else left - quotient * right
