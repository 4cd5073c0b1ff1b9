// verdict: unknown
// reason: in its section
__attribute__((section("t"), used)) static int a = 1;
__attribute__((section("t"), used)) static int b = 2;
