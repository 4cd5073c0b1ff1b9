static int h(int *p) { return *p; }
int f(int *p) { return ((int (*)(char *))h)((char *)p); }
