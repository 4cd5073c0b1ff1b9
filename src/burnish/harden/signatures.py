"""Control-flow signatures, in the manner of RACFED: a register says how far the function has come.

    store i32 %v, ptr %p            store i32 %v, ptr %p
    call void @f()                  %s1 = barrier(%s0 + 31)         from 12 to 43
                                    stop if %s1 ≠ 43
                                    call void @f()
                                    %s2 = barrier(%s1 - 36)         to 7

It moves on into each block, and after each effect. It is only ever added to, so once a jump has skipped or
repeated a step it stays wrong, and one check before each call, volatile access and return is enough. A jump that passes
only computation leaves the copies unequal instead. The register is the caller's again after a call, so a return to the
wrong place, or with the wrong stack pointer, fails the next check there.
"""

import zlib
from collections.abc import Iterator
from typing import NamedTuple

from burnish.harden.builder import RedundancyBuilder
from burnish.harden.checks import Checks
from burnish.harden.policy import Policy
from burnish.harden.unreplicable import is_tail_call, tail_call, tail_returns
from burnish.ir.cfg import CFG
from burnish.ir.model import Block, Instruction
from burnish.ir.types import I32
from burnish.ir.values import Value, const_int
from burnish.semantics.effects import BLOCK_WRITES
from burnish.semantics.operations import intrinsic_name

#: The numbers from 1 to this prime, less one, are immediates on every target. The powers of the root are all of them.
_MODULUS, _ROOT = 127, 53


class _State(NamedTuple):
    register: Value
    #: What it holds without a fault.
    number: int


class Signature:
    def __init__(self, out: RedundancyBuilder, checks: Checks, cfg: CFG, is_wanted: bool) -> None:
        self._out, self._checks, self._cfg = out, checks, cfg
        self._last = 1 + zlib.crc32(cfg.function.name.encode(errors="surrogateescape")) % (_MODULUS - 1)
        #: A check there would come between a tail call and its return.
        self._unchecked = {item.block for item in tail_returns(cfg)} if is_wanted else set(cfg.order)
        self._arrived: dict[Block, _State] = {}
        self._state: _State | None = None
        #: The phis that have been added, with their numbers.
        self.phis: dict[Instruction, Value] = {}

    def insert_phi(self, block: Block) -> None:
        if block not in self._unchecked and len(self._cfg.predecessors[block]) > 1:
            phi = self._arrival(block).register
            assert isinstance(phi, Instruction)
            self._out.insert(phi)

    def open(self, block: Block) -> None:
        """After the block's phis."""
        if block in self._unchecked:
            self._state = None
        elif block is self._cfg.function.entry:
            self._state = _State(self._out.barrier(const_int(I32, self._last)), self._last)
        else:
            self._state = self._arrived[block]
            if len(self._cfg.predecessors[block]) == 1:
                self.step()

    def step(self) -> None:
        if self._state:
            number = self._fresh_number()
            self._state = _State(self._out.barrier(self._moved(number)), number)

    def follow(self, instruction: Instruction) -> None:
        """After an instruction that has run once."""
        if (_is_observed(instruction) or _is_block_write(instruction)) and not is_tail_call(instruction):
            self.step()

    def precede(self, instruction: Instruction, policy: Policy) -> None:
        follows_tail_call = instruction.opcode == "ret" and tail_call(instruction.block)
        if self._state and _is_observed(instruction) and not follows_tail_call:
            self._checks.stop_if(policy, self._out.icmp("ne", self._state.register, self._state.number))

    def arrive(self, target: Block) -> Iterator[tuple[Instruction, Value]]:
        """The target's phi, if it has one, and what that takes from here."""
        if target in self._unchecked or not self._state:
            return
        if len(self._cfg.predecessors[target]) == 1:
            self._arrived[target] = self._state
            return
        phi, number = self._arrival(target)
        assert isinstance(phi, Instruction)
        yield phi, self._moved(number)

    def _arrival(self, block: Block) -> _State:
        if block not in self._arrived:
            number = self._fresh_number()
            phi = Instruction("phi", I32, [], "signature", targets=[])
            self._arrived[block], self.phis[phi] = _State(phi, number), const_int(I32, number)
        return self._arrived[block]

    def _moved(self, number: int) -> Value:
        assert self._state
        register, now = self._state
        return register if number == now else self._out.binary("add", register, number - now)

    def _fresh_number(self) -> int:
        self._last = self._last * _ROOT % _MODULUS
        return self._last


def _is_observed(instruction: Instruction) -> bool:
    """Whether other code may act on it before this function has another chance to check."""
    if instruction.site:
        return not intrinsic_name(instruction)
    return instruction.opcode in ("ret", "store", "atomicrmw", "cmpxchg")


def _is_block_write(instruction: Instruction) -> bool:
    return intrinsic_name(instruction) in BLOCK_WRITES
