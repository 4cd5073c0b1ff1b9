"""Dynamic binary translation: copies x86-64 basic blocks into a cache, each behind a few instructions that count it.

The copy computes exactly what the original does: it leaves the stack alone, pushes the original return addresses, and
preserves every register and live flag. So at the start of any block the program can carry on in its own code.
An `int3` in the cache asks `instruction_counter` for help, and `Translator.traps` says with what.
"""

import mmap
import struct
from bisect import bisect_right
from dataclasses import dataclass, field
from enum import Enum, auto

from iced_x86 import (
    Code,
    Decoder,
    Encoder,
    FlowControl,
    Instruction,
    InstructionInfoFactory,
    MemoryOperand,
    Mnemonic,
    OpKind,
    Register,
    RegisterExt,
    RflagsBits,
)

from burnish.inject.binary import PAGE
from burnish.inject.native.syscall_numbers import Syscall
from burnish.inject.native.system import Forbidden
from burnish.inject.native.tracee import INT3

# All of it lies below 2 GB, where an instruction can name an address without using a register.
TABLE = 0x7000_0000
TABLE_ENTRIES = 1 << 16
CODE = TABLE + 8 * TABLE_ENTRIES
CACHE_SIZE = 1 << 27
VARIABLES = TABLE - PAGE
#: Two counters that run down: one for the instructions that may be hit by a fault, one for the rest.
INSIDE, OUTSIDE, TARGET, SAVED_RCX, SAVED_SCRATCH = range(VARIABLES, VARIABLES + 40, 8)

LONGEST_BLOCK = 64
BLOCK_BYTES = 15 * LONGEST_BLOCK
RAX, RCX = 0, 1
SCRATCH_REGISTERS = (Register.RAX, Register.RCX, Register.RDX, Register.RBX, Register.RSI, Register.RDI)
#: These set all six status flags, whatever their operands.
FLAG_SETTERS = {Mnemonic.CMP, Mnemonic.TEST, Mnemonic.ADD, Mnemonic.SUB, Mnemonic.AND, Mnemonic.OR, Mnemonic.XOR}
SHORT_ONLY_BRANCHES = {Mnemonic.JRCXZ, Mnemonic.JECXZ, Mnemonic.LOOP, Mnemonic.LOOPE, Mnemonic.LOOPNE}
EXIT_SIZE = 5


class Need(Enum):
    COUNTER = auto()  # the counter ran out before the block at `address`
    LINK = auto()  # a direct branch to `address`, which is not yet tied to its copy
    LOOKUP = auto()  # an indirect branch to the address in TARGET, which is not yet in the table
    STEP = auto()  # the instruction at `address` must run in place


@dataclass(frozen=True)
class Trap:
    need: Need
    address: int = 0


@dataclass
class CachedBlock:
    entry: int
    counter: int
    #: The original address of each instruction.
    addresses: list[int]
    #: Where each instruction's copy starts, with the original address that stands for it.
    copies: dict[int, int] = field(default_factory=dict)


@dataclass
class VectorUse:
    """The size of the vector register file, as far as instructions reveal it."""

    registers: int = 16
    bits: int = 128

    def note(self, instruction: Instruction) -> None:
        for operand in range(instruction.op_count):
            register = instruction.op_register(operand)
            if RegisterExt.is_vector_register(register):
                self.bits = max(self.bits, 8 * RegisterExt.size(register))
                self.registers = max(self.registers, 32 if RegisterExt.number(register) >= 16 else 16)


def _absolute(opcode: int, register: int, address: int) -> bytes:
    return struct.pack("<BBBBI", 0x48, opcode, register << 3 | 4, 0x25, address)


def _load(register: int, address: int) -> bytes:
    return _absolute(0x8B, register, address)


def _store(address: int, register: int) -> bytes:
    return _absolute(0x89, register, address)


def _constant(register: int, value: int) -> bytes:
    return struct.pack("<BBQ", 0x48, 0xB8 + register, value % 2**64)


def _jump(source: int, target: int) -> bytes:
    return struct.pack("<Bi", 0xE9, target - source - EXIT_SIZE)


def _push(value: int) -> bytes:
    """push [rip + 2]; jmp over the value"""
    return b"\xff\x35\x02\x00\x00\x00\xeb\x08" + struct.pack("<Q", value)


def _encode(instruction: Instruction) -> bytes:
    encoder = Encoder(64)
    encoder.encode(instruction, 0)
    return encoder.take_buffer()


