static int successor(int x) { return 1 + x; }
static const char name[] = "counter";
const char *const added = "first";
struct ops {
    int (*step)(int);
    const char *name, *unit;
};
const struct ops ops = {successor, name, "items"};
_Alignas(64) int table[4] = {[1] = 2, [0] = 1};
