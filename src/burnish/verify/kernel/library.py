"""The C library functions that are executed, in whole or in part. The table of library functions says which is which.

Whether an allocation fails and what it does to `errno` are the outcome of an event, and so inputs to both sides.
"""

from collections.abc import Sequence
from functools import reduce

from burnish.ir.model import Instruction
from burnish.ir.types import I8, IntType
from burnish.ir.values import ConstInt
from burnish.semantics.effects import effects_of
from burnish.semantics.integers import EDGE_POISON
from burnish.semantics.libcall_types import Dereferenced, Extent, Family, LibraryFunction
from burnish.semantics.libcalls import library_function
from burnish.semantics.table import Lane, Operation
from burnish.verify.kernel.call_attributes import unjustified_by_library
from burnish.verify.kernel.events import Reach
from burnish.verify.kernel.memory import FIRST_HEAP, Chunk, Content, Fill, Place
from burnish.verify.kernel.terms.nodes import Cell, Cells, Node
from burnish.verify.kernel.unwinding import UnwindingExecutor

_ON_FLOATS = {"fabs": "fabs", "floor": "floor", "ceil": "ceil", "trunc": "ftrunc", "round": "round"}
_OPERATIONS = {
    **{name + suffix: operation for name, operation in _ON_FLOATS.items() for suffix in ("", "f")},
    **dict.fromkeys(["abs", "labs", "llabs"], "abs"),
    **dict.fromkeys(["ffs", "ffsl", "ffsll"], "cttz"),
}
#: The classes of characters that no locale changes (C11 7.11.1.1p2), as ranges.
_CLASSES = {"isdigit": (b"09",), "isxdigit": (b"09", b"AF", b"af")}
#: They write at least the zero that ends it.
_WRITE_A_STRING = ("strcpy", "stpcpy", "strcat", "strncat", "sprintf")
#: A longer `memcmp` is an unknown function.
_MOST_COMPARED = 32


def is_computed(call: Instruction) -> bool:
    """Whether it is a call of the library whose result is worked out, so that it needs no match in the source."""
    row = library_function(call)
    if row is None or "strictfp" in call.block.function.attributes:
        return False
    if row.name in ("memcmp", "bcmp"):
        return isinstance(size := call.arguments[2], ConstInt) and size.value <= _MOST_COMPARED
    return row.name in _OPERATIONS or row.name in _CLASSES


def is_plain_allocation(row: LibraryFunction) -> bool:
    """Whether only its family and the size matter. `valloc` also aligns to a page."""
    block = row.allocation
    if block is None or (block.family is Family.MALLOC and row.name not in ("malloc", "calloc")):
        return False
    return bool(block.size) and len(block.size) == len(row.parameters)


