// verdict: refuted
int *p = (int[]){1, 2};
