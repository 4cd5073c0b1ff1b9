int checked(int);
void use(int, int);
static const int table[4] = {1, 2, 3, 4};

void f(int i) {
    use(checked(i), table[i]);
}
