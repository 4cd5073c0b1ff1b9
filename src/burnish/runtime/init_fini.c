/* Newlib calls these, and GCC's crti.o defines them. Clang puts nothing in .init or .fini, so they are empty. */
__attribute__((weak)) void _init(void) {}
__attribute__((weak)) void _fini(void) {}
