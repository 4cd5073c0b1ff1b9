__attribute__((used)) static const char v[] = "2";
int f(void) { return 0; }
