"""Writes rules and expressions in the format that the parser reads."""

from collections import Counter
from collections.abc import Iterable, Mapping

from burnish.checker.straightline.goal import ALL_BITS
from burnish.rules.model import Rule, Term, Width, is_constant_name
from burnish.rules.parser import DEFAULT_WIDTH, HEADER
from burnish.rules.signatures import SIGNATURES
from burnish.semantics.expressions import Apply, Expr, Input, instructions_in

_HEXADECIMAL_FROM = 1 << 16


def print_rules(rules: Iterable[Rule]) -> str:
    return "\n".join([f"{HEADER}\n", *map(print_rule, rules)])


def print_rule(rule: Rule) -> str:
    printer = _Printer(DEFAULT_WIDTH if DEFAULT_WIDTH in rule.widths else None)
    lines = [("width", f"{name} = {' '.join(map(str, choices))}") for name, choices in rule.widths.items()]
    taken = {term.name for term in rule.terms()}
    for term in _shared(rule):
        name = next(name for index in range(1, len(taken) + 2) if (name := f"t{index}") not in taken)
        lines.append(("let", f"{name} = {printer.text(term)}"))
        printer.names[term] = name
        taken.add(name)
    lines.append(("from", printer.text(rule.pattern)))
    lines += [("given", printer.text(term)) for term in rule.guards]
    lines += [("if", printer.text(term)) for term in rule.preconditions]
    lines += [("read", hex(rule.demanded))] if rule.demanded != ALL_BITS else []
    lines.append(("to", printer.text(rule.replacement)))
    return f"rule {rule.name}\n" + "".join(f"  {keyword:<5} {text}\n" for keyword, text in lines)


def _shared(rule: Rule) -> list[Term]:
    """The operations on variables that are operands more than once, operands first."""
    distinct = list(dict.fromkeys(rule.terms()))
    uses = Counter(operand for term in distinct for operand in term.operands)
    return [term for term in distinct if uses[term] > 1 and term.operands and not term.is_constant]


class _Printer:
    """Gives a width only where the parser could not infer it."""

    def __init__(self, default: Width | None) -> None:
        self.default = default
        self.names: dict[Term, str] = {}
        self.declared: set[Term] = set()

    def text(self, term: Term, is_implied: bool = False) -> str:
        if term in self.names:
            return self.names[term]
        width = "" if is_implied or term.width == self.default else f":{term.width}"
        if not term.operands:
            is_known = term in self.declared
            if term.is_variable or is_constant_name(term.name):
                self.declared.add(term)
            return _spelled(term.name) + ("" if is_known else width)
        signature = SIGNATURES[term.name]
        is_settled = is_implied and signature.result == "a"
        varying = [o for o, letter in zip(term.operands, signature.operands, strict=True) if letter == "a"]
        leader = next((operand for operand in varying if not operand.is_constant), varying[0])
        operands = [
            self.text(operand, letter == "1" or is_settled or operand is not leader)
            for operand, letter in zip(term.operands, signature.operands, strict=True)
        ]
        return f"{term.name}{_flags(term.flags)}({', '.join(operands)}){width if signature.result == 'b' else ''}"


def _flags(flags: frozenset[str]) -> str:
    return f"[{' '.join(sorted(flags))}]" if flags else ""


def _spelled(name: str) -> str:
    """A large number in hexadecimal, when it looks like a mask."""
    if not name.lstrip("-").isdigit() or abs(int(name)) < _HEXADECIMAL_FROM:
        return name
    hexadecimal = hex(int(name))
    return hexadecimal if len(set(hexadecimal.lstrip("-")[2:])) < len(set(name.lstrip("-"))) else name


def print_expression(root: Expr, names: Mapping[Expr, str]) -> str:
    """On one line, for messages: `t1 = lshr(x, 1); sub(t1, and(t1, 3))`. The nodes in `names` are not spelled out."""
    spelled = dict(names)
    nodes = instructions_in(root, stop=names)
    uses = Counter(operand for node in nodes for operand in node.operands)
    definitions: list[str] = []

    def text(node: Expr) -> str:
        if node in spelled or not isinstance(node, Apply):
            return spelled.get(node) or (node.name if isinstance(node, Input) else _spelled(repr(node)))
        width = f":{node.bits}" if node.name in SIGNATURES and SIGNATURES[node.name].result == "b" else ""
        return f"{node.name}{_flags(node.op.flags)}({', '.join(map(text, node.operands))}){width}"

    for node in nodes:
        if uses[node] > 1:
            name = f"t{len(definitions) + 1}"
            definitions.append(f"{name} = {text(node)}; ")
            spelled[node] = name
    return "".join(definitions) + text(root)
