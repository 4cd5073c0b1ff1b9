"""Finds, in the syntax tree, what C leaves undefined or unspecified and the IR shows no trace of.

None of it can be checked on the IR, so the target may have only the hazards that the source has. One kind is a pair of
evaluations that C does not order and whose order may matter. The other is each access by a function that is subject to
a rule which the IR lacks, such as that of a local `restrict` pointer.
"""

import operator
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from typing import NamedTuple

from burnish.ir.graph import reachable
from burnish.semantics.libcall_types import CType, State
from burnish.semantics.libcalls import LIBRARY_FUNCTIONS
from burnish.verify.frontend.c.preprocess import CLOCK
from burnish.verify.frontend.c.syntax import FunctionSyntax, Node, Syntax, designators

_UNORDERED = (
    "CallExpr",
    "BinaryOperator",
    "CompoundAssignOperator",
    "ArraySubscriptExpr",
    "InitListExpr",
    "AtomicExpr",
    "GCCAsmStmt",
)
_JUMPS = ("ReturnStmt", "GotoStmt", "BreakStmt", "ContinueStmt")
_TESTS = ("<", "<=", ">", ">=", "==", "!=", "&&", "||")
_OPAQUE = ("GCCAsmStmt", "AtomicExpr", "CleanupAttr")
#: The library functions that return their constant argument without its `const`.
_DROP_CONST = frozenset(["strchr", "strrchr", "strstr", "strpbrk", "memchr", "bsearch", "strtol", "strtoul", "strtod"])
#: Clang gives these builtins no attributes. Only the loads and the stores among them touch memory.
_NEON = "__builtin_neon_v"
#: The `const` functions that are undefined for some arguments.
_PARTIAL = re.compile(r"(__builtin_)?((l*|imax)(abs|div)|c[lt]z[a-z]*)")
_NUMBER = re.compile(r"(?:(?:const|volatile|unsigned|signed) )*(short|int|long|long long|float|double)")
_POINTER = re.compile(r".*\*(?: ?(?:const|volatile|restrict|__restrict))*")
_ELEMENT = re.compile(r"(\w+(?:(?:->|\.)\w+)*)\[(0|[1-9]\d*)\]")
_VARIABLE_LENGTH = re.compile(r"\[(?!\d*\])")
#: Of an object whose reads other code can tell apart by their order. A pointer to a function has parameters after it.
_OBSERVED = re.compile(r"volatile[^*]*$|\*volatile[\w ]*\)")
#: With their usual widths.
_SIGNED = {"int": 32, "long": 64, "long long": 64, "__int128": 128}
_OPERATORS: dict[str, Callable[..., int]] = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_CONST_OBJECT = re.compile(r"const [^*]*|.*\*const[^*]*")


@dataclass(frozen=True)
class Hazard:
    key: str
    reason: str = field(compare=False)
    #: Whether the source is not modelled either, so that to lose the hazard is as bad as to add it.
    must_stay: bool = False


class _Location(NamedTuple):
    """Each part is None where it is not known."""

    variable: str | None = None
    #: Whether only its name leads to the variable.
    is_private: bool = False
    member: str | None = None
    type: str | None = None

    def may_overlap(self, other: "_Location") -> bool:
        if self.is_private or other.is_private:
            return self.variable == other.variable and self._agrees(other)
        return self._agrees(other)

    def _agrees(self, other: "_Location") -> bool:
        return all(None in pair or pair[0] == pair[1] for pair in zip(self, other, strict=True))


#: Input and output, `errno`, volatile objects, and whether the program goes on.
_WORLD = _Location("the world", is_private=True)
#: An operation that is undefined for some operands may rely on a call before it not to return for those.
_GUARD = _Location("the guard", is_private=True)
#: What a mathematical function writes. A pointer to `int` may lead there.
_ERRNO = _Location("the error number", type="int")
_ANYTHING = frozenset([_Location(), _WORLD, _GUARD])
_NOTHING = frozenset[_Location]()


class _Evaluation(NamedTuple):
    node: Node
    reads: frozenset[_Location] = _NOTHING
    writes: frozenset[_Location] = _NOTHING
    #: Of a direct call, whose effects are its callee's.
    callee: str | None = None
    #: Of an access such as `a[2]` that is not volatile, the text of the array and of the index.
    element: tuple[str, ...] = ()


