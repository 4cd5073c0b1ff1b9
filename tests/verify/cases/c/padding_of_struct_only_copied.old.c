// verdict: unknown
// reason: padding
#include <string.h>
struct __attribute__((may_alias)) s { char c; int i; };
void f(struct s *a, struct s *b) { if (a != b) memcpy(a, b, sizeof *a); }
