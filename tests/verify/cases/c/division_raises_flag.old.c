// verdict: unknown
// reason: exceptions are tested
#include <fenv.h>
int f(float x, float y, float *out) {
    if (y != 0) *out = x / y;
    return fetestexcept(FE_DIVBYZERO);
}
