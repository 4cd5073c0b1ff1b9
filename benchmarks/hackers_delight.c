/* The 25 problems from Hacker's Delight that program synthesis is measured on. Each `pNN` is a naive statement of
 * the problem, mostly a bit at a time; each `known_pNN` is the usual short solution, whose cost is the one to reach. */
#include <stdint.h>

typedef uint32_t word;

#define UPWARD(i) _Pragma("unroll") for (int i = 0; i < 32; i++)
#define DOWNWARD(i) _Pragma("unroll") for (int i = 31; i >= 0; i--)
#define BIT(i) ((word)1 << (i))
#define HELPER static inline __attribute__((always_inline))

/* `fallback` if no bit of x is set; otherwise `choice`, in which i is the place of the lowest one. */
#define AT_LOWEST(x, choice, fallback) ({ word r = (fallback); DOWNWARD(i) r = (x) & BIT(i) ? (choice) : r; r; })

HELPER word lowest_one(word x) { return AT_LOWEST(x, BIT(i), 0); }
HELPER word lowest_zero(word x) { return lowest_one(~x); }
HELPER word below_lowest_one(word x) { return AT_LOWEST(x, BIT(i) - 1, ~0u); }
HELPER word ones(word x) { word n = 0; UPWARD(i) n += x >> i & 1; return n; }
HELPER word leading_zeros(word x) { word n = 32; UPWARD(i) n = x & BIT(i) ? 31 - i : n; return n; }

/* Turn off the rightmost 1. */
word p01(word x) { return x & ~lowest_one(x); }
word known_p01(word x) { return x & (x - 1); }

/* Turn off the trailing 1s, which leaves 0 just for 2^n - 1. */
word p02(word x) { return x & ~below_lowest_one(~x); }
word known_p02(word x) { return x & (x + 1); }

/* Isolate the rightmost 1. */
word p03(word x) { return lowest_one(x); }
word known_p03(word x) { return x & -x; }

/* A mask of the rightmost 1 and the trailing 0s. */
word p04(word x) { return AT_LOWEST(x, BIT(i) | (BIT(i) - 1), ~0u); }
word known_p04(word x) { return x ^ (x - 1); }

/* Propagate the rightmost 1 to the right. */
word p05(word x) { return x | below_lowest_one(x); }
word known_p05(word x) { return x | (x - 1); }

/* Turn on the rightmost 0. */
word p06(word x) { return x | lowest_zero(x); }
word known_p06(word x) { return x | (x + 1); }

/* Isolate the rightmost 0. */
word p07(word x) { return lowest_zero(x); }
word known_p07(word x) { return ~x & (x + 1); }

/* A mask of the trailing 0s. */
word p08(word x) { return below_lowest_one(x); }
word known_p08(word x) { return ~x & (x - 1); }

/* The absolute value. */
word p09(word x) { word sign = x >> 31; return x * (1 - sign) + (~x + 1) * sign; }
word known_p09(word x) { word sign = (int32_t)x >> 31; return (x ^ sign) - sign; }

/* Whether x has as many leading 0s as y, fewer, or no more. */
word p10(word x, word y) { return leading_zeros(x) == leading_zeros(y); }
word known_p10(word x, word y) { return (x ^ y) <= (x & y); }
word p11(word x, word y) { return leading_zeros(x) < leading_zeros(y); }
word known_p11(word x, word y) { return (x & ~y) > y; }
word p12(word x, word y) { return leading_zeros(x) <= leading_zeros(y); }
word known_p12(word x, word y) { return (y & ~x) <= x; }

/* The sign: -1, 0 or 1. */
word p13(word x) { word any = 0; UPWARD(i) any |= x >> i & 1; return any - 2 * (x >> 31); }
word known_p13(word x) { return (word)((int32_t)x >> 31) | -x >> 31; }

/* The average without overflow, rounded down and up. */
word p14(word x, word y) { return x / 2 + y / 2 + (x % 2 + y % 2) / 2; }
word known_p14(word x, word y) { return (x & y) + ((x ^ y) >> 1); }
word p15(word x, word y) { return x / 2 + y / 2 + (x % 2 + y % 2 + 1) / 2; }
word known_p15(word x, word y) { return (x | y) - ((x ^ y) >> 1); }

/* The greater of two: the highest bit in which they differ decides. */
word p16(word x, word y) { word r = x; UPWARD(i) r = (x ^ y) & BIT(i) ? (x & BIT(i) ? x : y) : r; return r; }
word known_p16(word x, word y) { return ((x ^ y) & -(word)(x >= y)) ^ y; }

/* Turn off the rightmost run of 1s. */
word p17(word x) { word filled = x | below_lowest_one(x); return x & ~below_lowest_one(~filled); }
word known_p17(word x) { return ((x | (x - 1)) + 1) & x; }

/* Whether x is a power of two. */
word p18(word x) { return ones(x) == 1; }
word known_p18(word x) { return !(x & (x - 1)) & (x != 0); }

/* Exchange the field under the mask m with the one k places to its left. */
word p19(word x, word m, word k) {
    __builtin_assume((m & m << k) == 0);
    word low = x & m, high = x >> k & m, rest = x & ~m & ~(m << k);
    return rest | low << k | high;
}
word known_p19(word x, word m, word k) { word t = (x ^ x >> k) & m; return x ^ t ^ t << k; }

/* The next higher number with as many 1s: carry out of the rightmost run, and move the rest of it to the bottom. */
word p20(word x) {
    __builtin_assume(x != 0);
    word carried = x + lowest_one(x), run = (x ^ carried) >> 2;
    return carried | AT_LOWEST(x, run >> i, 0);
}
word known_p20(word x) { word low = x & -x, carried = x + low; return carried | ((x ^ carried) >> 2) / low; }

/* Cycle through three values. */
word p21(word x, word a, word b, word c) {
    word place = x == a ? 0 : x == b ? 1 : 2, next = (place + 1) % 3;
    return (next == 0) * a + (next == 1) * b + (next == 2) * c;
}
word known_p21(word x, word a, word b, word c) { return (-(word)(x == c) & (a ^ c)) ^ (-(word)(x == a) & (b ^ c)) ^ c; }

/* The parity. */
word p22(word x) { word odd = 0; UPWARD(i) odd ^= x >> i & 1; return odd; }
word known_p22(word x) { x ^= x >> 1; x ^= x >> 2; return (x & 0x11111111) * 0x11111111 >> 28 & 1; }

/* The number of 1s. */
word p23(word x) { return ones(x); }
word known_p23(word x) { return __builtin_popcount(x); }

/* Round up to a power of two. */
word p24(word x) { word r = 0; DOWNWARD(i) r = x - 1 < BIT(i) ? BIT(i) : r; return r; }
word known_p24(word x) { x--; x |= x >> 1; x |= x >> 2; x |= x >> 4; x |= x >> 8; x |= x >> 16; return x + 1; }

/* The high half of a product, by long multiplication of half words. */
word p25(word x, word y) {
    word low = (x & 0xffff) * (y & 0xffff), across = (x >> 16) * (y & 0xffff), down = (x & 0xffff) * (y >> 16);
    word carry = ((low >> 16) + (across & 0xffff) + (down & 0xffff)) >> 16;
    return (x >> 16) * (y >> 16) + (across >> 16) + (down >> 16) + carry;
}
word known_p25(word x, word y) { return (uint64_t)x * y >> 32; }
