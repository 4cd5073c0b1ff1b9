"""Checks one call against the attributes of its function: `memory`, `noalias`, `captures`, `initializes` and others."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from burnish.ir.alias_scopes import Scopes
from burnish.ir.model import Argument, Function
from burnish.semantics.effects import memory_permissions
from burnish.semantics.interpreter.data import Allocation, Datum
from burnish.semantics.interpreter.exceptions import Undefined, describe
from burnish.semantics.interpreter.memory import MemoryAccess
from burnish.semantics.interpreter.replay.machine import ScriptedMachine
from burnish.semantics.interpreter.replay.shadow import ByteMarks, Marked

#: The attributes of a parameter that forbid a write, and those that forbid a read.
FORBIDDING = {True: ("readonly", "readnone"), False: ("writeonly", "readnone")}
_INITIALISED_RANGE = re.compile(r"\((-?\d+), (-?\d+)\)")
#: Of a longer `initializes` range, only so many bytes are checked.
_MOST_INITIALISED = 256


class Permissions:
    def __init__(self, machine: ScriptedMachine, function: Function, arguments: Sequence[Datum]) -> None:
        self._machine, self.function = machine, function
        #: The parameters, as marks for the pointers that are based on them. Each call has its own.
        self.parameters = [replace(each) for each in function.arguments]
        self.may = memory_permissions(function.attributes.get("memory"))
        self._passed = list(zip(self.parameters, arguments, strict=True))
        self._first_own = len(machine.allocated)
        self._copies = {datum[0] for each, datum in self._passed if "byval" in each.attributes and type(datum) is tuple}
        self._exclusive = frozenset(each for each in self.parameters if "noalias" in each.attributes)
        #: For each byte, the sets of `noalias` parameters through which it was reached.
        self._routes: dict[tuple[Allocation, int], set[frozenset[Argument]]] = {}
        self._modified: set[tuple[Allocation, int]] = set()
        #: For each byte, the alias scopes under which it was accessed, and whether to write.
        self._scoped: dict[tuple[Allocation, int], set[tuple[Scopes, bool]]] = {}
        #: The bytes that an `initializes` attribute still waits for.
        self._unwritten: dict[tuple[Allocation, int], Argument] = {}
        for parameter, datum in self._passed:
            if "initializes" in parameter.attributes and type(datum) is tuple:
                for start, end in _INITIALISED_RANGE.findall(parameter.attributes["initializes"]):
                    offsets = range(int(start), int(end))[:_MOST_INITIALISED]
                    self._unwritten.update(((datum[0], datum[1] + offset), parameter) for offset in offsets)

    def _is_outside(self, block: Allocation) -> bool:
        return self._machine.allocated.get(block, -1) < self._first_own and block not in self._copies

    def _own(self, bases: Collection[object] | None) -> list[Argument]:
        return [each for each in self.parameters if each in bases] if bases else []

    def check(self, access: MemoryAccess, bases: Collection[object] | None) -> None:
        """`bases` are the marks of the pointer; None if code elsewhere made the access."""
        verb, own = "write" if access.writes else "read", self._own(bases)
        for base in own:
            for attribute in FORBIDDING[access.writes]:
                if attribute in base.attributes:
                    raise Undefined(f"{verb} through {base!r}, which is {attribute}")
        if not self._is_outside(access.block):
            return
        places = list(self.may) if bases is None else ["argmem" if own else "other"]
        if access.block is self._machine.errno:
            places.append("errnomem")
        is_constant = not access.writes and not access.block.is_writable
        if not is_constant and not any(verb in self.may[place] for place in places):
            raise Undefined(f"{verb} of {describe(access.block)}, which the function's memory attribute forbids")
        if self._exclusive and bases is not None:
            self._check_aliasing(access, self._exclusive.intersection(own))
        if self._unwritten:
            self._check_initialisation(access, own)

    def _check_aliasing(self, access: MemoryAccess, route: frozenset[Argument]) -> None:
        for byte in access.places:
            routes = self._routes.setdefault(byte, set())
            routes.add(route)
            if access.writes:
                self._modified.add(byte)
            if len(routes) > 1 and byte in self._modified:
                raise Undefined("memory that changes is reached both through a noalias parameter and otherwise")

    def check_scopes(self, access: MemoryAccess, scopes: Scopes) -> None:
        for byte in access.places:
            earlier = self._scoped.setdefault(byte, set())
            if any((wrote or access.writes) and scopes.excludes(other) for other, wrote in earlier):
                raise Undefined(f"two accesses of {describe(access.block)} overlap, which their alias scopes forbid")
            earlier.add((scopes, access.writes))

    def declare_scopes(self, declared: Collection[str]) -> None:
        """The accesses so far lie in earlier instances of these."""

        def rest(scopes: Scopes) -> Scopes:
            within = frozenset(group for group in scopes.within if group.isdisjoint(declared))
            return Scopes(within, scopes.apart_from.difference(declared))

        self._scoped = {byte: {(rest(each), wrote) for each, wrote in seen} for byte, seen in self._scoped.items()}

    def _check_initialisation(self, access: MemoryAccess, own: list[Argument]) -> None:
        for byte in access.places:
            if access.writes:
                self._unwritten.pop(byte, None)
            elif (parameter := self._unwritten.get(byte)) in own:
                raise Undefined(f"read through {parameter!r} of memory that it must first initialise")

    def check_free(self, block: Allocation, bases: Collection[object] | None) -> None:
        if self._is_outside(block):
            if "nofree" in self.function.attributes or any("nofree" in base.attributes for base in self._own(bases)):
                raise Undefined(f"{describe(block)} is freed in spite of nofree")
            self.check(MemoryAccess(block, 0, 0, writes=True), bases)

    def check_return(self, result: Marked, byte_marks: ByteMarks, has_called_out: bool) -> None:
        """`has_called_out` says that external code has run, which may have done the initialising."""
        if self._unwritten and not has_called_out:
            raise Undefined(f"it returns without initialising the memory of {next(iter(self._unwritten.values()))!r}")
        for parameter, datum in self._passed:
            are_numbers = type(datum) is int and type(result.datum) is int
            if "returned" in parameter.attributes and are_numbers and datum != result.datum:
                raise Undefined(f"the result is not {parameter!r}, which is marked as returned")
            captures = parameter.attributes.get("captures", "")
            is_returned = type(result.datum) is tuple and result.datum[0].size and parameter in result.marks
            if captures == "none" and is_returned:
                raise Undefined(f"{parameter!r} is returned, but may not be captured")
            if captures == "none" or captures.startswith("ret:"):
                self._check_not_stored(parameter, byte_marks)

    def _check_not_stored(self, parameter: Argument, byte_marks: ByteMarks) -> None:
        for block, offset in byte_marks.bearing(parameter):
            if self._is_outside(block) and offset in block.pointers and block.pointers[offset][0].size:
                raise Undefined(f"{parameter!r} is left in {describe(block)}, but may not be captured")
