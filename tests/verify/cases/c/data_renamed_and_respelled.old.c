// verdict: proved
static int next(int x) { return x + 1; }
static const char old_name[] = "counter";

struct ops {
    int (*step)(int);
    const char *name, *unit;
};
const struct ops ops = {next, old_name, "items"};
int table[4] = {1, 2};
