"""Reads types, constants and attributes from the tokens of one line of LLVM's printed form."""

import re
from collections.abc import Mapping

from burnish.ir import types as ty
from burnish.ir.attributes import NO_ATTRIBUTES, Attributes
from burnish.ir.model import FAST_MATH, NO_FLAGS
from burnish.ir.names import unescape, unquote
from burnish.ir.types import Type
from burnish.ir.values import (
    Aggregate,
    BlockAddress,
    Bytes,
    Constant,
    ConstExpr,
    InlineAsm,
    Poison,
    Symbol,
    Undef,
    Verbatim,
    const_int,
    parse_float,
    splat,
    zero,
)

_TOKENS = re.compile(r'[^\s,()\[\]{}<>"]+(?:"[^"]*")?|"[^"]*"(?:="[^"]*")?|[^\s,]').findall

END = ""
_CLOSER = {"(": ")", "[": "]", "{": "}", "<": ">"}
_NAMED_TYPES: list[Type] = [ty.VOID, ty.LABEL, ty.METADATA, ty.TOKEN, ty.OpaqueType("x86_amx")]
_NAMED_TYPES += [ty.HALF, ty.BFLOAT, ty.FLOAT, ty.DOUBLE, ty.X86_FP80, ty.FP128, ty.PPC_FP128]
_TYPE_START = re.compile(r"i\d+$|[%\[{<]|ptr$|target$")
_FLAGS = FAST_MATH | {"fast", "nsw", "nuw", "exact", "disjoint", "nneg", "samesign", "inbounds", "nusw"}
_FLAGS |= {"volatile", "atomic", "weak", "inalloca", "swifterror"}
_VALUE_WORDS = frozenset(
    ["true", "false", "null", "none", "undef", "poison", "zeroinitializer", "splat", "blockaddress", "ptrauth"]
    + ["dso_local_equivalent", "no_cfi", "getelementptr", "trunc", "ptrtoint", "ptrtoaddr", "inttoptr", "bitcast"]
    + ["addrspacecast", "add", "sub", "xor", "extractelement", "insertelement", "shufflevector", "asm"]
)


def tokenize(text: str) -> list[str]:
    """Commas are not tokens: in canonical text, what follows is always clear without them."""
    if '"' in text:
        return _TOKENS(text)
    # Without strings to protect, splitting is several times faster than matching.
    for opener, closer in _CLOSER.items():
        if opener in text:
            text = text.replace(opener, f" {opener} ").replace(closer, f" {closer} ")
    return text.replace(",", " ").split()


