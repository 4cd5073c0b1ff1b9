"""Direct calls across several modules, without linking them."""

from collections import Counter
from collections.abc import Iterable, Sequence

from burnish.ir.graph import strongly_connected
from burnish.ir.model import Function, Instruction
from burnish.ir.module import Module


class CallGraph:
    def __init__(self, modules: Iterable[Module]) -> None:
        self.functions = [function for module in modules for function in module.definitions()]
        self._exported: dict[str, Function | None] = {}
        for function in self.functions:
            if not function.is_local:
                self._exported[function.name] = None if function.name in self._exported else function

    def callee(self, call: Instruction) -> Function | None:
        """The definition that a call is sure to reach. A weak one may be replaced; one of two is unclear."""
        function = call.block.function.module.functions.get(call.callee or "")
        if function is not None and not function.is_definition:
            function = self._exported.get(function.name)
        if function is None or call.site is None or {"weak", "linkonce"}.intersection(function.keywords):
            return None
        return function if len(call.arguments) >= len(function.arguments) else None

    def callees(self, function: Function) -> list[Function]:
        return list(filter(None, (self.callee(item) for item in function.instructions() if item.site)))

    def bottom_up(self) -> list[list[Function]]:
        """The groups of functions that call each other, each after those that it calls."""
        callees = {function: self.callees(function) for function in self.functions}
        return strongly_connected(self.functions, callees.__getitem__)[::-1]


def whole_programs(modules: Sequence[Module]) -> list[list[int]]:
    """The modules' indices, in groups that could be linked. One that defines the same name as another stands alone."""
    exports = [[function.name for function in module.definitions() if _is_strong(function)] for module in modules]
    definitions = Counter(name for names in exports for name in names)
    alone = [index for index, names in enumerate(exports) if any(definitions[name] > 1 for name in names)]
    together = [index for index in range(len(modules)) if index not in alone]
    return ([together] if together else []) + [[index] for index in alone]


def _is_strong(function: Function) -> bool:
    return set(function.keywords) <= {"dso_local", "hidden", "protected"}
