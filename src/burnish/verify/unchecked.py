"""Finds what the target says and neither prover checks. A proof stands only if there is nothing of the kind.

The lists here name what is checked or harmless, so an attribute or metadata that LLVM gains later blocks a proof. Any
other statement of the target must be one that the source makes too, or that LLVM knows of a library function.
"""

import re
from collections.abc import Iterator
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from burnish.ir.attributes import Attributes
from burnish.ir.cfg import CFG
from burnish.ir.fingerprint import expanded
from burnish.ir.graph import reachable
from burnish.ir.metadata import INERT_METADATA
from burnish.ir.model import Function, Instruction
from burnish.ir.parser import parse_module
from burnish.ir.types import FunctionType
from burnish.semantics.effects import call_attributes, library_name, memory_permissions
from burnish.semantics.floating import REWRITE_FLAGS
from burnish.semantics.operations import intrinsic_name, operation_of
from burnish.verify.callees import Callees
from burnish.verify.encoding.contracts import WHOLE, ParameterContract
from burnish.verify.encoding.library import is_modelled
from burnish.verify.encoding.numbers import library_operation

_HINTS = frozenset(
    ["alwaysinline", "noinline", "inlinehint", "cold", "hot", "optsize", "minsize", "optnone", "optdebug", "uwtable"]
    + ["ssp", "sspstrong", "sspreq", "nobuiltin", "builtin", "nomerge", "noredzone", "noimplicitfloat", "immarg"]
    + ["nonlazybind", "noduplicate", "convergent", "strictfp", "returns_twice", "nocf_check", "noprofile"]
)
#: Checked wherever they stand.
_ON_VALUES = frozenset(
    ["noundef", "nonnull", "range", "align", "nofpclass", "dereferenceable", "dereferenceable_or_null"]
)
#: Checked of a function whose body is seen, and of a call of outside code; not of a call that has a model.
_ON_CONDUCT = frozenset(
    ["memory", "nounwind", "willreturn", "nofree", "nosync", "nocallback", "norecurse", "noreturn", "mustprogress"]
    + ["readonly", "readnone", "writeonly", "captures", "noalias", "returned", "initializes", "writable"]
    + ["dead_on_return", "dead_on_unwind", "null_pointer_is_valid", "zeroext", "signext", "inreg", "byval", "sret"]
)
#: These choose a register or a mode, so the target may not drop them either.
_SETTINGS = re.compile(r'swift|alignstack|byval align|noext|naked|"interrupt|"denormal-fp-math')
_VALUE_FLAGS = frozenset(["nnan", "ninf", "nsz"])
_CODE_IN_HEADER = re.compile(r"\b(prefix|prologue) .*")

_ANYWHERE = INERT_METADATA | {"llvm.loop", "irr_loop", "nontemporal", "heapallocsite"}
_OF_ACCESSES = frozenset(["tbaa", "tbaa.struct", "alias.scope", "noalias"])
_CHECKED_METADATA = {
    "load": _ANYWHERE | _OF_ACCESSES | _ON_VALUES,
    "store": _ANYWHERE | _OF_ACCESSES,
    "call": _ANYWHERE | _ON_VALUES | {"callees"},
}


class _Statement(NamedTuple):
    #: `function`, `result`, or the position of a parameter.
    about: str | int
    text: str


class _Kind(NamedTuple):
    """Calls of one kind are compared with one another."""

    callee: str | None
    signature: FunctionType


def unchecked_statement(source: Function, target: Function) -> str | None:
    """In words, the first such thing in the target or in a changed function that it calls."""
    return next(_Review(source, target).findings(), None)


