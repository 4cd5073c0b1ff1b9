"""LLVM's types. They are interned, so compare them with `is`; `str` gives LLVM's spelling."""

from dataclasses import dataclass

from burnish.ir.interning import Interned


class Type(Interned):
    __slots__ = ()

    @property
    def scalar(self) -> "Type":
        """A vector's element type; any other type itself."""
        return self

    def __repr__(self) -> str:
        return str(self)


@dataclass(eq=False, repr=False, slots=True)
class IntType(Type):
    bits: int

    def __str__(self) -> str:
        return f"i{self.bits}"


@dataclass(eq=False, repr=False, slots=True)
class FloatType(Type):
    name: str
    bits: int

    def __str__(self) -> str:
        return self.name


@dataclass(eq=False, repr=False, slots=True)
class PointerType(Type):
    address_space: int

    def __str__(self) -> str:
        return f"ptr addrspace({self.address_space})" if self.address_space else "ptr"


@dataclass(eq=False, repr=False, slots=True)
class VectorType(Type):
    count: int
    element: Type

    @property
    def scalar(self) -> Type:
        return self.element

    def __str__(self) -> str:
        return f"<{self.count} x {self.element}>"


@dataclass(eq=False, repr=False, slots=True)
class ScalableType(Type):
    """A vector of `count` times a run-time number of lanes. It is no VectorType, so no code takes it for one."""

    count: int
    element: Type

    def __str__(self) -> str:
        return f"<vscale x {self.count} x {self.element}>"


@dataclass(eq=False, repr=False, slots=True)
class ArrayType(Type):
    count: int
    element: Type

    def __str__(self) -> str:
        return f"[{self.count} x {self.element}]"


@dataclass(eq=False, repr=False, slots=True)
class StructType(Type):
    fields: tuple[Type, ...]
    packed: bool
    #: As written, with its `%`; empty for a literal struct.
    name: str

    def __str__(self) -> str:
        return self.name or self.braced(", ".join(map(str, self.fields)))

    def braced(self, contents: str) -> str:
        body = f"{{ {contents} }}" if contents else "{}"
        return f"<{body}>" if self.packed else body


@dataclass(eq=False, repr=False, slots=True)
class FunctionType(Type):
    result: Type
    parameters: tuple[Type, ...]
    variadic: bool

    def __str__(self) -> str:
        parameters = [*map(str, self.parameters), *(["..."] if self.variadic else [])]
        return f"{self.result} ({', '.join(parameters)})"


@dataclass(eq=False, repr=False, slots=True)
class OpaqueType(Type):
    """A type that has only a name: `void`, `token`, `metadata`, an opaque struct, a target's own type."""

    text: str

    def __str__(self) -> str:
        return self.text


VOID = OpaqueType("void")
LABEL = OpaqueType("label")
METADATA = OpaqueType("metadata")
TOKEN = OpaqueType("token")
I1, I8, I16, I32, I64 = (IntType(bits) for bits in (1, 8, 16, 32, 64))
PTR = PointerType(0)
HALF = FloatType("half", 16)
BFLOAT = FloatType("bfloat", 16)
FLOAT = FloatType("float", 32)
DOUBLE = FloatType("double", 64)
X86_FP80 = FloatType("x86_fp80", 80)
FP128 = FloatType("fp128", 128)
PPC_FP128 = FloatType("ppc_fp128", 128)


def literal_struct(*fields: Type) -> StructType:
    return StructType(fields, False, "")


def shaped_like(shape: Type, scalar: Type) -> Type:
    """`scalar`, or a vector of it with as many lanes as `shape` has."""
    if isinstance(shape, VectorType | ScalableType):
        return type(shape)(shape.count, scalar)
    return scalar


def member_type(aggregate: Type, index: int) -> Type:
    if isinstance(aggregate, StructType):
        return aggregate.fields[index]
    if isinstance(aggregate, ArrayType | VectorType | ScalableType):
        return aggregate.element
    raise TypeError(f"{aggregate} has no members")


def member_types(aggregate: Type) -> tuple[Type, ...]:
    if isinstance(aggregate, StructType):
        return aggregate.fields
    if isinstance(aggregate, ArrayType | VectorType):
        return (aggregate.element,) * aggregate.count
    raise TypeError(f"{aggregate} has no fixed members")


def holds_pointer(type: Type) -> bool:
    if isinstance(type, StructType):
        return any(map(holds_pointer, type.fields))
    if isinstance(type, ArrayType | VectorType | ScalableType):
        return holds_pointer(type.element)
    return isinstance(type, PointerType)


def is_pointer(type: Type) -> bool:
    """Of any address space."""
    return isinstance(type, PointerType)
