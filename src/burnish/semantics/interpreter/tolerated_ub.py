"""The undefined behaviour in C that is reported as a warning, after which the run goes on as native code does.

Working programs rely on two things that C forbids: a pointer that leaves its array and comes back, and a pointer to a
member of a packed structure.
"""

from collections.abc import Callable

from burnish.ir.model import Instruction
from burnish.ir.module import Variable
from burnish.ir.types import ArrayType, StructType
from burnish.semantics.interpreter.data import Allocation, Origin
from burnish.semantics.interpreter.exceptions import describe


class ToleratedUB:
    def __init__(self) -> None:
        #: One for each instruction or variable. Going on from a pointer that has already strayed has no Origin.
        self.found: dict[object, Origin | None] = {}
        self.running_instruction: Callable[[], Instruction | None] = lambda: None

    def excuse_misalignment(self, block: Allocation, offset: int, align: int) -> bool:
        """IR does not say which structures are packed, so any in a variable is excused."""
        maker = block.maker
        if maker not in self.found:
            type = maker.definition.value_type if isinstance(maker, Variable) else getattr(maker, "element_type", None)
            while isinstance(type, ArrayType):
                type = type.element
            if not isinstance(type, StructType):
                return False
            place = f"offset {offset} of {describe(block)}"
            cause = f"a misaligned access to a member at {place}, which needs an alignment of {align}"
            self.found[maker] = Origin(lambda: cause, self.running_instruction())
        return True
