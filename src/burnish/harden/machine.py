"""What hardening needs to know of the target: which register, if any, holds a value of each type."""

import re
from dataclasses import dataclass
from enum import Enum
from functools import cache

from burnish.errors import InputError, Position
from burnish.ir.model import Function
from burnish.ir.types import DOUBLE, FLOAT, I8, I16, I32, I64, PTR, IntType, Type, VectorType, shaped_like
from burnish.ir.values import ConstInt


class Architecture(Enum):
    X86_64 = "x86_64"
    AARCH64 = "aarch64|arm64"
    ARM = "arm|thumb"
    RISCV = "riscv"


@dataclass(frozen=True)
class RegisterModel:
    architecture: Architecture
    word_bits: int
    features: frozenset[str]

    @staticmethod
    def of(function: Function) -> "RegisterModel":
        module = function.module
        architecture = next(
            (architecture for architecture in Architecture if re.match(architecture.value, module.triple)), None
        )
        if architecture is None or "msvc" in module.triple:
            cause = f"cannot harden code for '{module.triple}'; the targets are x86-64, AArch64, Arm and RISC-V"
            raise InputError(cause, Position(module.source_filename))
        features = function.target_features
        is_soft = function.attributes.get('"use-soft-float"') == '"true"' or "+soft-float" in features
        return _machine(architecture, module.layout.pointer_bits(), frozenset(() if is_soft else features))

    @property
    def move_bits(self) -> int:
        """One instruction builds a constant of this size."""
        return {Architecture.X86_64: 31, Architecture.RISCV: 11}.get(self.architecture, 16)

    def is_immediate(self, opcode: str, at: int, constant: ConstInt) -> bool:
        """Whether that operand usually becomes part of the instruction, or of a few shifts."""
        number = abs(constant.signed)
        if self.architecture is Architecture.X86_64:
            return number.bit_length() <= 31
        if opcode == "mul":
            return any((number + step).bit_count() == 1 for step in (-1, 0, 1))
        if opcode not in ("add", "sub", "and", "or", "xor", "icmp", "call") or (opcode == "sub" and not at):
            return False
        if self.architecture is Architecture.RISCV:
            return opcode != "icmp" and number.bit_length() <= 11
        is_mask = opcode == "and" and (constant.value + 1).bit_count() == 1
        significant_bits = (number // (number & -number)).bit_length()
        return is_mask or significant_bits <= 8 or (opcode in ("add", "sub") and number.bit_length() <= 12)

    @property
    def compares_early(self) -> bool:
        """Whether the scheduler may move a comparison above the store that it is meant to follow."""
        return self.architecture in (Architecture.ARM, Architecture.AARCH64)

    @property
    def cold_convention(self) -> str:
        """For rare calls: the callee saves the registers, so that the code around the call can keep using them."""
        return "preserve_allcc" if self.architecture is Architecture.X86_64 and "+sse2" in self.features else ""

    @property
    def cold_features(self) -> str:
        """To append to such a callee's. LLVM would end it with `vzeroupper`, which halves the vectors just restored."""
        return ",-vzeroupper" if self.cold_convention else ""

    def passed_as(self, type: Type) -> Type:
        """For such a call. Without SSE2 the x87 computes with floats, but the ABI has no way to pass them."""
        if self.architecture is Architecture.X86_64 and "+sse2" not in self.features and type.scalar in (FLOAT, DOUBLE):
            return shaped_like(type, IntType(_LANE_BITS[type.scalar]))
        return type

    def compares_by_lanes(self, bits: int) -> bool:
        """Whether a vector of that size has no test for zero but a comparison of its lanes."""
        return self.architecture is Architecture.X86_64 and bits == 128 and "+sse4.1" not in self.features

    def register(self, type: Type) -> str | None:
        """The letter of an inline-assembly constraint."""
        if type is PTR or (isinstance(type, IntType) and type.bits in (1, 8, 16, 32, self.word_bits)):
            return "r"
        if type in (FLOAT, DOUBLE):
            return self._float_register(type) or ("r" if type is FLOAT or self.word_bits == 64 else None)
        if isinstance(type, VectorType) and (lane := _LANE_BITS.get(type.element)):
            return self._vector_register(type.count * lane)
        return None

    def _float_register(self, type: Type) -> str | None:
        match self.architecture:
            case Architecture.X86_64:
                return self._given("+sse2", "x")
            case Architecture.AARCH64:
                return self._given("+fp-armv8", "w")
            case Architecture.ARM:
                return self._given("+vfp2sp", "t") if type is FLOAT else self._given("+fp64", "w")
            case Architecture.RISCV:
                return self._given("+f" if type is FLOAT else "+d", "f")

    def _vector_register(self, bits: int) -> str | None:
        if self.architecture is Architecture.X86_64:
            return self._given({128: "+sse2", 256: "+avx"}.get(bits), "x")
        return self._given("+neon", "w") if bits in (64, 128) else None

    def _given(self, feature: str | None, letter: str) -> str | None:
        return letter if feature in self.features else None


_machine = cache(RegisterModel)
_LANE_BITS: dict[Type, int] = {I8: 8, I16: 16, I32: 32, I64: 64, FLOAT: 32, DOUBLE: 64}
