"""Register liveness over the control flow graph of the golden run's blocks, for def-use pruning.

A register is dead at an instruction if no path of blocks that the golden run has executed reads it before it is
overwritten. An indirect branch or a return may lead to any block that one has led to. The run takes one of those
paths, so a flip in a dead register is masked.

The dynamic loader saves and restores all vector registers whenever it binds a symbol. That counts as a read only if the
program shows that it looks at the copies, which then lie in its unused stack. The loader is entered and left by
indirect branches, so what the bound function reads is live before it. Within it, no vector register is taken as dead.
"""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from iced_x86 import (
    Code,
    Decoder,
    FlowControl,
    Instruction,
    InstructionInfoFactory,
    Mnemonic,
    OpAccess,
    Register,
    RegisterExt,
    RflagsBits,
)

from burnish.inject.faults import FaultTarget, Flip
from burnish.inject.native.fault_space import GENERAL_REGISTERS, STATUS_FLAGS
from burnish.inject.native.instruction_counter import InstructionCounter
from burnish.inject.native.tracee import Tracee
from burnish.inject.native.translate import BLOCK_BYTES, FLAG_SETTERS

# A set of locations has a bit for each general register, each status flag, and each 16 bytes of a vector register.
_FIRST_FLAG, _FIRST_VECTOR, _LANES, _LANE_BYTES = 16, 22, 4, 16
_EVERYTHING = -1
_FLAGS = (RflagsBits.CF, RflagsBits.PF, RflagsBits.AF, RflagsBits.ZF, RflagsBits.SF, RflagsBits.OF)
_READS = (OpAccess.READ, OpAccess.COND_READ, OpAccess.READ_WRITE, OpAccess.READ_COND_WRITE)
#: These store registers that iced does not list.
_SAVES_STATE = {
    *(Mnemonic.FXSAVE, Mnemonic.FXSAVE64, Mnemonic.XSAVE, Mnemonic.XSAVE64),
    *(Mnemonic.XSAVEC, Mnemonic.XSAVEC64, Mnemonic.XSAVEOPT, Mnemonic.XSAVEOPT64),
}
_INDIRECT = (Code.JMP_RM64, Code.CALL_RM64, Code.RETNQ)
_CALLS_AND_RETURNS = (FlowControl.CALL, FlowControl.INDIRECT_CALL, FlowControl.RETURN)


def _general(*names: str) -> int:
    return sum(1 << GENERAL_REGISTERS.index(name) for name in names)


_SYSCALL_READS = _general("rax", "rdi", "rsi", "rdx", "r10", "r8", "r9")
_ARGUMENTS = _general("rax", "rdi", "rsi", "rdx", "rcx", "r8", "r9") | (1 << 8 * _LANES) - 1 << _FIRST_VECTOR


class _Effects(NamedTuple):
    #: What each instruction reads, and what it overwrites whole.
    steps: list[tuple[int, int]]
    #: None after an indirect branch.
    successors: list[int] | None
    leaves_function: bool


