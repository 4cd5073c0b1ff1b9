"""Globals and functions as blocks that both sides share, and the contents of constants."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from burnish.errors import Unsupported
from burnish.ir.fingerprint import symbols_in
from burnish.ir.graph import reachable
from burnish.ir.model import Function
from burnish.ir.module import Definition, Module, Variable
from burnish.ir.types import OpaqueType
from burnish.ir.values import Bytes, Constant, ConstInt, Symbol, Undef, Zero, members_of
from burnish.semantics.value_attributes import misaligned
from burnish.smt.solver import Term
from burnish.verify.encoding.memory import Contents, Place
from burnish.verify.encoding.pointers import FIRST_ANONYMOUS, FIRST_CONSTANT, FIRST_GLOBAL, OUTSIDE, Byte, Pointer

if TYPE_CHECKING:
    from burnish.verify.encoding.world import World

#: A larger constant is read exactly only at constant offsets.
_LARGEST_TABLE = 4096
#: A pointer from outside is known to see the contents of a constant up to this size.
_SMALL_CONSTANT = 8
_REPLACEABLE = ("weak", "linkonce", "common", "externally_initialized")


@dataclass(eq=False)
class Global:
    world: World
    number: int
    #: Its name in each module that has it. Two constants without identity are one if their contents are.
    names: dict[Module, str]
    size: int
    writable: bool
    #: Whether its address may be that of another constant.
    mergeable: bool = False
    #: Whether the definition that is linked in may be larger than this declaration.
    may_be_larger: bool = False
    initializer: Constant | None = None

    @cached_property
    def is_only_named(self) -> bool:
        """Whether it is a static variable whose address seems never to be taken, so that no input points to it."""
        module, name = next(iter(self.names.items()))
        variable = module.variables.get(name)
        if not variable or not variable.is_local or any(name in symbols_in(v.text) for v in module.variables.values()):
            return False
        users = (user for function in module.definitions() for user in function.users().get(variable.symbol, ()))
        return all(
            user.opcode in ("load", "getelementptr")
            or (user.opcode == "store" and user.operands[0] is not variable.symbol)
            for user in users
        )

    @cached_property
    def data(self) -> list[Byte]:
        assert self.initializer is not None
        data = self._bytes_of(self.initializer)
        return data + [self.world.pointers.uninitialised] * (self.size - len(data))

    def _bytes_of(self, constant: Constant) -> list[Byte]:
        world, layout = self.world, self.world.layout
        if isinstance(constant, Bytes):
            return [world.codec.number_byte(world.alg.const(byte, 8)) for byte in constant.data]
        if isinstance(constant, Zero | Undef):
            zero = world.codec.number_byte(world.alg.const(0, 8))
            return [zero if isinstance(constant, Zero) else world.pointers.uninitialised] * layout.size(constant.type)
        if not world.codec.is_aggregate(constant.type):
            lanes = world.constants.exact(next(iter(self.names)), constant)
            return list(world.codec.to_bytes(constant.type, lanes, lambda bits: world.alg.const(0, bits)))
        data: list[Byte] = []
        for index, member in enumerate(members_of(constant) or ()):
            data += [world.pointers.uninitialised] * (layout.member_offset(constant.type, index) - len(data))
            data += self._bytes_of(member)
        return data


class Symbols:
    def __init__(self, world: World) -> None:
        self._world = world
        self.by_number: dict[int, Global] = {}
        self._by_key: dict[str | Constant, Global] = {}

    def pointer(self, module: Module, symbol: Symbol) -> Pointer:
        found = self._find(module, symbol.name)
        pointers = self._world.pointers
        return pointers.to(found.number, self._world.extent(pointers.block(found.number)).start)

    def notice_small_constants(self, function: Function) -> None:
        """A read through a pointer from outside takes account only of the constants that are known by then."""
        module = function.module
        for symbol in (operand for operand in function.users() if isinstance(operand, Symbol)):
            variable = module.variables.get(symbol.name)
            if variable and isinstance(_known_contents(variable.definition), ConstInt):
                self._find(module, symbol.name)

    def _find(self, module: Module, name: str) -> Global:
        definition = module.variables[name].definition if name in module.variables else None
        anonymous = definition and _is_text(definition) and has_no_identity(self._world.modules, module, name)
        key = definition.initializer if anonymous and definition and definition.initializer else name
        if key not in self._by_key:
            owners = [module] if anonymous else [module, *self._world.modules]
            names = {owner: name for owner in owners if name in owner.variables or name in owner.functions}
            self._by_key[key] = self._add_variable(names) if definition else self._add_function(names)
        self._by_key[key].names.setdefault(module, name)
        return self._by_key[key]

    def _add_function(self, names: dict[Module, str]) -> Global:
        functions = [module.functions.get(name) for module, name in names.items()]
        if any(function is None or "extern_weak" in function.keywords for function in functions):
            raise Unsupported(f"the address of @{next(iter(names.values()))}, which is weak or changes its kind")
        mergeable = any(function and "unnamed_addr" in function.placement.split() for function in functions)
        return self._add(Global(self._world, self._next(FIRST_GLOBAL), names, 1, False, mergeable), 1)

    def _add_variable(self, names: dict[Module, str]) -> Global:
        name, layout = next(iter(names.values())), self._world.layout
        if any(name not in module.variables for module in names):
            raise Unsupported(f"@{name}, which is a variable on one side only")
        definitions = [module.variables[name].definition for module in names]
        first = definitions[0]
        for definition in definitions:
            special = [word for word in definition.keywords if word == "extern_weak" or word.startswith("addrspace")]
            if special or definition.kind in ("alias", "ifunc"):
                raise Unsupported(f"the {special[0] if special else definition.kind} global @{name}")
        shapes = {(self._size(each), each.kind, _known_contents(each) is None) for each in definitions}
        if len(shapes) > 1 or differ_within(list(names), name):
            raise Unsupported(f"@{name}, which is defined differently on the two sides")
        initializer = _known_contents(first)
        aligns = [each.align or (layout.alignment(each.value_type) if self._size(each) else 1) for each in definitions]
        defined_here = all(each.initializer is not None and not _is_replaceable(each) for each in definitions)
        found = Global(
            self._world,
            self._next(FIRST_GLOBAL if initializer is None else FIRST_CONSTANT),
            names,
            self._size(first),
            writable=first.kind == "global",
            mergeable=first.kind == "constant" and any("unnamed_addr" in each.keywords for each in definitions),
            may_be_larger=not defined_here,
            initializer=initializer,
        )
        # The source's may lie where the target's does, but not the other way round.
        if dict(zip(names, aligns, strict=True)).get(self._world.target.module, max(aligns)) < max(aligns):
            raise Unsupported(f"@{name}, which is less aligned in the target")
        self._add(found, max(aligns) if defined_here else min(aligns))
        start = self._world.extent(self._world.pointers.block(found.number)).start
        self._world.tame.append(self._world.alg.not_(misaligned(self._world.alg, start, max(aligns))))
        return found

    def _size(self, definition: Definition) -> int:
        return 0 if isinstance(definition.value_type, OpaqueType) else self._world.layout.size(definition.value_type)

    def _next(self, first: int) -> int:
        if len(self.by_number) >= FIRST_ANONYMOUS - FIRST_GLOBAL:
            raise Unsupported("so many globals")
        return first + len(self.by_number)

    def _add(self, found: Global, align: int) -> Global:
        world, alg = self._world, self._world.alg
        self.by_number[found.number] = found
        block = world.pointers.block(found.number)
        start, end = world.stated_extent(block)
        declared_end = alg.plus(start, found.size)
        exact = alg.eq(end, declared_end)
        world.facts += [alg.not_(misaligned(alg, start, align)), alg.nonzero(start), alg.ule(start, declared_end)]
        world.facts.append(alg.ule(declared_end, end) if found.may_be_larger else exact)
        stated, known = world.stated_traits(block), world.traits(block)
        world.facts += [alg.eq(a, b) for a, b in zip(stated, known, strict=True)]
        if found.size:
            world.tame.append(exact)
        return found

    def constants_among(self, origins: frozenset[int]) -> list[int]:
        """The globals with known contents that a read through a pointer of these origins takes into account."""
        known = (found for found in self.by_number.values() if found.initializer is not None)
        outside = OUTSIDE in origins
        return [
            found.number for found in known if found.number in origins or (outside and found.size <= _SMALL_CONSTANT)
        ]

    def read_constant(self, number: int, place: Place) -> Contents | None:
        """None if the table is too large to be indexed by a variable."""
        world, alg = self._world, self._world.alg
        found = self.by_number[number]
        offset = alg.distance(place.address, world.extent(world.pointers.block(number)).start)
        if not offset.is_value() and found.size > _LARGEST_TABLE:
            alg.approximated.add(f"the contents of @{next(iter(found.names.values()))}")
            return None
        data = found.data + [world.pointers.poison] * place.size
        if offset.is_value():
            start = min(alg.number(offset) or 0, found.size)
            return Contents(tuple(data[start : start + place.size]))
        starts = range(max(found.size - place.size, 0) + 1)
        return Contents(tuple(self._select([data[at + index] for at in starts], offset) for index in range(place.size)))

    def _select(self, options: list[Byte], index: Term) -> Byte:
        alg, choose = self._world.alg, self._world.pointers.choose
        for bit in range((len(options) - 1).bit_length()):
            odd = alg.to_condition(alg.extract(index, bit, 1))
            pairs = (options[at : at + 2] for at in range(0, len(options), 2))
            options = [choose(odd, pair[-1], pair[0]) for pair in pairs]
        return options[0]


def differ_within(modules: list[Module], name: str) -> bool:
    """Whether a variable, or one that it points to, has other initial contents in each module, or other sharers."""

    def sharers(name: str) -> set[tuple[bool, bool] | None]:
        """Whether a thread, and whether the module, has the variable to itself. None stands for a constant."""
        variables = (module.variables[name] for module in modules if name in module.variables)
        return {
            (any(word.startswith("thread_local") for word in each.definition.keywords), each.is_local)
            if each.definition.kind == "global"
            else None
            for each in variables
        }

    def initializers(name: str) -> set[str]:
        variables = (module.variables.get(name) for module in modules)
        return {str(each.definition.initializer) for each in variables if each and each.definition.initializer}

    if len(modules) == 1:
        return False
    if (
        len(
            {
                "absolute_symbol" in each.variables[name].definition.metadata
                for each in modules
                if name in each.variables
            }
        )
        > 1
    ):
        return True
    related = reachable([name], lambda name: [each for text in initializers(name) for each in symbols_in(text)])
    return any(len(initializers(each)) > 1 or len(sharers(each)) > 1 for each in related)


def _is_replaceable(definition: Definition) -> bool:
    return any(word in _REPLACEABLE for word in definition.keywords)


def _known_contents(definition: Definition) -> Constant | None:
    return definition.initializer if definition.kind == "constant" and not _is_replaceable(definition) else None


def _is_text(definition: Definition) -> bool:
    return isinstance(_known_contents(definition), Bytes) and definition.align <= 1


def has_no_identity(modules: Iterable[Module], module: Module, name: str) -> bool:
    """Whether a constant is known by its contents alone, since the two sides may well number theirs differently.

    Two of one module with equal contents may or may not share an address, so those are known by name.
    """
    variable = module.variables[name]
    if not _is_unnamed(variable):
        return False
    return all(_unnamed_contents(each)[variable.definition.initializer] <= 1 for each in modules)


def _is_unnamed(variable: Variable) -> bool:
    return variable.is_local and "unnamed_addr" in variable.definition.keywords


@lru_cache(maxsize=2)
def _unnamed_contents(module: Module) -> Counter[Constant | None]:
    unnamed = (each for each in module.variables.values() if "unnamed_addr" in each.text and _is_unnamed(each))
    return Counter(_known_contents(each.definition) for each in unnamed)
