// verdict: unknown
// reason: excess precision
// cflags: -m32
float f(float a, float b) { float t = a / b; return t + a; }
