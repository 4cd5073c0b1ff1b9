"""Fuzzy alias analysis: μ(p, v) is how nearly p points into the object v.

    alias(p, q) = the maximum over v of μ(p, v) AND μ(q, v)

It follows addresses through copies, address arithmetic, branches and calls. A pointer that is read from memory points
to "other"; `burnish analyze pointers` follows those.
"""

from collections.abc import Mapping

from burnish.analysis.fuzzy.logic import Join
from burnish.analysis.fuzzy.ssa_propagation import OTHER, CopyEquations, FuzzySet, Member
from burnish.ir.model import Argument, Instruction
from burnish.ir.values import ConstExpr, Poison, Symbol, Undef, Value, Zero
from burnish.semantics.libcalls import library_function


class Aliases(CopyEquations):
    """An object is a global, an `alloca` or a call that allocates."""

    def alias(self, first: Value, second: Value) -> float:
        """In the worst case "other" may be any object. In the common case it is taken to be none of the known ones."""
        one, other = self.state(first), self.state(second)
        is_worst = self.join is Join.MAXIMUM
        pairs = (
            self.logic.both(one[a], other[b]) for a in one for b in other if (is_worst if OTHER in (a, b) else a is b)
        )
        return max(pairs, default=0.0)

    def inputs(self, node: Member) -> Mapping[Member, float]:
        if isinstance(node, Instruction | ConstExpr) and node.opcode in ("getelementptr", "freeze"):
            return {node.operands[0]: 1.0}
        return super().inputs(node)

    def transfer(self, node: Member, joined: FuzzySet) -> FuzzySet:
        if isinstance(node, Argument | Zero | Undef | Poison):
            return {}
        if isinstance(node, Instruction | ConstExpr) and node.opcode in ("getelementptr", "freeze", "phi", "select"):
            return {}
        return {node if _is_object(node) else OTHER: 1.0}


def _is_object(node: Member) -> bool:
    return isinstance(node, Symbol) or (isinstance(node, Instruction) and (node.opcode == "alloca" or allocates(node)))


def allocates(call: Instruction) -> bool:
    row = library_function(call)
    return call.site is not None and ("noalias" in call.site.result or bool(row and row.allocation))
