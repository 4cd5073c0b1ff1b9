"""Links functions that were extracted and then optimised by LLVM back into their module."""

from collections.abc import Collection

from burnish.errors import Unsupported
from burnish.ir.debug_matching import DebugMatcher
from burnish.ir.extract import REFERENCE, UNNAMED
from burnish.ir.fingerprint import symbols_in
from burnish.ir.model import Function
from burnish.ir.module import Module, Variable
from burnish.ir.names import quote, unquote
from burnish.ir.parser import parse_function
from burnish.ir.printer import print_function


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
        self._host_names = {*host.variables, *host.functions}
        #: Those that are not among `names` stay as the host has them.
        self._extracted = set(symbols_in(donor.variables["llvm.compiler.used"].text))
        #: From each constant of the source that the host lacks, to what stands for it.
        self._revived: dict[str, str] = {}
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
        return REFERENCE.sub(lambda match: match[0] if match[0][0] == '"' else self._translate(match[0]), text)

    def _translate(self, reference: str) -> str:
        if reference not in self._translations:
            translate = {"#": self._group, "!": self._node, "@": self._global}[reference[0]]
            self._translations[reference] = translate(reference)
        return self._translations[reference]

    def _group(self, reference: str) -> str:
        text = self._donor.attribute_groups[reference]
        if text not in self._groups:
            self._groups[text] = self._host.add_attribute_group(text)
        return self._groups[text]

    def _node(self, reference: str) -> str:
        """Nodes that are not `distinct` are simply copied: LLVM merges equal ones when it reads them."""
        if original := self._debug.original(reference):
            return original
        self._pending_nodes.append(reference)
        return f"!{self._last_node + len(self._pending_nodes)}"

    def _global(self, reference: str) -> str:
        name = unquote(reference[1:])
        function, variable = self._donor.functions.get(name), self._donor.variables.get(name)
        if variable is not None and variable.is_local:
            # LLVM made it, as it does the table for a switch.
            self._pending_globals.append(name)
            return self._add_variable(name, variable.text)
        if function is not None and name not in self._extracted:
            self._check_callee(function)
        if name not in self._names and (name in self._host_names or self._was_defined(name)):
            return self._survivor(reference)
        self._pending_globals.append(name)
        if variable is not None:
            self._host.add_variable(name, variable.text)
        return reference

    def _check_callee(self, function: Function) -> None:
        if function.is_local:
            raise Unsupported(f"the new function {function.name}")
        same_name = self._host.functions.get(function.name)
        if same_name is not None and same_name.is_local and "nobuiltin" not in function.attributes:
            raise Unsupported(f"a call to the library's {function.name}, which a static function hides")

    def _was_defined(self, name: str) -> bool:
        if name in self._source.variables:
            return not self._source.variables[name].definition.is_declaration
        function = self._source.functions.get(name)
        return function.is_definition if function else name.startswith(UNNAMED)

    def _survivor(self, reference: str) -> str:
        """What stands in the host for a global of the source. LLVM merges equal constants and drops unused ones."""
        name = unquote(reference[1:]).removeprefix(UNNAMED)
        if self._source is self._host or (name in self._host_names and not name.isdigit()):
            return f"@{quote(name)}"
        lost = self._source.variables.get(name)
        if lost is None or name.isdigit() or not lost.is_local or lost.definition.kind != "constant":
            raise Unsupported(f"{name}, which LLVM has since removed or renamed")
        if name not in self._revived:
            self._revived[name] = self._merged_into(lost) or self._copy_constant(lost)
        return self._revived[name]

    def _merged_into(self, lost: Variable) -> str | None:
        """Programs compare the addresses of constants, so every function must use the one that LLVM kept."""
        value = f"constant {lost.definition.value_type} {lost.definition.initializer},"
        equals = [
            kept for kept in self._host.variables.values() if value in kept.text and kept.name in self._host_names
        ]
        if not equals:
            return None
        kept = equals[0]
        could_merge = any(map(_is_unnamed_addr, (lost, self._source.variables.get(kept.name, kept))))
        if len(equals) > 1 or not could_merge or not kept.is_local or kept.definition.align < lost.definition.align:
            raise Unsupported(f"{lost.name}, which LLVM may have merged with an equal constant")
        return f"@{quote(kept.name)}"

    def _copy_constant(self, lost: Variable) -> str:
        definition = lost.definition
        if not _is_unnamed_addr(lost) or not definition.align or "blockaddress(" in lost.text:
            raise Unsupported(f"{lost.name}, which LLVM has since removed")
        copy = self._revived[lost.name] = self._add_variable(lost.name, "")
        value = REFERENCE.sub(lambda m: self._survivor(m[0]) if m[0][0] == "@" else m[0], str(definition.initializer))
        text = f"private unnamed_addr constant {definition.value_type} {value}, align {definition.align}"
        self._host.variables[unquote(copy[1:])].text = text
        return copy

    def _add_variable(self, name: str, text: str) -> str:
        return f"@{quote(self._host.add_variable('table' if name.isdigit() else name, text).name)}"


def _is_unnamed_addr(variable: Variable) -> bool:
    return "unnamed_addr" in variable.definition.keywords
