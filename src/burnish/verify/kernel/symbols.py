"""Which global variables and functions of two modules are the same object."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from functools import lru_cache
from itertools import pairwise

from burnish.errors import Unsupported
from burnish.ir.fingerprint import expanded, symbols_in
from burnish.ir.graph import reachable
from burnish.ir.module import Module, Variable
from burnish.ir.types import OpaqueType
from burnish.ir.values import Constant

_CODE_MODEL = re.compile(r'code_model "\w+"')


def size_of(variable: Variable) -> int:
    type = variable.definition.value_type
    is_data = variable.definition.kind in ("global", "constant") and not isinstance(type, OpaqueType)
    return variable.module.layout.size(type) if is_data else 0


def alignment_of(variable: Variable) -> int:
    definition = variable.definition
    return definition.align or (variable.module.layout.alignment(definition.value_type) if size_of(variable) else 1)


def identity(modules: Sequence[Module], module: Module, name: str, within: tuple[str, ...] = ()) -> Hashable:
    """Equal for symbols that are one object. A constant is known by its contents too, or by them alone."""
    variable = module.variables.get(name)
    if variable is None or name in within:
        return name
    contents = variable.known_contents
    if contents is None:
        if len(modules) > 1 and _is_defined_otherwise(modules, name):
            raise Unsupported(f"@{name}, which is defined differently on the two sides")
        return name, variable.definition.kind, size_of(variable)
    # Two equal constants of one module may or may not share an address, so those keep their names.
    is_anonymous = _is_unnamed(variable) and all(_unnamed_contents(each)[contents] <= 1 for each in modules)
    if not is_anonymous and _is_aligned_otherwise(_versions(modules, name)):
        raise Unsupported(f"@{name}, which is aligned differently on the two sides")
    mentioned = (identity(modules, module, other, (*within, name)) for other in symbols_in(str(contents)))
    return "" if is_anonymous else name, size_of(variable), contents, *mentioned


def _is_unnamed(variable: Variable) -> bool:
    return variable.is_local and "unnamed_addr" in variable.definition.keywords


@lru_cache(maxsize=2)
def _unnamed_contents(module: Module) -> Counter[Constant | None]:
    unnamed = (each for each in module.variables.values() if "unnamed_addr" in each.text and _is_unnamed(each))
    return Counter(each.known_contents for each in unnamed)


def _versions(modules: Sequence[Module], name: str) -> list[Variable]:
    return [module.variables[name] for module in modules if name in module.variables]


def _is_aligned_otherwise(versions: Sequence[Variable]) -> bool:
    """Whether the target gives less alignment to what it defines, or claims more of what it only declares."""
    return any(
        alignment_of(new) > alignment_of(old)
        if new.definition.is_declaration
        else alignment_of(new) < alignment_of(old)
        for old, new in pairwise(versions)
    )


def _is_declared_otherwise(versions: Sequence[Variable]) -> bool:
    """Whether two declarations disagree on how it is linked and reached."""

    def linking(variable: Variable) -> frozenset[str]:
        keywords = (word for word in variable.definition.keywords if not word.endswith("unnamed_addr"))
        return frozenset([*keywords, *_CODE_MODEL.findall(variable.text)])

    return len({linking(each) for each in versions if each.definition.is_declaration}) > 1


def _is_defined_otherwise(modules: Sequence[Module], name: str) -> bool:
    """Whether a variable, or one that it points to, has another initial value, or is laid out or shared otherwise."""

    def initializers(name: str) -> set[str]:
        return {str(each.definition.initializer) for each in _versions(modules, name) if each.definition.initializer}

    def storage(variable: Variable) -> Hashable:
        definition = variable.definition
        places = tuple(word for word in definition.keywords if word.startswith(("thread_local", "addrspace")))
        addresses = expanded(variable.module, definition.metadata.get("absolute_symbol", ""))
        is_placed = addresses, "extern_weak" in definition.keywords, places
        return size_of(variable), is_placed, variable.is_local if definition.kind == "global" else None

    def differs(name: str) -> bool:
        versions = _versions(modules, name)
        is_stored_otherwise = len(set(map(storage, versions))) > 1 or _is_aligned_otherwise(versions)
        return len(initializers(name)) > 1 or is_stored_otherwise or _is_declared_otherwise(versions)

    related = reachable([name], lambda name: [each for text in initializers(name) for each in symbols_in(text)])
    return any(map(differs, related))
