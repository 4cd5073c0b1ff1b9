"""The call graph: direct calls across several modules, without linking them.

Callers are found in the functions' text, so a question about one function parses only those that call it.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

from burnish.analysis.block_frequency import Frequencies, entry_count
from burnish.ir.cfg import CFG
from burnish.ir.graph import strongly_connected
from burnish.ir.model import Argument, Function, Instruction
from burnish.ir.module import Module
from burnish.ir.names import unquote
from burnish.ir.printer import print_function
from burnish.ir.values import Value

_CALLED = re.compile(r'@("[^"]*"|[-\w$.]+)\(')
_MENTIONED = re.compile(r'@("[^"]*"|[-\w$.]++)(?!\()')


class CallGraph:
    """The calls are those of the modules when it is first asked. Functions may be replaced after that."""

    def __init__(self, modules: Iterable[Module]) -> None:
        self.modules = list(modules)
        self._frequencies: dict[Function, Frequencies] = {}
        self._owners: dict[Argument, Function] = {}
        self._calls: dict[Function, dict[str | None, list[Instruction]]] = {}

    @cached_property
    def functions(self) -> list[Function]:
        return [function for module in self.modules for function in module.definitions()]

    @cached_property
    def _exported(self) -> dict[str, Function | None]:
        """None for a name with several definitions."""
        exported: dict[str, Function | None] = {}
        for function in self.functions:
            if not function.is_local:
                exported[function.name] = None if function.name in exported else function
        return exported

    def callee(self, call: Instruction) -> Function | None:
        """The definition that a call is sure to reach: the only one of its name, and not interposable."""
        function = call.block.function.module.functions.get(call.callee or "")
        if function is not None and not function.is_definition:
            function = self._exported.get(function.name)
        if function is None or call.site is None or function.is_interposable:
            return None
        return function if len(call.arguments) >= len(function.arguments) else None

    def callees(self, function: Function) -> list[Function]:
        return list(filter(None, (self.callee(item) for item in function.instructions() if item.site)))

    def bottom_up(self) -> list[list[Function]]:
        """The strongly connected components, each after those that it calls."""
        callees = {function: self.callees(function) for function in self.functions}
        return strongly_connected(self.functions, callees.__getitem__)[::-1]

    def sites(self, callee: Function) -> list[Instruction]:
        """The calls that name the function, with its own signature."""
        callers = (each for each in self._callers.get(callee.name, ()) if _can_name(each.module, callee))
        calls = (call for caller in callers for call in self._calls_of(caller).get(callee.name, ()))
        return [call for call in calls if call.site and call.site.signature is callee.signature]

    def owner(self, argument: Argument) -> Function:
        if argument not in self._owners:
            functions = (function for module in self.modules for function in module.definitions())
            self._owners |= {each: function for function in functions for each in function.arguments}
        return self._owners[argument]

    def passed(self, argument: Argument) -> list[Value]:
        """What each of its function's `sites` gives for it."""
        function = self.owner(argument)
        index = function.arguments.index(argument)
        return [call.arguments[index] for call in self.sites(function)]

    def frequencies(self, function: Function) -> Frequencies:
        if function not in self._frequencies:
            self._frequencies[function] = Frequencies(CFG.of(function))
        return self._frequencies[function]

    def runs(self, call: Instruction) -> float:
        """In the profiled runs, or else for one call of the caller."""
        caller = call.block.function
        entries = entry_count(caller)
        return self.frequencies(caller).block[call.block] * (1 if entries is None else entries)

    def has_unseen_callers(self, callee: Function) -> bool:
        """Whether other files can name it, or its address is taken."""
        return not callee.is_local or self.is_address_taken(callee)

    def is_address_taken(self, function: Function) -> bool:
        return function.name in self._address_taken

    def _calls_of(self, caller: Function) -> dict[str | None, list[Instruction]]:
        if caller not in self._calls:
            calls = self._calls[caller] = {}
            for call in caller.instructions():
                if call.site is not None:
                    calls.setdefault(call.callee, []).append(call)
        return self._calls[caller]

    @cached_property
    def _texts(self) -> dict[Function, str]:
        return {function: function.text or print_function(function) for function in self.functions}

    @cached_property
    def _callers(self) -> dict[str, list[Function]]:
        callers: dict[str, list[Function]] = {}
        for function, text in self._texts.items():
            for name in set(_CALLED.findall(text, text.index("\n"))):
                callers.setdefault(unquote(name), []).append(function)
        return callers

    @cached_property
    def _address_taken(self) -> set[str]:
        initialisers = (variable.text for module in self.modules for variable in module.variables.values())
        return {unquote(name) for text in (*self._texts.values(), *initialisers) for name in _MENTIONED.findall(text)}


def _can_name(module: Module, function: Function) -> bool:
    own = module.functions.get(function.name)
    return module is function.module or not (function.is_local or own is None or own.is_definition)


def whole_programs(modules: Sequence[Module]) -> list[list[int]]:
    """The modules' indices, in groups that could be linked. One that defines the same name as another stands alone."""
    exports = [[function.name for function in module.definitions() if _is_strong(function)] for module in modules]
    definitions = Counter(name for names in exports for name in names)
    alone = [index for index, names in enumerate(exports) if any(definitions[name] > 1 for name in names)]
    together = [index for index in range(len(modules)) if index not in alone]
    return ([together] if together else []) + [[index] for index in alone]


def _is_strong(function: Function) -> bool:
    return set(function.keywords) <= {"dso_local", "hidden", "protected"}
