"""What a call of the C library tells about its arguments and its result, beyond its attributes.

All of it is what the C standard demands of the caller or promises to it, so the source may assume it. The target is
held to none of it: its own call must be one that the source makes.
"""

from dataclasses import replace

from burnish.ir.model import Instruction
from burnish.ir.types import I8, I32, IntType, PointerType
from burnish.ir.values import ConstInt
from burnish.semantics.effects import library_name
from burnish.semantics.value_attributes import NO_VALUE_ATTRIBUTES, result_value_attributes
from burnish.verify.simulation.accesses import MemoryMachine
from burnish.verify.simulation.memory import Place
from burnish.verify.simulation.nodes import Cells, Node

#: How many of the first arguments are strings, which have one byte at least.
_STRINGS = {"strlen": 1, "strchr": 1, "strrchr": 1, "strcmp": 2, "strcpy": 2, "strcat": 2, "strstr": 2}
#: How many are arrays that the third argument measures. These may stop early, so only their first byte is sure.
_SEARCHES = {"memchr": 1, "strncmp": 2}
_COMPARISONS = ("memcmp", "bcmp")
#: The result, then the parameters: `p` is a pointer, `i` an int and `n` a size.
_PROTOTYPES = {
    "strlen": "np",
    "strcmp": "ipp",
    "memchr": "ppin",
    **dict.fromkeys(["strchr", "strrchr"], "ppi"),
    **dict.fromkeys(["strcpy", "strcat", "strstr"], "ppp"),
    **dict.fromkeys(["strncmp", *_COMPARISONS], "ippn"),
}


def _string_function(call: Instruction) -> str | None:
    """The callee's name, if it is one of those above. A program may give such a name to a function of another type."""
    name = library_name(call)
    types = {"p": PointerType(0), "i": I32, "n": IntType(call.block.function.module.layout.pointer_bits())}
    expected = [types[letter] for letter in _PROTOTYPES.get(name or "", "")]
    return name if expected == [value.type for value in (call, *call.arguments)] else None


def known_name(call: Instruction) -> str | None:
    """The C library's name for the callee. A `bcmp` that is only tested against zero does just what `memcmp` does."""
    name = library_name(call)
    if name in _COMPARISONS and not _string_function(call):
        return None
    if name != "bcmp" or replace(result_value_attributes(call), noundef=False) != NO_VALUE_ATTRIBUTES:
        return name
    users = (item for item in call.block.function.instructions() if call in item.operands)
    return "memcmp" if all(map(_tests_for_zero, users)) else name


def is_strlen(call: Instruction) -> bool:
    return _string_function(call) == "strlen"


def _tests_for_zero(user: Instruction) -> bool:
    is_equality = user.opcode == "icmp" and user.predicate in ("eq", "ne") and not user.flags
    return is_equality and isinstance(other := user.operands[1], ConstInt) and not other.value


def assume_arguments(machine: MemoryMachine, call: Instruction, arguments: list[Cells]) -> None:
    name, terms, objects = _string_function(call), machine.terms, machine.objects
    if name is None:
        return
    if name in _STRINGS:
        count, size = _STRINGS[name], objects.size(1)
    else:
        count, size = _SEARCHES.get(name, 2), machine.defined(call.arguments[2], "a size")
        if name in _SEARCHES:
            size = terms.zext(terms.from_condition(terms.nonzero(size)), objects.bits)
    for (pointer,) in arguments[:count]:
        machine.require(terms.equals(size, 0) | ~pointer.poison, "an address may be poison")
        machine.require_dereferenceable(pointer.value, size)


def assume_result(machine: MemoryMachine, call: Instruction, arguments: list[Cells], result: Cells) -> None:
    """A string's length leads to a byte of its object, and is zero just if its first byte is."""
    terms, objects = machine.terms, machine.objects
    if not is_strlen(call) or not result:
        return
    string: Node = arguments[0][0].value
    length, place = result[0].value, Place.at(string, objects.size(1))
    first = machine.cell_at(machine.memory_of(call.arguments[0]), place, I8)
    machine.exchange(place, False, None)
    machine.require(~terms.negative(length) & ~result[0].poison, "")
    machine.require_dereferenceable(string, terms.plus(length, 1))
    is_empty, starts_with_zero = terms.equals(length, 0), terms.equals(first.value, 0)
    machine.require(~first.poison & terms.branch(is_empty, starts_with_zero, ~starts_with_zero), "")
