float f(float a, float b) { return a / b + a; }
