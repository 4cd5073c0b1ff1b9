#include <fenv.h>
int nearest(double) __attribute__((const));
int f(double x) {
    int before = nearest(x);
    fesetround(FE_UPWARD);
    return before ^ before;
}
