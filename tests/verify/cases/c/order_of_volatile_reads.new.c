volatile unsigned r;
unsigned f(void) { return r << 8 | r; }
