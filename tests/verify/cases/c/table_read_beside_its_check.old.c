// verdict: unknown
// reason: order of `checked(i)` and `table[i]`
int checked(int);
void use(int, int);
static const int table[4] = {1, 2, 3, 4};

void f(int i) {
    int index = checked(i);
    use(index, table[i]);
}