class _Body:
    """The evaluations of one function that access memory, and the groups of them that C does not order."""

    def __init__(self, unit: Syntax, syntax: FunctionSyntax) -> None:
        self._unit, self._syntax = unit, syntax
        self.unordered: list[tuple[list[_Evaluation], list[_Evaluation]]] = []
        within: dict[Node, list[_Evaluation]] = {}
        for node in syntax.nodes:
            operands = [within.pop(child) for child in node.children]
            is_unordered = node.kind in _UNORDERED and node["opcode"] not in ("&&", "||", ",")
            inner: list[_Evaluation] = []
            for operand in operands if _evaluates_operands(node) else ():
                if is_unordered and inner and operand:
                    self.unordered.append((list(inner), operand))
                inner += operand
            own = self._evaluation(node)
            if own and own.writes and node.kind in ("BinaryOperator", "CompoundAssignOperator"):
                # A store follows its operands' values, and so their calls, but not their side effects (C11 6.5.16p3).
                stores = [each for each in inner if each.writes - {_WORLD} and each.node.kind != "CallExpr"]
                self.unordered.append(([each for each in stores if _may_be_pending(each, node)], [own]))
            within[node] = [*inner, own] if own else inner
        self.evaluations = within[syntax.definition]
        self.callees = {each.callee for each in self.evaluations if each.callee}

    def _evaluation(self, node: Node) -> _Evaluation | None:
        opcode = node["opcode"]
        is_store = node.kind == "CompoundAssignOperator" or opcode in ("=", "++", "--")
        if is_store or node["castKind"] == "LValueToRValue":
            if re.search(r"_Atomic\(.*\)$", node.children[0].type):
                return _Evaluation(node, writes=_ANYTHING)
            places = self._locations(node.children[0])
            indexed = _WORLD not in places and _ELEMENT.fullmatch(self._unit.text(node.children[0]))
            writes = places if is_store else places & {_WORLD}
            indices = (each.children[1] for each in designators(node.children[0]) if each.kind == "ArraySubscriptExpr")
            places |= {_GUARD} if any(map(_reads_variable, indices)) or _may_be_out_of_range(node) else set()
            return _Evaluation(node, places, writes, element=indexed.groups() if indexed else ())
        if node.kind == "CallExpr" and (name := direct_callee(node)):
            return _Evaluation(node, callee=name)
        if node.kind in ("CallExpr", *_OPAQUE):
            return _Evaluation(node, writes=_ANYTHING)
        if node.kind == "VAArgExpr":
            return _Evaluation(node, writes=frozenset([_Location(type="va_list")]))
        if (
            opcode in ("/", "%")
            and node.children[1].kind != "IntegerLiteral"
            and not re.search("float|double", node.type)
        ):
            return _Evaluation(node, reads=frozenset([_WORLD]))
        if _may_be_out_of_range(node):
            return _Evaluation(node, reads=frozenset([_GUARD]))
        return _Evaluation(node, writes=frozenset([_WORLD])) if node.kind in _JUMPS else None

    def _locations(self, lvalue: Node) -> frozenset[_Location]:
        path, local = list(designators(lvalue)), self._syntax.local_of(lvalue)
        if path[-1].kind in ("StringLiteral", "CompoundLiteralExpr"):
            return _NOTHING
        if path[-1].kind in ("GenericSelectionExpr", "ChooseExpr"):
            names = (each for each in path[-1].walk() if each.kind == "DeclRefExpr")
            return _ANYTHING.union(*(self._locations(each) for each in names)) - {_GUARD}
        variable = path[-1]["referencedDecl"]
        name = local["id"] if local else variable and variable["name"]
        if variable and variable["id"] in self._syntax.statics:
            name = f"{self._syntax.definition['name']}.{name}"
        elif not local and "AliasAttr" in self._unit.declared.get(name, ()):
            name = None
        number = _NUMBER.fullmatch(lvalue.type)
        type = number[1] if number else "pointer" if _POINTER.fullmatch(lvalue.type) else None
        members = [node["referencedMemberDecl"] for node in path if node.kind == "MemberExpr"]
        member = members[0] if members and (type or lvalue.type.endswith("char")) else None
        if not self._unit.has_strict_aliasing or not self._unit.union_members.isdisjoint(members):
            member = type = None
        place = _Location(name, local is not None and local not in self._syntax.address_taken, member, type)
        return frozenset([place, _WORLD] if _OBSERVED.search(lvalue.type) else [place])


