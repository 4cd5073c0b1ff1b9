#include <fenv.h>
int f(float x, float y, float *out) {
    float q = x / y; if (y != 0) *out = q;
    return fetestexcept(FE_DIVBYZERO);
}
