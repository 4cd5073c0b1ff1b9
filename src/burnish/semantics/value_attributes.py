"""What attributes, metadata and the flags of getelementptr promise about a value, and so when it is poison.

A pointer appears here as its address. Whether it may be dereferenced is for the memory model to say.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from burnish.ir.attributes import NO_ATTRIBUTES, Attributes
from burnish.ir.layout import IndexStep
from burnish.ir.model import Instruction
from burnish.ir.types import FloatType, Type
from burnish.ir.values import ConstInt
from burnish.semantics.algebra import Algebra, B, T
from burnish.semantics.attributes import VALUE_METADATA
from burnish.semantics.floating import CLASSES, in_classes
from burnish.semantics.table import Lane

#: Half-open intervals that may wrap around. A value must lie in one of them.
Ranges = tuple[tuple[int, int], ...]

_CLASS_MASKS = {name: 1 << place for place, name in enumerate(CLASSES)} | {
    "nan": 3,
    "inf": 516,
    "norm": 264,
    "sub": 144,
    "zero": 96,
    "all": 1023,
}


@dataclass(frozen=True)
class ValueAttributes:
    # A lane that breaks one of these is poison.
    ranges: tuple[Ranges, ...] = ()
    nonnull: bool = False
    align: int = 1
    excluded_classes: int = 0
    # To break one of these is undefined. Both counts of bytes imply `noundef`.
    noundef: bool = False
    dereferenceable: int = 0
    dereferenceable_or_null: int = 0

    def __or__(self, other: "ValueAttributes") -> "ValueAttributes":
        """Both promises at once."""
        if other is self or other is NO_VALUE_ATTRIBUTES:
            return self
        if self is NO_VALUE_ATTRIBUTES:
            return other
        return ValueAttributes(
            self.ranges + tuple(ranges for ranges in other.ranges if ranges not in self.ranges),
            self.nonnull or other.nonnull,
            max(self.align, other.align),
            self.excluded_classes | other.excluded_classes,
            self.noundef or other.noundef,
            max(self.dereferenceable, other.dereferenceable),
            max(self.dereferenceable_or_null, other.dereferenceable_or_null),
        )

    def broken(self, alg: Algebra[T, B], type: Type, value: T) -> B:
        """Whether a lane of this type becomes poison."""
        breaches = [alg.not_(alg.any(*(_within(alg, value, *part) for part in ranges))) for ranges in self.ranges]
        if self.nonnull:
            breaches.append(alg.equals(value, 0))
        if self.align > 1:
            breaches.append(misaligned(alg, value, self.align))
        if self.excluded_classes and isinstance(type, FloatType):
            breaches.append(in_classes(alg, type, value, self.excluded_classes))
        return alg.any(*breaches)


NO_VALUE_ATTRIBUTES = ValueAttributes()


def _within(alg: Algebra[T, B], value: T, low: int, high: int) -> B:
    return alg.ult(alg.sub(value, alg.like(value, low)), alg.like(value, high - low))


def misaligned(alg: Algebra[T, B], address: T, align: int) -> B:
    bits = min(align.bit_length() - 1, alg.bits(address))
    return alg.nonzero(alg.extract(address, 0, bits)) if bits else alg.false


@lru_cache(maxsize=1024)
def value_attributes_of(attributes: Attributes) -> ValueAttributes:
    """Of a parameter, an argument or a result."""
    bounds = [int(number) for number in re.findall(r"(?<![\w-])-?\d+", attributes.get("range", ""))]
    classes = 0
    for name in attributes.get("nofpclass", "").split():
        classes |= _CLASS_MASKS[name]
    surely, unless_null = (int(attributes.get(name, 0)) for name in ("dereferenceable", "dereferenceable_or_null"))
    promise = ValueAttributes(
        ranges=(((bounds[0], bounds[1]),),) if bounds else (),
        nonnull="nonnull" in attributes,
        align=int(attributes.get("align", 1)),
        excluded_classes=classes,
        noundef="noundef" in attributes or bool(surely or unless_null),
        dereferenceable=surely,
        dereferenceable_or_null=unless_null,
    )
    return NO_VALUE_ATTRIBUTES if promise == NO_VALUE_ATTRIBUTES else promise


def argument_value_attributes(call: Instruction, index: int) -> ValueAttributes:
    """What the call and the callee's declaration together promise of one argument."""
    assert call.site is not None
    callee = call.block.function.module.functions.get(call.callee or "")
    declared = callee.arguments[index].attributes if callee and index < len(callee.arguments) else NO_ATTRIBUTES
    return value_attributes_of(declared) | value_attributes_of(call.site.arguments[index])


