"""The objects that pointers point into: their numbers, bounds and lifetimes, and the contents of constants.

An object that the function does not name has an unknown number, and its bounds are unknown functions of that.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce

from burnish.errors import Unsupported
from burnish.ir.layout import IndexStep
from burnish.ir.module import Module
from burnish.ir.types import ArrayType, OpaqueType, StructType, VectorType
from burnish.ir.values import Aggregate, Constant, ConstExpr, ConstFloat, ConstInt, Symbol, Zero, members_of
from burnish.semantics.table import Lane
from burnish.semantics.value_attributes import element_address, step_offset
from burnish.verify.encoding.symbols import differ_within, has_no_identity
from burnish.verify.simulation.comparisons import Terms
from burnish.verify.simulation.conditions import Cond
from burnish.verify.simulation.memory import OBJECT_BITS, Chunk, Place
from burnish.verify.simulation.nodes import Cell, Node

#: Numbers from here on are for the function's own objects, to which no argument can point.
FIRST_LOCAL = 1 << OBJECT_BITS - 1
_LARGEST_TABLE = 4096
_REPLACEABLE = frozenset(["weak", "linkonce", "common", "externally_initialized"])


@dataclass(eq=False)
class Named:
    """A global, a function, or an object of the function's own."""

    pointer: Node
    size: int
    align: int
    writable: bool = True
    #: Whether it may be larger, as a declared array may.
    open_ended: bool = False
    #: A constant's initializer, with its module.
    contents: tuple[Module, Constant] | None = None
    #: Its bytes, once they have been asked for.
    table: list[Chunk | None] = field(default_factory=list)


