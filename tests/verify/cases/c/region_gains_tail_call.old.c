// verdict: unknown
// reason: tail marker
int note(int);
int *shared;
int f(int n) {
    int local = n;
    shared = &local;
    if (note(1))
        note(note(2) ^ note(3) ^ note(4));
    return note(n);
}
