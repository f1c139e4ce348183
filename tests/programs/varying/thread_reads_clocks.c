/* A thread reads clocks, runs cpuid, and is shown all its CPUs. */
#include "../program.h"

#include <cpuid.h>
#include <pthread.h>
#include <time.h>
#include <x86intrin.h>

static void *run_thread(void *unused)
{
    cpu_set_t cpus;
    CHECK(__rdtsc() != 0 && __get_cpuid_max(0, NULL) > 0 && time(NULL) > 0);
    CHECK(sched_getaffinity(0, sizeof cpus, &cpus) == 0);
    printf("thread on %d CPUs\n", CPU_COUNT(&cpus));
    return unused;
}

int main(void)
{
    pthread_t thread;
    work(20);
    CHECK(pthread_create(&thread, NULL, run_thread, NULL) == 0 && pthread_join(thread, NULL) == 0);
    return 0;
}
