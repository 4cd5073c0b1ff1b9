"""The constraints of a call of the C library, from its row in `semantics.libcalls`."""

import re
from collections.abc import Callable, Sequence

from burnish.analysis.escape import extents
from burnish.analysis.escape.extents import Conversion, Span
from burnish.analysis.escape.facts import Allocation, Obstacle, OtherInputs
from burnish.analysis.escape.graph import ConstraintGraph
from burnish.analysis.escape.solver import EXPOSED, FOREIGN, LIBRARY, NUMBER, Node, Rule
from burnish.ir.model import Instruction
from burnish.ir.types import PTR
from burnish.ir.values import ConstInt
from burnish.semantics.effects import BLOCK_WRITES
from burnish.semantics.libcall_types import (
    Address,
    Copy,
    CType,
    Endpoint,
    Extent,
    LibraryFunction,
    PointerParameter,
    State,
    Termination,
)
from burnish.semantics.libcalls import LIBRARY_FUNCTIONS

ALLOCATORS = ("malloc", "calloc", "realloc")
HEAP_FUNCTIONS = (*ALLOCATORS, "free")
#: By these, one part of a program can send another an address, as through a pipe.
DESCRIPTOR_TRANSFERS = (
    *("read", "readv", "recv", "recvfrom", "recvmsg", "__read_chk", "__recv_chk", "__recvfrom_chk"),
    *("write", "writev", "send", "sendto", "sendmsg"),
)
_MEMORY_STREAMS = ("fmemopen", "open_memstream", "fopencookie")
_STANDARD_ERROR = 2
_FINDS_BYTE = re.compile(r"(str|mem)r?chr(nul)?")
_PARSES_NUMBER = re.compile(r"ato\w+|\w*strto(u?ll?|[iu]max|[dfl]|ld)")

#: Adds a call, by the function of an instruction, of whatever a pointer may be, on these arguments.
CallBack = Callable[[Instruction, Node, Sequence[Node]], None]


class Library:
    def __init__(
        self, graph: ConstraintGraph, call_back: CallBack, allocators_are_values: bool, others: OtherInputs
    ) -> None:
        """`allocators_are_values` says that the program uses the address of one of the ALLOCATORS."""
        self.graph, self.call_back, self.allocators_are_values = graph, call_back, allocators_are_values
        #: All that is written to files and streams, and so may be read back.
        self.outside = graph.holding(NUMBER << 1)
        graph.solver.add(Rule.ONLY_CAST, EXPOSED, self.outside)
        unmodelled = graph.module.functions.keys() - LIBRARY_FUNCTIONS.keys()
        #: Whether unknown code may be at the other end of a file descriptor.
        self.shares_descriptors = any(name in others.used or name in unmodelled for name in DESCRIPTOR_TRANSFERS)


