// verdict: unknown
// reason: `-funsigned-bitfields` is not modelled
// cflags: -funsigned-bitfields
struct s { int b : 3; };
int top(struct s *s) { return (s->b & 4) != 0; }
