"""Keeps floating-point arithmetic where it runs, in the program's rounding mode, when LLVM optimises a function again.

A version for `n == 3`, or a peeled iteration, lets LLVM fold `1.0 / n`, which it rounds to nearest, or hoist `x / n`
over a call of `fesetround`. So a forward dataflow analysis finds the values that LLVM may come to know, and an
operation that rounds such values gets one of them through an optimisation barrier:

    s += 1.0 / j;       =>      one = 1.0 ^ opaque_zero;  ...  s += one / j;

The zero is made before the outermost loop that cannot change the mode, where most of the `xor`s then end up too.
One known operand is enough for LLVM to rewrite `pow`, as `pow(8, x)` to `exp2(3 * x)`, so there each gets a barrier.
"""

from collections.abc import Collection
from functools import cache, cached_property

from burnish.analysis.alias import is_fresh_object
from burnish.analysis.capture import is_captured, underlying_objects
from burnish.analysis.fp_environment import may_set_environment, rounds
from burnish.ir.attributes import NO_ATTRIBUTES, Attributes
from burnish.ir.builder import Builder
from burnish.ir.cfg import CFG, Loop
from burnish.ir.clone import ensure_preheader
from burnish.ir.model import Argument, Block, CallSite, Function, Instruction
from burnish.ir.types import I32, PTR, FloatType, FunctionType, IntType, Type, VectorType, shaped_like
from burnish.ir.values import Constant, InlineAsm, Poison, Symbol, Undef, Value, Zero, const_int
from burnish.semantics.effects import call_attributes
from burnish.semantics.operations import intrinsic_name, operands_of

#: With one of these flags, the program has left the rounding to the compiler.
_APPROXIMATE = frozenset(["reassoc", "arcp", "afn"])
_PINNED = Attributes.parse("nounwind willreturn memory(inaccessiblemem: readwrite)")
_MOVABLE = Attributes.parse("nounwind willreturn memory(none)")


def with_rounding_at_run_time(function: Function, inlined: Collection[str] = ()) -> Function:
    """The function, or a copy with the barriers. LLVM may inline the functions of `inlined`, which may include it."""
    if not any(rounds(item) or item.callee in inlined for item in function.instructions()) or is_approximate(function):
        return function
    copy, _ = function.copy()
    known = _KnownValues(CFG(copy), inlined)
    hider = _Hider(known)
    for item in known.instructions:
        if item.callee in inlined and known.region(item.block):
            for index, value in enumerate(item.arguments, 1):
                if _is_floating(value) and known.may_know(value, item):
                    hider.hide(item, index)
        elif is_power(item):
            for index, value in enumerate(item.arguments, 1):
                if known.may_know(value, item):
                    hider.hide(item, index)
        elif rounds(item) and all(known.may_know(value, item) for value in operands_of(item)):
            hider.hide_one(item)
    return copy


def is_approximate(function: Function) -> bool:
    return any(not _APPROXIMATE.isdisjoint(item.flags) for item in function.instructions())


def is_power(item: Instruction) -> bool:
    return rounds(item) and (intrinsic_name(item) or item.callee) in ("pow", "powf", "powl")


def _may_set_mode(item: Instruction) -> bool:
    """An intrinsic that a pass has just declared has no attributes yet, and is none of those that do."""
    return may_set_environment(item) and not (intrinsic_name(item) and not call_attributes(item))


def _is_floating(value: Value) -> bool:
    return isinstance(value.type.scalar, FloatType)


