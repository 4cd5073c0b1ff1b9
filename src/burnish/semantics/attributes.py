"""The table of LLVM's attributes and metadata: what each is to a proof, and what implies it.

The validator refuses a function that has an attribute or metadata with no row here, so what a later LLVM adds can
never be overlooked.
"""

from collections.abc import Callable, Iterator
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from burnish.ir.alias_scopes import SCOPE_METADATA
from burnish.ir.attributes import Attributes, captures_of
from burnish.ir.metadata import INERT_METADATA
from burnish.semantics.effects import memory_permissions


class Role(Enum):
    #: It steers optimisation or code generation, and changes no behaviour.
    HINT = auto()
    #: It says how a value is passed or a mode is set, so both sides must have it.
    ABI = auto()
    #: The executor encodes it, through `value_attributes`: a value that breaks it is poison, or undefined behaviour.
    VALUE = auto()
    #: A function that breaks it has undefined behaviour, so in the target it must be justified.
    BEHAVIOUR = auto()


#: Whether the first set of attributes implies the named one of the second.
Implication = Callable[[Attributes, Attributes, str], bool]


def _is_same(given: Attributes, wanted: Attributes, name: str) -> bool:
    return given.get(name) == wanted[name]


def _memory_implies(given: Attributes, wanted: Attributes, name: str) -> bool:
    may, allowed = memory_permissions(given.get(name)), memory_permissions(wanted[name])
    return all(kind in allowed[place] for place in may for kind in ("read", "write") if kind in may[place])


def _captures_implies(given: Attributes, wanted: Attributes, name: str) -> bool:
    return captures_of(given).within(captures_of(wanted))


def _writable_implies(given: Attributes, wanted: Attributes, name: str) -> bool:
    """It speaks of the bytes that are dereferenceable."""
    surely, extents = int(given.get("dereferenceable", 0)), ("dereferenceable", "dereferenceable_or_null")
    return name in given and all(int(wanted.get(each, 0)) <= max(surely, int(given.get(each, 0))) for each in extents)


def _follows_from(*stronger: str) -> Implication:
    return lambda given, wanted, name: any(each in given for each in (name, *stronger))


def _follows_from_memory(*excluded: str) -> Implication:
    """A function that writes nothing frees nothing, and one that reads nothing either cannot synchronise."""

    def is_implied(given: Attributes, wanted: Attributes, name: str) -> bool:
        may = "".join(memory_permissions(given.get("memory")).values())
        return name in given or not ("convergent" in given or any(kind in may for kind in excluded))

    return is_implied


class Row(NamedTuple):
    role: Role
    is_implied: Implication = _is_same


def _rows(role: Role, names: str) -> dict[str, Row]:
    return dict.fromkeys(names.split(), Row(role))


ATTRIBUTES: dict[str, Row] = {
    **_rows(
        Role.HINT,
        """alwaysinline noinline inlinehint cold hot optsize minsize optnone optdebug optforfuzzing uwtable nonlazybind
        ssp sspstrong sspreq safestack shadowcallstack nobuiltin builtin nomerge noredzone noimplicitfloat immarg
        noduplicate nocf_check noprofile skipprofile nosanitize_bounds nosanitize_coverage nooutline jumptable
        sanitize_address sanitize_hwaddress sanitize_memory sanitize_thread sanitize_memtag sanitize_type
        sanitize_numerical_stability sanitize_realtime sanitize_realtime_blocking sanitize_alloc_token
        disable_sanitizer_instrumentation speculative_load_hardening fn_ret_thunk_extern nodivergencesource
        "frame-pointer" "min-legal-vector-width" "no-trapping-math" "stack-protector-buffer-size" "tune-cpu"
        "target-cpu" "probe-stack" "disable-tail-calls" "no-jump-tables" "prefer-vector-width" """,
    ),
    **_rows(
        Role.ABI,
        """zeroext signext noext inreg byval byref sret nest elementtype swiftself swiftasync alignstack
        returns_twice strictfp null_pointer_is_valid vscale_range""",
    ),
    **_rows(Role.VALUE, "noundef nonnull range align nofpclass dereferenceable dereferenceable_or_null"),
    **_rows(
        Role.BEHAVIOUR,
        """nounwind willreturn noreturn nocallback norecurse speculatable noalias returned initializes
        dead_on_unwind dead_on_return readnone allocsize allockind allocalign allocptr
        nocreateundeforpoison "alloc-family" "alloc-variant-zeroed" "vector-function-abi-variant" "modular-format" """,
    ),
    # It only forbids transformations, but a call that has it is never moved.
    "convergent": Row(Role.HINT),
    "memory": Row(Role.BEHAVIOUR, _memory_implies),
    "nofree": Row(Role.BEHAVIOUR, _follows_from_memory("write")),
    "nosync": Row(Role.BEHAVIOUR, _follows_from_memory("read", "write")),
    "captures": Row(Role.BEHAVIOUR, _captures_implies),
    "writable": Row(Role.BEHAVIOUR, _writable_implies),
    "readonly": Row(Role.BEHAVIOUR, _follows_from("readnone")),
    "writeonly": Row(Role.BEHAVIOUR, _follows_from("readnone")),
    "mustprogress": Row(Role.BEHAVIOUR, _follows_from("willreturn")),
}

_ANYWHERE = INERT_METADATA | {"nontemporal", "heapallocsite", "llvm.loop", "make.implicit", "pcsections"}
VALUE_METADATA = frozenset(name for name, row in ATTRIBUTES.items() if row.role is Role.VALUE)
#: The metadata that is a hint, or that the executor encodes, on each kind of instruction.
METADATA: dict[str, frozenset[str]] = {
    "load": _ANYWHERE | SCOPE_METADATA | VALUE_METADATA | {"tbaa"},
    "store": _ANYWHERE | SCOPE_METADATA | {"tbaa"},
    "call": _ANYWHERE | SCOPE_METADATA | VALUE_METADATA | {"tbaa", "tbaa.struct", "callees", "callee_type"},
    **dict.fromkeys(["invoke", "atomicrmw", "cmpxchg", "fence"], _ANYWHERE | SCOPE_METADATA),
}


def row_of(name: str) -> Row | None:
    """A string attribute without a row is for the code generator, so it is part of the ABI."""
    return ATTRIBUTES.get(name, Row(Role.ABI) if name.startswith('"') else None)


def checked_metadata(opcode: str) -> frozenset[str]:
    return METADATA.get(opcode, _ANYWHERE)


@lru_cache(maxsize=4096)
def unimplied(given: Attributes, wanted: Attributes) -> tuple[str, ...]:
    """The names of what `wanted` says of behaviour beyond `given`, of what differs in the ABI, or has no row."""

    def names() -> Iterator[str]:
        for name in {*given, *wanted}:
            row = row_of(name)
            if (
                row is None
                or (row.role is Role.ABI and given.get(name) != wanted.get(name))
                or (row.role is Role.BEHAVIOUR and name in wanted and not row.is_implied(given, wanted, name))
            ):
                yield name
        if "byval" in wanted and given.get("align") != wanted.get("align"):
            yield "byval"

    return tuple(sorted(names()))
