"""The types of a row of the table of C library functions in `libcalls`. A bare number is an argument's index."""

from collections.abc import Iterator
from enum import Enum, Flag, auto
from typing import NamedTuple


class CType(Enum):
    """A C type that is no pointer. Signedness is left out, as it is in IR."""

    VOID = auto()
    INT = auto()
    LONG = auto()
    SIZE = auto()
    INT16 = auto()
    INT32 = auto()
    INT64 = auto()
    #: An integer whose width the C library chooses, such as `off_t`, `time_t` or `mode_t`.
    INTEGER = auto()
    FLOAT = auto()
    DOUBLE = auto()
    LONG_DOUBLE = auto()
    #: Each ABI passes these three in its own way. The first is a struct of numbers, the second a `pthread_t`.
    STRUCT = auto()
    THREAD = auto()
    VA_LIST = auto()


class Extent(Enum):
    #: Up to and including the first zero byte.
    STRING = "string"
    #: Any part of the object, on either side of the pointer.
    OBJECT = "object"


class Dereferenced(Enum):
    """How much of a pointer argument must be accessible, or else the call has undefined behaviour."""

    #: Null is allowed, or is reported as an error.
    NOTHING = auto()
    #: The first byte, unless arguments give the size and that is zero.
    FIRST_BYTE = auto()
    #: All the bytes that the size counts. So null is allowed with a size of zero, as in LLVM.
    ALL = auto()


class Address(NamedTuple):
    """Where a pointer that the function returns or stores may point. With no field set, it is to a new block."""

    #: Into the object of this argument.
    inside: int | None = None
    #: It is that very argument, and never null instead.
    is_argument: bool = False
    #: Into the object whose address is stored where this argument points.
    behind: int | None = None
    #: Into memory that the library owns.
    is_librarys: bool = False
    #: Into an object that the program gave to the library earlier, by a captured argument or through `environ`.
    is_captured: bool = False


class PointerParameter(NamedTuple):
    """A pointer parameter."""

    is_read: bool = False
    is_written: bool = False
    #: At most this is accessed: an extent, or as many bytes as the product of these arguments.
    size: Extent | tuple[int, ...] = Extent.OBJECT
    dereferenced: Dereferenced = Dereferenced.FIRST_BYTE
    #: The library may keep the pointer beyond the call. To return it or store it, as an `Address` says, is not that.
    is_captured: bool = False
    #: The pointer that the function stores there.
    receives: Address | None = None
    #: If that pointer is one member of a struct, the most bytes that the struct has.
    struct_size: int | None = None
    #: The function also uses the pointers that are stored there, and may access what they point to.
    is_followed: bool = False
    #: It points to an object that only the library interprets, such as a `FILE` or a mutex.
    is_handle: bool = False


class State(Flag):
    """What a function may read or write, besides the memory of its arguments."""

    NONE = 0
    ERRNO = auto()
    #: The set of allocated blocks. A buffer that the library allocates once for its own use does not count.
    HEAP = auto()
    LOCALE = auto()
    #: `environ` and its strings, which the program can also reach by itself.
    ENVIRONMENT = auto()
    #: The library's variables that the program can name: `signgam`, `optarg`, `tzname`.
    VARIABLES = auto()
    #: The library's private variables: a seed, the list of exit handlers, or a result that the next call may free.
    STATIC = auto()
    #: Streams with their buffers, files, clocks and all else in the operating system.
    SYSTEM = auto()
    #: Memory that the program gave to the library earlier: the buffer of a stream from `fmemopen`, `open_memstream` or
    #: `setvbuf`, a mapped file, the state array of `initstate`.
    CAPTURED = auto()
    #: The two halves of the floating-point environment: the control modes, and the exception flags.
    ROUNDING_MODE = auto()
    FP_EXCEPTIONS = auto()
    #: Any memory that has escaped, since handlers run or the writes of other threads become visible.
    PROGRAM = auto()


class Termination(Enum):
    ALWAYS_RETURNS = auto()
    #: It may block for ever, throw or end the process.
    MAY_NOT_RETURN = auto()
    #: It ends the process abnormally.
    ABORTS = auto()
    #: It exits or jumps away.
    NEVER_RETURNS = auto()
    RETURNS_TWICE = auto()


class Family(Enum):
    """A block must be freed by a function of the family that allocated it."""

    MALLOC = auto()
    NEW = auto()
    NEW_ARRAY = auto()


class Allocates(NamedTuple):
    #: The block has as many bytes as the product of these arguments. With none, it holds a copy of a string.
    size: tuple[int, ...]
    family: Family = Family.MALLOC
    alignment: int | None = None
    is_zeroed: bool = False
    #: The block whose contents it takes over, and which is freed unless the allocation fails.
    resizes: int | None = None
    #: Where it stores the block's address, if it does not return it.
    stored_at: int | None = None
    #: It throws instead of giving null.
    throws: bool = False


class Deallocates(NamedTuple):
    argument: int
    family: Family = Family.MALLOC


class Callback(NamedTuple):
    function: int
    #: For each parameter of the callback, the argument whose object it points into.
    arguments: tuple[int, ...] = ()
    #: It may run after the call has returned.
    is_deferred: bool = False


class Endpoint(Enum):
    """An end of a copy that is not a fixed argument."""

    #: The block or the character that is returned.
    RESULT = auto()
    #: The arguments that a format consumes, whether they follow it or come in a `va_list`.
    FORMATTED = auto()
    #: A file, pipe or socket, or a string that the library or the system keeps and may give back.
    OUTSIDE = auto()


class Copy(NamedTuple):
    """Bytes that may arrive unchanged, and so may be those of a pointer. An end that is an integer is a character."""

    target: int | Endpoint
    source: int | Endpoint
    #: It copies exactly the size of the target parameter, and each byte keeps its offset.
    is_exact: bool = False
    may_overlap: bool = False


class Format(NamedTuple):
    """A format string. `%n` writes through an argument of `printf` too, and `%m` of `scanf` allocates."""

    argument: int
    is_scanf: bool = False


class LibraryFunction(NamedTuple):
    """Effects are upper bounds. A signal handler may run at any time, and counts only where a call awaits it."""

    name: str
    result: CType | Address
    parameters: tuple[CType | PointerParameter, ...]
    is_variadic: bool = False
    reads: State = State.NONE
    writes: State = State.NONE
    termination: Termination = Termination.ALWAYS_RETURNS
    allocation: Allocates | None = None
    deallocation: Deallocates | None = None
    callback: Callback | None = None
    copies: tuple[Copy, ...] = ()
    #: Variadic arguments without a format may be read, written and captured.
    format: Format | None = None
    #: It is declared in <fenv.h>. Other functions use the floating-point environment only as arithmetic does.
    is_fenv_function: bool = False

    def pointers(self) -> Iterator[tuple[int, PointerParameter]]:
        return ((index, each) for index, each in enumerate(self.parameters) if isinstance(each, PointerParameter))

    @property
    def runs_other_code(self) -> bool:
        """If so, it may also do whatever that code does."""
        return self.callback is not None or State.PROGRAM in self.writes

    @property
    def accesses_only_arguments(self) -> bool:
        """Beyond its `State`, it accesses only what its own arguments point to, and it keeps none of them."""
        is_indirect = CType.VA_LIST in self.parameters or (self.is_variadic and self.format is None)
        return not is_indirect and not any(each.is_followed or each.is_captured for _, each in self.pointers())

    @property
    def accesses_fp_environment(self) -> bool:
        """It may set or test the environment, so floating-point arithmetic must not move across it."""
        return self.is_fenv_function or self.runs_other_code
