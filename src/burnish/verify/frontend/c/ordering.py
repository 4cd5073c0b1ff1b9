"""Finds the pairs of evaluations that C does not order, and whose order may matter."""

import re
from collections.abc import Collection, Iterator
from functools import cache
from itertools import product
from typing import NamedTuple

from burnish.ir.graph import reachable
from burnish.semantics.libcall_types import CType, State
from burnish.semantics.libcalls import LIBRARY_FUNCTIONS
from burnish.verify.frontend.c.constants import PARTIAL
from burnish.verify.frontend.c.hazards import Hazard, Kind
from burnish.verify.frontend.c.syntax import (
    HIDDEN_EFFECT,
    RENAMING,
    FunctionSyntax,
    Node,
    Syntax,
    bare,
    designators,
    direct_callee,
    evaluates_operands,
)

_UNORDERED = (
    "CallExpr",
    "BinaryOperator",
    "CompoundAssignOperator",
    "ArraySubscriptExpr",
    "InitListExpr",
    "AtomicExpr",
    "GCCAsmStmt",
)
#: The tree lacks the evaluation of the lengths in their types.
_SPELL_TYPES = ("VarDecl", "ParmVarDecl", "TypedefDecl", "CStyleCastExpr", "UnaryExprOrTypeTraitExpr")
_JUMPS = ("ReturnStmt", "GotoStmt", "BreakStmt", "ContinueStmt")
_OPAQUE = ("GCCAsmStmt", "AtomicExpr", "CleanupAttr")
#: Clang gives these builtins no attributes. Only the loads and the stores among them touch memory.
_NEON = "__builtin_neon_v"
_NUMBER = re.compile(r"(?:(?:const|volatile|unsigned|signed) )*(short|int|long|long long|float|double)")
_POINTER = re.compile(r".*\*(?: ?(?:const|volatile|restrict|__restrict))*")
_ELEMENT = re.compile(r"(\w+(?:(?:->|\.)\w+)*)\[(0|[1-9]\d*)\]")
#: Of an object whose reads other code can tell apart by their order. A pointer to a function has parameters after it.
_OBSERVED = re.compile(r"volatile[^*]*$|\*volatile[\w ]*\)")
#: The other `const` functions may be undefined for some arguments.
_TOTAL_CALLS = re.compile(r"__builtin_(?!assume|unreachable)")
_TOTAL_CASTS = re.compile(r"LValueToRValue|NoOp|ToVoid|FunctionTo.*|Integral(Cast|ToBoolean|ToFloating)|FloatingCast")


class _Location(NamedTuple):
    """Each part is None where it is not known."""

    variable: str | None = None
    #: Whether only its name leads to the variable.
    is_private: bool = False
    #: Each struct that it lies in, with the id of its member there.
    members: frozenset[tuple[str, str]] = frozenset()
    type: str | None = None

    def may_overlap(self, other: "_Location") -> bool:
        variables, types = {self.variable, other.variable}, {self.type, other.type}
        if len(variables) > 1 and (None not in variables or self.is_private or other.is_private):
            return False
        # A store may give another type to what has no declared one.
        if variables != {None} and len(types - {None}) > 1:
            return False
        return all(dict(other.members).get(struct, member) == member for struct, member in self.members)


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
    #: Of an access such as `a[2]` that is not volatile, what names the array, and the index.
    element: tuple[str, ...] = ()


