"""Generates the constraints of a call of the C library from its row in `semantics.libcalls`.

Bytes that the library reads or copies are treated as a loop over characters would be: an address among them is exposed,
and a pointer that is read from the copy may be any exposed address.
"""

import math
import re
from collections.abc import Sequence

from burnish.analysis.pointers.emitter import Emitter
from burnish.analysis.pointers.objects import LIBRARY, STREAMS
from burnish.analysis.pointers.statements import (
    NOTHING,
    AccessedBytes,
    CallConstraint,
    EscapeConstraint,
    Expose,
    IntToPointer,
    Resize,
)
from burnish.analysis.pointers.strided_intervals import ROAM, STAY, UNBOUNDED, Move, member_size
from burnish.ir.model import Instruction
from burnish.ir.values import Bytes, Constant, ConstInt, Symbol, Value
from burnish.semantics.libcall_types import (
    Address,
    Callback,
    Copy,
    CType,
    Endpoint,
    Extent,
    Format,
    LibraryFunction,
    PointerParameter,
    State,
    Termination,
)
from burnish.semantics.libcalls import LIBRARY_FUNCTIONS, fits

_COUNT_CONVERSION = re.compile(rb"%[^a-zA-Z%]*(?:[hljztLqZI]|wf?\d+)*n")
_ALLOCATING_CONVERSION = re.compile(rb"%[^a-zA-Z%]*(?:m|a[sS\[])")
#: The largest of any ABI.
VA_LIST_BYTES = 32


def is_known(name: str) -> bool:
    """Whether it is surely no part of the program."""
    return name in LIBRARY_FUNCTIONS


def keeps_no_state(name: str) -> bool:
    """Whether calls of it may run in any order, but for the memory that their arguments name and their callbacks."""
    row = LIBRARY_FUNCTIONS.get(name)
    if row is None or row.termination is Termination.ABORTS:
        return row is not None
    is_private = row.writes in State.ERRNO | State.HEAP | State.FP_EXCEPTIONS and not row.is_fenv_function
    return (
        is_private and row.reads in ~(State.SYSTEM | State.STATIC | State.ENVIRONMENT) and row.accesses_only_arguments
    )


def moves_no_pointer(row: LibraryFunction) -> bool:
    """It keeps, stores and copies none, and runs no other code. A pointer that it returns is the library's."""
    stores = any(pointer.receives for _, pointer in row.pointers())
    returns = isinstance(row.result, Address) and row.result != Address(is_librarys=True)
    # A stream may have the program's memory for a buffer, and its functions for callbacks.
    flushes = State.CAPTURED in row.writes and any(pointer.is_handle for _, pointer in row.pointers())
    return row.accesses_only_arguments and not (row.copies or row.runs_other_code or stores or returns or flushes)


def computed_outputs(row: LibraryFunction) -> list[int]:
    """The arguments through which it writes numbers that are no copy, as `frexp` and `stat` do. Zeros do not count."""
    copied = [copy.target for copy in row.copies]
    return [
        index
        for index, pointer in row.pointers()
        if pointer.is_written and not (pointer.is_handle or pointer.is_followed or index in copied)
        if (pointer.receives is None or pointer.struct_size) and row.name != "bzero"
    ]


def call_library(emit: Emitter, call: Instruction, name: str, arguments: list[int], has_own_allocator: bool) -> int:
    """Emit what a call of a function without a body does, and give the node of its result."""
    row = LIBRARY_FUNCTIONS.get(name)
    if row is None or not fits(row, call):
        return emit.unknown_code(arguments, opens_program=row is None)
    if has_own_allocator and State.HEAP in row.writes:
        return emit.unknown_code(arguments, opens_program=True)
    return _LibraryCall(emit, call, row, arguments).emit_all()


