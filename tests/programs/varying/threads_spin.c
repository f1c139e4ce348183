/* Threads wait for each other in loops with no call: with pause, without, and on a counter. */
#include "../program.h"

#include <x86intrin.h>

enum {
    THREADS = 3,
    ROUNDS = 12,
};

static volatile long turn;

static void *take_turns(void *number)
{
    for (long mine = (long)number, spins = 0; mine < (long)THREADS * ROUNDS; mine += THREADS) {
        while (turn != mine) {
            if (mine % 4 == 0)
                _mm_pause();
            else if (mine % 4 == 1)
                __asm__ volatile("inc %0" : "+r"(spins));
            else if (mine % 4 == 2)
                __asm__ volatile("" : : "r"(__rdtsc()));
        }
        turn = mine + 1;
    }
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    for (long i = 0; i < THREADS; i++)
        threads[i] = start_thread(take_turns, (void *)i);
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    return 0;
}
