"""A type-based filter: whether an object fits the type of an access. It guides the probabilities of saturated sets."""

from functools import cache

from burnish.analysis.pointers.objects import AllocationSite, ObjectKind
from burnish.analysis.pointers.statements import TypeHint
from burnish.ir.types import ArrayType, StructType, Type

#: What is left of the share of an object of the wrong type.
_IMPLAUSIBLE = 1e-4


def plausibility(origin: AllocationSite, tag: TypeHint) -> float:
    if tag.member is None or origin.storage is ObjectKind.HEAP:
        return 1.0
    return 1.0 if origin.type is not None and _may_contain(origin.type, tag.member[0]) else _IMPLAUSIBLE


@cache
def _may_contain(whole: Type, struct: Type) -> bool:
    """A union's IR type shows only one member, and an initialised variable may have a type of its own."""
    if isinstance(whole, ArrayType):
        return _may_contain(whole.element, struct)
    if not isinstance(whole, StructType):
        return False
    is_open = not whole.name or whole.name.startswith("%union.")
    return whole is struct or is_open or any(_may_contain(field, struct) for field in whole.fields)
