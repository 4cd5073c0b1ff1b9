"""The tables that an instrumented module holds, and the calls that it makes into `runtime/profile.c`."""

from dataclasses import dataclass, field
from pathlib import Path

from burnish.ir.attributes import Attributes
from burnish.ir.builder import Builder
from burnish.ir.model import Function, Instruction
from burnish.ir.module import Module, Variable
from burnish.ir.names import escape
from burnish.ir.types import I32, I64, PTR, VOID, FunctionType, Type
from burnish.ir.values import NULL, Aggregate, Constant, ConstExpr, Symbol, Value, const_int
from burnish.profile.format import FunctionKey
from burnish.profile.sites import encode

#: Before and after the program's own constructors and destructors, whose priorities start at 101.
_PRIORITY = 1
_ENTRY_TYPE = "{ i32, ptr, ptr }"
_UNIT = Symbol(PTR, "__burnish_unit")
#: The runtime touches nothing of the program's, so LLVM may keep values in registers across these calls.
_HARMLESS = "nounwind willreturn nocallback memory(argmem: readwrite, inaccessiblemem: readwrite)"


@dataclass
class Probes:
    """Hands out counters and samplers, and lists in `_layout` what each stands for, as the runtime expects it."""

    module: Module
    _layout: list[str] = field(default_factory=list)
    _counters: int = 0
    _watches: int = 0
    _dereferences: int = 0
    _objects: int = 0

    def begin(self, key: FunctionKey) -> None:
        """What is handed out from now on belongs to this function."""
        self._layout.append("f" + "\t".join(key))

    def counter(self, *line: str) -> Constant:
        """The address of a new counter, for the profile's line with this kind, site and detail."""
        self._layout.append("c" + "\t".join(line))
        self._counters += 1
        return _element("__burnish_counters", I64, self._counters - 1)

    def watch(self, site: str, is_callee: bool) -> Constant:
        """The address of the countdown to a new watch's next sample."""
        self._layout.append(("t" if is_callee else "w") + site)
        self._watches += 1
        return _element("__burnish_countdowns", I32, self._watches - 1)

    def dereference(self, site: str) -> Constant:
        self._layout.append("d" + site)
        self._dereferences += 1
        return const_int(I32, self._dereferences - 1)

    def object(self, key: str) -> Constant:
        self._layout.append("o" + key)
        self._objects += 1
        return const_int(I32, self._objects - 1)

    def call(self, builder: Builder, name: str, *arguments: Value, attributes: str = _HARMLESS) -> Instruction:
        """Call the runtime's function `__burnish_<name>`, which takes this module's unit first."""
        signature = FunctionType(VOID, (PTR, *(argument.type for argument in arguments)), False)
        callee = self.module.declare(f"__burnish_{name}", signature, Attributes.parse(attributes))
        return builder.call(callee, _UNIT, *arguments)

    def hook(self, name: str, table: str) -> Builder:
        """A builder in a new constructor or destructor, after its call of the runtime's function `name`."""
        function = Function(self.module, f"__burnish_unit_{name}", VOID, [], keywords=("internal",))
        self.module.replace(function)
        builder = Builder.before(Builder(function.add_block()).ret())
        self.call(builder, name, attributes="nounwind")
        entries = [f"{_ENTRY_TYPE} {{ i32 {_PRIORITY}, ptr {function!r}, ptr null }}"]
        if table in self.module.variables and isinstance(
            old := self.module.variables[table].definition.initializer, Aggregate
        ):
            entries += map(repr, old.members)
        self._define(table, f"appending global [{len(entries)} x {_ENTRY_TYPE}] [{', '.join(entries)}]")
        return builder

    def finish(self, path: Path, callees: list[Function]) -> None:
        """Define the tables, and `struct unit`. `callees` are the functions whose addresses the module takes."""
        self._layout += [f"n{encode(callee.name)}" for callee in callees]
        addresses = ", ".join(repr(constant) for constant in [*(callee.symbol for callee in callees), NULL])
        fields = [
            self._string("__burnish_path", bytes(path)),
            self._string("__burnish_layout", "\n".join([*self._layout, ""]).encode()),
            self._define(
                "__burnish_counters", f"internal global [{self._counters + 1} x i64] zeroinitializer, align 8"
            ),
            self._define("__burnish_countdowns", f"internal global [{self._watches + 1} x i32] zeroinitializer"),
            self._define("__burnish_callees", f"internal constant [{len(callees) + 1} x ptr] [{addresses}]"),
            NULL,
        ]
        self._define(_UNIT.name, f"internal global [{len(fields)} x ptr] [{', '.join(map(repr, fields))}]")

    def _string(self, name: str, data: bytes) -> Symbol:
        return self._define(name, f'internal constant [{len(data) + 1} x i8] c"{escape(data)}\\00"')

    def _define(self, name: str, text: str) -> Symbol:
        self.module.variables[name] = Variable(self.module, name, text)
        return Symbol(PTR, name)


def _element(table: str, type: Type, index: int) -> Constant:
    operands = (Symbol(PTR, table), const_int(I32, index))
    return ConstExpr(PTR, "getelementptr", frozenset(["inbounds"]), operands, type, "")
