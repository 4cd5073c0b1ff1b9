int g;
int bump(void);
int f(void) { return g + bump(); }
