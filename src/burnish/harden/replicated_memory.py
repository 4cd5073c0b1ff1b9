"""Keeps the copies of replicated objects equal: makes room for them on the stack, and repeats each write."""

from burnish.analysis.escape import is_block_write
from burnish.checker.redundancy import replicated_write
from burnish.checker.replicated_memory import ReplicatedMemory
from burnish.harden.builder import RedundancyBuilder
from burnish.ir.model import Instruction
from burnish.ir.types import I8, PTR, VOID, ArrayType, IntType
from burnish.ir.values import FALSE, Value, const_int
from burnish.semantics.operations import intrinsic_name


class ReplicaWriter:
    def __init__(self, out: RedundancyBuilder, replicas: ReplicatedMemory) -> None:
        self._out, self._replicas = out, replicas
        self._word = IntType(out.machine.word_bits)

    def address(self, pointer: Value, original: Value, index: int) -> Value:
        """`pointer`, which stands for the source's `original`, moved to the copy of that number if there is one."""
        distance = self._replicas.stride(original) * (index % self._replicas.count)
        return self._out.address(I8, pointer, const_int(self._word, distance)) if distance else pointer

    def drops(self, instruction: Instruction) -> bool:
        """A replicated slot is cleared once, so it must not share its place with another."""
        is_marker = (instruction.callee or "").startswith("llvm.lifetime.")
        return is_marker and bool(self._replicas.stride(instruction.arguments[0]))

    def follow(self, old: Instruction, new: Instruction) -> list[Instruction]:
        """Do for the copies what `new`, which has just been emitted, does for the object. Gives the further writes."""
        if self._replicas.count == 1:
            return []
        if old.opcode == "alloca" and (stride := self._replicas.stride(old)):
            new.element_type = ArrayType(stride * self._replicas.count, I8)
            size = const_int(self._word, new.element_type.count)
            self._out.intrinsic("memset", VOID, new, const_int(I8, 0), size, FALSE, overloads=[PTR, self._word])
        elif (old.opcode == "store" or is_block_write(old)) and self._replicas.stride(old.operands[1]):
            return [self._write(old, new, index) for index in range(1, self._replicas.count)]
        return []

    def _write(self, old: Instruction, new: Instruction, index: int) -> Instruction:
        copy = replicated_write(new)
        copy.operands[1] = self.address(new.operands[1], old.operands[1], index)
        if intrinsic_name(old) in ("memcpy", "memmove"):
            has_copies = self._replicas.stride(old.operands[2])
            copy.operands[2] = self.address(new.operands[2], old.operands[2], index) if has_copies else new.operands[1]
        return self._out.insert(copy)
