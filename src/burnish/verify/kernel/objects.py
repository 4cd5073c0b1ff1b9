"""The objects that pointers point into: their numbers, bounds and lifetimes, and address arithmetic within them.

An object that has no fixed size, or that the function does not name, has unknown functions of its number for bounds.
A pointer's term has its address in space 0. Another space sees each object whole, at an unknown distance from there.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from burnish.errors import Unsupported
from burnish.ir.layout import IndexStep
from burnish.ir.module import Module, Variable
from burnish.ir.types import PTR, PointerType, Type
from burnish.semantics.table import Lane
from burnish.semantics.value_attributes import element_address, misaligned, step_offset
from burnish.smt.bdd import Cond
from burnish.verify.kernel import symbols
from burnish.verify.kernel.memory import FIRST_HEAP, FIRST_STACK, LAST_OUTSIDE, NOTHING, OBJECT_BITS, Place
from burnish.verify.kernel.terms.comparisons import Terms
from burnish.verify.kernel.terms.nodes import Cell, Node, parts_of

#: Globals are numbered below this, so `errno` is none of them unless it has their name.
_FIRST_UNNAMED = 0x4000
_ERRNO_LOCATORS = ("__errno_location", "__errno", "___errno", "__error", "_errno")


@dataclass(eq=False)
class Named:
    """A global, a function, or an object on the function's stack."""

    pointer: Node
    size: int
    align: int
    is_writable: bool = True
    #: Whether it may be larger, as a declared array may.
    is_open_ended: bool = False
    #: Whether no other object shares its addresses, as an `unnamed_addr` constant may.
    is_unique: bool = True
    variable: Variable | None = None


