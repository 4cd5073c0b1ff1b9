"""What the C library does with a block that it gets, and which of its functions give one, beside the allocators."""

import re
from collections.abc import Sequence

from burnish.analysis.heap.ownership import ESCAPES, RETURNS_THE_BLOCK, Fate, Outcome, Slot
from burnish.analysis.heap.path_facts import NONZERO, ZERO, Range
from burnish.ir.model import Instruction
from burnish.ir.values import NULL, Bytes, Symbol
from burnish.semantics.libcall_types import Address, PointerParameter
from burnish.semantics.libcalls import library_function
from burnish.semantics.operations import intrinsic_name

_OPENS = frozenset(["fopen", "fopen64", "fdopen", "tmpfile", "tmpfile64", "popen", "opendir"])
_CLOSES = frozenset(["fclose", "pclose", "closedir"])
_READS_A_LINE = ("getline", "getdelim")
_STATUSES = {"asprintf": Range(low=1), "vasprintf": Range(low=1), "posix_memalign": ZERO}
_FORMAT = re.compile(rb"([^%]*+%[-+ #\d.*]*+(hh?|ll?|[zjtL])?[%csdiuxXofegpm])+[^%]*")
KEEPS = (Outcome(Fate.HELD),)


def is_stream(call: Instruction) -> bool:
    return call.callee in _OPENS


def is_printed(call: Instruction, argument: int) -> bool:
    """Whether it is a variadic argument behind a literal format of `printf`, as for a function that logs."""
    assert call.site is not None
    fixed = len(call.site.signature.parameters)
    template = call.arguments[fixed - 1] if 0 < fixed <= argument else None
    variable = call.block.function.module.variables.get(template.name) if isinstance(template, Symbol) else None
    text = variable.definition.initializer if variable else None
    return isinstance(text, Bytes) and _FORMAT.fullmatch(text.data) is not None


def library_sources(call: Instruction) -> Sequence[Outcome]:
    row = library_function(call)
    name, at_first = row.name if row else "", frozenset([Slot(0, 0)])
    if name in _OPENS or (name == "realpath" and call.arguments[1] is NULL):
        return [RETURNS_THE_BLOCK]
    if call.callee == "getaddrinfo":
        return [Outcome(Fate.HELD, ZERO, frozenset([Slot(len(call.arguments) - 1, 0)]))]
    if name in _READS_A_LINE:
        return [Outcome(Fate.HELD, slots=at_first)]
    return [Outcome(Fate.HELD, _STATUSES[name], at_first)] if name in _STATUSES else []


def result_with_memory(call: Instruction) -> Range | None:
    """For one that allocates through an argument, and for one such as `strcpy`, which may hand a new block on."""
    row = library_function(call)
    if row and isinstance(row.result, Address) and row.result.is_argument:
        return NONZERO
    return _STATUSES.get(row.name) if row else None


def library_outcomes(call: Instruction, given: Slot) -> Sequence[Outcome]:
    """Any other function without a body may keep the block."""
    row, intrinsic = library_function(call), intrinsic_name(call) or ""
    if given.offset is not None:
        is_kept = intrinsic.startswith("lifetime") or (row is not None and row.name in _READS_A_LINE)
        return KEEPS if is_kept else ESCAPES
    if intrinsic.startswith(("mem", "objectsize", "prefetch")):
        return KEEPS
    if call.callee == "freeaddrinfo":
        return [Outcome(Fate.FREED)]
    if row is None or given.argument is None:
        return ESCAPES
    if row.name in _CLOSES:
        return [Outcome(Fate.FREED)]
    if row.allocation and row.allocation.resizes == given.argument:
        return [Outcome(Fate.FREED, NONZERO), Outcome(Fate.HELD, ZERO)]
    if given.argument >= len(row.parameters):
        return KEEPS if row.format else ESCAPES
    parameter = row.parameters[given.argument]
    if not isinstance(parameter, PointerParameter) or (parameter.is_captured and row.name != "strtok"):
        return ESCAPES
    if row.name in ("munmap", "freopen", "freopen64"):
        return ESCAPES
    if isinstance(row.result, Address) and row.result.inside == given.argument:
        return [RETURNS_THE_BLOCK] if row.result.is_argument else [RETURNS_THE_BLOCK, Outcome(Fate.HELD, ZERO)]
    return KEEPS
