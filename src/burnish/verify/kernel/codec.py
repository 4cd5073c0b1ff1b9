"""Values as bytes: the layout of a type in memory, and the contents of constants."""

from collections.abc import Callable, Iterator

from burnish.errors import Unsupported
from burnish.ir.module import Module
from burnish.ir.types import ArrayType, FloatType, IntType, StructType, Type, VectorType, is_pointer, member_types
from burnish.ir.values import Constant
from burnish.semantics.table import Lane, lane_types
from burnish.verify.kernel.memory import NOTHING, NUMBER, OBJECT_BITS, Chunk, Place
from burnish.verify.kernel.objects import Named, Objects
from burnish.verify.kernel.terms.comparisons import Terms
from burnish.verify.kernel.terms.nodes import Cell, Cells, Node
from burnish.verify.kernel.undef import Undef

_MOST_LANES = 256
_LARGEST_TABLE = 4096
#: An integer such as i1 may only be read as it was written. Its bytes have this object, plus its width.
_FIRST_ODD_WIDTH = 0x3000


def scalar_types(type: Type) -> list[Type]:
    """The type of each lane of a value, which must be one that is modelled."""
    types = list(lane_types(type))
    for lane in types:
        if not isinstance(lane, IntType | FloatType) and not is_pointer(lane):
            raise Unsupported(f"the type {lane}")
    if len(types) > _MOST_LANES:
        raise Unsupported(f"a value as large as {type}")
    return types


class Codec:
    def __init__(self, terms: Terms, undef: Undef, objects: Objects, undef_inputs: bool) -> None:
        self._terms, self._undef, self._objects, self._layout = terms, undef, objects, objects.layout
        self._undef_inputs = undef_inputs
        self._tables: dict[Named, list[Chunk]] = {}
        #: The term of each scalar of a constant, by those of its bytes.
        self._wholes: dict[tuple[Node, ...], Node] = {}
        #: Evaluates a constant of a module. The executor supplies it.
        self.evaluate: Callable[[Module, Constant], Cells]

    def scalars(self, type: Type, offset: int = 0) -> Iterator[tuple[Type, int]]:
        """Each lane with its offset."""
        if not isinstance(type, ArrayType | StructType | VectorType):
            yield type, offset
            return
        for index, member in enumerate(member_types(type)):
            if not isinstance(type, VectorType):
                yield from self.scalars(member, offset + self._layout.member_offset(type, index))
            elif self._layout.bits(member) % 8:
                raise Unsupported(f"{type} in memory")
            else:
                yield member, offset + index * self._layout.store_size(member)

    def _in_byte_order(self, data: Node) -> Node:
        is_symmetric = data.bits == 8 or self._undef.is_constant(data)
        return self._terms.reverse(data, 8) if self._layout.big_endian and not is_symmetric else data

    def encode(self, cell: Cell, type: Type) -> Chunk:
        terms, (data, poison) = self._terms, cell
        object = terms.const(NUMBER, OBJECT_BITS)
        if data.kind == "pointer":
            object, data = data.operands[0], self._objects.number(data, type)
        elif spare := -data.bits % 8:
            object = self._odd_width(data.bits)
            data = terms.concat(terms.unknown("spare bits", spare, data), data)
        return Chunk(self._in_byte_order(data), object, poison)

    def decode(self, chunk: Chunk, type: Type, time: Node) -> Cell:
        terms, data, bits = self._terms, self._in_byte_order(chunk.data), self._layout.bits(type)
        if is_pointer(type):
            return Lane(
                self._objects.pointer(self._provenance(chunk.object, data, time, type), data, type), chunk.poison
            )
        if bits == data.bits:
            return Lane(data, chunk.poison)
        is_written_so = terms.eq(chunk.object, self._odd_width(bits)) | self._undef.covers_all(data)
        return Lane(terms.extract(data, 0, bits), chunk.poison | ~is_written_so)

    def _odd_width(self, bits: int) -> Node:
        return self._terms.const(_FIRST_ODD_WIDTH + bits % _FIRST_ODD_WIDTH, OBJECT_BITS)

    def _provenance(self, object: Node, address: Node, time: Node, type: Type) -> Node:
        """Bytes that were written as a number are read as `inttoptr` would make them."""
        terms = self._terms
        if object.least != NUMBER:
            return object
        if object.kind == "cases":
            arms = terms.arms(object)
            return terms.cases(
                (test, self._provenance(arm, terms.given(address, test), time, type)) for test, arm in arms
            )
        if object.is_constant:
            return self._objects.owner(address, time, type)
        result = terms.bounded(("provenance", str(type)), OBJECT_BITS, NOTHING, object.ones, object, address)
        owner = terms.bounded(("owner in memory", str(type)), OBJECT_BITS, NOTHING, object.ones, object, address)
        terms.definitions.setdefault(result, lambda: terms.ite(terms.equals(object, NUMBER), owner, object))
        return result

    def read_constant(self, place: Place) -> Chunk | None:
        """None unless the place is in a constant."""
        terms, named = self._terms, self._objects.named.get(place.object)
        if named is None or named.is_writable:
            return None
        offset, size = terms.sub(place.address, named.pointer.operands[1]), place.size.data
        table = self.table(named)
        part = table[offset.data : offset.data + size] if offset.is_constant else table
        varies = any(self._undef.leaves(each.data) for each in part) if part else self._undef_inputs
        if offset.is_constant and len(part) == size and len({each[1:] for each in part}) == 1:
            if all(self._undef.is_constant(each.data) for each in part):
                return part[0]._replace(data=self._undef.constant(8 * size))
            if not varies:
                pieces = tuple(each.data for each in part)
                return part[0]._replace(data=self._wholes.get(pieces) or terms.concat(*reversed(pieces)))
        name = place.object.data, size
        data = self._undef.note_read(terms.unknown(("constant", name, varies), 8 * size, offset, varies=varies))
        if len(table) < size or not all(each.data.is_constant and each[1:] == table[0][1:] for each in table):
            object = terms.bounded(("constant's object", name), OBJECT_BITS, NOTHING, (1 << OBJECT_BITS) - 1, offset)
            return Chunk(data, object, terms.flag(("constant's poison", name), offset), uniform=size == 1)
        whole = terms.const(int.from_bytes([each.data.data for each in table], "little"), 8 * len(table))
        shift = terms.times(terms.resize(offset, whole.bits), 8)
        terms.definitions[data] = lambda: terms.extract(terms.lshr(whole, shift), 0, 8 * size)
        return table[0]._replace(data=data)

    def table(self, named: Named) -> list[Chunk]:
        """Each byte of a constant; or none, if they are unknown or very many."""
        if named not in self._tables:
            contents = named.variable.known_contents if named.variable else None
            self._tables[named] = []
            if named.variable and contents is not None and named.size <= _LARGEST_TABLE:
                self._tables[named] = self._bytes(named.variable.module, contents)
        return self._tables[named]

    def _bytes(self, module: Module, constant: Constant) -> list[Chunk]:
        terms = self._terms
        padding = Chunk(self._undef.constant(8), terms.const(NOTHING, OBJECT_BITS), terms.false)
        found = [padding] * self._layout.size(constant.type)
        for (lane, offset), cell in zip(self.scalars(constant.type), self.evaluate(module, constant), strict=True):
            chunk = self.encode(cell, lane)
            if not self._undef.is_constant(chunk.data):
                pieces = tuple(terms.extract(chunk.data, low, 8) for low in range(0, chunk.data.bits, 8))
                found[offset : offset + len(pieces)] = (chunk._replace(data=each) for each in pieces)
                self._wholes[pieces] = chunk.data
        return found
