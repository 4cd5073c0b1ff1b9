static int a;
int *p = &a, *q = &a;
