// verdict: unknown
// reason: the type of level was `int`
int level = -1;
