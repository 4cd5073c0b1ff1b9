"""What a golden run and its faulty runs share: arguments, constants, and the objects in memory.

A pointer is its address. Beside that, the context remembers which object each address term was derived from.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from burnish.analysis.faults.calls import FollowedCalls, copied_bytes
from burnish.analysis.faults.hardened import is_hardened
from burnish.analysis.faults.liveness import Liveness
from burnish.analysis.faults.model import lane_offsets, lane_widths
from burnish.analysis.faults.simplifier import Simplified
from burnish.analysis.faults.tables import LARGEST_TABLE, Table
from burnish.errors import Unsupported
from burnish.ir.graph import reachable
from burnish.ir.model import Argument, Function, Instruction
from burnish.ir.module import Variable
from burnish.ir.types import PointerType, ScalableType, Type
from burnish.ir.values import Constant, ConstExpr, ConstFloat, ConstInt, Poison, Symbol, Undef, Value, Zero, members_of
from burnish.semantics.operations import apply, intrinsic_name
from burnish.semantics.table import Lanes, Operation, Result
from burnish.semantics.value_attributes import element_address, value_attributes_of
from burnish.smt.solver import Term

#: A value, lane by lane.
Words = tuple[Term, ...]
Values = dict[Value, Words]


@dataclass(frozen=True, eq=False)
class SymbolicObject:
    base: Term
    #: None if only its use shows how large it is.
    size: int | None = None
    #: The bytes from its base on that are known to exist.
    dereferenceable: int = 0
    #: It shares no byte with another that is distinct.
    is_distinct: bool = False
    is_argument: bool = False
    #: It is made by this call, or is a `noalias` argument, so no other argument points into it.
    is_unshared: bool = False
    is_local: bool = False
    #: No pointer to it exists but those that are seen to be derived from it.
    is_private: bool = False
    is_constant: bool = False
    #: What a constant holds, unless it is too large.
    table: Table | None = None

    def may_overlap(self, other: "SymbolicObject") -> bool:
        if self is other:
            return True
        if self.is_private or other.is_private or (self.is_distinct and other.is_distinct):
            return False
        return not ((self.is_unshared and other.is_argument) or (other.is_unshared and self.is_argument))


@dataclass(frozen=True)
class Location:
    object: SymbolicObject
    offset: Term


class SharedContext:
    def __init__(self, function: Function) -> None:
        self.is_hardened = is_hardened(function)
        self.alg = Simplified(hides_products=self.is_hardened)
        self.function = function
        self.layout = function.module.layout
        self.calls = FollowedCalls(function)
        self.liveness = cache(Liveness)
        self._locations: dict[Term, Location] = {}
        self._results: dict[tuple[Operation, tuple[Lanes[Term, Term], ...]], Result[Term, Term]] = {}
        self._inputs: set[Term] = set()
        self._users = cache(Function.users)
        self.argument = cache(self._argument)
        self.local = cache(self._local)
        self.constant = cache(self._constant)
        self._symbol = cache(self._new_symbol)

    def widths(self, type: Type) -> tuple[int, ...]:
        if isinstance(type, ScalableType):
            raise Unsupported("scalable vectors")
        return lane_widths(self.layout, type)

    def unknown(self, name: str, type: Type) -> Words:
        return tuple(self.alg.variable(name, bits) for bits in self.widths(type))

    def is_input(self, term: Term) -> bool:
        """Whether it follows from the arguments and the addresses of globals alone."""
        leaves = (part for part in reachable([term], lambda part: part.children()) if part.is_const())
        return self._inputs.issuperset(leaves)

    def location(self, address: Term) -> Location:
        """An address of unknown origin is the base of an object that may be any other."""
        if address not in self._locations:
            self._locations[address] = Location(SymbolicObject(address), self.alg.like(address, 0))
        return self._locations[address]

    def address(self, location: Location) -> Term:
        address = self.alg.add(location.object.base, location.offset)
        self._locations.setdefault(address, location)
        return address

    def moved(self, address: Term, by: Term) -> Term:
        location = self.location(address)
        return self.address(Location(location.object, self.alg.add(location.offset, by)))

    def choose(self, condition: Term, a: Term, b: Term) -> Term:
        """`ite`, which keeps the origin that two addresses share."""
        first, second = self._locations.get(a), self._locations.get(b)
        if a != b and first and second and first.object is second.object:
            return self.address(Location(first.object, self.alg.ite(condition, first.offset, second.offset)))
        return self.alg.ite(condition, a, b)

    def flipped(self, word: Term, mask: Term, is_pointer: bool) -> Term:
        alg = self.alg
        if not is_pointer:
            return alg.xor(word, mask)
        raised, lowered = alg.and_(mask, alg.invert(word)), alg.and_(mask, word)
        return self.choose(alg.equals(mask, 0), word, self.moved(word, alg.sub(raised, lowered)))

    def element(self, gep: Instruction | ConstExpr, operands: list[Words]) -> Term:
        """The address that a getelementptr computes."""
        if not isinstance(gep.type, PointerType) or gep.element_type is None:
            raise Unsupported("vectors of addresses")
        (base,), *indices = operands
        if self.layout.index_bits(gep.type.address_space) != self.alg.bits(base):
            raise Unsupported("pointers that are wider than their index")
        steps = list(zip(self.layout.steps(gep.element_type, gep.operands[1:]), (i for (i,) in indices), strict=True))
        return self.moved(base, element_address(self.alg, frozenset(), self.alg.like(base, 0), steps, _anywhere).value)

    def compute(self, op: Operation, operands: tuple[Lanes[Term, Term], ...]) -> Result[Term, Term]:
        """The table's result, which most instructions of a faulty run share with the golden run."""
        if (op, operands) not in self._results:
            self._results[op, operands] = apply(self.alg, op, operands)
        return self._results[op, operands]

    def _base(self, name: str, type: Type, align: int, is_input: bool = True) -> Term:
        bits, zeros = self.layout.bits(type), max(align, 1).bit_length() - 1
        high = self.alg.variable(name, bits - zeros)
        if is_input:
            self._inputs.add(high)
        return self.alg.concat(high, self.alg.const(0, zeros)) if zeros else high

    def _start(self, object: SymbolicObject) -> Term:
        return self.address(Location(object, self.alg.like(object.base, 0)))

    def _argument(self, argument: Argument) -> Words:
        if not isinstance(argument.type, PointerType):
            words = self.unknown(argument.name, argument.type)
            self._inputs.update(words)
            return words
        base, alone = self._base(argument.name, argument.type, 1), "noalias" in argument.attributes
        dereferenceable = value_attributes_of(argument.attributes).dereferenceable
        pointee = SymbolicObject(base, None, dereferenceable, is_distinct=alone, is_argument=True, is_unshared=alone)
        return (self._start(pointee),)

    def _local(self, alloca: Instruction, occurrence: int) -> Term:
        """The address that an alloca gives when it runs for that time."""
        count = alloca.operands[0] if alloca.operands else None
        if alloca.element_type is None or not isinstance(count, ConstInt | None):
            raise Unsupported("arrays of variable length")
        size = self.layout.size(alloca.element_type) * (count.value if count else 1)
        base = self._base(f"{alloca.name}.{occurrence}", alloca.type, alloca.align, is_input=False)
        is_private = self._is_private(alloca)
        return self._start(
            SymbolicObject(base, size, is_distinct=True, is_unshared=True, is_local=True, is_private=is_private)
        )

    def _is_private(self, alloca: Instruction) -> bool:
        """Whether the address is only offset, compared and accessed."""
        users = self._users(alloca.block.function)
        derived = reachable([alloca], lambda at: (u for u in users.get(at, ()) if u.opcode == "getelementptr"))
        return all(_only_accesses(user, pointer) for pointer in derived for user in users.get(pointer, ()))

    def _new_symbol(self, symbol: Symbol) -> Term:
        variable = self.function.module.variables.get(symbol.name)
        if variable is None or variable.definition.kind not in ("global", "constant"):
            return self._base(symbol.name, symbol.type, 1)
        return self._start(self._global(variable, symbol.type))

    def _global(self, variable: Variable, pointer: Type) -> SymbolicObject:
        definition = variable.definition
        base = self._base(variable.name, pointer, definition.align)
        if definition.initializer is None or variable.is_interposable:
            return SymbolicObject(base)
        size, contents = self.layout.size(definition.value_type), definition.initializer
        if definition.kind != "constant" or size > LARGEST_TABLE:
            return SymbolicObject(base, size, is_distinct=True, is_constant=definition.kind == "constant")

        def lanes() -> Iterable[tuple[int, Term]]:
            return zip(lane_offsets(self.layout, contents.type), self.constant(contents, None), strict=True)

        table = Table(self.alg, size, max(definition.align, 1), lanes)
        return SymbolicObject(base, size, is_distinct=True, is_constant=True, table=table)

    def _constant(self, value: Constant, user: Instruction | None) -> Words:
        """`undef` and `poison` are some value, which may differ from one user to the next."""
        match value:
            case ConstInt():
                return (self.alg.const(value.value, value.type.bits),)
            case ConstFloat():
                return (self.alg.const(value.bits, value.type.bits),)
            case Zero():
                return tuple(self.alg.const(0, bits) for bits in self.widths(value.type))
            case Undef() | Poison():
                return self.unknown("undef", value.type)
            case Symbol():
                return (self._symbol(value),)
            case ConstExpr(opcode="getelementptr"):
                return (self.element(value, [self.constant(operand, user) for operand in value.operands]),)
        members = members_of(value)
        if members is None:
            raise Unsupported(f"the constant {value}")
        return tuple(word for member in members for word in self._constant(member, user))


def _anywhere(address: Term) -> Term:
    raise AssertionError("a getelementptr without flags has no bounds")


def _only_accesses(user: Instruction, pointer: Value) -> bool:
    if user.opcode == "store":
        return user.operands[0] is not pointer
    if user.opcode == "call":
        return intrinsic_name(user) in ("lifetime.start", "lifetime.end") or copied_bytes(user) is not None
    return user.opcode in ("load", "getelementptr", "icmp")
