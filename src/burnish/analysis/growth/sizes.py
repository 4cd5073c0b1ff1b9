"""The variables for the sizes of data: `strlen(s)`, `nodes(p)` and `size(p)`.

With a parameter, each is measured at the call. With `*`, it is the largest that the call meets, which is all that can
be said of data that is reached in another way or may have changed.
"""

from collections.abc import Iterable
from enum import StrEnum
from functools import cached_property

from burnish.analysis.access_paths import is_load
from burnish.analysis.alias import Aliasing, is_fresh_object
from burnish.analysis.capture import derived_from
from burnish.analysis.growth.polynomial import IN_MEMORY, PolynomialBound, Quantity
from burnish.analysis.growth.signedness import Signedness
from burnish.analysis.pointers.call_promotion import is_assumed
from burnish.ir.cfg import CFG
from burnish.ir.graph import reachable
from burnish.ir.model import Argument, Block, Instruction
from burnish.ir.types import I64, PTR, FloatType, IntType
from burnish.ir.values import ConstInt, Symbol, Value, Zero
from burnish.semantics.libcall_types import State
from burnish.semantics.libcalls import library_function

#: A variable, or a constant where the size is known.
Size = Quantity | ConstInt


class Measure(StrEnum):
    STRING = "strlen"
    NODES = "nodes"
    ARRAY = "size"

    @property
    def largest(self) -> Quantity:
        return Quantity(IN_MEMORY, f"{self}(*)", measure=self)


def merged(bound: PolynomialBound) -> PolynomialBound:
    """Shorter: where it has the largest of a kind, that stands for the others too. A string lies in an array."""

    def widest(variable: Quantity) -> PolynomialBound:
        kinds = [Measure.ARRAY, Measure.STRING] if variable.measure == Measure.STRING else [variable.measure]
        largest = (Measure(kind).largest for kind in kinds if kind)
        return PolynomialBound.of(next((each for each in largest if each in present), variable))

    present = bound.variables
    return bound.substitute(widest) if any(each.measure for each in present) else bound


class Sizes:
    """For one function."""

    def __init__(self, cfg: CFG, aliasing: Aliasing, signedness: Signedness) -> None:
        self._cfg, self._aliasing, self._signedness = cfg, aliasing, signedness
        self._module = cfg.function.module

    def of(self, measure: Measure, pointer: Value, at: Instruction) -> Size:
        """A bound on the size of what the pointer leads to, just before `at`."""
        if measure is Measure.NODES:
            sources = [each for each in reachable([pointer], _reached_from) if not _reached_from(each)]
            is_as_given = not self._may_follow(self._after_pointer_writers, at)
            return self._named(measure, sources) if is_as_given else measure.largest
        origins = self._aliasing.origins(pointer)
        fixed = list(map(self._fixed_size, origins))
        if fixed and None not in fixed:
            return ConstInt(I64, max(filter(None, fixed), default=0))
        if measure is Measure.ARRAY:
            return self._named(measure, origins)
        return measure.largest if self._may_follow(self._after_writers, at) else self._named(measure, [pointer])

    def at_entry(self, measure: Measure, parameter: Argument) -> Quantity:
        index = self._cfg.function.arguments.index(parameter)
        return Quantity(IN_MEMORY, f"{measure}({self._signedness.name(parameter)})", measure=measure, parameter=index)

    def _named(self, measure: Measure, sources: Iterable[Value]) -> Quantity:
        match [each for each in sources if not isinstance(each, Zero)]:
            case [Argument() as parameter] if parameter.type is PTR:
                return self.at_entry(measure, parameter)
        return measure.largest

    def _fixed_size(self, origin: Value) -> int | None:
        if isinstance(origin, Instruction) and origin.opcode == "alloca" and origin.element_type:
            return None if origin.operands else self._module.layout.size(origin.element_type)
        variable = self._module.variables.get(origin.name) if isinstance(origin, Symbol) else None
        if variable is None or variable.definition.kind not in ("global", "constant"):
            return None
        is_sure = not variable.definition.is_declaration and not variable.is_interposable
        return self._module.layout.size(variable.definition.value_type) if is_sure else None

    @cached_property
    def changers(self) -> list[Instruction]:
        """What may change the contents of an object. To allocate or free one does not."""
        writing = (item for item in self._cfg.index if not self._aliasing.effects(item).is_read_only)
        return [item for item in writing if item.opcode != "alloca" and not _leaves_data_alone(item)]

    @cached_property
    def writers(self) -> list[Instruction]:
        """Those that may change an object that was there at the call."""
        return [item for item in self.changers if not self._stores_to_new_object(item)]

    @cached_property
    def pointer_writers(self) -> list[Instruction]:
        return list(filter(self.may_write_pointer, self.writers))

    def may_write_pointer(self, writer: Instruction) -> bool:
        stores_number = writer.opcode == "store" and isinstance(writer.operands[0].type, IntType | FloatType)
        return not (stores_number and self._aliasing.is_typed(writer))

    def _stores_to_new_object(self, writer: Instruction) -> bool:
        origins = self._aliasing.origins(writer.operands[1]) if writer.opcode == "store" else ()
        return bool(origins) and all(isinstance(each, Instruction) and is_fresh_object(each) for each in origins)

    @cached_property
    def _after_writers(self) -> dict[Block, int]:
        return self._after(self.writers)

    @cached_property
    def _after_pointer_writers(self) -> dict[Block, int]:
        return self._after(self.pointer_writers)

    def _after(self, writers: list[Instruction]) -> dict[Block, int]:
        """For each block that has one, the first place by which one of them may have run."""
        places = {each.block: self._cfg.index[each] + 1 for each in reversed(writers)}
        later = reachable([each for block in places for each in block.successors], lambda block: block.successors)
        return places | dict.fromkeys(later, 0)

    def _may_follow(self, first_places: dict[Block, int], at: Instruction) -> bool:
        return at.block in first_places and first_places[at.block] <= self._cfg.index[at]


def _reached_from(pointer: Value) -> list[Value]:
    return pointer.operands if is_load(pointer) else derived_from(pointer)


def _leaves_data_alone(call: Instruction) -> bool:
    row = library_function(call)
    if row is None or is_assumed(call) or row.runs_other_code or row.format or not row.accesses_only_arguments:
        return False
    if row.allocation and row.allocation.resizes is not None:
        return False
    writes_argument = any(each.is_written and not each.is_handle for _, each in row.pointers())
    return not writes_argument and row.writes in State.ERRNO | State.HEAP | State.FP_EXCEPTIONS
