/* fnstenv, fxsave and xsave store bytes that differ between runs, and libm copies them. */
#include "../program.h"

#include <fenv.h>
#include <math.h>

static fenv_t copies[8];
static _Alignas(64) uint8_t images[2][16384];

int main(void)
{
    volatile long double sum = 0;
    bool has_xsave = __builtin_cpu_supports("avx");
    for (int i = 0; i < 20000; i++) {
        fenv_t environment;
        sum += nearbyintl(i / 3.0L);
        CHECK(feholdexcept(&environment) == 0);
        copies[i % 8] = environment;
        CHECK(fesetenv(&copies[i % 8]) == 0);
        __asm__ volatile("fxsave %0" : "=m"(images[0]));
        if (has_xsave)
            __asm__ volatile("xsave %0" : "=m"(images[1]) : "a"(0xe7), "d"(0));
        if (i % 1000 == 0)
            work(1);
    }
    printf("%.0Lf %.3f\n", sum, cbrt((double)sum)); /* lazy binding saves the state too */
    work(10);
    return 0;
}
