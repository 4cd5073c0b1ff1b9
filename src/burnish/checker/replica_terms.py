"""The terms of `value_numbering` that the addresses of the copies of memory must have."""

from burnish.analysis.escape.extents import Span
from burnish.checker.replicated_memory import Distance, ReplicatedMemory, find_roots
from burnish.checker.value_numbering import Derived, Term
from burnish.ir.model import Function
from burnish.ir.redundancy import HEAP_BITS, HEAP_STRIDE
from burnish.ir.types import IntType
from burnish.ir.values import Value, const_int
from burnish.semantics.determinism import defined


class ReplicaTerms:
    def __init__(self, replicas: ReplicatedMemory, source: Function) -> None:
        self._replicas = replicas
        self.word = IntType(source.module.layout.pointer_bits())
        self._roots = find_roots(source) if replicas.count > 1 else {}

    def addresses(self, pointer: Value, index: int) -> list[Term]:
        """Each way to say where that copy is: only the heap, with its margins, may be found from the root."""
        distance = self._replicas.distance(pointer)
        if distance is None:
            return [defined(pointer)]
        bases = (pointer,) if distance.arenas else (pointer, self._roots.get(pointer, pointer))
        return [Derived("offset", defined(pointer), self._offset(base, distance, index)) for base in bases]

    def span(self, span: Span) -> list[Term]:
        """The arguments by which the runtime is told of these bytes."""
        distance = self._replicas.distance(span.pointer)
        assert distance
        sizes = map(defined, span.sizes)
        words = [size if size.type is self.word else self._arithmetic("sext", size, None) for size in sizes]
        return [defined(span.pointer), self._offset(span.pointer, distance, 1), *words]

    def _offset(self, pointer: Value, distance: Distance, index: int) -> Term:
        """Inside an arena are the bytes of its first copy, but for the margin with which that starts."""
        address, offset = self._integer(defined(pointer)), self._number(distance.stride * index)
        for arena in distance.arenas:
            from_start = self._arithmetic("sub", address, self._integer(arena.symbol))
            from_margin = self._arithmetic("sub", from_start, self._number(1))
            is_inside = Derived("ult", (from_margin, self._number(arena.stride - 1)))
            offset = self._arithmetic("select", is_inside, self._number(arena.stride * index), offset)
        if distance.in_heap:
            upper_bits = self._arithmetic("lshr", address, self._number(HEAP_BITS))
            is_inside = Derived("eq", (upper_bits, Derived("tag", self.word)))
            offset = self._arithmetic("select", is_inside, self._number(HEAP_STRIDE * index), offset)
        return offset

    def _number(self, number: int) -> Term:
        return const_int(self.word, number)

    def _integer(self, pointer: Value) -> Term:
        return Derived("converted", pointer, self.word)

    def _arithmetic(self, opcode: str, *operands: Term) -> Term:
        return Derived(opcode, operands, self.word)
