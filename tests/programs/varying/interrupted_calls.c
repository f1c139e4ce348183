/* A timer ends a sleep, restarts a read, and breaks a loop that only waits for it. */
#include "../program.h"

#include <sys/time.h>
#include <time.h>

static volatile int ticks;
static int ends[2];

static void on_tick(int signal)
{
    if (++ticks == 6)
        CHECK(write(ends[1], &signal, 1) == 1);
}

int main(void)
{
    CHECK(pipe(ends) == 0);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_tick, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 5000}, {0, 5000}}, NULL);
    struct timespec left;
    CHECK(nanosleep(&(struct timespec){100, 0}, &left) == -1 && left.tv_sec >= 90);
    char byte;
    CHECK(read(ends[0], &byte, 1) == 1 && byte == SIGALRM);
    for (volatile uint64_t passes = 0; ticks < 12; passes++)
        continue;
    signal(SIGALRM, SIG_IGN);
    CHECK(nanosleep(&(struct timespec){0, 30000000}, NULL) == 0);
    return 0;
}
