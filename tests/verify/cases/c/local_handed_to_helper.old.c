// verdict: proved
unsigned f(const unsigned *a) {
    unsigned sum = 0, count = 0;
    for (; *a; a++) { sum += *a; count++; }
    return sum ^ count;
}
