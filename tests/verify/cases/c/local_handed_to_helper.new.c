struct total { unsigned sum, count; };
static void add(struct total *total, unsigned x) { total->sum += x; total->count++; }
unsigned f(const unsigned *a) {
    struct total total = {0, 0};
    for (; *a; a++) add(&total, *a);
    return total.sum ^ total.count;
}
