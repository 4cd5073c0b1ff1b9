"""Hash-consing: equal types and constants are one object, so `is`, `==` and hashing cost a pointer comparison."""

from dataclasses import fields
from typing import Any, TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")

_instances: WeakValueDictionary[tuple[object, ...], Any] = WeakValueDictionary()


class Interning(type):
    """Calling such a class with equal (positional) arguments gives the same object."""

    def __call__(cls: type[T], *arguments: object) -> T:
        key = (cls, *arguments)
        instance: T | None = _instances.get(key)
        if instance is None:
            instance = _instances[key] = type.__call__(cls, *arguments)
        return instance


class Interned(metaclass=Interning):
    """Base of the interned dataclasses. Unpickling goes through the constructor, and so keeps identity."""

    __slots__ = ("__weakref__",)

    def __reduce__(self: Any) -> tuple[type, tuple[object, ...]]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))