class LibraryCall:
    def __init__(self, library: Library, row: LibraryFunction, call: Instruction, is_direct: bool) -> None:
        """Only around a direct call can code be added that looks at the bytes which it reads and writes."""
        self._library, self._graph, self._row, self._call = library, library.graph, row, call
        self._has_spans = is_direct and call.opcode == "call" and "musttail" not in call.flags
        self._arguments = list(map(self._graph.node, call.arguments))
        self._conversions = extents.conversions(row, call) if row.format else None

    def add(self) -> None:
        graph, row, call = self._graph, self._row, self._call
        for index, parameter in row.pointers():
            self._pointer(index, parameter)
        if isinstance(row.result, Address):
            graph.flow(call, self._address(row.result))
            if _FINDS_BYTE.fullmatch(row.name):
                # Its place in an alphabet gives the byte back, which may be a digit of an address.
                graph.flow(call, self._arguments[1])
        elif _PARSES_NUMBER.fullmatch(row.name):
            graph.flow(call, graph.either(graph.load(self._arguments[0]), graph.holding(NUMBER << 1)))
        elif not any(row.pointers()):
            # Arithmetic, such as that of `ldiv` or `htonl`, may be on an address.
            graph.flow(call, graph.either(*self._arguments))
        if row.format:
            self._formatted()
        elif row.is_variadic:
            for argument in self._arguments[len(row.parameters) :]:
                graph.escape(argument, f"its address is passed to '{row.name}'")
        for copy in row.copies:
            self._write(copy.target, self._read(copy.source))
        writes_arguments = row.format or row.callback or any(parameter.is_written for _, parameter in row.pointers())
        if self._has_spans and not writes_arguments and row.writes in State.ERRNO | State.FP_EXCEPTIONS:
            graph.facts.pure.add(call)
        if row.termination is Termination.RETURNS_TWICE:
            graph.facts.jump_buffers.append(self._arguments[0])
        elif "longjmp" in row.name:
            graph.facts.jumpers.add(call.block.function)

    def _pointer(self, index: int, parameter: PointerParameter) -> None:
        graph, row, call, pointer = self._graph, self._row, self._call, self._arguments[index]
        is_stream = parameter.is_handle and State.SYSTEM in row.writes and State.PROGRAM not in row.writes
        if parameter.receives:
            graph.store(pointer, self._address(parameter.receives))
        if parameter.size is Extent.STRING and State.SYSTEM in row.writes:
            # The name of a file, or a command, may be read back too.
            graph.solver.add(Rule.ONLY_CAST, self._library.outside, graph.load(pointer))
        if parameter.is_captured or parameter.is_followed:
            graph.escape(pointer, f"its address is passed to '{row.name}'")
        elif row.callback and index == row.callback.function:
            self._library.call_back(call, pointer, [self._arguments[each] for each in row.callback.arguments])
        elif is_stream:
            # Small C libraries let a program define its own `FILE`.
            if not graph.is_linux:
                graph.escape(pointer, f"it may be the stream that '{row.name}' is given")
        elif row.name in ("free", "realloc"):
            graph.access(call, pointer, is_write=True)
        else:
            if parameter.is_read:
                self._reads(pointer, extents.span_read(row, call, index, parameter))
            if parameter.is_written:
                self._writes(pointer, extents.span_written(row, call, index, parameter))

    def _is_usable(self, span: Span) -> bool:
        return self._has_spans and span.pointer.type is PTR and extents.has_word_sizes(span, self._graph.word_bits)

    def _reads(self, pointer: Node, span: Span | None) -> None:
        self._graph.access(self._call, pointer, is_write=False)
        if span and self._is_usable(span):
            self._graph.facts.reads[self._call].append(span)

    def _writes(self, pointer: Node, span: Span | None) -> None:
        self._graph.access(self._call, pointer, is_write=True)
        if span and self._is_usable(span):
            self._graph.facts.writes[self._call].append(span)
            if span.is_string or State.SYSTEM in self._row.writes:
                self._graph.facts.open_ended.add(self._call)
        else:
            # `burnish_protect` promises nothing of block writes, so it must not lift their obstacle.
            add_obstacle = self._graph.forbid if self._row.name in BLOCK_WRITES else self._graph.obstruct
            add_obstacle(pointer, f"'{self._row.name}' may write to it")

    def _address(self, address: Address) -> Node:
        graph, row = self._graph, self._row
        if address == Address():
            return self._new_block()
        keeps_pointers = address.is_captured or any(parameter.is_captured for _, parameter in row.pointers())
        is_foreign = address.behind is not None or (keeps_pointers and "getenv" not in row.name)
        outside = graph.holding(FOREIGN if is_foreign else LIBRARY if address.is_librarys else 0)
        return outside if address.inside is None else graph.either(outside, self._arguments[address.inside])

    def _new_block(self) -> Node:
        graph, row, call = self._graph, self._row, self._call
        assert row.allocation
        if row.name in ALLOCATORS:
            site = graph.facts.allocations[call] = Allocation(None if self._library.allocators_are_values else call)
            block = graph.new_object(site)
        elif row.name in ("strdup", "strndup") and self._has_spans:
            site = graph.facts.allocations[call] = Allocation(call)
            block = graph.new_object(site)
        else:
            site = Allocation(call)
            block = graph.new_object(site, f"it comes from '{row.name}'")
        graph.access(call, block, is_write=True)
        if row.allocation.resizes is None:
            return block
        graph.facts.resized.append((site, self._arguments[row.allocation.resizes]))
        return graph.either(block, self._arguments[row.allocation.resizes])

    def _format_arguments(self) -> Node:
        """A `va_list` leads to them in one or two steps, depending on the target."""
        graph, row = self._graph, self._row
        if CType.VA_LIST not in row.parameters:
            return graph.either(*self._arguments[len(row.parameters) :])
        first = graph.load(self._arguments[-1])
        return graph.either(first, graph.load(first))

    def _formatted(self) -> None:
        graph, row = self._graph, self._row
        assert row.format
        format = self._arguments[row.format.argument]
        if self._conversions is not None:
            for kind, argument, span in self._conversions:
                if row.format.is_scanf or kind == "n":
                    self._writes(graph.node(argument), span)
                elif kind == "s":
                    self._reads(graph.node(argument), span)
        elif row.format.is_scanf:
            self._writes(self._format_arguments(), None)
            graph.store(self._format_arguments(), graph.holding(LIBRARY))
        else:
            self._reads(self._format_arguments(), None)
            reason = f"'{row.name}' may write to it, under a format that is not a constant"
            graph.facts.obstacles.append(Obstacle(self._format_arguments(), reason, (format, extents.STORES_COUNT)))
        if Copy(0, Endpoint.FORMATTED) in row.copies:
            reason = f"'{row.name}' may print a zero byte to it and then fail"
            graph.facts.obstacles.append(Obstacle(self._arguments[0], reason, (format, extents.FAILS_AFTER_ZERO)))

    def _may_talk_to_unknown_code(self) -> bool:
        """The standard streams are taken to lead out of the process. A stream in memory may get whole pointers."""
        if self._row.name.startswith("fwrite"):
            return any(name in self._graph.module.functions for name in _MEMORY_STREAMS)
        if self._row.name not in DESCRIPTOR_TRANSFERS or not self._library.shares_descriptors:
            return False
        descriptor = self._call.arguments[0]
        return not isinstance(descriptor, ConstInt) or descriptor.value > _STANDARD_ERROR

    def _read(self, end: int | Endpoint) -> Node:
        graph = self._graph
        if end is Endpoint.OUTSIDE:
            return graph.foreign if self._may_talk_to_unknown_code() else self._library.outside
        if end is not Endpoint.FORMATTED:
            value = self._call.arguments[end] if isinstance(end, int) else self._call
            return graph.load(graph.node(value)) if value.type is PTR else graph.node(value)
        if self._conversions is None:
            arguments = self._format_arguments()
            return graph.either(graph.load(arguments), arguments)
        return graph.either(*map(self._printed, self._conversions))

    def _printed(self, conversion: Conversion) -> Node:
        graph, argument = self._graph, self._graph.node(conversion.argument)
        if conversion.kind == "s":
            return graph.load(argument)
        return graph.solver.add(Rule.TO_INTEGER, object(), argument) if conversion.kind == "p" else argument

    def _write(self, end: int | Endpoint, data: Node) -> None:
        graph = self._graph
        if end is Endpoint.OUTSIDE:
            graph.flow(self._library.outside, data)
            if self._may_talk_to_unknown_code() or State.ENVIRONMENT in self._row.writes:
                graph.escape(data, f"'{self._row.name}' may send its address to code that is not hardened")
        elif end is Endpoint.FORMATTED:
            graph.store(self._format_arguments(), data)
            if self._conversions is None or any(each.kind == "p" for each in self._conversions):
                graph.store(self._format_arguments(), graph.solver.add(Rule.TO_POINTER, object(), data))
        elif end is Endpoint.RESULT and self._call.type is not PTR:
            graph.flow(self._call, data)
        else:
            graph.store(self._arguments[end] if isinstance(end, int) else self._call, data)
