"""The invariant behind replicated memory: an object is followed by copies of itself, at a fixed stride.

`ReplicatedMemory` checks that it holds at the start, and that the pointers with a stride stay within such objects. The
redundancy rule, which must then be applied to every function in `handled`, checks that each write keeps it.
Neither sees other threads or signal handlers: that none comes between the writes to the copies is assumed.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from burnish.analysis.escape import Escape, EscapeAnalysis, Link, Node, base_of
from burnish.checker.witness import require
from burnish.ir.module import Module, Variable
from burnish.ir.types import I8, ArrayType, StructType
from burnish.ir.values import Symbol, Value, members_of


@dataclass(frozen=True)
class ReplicaLayout:
    """The witness that `ReplicatedMemory` checks."""

    module: Module
    #: Of each object and of each pointer into one, in bytes.
    strides: Mapping[Node, int]
    #: The globals as they were before they got their copies.
    originals: Mapping[str, Variable]
    handled: frozenset[str]
    whole_program: bool


@dataclass(frozen=True)
class ReplicatedMemory:
    #: How many copies each replicated object has, itself included.
    count: int = 1
    layout: ReplicaLayout | None = None
    _strides: dict[Node, int] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        if self.layout:
            self._strides.update(self.layout.strides)
            self._require_no_escape(self.layout)
            for node, stride in self._strides.items():
                if isinstance(node, Symbol):
                    self._require_copied(self.layout, node.name, stride)

    def stride(self, pointer: Value) -> int:
        """0 for a pointer to memory that has no copies."""
        return self._strides.get(base_of(pointer), 0) if self._strides else 0

    def _require_no_escape(self, layout: ReplicaLayout) -> None:
        strides = self._strides
        for fact in EscapeAnalysis(layout.module, layout.handled, layout.whole_program).facts():
            if isinstance(fact, Link):
                require(strides.get(fact.first) == strides.get(fact.second), "a pointer changes its stride")
            elif isinstance(fact, Escape):
                require(fact.pointer not in strides, f"an object is replicated although {fact.reason}")

    def _require_copied(self, layout: ReplicaLayout, name: str, stride: int) -> None:
        require(name in layout.originals, "a global has no copies")
        old, new = layout.originals[name].definition, layout.module.variables[name].definition
        sizes = layout.module.layout
        assert old.initializer is not None and new.initializer is not None
        type = new.value_type
        require(isinstance(type, ArrayType) and type.count == self.count, "a global has too few copies")
        assert isinstance(type, ArrayType)
        require(stride >= sizes.size(old.value_type), "the copies of a global overlap")
        padding = ArrayType(stride - sizes.size(old.value_type), I8)
        require(type.element is StructType((old.value_type, padding), True, ""), "a stride is wrong")
        alignment = old.align or sizes.alignment(old.value_type)
        require(not stride % alignment and new.align >= alignment, "a copy is misaligned")
        require((old.keywords, old.kind) == (new.keywords, new.kind), "a global's linkage changed")
        copies = members_of(new.initializer) or ()
        require(len(copies) == self.count, "a copy has no initial value")
        for copy in copies:
            require((members_of(copy) or [None])[0] is old.initializer, "a copy starts with another value")
