void g(void);
__attribute__((constructor(102))) static void s(void) { g(); }