class _KnownValues:
    """The values that may become constants, or invariant across a change of mode. Any integer may.

    What rounds is never among them, since it either has an operand that is not, or is about to get one.
    """

    def __init__(self, cfg: CFG, inlined: Collection[str]) -> None:
        self.cfg, self._inlined = cfg, inlined
        self.instructions = [item for block in cfg.order for item in block.instructions]
        self.is_inlined = cfg.function.name in inlined
        self._setters = {item.block for item in self.instructions if _may_set_mode(item)}
        self._origins = cache(underlying_objects)
        self.values: set[Value] = set(cfg.function.arguments) if self.is_inlined else set()
        #: The objects from which a load may give a known value.
        self._objects: set[Value] = set(self.values)
        size = -1
        while size < (size := len(self.values) + len(self._objects)):
            for item in self.instructions:
                if self._stores_known_value(item):
                    self._objects.update(self._origins(item.operands[1]))
                elif item not in self.values and _is_floating(item) and self._gives_known_value(item):
                    self.values.add(item)

    @cached_property
    def _steady_loops(self) -> dict[Block, Loop]:
        loops = (loop for loop in reversed(self.cfg.loops) if self._setters.isdisjoint(loop.blocks))
        return {block: loop for loop in loops for block in loop.blocks}

    def steady_loop(self, block: Block) -> Loop | None:
        """The outermost loop around the block in which the mode cannot change."""
        return self._steady_loops.get(block)

    def region(self, block: Block) -> Loop | None:
        """The loop that the block's arithmetic must not leave, if the function may change the mode."""
        return self.steady_loop(block) or self.cfg.loop_of.get(block) if self._setters else None

    def may_know(self, value: Value, user: Instruction) -> bool:
        if isinstance(value, Constant) or value in self.values or isinstance(value.type.scalar, IntType):
            return True
        region = self.region(user.block)
        return region is not None and not region.defines(value)

    def _stores_known_value(self, item: Instruction) -> bool:
        if item.opcode == "store":
            value = item.operands[0]
            return isinstance(value, Constant) or value in self.values
        name = intrinsic_name(item) or ""
        is_copy = name.startswith(("memcpy", "memmove"))
        return name.startswith("memset") or (is_copy and self._holds_known_value(item.arguments[1], item))

    def _gives_known_value(self, item: Instruction) -> bool:
        if item.opcode == "load":
            return self._holds_known_value(item.operands[0], item)
        if item.site and not intrinsic_name(item):
            return item.opcode == "call" and item.callee in self._inlined
        operands = operands_of(item)
        if item.opcode in ("phi", "select", "insertelement", "shufflevector"):
            choices = (value for value in operands if _is_floating(value) and not isinstance(value, Poison | Undef))
            return any(self.may_know(value, item) for value in choices)
        return not rounds(item) and all(self.may_know(value, item) for value in operands)

    def _holds_known_value(self, pointer: Value, reader: Instruction) -> bool:
        loop = self.steady_loop(reader.block)
        is_repeated_across_modes = (loop.parent if loop else self.cfg.loop_of.get(reader.block)) is not None
        return any(
            origin in self._objects or self._is_table(origin) or (is_repeated_across_modes and self._is_private(origin))
            for origin in self._origins(pointer)
        )

    def _is_table(self, origin: Value) -> bool:
        variable = self.cfg.function.module.variables.get(origin.name) if isinstance(origin, Symbol) else None
        return variable is not None and variable.definition.kind == "constant"

    @cached_property
    def _users(self) -> dict[Value, list[Instruction]]:
        return self.cfg.function.users()

    def _is_private(self, origin: Value) -> bool:
        return is_fresh_object(origin) and not is_captured(origin, self._users)


class _Hider:
    """Puts operands behind barriers, as early as it can, so that inner loops stay as they are."""

    def __init__(self, known: _KnownValues) -> None:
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

    def hide(self, user: Instruction, index: int) -> None:
        loop = self._known.steady_loop(user.block)
        if loop and loop not in self._zeros:
            self._zeros[loop] = self._zero(ensure_preheader(self._known.cfg, loop).terminator)
        value = user.operands[index]
        if self._is_choice(value, loop):
            assert isinstance(value, Instruction)
            self._clear(value)
            return
        anchor = user.targets[index].terminator if user.opcode == "phi" else user
        if (value, anchor) not in self._hidden:
            zero = self._zeros[loop] if loop else self._zero(anchor)
            self._hidden[value, anchor] = _xor(Builder.before(anchor), value, zero)
        user.operands[index] = self._hidden[value, anchor]

    def _is_choice(self, value: Value, loop: Loop | None) -> bool:
        is_choice = isinstance(value, Instruction) and value.opcode in ("phi", "select") and _is_floating(value)
        return is_choice and loop is not None and loop.defines(value)

    def _clear(self, choice: Instruction) -> None:
        if choice in self._cleared:
            return
        self._cleared.add(choice)
        loop = self._known.steady_loop(choice.block)
        for index, value in enumerate(choice.operands):
            # A new preheader has phis of which the analysis knows nothing.
            enters = choice.opcode == "phi" and loop is not None and choice.targets[index] not in loop
            if _is_floating(value) and (enters or self._known.may_know(value, choice)):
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