class _Body:
    """The evaluations of one function that access memory, and the groups of them that C does not order."""

    def __init__(self, unit: Syntax, syntax: FunctionSyntax) -> None:
        self._unit, self._syntax = unit, syntax
        self.unordered: list[tuple[Node, list[_Evaluation], list[_Evaluation]]] = []
        within: dict[Node, list[_Evaluation]] = {}
        for node in syntax.nodes:
            operands = [within.pop(child) for child in node.children]
            is_unordered = node.kind in _UNORDERED and node["opcode"] not in ("&&", "||", ",")
            inner: list[_Evaluation] = []
            for operand in operands if evaluates_operands(node) else ():
                if is_unordered and inner and operand:
                    self.unordered.append((node, list(inner), operand))
                inner += operand
            own = self._evaluation(node)
            if own and own.writes and node.kind in ("BinaryOperator", "CompoundAssignOperator"):
                # A store follows its operands' values, and so their calls, but not their side effects (C11 6.5.16p3).
                stores = [each for each in inner if each.writes - {_WORLD} and each.node.kind != "CallExpr"]
                self.unordered.append((node, [each for each in stores if _may_be_pending(each, node)], [own]))
            within[node] = [*inner, own] if own else inner
        self.evaluations = within[syntax.definition]
        self.callees = {each.callee for each in self.evaluations if each.callee}

    def _evaluation(self, node: Node) -> _Evaluation | None:
        opcode = node["opcode"]
        if node.is_store or node.is_read:
            return self._access(node)
        if node.kind == "CallExpr" and (name := direct_callee(node)):
            return _Evaluation(node, callee=name)
        if node.kind in ("CallExpr", *_OPAQUE):
            return _Evaluation(node, writes=_ANYTHING)
        if node.kind in _SPELL_TYPES and (lengths := self._unit.lengths_in(node)):
            return _Evaluation(node, _ANYTHING - {_WORLD}, _ANYTHING if HIDDEN_EFFECT.search(lengths) else _NOTHING)
        if node.kind == "VAArgExpr":
            return _Evaluation(node, writes=frozenset([_Location(type="va_list")]))
        if (
            opcode in ("/", "%")
            and node.children[1].kind != "IntegerLiteral"
            and not re.search("float|double", node.type)
        ):
            return _Evaluation(node, reads=frozenset([_WORLD]))
        if _may_be_undefined(self._unit, node):
            return _Evaluation(node, reads=frozenset([_GUARD]))
        return _Evaluation(node, writes=frozenset([_WORLD])) if node.kind in _JUMPS else None

    def _access(self, node: Node) -> _Evaluation:
        lvalue = node.children[0]
        if re.search(r"_Atomic\(.*\)$", lvalue.type):
            return _Evaluation(node, writes=_ANYTHING)
        places, path = self._locations(lvalue), list(designators(lvalue))
        writes, element = places if node.is_store else places & {_WORLD}, tuple[str, ...]()
        if _WORLD not in places and (indexed := _ELEMENT.fullmatch(self._unit.text(lvalue))):
            variables = [each["referencedDecl"]["id"] for each in lvalue.walk() if each.kind == "DeclRefExpr"]
            element = f"{variables} {indexed[1]}", indexed[2]
        indices = (each.children[1] for each in path if each.kind == "ArraySubscriptExpr")
        may_miss = path[-1].kind != "DeclRefExpr" or any(map(_reads_variable, indices))
        places |= {_GUARD} if may_miss or _may_be_undefined(self._unit, node) else set()
        return _Evaluation(node, places, writes, element=element)

    def _has_other_name(self, variable: Node) -> bool:
        own = self._syntax.variables.get(variable["id"])
        in_block = [each.kind for each in own.children] if own else []
        return not RENAMING.isdisjoint([*in_block, *self._unit.declared.get(variable["name"], ())])

    def _locations(self, lvalue: Node) -> frozenset[_Location]:
        path, local = list(designators(lvalue)), self._syntax.local_of(lvalue)
        if path[-1].kind in ("StringLiteral", "CompoundLiteralExpr"):
            return _NOTHING
        if path[-1].kind in ("GenericSelectionExpr", "ChooseExpr"):
            names = (each for each in path[-1].walk() if each.kind == "DeclRefExpr")
            return _ANYTHING.union(*(self._locations(each) for each in names)) - {_GUARD}
        variable = path[-1]["referencedDecl"]
        name = local["id"] if local else variable and variable["name"]
        if variable and not local and self._has_other_name(variable):
            name = None
        elif variable and variable["id"] in self._syntax.statics:
            name = f"{self._syntax.definition['name']}.{name}"
        number = _NUMBER.fullmatch(lvalue.type)
        type = number[1] if number else "pointer" if _POINTER.fullmatch(lvalue.type) else None
        unit, selections = self._unit, [node for node in path if node.kind == "MemberExpr"]
        pairs = {
            (unit.canonical(each.children[0].type).rstrip("*"), each["referencedMemberDecl"]) for each in selections
        }
        members = frozenset(each for each in pairs if each[0] != "struct" and each[1] not in unit.bit_fields)
        if not unit.has_strict_aliasing or any(member in unit.unions for _, member in pairs):
            members, type = frozenset(), None
        place = _Location(name, local is not None and local not in self._syntax.address_taken, members, type)
        return frozenset([place, _WORLD] if _OBSERVED.search(lvalue.type) else [place])


