inline int getsid(int x) { return x; }
int f(int x) { return getsid(x); }
