"""Hash-consing modulo associativity and commutativity, for products, bitwise operations, minima and maxima.

A fold is one such operation applied to a set of members. However they are grouped, it is the node that was built first.
"""

from collections.abc import Iterator

from burnish.verify.kernel.terms.nodes import Node

#: A member that is there twice counts twice, so these folds are joined only if they share none.
_NOT_IDEMPOTENT = ("xor", "mul")


class Folds:
    def __init__(self) -> None:
        self._nodes: dict[tuple[str, frozenset[Node]], Node] = {}
        #: By node, and then by operation.
        self._members: dict[Node, dict[str, frozenset[Node]]] = {}

    def joined(self, operation: str, a: Node, b: Node, result: Node) -> Node:
        """The node to go by for `result`, which is the operation on `a` and `b`."""
        left, right = (self._members.get(each, {}).get(operation, frozenset([each])) for each in (a, b))
        if result in (a, b) or result.is_constant or (operation in _NOT_IDEMPOTENT and left & right):
            return result
        result = self._nodes.setdefault((operation, left | right), result)
        self._members.setdefault(result, {}).setdefault(operation, left | right)
        return result

    def without_common_members(self, a: Node, b: Node) -> Iterator[tuple[Node, Node]]:
        """Pairs of nodes from which one operation, with one more operand, makes `a` and `b`."""
        for operation, left in self._members.get(a, {}).items():
            right = self._members.get(b, {}).get(operation, frozenset())
            if (
                left & right
                and (x := self._fold(operation, left - right))
                and (y := self._fold(operation, right - left))
            ):
                yield x, y

    def _fold(self, operation: str, members: frozenset[Node]) -> Node | None:
        return next(iter(members)) if len(members) == 1 else self._nodes.get((operation, members))
