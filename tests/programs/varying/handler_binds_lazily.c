/* A handler's first call of a function saves the vector state on the stack, while the SSE registers
 * are all zero. It then copies what is left there, as glibc's sigaction does. */
#include "../program.h"

static uint64_t leftovers[512];

static void handle(int signal)
{
    if (signal == SIGUSR2)
        __asm__ volatile("movd %0, %%xmm0" : : "r"(0) : "xmm0");
    bool has_group = getpgrp() > 0;
    void *to = leftovers;
    size_t size = sizeof leftovers;
    __asm__ volatile("lea %c2(%%rsp), %%rsi; rep movsb"
                     : "+D"(to), "+c"(size)
                     : "i"(-(int)sizeof leftovers)
                     : "rsi", "memory");
    _exit(!has_group);
}

int main(void)
{
    signal(SIGUSR1, handle);
    signal(SIGUSR2, handle);
    for (int i = 0; i < 8; i++) {
        pid_t child = fork();
        if (child == 0)
            raise(i % 2 ? SIGUSR1 : SIGUSR2);
        CHECK(status_of(child) == 0);
    }
    return 0;
}
