"""Numbers the blocks that the two functions allocate, so that those which correspond get the same number.

Which blocks correspond is a guess. A wrong one makes a proof fail; it cannot make a false one.
"""

import sys
from collections.abc import Hashable

from burnish.errors import Unsupported
from burnish.ir.graph import reachable
from burnish.ir.model import Function, Instruction
from burnish.ir.types import PTR
from burnish.ir.values import NULL, ConstInt, Value
from burnish.semantics.effects import library_name
from burnish.semantics.operations import intrinsic_name
from burnish.semantics.value_attributes import argument_value_attributes, result_value_attributes
from burnish.verify.encoding.pointers import FIRST_LOCAL, FIRST_PRIVATE

ALLOCATORS = ("malloc", "calloc", "realloc")
_OPERATORS_NEW = ("_Znwm", "_Znam", "_Znwj", "_Znaj")
#: These access memory through their pointer arguments, and do nothing else with them.
_ACCESSING_INTRINSICS = ("memcpy", "memcpy.inline", "memmove", "memset", "memset.inline")
_LIFETIME_MARKERS = ("lifetime.start", "lifetime.end")
_ACCESSING_FUNCTIONS = ("memcmp", "bcmp", "strlen", "free")


def alignment_of(site: Instruction) -> int:
    """What the address of a block allocated here is a multiple of. The heap is aligned for any C type."""
    return site.align if site.opcode == "alloca" else site.block.function.module.layout.pointer_bits() // 4


class Sites:
    def __init__(self, source: Function, target: Function) -> None:
        self._users: dict[Function, dict[Value, list[Instruction]]] = {}
        self._private: dict[Instruction, bool] = {}
        self._numbers: dict[Hashable, int] = {}
        self._partners = self._pair(self._visible_sites(source), self._visible_sites(target))

    def number(self, site: Instruction | int, execution: int) -> int:
        """The block of one execution of an allocation, or of the `byval` parameter at this position."""
        private = isinstance(site, Instruction) and self.is_private(site)
        key = (self._partners.get(site, site), execution)
        if len(self._numbers) >= FIRST_PRIVATE - FIRST_LOCAL:
            raise Unsupported("so many allocations")
        return self._numbers.setdefault(key, (FIRST_PRIVATE if private else FIRST_LOCAL) + len(self._numbers))

    def users(self, value: Instruction) -> list[Instruction]:
        function = value.block.function
        if function not in self._users:
            self._users[function] = function.users()
        return self._users[function].get(value, [])

    def has_lifetime_markers(self, site: Instruction) -> bool:
        return any(intrinsic_name(user) == "lifetime.start" for user in self.users(site))

    def is_private(self, site: Instruction) -> bool:
        """Whether no other code can reach the block, and nothing depends on where it lies."""
        if site not in self._private:
            align = alignment_of(site)
            self._private[site] = result_value_attributes(site).align <= align and self._is_only_accessed(
                site, align, True
            )
        return self._private[site]

    def _is_only_accessed(self, pointer: Instruction, align: int, inside: bool) -> bool:
        return all(self._only_accesses(user, pointer, align, inside) for user in self.users(pointer))

    def _only_accesses(self, user: Instruction, pointer: Instruction, align: int, inside: bool) -> bool:
        match user.opcode:
            case "load":
                return user.align <= align and not user.flags
            case "store":
                return user.align <= align and not user.flags and user.operands[0] is not pointer
            case "getelementptr":
                in_bounds = "inbounds" in user.flags
                plain = in_bounds or not user.flags
                return plain and user.type is pointer.type and self._is_only_accessed(user, align, inside and in_bounds)
            case "icmp":
                return inside and user.predicate in ("eq", "ne") and NULL in user.operands and not user.flags
            case "call":
                known = intrinsic_name(user) in _ACCESSING_INTRINSICS + _LIFETIME_MARKERS
                places = (index for index, argument in enumerate(user.arguments) if argument is pointer)
                aligned = all(argument_value_attributes(user, index).align <= align for index in places)
                return aligned and (known or library_name(user) in _ACCESSING_FUNCTIONS)
        return False

    def _visible_sites(self, function: Function) -> list[Instruction]:
        sites = (each for each in function.instructions() if each.opcode == "alloca" or _allocates(each))
        return [site for site in sites if not self.is_private(site)]

    def _pair(self, source: list[Instruction], target: list[Instruction]) -> dict[Instruction | int, Instruction]:
        """From sites of the target to those of the source: by name, then by size, and last by order of use alone."""
        partners: dict[Instruction | int, Instruction] = {}
        unpaired = sorted(source, key=self._first_shown)
        for likeness in (_name_of, _shape_of, lambda site: site.opcode):
            for site in sorted(target, key=self._first_shown):
                partner = next((other for other in unpaired if likeness(other) == likeness(site)), None)
                if site not in partners and partner is not None:
                    partners[site] = partner
                    unpaired.remove(partner)
        return partners

    def _first_shown(self, site: Instruction) -> tuple[int, ...]:
        """The place of the first call that is given the block, and of that argument. Blocks that none is come last."""
        addresses = reachable(
            [site], lambda value: [each for each in self.users(value) if each.opcode == "getelementptr"]
        )
        calls = (item for item in site.block.function.instructions() if item.site and not intrinsic_name(item))
        given = (
            (at, place)
            for at, call in enumerate(calls)
            for place, each in enumerate(call.arguments)
            if each in addresses
        )
        return next(given, (sys.maxsize,))


def _allocates(instruction: Instruction) -> bool:
    return instruction.opcode == "call" and (library_name(instruction) in ALLOCATORS or is_operator_new(instruction))


def is_operator_new(call: Instruction) -> bool:
    """Of a constant size. Another may be one that must throw, and stays a call like any other."""
    if library_name(call) not in _OPERATORS_NEW or len(call.arguments) != 1 or call.type is not PTR:
        return False
    return isinstance(call.arguments[0], ConstInt) and call.arguments[0].signed >= 0


def _shape_of(site: Instruction) -> Hashable:
    layout = site.block.function.module.layout
    return layout.size(site.element_type) if site.element_type else site.callee


def _name_of(site: Instruction) -> Hashable:
    return (site.name, _shape_of(site)) if site.name and not site.name.isdigit() else site
