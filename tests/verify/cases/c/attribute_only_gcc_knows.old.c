// verdict: unknown
// reason: `scalar_storage_order` is not modelled
struct s { int x; };
int f(struct s *p) { return p->x; }