class _Review:
    def __init__(self, source: Function, target: Function) -> None:
        self._source, self._target = source, target
        self._is_changed = cache(Callees(source, target).is_changed)

    @cached_property
    def _run_by_source(self) -> dict[str, Function]:
        return {function.name: function for function in reachable([self._source], _defined_callees)}

    @cached_property
    def _source_calls(self) -> dict[_Kind, list[Instruction]]:
        calls: dict[_Kind, list[Instruction]] = {}
        for item in (item for function in self._run_by_source.values() for item in function.instructions()):
            if item.site:
                calls.setdefault(_Kind(item.callee, item.site.signature), []).append(item)
        return calls

    def _new_callees(self, function: Function) -> list[Function]:
        callees = (each for each in _defined_callees(function) if each is not self._target)
        return [each for each in callees if self._is_changed(each) or each.name not in self._run_by_source]

    def findings(self) -> Iterator[str]:
        source, target = self._source, self._target
        yield from self._in_header(source, target)
        for helper in sorted(reachable(self._new_callees(target), self._new_callees), key=lambda each: each.name):
            yield from self._in_header(self._run_by_source.get(helper.name), helper)
            yield from _in_helper(helper)
            yield from self._in_body(helper)
        yield from self._in_body(target)
        for function in (*self._run_by_source.values(), *reachable([target], _defined_callees)):
            if "null_pointer_is_valid" in function.attributes.keys() - source.attributes.keys():
                yield f"null_pointer_is_valid in {function!r} alone"

    def _in_header(self, before: Function | None, after: Function) -> Iterator[str]:
        given, made = _of_function(before) if before else set(), _of_function(after)
        for text in _unmatched([given], made):
            if not _is_conduct(text) and text != "speculatable":
                yield f"the change in {text} of {after!r}"

    def _in_body(self, function: Function) -> Iterator[str]:
        for item in function.instructions():
            if item.site:
                yield from (
                    f"{text.partition(' <')[0]} on a call of {_callee_of(item)}" for text in self._in_call(item)
                )
            else:
                unknown = item.metadata.keys() - _CHECKED_METADATA.get(item.opcode, _ANYWHERE)
                yield from (f"!{kind} on {item.opcode}" for kind in sorted(unknown))
        if any(_is_tail_call_of_a_helper(item) for item in function.instructions()):
            from burnish.verify.simulation.claims import CallClaims

            if CallClaims(CFG(function)).wrong_tail_call():
                yield f"a tail call that may access the stack of {function!r}"

    def _in_call(self, call: Instruction) -> Iterator[str]:
        assert call.site is not None
        callee = call.block.function.module.functions.get(call.callee or "")
        made = _of_call(call)
        if not (intrinsic_name(call) or is_modelled(call) or "speculatable" in call_attributes(call)):
            made = {each for each in made if not _is_conduct(each.text) or _is_ignored_by_inlining(call, each)}
        if callee and (intrinsic_name(call) or callee.is_definition):
            made -= _of_function(callee)
        if callee is self._target and _may_recurse_for_ever(self._source, callee):
            yield "mustprogress"
        alike = self._source_calls.get(_Kind(call.callee, call.site.signature), [])
        if call.flags & REWRITE_FLAGS and not operation_of(call) and _count_alike(call) > len(alike):
            yield "an approximation that is made more often"
        declared = self._source.module.functions.get(call.callee or "")
        given = [_of_call(each) for each in alike] or [_of_function(declared) if declared else set()]
        if callee and callee.is_definition:
            given = [each - _of_function(declared or callee) for each in given]
        if any(_unmatched(given, made)) and callee and library_name(call) and not intrinsic_name(call):
            known = _of_function(as_llvm_knows_it(callee)) | _implied_by_its_model(call)
            given = [each | known for each in given]
        yield from _unmatched(given, made)


def _defined_callees(function: Function) -> list[Function]:
    called = (function.module.functions.get(item.callee or "") for item in function.instructions() if item.site)
    return [callee for callee in dict.fromkeys(called) if callee and callee.is_definition]


def _callee_of(call: Instruction) -> str:
    return f"@{call.callee}" if call.callee else "a pointer"


def _count_alike(call: Instruction) -> int:
    return sum(item.callee == call.callee for item in call.block.function.instructions() if item.site)


def _unmatched(given: list[set[_Statement]], made: set[_Statement]) -> list[str]:
    """What is made and not given in all cases; and the settings that are given in all cases and not made."""
    common = set.intersection(*given)
    dropped = (each for each in common - made if _SETTINGS.match(each.text))
    return sorted(each.text for each in (*(made - common), *dropped))


def _is_conduct(text: str) -> bool:
    return text.partition("(")[0] in _ON_CONDUCT


def _is_ignored_by_inlining(call: Instruction, statement: _Statement) -> bool:
    callee = call.block.function.module.functions.get(call.callee or "")
    return statement.text == "noreturn" and callee is not None and callee.is_definition


def _may_recurse_for_ever(source: Function, target: Function) -> bool:
    """Whether only the target promises to get on. A recursive call is taken for outside code, which may hang."""
    promises = [{"mustprogress", "willreturn"} & function.attributes.keys() for function in (source, target)]
    return bool(promises[1]) and not promises[0]


def _is_tail_call_of_a_helper(item: Instruction) -> bool:
    callee = item.block.function.module.functions.get(item.callee or "") if "tail" in item.flags else None
    return callee is not None and callee.is_definition


