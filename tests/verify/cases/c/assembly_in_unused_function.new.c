int f(void) { return 0; }
void g(void) { __asm__(".pushsection .init_array\n.quad abort\n.popsection"); }
