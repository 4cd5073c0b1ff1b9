"""Puts optimisation barriers on the operands that would let LLVM compute, or move, what must be left to run time.

A version for `n == 3`, or a peeled iteration, lets LLVM fold `1.0 / n`, which it rounds to nearest, or hoist `x / n`
over a call that sets the rounding mode. So an operation that rounds known values gets one of them through a barrier:

    s += 1.0 / j;       =>      one = 1.0 ^ opaque_zero;  ...  s += one / j;

The zero is made before the outermost loop that cannot change the mode, where most of the `xor`s then end up too.
An open operation gets its barriers whatever LLVM may know: a product on one factor, and a call of the maths library on
each operand, since one is enough to make `exp2(3 * x)` of `pow(8, x)`.
"""

from collections.abc import Collection

from burnish.analysis.fp_environment import rounds
from burnish.ir.attributes import NO_ATTRIBUTES, Attributes
from burnish.ir.builder import Builder
from burnish.ir.cfg import CFG, Loop
from burnish.ir.clone import ensure_preheader
from burnish.ir.model import Argument, Block, CallSite, Function, Instruction
from burnish.ir.types import I32, PTR, FloatType, FunctionType, IntType, Type, VectorType, shaped_like
from burnish.ir.values import Constant, InlineAsm, Poison, Value, Zero, const_int
from burnish.passes.floating_point.known_values import KnownValues
from burnish.passes.floating_point.operations import Kind, is_approximate, is_floating, kind_of, may_be_fused_or_not
from burnish.semantics.operations import operands_of

_PINNED = Attributes.parse("nounwind willreturn memory(inaccessiblemem: readwrite)")
_MOVABLE = Attributes.parse("nounwind willreturn memory(none)")


def with_barriers(function: Function, inlined: Collection[str] = ()) -> Function:
    """The function, or a copy with the barriers. LLVM may inline the functions of `inlined`, which may include it."""
    is_exposed = any(rounds(item) or _is_open(item) or item.callee in inlined for item in function.instructions())
    if not is_exposed or is_approximate(function):
        return function
    copy, _ = function.copy()
    known = KnownValues(CFG(copy), inlined)
    hider = _Hider(known)
    for item in known.instructions:
        if item.callee in inlined and known.region(item.block):
            for index, value in enumerate(item.arguments, 1):
                if is_floating(value) and known.may_know(value, item):
                    hider.hide(item, index)
        elif _is_open(item):
            hider.hide_from_open_operation(item)
        elif rounds(item) and all(known.may_know(value, item) for value in operands_of(item)):
            hider.hide_one(item)
    return copy


def _is_open(item: Instruction) -> bool:
    return kind_of(item) is Kind.FOLDABLE or may_be_fused_or_not(item)


class _Hider:
    """Puts operands behind barriers, as early as it can, so that inner loops stay as they are."""

    def __init__(self, known: KnownValues) -> None:
        self._known = known
        self._zeros: dict[Loop, Instruction] = {}
        self._hidden: dict[tuple[Value, Instruction], Value] = {}
        #: The phis and selects of steady loops that no longer choose a known value.
        self._cleared: set[Value] = set()

    def hide_one(self, item: Instruction) -> None:
        loop, first = self._known.steady_loop(item.block), int(item.site is not None)

        def cost(index: int) -> int:
            value = item.operands[index]
            if isinstance(value, Constant | Argument) or (loop and not loop.defines(value)):
                return 1
            return 0 if value in self._cleared else 2 if self._is_choice(value, loop) else 3

        self.hide(item, min(range(first, first + len(operands_of(item))), key=cost))

    def hide_from_open_operation(self, call: Instruction) -> None:
        places = [at for at, each in enumerate(call.arguments, 1) if isinstance(each.type.scalar, IntType | FloatType)]
        if may_be_fused_or_not(call):
            loop = self._known.steady_loop(call.block)
            places = [2 if loop and loop.defines(call.operands[1]) else 1]
        for index in places:
            self._put_barrier(call, index)

    def hide(self, user: Instruction, index: int) -> None:
        loop = self._enter(user.block)
        value = user.operands[index]
        if isinstance(value, Instruction) and self._is_choice(value, loop):
            self._clear(value)
        else:
            self._put_barrier(user, index)

    def _put_barrier(self, user: Instruction, index: int) -> None:
        loop = self._enter(user.block)
        value, anchor = user.operands[index], user.targets[index].terminator if user.opcode == "phi" else user
        if (value, anchor) not in self._hidden:
            zero = self._zeros[loop] if loop else self._zero(anchor)
            self._hidden[value, anchor] = _xor(Builder.before(anchor), value, zero)
        user.operands[index] = self._hidden[value, anchor]

    def _enter(self, block: Block) -> Loop | None:
        """The block's steady loop, which from now on has a preheader with a zero. That may change its header's phis."""
        loop = self._known.steady_loop(block)
        if loop and loop not in self._zeros:
            self._zeros[loop] = self._zero(ensure_preheader(self._known.cfg, loop).terminator)
        return loop

    def _is_choice(self, value: Value, loop: Loop | None) -> bool:
        is_choice = isinstance(value, Instruction) and value.opcode in ("phi", "select") and is_floating(value)
        return is_choice and loop is not None and loop.defines(value)

    def _clear(self, choice: Instruction) -> None:
        if choice in self._cleared:
            return
        self._cleared.add(choice)
        loop = self._known.steady_loop(choice.block)
        for index, value in enumerate(choice.operands):
            # A new preheader has phis of which the analysis knows nothing.
            enters = choice.opcode == "phi" and loop is not None and choice.targets[index] not in loop
            if is_floating(value) and (enters or self._known.may_know(value, choice)):
                self.hide(choice, index)

    def _zero(self, anchor: Instruction) -> Instruction:
        """In a function that is to be inlined, it must be free to leave the caller's loops."""
        flags, attributes = ((), _MOVABLE) if self._known.is_inlined else (("sideeffect",), _PINNED)
        site = CallSite(FunctionType(I32, (I32,), False), (NO_ATTRIBUTES,), function=attributes)
        operands: list[Value] = [InlineAsm(PTR, flags, "", "=r,0"), const_int(I32, 0)]
        return Builder.before(anchor).insert(Instruction("call", I32, operands, site=site))


def _xor(builder: Builder, value: Value, zero: Value) -> Value:
    scalar = value.type.scalar
    assert isinstance(scalar, IntType | FloatType)
    lane = IntType(scalar.bits)
    bits = shaped_like(value.type, lane)
    mask = zero if lane is I32 else builder.cast("zext" if lane.bits > I32.bits else "trunc", zero, lane)
    result = builder.binary("xor", builder.cast("bitcast", value, bits), _splat(builder, mask, bits))
    return builder.cast("bitcast", result, value.type)


def _splat(builder: Builder, lane: Value, type: Type) -> Value:
    if not isinstance(type, VectorType):
        return lane
    first = builder.insert(Instruction("insertelement", type, [Poison(type), lane, const_int(I32, 0)]))
    return builder.insert(Instruction("shufflevector", type, [first, Poison(type), Zero(shaped_like(type, I32))]))