def _in_helper(helper: Function) -> Iterator[str]:
    results = {item.operands[0] for item in helper.instructions() if item.opcode == "ret" and item.operands}
    for parameter in helper.arguments:
        if "returned" in parameter.attributes and results - {parameter}:
            yield f"returned in {helper!r}"


def _implied_by_its_model(call: Instruction) -> set[_Statement]:
    """A function with a model returns, and calls nothing."""
    names = ("nounwind", "willreturn", "mustprogress", "nocallback", "norecurse") if is_modelled(call) else ()
    return {_Statement("function", name) for name in names}


def _of_function(function: Function) -> set[_Statement]:
    statements = _statements(
        function.attributes, function.result_attributes, [a.attributes for a in function.arguments]
    )
    kinds = function.metadata.keys() - _ANYWHERE
    statements |= {_Statement("function", f"!{kind}") for kind in kinds}
    if code := _CODE_IN_HEADER.search(function.suffix):
        statements.add(_Statement("function", expanded(function.module, code[0])))
    return statements


def _of_call(call: Instruction) -> set[_Statement]:
    assert call.site is not None
    site, module = call.site, call.block.function.module
    callee, texts = module.functions.get(call.callee or ""), []
    statements = _statements(site.function, site.result, list(site.arguments))
    if callee:
        statements |= _of_function(callee)
    if callee and (callee.convention != site.convention or callee.signature is not site.signature):
        texts.append(f"a mismatch with the declaration ({callee.convention or 'ccc'} {callee.signature})")
    if not operation_of(call) and not library_operation(call):
        texts += call.flags & _VALUE_FLAGS
    is_access = (intrinsic_name(call) or "").startswith("mem") or intrinsic_name(
        call
    ) == "experimental.noalias.scope.decl"
    for kind in call.metadata.keys() - _CHECKED_METADATA["call"] - (_OF_ACCESSES if is_access else frozenset()):
        texts.append(f"!{kind} {expanded(module, call.metadata[kind])}" if kind == "tbaa" else f"!{kind}")
    return statements | {_Statement("function", text) for text in texts}


def _statements(function: Attributes, result: Attributes, parameters: list[Attributes]) -> set[_Statement]:
    places: list[tuple[str | int, Attributes]] = [("function", function), ("result", result), *enumerate(parameters)]
    return {_Statement(about, text) for about, attributes in places for text in _texts(attributes)}


@lru_cache(maxsize=1024)
def _texts(attributes: Attributes) -> list[str]:
    """Split so finely that a weaker promise is a subset of a stronger one."""
    texts = []
    for name, argument in attributes.items():
        if name == "memory":
            texts += _memory_texts(argument)
        elif name == "captures":
            contract = ParameterContract.of(attributes)
            texts += [f"captures(no {part})" for part in WHOLE - contract.captures]
            texts += [f"captures(no {part} in the result)" for part in WHOLE - contract.returns]
        elif name == "readnone":
            texts += ["readonly", "writeonly"]
        elif name == "byval":
            texts += [name, f"byval align {attributes.get('align', 'by default')}"]
        elif name not in _HINTS and name not in _ON_VALUES and not _is_inert_string(name, argument):
            texts.append(str(Attributes({name: argument})))
    return texts


def _memory_texts(argument: str) -> list[str]:
    may = memory_permissions(argument)
    texts = [f"memory(no {kind} of {place})" for place in may for kind in ("read", "write") if kind not in may[place]]
    # Which of the accesses to other memory are to errno, no prover can tell.
    spares_errno = any(kind in may["other"] and kind not in may["errnomem"] for kind in ("read", "write"))
    return texts + ["errnomem"] * spares_errno


def _is_inert_string(name: str, argument: str) -> bool:
    """Most such attributes only steer the code generator, but some license it to change floating-point results."""
    if not name.startswith('"') or name == '"interrupt"':
        return False
    return "fp-math" not in name or argument in ('"false"', '"ieee"', '"ieee,ieee"')


def as_llvm_knows_it(declaration: Function) -> Function:
    """With the attributes that LLVM infers from the name of a library function, and no others."""
    module = declaration.module
    return _inferred(repr(declaration), declaration.signature, module.triple, module.layout.text)


@cache
def _inferred(symbol: str, signature: FunctionType, triple: str, layout: str) -> Function:
    from burnish.toolchain.llvm import optimise

    parameters = str(signature).removeprefix(f"{signature.result} ")
    text = f"""
        target triple = "{triple}"
        target datalayout = "{layout}"
        @burnish.kept = global ptr {symbol}
        declare {signature.result} {symbol}{parameters}
    """
    return next(iter(parse_module(optimise(text, 1)).functions.values()))