class TokenReader:
    """A cursor over tokens. One reader serves a whole module, and remembers its types and plain constants."""

    def __init__(self, type_definitions: Mapping[str, str]) -> None:
        self.tokens: list[str] = []
        self.at = 0
        self._definitions = type_definitions
        self._types: dict[str, Type] = {str(named): named for named in _NAMED_TYPES}
        self._constants: dict[tuple[Type, str], Constant] = {}
        self._flag_sets: dict[tuple[str, ...], frozenset[str]] = {}

    def start(self, text: str) -> None:
        self.tokens = tokenize(text)
        self.tokens.append(END)
        self.at = 0

    def peek(self) -> str:
        return self.tokens[self.at]

    def take(self) -> str:
        self.at += 1
        return self.tokens[self.at - 1]

    def accept(self, token: str) -> bool:
        if self.tokens[self.at] == token:
            self.at += 1
            return True
        return False

    def bracketed(self) -> str:
        """The text of a bracketed group, without the brackets."""
        closer = _CLOSER[self.take()]
        items: list[str] = []
        while not self.accept(closer):
            if self.peek() in _CLOSER:
                opener = self.peek()
                items.append(f"{opener}{self.bracketed()}{_CLOSER[opener]}")
            else:
                items.append(self.take())
        return " ".join(items)

    def flags(self) -> frozenset[str]:
        first = self.at
        while self.tokens[self.at] in _FLAGS:
            self.at += 1
        if self.at == first:
            return NO_FLAGS
        words = tuple(self.tokens[first : self.at])
        if words not in self._flag_sets:
            self._flag_sets[words] = frozenset(words) - {"fast"} | (FAST_MATH if "fast" in words else NO_FLAGS)
        return self._flag_sets[words]

    def at_type(self) -> bool:
        token = self.tokens[self.at]
        return token in self._types or _TYPE_START.match(token) is not None

    def type(self) -> Type:
        token = self.tokens[self.at]
        self.at += 1
        if token == "ptr":
            return ty.PointerType(int(self.bracketed())) if self.accept("addrspace") else ty.PTR
        return self._types.get(token) or self._compound_type(token)

    def _compound_type(self, token: str) -> Type:
        if token == "{":
            return ty.StructType(self._types_until("}"), False, "")
        if token == "<" and self.accept("{"):
            packed = ty.StructType(self._types_until("}"), True, "")
            self.at += 1
            return packed
        if token in ("[", "<"):
            return self._sequence_type(token)
        if token == "target":
            return self._target_type()
        named = self._types[token] = self._named_type(token) if token[0] == "%" else ty.IntType(int(token[1:]))
        return named

    def _sequence_type(self, opener: str) -> Type:
        scalable = self.accept("vscale") and self.accept("x")
        count = int(self.take())
        self.at += 1
        element = self.type()
        self.at += 1
        if opener == "[":
            return ty.ArrayType(count, element)
        return ty.ScalableType(count, element) if scalable else ty.VectorType(count, element)

    def _target_type(self) -> Type:
        self.at += 1
        parameters = []
        while not self.accept(")"):
            parameters.append(str(self.type()) if self.at_type() else self.take())
        return ty.OpaqueType(f"target({', '.join(parameters)})")

    def _types_until(self, closer: str) -> tuple[Type, ...]:
        found = []
        while not self.accept(closer):
            found.append(self.type())
        return tuple(found)

    def _named_type(self, name: str) -> Type:
        if self._definitions[name] == "opaque":
            return ty.OpaqueType(name)
        resume = self.tokens, self.at
        self.start(self._definitions[name])
        body = self.type()
        self.tokens, self.at = resume
        assert isinstance(body, ty.StructType)
        return ty.StructType(body.fields, body.packed, name)

    def signature(self, result: Type) -> ty.FunctionType:
        """The parenthesised parameter types that follow `result`."""
        self.at += 1
        parameters = []
        while self.peek() not in (")", "..."):
            parameters.append(self.type())
        variadic = self.accept("...")
        self.at += 1
        return ty.FunctionType(result, tuple(parameters), variadic)

    def attributes(self) -> Attributes:
        """The attributes of a parameter or a result. They end where a value or a type begins."""
        words: list[str] = []
        while self._at_attribute():
            word = self.take()
            if word == "align":
                word = f"align {self.take()}"
            elif self.peek() == "(":
                word = f"{word}({self._attribute_argument(word)})"
            words.append(word)
        return Attributes.parse(" ".join(words)) if words else NO_ATTRIBUTES

    def _at_attribute(self) -> bool:
        token = self.tokens[self.at]
        if token[:1] == '"':
            return True
        return token[:1].isalpha() and token not in _VALUE_WORDS and token[:2] != 'c"' and not self.at_type()

    def _attribute_argument(self, name: str) -> str:
        """An attribute's argument, with the commas that LLVM prints in it."""
        self.at += 1
        items = []
        while not self.accept(")"):
            if self.at_type():
                items.append(f"{self.type()} {self.take()}" if name == "range" else str(self.type()))
            elif self.peek() == "(":
                items.append(f"({self.bracketed().replace(' ', ', ')})")
            else:
                items.append(self.take())
        return " ".join(items) if name == "nofpclass" else ", ".join(items).replace(":,", ":")

    def typed_constant(self) -> Constant:
        return self.constant(self.type())

    def constant(self, type: Type) -> Constant:
        token = self.take()
        known = self._constants.get((type, token))
        if known is not None:
            return known
        plain = _plain_constant(type, token)
        if plain is None:
            return self._compound_constant(type, token)
        self._constants[type, token] = plain
        return plain

    def _compound_constant(self, type: Type, token: str) -> Constant:
        if token in _CLOSER:
            packed = isinstance(type, ty.StructType) and type.packed and self.accept("{")
            members = self._constants_until("}" if packed else _CLOSER[token])
            self.at += packed
            return Aggregate(type, members)
        if token == "splat":
            self.at += 1
            (lane,) = self._constants_until(")")
            return splat(type, lane) if isinstance(type, ty.VectorType) else Verbatim(type, f"splat ({lane!r})")
        if token == "blockaddress":
            _, function, label, _ = (self.take() for _ in range(4))
            return BlockAddress(type, unquote(function[1:]), unquote(label[1:]))
        if token in ("dso_local_equivalent", "no_cfi"):
            return Verbatim(type, f"{token} {self.take()}")
        if token == "asm":
            flags = []
            while not self.peek().startswith('"'):
                flags.append(self.take())
            return InlineAsm(type, tuple(flags), self.take()[1:-1], self.take()[1:-1])
        return self._expression(type, token)

    def _expression(self, type: Type, opcode: str) -> Constant:
        flags = self.flags()
        detail = f"inrange({self.bracketed().replace(' ', ', ')})" if self.accept("inrange") else ""
        self.at += 1
        element_type = self.type() if opcode == "getelementptr" else None
        operands = []
        while not self.accept(")"):
            if self.accept("to"):
                self.type()
            else:
                operands.append(self.typed_constant())
        return ConstExpr(type, opcode, flags, tuple(operands), element_type, detail)

    def _constants_until(self, closer: str) -> tuple[Constant, ...]:
        found = []
        while not self.accept(closer):
            found.append(self.typed_constant())
        return tuple(found)


def _plain_constant(type: Type, token: str) -> Constant | None:
    """The constant that one token spells, if it does."""
    if token[0] == "@":
        return Symbol(type, unquote(token[1:]))
    if token[0] in "-0123456789":
        return parse_float(type, token) if isinstance(type, ty.FloatType) else const_int(type, int(token))
    if token in ("true", "false"):
        return const_int(type, token == "true")
    if token in ("null", "none", "zeroinitializer"):
        return zero(type)
    if token == "undef":
        return Undef(type)
    if token == "poison":
        return Poison(type)
    return Bytes(type, unescape(token[2:-1])) if token.startswith('c"') else None
