static int successor(int x) { return 1 + x; }
static const char name[] = "counter";
const char *const added = "first";
struct ops {
    int (*step)(int);
    const char *name, *unit;
};
const struct ops ops = {successor, name, "items"};
_Alignas(64) struct {
    int used[2], spare[2];
} table = {{1, 2}};
