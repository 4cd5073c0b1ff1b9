"""A module's direct calls, and how often each runs. Only the functions that a question touches are parsed."""

import re
from functools import cached_property

from burnish.analysis.block_frequency import Frequencies, entry_count
from burnish.ir.cfg import CFG
from burnish.ir.model import Argument, Function, Instruction
from burnish.ir.module import Module
from burnish.ir.names import unquote
from burnish.ir.printer import print_function
from burnish.ir.values import Value

_CALLED = re.compile(r'@("[^"]*"|[-\w$.]+)\(')
_MENTIONED = re.compile(r'@("[^"]*"|[-\w$.]++)(?!\()')


class Calls:
    """The calls are those of the module when it is first asked. Functions may be replaced after that."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self._frequencies: dict[Function, Frequencies] = {}
        self._owners: dict[Argument, Function] = {}
        self._made: dict[Function, dict[str | None, list[Instruction]]] = {}

    def frequencies(self, function: Function) -> Frequencies:
        if function not in self._frequencies:
            self._frequencies[function] = Frequencies(CFG.of(function))
        return self._frequencies[function]

    def sites(self, callee: Function) -> list[Instruction]:
        calls = (
            call for caller in self._callers.get(callee.name, ()) for call in self._calls(caller).get(callee.name, ())
        )
        return [call for call in calls if call.site and call.site.signature is callee.signature]

    def owner(self, argument: Argument) -> Function:
        if argument not in self._owners:
            self._owners |= {each: function for function in self.module.definitions() for each in function.arguments}
        return self._owners[argument]

    def passed(self, argument: Argument) -> list[Value]:
        """What each of its function's `sites` gives for it."""
        function = self.owner(argument)
        index = function.arguments.index(argument)
        return [call.arguments[index] for call in self.sites(function)]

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

    def _calls(self, caller: Function) -> dict[str | None, list[Instruction]]:
        if caller not in self._made:
            made = self._made[caller] = {}
            for call in caller.instructions():
                if call.site is not None:
                    made.setdefault(call.callee, []).append(call)
        return self._made[caller]

    @cached_property
    def _texts(self) -> dict[Function, str]:
        return {function: function.text or print_function(function) for function in self.module.definitions()}

    @cached_property
    def _callers(self) -> dict[str, list[Function]]:
        callers: dict[str, list[Function]] = {}
        for function, text in self._texts.items():
            for name in set(_CALLED.findall(text, text.index("\n"))):
                callers.setdefault(unquote(name), []).append(function)
        return callers

    @cached_property
    def _address_taken(self) -> set[str]:
        texts = [*self._texts.values(), *(variable.text for variable in self.module.variables.values())]
        return {unquote(name) for text in texts for name in _MENTIONED.findall(text)}
