int *p = (int[]){1, 3};
