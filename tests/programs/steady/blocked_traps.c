/* Our traps and steps leave the program's blocked or ignored SIGSEGV and SIGTRAP alone. */
#include "../program.h"

#include <cpuid.h>
#include <x86intrin.h>

static void on_fault(int signal)
{
    _exit(signal);
}

static void provoke(void)
{
    unsigned eax, ebx, ecx, edx;
    for (int i = 0; i < 5; i++) {
        __cpuid(0, eax, ebx, ecx, edx);
        CHECK(__rdtsc() != 0 && eax + ebx + ecx + edx != 0);
        work(3);
    }
}

int main(void)
{
    sigset_t all, now;
    sigfillset(&all);
    signal(SIGSEGV, on_fault);
    signal(SIGTRAP, on_fault);
    sigprocmask(SIG_BLOCK, &all, NULL);
    provoke();
    sigprocmask(SIG_UNBLOCK, &all, &now);
    CHECK(sigismember(&now, SIGSEGV) && sigismember(&now, SIGTRAP));
    CHECK(signal(SIGSEGV, SIG_IGN) == on_fault && signal(SIGTRAP, SIG_IGN) == on_fault);
    provoke();
    CHECK(signal(SIGSEGV, SIG_DFL) == SIG_IGN && signal(SIGTRAP, SIG_DFL) == SIG_IGN);
    return 0;
}
