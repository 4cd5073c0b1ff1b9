"""Extracts functions into a module of their own, as `llvm-extract` does. `splice` puts them back, optimised.

LLVM assumes that it sees every use of what is internal to a module: it would fold a `static` variable that the
extracted functions only read, and change the signature of a `static` function. So all that stays behind is declared
external, and the extracted functions are marked as used.
"""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

from burnish.ir.clone import forget_undeclared_scopes
from burnish.ir.debug_matching import without_unit_lists
from burnish.ir.model import Function
from burnish.ir.module import Module, Variable
from burnish.ir.names import quote, unquote
from burnish.ir.printer import print_function
from burnish.ir.types import FunctionType

#: A global's name, a metadata node or an attribute group. Strings are matched only to be stepped over.
REFERENCE = re.compile(r'@(?:"[^"]*"|[-\w$.]+)|[!#]\d+\b|"[^"]*"')
_COMDAT = re.compile(r' ?\bcomdat\b(?:\(\$(?:"[^"]*"|[^)]*)\))?')
#: LLVM renumbers `@0`, `@1` and so on, so they travel under a name.
UNNAMED = "burnish.unnamed."
_VISIBILITY = ("dso_local", "hidden", "protected", "dllimport")
_PLACEMENT = ("thread_local", "unnamed_addr", "local_unnamed_addr", "addrspace")
#: In characters. To carry a larger table along would take longer than all else, for the odd load that folds.
_LONGEST_VALUE = 50_000

Prepare = Callable[[Function], Function]


def unextractable_functions(module: Module) -> set[str]:
    """The functions that cannot be extracted.

    Other globals hold the addresses of their blocks, or they use an alias of a variable, which, once declared, LLVM
    would take for a different variable.
    """
    rooted = {function for function, _label in module.address_taken_labels}
    aliases = {f"@{quote(name)}" for name, variable in module.variables.items() if _is_data_alias(variable)}
    if aliases:
        rooted |= {f.name for f in module.definitions() if aliases.intersection(_references(print_function(f)))}
    return rooted


def _is_data_alias(variable: Variable) -> bool:
    if "alias " not in variable.text.partition('"')[0]:
        return False
    return variable.definition.kind == "alias" and not isinstance(variable.definition.value_type, FunctionType)


def _references(text: str) -> Iterator[str]:
    return (token for token in REFERENCE.findall(text) if token[0] != '"')


def extract(
    module: Module, names: Collection[str], inlinable: Collection[str] = (), prepare: Prepare = lambda each: each
) -> str:
    """The text of a module that defines the named functions, and shows the bodies of the `inlinable` ones.

    Each of these appears in the form that `prepare` gives for it.
    """
    # A Harvard machine, such as the AVR, keeps its functions in an address space of their own.
    space = re.search(r"^target datalayout = .*-P(\d+)", "\n".join(module.preamble), re.MULTILINE)
    pointer = f"ptr addrspace({space[1]})" if space else "ptr"
    used = ", ".join(f"{pointer} @{quote(name)}" for name in names)
    roots = [f'@llvm.compiler.used = appending global [{len(names)} x {pointer}] [{used}], section "llvm.metadata"']
    roots += [f"{name} = {node}" for name, node in module.metadata.definitions.named.items()]
    entries: dict[str, str] = {}
    pending = list(roots)
    while pending:
        for reference in _references(pending.pop()):
            if reference not in entries and reference != "@llvm.compiler.used":
                entries[reference] = _entry(module, reference, names, inlinable, prepare)
                pending.append(entries[reference])
    preamble = [line for line in module.preamble if not line.startswith("module asm")]
    return REFERENCE.sub(_name_the_unnamed, "\n".join([*preamble, *entries.values(), *roots, ""]))


def _name_the_unnamed(match: re.Match[str]) -> str:
    token = match[0]
    return f"@{UNNAMED}{token[1:]}" if token[0] == "@" and token[1:].isdigit() else token


def _entry(module: Module, reference: str, names: Collection[str], inlinable: Collection[str], prepare: Prepare) -> str:
    """The top-level text that gives `reference` its meaning in the extracted module."""
    if reference[0] == "#":
        return f"attributes {reference} = {{ {module.attribute_groups[reference]} }}"
    if reference[0] == "!":
        return f"{reference} = {without_unit_lists(module.metadata.definitions[reference])}"
    name = unquote(reference[1:])
    if name in module.variables:
        return f"{reference} = {_variable_as_external(module.variables[name])}"
    function = module.functions[name]
    if not function.is_definition:
        return print_function(function)
    if name in names or name in inlinable:
        function = prepare(function)
    if name in names:
        return print_function(_without_undeclared_scopes(function))
    return print_function(_function_as_external(function, with_body=name in inlinable))


def _without_undeclared_scopes(function: Function) -> Function:
    copy, _ = function.copy()
    forget_undeclared_scopes(copy)
    return copy


def _visibility(keywords: Collection[str], is_local: bool) -> list[str]:
    return ["dso_local"] if is_local else [word for word in keywords if word in _VISIBILITY]


def _function_as_external(function: Function, with_body: bool) -> Function:
    keywords = _visibility(function.keywords, function.is_local)
    # It may have a library function's name and other effects. LLVM would give a declaration the library's.
    attributes = function.attributes | {"nobuiltin": ""}
    if with_body and not function.is_interposable:
        shown = _without_undeclared_scopes(function)
        shown.keywords, shown.attributes = ("available_externally", *keywords), attributes
        shown.suffix = _COMDAT.sub("", shown.suffix)
        return shown
    return replace(
        function,
        is_definition=False,
        keywords=tuple(keywords),
        attributes=attributes,
        suffix="",
        metadata={},
        text=None,
        _blocks=[],
    )


def _variable_as_external(variable: Variable) -> str:
    """A declaration. That of a constant, unless huge, shows its value, so that loads from it still fold."""
    definition = variable.definition
    if definition.kind in ("alias", "ifunc"):
        # LLVM concludes nothing from the address of a weak declaration.
        return "extern_weak global i8"
    if definition.is_declaration:
        return variable.text
    words = _visibility(definition.keywords, variable.is_local)
    words += [word for word in definition.keywords if word.startswith(_PLACEMENT)]
    text = " ".join([*words, definition.kind, str(definition.value_type)])
    alignment = f", align {definition.align}" if definition.align else ""
    is_known = definition.kind == "constant" and not variable.is_interposable and "appending" not in definition.keywords
    if is_known and len(variable.text) <= _LONGEST_VALUE and "blockaddress(" not in variable.text:
        return f"available_externally {text} {definition.initializer}{alignment}"
    return f"external {text}{alignment}"