def _flags_are_dead(instructions: list[Instruction]) -> bool:
    for instruction in instructions:
        if instruction.rflags_read & ~RflagsBits.DF:
            return False
        if instruction.mnemonic in FLAG_SETTERS:
            return True
    return False


def _relocated(instruction: Instruction) -> bytes:
    """An instruction with a rip-relative operand, rewritten to go through a register that it does not use."""
    used = InstructionInfoFactory().info(instruction).used_registers()
    taken = {RegisterExt.full_register(use.register) for use in used}
    scratch = next(register for register in SCRATCH_REGISTERS if register not in taken)
    number = RegisterExt.number(scratch)
    moved = instruction.copy()
    moved.memory_base, moved.memory_displacement, moved.memory_displ_size = scratch, 0, 0
    setup = _store(SAVED_SCRATCH, number) + _constant(number, instruction.ip_rel_memory_address)
    return setup + _encode(moved) + _load(number, SAVED_SCRATCH)


def _target_to_rcx(branch: Instruction) -> bytes:
    if branch.op0_kind == OpKind.REGISTER:
        return _encode(Instruction.create_reg_reg(Code.MOV_R64_RM64, Register.RCX, branch.op0_register))
    if branch.is_ip_rel_memory_operand:
        return _constant(RCX, branch.ip_rel_memory_address) + b"\x48\x8b\x09"  # mov rcx, [rcx]
    operand = MemoryOperand.ctor_u64(
        branch.memory_base,
        branch.memory_index,
        branch.memory_index_scale,
        branch.memory_displacement,
        branch.memory_displ_size,
        seg=branch.segment_prefix,
    )
    return _encode(Instruction.create_reg_mem(Code.MOV_R64_RM64, Register.RCX, operand))


def _returns_from_handler(instructions: list[Instruction]) -> bool:
    """Whether the block is a C library's signal trampoline, whose system call does not return."""
    first = instructions[0]
    loads_constant = first.code in (Code.MOV_RM64_IMM32, Code.MOV_R32_IMM32)
    return len(instructions) == 2 and loads_constant and first.immediate(1) == Syscall.RT_SIGRETURN


