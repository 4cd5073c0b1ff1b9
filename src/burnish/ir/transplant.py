"""Lifts functions out into a module of their own, for LLVM to optimise, and puts the results back.

LLVM takes the module that it is given for the whole truth about whatever is internal to it: it would fold a `static`
variable that the lifted functions only read, and change the signature of a `static` function. So all that stays behind
is declared external, and the lifted functions are marked as used.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace

from burnish.errors import Unsupported
from burnish.ir.attributes import Attributes
from burnish.ir.debugmatch import DebugMatcher, without_unit_lists
from burnish.ir.model import Function
from burnish.ir.module import Module, Variable
from burnish.ir.names import quote, unquote
from burnish.ir.parser import parse_function
from burnish.ir.printer import print_function
from burnish.ir.types import FunctionType

#: A global's name, a metadata node or an attribute group. Strings are matched only to be stepped over.
_REFERENCE = re.compile(r'@(?:"[^"]*"|[-\w$.]+)|[!#]\d+\b|"[^"]*"')
_COMDAT = re.compile(r' ?\bcomdat\b(?:\(\$(?:"[^"]*"|[^)]*)\))?')
#: LLVM renumbers `@0`, `@1` and so on, so they travel under a name.
_UNNAMED = "burnish.unnamed."
_VISIBILITY = ("dso_local", "hidden", "protected", "dllimport")
_PLACEMENT = ("thread_local", "unnamed_addr", "local_unnamed_addr", "addrspace")
#: With these, the definition in sight need not be the one that runs.
_REPLACEABLE = frozenset(["weak", "linkonce", "common", "appending", "externally_initialized"])


def rooted_functions(module: Module) -> set[str]:
    """The functions that cannot be lifted out.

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
    return (token for token in _REFERENCE.findall(text) if token[0] != '"')


def extract(module: Module, names: Collection[str], inlinable: Collection[str] = ()) -> str:
    """The text of a module that defines the named functions, and shows the bodies of the `inlinable` ones."""
    used = ", ".join(f"ptr @{quote(name)}" for name in names)
    roots = [f'@llvm.compiler.used = appending global [{len(names)} x ptr] [{used}], section "llvm.metadata"']
    roots += [f"{name} = {node}" for name, node in module.metadata.definitions.items() if not name[1].isdigit()]
    entries: dict[str, str] = {}
    pending = list(roots)
    while pending:
        for reference in _references(pending.pop()):
            if reference not in entries and reference != "@llvm.compiler.used":
                entries[reference] = _entry(module, reference, names, inlinable)
                pending.append(entries[reference])
    preamble = [line for line in module.preamble if not line.startswith("module asm")]
    return _REFERENCE.sub(_name_the_unnamed, "\n".join([*preamble, *entries.values(), *roots, ""]))


def _name_the_unnamed(match: re.Match[str]) -> str:
    token = match[0]
    return f"@{_UNNAMED}{token[1:]}" if token[0] == "@" and token[1:].isdigit() else token


def _entry(module: Module, reference: str, names: Collection[str], inlinable: Collection[str]) -> str:
    """The top-level text that gives `reference` its meaning in the lifted module."""
    if reference[0] == "#":
        return f"attributes {reference} = {{ {module.attribute_groups[reference]} }}"
    if reference[0] == "!":
        return f"{reference} = {without_unit_lists(module.metadata.definitions[reference])}"
    name = unquote(reference[1:])
    if name in module.variables:
        return f"{reference} = {_variable_from_outside(module.variables[name])}"
    function = module.functions[name]
    if name in names or not function.is_definition:
        return print_function(function)
    return print_function(_function_from_outside(function, with_body=name in inlinable))


def _visibility(keywords: Collection[str], is_local: bool) -> list[str]:
    return ["dso_local"] if is_local else [word for word in keywords if word in _VISIBILITY]


def _function_from_outside(function: Function, with_body: bool) -> Function:
    keywords = _visibility(function.keywords, function.is_local)
    # A static function may bear the name of a library function without having its meaning.
    attributes = function.attributes | {"nobuiltin": ""} if function.is_local else function.attributes
    if with_body and _REPLACEABLE.isdisjoint(function.keywords):
        shown, _ = function.copy()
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


def _variable_from_outside(variable: Variable) -> str:
    """A declaration. That of a constant shows its value, so that loads from it still fold."""
    definition = variable.definition
    if definition.kind in ("alias", "ifunc"):
        # LLVM concludes nothing from the address of a weak declaration.
        return "extern_weak global i8"
    if definition.initializer is None:
        return variable.text
    words = _visibility(definition.keywords, variable.is_local)
    words += [word for word in definition.keywords if word.startswith(_PLACEMENT)]
    text = " ".join([*words, definition.kind, str(definition.value_type)])
    alignment = f", align {definition.align}" if definition.align else ""
    is_known = definition.kind == "constant" and _REPLACEABLE.isdisjoint(definition.keywords)
    if is_known and "blockaddress(" not in variable.text:
        return f"available_externally {text} {definition.initializer}{alignment}"
    return f"external {text}{alignment}"


