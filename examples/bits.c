/* Integer code with cheaper equivalents. Try `burnish cc -O3 -Rburnish -c` on it, also with bits.rules. */

unsigned parity(unsigned long long x) {
    unsigned odd = 0;
    for (; x; x &= x - 1)
        odd ^= 1;
    return odd;
}

unsigned sum_by_halves(unsigned x, unsigned y) { return (x ^ y) + 2 * (x & y); }