def _may_be_out_of_range(node: Node) -> bool:
    """Whether it is an operation on a variable, other than an access, that is undefined for some of its values."""
    opcode, is_update = node["opcode"] or "", node.kind == "CompoundAssignOperator" or node["opcode"] in ("++", "--")
    opcode = opcode.removesuffix("=") if is_update else opcode
    if opcode in ("+", "-", "*", "<<", "++", "--") and node["valueCategory"] != "lvalue":
        is_pointer = _POINTER.fullmatch(node.type) and (opcode != "*")
        is_promoted = is_update and node["computeResultType"] and node["computeResultType"]["qualType"] != node.type
        if node.type in _SIGNED or is_pointer or is_promoted:
            return is_update or _reads_variable(node)
    if is_update and opcode in ("/", "%"):
        return node.children[1].kind != "IntegerLiteral"
    if opcode in ("<<", ">>"):
        return _reads_variable(node.children[1])
    is_address = opcode == "&" and node.kind == "UnaryOperator"
    return bool(is_address or node.is_decay or node["castKind"] == "FloatingToIntegral") and _reads_variable(node)


def _reads_variable(node: Node) -> bool:
    return node["castKind"] == "LValueToRValue" or any(map(_reads_variable, node.children))


def _may_loop_for_ever(node: Node) -> bool:
    """A loop whose test is not constant may be taken to end (C11 6.8.5p6)."""
    if node.kind in ("WhileStmt", "DoStmt"):
        test = node.children[node.kind == "DoStmt"]
        return not _reads_variable(test) and _value(test) != 0
    if node.kind == "ForStmt":
        # The tree leaves out the clauses that are absent, so the test is known only if it is a comparison.
        return not any(each["opcode"] in _TESTS and _reads_variable(each) for each in node.children[:-1])
    return node.kind == "LabelStmt"


def _is_folded_with_names(node: Node, function: FunctionSyntax) -> bool:
    """Whether it is signed arithmetic on constants, of which some are enumerators or `const` variables."""

    def names(expression: Node) -> list[Node]:
        return [each["referencedDecl"] for each in expression.walk() if each.kind == "DeclRefExpr"]

    def is_constant(name: Node) -> bool:
        return name.kind == "EnumConstantDecl" or (name.kind == "VarDecl" and name.type.startswith("const "))

    if node["opcode"] not in (*_OPERATORS, "<<") or node.type not in _SIGNED:
        return False
    used = reachable(names(node), lambda name: names(function.locals.get(name["id"], name)))
    return bool(used) and all(map(is_constant, used))


def _pun(lvalue: Node) -> tuple[str, str] | None:
    """Of `*(int *)p`, `((struct s *)p)->x` or `q = (struct s *)p`, the type that `p` has and the new one."""
    is_kept = lvalue["opcode"] == "=" or (lvalue.kind == "VarDecl" and lvalue["init"])
    if is_kept and re.fullmatch(r"(const )?(struct )?\w+ \*", lvalue.type):
        type = "" if re.search(r"\b(void|char|u?int8_t) ", lvalue.type) else lvalue.type.removesuffix(" *")
    elif lvalue.kind == "MemberExpr" and lvalue["isArrow"]:
        type = lvalue.children[0].type.removesuffix(" *")
    elif lvalue.kind in ("UnaryOperator", "ArraySubscriptExpr") and lvalue["valueCategory"] == "lvalue":
        number = _NUMBER.fullmatch(lvalue.type)
        type = number[1] if number else lvalue.type if re.fullmatch(r"(const )?struct \w+", lvalue.type) else ""
    else:
        return None
    pointer = lvalue.children[lvalue["opcode"] == "="]
    while pointer.kind == "ParenExpr":
        pointer = pointer.children[0]
    before = pointer.children[0].type.removeprefix("const ") if pointer["castKind"] == "BitCast" else "void"
    return None if not type or re.search("void|char|int8_t", before) else (before, type.removeprefix("const "))