class LibraryExecutor(UnwindingExecutor):
    def call_library(self, call: Instruction, row: LibraryFunction, arguments: Sequence[Cells]) -> Cells:
        if row.name in _CLASSES and is_computed(call):
            return (self._classified(row.name, arguments[0][0]),)
        if is_computed(call):
            is_operation = row.name in _OPERATIONS
            return (
                self._operation(call, row, arguments[0]) if is_operation else self._compare_bytes(call, row, arguments)
            )
        if is_plain_allocation(row) or (call in self.side.frame.elided and row.allocation):
            return self._allocate(call, row, arguments)
        if row.name == "realloc" and arguments[0][0].value is self.objects.null and arguments[0][0].poison.never:
            return self._allocate(call, row, arguments)
        if row.deallocation:
            self._free(call, row, arguments)
            return ()
        if row.name == "strlen" and (length := self.known_length(call, arguments[0][0])):
            return (Lane(length, self.terms.false),)
        if not self.is_source:
            return self.call_external(call, arguments)
        self._assume_arguments(call, row, arguments)
        result = self.call_external(call, arguments)
        if row.name == "strlen" and result:
            self._assume_length(call, arguments[0][0].value, result[0])
        if row.name in ("memcmp", "bcmp") and self.get(call.arguments[0]) == self.get(call.arguments[1]):
            self.require(result[0].poison | self.terms.equals(result[0].value, 0), "")
        return result

    def _operation(self, call: Instruction, row: LibraryFunction, argument: Cells) -> Cells:
        terms, name, type = self.terms, _OPERATIONS[row.name], call.arguments[0].type
        flags = frozenset([EDGE_POISON]) if name == "abs" else call.flags - {"tail", "notail"}
        [(value, poison)] = self.operate(Operation(name, type, (type,), flags), [argument])
        if name == "cttz":
            value = terms.ite(terms.equals(argument[0].value, 0), terms.like(value, 0), terms.plus(value, 1))
        return (Lane(terms.resize(value, self.objects.layout.bits(call.type)), poison),)

    def _classified(self, name: str, character: Cell) -> Cell:
        """Which number stands for true is an input, since it is up to the library."""
        terms, code = self.terms, character.value
        # It is undefined for any other number. Libraries allow some, so the source is not taken to avoid them.
        is_character = ~character.poison & terms.ule(terms.plus(code, 1), terms.like(code, 256))
        is_allowed = terms.flag("is classified", code, terms.from_condition(character.poison))
        self.require(is_character | is_allowed, "a number that is no character may be classified")
        is_member = terms.any(
            *(terms.ule(terms.plus(code, -low), terms.like(code, high - low)) for low, high in _CLASSES[name])
        )
        truth = terms.bounded(name, code.bits, 1, (1 << code.bits) - 1, code)
        return Lane(terms.ite(is_member, truth, terms.like(code, 0)), character.poison)

    def _compare_bytes(self, call: Instruction, row: LibraryFunction, arguments: Sequence[Cells]) -> Cells:
        """Only the sign of the result is specified. The rest is an input, since it is up to the library."""
        terms, size, bits = self.terms, arguments[2][0].value, self.objects.layout.bits(call.type)
        places = [self.range(call, index, arguments[index][0], size, writes=False) for index in (0, 1)]
        if not size.most:
            return (Lane(terms.const(0, bits), terms.false),)
        type = IntType(8 * size.data)
        cells = [
            self.value_of(self.read(each, place), type) for each, place in zip(call.arguments, places, strict=False)
        ]
        left, right = self.independent([cell for [cell] in self.apart([(cell,) for cell in cells])])
        words = [
            each.value if self.objects.layout.big_endian else terms.reverse(each.value, 8) for each in (left, right)
        ]
        any_value = terms.unknown(row.name, bits, *words)
        if self.is_source and self.has_own_choices and self._is_folded_somewhere(row.name):
            any_value = self.folded_comparison(any_value, *words)
        is_less = terms.ult(*words)
        fits = terms.nonzero(any_value)
        if row.name == "memcmp":
            fits &= terms.branch(is_less, terms.negative(any_value), ~terms.negative(any_value))
        unequal = terms.ite(fits, any_value, terms.ite(is_less, terms.const(-1, bits), terms.const(1, bits)))
        result = terms.ite(terms.eq(left.value, right.value), terms.const(0, bits), unequal)
        return (Lane(result, left.poison | right.poison),)

    def _is_folded_somewhere(self, name: str) -> bool:
        """Whether the target has fewer calls of it. Where it has all, the library answers both sides."""
        sides = self.context.source, self.context.target
        before, after = (sum(call.callee == name for call in side.function.having(["call"])) for side in sides)
        return before > after

    def folded_comparison(self, from_library: Node, left: Node, right: Node) -> Node:
        """A compiler may give the difference of the first unequal bytes instead; or zero, which stands for 1 or -1."""
        terms, zero = self.terms, self.terms.like(from_library, 0)
        difference = zero
        for low in range(0, left.bits, 8):
            a, b = (terms.zext(terms.extract(each, low, 8), zero.bits) for each in (left, right))
            difference = terms.ite(terms.eq(a, b), difference, terms.sub(a, b))
        way = self.own_choice("comparison", 2, terms.concat(left, right))
        return terms.ite(terms.equals(way, 0), from_library, terms.ite(terms.equals(way, 1), difference, zero))

    def known_length(self, call: Instruction, string: Cell) -> Node | None:
        """Of a string in a constant."""
        object, address = string.value.operands
        named = self.objects.named.get(object)
        offset = self.terms.sub(address, self.objects.start(object))
        if named is None or named.is_writable or not offset.is_constant or not string.poison.never:
            return None
        for length, byte in enumerate(self.context.codec.table(named)[offset.data :]):
            if not byte.data.is_constant or not byte.poison.never:
                break
            if not byte.data.data:
                return self.objects.size(length)
        return None

    def _assume_arguments(self, call: Instruction, row: LibraryFunction, arguments: Sequence[Cells]) -> None:
        """What the standard demands of the caller. The target need not show it, since its call is the source's."""
        terms = self.terms
        for index, parameter in row.pointers():
            if parameter.dereferenced is Dereferenced.NOTHING:
                continue
            size = self.objects.size(1)
            if not isinstance(parameter.size, Extent):
                if len(parameter.size) != 1:
                    continue
                size = self.byte_count(arguments[parameter.size[0]][0])
                if parameter.dereferenced is Dereferenced.FIRST_BYTE:
                    size = terms.zext(terms.from_condition(terms.nonzero(size)), size.bits)
            elif parameter.size is not Extent.STRING and row.name not in _WRITE_A_STRING:
                continue
            self.require(terms.equals(size, 0) | ~arguments[index][0].poison, "")
            self.require_dereferenceable(arguments[index][0].value, size)
            if size.least:
                self.defined(arguments[index][0], "")

    def _assume_length(self, call: Instruction, string: Node, length: Cell) -> None:
        """A string's length leads to a byte of its object, and is zero just if its first byte is."""
        terms = self.terms
        first = self.value_of(self.read(call.arguments[0], Place.at(string, self.objects.size(1))), I8)
        self.require(~terms.negative(length.value) & ~length.poison, "")
        self.require_dereferenceable(string, terms.plus(length.value, 1))
        is_zero = terms.equals(first.value, 0)
        self.require(~first.poison & terms.branch(terms.equals(length.value, 0), is_zero, ~is_zero), "")
        self.defined(Lane(terms.from_condition(is_zero), terms.false), "")

    def _allocate(self, call: Instruction, row: LibraryFunction, arguments: Sequence[Cells]) -> Cells:
        assert row.allocation is not None
        terms, factors = self.terms, [self.byte_count(arguments[index][0]) for index in row.allocation.size]
        overflows = terms.umul_overflows(*factors) if len(factors) > 1 else terms.false
        size = terms.ite(overflows, self.objects.size(-1), reduce(terms.mul, factors))
        zero = Fill(Chunk(terms.const(0, 8), self.memories.number, terms.false))
        content = zero if row.allocation.is_zeroed else self.memories.uninitialised
        if call in self.side.frame.elided:
            if row.allocation.throws:
                # It never gives null, so one that is too large succeeds as far as it can.
                size = terms.ite(terms.negative(size), terms.invert(terms.signed_min(size)), size)
            return self._allocate_unseen(call, size, content, self._heap_alignment)
        effects, operands = effects_of(call), [(Lane(size, terms.false),)]
        errno = (self.objects.errno,) * effects.writes_errno
        reach = Reach(errno, errno, False, False, False) if row.allocation.family is Family.MALLOC else Reach()
        return self.new_object(
            call, self.event(("allocate", row.allocation.family), call, operands, reach, True), size, content
        )

    def allocate_on_stack(self, alloca: Instruction) -> Cells:
        """One of variable size is an event, so the target's frame grows only as the source's does."""
        assert alloca.element_type is not None
        terms, each = self.terms, self.objects.size(self.objects.layout.size(alloca.element_type))
        count = self.byte_count(self.get(alloca.operands[0])[0]) if alloca.operands else self.objects.size(1)
        size = terms.ite(terms.umul_overflows(count, each), self.objects.size(-1), terms.mul(count, each))
        if alloca in self.side.frame.elided:
            self.require(~terms.negative(size), "")
            return self._allocate_unseen(alloca, size, self.memories.uninitialised, alloca.align)
        kind, reach = ("alloca", alloca.type, alloca.align, alloca.flags), Reach((), (), False, False, False)
        cells = self.event(kind, alloca, [(Lane(size, terms.false),)], reach, True)
        if cells and self.is_source:
            self.require(terms.nonzero(cells[0].value.operands[1]), "")
        return self.new_object(alloca, cells, size, self.memories.uninitialised, alloca.align)

    def _allocate_unseen(self, call: Instruction, size: Node, content: Content, align: int) -> Cells:
        """It fails only if no object can be so large."""
        terms, number = self.terms, self.run.new_object()
        units = terms.bounded(("address", number.data), size.bits, 1, ((1 << size.bits - 1) - 1) // align)
        address = terms.ite(terms.negative(size), self.objects.size(0), terms.times(units, align))
        return self.new_object(call, (Lane(terms.pointer(number, address), terms.false),), size, content, align)

    @property
    def _heap_alignment(self) -> int:
        return self.objects.bits // 4

    def new_object(self, call: Instruction, cells: Cells, size: Node, content: Content, align: int = 0) -> Cells:
        if not cells or self.state.guard.never:
            return cells
        terms, objects, (object, address) = self.terms, self.objects, cells[0].value.operands
        if self.is_source:
            is_null, start, end = terms.equals(address, 0), objects.start(object), objects.end(object)
            self.require(~cells[0].poison & terms.eq(start, address), "")
            self.require(terms.equals(terms.and_(address, objects.size((align or self._heap_alignment) - 1)), 0), "")
            self.require(terms.eq(end, terms.ite(is_null, objects.size(0), terms.add(address, size))), "")
            self.require(objects.is_allocated(object, self.state.epoch), "")
        self.write(call, objects.whole(object), content)
        return (Lane(cells[0].value, terms.false),)

    def _free(self, call: Instruction, row: LibraryFunction, arguments: Sequence[Cells]) -> None:
        """To free null is no event. What is freed holds poison, so that nothing stored in it need be kept."""
        assert row.deallocation is not None
        if call in self.side.frame.elided:
            pointer = call.arguments[row.deallocation.argument]
            self.write(pointer, self.objects.whole(self.get(pointer)[0].value.operands[0]), self.memories.poison)
            return
        terms, objects, before = self.terms, self.objects, self.state
        object, address = self.defined(arguments[row.deallocation.argument][0], "a freed pointer").operands
        is_null = self.facts.simplified(before.guard, terms.equals(address, 0))
        if not self.is_source and not is_null.never and (name := unjustified_by_library(call)):
            self.require(~is_null, f"a call's {name} may not hold when it frees null")
        if self.is_source and effects_of(call).is_read_only and not self.context.assumptions.from_c:
            self.require(is_null, "")
            return
        self.state = before.under(before.guard & ~is_null)
        if not self.state.guard.never:
            if self.is_source:
                is_named = terms.where(object, lambda each: terms.truth(each in objects.named))
                self.require(~is_named & objects.is_allocated(object, before.epoch), "")
                if object.least >= FIRST_HEAP:
                    self.require(terms.eq(address, objects.start(object)), "")
            is_plain = row.deallocation.family is Family.MALLOC
            # LLVM takes `free` to leave `errno` alone, which C does not promise.
            errno = (objects.errno,) * (self.context.assumptions.from_c and objects.is_errno_used)
            self.event(("free", row.name), call, arguments, Reach(errno, errno, False, False) if is_plain else Reach())
            if is_plain and self.is_source and self.state.epoch.is_constant and not self.state.guard.never:
                objects.freed[self.state.epoch] = before.epoch, object
            self.write(call, objects.whole(object), self.memories.poison)
        states = [state for state in (self.state, before.under(before.guard & is_null)) if not state.guard.never]
        self.state = self.context.merge(states)[0] if states else self.state
