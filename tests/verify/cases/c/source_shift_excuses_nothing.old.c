// verdict: unknown
// reason: compilers tolerate
int f(unsigned char *p) { return p[0] << 24; }
