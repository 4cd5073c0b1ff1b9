// verdict: unknown
// reason: different objects
int f(char *a, char *b) { return a == b; }
