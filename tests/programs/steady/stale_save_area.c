/* xsavec skips what is not in use, and the program computes with the bytes that were there, as a
 * string function does in the stack that the lazy binder has left. */
#include "../program.h"

#include <cpuid.h>

static _Alignas(64) uint8_t image[4096];
static volatile uint64_t digest;

enum {
    UPPER_HALVES = 1 << 2,
    UPPER_HALVES_AT = 576,
    UPPER_HALVES_BYTES = 256,
};

int main(void)
{
    unsigned forms = 0, unused;
    __get_cpuid_count(0xd, 1, &forms, &unused, &unused, &unused);
    bool can_skip = __builtin_cpu_supports("avx") && (forms & bit_XSAVEC);
    for (int round = 1; round <= 10; round++) {
        memset(image + UPPER_HALVES_AT, round, UPPER_HALVES_BYTES);
        if (can_skip)
            __asm__ volatile("vzeroupper; xsavec %0" : "+m"(image) : "a"(UPPER_HALVES), "d"(0));
        for (size_t i = 0; i < UPPER_HALVES_BYTES; i++)
            digest = digest * 31 + image[UPPER_HALVES_AT + i];
        work(1);
    }
    return 0;
}
