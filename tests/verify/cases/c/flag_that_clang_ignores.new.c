struct s { int b : 3; };
int top(struct s *s) { return s->b < 0; }