def splice(host: Module, donor: Module, names: Collection[str], source: Module) -> None:
    """Replace the named functions of `host` by those of `donor`, which LLVM made of an extract of `source`.

    `source` is `host` itself, or an earlier stage of it. `Unsupported` means that the functions need something that
    `host` no longer has, and leaves `host` unfit for use.
    """
    _Splice(host, donor, names, source).run()


class _Splice:
    """Copies what the functions refer to, transitively, under the names and numbers that it gets in the host."""

    def __init__(self, host: Module, donor: Module, names: Collection[str], source: Module) -> None:
        self._host, self._donor, self._names, self._source = host, donor, names, source
        self._debug = DebugMatcher(host, donor, names)
        self._groups = {text: name for name, text in host.attribute_groups.items()}
        #: From each reference in the donor to the same thing in the host.
        self._translations: dict[str, str] = {}
        self._pending_globals: list[str] = []
        #: Nodes refer to each other in cycles, so they are numbered, counting on from this one, before they are added.
        self._last_node = int(host.metadata.add("!{}")[1:])
        self._pending_nodes: list[str] = []
        self._copied_nodes: list[str] = []

    def run(self) -> None:
        self._add_types()
        for name in self._names:
            if name in self._host.functions:
                self._translate(f"@{quote(name)}")
        functions = []
        while self._pending_globals or len(self._copied_nodes) < len(self._pending_nodes):
            if not self._pending_globals:
                node = self._pending_nodes[len(self._copied_nodes)]
                self._copied_nodes.append(self._rewrite(self._donor.metadata.definitions[node]))
            elif (name := self._pending_globals.pop()) in self._donor.functions:
                functions.append(self._rewrite(print_function(self._donor.functions[name])))
            else:
                copy = self._host.variables[unquote(self._translations[f"@{quote(name)}"][1:])]
                copy.text = self._rewrite(copy.text)
        for text in self._copied_nodes:
            self._host.metadata.add(text)
        for text in functions:
            self._host.replace(parse_function(self._host, text))

    def _add_types(self) -> None:
        for name, body in self._donor.type_definitions.items():
            if name[1:].isdigit():
                raise Unsupported("a structure type without a name")
            if name not in self._host.type_definitions:
                self._host.type_definitions[name] = body
                self._host.preamble.append(f"{name} = type {body}")

    def _rewrite(self, text: str) -> str:
        return _REFERENCE.sub(lambda match: match[0] if match[0][0] == '"' else self._translate(match[0]), text)

    def _translate(self, reference: str) -> str:
        if reference not in self._translations:
            translate = {"#": self._group, "!": self._node, "@": self._global}[reference[0]]
            self._translations[reference] = translate(reference)
        return self._translations[reference]

    def _group(self, reference: str) -> str:
        text = self._donor.attribute_groups[reference]
        if text not in self._groups:
            self._groups[text] = add_attribute_group(self._host, text)
        return self._groups[text]

    def _node(self, reference: str) -> str:
        """Nodes that are not `distinct` are simply copied: LLVM merges equal ones when it reads them."""
        if original := self._debug.original(reference):
            return original
        self._pending_nodes.append(reference)
        return f"!{self._last_node + len(self._pending_nodes)}"

    def _global(self, reference: str) -> str:
        name = unquote(reference[1:])
        if name.startswith(_UNNAMED) and self._source is self._host:
            return f"@{name.removeprefix(_UNNAMED)}"
        variable = self._donor.variables.get(name)
        if variable is not None and variable.is_local:
            # LLVM made it, as it does the table for a switch.
            self._pending_globals.append(name)
            return f"@{quote(self._host.add_variable('table' if name.isdigit() else name, variable.text).name)}"
        if name in self._names or self._needs_declaring(name):
            self._pending_globals.append(name)
            if variable is not None:
                self._host.add_variable(name, variable.text)
        return reference

    def _needs_declaring(self, name: str) -> bool:
        given, present = self._donor.functions.get(name), self._host.functions.get(name)
        if given is not None and given.is_local:
            raise Unsupported(f"the new function {name}")
        if given is not None and present is not None and present.is_local and "nobuiltin" not in given.attributes:
            raise Unsupported(f"a call to the library's {name}, which a static function hides")
        if present is not None or name in self._host.variables:
            return False
        function, variable = self._source.functions.get(name), self._source.variables.get(name)
        was_defined = (function and function.is_definition) or (
            variable and variable.definition.initializer is not None
        )
        if was_defined or name.startswith(_UNNAMED):
            raise Unsupported(f"{name}, which LLVM has since removed or renamed")
        return True


def add_attribute_group(module: Module, text: str) -> str:
    """Define a new group, from the text between its braces, and give its name."""
    name = f"#{max((int(name[1:]) for name in module.attribute_groups), default=-1) + 1}"
    module.attribute_groups[name] = text
    module.groups[name] = Attributes.parse(text)
    return name
