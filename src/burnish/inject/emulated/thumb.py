"""Def-use of Thumb instructions, from the encodings of Armv7-M. Floating-point registers are not followed.

Inside an IT block, 16-bit instructions set no flags although their rows say so. That is harmless: `it` reads all the
flags, and no fault lands inside the block.
"""

from burnish.inject.emulated.dataflow import DefUse, EncodingTable, MachineLanguage

_SLOTS = {"sp": 13, "lr": 14, "N": 16, "Z": 17, "C": 18, "V": 19}
#: For each flag's slot, its bit in xPSR.
FLAG_BITS = {_SLOTS[flag]: bit for flag, bit in zip("NZCV", (31, 30, 29, 28), strict=True)}
#: The flags that each pair of conditions tests.
_CONDITIONS = {"000": "<Z", "001": "<C", "010": "<N", "011": "<V", "100": "<C <Z", "101": "<N <V", "110": "<N <V <Z"}
_BRANCHES = "\n".join(
    f"1101 {code}. ........ {flags}\n11110 . {code}. ...... 10.0 ............ {flags}"
    for code, flags in _CONDITIONS.items()
)

_NARROW = """
00000 00000 mmm ddd      >N >Z           # movs
000110 . mmm nnn ddd     >N >Z >C >V     # adds, subs
000111 . ... nnn ddd     >N >Z >C >V
000 .. ..... mmm ddd     >N >Z >C        # shifts by a constant
00100 ddd ........       >N >Z           # movs
00101 nnn ........       >N >Z >C >V     # cmp
0011 . xxx ........      >N >Z >C >V     # adds, subs
010000 0101 mmm xxx      <C >N >Z >C >V  # adcs
010000 0110 mmm xxx      <C >N >Z >C >V  # sbcs
010000 1000 mmm nnn      >N >Z           # tst
010000 1001 mmm ddd      >N >Z >C >V     # negs
010000 101. mmm nnn      >N >Z >C >V     # cmp, cmn
010000 1111 mmm ddd      >N >Z           # mvns
010000 .... mmm xxx      >N >Z           # logic, muls, shifts by a register
01000100 x mmmm xxx                      # add
01000101 n mmmm nnn      >N >Z >C >V     # cmp
01000110 d mmmm ddd                      # mov
010001110 mmmm 000                       # bx
010001111 mmmm 000       >lr             # blx
01001 ddd ........                       # ldr from a literal
0101 011 mmm nnn ddd                     # ldrsb
0101 0.. mmm nnn aaa                     # stores by a register
0101 1.. mmm nnn ddd                     # loads by a register
011.0 ..... nnn aaa                      # str, strb
011.1 ..... nnn ddd                      # ldr, ldrb
10000 ..... nnn aaa                      # strh
10001 ..... nnn ddd                      # ldrh
10010 aaa ........       <sp             # str
10011 ddd ........       <sp             # ldr
10100 ddd ........                       # adr
10101 ddd ........       <sp             # add
10110000 ........        <sp >sp         # add, sub
1011 .0.1 ..... nnn                      # cbz, cbnz
1011 .010 .. mmm ddd                     # extensions, byte reversals
1011 0100 llllllll       <sp >sp         # push
1011 0101 llllllll       <sp >sp <lr
1011 110. wwwwwwww       <sp >sp         # pop
1011 0110 011. 00..                      # cpsie, cpsid
1011 1111 .... 0000                      # nop, wfi and other hints
1011 1111 .... ....      <N <Z <C <V     # it
11000 nnn llllllll                       # stm
11001 nnn wwwwwwww                       # ldm
11100 ...........                        # b
"""

