"""The table of operations: for each, its value, when that is poison, and when running it is undefined.

A value of any type is a flat tuple of lanes, one for each scalar in it. Poison is tracked lane by lane.
"""

from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from burnish.ir.model import NO_FLAGS
from burnish.ir.types import ArrayType, FloatType, IntType, StructType, Type, VectorType, member_types
from burnish.semantics.algebra import Algebra, B, T
from burnish.semantics.formats import Rounding


class Operation(NamedTuple):
    """An instruction or intrinsic without its operands. `name` is the opcode, or the intrinsic's base name."""

    name: str
    type: Type
    operand_types: tuple[Type, ...]
    flags: frozenset[str] = NO_FLAGS
    predicate: str = ""
    #: The path of extractvalue and insertvalue, the mask of shufflevector with -1 for poison, or the IMMEDIATES.
    indices: tuple[int, ...] = ()
    big_endian: bool = False
    rounding: Rounding = Rounding.NEAREST

    @property
    def bits(self) -> int:
        """The width of one lane of the result."""
        scalar = self.type.scalar
        assert isinstance(scalar, IntType | FloatType)
        return scalar.bits


class Lane(NamedTuple, Generic[T, B]):
    value: T
    poison: B


Lanes = tuple[Lane[T, B], ...]


class Outcome(NamedTuple, Generic[T, B]):
    """Of one lane, given operands that are not poison. None means never."""

    value: T
    poison: B | None = None
    undefined: B | None = None


class Result(NamedTuple, Generic[T, B]):
    lanes: Lanes[T, B]
    undefined: B


Meaning = Callable[..., Result[Any, Any]]
F = TypeVar("F", bound=Callable[..., Any])

#: Each takes the algebra, the Operation, and the lanes of every operand.
MEANINGS: dict[str, Meaning] = {}
#: The operations that act on each lane alone, as functions of plain values that give an Outcome.
LANEWISE: dict[str, Callable[..., Outcome[Any, Any]]] = {}
COMMUTATIVE: set[str] = set()
#: Undefined for some operands, and so not to be run where the program did not run them.
TRAPPING: set[str] = set()
#: The intrinsics whose last argument is a constant, which is part of the Operation and no operand.
IMMEDIATES: set[str] = set()


def whole(*names: str, immediate: bool = False) -> Callable[[F], F]:
    """Register an operation that sees all its operands' lanes, and deals with their poison itself."""

    def register(meaning: F) -> F:
        MEANINGS.update(dict.fromkeys(names, meaning))
        IMMEDIATES.update(names if immediate else ())
        return meaning

    return register


def lanewise(
    *names: str, commutative: bool = False, traps: Callable[..., Any] | None = None, immediate: bool = False
) -> Callable[[F], F]:
    """Register an operation on single lanes whose result is poison if any operand is.

    `traps` marks one that can be undefined. It takes the operands' lanes, and says when their poison makes it so.
    """

    def register(outcome_of: F) -> F:
        def meaning(alg: Algebra[T, B], op: Operation, *operands: Lanes[T, B]) -> Result[T, B]:
            lanes, undefined = [], []
            for inputs in zip(*operands, strict=True):
                values, poisons = zip(*inputs, strict=True)
                outcome = outcome_of(alg, op, *values)
                poison = alg.any(*poisons) if outcome.poison is None else alg.any(*poisons, outcome.poison)
                lanes.append(Lane(outcome.value, poison))
                if traps:
                    undefined += [traps(alg, op, *inputs), outcome.undefined]
            return Result(tuple(lanes), alg.any(*undefined))

        for name in names:
            MEANINGS[name] = meaning
            LANEWISE[name] = outcome_of
        COMMUTATIVE.update(names if commutative else ())
        TRAPPING.update(names if traps else ())
        IMMEDIATES.update(names if immediate else ())
        return outcome_of

    return register


def lane_types(type: Type) -> Sequence[Type]:
    """The type of each lane of a value."""
    if isinstance(type, VectorType | ArrayType | StructType):
        return [lane for member in member_types(type) for lane in lane_types(member)]
    return [type]
