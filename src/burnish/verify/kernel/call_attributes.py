"""Justifies the attributes of the target's calls: by the source's call, or by what LLVM knows of the callee."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from burnish.errors import Unsupported
from burnish.ir.attributes import NO_ATTRIBUTES, Attributes
from burnish.ir.fingerprint import expanded
from burnish.ir.model import Function, Instruction
from burnish.ir.module import Module
from burnish.ir.parser import parse_module
from burnish.ir.types import I32, FunctionType
from burnish.semantics.attributes import Role, row_of, unimplied
from burnish.semantics.effects import argument_attributes, call_attributes
from burnish.semantics.libcalls import library_function, library_name
from burnish.semantics.operations import intrinsic_name

#: What a function says of itself by these holds of its calls too.
_INHERITED = ("nounwind", "willreturn")
#: With one of these, an argument is not where a function that lacks it looks.
_PASSED_ELSEWHERE = ("byval", "byref", "alignstack", "sret", "nest", "swiftself", "swiftasync")
#: A call may have these string attributes although its caller does not.
_CALL_SETTINGS = ('-fp-math"', '"trap-func-name"')


class Heading(NamedTuple):
    """The attributes of a function or a call."""

    function: Attributes
    result: Attributes
    parameters: tuple[Attributes, ...]

    @staticmethod
    def of_function(function: Function) -> "Heading":
        parameters = (_with_pointees(function.module, each.attributes) for each in function.arguments)
        return Heading(function.attributes, function.result_attributes, tuple(parameters))

    @staticmethod
    def of_call(call: Instruction) -> "Heading":
        module = call.block.function.module
        parameters = (_with_pointees(module, argument_attributes(call, at)) for at in range(len(call.arguments)))
        return Heading(call_attributes(call), result_attributes(call), tuple(parameters))

    def overridden_by(self, other: "Heading") -> "Heading":
        parameters = tuple(each | other.parameter(at) for at, each in enumerate(self.parameters))
        return Heading(self.function | other.function, self.result | other.result, parameters)

    def parameter(self, index: int) -> Attributes:
        return self.parameters[index] if index < len(self.parameters) else NO_ATTRIBUTES


def _with_pointees(module: Module, attributes: Attributes) -> Attributes:
    """With the types spelled out, since a name may stand for another type in the other module."""
    types = {name: expanded(module, attributes[name]) for name in ("byval", "byref", "sret") if name in attributes}
    return attributes | types if types else attributes


def result_attributes(call: Instruction) -> Attributes:
    assert call.site is not None
    callee = call.block.function.module.functions.get(call.callee or "")
    return (callee.result_attributes if callee else NO_ATTRIBUTES) | call.site.result


def may_hang_in(call: Instruction) -> bool:
    """Whether the callee may run for ever without an event, and be defined."""
    is_known = intrinsic_name(call) or ((row := library_function(call)) and not row.runs_other_code)
    return not is_known and call_attributes(call).keys().isdisjoint(("willreturn", "mustprogress"))


def _beyond(given: list[Heading], wanted: Heading) -> Iterator[str]:
    """What none of `given` implies. The first of them also has the ABI that `wanted` must have."""

    def at(givens: list[Attributes], attributes: Attributes) -> Iterator[str]:
        for name in unimplied(givens[0], attributes):
            row = row_of(name)
            is_behaviour = row is not None and row.role is Role.BEHAVIOUR
            # The processor's features are those of the function that is compiled, not of its callees.
            if name != '"target-features"' and (
                not is_behaviour or all(name in unimplied(each, attributes) for each in givens)
            ):
                yield name

    yield from at([each.function for each in given], wanted.function)
    yield from at([each.result for each in given], wanted.result)
    for index, attributes in enumerate(wanted.parameters):
        yield from at([each.parameter(index) for each in given], attributes)


def unjustified_on_call(source: Instruction | None, target: Instruction, caller: Function) -> str | None:
    """An attribute of the target's call that does not follow from the source, whose function is `caller`."""
    assert target.site is not None
    callee, wanted = target.block.function.module.functions.get(target.callee or ""), Heading.of_call(target)
    if callee and intrinsic_name(target):
        return unjustified_by_library(target)
    declared = caller.module.functions.get(target.callee or "")
    is_same_callee = source and (target.callee is None or source.callee in (target.callee, None))
    given = [Heading.of_call(source)] if source and source.site and is_same_callee else []
    if declared and declared.signature is target.site.signature:
        given.append(Heading.of_function(declared))
    if source and source.site and source.site.convention != target.site.convention:
        return "calling convention"
    if callee and (callee.convention != target.site.convention or callee.signature is not target.site.signature):
        old = source and source.callee == target.callee and declared
        if not old or (declared.convention, declared.signature) != (callee.convention, callee.signature):  # type: ignore[union-attr]
            return "mismatch with the declaration"
    inherited = Attributes({name: "" for name in _INHERITED if name in caller.attributes})
    given = (given or [_abi_of(wanted, caller)]) + [Heading(inherited, NO_ATTRIBUTES, ())]
    if callee and callee.name == target.block.function.name == caller.name:
        # The function's own attributes are being justified, so by induction they hold of a call that it makes.
        given.append(Heading.of_function(callee))
    # Where the call and the declaration both have an attribute such as `memory`, both hold.
    claims = dict.fromkeys([wanted, wanted.overridden_by(Heading.of_function(callee)) if callee else wanted])
    if callee and library_name(target) and any(any(_beyond(given, claim)) for claim in claims):
        given.append(Heading.of_function(as_llvm_knows_it(callee)))
    return next((name for claim in claims for name in _beyond(given, claim)), None)


