static void set(int *p) { *p = 1; }
static int get(int *p) { return *p; }

int f(void) {
    float x;
    set((void *)&x);
    return get((void *)&x);
}
