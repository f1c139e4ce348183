/* The direction flag, the rounding mode and gs survive exits from the code cache. */
#include "../program.h"

#include <asm/prctl.h>
#include <sys/syscall.h>
#include <xmmintrin.h>

int main(void)
{
    static const uint64_t secret[2] = {0, 0x1234};
    CHECK(syscall(SYS_arch_prctl, ARCH_SET_GS, secret) == 0);
    _MM_SET_ROUNDING_MODE(_MM_ROUND_UP);
    for (int round = 0; round < 10; round++) {
        uint64_t flags, through_gs, pushed, expected;
        __asm__ volatile("lea -128(%%rsp), %%rsp; std\n"
                         "mov $4000000, %%ecx; 1: dec %%ecx; jnz 1b\n"
                         "mov %4, %%eax; syscall\n"
                         "pushf; pop %0; cld; mov %%gs:8, %1\n"
                         "call 2f; 2: pop %2; lea 2b(%%rip), %3; lea 128(%%rsp), %%rsp"
                         : "=r"(flags), "=r"(through_gs), "=r"(pushed), "=r"(expected)
                         : "i"(SYS_getuid)
                         : "rax", "rcx", "r11", "cc");
        CHECK((flags & 0x400) && through_gs == secret[1] && pushed == expected);
        CHECK(_mm_cvtss_si32(_mm_set_ss((float)round + 0.25F)) == round + 1);
    }
    return 0;
}
