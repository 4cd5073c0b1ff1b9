"""Which parameters, results and loads the source declares unsigned. IR does not say, so debug information must."""

from functools import cached_property, lru_cache

from burnish.analysis.source_names import Names
from burnish.ir.debuginfo import is_unsigned, source_variables
from burnish.ir.model import Argument, Function, Instruction
from burnish.ir.types import IntType, PointerType
from burnish.ir.values import Value

_names_of = lru_cache(maxsize=1)(Names)


class Signedness:
    """For one function. An address is unsigned. What nothing describes is signed, unless the ABI zero-extends it."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.variables = source_variables(function)

    @cached_property
    def _declared(self) -> list[str]:
        """The nodes of the result's type and of the parameters' types."""
        if "dbg" not in self.function.metadata:
            return []
        metadata = self.function.module.metadata
        signature = metadata[metadata[self.function.metadata["dbg"]].fields["type"]]
        return list(metadata[signature.fields["types"]].items)

    @cached_property
    def has_unsigned_result(self) -> bool:
        function = self.function
        is_declared = bool(self._declared) and is_unsigned(function.module, self._declared[0])
        return isinstance(function.result_type, IntType) and (is_declared or "zeroext" in function.result_attributes)

    def is_unsigned(self, value: Value) -> bool:
        module = self.function.module
        if not isinstance(value.type, IntType):
            return isinstance(value.type, PointerType)
        if isinstance(value, Instruction) and value.opcode == "load":
            return is_unsigned(module, _names_of(module).scalar_at(value.operands[0], self.variables))
        if value in self.variables:
            return is_unsigned(module, self.variables[value].type_node or "null")
        return isinstance(value, Argument) and "zeroext" in value.attributes

    def name(self, value: Value) -> str:
        if isinstance(value, Argument) and not value.name.isdigit():
            return value.name
        return self.variables[value].name if value in self.variables else repr(value)
