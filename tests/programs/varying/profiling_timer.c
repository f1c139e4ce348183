/* Threads get on, and children are started, under timers of 1 kHz. */
#include "../program.h"

#include <sys/time.h>

static _Atomic long ticks;

static void tick(int number)
{
    (void)number;
    ticks++;
}

static void *do_work(void *unused)
{
    work(60);
    return unused;
}

int main(void)
{
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = tick, .sa_flags = SA_RESTART}, NULL);
    CHECK(setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL) == 0);
    pthread_t thread = start_thread(do_work, NULL);
    do_work(NULL);
    CHECK(pthread_join(thread, NULL) == 0 && ticks > 0);

    sigaction(SIGALRM, &(struct sigaction){.sa_handler = tick, .sa_flags = SA_RESTART}, NULL);
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL) == 0);
    pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (child == 0)
        _exit(0);
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL) == 0 && status_of(child) == 0);
    return 0;
}
