"""The def-use tables, against the emulator on random instructions."""

from random import Random

import pytest
import unicorn
from unicorn import arm_const, riscv_const

from burnish.inject.emulated.rv32 import RV32
from burnish.inject.emulated.thumb import FLAG_BITS, THUMB

CODE, DATA = 0x100000, 0x40000
ARM_REGISTERS = [*range(arm_const.UC_ARM_REG_R0, arm_const.UC_ARM_REG_R12 + 1), arm_const.UC_ARM_REG_SP]
ARM_REGISTERS += [arm_const.UC_ARM_REG_LR]


class Core:
    """Runs one instruction on registers that are given by slot."""

    def __init__(self, is_arm):
        self.is_arm = is_arm
        if is_arm:
            self.uc = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB, arm_const.UC_CPU_ARM_CORTEX_M7)
            self.registers, self.flags, self.pc = dict(enumerate(ARM_REGISTERS)), FLAG_BITS, arm_const.UC_ARM_REG_PC
        else:
            self.uc = unicorn.Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)
            self.registers = {slot: riscv_const.UC_RISCV_REG_X0 + slot for slot in range(1, 32)}
            self.flags, self.pc = {}, riscv_const.UC_RISCV_REG_PC
        self.uc.mem_map(CODE, 0x10000, unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC)
        self.accesses = []
        self.uc.mmio_map(0, DATA, self.load, None, lambda _, *access: self.accesses.append(access), None)
        self.reset = self.uc.context_save()

    def load(self, _uc, address, size, _data):
        self.accesses.append((address, size))
        return address * 2654435761 % 256**size

    def run(self, address, before):
        uc, self.accesses = self.uc, []
        uc.context_restore(self.reset)
        uc.reg_write_batch([(number, before[slot]) for slot, number in self.registers.items()])
        if self.is_arm:
            uc.reg_write(arm_const.UC_ARM_REG_APSR, sum(before[slot] << bit for slot, bit in self.flags.items()))
        try:
            uc.emu_start(address | self.is_arm, -1, count=1)
        except unicorn.UcError as error:
            if error.errno != unicorn.UC_ERR_FETCH_UNMAPPED:
                return None
        after = dict(zip(self.registers, uc.reg_read_batch(list(self.registers.values())), strict=True))
        status = uc.reg_read(arm_const.UC_ARM_REG_APSR) if self.is_arm else 0
        after |= {slot: status >> bit & 1 for slot, bit in self.flags.items()}
        return after, (self.accesses, uc.reg_read(self.pc))


def random_instruction(random, is_arm):
    code = random.getrandbits(32)
    if is_arm and random.random() < 0.7:
        # Many encodings have a field of all ones or all zeros.
        return (code | 0xE800 | random.choice([0, 0xF000_0000, 0xF])) & ~random.choice([0, 0x8000_0000, 0x80F0_0000])
    return code if is_arm or random.random() < 0.5 else (code | 3) & ~random.choice([0, 0xBC00_0000, 0xFE00_0000])


@pytest.mark.parametrize("instruction_set", [THUMB, RV32], ids=["thumb", "rv32"])
def test_unread_registers_do_not_matter_and_written_ones_are_overwritten(instruction_set, count=2500, seed=0):
    random, core, checked = Random(seed), Core(instruction_set is THUMB), 0
    codes = [random_instruction(random, core.is_arm) for _ in range(count)]
    core.uc.mem_write(CODE, b"".join(code.to_bytes(8, "little") for code in codes))
    for address, code in zip(range(CODE, CODE + 8 * count, 8), codes, strict=True):
        effect = instruction_set.def_use(code)
        if not effect.is_known or instruction_set.inseparable(code):
            continue
        first, second = (
            {slot: 4 * random.randrange(0x400, 0x1000) for slot in core.registers}
            | {slot: random.getrandbits(1) for slot in core.flags}
            for _ in range(2)
        )
        second |= {slot: 1 - first[slot] for slot in core.flags}
        second |= {slot: value for slot, value in first.items() if effect.reads >> slot & 1}
        one, other = core.run(address, first), core.run(address, second)
        assert (one is None) == (other is None), hex(code)
        if one is None:
            continue
        checked += 1
        assert one[1] == other[1], hex(code)
        for slot in first:
            is_kept = (one[0][slot], other[0][slot]) == (first[slot], second[slot]) and not effect.writes >> slot & 1
            assert is_kept or one[0][slot] == other[0][slot], (hex(code), slot)
    assert checked > count // 4