def _arrays_taken_as_pointers(function: FunctionSyntax) -> Iterator[Node]:
    """Other than by a subscript, which is checked, or for a call."""
    casts = ("ImplicitCastExpr", "CStyleCastExpr", "ParenExpr")
    parents = (node for node in function.nodes if node.kind in ("ArraySubscriptExpr", "CallExpr"))
    direct = reachable(parents, lambda node: [each for each in node.children if each.kind in casts])
    return (node.children[0] for node in function.nodes if node.is_decay and node not in direct)


def _value(node: Node) -> int | None:
    """Of sums and products of literals, with no limit on its size."""
    if node.kind == "IntegerLiteral":
        return int(node["value"])
    if node.kind not in ("ParenExpr", "ImplicitCastExpr") and not (
        node["opcode"] in _OPERATORS and node.type in _SIGNED
    ):
        return None
    *left, right = map(_value, node.children)
    return None if right is None or None in left else _OPERATORS[node["opcode"] or "+"](left[0] if left else 0, right)


def _evaluates_operands(node: Node) -> bool:
    """`sizeof` does so only for an array of variable length (C11 6.5.3.4p2)."""
    if node.kind != "UnaryExprOrTypeTraitExpr":
        return True
    return bool(_VARIABLE_LENGTH.search(node["argType"]["qualType"] if node["argType"] else node.children[0].type))


def _may_be_pending(store: _Evaluation, assignment: Node) -> bool:
    """False if a sequence point within the assignment's operands follows the store."""

    def unsequenced(node: Node) -> list[Node]:
        if node.kind in ("CallExpr", "StmtExpr"):
            return []
        return (
            node.children[1:]
            if node["opcode"] in ("&&", "||", ",") or node.kind == "ConditionalOperator"
            else node.children
        )

    return store.node in reachable([assignment], unsequenced)


def direct_callee(call: Node) -> str | None:
    callee = call.children[0]
    while callee.kind in ("ImplicitCastExpr", "ParenExpr"):
        callee = callee.children[0]
    declaration = callee["referencedDecl"]
    return declaration["name"] if declaration and declaration.kind == "FunctionDecl" else None


