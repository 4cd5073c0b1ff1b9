#pragma clang diagnostic ignored "-Weverything"
int f(int __x) { return __x; }
