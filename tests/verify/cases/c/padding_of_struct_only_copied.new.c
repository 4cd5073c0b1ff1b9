struct __attribute__((may_alias)) s { char c; int i; };
void f(struct s *a, struct s *b) { if (a != b) *a = *b; }