def unjustified_by_library(call: Instruction) -> str | None:
    """Of a call of an intrinsic or of the C library that has no match in the source."""
    assert call.site is not None and call.callee is not None
    caller, wanted = call.block.function, Heading.of_call(call)
    callee = caller.module.functions.get(call.callee)
    if callee is None:
        return None
    if call.site.convention != callee.convention:
        return "calling convention"
    for index in (index for index, own in enumerate(wanted.parameters) if "inreg" in own):
        # The library takes arguments in registers only if all is built with `-mregparm`.
        has_registers = any('"NumRegisterParameters"' in each for each in callee.module.metadata.definitions.values())
        if not has_registers or "inreg" not in Heading.of_function(callee).parameter(index):
            return "inreg"
    if intrinsic_name(call):
        return next(_beyond([_abi_of(wanted, caller), Heading.of_function(callee)], wanted), None)
    # These functions give their result in the usual place, and each `int` that they take is signed.
    integers = (own for own, each in zip(wanted.parameters, call.arguments, strict=True) if each.type is I32)
    if "inreg" in wanted.result or (callee.module.layout.pointer_bits() > 32 and any("zeroext" in a for a in integers)):
        return "calling convention"
    declared = wanted.overridden_by(Heading.of_function(callee))
    return beyond_library(callee, wanted, caller) or beyond_library(callee, declared, caller)


def beyond_library(declaration: Function, wanted: Heading, caller: Function) -> str | None:
    """An attribute that is not known of a library function that is executed here, and so returns and calls nothing."""
    # LLVM infers nothing of these two, whose results the standard fixes.
    known = "nounwind willreturn nocallback norecurse" + " memory(read)" * (declaration.name in ("isdigit", "isxdigit"))
    given = [_abi_of(wanted, caller), Heading(Attributes.parse(known), NO_ATTRIBUTES, ())]
    if any(_beyond(given, wanted)):
        given.append(Heading.of_function(as_llvm_knows_it(declaration)))
    return next(_beyond(given, wanted), None)


def _abi_of(heading: Heading, caller: Function) -> Heading:
    """What a call with no counterpart may have. Of the code generator's settings, that is those of the whole file."""

    def is_foreign(name: str) -> bool:
        return name.startswith('"') and name not in caller.attributes and not name.endswith(_CALL_SETTINGS)

    def kept(attributes: Attributes) -> Attributes:
        rows = ((name, row_of(name)) for name in attributes if not is_foreign(name))
        names = (name for name, row in rows if row and row.role is Role.ABI and name not in _PASSED_ELSEWHERE)
        return Attributes({name: attributes[name] for name in names})

    return Heading(kept(heading.function), kept(heading.result), tuple(map(kept, heading.parameters)))


def require_same_library(source: Function, target: Function) -> None:
    """The target may not take for the library's a function of which the source says only `nobuiltin`, or a weak one."""
    for call in filter(library_function, target.instructions()):
        if "extern_weak" in target.module.functions[call.callee or ""].keywords:
            raise Unsupported(f"@{call.callee}, a library function that is weak")
    calls = [item for item in source.instructions() if item.site]
    refused = {call.callee for call in calls if "nobuiltin" in call_attributes(call)}
    for name in set(map(library_name, target.instructions())).difference(map(library_name, calls), [None]):
        declared = source.module.functions.get(name or "")
        if name in refused or (declared and "nobuiltin" in declared.attributes):
            raise Unsupported(f"@{name}, which only the target takes for the library's")


def add_library_attributes(source: Function, target: Function) -> None:
    """Give the source's calls, in place, what LLVM knows of library functions, if the target has it."""
    for call in source.instructions():
        old, new = (function.module.functions.get(call.callee or "") for function in (source, target))
        if call.site is None or old is None or new is None or intrinsic_name(call) or not library_name(call):
            continue
        if old.signature is new.signature and Heading.of_function(old) != Heading.of_function(new):
            known = Heading.of_function(as_llvm_knows_it(old))
            more = (known.parameter(at).without("signext", "zeroext") for at in range(len(call.arguments)))
            call.site = replace(
                call.site,
                arguments=tuple(added | own for added, own in zip(more, call.site.arguments, strict=True)),
                result=known.result.without("signext", "zeroext") | call.site.result,
                function=known.function | call.site.function,
            )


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