class Hazards:
    """Of one translation unit. No write can change the variables named in `constants`.

    The IR does not show where the inner arrays of those in `shapeless` end.
    """

    def __init__(self, syntax: Syntax, constants: Collection[str], shapeless: Collection[str]) -> None:
        self._syntax, self._constants, self._shapeless = syntax, constants, shapeless
        self._body = cache(lambda name: _Body(syntax, syntax.functions[name]))
        self._effects_of_call = cache(self._summary)

    def of(self, name: str) -> Counter[Hazard]:
        return Counter([*self._unordered(name), *set(self._unchecked(name))])

    def unordered_reads_of_locals(self, name: str) -> int:
        """How many reads of a variable that has no initialiser may come before a call that does not return."""
        declared = self._syntax.functions[name].locals.items()
        bare = {key for key, node in declared if node.kind == "VarDecl" and not node["init"]}
        return sum(
            call.node.kind == "CallExpr" and any(place.variable in bare for place in read.reads)
            for earlier, later in self._body(name).unordered
            for call, read in (*product(earlier, later), *product(later, earlier))
        )

    def _reached(self, name: str) -> set[str]:
        return reachable([name], lambda each: self._body(each).callees if each in self._syntax.functions else ())

    def _summary(self, name: str) -> tuple[set[_Location], set[_Location]]:
        """What a call may read and write."""
        reads, writes = set[_Location](), set[_Location]()
        for callee in self._reached(name):
            attributes = self._syntax.declared.get(callee, ())
            if "WeakAttr" not in attributes and (function := self._syntax.functions.get(callee)):
                for each in (each for each in self._body(callee).evaluations if each.node.kind not in _JUMPS):
                    reads.update(place for place in each.reads if place.variable not in function.locals)
                    writes.update(place for place in each.writes if place.variable not in function.locals)
                if any(map(_may_loop_for_ever, function.nodes)):
                    writes.update([_WORLD, _GUARD])
            elif callee == "__errno_location":
                writes.update([_WORLD, _ERRNO])
            elif _is_mathematical(callee):
                reads.add(_WORLD)
                writes.update([_ERRNO] if _sets_errno(callee) and "ConstAttr" not in attributes else [])
            elif callee.startswith(_NEON) and not callee.startswith(f"{_NEON}st"):
                reads.update(_ANYTHING if callee.startswith(f"{_NEON}ld") else ())
            elif "ConstAttr" not in attributes:
                (reads if "PureAttr" in attributes else writes).update(_ANYTHING)
            elif _PARTIAL.fullmatch(callee):
                reads.add(_GUARD)
        return (set(), set(_ANYTHING)) if writes >= _ANYTHING else (reads, writes)

    def _conflict(self, first: _Evaluation, second: _Evaluation) -> bool:
        if first.element and second.element and first.element[0] == second.element[0]:
            return first.element == second.element and bool(first.writes or second.writes)
        one, other = (self._effects_of_call(each.callee) if each.callee else each[1:3] for each in (first, second))
        pairs = (*product(one[1], (*other[0], *other[1])), *product(other[1], one[0]))
        return any(read.variable not in self._constants and written.may_overlap(read) for written, read in pairs)

    def _unordered(self, name: str) -> Iterator[Hazard]:
        names = {node["name"] for node in self._syntax.functions[name].locals.values()}
        found = {}
        for earlier, later in self._body(name).unordered:
            for pair in (pair for pair in product(earlier, later) if self._conflict(*pair)):
                texts = {each.node: f"`{self._syntax.text(each.node)}`" for each in pair}
                # All the arithmetic beside one call counts once, however it is spelled.
                nodes = tuple(each.node for each in pair if each.reads != {_GUARD})
                names_only = {each.node: each.callee for each in pair if each.callee and _is_mathematical(each.callee)}
                text = " and ".join(names_only.get(node, texts[node]) for node in nodes)
                key = re.sub(r"(?<![.>\w])\w+| ", lambda word: "" if word[0] in (" ", *names) else word[0], text)
                found[nodes] = Hazard(
                    key, f"C does not fix the order of {' and '.join(texts.values())}, which may matter"
                )
        yield from found.values()

    def _unchecked(self, name: str) -> Iterator[Hazard]:
        function, text = self._syntax.functions[name], self._syntax.text
        if rule := self._rule_on_control(name):
            yield Hazard(text(function.definition), f"{name} has changed, and {rule}")
        reads = (node for node in function.nodes if node.kind == "ArraySubscriptExpr" or node["opcode"] == "*")
        if CLOCK in text(function.definition) and any(CLOCK in text(each) for each in reads):
            reason = f"{name} has changed, and reads the characters of the date or time of its compilation"
            yield Hazard(text(function.definition), reason, must_stay=True)
        for before, number in filter(None, map(_pun, function.nodes)) if self._syntax.has_strict_aliasing else ():
            yield Hazard(before + number, f"what a `{before}` points to is accessed as `{number}`")
        for array in _arrays_taken_as_pointers(function):
            *parts, root = designators(array)
            if parts and root.kind == "DeclRefExpr" and root["referencedDecl"]["name"] in self._shapeless:
                yield Hazard(text(array), f"a pointer into `{text(array)}` is not checked against its end")
        # Clang does not warn of these within `?:`.
        for node in (node for node in function.nodes if node["opcode"] in _OPERATORS and node.type in _SIGNED):
            if (value := _value(node)) and value >> _SIGNED[node.type] - 1 not in (0, -1):
                yield Hazard(str(value), f"there is an overflow in `{text(node)}`")
        choices = (node for node in function.nodes if node.kind == "ConditionalOperator")
        for node in (node for choice in choices for node in choice.walk() if _is_folded_with_names(node, function)):
            yield Hazard(text(node).replace(" ", ""), f"`{text(node)}` is not checked for overflow within `?:`")
        for index, node in enumerate(function.parameters):
            if re.search(r"\[(?! *(?:static +)?\d* *\])", text(node)):
                yield Hazard(f"length {index}", f"the length in `{text(node)}` must be positive")
        for rule in self._rules_on_accesses(name):
            for callee in self._reached(name) & self._syntax.functions.keys():
                for use, node in _accesses(self._syntax.functions[callee], self._body(callee)):
                    access = f"the {use} `{text(node)}`"
                    yield Hazard(rule + access.replace(" ", ""), f"{access} is not checked against {rule}")

    def _rule_on_control(self, name: str) -> str | None:
        function = self._syntax.functions[name]
        if any("ReturnsTwiceAttr" in self._syntax.declared.get(callee, ()) for callee in self._body(name).callees):
            return "what its variables hold after a `longjmp` is not modelled"
        # Debug information has no block for these statements, and none for a full expression.
        loops = [node for node in function.nodes if node.kind in ("WhileStmt", "DoStmt", "SwitchStmt")]
        unbraced = reachable(loops, lambda node: [each for each in node.children if each.kind != "CompoundStmt"])
        for address in function.addresses:
            *_, root = designators(address.children[0])
            is_temporary = root.kind in ("MaterializeTemporaryExpr", "CallExpr")
            if is_temporary or (root.kind == "CompoundLiteralExpr" and address in unbraced):
                return f"the lifetime of `{self._syntax.text(root)}` is not modelled"
        return None

    def _rules_on_accesses(self, name: str) -> set[str]:
        function, rules = self._syntax.functions[name], set()
        for node in function.nodes:
            declaration = node["referencedDecl"] or node
            is_named = node.kind in ("DeclRefExpr", "MemberExpr") and declaration.kind != "ParmVarDecl"
            if is_named and node.type.endswith("restrict"):
                rules.add(f"the `restrict` of {declaration['name']}")
            elif node.kind in ("ArraySubscriptExpr", "UnaryOperator") and node.type.endswith("restrict"):
                rules.add(f"the `restrict` of {self._syntax.text(node)}")
        for lvalue in (address.children[0] for address in function.addresses):
            *_, root = designators(lvalue)
            is_local = root.kind == "CompoundLiteralExpr" or function.local_of(lvalue)
            is_member = lvalue.kind == "MemberExpr" and "const" not in lvalue.children[0].type
            if (is_local or is_member) and _CONST_OBJECT.fullmatch(lvalue.type) and self._discards_const(name):
                rules.add(f"the `const` of {self._syntax.text(lvalue)}")
        return rules

    def _discards_const(self, name: str) -> bool:
        reached = self._reached(name)
        nodes = (
            node for each in reached & self._syntax.functions.keys() for node in self._syntax.functions[each].nodes
        )
        casts = (node for node in nodes if node["castKind"] in ("BitCast", "NoOp", "PointerToIntegral"))
        is_cast = any(cast.children[0].type.count("const") > cast.type.count("const") for cast in casts)
        return is_cast or not _DROP_CONST.isdisjoint(reached)


def _accesses(function: FunctionSyntax, body: _Body) -> Iterator[tuple[str, Node]]:
    """All that may reach memory through a pointer, or decides what a local pointer is based on."""
    pointers = (node for node in function.locals.values() if node["init"] and _POINTER.fullmatch(node.type))
    yield from (("declaration", node) for node in pointers)
    for node, reads, writes, *_ in body.evaluations:
        if node.kind in ("CallExpr", *_OPAQUE) or (node["opcode"] == "=" and _POINTER.fullmatch(node.type)):
            yield "expression", node
        elif not all(place.is_private for place in reads | writes):
            yield "write to" if writes else "read of", node.children[0]


def _is_mathematical(name: str) -> bool:
    row = LIBRARY_FUNCTIONS.get(name.removeprefix("__builtin_"))
    return (
        row is not None
        and State.VARIABLES not in row.writes
        and bool(row.parameters)
        and set(row.parameters) <= {CType.FLOAT, CType.DOUBLE, CType.LONG_DOUBLE}
    )


def _sets_errno(name: str) -> bool:
    return State.ERRNO in LIBRARY_FUNCTIONS[name.removeprefix("__builtin_")].writes
