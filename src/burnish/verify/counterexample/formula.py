"""The formula of an unrolled pair, restricted to the inputs that the interpreter can be given.

Each object has an address range to itself, and an input that is undef is wholly undef.
"""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from burnish.smt.solver import Term
from burnish.verify.counterexample.unrolling import Unrolling
from burnish.verify.kernel.memory import FIRST_HEAP, FIRST_STACK, LAST_OUTSIDE, NOTHING, OBJECT_BITS
from burnish.verify.kernel.objects import Named
from burnish.verify.kernel.quantified import Formula, Variable
from burnish.verify.kernel.terms.nodes import Cell, Node, parts_of
from burnish.verify.testing.inputs import CAPACITY, SPACING, is_private_to_module, is_unsized

#: The kernel's number of an object has its kind in the highest bits. Only a few objects of each kind are used.
_KIND_BITS, _SERIAL_BITS = 4, 7
#: In bytes.
_SMALL_OBJECT = 128
_LARGEST_ALLOCATION = 1 << 20


def key_of(number: int) -> int:
    """The interpreter's key for an object of the kernel. The object starts at `SPACING` times that."""
    return number >> OBJECT_BITS - _KIND_BITS << _SERIAL_BITS | number % (1 << _SERIAL_BITS)


def _family(node: Node) -> Hashable:
    """The word with which the kernel begins the name of an unknown."""
    name: Hashable = node.data
    while isinstance(name, tuple):
        name = name[0]
    return name


class InputByte(NamedTuple):
    """A byte that is read from the memory on entry, or from what a call leaves."""

    #: The number of that memory.
    memory: int
    object: Term
    address: Term
    node: Node


