struct __attribute__((scalar_storage_order("big-endian"))) s { int x; };
int f(struct s *p) { return p->x; }