def _may_be_undefined(unit: Syntax, node: Node) -> bool:
    """Whether it is an operation, other than an access, that is not known to be defined for all values."""
    if node["castKind"]:
        is_to_bytes = node["castKind"] == "BitCast" and re.fullmatch(r"(const )?(void|char) \*", node.type)
        return not _TOTAL_CASTS.fullmatch(node["castKind"]) and not is_to_bytes and _reads_variable(node)
    opcode, operands = node["opcode"], node.children
    if opcode in (None, "=", ",", "&&", "||", "!", "~", "__extension__") or node["valueCategory"] == "lvalue":
        return False
    opcode = opcode.removesuffix("=") if node.kind == "CompoundAssignOperator" else opcode
    if opcode in ("/", "%", "<<", ">>") and not re.search("float|double", node.type):
        amount = int(operands[1]["value"]) if operands[1].kind == "IntegerLiteral" else -1
        is_signed_shift = opcode == "<<" and "unsigned" not in node.type and _reads_variable(node)
        is_safe = amount > 0 if opcode in ("/", "%") else 0 <= amount < 32 and not is_signed_shift
        return not is_safe and (node.is_store or _reads_variable(node) or amount == 0)
    if not node.is_store and not _reads_variable(node):
        return False
    if node.is_address or any(_POINTER.fullmatch(each.type) for each in operands):
        return True
    type = node["computeResultType"]["qualType"] if node["computeResultType"] else node.type
    return opcode in ("+", "-", "*", "++", "--") and not re.search("unsigned|float|double", unit.canonical(type))


def _reads_variable(node: Node) -> bool:
    return node["castKind"] == "LValueToRValue" or any(map(_reads_variable, node.children))


def _may_loop_for_ever(node: Node) -> bool:
    """A loop whose test is not constant may be taken to end (C11 6.8.5p6)."""
    if node.kind in ("WhileStmt", "DoStmt", "ForStmt"):
        return not node["test"] or (not _reads_variable(node["test"]) and bare(node["test"])["value"] != "0")
    return node.kind == "LabelStmt"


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


class Ordering:
    """Of one translation unit. No write can change the variables named in `constants`."""

    def __init__(self, syntax: Syntax, constants: Collection[str]) -> None:
        self._syntax, self._constants = syntax, constants
        self._body = cache(lambda name: _Body(syntax, syntax.functions[name]))
        self._effects_of_call = cache(self._summary)

    def reads_beside_calls(self, name: str) -> Iterator[Hazard]:
        """Those of a variable that has no initialiser, which may come before a call that does not return."""
        function = self._syntax.functions[name]
        unset = {key for key, node in function.locals.items() if node.kind == "VarDecl" and not node["init"]}
        reason = "C does not fix the order of a call and a read of a variable that may be unwritten"
        for _, earlier, later in self._body(name).unordered:
            for call, read in (*product(earlier, later), *product(later, earlier)):
                if call.node.kind == "CallExpr" and any(place.variable in unset for place in read.reads):
                    sites = function.site(call.node, Kind.CALL), function.site(read.node, Kind.VALUE)
                    yield Hazard("unwritten", reason, sites, is_timed=True)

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
            elif PARTIAL.fullmatch(callee) or not _TOTAL_CALLS.match(callee):
                reads.add(_GUARD)
        return (set(), set(_ANYTHING)) if writes >= _ANYTHING else (reads, writes)

    def _conflict(self, first: _Evaluation, second: _Evaluation) -> bool:
        if first.element and second.element and first.element[0] == second.element[0]:
            return first.element == second.element and bool(first.writes or second.writes)
        one, other = (self._effects_of_call(each.callee) if each.callee else each[1:3] for each in (first, second))
        pairs = (*product(one[1], (*other[0], *other[1])), *product(other[1], one[0]))
        return any(read.variable not in self._constants and written.may_overlap(read) for written, read in pairs)

    def _is_identified(self, function: FunctionSyntax, earlier: Node, later: Node) -> bool:
        """Whether the mark of the later evaluation can name the earlier by its result."""
        is_conditional = any(each.is_conditional for each in function.enclosing(earlier) - function.enclosing(later))
        is_scalar = "*" in earlier.type or earlier.type.startswith("enum") or self._syntax.size_of(earlier.type)
        return bool(is_scalar) and not is_conditional

    def hazards(self, name: str) -> Iterator[Hazard]:
        function = self._syntax.functions[name]
        for node, earlier, later in self._body(name).unordered:
            for pair in (pair for pair in product(earlier, later) if self._conflict(*pair)):
                sites = tuple(function.site(each.node, _kind(each)) for each in pair)
                texts = " and ".join(f"`{self._syntax.text(each.node)}`" for each in pair)
                # GCC evaluates arguments from the right, and operands from the left.
                key = " ".join([node.kind, *sorted(each.callee or _kind(each).name for each in pair)])
                if not self._is_identified(function, *(each.node for each in pair)):
                    key += self._syntax.text(function.statement_of(pair[0].node)).replace(" ", "")
                yield Hazard(key, f"C does not fix the order of {texts}, which may matter", sites, is_timed=True)


def _kind(evaluation: _Evaluation) -> Kind:
    node = evaluation.node
    if node.kind in ("CallExpr", "GCCAsmStmt"):
        return Kind.WHOLE_CALL
    if node.is_store:
        return Kind.WRITE
    return Kind.READ if node["castKind"] == "LValueToRValue" else Kind.VALUE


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