class RegisterLiveness:
    def __init__(self, counter: InstructionCounter, at_entry: Tracee, saves_are_reads: bool) -> None:
        """Make it before trials have added blocks. More blocks would only make more registers live."""
        self._saves_are_reads = saves_are_reads
        mappings = at_entry.mappings()
        self._loader = [range(each.start, each.end) for each in mappings if Path(each.path).name.startswith("ld-")]
        self._lengths = {address: len(block.addresses) for address, block in counter.translator.blocks.items()}
        self._indirect_targets = frozenset(counter.translator.indirect_targets)
        self._has_signals, self._tracee = counter.has_delivered_signal, at_entry
        self._info = InstructionInfoFactory()
        self._effects = cache(self._find_effects)
        self._is_live_after_indirect = cache(
            lambda location: self._reaches_read(self._indirect_targets, location, True)
        )

    def is_dead(self, flip: Flip, block: int, index: int) -> bool:
        """Before the instruction with that index in the block at that address."""
        location = _location(flip)
        if not location or self._has_signals or flip.location == "rsp":
            return False
        if flip.target is FaultTarget.VECTOR and self._is_in_loader(block):
            return False
        effects = self._effects(block)
        is_read = _first_use(effects.steps[index:], location)
        if is_read is None and effects.successors is None:
            is_read = self._is_live_after_indirect(location)
        elif is_read is None:
            is_read = self._reaches_read(effects.successors or (), location, False)
        return not is_read

    def crosses_call(self, flip: Flip, block: int, index: int, starts_function: bool) -> bool:
        """Whether an argument or a result has yet to be used after a call or return, or is untouched until the next."""
        location, effects = _location(flip) & _ARGUMENTS, self._effects(block)
        follows = starts_function or block in self._indirect_targets
        arrives = follows and _first_use(effects.steps[:index], location) is None
        departs = effects.leaves_function and _first_use(effects.steps[index:], location) is None
        return bool(location) and (arrives or departs)

    def _is_in_loader(self, address: int) -> bool:
        return any(address in span for span in self._loader)

    def _reaches_read(self, starts: Iterable[int], location: int, covers_indirect: bool) -> bool:
        seen = {start for start in starts if start in self._lengths}
        waiting = list(seen)
        while waiting:
            effects = self._effects(waiting.pop())
            is_read = _first_use(effects.steps, location)
            if is_read is None and effects.successors is None and not covers_indirect:
                is_read = self._is_live_after_indirect(location)
            if is_read:
                return True
            if is_read is None:
                fresh = {each for each in effects.successors or () if each in self._lengths} - seen
                seen |= fresh
                waiting += fresh
        return False

    def _find_effects(self, block: int) -> _Effects:
        length = self._lengths[block]
        decoder = Decoder(64, self._tracee.peek(block, BLOCK_BYTES), ip=block)
        instructions = [decoder.decode() for _ in range(length)]
        last = instructions[-1]
        successors = None if last.code in _INDIRECT else [last.near_branch_target] if last.near_branch_target else []
        if successors is not None and not (last.is_jmp_short_or_near or last.is_call_near):
            successors.append(last.next_ip)
        leaves_function = last.flow_control in _CALLS_AND_RETURNS and last.code != Code.SYSCALL
        return _Effects(list(map(self._def_use, instructions)), successors, leaves_function)

    def _def_use(self, instruction: Instruction) -> tuple[int, int]:
        """Code of a library that is loaded later cannot be seen yet, and decodes as invalid."""
        code, mnemonic = instruction.code, instruction.mnemonic
        is_plain = instruction.flow_control == FlowControl.NEXT or instruction.near_branch_target
        is_known = is_plain or code in _INDIRECT or code == Code.SYSCALL
        reads_all = mnemonic in _SAVES_STATE and (self._saves_are_reads or not self._is_in_loader(instruction.ip))
        if not is_known or reads_all:
            return _EVERYTHING, 0
        if mnemonic == Mnemonic.VZEROUPPER:
            return 0, 0
        reads = _flags(instruction.rflags_read) | (_SYSCALL_READS if code == Code.SYSCALL else 0)
        writes = _flags(instruction.rflags_written | instruction.rflags_cleared) if mnemonic in FLAG_SETTERS else 0
        for use in self._info.info(instruction).used_registers():
            if use.access in _READS:
                reads |= _parts(use.register)
            elif use.access == OpAccess.WRITE and RegisterExt.size(use.register) >= 8:
                writes |= _parts(use.register)
        return reads, writes


def _first_use(steps: Iterable[tuple[int, int]], location: int) -> bool | None:
    """Whether the first instruction that uses the location reads it; None if none does."""
    return next((bool(reads & location) for reads, writes in steps if (reads | writes) & location), None)


@cache
def _parts(register: Any) -> int:
    if RegisterExt.is_gpr(register):
        return 1 << RegisterExt.full_register(register) - Register.RAX
    if RegisterExt.is_vector_register(register):
        lanes = RegisterExt.size(register) // _LANE_BYTES
        return (1 << lanes) - 1 << _FIRST_VECTOR + _LANES * RegisterExt.number(register)
    return 0


@cache
def _flags(bits: int) -> int:
    return sum(1 << index for index, flag in enumerate(_FLAGS, _FIRST_FLAG) if bits & flag)


def _location(flip: Flip) -> int:
    """0 for the locations that are not followed."""
    match flip.target:
        case FaultTarget.GENERAL:
            return _general(flip.location)
        case FaultTarget.FLAGS:
            return 1 << _FIRST_FLAG + STATUS_FLAGS.index(flip.bit)
        case FaultTarget.VECTOR:
            return 1 << _FIRST_VECTOR + _LANES * int(flip.location[3:]) + flip.bit // (8 * _LANE_BYTES)
    return 0
