/* Clocks, the time stamp counter, the CPU number and random bytes decide what it does. */
#include "../program.h"

#include <sched.h>
#include <sys/random.h>
#include <sys/time.h>
#include <time.h>
#include <x86intrin.h>

int main(void)
{
    uint64_t last_ticks = 0;
    for (int round = 0; round < 300; round++) {
        struct timespec now;
        struct timeval day;
        unsigned core, random;
        CHECK(clock_gettime(CLOCK_MONOTONIC, &now) == 0 && gettimeofday(&day, NULL) == 0);
        CHECK(getrandom(&random, sizeof random, 0) == sizeof random);
        uint64_t ticks = __rdtscp(&core);
        CHECK(ticks > last_ticks);
        last_ticks = ticks;
        uint64_t mix = ticks + (uint64_t)(now.tv_nsec + day.tv_usec + time(NULL) + sched_getcpu());
        for (uint64_t left = (mix + random + core) % 400000; left > 0; left--)
            __asm__ volatile("");
    }
    return 0;
}
