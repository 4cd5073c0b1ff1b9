"""Reads a rules file. docs/rules.md gives the format; nothing here proves anything."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from burnish.checker.straightline.goal import ALL_BITS
from burnish.errors import InputError, Position
from burnish.rules.model import Rule, Term, Width, is_constant_name
from burnish.rules.signatures import SIGNATURES

HEADER = "burnish-rules 1"
#: The width of every term that nothing else gives one.
DEFAULT_WIDTH = "N"
MAX_BITS = 128
#: Of one expression, with every `let` written out.
MAX_TERMS = 400

_MAX_INSTANCES = 256
_MAX_DEPTH = 100
_TOKEN = re.compile(r"-?0x[0-9a-fA-F]{1,32}\b|-?\d{1,40}\b|[A-Za-z][\w.]*|\S", re.ASCII)
_NUMBER = re.compile(r"-?(0x[0-9a-fA-F]+|\d+)", re.ASCII)
_VARIABLE = re.compile(r"[a-z]\w*", re.ASCII)
_WIDTH_NAME = re.compile(r"[ABD-Z]")
_RULE_NAME = re.compile(r"[\w.-]+")


def parse_rules(text: str, file: str) -> list[Rule]:
    lines = list(_lines(text, file))
    if not lines or " ".join(lines[0].text.split()) != HEADER:
        is_other_version = bool(lines) and lines[0].keyword == "burnish-rules"
        cause = "this version of the rules format is not supported" if is_other_version else "this is no rules file"
        raise InputError(f"{cause}: it must begin with '{HEADER}'", lines[0].position if lines else Position(file))
    readers: dict[str, _RuleReader] = {}
    for line in lines[1:]:
        if line.keyword == "rule":
            name = line.text.strip().removeprefix("rule").strip()
            line.require(_RULE_NAME.fullmatch(name), "a rule needs a name of letters, digits, dots and hyphens")
            line.require(name not in readers, f"there are two rules called '{name}'")
            readers[name] = _RuleReader(name, line.position)
        else:
            line.require(readers, "expected 'rule NAME'")
            next(reversed(readers.values())).read(line)
    return [reader.finish() for reader in readers.values()]


def _lines(text: str, file: str) -> Iterator[_Line]:
    for number, line in enumerate(re.split(r"\r\n|\r|\n", text), 1):
        if (code := line.partition("#")[0]).strip():
            yield _Line(code, Position(file, number))


class _Line:
    def __init__(self, text: str, position: Position) -> None:
        self.text = text
        self.position = position
        self.keyword = text.split()[0]
        self._tokens = [token for token in _TOKEN.finditer(text) if not token[0].isspace()][:0:-1]
        self._column = text.index(self.keyword) + 1

    def peek(self) -> str:
        return self._tokens[-1][0] if self._tokens else ""

    def take(self) -> str:
        self._column = self._tokens[-1].start() + 1 if self._tokens else len(self.text.rstrip()) + 1
        return self._tokens.pop()[0] if self._tokens else ""

    def accept(self, token: str) -> bool:
        return self.peek() == token and bool(self.take())

    def expect(self, token: str) -> None:
        self.require(self.take() == token, f"expected '{token}'" if token else "expected the end of the line")

    def require(self, condition: object, cause: str) -> None:
        if not condition:
            raise InputError(cause, self.position._replace(column=self._column))


@dataclass(eq=False)
class _Slot:
    """A width that is being inferred, in a union-find forest."""

    width: Width | None = None
    parent: _Slot | None = None

    def root(self) -> _Slot:
        slot = self
        while slot.parent:
            slot = slot.parent
        return slot


@dataclass(eq=False)
class _Draft:
    """A term whose width may not be known yet."""

    name: str
    slot: _Slot = field(default_factory=_Slot)
    operands: tuple[_Draft, ...] = ()
    flags: frozenset[str] = frozenset()
    size: int = 1

    def finish(self) -> Term:
        operands = tuple(operand.finish() for operand in self.operands)
        return Term(self.name, self.slot.root().width or DEFAULT_WIDTH, operands, self.flags)


class _RuleReader:
    def __init__(self, name: str, position: Position) -> None:
        self.name = name
        self.position = position
        self.widths: dict[str, tuple[int, ...]] = {}
        self.names: dict[str, _Draft] = {}
        self.clauses: dict[str, list[_Draft]] = {"from": [], "given": [], "if": [], "to": []}
        self.result = _Slot()
        self.demanded = ALL_BITS

    def read(self, line: _Line) -> None:
        if line.keyword == "width":
            self._read_widths(line)
        elif line.keyword == "read":
            mask = line.take()
            line.require(_NUMBER.fullmatch(mask), "expected a mask")
            line.require(self.demanded == ALL_BITS, "a rule has one 'read'")
            self.demanded = _number(mask)
        elif line.keyword == "let":
            name = line.take()
            line.require(_VARIABLE.fullmatch(name), "expected a name that starts with a small letter")
            line.expect("=")
            draft = self._term(line)
            line.require(name not in self.names, f"'{name}' is in use already")
            self.names[name] = draft
        else:
            line.require(
                line.keyword in self.clauses, "expected 'rule', 'width', 'let', 'from', 'given', 'if', 'read' or 'to'"
            )
            is_side = line.keyword in ("from", "to")
            line.require(not is_side or not self.clauses[line.keyword], f"a rule has one '{line.keyword}'")
            self.clauses[line.keyword].append(draft := self._term(line))
            _unify(line, draft.slot, self.result if is_side else _Slot(1))
        line.expect("")

    def _read_widths(self, line: _Line) -> None:
        name = line.take()
        line.require(_WIDTH_NAME.fullmatch(name), "a width's name is one capital letter other than C")
        line.require(name not in self.widths, f"the width {name} is declared twice")
        line.expect("=")
        choices = [_bits(line, line.take())]
        while line.peek():
            choices.append(_bits(line, line.take()))
        self.widths[name] = tuple(dict.fromkeys(choices))
        count = math.prod(map(len, self.widths.values()))
        line.require(count <= _MAX_INSTANCES, f"a rule may have at most {_MAX_INSTANCES} choices of widths")

    def _term(self, line: _Line, depth: int = 0) -> _Draft:
        name = line.take()
        line.require(depth < _MAX_DEPTH, "the expression is nested too deeply")
        draft = self._operation(line, name, depth) if line.peek() in ("(", "[") else self._leaf(line, name)
        if line.accept(":"):
            width = line.take()
            _unify(line, draft.slot, _Slot(width if width in self.widths else _bits(line, width)))
        return draft

    def _leaf(self, line: _Line, name: str) -> _Draft:
        if _NUMBER.fullmatch(name):
            return _Draft(str(_number(name)))
        if name in self.widths:
            return _Draft(name)
        expected = "expected an operation, a number, a variable such as x, a constant such as C1, or a declared width"
        line.require(_VARIABLE.fullmatch(name) or is_constant_name(name), expected)
        return self.names.setdefault(name, _Draft(name))

    def _operation(self, line: _Line, name: str, depth: int) -> _Draft:
        line.require(name in SIGNATURES, f"there is no operation '{name}'")
        signature, flags = SIGNATURES[name], []
        if line.accept("["):
            while not line.accept("]"):
                flags.append(line.take())
                line.require(flags[-1] in signature.flags, f"{name} has no flag '{flags[-1]}'")
        slots = {"a": _Slot(), "b": _Slot(), "1": _Slot(1)}
        operands: list[_Draft] = []
        for letter in signature.operands:
            line.expect("," if operands else "(")
            operands.append(self._term(line, depth + 1))
            _unify(line, operands[-1].slot, slots[letter])
        line.expect(")")
        size = 1 + sum(operand.size for operand in operands)
        line.require(size <= MAX_TERMS, f"an expression may have at most {MAX_TERMS} terms")
        return _Draft(name, slots[signature.result], tuple(operands), frozenset(flags), size)

    def finish(self) -> Rule:
        terms = {keyword: tuple(draft.finish() for draft in drafts) for keyword, drafts in self.clauses.items()}
        self._require(terms["from"] and terms["to"], "needs both 'from' and 'to'")
        rule = Rule(
            self.name,
            terms["from"][0],
            terms["to"][0],
            self.widths,
            terms["if"],
            terms["given"],
            self.demanded,
            self.position,
        )
        self._require(
            not rule.pattern.is_constant and rule.pattern.operands, "must start from an operation on a variable"
        )
        self._require(all(term.is_constant for term in rule.preconditions), "has a variable in 'if'; use 'given'")
        bound = {name for root in (rule.pattern, *rule.guards) for name in _bound_by(root)}
        for term in rule.terms():
            self._require(term.width in self.widths or isinstance(term.width, int), "needs a line 'width N = ...'")
            if term.is_variable or is_constant_name(term.name):
                self._require(term.name in bound, f"uses {term.name}, which 'from' does not bind")
            elif _NUMBER.fullmatch(term.name):
                bits = term.width if isinstance(term.width, int) else min(self.widths[term.width])
                self._require(-(1 << bits - 1) <= int(term.name) < 1 << bits, f"has {term.name} in only {bits} bits")
        for name in self.widths:
            self._require(name in bound, f"declares the width {name}, which 'from' does not use")
        self._require(any(True for _ in rule.instances()), "has no widths for which its casts are valid")
        return rule

    def _require(self, condition: object, cause: str) -> None:
        if not condition:
            raise InputError(f"the rule '{self.name}' {cause}", self.position)


def _bound_by(pattern: Term) -> Iterator[Width]:
    """The names and widths to which a match gives a value. An expression in constants is only compared."""
    yield pattern.width
    if pattern.is_variable or is_constant_name(pattern.name):
        yield pattern.name
    elif not pattern.is_constant:
        for operand in pattern.operands:
            yield from _bound_by(operand)


def _number(token: str) -> int:
    return int(token, 16 if "x" in token else 10)


def _bits(line: _Line, token: str) -> int:
    is_valid = token.isascii() and token.isdigit() and 1 <= int(token) <= MAX_BITS
    line.require(is_valid, f"expected a width from 1 to {MAX_BITS}, or the name of one that is declared")
    return int(token)


def _unify(line: _Line, first: _Slot, second: _Slot) -> None:
    one, other = first.root(), second.root()
    if one is not other:
        agree = None in (one.width, other.width) or one.width == other.width
        line.require(agree, f"this has {one.width} bits where {other.width} are needed")
        one.width = one.width or other.width
        other.parent = one