class Translator:
    """Fills `cache`, which every counted process maps at `TABLE`."""

    def __init__(self, cache: mmap.mmap) -> None:
        self.blocks: dict[int, CachedBlock] = {}
        #: By the address that follows the `int3`.
        self.traps: dict[int, Trap] = {}
        self.indirect_targets: set[int] = set()
        self.vector_use = VectorUse()
        self._in_order: list[CachedBlock] = []
        self._cache = cache
        cache.seek(CODE - TABLE)
        self._emit(_load(RCX, SAVED_RCX))
        self._trap(Trap(Need.LOOKUP))
        cache[: CODE - TABLE] = struct.pack("<Q", CODE) * TABLE_ENTRIES

    def translate(self, address: int, code: bytes, counter: int, own: bool) -> CachedBlock:
        """Copy the block at the start of `code`. `own` says that it belongs to the program rather than a library."""
        if self._here + 8 * BLOCK_BYTES > TABLE + CACHE_SIZE:
            raise Forbidden("runs more code than Burnish can count")
        instructions = []
        for instruction in Decoder(64, code, ip=address):
            instructions.append(instruction)
            if own:
                self.vector_use.note(instruction)
            if instruction.flow_control != FlowControl.NEXT or len(instructions) == LONGEST_BLOCK:
                break
        block = self.blocks[address] = CachedBlock(self._here, counter, [each.ip for each in instructions])
        self._in_order.append(block)
        self._count(block, _flags_are_dead(instructions))
        for instruction in instructions:
            block.copies[self._here] = instruction.ip
            original = code[instruction.ip - address : instruction.next_ip - address]
            if instruction.flow_control == FlowControl.NEXT:
                self._emit(_relocated(instruction) if instruction.is_ip_rel_memory_operand else original)
            elif instruction.code == Code.SYSCALL and not _returns_from_handler(instructions):
                self._emit(original)
                block.copies[self._here] = instruction.next_ip
                self._emit(_constant(RCX, instruction.next_ip))
            else:
                self._branch(instruction, original)
                return block
        self._exit(instructions[-1].next_ip)
        return block

    def link(self, trap_address: int, block: CachedBlock) -> None:
        """Replace a `LINK` trap by a jump."""
        source = trap_address - len(INT3)
        self._cache[source - TABLE : source - TABLE + EXIT_SIZE] = _jump(source, block.entry)

    def publish(self, block: CachedBlock) -> None:
        """Let indirect branches find a block. Blocks that share a table entry form a chain of comparisons."""
        self.indirect_targets.add(block.addresses[0])
        slot = 8 * (block.addresses[0] % TABLE_ENTRIES)
        (next_in_chain,) = struct.unpack_from("<Q", self._cache, slot)
        struct.pack_into("<Q", self._cache, slot, self._here)
        self._emit(_store(SAVED_SCRATCH, RAX) + _load(RCX, TARGET) + _constant(RAX, -block.addresses[0]))
        self._emit(b"\x48\x8d\x0c\x01" + _load(RAX, SAVED_SCRATCH) + b"\xe3\x05")  # lea rcx, [rcx + rax]; jrcxz +5
        self._emit(_jump(self._here, next_in_chain) + _load(RCX, SAVED_RCX))
        self._emit(_jump(self._here, block.entry))

    def original_address(self, address: int) -> int:
        """The program's own address for one at which a signal has stopped it."""
        index = bisect_right(self._in_order, address, key=lambda block: block.entry)
        if not index or address >= self._here:
            return address
        block = self._in_order[index - 1]
        started = [original for copy, original in block.copies.items() if copy <= address]
        return started[-1] if started else block.addresses[0]

    @property
    def _here(self) -> int:
        return TABLE + self._cache.tell()

    def _emit(self, code: bytes) -> None:
        self._cache.write(code)

    def _trap(self, trap: Trap) -> None:
        self._emit(INT3)
        self.traps[self._here] = trap

    def _count(self, block: CachedBlock, flags_are_dead: bool) -> None:
        """Take the block's length from its counter, and trap if that goes below zero."""
        length, trap = len(block.addresses), Trap(Need.COUNTER, block.addresses[0])
        if flags_are_dead:
            self._emit(_absolute(0x83, 5, block.counter) + bytes([length]) + b"\x79\x01")  # sub [counter]; jns +1
            self._trap(trap)
            return
        self._emit(_store(SAVED_RCX, RCX) + _load(RCX, block.counter))
        self._emit(b"\x48\x8d\x49" + struct.pack("b", -length) + _store(block.counter, RCX))  # lea rcx, [rcx - length]
        self._emit(b"\x48\x0f\xc9\x0f\xb6\xc9\xe3\x09" + _load(RCX, SAVED_RCX))  # bswap rcx; movzx ecx, cl; jrcxz +9
        self._trap(trap)
        self._emit(_load(RCX, SAVED_RCX))

    def _exit(self, address: int) -> None:
        if address in self.blocks:
            self._emit(_jump(self._here, self.blocks[address].entry))
        else:
            self._trap(Trap(Need.LINK, address))
            self._emit(bytes(EXIT_SIZE - len(INT3)))

    def _exit_to_rcx(self) -> None:
        self._emit(_store(TARGET, RCX) + b"\x0f\xb7\xc9\xff\x24\xcd" + struct.pack("<I", TABLE))  # jmp [TABLE + 8 * cx]

    def _branch(self, branch: Instruction, original: bytes) -> None:
        if branch.is_jcc_short_or_near or branch.mnemonic in SHORT_ONLY_BRANCHES:
            # Condition codes count from 1 in the order of their opcodes.
            opcode = bytes([0x6F + branch.condition_code]) if branch.is_jcc_short_or_near else original[:-1]
            self._emit(opcode + bytes([EXIT_SIZE]))
            self._exit(branch.next_ip)
            self._exit(branch.near_branch_target)
        elif branch.is_jmp_short_or_near or branch.is_call_near:
            self._emit(_push(branch.next_ip) if branch.is_call_near else b"")
            self._exit(branch.near_branch_target)
        elif branch.code in (Code.JMP_RM64, Code.CALL_RM64):
            self._emit(_store(SAVED_RCX, RCX) + _target_to_rcx(branch))
            self._emit(_push(branch.next_ip) if branch.code == Code.CALL_RM64 else b"")
            self._exit_to_rcx()
        elif branch.code == Code.RETNQ:
            self._emit(_store(SAVED_RCX, RCX) + b"\x59")  # pop rcx
            self._exit_to_rcx()
        else:
            self._trap(Trap(Need.STEP, branch.ip))
