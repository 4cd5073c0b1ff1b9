// verdict: unknown
// reason: has gained
void k(int a[], int *);
int f(int *p) {
    k(p, 0);
    return p == 0;
}
