"""Def-use of the instructions of RV32IMAFDC. Floating-point registers are not followed."""

from burnish.inject.emulated.dataflow import DefUse, EncodingTable, MachineLanguage

NAMES = (
    *("zero", "ra", "sp", "gp", "tp", "t0", "t1", "t2", "s0", "s1"),
    *(f"a{number}" for number in range(8)),
    *(f"s{number}" for number in range(2, 12)),
    *(f"t{number}" for number in range(3, 7)),
)

_ENCODINGS = """
....... ..... ..... ... ddddd 0.10111  # lui, auipc
....... ..... ..... ... ddddd 1101111  # jal
....... ..... nnnnn 000 ddddd 1100111  # jalr
....... mmmmm nnnnn ... ..... 1100011  # branches
....... ..... nnnnn ... ddddd 00.0011  # loads; arithmetic with a constant
....... mmmmm nnnnn ... ..... 0100011  # stores
....... mmmmm nnnnn ... ddddd 0110011  # arithmetic
....... mmmmm nnnnn 010 ddddd 0101111  # atomics
....... ..... ..... 00. ..... 0001111  # fences
....... ..... nnnnn ... ..... 0.00111  # floating-point loads and stores
....... ..... ..... ... ..... 100..11  # fused multiply-add
....... ..... nnnnn ... ..... 1010011  # floating-point arithmetic and conversions
0001000 00101 00000 000 00000 1110011  # wfi
0011000 00010 00000 000 00000 1110011  # mret
....... ..... ..... .00 ..... 1110011  <*
....... ..... nnnnn 0.. ddddd 1110011  # control registers
....... ..... ..... 1.. ddddd 1110011

000 ........ DDD 00       <sp      # c.addi4spn
010 ... NNN .. DDD 00              # c.lw
110 ... NNN .. MMM 00              # c.sw
..1 ... NNN .. ... 00              # floating-point loads and stores
000 . xxxxx ..... 01               # c.addi
001 ........... 01        >ra      # c.jal
011 . 00010 ..... 01      <sp >sp  # c.addi16sp
01. . ddddd ..... 01               # c.li, c.lui
100 0 11 XXX .. MMM 01             # c.sub, c.xor, c.or, c.and
100 . 11 ... ..... 01     <*
100 . .. XXX ..... 01              # c.srli, c.srai, c.andi
101 ........... 01                 # c.j
11. ... NNN ..... 01               # c.beqz, c.bnez
000 . xxxxx ..... 10               # c.slli
010 . ddddd ..... 10      <sp      # c.lwsp
100 0 nnnnn 00000 10               # c.jr
100 0 ddddd mmmmm 10               # c.mv
100 1 00000 00000 10      <*       # c.ebreak
100 1 nnnnn 00000 10      >ra      # c.jalr
100 1 xxxxx mmmmm 10               # c.add
110 ...... mmmmm 10       <sp      # c.swsp
..1 ........... 10        <sp      # floating-point loads and stores
"""

_TABLE = EncodingTable(_ENCODINGS, {name: slot for slot, name in enumerate(NAMES)})


def _def_use(code: int) -> DefUse:
    return _TABLE.look_up(code & 0xFFFF_FFFF, 32) if code & 3 == 3 else _TABLE.look_up(code & 0xFFFF, 16)


RV32 = MachineLanguage(_def_use, NAMES.index("sp"), range(NAMES.index("a0"), NAMES.index("a7") + 1))