class InputFormula(Formula):
    def __init__(self, unrolling: Unrolling) -> None:
        super().__init__(unrolling.run)
        self.unrolling, self._objects = unrolling, unrolling.run.context.objects
        #: For each input that may be undef, whether it is.
        self.is_undef: dict[Node, Term] = {}
        #: The parts of bytes, by their family: "data", "object" or "poison".
        self.bytes: dict[Hashable, list[InputByte]] = {"data": [], "object": [], "poison": []}
        #: Whether each unknown is an input that a replay is given, or a choice.
        self.is_exact = True
        #: That every call returns, and that none frees anything.
        self.quiet_calls: list[Term] = []
        #: An event, an object, and whether the one frees the other.
        self.deallocations: list[tuple[Term, Term, Term]] = []
        self._rules: list[Term] = []
        self._poison: list[Term] = []
        self._sizes: list[Term] = []

    def unknown(self, node: Node, operands: list[Term], varying: dict[Variable, None]) -> Term:
        alg, family, undef = self.alg, _family(node), self.run.context.undef
        match family:
            case "start" | "end":
                return self._bound(node, operands[0])
            case "writable":
                return self.writable(operands[0])
            case "unwinds" | "unsupported" | "distance":
                return alg.const(0, node.bits)
            case "cast":
                return operands[-1]
            case "allocated":
                return self._is_allocated(node, *operands)
            case "owner" | "owner in memory":
                self.is_exact = False
                return self._owner(operands[-1])
            case "choice" if self._varies_with_undef(node):
                varying[choice := self.variable(node.bits, self.run.choices[node].reason)] = None
                choice.is_source, choice.is_frozen = True, False
                return choice.term
            case "undef" | "choice" | "any offset":
                return super().unknown(node, operands, varying)
        term = self._input(node.data, node.bits, operands)
        is_number = family == "result" and not operands and node not in self.run.context.pointer_parts
        self.is_exact &= is_number or family in ("argument", "address", "errno", "returns", "memcmp", *self.bytes)
        if family in self.bytes and len(operands) == 2:
            name = node.data[0] if family == "object" else node.data
            if isinstance(name[1], int):
                self.is_exact &= name[1] == self.run.context.memories.entry.number
                self.bytes[family].append(InputByte(name[1], operands[0], operands[1], node))
        if family == "object":
            self._rules.append(self._may_be_pointed_to(term, node))
        elif family == "returns":
            self.quiet_calls.append(alg.eq(term, alg.const(1, 1)))
        elif family == "poison":
            self._poison.append(alg.eq(term, alg.const(1, 1)))
        elif undef.varies_itself(node):
            self.is_undef[node] = alg.eq(self._input(("is undef", node.data), 1, operands), alg.const(1, 1))
            reading = self.variable(node.bits, undef.constant(node.bits))
            varying[reading] = None
            return alg.ite(self.is_undef[node], reading.term, term)
        return term

    def _varies_with_undef(self, node: Node) -> bool:
        """The source may choose a NaN, say, anew for each reading of the undef that it is computed from."""
        reason, varied, is_source = self.run.choices[node]
        return is_source and reason != "freeze" and bool(self.run.context.undef.leaves(varied))

    def _input(self, name: Hashable, bits: int, operands: list[Term]) -> Term:
        return self.alg.opaque(repr(name), bits, *operands) if operands else self.variable(bits, repr(name)).term

    def _is_allocated(self, node: Node, epoch: Term, object: Term) -> Term:
        alg = self.alg
        if not node.operands[0].most or node.operands[1].least > LAST_OUTSIDE:
            return alg.const(1, 1)
        is_freed = alg.eq(alg.opaque("freed", 1, epoch, object), alg.const(1, 1))
        self.deallocations.append((epoch, object, is_freed))
        self.quiet_calls.append(alg.not_(is_freed))
        return alg.from_condition(self.quiet_calls[-1])

    def _is(self, object: Term, number: int) -> Term:
        return self.alg.eq(object, self.alg.const(number, OBJECT_BITS))

    def _range_start(self, object: Term) -> Term:
        alg = self.alg
        key = alg.concat(
            alg.extract(object, OBJECT_BITS - _KIND_BITS, _KIND_BITS), alg.extract(object, 0, _SERIAL_BITS)
        )
        return alg.shl(alg.zext(key, self._objects.bits), self._size(SPACING.bit_length() - 1))

    def _owner(self, address: Term) -> Term:
        alg, low = self.alg, SPACING.bit_length() - 1
        kind, serial = alg.extract(address, low + _SERIAL_BITS, _KIND_BITS), alg.extract(address, low, _SERIAL_BITS)
        return alg.concat(kind, alg.zext(serial, OBJECT_BITS - _KIND_BITS))

    def _size(self, count: int) -> Term:
        return self.alg.const(count, self._objects.bits)

    @staticmethod
    def _address_of(number: Node, named: Named) -> int:
        """A stack object is no more aligned than it must be."""
        return key_of(number.data) * SPACING + (named.align if number.data >= FIRST_STACK else 0)

    def _bound(self, node: Node, object: Term) -> Term:
        """Where an object starts or ends. For one that the function allocates, the kernel has assumed what holds."""
        alg, number, is_end = self.alg, node.operands[0], node.data == "end"
        bound = start = self._range_start(object)
        if is_end:
            self._sizes.append(self.size(object))
            bound = alg.add(start, self._sizes[-1])
        for other, named in self._objects.named.items():
            if number.least <= other.data <= number.most and not (named.variable and is_unsized(named.variable)):
                fixed = self._size(self._address_of(other, named) + named.size * is_end)
                bound = alg.ite(self._is(object, other.data), fixed, bound)
        if number.most >= FIRST_HEAP:
            is_older = alg.ult(object, alg.like(object, FIRST_HEAP))
            bound = alg.ite(is_older, bound, alg.opaque(node.data, node.bits, object))
            fits = alg.ult(alg.sub(bound, start), self._size(_LARGEST_ALLOCATION if is_end else 1))
            self._rules.append(alg.any(is_older, fits, alg.eq(bound, self._size(0))))
        return alg.ite(self._is(object, NOTHING), self._size(0), bound)

    def size(self, object: Term) -> Term:
        """Of an object that the caller has made."""
        return self.alg.zext(self.alg.opaque("size", CAPACITY.bit_length() - 1, object), self._objects.bits)

    def writable(self, object: Term) -> Term:
        alg, result = self.alg, self.alg.opaque("writable", 1, object)
        for number, named in self._objects.named.items():
            result = alg.ite(self._is(object, number.data), alg.const(named.is_writable, 1), result)
        return result

    def _may_be_pointed_to(self, object: Term, node: Node) -> Term:
        """Of the objects that exist on entry, a pointer from outside reaches only those that other files can name."""
        alg, named = self.alg, self._objects.named.items()
        hidden = [
            number.data
            for number, each in named
            if number.data <= LAST_OUTSIDE and (each.variable is None or is_private_to_module(each.variable))
        ]
        unused = alg.extract(object, _SERIAL_BITS, OBJECT_BITS - _KIND_BITS - _SERIAL_BITS)
        is_in_range = alg.ult(alg.sub(object, alg.like(object, NOTHING)), alg.like(object, node.most))
        return alg.all(
            is_in_range, alg.eq(unused, alg.like(unused, 0)), *(alg.not_(self._is(object, n)) for n in hidden)
        )

    def is_allowed(self) -> Term:
        return self.alg.true

    def include(self, cells: tuple[Cell, ...]) -> None:
        """Translate them now, so that a model has values for all that they depend on."""
        for value, poison in cells:
            self.of(poison)
            for part in parts_of(value):
                self.of(part)

    def _outside_pointers(self) -> Iterator[Term]:
        """That each pointer which is passed in, loaded or returned is null or lies in its object."""
        alg, context, sides = self.alg, self.run.context, (self.unrolling.source, self.unrolling.target)
        steps = [(context.terms.true, cells) for cells in context.arguments]
        steps += [(load.guard, load.cells) for side in sides for load in side.loads]
        steps += [(call.guard, call.result) for side in sides for call in side.calls]
        for guard, cells in steps:
            for object, address in (cell.value.operands for cell in cells if cell.value.kind == "pointer"):
                is_null = context.terms.equals(address, 0) & context.terms.truth(object.is_constant)
                is_undef = self.is_undef.get(address, alg.false)
                yield alg.any(is_undef, self.of(~guard | is_null | self._objects.inside(object, address)))

    def restrictions(self) -> list[list[Term]]:
        """Sets of constraints on the inputs, the plainest inputs first. Nothing new may be translated after this."""
        alg, assumptions = self.alg, self.run.context.assumptions
        inside = list(self._outside_pointers())
        allocated = [each.cells[0].value.operands[0] for each in self.unrolling.source.allocations]
        ends = [(self.of(self._objects.start(each)), self.of(self._objects.end(each))) for each in allocated]
        succeed = [alg.ult(*pair) for pair in ends]
        for number, named in self._objects.named.items():
            self._rules.append(alg.eq(self.of(named.pointer.operands[1]), self._size(self._address_of(number, named))))
        no_poison = list(map(alg.not_, self._poison))
        rules = self._rules + no_poison * (assumptions.from_c or not assumptions.poison_inputs)
        small = [alg.ult(size, self._size(_SMALL_OBJECT)) for size in self._sizes]
        levels = [[*rules, *inside, *no_poison, *small, *succeed, *self.quiet_calls], [*rules, *inside]] + [rules] * (
            not assumptions.from_c
        )
        return list(map(list, dict.fromkeys(tuple(dict.fromkeys(level)) for level in levels)))
