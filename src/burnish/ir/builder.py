"""Creates instructions at an insertion point, as LLVM's IRBuilder does."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from burnish.ir import types as ty
from burnish.ir.attributes import NO_ATTRIBUTES
from burnish.ir.model import Block, CallSite, Function, Instruction
from burnish.ir.values import Value, const_int


class Builder:
    """Inserts before `anchor`, or at the end of the block when there is none, at the anchor's source location."""

    def __init__(self, block: Block, anchor: Instruction | None = None) -> None:
        self.function = block.function.edit()
        self.block = block
        self._anchor = anchor
        self._index = 0
        #: The `!dbg` node of new instructions.
        self.location = anchor.metadata.get("dbg") if anchor else None

    @classmethod
    def before(cls, instruction: Instruction) -> Builder:
        return cls(instruction.block, instruction)

    @classmethod
    def after(cls, instruction: Instruction) -> Builder:
        """Inserts where the result is first available: after a phi, that is after all the phis."""
        if instruction.opcode == "phi":
            return cls.at_start(instruction.block)
        instructions = instruction.block.instructions
        builder = cls.before(instructions[instructions.index(instruction) + 1])
        builder.location = instruction.metadata.get("dbg")
        return builder

    @classmethod
    def at_start(cls, block: Block) -> Builder:
        return cls.before(next(item for item in block.instructions if item.opcode not in ("phi", "landingpad")))

    def insert(self, instruction: Instruction) -> Instruction:
        if self.location and "dbg" not in instruction.metadata:
            instruction.metadata = {"dbg": self.location, **instruction.metadata}
        if self._anchor is None:
            return self.block.append(instruction)
        self.block = self._anchor.block
        instructions = self.block.instructions
        if self._index >= len(instructions) or instructions[self._index] is not self._anchor:
            self._index = instructions.index(self._anchor)
        self._index += 1
        return self.block.insert(self._index - 1, instruction)

    def binary(self, opcode: str, left: Value, right: Value | int, flags: Iterable[str] = ()) -> Instruction:
        return self.insert(Instruction(opcode, left.type, [left, _like(left, right)], flags=frozenset(flags)))

    def icmp(self, predicate: str, left: Value, right: Value | int) -> Instruction:
        result = ty.shaped_like(left.type, ty.I1)
        return self.insert(Instruction("icmp", result, [left, _like(left, right)], predicate=predicate))

    def select(self, condition: Value, then: Value, otherwise: Value | int) -> Instruction:
        return self.insert(Instruction("select", then.type, [condition, then, _like(then, otherwise)]))

    def cast(self, opcode: str, value: Value, type: ty.Type, flags: Iterable[str] = ()) -> Instruction:
        return self.insert(Instruction(opcode, type, [value], flags=frozenset(flags)))

    def freeze(self, value: Value) -> Instruction:
        return self.insert(Instruction("freeze", value.type, [value]))

    def extract_value(self, aggregate: Value, index: int) -> Instruction:
        type = ty.member_type(aggregate.type, index)
        return self.insert(Instruction("extractvalue", type, [aggregate], indices=(index,)))

    def address(self, element_type: ty.Type, base: Value, *indices: Value | int) -> Instruction:
        """A getelementptr without flags."""
        operands = [base, *(const_int(ty.I32, index) if isinstance(index, int) else index for index in indices)]
        return self.insert(Instruction("getelementptr", base.type, operands, element_type=element_type))

    def alloca(self, type: ty.Type, name: str = "") -> Instruction:
        """A stack slot. It goes to the top of the entry block, wherever the builder stands."""
        align = self.function.module.layout.alignment(type)
        return self.function.entry.insert(0, Instruction("alloca", ty.PTR, [], name, element_type=type, align=align))

    def load(self, type: ty.Type, pointer: Value, align: int = 0) -> Instruction:
        align = align or self.function.module.layout.alignment(type)
        return self.insert(Instruction("load", type, [pointer], align=align))

    def store(self, value: Value, pointer: Value, align: int = 0) -> Instruction:
        align = align or self.function.module.layout.alignment(value.type)
        return self.insert(Instruction("store", ty.VOID, [value, pointer], align=align))

    def call(self, callee: Function, *arguments: Value) -> Instruction:
        return self.call_pointer(callee.symbol, callee.signature, arguments, callee.convention)

    def call_pointer(
        self, callee: Value, signature: ty.FunctionType, arguments: Sequence[Value], convention: str = ""
    ) -> Instruction:
        site = CallSite(signature, (NO_ATTRIBUTES,) * len(arguments), convention=convention)
        return self.insert(Instruction("call", signature.result, [callee, *arguments], site=site))

    def intrinsic(
        self, name: str, result: ty.Type, *arguments: Value, overloads: Sequence[ty.Type] = ()
    ) -> Instruction:
        """Call `llvm.<name>`, whose full name spells the types in `overloads`: by default, the result's."""
        full_name = ".".join(["llvm", name, *map(mangled, overloads or [result])])
        signature = ty.FunctionType(result, tuple(argument.type for argument in arguments), False)
        return self.call(self.function.module.declare(full_name, signature), *arguments)

    def phi(self, type: ty.Type, incoming: Iterable[tuple[Value, Block]] = ()) -> Instruction:
        """It goes to the top of the block, wherever the builder stands."""
        phi = self.block.insert(0, Instruction("phi", type, []))
        for value, predecessor in incoming:
            phi.add_incoming(value, predecessor)
        return phi

    def jump(self, target: Block) -> Instruction:
        return self.insert(Instruction("br", ty.VOID, [], targets=[target]))

    def branch(self, condition: Value, then: Block, otherwise: Block) -> Instruction:
        return self.insert(Instruction("br", ty.VOID, [condition], targets=[then, otherwise]))

    def ret(self, *value: Value) -> Instruction:
        return self.insert(Instruction("ret", ty.VOID, list(value)))

    def unreachable(self) -> Instruction:
        return self.insert(Instruction("unreachable", ty.VOID, []))


def _like(model: Value, value: Value | int) -> Value:
    return const_int(model.type, value) if isinstance(value, int) else value


def mangled(type: ty.Type) -> str:
    """As the name of an intrinsic spells it."""
    if isinstance(type, ty.VectorType):
        return f"v{type.count}{mangled(type.element)}"
    if isinstance(type, ty.PointerType):
        return f"p{type.address_space}"
    if isinstance(type, ty.FloatType):
        return {ty.BFLOAT: "bf16", ty.PPC_FP128: "ppcf128"}.get(type, f"f{type.bits}")
    return str(type)
