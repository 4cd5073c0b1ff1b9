"""What a function's own attributes forbid it to do to memory while it runs."""

from collections.abc import Collection, Sequence

from burnish.ir.model import Argument, Function
from burnish.semantics.effects import memory_permissions
from burnish.semantics.interpreter.data import Allocation, Datum
from burnish.semantics.interpreter.exceptions import Undefined, describe
from burnish.semantics.interpreter.memory import Access

_FORBIDDING = {True: ("readonly", "readnone"), False: ("writeonly", "readnone")}


class Permissions:
    """Of one call. `outside` are the blocks that were there before it."""

    def __init__(self, function: Function, arguments: Sequence[Datum], outside: Collection[Allocation]) -> None:
        self._function = function
        self._may = memory_permissions(function.attributes.get("memory"))
        pairs = zip(function.arguments, arguments, strict=True)
        copies = {datum[0] for argument, datum in pairs if "byval" in argument.attributes and type(datum) is tuple}
        self._outside = set(outside) - copies
        self._exclusive = [argument for argument in function.arguments if "noalias" in argument.attributes]
        #: For each byte, the sets of `noalias` parameters through which it was reached.
        self._routes: dict[tuple[Allocation, int], set[frozenset[Argument]]] = {}
        self._modified: set[tuple[Allocation, int]] = set()

    def check(self, access: Access, bases: Collection[Argument] | None) -> None:
        """`bases` are the parameters on which the pointer is based; None if code elsewhere made the access."""
        verb = "write" if access.writes else "read"
        for base in bases or ():
            for attribute in _FORBIDDING[access.writes]:
                if attribute in base.attributes:
                    raise Undefined(f"{verb} through {base!r}, which is {attribute}")
        if access.block not in self._outside:
            return
        places = list(self._may) if bases is None else ["argmem" if bases else "other"]
        is_constant = not access.writes and not access.block.is_writable
        if not is_constant and not any(verb in self._may[place] for place in places):
            raise Undefined(f"{verb} of {describe(access.block)}, which the function's memory attribute forbids")
        if self._exclusive and bases is not None:
            self._check_aliasing(access, frozenset(self._exclusive).intersection(bases))

    def _check_aliasing(self, access: Access, route: frozenset[Argument]) -> None:
        for byte in access.places:
            routes = self._routes.setdefault(byte, set())
            routes.add(route)
            if access.writes:
                self._modified.add(byte)
            if len(routes) > 1 and byte in self._modified:
                raise Undefined("memory that changes is reached both through a noalias parameter and otherwise")

    def check_free(self, block: Allocation, bases: Collection[Argument] | None) -> None:
        if block in self._outside:
            if "nofree" in self._function.attributes or any("nofree" in base.attributes for base in bases or ()):
                raise Undefined(f"{describe(block)} is freed in spite of nofree")
            self.check(Access(block, 0, 0, writes=True), bases)
