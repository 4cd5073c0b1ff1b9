"""Finds the hazards of a function in its syntax tree, other than those of `ordering`."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from hashlib import sha256

from burnish.ir.graph import reachable
from burnish.semantics.libcalls import LIBRARY_FUNCTIONS
from burnish.verify.frontend.c.constants import Constants
from burnish.verify.frontend.c.gcc import differences_of_gcc, is_compilers_choice
from burnish.verify.frontend.c.hazards import Hazard, Kind, Site
from burnish.verify.frontend.c.line_numbers import FILE_MARK, Flow, may_be_file_name, uncertain_lines
from burnish.verify.frontend.c.preprocess import CLOCK
from burnish.verify.frontend.c.syntax import (
    HIDDEN_EFFECT,
    RESTRICTED,
    VECTOR,
    Node,
    Syntax,
    bare,
    designators,
    direct_callee,
    evaluates_operands,
    is_const,
    uncast,
)
from burnish.verify.frontend.c.tokens import tokens
from burnish.verify.frontend.c.understood import foreign_nodes, foreign_text
from burnish.verify.frontend.c.unset import unchecked_reads
from burnish.verify.kernel.c_demands import COPY_OF

#: The library functions whose pointers must be valid even if the length is zero (C11 7.24.1p2).
_COUNTED = re.compile(r"(__builtin_)?(__)?(mem[a-z]+|st[rp]n[a-z]+|bcmp|bcopy|bzero|fwrite)(_chk)?")
_COUNTS_ZEROS = re.compile(r"__builtin_c[lt]z[a-z]*")
_BY_POINTER = (["UnaryOperator"], ["ArraySubscriptExpr"])
_COPIES = re.compile(r"(__builtin_)?(__)?(mem[pc]?cpy|st[rp]n?cpy|strn?cat)(_chk)?")
_COPIES_TYPE = re.compile(r"(__builtin_)?(__)?mem(p?cpy|move)(_chk)?")
#: The end of a function's parameters, if they are not all declared. Those of its result's type may follow.
_OPEN_PARAMETERS = re.compile(r"(\.\.\.|\()\)($|\)[(\[])")
_LENGTH = re.compile(r"\[(?! *(?:(?:static|const|restrict|__restrict) *)*\d* *\])[^\]]*\]")
_ROW = re.compile(r"[^(]*\[(?!\d*\]).*")
_BYTES = re.compile(r"(void|(un)?(signed)?char)\*")
#: The conversions of `printf` that the kernel can replace by other calls, with their types.
_PLAIN_CONVERSIONS = {"%s": "char*", "%c": "int"}


class Rules:
    """Those that one function is subject to."""

    def __init__(self, unit: Syntax, name: str, may_lack_result: Callable[[str | None], bool]) -> None:
        self._unit, self._name, self._function = unit, name, unit.functions[name]
        self._constants, self._may_lack_result = Constants(unit, self._function), may_lack_result

    def hazards(self) -> Iterator[Hazard]:
        yield from self._frozen()
        yield from self._restricted()
        for node in self._constants.unchecked():
            reason = f"`{self._unit.text(node)}` is not checked for an overflow or a value out of bounds"
            yield self._at(node, Kind.VALUE, self._context(node), reason)
        for node in self._function.nodes:
            if is_compilers_choice(self._unit, self._function, self._constants, node):
                reason = f"`{self._unit.text(node)}` may have another value with another compiler or library"
                key = self._unit.text(self._function.statement_of(node)).replace(" ", "")
                yield replace(self._at(node, Kind.VALUE, key, reason), must_stay=True)
            yield from self._of_call(node) if node.kind == "CallExpr" else self._of_node(node)
        yield from self._parts_of_statics()

    def _at(self, node: Node, kind: Kind, key: str, reason: str, is_timed: bool = False) -> Hazard:
        return Hazard(key, reason, (self._function.site(node, kind),), is_timed)

    def _context(self, node: Node) -> str:
        """A key for what may leave no instruction: its text, with that of the conditions which decide if it runs."""
        statement = self._function.statement_of(node)
        is_expression = statement["valueCategory"] and statement.kind != "ConstantExpr"
        if is_expression and not statement.is_store and not self._constants.varies(statement):
            # Nor may its statement leave one, and then no mark says where it is.
            return self._digest([self._name])
        is_conditional = any(each.is_conditional for each in self._function.enclosing(node))
        return self._unit.text(statement if is_conditional else node).replace(" ", "")

    def _of_call(self, call: Node) -> Iterator[Hazard]:
        unit, name, arguments = self._unit, direct_callee(call), call.children[1:]
        if name and (name in LIBRARY_FUNCTIONS or name.startswith("__builtin_")):
            if _COUNTED.fullmatch(name):
                yield self._at(call, Kind.NULL_ARGUMENT, "null", "")
            if _COPIES.fullmatch(name):
                yield self._at(call, Kind.SAME_ARGUMENTS, "same", "")
            if _COPIES_TYPE.fullmatch(name) and arguments[1:]:
                yield from self._of_copied_type(*(bare(each, explicit=True) for each in arguments[:2]))
            if any(_is_row_of_variable_length(bare(each, explicit=True)) for each in arguments):
                yield self._at(call, Kind.CALL, f"row in {name}", f"`{unit.text(call)}` may run past the end of a row")
        if name and _COUNTS_ZEROS.fullmatch(name) and len(arguments) == 1 and self._constants.varies(call):
            yield self._at(call, Kind.ZERO_ARGUMENT, "zero", "")
        if call.type != "void" and not self._function.is_discarded(call) and self._may_lack_result(name):
            reason = f"`{unit.text(call.children[0])}` may end without giving its result"
            yield self._at(call, Kind.WHOLE_CALL, f"result of {name}", reason, True)
        type = self._function_type(bare(call.children[0]) if name else call.children[0])
        given = [unit.canonical(each.type) for each in arguments]
        if name is None:
            yield self._at(call, Kind.CALLEE, f"call of {type}", "")
        # Clang converts the arguments to the parameters of a definition in the old style, and C does not.
        written = [unit.canonical(_unconverted(each).type) for each in arguments]
        if name and written != given and unit.has_old_style(name):
            reason = f"no prototype converts the arguments of `{unit.text(call)}`"
            yield self._at(call, Kind.CALL, f"takes {written}", reason, True)
        if self._is_unprototyped(call, name or "", type, given):
            types = ", ".join(given[_fixed_parameters(type) if name else 0 :])
            reason = f"no prototype vouches for the types in `{unit.text(call)}`"
            yield self._at(call, Kind.CALL, f"takes {types}", reason, True)

    def _of_copied_type(self, destination: Node, origin: Node) -> Iterator[Hazard]:
        """A copy of a variable gives its type to memory that has no declared one (C11 6.5p6)."""
        variable = origin.children[0] if origin["opcode"] == "&" else origin
        *_, root = designators(variable)
        if root.kind != "DeclRefExpr" or (variable is origin and not origin.type.endswith("]")):
            return
        type, expected = self._unit.canonical(variable.type).partition("[")[0] + "*", destination.type
        is_typed = self._unit.canonical(expected) == type or re.search(r"char\*$", self._unit.canonical(expected))
        if not is_typed and not _BYTES.fullmatch(type) and self._has_own_value(destination):
            yield self._at(destination, Kind.VALUE, f"{COPY_OF} {type}{self._unit.members(variable.type)}", "")

    def _function_type(self, node: Node) -> str:
        """Of a function, or of what a pointer to one leads to. The IR has its attributes."""
        type = re.sub(r"(?<=\))__attribute__.*", "", self._unit.canonical(node.type))
        if node["referencedDecl"]:
            return type
        return type.removesuffix("*") if type.endswith("*") else type.replace("(*)", "", 1)

    def _is_unprototyped(self, call: Node, name: str, type: str, given: list[str]) -> bool:
        """Whether some argument is not converted to the type of a parameter."""
        if name.startswith(("__builtin_", "__sync_")) and "printf" not in name and "scanf" not in name:
            return False
        fixed = _fixed_parameters(type)
        if not _OPEN_PARAMETERS.search(type) or len(given) <= fixed:
            return False
        format = bare(call.children[fixed])
        if not fixed or format.kind != "StringLiteral" or not re.fullmatch("f?printf", name):
            return True
        return [_PLAIN_CONVERSIONS.get(each) for each in re.findall("%.", format["value"])] != given[fixed:]

    def _of_node(self, node: Node) -> Iterator[Hazard]:
        unit, text = self._unit, self._unit.text
        if node["castKind"] in ("BitCast", "NoOp"):
            yield from self._of_conversion(node)
        elif node.kind == "DeclRefExpr" and node["referencedDecl"].kind == "FunctionDecl":
            if not any(bare(call.children[0]) is node for call in self._function.calls):
                site = self._function.site(node, Kind.FUNCTION_ADDRESS)._replace(symbol=node["referencedDecl"]["name"])
                yield Hazard(f"call of {self._function_type(node)}", "", (site,))
        elif self._may_overflow_in_lanes(node):
            yield self._at(node, Kind.SIGNED, "lane", "")
        elif self._steps_back_by_unsigned(node):
            # Clang gives it the position of a dereference around it.
            parent = self._function.parent_of(node)
            yield self._at(parent if parent["opcode"] == "*" or parent["isArrow"] else node, Kind.BACKWARD, "back", "")
        elif why := self._unchecked_operation(node):
            yield self._at(node, Kind.VALUE, f"{why} {unit.canonical(node.type)}", f"`{text(node)}` {why}")
        elif self._is_read_through_address(node):
            key = f"through the address of {self._context(node)}"
            yield self._at(node, Kind.VALUE, key, f"`{text(node)}` may be a misaligned access to a packed member")
        elif node.kind == "DeclRefExpr" and self._starts_in_part(node["referencedDecl"]):
            yield self.freezing(f"the end of the member or row that {text(node)} first points into is not modelled")
        elif node.kind == "VAArgExpr":
            key = f"va_arg {unit.canonical(node.type)}"
            yield self._at(node, Kind.READ, key, f"the type of `{text(node)}` may not be that of the argument", True)
        elif node["opcode"] == "*" and node.kind == "UnaryOperator" and self._function.is_discarded(node):
            yield self._at(node, Kind.VALUE, "unused *", f"`{text(node)}` is not used, and so not checked")
        elif (node.kind == "FunctionDecl" and node is not self._function.definition) or (
            node["storageClass"] == "extern" and node.kind == "VarDecl"
        ):
            key = f"{node['name']} {unit.canonical(node.type)}"
            yield Hazard(key, f"the declaration of {node['name']} in a block may not agree with its definition")
        elif node.kind in ("VarDecl", "ParmVarDecl", "TypedefDecl", "CStyleCastExpr", "UnaryExprOrTypeTraitExpr"):
            yield from self._of_lengths(node)
        if self._may_overlap_inexactly(node):
            yield self._at(node, Kind.WRITE, "overlap", "")
        if node.is_store or node["opcode"] == "&" or node["field"]:
            yield from self._of_union(node)

    def _starts_in_part(self, variable: Node) -> bool:
        """Whether it is `static`, and its initialiser has such a pointer, which the kernel may take for a constant."""
        own = self._function.variables.get(variable["id"])
        if variable.kind != "VarDecl" or variable["id"] in self._function.locals:
            return False
        parts = (
            each for declared in ([own] if own else self._unit.parsed(variable["name"])) for each in declared.walk()
        )
        return any(_is_inner(each) for each in parts if each.is_address)

    def _may_overflow_in_lanes(self, node: Node) -> bool:
        """GCC leaves that undefined for signed vectors, and clang wraps."""
        is_arithmetic = (node["opcode"] or "").removesuffix("=") in ("+", "-", "*", "<<", "++", "--")
        vector = is_arithmetic and node["valueCategory"] != "lvalue" and VECTOR.fullmatch(node.type)
        return bool(
            vector and not re.search(r"unsigned|float|double|16$", self._unit.canonical(vector[1] or vector[2]))
        )

    def _steps_back_by_unsigned(self, node: Node) -> bool:
        if (
            node["opcode"] not in ("-", "-=")
            or "*" not in node.type
            or "unsigned" not in (step := node.children[1]).type
        ):
            return False
        size, value = self._unit.size_of, self._constants.value(step)
        is_small = not self._constants.varies(step) and (value or 0) < 1 << 15
        return size(step.type) == size("void *") and not is_small

    def _may_overlap_inexactly(self, node: Node) -> bool:
        """Whether it assigns a character to a larger object that may hold it, or the reverse (C11 6.5.16.1p3)."""
        sides = [bare(each, explicit=True) for each in node.children] if node["opcode"] == "=" else []
        if not sides or any(each["valueCategory"] != "lvalue" or self._function.local_of(each) for each in sides):
            return False
        characters = [each for each in sides if self._unit.size_of(each.type) == 1]
        return len(characters) == 1 and [each.kind for each in designators(characters[0])] in _BY_POINTER

    def _unchecked_operation(self, node: Node) -> str | None:
        """What may be wrong with one for which the IR has no check."""
        size, cast = self._unit.size_of, node["castKind"]
        if cast == "PointerToIntegral" and (size(node.type) or 0) < (size("void *") or 0):
            return "may not fit its integer type"
        if cast == "IntegralToPointer" and (self._constants.varies(node) or _holds_address(node)):
            return "may not lead to the object that its number was made from"
        if (node["opcode"] or "").removesuffix("=") in ("<<", ">>") and (vector := VECTOR.fullmatch(node.type)):
            amount, bits = self._constants.value(bare(node.children[1])), 8 * (size(vector[1] or vector[2]) or 0)
            return "may shift a lane too far" if amount is None or not 0 <= amount < bits else None
        if cast == "FunctionToPointerDecay" and bare(node)["opcode"] == "*":
            return None if self._function.parent_of(node).kind == "CallExpr" else "may designate no function"
        is_step = node.kind == "ArraySubscriptExpr" or (node["opcode"] in ("+", "-", "+=", "-=") and "*" in node.type)
        if is_step and any((size(each.type) or 0) > (size("void *") or 0) for each in node.children):
            return "has an index that is wider than a pointer"
        if node.kind == "ConvertVectorExpr" and re.search("float|double", node.children[0].type):
            return "may not fit its lanes"
        if self._may_fill_bit_field(node) and any(re.search("float|double", bare(each).type) for each in node.children):
            return "may not fit its bit-field"
        return None

    def _may_fill_bit_field(self, node: Node) -> bool:
        if node.kind == "InitListExpr" and self._unit.bit_fields and not self._unit.is_scalar(node.type):
            return any(each["castKind"] == "FloatingToIntegral" for each in node.children)
        return node.is_store and bare(node.children[0])["referencedMemberDecl"] in self._unit.bit_fields

    def _is_read_through_address(self, node: Node) -> bool:
        """As in `*&p->x`, where clang still knows that the member is packed, and C does not."""
        if node.kind != "UnaryOperator" or node["opcode"] != "&":
            return False
        members = {each["referencedMemberDecl"] for each in designators(node.children[0])}
        parent = self._function.parent_of(node)
        is_followed = parent["opcode"] in ("*", "+", "-") or parent["isArrow"] or parent.kind == "ArraySubscriptExpr"
        return bool(is_followed and members & self._unit.packed_members)

    def _of_conversion(self, cast: Node) -> Iterator[Hazard]:
        """What the pointer leads to may lack the new type, or its alignment (C11 6.3.2.3p7)."""
        unit, operand, origin = self._unit, cast.children[0], bare(cast.children[0], explicit=True)
        if "*" not in cast.type or "*" not in operand.type:
            return
        before, after = unit.canonical(operand.type), unit.canonical(cast.type)
        drops_volatile = before.count("volatile") > after.count("volatile")
        before, after = before.replace("volatile", ""), after.replace("volatile", "")
        has_value, is_erased = self._has_own_value(origin), after == "void*" and before != after
        is_claimed = any(each["castKind"] == "BitCast" for each in operand.walk())
        if is_erased and has_value and not is_claimed and not self._leaves_file(cast):
            yield self._at(origin, Kind.FACT, before + self._pointee_members(operand), "")
        if not drops_volatile and self._is_harmless(cast, before, after):
            return
        if has_value and not drops_volatile:
            yield self._at(origin, Kind.CLAIM, after + self._pointee_members(cast), "")
        else:
            key = f"{unit.canonical(origin.type)} as {after} {'' if has_value else self._context(origin)}"
            yield self._at(cast, Kind.VALUE, key, f"`{unit.text(cast)}` may point to another type, or be misaligned")

    def _pointee_members(self, pointer: Node) -> str:
        return self._unit.members(re.sub(r"\*[\w ]*$", "", pointer.type))

    def _is_harmless(self, cast: Node, before: str, after: str) -> bool:
        origin = bare(cast, explicit=True)
        row = LIBRARY_FUNCTIONS.get(direct_callee(origin) or "") if origin.kind == "CallExpr" else None
        if before == after or _BYTES.fullmatch(after) or (row and row.allocation) or origin.kind == "IntegerLiteral":
            return True
        # The kernel checks the alignment of a vector. For GCC it overlaps only the type of its elements.
        types = [VECTOR.sub(r"\1\2", each).replace("unsigned", "") for each in (before, after)]
        return bool(VECTOR.search(after)) and (types[0] == types[1] or self._unit.may_alias(cast.type))

    def _has_own_value(self, pointer: Node) -> bool:
        """Whether its last instruction gives it. If it holds an address, clang takes the alignment from that."""
        if "*" not in pointer.type or pointer.type.endswith("]") or _holds_address(pointer):
            return False
        if pointer.kind == "CallExpr":
            return not _COUNTED.fullmatch(direct_callee(pointer) or "") and self._constants.varies(pointer)
        if pointer.kind == "ConditionalOperator":
            return self._constants.varies(pointer.children[0])
        if pointer.kind in ("DeclRefExpr", "MemberExpr", "ArraySubscriptExpr") or pointer["opcode"] == "*":
            return self._constants.varies(self._function.parent_of(pointer))
        return pointer["opcode"] in ("+", "-", "=") and self._constants.varies(pointer)

    def _leaves_file(self, argument: Node) -> bool:
        call = self._function.parent_of(argument)
        return call.kind == "CallExpr" and direct_callee(call) not in self._unit.functions

    def _of_lengths(self, node: Node) -> Iterator[Hazard]:
        """Only the length of an array that is allocated is checked."""
        lengths = _LENGTH.findall(self._unit.lengths_in(node))
        if lengths and not (node.kind == "VarDecl" and re.fullmatch(r"[\w *]+\[[^\]]*\]", node.type)):
            names = {each["name"]: f"#{at}" for at, each in enumerate(self._function.parameters)}
            key = re.sub(r"\w+| ", lambda word: names.get(word[0], word[0].strip()), "".join(lengths))
            kind = Kind.VALUE if node.kind != "ParmVarDecl" else Kind.READ
            yield self._at(node, kind, key, f"the length in `{self._unit.text(node)}` must be positive")

    def _of_union(self, node: Node) -> Iterator[Hazard]:
        """A store to one member leaves the rest unspecified (C11 6.2.6.1p7), and the IR has no address for a member."""
        unit, is_address = self._unit, node["opcode"] == "&"
        if is_address and node.kind != "UnaryOperator":
            return
        if node["field"]:
            members = {node["field"]["id"]: node["field"].type}
        else:
            members = {each["referencedMemberDecl"]: each.type for each in designators(node.children[0])}
        copied = designators(bare(node.children[-1])) if node["opcode"] == "=" else ()
        may_overlap = any(each["referencedMemberDecl"] in unit.unions for each in copied)
        *_, root = designators(node.children[0]) if is_address else [node]
        for member, type in members.items():
            sizes = [None if each["isBitfield"] else unit.size_of(each.type) for each in unit.unions.get(member, ())]
            is_unchecked = may_overlap or (is_address and root.kind != "DeclRefExpr")
            if sizes and (is_unchecked or None in sizes or unit.size_of(type) != max(filter(None, sizes))):
                key = f"{is_address} {may_overlap} union member {unit.canonical(type)}"
                reason = f"`{unit.text(node)}` may concern only a part of its union"
                yield self._at(node, Kind.VALUE if is_address else Kind.WRITE, key, reason, not is_address)

    def _parts_of_statics(self) -> Iterator[Hazard]:
        found: dict[tuple[Node, str], list[Node]] = {}
        for address in filter(self._constants.is_fixed_address, self._function.addresses):
            *_, root = designators(address.children[0])
            if root.kind == "DeclRefExpr" and root["referencedDecl"].kind == "VarDecl":
                statement = self._function.statement_of(address)
                found.setdefault((statement, root["referencedDecl"]["name"]), []).append(address)
        for (statement, variable), addresses in found.items():
            if any(map(_is_inner, addresses)):
                lvalue, parent = bare(addresses[0].children[0]), self._function.parent_of(addresses[0])
                is_start = not addresses[1:] and not (
                    parent["opcode"] in ("+", "-") and self._constants.is_fixed_address(parent)
                )
                is_element = lvalue.kind == "ArraySubscriptExpr" and not addresses[0].is_decay
                size = self._unit.size_of(lvalue.type) if is_start and not is_element else None
                site = self._function.site(statement, Kind.PART)._replace(symbol=variable, size=size or 0)
                places = (self._unit.text(each if size else self._function.parent_of(each)) for each in addresses)
                key = "part" if size else " ".join(re.findall(r"[.\[]\w+|[-+] ?\d+", " ".join(places))) or "part"
                yield Hazard(key, "", (site,))

    def _frozen(self) -> Iterator[Hazard]:
        unit, function = self._unit, self._function
        foreign = [*foreign_nodes(function), *self._dates(), *self._places(), *differences_of_gcc(unit, function)]
        foreign += [] if unit.is_in_system_header(self._name) else foreign_text(unit.source(unit.spans[self._name]))
        for what in foreign:
            yield self.freezing(f"{what} is not modelled", must_stay=True)
        yield from (self.freezing(f"{what} is not modelled") for what in self._unmodelled())
        for cast in filter(self._is_cast_to_first_part, function.nodes):
            why = f"the end of the member or row that `{unit.text(cast)}` points to is not modelled"
            yield self.freezing(why, reachable([self._name], unit.callees))

    def _is_cast_to_first_part(self, node: Node) -> bool:
        """From a pointer to a struct or a row, to one to a number. Characters may run over all of an object."""
        if node["castKind"] != "BitCast" or not (type := self._unit.canonical(node.type)).endswith("*"):
            return False
        pointee = self._unit.canonical(uncast(node).type).removesuffix("*")
        is_aggregate = pointee != "void" and not self._unit.size_of(pointee)
        return is_aggregate and (self._unit.size_of(type.removesuffix("*")) or 0) > 1

    def _restricted(self) -> Iterator[Hazard]:
        """The IR has only the `restrict` of a parameter. Beside any other, all that concerns pointers must stay."""
        unit, nodes = self._unit, self._function.nodes
        lvalues = (each for each in nodes if each["valueCategory"] == "lvalue" and RESTRICTED.search(each.type))
        named = next(filter(self._is_other_restrict, lvalues), None)
        if named is None:
            return
        why, below = f"the `restrict` of `{unit.text(named)}`", reachable(unit.callees(self._name), unit.callees)
        # A condition could then decide what a pointer is based on.
        if any("*" in each.type and (each["opcode"] == "=" or "Conditional" in each.kind) for each in nodes):
            yield self.freezing(f"{why} is not modelled", below)
            return
        pointers = [each for each in nodes if each.kind == "VarDecl" and "*" in each.type]
        blocks = [self._function.parent_of(self._function.statement_of(each)).span for each in pointers]
        outline = [self._digest(below), *map(unit.text, pointers)]
        for node, kind in ((each, kind) for each in nodes if (kind := self._use_of_memory(each))):
            text = unit.text(node if kind is Kind.CALL else node.children[0])
            within = [block.start <= node.span.start < block.stop for block in blocks]
            key = sha256(f"{kind} {text} {within} {outline}".replace(" ", "").encode()).hexdigest()
            yield self._at(node, kind, key, f"`{text}` is not checked against {why}")

    def _is_other_restrict(self, lvalue: Node) -> bool:
        """Than of a parameter that keeps to its own object."""
        parameter, use = bare(lvalue)["referencedDecl"], self._function.parent_of(lvalue)
        if parameter is None or parameter.kind != "ParmVarDecl":
            return True
        given = use.children[1].walk() if use["opcode"] == "=" else ()
        pointers = (each["referencedDecl"] for each in given if each.kind == "DeclRefExpr" and "*" in each.type)
        return use["opcode"] == "&" or any(each["id"] != parameter["id"] for each in pointers)

    def _use_of_memory(self, node: Node) -> Kind | None:
        """Other than of a local that only its name leads to."""
        if node.kind in ("CallExpr", "AtomicExpr", "GCCAsmStmt"):
            return Kind.CALL
        if not node.is_store and node["castKind"] != "LValueToRValue":
            return None
        local = self._function.local_of(node.children[0])
        is_private = local and local not in self._function.address_taken
        return None if is_private else Kind.WRITE if node.is_store else Kind.READ

    def _digest(self, names: Collection[str]) -> str:
        texts = (self._unit.source(self._unit.spans[name]) for name in sorted(names))
        return sha256(b" ".join(tokens(b" ".join(texts)))).hexdigest()

    def freezing(self, why: str, others: Collection[str] = (), must_stay: bool = False) -> Hazard:
        """Neither the function nor those others may change."""
        key = why + self._digest({self._name, *others})
        return Hazard(key, f"{self._name} has changed, and {why}", (Site(Kind.FUNCTION),), must_stay=must_stay)

    def _dates(self) -> Iterator[str]:
        unit, function, flow = self._unit, self._function, Flow(self._unit)
        for node in function.nodes if unit.has(CLOCK) else ():
            is_literal = node.kind == "StringLiteral" and CLOCK in unit.text(node)
            is_named = node.kind == "DeclRefExpr" and node["referencedDecl"]["name"] in unit.holding(CLOCK)
            is_measured = not evaluates_operands(function.parent_of(node))
            if (is_literal or is_named) and not is_measured and not flow.is_logged(function, node):
                yield "the date or time of its compilation"

    def _places(self) -> Iterator[str]:
        """The build may spell the path otherwise, or map it. GCC has other lines and names of functions."""
        unit, function, flow = self._unit, self._function, Flow(self._unit)
        if any(uncertain_lines(unit, unit.spans[self._name])):
            yield "the `__LINE__` that GCC gives to a macro's call of several lines"
        has_file_name = unit.has(FILE_MARK)
        for node in function.nodes:
            if has_file_name and may_be_file_name(unit, node) and not flow.is_logged(function, node):
                yield "the name by which the build knows the file"
            elif node["name"] == "__PRETTY_FUNCTION__":
                use = function.parent_of(node)
                if not flow.is_logged(function, use if use["opcode"] == "__extension__" else node):
                    yield "the `__PRETTY_FUNCTION__` of GCC"

    def _unmodelled(self) -> Iterator[str]:
        unit, function = self._unit, self._function
        kinds = {node.kind for node in function.nodes}
        if any("ReturnsTwiceAttr" in unit.declared.get(direct_callee(each) or "", ()) for each in function.calls):
            yield "what its variables hold after a `longjmp`"
        names = [each["name"] for each in function.typedefs]
        if any(unit.is_typedef(name) or names.count(name) > 1 for name in names):
            yield "a typedef that has the name of another"
        tags = [each["name"] for each in function.nodes if each.kind in ("RecordDecl", "EnumDecl") and each["name"]]
        if any(tag in unit.declarations or tags.count(tag) > 1 for tag in tags):
            yield "a tag that has the name of another"
        yield from (f"whether `{unit.text(each)}` is set" for each in unchecked_reads(unit, function))
        for loop in (each for each in function.nodes if each.kind in ("WhileStmt", "DoStmt", "ForStmt")):
            test = loop["test"]
            if test and not self._constants.varies(test) and not _is_constant_expression(test):
                yield f"whether a loop on `{unit.text(test)}` may be taken to end"
        outermost = {
            *function.parameters,
            *(each for statement in function.body.children for each in statement.children),
        }
        is_literal = "CompoundLiteralExpr" in kinds
        jumps = "IndirectGotoStmt" in kinds or re.search(r"asm\w* (\w+ )*goto", unit.text(function.body))
        if (jumps or "CleanupAttr" in kinds) and (is_literal or function.address_taken - outermost):
            yield "the lifetime of a block's variable beside a computed jump or a `cleanup`"
        # Debug information has no block for these statements, and none for a full expression.
        loops = [node for node in function.nodes if node.kind in ("WhileStmt", "DoStmt", "SwitchStmt")]
        bodies = (node.children[-1] for node in function.nodes if node.kind == "ForStmt")
        loops += [each for each in bodies if each.kind != "CompoundStmt"]
        unbraced = reachable(loops, lambda node: [each for each in node.children if each.kind != "CompoundStmt"])
        for address in function.addresses:
            *_, root = designators(address.children[0])
            is_literal = root.kind == "CompoundLiteralExpr"
            if root["valueCategory"] != "lvalue" or (is_literal and address in unbraced):
                yield f"the lifetime of `{unit.text(root)}`"
            elif is_literal and is_const(root.type):
                yield f"the `const` of `{unit.text(root)}`"
        yield from self._hidden_code()

    def _is_read_by_initialiser(self, variable: Node) -> bool:
        """The elements of a list are set in no fixed order (C11 6.7.9p23)."""
        nodes = variable.initialiser.walk() if variable.initialiser.kind == "InitListExpr" else []
        uses = (each for each in nodes if each.is_read or each.is_address)
        own = [each for each in uses if self._function.local_of(each.children[0]) is variable]
        return bool(own) and any(each.is_read or each.kind == "CallExpr" for each in nodes)

    def _hidden_code(self) -> Iterator[str]:
        """The tree has neither the lengths of arrays nor the initialisers that later ones override."""
        unit = self._unit
        for node in self._function.nodes:
            if HIDDEN_EFFECT.search(lengths := unit.lengths_in(node)):
                yield f"the evaluation of the length in `{lengths}`"
            elif node.kind == "UnaryExprOrTypeTraitExpr" and node.children and evaluates_operands(node):
                yield from [f"the evaluation of `{unit.text(node)}`"] * bool(HIDDEN_EFFECT.search(unit.text(node)))
            elif node.kind == "VarDecl" and node["init"] and self._is_read_by_initialiser(node):
                yield f"what {node['name']} holds while it is initialised"
            elif node.kind == "InitListExpr" and self._function.parent_of(node).kind != "InitListExpr":
                yield from ["an initialiser that a later one overrides"] * self._hides_initialiser(node)

    def _hides_initialiser(self, outermost: Node) -> bool:
        """Whether its text has a name that is neither in one of its elements nor in a designator."""
        text, start = bytearray(self._unit.source(outermost.span)), outermost.span.start
        parts = reachable([outermost], lambda each: each.children if each.kind == "InitListExpr" else ())
        for span in (each.span for each in parts if each.kind != "InitListExpr" and each.span.start > start):
            text[span.start - start : span.stop - start] = b" " * (span.stop - span.start)
        rest = b" ".join(tokens(bytes(text)))
        return bool(re.search(rb"(^| )[A-Za-z_$\x80-\xff]", re.sub(rb"\[[^\]]*\]|\. \S+|\w+ :", b"", rest)))


def _unconverted(argument: Node) -> Node:
    is_converted = argument.kind == "ImplicitCastExpr" and not argument.is_read and "Decay" not in argument["castKind"]
    return _unconverted(argument.children[0]) if is_converted else argument


def _holds_address(node: Node) -> bool:
    return any(each.is_address for each in node.walk())


def _is_constant_expression(node: Node) -> bool:
    """As C has it (C11 6.6), where clang takes all that it can fold."""
    kinds = ("CallExpr", "StmtExpr")
    return not any(each.is_read or each.is_store or each.kind in kinds or each["opcode"] == "," for each in node.walk())


def _is_inner(address: Node) -> bool:
    """Whether it points into a member or a row, and not just to an element of the whole variable."""
    steps = [each for each in designators(address.children[0]) if each.kind in ("MemberExpr", "ArraySubscriptExpr")]
    return len(steps) > (not address.is_decay and all(each.kind != "MemberExpr" for each in steps))


def _is_row_of_variable_length(lvalue: Node) -> bool:
    return lvalue.kind != "DeclRefExpr" and lvalue["valueCategory"] == "lvalue" and bool(_ROW.fullmatch(lvalue.type))


def _fixed_parameters(type: str) -> int:
    """Of a function that is variadic or has no prototype."""
    while (flat := re.sub(r"(?<=.)\([^()]*\)(?=.)", "", type)) != type:
        type = flat
    return type.count(",")
