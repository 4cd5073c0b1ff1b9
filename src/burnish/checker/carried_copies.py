"""The invariant behind calls that carry copies: each copy of an argument or a result is defined, and equals the first.

    define i32 @f(ptr %p, double %x)        define internal { i32, i32 } @f(ptr %p, double %x, ptr %p')

`CarriedCopies` checks that every call of such a function is in sight. The redundancy rule, which the function and all
its callers must then pass, checks the copies at each call and return, and assumes them at the other end.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from burnish.analysis.callgraph import CallGraph
from burnish.checker.witness import require
from burnish.ir.assembly import inline_assembly, module_assembly, names_in
from burnish.ir.attributes import NO_ATTRIBUTES, Attributes
from burnish.ir.model import Argument, CallSite, Function, Instruction
from burnish.ir.module import Module
from burnish.ir.redundancy import hardened_site
from burnish.ir.types import PTR, IntType, StructType, Type

T = TypeVar("T")

#: With one of these the ABI decides where an argument goes.
_PLACED = ("byval", "byref", "sret", "inalloca", "preallocated", "inreg", "nest", "swiftself", "swifterror")
#: All that a copy may say. Under `noalias`, LLVM could move an access through one copy past that through another.
_EXTENSIONS = ("signext", "zeroext")


def can_be_carried(type: Type) -> bool:
    """Copies of a float may hold different NaNs."""
    return type is PTR or isinstance(type, IntType)


@dataclass(frozen=True)
class Convention:
    """How a function takes and returns copies. The further copies of the arguments follow all the first."""

    original: Function
    count: int
    #: The arguments that have copies.
    places: tuple[int, ...]

    @staticmethod
    def of(function: Function, count: int) -> "Convention":
        used = {operand for instruction in function.instructions() for operand in instruction.operands}
        free = (each for each in function.arguments if not any(name in each.attributes for name in _PLACED))
        places = (function.arguments.index(each) for each in free if each in used and can_be_carried(each.type))
        return Convention(function, count, tuple(places))

    @property
    def has_result(self) -> bool:
        return can_be_carried(self.original.result_type)

    def spread(self, firsts: Sequence[T], further: Mapping[int, Sequence[T]] | None = None) -> list[T]:
        """All the arguments in order. `further` has all the copies for each place; by default they are the first."""
        copies = further or {at: [firsts[at]] * self.count for at in self.places}
        return [*firsts, *(copies[at][index] for at in self.places for index in range(1, self.count))]

    def header(self) -> Function:
        """The function's new interface, with no body."""
        old = self.original
        firsts = [
            replace(argument, attributes=_extension(argument.attributes) if at in self.places else _kept(argument))
            for at, argument in enumerate(old.arguments)
        ]
        header = replace(old, arguments=[replace(each) for each in self.spread(firsts)], text=None, _blocks=[])
        header.keywords = ("internal",)
        if self.has_result:
            header.result_type = StructType((old.result_type,) * self.count, False, "")
            header.result_attributes = NO_ATTRIBUTES
        return header

    def site(self, call: Instruction) -> CallSite:
        header, old = self.header(), hardened_site(call)
        assert old
        arguments = tuple(argument.attributes for argument in header.arguments)
        result = NO_ATTRIBUTES if self.has_result else old.result
        return replace(old, signature=header.signature, arguments=arguments, result=result)


def _extension(attributes: Attributes) -> Attributes:
    return Attributes({name: attributes[name] for name in _EXTENSIONS if name in attributes})


def _kept(argument: Argument) -> Attributes:
    return argument.attributes.without("returned")


class CarriedCopies:
    """Without arguments, no call carries any."""

    def __init__(self, conventions: Sequence[Convention] = (), checked: Collection[Function] = ()) -> None:
        """No other module may name these functions. Those in `checked` will have to pass the redundancy rule."""
        self._conventions = {each.original.name: each for each in conventions}
        if not conventions:
            return
        module = conventions[0].original.module
        closed = closed_functions(module)
        for each in conventions:
            function = each.original
            require(
                function in checked and function in closed, "a function that takes copies may be called from elsewhere"
            )
            require(each == Convention.of(function, each.count), "an argument cannot have copies")
        for caller in module.definitions():
            for call in caller.instructions():
                if convention := self.of_call(call):
                    require(caller in checked and is_direct(call, convention.original), "a call cannot carry copies")

    def of(self, function: Function) -> Convention | None:
        return self._conventions.get(function.name)

    def of_call(self, instruction: Instruction) -> Convention | None:
        return self._conventions.get(instruction.callee or "") if instruction.site else None


def closed_functions(module: Module) -> set[Function]:
    """Those that take a fixed list of arguments, and that nothing in the module names but calls."""
    graph, in_assembly = CallGraph([module]), set(names_in([*module_assembly(module), *inline_assembly(module)]))
    fixed = (function for function in module.definitions() if not function.variadic)
    return {function for function in fixed if function.name not in in_assembly and not graph.is_address_taken(function)}


def is_direct(call: Instruction, callee: Function) -> bool:
    """Whether it is a plain call, with the callee's own signature."""
    site = call.site
    if site is None or call.opcode != "call" or "musttail" in call.flags or site.bundles:
        return False
    return site.signature is callee.signature and site.convention == callee.convention