class _LibraryCall:
    def __init__(self, emit: Emitter, call: Instruction, row: LibraryFunction, arguments: list[int]) -> None:
        self._emit, self._call, self._row, self._arguments = emit, call, row, arguments
        self._body = emit.body

    def emit_all(self) -> int:
        row = self._row
        has_escapes = self._capture()
        if has_escapes or row.writes & (State.PROGRAM | State.CAPTURED):
            self._emit.barrier()
        result = self._address(row.result) if isinstance(row.result, Address) else NOTHING
        self._store_pointers()
        self._read_bytes()
        self._body.numbers_written += map(self._bytes, computed_outputs(row))
        for copy in row.copies:
            self._copy(copy, result)
        if row.format:
            self._format(row.format)
        if row.callback:
            self._call_back(row.callback)
        return result

    def _capture(self) -> bool:
        """True if an argument escapes, so that the library may use it as unknown code would."""
        row, emit = self._row, self._emit
        escaping = [] if row.format else self._arguments[len(row.parameters) :]
        for index, pointer in row.pointers():
            is_data = pointer.is_read and not pointer.is_followed
            if pointer.is_captured and is_data:
                emit.store(emit.shift(self._arguments[index], ROAM), self._library(), is_certain=False)
            elif pointer.is_captured or (pointer.is_followed and State.HEAP in row.writes):
                escaping.append(self._arguments[index])
        self._body.effects += [EscapeConstraint(node) for node in escaping if node]
        return any(escaping)

    def _library(self) -> AccessedBytes:
        return AccessedBytes(self._emit.address_of(LIBRARY))

    def _address(self, address: Address) -> int:
        emit = self._emit
        if address == Address():
            return self._new_block()
        if address.is_argument and address.inside is not None:
            return self._arguments[address.inside]
        objects = [] if address.inside is None else [self._element(address.inside)]
        if address.behind is not None:
            objects.append(emit.shift(emit.load(AccessedBytes(self._arguments[address.behind], size=emit.word)), ROAM))
        if address.is_captured:
            objects.append(emit.load(self._library()))
        if address.is_captured and State.ENVIRONMENT in self._row.reads:
            # The program may have set `environ` to an array of its own.
            objects.append(emit.shift(emit.load(AccessedBytes(objects[-1], ROAM, emit.word)), ROAM))
        return emit.either([*objects, emit.address_of(LIBRARY) if address.is_librarys else NOTHING])

    def _new_block(self) -> int:
        origin = self._body.procedure.heap_origin(self._call)
        assert self._row.allocation is not None
        if (old := self._row.allocation.resizes) is not None:
            return self._emit.define(Resize(self._body.fresh(), self._arguments[old], origin))
        return self._emit.address_of(origin)

    def _element(self, index: int) -> int:
        """A pointer to any element of an argument's array, or else to any byte of its object."""
        return self._emit.shift(self._arguments[index], Move(0, self._element_size(index) or 1, 0, True))

    def _element_size(self, index: int) -> int | None:
        factors = self._size_arguments(index)
        return self._constant_product(factors[1:]) if len(factors) == 2 else None

    def _size_arguments(self, index: int) -> tuple[int, ...]:
        parameter = self._row.parameters[index] if index < len(self._row.parameters) else None
        return (
            parameter.size if isinstance(parameter, PointerParameter) and not isinstance(parameter.size, Extent) else ()
        )

    def _constant_product(self, indices: Sequence[int]) -> int | None:
        factors = [each.value for index in indices if isinstance(each := self._call.arguments[index], ConstInt)]
        return math.prod(factors) if factors and len(factors) == len(indices) else None

    def _store_pointers(self) -> None:
        emit = self._emit
        for index, pointer in self._row.pointers():
            if pointer.receives:
                place = AccessedBytes(self._arguments[index], size=pointer.struct_size or emit.word)
                # The end of a number is always stored, unless its address is null or its base is not valid.
                is_end = pointer.receives == Address(inside=0) and all(map(_is_base, self._call.arguments[index + 1 :]))
                is_certain = is_end and emit.is_named_address(place.node)
                emit.store(self._address(pointer.receives), place, is_certain)
                if pointer.receives.is_librarys and not pointer.struct_size:
                    self._fill_librarys_block()

    def _fill_librarys_block(self) -> None:
        self._body.numbers_written.append(each_byte(self._emit.address_of(LIBRARY)))

    def _bytes(self, index: int) -> AccessedBytes:
        """Each byte that the function may access through an argument."""
        factors = self._size_arguments(index)
        if factors:
            size = self._constant_product(factors)
        else:
            size = member_size(self._call.arguments[index], self._call.block.function.module.layout)
        return each_byte(self._arguments[index], size)

    def _read_bytes(self) -> None:
        """Even a comparison can reveal an address, byte by byte."""
        moved = [copy.source for copy in self._row.copies if copy.is_exact or copy.source == copy.target]
        for index, pointer in self._row.pointers():
            escapes = pointer.is_followed and pointer.is_captured
            if not pointer.is_read or pointer.is_handle or escapes or index in moved:
                continue
            # Such as the `char **` of `strsep`. Any other that is followed is a struct.
            is_one_pointer = pointer.is_followed and pointer.receives is not None
            if pointer.is_followed:
                place = AccessedBytes(self._arguments[index], STAY if is_one_pointer else ROAM, self._emit.word)
                self._body.numbers_read.append(each_byte(self._emit.load(place)))
            if not is_one_pointer:
                self._body.numbers_read.append(self._bytes(index))

    def _copy(self, copy: Copy, result: int) -> None:
        emit, (target, source) = self._emit, copy[:2]
        if isinstance(target, int) and isinstance(source, int) and (copy.is_exact or target == source):
            if target == source:
                emit.copy(
                    AccessedBytes(self._element(target)),
                    AccessedBytes(self._element(target)),
                    self._element_size(target),
                )
            else:
                size = self._constant_product(self._size_arguments(target))
                emit.copy(AccessedBytes(self._arguments[target]), AccessedBytes(self._arguments[source]), size)
        elif isinstance(target, int):
            if not isinstance(source, int) or not isinstance(self._call.arguments[source], ConstInt):
                self._body.numbers_written.append(self._bytes(target))
            if source is Endpoint.OUTSIDE and self._size_arguments(target):
                emit.copy(AccessedBytes(self._arguments[target]), AccessedBytes(emit.address_of(STREAMS)), None)
        elif target is Endpoint.RESULT:
            self._body.numbers_written.append(each_byte(result))
            if source is Endpoint.OUTSIDE and result:
                emit.copy(AccessedBytes(result), AccessedBytes(emit.address_of(STREAMS)), None)
        elif source is Endpoint.RESULT:
            self._body.numbers_read.append(each_byte(result))
            emit.copy(AccessedBytes(emit.address_of(STREAMS)), AccessedBytes(result), None)
        elif target is Endpoint.OUTSIDE and State.ENVIRONMENT in self._row.writes:
            self._fill_librarys_block()
        elif target is Endpoint.OUTSIDE and isinstance(source, int) and self._size_arguments(source):
            # A program may send itself whole pointers, which are worth following.
            emit.copy(AccessedBytes(emit.address_of(STREAMS)), AccessedBytes(self._arguments[source]), None)

    def _format(self, format: Format) -> None:
        """`%p` prints or scans an address, `%s` copies bytes, and `%n` writes a number."""
        emit, body = self._emit, self._body
        if format.is_scanf and self._may_have(format, _ALLOCATING_CONVERSION):
            self._fill_librarys_block()
        for place in self._formatted_arguments():
            if format.is_scanf:
                emit.store(
                    emit.define(IntToPointer(body.fresh())), AccessedBytes(place.node, size=emit.word), is_certain=False
                )
            else:
                body.effects.append(Expose(place.node))
                body.numbers_read.append(place)
            if format.is_scanf or self._may_have(format, _COUNT_CONVERSION):
                body.numbers_written.append(place)

    def _formatted_arguments(self) -> list[AccessedBytes]:
        emit, parameters = self._emit, self._row.parameters
        if CType.VA_LIST not in parameters:
            places = [self._bytes(index) for index in range(len(parameters), len(self._arguments))]
        else:
            # By the ABI, a `va_list` is the address of the arguments, or that of a struct which holds their address.
            near = emit.load(AccessedBytes(self._arguments[-1], size=VA_LIST_BYTES))
            is_struct = any(
                name.startswith("%struct.__va_list") for name in self._call.block.function.module.type_definitions
            )
            places = [each_byte(emit.load(AccessedBytes(near))), each_byte(NOTHING if is_struct else near)]
        return [place for place in places if place.node]

    def _may_have(self, format: Format, conversion: re.Pattern[bytes]) -> bool:
        text = self._call.arguments[format.argument]
        variable = self._call.block.function.module.variables.get(text.name) if isinstance(text, Symbol) else None
        if variable is None or variable.definition.kind != "constant":
            return True
        initializer: Constant | None = variable.definition.initializer
        return not isinstance(initializer, Bytes) or conversion.search(initializer.data) is not None

    def _call_back(self, callback: Callback) -> None:
        """A callback that runs later has escaped too, so a call of it here only adds to the probabilities."""
        if callback.is_deferred and not callback.arguments:
            return
        emit = self._emit
        arguments = [
            self._element(at) if self._size_arguments(at) else self._arguments[at] for at in callback.arguments
        ]
        function = self._arguments[callback.function]
        self._body.effects.append(
            CallConstraint(self._call, None, function, arguments, NOTHING, emit.here(), is_callback=True)
        )
        emit.barrier()


def _is_base(value: Value) -> bool:
    return isinstance(value, ConstInt) and value.value in (0, *range(2, 37))


def each_byte(node: int, size: int | None = None) -> AccessedBytes:
    """Any one of the first `size` bytes at a pointer, or of all that follow it."""
    return AccessedBytes(node, Move(0, 1, min(max(size - 1, 0), UNBOUNDED) if size is not None else UNBOUNDED), 1)
