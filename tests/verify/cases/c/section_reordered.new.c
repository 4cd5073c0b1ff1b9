__attribute__((section("t"), used)) static int b = 2;
__attribute__((section("t"), used)) static int a = 1;