def result_value_attributes(instruction: Instruction) -> ValueAttributes:
    """Of a load or a call: from its metadata, its attributes and its callee's."""
    promise = NO_VALUE_ATTRIBUTES if VALUE_METADATA.isdisjoint(instruction.metadata) else _from_metadata(instruction)
    if instruction.site is None:
        return promise
    callee = instruction.block.function.module.functions.get(instruction.callee or "")
    declared = callee.result_attributes if callee else NO_ATTRIBUTES
    return promise | value_attributes_of(declared) | value_attributes_of(instruction.site.result)


def _from_metadata(instruction: Instruction) -> ValueAttributes:
    module, metadata = instruction.block.function.module, instruction.metadata

    def numbers(kind: str) -> list[int]:
        constants = map(module.parse_constant, module.metadata[metadata[kind]].items) if kind in metadata else ()
        return [constant.value for constant in constants if isinstance(constant, ConstInt)]

    bounds = numbers("range")
    promise = ValueAttributes(
        ranges=(tuple(zip(bounds[::2], bounds[1::2], strict=True)),) if bounds else (),
        nonnull="nonnull" in metadata,
        align=max(numbers("align"), default=1),
        excluded_classes=max(numbers("nofpclass"), default=0),
        dereferenceable=max(numbers("dereferenceable"), default=0),
        dereferenceable_or_null=max(numbers("dereferenceable_or_null"), default=0),
    )
    noundef = "noundef" in metadata or bool(promise.dereferenceable or promise.dereferenceable_or_null)
    return replace(promise, noundef=noundef)


def element_address(
    alg: Algebra[T, B],
    flags: frozenset[str],
    base: T,
    steps: Sequence[tuple[IndexStep, T]],
    in_bounds: Callable[[T], B],
) -> Lane[T, B]:
    """One lane of a getelementptr whose operands are not poison. Each step comes with the value of its index.

    `in_bounds` says whether an address lies in the base's object, live or not, or at its end.
    """
    signed, unsigned = "nusw" in flags or "inbounds" in flags, "nuw" in flags
    address, total = base, alg.like(base, 0)
    wraps, moves, strays = [], [], []
    for step, index in steps:
        offset, signed_wrap, unsigned_wrap = step_offset(alg, step, index, alg.bits(base), signed, unsigned)
        moved = alg.add(address, offset)
        if signed:
            crosses_zero = alg.branch(alg.negative(offset), alg.ult(address, moved), alg.ult(moved, address))
            wraps += [signed_wrap, alg.sadd_overflows(total, offset), crosses_zero]
        if unsigned:
            wraps += [unsigned_wrap, alg.uadd_overflows(address, offset)]
        if "inbounds" in flags:
            moves.append(alg.nonzero(index))
            strays.append(alg.not_(in_bounds(moved)))
        address, total = moved, alg.add(total, offset)
    if "inbounds" in flags:
        wraps.append(alg.all(alg.any(*moves), alg.any(alg.not_(in_bounds(base)), *strays)))
    return Lane(address, alg.any(*wraps))


def step_offset(
    alg: Algebra[T, B], step: IndexStep, index: T, bits: int, signed: bool, unsigned: bool
) -> tuple[T, B, B]:
    """What one step adds, and whether computing that wraps as a signed and as an unsigned number."""
    scaled = alg.resize(index, bits, signed=True)
    signed_wraps, unsigned_wraps = [], []
    if alg.bits(index) > bits:
        signed_wraps.append(alg.ne(alg.sext(scaled, alg.bits(index)), index))
        unsigned_wraps.append(alg.ne(alg.zext(scaled, alg.bits(index)), index))
    if step.scale > 1 and signed:
        half = 1 << (bits - 1)
        signed_wraps.append(alg.not_(_within(alg, scaled, -(half // step.scale), (half - 1) // step.scale + 1)))
    if step.scale > 1 and unsigned:
        unsigned_wraps.append(alg.ult(alg.const(((1 << bits) - 1) // step.scale, bits), scaled))
    if step.scale == 0:
        scaled = alg.const(step.offset, bits)
    elif step.scale > 1:
        scaled = alg.mul(scaled, alg.const(step.scale, bits))
    return scaled, alg.any(*signed_wraps), alg.any(*unsigned_wraps)