class Objects:
    any_object = (1 << OBJECT_BITS) - 1

    def __init__(self, terms: Terms, modules: Sequence[Module], null_is_valid: bool) -> None:
        self._terms, self._modules, self.null_is_valid = terms, list(dict.fromkeys(modules)), null_is_valid
        self.layout = modules[0].layout
        self.bits = self.layout.pointer_bits()
        self.named: dict[Node, Named] = {}
        self._globals: dict[Hashable, Node] = {}
        self._symbols: dict[tuple[Module, str], Node] = {}
        self._next = {LAST_OUTSIDE + 1: LAST_OUTSIDE, FIRST_STACK: FIRST_STACK}
        #: For each epoch that a deallocation begins: the epoch before it, and the object that was freed.
        self.freed: dict[Node, tuple[Node, Node]] = {}
        #: Whether an address space other than 0 has been met.
        self.has_spaces = False
        #: The leaves of the addresses that have `inrange`.
        self._limited = 0
        nothing = self.outside("at null") if null_is_valid else terms.const(NOTHING, OBJECT_BITS)
        self.null = terms.pointer(nothing, self.size(0))
        names_errno = any("errno" in module.variables for module in modules)
        self.is_errno_used = names_errno or any(name in each.functions for each in modules for name in _ERRNO_LOCATORS)
        self.errno = terms.bounded("errno", OBJECT_BITS, NOTHING + 1 if names_errno else _FIRST_UNNAMED, LAST_OUTSIDE)

    @property
    def has_one_null(self) -> bool:
        """Whether each pointer whose address is zero is the null pointer."""
        return not self.null_is_valid and not self.has_spaces

    def size(self, count: int) -> Node:
        return self._terms.const(count, self.bits)

    def outside(self, name: Hashable, varies: bool = False) -> Node:
        """Any object that exists on entry."""
        return self._terms.bounded(("object", name), OBJECT_BITS, NOTHING, LAST_OUTSIDE, varies=varies)

    def width(self, type: Type) -> int:
        """Of a pointer, which must be a plain address."""
        assert isinstance(type, PointerType)
        self.has_spaces |= type is not PTR
        if type is not PTR and (not self.layout.is_integral(type.address_space) or self.layout.bits(type) > self.bits):
            raise Unsupported(f"{type}, which is not integral, or is wider than ptr")
        return self.layout.bits(type)

    def _distance(self, object: Node, type: Type) -> Node:
        def of(number: Node) -> Node:
            distance = self._terms.unknown(("distance", str(type)), self.bits, number)
            if number in self.named:
                self._terms.axioms[distance] = ~misaligned(self._terms, distance, self.named[number].align)
            return distance

        return self._terms.each(object, of)

    def number(self, value: Node, type: Type) -> Node:
        """The bits of a lane of this type."""
        if type is PTR or value.kind != "pointer":
            return parts_of(value)[-1]
        object, address = value.operands
        return self._terms.resize(self._terms.sub(address, self._distance(object, type)), self.width(type))

    def pointer(self, object: Node, number: Node, type: Type) -> Node:
        """The one with these bits."""
        if type is not PTR and self.width(type):
            number = self._terms.add(self._terms.zext(number, self.bits), self._distance(object, type))
        return self._terms.pointer(object, number)

    def null_of(self, type: Type) -> Node:
        """Outside space 0, an object may lie there."""
        zero = self._terms.const(0, self.width(type))
        return self.null if type is PTR else self.pointer(self.outside(f"at null {type}"), zero, type)

    def cast(self, pointer: Node, old: Type, new: Type) -> Cell:
        """`addrspacecast` keeps the object. All else is up to the target machine, even whether it gives poison."""
        terms, name, object = self._terms, (str(old), str(new)), pointer.operands[0]
        number = terms.unknown(("cast", name), self.width(new), object, self.number(pointer, old))
        return Lane(self.pointer(object, number, new), terms.flag(("unsupported", name)))

    def owner(self, number: Node, time: Node, type: Type) -> Node:
        """The object of a pointer that is made from a number: whichever lies at that address at that time."""
        if not number.most:
            return self.null_of(type).operands[0]
        operands = (number,) if number.is_constant else (time, number)
        return self._terms.bounded(("owner", str(type)), OBJECT_BITS, NOTHING, self.any_object, *operands)

    def limited(self, pointer: Node, limit: str) -> Node:
        """`inrange` restricts all that is done with a pointer, so it is known only to be the same on both sides."""
        terms, parts = self._terms, pointer.operands
        address = terms.unknown(limit, self.bits, *parts)
        self._limited |= address.leaves
        return terms.pointer(terms.bounded(limit, OBJECT_BITS, NOTHING, LAST_OUTSIDE, *parts), address)

    def is_limited(self, address: Node) -> bool:
        """Whether it is seen to derive from such a pointer."""
        return bool(address.leaves & self._limited)

    def new_number(self, first: int = LAST_OUTSIDE + 1) -> Node:
        """By default, for a parameter that no other pointer can be based on."""
        self._next[first] += 1
        if self._next[first] in (FIRST_STACK, FIRST_HEAP):
            raise Unsupported("so many objects")
        return self._terms.const(self._next[first], OBJECT_BITS)

    def whole(self, object: Node) -> Place:
        if (named := self.named.get(object)) and not named.is_open_ended:
            return Place.at(named.pointer, self.size(named.size))
        return Place(object, self.size(0), self.size(-1))

    def place(self, number: Node, size: int, align: int) -> Named:
        """It lies at any aligned address but null, from which it does not wrap round."""
        if size >> self.bits - 1:
            raise Unsupported("an object that fills half of memory")
        most = ((1 << self.bits) - 1 - size) // align
        units = self._terms.bounded(("address", number.data), self.bits, 0 if self.null_is_valid else 1, most)
        self.named[number] = Named(self._terms.pointer(number, self._terms.times(units, align)), size, align)
        return self.named[number]

    def symbol(self, module: Module, name: str) -> Node:
        if (module, name) not in self._symbols:
            identity = symbols.identity(self._modules, module, name)
            if identity not in self._globals:
                self._globals[identity] = self._global(module, name, identity)
            self._symbols[module, name] = self._globals[identity]
        return self._symbols[module, name]

    def _global(self, module: Module, name: str, identity: Hashable) -> Node:
        terms, variable = self._terms, module.variables.get(name)
        keywords = variable.definition.keywords if variable else module.functions[name].keywords
        is_absolute = variable and "absolute_symbol" in variable.definition.metadata
        if "extern_weak" in keywords or is_absolute or (variable and variable.definition.kind in ("alias", "ifunc")):
            return terms.pointer(self.outside(name), terms.unknown(("address", name), self.bits))
        if len(self._globals) + NOTHING + 1 >= _FIRST_UNNAMED:
            raise Unsupported("so many objects")
        number = terms.const(len(self._globals) + NOTHING + 1, OBJECT_BITS)
        if variable is None:
            named = self.place(number, 0, 1)
            named.is_writable, named.is_open_ended, named.is_unique = False, True, False
            return named.pointer
        named = self.place(number, symbols.size_of(variable), self._alignment(name, identity))
        named.variable, named.is_writable = variable, variable.definition.kind != "constant"
        named.is_open_ended = variable.definition.initializer is None or variable.is_interposable
        named.is_unique = named.is_writable and not variable.is_interposable and "unnamed_addr" not in keywords
        return named.pointer

    def _alignment(self, name: str, identity: Hashable) -> int:
        """The target may align what it defines more strictly, and the source allows that placement."""
        versions = [variable for module in self._modules for variable in (self._like(module, name, identity))]
        source, target = (symbols.alignment_of(each) for each in (versions[0], versions[-1]))
        if versions[-1].definition.initializer is None or versions[-1].is_interposable:
            return min(source, target)
        if target < source:
            raise Unsupported(f"@{name}, which is less strictly aligned in the target")
        return target

    def _like(self, module: Module, name: str, identity: Hashable) -> list[Variable]:
        """The module's variable with that identity, if it has one. An anonymous constant may have any name."""
        is_anonymous = isinstance(identity, tuple) and not identity[0]
        candidates = module.variables.values() if is_anonymous else filter(None, [module.variables.get(name)])
        fitting = (each for each in candidates if not is_anonymous or each.known_contents is identity[2])  # type: ignore[index]
        return [each for each in fitting if symbols.identity(self._modules, module, each.name) == identity]

    def inside(self, object: Node, address: Node) -> Cond:
        """Whether the address lies in the object, live or not, or at its end."""
        terms, named = self._terms, self.named.get(object)
        surely = terms.false
        if named:
            surely = terms.ule(terms.sub(address, named.pointer.operands[1]), self.size(named.size))
        if (named and not named.is_open_ended) or surely.always:
            return surely
        if object.most == NOTHING:
            return terms.equals(address, 0)
        return terms.atom("inside", terms.each(object, self.start), terms.each(object, self.end), address)

    def start(self, object: Node) -> Node:
        if object in self.named:
            return self.named[object].pointer.operands[1]
        return self.size(0) if object.most == NOTHING else self._terms.unknown("start", self.bits, object)

    def end(self, object: Node) -> Node:
        terms, named, start = self._terms, self.named.get(object), self.start(object)
        least = terms.plus(start, named.size) if named else start
        if start.is_constant or (named and not named.is_open_ended):
            return least
        end = terms.unknown("end", self.bits, object)
        if end not in terms.axioms:
            is_small = terms.ule(least, end) & ~terms.negative(terms.sub(end, start))
            avoids_null = terms.truth(self.null_is_valid) | terms.nonzero(start) | terms.equals(end, 0)
            terms.axioms[end] = is_small & avoids_null
        return end

    def holds(self, place: Place, epoch: Node) -> list[Cond]:
        """What it takes for a place that is not empty to lie in an object that has not been freed."""
        terms, object = self._terms, place.object
        ends = (self.inside(object, address) for address in (place.address, terms.add(place.address, place.size)))
        return [*ends, ~terms.negative(place.size), self.is_allocated(object, epoch)]

    def is_allocated(self, object: Node, epoch: Node) -> Cond:
        terms = self._terms

        def in_epoch(number: Node, at: Node) -> Cond:
            if at in self.freed:
                before, freed = self.freed[at]
                return self.is_allocated(number, before) & terms.ne(number, freed)
            return terms.flag("allocated", at, number)

        def of(number: Node) -> Cond:
            return terms.true if number in self.named else terms.where(epoch, lambda at: in_epoch(number, at))

        return terms.where(object, of)

    def is_writable(self, object: Node) -> Cond:
        def of(number: Node) -> Cond:
            if named := self.named.get(number):
                return self._terms.truth(named.is_writable)
            return self._terms.true if number.least >= FIRST_HEAP else self._terms.flag("writable", number)

        return self._terms.where(object, of)

    def element(
        self, flags: frozenset[str], base: Node, steps: Sequence[tuple[IndexStep, Node]], type: Type = PTR
    ) -> Cell:
        """`value_attributes.element_address`, with fewer comparisons.

        No object wraps round or fills half of memory. So between two addresses inside one, no sum can overflow as a
        signed number, and it overflows as an unsigned one just when the offset is negative.
        """
        terms, (object, address) = self._terms, base.operands
        if "inbounds" not in flags:
            lane = element_address(terms, flags, self.number(base, type), steps, lambda _: terms.true)
            return Lane(self.pointer(object, lane.value, type), lane.poison)
        wraps, moves, strays = terms.false, terms.false, ~self.inside(object, address)
        for step, index in steps:
            offset, scaling_wraps, _ = step_offset(terms, step, index, self.width(type), True, False)
            backward = terms.negative(index) if "nuw" in flags and step.scale else terms.false
            address = terms.add(address, terms.sext(offset, self.bits))
            wraps, moves = wraps | scaling_wraps | backward, moves | terms.nonzero(index)
            strays |= ~self.inside(object, address)
        return Lane(terms.pointer(object, address), wraps | (moves & strays))