_WIDE = """
1110100 010.0 nnnn llllllllllllllll                          # stm
1110100 100.0 nnnn llllllllllllllll
1110100 010.1 nnnn wwwwwwwwwwwwwwww                          # ldm
1110100 100.1 nnnn wwwwwwwwwwwwwwww
1110100 01101 nnnn 1111 0000 000. mmmm                       # tbb, tbh
1110100 0.10. .... ................  <*                      # exclusive accesses
1110100 ..1.0 nnnn aaaa mmmm ........                        # strd
1110100 ..1.1 nnnn dddd eeee ........                        # ldrd

1110101 ..... .... .000 .... 0011 ....  <*                   # rrx
1110101 1111. .... .... .... .... ....  <*                   # unallocated
1110101 001.0 1111 0... dddd .... mmmm                       # mov, mvn, shifts
1110101 0...1 nnnn 0... dddd .... mmmm  >N >Z                # logic
1110101 101.0 nnnn 0... dddd .... mmmm  <C                   # adc, sbc
1110101 101.1 nnnn 0... dddd .... mmmm  <C >N >Z >C >V
1110101 1...1 nnnn 0... dddd .... mmmm  >N >Z >C >V          # arithmetic
1110101 ....0 nnnn 0... dddd .... mmmm

11110.0 0...1 nnnn 0... dddd ........  >N >Z                 # the same with a constant
11110.0 101.0 nnnn 0... dddd ........  <C
11110.0 101.1 nnnn 0... dddd ........  <C >N >Z >C >V
11110.0 1...1 nnnn 0... dddd ........  >N >Z >C >V
11110.0 ....0 nnnn 0... dddd ........
11110.1 00100 .... 0... dddd ........                        # movw
11110.1 01100 .... 0... xxxx ........                        # movt
11110.1 10110 nnnn 0... xxxx ........                        # bfi, bfc
11110.1 ....0 nnnn 0... dddd ........                        # addw, subw, saturation, bit fields

11110 ........... 10.1 ............                          # b
11110 ........... 11.1 ............  >lr                     # bl
11110 0111011 1111 10.0 1111 01.. ....                       # dsb, dmb, isb

1111100 00..0 nnnn aaaa 000000 .. mmmm                       # stores
1111100 0...0 nnnn aaaa ............
1111100 ....1 1111 dddd ............                         # loads
1111100 .0..1 nnnn dddd 000000 .. mmmm
1111100 ....1 nnnn dddd ............

11111010 0..1 nnnn 1111 dddd 0000 mmmm  >N >Z                # shifts by a register
11111010 .... nnnn 1111 dddd .... mmmm                       # the same, extensions, clz, rev
11111011 0... nnnn aaaa dddd .... mmmm                       # mul, mla, mls
11111011 10.1 nnnn 1111 dddd 1111 mmmm                       # sdiv, udiv
11111011 10.0 nnnn dddd eeee 0000 mmmm                       # smull, umull
11111011 11.. nnnn aaaa xxxx .... mmmm                       # smlal, umlal

1110110 0010. nnnn aaaa 101. ........                        # vmov of two registers
1110110 ..... nnnn .... 101. ........                        # vldr, vstr, vpush, vpop
11101110 ........  .... 101. ...0 ....                       # floating-point arithmetic
11101110 ........  aaaa 101. ...1 ....                       # vmov, vmrs, vmsr
"""

_TABLE = EncodingTable(_BRANCHES + _NARROW + _WIDE, _SLOTS)


def _is_wide(code: int) -> bool:
    return code & 0xF800 >= 0xE800


def _def_use(code: int) -> DefUse:
    first, second = code & 0xFFFF, code >> 16 & 0xFFFF
    return _TABLE.look_up(first << 16 | second, 32) if _is_wide(first) else _TABLE.look_up(first, 16)


def _it_block(code: int) -> list[int]:
    mask, offsets, offset = code & 0xF if code & 0xFF00 == 0xBF00 else 0, [], 2
    while mask:
        offsets.append(offset)
        offset += 4 if _is_wide(code >> 8 * offset) else 2
        mask = mask << 1 & 0xF
    return offsets


THUMB = MachineLanguage(_def_use, _SLOTS["sp"], range(4), _it_block)
