/* Signals that the program sends itself come at once, nested and on another stack too. */
#include "../program.h"

#include <setjmp.h>

static volatile int depth, deepest, calls;
static sigjmp_buf escape;

static void on_first(int signal)
{
    if (++depth > deepest)
        deepest = depth;
    work(1);
    if (++calls % 2 == 1)
        raise(signal); /* blocked until this handler returns */
    depth--;
}

static void on_second(int signal)
{
    siglongjmp(escape, signal);
}

int main(void)
{
    static char stack[65536];
    CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) == 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_first, .sa_flags = SA_ONSTACK}, NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = on_second}, NULL);
    sigset_t first, none;
    sigemptyset(&none);
    sigemptyset(&first);
    sigaddset(&first, SIGUSR1);
    for (volatile int round = 0; round < 4; round++) {
        calls = 0;
        raise(SIGUSR1);
        CHECK(calls == 2 && deepest == 1);
        raise(SIGWINCH);
        if (sigsetjmp(escape, 1) == 0)
            CHECK(raise(SIGUSR2) == 12345);
        sigprocmask(SIG_BLOCK, &first, NULL);
        calls = 1;
        raise(SIGUSR1);
        work(2);
        CHECK(calls == 1 && sigsuspend(&none) == -1 && calls == 2);
        sigprocmask(SIG_UNBLOCK, &first, NULL);
    }
    return 0;
}
