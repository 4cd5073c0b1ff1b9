// verdict: proved
int note(int);
unsigned f(int __attribute__((address_space(256))) *segment, unsigned x) {
    if (note(*segment))
        note(note(1) ^ note(2));
    if (note(3))
        x = x * 2;
    return x;
}
