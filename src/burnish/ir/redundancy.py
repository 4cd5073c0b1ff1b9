"""How redundancy is spelled in hardened IR, for the code that writes it and the code that reads it.

barrier     `call T asm sideeffect "", "=r,0"(T %x)`: %x itself, in a register that LLVM cannot relate to %x.
            A type that fits no register goes through a stack slot instead, by a volatile store and a volatile load.
fence       `call void asm sideeffect "", "~{cc}"()`, which keeps a comparison after the store that it checks.
copy        An instruction repeated on copies of its operands, without flags. Copied loads are all volatile.
check       A branch on whether copies differ, or a second branch on a copy of the condition just taken. For a
            switch that is another, on the complement of the copy and of the cases.
reload      Where the copies of a load that may race differ: a check of its address, and one more load for all.
            For memory with copies a local function does that, and first has `__burnish_repair` make them equal.
span        `__burnish_compare` on the bytes that a call reads of memory with copies, and `__burnish_mirror` on those
            that it has written. A call without effects is compared afterwards, and made again if a copy was mended.
mask        On a single core, assembly that masks interrupts before the stores to the copies of shared memory, and
            restores them after. Other writes to it stand between `__burnish_begin_write` and `__burnish_end_write`.
stop        A call of `__burnish_fault(place)`, which does not return. In firmware built for size, a local
            function makes that call, with its own return address as the place; a vote is not given one either.
vote        A call of a local function `__burnish_vote.N(copies..., place)`, reached only from a check that fired.
            It returns the value to go on with and adds to `__burnish_corrected`, or stops. One without arguments
            only counts: it precedes a branch on the third copy of a condition, where the first two differ.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from burnish.ir.attributes import Attributes
from burnish.ir.model import CallSite, Instruction
from burnish.ir.types import PTR, VOID
from burnish.ir.values import ConstInt, InlineAsm, Value, const_int

FAULT_HANDLER = "__burnish_fault"
CORRECTED_COUNTER = "__burnish_corrected"
#: Gives the text of an address.
SPELL_PLACE = "__burnish_place"
VOTE_PREFIX = "__burnish_vote."
#: The names of runtime/memory.c, and the shape of its heap: an address is in it if its upper bits equal the tag.
RUNTIME_PREFIX = "__burnish_"
COMPARE, MIRROR, REPAIR, SCRUB = (RUNTIME_PREFIX + name for name in ("compare", "mirror", "repair", "scrub"))
BEGIN_WRITE, END_WRITE, PROTECT = (RUNTIME_PREFIX + name for name in ("begin_write", "end_write", "protect"))
#: The arena in which only the bytes that the program has protected are checked.
OPEN_ARENA = "__burnish_open_arena"
HEAP_REGION, HEAP_TAG = "__burnish_heap", "__burnish_heap_tag"
#: The bit that a comparison sets if it cannot mend the copies. It gives 0 if they were equal.
LOST = 2
HEAP_BITS = 32
HEAP_STRIDE = (1 << 30) + 1344
ARENA = "__burnish_arena"
#: The kind of metadata that tells a copied load from one that is volatile in the source.
COPIED_LOAD = "burnish.copy"

FENCE = InlineAsm(PTR, ("sideeffect",), "", "~{cc}")

#: A target with no operating system.
NO_SYSTEM = re.compile(r"-(none|unknown)-(elf|eabi|eabihf)$")

_HINTS = ("llvm.assume", "llvm.lifetime.", "llvm.experimental.noalias.", "llvm.fake.use")
_TIED_REGISTER = re.compile(r"=[a-z],0")
#: Attributes that no longer hold once a function may call the handler, and those under which its copies could differ.
_WITHDRAWN = (
    *("memory", "willreturn", "nosync", "nofree", "norecurse", "nocallback", "speculatable"),
    *('"no-nans-fp-math"', '"no-infs-fp-math"', '"no-signed-zeros-fp-math"', '"unsafe-fp-math"'),
    *('"approx-func-fp-math"', '"reciprocal-estimates"'),
)


class InterruptMask(NamedTuple):
    #: Masks interrupts, and gives the state that they were in.
    set: InlineAsm
    restore: InlineAsm


def interrupt_mask(triple: str) -> InterruptMask | None:
    """That of firmware for Cortex-M, or for RISC-V in machine mode."""
    if NO_SYSTEM.search(triple) and re.match(r"thumbv[\d.]+e?m\b", triple):
        set, restore = "mrs $0, primask; cpsid i", "msr primask, $0"
    elif NO_SYSTEM.search(triple) and triple.startswith("riscv"):
        set, restore = "csrrci $0, mstatus, 8", "csrs mstatus, $0"
    else:
        return None
    effect = ("sideeffect",)
    return InterruptMask(InlineAsm(PTR, effect, set, "=r,~{memory}"), InlineAsm(PTR, effect, restore, "r,~{memory}"))


def barrier_input(instruction: Instruction) -> Value | None:
    """The value that a barrier passes on; None for any other instruction."""
    if instruction.opcode != "call" or len(instruction.operands) != 2:
        return None
    code, value = instruction.operands
    if not isinstance(code, InlineAsm) or code.template or not _TIED_REGISTER.fullmatch(code.constraints):
        return None
    return value if value.type is instruction.type else None


def is_fence(instruction: Instruction) -> bool:
    return instruction.opcode == "call" and instruction.operands == [FENCE] and instruction.type is VOID


def is_hint(instruction: Instruction) -> bool:
    """Whether it becomes no code."""
    return (instruction.callee or "").startswith(_HINTS)


def without_hints(instructions: Iterable[Instruction]) -> list[Instruction]:
    return [instruction for instruction in instructions if not is_hint(instruction)]


def complement(case: Value) -> Value:
    assert isinstance(case, ConstInt)
    return const_int(case.type, ~case.value)


def hardened_attributes(attributes: Attributes) -> Attributes:
    return attributes.without(*_WITHDRAWN)


def hardened_site(call: Instruction) -> CallSite | None:
    """What a call may still say of a callee that could be hardened."""
    site = call.site
    if site is None or not site.function or isinstance(call.operands[0], InlineAsm):
        return site
    if (call.callee or "").startswith("llvm.") or not any(name in site.function for name in _WITHDRAWN):
        return site
    return replace(site, function=hardened_attributes(site.function))
