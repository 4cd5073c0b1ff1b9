// verdict: refuted
__attribute__((used)) static const char v[] = "1";
int f(void) { return 0; }
