"""Instrumentation: routes each chosen IR value through a point at which the runtime can flip one of its bits.

%sum = add nsw i32 %a, %b          %sum = add i32 %a, %b
ret i32 %sum                       %bit = call i64 @__burnish_bit_to_flip(i64 <site>, i64 32)
                                   %flipped = <%sum, with bit %bit inverted unless that is -1>
                                   ret i32 %flipped
"""

from collections.abc import Collection
from dataclasses import dataclass

from burnish.errors import Position
from burnish.ir import debuginfo
from burnish.ir import types as ty
from burnish.ir.builder import Builder
from burnish.ir.edit import replace_uses
from burnish.ir.model import Function, Instruction
from burnish.ir.module import Module
from burnish.ir.values import Value, const_int

#: A flip can make these flags false, and the result poison. Code generation must not rely on them.
POISON_FLAGS = frozenset(["nsw", "nuw", "nusw", "exact", "disjoint", "nneg", "samesign", "inbounds", "nnan", "ninf"])


@dataclass(frozen=True)
class ValueSite:
    function: str
    #: Its name in the IR, such as `%sum`.
    value: str
    bits: int
    position: Position


def instrument(module: Module, functions: Collection[str]) -> list[ValueSite]:
    """Edit the named functions, or all if none is named. A site's number is its place in the result."""
    chooser = module.declare("__burnish_bit_to_flip", ty.FunctionType(ty.I64, (ty.I64, ty.I64), False))
    sites: list[ValueSite] = []
    for function in list(module.definitions()):
        instructions = list(function.edit().instructions())
        for instruction in instructions:
            instruction.flags -= POISON_FLAGS
        if not functions or function.name in functions:
            _instrument_function(function, list(filter(_can_flip, instructions)), chooser, sites)
    return sites


def _can_flip(instruction: Instruction) -> bool:
    """Not aggregates; nor what leaves no room after it; nor an alloca, whose address is no computed value."""
    has_bits = isinstance(instruction.type.scalar, ty.IntType | ty.FloatType | ty.PointerType)
    return has_bits and not (
        instruction.is_terminator or instruction.opcode == "alloca" or "musttail" in instruction.flags
    )


def _instrument_function(
    function: Function, chosen: list[Instruction], chooser: Function, sites: list[ValueSite]
) -> None:
    flipped: dict[Value, Value] = {}
    taps = {}
    for instruction in chosen:
        bits = function.module.layout.bits(instruction.type)
        builder = Builder.after(instruction)
        taps[instruction] = tap = builder.freeze(instruction)
        bit = builder.call(chooser, const_int(ty.I64, len(sites)), const_int(ty.I64, bits))
        flipped[instruction] = _flip(builder, tap, bits, bit)
        sites.append(ValueSite(function.name, repr(instruction), bits, debuginfo.position(instruction)))
    replace_uses(function, flipped)
    for instruction, tap in taps.items():
        tap.operands = [instruction]


def _flip(builder: Builder, value: Value, bits: int, bit: Value) -> Value:
    whole = ty.IntType(bits)
    distance = bit if bits == 64 else builder.cast("trunc" if bits < 64 else "zext", bit, whole)
    mask = builder.select(builder.icmp("sge", bit, 0), builder.binary("shl", const_int(whole, 1), distance), 0)
    has_pointers = isinstance(value.type.scalar, ty.PointerType)
    plain = builder.cast("ptrtoint", value, ty.shaped_like(value.type, ty.I64)) if has_pointers else value
    result = builder.cast("bitcast", builder.binary("xor", builder.cast("bitcast", plain, whole), mask), plain.type)
    return builder.cast("inttoptr", result, value.type) if has_pointers else result