class Objects:
    def __init__(self, terms: Terms, modules: Sequence[Module]) -> None:
        self._terms, self._modules = terms, modules
        self.layout = modules[0].layout
        self.bits = self.layout.pointer_bits()
        self._named: dict[Node, Named] = {}
        self._globals: dict[Hashable, Named] = {}
        self._symbols: dict[tuple[Module, Symbol], Node] = {}
        self.locals: set[Node] = set()
        self._next_local = FIRST_LOCAL

    @cached_property
    def null(self) -> Node:
        return self._terms.pointer(self._terms.const(0, OBJECT_BITS), self._terms.const(0, self.bits))

    def size(self, count: int) -> Node:
        return self._terms.const(count, self.bits)

    def new_number(self) -> Node:
        self._next_local += 1
        return self._terms.const(self._next_local, OBJECT_BITS)

    def local(self, size: int, align: int) -> Node:
        self.locals.add(number := self.new_number())
        return self._place(number, size, align).pointer

    def may_share(self, a: Node, b: Node) -> Cond:
        """Whether the two may be one piece of memory. A `noalias` parameter's number does not rule that out."""
        return self._terms.true if any(n.is_constant and n not in self._named for n in (a, b)) else self._terms.eq(a, b)

    def whole(self, object: Node) -> Place:
        return Place.at(self._named[object].pointer, self.size(self._named[object].size))

    def _place(self, number: Node, size: int, align: int) -> Named:
        if size >> self.bits - 1:
            raise Unsupported("an object that fills half of memory")
        units = self._terms.unknown(("address", number.data), self.bits)
        units.least, units.most = 1, (units.most - size) // align
        self._named[number] = Named(self._terms.pointer(number, self._terms.times(units, align)), size, align)
        return self._named[number]

    def symbol(self, module: Module, symbol: Symbol) -> Node:
        if (module, symbol) not in self._symbols:
            identity = self._identity(module, symbol.name, ())
            if identity not in self._globals:
                self._globals[identity] = self._global(module, symbol.name)
            if _alignment(module, symbol.name) % self._globals[identity].align:
                raise Unsupported(f"@{symbol.name}, which is less strictly aligned on one side")
            self._symbols[module, symbol] = self._globals[identity].pointer
        return self._symbols[module, symbol]

    def _identity(self, module: Module, name: str, within: tuple[str, ...]) -> Hashable:
        """Equal for the globals of the two modules that are one object. A constant is known by its contents too."""
        variable = module.variables.get(name)
        if variable is None or name in within:
            return name
        definition = variable.definition
        size = self._variable_size(module, name)
        is_replaceable = not _REPLACEABLE.isdisjoint(definition.keywords)
        if definition.kind != "constant" or definition.initializer is None or is_replaceable:
            if differ_within(list(dict.fromkeys(self._modules)), name):
                raise Unsupported(f"@{name}, which is defined differently on the two sides")
            return name, definition.kind, size
        is_anonymous = has_no_identity(self._modules, module, name)
        mentioned = [self._identity(module, other, (*within, name)) for other in _mentioned(definition.initializer)]
        return "" if is_anonymous else name, size, definition.initializer, *mentioned

    def _variable_size(self, module: Module, name: str) -> int:
        type = module.variables[name].definition.value_type
        return 0 if isinstance(type, OpaqueType) else self.layout.size(type)

    def _global(self, module: Module, name: str) -> Named:
        number, variable = self._terms.const(len(self._globals) + 1, OBJECT_BITS), module.variables.get(name)
        keywords = variable.definition.keywords if variable else module.functions[name].keywords
        if "extern_weak" in keywords or (variable and variable.definition.kind in ("alias", "ifunc")):
            raise Unsupported(f"@{name}, which is an alias or may be absent")
        if variable is None:
            named = self._place(number, 0, 1)
            named.writable, named.open_ended = False, True
            return named
        definition = variable.definition
        # The target may align what it defines more strictly, and the source allows that placement.
        identity = self._identity(module, name, ())
        owners = (other for other in self._modules if self._identity(other, name, ()) == identity)
        twins = [other.variables[name].definition for other in owners]
        align = max([twin.align for twin in twins if twin.initializer is not None] or [twins[0].align])
        named = self._place(number, self._variable_size(module, name), align or 1)
        named.writable = definition.kind != "constant"
        named.open_ended = definition.initializer is None or not _REPLACEABLE.isdisjoint(keywords)
        if definition.initializer is not None and not named.writable and not named.open_ended:
            named.contents = module, definition.initializer
        return named

    def inside(self, object: Node, address: Node) -> Cond:
        """Whether the address lies in the object, live or not, or at its end."""
        terms, named = self._terms, self._named.get(object)
        surely = (
            terms.ule(terms.sub(address, named.pointer.operands[1]), self.size(named.size)) if named else terms.false
        )
        if (named and not named.open_ended) or surely.always:
            return surely
        if object is self.null.operands[0]:
            return terms.equals(address, 0)
        return terms.atom("inside", terms.each(object, self._start), terms.each(object, self._end), address)

    def _start(self, object: Node) -> Node:
        if object in self._named:
            return self._named[object].pointer.operands[1]
        return self.size(0) if object is self.null.operands[0] else self._terms.unknown("start", self.bits, object)

    def _end(self, object: Node) -> Node:
        terms, named, start = self._terms, self._named.get(object), self._start(object)
        least = terms.plus(start, named.size) if named else start
        if start.is_constant or (named and not named.open_ended):
            return least
        end = terms.unknown("end", self.bits, object)
        if end not in terms.axioms:
            is_small = terms.ule(least, end) & ~terms.negative(terms.sub(end, start))
            terms.axioms[end] = is_small & (terms.nonzero(start) | terms.equals(end, 0))
        return end

    def holds(self, place: Place, epoch: Node) -> list[Cond]:
        """What it takes for a place that is not empty to lie in a live object."""
        terms, object = self._terms, place.object

        def is_alive(number: Node) -> Node:
            if number in self._named:
                return terms.const(1, 1)
            return terms.each(epoch, lambda at: terms.unknown("alive", 1, at, number))

        ends = (self.inside(object, address) for address in (place.address, terms.add(place.address, place.size)))
        return [*ends, ~terms.negative(place.size), terms.to_condition(terms.each(object, is_alive))]

    def writable(self, object: Node) -> Cond:
        def is_writable(number: Node) -> Node:
            named = self._named.get(number)
            return self._terms.const(named.writable, 1) if named else self._terms.unknown("writable", 1, number)

        return self._terms.to_condition(self._terms.each(object, is_writable))

    def element(self, flags: frozenset[str], base: Node, steps: Sequence[tuple[IndexStep, Node]]) -> Cell:
        """`promises.element_address`, with fewer comparisons.

        No object wraps round or fills half of memory. So between two addresses inside one, no sum can overflow as a
        signed number, and it overflows as an unsigned one just when the offset is negative.
        """
        terms, (object, address) = self._terms, base.operands
        if "inbounds" not in flags:
            lane = element_address(terms, flags, address, steps, lambda _: terms.true)
            return Lane(terms.pointer(object, lane.value), lane.poison)
        wraps, moves, strays = terms.false, terms.false, ~self.inside(object, address)
        for step, index in steps:
            offset, scaling_wraps, _ = step_offset(terms, step, index, self.bits, True, False)
            backward = terms.negative(index) if "nuw" in flags and step.scale else terms.false
            address = terms.add(address, offset)
            wraps, moves = wraps | scaling_wraps | backward, moves | terms.nonzero(index)
            strays |= ~self.inside(object, address)
        return Lane(terms.pointer(object, address), wraps | (moves & strays))

    def constant(self, place: Place) -> Chunk | None:
        """What a read from a constant gives. None for another object."""
        terms, named = self._terms, self._named.get(place.object)
        if named is None or named.writable:
            return None
        offset, size = terms.sub(place.address, named.pointer.operands[1]), place.size.data
        table = self._table(named)
        if offset.is_constant and len(part := table[offset.data : offset.data + size]) == size and all(part):
            chunks = [chunk for chunk in part if chunk]
            if len({chunk.object for chunk in chunks}) == 1:
                return chunks[0]._replace(data=terms.concat(*(chunk.data for chunk in reversed(chunks))))
        name = place.object.data, size
        data = terms.unknown(("constant", name), 8 * size, offset)
        numbers = [chunk.data.data for chunk in table if chunk and chunk.data.is_constant]
        if len(numbers) != len(table) or len(table) < size:
            object = terms.unknown(("constant object", name), OBJECT_BITS, offset)
            return Chunk(data, object, terms.flag(("constant poison", name), offset), uniform=size == 1)
        whole = terms.const(int.from_bytes(numbers, "little"), 8 * len(numbers))
        terms.definitions[data] = lambda: terms.extract(
            terms.lshr(whole, terms.times(terms.resize(offset, whole.bits), 8)), 0, 8 * size
        )
        return Chunk(data, self.null.operands[0], terms.false)

    def _table(self, named: Named) -> list[Chunk | None]:
        if not named.table and named.contents and named.size <= _LARGEST_TABLE:
            named.table = self._bytes(*named.contents)
        return named.table

    def _bytes(self, module: Module, constant: Constant) -> list[Chunk | None]:
        """None stands for padding, and for what is not worked out."""
        terms, type = self._terms, constant.type
        found: list[Chunk | None] = [None] * self.layout.size(type)
        if isinstance(type, ArrayType | StructType):
            for index, member in enumerate(members_of(constant) or ()):
                at, part = self.layout.member_offset(type, index), self._bytes(module, member)
                found[at : at + len(part)] = part
            return found
        if isinstance(type, VectorType) or self.layout.bits(type) % 8:
            return found
        if isinstance(constant, Symbol | Zero):
            object, data = (self.symbol(module, constant) if isinstance(constant, Symbol) else self.null).operands
        elif isinstance(constant, ConstInt | ConstFloat):
            number = constant.value if isinstance(constant, ConstInt) else constant.bits
            object, data = self.null.operands[0], terms.const(number, constant.type.bits)
        else:
            return found
        found[: data.bits // 8] = [
            Chunk(terms.extract(data, low, 8), object, terms.false) for low in range(0, data.bits, 8)
        ]
        return found


def _alignment(module: Module, name: str) -> int:
    """That of a variable which the module defines. Zero, which is a multiple of all, for anything else."""
    variable = module.variables.get(name)
    if variable is None or variable.definition.initializer is None:
        return 0
    return variable.definition.align or module.layout.alignment(variable.definition.value_type)


def _mentioned(constant: Constant) -> list[str]:
    if isinstance(constant, Aggregate | ConstExpr):
        parts = constant.members if isinstance(constant, Aggregate) else constant.operands
        return reduce(list.__iadd__, map(_mentioned, parts), [])
    return [constant.name] if isinstance(constant, Symbol) else []
